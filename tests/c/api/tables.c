/* Tables, globals, metatables, traversal and references. */
#include "harness.h"

static const char anchors[2];

TEST(creating) {
    DO(lua_newtable(L), lua_createtable(L, 100, 0), lua_createtable(L, 3, 1000));
    SHOW(lua_rawlen(L, 2));
    for (int i = 1; i <= 200; i++) lua_pushinteger(L, i), lua_rawseti(L, 2, i);
    for (int i = 3; i >= 1; i--) lua_pushinteger(L, i), lua_seti(L, 3, i);
    SHOW(lua_rawlen(L, 2));
    SHOW(lua_rawlen(L, 3));
}

TEST(reading) {
    push(L, "{10, name = 'moss', [''] = true, [-1] = 0.5, [math.maxinteger] = {}}");
    TRY(SHOW(lua_getfield(L, 1, "name")));
    TRY(SHOW(lua_getfield(L, -1, "")));
    TRY(SHOW(lua_getfield(L, -1, "absent")));
    TRY(SHOW(lua_geti(L, -1, 1)), SHOW(lua_geti(L, -2, 0)), SHOW(lua_geti(L, 1, -1)));
    TRY(SHOW(lua_rawgeti(L, -1, LUA_MAXINTEGER)), SHOW(lua_rawgeti(L, 1, LUA_MININTEGER)));
    TRY(push(L, "1.0"), SHOW(lua_gettable(L, -2)));
    TRY(push(L, "1.0"), SHOW(lua_rawget(L, -2)));
    TRY(push(L, "'1'"), SHOW(lua_gettable(L, 1)));
    TRY(push(L, "nil"), SHOW(lua_gettable(L, 1)));
    TRY(push(L, "0/0"), SHOW(lua_rawget(L, 1)));
    TRY(SHOW(lua_gettable(L, -1)));
}

TEST(writing) {
    push(L, "{'old', key = 'old'}");
    TRY(push(L, "'new'"), lua_setfield(L, -2, "key"));
    TRY(push(L, "nil"), lua_setfield(L, 1, "key"));
    TRY(push(L, "nil"), lua_setfield(L, 1, "absent"));
    TRY(push(L, "'new'"), lua_seti(L, -2, 2));
    TRY(push(L, "'new'"), lua_rawseti(L, -2, LUA_MININTEGER));
    TRY(push(L, "nil"), lua_rawseti(L, -2, 1));
    TRY(push(L, "1.0, 'new'"), lua_settable(L, -3));
    TRY(push(L, "2^53, 'new'"), lua_rawset(L, -3));
    TRY(push(L, "true, false"), lua_rawset(L, 1));
    TRY(lua_pushvalue(L, 1), lua_setfield(L, -1, "itself"));
    TRY(push(L, "nil, 1"), lua_settable(L, 1));
    TRY(push(L, "0/0, 1"), lua_settable(L, 1));
    TRY(push(L, "nil, 1"), lua_rawset(L, 1));
    TRY(push(L, "0/0, 1"), lua_rawset(L, 1));
}

TEST(pointer_keys) {
    lua_newtable(L);
    DO(push(L, "'first'"), lua_rawsetp(L, -2, &anchors[0]));
    SHOW(lua_rawgetp(L, -1, &anchors[0]));
    SHOW(lua_rawgetp(L, 1, &anchors[1]));
    DO(lua_pushlightuserdata(L, (void *)&anchors[0]), lua_gettable(L, 1));
    DO(lua_rawsetp(L, LUA_REGISTRYINDEX, NULL));
    DO(lua_rawgetp(L, LUA_REGISTRYINDEX, NULL));
}

TEST(names_are_read_afresh_from_the_same_address) {
    char name[80] = "";
    lua_newtable(L);
    int right = 0;
    for (int length = 1; length < COUNT(name); length++) {
        name[length - 1] = 'k';
        lua_pushinteger(L, length);
        lua_setfield(L, 1, name);
    }
    for (int length = COUNT(name) - 1; length > 0; length--) {
        name[length] = '\0';
        if (length % 16 == 0) lua_gc(L, LUA_GCCOLLECT);
        lua_getfield(L, 1, name);
        right += lua_tointeger(L, -1) == length;
        name[length - 1] = 'x';
        right += lua_getfield(L, 1, name) == LUA_TNIL;
        lua_pop(L, 2);
    }
    SHOW(right);
}

TEST(one_name_in_tables_of_many_shapes) {
    push(L, "{x = 1}, {y = 0, x = 2}, {y = 0}, setmetatable({}, {__index = {x = 4}}), {x = 5}");
    for (int round = 0; round < 3; round++) {
        for (int index = 1; index <= 5; index++) {
            lua_getfield(L, index, "x");
            print_value(L, -1);
            putchar(index < 5 ? ' ' : '\n');
            lua_setfield(L, index % 5 + 1, round ? "x" : "z");
        }
        lua_gc(L, LUA_GCCOLLECT);
    }
}

