//! Arithmetic, comparison, concatenation and length.

use std::ffi::c_int;

use perilune_bytecode::number::widen_int;
use perilune_bytecode::{BinaryOp, CompareOp, UnaryOp};
use perilune_vm::{Error, Result};

use super::handle::LuaState;

/// In the order of `LUA_OPADD` and the rest. The unary ones follow.
const BINARY: [BinaryOp; 12] = {
    use BinaryOp::*;
    [
        Add, Sub, Mul, Mod, Pow, Div, FloorDiv, BitAnd, BitOr, BitXor, Shl, Shr,
    ]
};
const UNARY: [UnaryOp; 2] = [UnaryOp::Neg, UnaryOp::BitNot];
const COMPARISONS: [CompareOp; 3] = [CompareOp::Eq, CompareOp::Lt, CompareOp::Le];

fn operation<T: Copy>(operations: &[T], code: usize) -> Result<T> {
    let found = operations.get(code).copied();
    found.ok_or_else(|| Error::runtime("invalid operation"))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_arith(lua: LuaState, code: c_int) {
    lua.attempt(|| {
        let last = lua.value(-1);
        let result = if let Some(&op) = BINARY.get(code as usize) {
            lua.require(2)?;
            let result = lua.binary(op, lua.value(-2), last)?;
            lua.pop(1);
            result
        } else {
            let op = operation(&UNARY, code as usize - BINARY.len())?;
            lua.unary(op, last)?
        };
        lua.set(-1, result);
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_compare(lua: LuaState, left: c_int, right: c_int, code: c_int) -> c_int {
    let (Some(left), Some(right)) = (lua.get(left), lua.get(right)) else {
        return 0;
    };
    lua.attempt(|| {
        let op = operation(&COMPARISONS, code as usize)?;
        Ok(lua.compare(op, left, right)?.into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn lua_rawequal(lua: LuaState, left: c_int, right: c_int) -> c_int {
    matches!((lua.get(left), lua.get(right)), (Some(left), Some(right)) if left.raw_equal(right))
        .into()
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_concat(lua: LuaState, count: c_int) {
    lua.attempt(|| {
        if count == 0 {
            return lua.push_bytes(b"").map(drop);
        }
        lua.concat(count)
    });
}

#[unsafe(no_mangle)]
extern "C-unwind" fn lua_len(lua: LuaState, index: c_int) {
    let value = lua.value(index);
    lua.attempt(|| lua.push(lua.unary(UnaryOp::Len, value)?));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_len(lua: LuaState, index: c_int) -> i64 {
    let value = lua.value(index);
    widen_int(lua.attempt(|| lua.scope(|cx| cx.len(value.root(cx)))))
}

#[unsafe(no_mangle)]
pub extern "C" fn lua_rawlen(lua: LuaState, index: c_int) -> u64 {
    let value = lua.value(index);
    let length = match value.border() {
        Some(border) => border,
        None if let Some(bytes) = value.as_bytes() => bytes.len(),
        None => lua.block_of(value).map_or(0, |block| block.len()),
    };
    length as u64
}
