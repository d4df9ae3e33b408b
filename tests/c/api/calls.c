/* Calls in both directions, errors, message handlers and to-be-closed slots. */
#include "harness.h"

static int return_last(lua_State *L) { return (int)lua_tointeger(L, 1); }

static int raise_argument(lua_State *L) { return lua_error(L); }

static int call_argument(lua_State *L) {
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

TEST(results_are_adjusted) {
    push(L, "'below', function(...) return select('#', ...), ... end, 'a', nil");
    TRY(lua_call(L, 2, 0));
    TRY(lua_call(L, 2, 1));
    TRY(lua_call(L, 2, 5));
    TRY(lua_call(L, 2, LUA_MULTRET));
    TRY(lua_pop(L, 2), lua_call(L, 0, LUA_MULTRET));
    TRY(SHOW(lua_pcall(L, 2, 2, 0)));
    TRY(SHOW(lua_pcall(L, 2, 5, 0)));
    TRY(SHOW(lua_pcall(L, 2, LUA_MULTRET, 0)));
    TRY(push(L, "function(a, b, c) return c, b, a end, 1"), lua_call(L, 1, 3));
    TRY(push(L, "function(a) local b return a, b end, 1, 2, 3"), lua_call(L, 3, 2));
}

TEST(c_functions_return_the_top_of_their_stack) {
    lua_register(L, "last", return_last);
    run(L, "show(last(0, 'a')) show(last(2, 'a', 'b', 'c')) show(last(1)) show((last(0)))\n"
           "local a, b, c = last(2, 'x') show(a, b, c)\n"
           "local function tail() return last(2, 'y', 'z') end show(tail())\n"
           "for key in last, 1 do show(key) end");
    DO(lua_pushcfunction(L, return_last), push(L, "2, 'a', 'b'"), lua_call(L, 3, 3));
}

TEST(very_many_arguments_and_results) {
    push(L, "table.unpack, {}, 1, 50000");
    lua_call(L, 3, LUA_MULTRET);
    SHOW(lua_gettop(L));
    luaL_checkstack(L, 1, NULL);
    push(L, "function(...) return select('#', ...) end");
    lua_insert(L, 1);
    DO(lua_call(L, 50000, 1));
}

TEST(things_that_can_be_called) {
    TRY(push(L, "setmetatable({'self'}, {__call = show}), 1"), lua_call(L, 1, 0));
    TRY(push(L, "setmetatable({1}, {__call = setmetatable({2}, {__call = show})})"), lua_call(L, 0, 0));
    TRY(push(L, "string.rep, 'ab', 2"), lua_call(L, 2, 1));
    TRY(push(L, "pcall, error, 'caught'"), lua_call(L, 2, LUA_MULTRET));
    TRY(push(L, "coroutine.wrap(coroutine.yield), 1, 2"), lua_call(L, 2, LUA_MULTRET));
    TRY(push(L, "string.rep"), lua_call(L, 0, 1));
    TRY(push(L, "nil"), lua_call(L, 0, 0));
    TRY(push(L, "{}, 1"), SHOW(lua_pcall(L, 1, 3, 0)));
}

TEST(any_value_can_be_an_error) {
    push(L, "'below'");
    lua_pushcfunction(L, raise_argument);
    TRY(push(L, "'no position is added'"), SHOW(lua_pcall(L, 1, 0, 0)));
    TRY(push(L, "1, {code = 7}"), SHOW(lua_pcall(L, 2, 4, 0)));
    TRY(push(L, "nil"), SHOW(lua_pcall(L, 1, LUA_MULTRET, 0)));
    TRY(push(L, "2.5"), lua_call(L, 1, 0));
    TRY(push(L, "function() local t = {} return t.a.b end"), SHOW(lua_pcall(L, 0, 0, 0)));
}

static int raise_formatted(lua_State *L) { return luaL_error(L, "%s has %d%% of %f", "it", 5, 1.0); }

static int push_positions(lua_State *L) {
    for (int level = 0; level <= 4; level++) luaL_where(L, level);
    return 5;
}

TEST(positions) {
    lua_register(L, "raise", raise_formatted);
    lua_register(L, "positions", push_positions);
    TRY(raise_formatted(L));
    TRY(run(L, "\n\nraise()"));
    TRY(run(L, "return pcall(raise)"));
    TRY(run(L, "local function inner()\n show(positions())\nend\ninner()"));
}

TEST(errors_cross_c_frames) {
    lua_register(L, "call", call_argument);
    lua_register(L, "raise", raise_argument);
    run(L, "show(pcall(call, call, function() call(raise, {'deep'}) end))\n"
           "show(pcall(table.sort, {1, 2, 3}, function() call(raise, 'in sort') end))\n"
           "show(pcall(string.gsub, 'abc', '.', raise))\n"
           "show(call(pcall, call, error, 'inner'))\n"
           "show(coroutine.resume(coroutine.create(call), raise, 'in a coroutine'))\n"
           "local caught = 0\n"
           "for i = 1, 5000 do if not pcall(call, raise, i) then caught = caught + 1 end end\n"
           "show(caught, call(call, math.max, 1, 2))");
}

TEST(an_error_closes_upvalues) {
    push(L, "function() local kept = 'kept' function get() return kept end error() end");
    SHOW(lua_pcall(L, 0, 0, 0));
    DO(push(L, "1, 2, 3"), push(L, "get()"));
}

static int add_traceback(lua_State *L) {
    luaL_traceback(L, L, lua_tostring(L, 1), 1);
    return 1;
}

TEST(message_handlers) {
    run(L, "function fail()\n error('failed')\nend");
    TRY(push(L, "function(m) return {m}, 2 end, fail"), SHOW(lua_pcall(L, 0, 0, 1)));
    TRY(push(L, "string.upper, 'between', fail, 1"), SHOW(lua_pcall(L, 1, 0, -4)));
    TRY(push(L, "function() end, fail"), SHOW(lua_pcall(L, 0, 0, 1)));
    TRY(push(L, "show, math.abs, -1"), SHOW(lua_pcall(L, 1, 1, 1)));
    TRY(push(L, "show, pcall, fail"), SHOW(lua_pcall(L, 1, 2, 1)));
    TRY(push(L, "string.upper, nil"), SHOW(lua_pcall(L, 0, 0, 1)));
    TRY(lua_pushcfunction(L, add_traceback), push(L, "fail"), SHOW(lua_pcall(L, 0, 0, 1)));
    TRY(push(L, "function(m) return m == 'again' and 'second try' or error('again', 0) end, fail"),
        SHOW(lua_pcall(L, 0, 0, 1)));
}

TEST(a_handler_that_always_fails) {
    push(L, "error, error, 'first'");
    SHOW(lua_pcall(L, 1, 0, 1) != LUA_OK);
    SHOW(lua_gettop(L));
    SHOW(lua_type(L, -1));
}

static int recurse(lua_State *L) {
    lua_pushcfunction(L, recurse);
    lua_call(L, 0, 0);
    return 0;
}

TEST(overflows_are_errors) {
    lua_register(L, "call", call_argument);
    lua_pushcfunction(L, recurse);
    push(L, "function() local function f() return 1 + f() end f() end,\n"
            "function() local function f() call(f) end f() end");
    for (int i = 0; i < 6; i++) {
        lua_pushvalue(L, 1 + i % 3);
        SHOW(lua_pcall(L, 0, 0, 0));
        SHOW(strstr(lua_tostring(L, -1), "stack overflow") != NULL);
    }
    DO(lua_settop(L, 0),
       run(L, "local function f(n) return n > 0 and 1 + call(f, n - 1) or 0 end return f(150)"));
}

static void push_closable(lua_State *L, const char *name) {
    run(L, "return function(name)\n"
           "  return setmetatable({}, {__close = function(_, problem)\n"
           "    show(name, problem)\n"
           "    if name == 'failing' then error('cannot close', 0) end\n"
           "  end})\n"
           "end");
    lua_pushstring(L, name);
    lua_call(L, 1, 1);
    lua_toclose(L, -1);
}

TEST(slots_close_in_reverse_order) {
    push_closable(L, "first");
    lua_pushinteger(L, 2);
    push_closable(L, "second");
    push_closable(L, "third");
    TRY(lua_pop(L, 1));
    TRY(lua_settop(L, 1));
    TRY(lua_settop(L, 6));
    TRY(lua_closeslot(L, -1), lua_closeslot(L, 3));
    TRY(luaL_error(L, "abandoned"));
    TRY(push_closable(L, "failing"), lua_settop(L, 0));
    TRY(push_closable(L, "failing"), lua_closeslot(L, -1));
    TRY(push_closable(L, "failing"), luaL_error(L, "replaced"));
    TRY(push_closable(L, "failing"));
    lua_settop(L, 0);
}

TEST(what_can_be_closed) {
    TRY(push(L, "nil, false"), lua_toclose(L, 1), lua_toclose(L, 2), lua_pop(L, 1));
    TRY(push(L, "false"), lua_toclose(L, 1), lua_closeslot(L, 1));
    TRY(push(L, "{}"), lua_toclose(L, 1));
    TRY(push(L, "true"), lua_toclose(L, -1));
}

static int return_over_a_slot(lua_State *L) {
    push_closable(L, "on return");
    push(L, "'a', 'b'");
    return 2;
}

TEST(closing_keeps_the_results) {
    lua_register(L, "f", return_over_a_slot);
    run(L, "show(f()) show((f())) f() show(pcall(f))");
}
