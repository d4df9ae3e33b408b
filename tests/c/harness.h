/* Tests print what they see, and run.sh compares that with the `.expected` file beside them.
 *
 * A test's body is a C function, called in protected mode in a new state with every library open.
 * It prints nothing that the manual leaves open, such as addresses or the order of keys. */
#ifndef HARNESS_H
#define HARNESS_H

#define LUA_COMPAT_5_3
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Lua has this function from 5.4.6 on. */
#if defined(WITHOUT_CLOSETHREAD) || LUA_VERSION_RELEASE_NUM < 50406
#define lua_closethread(L, from) ((void)(from), lua_resetthread(L))
#endif

void add_test(const char *file, int line, const char *name, void (*body)(lua_State *));

#define TEST(name)                                                   \
    static void test_##name(lua_State *L);                           \
    __attribute__((constructor)) static void add_test_##name(void) { \
        add_test(__FILE__, __LINE__, #name, test_##name);            \
    }                                                                \
    static void test_##name(lua_State *L __attribute__((unused)))

/* Prints an expression and its value. Pointers other than strings show only whether they are NULL. */
#define SHOW(...)                                                                                  \
    _Generic((__VA_ARGS__), char *: show_text, const char *: show_text, double: show_float,        \
             void *: show_pointer, const void *: show_pointer, lua_State *: show_pointer,          \
             default: show_integer)(#__VA_ARGS__, (__VA_ARGS__))

/* Runs a statement, and prints it with the stack that it leaves. */
#define DO(...)                       \
    do {                              \
        __VA_ARGS__;                  \
        show_stack(#__VA_ARGS__, L);  \
    } while (0)

/* Like DO, for a statement that may raise an error. The test's body runs again from the top for
 * each TRY, with an empty stack and the other TRYs skipped. */
#define TRY(...)                          \
    do {                                  \
        if (begin_trial(#__VA_ARGS__)) {  \
            __VA_ARGS__;                  \
            show_stack("  leaves", L);    \
            return;                       \
        }                                 \
    } while (0)

bool begin_trial(const char *statement);

void show_text(const char *label, const char *text);
void show_float(const char *label, double number);
void show_integer(const char *label, long long integer);
void show_pointer(const char *label, const void *pointer);
void show_stack(const char *label, lua_State *L);

/* Prints a value without changing it or calling a metamethod. */
void print_value(lua_State *L, int index);

/* Runs a chunk named `test`, and leaves its results. It can call `show(...)` to print values. */
void run(lua_State *L, const char *source);

/* Pushes the values of a list of expressions. */
void push(lua_State *L, const char *expressions);

/* The global `show`, for states that a test makes itself. */
int show_arguments(lua_State *L);

/* Creates a file that holds `size` bytes, in the test's own working folder. */
void write_file(const char *path, const char *bytes, size_t size);

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

#endif
