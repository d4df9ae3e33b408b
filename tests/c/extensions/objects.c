/* Prescribed records, handles and references. */
#include <perilune.h>

#include "harness.h"

static int prescribe(lua_State *L, const char *source) {
    return perilune_prescribe(L, source, strlen(source), "=layouts");
}

static void prescribe_once(lua_State *L) {
    static bool done;
    if (!done && prescribe(L, "record Body { mass: float = 1, name: string = 'rock' }\n"
                              "record Crate : Body { items: int = 3 }\n"
                              "record Light { mass: float = 0 }") != LUA_OK)
        lua_error(L);
    done = true;
}

TEST(instances) {
    prescribe_once(L);
    DO(perilune_newinstance(L, "Body"), push(L, "Crate {mass = 2}, Light {}, {mass = 1}, 1"));
    for (int index = 1; index <= 6; index++)
        printf("Body %d, Crate %d, unknown %d\n", perilune_isinstance(L, index, "Body"),
               perilune_isinstance(L, index, "Crate"), perilune_isinstance(L, index, "Unknown"));
}

TEST(slots) {
    prescribe_once(L);
    int mass = perilune_findslot(L, "Body", "mass"), items = perilune_findslot(L, "Crate", "items");
    push(L, "Body {}, Crate {mass = 2}, Light {}");
    TRY(SHOW(perilune_getslot(L, 1, mass)), perilune_getslot(L, -3, mass), perilune_getslot(L, 2, items));
    TRY(lua_pushinteger(L, 5), perilune_setslot(L, -3, mass));
    TRY(lua_pushliteral(L, "heavy"), perilune_setslot(L, 1, mass));
    TRY(lua_pushliteral(L, "heavy"), lua_setfield(L, 1, "mass"));
    TRY(lua_pushliteral(L, "mass"), lua_pushliteral(L, "heavy"), lua_rawset(L, 1));
    TRY(perilune_getslot(L, 1, items));
    TRY(perilune_getslot(L, 3, mass));
    TRY(perilune_getslot(L, 4, mass));
    TRY(perilune_getslot(L, 1, -5));
    TRY(perilune_findslot(L, "Body", "items"));
    TRY(perilune_findslot(L, "Unknown", "mass"));
    TRY(perilune_newinstance(L, "Unknown"));
}

TEST(layouts_that_do_not_load) {
    TRY(SHOW(prescribe(L, "record {")));
    TRY(SHOW(prescribe(L, "print(1)")));
}

static int identify(lua_State *L) {
    int type = (int)lua_tointeger(L, lua_upvalueindex(1));
    lua_pushinteger(L, (lua_Integer)perilune_checkhandle(L, 1, type));
    return 1;
}

TEST(handles) {
    int entity = perilune_newhandletype(L, "Entity"), sound = perilune_newhandletype(L, "Sound");
    SHOW(entity != sound && perilune_newhandletype(L, "Entity") == entity);
    SHOW((luaL_getmetatable(L, "Entity"), lua_rawequal(L, 1, -1)));
    lua_newtable(L);
    lua_pushinteger(L, entity);
    lua_pushcclosure(L, identify, 1);
    lua_setfield(L, -2, "id");
    lua_setfield(L, 1, "__index");
    push(L, "function(a, same, other)\n"
            "  show(a:id(), a == same, a == other, ({[a] = 'key'})[same], pcall(a.id, other))\n"
            "end");
    perilune_pushhandle(L, entity, UINT64_MAX);
    perilune_pushhandle(L, entity, UINT64_MAX);
    perilune_pushhandle(L, sound, UINT64_MAX);
    uint64_t bits = 0;
    SHOW(perilune_type(L, -1));
    SHOW(perilune_tohandle(L, -1, entity, &bits) || bits != 0);
    SHOW(perilune_tohandle(L, -1, sound, &bits) && bits == UINT64_MAX);
    SHOW(luaL_testudata(L, -1, "Sound"));
    lua_call(L, 3, 0);
}

TEST(misusing_handles) {
    int entity = perilune_newhandletype(L, "Entity");
    lua_settop(L, 0);
    TRY(perilune_pushhandle(L, entity + 1000, 1));
    TRY(perilune_pushhandle(L, -1, 1));
    TRY(lua_pushinteger(L, 1), perilune_checkhandle(L, 1, entity));
    TRY(lua_newuserdata(L, 8), luaL_setmetatable(L, "Entity"), perilune_checkhandle(L, 1, entity));
}

TEST(references) {
    run(L, "local health = 10 return &health, function() return health end, {speed = 1}");
    TRY(SHOW(perilune_getref(L, 1)));
    TRY(push(L, "20"), perilune_setref(L, -4), lua_pop(L, 1), lua_call(L, 0, 1));
    TRY(push(L, "'speed'"), perilune_newref(L, -2), push(L, "2"), perilune_setref(L, -2),
        perilune_getref(L, -1));
    TRY(push(L, "function(place) place[] = 'new' end, 1"), perilune_newref(L, 3), lua_call(L, 1, 0));
    TRY(perilune_getref(L, 3));
    TRY(push(L, "1"), perilune_setref(L, 2));
    TRY(push(L, "1"), perilune_newref(L, 2));
}
