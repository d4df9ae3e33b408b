// Errors and yields run destructors, and a binding's exceptions are errors.
#include <cstdio>
#include <cstring>
#include <lua.hpp>
#include <stdexcept>
#include <string>

namespace {

struct Noisy {
    const char *name;
    ~Noisy() { std::printf("destroyed %s\n", name); }
};

// Uses the state while an error passes, and has an error of its own.
struct Busy {
    lua_State *L;
    ~Busy() {
        int top = lua_gettop(L);
        std::printf("in a destructor: %d\n", luaL_dostring(L, "error('inner')"));
        lua_settop(L, top);
    }
};

struct Own {
    int code;
};

int alive = 0;

struct Counted : std::runtime_error {
    Counted() : std::runtime_error("counted") { alive++; }
    Counted(const Counted &other) : std::runtime_error(other) { alive++; }
    ~Counted() override { alive--; }
};

int check(lua_State *L) {
    Noisy noisy{"by an argument error"};
    luaL_checkinteger(L, 1);
    return 0;
}

int format(lua_State *L) {
    Noisy noisy{"by luaL_error"};
    Busy busy{L};
    return luaL_error(L, "failed %d", 7);
}

int call(lua_State *L) {
    Noisy noisy{"around a call"};
    lua_call(L, lua_gettop(L) - 1, 0);
    return 0;
}

int finish(lua_State *L, int, lua_KContext) { return lua_gettop(L); }

int call_yieldable(lua_State *L) {
    Noisy noisy{"around a yieldable call"};
    lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, finish);
    return lua_gettop(L);
}

int yield(lua_State *L) {
    Noisy noisy{"by a yield"};
    return lua_yield(L, lua_gettop(L));
}

int throw_kind(lua_State *L) {
    Noisy noisy{"by an exception"};
    switch (lua_tointeger(L, 1)) {
    case 1: throw Counted();
    case 2: throw "text";
    default: throw Own{42};
    }
}

int catch_own(lua_State *L) {
    try {
        lua_call(L, lua_gettop(L) - 1, 0);
    } catch (const Own &own) {
        std::printf("caught %d\n", own.code);
        throw;
    }
    return 0;
}

int catch_standard(lua_State *L) {
    try {
        return luaL_error(L, "passes");
    } catch (const std::exception &) {
        std::puts("a Lua error is no std::exception");
        return 0;
    }
}

int catch_all(lua_State *L) {
    try {
        return luaL_error(L, "looked at");
    } catch (...) {
        std::printf("on top: %s\n", lua_tostring(L, -1));
        throw;
    }
}

void hook(lua_State *L, lua_Debug *) {
    Noisy noisy{"in a hook"};
    lua_sethook(L, nullptr, 0, 0);
    luaL_error(L, "stopped");
}

const char *throwing_reader(lua_State *, void *, size_t *) { throw Counted(); }

void load(lua_State *L, const char *source) {
    std::printf("== %s\n", source);
    luaL_loadbuffer(L, source, std::strlen(source), "=test");
}

void run(lua_State *L, const char *source) {
    load(L, source);
    std::puts(lua_pcall(L, 0, 0, 0) == LUA_OK ? "ran" : "failed");
    lua_settop(L, 0);
}

}  // namespace

int main() {
    const luaL_Reg functions[] = {
        {"check", check},         {"format", format},
        {"call", call},           {"call_yieldable", call_yieldable},
        {"yield", yield},         {"throw", throw_kind},
        {"catch_own", catch_own}, {"catch_standard", catch_standard},
        {"catch_all", catch_all}, {nullptr, nullptr},
    };
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    lua_pushglobaltable(L);
    luaL_setfuncs(L, functions, 0);
    lua_pop(L, 1);

    run(L, "print(pcall(check, 'orc'))");
    run(L, "print(pcall(call, call, format))");
    run(L, "print(xpcall(call, function(e) return e.code end, error, {code = 3}))");
    run(L, "print(pcall(catch_standard)) print(pcall(catch_all))");
    run(L, "local step = coroutine.wrap(call_yieldable) print(step(yield, 1)) print(step(2))");
    for (const char *kind : {"1", "2", "3"}) {
        run(L, (std::string("throw(") + kind + ")").c_str());
        run(L, (std::string("print((pcall(throw, ") + kind + ")))").c_str());
    }
    run(L, "print((coroutine.resume(coroutine.create(throw), 1)))");
    run(L, "table.sort({1, 2}, function() call(throw, 1) end)");
    run(L, "local closed <close> = setmetatable({}, {__close = function() print 'closed' end}) throw(1)");
    run(L, "print((pcall(catch_own, call, throw, 3)))");
    run(L, "setmetatable({}, {__gc = throw}) collectgarbage()");
    lua_sethook(L, hook, LUA_MASKCOUNT, 100);
    run(L, "while true do end");
    std::printf("a reader that throws fails: %d\n", lua_load(L, throwing_reader, nullptr, "=reader", nullptr) != LUA_OK);
    lua_settop(L, 0);

    load(L, "call(throw, 3)");
    try {
        lua_call(L, 0, 0);
    } catch (const Own &own) {
        std::printf("the host caught %d\n", own.code);
    }
    lua_close(L);
    std::printf("exceptions alive: %d\n", alive);
}
