/* Loading source and bytecode from readers, strings and files, and dumping it. */
#include "harness.h"

typedef struct {
    const char *bytes;
    size_t left, piece;
    char window[8];
} Source;

/* Reuses one window, which a reader may: a piece is valid only until the next call. */
static const char *read_piece(lua_State *L, void *data, size_t *size) {
    Source *source = data;
    lua_pushinteger(L, 1), lua_pop(L, 1);
    *size = source->left < source->piece ? source->left : source->piece;
    memcpy(source->window, source->bytes, *size);
    source->bytes += *size;
    source->left -= *size;
    return *size == 0 && source->piece == 1 ? NULL : source->window;
}

static int load_pieces(lua_State *L, const char *text, size_t piece, const char *name,
                       const char *mode) {
    Source source = {text, strlen(text), piece, ""};
    return lua_load(L, read_piece, &source, name, mode);
}

static const char *fail_to_read(lua_State *L, void *data, size_t *size) {
    *size = 0;
    luaL_error(L, "%s", (const char *)data);
    return NULL;
}

TEST(readers) {
    push(L, "'below'");
    TRY(SHOW(load_pieces(L, "return 'one at a time'", 1, "=a", NULL)), lua_call(L, 0, 1));
    TRY(SHOW(load_pieces(L, "return ...", 7, "=a", "t")), push(L, "1, 2"), lua_call(L, 2, 2));
    TRY(SHOW(load_pieces(L, "", 1, "=a", "bt")), lua_call(L, 0, 1));
    TRY(SHOW(load_pieces(L, "x = = 1", 3, NULL, NULL)));
    TRY(SHOW(load_pieces(L, "return 1", 3, "=a", "b")));
    TRY(SHOW(lua_load(L, fail_to_read, "disc scratched", "=a", NULL)));
}

TEST(strings) {
    TRY(SHOW(luaL_loadstring(L, "return 1 + 1")), lua_call(L, 0, 1));
    TRY(SHOW(luaL_loadstring(L, "return 1 +")));
    TRY(SHOW(luaL_loadstring(L, "first line\nsecond line")));
    TRY(SHOW(luaL_loadstring(L, "#!shebang")));
    TRY(SHOW(luaL_loadbuffer(L, "return 12345", 9, "=cut")), lua_call(L, 0, 1));
    TRY(SHOW(luaL_loadbuffer(L, "return '\0'", 10, "=nul")), lua_call(L, 0, 1));
    TRY(SHOW(luaL_loadbuffer(L, NULL, 0, "=empty")));
    TRY(SHOW(luaL_loadbuffer(L, "\n\nbreak", 7, "@levels/one.lua")));
    TRY(SHOW(luaL_loadbufferx(L, "return", 6, "=mode", "b")));
    TRY(SHOW(luaL_loadbufferx(L, "\033", 1, "=mode", "t")));
    TRY(SHOW(luaL_loadbufferx(L, "\033junk", 5, "=junk", "b")), lua_pop(L, 1));
    TRY(SHOW(luaL_dostring(L, "return 1, nil, 3")));
    TRY(SHOW(luaL_dostring(L, "error('at run time')")));
    TRY(SHOW(luaL_dostring(L, "end")));
}

TEST(the_first_upvalue_is_the_environment) {
    luaL_loadstring(L, "x = 1 return y");
    SHOW(lua_getupvalue(L, 1, 1));
    lua_pushglobaltable(L);
    SHOW(lua_rawequal(L, -1, -2));
    lua_settop(L, 1);
    push(L, "{y = 'private'}");
    lua_pushvalue(L, -1);
    SHOW(lua_setupvalue(L, 1, 1));
    DO(lua_insert(L, 1), lua_call(L, 0, 1), lua_getglobal(L, "x"));
}

#define WRITE(path, literal) write_file(path, literal, sizeof(literal) - 1)

