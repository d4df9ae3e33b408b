//! Leaving C code as `longjmp` does, like a Lua that is compiled as C.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use perilune_vm::Result;
use perilune_vm::foreign::Departure;

use crate::capi::handle::LuaState;
use crate::capi::types::CFunction;

/// What [`perilune_shim_guard`] gives after a jump.
const JUMPED: c_int = c_int::MIN;

unsafe extern "C-unwind" {
    fn perilune_shim_guard(
        argument: *mut c_void,
        function: CFunction,
        innermost: *mut *mut c_void,
    ) -> c_int;
    fn perilune_shim_jump(landing: *mut c_void) -> !;
}

/// The reason for the jump that is under way.
#[derive(Default)]
pub struct Exits(Cell<Option<Departure>>);

impl Exits {
    /// Drops what C code has left here, while that code can still use its state.
    pub fn release(&self) {}
}

#[inline(always)]
pub fn guard(
    lua: LuaState,
    function: CFunction,
    argument: *mut c_void,
) -> Result<c_int, Departure> {
    // SAFETY: the thread outlives the call, and each caller passes what its function takes.
    let result = unsafe { perilune_shim_guard(argument, function, lua.landing().as_ptr()) };
    if result == JUMPED {
        std::hint::cold_path();
        return lua.client().exits.0.take().map_or(Ok(result), Err);
    }
    Ok(result)
}

/// Goes to the innermost guard, or gives the departure back if there is none.
pub fn leave(lua: LuaState, departure: Departure) -> Departure {
    let Some(landing) = lua.innermost_landing() else {
        return departure;
    };
    lua.client().exits.0.set(Some(departure));
    // SAFETY: the guard that set the landing is under way, and the jump rule leaves nothing to drop
    // between it and here.
    unsafe { perilune_shim_jump(landing.as_ptr()) }
}
