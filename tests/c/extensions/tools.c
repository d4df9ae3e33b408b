/* The profiler, the debugger, and the level of optimisation. */
#include <perilune.h>

#include "harness.h"

static void profile(lua_State *L, int mode) {
    run(L, "function update() local made = {} for i = 1, 1000 do made[i % 8 + 1] = {i} end end");
    perilune_startprofile(L, mode);
    run(L, "update()");
    SHOW(perilune_stopprofile(L));
    SHOW(perilune_stopprofile(L));
    SHOW(perilune_pushprofile(L, PERILUNE_REPORTTEXT)[0] != '\0');
    const char *folded = perilune_pushprofile(L, PERILUNE_REPORTFOLDED);
    SHOW(folded == lua_tostring(L, -1));
    const char *json = perilune_pushprofile(L, PERILUNE_REPORTJSON);
    SHOW(json[0] == '{');
    /* Whether a sample falls in so short a run is chance. */
    if (mode == PERILUNE_PROFILEFULL) SHOW(strstr(json, "update") != NULL);
    SHOW(lua_gettop(L));
    lua_settop(L, 0);
}

TEST(profiles) {
    TRY(perilune_pushprofile(L, PERILUNE_REPORTTEXT));
    TRY(profile(L, PERILUNE_PROFILEFULL));
    TRY(profile(L, PERILUNE_PROFILESAMPLING));
    TRY(perilune_startprofile(L, 7));
    TRY(perilune_pushprofile(L, -1));
}

static int resume_after(lua_State *L, int status, lua_KContext context) {
    (void)status, (void)context;
    return lua_gettop(L);
}

static int call_yieldably(lua_State *L) {
    lua_callk(L, 0, LUA_MULTRET, 0, resume_after);
    return lua_gettop(L);
}

TEST(yields_cross_c_functions_in_a_profile) {
    lua_register(L, "call", call_yieldably);
    perilune_startprofile(L, PERILUNE_PROFILEFULL);
    run(L, "local go = coroutine.wrap(call) show(go(function() return coroutine.yield(1) end)) show(go(2))");
    SHOW(perilune_stopprofile(L));
}

TEST(levels_of_optimisation) {
    const char *source = "do return debug.getinfo(1, 'L').activelines[2] ~= nil end\n"
                         "unreachable()\n"
                         "return";
    TRY(run(L, source));
    TRY(perilune_setoptlevel(L, 0), run(L, source));
    TRY(perilune_setoptlevel(L, 3));
}

TEST(no_debugger_gets_a_bad_port_or_token) {
    SHOW(perilune_listenfordebugger(L, -1, NULL, 0));
    SHOW(perilune_listenfordebugger(L, 0, "short", 0));
    SHOW(lua_gettop(L) == 2 && lua_isstring(L, 1) && lua_isstring(L, 2));
}

TEST(timelines_and_heaps) {
    perilune_startprofile(L, PERILUNE_PROFILETIMELINE);
    perilune_markframe(L);
    run(L, "collectgarbage()");
    perilune_markframe(L);
    perilune_stopprofile(L);
    SHOW(strstr(perilune_pushprofile(L, PERILUNE_REPORTTRACE), "frame 1") != NULL);
    SHOW(strstr(perilune_pushprofile(L, PERILUNE_REPORTSPEEDSCOPE), "[collector]") != NULL);
    perilune_startprofile(L, PERILUNE_PROFILEHEAP);
    const char *before = perilune_pushheap(L, PERILUNE_REPORTJSON, NULL);
    SHOW(luaL_dostring(L, "pile = {} for i = 1, 321 do pile[i] = {} end"));
    const char *growth = perilune_pushheap(L, PERILUNE_REPORTTEXT, before);
    SHOW(strstr(growth, "+321") && strstr(growth, "_G.pile[*]"));
    perilune_stopprofile(L);
}
