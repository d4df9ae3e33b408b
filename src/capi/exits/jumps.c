/* Leaving C code by a jump. jumps.rs declares these. */
#include <limits.h>
#include <setjmp.h>

#include "lua.h"

#define HIDDEN __attribute__((visibility("hidden")))

/* Every call of a C function sets a landing, so it is the three stores of the built-in where that
 * works. The sanitizers have to see the jump, and follow only the C library's. */
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
typedef void *Landing[5];
#define SET_LANDING(landing) __builtin_setjmp(landing)
#define JUMP_TO(landing) __builtin_longjmp(landing, 1)
#else
typedef sigjmp_buf Landing;
#define SET_LANDING(landing) sigsetjmp(landing, 0)
#define JUMP_TO(landing) siglongjmp(landing, 1)
#endif

/* Present if the host is built with AddressSanitizer, which must forget the frames that are left. */
#ifdef __ELF__
void __asan_handle_no_return(void) __attribute__((weak));
#endif

/* Calls `function`, which shim_jump can leave, and then gives INT_MIN. */
HIDDEN int perilune_shim_guard(lua_State *L, lua_CFunction function, Landing **innermost) {
    Landing landing;
    Landing *outer = *innermost;
    int result;
    *innermost = &landing;
    if (SET_LANDING(landing)) {
        *innermost = outer;
        return INT_MIN;
    }
    result = function(L);
    *innermost = outer;
    return result;
}

HIDDEN void perilune_shim_jump(Landing *landing) {
#ifdef __ELF__
    if (__asan_handle_no_return) __asan_handle_no_return();
#endif
    JUMP_TO(*landing);
}
