/* The module `core.rect`: immutable rectangles, as userdata with methods and operators. */
#include <math.h>
#include <string.h>

#include "engine.h"

#define RECT "Rect"

SDL_FRect *rect_check(lua_State *L, int argument) { return luaL_checkudata(L, argument, RECT); }

SDL_FPoint point_check(lua_State *L, int argument) {
    float lanes[2];
    perilune_checkvec2(L, argument, lanes);
    return (SDL_FPoint){lanes[0], lanes[1]};
}

static int push_rect(lua_State *L, float x, float y, float width, float height) {
    SDL_FRect *rect = lua_newuserdatauv(L, sizeof *rect, 0);
    *rect = (SDL_FRect){x, y, width, height};
    luaL_setmetatable(L, RECT);
    return 1;
}

static float check_extent(lua_State *L, int argument) {
    lua_Number extent = luaL_checknumber(L, argument);
    luaL_argcheck(L, extent >= 0, argument, "must not be negative");
    return (float)extent;
}

/* Rect.new(x, y, width, height) */
static int create(lua_State *L) {
    float x = (float)luaL_checknumber(L, 1), y = (float)luaL_checknumber(L, 2);
    float width = check_extent(L, 3), height = check_extent(L, 4);
    return push_rect(L, x, y, width, height);
}

/* Rect.around(centre, width [, height]) */
static int around(lua_State *L) {
    SDL_FPoint centre = point_check(L, 1);
    float width = check_extent(L, 2), height = luaL_opt(L, check_extent, 3, width);
    return push_rect(L, centre.x - width / 2, centre.y - height / 2, width, height);
}

static int centre(lua_State *L) {
    const SDL_FRect *rect = rect_check(L, 1);
    perilune_pushvec2(L, rect->x + rect->w / 2, rect->y + rect->h / 2);
    return 1;
}

static int contains(lua_State *L) {
    const SDL_FRect *rect = rect_check(L, 1);
    SDL_FPoint point = point_check(L, 2);
    lua_pushboolean(L, point.x >= rect->x && point.x < rect->x + rect->w && point.y >= rect->y &&
                           point.y < rect->y + rect->h);
    return 1;
}

/* The nearest point that is not outside. */
static int clamp(lua_State *L) {
    const SDL_FRect *rect = rect_check(L, 1);
    SDL_FPoint point = point_check(L, 2);
    perilune_pushvec2(L, SDL_clamp(point.x, rect->x, rect->x + rect->w),
                      SDL_clamp(point.y, rect->y, rect->y + rect->h));
    return 1;
}

/* Moves every edge outwards, or inwards as far as the centre. */
static int grow(lua_State *L) {
    const SDL_FRect *rect = rect_check(L, 1);
    float margin = (float)luaL_checknumber(L, 2);
    float across = fmaxf(margin, -rect->w / 2), down = fmaxf(margin, -rect->h / 2);
    return push_rect(L, rect->x - across, rect->y - down, rect->w + 2 * across, rect->h + 2 * down);
}

static bool find_overlap(lua_State *L, SDL_FRect *overlap) {
    const SDL_FRect *a = rect_check(L, 1), *b = rect_check(L, 2);
    overlap->x = fmaxf(a->x, b->x);
    overlap->y = fmaxf(a->y, b->y);
    overlap->w = fminf(a->x + a->w, b->x + b->w) - overlap->x;
    overlap->h = fminf(a->y + a->h, b->y + b->h) - overlap->y;
    return overlap->w > 0 && overlap->h > 0;
}

static int overlaps(lua_State *L) {
    SDL_FRect overlap;
    lua_pushboolean(L, find_overlap(L, &overlap));
    return 1;
}

/* a & b: what both cover, or nil. */
static int intersect(lua_State *L) {
    SDL_FRect overlap;
    return find_overlap(L, &overlap) ? push_rect(L, overlap.x, overlap.y, overlap.w, overlap.h) : 0;
}

/* a | b: the least that covers both. */
static int enclose(lua_State *L) {
    const SDL_FRect *a = rect_check(L, 1), *b = rect_check(L, 2);
    float x = fminf(a->x, b->x), y = fminf(a->y, b->y);
    return push_rect(L, x, y, fmaxf(a->x + a->w, b->x + b->w) - x,
                     fmaxf(a->y + a->h, b->y + b->h) - y);
}

static int push_moved(lua_State *L, int rect_argument, float sign) {
    const SDL_FRect *rect = rect_check(L, rect_argument);
    SDL_FPoint offset = point_check(L, 3 - rect_argument);
    return push_rect(L, rect->x + sign * offset.x, rect->y + sign * offset.y, rect->w, rect->h);
}

static int add(lua_State *L) { return push_moved(L, luaL_testudata(L, 1, RECT) ? 1 : 2, 1); }

static int subtract(lua_State *L) { return push_moved(L, 1, -1); }

static int equal(lua_State *L) {
    const SDL_FRect *a = luaL_testudata(L, 1, RECT), *b = luaL_testudata(L, 2, RECT);
    lua_pushboolean(L, a && b && a->x == b->x && a->y == b->y && a->w == b->w && a->h == b->h);
    return 1;
}

static int describe(lua_State *L) {
    const SDL_FRect *rect = rect_check(L, 1);
    char text[96];
    snprintf(text, sizeof text, RECT "(%g, %g, %g, %g)", rect->x, rect->y, rect->w, rect->h);
    lua_pushstring(L, text);
    return 1;
}

/* Reads a field, or else a method from the module, which is the upvalue. */
static int look_up(lua_State *L) {
    const SDL_FRect *rect = rect_check(L, 1);
    const char *key = lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "";
    if (strcmp(key, "x") == 0) lua_pushnumber(L, rect->x);
    else if (strcmp(key, "y") == 0) lua_pushnumber(L, rect->y);
    else if (strcmp(key, "width") == 0) lua_pushnumber(L, rect->w);
    else if (strcmp(key, "height") == 0) lua_pushnumber(L, rect->h);
    else lua_gettable(L, lua_upvalueindex(1));
    return 1;
}

int rect_open(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"new", create},  {"around", around}, {"centre", centre},     {"contains", contains},
        {"clamp", clamp}, {"grow", grow},     {"overlaps", overlaps}, {NULL, NULL},
    };
    static const luaL_Reg metamethods[] = {
        {"__index", look_up}, {"__add", add},  {"__sub", subtract},      {"__band", intersect},
        {"__bor", enclose},   {"__eq", equal}, {"__tostring", describe}, {NULL, NULL},
    };
    luaL_newlib(L, functions);
    luaL_newmetatable(L, RECT);
    lua_pushvalue(L, -2);
    luaL_setfuncs(L, metamethods, 1);
    lua_pop(L, 1);
    return 1;
}
