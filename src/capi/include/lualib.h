/* Opens Lua 5.4's standard libraries, all at once or singly through luaL_requiref. */
#ifndef lualib_h
#define lualib_h

#include "lua.h"

#ifdef __cplusplus
extern "C" {
#endif

LUALIB_API void luaL_openlibs(lua_State *L);

LUAMOD_API int luaopen_base(lua_State *L);
LUAMOD_API int luaopen_coroutine(lua_State *L);
LUAMOD_API int luaopen_debug(lua_State *L);
LUAMOD_API int luaopen_io(lua_State *L);
LUAMOD_API int luaopen_math(lua_State *L);
LUAMOD_API int luaopen_os(lua_State *L);
LUAMOD_API int luaopen_package(lua_State *L);
LUAMOD_API int luaopen_string(lua_State *L);
LUAMOD_API int luaopen_table(lua_State *L);
LUAMOD_API int luaopen_utf8(lua_State *L);

/* Their module names. That of the base library is LUA_GNAME, in lauxlib.h. */
#define LUA_COLIBNAME "coroutine"
#define LUA_DBLIBNAME "debug"
#define LUA_IOLIBNAME "io"
#define LUA_MATHLIBNAME "math"
#define LUA_OSLIBNAME "os"
#define LUA_LOADLIBNAME "package"
#define LUA_STRLIBNAME "string"
#define LUA_TABLIBNAME "table"
#define LUA_UTF8LIBNAME "utf8"

/* Ends the versioned names of environment variables, such as LUA_PATH_5_4. */
#define LUA_VERSUFFIX "_5_4"

#ifdef __cplusplus
}
#endif

#endif
