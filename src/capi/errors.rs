//! Raising errors out of C code, and telling C code of them. The crate's jump rule is kept here.

use std::any::Any;
use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use perilune_stdlib::foreign::CLOSE_ON_EXIT;
use perilune_vm::foreign::{self, FrameRef, Suspend};
use perilune_vm::{Error, ErrorKind, Flow, Result};

use super::handle::LuaState;
use super::shim::{JUMPED, perilune_shim_guard, perilune_shim_jump};
use super::types::{CFunction, HANDLER_ERROR, MEMORY_ERROR, RUNTIME_ERROR, Text};

/// Why C code is left before it has returned.
pub enum Departure {
    Error(Error),
    /// A yield is passing. The C function has been given a continuation.
    Suspend(Suspend),
}

impl From<Error> for Departure {
    fn from(error: Error) -> Departure {
        Departure::Error(error)
    }
}

impl Departure {
    /// How the native ends that stands for the C function.
    pub fn into_flow(self) -> Result<Flow> {
        match self {
            Departure::Error(error) => Err(error),
            Departure::Suspend(why) => Ok(foreign::suspend(why)),
        }
    }
}

impl LuaState {
    /// Like [`LuaState::attempt`], for work that may yield.
    #[inline(always)]
    pub fn attempt_yieldable<T>(self, work: impl FnOnce() -> Result<T, Departure>) -> T {
        let outcome = self.attempt(|| match work() {
            Ok(result) => Ok(Ok(result)),
            Err(Departure::Error(error)) => Err(error),
            Err(Departure::Suspend(why)) => Ok(Err(why)),
        });
        outcome.unwrap_or_else(|why| self.depart(Departure::Suspend(why)))
    }

