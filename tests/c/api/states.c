/* Making and closing states, extra space, warnings and panics. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

TEST(a_new_state_is_empty) {
    L = luaL_newstate();
    SHOW(lua_gettop(L));
    SHOW(lua_status(L));
    DO(lua_pushglobaltable(L));
    SHOW((lua_pushliteral(L, "text"), lua_getmetatable(L, -1)));
    DO(push(L, "1 + 1, print"));
    lua_Debug record;
    SHOW(lua_getstack(L, 0, &record));
    SHOW(lua_type(L, LUA_REGISTRYINDEX));
    DO(luaL_where(L, 0), luaL_traceback(L, L, NULL, 0));
    lua_close(L);
}

TEST(versions) {
    TRY(SHOW(lua_version(L)), SHOW(lua_version(NULL)), luaL_checkversion(L));
    TRY(luaL_checkversion_(L, 503, LUAL_NUMSIZES));
    TRY(luaL_checkversion_(L, LUA_VERSION_NUM, 4 * 16 + 4));
    TRY(SHOW(lua_setcstacklimit(L, 1000)));
}

static int ask_another_state(lua_State *L) {
    lua_State *other = luaL_newstate();
    luaL_openlibs(other);
    SHOW(luaL_dostring(other, "error(tostring(mine), 0)"));
    lua_pushstring(L, lua_tostring(other, -1));
    lua_close(other);
    return lua_error(L);
}

TEST(states_are_independent) {
    lua_register(L, "ask", ask_another_state);
    run(L, "mine = 1 show(pcall(ask))");
}

static void *work(void *state) {
    lua_register(state, "show", show_arguments);
    run(state, "local failures = 0\n"
               "for i = 1, 2000 do failures = failures + (pcall(error, {i}) and 0 or 1) end\n"
               "return failures");
    return NULL;
}

TEST(states_run_on_other_native_threads) {
    lua_State *states[3];
    pthread_t threads[COUNT(states)];
    for (int i = 0; i < COUNT(states); i++) {
        luaL_openlibs(states[i] = luaL_newstate());
        if (pthread_create(&threads[i], NULL, work, states[i]) != 0) abort();
    }
    for (int i = 0; i < COUNT(states); i++) {
        pthread_join(threads[i], NULL);
        show_stack("result", states[i]);
        lua_close(states[i]);
    }
}

TEST(closing_runs_slots_and_then_finalizers) {
    L = luaL_newstate();
    luaL_openlibs(L);
    lua_register(L, "show", show_arguments);
    run(L, "first = setmetatable({'first'}, {__gc = show})\n"
           "failing = setmetatable({}, {__gc = error})\n"
           "last = setmetatable({'last'}, {__gc = show})\n"
           "return setmetatable({'slot'}, {__close = show})");
    lua_toclose(L, 1);
    lua_close(lua_newthread(L));
}

static void **extra(lua_State *L) { return lua_getextraspace(L); }

TEST(extra_space_is_copied_from_the_main_thread) {
    *extra(L) = "engine";
    lua_State *thread = lua_newthread(L);
    SHOW((char *)*extra(thread));
    *extra(thread) = "actor";
    SHOW((char *)*extra(lua_newthread(thread)));
    push(L, "coroutine.create(print)");
    lua_gc(L, LUA_GCCOLLECT);
    SHOW((char *)*extra(lua_tothread(L, -1)));
    SHOW((char *)*extra(lua_tothread(L, 1)));
    SHOW((char *)*extra(L));
}

static void print_warning(void *data, const char *message, int continues) {
    printf("%s: '%s' %d\n", (const char *)data, message, continues);
}

static void join_warning(void *data, const char *message, int continues) {
    (void)data;
    printf(continues ? "%s" : "%s\n", message);
}

TEST(warnings) {
    lua_setwarnf(L, print_warning, "host");
    lua_warning(L, "in ", 1);
    lua_warning(lua_newthread(L), "pieces", 0);
    lua_warning(L, "@off", 0);
    run(L, "warn('from a script')");
    lua_setwarnf(L, join_warning, NULL);
    run(L, "warn('joined ', 1, ' by the host')\n"
           "setmetatable({}, {__gc = function() error('in a finalizer') end})");
    lua_gc(L, LUA_GCCOLLECT);
    lua_setwarnf(L, NULL, NULL);
    lua_warning(L, "unheard", 0);
    run(L, "warn('@on') warn('unheard')");
}

TEST(the_default_warning_function) {
    dup2(STDOUT_FILENO, STDERR_FILENO);
    lua_warning(L, "off at first", 0);
    lua_warning(L, "@on", 0);
    lua_warning(L, "two ", 1);
    lua_warning(L, "pieces", 0);
    lua_warning(L, "@unknown", 0);
    run(L, "warn('from a script') warn('@off')");
    lua_warning(L, "off again", 0);
}

static jmp_buf recovery;

static int escape(lua_State *L) {
    SHOW(lua_tostring(L, -1));
    longjmp(recovery, 1);
}

static void panic_with(const char *source) {
    lua_State *volatile L = luaL_newstate();
    luaL_openlibs(L);
    SHOW(lua_atpanic(L, escape) != NULL);
    SHOW(lua_atpanic(L, escape) == escape);
    if (setjmp(recovery) == 0) {
        if (source) run(L, source);
        else luaL_checkinteger(L, 1);
        puts("no panic");
    }
    lua_close(L);
}

TEST(a_panic_function_can_jump_out) {
    panic_with("error('unprotected')");
    panic_with("table.sort({1, 2}, function() error('nested', 0) end)");
    panic_with("return pcall(error)");
    panic_with(NULL);
}

TEST(the_default_panic_function_reports_and_aborts) {
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(STDOUT_FILENO, STDERR_FILENO);
        luaL_error(luaL_newstate(), "nobody catches this");
        _exit(0);
    }
    int status;
    waitpid(child, &status, 0);
    SHOW(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

TEST(output_macros) {
    dup2(STDOUT_FILENO, STDERR_FILENO);
    lua_writestring("written, and cut", 7);
    lua_writeline();
    lua_writestringerror("error: %s\n", "text");
    lua_assert(L != NULL);
}

TEST(an_error_in_a_finalizer_comes_in_pieces) {
    lua_setwarnf(L, print_warning, "host");
    run(L, "setmetatable({}, {__gc = function() error('failed', 0) end})");
    lua_gc(L, LUA_GCCOLLECT);
}
