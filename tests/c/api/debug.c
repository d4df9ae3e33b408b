/* Information about functions and calls, locals, upvalues and tracebacks. */
#include "harness.h"

static void print_source(const lua_Debug *record) {
    printf("%s %s (%zu bytes), lines %d to %d, %d upvalues, %d parameters, vararg %d\n",
           record->what, record->short_src, record->srclen, record->linedefined,
           record->lastlinedefined, record->nups, record->nparams, record->isvararg);
}

static int walk(lua_State *L) {
    lua_Debug record;
    for (int level = 0; lua_getstack(L, level, &record); level++) {
        lua_getinfo(L, "nSlut", &record);
        printf("%d: '%s' %s, line %d, tail call %d, ", level, record.namewhat,
               record.name ? record.name : "NULL", record.currentline, record.istailcall != 0);
        print_source(&record);
    }
    return 0;
}

TEST(levels) {
    lua_Debug record;
    SHOW(lua_getstack(L, -1, &record));
    SHOW(lua_getstack(L, 0, &record));
    SHOW(lua_getstack(L, 1, &record));
    SHOW(lua_getstack(lua_newthread(L), 0, &record));
    lua_register(L, "walk", walk);
    run(L, "local object = {}\n"
           "function object:method(a, ...)\n"
           "  walk()\n"
           "end\n"
           "function object.field() object:method() end\n"
           "local function replaced() object.field() end\n"
           "local function tail() return replaced() end\n"
           "local meta = setmetatable({}, {__add = function() tail() end})\n"
           "local function outer() return (meta + 1) end\n"
           "for _ in function() pcall(function() outer() end) end do end\n"
           "coroutine.wrap(function() local alias = walk alias() end)()");
}

TEST(functions) {
    lua_Debug record;
    push(L, "print,\nfunction(a, b)\n  return print\nend,\nload('return 1'),\n"
            "load('', '@' .. ('folder/'):rep(20) .. 'file.lua'), load('', '=' .. ('n'):rep(99)),\n"
            "load('return 1,\\n2'), load(string.dump(function(...) end, true))");
    push(L, "1, 2");
    lua_pushcclosure(L, walk, 2);
    while (lua_gettop(L) > 0) {
        lua_getinfo(L, ">Sunlt", &record);
        print_source(&record);
        printf("  line %d, '%s' %d, tail call %d, ", record.currentline, record.namewhat,
               record.name != NULL, record.istailcall);
        show_text("source", record.source);
    }
}

TEST(options_that_push) {
    lua_Debug record;
    push(L, "function(a)\n  local b = a + 1\n\n  return b\nend");
    TRY(SHOW(lua_getinfo(L, ">f", &record)));
    TRY(SHOW(lua_getinfo(L, ">Lf", &record)), lua_pushnil(L), lua_rawseti(L, -2, 5));
    TRY(push(L, "print"), SHOW(lua_getinfo(L, ">L", &record)));
    TRY(SHOW(lua_getinfo(L, ">", &record)));
    TRY(SHOW(lua_getinfo(L, ">X", &record)));
    TRY(lua_getstack(L, 0, &record), SHOW(lua_getinfo(L, "fL", &record)), SHOW(lua_iscfunction(L, 2)));
    TRY(lua_getstack(L, 0, &record), SHOW(lua_getinfo(L, "lz", &record)));
    TRY(lua_getstack(L, 0, &record), lua_getinfo(L, "r", &record), SHOW(record.ntransfer));
}

TEST(fields_not_asked_for_are_left_alone) {
    lua_Debug record = {.currentline = 77, .name = "mine", .nups = 9};
    push(L, "print");
    lua_getinfo(L, ">S", &record);
    printf("%d %s %d %s\n", record.currentline, record.name, record.nups, record.what);
}

static void print_locals(lua_State *L, const lua_Debug *record, int step) {
    const char *name;
    for (int number = step; (name = lua_getlocal(L, record, number)); number += step) {
        bool temporary = strcmp(name, "(temporary)") == 0;
        /* What a loop keeps for itself is up to the implementation. */
        if (strcmp(name, "(for state)") == 0) printf("%d %s\n", number, name);
        else if (!temporary) printf("%d %s = ", number, name), print_value(L, -1), putchar('\n');
        lua_pop(L, 1);
    }
}

static int inspect(lua_State *L) {
    lua_Debug record;
    lua_getstack(L, 1, &record);
    print_locals(L, &record, 1);
    print_locals(L, &record, -1);
    SHOW(lua_getlocal(L, &record, 0));
    SHOW(lua_getlocal(L, &record, 100));
    lua_getstack(L, 0, &record);
    SHOW(lua_getlocal(L, &record, 1));
    show_stack("own stack", L);
    return 0;
}

TEST(reading_locals) {
    lua_register(L, "inspect", inspect);
    run(L, "local function f(first, ...)\n"
           "  do local gone = 1 end\n"
           "  local second, third = {first}, 3\n"
           "  for index = 1, 1 do inspect('argument') end\n"
           "  local later\n"
           "end\n"
           "f('a', 'b', nil)");
}

