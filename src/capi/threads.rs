//! Threads, and resuming them.

use std::ffi::c_int;

use perilune_vm::foreign::{Packed, State};
use perilune_vm::{Error, Result, ThreadStatus};

use super::handle::LuaState;
use super::stack::lua_gettop;
use super::types::{MEMORY_ERROR, MIN_STACK, OK, Out, RUNTIME_ERROR, YIELD};

impl LuaState {
    /// Whether it is the main thread, and the host is between calls.
    fn is_idle_main(self) -> bool {
        self.thread().is_main.get() && self.is_running() && self.state().host.call_depth == 0
    }

    /// Has `work` treat this thread as a coroutine, which Lua allows of the main thread too.
    fn as_coroutine<T>(self, work: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        if self.is_idle_main() {
            self.state().beside_main(work)
        } else {
            work(self.state())
        }
    }

    fn status_of(self, error: Packed) -> c_int {
        if error == self.state().memory_message.into() {
            MEMORY_ERROR
        } else {
            RUNTIME_ERROR
        }
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_newthread(lua: LuaState) -> LuaState {
    lua.attempt(|| {
        let thread = lua.running(State::new_thread)?;
        let new = LuaState::new(lua.state_pointer(), thread);
        thread.refresh_status();
        new.promise(MIN_STACK)?;
        lua.push_new(thread.into()).map(|()| new)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_pushthread(lua: LuaState) -> c_int {
    lua.attempt(|| lua.push(lua.thread().into()));
    lua.thread().is_main.get().into()
}

#[unsafe(no_mangle)]
extern "C" fn lua_tothread(lua: LuaState, index: c_int) -> Option<LuaState> {
    let thread = lua.value(index).as_thread()?;
    if thread.status.get() == ThreadStatus::Dead {
        lua.state().cover_dead(thread);
    }
    Some(LuaState::new(lua.state_pointer(), thread))
}

#[unsafe(no_mangle)]
extern "C" fn lua_status(lua: LuaState) -> c_int {
    let thread = lua.thread();
    let is_waiting = thread.status.get() == ThreadStatus::Suspended || lua.is_idle_main();
    if thread.failed.get() {
        lua.status_of(thread.error.get())
    } else if is_waiting && thread.stack.frames().len() > 1 {
        YIELD
    } else {
        OK
    }
}

#[unsafe(no_mangle)]
extern "C" fn lua_isyieldable(lua: LuaState) -> c_int {
    lua.thread().is_yieldable().into()
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_resume(
    lua: LuaState,
    _from: Option<LuaState>,
    arguments: c_int,
    results: Out<c_int>,
) -> c_int {
    lua.attempt(|| {
        let resumed = lua.first_of(arguments).and_then(|_| {
            lua.as_coroutine(|state| state.resume_in_place(lua.thread(), arguments as usize))
        });
        let (status, count) = match resumed {
            Ok(count) if lua.stack().frames().len() > 1 => (YIELD, count as c_int),
            Ok(count) => (OK, count as c_int),
            Err(error) => (lua.report(error), lua_gettop(lua)),
        };
        results.set(count);
        Ok(status)
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_closethread(lua: LuaState, _from: Option<LuaState>) -> c_int {
    lua.attempt(|| {
        let thread = lua.thread();
        let closed = lua.as_coroutine(|state| match thread.status.get() {
            ThreadStatus::Suspended | ThreadStatus::Dead => state.close_thread(thread),
            status => Err(Error::runtime(format!(
                "cannot close a {} coroutine",
                status.name()
            ))),
        });
        match closed {
            Ok(None) => Ok(OK),
            Ok(Some(error)) => lua.push_plain(error).map(|()| {
                lua.state().touch(thread);
                lua.status_of(error)
            }),
            Err(error) => Ok(lua.report(error)),
        }
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_resetthread(lua: LuaState) -> c_int {
    lua_closethread(lua, None)
}