TEST(metamethods) {
    push(L, "setmetatable({own = 1}, {\n"
            "  __index = function(_, key) return {key}, 'dropped' end,\n"
            "  __newindex = function(_, key, value) show(key, value) end})");
    TRY(SHOW(lua_getfield(L, 1, "other")), lua_getfield(L, 1, "own"), lua_geti(L, 1, 4));
    TRY(push(L, "nil"), lua_gettable(L, 1));
    TRY(push(L, "'other'"), lua_rawget(L, 1), lua_rawgeti(L, 1, 4), lua_rawgetp(L, 1, anchors));
    TRY(push(L, "2, 3, 4"), lua_setfield(L, 1, "other"), lua_seti(L, 1, 9), lua_setfield(L, 1, "own"));
    TRY(push(L, "nil, 2"), lua_settable(L, 1));
    TRY(push(L, "2, 'k', 3, 4"), lua_rawseti(L, 1, 1), lua_rawset(L, 1), lua_rawsetp(L, 1, anchors));
}

TEST(chains_and_values_that_are_not_tables) {
    run(L, "base = {inherited = true}\n"
           "middle = setmetatable({}, {__index = base, __newindex = base})\n"
           "loop = {} setmetatable(loop, {__index = loop, __newindex = loop})");
    TRY(push(L, "setmetatable({}, {__index = middle})"), lua_getfield(L, 1, "inherited"));
    TRY(push(L, "base, middle, 5"), lua_setfield(L, 2, "stored"));
    TRY(push(L, "'text'"), lua_getfield(L, 1, "upper"), lua_geti(L, 1, 1));
    TRY(push(L, "loop"), lua_getfield(L, 1, "x"));
    TRY(push(L, "loop, 1"), lua_setfield(L, 1, "x"));
    TRY(push(L, "nil"), lua_getfield(L, 1, "x"));
    TRY(push(L, "1"), lua_geti(L, 1, 1));
    TRY(push(L, "true, 1"), lua_gettable(L, 1));
    TRY(push(L, "'text', 1"), lua_setfield(L, 1, "x"));
    TRY(push(L, "print, 1"), lua_seti(L, 1, 1));
    TRY(push(L, "io.stdout, 1, 1"), lua_settable(L, 1));
    TRY(push(L, "setmetatable({}, {__index = function() error{7} end})"), lua_geti(L, 1, 1));
}

TEST(globals) {
    SHOW(lua_getglobal(L, "absent"));
    SHOW(lua_getglobal(L, "_VERSION"));
    DO(lua_setglobal(L, "copy"));
    DO(push(L, "copy"));
    run(L, "setmetatable(_G, {__index = function(_, name) return #name end, __newindex = show})");
    SHOW(lua_getglobal(L, "absent"));
    DO(lua_setglobal(L, "absent"));
}

TEST(hot_script_code_sees_changes) {
    run(L, "Class = {speed = 1} Class.__index = Class\n"
           "local object = setmetatable({}, Class)\n"
           "return function()\n"
           "  local sum = 0\n"
           "  for _ = 1, 50 do sum = sum + object.speed + math.floor(0.5) end\n"
           "  show(sum)\n"
           "end, object, Class, math");
    const char *changes[] = {"Class, 'speed', 2", "Class, '__index', {speed = 3}",
                             "math, 'floor', math.ceil"};
    for (int i = 0; i < COUNT(changes); i++) {
        lua_pushvalue(L, 1), lua_call(L, 0, 0);
        push(L, changes[i]), lua_rawset(L, -3), lua_pop(L, 1);
    }
    lua_pushvalue(L, 1), lua_call(L, 0, 0);
    push(L, "{__index = {speed = 10}}"), lua_setmetatable(L, 2);
    lua_pushvalue(L, 1), lua_call(L, 0, 0);
    push(L, "20"), lua_setfield(L, 2, "speed");
    lua_pushvalue(L, 1), lua_call(L, 0, 0);
}

TEST(metatables) {
    push(L, "{}");
    SHOW(lua_getmetatable(L, 1));
    SHOW(lua_getmetatable(L, 5));
    push(L, "{__metatable = 'locked', __call = function() return 'called' end}");
    SHOW(lua_setmetatable(L, -2));
    SHOW(lua_getmetatable(L, -1));
    SHOW(luaL_getmetafield(L, 1, "__metatable"));
    SHOW(luaL_getmetafield(L, 1, "__absent"));
    SHOW(luaL_getmetafield(L, 2, "__call"));
    SHOW(luaL_callmeta(L, -3, "__call"));
    SHOW(luaL_callmeta(L, 1, "__absent"));
    DO(lua_pushnil(L), lua_setmetatable(L, 1));
    SHOW(lua_getmetatable(L, 1));
}

TEST(metafields_are_raw) {
    push(L, "setmetatable({'self'}, setmetatable({own = show, bad = 1}, {__index = {far = 1}}))");
    TRY(SHOW(luaL_getmetafield(L, 1, "far")));
    TRY(SHOW(luaL_callmeta(L, -1, "own")));
    TRY(luaL_callmeta(L, -1, "bad"));
}

