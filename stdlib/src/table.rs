//! The `table` library (manual §6.6). Every function respects metamethods.

mod arrays;
mod merge;
mod sort;

use std::ops::RangeInclusive;

use perilune_vm::library::*;
use perilune_vm::{Int, Intrinsic, Native, Result, Scope, Str, Table, Value, native};

pub(crate) use self::arrays::append_range;
use crate::string::{append, append_text};

/// A long loop charges the budget, and lets go of the values that it has read, this often.
const BATCH: Int = 256;

const READ: &[&str] = &["__index"];
const WRITE: &[&str] = &["__newindex"];
const MEASURE_AND_READ: &[&str] = &["__index", "__len"];
const EDIT: &[&str] = &["__index", "__newindex", "__len"];

pub(crate) static FUNCTIONS: &[Native] = &[
    native!("table.concat", concat),
    Intrinsic::TableInsert.of(native!("table.insert", insert)),
    native!("table.move", move_range),
    native!("table.pack", pack),
    Intrinsic::TableRemove.of(native!("table.remove", remove)),
    native!("table.sort", sort::sort),
    Intrinsic::TableUnpack.of(native!("table.unpack", unpack)),
];

pub(crate) fn open<'s>(cx: &Scope<'s>) -> Result<Table<'s>> {
    cx.library(FUNCTIONS)
}

/// An argument that is a table or array, or can act as one because it has all of `metamethods`.
#[inline]
fn check_list<'s>(cx: &Scope<'s>, position: usize, metamethods: &[&str]) -> Result<Value<'s>> {
    let list = cx.arg(position);
    if matches!(list, Value::Table(_) | Value::Array(_))
        || metamethods
            .iter()
            .all(|name| !cx.metafield(list, name).is_nil())
    {
        Ok(list)
    } else {
        Err(cx.type_error(position, "table"))
    }
}

/// Cuts `first..=last` into batches, and charges for each as it is handed out.
fn batches(cx: &Scope, first: Int, last: Int) -> impl Iterator<Item = Result<RangeInclusive<Int>>> {
    (first..=last).step_by(BATCH as usize).map(move |start| {
        let end = start.saturating_add(BATCH - 1).min(last);
        cx.charge((end - start + 1) as usize)?;
        Ok(start..=end)
    })
}

/// One end of a copy: a list, and the index at which the items start.
type End<'s> = (Value<'s>, Int);

/// Copies `count` items, from the last to the first if `backwards`.
#[inline]
fn copy<'s>(
    cx: &Scope<'s>,
    (source, from): End<'s>,
    (target, to): End<'s>,
    count: Int,
    backwards: bool,
) -> Result<()> {
    if let (Value::Table(table), Value::Table(other)) = (source, target)
        && table == other
        && let (Ok(from), Ok(to), Ok(count)) = (from.try_into(), to.try_into(), count.try_into())
        && table.move_items(cx, from, to, count)
    {
        return cx.charge(count);
    }
    for batch in batches(cx, 0, count - 1) {
        let mut batch = batch?;
        cx.nested(|cx| {
            batch.try_for_each(|step| {
                let offset = if backwards { count - 1 - step } else { step };
                cx.set_int(target, to + offset, cx.get_int(source, from + offset)?)
            })
        })?;
    }
    Ok(())
}

fn insert(cx: &Scope, (): ()) -> Result<()> {
    let list = check_list(cx, 1, EDIT)?;
    let length = cx.len(list)?;
    let end = length.wrapping_add(1);
    let position = match cx.arg_count() {
        2 => end,
        3 => {
            let position: Int = cx.check(2)?;
            if position.wrapping_sub(1).cast_unsigned() >= end.cast_unsigned() {
                return Err(cx.arg_error(2, "position out of bounds"));
            }
            position
        }
        _ => return Err(cx.error("wrong number of arguments to 'insert'")),
    };
    if let Value::Array(array) = list {
        return arrays::insert(cx, array, position, cx.arg(cx.arg_count()));
    }
    if position < end {
        // Once the list has grown by its last item, the others move within it.
        cx.set_int(list, end, cx.get_int(list, length)?)?;
        copy(
            cx,
            (list, position),
            (list, position + 1),
            length - position,
            true,
        )?;
    }
    cx.set_int(list, position, cx.arg(cx.arg_count()))
}

