/* Yields from and across C functions. */
#include "harness.h"

/* Resumes a function until it ends, passing 'r1', 'r2' and so on, and shows each outcome. */
static const char driver[] =
    "function drive(f, ...)\n"
    "  local thread, n = coroutine.create(f), 0\n"
    "  show(coroutine.resume(thread, ...))\n"
    "  while coroutine.status(thread) == 'suspended' do\n"
    "    n = n + 1\n"
    "    collectgarbage()\n"
    "    show(coroutine.resume(thread, 'r' .. n))\n"
    "  end\n"
    "end\n"
    "yield = coroutine.yield\n"
    "function closable(f) return setmetatable({}, {__close = f}) end";

static int finish(lua_State *L, int status, lua_KContext context) {
    printf("status %d, context %lld, upvalue %s", status, (long long)context,
           lua_tostring(L, lua_upvalueindex(1)));
    show_stack("", L);
    return lua_gettop(L);
}

static int plain_yield(lua_State *L) { return lua_yield(L, lua_gettop(L) > 0); }

static int continued_yield(lua_State *L) { return lua_yieldk(L, 1, INTPTR_MIN, finish); }

static int plain_call(lua_State *L) {
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

static int plain_pcall(lua_State *L) { return finish(L, lua_pcall(L, 0, 1, 0), 0); }

/* (results, function, ...) */
static int continued_call(lua_State *L) {
    lua_callk(L, lua_gettop(L) - 2, (int)lua_tointeger(L, 1), 7, finish);
    return finish(L, LUA_OK, 0);
}

/* (handler or nil, function, ...) */
static int continued_pcall(lua_State *L) {
    int handler = lua_isnil(L, 1) ? 0 : 1;
    return finish(L, lua_pcallk(L, lua_gettop(L) - 2, 2, handler, 8, finish), 0);
}

static int raise_late(lua_State *L, int status, lua_KContext context) {
    return luaL_error(L, "late, after status %d and context %d", status, (int)context);
}

static int pcall_then_raise(lua_State *L) {
    return raise_late(L, lua_pcallk(L, 0, 0, 0, 9, raise_late), 0);
}

/* Calls its argument three times, as a loop that a yield can interrupt. */
static int repeat_from(lua_State *L, int status, lua_KContext done) {
    (void)status;
    while (done < 3) {
        lua_pushvalue(L, 1);
        lua_pushinteger(L, ++done);
        lua_callk(L, 1, 1, done, repeat_from);
    }
    return 3;
}

static int repeat(lua_State *L) { return repeat_from(L, LUA_OK, 0); }

static int get_field(lua_State *L) { return lua_getfield(L, 1, "key"), 1; }

static int yield_over_a_slot(lua_State *L) {
    lua_toclose(L, 1);
    return lua_yieldk(L, 0, 0, finish);
}

static int return_over_a_slot(lua_State *L) {
    lua_toclose(L, 1);
    lua_pushliteral(L, "result");
    return 1;
}

static int pop_a_slot(lua_State *L) {
    lua_toclose(L, 1);
    lua_pop(L, 1);
    return 0;
}

static void prepare(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"cyield", plain_yield},          {"yieldk", continued_yield},
        {"call", plain_call},             {"cpcall", plain_pcall},
        {"callk", continued_call},        {"pcallk", continued_pcall},
        {"late", pcall_then_raise},       {"thrice", repeat},
        {"get", get_field},               {"yield_over", yield_over_a_slot},
        {"return_over", return_over_a_slot}, {"pop", pop_a_slot},
        {NULL, NULL},
    };
    lua_pushglobaltable(L);
    lua_pushliteral(L, "kept");
    luaL_setfuncs(L, functions, 1);
    lua_pop(L, 1);
    run(L, driver);
}

TEST(yielding) {
    prepare(L);
    TRY(run(L, "drive(cyield, 'dropped', 'yielded')"));
    TRY(run(L, "drive(function() local a, b = cyield() return a, b, cyield(1) end)"));
    TRY(run(L, "drive(function() return cyield('in a tail call') end)"));
    TRY(run(L, "drive(yieldk, {'stays'}, 'yielded')"));
    TRY(run(L, "drive(function() return 1, pcall(yieldk, 'stays', 'yielded') end)"));
    TRY(run(L, "drive(function() return setmetatable({}, {__index = cyield}).key end)"));
    TRY(run(L, "drive(function() return setmetatable({}, {__lt = cyield}) < 1 end)"));
    TRY(run(L, "drive(function() return 'a' .. setmetatable({}, {__concat = cyield}) .. 'b' end)"));
    TRY(run(L, "drive(function() for item in cyield, 1, 2 do return item end end)"));
}

