//! The edits of typed arrays, which have no holes and change nothing when a value does not fit.

use perilune_vm::library::*;
use perilune_vm::{Array, Int, Result, Scope, Value};

use super::batches;
use crate::array::charge;

/// Appends `list[first]` to `list[last]`.
pub(crate) fn append_range<'s>(
    cx: &Scope<'s>,
    array: Array<'s>,
    list: Value<'s>,
    first: Int,
    last: Int,
) -> Result<()> {
    for batch in batches(cx, first, last) {
        let mut batch = batch?;
        cx.nested(|cx| batch.try_for_each(|index| array.push(cx, cx.get_int(list, index)?)))?;
    }
    Ok(())
}

/// `position` is from 1 to one past the length.
pub(super) fn insert<'s>(
    cx: &Scope<'s>,
    array: Array<'s>,
    position: Int,
    value: Value<'s>,
) -> Result<()> {
    let moved = position as usize - 1..array.len();
    charge(cx, array, moved.len())?;
    array.push(cx, value)?;
    array.copy_from(cx, moved.start + 1, array, moved.clone())?;
    array.set(cx, moved.start, value)
}

/// Removes the element at `position`, if there is one.
pub(super) fn remove<'s>(cx: &Scope<'s>, array: Array<'s>, position: Int) -> Result<()> {
    let moved = position as usize..array.len();
    if moved.start == 0 || moved.start > moved.end {
        return Ok(());
    }
    charge(cx, array, moved.len())?;
    array.copy_from(cx, moved.start - 1, array, moved.clone())?;
    array.resize(cx, moved.end - 1)
}

/// `table.move` into an array, for a range that is not empty.
pub(super) fn move_into<'s>(
    cx: &Scope<'s>,
    source: Value<'s>,
    [first, last, to]: [Int; 3],
    target: Array<'s>,
) -> Result<()> {
    let end = target.len() as Int + 1;
    if !(1..=end).contains(&to) {
        return Err(cx.arg_error(4, format!("index from 1 to {end} expected, got {to}")));
    }
    let (source, range) = match source {
        Value::Array(source)
            if source.has_kind_of(target) && first >= 1 && last <= source.len() as Int =>
        {
            (source, first as usize - 1..last as usize)
        }
        // Converting them all on the side finds a bad value before anything changes.
        _ => {
            let converted = cx.array_of(target.element_type(), target.record(), 0)?;
            append_range(cx, converted, source, first, last)?;
            (converted, 0..converted.len())
        }
    };
    charge(cx, target, range.len())?;
    target.copy_from(cx, to as usize - 1, source, range)
}
