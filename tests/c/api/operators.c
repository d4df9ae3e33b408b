/* Arithmetic, comparison, concatenation and length, with their metamethods and errors. */
#include "harness.h"

static const char *const operations[] = {"add",  "sub", "mul",  "mod", "pow", "div", "idiv",
                                         "band", "bor", "bxor", "shl", "shr", "unm", "bnot"};

static int apply(lua_State *L) {
    int operation = (int)lua_tointeger(L, lua_upvalueindex(1));
    if (operation >= LUA_OPUNM) lua_pop(L, 1);
    lua_arith(L, operation);
    return lua_gettop(L);
}

static void show_every_operation(lua_State *L, const char *operands) {
    puts(operands);
    for (int operation = LUA_OPADD; operation <= LUA_OPBNOT; operation++) {
        lua_pushinteger(L, operation);
        lua_pushcclosure(L, apply, 1);
        push(L, operands);
        fputs(lua_pcall(L, 2, LUA_MULTRET, 0) == LUA_OK ? "  " : "  error in ", stdout);
        show_stack(operations[operation], L);
        lua_settop(L, 0);
    }
}

TEST(arithmetic) {
    const char *operands[] = {"-7, 2",   "7.0, -2",   "1.5, 0.5", "1, 0", "math.mininteger, -1",
                              "'8', '2'", "'text', 1", "{}, 1",    "1, nil"};
    for (int i = 0; i < COUNT(operands); i++) show_every_operation(L, operands[i]);
}

TEST(arithmetic_metamethods) {
    lua_newtable(L);
    lua_newtable(L);
    for (int i = 0; i < COUNT(operations); i++) {
        const char *event = lua_pushfstring(L, "__%s", operations[i]);
        push(L, "function(a, b) return type(a) .. ' ' .. type(b), 'dropped' end");
        lua_setfield(L, 2, event);
        lua_pop(L, 1);
    }
    lua_setmetatable(L, 1);
    lua_setglobal(L, "object");
    show_every_operation(L, "object, 1");
    show_every_operation(L, "2, object");
}

static void compare(lua_State *L, const char *operands) {
    push(L, operands);
    printf("  raw %d, ==", lua_rawequal(L, 1, 2));
    printf(" %d\n", lua_compare(L, 1, 2, LUA_OPEQ));
    printf("  < %d\n", lua_compare(L, 1, 2, LUA_OPLT));
    printf("  <= %d\n", lua_compare(L, 1, 2, LUA_OPLE));
}

TEST(comparison) {
    run(L, "local yes = function() return 'yes' end\n"
        "Ordered = {__eq = yes, __lt = function() end, __le = yes}");
    TRY(compare(L, "1, 1.0"));
    TRY(compare(L, "1, 2"));
    TRY(compare(L, "math.maxinteger, 2^63"));
    TRY(compare(L, "0/0, 0/0"));
    TRY(compare(L, "'a\\0a', 'a\\0b'"));
    TRY(compare(L, "('x'):rep(100), ('x'):rep(100)"));
    TRY(compare(L, "1, '1'"));
    TRY(compare(L, "{}, {}"));
    TRY(compare(L, "nil, nil"));
    TRY(compare(L, "nil"));
    TRY(compare(L, ""));
    TRY(compare(L, "setmetatable({}, Ordered), {}"));
    TRY(compare(L, "1, setmetatable({}, Ordered)"));
    TRY(compare(L, "setmetatable({}, {__eq = function() error('incomparable') end}), {}"));
}

TEST(concatenation) {
    run(L, "joiner = setmetatable({}, {__concat = function(a, b) show(a, b) return 'J' end})");
    push(L, "'a', 1, 2.5, 'b'");
    TRY(lua_concat(L, 0));
    TRY(lua_concat(L, 2));
    TRY(lua_concat(L, 4));
    TRY(lua_pop(L, 1), lua_concat(L, 1));
    TRY(push(L, "'', 7"), lua_concat(L, 2));
    TRY(push(L, "{}"), lua_concat(L, 1));
    TRY(push(L, "{}"), lua_concat(L, 2));
    TRY(push(L, "nil, 'x'"), lua_concat(L, 3));
    TRY(push(L, "joiner, 'c', 'd'"), lua_concat(L, 7));
}

TEST(concatenating_many) {
    luaL_checkstack(L, 1000, NULL);
    for (int i = 0; i < 1000; i++) lua_pushinteger(L, i);
    DO(lua_concat(L, 1000));
}

TEST(length) {
    run(L, "function sized(n) return setmetatable({1}, {__len = function() return n end}) end");
    TRY(push(L, "'a\\0c', {1, 2}"), lua_len(L, 1), lua_len(L, -2));
    TRY(push(L, "sized('many')"), lua_len(L, -1), SHOW(lua_rawlen(L, 1)));
    TRY(push(L, "12"), lua_len(L, 1));
    TRY(push(L, "'abc'"), SHOW(luaL_len(L, -1)));
    TRY(push(L, "sized(4.0)"), SHOW(luaL_len(L, -1)));
    TRY(push(L, "sized('5')"), SHOW(luaL_len(L, -1)));
    TRY(push(L, "sized(4.5)"), luaL_len(L, -1));
    TRY(push(L, "nil"), luaL_len(L, -1));
}
