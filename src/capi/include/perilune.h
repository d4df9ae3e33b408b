/* What Perilune has beyond Lua 5.4's C API. spec/c-api.md is the manual.
 *
 * As in that API, a "to" function tests a value and never fails, and a "check" function raises
 * Lua's "bad argument" error. The tag [-popped, +pushed, errors] reads as in Lua's manual. */
#ifndef PERILUNE_H
#define PERILUNE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "lua.h"

/* Types. lua_type reports each of these as LUA_TUSERDATA. */

#define PERILUNE_TVEC2 32
#define PERILUNE_TVEC3 33
#define PERILUNE_TVEC4 34
#define PERILUNE_TQUAT 35
#define PERILUNE_TMAT3 36
#define PERILUNE_TMAT4 37
#define PERILUNE_TARRAY 38
#define PERILUNE_TREF 39
#define PERILUNE_THANDLE 40

/* [-0, +0, -] One of the above, or else what lua_type gives. */
LUA_API int perilune_type(lua_State *L, int index);

/* [-0, +0, e] Opens the libraries that Lua lacks. luaL_openlibs does this too. */
LUA_API void perilune_openlibs(lua_State *L);

/* [-0, +0, v] How hard to optimise source that is loaded afterwards: 0, 1, or 2 as at first. At 0
 * the debug interface sees every local and line. */
LUA_API void perilune_setoptlevel(lua_State *L, int level);

/* Vectors, quaternions and matrices. A matrix's lanes go column by column. */

/* [-0, +1, -] */
LUA_API void perilune_pushvec2(lua_State *L, float x, float y);
LUA_API void perilune_pushvec3(lua_State *L, float x, float y, float z);
LUA_API void perilune_pushvec4(lua_State *L, float x, float y, float z, float w);

/* [-0, +1, m] */
LUA_API void perilune_pushquat(lua_State *L, float x, float y, float z, float w);
LUA_API void perilune_pushmat3(lua_State *L, const float lanes[9]);
LUA_API void perilune_pushmat4(lua_State *L, const float lanes[16]);

/* [-0, +0, -] Fills `out` and returns 1 if the value has that type. Otherwise returns 0. */
LUA_API int perilune_tovec2(lua_State *L, int index, float out[2]);
LUA_API int perilune_tovec3(lua_State *L, int index, float out[3]);
LUA_API int perilune_tovec4(lua_State *L, int index, float out[4]);
LUA_API int perilune_toquat(lua_State *L, int index, float out[4]);
LUA_API int perilune_tomat3(lua_State *L, int index, float out[9]);
LUA_API int perilune_tomat4(lua_State *L, int index, float out[16]);

/* [-0, +0, v] */
LUA_API void perilune_checkvec2(lua_State *L, int arg, float out[2]);
LUA_API void perilune_checkvec3(lua_State *L, int arg, float out[3]);
LUA_API void perilune_checkvec4(lua_State *L, int arg, float out[4]);
LUA_API void perilune_checkquat(lua_State *L, int arg, float out[4]);
LUA_API void perilune_checkmat3(lua_State *L, int arg, float out[9]);
LUA_API void perilune_checkmat4(lua_State *L, int arg, float out[16]);

/* Typed arrays of packed elements. A pointer to the elements lasts until the array changes its
 * length or is collected. lua_geti, lua_seti and lua_len work on arrays of every kind. */

#define PERILUNE_AU8 1    /* uint8_t */
#define PERILUNE_AI32 2   /* int32_t */
#define PERILUNE_AF32 3   /* float */
#define PERILUNE_AINT 4   /* lua_Integer */
#define PERILUNE_AFLOAT 5 /* lua_Number */
#define PERILUNE_AVEC2 6  /* float[2] */
#define PERILUNE_AVEC3 7  /* float[3] */
#define PERILUNE_AVEC4 8  /* float[4] */
#define PERILUNE_AQUAT 9  /* float[4] */
#define PERILUNE_AMAT3 10 /* float[9] */
#define PERILUNE_AMAT4 11 /* float[16] */
#define PERILUNE_AI8 12   /* int8_t */
#define PERILUNE_AI16 13  /* int16_t */
#define PERILUNE_AU16 14  /* uint16_t */
#define PERILUNE_AU32 15  /* uint32_t */

/* [-0, +1, v] Pushes an array of `length` zeros or identities, and returns its elements. */
LUA_API void *perilune_newarray(lua_State *L, int kind, size_t length);

/* [-0, +0, -] The elements of an array of that kind, or else NULL. `length` may be NULL. */
LUA_API void *perilune_toarray(lua_State *L, int index, int kind, size_t *length);

/* [-0, +0, v] */
LUA_API void *perilune_checkarray(lua_State *L, int arg, int kind, size_t *length);

/* [-0, +0, v] Changes the length of any array. Returns its elements, or NULL if its kind is none
 * of the above. */
