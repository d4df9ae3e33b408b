/* Full userdata, user values, named types and finalizers. */
#include "harness.h"

TEST(blocks_are_aligned_and_stay_put) {
    const size_t sizes[] = {0, 1, 7, 8, 24, 100, 480, 513, 5000, 1 << 20};
    unsigned char *blocks[COUNT(sizes)];
    for (int i = 0; i < COUNT(sizes); i++) {
        blocks[i] = lua_newuserdatauv(L, sizes[i], i % 3);
        memset(blocks[i], i + 1, sizes[i]);
    }
    run(L, "for i = 1, 20000 do local _ = {i} end collectgarbage()");
    for (int i = 0; i < COUNT(sizes); i++) {
        size_t intact = 0;
        while (intact < sizes[i] && blocks[i][intact] == i + 1) intact++;
        printf("length %llu, intact %zu, aligned %d, same %d\n", lua_rawlen(L, i + 1), intact,
               blocks[i] && (uintptr_t)blocks[i] % _Alignof(union { LUAI_MAXALIGN; }) == 0,
               lua_touserdata(L, i + 1) == blocks[i] && lua_topointer(L, i + 1) == blocks[i]);
    }
}

TEST(a_block_too_large_is_an_error) {
    TRY(lua_newuserdatauv(L, SIZE_MAX, 1));
}

TEST(user_values) {
    lua_newuserdatauv(L, 8, 3);
    SHOW(lua_getiuservalue(L, 1, 3));
    SHOW(lua_getiuservalue(L, 1, 4));
    SHOW(lua_getiuservalue(L, 1, 0));
    SHOW(lua_getiuservalue(L, 1, -1));
    DO(push(L, "'lost', 'lost', {'third'}, 1.5"));
    SHOW(lua_setiuservalue(L, 1, 1));
    SHOW(lua_setiuservalue(L, -8, 3));
    SHOW(lua_setiuservalue(L, 1, 4));
    SHOW(lua_setiuservalue(L, 1, 0));
    SHOW(lua_gettop(L));
    lua_settop(L, 1);
    lua_gc(L, LUA_GCCOLLECT);
    for (int number = 1; number <= 3; number++) SHOW(lua_getiuservalue(L, 1, number));
    DO(lua_pushvalue(L, 1), lua_setglobal(L, "block"));
    run(L, "show(debug.getuservalue(block, 3)) show(debug.getuservalue(block, 4))\n"
           "show(debug.setuservalue(block, 'from a script', 2), debug.setuservalue(block, 1, 4))");
    DO(lua_getiuservalue(L, 1, 2));
}

TEST(none_one_or_many_user_values) {
    lua_newuserdatauv(L, 1, 0);
    lua_newuserdata(L, 1);
    lua_newuserdatauv(L, 1, 1000);
    SHOW(lua_getuservalue(L, 1));
    SHOW(lua_setuservalue(L, 1));
    SHOW((push(L, "'only'"), lua_setuservalue(L, 2)));
    SHOW((push(L, "'last'"), lua_setiuservalue(L, 3, 1000)));
    DO(lua_getuservalue(L, 2), lua_getiuservalue(L, 2, 2), lua_getiuservalue(L, 3, 1000));
}

TEST(stores_during_a_collection_are_seen) {
    lua_newuserdatauv(L, 0, 1);
    lua_newtable(L);
    lua_pushnil(L);
    lua_pushcclosure(L, show_arguments, 1);
    push(L, "(function() local up return function() return up end end)()");
    int intact = 0;
    for (int i = 0; i < 2000; i++) {
        lua_pushfstring(L, "user value %d", i), lua_setiuservalue(L, 1, 1);
        lua_pushfstring(L, "element %d", i), lua_rawseti(L, 2, 1);
        lua_pushfstring(L, "C upvalue %d", i), lua_setupvalue(L, 3, 1);
        lua_pushfstring(L, "upvalue %d", i), lua_setupvalue(L, 4, 1);
        lua_newtable(L), lua_pushfstring(L, "meta %d", i), lua_rawseti(L, -2, 1);
        lua_setmetatable(L, 1);
        for (int step = 0; step < 3; step++) lua_gc(L, LUA_GCSTEP, 0);
        lua_getmetatable(L, 1), lua_rawgeti(L, -1, 1);
        lua_getiuservalue(L, 1, 1), lua_rawgeti(L, 2, 1);
        lua_getupvalue(L, 3, 1), lua_getupvalue(L, 4, 1);
        for (int index = -5; index < 0; index++)
            intact += atoi(strrchr(lua_tostring(L, index), ' ')) == i;
        lua_settop(L, 4);
    }
    SHOW(intact);
}

TEST(named_metatables) {
    SHOW(luaL_getmetatable(L, "Tile"));
    SHOW(luaL_newmetatable(L, "Tile"));
    SHOW(luaL_newmetatable(L, "Tile"));
    SHOW(luaL_getmetatable(L, "Tile"));
    SHOW(lua_rawequal(L, 2, 3) && lua_rawequal(L, 2, 4));
    DO(lua_newuserdatauv(L, 1, 0), luaL_setmetatable(L, "Tile"), lua_getmetatable(L, -1));
    DO(lua_pop(L, 1), luaL_setmetatable(L, "Unknown"));
    SHOW(lua_getmetatable(L, -1));
}