TEST(other_types_share_a_metatable) {
    push(L, "nil, true, 1, print, coroutine.running(), nil");
    lua_pushlightuserdata(L, NULL);
    for (int index = 1; index <= lua_gettop(L); index++) {
        push(L, "{__index = type}");
        lua_setmetatable(L, index);
    }
    lua_pushlightuserdata(L, L);
    lua_setglobal(L, "pointer");
    run(L, "show((nil).x, (false).x, (2.5).x, (function() end).x, coroutine.create(show).x, pointer.x)");
}

TEST(traversal) {
    push(L, "{}, {10, 20, 30}, setmetatable({1, 2, a = 4, b = 8, [2.5] = 16, [true] = 32}, "
            "{__pairs = error, __index = error})");
    lua_pushnil(L);
    SHOW(lua_next(L, 1));
    SHOW(lua_gettop(L));
    for (lua_pushnil(L); lua_next(L, -3); lua_pop(L, 1))
        printf("%lld: %lld\n", lua_tointeger(L, -2), lua_tointeger(L, -1));
    lua_Integer sum = 0;
    for (lua_pushnil(L); lua_next(L, 3);) {
        sum += lua_tointeger(L, -1);
        lua_copy(L, -2, -1);
        lua_pushnil(L);
        lua_rawset(L, 3);
        lua_gc(L, LUA_GCCOLLECT);
    }
    SHOW(sum);
    show_stack("cleared on the way", L);
}

TEST(traversal_of_a_large_table_inside_itself) {
    run(L, "local t = {} for i = 1, 100 do t[i], t['k' .. i], t[{}] = 1, 1, 1 end return t");
    int pairs = 0;
    for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1))
        for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1)) pairs++;
    SHOW(pairs);
}

TEST(traversal_from_a_key_that_is_absent) {
    TRY(push(L, "{a = 1}, 'b'"), lua_next(L, 1));
}

static int reference_to(lua_State *L, int table, const char *expression) {
    push(L, expression);
    return luaL_ref(L, table);
}

TEST(references) {
    int first = reference_to(L, LUA_REGISTRYINDEX, "{'first'}");
    int second = reference_to(L, LUA_REGISTRYINDEX, "false");
    SHOW(first > LUA_RIDX_LAST && second > LUA_RIDX_LAST && first != second);
    SHOW(reference_to(L, LUA_REGISTRYINDEX, "nil"));
    luaL_unref(L, LUA_REGISTRYINDEX, LUA_REFNIL);
    luaL_unref(L, LUA_REGISTRYINDEX, LUA_NOREF);
    lua_gc(L, LUA_GCCOLLECT);
    DO(lua_rawgeti(L, LUA_REGISTRYINDEX, first), lua_rawgeti(L, LUA_REGISTRYINDEX, second));
    DO(lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_REFNIL), lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_NOREF));
    luaL_unref(L, LUA_REGISTRYINDEX, first);
    SHOW(reference_to(L, LUA_REGISTRYINDEX, "'again'") == first);
    int finalized = reference_to(L, LUA_REGISTRYINDEX, "setmetatable({'freed'}, {__gc = show})");
    DO(lua_settop(L, 0), lua_gc(L, LUA_GCCOLLECT));
    DO(luaL_unref(L, LUA_REGISTRYINDEX, finalized), lua_gc(L, LUA_GCCOLLECT));
}

TEST(references_in_a_table_of_the_host) {
    int references[300], right = 0, highest = 0;
    lua_newtable(L);
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < COUNT(references); i += round + 1) {
            if (round > 0) luaL_unref(L, -1, references[i]);
        }
        for (int i = 0; i < COUNT(references); i += round + 1) {
            lua_pushinteger(L, i);
            references[i] = luaL_ref(L, -2);
            if (references[i] > highest) highest = references[i];
        }
    }
    for (int i = 0; i < COUNT(references); i++, lua_pop(L, 1))
        right += lua_rawgeti(L, 1, references[i]) == LUA_TNUMBER && lua_tointeger(L, -1) == i;
    SHOW(right);
    SHOW(highest < COUNT(references) + 10);
    SHOW(lua_gettop(L));
}

TEST(subtables) {
    push(L, "{present = {1}, wrong = 5}");
    TRY(SHOW(luaL_getsubtable(L, -1, "present")));
    TRY(SHOW(luaL_getsubtable(L, -1, "absent")));
    TRY(SHOW(luaL_getsubtable(L, 1, "wrong")));
}

TEST(a_table_of_the_right_size_keeps_its_holes) {
    for (int hole = 1; hole <= 4; hole++) {
        for (int way = 0; way < 3; way++) {
            lua_createtable(L, 5, 0);
            for (int i = 1; i <= 5; i++) {
                int key = way == 2 ? 6 - i : i;
                if (key == hole) lua_pushnil(L);
                else lua_pushinteger(L, key);
                (way == 1 ? lua_seti : lua_rawseti)(L, -2, key);
            }
            printf("%d %d, ", (int)lua_rawlen(L, -1), (int)luaL_len(L, -1));
            lua_setglobal(L, "arguments");
            run(L, "show(table.unpack(arguments))");
        }
    }
}
