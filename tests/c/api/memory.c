/* Allocators, running out of memory, and the collector's options. */
#include "harness.h"

typedef struct {
    size_t bytes, blocks, limit;
    /* Requests to grow that are still granted, or negative for all. */
    long grants;
    int wrong_sizes;
} Heap;

/* Keeps each block's size in front of it, to check the size that comes back. */
typedef union {
    size_t size;
    max_align_t alignment;
} Header;

#define UNLIMITED {.limit = SIZE_MAX, .grants = -1}

static void *allocate(void *data, void *block, size_t old_size, size_t new_size) {
    Heap *heap = data;
    Header *header = block ? (Header *)block - 1 : NULL;
    if (!block) old_size = 0;
    else if (header->size != old_size) heap->wrong_sizes++;
    if (new_size > old_size) {
        if (heap->grants == 0 || new_size - old_size > heap->limit - heap->bytes) return NULL;
        heap->grants--;
    }
    heap->bytes += new_size - old_size;
    heap->blocks += (size_t)(new_size != 0) - (size_t)(block != NULL);
    if (new_size == 0) return free(header), NULL;
    header = realloc(header, sizeof *header + new_size);
    if (!header) abort();
    header->size = new_size;
    return header + 1;
}

static lua_State *open_state(Heap *heap) {
    lua_State *L = lua_newstate(allocate, heap);
    luaL_openlibs(L);
    return L;
}

static void close_state(lua_State *L, Heap *heap) {
    lua_close(L);
    printf("%zu bytes and %zu blocks left, %d wrong sizes\n", heap->bytes, heap->blocks,
           heap->wrong_sizes);
}

TEST(memory_comes_from_the_allocator_and_goes_back) {
    Heap heap = UNLIMITED;
    L = open_state(&heap);
    void *data = NULL;
    SHOW(lua_getallocf(L, &data) == allocate && data == &heap);
    SHOW(lua_getallocf(lua_newthread(L), NULL) == allocate);
    size_t before = heap.bytes;
    run(L, "kept = {('x'):rep(3000000)} for i = 2, 20000 do kept[i] = {name = 'n' .. i} end");
    SHOW(heap.bytes - before > 4000000);
    run(L, "kept = nil collectgarbage()");
    SHOW(heap.bytes < before + 3000000);
    close_state(L, &heap);
}

/* Modules such as LPeg take their own memory this way. */
TEST(the_default_allocator_can_be_called) {
    void *data;
    lua_Alloc allocator = lua_getallocf(L, &data);
    char *block = strcpy(allocator(data, NULL, 0, 6), "hello");
    block = allocator(data, block, 6, 100000);
    SHOW(block);
    SHOW(allocator(data, block, 100000, 0));
    SHOW(allocator(data, NULL, 0, 0));
}

typedef struct {
    lua_Alloc inner;
    void *data;
    size_t largest;
} Spy;

static void *spy_on(void *data, void *block, size_t old_size, size_t new_size) {
    Spy *spy = data;
    if (new_size > spy->largest) spy->largest = new_size;
    return spy->inner(spy->data, block, old_size, new_size);
}

TEST(wrapping_the_allocator) {
    static Spy spy;
    spy.inner = lua_getallocf(L, &spy.data);
    lua_setallocf(L, spy_on, &spy);
    void *data;
    SHOW(lua_getallocf(L, &data) == spy_on && data == &spy);
    lua_newuserdatauv(L, 500000, 0);
    SHOW(spy.largest >= 500000);
}

static int exhaust(lua_State *L) {
    static char large[4 << 20];
    luaL_Buffer buffer;
    switch (lua_tointeger(L, 1)) {
    case 0: lua_newuserdatauv(L, sizeof large, 0); break;
    case 1: lua_pushlstring(L, large, sizeof large); break;
    case 2: lua_createtable(L, sizeof large, 0); break;
    case 3: luaL_buffinitsize(L, &buffer, sizeof large); break;
    case 4: run(L, "local list while true do list = {list} end"); break;
    case 5: run(L, "local text = 'x' while true do text = text .. text end"); break;
    default:
        lua_newtable(L);
        for (lua_Integer i = 1;; i++) lua_pushinteger(L, i), lua_rawseti(L, 2, i);
    }
    return 0;
}

TEST(a_limit_gives_errors_that_leave_the_state_usable) {
    Heap heap = UNLIMITED;
    L = open_state(&heap);
    heap.limit = heap.bytes + (2 << 20);
    push(L, "function() return 'the handler ran' end");
    for (int way = 0; way <= 6; way++) {
        lua_pushcfunction(L, exhaust);
        lua_pushinteger(L, way);
        SHOW(lua_pcall(L, 1, 0, 1));
        SHOW(lua_tostring(L, -1));
        lua_pop(L, 1);
    }
    SHOW(lua_checkstack(L, 900000));
    DO(run(L, "for i = 1, 100 do local _ = ('x'):rep(100000) end return 'garbage makes room'"));
    lua_State *thread = lua_newthread(L);
    lua_pushcfunction(thread, exhaust);
    int results;
    SHOW(lua_resume(thread, L, 0, &results));
    SHOW(lua_tostring(thread, -1));
    close_state(L, &heap);
}

static int use_much_of_the_api(lua_State *L) {
    luaL_openlibs(L);
    luaL_newmetatable(L, "Block");
    lua_newuserdatauv(L, 2000, 2);
    luaL_setmetatable(L, "Block");
    lua_pushfstring(L, "%s %d", "upvalue", 1);
    lua_pushcclosure(L, show_arguments, 2);
    luaL_ref(L, LUA_REGISTRYINDEX);
    lua_newthread(L);
    luaL_Buffer buffer;
    luaL_buffinit(L, &buffer);
    for (int i = 0; i < 300; i++) luaL_addstring(&buffer, "0123456789");
    luaL_pushresult(&buffer);
    lua_setglobal(L, "text");
    luaL_traceback(L, L, "message", 0);
    run(L, "local t = {} for i = 1, 100 do t[i] = text .. i end return #table.concat(t)");
    return 1;
}

