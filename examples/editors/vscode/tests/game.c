/* A game in C for the debugger's tests. It calls `update` of the script that it is given until that
 * returns true, knows the script only by a short name, and has an allocator of its own. */
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>

#include <lauxlib.h>
#include <lualib.h>
#include <perilune.h>

static _Thread_local int is_game_thread;

static void *allocate(void *data, void *block, size_t old_size, size_t new_size) {
    if (!is_game_thread) abort();
    *(size_t *)data += new_size - (block ? old_size : 0);
    if (new_size > 0) return realloc(block, new_size);
    free(block);
    return NULL;
}

static int through_c(lua_State *L) {
    lua_call(L, 0, 1);
    return 1;
}

int main(int count, char **words) {
    static char source[4096];
    FILE *file = count == 2 ? fopen(words[1], "rb") : NULL;
    if (!file) return 1;
    size_t length = fread(source, 1, sizeof source, file), used = 0;
    fclose(file);

    is_game_thread = 1;
    lua_State *L = lua_newstate(allocate, &used);
    luaL_openlibs(L);
    lua_register(L, "through_c", through_c);
    int port = perilune_listenfordebugger(L, 0, NULL, 0);
    printf("port %d token %s\n", port, lua_tostring(L, -1));
    fflush(stdout);
    if (luaL_loadbuffer(L, source, length, "@scripts/game.lua") || lua_pcall(L, 0, 0, 0)) return 1;
    for (int frame = 1;; frame++) {
        lua_settop(L, 0);
        lua_getglobal(L, "update");
        lua_pushinteger(L, frame);
        if (lua_pcall(L, 1, 1, 0) || lua_toboolean(L, -1)) break;
        thrd_sleep(&(struct timespec){.tv_nsec = 16000000}, NULL);
    }
    lua_close(L);
    printf("closed with %zu bytes\n", used);
    return 0;
}
