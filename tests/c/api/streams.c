/* Files that scripts and C code use in turn. */
#include <errno.h>
#include <signal.h>
#include <sys/time.h>

#include "harness.h"

static luaL_Stream *stream(lua_State *L) { return luaL_checkudata(L, 1, LUA_FILEHANDLE); }

static int read_line(lua_State *L) {
    char line[64];
    lua_pushstring(L, fgets(line, sizeof line, stream(L)->f));
    return 1;
}

static int write_text(lua_State *L) {
    fputs(luaL_checkstring(L, 2), stream(L)->f);
    return 0;
}

static int position(lua_State *L) {
    lua_pushinteger(L, ftell(stream(L)->f));
    return 1;
}

static int is_closed(lua_State *L) {
    lua_pushboolean(L, stream(L)->closef == NULL);
    return 1;
}

static int close_by_hand(lua_State *L) {
    lua_CFunction closer = stream(L)->closef;
    stream(L)->closef = NULL;
    return closer(L);
}

static int redirect(lua_State *L) {
    stream(L)->f = fopen(luaL_checkstring(L, 2), "w");
    return 0;
}

static int close_own(lua_State *L) {
    puts("closed by C");
    return luaL_fileresult(L, fclose(stream(L)->f) == 0, NULL);
}

static int open_own(lua_State *L) {
    luaL_Stream *own = lua_newuserdatauv(L, sizeof *own, 0);
    own->closef = NULL;
    luaL_setmetatable(L, LUA_FILEHANDLE);
    own->f = fopen(luaL_checkstring(L, 1), luaL_checkstring(L, 2));
    own->closef = close_own;
    return 1;
}

static void prepare(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"read_line", read_line}, {"write_text", write_text},       {"position", position}, {"is_closed", is_closed},
        {"redirect", redirect},   {"close_by_hand", close_by_hand}, {"open_own", open_own}, {NULL, NULL},
    };
    lua_pushglobaltable(L);
    luaL_setfuncs(L, functions, 0);
    lua_pop(L, 1);
    write_file("lines", "12 one\ntwo\nthree\nfour\n", 22);
}

TEST(reading_in_turn) {
    prepare(L);
    run(L, "for _, file in ipairs {io.open 'lines', io.popen 'cat lines', (open_own('lines', 'r'))} do\n"
           "  show(file:read 'n', read_line(file), file:read(0), file:read(1), read_line(file))\n"
           "  show(file:lines()(), read_line(file), file:read 'a', file:read(0), read_line(file))\n"
           "  show(file:write 'refused')\n"
           "  show(file:close())\n"
           "  show(is_closed(file), io.type(file), pcall(file.read, file))\n"
           "end");
}

TEST(writing_in_turn) {
    prepare(L);
    run(L, "for _, mode in ipairs {'w', 'a', 'r+', 'w+', 'a+'} do\n"
           "  local file = io.open('lines', mode)\n"
           "  file:write('script', 1) write_text(file, ' C ') file:write(2.5)\n"
           "  show(mode, position(file), file:seek(), file:seek 'set', read_line(file))\n"
           "  show(file:read(1))\n"
           "  show(close_by_hand(file), io.type(file), io.open 'lines':read 'a')\n"
           "end");
}

TEST(files_of_c_as_the_default_ones) {
    prepare(L);
    run(L, "io.output(open_own('out', 'w')) io.write('written') show(io.close())\n"
           "io.input(open_own('out', 'r')) for line in io.lines() do show(line) end\n"
           "do local file <close> = open_own('out', 'r') end\n"
           "io.input(io.stdin) collectgarbage()");
}

TEST(print_does_not_follow_a_redirected_file) {
    prepare(L);
    run(L, "redirect(io.stdout, 'log')\n"
           "io.write('to the log') io.stdout:flush() print('to standard output')\n"
           "show(io.open 'log':read 'a')");
}

TEST(print_follows_the_standard_output_of_c) {
    FILE *original = stdout;
    stdout = fopen("captured", "w");
    run(L, "print('captured') io.write('not captured\\n')");
    stdout = original;
    run(L, "show(io.open 'captured':read 'a')");
}

TEST(a_file_is_its_stream) {
    push(L, "io.tmpfile(), io.stdin, io.stdout, io.stderr");
    SHOW(lua_topointer(L, 1) == lua_touserdata(L, 1));
    SHOW(lua_rawlen(L, 1) == sizeof(luaL_Stream));
    FILE *standard[] = {stdin, stdout, stderr};
    for (int i = 0; i < COUNT(standard); i++) SHOW(((luaL_Stream *)lua_touserdata(L, i + 2))->f == standard[i]);
}

static void tick(int signal) { (void)signal; }

TEST(an_interrupted_write_sends_no_byte_twice) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    run(L, "local pipe = io.popen('sleep 0.3; cat >received', 'w')\n"
           "pipe:write(('x'):rep(200000))\n"
           "pipe:close()");
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    run(L, "show(io.open 'received':seek 'end' <= 200000)");
}
