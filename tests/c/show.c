/* Prints C and Lua values in a form that is the same on every run. */
#include "harness.h"

enum { MOST_ENTRIES = 12, DEEPEST_TABLE = 2, LONGEST_STRING = 600 };

static void write_value(FILE *out, lua_State *L, int index, int depth);

static void write_string(FILE *out, const char *bytes, size_t length) {
    if (length > LONGEST_STRING) {
        fprintf(out, "(%zu bytes)", length);
        return;
    }
    fputc('"', out);
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        if (byte == '\n') fputs("\\n", out);
        else if (byte < ' ' || byte > '~') fprintf(out, "\\x%02x", byte);
        else fputc(byte, out);
    }
    fputc('"', out);
}

static void write_float(FILE *out, double number) {
    char text[32] = "nan";
    if (number == number) snprintf(text, sizeof text, "%.17g", number);
    fprintf(out, strpbrk(text, ".en") ? "%s" : "%s.0", text);
}

static int alphabetically(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void write_table(FILE *out, lua_State *L, int index, int depth) {
    char *entries[MOST_ENTRIES];
    int count = 0;
    if (!lua_checkstack(L, 2)) abort();
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        if (count++ >= MOST_ENTRIES) continue;
        size_t size;
        FILE *entry = open_memstream(&entries[count - 1], &size);
        if (lua_type(L, -2) == LUA_TSTRING) fputs(lua_tostring(L, -2), entry);
        else write_value(entry, L, -2, depth);
        fputc('=', entry);
        write_value(entry, L, -1, depth);
        fclose(entry);
    }
    if (count > MOST_ENTRIES) {
        fputs("table", out);
    } else {
        qsort(entries, (size_t)count, sizeof *entries, alphabetically);
        fputc('{', out);
        for (int i = 0; i < count; i++) fprintf(out, i ? " %s" : "%s", entries[i]);
        fputc('}', out);
    }
    for (int i = 0; i < count && i < MOST_ENTRIES; i++) free(entries[i]);
}

static void write_value(FILE *out, lua_State *L, int index, int depth) {
    int type = lua_type(L, index);
    if (type == LUA_TBOOLEAN) {
        fputs(lua_toboolean(L, index) ? "true" : "false", out);
    } else if (lua_isinteger(L, index)) {
        fprintf(out, LUA_INTEGER_FMT, lua_tointeger(L, index));
    } else if (type == LUA_TNUMBER) {
        write_float(out, lua_tonumber(L, index));
    } else if (type == LUA_TSTRING) {
        write_string(out, lua_tostring(L, index), lua_rawlen(L, index));
    } else if (type == LUA_TTABLE && depth < DEEPEST_TABLE) {
        write_table(out, L, lua_absindex(L, index), depth + 1);
    } else {
        fputs(type == LUA_TLIGHTUSERDATA ? "pointer" : lua_typename(L, type), out);
    }
}

void print_value(lua_State *L, int index) { write_value(stdout, L, index, 0); }

void show_text(const char *label, const char *text) {
    printf("%s = ", label);
    if (text) write_string(stdout, text, strlen(text));
    puts(text ? "" : "NULL");
}

void show_float(const char *label, double number) {
    printf("%s = ", label);
    write_float(stdout, number);
    putchar('\n');
}

void show_integer(const char *label, long long integer) { printf("%s = %lld\n", label, integer); }

void show_pointer(const char *label, const void *pointer) {
    printf("%s = %s\n", label, pointer ? "a pointer" : "NULL");
}

void show_stack(const char *label, lua_State *L) {
    printf("%s: [", label);
    for (int index = 1; index <= lua_gettop(L); index++) {
        if (index > 1) fputs(", ", stdout);
        print_value(L, index);
    }
    puts("]");
}

int show_arguments(lua_State *L) {
    show_stack("show", L);
    return 0;
}
