/* A state with an allocator of its own never calls malloc, and gives back every byte. Needs glibc. */
#include <lauxlib.h>
#include <lualib.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void __libc_free(void *);

static int bypasses;

void *malloc(size_t size) { return bypasses++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return bypasses++, __libc_calloc(count, size); }
void *realloc(void *block, size_t size) { return bypasses++, __libc_realloc(block, size); }
void free(void *block) { __libc_free(block); }

struct pool {
    size_t used, limit;
    bool is_misused;
};

/* The two words before a block say whose it is, and how large. */
static void *from_pool(void *data, void *block, size_t old, size_t size) {
    struct pool *pool = data;
    size_t *start = block ? (size_t *)block - 2 : NULL;
    if (!block) old = 0;
    else pool->is_misused |= start[0] != (size_t)pool || start[1] != old;
    if (size > old && size - old > pool->limit - pool->used) return NULL;
    pool->used += size - old;
    if (size == 0) return __libc_free(start), NULL;
    start = __libc_realloc(start, size + 2 * sizeof *start);
    start[0] = (size_t)pool, start[1] = size;
    return start + 2;
}

static lua_State *inner;

static int ask_inner(lua_State *L) {
    if (luaL_dostring(inner, luaL_checkstring(L, 1))) return luaL_error(L, "%s", lua_tostring(inner, -1));
    return 0;
}

static int go_on(lua_State *L, int status, lua_KContext context) {
    (void)status, (void)context;
    return lua_gettop(L);
}

static int describe_and_yield(lua_State *L) {
    lua_Debug record;
    lua_getstack(L, 1, &record);
    lua_getinfo(L, "nSlL", &record);
    lua_pushinteger(L, 1);
    lua_setlocal(L, &record, 1);
    lua_checkstack(L, 5000);
    lua_gc(L, LUA_GCCOLLECT);
    luaL_traceback(L, L, "here", 0);
    return lua_yieldk(L, 1, 0, go_on);
}

static const char work[] =
    "local kept = {}\n"
    "for i = 1, 20 do kept[i] = load(('function f(a) return a.x * ' .. i .. ' end '):rep(20)) end\n"
    "assert(load(string.dump(kept[1]))) assert(not load 'syntax error')\n"
    "for i = 1, 3000 do kept['key' .. i] = setmetatable({[i] = i, ['f' .. i % 50] = i}, {__mode = 'v'}) end\n"
    "local words = {} for word in ('a b c '):rep(500):gsub('%a', string.upper):gmatch '%a' do words[#words + 1] = word end\n"
    "table.sort(words) assert(table.concat(words) .. ('%5.2f %q'):format(1.5, 'x') .. string.pack('i4z', 1, 'z'))\n"
    "assert(not xpcall(error, debug.traceback, 'message')) assert(not pcall(error, {}))\n"
    "assert(coroutine.wrap(function(a) describe() return a end)())\n"
    "debug.sethook(function() end, 'l') math.random(10) debug.sethook()\n"
    "ask 'kept = load(\"return 1\")' assert(not pcall(ask, 'error(\"inner\")'))\n"
    "setmetatable({}, {__gc = function() error 'unheard' end}) collectgarbage()";

static lua_State *open_state(struct pool *pool) {
    lua_State *L = lua_newstate(from_pool, pool);
    luaL_openlibs(L);
    lua_register(L, "ask", ask_inner);
    lua_register(L, "describe", describe_and_yield);
    return L;
}

static void close_state(lua_State *L, struct pool *pool) {
    lua_close(L);
    printf("left %zu, misused %d\n", pool->used, pool->is_misused);
}

/* The C library allocates once for its buffers, and to tell the size of the stack. */
static void warm_up(void) {
    lua_State *L = luaL_newstate();
    (void)luaL_dostring(L, "return 1");
    lua_close(L);
    puts("start");
}

int main(void) {
    struct pool pools[2] = {{0, 1 << 30, false}, {0, 1 << 30, false}};
    warm_up();
    bypasses = 0;
    lua_State *L = open_state(&pools[0]);
    inner = open_state(&pools[1]);
    if (luaL_dostring(L, work)) puts(lua_tostring(L, -1));
    close_state(L, &pools[0]);
    close_state(inner, &pools[1]);
#ifdef WITH_EXCEPTIONS
    /* C++ allocates the two that leave `ask` and `describe`. */
    bypasses -= 2;
#endif
    printf("calls of malloc: %d\n", bypasses);
    return 0;
}
