/* Hooks in C: their events, their errors, and hooks that yield. */
#include "harness.h"

static int calls;

static void log_event(lua_State *L, lua_Debug *record) {
    static const char *const events[] = {"call", "return", "line", "count", "tail call"};
    if (record->event == LUA_HOOKLINE) {
        printf("line %d\n", record->currentline);
        return;
    }
    lua_getinfo(L, "nSr", record);
    printf("%s %s %s", events[record->event], record->what, record->name ? record->name : "?");
    for (int i = 0; i < record->ntransfer; i++) {
        lua_getlocal(L, record, record->ftransfer + i);
        putchar(' '), print_value(L, -1);
        lua_pop(L, 1);
    }
    putchar('\n');
}

static void count_event(lua_State *L, lua_Debug *record) {
    (void)L;
    calls += record->event == LUA_HOOKCOUNT;
}

static int run_hooked(lua_State *L, lua_Hook hook, int mask, int count, const char *source) {
    luaL_loadbuffer(L, source, strlen(source), "=hooked");
    lua_sethook(L, hook, mask, count);
    int status = lua_pcall(L, 0, LUA_MULTRET, 0);
    lua_sethook(L, NULL, 0, 0);
    return status;
}

static void show_hook(lua_State *L) {
    lua_Hook hook = lua_gethook(L);
    printf("%s, mask %d, count %d\n", hook == count_event ? "ours" : hook ? "another" : "none",
           lua_gethookmask(L), lua_gethookcount(L));
}

TEST(setting) {
    show_hook(L);
    lua_State *earlier = lua_newthread(L);
    lua_sethook(L, count_event, LUA_MASKCALL | LUA_MASKCOUNT, 1000);
    show_hook(L);
    show_hook(earlier);
    show_hook(lua_newthread(L));
    run(L, "show(debug.gethook()) return coroutine.create(print)");
    show_hook(lua_tothread(L, -1));
    lua_sethook(L, count_event, 0, 0);
    show_hook(L);
    lua_sethook(L, NULL, LUA_MASKLINE, 0);
    show_hook(L);
    run(L, "debug.sethook(function() end, 'rl', 5)");
    show_hook(L);
    lua_sethook(L, NULL, 0, 0);
    run(L, "show(debug.gethook())");
}

static int second(lua_State *L) { return lua_settop(L, 2), 1; }

TEST(calls_and_returns) {
    lua_register(L, "second", second);
    run_hooked(L, log_event, LUA_MASKCALL | LUA_MASKRET, 0,
               "local function leaf(a, b) return b, a end\n"
               "local function tail(a) return leaf(a, 2) end\n"
               "tail(1)\n"
               "second('x', 'y', 'z')\n"
               "local root = math.sqrt(4)\n"
               "return root");
}

TEST(lines) {
    run_hooked(L, log_event, LUA_MASKLINE, 0,
               "local function double(n)\n"
               "  return n * 2\n"
               "end\n"
               "total = 0\n"
               "for i = 1, 2 do\n"
               "  total = total + double(i)\n"
               "end\n"
               "if total > 100 then\n"
               "  total = 0\n"
               "end\n"
               "return total");
}

TEST(counts) {
    const char *loop = "local sum = 0 for i = 1, 10000 do sum = sum + i end return sum";
    DO(run_hooked(L, count_event, LUA_MASKCOUNT, 100, loop));
    SHOW(calls >= 100 && calls <= 1000);
    calls = 0;
    DO(run_hooked(L, count_event, LUA_MASKCOUNT, 1000000, loop));
    SHOW(calls);
}

static void interrupt(lua_State *L, lua_Debug *record) {
    (void)record;
    lua_pushliteral(L, "interrupted");
    lua_error(L);
}

static int arm(lua_State *L) {
    lua_sethook(L, interrupt, LUA_MASKCOUNT, 50);
    return 0;
}

