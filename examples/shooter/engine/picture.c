/* Saves a frame as a PNG file, which SDL itself cannot write. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "engine.h"

enum { CHANNELS = 3, FILTER_FROM_ABOVE = 2, COLOUR_TYPE_RGB = 2 };

static Uint8 mean_of_four(const SDL_Surface *surface, int x, int y, int channel) {
    const Uint8 *upper = (const Uint8 *)surface->pixels + 2 * y * surface->pitch + 8 * x + channel;
    const Uint8 *lower = upper + surface->pitch;
    return (Uint8)((upper[0] + upper[4] + lower[0] + lower[4] + 2) / 4);
}

/* Each row is its difference from the one above, which compresses gradients well. */
static void fill_rows(const SDL_Surface *surface, Uint8 *out) {
    for (int y = 0; y < surface->h / 2; y++) {
        *out++ = FILTER_FROM_ABOVE;
        for (int x = 0; x < surface->w / 2; x++) {
            for (int channel = 0; channel < CHANNELS; channel++) {
                Uint8 above = y > 0 ? mean_of_four(surface, x, y - 1, channel) : 0;
                *out++ = (Uint8)(mean_of_four(surface, x, y, channel) - above);
            }
        }
    }
}

static void write_chunk(FILE *file, const char *type, const void *bytes, uLong size) {
    Uint32 length = SDL_SwapBE32((Uint32)size);
    Uint32 sum = SDL_SwapBE32((Uint32)crc32(crc32(0, (const Bytef *)type, 4), bytes, (uInt)size));
    fwrite(&length, sizeof length, 1, file);
    fputs(type, file);
    fwrite(bytes, 1, size, file);
    fwrite(&sum, sizeof sum, 1, file);
}

static bool write_file(const char *path, int width, int height, const Uint8 *packed, uLong size) {
    FILE *file = fopen(path, "wb");
    if (!file) return false;
    Uint32 extents[] = {SDL_SwapBE32((Uint32)width), SDL_SwapBE32((Uint32)height)};
    Uint8 header[13] = {[8] = 8, [9] = COLOUR_TYPE_RGB};
    memcpy(header, extents, sizeof extents);
    fputs("\x89PNG\r\n\x1a\n", file);
    write_chunk(file, "IHDR", header, sizeof header);
    write_chunk(file, "IDAT", packed, size);
    write_chunk(file, "IEND", "", 0);
    bool failed = ferror(file);
    return fclose(file) == 0 && !failed;
}

bool picture_save(const SDL_Surface *surface, const char *path) {
    int width = surface->w / 2, height = surface->h / 2;
    uLong size = (uLong)(height * (1 + CHANNELS * width)), packed_size = compressBound(size);
    Uint8 *rows = malloc(size + packed_size);
    if (rows) fill_rows(surface, rows);
    bool saved = rows && compress2(rows + size, &packed_size, rows, size, Z_BEST_COMPRESSION) == Z_OK &&
                 write_file(path, width, height, rows + size, packed_size);
    if (!saved) fprintf(stderr, "shooter: cannot write %s: %s\n", path, strerror(errno));
    free(rows);
    return saved;
}
