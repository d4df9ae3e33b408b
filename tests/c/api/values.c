/* Pushing, classifying and converting values. */
#include <math.h>

#include "harness.h"

static int nothing(lua_State *L) { return lua_gettop(L); }

static void push_one_of_each(lua_State *L) {
    static int anchor;
    luaL_checkstack(L, 40, NULL);
    push(L, "nil, false, true, 0, 2.0, 2.5, '', '0x10', ' 1e1 ', '1.5', '1 x', {}, function() end");
    lua_pushcfunction(L, nothing);
    lua_pushlightuserdata(L, &anchor);
    lua_newuserdatauv(L, 3, 0);
    lua_newthread(L);
}

#define FLAG(test) fputs(test(L, index) ? " " #test : "", stdout)

TEST(types) {
    push_one_of_each(L);
    for (int index = 1; index <= lua_gettop(L) + 1; index++) {
        print_value(L, index);
        printf(": %d %s", lua_type(L, index), luaL_typename(L, index));
        FLAG(lua_isnone);
        FLAG(lua_isnil);
        FLAG(lua_isnoneornil);
        FLAG(lua_isboolean);
        FLAG(lua_isinteger);
        FLAG(lua_isnumber);
        FLAG(lua_isstring);
        FLAG(lua_istable);
        FLAG(lua_isfunction);
        FLAG(lua_iscfunction);
        FLAG(lua_isuserdata);
        FLAG(lua_islightuserdata);
        FLAG(lua_isthread);
        putchar('\n');
    }
    for (int type = LUA_TNONE; type < LUA_NUMTYPES; type++) SHOW(lua_typename(L, type));
}

TEST(conversions) {
    push_one_of_each(L);
    for (int index = 1; index <= lua_gettop(L) + 1; index++) {
        int is_integer = -1, is_number = -1;
        lua_Integer integer = lua_tointegerx(L, index, &is_integer);
        lua_Number number = lua_tonumberx(L, index, &is_number);
        print_value(L, index);
        printf(": integer %lld (%d), number %g (%d), length %llu", integer, is_integer, number,
               is_number, lua_rawlen(L, index));
        FLAG(lua_toboolean);
        FLAG(lua_tocfunction);
        FLAG(lua_touserdata);
        FLAG(lua_tothread);
        FLAG(lua_topointer);
        size_t length = 99;
        const char *text = lua_tolstring(L, index, &length);
        printf(", text %s (%zu)\n", text ? text : "NULL", length);
    }
    show_stack("numbers have become strings", L);
}

TEST(numbers) {
    DO(lua_pushnil(L), lua_pushboolean(L, 0), lua_pushboolean(L, 256), lua_pushboolean(L, -1));
    SHOW(lua_toboolean(L, 3));
    SHOW(lua_rawequal(L, 3, 4));
    lua_settop(L, 0);
    DO(lua_pushinteger(L, LUA_MININTEGER), lua_pushinteger(L, LUA_MAXINTEGER));
    DO(lua_pushnumber(L, -0.0), lua_pushnumber(L, 0x1p63), lua_pushnumber(L, -0x1p63));
    DO(lua_pushnumber(L, HUGE_VAL), lua_pushnumber(L, 1e100), lua_pushnumber(L, 0.1));
    push(L, "'9223372036854775807', '9223372036854775808', '0xffffffffffffffff', '1\\0', 'nan'");
    for (int index = 1; index <= lua_gettop(L); index++) {
        printf("%lld %.17g ", lua_tointeger(L, index), lua_tonumber(L, index));
        puts(lua_tostring(L, index));
    }
}

TEST(every_nan_stays_a_number) {
    const unsigned long long patterns[] = {~0ull, 0xfffffffe00000001, 0x7ff0000000000001};
    for (int i = 0; i < COUNT(patterns); i++) {
        double number;
        memcpy(&number, &patterns[i], sizeof number);
        DO(lua_pushnumber(L, number), lua_pushinteger(L, (lua_Integer)patterns[i]));
        SHOW(lua_rawequal(L, 1, 1));
        lua_settop(L, 0);
    }
}

TEST(number_macros) {
    const lua_Number numbers[] = {-3, 0x1p62, -0x1p63, 0x1p63, -0x1p64, HUGE_VAL, NAN};
    for (int i = 0; i < COUNT(numbers); i++) {
        lua_Integer integer = 7;
        int fits = lua_numbertointeger(numbers[i], &integer);
        printf("%g: %d %lld\n", numbers[i], fits, integer);
    }
    SHOW(luaL_intop(+, LUA_MAXINTEGER, 1));
    SHOW(luaL_intop(*, 1 + 1, LUA_MININTEGER));
    char text[40];
    SHOW((lua_integer2str(text, sizeof text, -12), text));
    SHOW((lua_number2str(text, sizeof text, 1.0 / 3), text));
    SHOW(lua_str2number("0x.8", NULL));
    SHOW(l_floor(-1.5));
}

