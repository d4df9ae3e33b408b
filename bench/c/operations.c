/* Times common uses of the C API, and prints a name and nanoseconds of CPU time for each. It uses
 * only Lua's API, so run.sh links it with both libraries. */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Each operation counts its successes, which must come to this. */
enum { REPEATS = 1000000 };

/* Where the script leaves its values on the stack. */
enum { ADD = 1, CALL_C, CALL_METHOD, ENTITY, LIST, USE_PROPERTIES, MOVE_UNITS, YIELDER };

static const char script[] =
    "local add, counter, body = ...\n"
    "local Class = {rank = 1} Class.__index = Class\n"
    "local list = {} for i = 1, 100 do list[i] = 1 end\n"
    "gravity = 1\n"
    "return function(a, b) return a + b end,\n"
    "  function(n) local sum = 0 for _ = 1, n do sum = add(sum, 1) end return sum end,\n"
    "  function(n) local sum = 0 for _ = 1, n do sum = sum + counter:step() end return sum end,\n"
    "  setmetatable({x = 1, y = 1, health = 1, speed = 1, name = 'Basalt'}, Class),\n"
    "  list,\n"
    "  function(n) body.x = 0 for _ = 1, n do body.x = body.x + 1 end return body.x end,\n"
    "  function(n)\n"
    "    local units = {} for i = 1, 1000 do units[i] = {x = 0, speed = 1} end\n"
    "    for _ = 1, n // #units do for _, u in ipairs(units) do u.x = u.x + u.speed * 1.0 end end\n"
    "    return units[1].x * #units\n"
    "  end,\n"
    "  function() while true do coroutine.yield(1) end end";

static int add(lua_State *L) {
    lua_pushinteger(L, luaL_checkinteger(L, 1) + luaL_checkinteger(L, 2));
    return 1;
}

static int step(lua_State *L) {
    lua_pushinteger(L, *(int *)luaL_checkudata(L, 1, "Counter"));
    return 1;
}

static int get_property(lua_State *L) {
    lua_pushnumber(L, *(double *)lua_touserdata(L, 1));
    return 1;
}

static int set_property(lua_State *L) {
    *(double *)lua_touserdata(L, 1) = lua_tonumber(L, 3);
    return 0;
}

static void watchdog(lua_State *L, lua_Debug *where) { (void)L, (void)where; }

static lua_Integer pop_integer(lua_State *L) {
    lua_Integer integer = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return integer;
}

static lua_Integer loop_in_script(lua_State *L, int function) {
    lua_pushvalue(L, function);
    lua_pushinteger(L, REPEATS);
    lua_call(L, 1, 1);
    return pop_integer(L);
}

static lua_Integer script_calls_c(lua_State *L) { return loop_in_script(L, CALL_C); }

static lua_Integer script_calls_method(lua_State *L) { return loop_in_script(L, CALL_METHOD); }

static lua_Integer use_properties(lua_State *L) { return loop_in_script(L, USE_PROPERTIES); }

static lua_Integer move_under_hook(lua_State *L) {
    lua_sethook(L, watchdog, LUA_MASKCOUNT, 1000);
    lua_Integer moves = loop_in_script(L, MOVE_UNITS);
    lua_sethook(L, NULL, 0, 0);
    return moves;
}

#define OPERATION(name, ...)                        \
    static lua_Integer name(lua_State *L) {         \
        lua_Integer sum = 0;                        \
        for (int i = 0; i < REPEATS; i++) {         \
            __VA_ARGS__;                            \
        }                                           \
        return sum;                                 \
    }

static void push_addition(lua_State *L, lua_Integer sum) {
    lua_pushvalue(L, ADD);
    lua_pushinteger(L, sum);
    lua_pushinteger(L, 1);
}

static const char *const fields[] = {"x", "y", "health", "speed"};

