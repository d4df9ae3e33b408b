/* Indices, pseudo-indices and moving values about the stack. */
#include "harness.h"

TEST(top) {
    SHOW(lua_gettop(L));
    push(L, "1, 2, 3");
    SHOW(lua_gettop(L));
    DO(lua_settop(L, 5));
    DO(lua_settop(L, -1));
    DO(lua_settop(L, -4));
    DO(lua_settop(L, 4));
    DO(lua_pop(L, 0));
    DO(lua_pop(L, 1 + 2));
    DO(lua_settop(L, -2));
    DO(lua_settop(L, 0));
}

TEST(absolute_indices) {
    push(L, "1, 2, 3");
    SHOW(lua_absindex(L, -1));
    SHOW(lua_absindex(L, -3));
    SHOW(lua_absindex(L, 2));
    SHOW(lua_absindex(L, 9));
    SHOW(lua_absindex(L, LUA_REGISTRYINDEX));
    SHOW(lua_absindex(L, lua_upvalueindex(2)));
}

TEST(rearranging) {
    push(L, "1, 2, 3, 4, 5");
    TRY(lua_rotate(L, 1, 0));
    TRY(lua_rotate(L, 1, 2));
    TRY(lua_rotate(L, 2, -1));
    TRY(lua_rotate(L, -3, 3));
    TRY(lua_rotate(L, -4, -4));
    TRY(lua_rotate(L, -4, -3));
    TRY(lua_rotate(L, 5, 1));
    TRY(lua_insert(L, 1));
    TRY(lua_insert(L, -2));
    TRY(lua_insert(L, -1));
    TRY(lua_remove(L, 1));
    TRY(lua_remove(L, -2));
    TRY(lua_remove(L, -1));
    TRY(lua_replace(L, 2));
    TRY(lua_replace(L, -2));
    TRY(lua_replace(L, -1));
    TRY(lua_copy(L, 1, -1));
    TRY(lua_copy(L, -2, 2));
    TRY(lua_copy(L, 3, 3));
    TRY(lua_pushvalue(L, 2));
    TRY(lua_pushvalue(L, -1));
    TRY(lua_pushvalue(L, 7));
}

TEST(slots_above_the_top_hold_no_value) {
    push(L, "'stale', 'stale'");
    lua_settop(L, 0);
    SHOW(lua_type(L, 1));
    SHOW(lua_type(L, LUA_MINSTACK));
    SHOW(lua_type(L, lua_upvalueindex(1)));
    SHOW(lua_type(L, lua_upvalueindex(256)));
    DO(lua_settop(L, 2));
}

static int fill_free_slots(lua_State *L) {
    for (int i = 1; i <= LUA_MINSTACK; i++) lua_pushinteger(L, i);
    return LUA_MINSTACK;
}

TEST(every_call_has_its_minimum_of_slots) {
    lua_register(L, "fill", fill_free_slots);
    DO(run(L, "local function down(n)\n"
              "  if n == 0 then return 0 end\n"
              "  return select('#', fill()) + down(n - 1)\n"
              "end\n"
              "return down(500), coroutine.wrap(down)(500)"));
}

TEST(growing) {
    const char *text = lua_pushstring(L, "bottom");
    SHOW(lua_checkstack(L, 0));
    SHOW(lua_checkstack(L, 100000));
    lua_gc(L, LUA_GCCOLLECT);
    for (int i = 0; i < 100000; i++) lua_pushinteger(L, i);
    lua_gc(L, LUA_GCCOLLECT);
    SHOW(lua_gettop(L));
    SHOW(lua_tointeger(L, 50002));
    SHOW(lua_tointeger(L, -100000));
    SHOW(lua_tostring(L, 1) == text);
    DO(lua_settop(L, 1));
    SHOW(lua_checkstack(L, 2 * LUAI_MAXSTACK));
    SHOW(lua_checkstack(L, INT_MAX));
    DO(push(L, "'still works'"));
}

TEST(growing_or_failing) {
    TRY(luaL_checkstack(L, 5000, "unused"));
    TRY(luaL_checkstack(L, 2 * LUAI_MAXSTACK, "too many monsters"));
    TRY(luaL_checkstack(L, 2 * LUAI_MAXSTACK, NULL));
}