    /// The result of `work`. If that fails, the C code that called the API is left.
    #[inline(always)]
    pub fn attempt<T>(self, work: impl FnOnce() -> Result<T>) -> T {
        match catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(result)) => result,
            Ok(Err(error)) => self.raise(error),
            Err(panic) => self.raise_panic(panic),
        }
    }

    #[cold]
    #[inline(never)]
    fn raise_panic(self, panic: Box<dyn Any + Send>) -> ! {
        self.raise(or_abort(|| self.state().panic_error(panic)))
    }

    #[cold]
    #[inline(never)]
    fn raise(self, error: Error) -> ! {
        if self.context().landing.is_null() {
            or_abort(|| self.report(error));
            if let Some(panic) = self.context().panic {
                panic(self);
            }
            std::process::abort();
        }
        self.depart(error.into())
    }

    /// Only a C function can yield, and each has a guard around it.
    #[cold]
    #[inline(never)]
    fn depart(self, departure: Departure) -> ! {
        let landing = self.context().landing;
        self.context().departure = Some(departure);
        // SAFETY: the guard that set the landing is under way, and the jump rule leaves nothing
        // to drop between it and here.
        unsafe { perilune_shim_jump(landing) }
    }

    /// Calls a C function, and gives back any error that it raises.
    #[inline(always)]
    pub fn guard(self, function: CFunction, argument: *mut c_void) -> Result<c_int, Departure> {
        let landing = &raw mut self.context().landing;
        // SAFETY: the context outlives the call, and each caller passes what its function takes.
        let result = unsafe { perilune_shim_guard(argument, function, landing) };
        if result == JUMPED {
            std::hint::cold_path();
            return self.context().departure.take().map_or(Ok(result), Err);
        }
        Ok(result)
    }

    /// Like [`LuaState::guard_any`], where the code has no way to yield.
    pub fn guarded(self, call: impl Fn() -> c_int + Copy) -> Result<c_int> {
        self.guard_any(call).map_err(|departure| match departure {
            Departure::Error(error) => error,
            Departure::Suspend(_) => unreachable!("only a C function can yield"),
        })
    }

    /// Like [`LuaState::guard`], for C code of any signature. `call` does nothing but call it.
    pub fn guard_any<F: Fn() -> c_int + Copy>(self, call: F) -> Result<c_int, Departure> {
        extern "C-unwind" fn enter<F: Fn() -> c_int>(call: *mut c_void) -> c_int {
            // SAFETY: `guard_any` passed the address of its `F`.
            unsafe { (*call.cast::<F>())() }
        }
        type Entry = extern "C-unwind" fn(*mut c_void) -> c_int;
        // SAFETY: a `LuaState` is a pointer, so the two signatures are one to the ABI.
        let entry = unsafe { std::mem::transmute::<Entry, CFunction>(enter::<F>) };
        self.guard(entry, (&raw const call).cast_mut().cast())
    }

    /// Like [`LuaState::guarded`], for a callback that must not yield.
    pub fn call_back(self, call: impl Fn() -> c_int + Copy) -> Result<c_int> {
        let thread = self.state().thread;
        thread.host_calls.update(|calls| calls + 1);
        let outcome = self.guarded(call);
        thread.host_calls.update(|calls| calls - 1);
        outcome
    }

    /// Pushes the value of an error that C code has caught, and gives its status.
    #[cold]
    pub fn report(self, error: Error) -> c_int {
        self.honour(&error);
        let value = self.state().caught_value(&error);
        if self.push(value).is_err() {
            self.set(-1, value);
        }
        match error.kind() {
            ErrorKind::Memory => MEMORY_ERROR,
            ErrorKind::Handler => HANDLER_ERROR,
            _ => RUNTIME_ERROR,
        }
    }

    /// Keeps C code that catches an error from hiding it, if it is one that scripts cannot catch.
    /// A spent step limit needs no help, since everything fails until it is lifted.
    #[cold]
    pub fn honour(self, error: &Error) {
        match error.kind() {
            ErrorKind::Exit(status) => {
                let state = self.state();
                let closes = state
                    .heap
                    .get_text(state.registry, CLOSE_ON_EXIT.as_bytes());
                if closes.is_truthy() {
                    state.finalize_all().ok();
                    state.scope(perilune_stdlib::flush_output);
                }
                std::process::exit(status);
            }
            ErrorKind::Interrupted if self.has_calling_script() => {
                self.context().interrupter.interrupt();
                self.state().budget.end_slice();
            }
            _ => {}
        }
    }

    fn has_calling_script(self) -> bool {
        std::iter::successors(Some(self.state().thread), |thread| thread.resumer.get())
            .any(|thread| thread.stack.frames().iter().any(|it| it.kind().is_script()))
    }

    /// An error with the position of the calling script, as `luaL_error` makes it.
    #[cold]
    pub fn error(self, message: impl AsRef<[u8]>) -> Error {
        self.make_error(|state| state.library_error(message.as_ref()))
    }

    fn make_error(self, make: impl FnOnce(&perilune_vm::foreign::State) -> Error) -> Error {
        self.running(|state| Ok(make(state)))
            .unwrap_or_else(|error| error)
    }

    #[cold]
    pub fn argument_error(self, argument: c_int, reason: &[u8]) -> Error {
        let Some(frame) = FrameRef::at_level(self.thread(), 0) else {
            return self.error(
                [
                    format!("bad argument #{argument} (").as_bytes(),
                    reason,
                    b")",
                ]
                .concat(),
            );
        };
        self.make_error(|state| state.arg_error_at(frame, argument as isize, reason))
    }

    #[cold]
    #[inline(never)]
    pub fn type_error(self, argument: c_int, expected: &[u8]) -> Error {
        let actual = match self.get(argument) {
            None => b"no value".to_vec(),
            Some(value) if value.as_light().is_some() => b"light userdata".to_vec(),
            Some(value) => self.state().type_name(value),
        };
        self.argument_error(argument, &[expected, b" expected, got ", &actual].concat())
    }
}

fn or_abort<T>(work: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| std::process::abort())
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_error(lua: LuaState) -> c_int {
    lua.attempt(|| {
        let (state, value) = (lua.state(), lua.value(-1));
        Err(if value == state.memory_message.into() {
            Error::memory()
        } else {
            state.throw(value)
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn lua_atpanic(lua: LuaState, panic: Option<CFunction>) -> Option<CFunction> {
    std::mem::replace(&mut lua.context().panic, panic)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_argerror(lua: LuaState, argument: c_int, reason: Text) -> c_int {
    lua.attempt(|| Err(lua.argument_error(argument, reason.bytes())))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_typeerror(lua: LuaState, argument: c_int, expected: Text) -> c_int {
    lua.attempt(|| Err(lua.type_error(argument, expected.bytes())))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_where(lua: LuaState, level: c_int) {
    lua.attempt(|| {
        let text = lua.running(|state| Ok(state.location(level as usize)))?;
        lua.push_bytes(&text).map(drop)
    });
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_traceback(lua: LuaState, of: LuaState, message: Text, level: c_int) {
    lua.attempt(|| {
        let mut text = message
            .get()
            .map_or(Vec::new(), |text| [text, b"\n"].concat());
        text.extend(lua.state().traceback(of.thread(), level as usize));
        lua.push_bytes(&text).map(drop)
    });
}