TEST(numerals) {
    const char *numerals[] = {"10", "  -0x1p4  ", "1e", "", " ", "3.", ".5e1", "1 2", "inf",
                              "0x", "-9223372036854775808", "99999999999999999999", "\t7\n"};
    for (int i = 0; i < COUNT(numerals); i++) {
        size_t size = lua_stringtonumber(L, numerals[i]);
        show_text("numeral", numerals[i]);
        printf("  size %zu", size);
        show_stack("", L);
        lua_settop(L, 0);
    }
}

TEST(strings_are_copied) {
    char text[] = "mutable";
    const char *copy = lua_pushstring(L, text);
    const char *part = lua_pushlstring(L, text, 3);
    text[0] = 'X';
    SHOW(copy);
    SHOW(part);
    SHOW(copy == lua_tostring(L, 1));
    DO(lua_pushstring(L, text));
    SHOW(lua_pushstring(L, NULL));
    SHOW(lua_pushlstring(L, NULL, 0));
    SHOW(lua_pushliteral(L, "literal"));
    DO(lua_pushlstring(L, "a\0b\xff", 4));
}

TEST(strings_end_in_nul_and_never_move) {
    const char *texts[600];
    char bytes[600];
    memset(bytes, 'x', sizeof bytes);
    luaL_checkstack(L, COUNT(texts) + 1, NULL);
    for (int i = 0; i < COUNT(texts); i++) texts[i] = lua_pushlstring(L, bytes, (size_t)i);
    run(L, "for i = 1, 20000 do local _ = 'garbage' .. i end collectgarbage()");
    int intact = 0;
    for (int i = 0; i < COUNT(texts); i++)
        intact += texts[i] == lua_tostring(L, i + 1) && strlen(texts[i]) == (size_t)i;
    SHOW(intact);
    lua_settop(L, 0);
    push(L, "('ab'):rep(300) .. 1, ('hello world'):sub(1, 5), table.concat{1, 2}");
    for (int index = 1; index <= 3; index++) SHOW(strlen(lua_tostring(L, index)));
}

static const char *forward(lua_State *L, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = lua_pushvfstring(L, format, arguments);
    va_end(arguments);
    return text;
}

TEST(formatting) {
    TRY(SHOW(lua_pushfstring(L, "")));
    TRY(SHOW(lua_pushfstring(L, "100%% %s%s", "sure", "")));
    TRY(lua_pushfstring(L, "%s", (char *)NULL));
    TRY(lua_pushfstring(L, "%d %d %I %I", INT_MIN, -1, LUA_MININTEGER, LUA_MAXINTEGER));
    TRY(lua_pushfstring(L, "%f %f %f %f %f", 1.0, -0.0, 0.1, 1e100, -HUGE_VAL));
    TRY(lua_pushfstring(L, "%c%c%c", 'a', 0, 200));
    TRY(lua_pushfstring(L, "%U %U %U %U %U", 0x41L, 0xe9L, 0x20acL, 0x1f319L, 0x7fffffffL));
    TRY(lua_pushfstring(L, "%p", (void *)0xabc0));
    TRY(lua_pushfstring(L, "%d%f%d%f%d%f%d%f%d%f%d%f%d%f%d%f%d%f%s", 1, .5, 2, .5, 3, .5, 4, .5, 5,
                        .5, 6, .5, 7, .5, 8, .5, 9, .5, "spilled"));
    TRY(SHOW(forward(L, "%s=%d,%f", "x", 3, 4.5)));
    TRY(lua_pushfstring(L, "%x", 1));
    TRY(lua_pushfstring(L, "%5d", 1));
}

TEST(formatting_long_text) {
    push(L, "('x'):rep(5000)");
    const char *text = lua_tostring(L, 1);
    DO(lua_pushfstring(L, "<%s|%d|%s>", text, 12, text));
    DO(lua_pushfstring(L, text, 0));
    SHOW(lua_rawequal(L, 1, 3));
}

