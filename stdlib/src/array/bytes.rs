//! `to_bytes` and `from_bytes`: packed elements as a string, little-endian.

use perilune_vm::library::*;
use perilune_vm::{Array, Result, Scope, Str};

use super::{element_type, mismatch};

pub(super) fn to_bytes<'s>(cx: &Scope<'s>, array: Array<'s>) -> Result<Str<'s>> {
    if array.element_bytes(cx)?.is_none() {
        return Err(mismatch(cx, 1, b"array of a packed kind"));
    }
    let mut text = cx.buffer();
    array.write_bytes(cx, &mut text)?;
    text.finish(cx)
}

pub(super) fn from_bytes<'s>(cx: &Scope<'s>, (): ()) -> Result<Array<'s>> {
    let ((ty, record), text) = (element_type(cx)?, cx.check::<Str>(2)?);
    let array = cx.array_of(ty, record, 0)?;
    let Some(size) = array.element_bytes(cx)? else {
        let problem = [&b"packed kind expected, got "[..], &array.kind_name(cx)?].concat();
        return Err(cx.arg_error(1, problem));
    };
    if !text.len().is_multiple_of(size) {
        let problem = format!("a multiple of {size} bytes expected, got {}", text.len());
        return Err(cx.arg_error(2, problem));
    }
    if !array.read_bytes(cx, &text)? {
        return Err(cx.arg_error(2, format!("an element is out of range for {ty}")));
    }
    Ok(array)
}
