/* Runs the tests of one source file, each in a process of its own so that a crash hides no other. */
#include "harness.h"

#include <sys/wait.h>
#include <unistd.h>

enum { MOST_TESTS = 512, SECONDS_PER_TEST = 120 };

typedef struct {
    const char *file, *name;
    int line;
    void (*body)(lua_State *);
} Test;

static Test tests[MOST_TESTS];
static int test_count;

static int trials_passed, trial_wanted;
static bool trial_began;

void add_test(const char *file, int line, const char *name, void (*body)(lua_State *)) {
    if (test_count == MOST_TESTS) abort();
    tests[test_count++] = (Test){file, name, line, body};
}

bool begin_trial(const char *statement) {
    if (trials_passed++ != trial_wanted) return false;
    puts(statement);
    return trial_began = true;
}

void run(lua_State *L, const char *source) {
    if (luaL_loadbuffer(L, source, strlen(source), "=test") != LUA_OK) lua_error(L);
    lua_call(L, 0, LUA_MULTRET);
}

void push(lua_State *L, const char *expressions) {
    char source[2048];
    if (snprintf(source, sizeof source, "return %s", expressions) >= (int)sizeof source) abort();
    run(L, source);
}

void write_file(const char *path, const char *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0) abort();
}

static int call_body(lua_State *L) {
    const Test *test = lua_touserdata(L, 1);
    lua_settop(L, 0);
    test->body(L);
    return 0;
}

/* Returns false after an error that no TRY announced. */
static bool run_test(Test *test) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    lua_register(L, "show", show_arguments);
    int status;
    do {
        trials_passed = 0;
        trial_began = false;
        lua_pushcfunction(L, call_body);
        lua_pushlightuserdata(L, test);
        status = lua_pcall(L, 1, 0, 0);
        if (status != LUA_OK) {
            printf("  raises %d: ", status);
            print_value(L, -1);
            putchar('\n');
        }
        lua_settop(L, 0);
        trial_wanted++;
    } while (trial_began);
    lua_close(L);
    return status == LUA_OK;
}

static bool run_in_child(Test *test) {
    printf("== %s\n", test->name);
    pid_t child = fork();
    if (child == 0) {
        alarm(SECONDS_PER_TEST);
        exit(run_test(test) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = -1;
    if (child > 0) waitpid(child, &status, 0);
    if (status != 0) printf("\nFAILED with wait status %d\n", status);
    return status == 0;
}

/* Valgrind translates code as it first runs. Children inherit what the parent has translated. */
static void warm_up(void) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    run(L, "local t = {pcall(error, 'x')} for i = 1, 9 do t[i] = function() return i .. '' end end");
    lua_gc(L, LUA_GCCOLLECT);
    lua_close(L);
}

static int by_line(const void *left, const void *right) {
    return ((const Test *)left)->line - ((const Test *)right)->line;
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fprintf(stderr, "usage: %s FOLDER/FILE.c [TEST]\n", argv[0]);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    qsort(tests, (size_t)test_count, sizeof *tests, by_line);
    warm_up();
    int ran = 0, failed = 0;
    for (Test *test = tests; test < tests + test_count; test++) {
        if (strcmp(test->file, argv[1]) != 0 || (argc == 3 && strcmp(test->name, argv[2]) != 0))
            continue;
        ran++;
        failed += !run_in_child(test);
    }
    if (ran == 0) fprintf(stderr, "no such test\n");
    return ran == 0 || failed > 0;
}