TEST(pointers) {
    int anchor;
    void *highest = (void *)UINTPTR_MAX;
    lua_pushlightuserdata(L, &anchor);
    lua_pushlightuserdata(L, &anchor);
    lua_pushlightuserdata(L, NULL);
    lua_pushlightuserdata(L, highest);
    SHOW(lua_touserdata(L, 1) == &anchor && lua_topointer(L, 1) == &anchor);
    SHOW(lua_rawequal(L, 1, 2));
    SHOW(lua_rawequal(L, 1, 3));
    SHOW(lua_toboolean(L, 3));
    SHOW(lua_touserdata(L, 4) == highest);
    lua_setglobal(L, "highest");
    DO(push(L, "type(highest), tostring(highest), ({[highest] = 'key'})[highest]"));
    lua_settop(L, 0);
    push(L, "(function(t) return t, t, {}, ('%p'):format(t) end)({})");
    SHOW(lua_topointer(L, 1) == lua_topointer(L, 2));
    SHOW(lua_topointer(L, 1) == lua_topointer(L, 3));
    SHOW(strcmp(lua_pushfstring(L, "%p", lua_topointer(L, 1)), lua_tostring(L, 4)));
}

TEST(c_functions_compare_by_address_unless_they_have_upvalues) {
    lua_pushcfunction(L, nothing);
    lua_pushcclosure(L, nothing, 0);
    for (int i = 0; i < 2; i++) lua_pushnil(L), lua_pushcclosure(L, nothing, 1);
    SHOW(lua_rawequal(L, 1, 2));
    SHOW(lua_topointer(L, 1) == lua_topointer(L, 2));
    SHOW(lua_rawequal(L, 3, 4));
    SHOW(lua_tocfunction(L, 1) == nothing && lua_tocfunction(L, 4) == nothing);
    lua_register(L, "first", nothing);
    lua_gc(L, LUA_GCCOLLECT);
    lua_register(L, "second", nothing);
    DO(push(L, "first == second, ({[first] = 'found'})[second]"));
}

TEST(library_functions_are_c_functions) {
    push(L, "math.max, print, pcall");
    for (int index = 1; index <= 3; index++) SHOW(lua_iscfunction(L, index));
}

TEST(text_of_any_value) {
    push(L, "nil, true, 3, 3.0, 'text', setmetatable({}, {__tostring = function() return 'own' end})");
    for (int index = 1; index <= 6; index++) {
        size_t length;
        SHOW(luaL_tolstring(L, index, &length));
        SHOW(length);
    }
    show_stack("originals are unchanged", L);
    lua_settop(L, 0);
    push(L, "{}, setmetatable({}, {__name = 'Tile'}), setmetatable({}, {__name = 1}), print");
    for (int index = 1; index <= 4; index++) {
        const char *text = luaL_tolstring(L, index, NULL), *colon = strchr(text, ':');
        const char *address = lua_pushfstring(L, ": %p", lua_topointer(L, index));
        printf("%.*s, with its address: %d\n", (int)(colon - text), text, !strcmp(colon, address));
    }
}

TEST(text_from_a_metamethod) {
    run(L, "function shown_as(f) return setmetatable({}, {__tostring = f}) end");
    TRY(push(L, "shown_as(function() return 1 end)"), luaL_tolstring(L, -1, NULL));
    TRY(push(L, "shown_as(function() return {} end)"), luaL_tolstring(L, -1, NULL));
    TRY(push(L, "shown_as(function() error('shy') end)"), luaL_tolstring(L, -1, NULL));
}

TEST(names_from_earlier_versions) {
    push(L, "'four', {1, 2}, 3, 3.0, -1");
    SHOW(lua_strlen(L, 1));
    SHOW(lua_objlen(L, 2));
    SHOW(lua_equal(L, 3, 4));
    SHOW(lua_lessthan(L, 5, 3));
    SHOW(lua_tounsigned(L, 5) == LUA_MAXUNSIGNED);
    int converted;
    SHOW(lua_tounsignedx(L, 1, &converted));
    SHOW(converted);
    DO(lua_pushunsigned(L, LUA_MAXUNSIGNED));
    SHOW(luaL_checkint(L, 3) + luaL_checklong(L, 4) + luaL_checkunsigned(L, 5));
    SHOW(luaL_optint(L, 9, 1) + luaL_optlong(L, 9, 20) + luaL_optunsigned(L, 3, 100));
}

TEST(pointers_are_the_ones_that_c_knows) {
    char text[64];
    lua_State *thread = lua_newthread(L);
    SHOW(lua_topointer(L, -1) == (const void *)thread);
    snprintf(text, sizeof text, "thread: %p", (void *)thread);
    SHOW(strcmp(luaL_tolstring(L, -1, NULL), text) == 0);
    lua_pushthread(L);
    SHOW(lua_topointer(L, -1) == (const void *)L);
    lua_pushcfunction(L, show_arguments);
    SHOW((size_t)lua_topointer(L, -1) == (size_t)show_arguments);
}
