/* Threads of one state that wait inside C functions, on fibers or on system threads under a lock. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "harness.h"

/* Valgrind takes a shorter move of the stack pointer for a call. */
enum { FIBERS = 300, SPACING = 4 << 20, STACK = 256 << 10 };

static ucontext_t scheduler;
static struct fiber {
    ucontext_t context;
    lua_State *thread;
    void (*job)(lua_State *);
    bool is_done;
} fibers[FIBERS], *current;
static int fiber_count;

static void pause_fiber(void) { swapcontext(&current->context, &scheduler); }

static void run_job(void) {
    struct fiber *own = current;
    own->job(own->thread);
    own->is_done = true;
}

static int wait_for_job(lua_State *L) {
    pause_fiber();
    return lua_gettop(L);
}

static void show_outcome(lua_State *thread, int status) {
    printf("status %d", status);
    show_stack("", thread);
}

static void call_job(lua_State *thread) { show_outcome(thread, lua_pcall(thread, 1, LUA_MULTRET, 0)); }

static void resume_job(lua_State *thread) {
    int status, results;
    for (int arguments = 1; (status = lua_resume(thread, NULL, arguments, &results)) == LUA_YIELD; arguments = 0) {
        show_outcome(thread, status);
        lua_pop(thread, results);
        pause_fiber();
    }
    printf("status %d, ", status);
    print_value(thread, -1);
    putchar('\n');
}

/* Each job gets a thread with the chunk and its own number. */
static void add_fiber(lua_State *L, void (*job)(lua_State *), const char *source, size_t stack) {
    struct fiber *fiber = &fibers[fiber_count++];
    lua_register(L, "wait", wait_for_job);
    fiber->job = job;
    fiber->thread = lua_newthread(L);
    luaL_ref(L, LUA_REGISTRYINDEX);
    if (luaL_loadbuffer(fiber->thread, source, strlen(source), "=job") != LUA_OK) abort();
    lua_pushinteger(fiber->thread, fiber_count);
    char *region = mmap(NULL, SPACING, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED || mprotect(region + SPACING / 2, stack, PROT_READ | PROT_WRITE) != 0) abort();
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = region + SPACING / 2, .ss_size = stack};
    fiber->context.uc_link = &scheduler;
    makecontext(&fiber->context, run_job, 0);
}

static bool give_turn(int number) {
    current = &fibers[number];
    if (current->is_done) return false;
    swapcontext(&scheduler, &current->context);
    return true;
}

/* The first to wait is the first to go on, and all garbage is collected between rounds. */
static void run_in_turn(lua_State *L) {
    for (bool any = true; any; lua_gc(L, LUA_GCCOLLECT)) {
        any = false;
        for (int i = 0; i < fiber_count; i++) any |= give_turn(i);
    }
}

static void run_three(lua_State *L, void (*job)(lua_State *), const char *source) {
    for (int i = 0; i < 3; i++) add_fiber(L, job, source, STACK);
    run_in_turn(L);
    run(L, "show(select(2, coroutine.running()))");
    for (int i = 0; i < fiber_count; i++) {
        lua_getglobal(L, "coroutine");
        lua_getfield(L, -1, "status");
        lua_pushthread(fibers[i].thread);
        lua_xmove(fibers[i].thread, L, 1);
        lua_settop(fibers[i].thread, 0);
        lua_call(L, 1, 1);
        SHOW(lua_tostring(L, -1));
        lua_settop(L, 0);
    }
}

TEST(calls_go_on_in_any_order) {
    run_three(L, call_job, "local n = ... show(n, wait('a', n)) show(n, wait({n})) return n");
}

TEST(waiting_inside_library_functions) {
    run_three(L, call_job,
              "local n = ...\n"
              "local list = {{3}, {1}, {2}}\n"
              "table.sort(list, function(a, b) wait() return a[1] < b[1] end)\n"
              "local text = ('x'):rep(n + 1):gsub('.', function(c) return wait(c .. n) end)\n"
              "local later = setmetatable({}, {__tostring = function() return wait('late' .. n) end})\n"
              "return list[1][1], text, ('%s %s'):format(later, later), load(function() wait() end) ~= nil");
}

TEST(waiting_inside_coroutines_and_handlers) {
    run_three(L, call_job,
              "local n = ...\n"
              "local steps = coroutine.wrap(function() for i = 1, n do coroutine.yield(wait(i)) end end)\n"
              "for i in steps do show(n, i, coroutine.isyieldable()) end\n"
              "local closer <close> = setmetatable({}, {__close = function() show('closed', wait(n)) end})\n"
              "return xpcall(error, function(e) return wait(e + 10) end, n)");
}