TEST(parameter_names) {
    push(L, "function(a, b, ...) local c end");
    for (int number = 0; number <= 3; number++) SHOW(lua_getlocal(L, NULL, number));
    push(L, "print");
    SHOW(lua_getlocal(L, NULL, 1));
    SHOW(lua_gettop(L));
}

static int assign(lua_State *L) {
    lua_Debug record;
    lua_getstack(L, 1, &record);
    SHOW(lua_setlocal(L, &record, (int)lua_tointeger(L, 1)));
    SHOW(lua_gettop(L));
    return 0;
}

TEST(writing_locals) {
    lua_register(L, "assign", assign);
    run(L, "local function f(a, ...)\n"
           "  local b = a\n"
           "  local function get() return b end\n"
           "  assign(1, 'A') assign(2, {'B'}) assign(-1, 'V') assign(-2, 0) assign(100, 0)\n"
           "  show(a, get(), ...)\n"
           "end\n"
           "f(1, 2)");
}

TEST(locals_of_a_suspended_thread) {
    run(L, "thread = coroutine.wrap(function(health)\n"
           "  coroutine.yield(coroutine.running())\n"
           "  return health\n"
           "end)\n"
           "return (thread(10))");
    lua_State *thread = lua_tothread(L, 1);
    lua_Debug record;
    SHOW(lua_getstack(thread, 1, &record));
    lua_getinfo(thread, "l", &record);
    SHOW(record.currentline);
    print_locals(thread, &record, 1);
    lua_pushinteger(thread, 99);
    SHOW(lua_setlocal(thread, &record, 1));
    DO(push(L, "thread()"));
}

TEST(upvalues) {
    run(L, "local a, b = 'a', 'b' return function() return a, b end");
    push(L, "'c'");
    lua_pushcclosure(L, walk, 1);
    lua_pushcfunction(L, walk);
    push(L, "{}");
    TRY(SHOW(lua_getupvalue(L, 1, 2)), SHOW(lua_getupvalue(L, -4, 1)));
    TRY(SHOW(lua_getupvalue(L, 1, 0)), SHOW(lua_getupvalue(L, 1, 3)), SHOW(lua_getupvalue(L, 2, 2)));
    TRY(SHOW(lua_getupvalue(L, 3, 1)), SHOW(lua_getupvalue(L, 4, 1)));
    TRY(SHOW(lua_setupvalue(L, -4, 2)), lua_pushvalue(L, 1), lua_call(L, 0, 2));
    TRY(SHOW(lua_setupvalue(L, 2, 1)), lua_getupvalue(L, 2, 1));
    TRY(SHOW(lua_setupvalue(L, 1, 3)), SHOW(lua_setupvalue(L, 3, 1)));
    TRY(lua_copy(L, 2, 4), lua_setglobal(L, "closure"),
        run(L, "debug.setupvalue(closure, 1, 'd') return debug.getupvalue(closure, 1)"));
}

TEST(shared_upvalues) {
    run(L, "local a, b = 'a', 'b'\n"
           "return function() return a end, function() return b, a end, function(v) b = v end");
    push(L, "1, 1");
    lua_pushcclosure(L, walk, 2);
    SHOW(lua_upvalueid(L, 1, 1) == lua_upvalueid(L, 2, 2));
    SHOW(lua_upvalueid(L, 1, 1) == lua_upvalueid(L, 2, 1));
    SHOW(lua_upvalueid(L, 1, 2));
    SHOW(lua_upvalueid(L, 4, 1));
    SHOW(lua_upvalueid(L, 4, 1) == lua_upvalueid(L, 4, 2));
    SHOW(lua_upvalueid(L, 4, 3));
    lua_upvaluejoin(L, 1, 1, -3, 1);
    SHOW(lua_upvalueid(L, 1, 1) == lua_upvalueid(L, 3, 1));
    DO(lua_pop(L, 1), push(L, "'joined'"), lua_call(L, 1, 0), lua_call(L, 0, 2));
    DO(lua_pushvalue(L, 1), lua_call(L, 0, 1));
}

static int trace(lua_State *L) {
    luaL_traceback(L, L, lua_tostring(L, 1), (int)lua_tointeger(L, 2));
    puts(lua_tostring(L, -1));
    return 0;
}

TEST(tracebacks) {
    lua_register(L, "trace", trace);
    run(L, "local t = {}\n"
           "function t.field(...) trace(...) end\n"
           "function t:method(...) t.field(...) end\n"
           "function global(...) t:method(...) end\n"
           "local function tail(...) return global(...) end\n"
           "tail('message', 0) pcall(t.field, nil, 1) t.field('', 2) t.field('too deep', 50)\n"
           "local function deep(n) if n > 0 then deep(n - 1) else trace('long', 1) end end\n"
           "deep(40)");
}
