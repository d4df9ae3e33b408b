//! The debug interface to locals and upvalues.

use std::ffi::{c_int, c_void};
use std::ptr;

use perilune_stdlib::foreign::{parameter_name, upvalue_name};
use perilune_vm::foreign::Unrooted;
use perilune_vm::library::*;
use perilune_vm::{Function, Int, Scope, Value};

use super::debug::Record;
use super::handle::LuaState;
use super::types::Text;

impl LuaState {
    /// Gives `work` the function at `index`, and the index of one of its upvalues, if it has that.
    fn with_upvalue<T>(
        self,
        index: c_int,
        number: c_int,
        work: impl for<'s> FnOnce(&Scope<'s>, Function<'s>, usize) -> Option<T>,
    ) -> Option<T> {
        let (function, upvalue) = (self.value(index), (number as usize).wrapping_sub(1));
        self.inspect(|cx| {
            let function = as_function(cx, function).filter(|it| upvalue < it.upvalue_count())?;
            work(cx, function, upvalue)
        })
    }

    fn upvalue_name(self, index: c_int, number: c_int) -> Option<Text> {
        let name = self.with_upvalue(index, number, |_, function, upvalue| {
            Some(upvalue_name(function, upvalue))
        })?;
        Some(self.lasting_name(self.value(index), &name))
    }
}

fn as_function<'s>(cx: &Scope<'s>, value: Unrooted) -> Option<Function<'s>> {
    match value.root(cx) {
        Value::Function(function) => Some(function),
        _ => None,
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_getlocal(lua: LuaState, record: *const Record, number: c_int) -> Text {
    lua.attempt(|| {
        if record.is_null() {
            let function = lua.value(-1);
            let name = lua.inspect(|cx| parameter_name(as_function(cx, function)?, number as Int));
            return Ok(name.map_or(Text::NULL, |name| lua.lasting_name(function, &name)));
        }
        let Some(frame) = lua.frame_of(record) else {
            return Ok(Text::NULL);
        };
        let Some((name, value)) = frame.local(number as Int) else {
            return Ok(Text::NULL);
        };
        let name = lua.lasting_name(frame.function(), &name);
        lua.push(value).map(|()| name)
    })
}

#[unsafe(no_mangle)]
extern "C" fn lua_setlocal(lua: LuaState, record: *const Record, number: c_int) -> Text {
    let set = lua.frame_of(record).and_then(|frame| {
        let name = lua.paying(|| lua.set_local(frame, number as Int, lua.value(-1)))?;
        lua.pop(1);
        Some(lua.lasting_name(frame.function(), &name))
    });
    set.unwrap_or(Text::NULL)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_getupvalue(lua: LuaState, index: c_int, number: c_int) -> Text {
    lua.attempt(|| {
        let name = lua.upvalue_name(index, number);
        let value = lua.with_upvalue(index, number, |cx, function, upvalue| {
            Unrooted::of(cx, function.upvalue(cx, upvalue)?).ok()
        });
        value.map_or(Ok(()), |value| lua.push(value))?;
        Ok(name.unwrap_or(Text::NULL))
    })
}

#[unsafe(no_mangle)]
extern "C" fn lua_setupvalue(lua: LuaState, index: c_int, number: c_int) -> Text {
    let Some(name) = lua.upvalue_name(index, number) else {
        return Text::NULL;
    };
    let value = lua.value(-1);
    lua.with_upvalue(index, number, |cx, function, upvalue| {
        Some(function.set_upvalue(cx, upvalue, value.root(cx)))
    });
    lua.pop(1);
    name
}

#[unsafe(no_mangle)]
extern "C" fn lua_upvalueid(lua: LuaState, index: c_int, number: c_int) -> *mut c_void {
    let id = lua.with_upvalue(index, number, |_, function, upvalue| {
        function.upvalue_id(upvalue)
    });
    ptr::without_provenance_mut(id.unwrap_or(0))
}

#[unsafe(no_mangle)]
extern "C" fn lua_upvaluejoin(
    lua: LuaState,
    index: c_int,
    number: c_int,
    source: c_int,
    source_number: c_int,
) {
    let (source, shared) = (lua.value(source), (source_number as usize).wrapping_sub(1));
    lua.with_upvalue(index, number, |cx, function, upvalue| {
        Some(function.join_upvalue(cx, upvalue, as_function(cx, source)?, shared))
    });
}
