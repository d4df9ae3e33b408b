//! Leaving C++ code by an exception, like a Lua that is compiled as C++.
//!
//! An exception of the host's becomes an error where it leaves a C function. If that error comes out
//! of the API again, as from `lua_call`, the exception is thrown on in its place.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::{error, fmt};

use perilune_vm::foreign::Departure;
use perilune_vm::{Error, Result};

use crate::capi::handle::LuaState;
use crate::capi::types::{CFunction, Text};

/// A `std::exception_ptr`, which is one word and may be moved as such.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(transparent)]
struct Exception(*mut c_void);

#[repr(C)]
struct Caught {
    has_failed: bool,
    departure: Option<Box<Departure>>,
    exception: Exception,
    /// This lasts as long as the exception.
    text: Text,
}

unsafe extern "C-unwind" {
    fn perilune_shim_try(
        argument: *mut c_void,
        function: CFunction,
        innermost: *mut *mut c_void,
        caught: *mut c_void,
    ) -> c_int;
    fn perilune_shim_throw(departure: *mut c_void, drop: unsafe extern "C" fn(*mut c_void)) -> !;
    fn perilune_shim_rethrow(exception: *const Exception) -> !;
    fn perilune_shim_release(exception: *mut Exception);
}

/// The cause of an error that stands for the exception with this number. The exception itself stays
/// out of the error, since the VM drops errors where a destructor could not use the state.
#[derive(Debug)]
struct Thrown(u64);

impl fmt::Display for Thrown {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a C++ exception")
    }
}

impl error::Error for Thrown {}

#[derive(Default)]
pub struct Exits {
    /// The host's last exception, and how many there have been.
    last: Cell<Exception>,
    count: Cell<u64>,
    /// Its error while it is thrown on, which a message handler may have changed.
    passing: Cell<Option<Error>>,
}

impl Exits {
    /// Drops what C code has left here, while that code can still use its state.
    pub fn release(&self) {
        self.keep(Exception::default());
    }

    /// Says whether [`Exits::pass_on`] will raise the error.
    pub fn note_caught(&self, _: &Error) -> bool {
        self.release();
        false
    }

    /// What an API function has caught stays caught.
    pub fn pass_on(&self) {}

    fn keep(&self, exception: Exception) {
        self.passing.take();
        let mut old = self.last.replace(exception);
        // SAFETY: this was the only copy of a word that the shim made, or is null.
        unsafe { perilune_shim_release(&raw mut old) };
    }

    fn is_for_last(&self, error: &Error) -> bool {
        let thrown = error::Error::source(error).and_then(|cause| cause.downcast_ref::<Thrown>());
        thrown.is_some_and(|it| it.0 == self.count.get()) && !self.last.get().0.is_null()
    }
}

#[inline(always)]
pub fn guard(
    lua: LuaState,
    function: CFunction,
    argument: *mut c_void,
) -> Result<c_int, Departure> {
    let mut caught = Caught {
        has_failed: false,
        departure: None,
        exception: Exception::default(),
        text: Text::NULL,
    };
    let (landing, report) = (lua.landing().as_ptr(), (&raw mut caught).cast());
    // SAFETY: the thread outlives the call, and each caller passes what its function takes.
    let result = unsafe { perilune_shim_try(argument, function, landing, report) };
    if caught.has_failed {
        return Err(land(lua, caught));
    }
    std::mem::forget(caught);
    Ok(result)
}

#[cold]
#[inline(never)]
fn land(lua: LuaState, caught: Caught) -> Departure {
    if let Some(departure) = caught.departure {
        return *departure;
    }
    let exits = &lua.client().exits;
    let passing = exits.passing.take();
    let error = passing
        .filter(|_| exits.last.get() == caught.exception)
        .unwrap_or_else(|| {
            exits.count.update(|count| count + 1);
            let text = caught.text.get().unwrap_or(b"C++ exception");
            lua.paying(|| Error::runtime(text).caused_by(Thrown(exits.count.get())))
        });
    exits.keep(caught.exception);
    error.into()
}

/// # Safety
/// `departure` is a leaked box, which is not used again.
unsafe extern "C" fn drop_departure(departure: *mut c_void) {
    // SAFETY: the caller's promise.
    drop(unsafe { Box::from_raw(departure.cast::<Departure>()) });
}

/// Goes to the innermost handler, or gives the departure back if no guard is there to take it.
pub fn leave(lua: LuaState, departure: Departure) -> Departure {
    let exits = &lua.client().exits;
    let departure = match departure {
        Departure::Error(error) if exits.is_for_last(&error) => {
            exits.passing.set(Some(error));
            // SAFETY: the exception is alive, and nothing between here and C++ code catches.
            unsafe { perilune_shim_rethrow(exits.last.as_ptr()) }
        }
        _ if lua.innermost_landing().is_none() => return departure,
        departure => departure,
    };
    if let Departure::Error(error) = &departure {
        // A binding that catches everything looks for the message on top.
        lua.or_abort(|| lua.push_error(error));
    }
    let departure = Box::into_raw(lua.paying(|| Box::new(departure)));
    // SAFETY: the exception takes the box, and the jump rule has nothing catch it before C++ code.
    unsafe { perilune_shim_throw(departure.cast(), drop_departure) }
}
