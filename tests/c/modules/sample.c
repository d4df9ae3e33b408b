/* A binary module, with an opener for each way in which `require` derives one from a name. */
#include <lauxlib.h>
#include <lua.h>
#include <stdio.h>

static int say(lua_State *L) {
    printf("%s\n", luaL_checkstring(L, 1));
    return 0;
}

static int append(lua_State *L) {
    luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
    fputs(luaL_checkstring(L, 2), stream->f);
    return 0;
}

static int next_byte(lua_State *L) {
    lua_pushinteger(L, fgetc(((luaL_Stream *)luaL_checkudata(L, 1, LUA_FILEHANDLE))->f));
    return 1;
}

static int try(lua_State *L) {
    lua_pushinteger(L, lua_pcall(L, 0, 0, 0));
    return 1;
}

static int farewell(lua_State *L) {
    (void)L;
    puts("finalized before the library is closed");
    return 0;
}

int luaopen_sample(lua_State *L) {
    static const luaL_Reg functions[] = {{"say", say}, {"append", append}, {"next_byte", next_byte},
                                         {"try", try}, {"farewell", farewell}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

int luaopen_sample_part(lua_State *L) {
    lua_pushfstring(L, "%s from %s", lua_tostring(L, 1), lua_tostring(L, 2));
    return 1;
}
