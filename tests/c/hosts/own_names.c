/* The library leaves the host its math functions, and every name outside the API. */
#include <errno.h>
#include <lauxlib.h>
#include <math.h>
#include <stdio.h>

/* As another library that is written in Rust would define it. */
void rust_eh_personality(void);
void rust_eh_personality(void) {}

int main(void) {
    volatile double zero = 0, minus_one = -1, result;
    lua_close(luaL_newstate());
    errno = 0;
    result = fmod(1, zero);
    printf("fmod(1, 0) sets EDOM: %d\n", isnan(result) && errno == EDOM);
    errno = 0;
    result = sqrt(minus_one);
    printf("sqrt(-1) sets EDOM: %d\n", isnan(result) && errno == EDOM);
    return 0;
}
