/* Threads that the host creates, resumes and closes. */
#include "harness.h"

static lua_State *thread_for(lua_State *L, const char *function) {
    lua_State *thread = lua_newthread(L);
    push(L, function);
    lua_xmove(L, thread, 1);
    return thread;
}

/* Shows the results, which it then pops, or the error. */
static void resume(lua_State *L, lua_State *thread, const char *arguments) {
    int top = lua_gettop(L), results = -1;
    push(L, arguments);
    int count = lua_gettop(L) - top;
    lua_xmove(L, thread, count);
    int status = lua_resume(thread, L, count, &results);
    printf("resume(%s) = %d, status %d", arguments, status, lua_status(thread));
    if (status == LUA_OK || status == LUA_YIELD) {
        printf(", %d results", results);
        show_stack("", thread);
        lua_pop(thread, results);
    } else {
        fputs(", error ", stdout);
        print_value(thread, -1);
        putchar('\n');
    }
}

TEST(new_threads) {
    lua_State *thread = lua_newthread(L);
    SHOW(lua_tothread(L, 1) == thread && thread != L);
    SHOW(lua_gettop(thread));
    SHOW(lua_status(thread));
    SHOW(lua_isyieldable(thread));
    SHOW(lua_isyieldable(L));
    SHOW(lua_pushthread(L));
    SHOW(lua_pushthread(thread));
    SHOW(lua_tothread(thread, 1) == thread);
    lua_settop(thread, 0);
    lua_pushvalue(L, 1);
    lua_setglobal(L, "thread");
    run(L, "show(coroutine.status(thread))");
    push(thread, "function(a) return a, coroutine.running() == thread end");
    run(L, "show(coroutine.status(thread)) show(coroutine.resume(thread, 1))");
}

TEST(a_thread_runs_calls_without_being_resumed) {
    lua_State *thread = lua_newthread(L);
    push(thread, "1 + 1, select(2, coroutine.running()), coroutine.isyieldable()");
    SHOW(luaL_dostring(thread, "error('caught')"));
    SHOW(luaL_dostring(thread, "coroutine.yield()"));
    SHOW(lua_status(thread));
    show_stack("thread", thread);
}

TEST(resuming) {
    lua_State *thread = thread_for(L, "function(...)\n"
                                      "  local kept = {...}\n"
                                      "  show(coroutine.yield('first', ...))\n"
                                      "  show(coroutine.yield())\n"
                                      "  return kept, nil\n"
                                      "end");
    resume(L, thread, "1, 2");
    lua_gc(L, LUA_GCCOLLECT);
    resume(L, thread, "");
    resume(L, thread, "nil, {3}");
    resume(L, thread, "");
    lua_settop(thread, 0);
    push(thread, "function() return coroutine.yield('reused') end");
    resume(L, thread, "");
    resume(L, thread, "'done'");
}

TEST(values_below_the_function_stay) {
    lua_State *thread = lua_newthread(L);
    push(thread, "'below', function() coroutine.yield(1) return 2 end");
    int results;
    SHOW(lua_resume(thread, NULL, 0, &results));
    lua_pop(thread, results);
    resume(L, thread, "");
}

TEST(an_error_leaves_the_stack_for_inspection) {
    lua_State *thread = thread_for(L, "function(argument)\n"
                                      "  local function fail() error({argument}) end\n"
                                      "  fail()\n"
                                      "end");
    resume(L, thread, "'why'");
    lua_Debug record;
    SHOW(lua_getstack(thread, 2, &record));
    SHOW(lua_getlocal(thread, &record, 1));
    lua_xmove(thread, L, 1);
    DO(luaL_traceback(L, thread, NULL, 0));
    resume(L, thread, "");
    resume(L, thread_for(L, "42"), "");
}

static int resume_argument(lua_State *L) {
    lua_State *thread = lua_tothread(L, 1);
    int results;
    SHOW(lua_resume(thread, L, 0, &results));
    SHOW(lua_tostring(thread, -1));
    lua_pop(thread, 1);
    return 0;
}

TEST(only_a_suspended_thread_resumes) {
    lua_register(L, "resume", resume_argument);
    run(L, "coroutine.wrap(function()\n"
           "  local outer = coroutine.running()\n"
           "  resume(outer)\n"
           "  resume(coroutine.create(function() return coroutine.status(outer) end))\n"
           "  coroutine.wrap(function() resume(outer) end)()\n"
           "end)()");
}