static int fail_after_waiting(lua_State *L) {
    pause_fiber();
    return luaL_error(L, "failed in %d", (int)luaL_checkinteger(L, 1));
}

static int call_after_waiting(lua_State *L) {
    pause_fiber();
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

static int yield_after_waiting(lua_State *L) {
    pause_fiber();
    return lua_yield(L, lua_gettop(L));
}

TEST(errors_stay_on_their_own_fiber) {
    lua_register(L, "fail", fail_after_waiting);
    lua_register(L, "call", call_after_waiting);
    run_three(L, call_job,
              "local n = ...\n"
              "show(pcall(fail, n))\n"
              "show(xpcall(call, function(e) return 'seen ' .. e end, fail, n))\n"
              "fail(n)");
}

TEST(fibers_resume_coroutines) {
    lua_register(L, "fail", fail_after_waiting);
    lua_register(L, "yield", yield_after_waiting);
    run_three(L, resume_job,
              "local n = ...\n"
              "coroutine.yield(wait(n)) yield('from C', n)\n"
              "if n == 2 then fail(n) end\n"
              "return n");
}

static void quiet_job(lua_State *thread) {
    if (lua_pcall(thread, 1, 0, 0) != LUA_OK) show_stack("failed", thread);
}

TEST(many_wait_at_once_and_wake_at_random) {
    run(L, "total = 0");
    for (int i = 0; i < FIBERS; i++)
        add_fiber(L, quiet_job,
                  "local n = ...\n"
                  "for i = 1, 3 do\n"
                  "  local digits = tostring(n):gsub('.', function(c) return wait(c) end)\n"
                  "  total = total + tonumber(digits)\n"
                  "end",
                  STACK);
    unsigned seed = 1;
    for (int turn = 0; turn < 2000; turn++) {
        seed = seed * 1103515245 + 12345;
        give_turn((int)(seed >> 16) % FIBERS);
        if (turn % 100 == 0) run(L, "collectgarbage()");
    }
    run_in_turn(L);
    DO(lua_getglobal(L, "total"));
}

TEST(a_state_closes_while_fibers_wait) {
    L = luaL_newstate();
    luaL_openlibs(L);
    lua_register(L, "show", show_arguments);
    for (int i = 0; i < 2; i++) {
        add_fiber(L, call_job, "local held = setmetatable({...}, {__gc = show}) coroutine.wrap(wait)()", STACK);
        give_turn(i);
    }
    lua_close(L);
}

static int main_height(lua_State *L) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    show_stack("main", lua_tothread(L, -1));
    return 0;
}

TEST(the_resumer_keeps_its_stack) {
    int results;
    lua_pushliteral(L, "kept");
    lua_State *thread = lua_newthread(L);
    lua_pushcfunction(thread, main_height);
    SHOW(lua_resume(thread, L, 0, &results));
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_changed = PTHREAD_COND_INITIALIZER;
static int turn;
enum { WORKERS = 3 };

/* Lets each of the other workers have a turn. */
static int pass_lock(lua_State *L) {
    int own = (int)luaL_checkinteger(L, 1);
    turn = (own + 1) % WORKERS;
    pthread_cond_broadcast(&turn_changed);
    while (turn != own) pthread_cond_wait(&turn_changed, &lock);
    return lua_toboolean(L, 2) ? luaL_error(L, "worker %d fails", own) : 1;
}

static void *work(void *thread) {
    pthread_mutex_lock(&lock);
    int own = (int)lua_tointeger(thread, 2);
    while (turn != own) pthread_cond_wait(&turn_changed, &lock);
    call_job(thread);
    turn = own + 1;
    pthread_cond_broadcast(&turn_changed);
    pthread_mutex_unlock(&lock);
    return NULL;
}

TEST(system_threads_share_a_lock) {
    pthread_t workers[WORKERS];
    lua_register(L, "pass", pass_lock);
    pthread_mutex_lock(&lock);
    for (int i = 0; i < WORKERS; i++) {
        lua_State *thread = lua_newthread(L);
        push(thread, "function(n)\n"
                     "  show(('ab'):gsub('.', function(c) collectgarbage() return c .. pass(n) end))\n"
                     "  return pcall(pass, n, true)\n"
                     "end");
        lua_pushinteger(thread, i);
        if (pthread_create(&workers[i], NULL, work, thread) != 0) abort();
    }
    pthread_mutex_unlock(&lock);
    for (int i = 0; i < WORKERS; i++) pthread_join(workers[i], NULL);
    run(L, "show(select(2, coroutine.running()))");
}
