//! Typed arrays, whose packed elements C code reads and writes in place.

use std::ffi::{c_int, c_void};
use std::ptr;

use perilune_vm::foreign::Unrooted;
use perilune_vm::library::*;
use perilune_vm::{Array, Elements, Result, Scope, TypeKind, Value};

use crate::capi::handle::LuaState;
use crate::capi::types::Out;

/// From `PERILUNE_AU8`, which is 1.
const KINDS: [TypeKind; 15] = {
    use TypeKind::*;
    [
        U8, I32, F32, Int, Float, Vec2, Vec3, Vec4, Quat, Mat3, Mat4, I8, I16, U16, U32,
    ]
};

fn kind_of(code: c_int) -> Option<TypeKind> {
    KINDS.get((code as usize).wrapping_sub(1)).copied()
}

fn as_array<'s>(cx: &Scope<'s>, value: Unrooted) -> Option<Array<'s>> {
    match value.root(cx) {
        Value::Array(array) => Some(array),
        _ => None,
    }
}

/// Null unless they are packed. A 32-bit build has no arrays of `lua_Integer` or `lua_Number`.
fn elements_of(array: Array<'_>) -> *mut c_void {
    let is_wide = size_of::<perilune_vm::Int>() == size_of::<i64>();
    match array.elements() {
        Some(Elements::U8(mut list)) => list.as_mut_ptr().cast(),
        Some(Elements::I8(mut list)) => list.as_mut_ptr().cast(),
        Some(Elements::I16(mut list)) => list.as_mut_ptr().cast(),
        Some(Elements::U16(mut list)) => list.as_mut_ptr().cast(),
        Some(Elements::U32(mut list)) => list.as_mut_ptr().cast(),
        Some(Elements::I32(mut list)) => list.as_mut_ptr().cast(),
        Some(Elements::Int(mut list)) if is_wide => list.as_mut_ptr().cast(),
        Some(Elements::Float(mut list)) if is_wide => list.as_mut_ptr().cast(),
        Some(Elements::Lanes(mut list)) => list.as_mut_ptr().cast(),
        _ => ptr::null_mut(),
    }
}

impl LuaState {
    fn check_kind(self, code: c_int) -> Result<TypeKind> {
        kind_of(code).ok_or_else(|| self.error(format!("invalid kind of array ({code})")))
    }
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_newarray(lua: LuaState, kind: c_int, length: usize) -> *mut c_void {
    lua.attempt(|| {
        let kind = lua.check_kind(kind)?;
        lua.push_made(|cx| cx.array(kind, None, length).map(Value::from))
    });
    perilune_toarray(lua, -1, kind, Out::NOWHERE)
}

#[unsafe(no_mangle)]
extern "C" fn perilune_toarray(
    lua: LuaState,
    index: c_int,
    kind: c_int,
    length: Out<usize>,
) -> *mut c_void {
    let value = lua.value(index);
    let found = lua.inspect(|cx| {
        let array = as_array(cx, value).filter(|array| Some(array.kind()) == kind_of(kind))?;
        Some((elements_of(array), array.len())).filter(|(elements, _)| !elements.is_null())
    });
    let (elements, count) = found.unwrap_or((ptr::null_mut(), 0));
    length.set(count);
    elements
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_checkarray(
    lua: LuaState,
    argument: c_int,
    kind: c_int,
    length: Out<usize>,
) -> *mut c_void {
    let elements = perilune_toarray(lua, argument, kind, length);
    if !elements.is_null() {
        return elements;
    }
    lua.attempt(|| {
        let (expected, value) = (
            format!("array of {}", lua.check_kind(kind)?.name()),
            lua.value(argument),
        );
        let given = lua.scope(|cx| {
            as_array(cx, value)
                .map(|array| array.kind_name(cx))
                .transpose()
        })?;
        Err(match given {
            Some(given) => {
                let reason = [expected.as_bytes(), b" expected, got array of ", &given].concat();
                lua.argument_error(argument, &reason)
            }
            None => lua.type_error(argument, expected.as_bytes()),
        })
    })
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_resizearray(
    lua: LuaState,
    index: c_int,
    length: usize,
) -> *mut c_void {
    let value = lua.value(index);
    lua.attempt(|| {
        let resize = |cx: &Scope<'_>| {
            let resized = as_array(cx, value).map(|array| array.resize(cx, length).map(|()| array));
            Ok(resized.transpose()?.map(elements_of))
        };
        lua.scope(resize)?
            .ok_or_else(|| lua.type_error(index, b"array"))
    })
}