TEST(host_and_script_take_turns) {
    run(L, "shared = coroutine.create(function(n) while true do n = coroutine.yield(n + 1) end end)\n"
           "return shared");
    lua_State *thread = lua_tothread(L, 1);
    show_stack("before it starts", thread);
    resume(L, thread, "1");
    run(L, "show(coroutine.resume(shared, 10))");
    SHOW(lua_status(thread));
    resume(L, thread, "100");
    run(L, "show(coroutine.close(shared))");
    SHOW(lua_status(thread));
}

static int same_thread(lua_State *L) {
    lua_pushboolean(L, lua_tothread(L, 1) == L);
    lua_pushboolean(L, lua_isyieldable(L));
    lua_pushboolean(L, lua_pushthread(L));
    return 4;
}

TEST(a_c_function_gets_the_running_thread) {
    lua_register(L, "same", same_thread);
    run(L, "local function ask() show(same(coroutine.running(), nil)) end\n"
           "ask() coroutine.wrap(ask)()\n"
           "coroutine.wrap(function() pcall(ask) string.gsub('x', '.', ask) end)()");
}

TEST(closing) {
    run(L, "function guarded(on_close)\n"
           "  local guard <close> = setmetatable({}, {__close = on_close})\n"
           "  if coroutine.yield() then error('failed', 0) end\n"
           "end");
    lua_State *thread = thread_for(L, "guarded");
    resume(L, thread, "show");
    SHOW(lua_closethread(thread, L));
    show_stack("after a yield", thread);

    push(thread, "guarded");
    resume(L, thread, "show");
    resume(L, thread, "true");
    SHOW(lua_closethread(thread, NULL));
    SHOW(lua_status(thread));
    show_stack("after an error", thread);

    lua_settop(thread, 0);
    push(thread, "guarded");
    resume(L, thread, "function() error('cannot close', 0) end");
    SHOW(lua_resetthread(thread));
    show_stack("after an error in closing", thread);

    lua_settop(thread, 0);
    push(thread, "1, setmetatable({'slot'}, {__close = show})");
    lua_toclose(thread, 2);
    SHOW(lua_resetthread(thread));
    show_stack("never started", thread);
}

TEST(unreachable_threads_are_collected) {
    for (int i = 0; i < 200; i++) {
        lua_State *thread = thread_for(L, "function(held) coroutine.yield() return held end");
        push(thread, "setmetatable({}, {__gc = function() freed = (freed or 0) + 1 end})");
        int results;
        lua_resume(thread, L, 1, &results);
        if (i > 0) lua_pop(L, 1);
    }
    DO(lua_gc(L, LUA_GCCOLLECT), lua_getglobal(L, "freed"));
}

static int nest(lua_State *L) {
    lua_State *thread = lua_newthread(L);
    int results;
    lua_pushcfunction(thread, nest);
    lua_resume(thread, L, 0, &results);
    lua_xmove(thread, L, 1);
    return lua_error(L);
}

TEST(resuming_without_end_is_an_error) {
    lua_pushcfunction(L, nest);
    SHOW(lua_pcall(L, 0, 0, 0));
    SHOW(strstr(lua_tostring(L, -1), "C stack overflow") != NULL);
}

static int yield_twice(lua_State *L, int status, lua_KContext context) {
    show_stack(status == LUA_YIELD ? "continued" : "called", L);
    lua_pushinteger(L, context);
    return context < 2 ? lua_yieldk(L, 1, context + 1, yield_twice) : 1;
}

static int start_yielding(lua_State *L) { return yield_twice(L, LUA_OK, 0); }

TEST(a_c_function_as_the_body) {
    lua_State *thread = lua_newthread(L);
    lua_pushcfunction(thread, start_yielding);
    resume(L, thread, "'argument'");
    resume(L, thread, "'second'");
    resume(L, thread, "");
}

TEST(the_main_thread_can_be_resumed) {
    lua_State *main_thread = luaL_newstate();
    luaL_openlibs(main_thread);
    int results;
    luaL_loadstring(main_thread, "return 1, 2");
    SHOW(lua_resume(main_thread, NULL, 0, &results));
    show_stack("results", main_thread);
    lua_close(main_thread);
}
