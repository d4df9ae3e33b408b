// What an exception is as an error. Lua leaves that open, so this runs only against Perilune.
#include <cstdio>
#include <lua.hpp>
#include <stdexcept>

static int throw_kind(lua_State *L) {
    switch (lua_tointeger(L, 1)) {
    case 1: throw std::out_of_range("no such tile");
    case 2: throw "plain text";
    default: throw 3;
    }
}

static int call(lua_State *L) {
    lua_call(L, lua_gettop(L) - 1, 0);
    return 0;
}

static int swallow(lua_State *L) {
    try {
        lua_call(L, lua_gettop(L) - 1, 0);
    } catch (...) {
    }
    return 0;
}

int main() {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    lua_register(L, "throw", throw_kind);
    lua_register(L, "call", call);
    lua_register(L, "swallow", swallow);
    (void)luaL_dostring(L, "for kind = 1, 3 do print(pcall(throw, kind)) end\n"
                           "print(xpcall(call, function(e) return 'handled ' .. e end, call, throw, 1))\n"
                           "print(pcall(swallow, throw, 1), pcall(swallow, error, {}), pcall(throw, 2))");
    luaL_loadstring(L, "throw(1)");
    std::printf("LUA_ERRRUN: %d, ", lua_pcall(L, 0, 0, 0) == LUA_ERRRUN);
    std::puts(lua_tostring(L, -1));
    lua_close(L);
}
