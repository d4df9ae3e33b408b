/* Passes a vector to a script, and prints the one that comes back. */
#include <lauxlib.h>
#include <lualib.h>
#include <perilune.h>

static const char script[] = "local position = ... return position:cross(vec3(0, 0, -1)) / 2";

int main(void) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    int status = luaL_loadstring(L, script);
    if (status == LUA_OK) {
        perilune_pushvec3(L, 3, 4, 0);
        status = lua_pcall(L, 1, 1, 0);
    }
    float velocity[3];
    if (status == LUA_OK && perilune_tovec3(L, -1, velocity))
        printf("velocity %g, %g\n", velocity[0], velocity[1]);
    else
        fprintf(stderr, "no velocity: %s\n", luaL_tolstring(L, -1, NULL));
    lua_close(L);
    return status;
}
