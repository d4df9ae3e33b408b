/* Things that engines and bindings do, each of which spans several parts of the API. */
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

#include "harness.h"

/* Many engines keep one lua_State and use it whichever coroutine is running. */
static lua_State *kept;

static int call_back_on_kept_state(lua_State *L) {
    int top = lua_gettop(kept);
    lua_xmove(L, kept, 1);
    SHOW(lua_pcall(kept, 0, 1, 0));
    lua_xmove(kept, L, 1);
    SHOW(lua_gettop(kept) == top);
    return 1;
}

TEST(callbacks_on_the_main_thread_from_a_coroutine) {
    kept = L;
    lua_register(L, "back", call_back_on_kept_state);
    run(L, "local function deep(n) return n > 0 and 1 + deep(n - 1) or 0 end\n"
           "local held = {'held'}\n"
           "show(coroutine.wrap(function()\n"
           "  show(back(function() return select(2, coroutine.running()) end))\n"
           "  show(back(function() collectgarbage() return deep(5000) end))\n"
           "  show(back(function() error('failed') end))\n"
           "  show(back(coroutine.yield))\n"
           "  show(back(coroutine.wrap(function() return back(function() return 'twice' end) end)))\n"
           "  coroutine.yield('still yieldable')\n"
           "end)(), held)");
}

static int use_scratch_thread(lua_State *L) {
    lua_pushvalue(L, 1);
    lua_xmove(L, kept, 1);
    lua_call(kept, 0, 1);
    lua_xmove(kept, L, 1);
    return 1;
}

TEST(callbacks_on_a_spare_thread) {
    kept = lua_newthread(L);
    lua_register(L, "aside", use_scratch_thread);
    run(L, "show(aside(function() return aside(function() return 'nested' end) end))\n"
           "show(pcall(aside, function() error('reaches the main thread') end))");
}

static void stop(lua_State *L, lua_Debug *record) {
    (void)record;
    lua_sethook(L, NULL, 0, 0);
    luaL_error(L, "stopped");
}

static void on_signal(int number) {
    (void)number;
    lua_sethook(kept, stop, LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT, 1);
}

static int start_timer(lua_State *L) {
    kept = L;
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_signal}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
    return 0;
}

TEST(a_signal_handler_sets_a_hook) {
    lua_register(L, "start_timer", start_timer);
    TRY(run(L, "start_timer() while true do end"));
    TRY(run(L, "local x = 0 start_timer() for i = 1, math.maxinteger do x = x + i end"));
}

static int finalize_busily(lua_State *L) {
    lua_getiuservalue(L, 1, 1);
    luaL_unref(L, LUA_REGISTRYINDEX, (int)lua_tointeger(L, -1));
    lua_getglobal(L, "on_freed");
    lua_call(L, 0, 0);
    return 0;
}

TEST(finalizers_use_the_api_in_the_middle_of_other_calls) {
    run(L, "freed = 0 function on_freed() freed = freed + #{{}} end");
    luaL_newmetatable(L, "Busy");
    lua_pushcfunction(L, finalize_busily);
    lua_setfield(L, 1, "__gc");
    int right = 0;
    for (int i = 0; i < 10000; i++, lua_settop(L, 1)) {
        lua_newuserdatauv(L, 200, 1);
        lua_pushfstring(L, "text %d", i);
        int reference = luaL_ref(L, LUA_REGISTRYINDEX);
        lua_pushinteger(L, reference);
        lua_setiuservalue(L, 2, 1);
        luaL_setmetatable(L, "Busy");
        lua_rawgeti(L, LUA_REGISTRYINDEX, reference);
        lua_pushinteger(L, 0);
        lua_concat(L, 2);
        right += lua_gettop(L) == 3 && atoi(lua_tostring(L, 3) + strlen("text")) == 10 * i;
    }
    SHOW(right);
    DO(lua_settop(L, 0), lua_gc(L, LUA_GCCOLLECT), lua_getglobal(L, "freed"));
}

static int collect_inside(lua_State *L) {
    SHOW(lua_gc(L, LUA_GCCOLLECT));
    return 0;
}