LUA_API void *perilune_resizearray(lua_State *L, int index, size_t length);

/* Prescribed records. An instance is a table, so lua_getfield and the like work on it too. */

/* [-0, +(0|1), -] Declares the records of a layouts file to all source that is loaded afterwards.
 * Returns LUA_OK, or pushes a message and returns a status as lua_load does. */
LUA_API int perilune_prescribe(lua_State *L, const char *source, size_t size, const char *chunkname);

/* [-0, +1, e] Pushes an instance whose fields have their defaults. */
LUA_API void perilune_newinstance(lua_State *L, const char *record);

/* [-0, +0, -] Whether the value is an instance of the record, or of one descended from it. */
LUA_API int perilune_isinstance(lua_State *L, int index, const char *record);

/* [-0, +0, v] A number that stands for a declared field for as long as the state lives. */
LUA_API int perilune_findslot(lua_State *L, const char *record, const char *field);

/* [-0, +1, v] Pushes that field of an instance, with no lookup. Returns its lua_type. */
LUA_API int perilune_getslot(lua_State *L, int index, int slot);

/* [-1, +0, v] Pops a value into that field of an instance, if the field's type admits it. */
LUA_API void perilune_setslot(lua_State *L, int index, int slot);

/* Handles: 64 bits of the host's inside a value. They allocate nothing, scripts cannot forge them,
 * and they are equal, also as keys, when their types and bits are. */

/* [-0, +1, m] Pushes the metatable that luaL_newmetatable has for `name`, and returns the number of
 * the type of handle that uses it. The same name always gives the same number. */
LUA_API int perilune_newhandletype(lua_State *L, const char *name);

/* [-0, +1, v] */
LUA_API void perilune_pushhandle(lua_State *L, int type, uint64_t bits);

/* [-0, +0, -] Sets `out` and returns 1 if the value is a handle of that type. Otherwise returns 0. */
LUA_API int perilune_tohandle(lua_State *L, int index, int type, uint64_t *out);

/* [-0, +0, v] */
LUA_API uint64_t perilune_checkhandle(lua_State *L, int arg, int type);

/* References, as a script's `&place` makes them. */

/* [-1, +1, e] Pops a key k, and pushes &t[k] for the table, array or userdata t at `index`. */
LUA_API void perilune_newref(lua_State *L, int index);

/* [-0, +1, e] Pushes r[] for the reference r at `index`. Returns its lua_type. */
LUA_API int perilune_getref(lua_State *L, int index);

/* [-1, +0, e] Pops a value v, and does r[] = v for the reference r at `index`. */
LUA_API void perilune_setref(lua_State *L, int index);

/* Limits. They apply to the whole state, and 0 lifts one. */

/* [-0, +0, -] Past this many bytes, allocating raises LUA_ERRMEM. */
LUA_API void perilune_setmemorylimit(lua_State *L, size_t bytes);

/* [-0, +0, -] After this many more steps, scripts fail with an error that only the host can catch. */
LUA_API void perilune_setsteplimit(lua_State *L, uint64_t steps);

/* [-0, +0, -] Calls may nest as deep as fits this many bytes, on a native stack whose size the
 * system does not tell, such as a fiber's. It starts at 128 KiB. */
LUA_API void perilune_setfiberstack(lua_State *L, size_t bytes);

/* [-0, +0, -] How many steps the state has taken since it was made. */
LUA_API uint64_t perilune_steps(lua_State *L);

/* [-0, +0, -] Ends the running script, or else the next, with an error that only the host can
 * catch. Another thread or a signal handler may call this. */
LUA_API void perilune_interrupt(lua_State *L);

/* Tasks: calls that run a slice at a time. A pause waits until no C function is under way in one. */

/* [-(nargs + 1), +1, v] Pops a function and its arguments, and pushes a task. None of it runs yet. */
LUA_API void perilune_newtask(lua_State *L, int nargs);

/* [-0, +?, -] Runs the task at `index` for about `steps` steps. Returns LUA_YIELD if it is paused.
 * Otherwise pushes its results and returns LUA_OK, or pushes its error and returns as lua_pcall
 * does. Sets `nresults`, unless that is NULL, to the number of values pushed. */
LUA_API int perilune_runtask(lua_State *L, int index, uint64_t steps, int *nresults);

/* The collector. */

/* [-0, +0, -] Collects for at most about that long, and not at all if there is little to collect.
 * Then runs the finalizers that are due. Returns 1 if a cycle ended. */
LUA_API int perilune_collectfor(lua_State *L, double seconds);

/* [-0, +0, -] Collects in full at every allocation, which finds values that the host uses without
 * keeping them alive. Very slow. */
LUA_API void perilune_setgcstress(lua_State *L, int on);

#define PERILUNE_NATIVE_OFF 0
#define PERILUNE_NATIVE_HOT 1
#define PERILUNE_NATIVE_ALL 2

