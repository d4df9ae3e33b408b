/* Prints every constant, size and offset that the headers compile into a host. It needs no library,
 * and must print the same with Lua's headers as with ours. */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#define NUMBER(constant) {#constant, (long long)(constant)}
#define TEXT(constant) {#constant, constant}
#define TYPE(type) printf("%s: size %zu, alignment %zu\n", #type, sizeof(type), _Alignof(type))
#define SCALAR(type)                                                                           \
    printf("%s: %s\n", #type,                                                                  \
           _Generic((type)0, int: "int", long: "long", long long: "long long", float: "float", \
                    double: "double", unsigned long long: "unsigned long long"))
#define FIELD(type, field) \
    printf("  %s: offset %zu, size %zu\n", #field, offsetof(type, field), sizeof((type *)0)->field)

static const struct {
    const char *name;
    long long value;
} numbers[] = {
    NUMBER(LUA_VERSION_NUM), NUMBER(LUA_32BITS), NUMBER(LUA_INT_TYPE), NUMBER(LUA_INT_INT),
    NUMBER(LUA_INT_LONG), NUMBER(LUA_INT_LONGLONG), NUMBER(LUA_FLOAT_TYPE), NUMBER(LUA_FLOAT_FLOAT),
    NUMBER(LUA_FLOAT_DOUBLE), NUMBER(LUA_FLOAT_LONGDOUBLE), NUMBER(LUA_MININTEGER),
    NUMBER(LUA_MAXINTEGER), NUMBER(LUA_MAXUNSIGNED),
    NUMBER(LUAI_MAXSTACK), NUMBER(LUA_EXTRASPACE), NUMBER(LUA_IDSIZE), NUMBER(LUAL_BUFFERSIZE),
    NUMBER(LUAL_NUMSIZES), NUMBER(LUA_MINSTACK), NUMBER(LUA_MULTRET),
    NUMBER(LUA_REGISTRYINDEX), NUMBER(lua_upvalueindex(1)), NUMBER(lua_upvalueindex(255)),
    NUMBER(LUA_RIDX_MAINTHREAD), NUMBER(LUA_RIDX_GLOBALS), NUMBER(LUA_RIDX_LAST),
    NUMBER(LUA_REFNIL), NUMBER(LUA_NOREF),
    NUMBER(LUA_OK), NUMBER(LUA_YIELD), NUMBER(LUA_ERRRUN), NUMBER(LUA_ERRSYNTAX),
    NUMBER(LUA_ERRMEM), NUMBER(LUA_ERRERR), NUMBER(LUA_ERRFILE),
    NUMBER(LUA_TNONE), NUMBER(LUA_TNIL), NUMBER(LUA_TBOOLEAN), NUMBER(LUA_TLIGHTUSERDATA),
    NUMBER(LUA_TNUMBER), NUMBER(LUA_TSTRING), NUMBER(LUA_TTABLE), NUMBER(LUA_TFUNCTION),
    NUMBER(LUA_TUSERDATA), NUMBER(LUA_TTHREAD), NUMBER(LUA_NUMTYPES), NUMBER(LUA_NUMTAGS),
    NUMBER(LUA_OPADD), NUMBER(LUA_OPSUB), NUMBER(LUA_OPMUL), NUMBER(LUA_OPMOD), NUMBER(LUA_OPPOW),
    NUMBER(LUA_OPDIV), NUMBER(LUA_OPIDIV), NUMBER(LUA_OPBAND), NUMBER(LUA_OPBOR),
    NUMBER(LUA_OPBXOR), NUMBER(LUA_OPSHL), NUMBER(LUA_OPSHR), NUMBER(LUA_OPUNM), NUMBER(LUA_OPBNOT),
    NUMBER(LUA_OPEQ), NUMBER(LUA_OPLT), NUMBER(LUA_OPLE),
    NUMBER(LUA_GCSTOP), NUMBER(LUA_GCRESTART), NUMBER(LUA_GCCOLLECT), NUMBER(LUA_GCCOUNT),
    NUMBER(LUA_GCCOUNTB), NUMBER(LUA_GCSTEP), NUMBER(LUA_GCSETPAUSE), NUMBER(LUA_GCSETSTEPMUL),
    NUMBER(LUA_GCISRUNNING), NUMBER(LUA_GCGEN), NUMBER(LUA_GCINC),
    NUMBER(LUA_HOOKCALL), NUMBER(LUA_HOOKRET), NUMBER(LUA_HOOKLINE), NUMBER(LUA_HOOKCOUNT),
    NUMBER(LUA_HOOKTAILCALL), NUMBER(LUA_MASKCALL), NUMBER(LUA_MASKRET), NUMBER(LUA_MASKLINE),
    NUMBER(LUA_MASKCOUNT),
    NUMBER(LUA_VERSION_RELEASE_NUM / 100),
};

static const struct {
    const char *name, *value;
} texts[] = {
    TEXT(LUA_VERSION), TEXT(LUA_VERSION_MAJOR), TEXT(LUA_VERSION_MINOR), TEXT(LUA_VERSUFFIX),
    TEXT(&LUA_SIGNATURE[1]),
    TEXT(LUA_INTEGER_FMT), TEXT(LUA_INTEGER_FRMLEN), TEXT(LUA_NUMBER_FMT), TEXT(LUA_NUMBER_FRMLEN),
    TEXT(LUA_DIRSEP), TEXT(LUA_PATH_SEP), TEXT(LUA_PATH_MARK), TEXT(LUA_EXEC_DIR),
    TEXT(LUA_GNAME), TEXT(LUA_LOADED_TABLE), TEXT(LUA_PRELOAD_TABLE), TEXT(LUA_FILEHANDLE),
    TEXT(LUA_COLIBNAME), TEXT(LUA_DBLIBNAME), TEXT(LUA_IOLIBNAME), TEXT(LUA_MATHLIBNAME),
    TEXT(LUA_OSLIBNAME), TEXT(LUA_LOADLIBNAME), TEXT(LUA_STRLIBNAME), TEXT(LUA_TABLIBNAME),
    TEXT(LUA_UTF8LIBNAME),
};

int main(void) {
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        printf("%s = %lld\n", numbers[i].name, numbers[i].value);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        printf("%s = \"%s\"\n", texts[i].name, texts[i].value);
    printf("LUA_SIGNATURE starts with %d\n", LUA_SIGNATURE[0]);

    char memory[64];
    printf("extra space at %td\n", (char *)lua_getextraspace(memory + 32) - (memory + 32));

    SCALAR(lua_Integer);
    SCALAR(lua_Unsigned);
    SCALAR(lua_Number);
    SCALAR(lua_KContext);
    SCALAR(LUAI_UACINT);
    SCALAR(LUAI_UACNUMBER);

    TYPE(lua_Debug);
    FIELD(lua_Debug, event);
    FIELD(lua_Debug, name);
    FIELD(lua_Debug, namewhat);
    FIELD(lua_Debug, what);
    FIELD(lua_Debug, source);
    FIELD(lua_Debug, srclen);
    FIELD(lua_Debug, currentline);
    FIELD(lua_Debug, linedefined);
    FIELD(lua_Debug, lastlinedefined);
    FIELD(lua_Debug, nups);
    FIELD(lua_Debug, nparams);
    FIELD(lua_Debug, isvararg);
    FIELD(lua_Debug, istailcall);
    FIELD(lua_Debug, ftransfer);
    FIELD(lua_Debug, ntransfer);
    FIELD(lua_Debug, short_src);
    FIELD(lua_Debug, i_ci);

    TYPE(luaL_Buffer);
    FIELD(luaL_Buffer, b);
    FIELD(luaL_Buffer, size);
    FIELD(luaL_Buffer, n);
    FIELD(luaL_Buffer, L);
    FIELD(luaL_Buffer, init);
    FIELD(luaL_Buffer, init.b);

    TYPE(luaL_Reg);
    FIELD(luaL_Reg, name);
    FIELD(luaL_Reg, func);

    TYPE(luaL_Stream);
    FIELD(luaL_Stream, f);
    FIELD(luaL_Stream, closef);
    return 0;
}
