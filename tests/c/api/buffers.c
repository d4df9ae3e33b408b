/* String buffers, whose macros are compiled into the caller, and luaL_gsub. */
#include "harness.h"

TEST(adding) {
    luaL_Buffer buffer;
    push(L, "'below'");
    luaL_buffinit(L, &buffer);
    DO(luaL_pushresult(&buffer));
    luaL_buffinit(L, &buffer);
    luaL_addchar(&buffer, '<');
    luaL_addstring(&buffer, "text");
    luaL_addstring(&buffer, "");
    luaL_addlstring(&buffer, "a\0b", 3);
    luaL_addlstring(&buffer, NULL, 0);
    push(L, "2.5"), luaL_addvalue(&buffer);
    push(L, "'value'"), luaL_addvalue(&buffer);
    luaL_addgsub(&buffer, "a.b.c", ".", "::");
    SHOW(luaL_bufflen(&buffer));
    luaL_buffsub(&buffer, 1 + 2);
    luaL_buffaddr(&buffer)[0] = '[';
    DO(luaL_pushresult(&buffer));
}

TEST(writing_in_place) {
    luaL_Buffer buffer;
    memcpy(luaL_buffinitsize(L, &buffer, 10), "0123456789", 10);
    DO(luaL_pushresultsize(&buffer, 4));
    memset(luaL_buffinitsize(L, &buffer, 100000), 'x', 100000);
    DO(luaL_pushresultsize(&buffer, 100000));
    luaL_buffinit(L, &buffer);
    for (int i = 0; i < 3; i++) {
        memset(luaL_prepbuffer(&buffer), 'a' + i, LUAL_BUFFERSIZE);
        luaL_addsize(&buffer, 2);
    }
    char *space = luaL_prepbuffsize(&buffer, 5000);
    SHOW(space == luaL_buffaddr(&buffer) + 6 && space == luaL_prepbuffsize(&buffer, 0));
    memset(space, '!', 5000);
    DO(luaL_pushresultsize(&buffer, 1));
}

static char letter(size_t position) { return (char)('a' + position % 23); }

static void add_letter(lua_State *L, luaL_Buffer *buffer, int way) {
    char text[2] = {letter(luaL_bufflen(buffer))};
    if (way == 0) luaL_addchar(buffer, *text);
    if (way == 1) luaL_addstring(buffer, text);
    if (way == 2) lua_pushstring(L, text), luaL_addvalue(buffer);
}

TEST(growing_past_the_inline_space) {
    const size_t sizes[] = {LUAL_BUFFERSIZE - 1, LUAL_BUFFERSIZE, LUAL_BUFFERSIZE + 1, 20000};
    for (int way = 0; way < 3; way++) {
        for (int i = 0; i < COUNT(sizes); i++) {
            luaL_Buffer buffer;
            luaL_buffinit(L, &buffer);
            while (luaL_bufflen(&buffer) < sizes[i]) {
                add_letter(L, &buffer, way);
                if (luaL_bufflen(&buffer) % 4096 == 0) lua_gc(L, LUA_GCCOLLECT);
            }
            luaL_pushresult(&buffer);
            size_t right = 0;
            for (const char *text = lua_tostring(L, -1); text[right] == letter(right);) right++;
            printf("%zu right", right);
            show_stack("", L);
            lua_pop(L, 1);
        }
    }
}

TEST(one_buffer_inside_another) {
    luaL_Buffer outer, inner;
    luaL_buffinit(L, &outer);
    for (int i = 0; i < 5; i++) {
        luaL_buffinit(L, &inner);
        push(L, "('x'):rep(3000), collectgarbage()"), lua_pop(L, 1), luaL_addvalue(&inner);
        luaL_addchar(&inner, (char)('0' + i));
        luaL_pushresult(&inner);
        luaL_addvalue(&outer);
    }
    DO(luaL_pushresult(&outer));
    DO(luaL_gsub(L, lua_tostring(L, 1), "x", ""));
}

TEST(an_error_releases_the_buffer) {
    luaL_Buffer buffer;
    luaL_buffinitsize(L, &buffer, 100000);
    TRY(luaL_error(L, "abandoned"));
    TRY(luaL_addchar(&buffer, 'x'), luaL_prepbuffsize(&buffer, SIZE_MAX));
}

TEST(replacing) {
    TRY(SHOW(luaL_gsub(L, "engine.core.rect", ".", "/")));
    TRY(luaL_gsub(L, "aaaaa", "aa", "a"));
    TRY(luaL_gsub(L, "?;?", "?", "??%1"));
    TRY(luaL_gsub(L, "short", "much longer", ""));
    TRY(luaL_gsub(L, "", "x", "y"));
}
