// A C++ host that binds a class, as engines do: placement new, a destructor in `__gc`, lambdas as
// C functions, and exceptions turned into errors.
#include <cstdio>
#include <lua.hpp>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

struct Inventory {
    std::string owner;
    std::vector<std::string> items;

    explicit Inventory(const char *name) : owner(name) {}
    ~Inventory() { std::printf("%s drops %zu items\n", owner.c_str(), items.size()); }

    void add(const char *item) {
        if (items.size() == 2) throw std::length_error(owner + " is carrying too much");
        items.emplace_back(item);
    }
};

Inventory &self(lua_State *L) {
    return *static_cast<Inventory *>(luaL_checkudata(L, 1, "Inventory"));
}

int create(lua_State *L) {
    const char *owner = luaL_checkstring(L, 1);
    new (lua_newuserdatauv(L, sizeof(Inventory), 0)) Inventory(owner);
    luaL_setmetatable(L, "Inventory");
    return 1;
}

int add(lua_State *L) {
    Inventory &inventory = self(L);
    const char *item = luaL_checkstring(L, 2);
    try {
        inventory.add(item);
        return 0;
    } catch (const std::exception &problem) {
        lua_pushstring(L, problem.what());
    }
    // Raised outside the handler, because a longjmp would not destroy the exception.
    return lua_error(L);
}

int describe(lua_State *L) {
    const Inventory &inventory = self(L);
    luaL_Buffer buffer;
    luaL_buffinit(L, &buffer);
    for (const std::string &item : inventory.items) {
        luaL_addlstring(&buffer, item.data(), item.size());
        luaL_addchar(&buffer, ';');
    }
    luaL_pushresult(&buffer);
    return 1;
}

const luaL_Reg methods[] = {
    {"add", add},
    {"__tostring", describe},
    {"__gc", [](lua_State *L) { return self(L).~Inventory(), 0; }},
    {nullptr, nullptr},
};

const char script[] = R"(
    local bag = Inventory('Ada')
    bag:add('rope')
    bag:add('lamp')
    return tostring(bag), select(2, pcall(bag.add, bag, 'anvil')), select(2, pcall(bag.add, 1))
)";

}  // namespace

int main() {
    std::unique_ptr<lua_State, decltype(&lua_close)> state(luaL_newstate(), lua_close);
    lua_State *L = state.get();
    luaL_openlibs(L);
    luaL_newmetatable(L, "Inventory");
    luaL_setfuncs(L, methods, 0);
    lua_setfield(L, -1, "__index");
    lua_register(L, "Inventory", create);
    lua_gc(L, LUA_GCSTOP);
    int failed = luaL_dostring(L, script);
    for (int index = 1; index <= lua_gettop(L); index++) std::puts(lua_tostring(L, index));
    return failed;
}