TEST(calling) {
    prepare(L);
    TRY(run(L, "callk(1, math.abs, -1)"));
    TRY(run(L, "drive(callk, 1, math.abs, -1)"));
    TRY(run(L, "drive(callk, 0, yield, 'a')"));
    TRY(run(L, "drive(callk, 3, yield, 'a')"));
    TRY(run(L, "drive(callk, -1, function() return yield(1), yield(2) end)"));
    TRY(run(L, "drive(callk, -1, callk, -1, yieldk, 'innermost')"));
    TRY(run(L, "drive(callk, 1, function() yield() error('after a yield') end)"));
    TRY(run(L, "drive(callk, 1, coroutine.wrap(function() yield('only the inner one') end))"));
    TRY(run(L, "drive(thrice, function(n) return n == 2 and 'at once' or yield(n) end)"));
}

TEST(protected_calls) {
    prepare(L);
    TRY(run(L, "pcallk(nil, error, 'outside a coroutine')"));
    TRY(run(L, "drive(pcallk, nil, math.abs, -1)"));
    TRY(run(L, "drive(pcallk, nil, yield, 'a')"));
    TRY(run(L, "drive(pcallk, nil, function() yield() error({'after'}) end)"));
    TRY(run(L, "drive(pcallk, string.upper, function() yield() error('handled') end)"));
    TRY(run(L, "drive(pcallk, nil, pcallk, nil, function() yield() error('inner', 0) end)"));
    TRY(run(L, "drive(pcallk, nil, callk, 0, function() yield() call(error, 'skips callk') end)"));
    TRY(run(L, "drive(pcall, late, yield)"));
    TRY(run(L, "drive(function() pcallk(show, yield) error('not for that handler', 0) end)"));
    TRY(run(L, "drive(pcallk, nil, function()\n"
               "  local guard <close> = closable(function(_, e) yield('closing', e) end)\n"
               "  yield() error('unwinding', 0)\n"
               "end)"));
}

static int only_status(lua_State *L, int status, lua_KContext context) {
    (void)context;
    lua_pushinteger(L, status);
    return 2;
}

static int status_of(lua_State *L) {
    return only_status(L, lua_pcallk(L, 0, 0, 0, 0, only_status), 0);
}

TEST(an_error_before_any_yield) {
    prepare(L);
    lua_register(L, "status_of", status_of);
    run(L, "drive(status_of, function() error('early') end)");
}

TEST(where_a_yield_is_an_error) {
    prepare(L);
    TRY(run(L, "cyield()"));
    TRY(run(L, "callk(0, yield)"));
    TRY(run(L, "drive(call, yield)"));
    TRY(run(L, "drive(call, cyield)"));
    TRY(run(L, "drive(call, callk, 0, yield)"));
    TRY(run(L, "drive(callk, 0, call, yield)"));
    TRY(run(L, "drive(function() cpcall(yield) return yield('possible again') end)"));
    TRY(run(L, "drive(get, setmetatable({}, {__index = yield}))"));
    TRY(run(L, "drive(table.sort, {1, 2}, cyield)"));
    TRY(run(L, "drive(pop, closable(yield))"));
    TRY(run(L, "drive(function() return call(coroutine.isyieldable), callk(1, coroutine.isyieldable) end)"));
}

TEST(slots_to_be_closed) {
    prepare(L);
    TRY(run(L, "drive(yield_over, closable(show))"));
    TRY(run(L, "drive(return_over, closable(function() yield('closing') end))"));
    TRY(run(L, "local thread = coroutine.create(yield_over)\n"
               "coroutine.resume(thread, closable(show))\n"
               "return coroutine.close(thread)"));
}

TEST(suspended_c_frames_show_in_a_traceback) {
    prepare(L);
    run(L, "local thread = coroutine.create(function()\n"
           "  callk(0, function() cyield() end)\n"
           "end)\n"
           "coroutine.resume(thread)\n"
           "show(debug.traceback(thread))");
}

TEST(many_yields_use_no_native_stack) {
    prepare(L);
    DO(run(L, "local step = coroutine.wrap(function() while true do thrice(cyield) end end)\n"
              "local sum = 0\n"
              "for _ = 1, 30000 do sum = sum + step() end\n"
              "return sum"));
}

static int retry(lua_State *L, int status, lua_KContext tries) {
    if (tries == 5000) {
        lua_pushinteger(L, status);
        return 2;
    }
    lua_settop(L, 1);
    lua_pushvalue(L, 1);
    status = lua_pcallk(L, 0, 0, 0, tries + 1, retry);
    lua_pushfstring(L, "returned %d", status);
    return 1;
}

static int start_retrying(lua_State *L) { return retry(L, LUA_OK, 0); }

TEST(an_error_goes_to_the_continuation_where_a_yield_could) {
    lua_register(L, "retry", start_retrying);
    run(L, "local function fail() error('failed', 0) end\n"
           "show(retry(fail))\n"
           "show(coroutine.wrap(retry)(fail))\n"
           "show(coroutine.wrap(retry)(function() end))");
}