TEST(every_allocation_can_fail) {
    int leaks = 0, other_errors = 0, refusals = 0;
    lua_Integer result = 0;
    for (long grants = 0; result == 0 && grants < 100000; grants += 1 + grants / 64) {
        Heap heap = {.limit = SIZE_MAX, .grants = grants};
        L = lua_newstate(allocate, &heap);
        if (L) {
            lua_pushcfunction(L, use_much_of_the_api);
            if (lua_pcall(L, 0, 1, 0) == LUA_OK) result = lua_tointeger(L, -1);
            else other_errors += strcmp(lua_tostring(L, -1), "not enough memory") != 0;
            lua_close(L);
        }
        refusals += !L;
        leaks += heap.blocks != 0 || heap.wrong_sizes != 0;
    }
    SHOW(result);
    SHOW(refusals > 0);
    SHOW(other_errors);
    SHOW(leaks);
}

static long bytes_in_use(lua_State *L) {
    return lua_gc(L, LUA_GCCOUNT) * 1024L + lua_gc(L, LUA_GCCOUNTB);
}

TEST(counting) {
    SHOW(lua_gc(L, LUA_GCCOLLECT));
    long before = bytes_in_use(L);
    lua_newuserdatauv(L, 1000000, 0);
    SHOW((bytes_in_use(L) - before + 50000) / 100000);
    SHOW(lua_gc(L, LUA_GCCOUNTB) < 1024);
    lua_pop(L, 1);
    lua_gc(L, LUA_GCCOLLECT, 0);
    SHOW(bytes_in_use(L) < before + 50000);
}

static void make_garbage(lua_State *L) {
    for (int i = 0; i < 20000; i++) lua_createtable(L, 64, 0), lua_pop(L, 1);
}

TEST(stopping_and_stepping) {
    SHOW(lua_gc(L, LUA_GCISRUNNING));
    SHOW(lua_gc(L, LUA_GCSTOP));
    SHOW(lua_gc(L, LUA_GCISRUNNING));
    DO(push(L, "collectgarbage('isrunning')"));
    make_garbage(L);
    SHOW(bytes_in_use(L) > 15000000);
    for (int cycles = 0; cycles < 2;) cycles += lua_gc(L, LUA_GCSTEP, 0);
    SHOW(bytes_in_use(L) < 1000000);
    SHOW(lua_gc(L, LUA_GCSTEP, 1000000));
    SHOW(lua_gc(L, LUA_GCISRUNNING));
    SHOW(lua_gc(L, LUA_GCRESTART));
    make_garbage(L);
    SHOW(bytes_in_use(L) < 10000000);
}

TEST(modes_and_parameters) {
    lua_gc(L, LUA_GCINC, 160, 400, 12);
    SHOW(lua_gc(L, LUA_GCINC, 0, 0, 0));
    SHOW(lua_gc(L, LUA_GCSETPAUSE, 240));
    SHOW(lua_gc(L, LUA_GCSETSTEPMUL, 200));
    DO(push(L, "collectgarbage('setpause', 200), collectgarbage('setstepmul', 100)"));
    SHOW(lua_gc(L, LUA_GCGEN, 20, 100));
    SHOW(lua_gc(L, LUA_GCGEN, 0, 0));
    DO(push(L, "collectgarbage('incremental')"));
    SHOW(lua_gc(L, 99));
}

static size_t taken;

static void *capped(void *cap, void *block, size_t old, size_t size) {
    if (!block) old = 0;
    if (size > old && size - old > *(size_t *)cap - taken) return NULL;
    taken += size - old;
    if (size == 0) return free(block), NULL;
    return realloc(block, size);
}

TEST(a_cap_bounds_working_memory_and_code_too) {
    static const char *const hogs[] = {
        "return ('x'):rep(1 << 30)",
        "local part = ('x'):rep(1 << 20) return part:gsub('.', part)",
        "local chunk = ('x = {1, 2, 3} '):rep(50) return assert(load(function() return chunk end))",
        "local code, kept = ('x = a.b + c '):rep(500), {} for i = 1, 1e6 do kept[i] = assert(load(code)) end",
    };
    size_t cap = 8 << 20;
    L = lua_newstate(capped, &cap);
    luaL_openlibs(L);
    for (int i = 0; i < COUNT(hogs); i++) {
        int failed = luaL_dostring(L, hogs[i]);
        SHOW(failed);
        SHOW(strstr(lua_tostring(L, -1), "not enough memory") != NULL);
        lua_settop(L, 0);
        lua_gc(L, LUA_GCCOLLECT);
    }
    DO(push(L, "#('y'):rep(1 << 20)"));
    lua_close(L);
    SHOW(taken);
}

static void *summing(void *sum, void *block, size_t old, size_t size) {
    (void)old;
    *(size_t *)sum += size;
    if (size == 0) return free(block), NULL;
    return realloc(block, size);
}

TEST(loading_suits_an_arena_that_never_frees) {
    size_t sum = 0;
    L = lua_newstate(summing, &sum);
    luaL_openlibs(L);
    run(L, "local code = ('function f(a, b) if a.x > b.y then return a.x * 2 + g(b) end end '):rep(100)\n"
           "for _ = 1, 20 do assert(load(code)) end");
    SHOW(sum < 20 << 20);
    lua_close(L);
}
