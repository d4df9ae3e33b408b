//! Raising errors out of C code, and telling C code of them. The crate's jump rule is kept here.

use std::any::Any;
use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use perilune_stdlib::foreign::CLOSE_ON_EXIT;
use perilune_vm::foreign::Departure;
use perilune_vm::{Error, ErrorKind, Result};

use super::allocator::with_payer;
use super::exits;
use super::handle::LuaState;
use super::types::{CFunction, Text, YIELD};

impl LuaState {
    /// Like [`LuaState::attempt`], for work that may yield.
    #[inline(always)]
    pub fn attempt_yieldable<T>(self, work: impl FnOnce() -> Result<T, Departure>) -> T {
        let outcome = self.attempt(|| match work() {
            Ok(result) => Ok(Ok(result)),
            Err(Departure::Error(error)) => Err(error),
            Err(Departure::Detour(detour)) => Ok(Err(detour)),
        });
        outcome.unwrap_or_else(|detour| self.depart(Departure::Detour(detour)))
    }

    /// The result of `work`. If that fails, the C code that called the API is left.
    #[inline(always)]
    pub fn attempt<T>(self, work: impl FnOnce() -> Result<T>) -> T {
        self.conclude(self.paying(
            #[inline(always)]
            || catch_unwind(AssertUnwindSafe(work)),
        ))
    }

    /// Like [`LuaState::attempt`], for a state whose host has given no allocator.
    #[inline(always)]
    pub fn attempt_unpaid<T>(self, work: impl FnOnce() -> Result<T>) -> T {
        self.conclude(catch_unwind(AssertUnwindSafe(work)))
    }

    #[inline(always)]
    fn conclude<T>(self, outcome: std::thread::Result<Result<T>>) -> T {
        match outcome {
            Ok(Ok(result)) => result,
            Ok(Err(error)) => self.raise(error),
            Err(panic) => self.raise_panic(panic),
        }
    }

    #[cold]
    #[inline(never)]
    fn raise_panic(self, panic: Box<dyn Any + Send>) -> ! {
        self.raise(self.or_abort(|| self.panic_error(panic)))
    }

    #[cold]
    #[inline(never)]
    fn raise(self, error: Error) -> ! {
        self.depart(error.into())
    }

    #[cold]
    #[inline(never)]
    fn depart(self, departure: Departure) -> ! {
        // Only a C function can take a detour, and each has a guard around it.
        if let Departure::Error(error) = exits::leave(self, departure) {
            self.or_abort(|| self.report(error));
        }
        if let Some(panic) = self.client().panic.get() {
            panic(self);
        }
        std::process::abort()
    }

    /// Calls a C function, and gives back any error that it raises.
    #[inline(always)]
    pub fn guard(self, function: CFunction, argument: *mut c_void) -> Result<c_int, Departure> {
        if self.payer().is_some() {
            return with_payer(None, || exits::guard(self, function, argument));
        }
        exits::guard(self, function, argument)
    }

    /// Like [`LuaState::guard_any`], where the code has no way to yield.
    pub fn guarded(self, call: impl Fn() -> c_int + Copy) -> Result<c_int> {
        self.guard_any(call).map_err(|departure| match departure {
            Departure::Error(error) => error,
            Departure::Detour(_) => unreachable!("only a C function can yield"),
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

    /// Like [`LuaState::guarded`], for a callback of an API function.
    pub fn call_back(self, call: impl Fn() -> c_int + Copy) -> Result<c_int> {
        self.0.call_back(|| self.guarded(call))
    }

    /// The result of an API function that catches errors.
    #[inline(always)]
    pub fn after_catching(self, status: c_int) -> c_int {
        if status > YIELD {
            self.client().exits.pass_on();
        }
        status
    }

    /// Ends the process if a script has asked to, so that C code which catches errors cannot hide it.
    pub fn honour_exit(self, error: &Error) {
        if let ErrorKind::Exit(status) = error.kind() {
            let closes = self.inspect(|cx| {
                let flag = cx.registry().get(cx, CLOSE_ON_EXIT);
                flag.is_ok_and(|flag| flag.is_truthy())
            });
            if closes {
                self.run_all_finalizers().ok();
                self.inspect(perilune_stdlib::flush_output);
            }
            std::process::exit(status);
        }
    }

    #[cold]
    #[inline(never)]
    pub fn type_error(self, argument: c_int, expected: &[u8]) -> Error {
        let actual = match self.get(argument) {
            None => b"no value".to_vec(),
            Some(value) if value.as_light().is_some() => b"light userdata".to_vec(),
            Some(value) => self.type_name(value),
        };
        self.argument_error(argument, &[expected, b" expected, got ", &actual].concat())
    }

    /// Like [`LuaState::attempt`], for work that has no way to fail.
    pub fn or_abort<T>(self, work: impl FnOnce() -> T) -> T {
        let outcome = self.paying(|| catch_unwind(AssertUnwindSafe(work)));
        outcome.unwrap_or_else(|_| std::process::abort())
    }
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_error(lua: LuaState) -> c_int {
    lua.attempt(|| Err(lua.throw(lua.value(-1))))
}

#[unsafe(no_mangle)]
pub extern "C" fn lua_atpanic(lua: LuaState, panic: Option<CFunction>) -> Option<CFunction> {
    lua.client().panic.replace(panic)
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
    lua.attempt(|| lua.push_bytes(&lua.location(level as usize)?).map(drop));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_traceback(lua: LuaState, of: LuaState, message: Text, level: c_int) {
    lua.attempt(|| {
        let mut text = message
            .get()
            .map_or(Vec::new(), |text| [text, b"\n"].concat());
        text.extend(of.traceback(level as usize));
        lua.push_bytes(&text).map(drop)
    });
}
