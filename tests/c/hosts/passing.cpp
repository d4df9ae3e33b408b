// A binding's exception reaches the host, whether Lua lets it pass or makes it an error.
#include <cstdio>
#include <exception>
#include <initializer_list>
#include <lua.hpp>
#include <stdexcept>

namespace {

int alive = 0;

struct Failure : std::runtime_error {
    Failure() : std::runtime_error("failed") { alive++; }
    Failure(const Failure &other) : std::runtime_error(other) { alive++; }
    ~Failure() override { alive--; }
};

struct Noisy {
    ~Noisy() { std::puts("destroyed"); }
};

int fail(lua_State *) {
    Noisy noisy;
    throw Failure();
}

int call(lua_State *L) {
    Noisy noisy;
    lua_call(L, lua_gettop(L) - 1, 0);
    return 0;
}

int look(lua_State *L) {
    try {
        return call(L);
    } catch (const Failure &) {
        std::puts("seen on the way");
        throw;
    }
}

void call_plainly(lua_State *L) { lua_call(L, 0, 0); }

void call_protected(lua_State *L) {
    if (lua_pcall(L, 0, 0, 0) != LUA_OK) throw Failure();
}

void resume(lua_State *L) {
    lua_State *thread = lua_newthread(L);
    int results;
    lua_pushvalue(L, 1);
    lua_xmove(L, thread, 1);
    if (lua_resume(thread, L, 0, &results) != LUA_OK) throw Failure();
}

}  // namespace

int main() {
    for (auto run : {call_plainly, call_protected, resume}) {
        for (const char *source : {"fail()", "call(call, fail)", "look(fail)", "table.sort({1, 2}, fail)"}) {
            lua_State *L = luaL_newstate();
            luaL_openlibs(L);
            lua_register(L, "fail", fail);
            lua_register(L, "call", call);
            lua_register(L, "look", look);
            luaL_loadstring(L, source);
            try {
                run(L);
            } catch (const Failure &failure) {
                std::printf("%s: %s\n", source, failure.what());
            }
            (void)luaL_dostring(L, "print(pcall(error, 'still usable'))");
            lua_close(L);
        }
    }
    std::printf("alive: %d, uncaught: %d\n", alive, std::uncaught_exception());
}
