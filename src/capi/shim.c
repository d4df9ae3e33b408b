/* What Rust cannot do: variadic functions, and naming C's standard streams.
 *
 * Nothing here is exported under its own name. shim.rs declares it all, and exports the functions
 * of the API, since Rust decides what a shared library exports. */
#include <stdarg.h>
#include <stdio.h>

#include "lauxlib.h"
#include "lua.h"

#ifdef _WIN32
#define HIDDEN
#else
#define HIDDEN __attribute__((visibility("hidden")))
#endif

/* The original UTF-8, which goes up to 2^31 - 1. */
static void add_utf8(luaL_Buffer *buffer, unsigned long code) {
    int rest = 0;
    if (code < 0x80) {
        luaL_addchar(buffer, (char)code);
        return;
    }
    do rest++;
    while (rest < 5 && code >> (5 * rest + 6) != 0);
    luaL_addchar(buffer, (char)((0xFF80u >> rest) | code >> 6 * rest));
    while (rest-- > 0) luaL_addchar(buffer, (char)(0x80 | (code >> 6 * rest & 0x3F)));
}

HIDDEN const char *perilune_shim_pushvfstring(lua_State *L, const char *format, va_list values) {
    luaL_Buffer buffer;
    char digits[32];
    const char *text;
    luaL_buffinit(L, &buffer);
    for (; *format != '\0'; format++) {
        if (*format != '%' || *++format == '%') {
            luaL_addchar(&buffer, *format);
            continue;
        }
        switch (*format) {
        case 's':
            text = va_arg(values, const char *);
            luaL_addstring(&buffer, text ? text : "(null)");
            break;
        case 'c':
            luaL_addchar(&buffer, (char)va_arg(values, int));
            break;
        case 'U':
            add_utf8(&buffer, (unsigned long)va_arg(values, long));
            break;
        case 'd':
        case 'I':
            snprintf(digits, sizeof digits, "%lld",
                     *format == 'd' ? va_arg(values, int) : (long long)va_arg(values, lua_Integer));
            luaL_addstring(&buffer, digits);
            break;
        case 'p':
            snprintf(digits, sizeof digits, "%p", va_arg(values, void *));
            luaL_addstring(&buffer, digits);
            break;
        case 'f':
            lua_pushnumber(L, va_arg(values, lua_Number));
            luaL_addvalue(&buffer);
            break;
        default:
            lua_pushfstring(L, "invalid option '%%%c' to 'lua_pushfstring'", *format);
            lua_error(L);
        }
    }
    luaL_pushresult(&buffer);
    return lua_tostring(L, -1);
}

HIDDEN const char *perilune_shim_pushfstring(lua_State *L, const char *format, ...) {
    const char *text;
    va_list values;
    va_start(values, format);
    text = perilune_shim_pushvfstring(L, format, values);
    va_end(values);
    return text;
}

HIDDEN int perilune_shim_error(lua_State *L, const char *format, ...) {
    va_list values;
    luaL_where(L, 1);
    va_start(values, format);
    perilune_shim_pushvfstring(L, format, values);
    va_end(values);
    lua_concat(L, 2);
    return lua_error(L);
}

int perilune_gc_(lua_State *L, int option, int first, int second);

HIDDEN int perilune_shim_gc(lua_State *L, int option, ...) {
    int first = 0, second = 0;
    va_list values;
    va_start(values, option);
    if (option == LUA_GCSTEP || option == LUA_GCSETPAUSE || option == LUA_GCSETSTEPMUL ||
        option == LUA_GCINC)
        first = va_arg(values, int);
    if (option == LUA_GCINC) second = va_arg(values, int);
    va_end(values);
    return perilune_gc_(L, option, first, second);
}

HIDDEN FILE *perilune_shim_standard_stream(int descriptor) {
    return descriptor == 0 ? stdin : descriptor == 1 ? stdout : stderr;
}