/* [-0, +0, -] Says which scripts are compiled to machine code. Returns the mode that the state then
 * has, which is off where there is no machine code, or -1 for an unknown mode. A state from
 * luaL_newstate starts as hot, and one from lua_newstate as off: the compiler's thread and the code's
 * pages take their memory from the system. */
LUA_API int perilune_setnative(lua_State *L, int mode);

/* [-0, +1, m] Lets a debugger that has the token attach on 127.0.0.1, until the state is closed. It
 * needs a build with the feature "debugger", and spec/debugging.md describes it. Port 0 is any that is
 * free. A token has at least 16 characters, and NULL makes a random one. With 'wait', the call blocks
 * until a client has set its breakpoints. Pushes the token and returns the port, or pushes the reason
 * and returns 0. */
LUA_API int perilune_listenfordebugger(lua_State *L, int port, const char *token, int wait);

/* Determinism, snapshots and images. spec/rollback.md is the guide.
 *
 * Those that return a status take the main thread, while no call is under way. They return LUA_OK,
 * or push a message and return as lua_pcall does. */

#define PERILUNE_DETERMINISTIC 1
#define PERILUNE_SNAPSHOTS 2

/* Like lua_newstate, or like luaL_newstate if `allocator` is NULL. `flags` has any of the above. */
LUA_API lua_State *perilune_newstate(int flags, lua_Alloc allocator, void *data);

/* [-0, +0, -] What os.time gives in a deterministic state. */
LUA_API void perilune_settime(lua_State *L, lua_Integer seconds);

/* [-0, +(0|1), -] Copies the state, with the registry, the stack and the blocks of userdata, and sets
 * `snapshot` to a number for that. A userdata with a finalizer needs a true `__snapshot` beside it. */
LUA_API int perilune_snapshot(lua_State *L, uint64_t *snapshot);

/* [-?, +?, -] Goes back or forward to a snapshot. The pointers, references, slots and types of
 * handle that were good then are good again, and no others. */
LUA_API int perilune_restore(lua_State *L, uint64_t snapshot);

/* [-0, +0, -] lua_close frees those that are left. */
LUA_API void perilune_freesnapshot(lua_State *L, uint64_t snapshot);

/* [-0, +(0|1), -] A digest of all that scripts can see, and of the registry. */
LUA_API int perilune_checksum(lua_State *L, uint64_t *checksum);

/* [-0, +1, -] Pushes a string with an image, or with what the checksum digests. An image has a
 * userdata or a handle only if its `__snapshot` is "bytes", or the userdata has a name. */
LUA_API int perilune_pushimage(lua_State *L);
LUA_API int perilune_pushdescription(lua_State *L);

/* [-0, +(0|1), -] Replaces the globals and the registry by those of an image. After an error the
 * state is as it was. */
LUA_API int perilune_loadimage(lua_State *L, const void *image, size_t size);

/* [-0, +1, m] Pushes a text about the first place at which two images or two descriptions differ, or
 * nil. Any thread can do this at any time. */
LUA_API int perilune_pushdifference(lua_State *L, const void *a, size_t asize, const void *b, size_t bsize);

/* [-0, +0, v] Gives a userdata, or a C function without upvalues, the name by which images know it. A
 * function that is among the globals or in the registry is named after its place anyway. */
LUA_API void perilune_nameforimages(lua_State *L, int index, const char *name);

/* The profiler. spec/profiling.md describes the modes and the reports. */

#define PERILUNE_PROFILEFULL 0
#define PERILUNE_PROFILESAMPLING 1
#define PERILUNE_PROFILETIMELINE 2
#define PERILUNE_PROFILEHEAP 3

#define PERILUNE_REPORTTEXT 0
#define PERILUNE_REPORTJSON 1
#define PERILUNE_REPORTFOLDED 2
#define PERILUNE_REPORTSPEEDSCOPE 3
#define PERILUNE_REPORTTRACE 4

/* [-0, +0, v] Starts recording a profile, in place of any that is being recorded. */
LUA_API void perilune_startprofile(lua_State *L, int mode);

/* [-0, +0, -] Ends the profile, after a full collection. Returns 0 if none is being recorded. */
LUA_API int perilune_stopprofile(lua_State *L);

/* [-0, +1, v] Pushes a report of the last profile that has ended, and returns its text. */
LUA_API const char *perilune_pushprofile(lua_State *L, int report);

/* [-0, +0, -] Tells a timeline that a frame of the game begins. */
LUA_API void perilune_markframe(lua_State *L);

/* [-0, +1, v] Pushes a snapshot of what is alive, as PERILUNE_REPORTTEXT or PERILUNE_REPORTJSON, and
 * returns its text. Unless 'earlier' is NULL, it is the JSON of an earlier snapshot, and the report has
 * what has changed since. spec/memory.md describes it. */
LUA_API const char *perilune_pushheap(lua_State *L, int report, const char *earlier);

#ifdef __cplusplus
}
#endif

#endif
