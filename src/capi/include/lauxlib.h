/* Lua 5.4's auxiliary library, as Perilune provides it. Section 5 of the Lua 5.4 manual describes
 * each name. */
#ifndef lauxlib_h
#define lauxlib_h

#include <stddef.h>
#include <stdio.h>

#include "lua.h"

#ifdef LUAI_ASSERT
#include <assert.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- States ---- */

/* Both number sizes in one value, so that a module and the library can compare theirs. */
#define LUAL_NUMSIZES (16 * sizeof(lua_Integer) + sizeof(lua_Number))

LUALIB_API lua_State *luaL_newstate(void);
LUALIB_API void luaL_checkversion_(lua_State *L, lua_Number version, size_t number_sizes);

#define luaL_checkversion(L) luaL_checkversion_(L, LUA_VERSION_NUM, LUAL_NUMSIZES)

/* ---- Loading chunks ---- */

/* The status when a file cannot be opened or read. */
#define LUA_ERRFILE 6

LUALIB_API int luaL_loadstring(lua_State *L, const char *source);
LUALIB_API int luaL_loadbufferx(lua_State *L, const char *bytes, size_t length, const char *name,
                                const char *mode);
LUALIB_API int luaL_loadfilex(lua_State *L, const char *path, const char *mode);

#define luaL_loadbuffer(L, bytes, length, name) luaL_loadbufferx(L, (bytes), (length), (name), NULL)
#define luaL_loadfile(L, path) luaL_loadfilex(L, (path), NULL)
#define luaL_dostring(L, source) (luaL_loadstring(L, (source)) || lua_pcall(L, 0, LUA_MULTRET, 0))
#define luaL_dofile(L, path) (luaL_loadfile(L, path) || lua_pcall(L, 0, LUA_MULTRET, 0))

/* ---- Modules ---- */

/* The module name of the globals, and the registry's keys for two tables of `package`. */
#define LUA_GNAME "_G"
#define LUA_LOADED_TABLE "_LOADED"
#define LUA_PRELOAD_TABLE "_PRELOAD"

/* One entry of a list of functions. An entry whose name is NULL ends the list. */
typedef struct luaL_Reg {
    const char *name;
    lua_CFunction func;
} luaL_Reg;

LUALIB_API void luaL_setfuncs(lua_State *L, const luaL_Reg *functions, int upvalues);
LUALIB_API void luaL_requiref(lua_State *L, const char *name, lua_CFunction opener, int global);
LUALIB_API int luaL_getsubtable(lua_State *L, int index, const char *name);

/* `functions` must be an array, not a pointer. */
#define luaL_newlibtable(L, functions) \
    lua_createtable(L, 0, (int)(sizeof(functions) / sizeof(luaL_Reg)) - 1)
#define luaL_newlib(L, functions) \
    (luaL_checkversion(L), luaL_newlibtable(L, functions), luaL_setfuncs(L, (functions), 0))

/* ---- Errors ---- */

LUALIB_API int luaL_error(lua_State *L, const char *format, ...);
LUALIB_API int luaL_argerror(lua_State *L, int argument, const char *reason);
LUALIB_API int luaL_typeerror(lua_State *L, int argument, const char *expected);
LUALIB_API void luaL_where(lua_State *L, int level);
LUALIB_API void luaL_traceback(lua_State *L, lua_State *thread, const char *message, int level);
LUALIB_API void luaL_checkstack(lua_State *L, int extra, const char *reason);

#define luaL_pushfail(L) lua_pushnil(L)

/* ---- Arguments ---- */

LUALIB_API void luaL_checkany(lua_State *L, int argument);
LUALIB_API void luaL_checktype(lua_State *L, int argument, int type);
LUALIB_API lua_Integer luaL_checkinteger(lua_State *L, int argument);
LUALIB_API lua_Integer luaL_optinteger(lua_State *L, int argument, lua_Integer fallback);
LUALIB_API lua_Number luaL_checknumber(lua_State *L, int argument);
LUALIB_API lua_Number luaL_optnumber(lua_State *L, int argument, lua_Number fallback);
LUALIB_API const char *luaL_checklstring(lua_State *L, int argument, size_t *length);
LUALIB_API const char *luaL_optlstring(lua_State *L, int argument, const char *fallback,
                                       size_t *length);
LUALIB_API int luaL_checkoption(lua_State *L, int argument, const char *fallback,
                                const char *const options[]);

#define luaL_checkstring(L, argument) luaL_checklstring(L, (argument), NULL)
#define luaL_optstring(L, argument, fallback) luaL_optlstring(L, (argument), (fallback), NULL)
#define luaL_opt(L, check, argument, fallback) \
    (lua_isnoneornil(L, argument) ? (fallback) : check(L, (argument)))
#define luaL_argcheck(L, condition, argument, reason) \
    (luai_likely(condition) ? (void)0 : (void)luaL_argerror(L, (argument), (reason)))
#define luaL_argexpected(L, condition, argument, expected) \
    (luai_likely(condition) ? (void)0 : (void)luaL_typeerror(L, (argument), (expected)))

/* ---- Metatables, and userdata types named in the registry ---- */