TEST(values_survive_a_call_that_moves_the_stack) {
    push(L, "{'kept'}, 'text', 2.5");
    DO(run(L, "local function down(n) return n > 0 and 1 + down(n - 1) or 0 end\n"
              "return down(20000)"));
    DO(lua_gc(L, LUA_GCCOLLECT));
}

TEST(registry) {
    SHOW(lua_type(L, LUA_REGISTRYINDEX));
    SHOW(lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD));
    SHOW(lua_tothread(L, -1) == L);
    SHOW(lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS));
    lua_pushglobaltable(L);
    push(L, "_G, debug.getregistry(), package.loaded, package.preload");
    SHOW(lua_rawequal(L, 2, 3));
    SHOW(lua_rawequal(L, 2, 4));
    SHOW(lua_rawequal(L, 5, LUA_REGISTRYINDEX));
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    SHOW(lua_rawequal(L, 6, -1));
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    SHOW(lua_rawequal(L, 7, -1));
    lua_copy(L, LUA_REGISTRYINDEX, 1);
    lua_pushvalue(L, LUA_REGISTRYINDEX);
    SHOW(lua_rawequal(L, 1, -1));
    SHOW(lua_topointer(L, LUA_REGISTRYINDEX) == lua_topointer(L, 5));
}

TEST(replacing_the_globals_in_the_registry) {
    push(L, "{answer = 42}");
    lua_rawseti(L, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
    DO(lua_getglobal(L, "answer"));
    DO(lua_setglobal(L, "copy"));
    DO(push(L, "answer, copy, print"));
}

static int counter(lua_State *L) {
    lua_pushinteger(L, lua_tointeger(L, lua_upvalueindex(1)) + 1);
    lua_copy(L, -1, lua_upvalueindex(1));
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_createtable(L, 1, 0);
    lua_pushvalue(L, 1);
    lua_rawseti(L, -2, 1);
    lua_replace(L, lua_upvalueindex(2));
    lua_pushboolean(L, lua_isnone(L, lua_upvalueindex(3)));
    return 3;
}

TEST(upvalues_are_private_and_writable) {
    push(L, "0, 'first'");
    DO(lua_pushcclosure(L, counter, 2));
    lua_setglobal(L, "small");
    push(L, "100, nil");
    lua_pushcclosure(L, counter, 2);
    lua_setglobal(L, "large");
    run(L, "for _ = 1, 3 do show(small()) show(large()) collectgarbage() end");
}

static int use_upvalues_in_place(lua_State *L) {
    SHOW(lua_tostring(L, lua_upvalueindex(1)));
    SHOW(lua_type(L, lua_upvalueindex(1)));
    DO(lua_getfield(L, lua_upvalueindex(2), "key"));
    DO(lua_seti(L, lua_upvalueindex(2), 1));
    SHOW(lua_rawlen(L, lua_upvalueindex(2)));
    DO(lua_pushvalue(L, lua_upvalueindex(2)));
    return 0;
}

TEST(upvalues_as_operands) {
    push(L, "12, {key = 'value'}");
    lua_pushcclosure(L, use_upvalues_in_place, 2);
    lua_call(L, 0, 0);
}

static int sum_upvalues(lua_State *L) {
    lua_Integer sum = 0;
    for (int n = 1; !lua_isnone(L, lua_upvalueindex(n)); n++)
        sum += lua_tointeger(L, lua_upvalueindex(n));
    lua_pushinteger(L, sum);
    return 1;
}

TEST(the_most_upvalues) {
    luaL_checkstack(L, 255, NULL);
    for (int n = 1; n <= 255; n++) lua_pushinteger(L, n);
    DO(lua_pushcclosure(L, sum_upvalues, 255));
    DO(lua_call(L, 0, 1));
}

TEST(moving_between_threads) {
    lua_State *thread = lua_newthread(L);
    push(L, "1, 'two', {3}");
    DO(lua_xmove(L, thread, 0));
    DO(lua_xmove(L, thread, 2));
    lua_gc(L, LUA_GCCOLLECT);
    show_stack("thread", thread);
    DO(lua_xmove(L, L, 1));
    DO(lua_xmove(thread, L, 1));
    show_stack("thread", thread);
}