TEST(files) {
    WRITE("plain.lua", "return 'plain', ...");
    WRITE("marked.lua", "\xEF\xBB\xBF#!/usr/bin/env lua\nerror('on line two')");
    WRITE("comment.lua", "# no line break");
    WRITE("broken.lua", "\nlocal 1");
    TRY(SHOW(luaL_loadfile(L, "plain.lua")), push(L, "1"), lua_call(L, 1, LUA_MULTRET));
    TRY(SHOW(luaL_loadfilex(L, "plain.lua", "b")));
    TRY(SHOW(luaL_loadfile(L, "broken.lua")));
    TRY(SHOW(luaL_loadfile(L, "absent.lua")));
    TRY(SHOW(luaL_loadfile(L, ".")), SHOW(strncmp(lua_tostring(L, 1), "cannot read .", 13)),
        lua_pop(L, 1));
    TRY(SHOW(luaL_loadfile(L, NULL)));
    TRY(SHOW(luaL_dofile(L, "plain.lua")));
    TRY(SHOW(luaL_dofile(L, "marked.lua")));
    TRY(SHOW(luaL_dofile(L, "comment.lua")));
    TRY(SHOW(luaL_dofile(L, "absent.lua")));
}

typedef struct {
    char bytes[4096];
    size_t size;
} Dump;

static int append(lua_State *L, const void *bytes, size_t size, void *data) {
    Dump *dump = data;
    if (size > sizeof dump->bytes - dump->size) return luaL_error(L, "the dump is too large");
    memcpy(dump->bytes + dump->size, bytes, size);
    dump->size += size;
    return 0;
}

TEST(dumping) {
    Dump full = {0}, stripped = {0};
    run(L, "local first, second = 1, 2\n"
           "return function(n)\n if n then return type(n) end\n return first, second.x\nend");
    lua_dump(L, append, &full, 0);
    lua_dump(L, append, &stripped, 1);
    write_file("dumped", full.bytes, full.size);
    TRY(SHOW(full.bytes[0] == LUA_SIGNATURE[0] && stripped.size < full.size));
    TRY(SHOW(lua_dump(L, append, &stripped, 1)));
    TRY(SHOW(luaL_loadbufferx(L, full.bytes, full.size, "=x", "b")), push(L, "1"), lua_call(L, 1, 1));
    TRY(luaL_loadbuffer(L, full.bytes, full.size, "=x"), lua_call(L, 0, 0));
    TRY(luaL_loadbuffer(L, stripped.bytes, stripped.size, "=x"), push(L, "1"), lua_call(L, 1, 1));
    TRY(SHOW(lua_load(L, read_piece, &(Source){full.bytes, full.size, 3, ""}, "=x", NULL)));
    TRY(SHOW(luaL_loadbufferx(L, full.bytes, full.size, "=x", "t")));
    TRY(SHOW(luaL_loadbuffer(L, full.bytes, full.size - 1, "=x")), lua_pop(L, 1));
    TRY(SHOW(luaL_loadfilex(L, "dumped", "b")));
    TRY(SHOW(luaL_loadfilex(L, "dumped", "t")));
    TRY(run(L, "return loadfile('dumped')({})"));
    TRY(full.size = sizeof full.bytes, lua_dump(L, append, &full, 0));
}

static int refuse(lua_State *L, const void *bytes, size_t size, void *calls) {
    (void)L, (void)bytes, (void)size;
    ++*(int *)calls;
    return 42;
}

TEST(dumps_that_fail) {
    int calls = 0;
    push(L, "{}, print, function() end");
    for (; lua_gettop(L) > 0; lua_pop(L, 1)) SHOW(lua_dump(L, refuse, &calls, 0));
    SHOW(calls);
}

/* Starts the buffer only now, because the function must be on top when lua_dump is called. */
static int add_to_buffer(lua_State *L, const void *bytes, size_t size, void *data) {
    luaL_Buffer *buffer = data;
    if (!buffer->L) luaL_buffinit(L, buffer);
    luaL_addlstring(buffer, bytes, size);
    return 0;
}

TEST(a_writer_may_use_the_stack) {
    luaL_Buffer buffer = {0};
    push(L, "load('return #\"' .. ('x'):rep(5000) .. '\"')");
    SHOW(lua_dump(L, add_to_buffer, &buffer, 0));
    luaL_pushresult(&buffer);
    SHOW(luaL_loadbuffer(L, lua_tostring(L, 2), lua_rawlen(L, 2), "=x"));
    DO(lua_remove(L, 2), lua_call(L, 0, 1));
}
