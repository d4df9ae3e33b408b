/* Opening libraries, registering modules, and files shared between C and `io`. */
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

static const struct {
    const char *name;
    lua_CFunction open;
    const char *use;
} libraries[] = {
    {LUA_GNAME, luaopen_base, "select('#', 1, 2), _VERSION"},
    {LUA_COLIBNAME, luaopen_coroutine, "coroutine.wrap(coroutine.yield)(1)"},
    {LUA_DBLIBNAME, luaopen_debug, "debug.getinfo(1, 'l').currentline"},
    {LUA_IOLIBNAME, luaopen_io, "io.type(io.stdin)"},
    {LUA_MATHLIBNAME, luaopen_math, "math.max(1, 2), math.random(1)"},
    {LUA_OSLIBNAME, luaopen_os, "os.date('!%Y', 0)"},
    {LUA_LOADLIBNAME, luaopen_package, "require('package') == package"},
    {LUA_STRLIBNAME, luaopen_string, "('a'):rep(3), '1' + 1"},
    {LUA_TABLIBNAME, luaopen_table, "table.concat({1, 2}, '+')"},
    {LUA_UTF8LIBNAME, luaopen_utf8, "utf8.char(233)"},
};

static void show_open_libraries(lua_State *L) {
    for (int i = 0; i < COUNT(libraries); i++, lua_pop(L, 1))
        if (lua_getglobal(L, libraries[i].name) != LUA_TNIL) printf("%s ", libraries[i].name);
    puts("open");
}

TEST(each_library_alone) {
    show_open_libraries(L);
    for (int i = 0; i < COUNT(libraries); i++) {
        L = luaL_newstate();
        luaL_requiref(L, libraries[i].name, libraries[i].open, 1);
        SHOW(lua_gettop(L) == 1 && lua_istable(L, 1));
        lua_pop(L, 1);
        show_open_libraries(L);
        push(L, libraries[i].use);
        show_stack(libraries[i].use, L);
        lua_close(L);
    }
}

TEST(an_opener_sets_no_global) {
    L = luaL_newstate();
    luaL_requiref(L, "maths", luaopen_math, 0);
    lua_pushcfunction(L, luaopen_table);
    lua_call(L, 0, 1);
    SHOW(luaopen_utf8(L));
    SHOW(lua_getfield(L, 1, "floor"));
    SHOW(lua_getfield(L, 2, "insert"));
    SHOW(lua_getfield(L, -3, "char"));
    show_open_libraries(L);
    luaL_openlibs(L);
    show_open_libraries(L);
    lua_close(L);
}

static int remember(lua_State *L) {
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_pushvalue(L, 1);
    lua_rawseti(L, lua_upvalueindex(1), 1);
    lua_pushvalue(L, 1);
    lua_replace(L, lua_upvalueindex(2));
    return 2;
}

static const luaL_Reg functions[] = {
    {"first", remember}, {"placeholder", NULL}, {"second", remember}, {NULL, NULL}};

TEST(lists_of_functions) {
    DO(luaL_newlib(L, functions), luaL_newlibtable(L, functions));
    DO(push(L, "{}, 'own'"), luaL_setfuncs(L, functions, 2));
    lua_setglobal(L, "module");
    run(L, "show(module.first(1)) show(module.second(2)) show(module.first(3))");
}

static int open_module(lua_State *L) {
    show_stack("opening", L);
    if (strcmp(lua_tostring(L, 1), "broken") == 0) return luaL_error(L, "cannot open");
    if (strcmp(lua_tostring(L, 1), "silent") == 0) return 0;
    push(L, "{'module'}");
    return 1;
}

TEST(requiring_from_c) {
    TRY(luaL_requiref(L, "core.rect", open_module, 0), push(L, "_G['core.rect'], require 'core.rect'"));
    TRY(luaL_requiref(L, "core.rect", open_module, 1), push(L, "_G['core.rect']"));
    TRY(run(L, "package.loaded.stale = false"), luaL_requiref(L, "stale", open_module, 0));
    TRY(luaL_requiref(L, "silent", open_module, 1), push(L, "package.loaded.silent"));
    TRY(luaL_requiref(L, "broken", open_module, 1));
    TRY(luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE), lua_pushcfunction(L, open_module),
        lua_setfield(L, 1, "lazy"), lua_pop(L, 1), push(L, "require 'lazy'"));
}