TEST(checking_the_type) {
    luaL_newmetatable(L, "Tile");
    luaL_newmetatable(L, "Other");
    lua_settop(L, 0);
    void *tile = lua_newuserdatauv(L, 4, 0);
    luaL_setmetatable(L, "Tile");
    lua_newuserdatauv(L, 4, 0);
    lua_newtable(L);
    luaL_setmetatable(L, "Tile");
    lua_pushlightuserdata(L, tile);
    TRY(SHOW(luaL_testudata(L, -4, "Tile") == tile && luaL_checkudata(L, 1, "Tile") == tile));
    TRY(SHOW(luaL_testudata(L, 1, "Other")), SHOW(luaL_testudata(L, 2, "Unknown")));
    TRY(for (int index = 2; index <= 5; index++) SHOW(luaL_testudata(L, index, "Tile")));
    TRY(luaL_checkudata(L, 1, "Other"));
    TRY(luaL_checkudata(L, 2, "Tile"));
    TRY(luaL_checkudata(L, 3, "Tile"));
    TRY(luaL_checkudata(L, 4, "Tile"));
    TRY(luaL_checkudata(L, 5, "Tile"));
}

static int report_event(lua_State *L) {
    show_stack(lua_tostring(L, lua_upvalueindex(1)), L);
    lua_pushinteger(L, 1);
    return 1;
}

static int new_block(lua_State *L) {
    lua_settop(L, 1);
    lua_newuserdatauv(L, 0, 0);
    lua_insert(L, 1);
    lua_setmetatable(L, 1);
    return 1;
}

TEST(metamethods_in_c) {
    const char *events[] = {"__index", "__newindex", "__call", "__add", "__unm",   "__concat",
                            "__len",   "__eq",       "__lt",   "__le",  "__close", "__shl"};
    lua_newtable(L);
    for (int i = 0; i < COUNT(events); i++) {
        lua_pushstring(L, events[i]);
        lua_pushcclosure(L, report_event, 1);
        lua_setfield(L, 1, events[i]);
    }
    lua_setglobal(L, "events");
    lua_register(L, "block", new_block);
    run(L, "local a <close>, b = block(events), block(events)\n"
           "a.key = a[1]\n"
           "show(a(1, 2), 2 + a, -a, 'x' .. a, #a, a == b, a == a, a > 1, a <= b, a << 0.5)");
}

TEST(errors_in_scripts_name_the_type) {
    lua_register(L, "block", new_block);
    TRY(run(L, "local plain = block(nil) return plain.x"));
    TRY(run(L, "local tile = block{__name = 'Tile'} return tile + 1"));
    TRY(run(L, "return block{__name = 'Tile'} < block(nil)"));
    TRY(run(L, "return ('x'):rep(block{__name = 'Tile'})"));
}

static int finalize(lua_State *L) {
    printf("finalizing %d with ", *(int *)lua_touserdata(L, 1));
    lua_getiuservalue(L, 1, 1);
    print_value(L, -1);
    putchar('\n');
    return 0;
}

static void push_finalized(lua_State *L, int number) {
    *(int *)lua_newuserdatauv(L, sizeof number, 1) = number;
    push(L, "{'its user value'}");
    lua_setiuservalue(L, -2, 1);
    luaL_newmetatable(L, "Finalized");
    lua_pushcfunction(L, finalize);
    lua_setfield(L, -2, "__gc");
    lua_setmetatable(L, -2);
}

TEST(finalizers_run_in_reverse_order) {
    lua_gc(L, LUA_GCSTOP);
    for (int number = 1; number <= 5; number++) push_finalized(L, number);
    DO(lua_gc(L, LUA_GCCOLLECT));
    DO(lua_settop(L, 2), lua_gc(L, LUA_GCCOLLECT));
    DO(lua_gc(L, LUA_GCCOLLECT));
    puts("closing the state");
}

TEST(a_finalizer_added_late_does_not_run) {
    lua_register(L, "block", new_block);
    run(L, "local late = {} block(late) late.__gc = show\n"
           "block{__gc = function(self) saved = self show('resurrected') end}");
    DO(lua_gc(L, LUA_GCCOLLECT), lua_getglobal(L, "saved"));
    DO(lua_settop(L, 0), run(L, "saved = nil"), lua_gc(L, LUA_GCCOLLECT));
}

TEST(weak_tables_drop_userdata) {
    lua_register(L, "block", new_block);
    run(L, "kept = block(nil) weak = setmetatable({block(nil), kept}, {__mode = 'v'})");
    DO(lua_gc(L, LUA_GCCOLLECT), lua_getglobal(L, "weak"));
}

static int count_finalized(lua_State *L) {
    ++**(int **)lua_touserdata(L, 1);
    return 0;
}

TEST(a_host_that_only_allocates_still_collects) {
    static int finalized;
    luaL_newmetatable(L, "Counted");
    lua_pushcfunction(L, count_finalized);
    lua_setfield(L, 1, "__gc");
    for (int i = 0; i < 20000; i++) {
        *(int **)lua_newuserdatauv(L, 1000, 0) = &finalized;
        luaL_setmetatable(L, "Counted");
        lua_pop(L, 1);
    }
    SHOW(finalized > 0);
}
