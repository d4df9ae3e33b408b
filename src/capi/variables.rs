//! The debug interface to locals and upvalues.

use std::ffi::{c_int, c_void};
use std::ptr;

use perilune_stdlib::foreign::{parameter_name, upvalue_name};
use perilune_vm::foreign::{self, Packed};
use perilune_vm::{Function, Int, Scope, Value};

use super::debug::Record;
use super::handle::LuaState;
use super::types::Text;

impl LuaState {
    /// The name of a local, and where it is in the stack.
    fn local(self, record: *const Record, number: c_int) -> Option<(Text, usize)> {
        let frame = self.frame_of(record)?;
        let (name, position) = frame.local(number as Int)?;
        Some((self.context().texts.name(frame.function(), &name), position))
    }

    /// Gives `work` the function at `index`, and the index of one of its upvalues, if it has that.
    fn with_upvalue<T>(
        self,
        index: c_int,
        number: c_int,
        work: impl for<'s> FnOnce(&Scope<'s>, Function<'s>, usize) -> Option<T>,
    ) -> Option<T> {
        let (function, upvalue) = (self.value(index), (number as usize).wrapping_sub(1));
        self.state().scope(|cx| {
            let function = as_function(cx, function).filter(|it| upvalue < it.upvalue_count())?;
            work(cx, function, upvalue)
        })
    }

    fn upvalue_name(self, index: c_int, number: c_int) -> Option<Text> {
        let name = self.with_upvalue(index, number, |_, function, upvalue| {
            Some(upvalue_name(function, upvalue))
        })?;
        Some(self.context().texts.name(self.value(index), &name))
    }
}

fn as_function<'s>(cx: &Scope<'s>, value: Packed) -> Option<Function<'s>> {
    match foreign::to_value(cx, value) {
        Value::Function(function) => Some(function),
        _ => None,
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_getlocal(lua: LuaState, record: *const Record, number: c_int) -> Text {
    lua.attempt(|| {
        if record.is_null() {
            let function = lua.value(-1);
            let name = lua
                .state()
                .scope(|cx| parameter_name(as_function(cx, function)?, number as Int));
            return Ok(name.map_or(Text::NULL, |name| lua.context().texts.name(function, &name)));
        }
        match lua.local(record, number) {
            Some((name, position)) => lua.push(lua.stack().get(position)).map(|()| name),
            None => Ok(Text::NULL),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn lua_setlocal(lua: LuaState, record: *const Record, number: c_int) -> Text {
    let Some((name, position)) = lua.local(record, number) else {
        return Text::NULL;
    };
    let value = lua.value(-1);
    lua.stack().set(position, value);
    lua.pop(1);
    name
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_getupvalue(lua: LuaState, index: c_int, number: c_int) -> Text {
    lua.attempt(|| {
        let name = lua.upvalue_name(index, number);
        let value = lua.with_upvalue(index, number, |cx, function, upvalue| {
            foreign::to_packed(cx, function.upvalue(cx, upvalue)?).ok()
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
        Some(function.set_upvalue(cx, upvalue, foreign::to_value(cx, value)))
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
