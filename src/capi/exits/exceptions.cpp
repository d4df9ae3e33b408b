// Leaving C++ code by an exception, and catching that code's own. exceptions.rs declares these.
#include <exception>

#include "lua.h"

#ifdef _WIN32
#define HIDDEN extern "C"
#else
#define HIDDEN extern "C" __attribute__((visibility("hidden")))
#endif

namespace {

// Owns a departure. That travels with the exception, since destructors on its way may use the state.
// No std::exception, so that a binding's handler for those lets it pass.
struct LuaError {
    void *departure;
    void (*drop)(void *);

    LuaError(void *departure, void (*drop)(void *)) : departure(departure), drop(drop) {}
    LuaError(LuaError &&other) noexcept : departure(other.take()), drop(other.drop) {}
    ~LuaError() {
        if (departure) drop(departure);
    }
    void *take() {
        void *taken = departure;
        departure = nullptr;
        return taken;
    }
};

// An exception_ptr fits the word that Rust keeps for it, and null is none.
static_assert(sizeof(std::exception_ptr) == sizeof(void *), "exceptions.rs assumes this");

struct Caught {
    bool has_failed;
    void *departure;
    std::exception_ptr exception;
    const char *text;
};

void keep_current(Caught *caught, const char *text) {
    caught->exception = std::current_exception();
    caught->text = text;
}

}  // namespace

HIDDEN int perilune_shim_try(lua_State *L, lua_CFunction function, void **innermost, Caught *caught) {
    void *outer = *innermost;
    *innermost = &outer;
    try {
        int result = function(L);
        *innermost = outer;
        return result;
    } catch (LuaError &error) {
        caught->departure = error.take();
    } catch (const std::exception &error) {
        keep_current(caught, error.what());
    } catch (const char *text) {
        keep_current(caught, text);
    } catch (...) {
        keep_current(caught, nullptr);
    }
    *innermost = outer;
    caught->has_failed = true;
    return 0;
}

HIDDEN void perilune_shim_throw(void *departure, void (*drop)(void *)) {
    throw LuaError(departure, drop);
}

HIDDEN void perilune_shim_rethrow(const std::exception_ptr *exception) {
    std::rethrow_exception(*exception);
}

HIDDEN void perilune_shim_release(std::exception_ptr *exception) { *exception = nullptr; }
