/* What the parts of the engine offer each other. */
#ifndef ENGINE_H
#define ENGINE_H

#include <SDL.h>
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <perilune.h>
#include <stdbool.h>

/* The screen, in the units that scripts draw in. A window scales it. */
enum { SCREEN_WIDTH = 800, SCREEN_HEIGHT = 500 };

/* script.c: the game's callbacks. Each reports an error on standard error and returns false. */
bool script_load(lua_State *L, const char *path, lua_Integer seed);
bool script_update(lua_State *L, double seconds);
bool script_draw(lua_State *L);
bool script_event(lua_State *L, const SDL_Event *event);
bool script_quit(lua_State *L);

/* graphics.c: the module `core.graphics`. It draws with `renderer`, or not at all if that is NULL. */
int graphics_open(lua_State *L);
void graphics_begin(SDL_Renderer *renderer);
void graphics_end(void);

/* rect.c: the module `core.rect`, and the vec2 arguments and results of both modules. */
int rect_open(lua_State *L);
SDL_FRect *rect_check(lua_State *L, int argument);
SDL_FPoint point_check(lua_State *L, int argument);

/* font.c: the rows of a character from the top, each with its leftmost dot in the highest bit. */
enum { GLYPH_WIDTH = 5, GLYPH_HEIGHT = 7 };
const Uint8 *font_glyph(char character);

/* replay.c: input from a file, sent through SDL's queue as a player's is. */
typedef struct {
    long frame;
    SDL_Event event;
} Cue;

typedef struct {
    Cue *cues;
    size_t count, sent;
} Replay;

bool replay_read(Replay *replay, const char *path);
void replay_send(Replay *replay, long frame);

/* The name of a mouse button, for scripts and replays. */
const char *button_name(int button);

/* picture.c: saves an RGBA32 surface as a PNG file of half its width and height. */
bool picture_save(const SDL_Surface *surface, const char *path);

#endif