TEST(an_error_in_a_hook_stops_the_script) {
    lua_register(L, "arm", arm);
    TRY(SHOW(run_hooked(L, interrupt, LUA_MASKCOUNT, 1000, "while true do end")));
    TRY(SHOW(run_hooked(L, interrupt, LUA_MASKLINE, 0, "return 1")));
    TRY(SHOW(run_hooked(L, interrupt, LUA_MASKCALL, 0, "return 1")));
    TRY(SHOW(run_hooked(L, interrupt, LUA_MASKRET, 0, "return 1")));
    TRY(SHOW(run_hooked(L, NULL, 0, 0, "for i = 1, math.huge do if i == 1000 then arm() end end")));
    TRY(SHOW(run_hooked(L, interrupt, LUA_MASKCOUNT, 1000,
                        "return coroutine.resume(coroutine.create(function() repeat until false end))")));
}

static void call_script(lua_State *L, lua_Debug *record) {
    int top = lua_gettop(L);
    lua_getglobal(L, "on_line");
    lua_pushinteger(L, record->currentline);
    const char *name = lua_getlocal(L, record, 1);
    if (!name || *name == '(') lua_settop(L, top + 2);
    lua_call(L, lua_gettop(L) - top - 1, 0);
    if (record->currentline == 3) lua_sethook(L, NULL, 0, 0);
}

TEST(a_hook_is_not_hooked_and_can_remove_itself) {
    run(L, "function on_line(...)\n show(...)\n collectgarbage()\nend");
    DO(run_hooked(L, call_script, LUA_MASKLINE, 0,
                  "local t = {'first'}\nt = {t[1], 2}\nt = #t\nt = t + 1\nreturn t"));
}

static void preempt(lua_State *L, lua_Debug *record) {
    (void)record;
    if (lua_isyieldable(L)) lua_yield(L, 0);
}

static lua_State *preempted(lua_State *L, int mask, int count, const char *source) {
    lua_State *thread = lua_newthread(L);
    luaL_loadbuffer(thread, source, strlen(source), "=preempted");
    lua_sethook(thread, preempt, mask, count);
    return thread;
}

TEST(a_line_hook_yields) {
    lua_State *thread = preempted(L, LUA_MASKLINE, 0, "local a = {1}\na[2] = 2\nshow(a)\nreturn #a");
    int results;
    while (lua_resume(thread, L, 0, &results) == LUA_YIELD) {
        lua_Debug record;
        lua_gc(L, LUA_GCCOLLECT);
        lua_getstack(thread, 0, &record);
        lua_getinfo(thread, "S", &record);
        printf("paused in %s with %d results\n", record.short_src, results);
    }
    show_stack("finished", thread);
}

TEST(a_count_hook_yields_between_any_two_instructions) {
    const char *source =
        "local function pass(...) return ... end\n"
        "local object = setmetatable({}, {__index = function(_, key) return key .. '!' end})\n"
        "local parts = {}\n"
        "for i = 1, 20 do parts[#parts + 1] = select('#', pass(pass(i, nil, object[i]))) end\n"
        "table.sort(parts, function(a, b) return a < b end)\n"
        "for _, part in ipairs{pass(1, 2)} do parts[part] = object.x .. part .. 'y' end\n"
        "return table.concat(parts), pcall(pass, 1.5)";
    for (int count = 1; count <= 7; count += 2) {
        lua_State *thread = preempted(L, LUA_MASKCOUNT, count, source);
        int results, pauses = 0;
        while (lua_resume(thread, L, 0, &results) == LUA_YIELD)
            if (++pauses % 16 == 0) lua_gc(L, LUA_GCCOLLECT);
        SHOW(pauses > 20);
        show_stack("finished", thread);
    }
}

TEST(a_script_resumes_a_thread_that_a_hook_paused) {
    preempted(L, LUA_MASKLINE, 0, "local a = 1\na = a + 1\nreturn a");
    lua_setglobal(L, "thread");
    run(L, "repeat show(coroutine.resume(thread)) until coroutine.status(thread) == 'dead'");
}
