//! Leaving C code as `longjmp` does, like a Lua that is compiled as C.
//!
//! An exception of the host's crosses the VM as an error that no script can catch, and is raised again
//! by the API function that this comes out of.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

use perilune_vm::foreign::Departure;
use perilune_vm::{Error, ErrorKind, Result};

use crate::capi::handle::LuaState;
use crate::capi::types::CFunction;

/// What [`perilune_shim_guard`] gives after a jump.
const JUMPED: c_int = c_int::MIN;
const EXCEPTION_TEXT: &[u8] = b"C++ exception";

/// An `_Unwind_Exception` that has been stopped on its way.
type Exception = NonNull<c_void>;

unsafe extern "C-unwind" {
    fn perilune_shim_guard(
        argument: *mut c_void,
        function: CFunction,
        innermost: *mut *mut c_void,
    ) -> c_int;
    fn perilune_shim_jump(landing: *mut c_void) -> !;
    safe fn perilune_shim_take_exception() -> Option<Exception>;
    fn perilune_shim_raise(exception: Exception) -> !;
    fn perilune_shim_discard(exception: Exception);
}

#[derive(Default)]
pub struct Exits {
    /// The reason for the jump that is under way.
    departure: Cell<Option<Departure>>,
    exception: Cell<Option<Exception>>,
}

impl Exits {
    /// Drops what C code has left here, while that code can still use its state.
    pub fn release(&self) {
        if let Some(exception) = self.exception.take() {
            // SAFETY: it has been stopped, and is not raised again.
            unsafe { perilune_shim_discard(exception) };
        }
    }

    /// Says whether [`Exits::pass_on`] will raise the error.
    pub fn note_caught(&self, error: &Error) -> bool {
        let is_exception = is_exception(error);
        if !is_exception {
            self.release();
        }
        is_exception
    }

    /// Ends an API function that has caught an error, if that stands for an exception.
    #[cold]
    pub fn pass_on(&self) {
        if let Some(exception) = self.exception.take() {
            // SAFETY: it has been stopped, and the jump rule has nothing catch it before C++ code.
            unsafe { perilune_shim_raise(exception) }
        }
    }
}

fn is_exception(error: &Error) -> bool {
    error.kind() == ErrorKind::Interrupted && error.message() == EXCEPTION_TEXT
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
        return land(lua).map_or(Ok(result), Err);
    }
    Ok(result)
}

#[cold]
#[inline(never)]
fn land(lua: LuaState) -> Option<Departure> {
    let exits = &lua.client().exits;
    exits.departure.take().or_else(|| {
        let exception = perilune_shim_take_exception()?;
        exits.release();
        exits.exception.set(Some(exception));
        Some(lua.paying(|| Error::new(ErrorKind::Interrupted, EXCEPTION_TEXT).into()))
    })
}

/// Goes to the innermost guard, or gives the departure back if there is none.
pub fn leave(lua: LuaState, departure: Departure) -> Departure {
    let exits = &lua.client().exits;
    if matches!(&departure, Departure::Error(error) if is_exception(error)) {
        exits.pass_on();
    }
    let Some(landing) = lua.innermost_landing() else {
        return departure;
    };
    exits.departure.set(Some(departure));
    // SAFETY: the guard that set the landing is under way, and the jump rule leaves nothing to drop
    // between it and here.
    unsafe { perilune_shim_jump(landing.as_ptr()) }
}
