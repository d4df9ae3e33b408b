/* Runaway recursion on small native stacks. Lua itself overflows them with most of these. */
#define _GNU_SOURCE
#include <perilune.h>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "harness.h"

enum { SMALL = 128 << 10, LARGE = 1 << 20, SPACING = 4 << 20 };

static const char *const runaways[] = {
    "tostring(setmetatable({}, {__tostring = tostring}))",
    "local function f() ('x'):gsub('.', f) end f()",
    "local function f() table.sort({1, 2}, f) end f()",
    "local function f() assert(load(f)) end f()",
    "local function f() call(f) end f()",
    "local function f() on_new_thread(f) end f()",
    "local function f() resume(f) end f()",
    "local function f() ('x'):gsub('.', f) end error(select(2, xpcall(f, debug.traceback)))",
};

static int call(lua_State *L) {
    lua_call(L, 0, 0);
    return 0;
}

static lua_State *thread_with_function(lua_State *L) {
    lua_State *thread = lua_newthread(L);
    lua_pushvalue(L, 1);
    lua_xmove(L, thread, 1);
    return thread;
}

static int pass_on(lua_State *L, lua_State *thread) {
    lua_xmove(thread, L, 1);
    return lua_error(L);
}

static int on_new_thread(lua_State *L) {
    lua_State *thread = thread_with_function(L);
    return lua_pcall(thread, 0, 0, 0) == LUA_OK ? 0 : pass_on(L, thread);
}

static int resume(lua_State *L) {
    lua_State *thread = thread_with_function(L);
    int results;
    return lua_resume(thread, NULL, 0, &results) == LUA_OK ? 0 : pass_on(L, thread);
}

static void *run_away(void *state) {
    lua_State *L = state;
    lua_register(L, "call", call);
    lua_register(L, "on_new_thread", on_new_thread);
    lua_register(L, "resume", resume);
    for (int i = 0; i < COUNT(runaways); i++) {
        bool overflows = luaL_dostring(L, runaways[i]) && strstr(lua_tostring(L, -1), "stack overflow");
        printf("%s: %s\n", runaways[i], overflows ? "an error" : lua_tostring(L, -1));
        lua_settop(L, 0);
    }
    run(L, "for _, opening in ipairs {'(', '{', 'f(', 'function() return ', 'not '} do\n"
           "  assert(select(2, load('return ' .. opening:rep(1000))):find 'too many nested')\n"
           "end");
    return NULL;
}

TEST(on_a_system_thread) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL);
    if (pthread_create(&thread, &attributes, run_away, L) != 0) abort();
    pthread_join(thread, NULL);
}

static void *(*job)(void *);
static lua_State *job_state;

static void run_job(void) { job(job_state); }

static void on_fiber(lua_State *L, void *(*work)(void *), size_t size) {
    ucontext_t caller, fiber;
    char *region = mmap(NULL, SPACING, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED || mprotect(region + SPACING / 2, size, PROT_READ | PROT_WRITE) != 0) abort();
    job = work, job_state = lua_newthread(L);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = region + SPACING / 2, .ss_size = size};
    fiber.uc_link = &caller;
    makecontext(&fiber, run_job, 0);
    swapcontext(&caller, &fiber);
}

TEST(on_a_fiber) { on_fiber(L, run_away, SMALL); }

static void *nest_deeply(void *L) {
    run(L, "local function f(n) return n == 0 or ('x'):gsub('.', function() f(n - 1) end) end\n"
           "show((pcall(f, 20)), (pcall(f, 190)))");
    return NULL;
}

TEST(a_larger_fiber) {
    on_fiber(L, nest_deeply, LARGE);
    perilune_setfiberstack(L, LARGE);
    on_fiber(L, nest_deeply, LARGE);
}