LUALIB_API int luaL_newmetatable(lua_State *L, const char *type);
LUALIB_API void luaL_setmetatable(lua_State *L, const char *type);
LUALIB_API void *luaL_testudata(lua_State *L, int argument, const char *type);
LUALIB_API void *luaL_checkudata(lua_State *L, int argument, const char *type);
LUALIB_API int luaL_getmetafield(lua_State *L, int index, const char *name);
LUALIB_API int luaL_callmeta(lua_State *L, int index, const char *name);

#define luaL_getmetatable(L, type) lua_getfield(L, LUA_REGISTRYINDEX, (type))

/* ---- Values ---- */

LUALIB_API lua_Integer luaL_len(lua_State *L, int index);
LUALIB_API const char *luaL_tolstring(lua_State *L, int index, size_t *length);
LUALIB_API const char *luaL_gsub(lua_State *L, const char *text, const char *from, const char *to);

#define luaL_typename(L, index) lua_typename(L, lua_type(L, (index)))
/* Integer arithmetic that wraps around, as a script's does. */
#define luaL_intop(operation, left, right) \
    ((lua_Integer)((lua_Unsigned)(left) operation (lua_Unsigned)(right)))

/* ---- References ---- */

#define LUA_REFNIL (-1)
#define LUA_NOREF (-2)

LUALIB_API int luaL_ref(lua_State *L, int table);
LUALIB_API void luaL_unref(lua_State *L, int table, int reference);

/* ---- String buffers ---- */

/* The macros below are compiled into modules, which fixes this layout. */
typedef struct luaL_Buffer {
    char *b;     /* the bytes: `init.b` at first, then a block that a stack slot owns */
    size_t size; /* how many fit */
    size_t n;    /* how many are used */
    lua_State *L;
    union {
        char b[LUAL_BUFFERSIZE];
        LUAI_MAXALIGN;
    } init;
} luaL_Buffer;

LUALIB_API void luaL_buffinit(lua_State *L, luaL_Buffer *buffer);
LUALIB_API char *luaL_buffinitsize(lua_State *L, luaL_Buffer *buffer, size_t size);
LUALIB_API char *luaL_prepbuffsize(luaL_Buffer *buffer, size_t size);
LUALIB_API void luaL_addstring(luaL_Buffer *buffer, const char *text);
LUALIB_API void luaL_addlstring(luaL_Buffer *buffer, const char *bytes, size_t length);
LUALIB_API void luaL_addvalue(luaL_Buffer *buffer);
LUALIB_API void luaL_addgsub(luaL_Buffer *buffer, const char *text, const char *from,
                             const char *to);
LUALIB_API void luaL_pushresult(luaL_Buffer *buffer);
LUALIB_API void luaL_pushresultsize(luaL_Buffer *buffer, size_t added);

#define luaL_buffaddr(buffer) ((buffer)->b)
#define luaL_bufflen(buffer) ((buffer)->n)
#define luaL_addsize(buffer, added) (luaL_bufflen(buffer) += (added))
#define luaL_buffsub(buffer, removed) (luaL_bufflen(buffer) -= (removed))
#define luaL_prepbuffer(buffer) luaL_prepbuffsize((buffer), LUAL_BUFFERSIZE)
#define luaL_addchar(buffer, byte)                                                        \
    (luaL_bufflen(buffer) < (buffer)->size ? (void)0 : (void)luaL_prepbuffsize((buffer), 1), \
     luaL_buffaddr(buffer)[luaL_bufflen(buffer)++] = (byte))

/* ---- Files ---- */

/* The registry's key for the metatable of the `io` library's files. */
#define LUA_FILEHANDLE "FILE*"

/* How a userdata with that metatable starts. */
typedef struct luaL_Stream {
    FILE *f;              /* NULL until the file is open */
    lua_CFunction closef; /* NULL once it is closed */
} luaL_Stream;

LUALIB_API int luaL_fileresult(lua_State *L, int succeeded, const char *path);
LUALIB_API int luaL_execresult(lua_State *L, int status);

/* ---- For code taken from a stand-alone interpreter. The library itself uses none of these. ---- */

#ifndef lua_writestring
#define lua_writestring(bytes, length) fwrite((bytes), 1, (length), stdout)
#endif
#ifndef lua_writeline
#define lua_writeline() (lua_writestring("\n", 1), fflush(stdout))
#endif
#ifndef lua_writestringerror
#define lua_writestringerror(format, text) (fprintf(stderr, (format), (text)), fflush(stderr))
#endif

#ifndef lua_assert
#ifdef LUAI_ASSERT
#define lua_assert(condition) assert(condition)
#else
#define lua_assert(condition) ((void)0)
#endif
#endif

/* ---- Lua 5.2's integer arguments, on request ---- */

#ifdef LUA_COMPAT_APIINTCASTS
#define luaL_checkint(L, argument) ((int)luaL_checkinteger(L, (argument)))
#define luaL_checklong(L, argument) ((long)luaL_checkinteger(L, (argument)))
#define luaL_checkunsigned(L, argument) ((lua_Unsigned)luaL_checkinteger(L, (argument)))
#define luaL_optint(L, argument, fallback) ((int)luaL_optinteger(L, (argument), (fallback)))
#define luaL_optlong(L, argument, fallback) ((long)luaL_optinteger(L, (argument), (fallback)))
#define luaL_optunsigned(L, argument, fallback) \
    ((lua_Unsigned)luaL_optinteger(L, (argument), (lua_Integer)(fallback)))
#endif

#ifdef __cplusplus
}
#endif

#endif
