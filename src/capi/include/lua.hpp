// The whole API for C++. Each of these headers declares its own C linkage.
//
// An error leaves a C function by longjmp, so destructors in that function do not run.
#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"