fn remove<'s>(cx: &Scope<'s>, (): ()) -> Result<Value<'s>> {
    let list = check_list(cx, 1, EDIT)?;
    let length = cx.len(list)?;
    let position = cx.check::<Option<Int>>(2)?.unwrap_or(length);
    if position != length && position.wrapping_sub(1).cast_unsigned() > length.cast_unsigned() {
        return Err(cx.arg_error(2, "position out of bounds"));
    }
    let removed = cx.get_int(list, position)?;
    if let Value::Array(array) = list {
        return arrays::remove(cx, array, position).map(|()| removed);
    }
    if position < length {
        copy(
            cx,
            (list, position + 1),
            (list, position),
            length - position,
            false,
        )?;
    }
    cx.set_int(list, position.max(length), Value::Nil)?;
    Ok(removed)
}

fn move_range<'s>(cx: &Scope<'s>, (): ()) -> Result<Value<'s>> {
    let (first, last, to): (Int, Int, Int) = (cx.check(2)?, cx.check(3)?, cx.check(4)?);
    let source = check_list(cx, 1, READ)?;
    let target = check_list(cx, if cx.arg(5).is_nil() { 1 } else { 5 }, WRITE)?;
    if first <= last {
        let Some(count) = last.checked_sub(first).and_then(|span| span.checked_add(1)) else {
            return Err(cx.arg_error(3, "too many elements to move"));
        };
        if to.checked_add(count - 1).is_none() {
            return Err(cx.arg_error(4, "destination wrap around"));
        }
        if let Value::Array(array) = target {
            return arrays::move_into(cx, source, [first, last, to], array).map(|()| target);
        }
        let backwards = first < to && to <= last && may_share_items(cx, source, target)?;
        copy(cx, (source, first), (target, to), count, backwards)?;
    }
    Ok(target)
}

/// `source == target`, since two proxies can say through `__eq` that they stand for one list.
fn may_share_items<'s>(cx: &Scope<'s>, source: Value<'s>, target: Value<'s>) -> Result<bool> {
    if source == target || source.type_name() != target.type_name() {
        return Ok(source == target);
    }
    let mut metamethods = [source, target]
        .into_iter()
        .map(|list| cx.metafield(list, "__eq"));
    match metamethods.find(|metamethod| !metamethod.is_nil()) {
        Some(equal) => Ok(cx.call_one(equal, (source, target))?.is_truthy()),
        None => Ok(false),
    }
}

fn concat<'s>(cx: &Scope<'s>, (): ()) -> Result<Str<'s>> {
    let list = check_list(cx, 1, MEASURE_AND_READ)?;
    let length = cx.len(list)?;
    let separator = cx.check::<Option<Str>>(2)?.map_or(&[][..], Str::as_bytes);
    let mut first = cx.check::<Option<Int>>(3)?.unwrap_or(1);
    let last = cx.check::<Option<Int>>(4)?.unwrap_or(length);
    let mut out = cx.buffer();
    // The last item has no separator, so it is left to the loop, like anything unusual.
    if let (Value::Table(table), Ok(from @ 1..), Ok(to @ 1..)) =
        (list, usize::try_from(first), usize::try_from(last))
    {
        first += table.write_items(cx, from - 1..to - 1, separator, &mut out)? as Int;
    }
    for batch in batches(cx, first, last) {
        let mut batch = batch?;
        cx.nested(|cx| {
            batch.try_for_each(|index| {
                let item = cx.get_int(list, index)?;
                if !append_text(cx, &mut out, item)? {
                    let kind = item.type_name();
                    return Err(cx.error(format!(
                        "invalid value ({kind}) at index {index} in table for 'concat'"
                    )));
                }
                if index == last || separator.is_empty() {
                    Ok(())
                } else {
                    append(cx, &mut out, separator)
                }
            })
        })?;
    }
    out.finish(cx)
}

fn pack<'s>(cx: &Scope<'s>, (): ()) -> Result<Table<'s>> {
    let count = cx.arg_count();
    cx.charge(count)?;
    let table = cx.table_with_capacity(count, 1)?;
    for position in 1..=count {
        cx.set_int(table.into(), position as Int, cx.arg(position))?;
    }
    table.set_field(cx, "n", count)?;
    Ok(table)
}

fn unpack(cx: &Scope, (): ()) -> Result<()> {
    let list = cx.arg(1);
    let first = cx.check::<Option<Int>>(2)?.unwrap_or(1);
    let last = cx
        .check::<Option<Int>>(3)?
        .map_or_else(|| cx.len(list), Ok)?;
    if first > last {
        return Ok(());
    }
    match i32::try_from(last.abs_diff(first)).map(|span| span as usize + 1) {
        Ok(count) if cx.has_room(count) => {}
        _ => return Err(cx.error("too many results to unpack")),
    }
    (first..=last).try_for_each(|index| cx.push(cx.get_int(list, index)?))
}
