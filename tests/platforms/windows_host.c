/* Runs the script that it is given, with a C function that fails and one that yields. */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdio.h>

static int fail(lua_State *L) {
    return luaL_error(L, "%s %d %f", luaL_checkstring(L, 1), 7, 0.5);
}

static int go_on(lua_State *L, int status, lua_KContext context) {
    (void)status;
    lua_pushinteger(L, context);
    return 2;
}

static int pause_once(lua_State *L) {
    return lua_yieldk(L, 0, 42, go_on);
}

int main(int count, char **words) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    lua_register(L, "fail", fail);
    lua_register(L, "pause_once", pause_once);
    int failed = count < 2 || luaL_dofile(L, words[1]);
    if (failed) fprintf(stderr, "%s\n", lua_tostring(L, -1));
    lua_close(L);
    return failed;
}
