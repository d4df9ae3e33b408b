/* Leaving C code by a jump. jumps.rs declares these. */
#include <limits.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unwind.h>

#include "lua.h"

#ifdef _WIN32
#define HIDDEN
#else
#define HIDDEN __attribute__((visibility("hidden")))
#endif

/* Every call of a C function sets a landing, so it is the three stores of the built-in where that
 * works. The sanitizers have to see the jump, and follow only the C library's. */
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
typedef void *Landing[5];
#define SET_LANDING(landing) __builtin_setjmp(landing)
#define JUMP_TO(landing) __builtin_longjmp(landing, 1)
#elif defined(_WIN32)
typedef jmp_buf Landing;
#define SET_LANDING(landing) setjmp(landing)
#define JUMP_TO(landing) longjmp(landing, 1)
#else
typedef sigjmp_buf Landing;
#define SET_LANDING(landing) sigsetjmp(landing, 0)
#define JUMP_TO(landing) siglongjmp(landing, 1)
#endif

/* Present if the host is built with AddressSanitizer, which must forget the frames that are left. */
#ifdef __ELF__
void __asan_handle_no_return(void) __attribute__((weak));
#endif

HIDDEN __attribute__((noinline)) void perilune_shim_jump(Landing *landing) {
#ifdef __ELF__
    if (__asan_handle_no_return) __asan_handle_no_return();
#endif
    JUMP_TO(*landing);
}

/* A C++ exception passes through a Lua that is compiled as C, and hosts count on that. It cannot pass
 * through the VM, so the guard stops it, and it is raised again on the other side. C has no `catch`,
 * so the guard gets a personality routine that claims every exception for its cleanup. */
static __thread struct _Unwind_Exception *stopped;

#if defined(__ELF__) && defined(__GCC_HAVE_DWARF2_CFI_ASM) && !defined(__arm__)
#define STOP_EXCEPTIONS() __asm__(".cfi_personality 0x1b, perilune_shim_personality")

_Unwind_Reason_Code __gcc_personality_v0(int, _Unwind_Action, _Unwind_Exception_Class,
                                         struct _Unwind_Exception *, struct _Unwind_Context *);

HIDDEN __attribute__((used)) _Unwind_Reason_Code perilune_shim_personality(
    int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
    struct _Unwind_Exception *exception, struct _Unwind_Context *context) {
    if (actions & _UA_FORCE_UNWIND) return _URC_CONTINUE_UNWIND;
    if (actions & _UA_SEARCH_PHASE) return _URC_HANDLER_FOUND;
    stopped = exception;
    return __gcc_personality_v0(version, actions, kind, exception, context);
}

/* Present if the host is written in C++. */
void *__cxa_begin_catch(void *) __attribute__((weak));
void __cxa_end_catch(void) __attribute__((weak));

HIDDEN void perilune_shim_discard(struct _Unwind_Exception *exception) {
    if (__cxa_begin_catch && __cxa_end_catch) __cxa_begin_catch(exception), __cxa_end_catch();
    else _Unwind_DeleteException(exception);
}
#else
#define STOP_EXCEPTIONS() ((void)0)

HIDDEN void perilune_shim_discard(struct _Unwind_Exception *exception) { (void)exception; }
#endif

HIDDEN struct _Unwind_Exception *perilune_shim_take_exception(void) {
    struct _Unwind_Exception *exception = stopped;
    stopped = NULL;
    return exception;
}

HIDDEN void perilune_shim_raise(struct _Unwind_Exception *exception) {
    _Unwind_RaiseException(exception);
    fputs("PANIC: a C++ exception has no handler\n", stderr);
    abort();
}

static inline void land_exception(Landing **landing) {
    if (*landing && stopped) perilune_shim_jump(*landing);
}

static inline __attribute__((always_inline)) int call(lua_State *L, lua_CFunction function, Landing *landing) {
    Landing *armed __attribute__((cleanup(land_exception))) = landing;
    int result = function(L);
    armed = NULL;
    return result;
}

/* Calls `function`, which shim_jump or an exception can leave, and then gives INT_MIN. */
HIDDEN int perilune_shim_guard(lua_State *L, lua_CFunction function, Landing **innermost) {
    Landing landing;
    Landing *outer = *innermost;
    int result;
    STOP_EXCEPTIONS();
    *innermost = &landing;
    if (SET_LANDING(landing)) {
        *innermost = outer;
        return INT_MIN;
    }
    result = call(L, function, &landing);
    *innermost = outer;
    return result;
}