TEST(a_finalizer_cannot_run_the_collector) {
    lua_register(L, "collect", collect_inside);
    run(L, "setmetatable({}, {__gc = collect}) collectgarbage()");
}

static int add_logging(lua_State *L) {
    show_stack("intercepted", L);
    return lua_tocfunction(L, lua_upvalueindex(1))(L);
}

TEST(wrapping_a_library_function) {
    const char *names[] = {"tostring", "select", "pcall"};
    for (int i = 0; i < COUNT(names); i++) {
        lua_getglobal(L, names[i]);
        if (!lua_tocfunction(L, -1)) luaL_error(L, "%s has no address", names[i]);
        lua_pushcclosure(L, add_logging, 1);
        lua_setglobal(L, names[i]);
    }
    run(L, "show(tostring(1.5), select('#', 1, 2), pcall(error, 'caught'))");
}

static int report_callers(lua_State *L) {
    lua_Debug records[3];
    for (int level = 0; level < COUNT(records); level++) lua_getstack(L, level + 1, &records[level]);
    run(L, "local function deep(n) return n > 0 and 1 + deep(n - 1) or 0 end deep(5000)");
    for (int level = 0; level < COUNT(records); level++) {
        lua_getinfo(L, "l", &records[level]);
        SHOW(records[level].currentline);
    }
    return 0;
}

TEST(debug_records_outlive_other_calls) {
    lua_register(L, "report", report_callers);
    run(L, "local function inner() report() end\nlocal function outer() inner() end\nouter()");
}

TEST(strings_in_a_debug_record_last_as_long_as_the_function) {
    lua_Debug first, second;
    luaL_loadbuffer(L, "", 0, "@first.lua");
    const char *source = "local named = ... return function() return named end";
    luaL_loadbuffer(L, source, strlen(source), "@second.lua");
    lua_pushvalue(L, 1), lua_getinfo(L, ">S", &first);
    lua_pushvalue(L, 2), lua_getinfo(L, ">S", &second);
    lua_call(L, 0, 1);
    const char *name = lua_getupvalue(L, 2, 1);
    run(L, "collectgarbage() for i = 1, 10000 do local _ = 'garbage' .. i end");
    printf("%s %s %s\n", first.source, second.source, name);
}

static int wait_frames(lua_State *L) { return lua_yield(L, 1); }

TEST(a_scheduler_with_a_pool_of_threads) {
    enum { ACTORS = 50 };
    lua_State *threads[ACTORS];
    lua_Integer wake[ACTORS] = {0}, finished = 0;
    lua_register(L, "wait", wait_frames);
    run(L, "function act(n) for _ = 1, 3 do assert(wait(n % 4) == n) end assert(n % 7 > 0) return n end");
    for (int i = 0; i < ACTORS; i++) threads[i] = lua_newthread(L), luaL_ref(L, LUA_REGISTRYINDEX);
    for (int frame = 0; frame < 100; frame++, lua_gc(L, LUA_GCSTEP, 0)) {
        for (int i = 0, results; i < ACTORS; i++) {
            if (wake[i] > frame) continue;
            if (lua_status(threads[i]) == LUA_OK) lua_getglobal(threads[i], "act");
            lua_pushinteger(threads[i], i);
            int status = lua_resume(threads[i], L, 1, &results);
            if (status == LUA_YIELD) wake[i] = frame + lua_tointeger(threads[i], -1);
            else if (status == LUA_OK) finished += lua_tointeger(threads[i], -1);
            else lua_resetthread(threads[i]);
            lua_settop(threads[i], 0);
        }
    }
    SHOW(finished);
}

static int recurse_through_c(lua_State *L) {
    luaL_Buffer buffer;
    luaL_buffinit(L, &buffer);
    lua_getglobal(L, "again");
    lua_call(L, 0, 0);
    return 0;
}

static void *overflow(void *state) {
    lua_register(state, "recurse", recurse_through_c);
    run(state, "function again() string.gsub('x', '.', recurse) end\n"
               "show(select(2, pcall(again)):match('C stack overflow'))");
    return NULL;
}

TEST(the_deepest_recursion_fits_a_worker_thread) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    if (pthread_create(&thread, &attributes, overflow, L) != 0) abort();
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}
