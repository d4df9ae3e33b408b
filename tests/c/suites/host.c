/* Runs a script in a state that has an allocator of its own. */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>

static void *allocate(void *unused, void *block, size_t old, size_t size) {
    (void)unused, (void)old;
    if (size == 0) return free(block), NULL;
    return realloc(block, size);
}

int main(int argc, char **argv) {
    if (argc < 2) return fputs("usage: host SCRIPT [ARGUMENT...]\n", stderr), 2;
    lua_State *L = lua_newstate(allocate, NULL);
    luaL_openlibs(L);
    lua_createtable(L, argc, 0);
    for (int i = 0; i < argc; i++) {
        lua_pushstring(L, argv[i]);
        lua_rawseti(L, -2, i - 1);
    }
    lua_setglobal(L, "arg");
    int failed = luaL_dofile(L, argv[1]);
    if (failed) fprintf(stderr, "%s\n", luaL_tolstring(L, -1, NULL));
    lua_close(L);
    return failed;
}
