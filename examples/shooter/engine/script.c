/* Loads the game's script, and calls the functions in the table that it returns. */
#include <string.h>

#include "engine.h"

/* Its address is the registry's key for that table. */
static const char game_key;

static int add_traceback(lua_State *L) {
    luaL_traceback(L, L, luaL_tolstring(L, 1, NULL), 1);
    return 1;
}

/* Calls the function that is at the bottom of the stack, with the rest as its arguments. */
static bool call_protected(lua_State *L) {
    lua_pushcfunction(L, add_traceback);
    lua_insert(L, 1);
    bool succeeded = lua_pcall(L, lua_gettop(L) - 2, 0, 1) == LUA_OK;
    if (!succeeded) fprintf(stderr, "shooter: %s\n", lua_tostring(L, -1));
    lua_settop(L, 0);
    return succeeded;
}

/* (name, ...): a game may leave out any callback. */
static int call_by_name(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &game_key);
    if (lua_getfield(L, -1, lua_tostring(L, 1)) == LUA_TNIL) return 0;
    lua_replace(L, 1);
    lua_pop(L, 1);
    lua_call(L, lua_gettop(L) - 1, 0);
    return 0;
}

static void begin_callback(lua_State *L, const char *name) {
    lua_pushcfunction(L, call_by_name);
    lua_pushstring(L, name);
}

/* Lets `require` find the files beside the script. */
static void search_beside(lua_State *L, const char *path) {
    const char *slash = strrchr(path, '/');
    lua_getglobal(L, LUA_LOADLIBNAME);
    lua_pushlstring(L, path, slash ? (size_t)(slash + 1 - path) : 0);
    lua_pushliteral(L, "?.lua");
    lua_concat(L, 2);
    lua_setfield(L, -2, "path");
    lua_pop(L, 1);
}

static int start(lua_State *L) {
    const char *path = lua_tostring(L, 1);
    luaL_openlibs(L);
    luaL_requiref(L, "core.rect", rect_open, 0);
    luaL_requiref(L, "core.graphics", graphics_open, 0);
    search_beside(L, path);
    if (luaL_loadfile(L, path) != LUA_OK) return lua_error(L);
    lua_call(L, 0, 1);
    if (!lua_istable(L, -1)) return luaL_error(L, "%s must return a table of callbacks", path);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &game_key);
    return 0;
}

bool script_load(lua_State *L, const char *path, lua_Integer seed) {
    lua_pushcfunction(L, start);
    lua_pushstring(L, path);
    if (!call_protected(L)) return false;
    begin_callback(L, "load");
    lua_pushinteger(L, seed);
    return call_protected(L);
}

bool script_update(lua_State *L, double seconds) {
    begin_callback(L, "update");
    lua_pushnumber(L, seconds);
    return call_protected(L);
}

bool script_draw(lua_State *L) {
    begin_callback(L, "draw");
    return call_protected(L);
}

bool script_quit(lua_State *L) {
    begin_callback(L, "quit");
    return call_protected(L);
}

const char *button_name(int button) {
    switch (button) {
    case SDL_BUTTON_LEFT: return "left";
    case SDL_BUTTON_MIDDLE: return "middle";
    case SDL_BUTTON_RIGHT: return "right";
    default: return "other";
    }
}

bool script_event(lua_State *L, const SDL_Event *event) {
    char name[64];
    switch (event->type) {
    case SDL_KEYDOWN:
    case SDL_KEYUP:
        if (event->key.repeat) return true;
        SDL_strlcpy(name, SDL_GetKeyName(event->key.keysym.sym), sizeof name);
        begin_callback(L, "key");
        lua_pushstring(L, SDL_strlwr(name));
        lua_pushboolean(L, event->type == SDL_KEYDOWN);
        return call_protected(L);
    case SDL_MOUSEMOTION:
        begin_callback(L, "mouse");
        perilune_pushvec2(L, (float)event->motion.x, (float)event->motion.y);
        return call_protected(L);
    case SDL_MOUSEBUTTONDOWN:
    case SDL_MOUSEBUTTONUP:
        begin_callback(L, "mouse");
        perilune_pushvec2(L, (float)event->button.x, (float)event->button.y);
        lua_pushstring(L, button_name(event->button.button));
        lua_pushboolean(L, event->type == SDL_MOUSEBUTTONDOWN);
        return call_protected(L);
    default: return true;
    }
}