OPERATION(call, push_addition(L, sum); lua_call(L, 2, 1); sum = pop_integer(L))
OPERATION(protected_call, push_addition(L, sum); lua_pcall(L, 2, 1, 0); sum = pop_integer(L))
OPERATION(get_field, lua_getfield(L, ENTITY, fields[i % 4]); sum += pop_integer(L))
OPERATION(get_inherited, lua_getfield(L, ENTITY, "rank"); sum += pop_integer(L))
OPERATION(set_field, lua_pushinteger(L, 1); lua_setfield(L, ENTITY, fields[i % 4]); sum++)
OPERATION(get_global, lua_getglobal(L, "gravity"); sum += pop_integer(L))
OPERATION(get_element, lua_rawgeti(L, LIST, i % 100 + 1); sum += pop_integer(L))
OPERATION(push_string, sum += lua_pushstring(L, fields[i % 4]) != NULL; lua_pop(L, 1))
OPERATION(new_table, lua_createtable(L, 0, 2); lua_pushinteger(L, i); lua_setfield(L, -2, "x");
          lua_pushinteger(L, i); lua_setfield(L, -2, "y"); lua_pop(L, 1); sum++)
OPERATION(new_userdata, sum += lua_newuserdatauv(L, 16, 0) != NULL;
          luaL_setmetatable(L, "Counter"); lua_pop(L, 1))

static lua_Integer traverse(lua_State *L) {
    lua_Integer sum = 0;
    while (sum < REPEATS)
        for (lua_pushnil(L); lua_next(L, ENTITY); lua_pop(L, 1)) sum++;
    return sum;
}

static lua_Integer resume(lua_State *L) {
    lua_State *thread = lua_newthread(L);
    lua_pushvalue(L, YIELDER);
    lua_xmove(L, thread, 1);
    lua_Integer sum = 0;
    for (int results; sum < REPEATS && lua_resume(thread, L, 0, &results) == LUA_YIELD;)
        sum += pop_integer(thread);
    lua_pop(L, 1);
    return sum;
}

static const struct {
    const char *name;
    lua_Integer (*run)(lua_State *);
} operations[] = {
    {"script calls C", script_calls_c},
    {"script calls a userdata's method", script_calls_method},
    {"script reads and writes a property", use_properties},
    {"script moves a unit, under a count hook", move_under_hook},
    {"lua_call of a script", call},
    {"lua_pcall of a script", protected_call},
    {"lua_getfield", get_field},
    {"lua_getfield through __index", get_inherited},
    {"lua_setfield", set_field},
    {"lua_getglobal", get_global},
    {"lua_rawgeti", get_element},
    {"lua_next", traverse},
    {"lua_pushstring", push_string},
    {"new table with two fields", new_table},
    {"new userdata with a metatable", new_userdata},
    {"lua_resume", resume},
};

static lua_State *prepare(void) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    if (luaL_loadstring(L, script) != LUA_OK) lua_error(L);
    lua_pushcfunction(L, add);
    *(int *)lua_newuserdatauv(L, sizeof(int), 0) = 1;
    luaL_newmetatable(L, "Counter");
    lua_pushcfunction(L, step);
    lua_setfield(L, -2, "step");
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, -2);
    lua_newuserdatauv(L, sizeof(double), 0);
    lua_newtable(L);
    luaL_setfuncs(L, (luaL_Reg[]){{"__index", get_property}, {"__newindex", set_property}, {NULL, NULL}}, 0);
    lua_setmetatable(L, -2);
    lua_call(L, 3, YIELDER);
    return L;
}

/* An argument picks the one operation of that name, for a profiler. */
int main(int argc, char **argv) {
    lua_State *L = prepare();
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        if (argc > 1 && strcmp(argv[1], operations[i].name) != 0) continue;
        clock_t start = clock();
        lua_Integer sum = operations[i].run(L);
        double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
        if (sum != REPEATS) {
            fprintf(stderr, "%s gave a wrong result\n", operations[i].name);
            return EXIT_FAILURE;
        }
        printf("%s\t%.2f\n", operations[i].name, seconds * 1e9 / REPEATS);
    }
    lua_close(L);
    return EXIT_SUCCESS;
}