TEST(results_of_system_calls) {
    TRY(SHOW(luaL_fileresult(L, 1, "unused")));
    TRY(errno = ENOENT, SHOW(luaL_fileresult(L, 0, "save.dat")));
    TRY(errno = EACCES, SHOW(luaL_fileresult(L, 0, NULL)));
    TRY(errno = 0, SHOW(luaL_execresult(L, 0)));
    TRY(errno = 0, SHOW(luaL_execresult(L, 3 << 8)));
    TRY(errno = 0, SHOW(luaL_execresult(L, 9)));
    TRY(errno = ENOMEM, SHOW(luaL_execresult(L, -1)));
    TRY(luaL_pushfail(L));
}

static int close_stream(lua_State *L) {
    luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
    printf("closing, marked as closed: %d\n", stream->closef == NULL);
    return luaL_fileresult(L, fclose(stream->f) == 0, NULL);
}

static int open_stream(lua_State *L) {
    luaL_Stream *stream = lua_newuserdatauv(L, sizeof *stream + 16, 0);
    stream->closef = NULL;
    luaL_setmetatable(L, LUA_FILEHANDLE);
    stream->f = fopen(luaL_checkstring(L, 1), luaL_checkstring(L, 2));
    if (stream->f) stream->closef = close_stream;
    return 1;
}

TEST(io_uses_a_stream_of_the_host) {
    lua_register(L, "open", open_stream);
    write_file("input", "one\n2.5 three\nfour\n", 19);
    TRY(run(L, "local file = open('input', 'r')\n"
               "show(io.type(file), file:read('l', 'n', 3))\n"
               "show(file:seek('set', 4)) for line in file:lines() do show(line) end\n"
               "show(file:close()) show(io.type(file), tostring(file), pcall(file.read, file))"));
    TRY(run(L, "local file <close> = open('output', 'w')\n"
               "file:write('text ', 1):flush()\n"
               "return io.open('output'):read('a')"));
    TRY(run(L, "io.input(open('input', 'r')) show(io.read()) io.input():close()"));
    TRY(run(L, "open('input', 'r')"), lua_gc(L, LUA_GCCOLLECT));
    TRY(run(L, "return io.type(open('absent', 'r'))"));
}

TEST(the_host_uses_a_file_of_io) {
    run(L, "file = io.open('shared', 'w+') file:write('script, ') return file, io.stdout");
    luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
    fputs("host, ", stream->f);
    run(L, "file:write('script\\nsecond\\nthird\\n') file:seek('set') show(file:read())");
    char line[16];
    SHOW(fgets(line, sizeof line, stream->f));
    run(L, "show(file:read())");
    SHOW(stream->closef != NULL);
    run(L, "file:close()");
    SHOW(stream->closef != NULL);
    SHOW(((luaL_Stream *)luaL_checkudata(L, 2, LUA_FILEHANDLE))->f == stdout);
}

TEST(script_and_host_output_keep_their_order) {
    fputs("host, ", stdout);
    run(L, "io.write('script, ') show() print('script') io.write('unfinished, ')");
    puts("host");
}

TEST(os_exit_ends_the_process) {
    const char *scripts[] = {"pcall(os.exit, 3)", "kept = setmetatable({}, {__gc = show}) os.exit(4, true)"};
    for (int i = 0; i < COUNT(scripts); i++) {
        pid_t child = fork();
        if (child == 0) {
            SHOW(luaL_dostring(L, scripts[i]));
            _exit(0);
        }
        int status;
        waitpid(child, &status, 0);
        SHOW(WEXITSTATUS(status));
    }
}

TEST(the_base_library_names_the_globals_itself) {
    L = luaL_newstate();
    luaL_requiref(L, "base", luaopen_base, 1);
    DO(lua_settop(L, 0), push(L, "_G == _ENV, base == _G, _VERSION"));
    lua_close(L);
}

static void try_new_globals(lua_State *L) {
    run(L, "return name, load('return name')()");
    luaL_requiref(L, "strings", luaopen_string, 1);
    run(L, "return strings ~= nil");
    lua_remove(L, -2);
}

TEST(the_globals_are_what_the_registry_holds) {
    L = luaL_newstate();
    luaL_openlibs(L);
    push(L, "{load = load, name = 'seti'}");
    DO(lua_seti(L, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS), try_new_globals(L));
    lua_settop(L, 0);
    lua_pushvalue(L, LUA_REGISTRYINDEX);
    push(L, "2, {load = load, name = 'rawset'}");
    DO(lua_rawset(L, 1), lua_settop(L, 0), try_new_globals(L));
    lua_settop(L, 0);
    push(L, "function(registry) registry[2] = {load = load, name = 'script'} end");
    lua_pushvalue(L, LUA_REGISTRYINDEX);
    DO(lua_call(L, 1, 0), try_new_globals(L));
    lua_close(L);
}
