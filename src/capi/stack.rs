//! The stack: its size, and moving values about.

use std::ffi::c_int;

use perilune_vm::Result;
use perilune_vm::foreign::{Packed, Place};

use super::handle::LuaState;
use super::types::{MAX_STACK, REGISTRY, Text};

impl LuaState {
    /// Makes room for `count` more values, which the collector then leaves.
    #[inline(never)]
    pub fn promise(self, count: usize) -> Result<()> {
        let promised = &self.stack().promised;
        promised.set(promised.get().max(count as u32));
        self.state()
            .reserve_on(self.thread(), self.top() + count, Packed::NIL)
    }

    pub fn close_slots(self, from: usize) -> Result<()> {
        if self.stack().next_to_close(from).is_none() {
            return Ok(());
        }
        self.running(|state| state.close_slots(from))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn lua_absindex(lua: LuaState, index: c_int) -> c_int {
    if index > 0 || index <= REGISTRY {
        index
    } else {
        lua_gettop(lua) + index + 1
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn lua_gettop(lua: LuaState) -> c_int {
    lua.top().wrapping_sub(lua.stack().base()) as c_int
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_settop(lua: LuaState, index: c_int) {
    let (base, old) = (lua.stack().base(), lua.top());
    if index < 0 {
        let top = old as isize + index as isize + 1;
        if top >= base as isize && !lua.stack().has_closables() && (top > 0 || lua.is_running()) {
            return lua.stack().top.set(top as usize);
        }
    } else if base + index as usize <= old && !lua.stack().has_closables() && lua.is_running() {
        return lua.stack().top.set(base + index as usize);
    }
    set_top_in_full(lua, index);
}

#[inline(never)]
fn set_top_in_full(lua: LuaState, index: c_int) {
    let base = lua.stack().base();
    let top = match usize::try_from(index) {
        Ok(count) => base + count,
        Err(_) => lua.top().saturating_sub(!index as usize).max(base),
    };
    lua.attempt(|| {
        lua.close_slots(top)?;
        lua.set_top(top)
    });
    if top == 0 {
        lua.thread().refresh_status();
    }
}

#[unsafe(no_mangle)]
extern "C" fn lua_checkstack(lua: LuaState, count: c_int) -> c_int {
    let count = count.max(0) as usize;
    (lua.top() + count <= MAX_STACK && lua.promise(count).is_ok()).into()
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_checkstack(lua: LuaState, count: c_int, reason: Text) {
    lua.attempt(|| match reason {
        _ if lua_checkstack(lua, count) != 0 => Ok(()),
        _ if let Some(reason) = reason.get() => {
            Err(lua.error([b"stack overflow (", reason, b")"].concat()))
        }
        _ => Err(lua.error("stack overflow")),
    });
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn lua_pushvalue(lua: LuaState, index: c_int) {
    if !lua.peek(index).is_some_and(|value| lua.try_push(value)) {
        in_full!((lua: LuaState, index: c_int) { lua.attempt(|| lua.push(lua.value(index))) });
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn lua_copy(lua: LuaState, from: c_int, to: c_int) {
    lua.set(to, lua.value(from));
}

#[inline(always)]
fn reverse(mut places: &[Place]) {
    while let [first, between @ .., last] = places {
        let value = first.get();
        first.set(last.get());
        last.set(value);
        places = between;
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn lua_rotate(lua: LuaState, index: c_int, distance: c_int) {
    let Some(places) = lua.stack().values().get(lua.position(index)..lua.top()) else {
        return;
    };
    let steps = distance.unsigned_abs() as usize;
    let split = if distance >= 0 {
        places.len().wrapping_sub(steps)
    } else {
        steps
    };
    if let Some((lower, upper)) = places.split_at_checked(split) {
        reverse(lower);
        reverse(upper);
        reverse(places);
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_xmove(from: LuaState, to: LuaState, count: c_int) {
    if from == to {
        return;
    }
    from.attempt(|| {
        let first = from.first_of(count)?;
        for position in first..from.top() {
            to.push(from.stack().get(position))?;
        }
        from.stack().top.set(first);
        if from.top() == 0 {
            from.thread().refresh_status();
        }
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_toclose(lua: LuaState, index: c_int) {
    lua.attempt(|| {
        let position = lua.position(index);
        if position >= lua.top() || lua.stack().next_to_close(position).is_some() {
            return Err(lua.error("the slot to close is not above all others"));
        }
        lua.running(|state| state.mark_slot_to_close(position))
    });
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_closeslot(lua: LuaState, index: c_int) {
    lua.attempt(|| lua.close_slots(lua.position(index)));
    lua.set(index, Packed::NIL);
}
