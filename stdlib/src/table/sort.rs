//! `table.sort`.
//!
//! The items are read once, sorted on the side and written back, so a comparison costs no table
//! access, and a comparator that fails or edits the list can do no harm. Equal items keep their order.

use perilune_vm::library::*;
use perilune_vm::{Float, Function, Int, Result, Scope, Value};

use super::{EDIT, batches, check_list, merge};
use crate::support::charge_bytes;

/// Lua never finds fault with the order of a list shorter than this.
const SHORTEST_CHECKED: usize = 4;
/// Its copy, its place among the roots, and its key or its share of the spare list.
const BYTES_PER_ITEM: usize = size_of::<Value>() * 3 / 2 + 16;

pub(super) fn sort(cx: &Scope, (): ()) -> Result<()> {
    let list = check_list(cx, 1, EDIT)?;
    let length = cx.len(list)?;
    if length < 2 {
        return Ok(());
    }
    if length >= i32::MAX as Int {
        return Err(cx.arg_error(1, "array too big"));
    }
    let comparator: Option<Function> = cx.check(2)?;
    // `__len` or holes can claim any length at no cost, and comparators can sort in turn.
    let _copy = cx.reserve_memory((length as usize).saturating_mul(BYTES_PER_ITEM))?;
    let items = read_all(cx, list, length)?;
    cx.charge(items.len().saturating_mul(items.len().ilog2() as usize))?;

    if let Some(comparator) = comparator {
        return sort_by(cx, list, items, |a, b| cx.call_test(comparator, a, b));
    }
    if let Some(mut ints) = all_as(&items, |item| {
        if let Value::Int(int) = item {
            Some(int)
        } else {
            None
        }
    })? {
        ints.sort_unstable();
        return write_all(cx, list, ints.into_iter().map(Value::Int));
    }
    if let Some(mut floats) = all_as(&items, ordered_float)? {
        floats.sort_unstable_by(Float::total_cmp);
        return write_all(cx, list, floats.into_iter().map(Value::Float));
    }
    if let Some(mut strings) = all_as(&items, |item| {
        if let Value::Str(text) = item {
            Some(text)
        } else {
            None
        }
    })? {
        let bytes = strings
            .iter()
            .fold(0_usize, |sum, text| sum.saturating_add(text.len()));
        charge_bytes(cx, bytes.saturating_mul(items.len().ilog2() as usize))?;
        strings.sort_unstable_by_key(|text| text.as_bytes());
        return write_all(cx, list, strings.into_iter().map(Value::Str));
    }
    sort_by(cx, list, items, |a, b| cx.nested(|cx| cx.less_than(a, b)))
}

/// A float that `total_cmp` orders as `<` does: NaN has no place, and -0 must tie with 0.
fn ordered_float(item: Value) -> Option<Float> {
    let Value::Float(float) = item else {
        return None;
    };
    let is_negative_zero = float == 0.0 && float.is_sign_negative();
    (!float.is_nan() && !is_negative_zero).then_some(float)
}

fn with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(capacity)?;
    Ok(items)
}

fn read_all<'s>(cx: &Scope<'s>, list: Value<'s>, length: Int) -> Result<Vec<Value<'s>>> {
    let count = length as usize;

    let mut items = with_capacity(count)?;
    for batch in batches(cx, 1, length) {
        for index in batch? {
            items.push(cx.get_int(list, index)?);
        }
    }
    Ok(items)
}

fn write_all<'s>(
    cx: &Scope<'s>,
    list: Value<'s>,
    items: impl Iterator<Item = Value<'s>>,
) -> Result<()> {
    items
        .zip(1..)
        .try_for_each(|(item, index)| cx.set_int(list, index, item))
}

/// The items as plain keys, if `key` accepts them all.
fn all_as<'s, T>(
    items: &[Value<'s>],
    key: impl Fn(Value<'s>) -> Option<T>,
) -> Result<Option<Vec<T>>> {
    if !items.iter().all(|&item| key(item).is_some()) {
        return Ok(None);
    }
    let mut keys = with_capacity(items.len())?;
    keys.extend(items.iter().copied().filter_map(key));
    Ok(Some(keys))
}

fn sort_by<'s>(
    cx: &Scope<'s>,
    list: Value<'s>,
    mut items: Vec<Value<'s>>,
    mut less: impl FnMut(Value<'s>, Value<'s>) -> Result<bool>,
) -> Result<()> {
    let count = items.len();
    // The values move, not indices of them, which in a long list would miss the cache at each comparison.
    let mut spare = with_capacity(count / 2)?;
    spare.resize(count / 2, Value::Nil);
    merge::sort(&mut items, &mut spare, &mut less)?;
    let (first, last) = (items[0], items[count - 1]);
    if count >= SHORTEST_CHECKED && less(last, first)? && less(first, last)? {
        return Err(cx.error("invalid order function for sorting"));
    }
    write_all(cx, list, items.into_iter())
}
