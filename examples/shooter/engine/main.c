/* The command line, and the main loop with and without a window. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "engine.h"

/* The game always advances by this much, so that a replay gives the same result on any machine. */
#define STEP_SECONDS (1.0 / 60)
/* After a longer stall the game slows down, instead of jumping ahead. */
#define LONGEST_CATCH_UP 0.1
#define COLLECTION_SECONDS 0.0005

static const char usage[] =
    "usage: shooter [--replay FILE] [--frames COUNT [--picture FILE]] [SCRIPT]\n"
    "  --replay FILE   take input from a file too\n"
    "  --frames COUNT  run that many frames with no display, and with a fixed seed\n"
    "  --picture FILE  save the last frame as a PNG file\n"
    "  SCRIPT          the game; by default " DEFAULT_SCRIPT "\n";

typedef struct {
    const char *script, *replay, *picture;
    long frames;
} Options;

typedef struct {
    lua_State *L;
    Replay replay;
    long frame;
    bool leaving;
} Game;

static bool parse_options(char **words, Options *options) {
    for (; *words && words[1] && **words == '-'; words += 2) {
        char *end;
        if (strcmp(*words, "--replay") == 0) options->replay = words[1];
        else if (strcmp(*words, "--picture") == 0) options->picture = words[1];
        else if (strcmp(*words, "--frames") != 0) return false;
        else if ((options->frames = strtol(words[1], &end, 10)) < 1 || *end) return false;
    }
    if (*words && **words != '-') options->script = *words++;
    return !*words && (options->frames || !options->picture);
}

static bool report_sdl_error(void) {
    fprintf(stderr, "shooter: %s\n", SDL_GetError());
    return false;
}

static bool step(Game *game) {
    replay_send(&game->replay, ++game->frame);
    for (SDL_Event event; SDL_PollEvent(&event);) {
        bool escape = event.type == SDL_KEYDOWN && event.key.keysym.sym == SDLK_ESCAPE;
        if (escape || event.type == SDL_QUIT) game->leaving = true;
        else if (!script_event(game->L, &event)) return false;
    }
    return script_update(game->L, STEP_SECONDS);
}

static bool draw(Game *game, SDL_Renderer *renderer) {
    graphics_begin(renderer);
    bool drawn = script_draw(game->L);
    graphics_end();
    perilune_collectfor(game->L, COLLECTION_SECONDS);
    return drawn;
}

static bool loop_in_window(Game *game, SDL_Renderer *renderer) {
    SDL_RenderSetLogicalSize(renderer, SCREEN_WIDTH, SCREEN_HEIGHT);
    double owed = 0;
    for (Uint64 before = SDL_GetPerformanceCounter(); !game->leaving;) {
        Uint64 now = SDL_GetPerformanceCounter();
        owed += (double)(now - before) / (double)SDL_GetPerformanceFrequency();
        owed = SDL_min(owed, LONGEST_CATCH_UP);
        before = now;
        if (owed < STEP_SECONDS) {
            SDL_Delay(1);
            continue;
        }
        for (; owed >= STEP_SECONDS && !game->leaving; owed -= STEP_SECONDS)
            if (!step(game)) return false;
        if (!draw(game, renderer)) return false;
        SDL_RenderPresent(renderer);
    }
    return true;
}

static bool play_in_window(Game *game) {
    if (SDL_InitSubSystem(SDL_INIT_VIDEO) != 0) return report_sdl_error();
    /* With no display SDL falls back on this driver, and the game would run unseen for ever. */
    if (strcmp(SDL_GetCurrentVideoDriver(), "offscreen") == 0) {
        fputs("shooter: there is no display; --frames runs without one\n", stderr);
        return false;
    }
    SDL_Window *window = SDL_CreateWindow("Perilune shooter", SDL_WINDOWPOS_CENTERED,
                                          SDL_WINDOWPOS_CENTERED, SCREEN_WIDTH, SCREEN_HEIGHT,
                                          SDL_WINDOW_RESIZABLE | SDL_WINDOW_ALLOW_HIGHDPI);
    if (!window) return report_sdl_error();
    SDL_Renderer *renderer = SDL_CreateRenderer(window, -1, SDL_RENDERER_PRESENTVSYNC);
    bool played = renderer ? loop_in_window(game, renderer) : report_sdl_error();
    if (renderer) SDL_DestroyRenderer(renderer);
    SDL_DestroyWindow(window);
    return played;
}

/* The script draws every frame, but only the last is rasterised: at twice the size, so that halving
 * it smooths the edges. */
static bool play_headless(Game *game, const Options *options) {
    SDL_Surface *surface = SDL_CreateRGBSurfaceWithFormat(0, 2 * SCREEN_WIDTH, 2 * SCREEN_HEIGHT, 32,
                                                          SDL_PIXELFORMAT_RGBA32);
    SDL_Renderer *renderer = surface ? SDL_CreateSoftwareRenderer(surface) : NULL;
    bool played = (renderer && SDL_RenderSetScale(renderer, 2, 2) == 0) || report_sdl_error();
    while (played && !game->leaving) {
        played = step(game);
        game->leaving |= game->frame == options->frames;
        played = played && draw(game, game->leaving ? renderer : NULL);
    }
    if (played && options->picture) {
        SDL_RenderFlush(renderer);
        played = picture_save(surface, options->picture);
    }
    if (renderer) SDL_DestroyRenderer(renderer);
    SDL_FreeSurface(surface);
    return played;
}

static bool play(Game *game, const Options *options) {
    if (SDL_Init(SDL_INIT_EVENTS) != 0) return report_sdl_error();
    if (options->replay && !replay_read(&game->replay, options->replay)) return false;
    return script_load(game->L, options->script, options->frames ? 1 : time(NULL)) &&
           (options->frames ? play_headless(game, options) : play_in_window(game)) &&
           script_quit(game->L);
}

int main(int argc, char **argv) {
    Options options = {.script = DEFAULT_SCRIPT};
    if (argc == 2 && strcmp(argv[1], "--help") == 0) return fputs(usage, stdout) == EOF;
    if (!parse_options(argv + 1, &options)) {
        fputs(usage, stderr);
        return 2;
    }
    Game game = {.L = luaL_newstate()};
    if (!game.L) {
        fputs("shooter: not enough memory\n", stderr);
        return EXIT_FAILURE;
    }
    bool played = play(&game, &options);
    lua_close(game.L);
    free(game.replay.cues);
    SDL_Quit();
    return played ? EXIT_SUCCESS : EXIT_FAILURE;
}
