/* Library functions as lua_CFunctions: wrapped, called in place, and copied to another state. */
#include "harness.h"

static lua_CFunction function_of(lua_State *L, const char *expression) {
    push(L, expression);
    lua_CFunction function = lua_tocfunction(L, -1);
    lua_pop(L, 1);
    return function;
}

static lua_CFunction original;

static int wrapper(lua_State *L) { return original(L); }

static void wrap(lua_State *L, const char *expression) {
    original = function_of(L, expression);
    lua_register(L, "wrapped", wrapper);
}

TEST(a_wrapped_function_runs_in_the_frame_of_its_wrapper) {
    TRY(wrap(L, "string.rep"), run(L, "return wrapped('ab', 2)"));
    TRY(wrap(L, "string.rep"), run(L, "wrapped('ab', {})"));
    TRY(wrap(L, "error"), run(L, "wrapped('with a position')"));
    TRY(wrap(L, "debug.getinfo"), run(L, "return wrapped(1, 'l').currentline"));
    TRY(wrap(L, "select"), run(L, "return wrapped(2, 'a', 'b', 'c')"));
    TRY(wrap(L, "table.sort"), run(L, "local t = {2, 1} wrapped(t, function(a, b) return a < b end) return t"));
    TRY(wrap(L, "pcall"), run(L, "return wrapped(error, 'caught')"));
    TRY(wrap(L, "pairs"), run(L, "return wrapped(setmetatable({}, {__pairs = function() return 1, 2, 3, 4 end}))"));
}

static void drive(lua_State *L, const char *body) {
    run(L, lua_pushfstring(L, "local step = coroutine.wrap(function() return %s end)\n"
                              "show(step()) show(step('resumed'))", body));
    lua_settop(L, 0);
}

TEST(a_wrapped_function_can_yield) {
    write_file("yields.lua", "return coroutine.yield('in a file')", 35);
    wrap(L, "pcall"), drive(L, "wrapped(coroutine.yield, 'yielded')");
    wrap(L, "pcall"), drive(L, "wrapped(function() error(coroutine.yield(1), 0) end)");
    wrap(L, "xpcall"), drive(L, "wrapped(function() error(coroutine.yield(1), 0) end, string.upper)");
    wrap(L, "coroutine.yield"), drive(L, "wrapped(1, 2)");
    wrap(L, "dofile"), drive(L, "wrapped('yields.lua')");
    wrap(L, "coroutine.resume"), drive(L, "coroutine.yield(wrapped(coroutine.create(coroutine.yield), 3))");
}

static int shout(lua_State *L) {
    int results = original(L);
    lua_pushliteral(L, "!");
    lua_concat(L, 2);
    return results;
}

TEST(a_wrapper_sees_the_results) {
    original = function_of(L, "tostring");
    lua_register(L, "shout", shout);
    run(L, "show(shout(12), shout(nil))");
    L = luaL_newstate();
    lua_pushinteger(L, 7);
    SHOW(original(L));
    SHOW(lua_tostring(L, -1));
    lua_close(L);
}

/* Copies the plain functions of a library. */
static void copy_library(lua_State *from, lua_State *to, const char *name) {
    lua_getglobal(from, name);
    lua_newtable(to);
    for (lua_pushnil(from); lua_next(from, -2); lua_pop(from, 1)) {
        if (!lua_iscfunction(from, -1)) continue;
        if (lua_getupvalue(from, -1, 1)) {
            lua_pop(from, 1);
            continue;
        }
        lua_CFunction function = lua_tocfunction(from, -1);
        lua_pushcfunction(from, function);
        if (!lua_rawequal(from, -1, -2)) printf("%s is not itself\n", lua_tostring(from, -3));
        lua_pop(from, 1);
        lua_pushcfunction(to, function);
        lua_setfield(to, -2, lua_tostring(from, -2));
    }
    lua_pop(from, 1);
    lua_setglobal(to, name);
}

TEST(functions_outlive_their_state) {
    static const char *const names[] = {"_G", "coroutine", "debug", "io", "math", "os", "string", "table", "utf8"};
    lua_State *from = luaL_newstate(), *to = luaL_newstate();
    luaL_openlibs(from);
    for (int i = 0; i < COUNT(names); i++) copy_library(from, to, names[i]);
    SHOW(function_of(from, "print") == function_of(L, "print"));
    SHOW(function_of(from, "print") == function_of(L, "type"));
    lua_close(from);
    lua_register(to, "show", show_arguments);
    run(to, "show(math.floor(2.5), string.format('%d', 3), table.concat({1, 2}, '+'), utf8.char(65))\n"
            "show(coroutine.wrap(function() return _G.pcall(coroutine.yield, 'yielded') end)())\n"
            "for key, value in _G.pairs({only = 1}) do show(key, value) end");
    lua_close(to);
}

static int clone_closure(lua_State *L) {
    int upvalues = 0;
    while (lua_getupvalue(L, 1, upvalues + 1)) upvalues++;
    lua_pushcclosure(L, lua_tocfunction(L, 1), upvalues);
    return 1;
}

static int wrap_closure(lua_State *L) {
    original = lua_tocfunction(L, 1);
    lua_getupvalue(L, 1, 1);
    lua_pushcclosure(L, wrapper, 1);
    return 1;
}

TEST(closures_go_with_their_upvalues) {
    lua_register(L, "clone", clone_closure);
    lua_register(L, "wrap", wrap_closure);
    run(L, "local function count() for i = 1, 2 do coroutine.yield(i) end end\n"
           "show(clone(math.random)(5, 5), clone(require)('table') == table, clone(('ab'):gmatch '.')())\n"
           "show(clone(coroutine.wrap(count))())\n"
           "show(wrap(math.random)(5, 5))\n"
           "show(wrap(require)('table') == table)\n"
           "show(wrap(coroutine.wrap(count))())");
}
