/* Limits on memory and steps, interrupts, tasks and the collector's time budget. */
#include <perilune.h>
#include <pthread.h>

#include "harness.h"

static int status_of(lua_State *L, const char *source) {
    luaL_loadbuffer(L, source, strlen(source), "=test");
    int status = lua_pcall(L, 0, LUA_MULTRET, 0);
    show_stack(source, L);
    lua_settop(L, 0);
    return status;
}

/* A state in which no C function is under way, as an engine's main loop has it. */
static lua_State *outermost(void) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    return L;
}

TEST(memory) {
    perilune_setmemorylimit(L, 4 << 20);
    SHOW(status_of(L, "return #('x'):rep(8 << 20)"));
    perilune_setmemorylimit(L, 0);
    SHOW(status_of(L, "return #('x'):rep(8 << 20)"));
}

static int swallow_errors(lua_State *L) {
    lua_pcall(L, 0, 0, 0);
    return 0;
}

TEST(steps) {
    L = outermost();
    lua_register(L, "swallow", swallow_errors);
    uint64_t before = perilune_steps(L);
    perilune_setsteplimit(L, 100000);
    SHOW(status_of(L, "while true do pcall(function() while true do end end) end"));
    SHOW((perilune_steps(L) - before + 50000) / 100000);
    perilune_setsteplimit(L, 100000);
    SHOW(status_of(L, "while true do swallow(function() while true do end end) end"));
    perilune_setsteplimit(L, 0);
    SHOW(status_of(L, "for _ = 1, 300000 do end return 'finished'"));
    lua_close(L);
}

static void *interrupt(void *state) {
    perilune_interrupt(state);
    return NULL;
}

static pthread_t watchdog;

static int start_watchdog(lua_State *L) {
    if (pthread_create(&watchdog, NULL, interrupt, L) != 0) abort();
    return 0;
}

TEST(interrupts) {
    L = outermost();
    lua_register(L, "watch", start_watchdog);
    SHOW(status_of(L, "watch() while true do pcall(math.abs, 1) end"));
    pthread_join(watchdog, NULL);
    SHOW(status_of(L, "for _ = 1, 300000 do end return 'finished'"));
    lua_close(L);
}

static int call_argument(lua_State *L) {
    lua_call(L, 0, 0);
    return 0;
}

static void finish_task(lua_State *L, const char *call) {
    push(L, call);
    perilune_newtask(L, lua_gettop(L) - 1);
    int status, results = -1, pauses = 0;
    while ((status = perilune_runtask(L, 1, 10000, &results)) == LUA_YIELD) {
        pauses++;
        lua_gc(L, LUA_GCCOLLECT);
    }
    printf("status %d, %d results, paused often %d\n", status, results, pauses > 3);
}

TEST(tasks) {
    lua_register(L, "call", call_argument);
    run(L, "function work(...) for _ = 1, 200000 do end return ... end");
    TRY(finish_task(L, "work, 1, nil, 'three'"));
    TRY(finish_task(L, "function() work() error('late') end"));
    TRY(finish_task(L, "call, work"));
    TRY(finish_task(L, "math.abs, -1"), SHOW(perilune_runtask(L, 1, 10, NULL)));
    TRY(push(L, "1"), SHOW(perilune_runtask(L, 1, 10, NULL)));
}

TEST(collecting_for_a_time) {
    lua_gc(L, LUA_GCSTOP);
    run(L, "setmetatable({'freed'}, {__gc = show}) for _ = 1, 100000 do local _ = {} end");
    int before = lua_gc(L, LUA_GCCOUNT);
    while (!perilune_collectfor(L, 0.001)) continue;
    SHOW(lua_gc(L, LUA_GCCOUNT) < before / 2);
    perilune_collectfor(L, -1);
    perilune_collectfor(L, strtod("nan", NULL));
}

TEST(collecting_at_every_allocation) {
    perilune_setgcstress(L, 1);
    /* Lua lets a host push the bytes of a string that it has just popped. */
    const char *text = lua_pushfstring(L, "%s-%d", "kept", 1);
    lua_pop(L, 1);
    DO(lua_pushlstring(L, text, 5));
    run(L, "weak = setmetatable({{}}, {__mode = 'v'})");
    lua_newtable(L);
    DO(lua_settop(L, 0), push(L, "#weak"));
    perilune_setgcstress(L, 0);
}

TEST(machine_code_can_be_set) {
        run(L, "function spin(n) local sum = 0 for i = 1, n do sum = sum + i % 7 end return sum end");
    for (int mode = PERILUNE_NATIVE_ALL; mode >= PERILUNE_NATIVE_OFF; mode--) {
        int given = perilune_setnative(L, mode);
        SHOW(given == mode || given == PERILUNE_NATIVE_OFF);
                DO(lua_settop(L, 0), push(L, "spin(300000)"));

    }
    SHOW(perilune_setnative(L, 3));
}

static int interrupt_inside(lua_State *L) {
    perilune_interrupt(L);
    SHOW(lua_pcall(L, 0, 0, 0));
    return 0;
}

TEST(a_c_function_cannot_hide_an_interrupt_from_the_host) {
    L = outermost();
    lua_register(L, "hide", interrupt_inside);
    SHOW(status_of(L, "hide(function() while true do end end) return 'went on'"));
    SHOW(status_of(L, "return 'the next script runs'"));
    lua_close(L);
}
