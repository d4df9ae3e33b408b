/* The auxiliary library's argument checks, and how their errors name the function. */
#include "harness.h"

TEST(numbers) {
    push(L, "3, 4.0, 4.5, '0x10', '2.5', 'text', nil, 2^63");
    TRY(SHOW(luaL_checkinteger(L, 1) + luaL_checkinteger(L, 2) + luaL_checkinteger(L, 4)));
    TRY(SHOW(luaL_checknumber(L, 1) + luaL_checknumber(L, 3) + luaL_checknumber(L, 5)));
    TRY(SHOW(luaL_optinteger(L, 1, 0) + luaL_optinteger(L, 7, 10) + luaL_optinteger(L, 9, 100)));
    TRY(SHOW(luaL_optnumber(L, 3, 0) + luaL_optnumber(L, 7, 10) + luaL_optnumber(L, 9, 100)));
    TRY(SHOW(luaL_opt(L, luaL_checkinteger, 1, 0) + luaL_opt(L, luaL_checkinteger, 7, 10)));
    TRY(luaL_checkinteger(L, 3));
    TRY(luaL_checkinteger(L, 5));
    TRY(luaL_checkinteger(L, 6));
    TRY(luaL_checkinteger(L, 7));
    TRY(luaL_checkinteger(L, 8));
    TRY(luaL_checkinteger(L, 9));
    TRY(luaL_checknumber(L, 6));
    TRY(luaL_checknumber(L, -2));
    TRY(luaL_optinteger(L, 3, 0));
    TRY(luaL_optnumber(L, 6, 0));
}

TEST(strings) {
    size_t length = 99;
    push(L, "'a\\0b', 1.5, nil, false");
    TRY(SHOW(luaL_checklstring(L, 1, &length)), SHOW(length));
    TRY(SHOW(luaL_checkstring(L, 2)));
    TRY(SHOW(luaL_optlstring(L, 1, "fallback", &length)), SHOW(length));
    TRY(SHOW(luaL_optlstring(L, 3, "fallback", &length)), SHOW(length));
    TRY(SHOW(luaL_optlstring(L, 5, NULL, &length)), SHOW(length));
    TRY(SHOW(luaL_optstring(L, 5, "fallback")));
    TRY(luaL_checkstring(L, 3));
    TRY(luaL_checkstring(L, 5));
    TRY(luaL_optstring(L, 4, "fallback"));
}

TEST(options) {
    static const char *const modes[] = {"fill", "line", "12", NULL};
    push(L, "'line', 12, 'lin', nil, {}");
    TRY(SHOW(luaL_checkoption(L, 1, NULL, modes)), SHOW(luaL_checkoption(L, 2, "fill", modes)));
    TRY(SHOW(luaL_checkoption(L, 4, "line", modes)), SHOW(luaL_checkoption(L, 6, "fill", modes)));
    TRY(luaL_checkoption(L, 3, "fill", modes));
    TRY(luaL_checkoption(L, 4, NULL, modes));
    TRY(luaL_checkoption(L, 4, "other", modes));
    TRY(luaL_checkoption(L, 5, "fill", modes));
}

TEST(types_and_conditions) {
    push(L, "nil, '1', setmetatable({}, {__name = 'Tile'}), setmetatable({}, {__name = 5})");
    TRY(luaL_checkany(L, 1), luaL_checktype(L, 1, LUA_TNIL), luaL_checktype(L, 5, LUA_TNONE));
    TRY(luaL_argcheck(L, 1 + 1 == 2, 1, "unused"), luaL_argexpected(L, L, 1, "unused"));
    TRY(luaL_checkany(L, 5));
    TRY(luaL_checktype(L, 2, LUA_TNUMBER));
    TRY(luaL_checktype(L, 3, LUA_TFUNCTION));
    TRY(luaL_checktype(L, 4, LUA_TLIGHTUSERDATA));
    TRY(luaL_checktype(L, 5, LUA_TTABLE));
    TRY(luaL_argcheck(L, 1 + 1 == 3, 2, "100% wrong"));
    TRY(luaL_argexpected(L, NULL, 2, "colour"));
    TRY(luaL_argerror(L, 9, "unwelcome"));
    TRY(luaL_typeerror(L, 1, "sprite"));
}

static int reject(lua_State *L) { return luaL_argerror(L, lua_gettop(L), "rejected"); }

TEST(the_function_is_named_as_it_was_called) {
    lua_pushcfunction(L, reject);
    lua_setglobal(L, "reject");
    TRY(run(L, "reject(1)"));
    TRY(run(L, "local alias = reject alias(1, 2)"));
    TRY(run(L, "local up = reject; (function() up(1) end)()"));
    TRY(run(L, "local t = {field = reject} t.field(1)"));
    TRY(run(L, "local t = {method = reject} t:method(1)"));
    TRY(run(L, "local t = {method = reject} t:method()"));
    TRY(run(L, "return reject(1)"));
    TRY(run(L, "for _ in reject do end"));
    TRY(run(L, "return setmetatable({}, {__index = reject}).key"));
    TRY(run(L, "return setmetatable({}, {__add = reject}) + 1"));
    TRY(run(L, "return pcall(reject, 1)"));
    TRY(run(L, "package.loaded.engine, reject = {refuse = reject}\n"
               "return pcall(package.loaded.engine.refuse, 1)"));
}
