/* Determinism, snapshots, checksums and images. */
#include <perilune.h>

#include "harness.h"

static void execute(lua_State *L, const char *source) {
    if (luaL_loadbuffer(L, source, strlen(source), "=test") == LUA_OK) lua_pcall(L, 0, LUA_MULTRET, 0);
    show_stack(source, L);
    lua_settop(L, 0);
}

static int new_counter(lua_State *L) {
    *(lua_Integer *)lua_newuserdatauv(L, sizeof(lua_Integer), 0) = 0;
    luaL_setmetatable(L, "Counter");
    return 1;
}

static int count(lua_State *L) {
    lua_pushinteger(L, ++*(lua_Integer *)luaL_checkudata(L, 1, "Counter"));
    return 1;
}

static int entity_bits(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)perilune_checkhandle(L, 1, 1));
    return 1;
}

static int snapshot_inside(lua_State *L) {
    uint64_t snapshot;
    return perilune_snapshot(L, &snapshot) != LUA_OK;
}

static void *counting(void *blocks, void *block, size_t old_size, size_t size) {
    (void)old_size;
    *(long *)blocks += (size != 0) - (block != NULL);
    if (size != 0) return realloc(block, size);
    free(block);
    return NULL;
}

static lua_State *new_game(long *blocks) {
    lua_State *L = perilune_newstate(PERILUNE_DETERMINISTIC | PERILUNE_SNAPSHOTS, blocks ? counting : NULL, blocks);
    luaL_openlibs(L);
    luaL_newmetatable(L, "Counter");
    lua_pushcfunction(L, count);
    lua_setfield(L, -2, "__call");
    perilune_newhandletype(L, "Entity");
    for (int index = 1; index <= 2; index++) {
        lua_pushliteral(L, "bytes");
        lua_setfield(L, index, "__snapshot");
    }
    lua_settop(L, 0);
    lua_register(L, "counter", new_counter);
    lua_register(L, "bits", entity_bits);
    lua_register(L, "inside", snapshot_inside);
    return L;
}

static const char *const START = "local c = counter() tick = coroutine.wrap(function() while true do "
                                 "coroutine.yield(c(), math.random(100)) end end) return tick()";

TEST(determinism) {
    SHOW(perilune_newstate(64, NULL, NULL));
    L = new_game(NULL);
    perilune_settime(L, 86400);
    execute(L, "return tostring {}, os.date '%F', -(0/0) .. '', math.random(1000)");
    lua_close(L);
}

TEST(snapshots) {
    long blocks = 0;
    uint64_t snapshot, before, after;
    L = new_game(&blocks);
    execute(L, START);
    lua_pushliteral(L, "on the stack");
    SHOW(perilune_snapshot(L, &snapshot));
    SHOW(perilune_checksum(L, &before));
    for (int round = 0; round < 2; round++) {
        execute(L, "return tick()");
        SHOW(perilune_checksum(L, &after) == LUA_OK && after != before);
        DO(perilune_restore(L, snapshot));
        SHOW(perilune_checksum(L, &after) == LUA_OK && after == before);
    }
    execute(L, "return inside()");
    luaL_getmetatable(L, "Counter");
    lua_setglobal(L, "Counter");
    execute(L, "Counter.__gc, Counter.__snapshot = function() end, nil held = counter()");
    DO(perilune_snapshot(L, &after));
    perilune_freesnapshot(L, snapshot);
    DO(lua_settop(L, 0); perilune_restore(L, snapshot));
    lua_close(L);
    SHOW(blocks);
}

TEST(images) {
    lua_State *saving = new_game(NULL);
    size_t size, other_size;
    uint64_t saved, loaded;
    perilune_pushhandle(saving, 1, 42);
    lua_setglobal(saving, "hero");
    execute(saving, START);
    SHOW(perilune_pushimage(saving));
    const char *image = lua_tolstring(saving, -1, &size);
    L = new_game(NULL);
    DO(perilune_loadimage(L, image, size - 1));
    lua_settop(L, 0);
    SHOW(perilune_loadimage(L, image, size));
    SHOW(perilune_checksum(saving, &saved) + perilune_checksum(L, &loaded) == LUA_OK && saved == loaded);
    execute(L, "collectgarbage() return bits(hero), counter()(), io.type(io.stdout), tick()");
    execute(L, "hero = 'gone'");
    SHOW(perilune_pushimage(L));
    const char *other = lua_tolstring(L, -1, &other_size);
    SHOW(perilune_pushdifference(L, image, size, other, other_size));
    SHOW(lua_tostring(L, -1));
    lua_settop(L, 0);
    lua_newuserdatauv(L, 1, 0);
    lua_setglobal(L, "window");
    DO(perilune_pushimage(L));
    lua_getglobal(L, "window");
    perilune_nameforimages(L, -1, "the window");
    SHOW(perilune_pushimage(L));
    SHOW(perilune_pushdescription(L));
    lua_close(L);
    lua_close(saving);
}
