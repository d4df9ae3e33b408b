/* The number types, sizes and linkage of Perilune's C API.
 *
 * Every value here is built into the library too, so editing this file configures nothing. The
 * defaults are those of a stock 64-bit Lua 5.4, whose binary modules therefore load unchanged. */
#ifndef luaconf_h
#define luaconf_h

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

/* ---- Linkage ---- */

#ifndef LUA_API
#if !defined(LUA_BUILD_AS_DLL)
#define LUA_API extern
#elif defined(LUA_LIB)
#define LUA_API __declspec(dllexport)
#else
#define LUA_API __declspec(dllimport)
#endif
#endif
#define LUALIB_API LUA_API
#define LUAMOD_API LUA_API

/* ---- Numbers ---- */

/* The API has 64-bit numbers, also when the library has the Cargo feature `numbers32`. */
#define LUA_32BITS 0

/* The values of LUA_INT_TYPE and LUA_FLOAT_TYPE, for use in `#if`. */
#define LUA_INT_INT 1
#define LUA_INT_LONG 2
#define LUA_INT_LONGLONG 3
#define LUA_FLOAT_FLOAT 1
#define LUA_FLOAT_DOUBLE 2
#define LUA_FLOAT_LONGDOUBLE 3

#define LUA_INT_TYPE LUA_INT_LONGLONG
#define LUA_INTEGER long long
#define LUA_INTEGER_FRMLEN "ll"
#define LUA_MININTEGER LLONG_MIN
#define LUA_MAXINTEGER LLONG_MAX
#define LUA_MAXUNSIGNED ULLONG_MAX

#define LUA_FLOAT_TYPE LUA_FLOAT_DOUBLE
#define LUA_NUMBER double
#define LUA_NUMBER_FMT "%.14g"
#define l_mathop(function) function
#define l_floatatt(attribute) (DBL_##attribute)
#define lua_str2number(text, end) strtod((text), (end))

#define LUA_UNSIGNED unsigned LUA_INTEGER
#define LUA_KCONTEXT intptr_t
#define LUA_INTEGER_FMT "%" LUA_INTEGER_FRMLEN "d"
#define LUA_NUMBER_FRMLEN ""

/* What the two number types become as variadic arguments. */
#define LUAI_UACINT LUA_INTEGER
#define LUAI_UACNUMBER double

/* Stores a float with an integral value in `*integer` and yields 1, or yields 0 if it does not fit.
 * The upper bound comes from the minimum, because no float equals the maximum. */
#define lua_numbertointeger(number, integer)                                            \
    ((number) >= (LUA_NUMBER)LUA_MININTEGER && (number) < -(LUA_NUMBER)LUA_MININTEGER \
         ? (*(integer) = (LUA_INTEGER)(number), 1)                                      \
         : 0)

/* Not in the manual, but used by modules. The caller includes the C headers that they need. */
#define l_floor(number) (l_mathop(floor)(number))
#define l_sprintf(out, size, format, value) snprintf((out), (size), (format), (value))
#define lua_integer2str(out, size, integer) \
    l_sprintf(out, size, LUA_INTEGER_FMT, (LUAI_UACINT)(integer))
#define lua_number2str(out, size, number) \
    l_sprintf(out, size, LUA_NUMBER_FMT, (LUAI_UACNUMBER)(number))
#define lua_number2strx(L, out, size, format, number) \
    ((void)(L), l_sprintf(out, size, format, (LUAI_UACNUMBER)(number)))
#define lua_pointer2str(out, size, pointer) l_sprintf(out, size, "%p", pointer)
#define lua_strx2number(text, end) lua_str2number(text, end)
#define lua_getlocaledecpoint() (*localeconv()->decimal_point)

#if defined(__GNUC__)
#define luai_likely(condition) __builtin_expect(!!(condition), 1)
#define luai_unlikely(condition) __builtin_expect(!!(condition), 0)
#else
#define luai_likely(condition) (condition)
#define luai_unlikely(condition) (condition)
#endif

/* ---- Sizes ---- */

/* The most values on one thread's stack. Pseudo-indices lie beyond it. */
#define LUAI_MAXSTACK 1000000
/* Bytes that belong to the host, just before each lua_State. */
#define LUA_EXTRASPACE (sizeof(void *))
/* The size of `short_src` in lua_Debug. */
#define LUA_IDSIZE 60
/* Bytes that a luaL_Buffer holds before it allocates. */
#define LUAL_BUFFERSIZE ((int)(16 * sizeof(void *) * sizeof(LUA_NUMBER)))
/* Members that align a union as a userdata is aligned. */
#define LUAI_MAXALIGN \
    LUA_NUMBER n;     \
    LUA_INTEGER i;    \
    double u;         \
    long l;           \
    void *s

/* ---- Search paths: the characters of `package.config` ---- */

#ifdef _WIN32
#define LUA_DIRSEP "\\"
#else
#define LUA_DIRSEP "/"
#endif
#define LUA_PATH_SEP ";"
#define LUA_PATH_MARK "?"
#define LUA_EXEC_DIR "!"

/* ---- Names from earlier versions of Lua, on request ---- */

#ifdef LUA_COMPAT_5_3
#ifndef LUA_COMPAT_APIINTCASTS
#define LUA_COMPAT_APIINTCASTS
#endif
#define lua_objlen(L, index) lua_rawlen(L, (index))
#define lua_strlen(L, index) lua_rawlen(L, (index))
#define lua_equal(L, left, right) lua_compare(L, (left), (right), LUA_OPEQ)
#define lua_lessthan(L, left, right) lua_compare(L, (left), (right), LUA_OPLT)
#endif

#endif
