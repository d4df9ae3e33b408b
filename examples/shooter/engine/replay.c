/* Reads input events from a file, and sends each in its frame. README.md gives the format. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "engine.h"

static Uint8 button_named(const char *name) {
    for (Uint8 button = SDL_BUTTON_LEFT; button <= SDL_BUTTON_RIGHT; button++)
        if (strcmp(name, button_name(button)) == 0) return button;
    return 0;
}

static bool parse_cue(const char *line, Cue *cue) {
    char name[32], state[8], extra;
    int x, y;
    *cue = (Cue){0};
    if (sscanf(line, "%9ld move %5d %5d %c", &cue->frame, &x, &y, &extra) == 3) {
        cue->event.motion = (SDL_MouseMotionEvent){.type = SDL_MOUSEMOTION, .x = x, .y = y};
        return true;
    }
    bool key = sscanf(line, "%9ld key %31s %7s %c", &cue->frame, name, state, &extra) == 3;
    if (!key && sscanf(line, "%9ld button %31s %7s %5d %5d %c", &cue->frame, name, state, &x, &y,
                       &extra) != 5)
        return false;
    bool down = strcmp(state, "down") == 0;
    if (!down && strcmp(state, "up") != 0) return false;
    if (key) {
        cue->event.key = (SDL_KeyboardEvent){.type = down ? SDL_KEYDOWN : SDL_KEYUP,
                                             .keysym.sym = SDL_GetKeyFromName(name)};
        return cue->event.key.keysym.sym != SDLK_UNKNOWN;
    }
    cue->event.button = (SDL_MouseButtonEvent){
        .type = down ? SDL_MOUSEBUTTONDOWN : SDL_MOUSEBUTTONUP, .button = button_named(name), .x = x, .y = y};
    return cue->event.button.button != 0;
}

/* Returns what is wrong with the line, or NULL. */
static const char *add_line(Replay *replay, const char *line) {
    line += strspn(line, " \t\r\n");
    if (*line == '\0' || *line == '#') return NULL;
    Cue cue;
    if (!parse_cue(line, &cue))
        return "expected a frame, then 'move X Y', 'key NAME down|up' or 'button NAME down|up X Y'";
    if (cue.frame < (replay->count ? replay->cues[replay->count - 1].frame : 1))
        return "frames count from 1 and must not decrease";
    Cue *cues = realloc(replay->cues, (replay->count + 1) * sizeof cue);
    if (!cues) return "not enough memory";
    replay->cues = cues;
    cues[replay->count++] = cue;
    return NULL;
}

bool replay_read(Replay *replay, const char *path) {
    FILE *file = fopen(path, "r");
    if (!file) {
        fprintf(stderr, "shooter: cannot open %s: %s\n", path, strerror(errno));
        return false;
    }
    const char *problem = NULL;
    int number = 0;
    for (char line[256]; !problem && fgets(line, sizeof line, file); number++)
        problem = strchr(line, '\n') || feof(file) ? add_line(replay, line) : "the line is too long";
    if (!problem && ferror(file)) problem = strerror(errno);
    if (problem) fprintf(stderr, "shooter: %s:%d: %s\n", path, number, problem);
    fclose(file);
    return !problem;
}

void replay_send(Replay *replay, long frame) {
    while (replay->sent < replay->count && replay->cues[replay->sent].frame <= frame)
        SDL_PushEvent(&replay->cues[replay->sent++].event);
}
