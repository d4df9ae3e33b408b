//! The global `array`, which makes typed arrays and holds their methods.

mod arithmetic;
mod bytes;
mod geometry;
mod reduce;

use std::ops::Range;

use perilune_vm::library::*;
use perilune_vm::{
    Array, Error, Int, Intrinsic, Native, Result, Scope, Table, Type, TypeKind, Value, native,
    steps,
};

use self::arithmetic::Operation;
use self::reduce::Reduction;
use crate::support::{joined_error, quoting_error, to_int};
use crate::table::append_range;
use crate::vector::install_type;

/// How many lanes or other entries a bulk operation gets through in one step of the budget.
const ENTRIES_PER_STEP: usize = 4;

pub(crate) static FUNCTIONS: &[Native] = &[
    native!("array.new", new),
    native!("array.from", from),
    native!("array.kind", kind),
    Intrinsic::ArrayPush.of(native!("array.push", push)),
    native!("array.pop", pop),
    native!("array.resize", resize),
    native!("array.fill", fill),
    native!("array.copy", copy),
    native!("array.clear", |cx, array| resize(cx, (array, 0))),
    native!("array.swap_remove", swap_remove),
    native!("array.find", find),
    native!("array.slice", slice),
    native!("array.to_bytes", bytes::to_bytes),
    native!("array.from_bytes", bytes::from_bytes),
    native!("array.add", |cx, array| arithmetic::run(
        cx,
        array,
        Operation::Add
    )),
    native!("array.sub", |cx, array| arithmetic::run(
        cx,
        array,
        Operation::Sub
    )),
    native!("array.mul", |cx, array| arithmetic::run(
        cx,
        array,
        Operation::Mul
    )),
    native!("array.scale", arithmetic::scale),
    native!("array.add_scaled", |cx, array| arithmetic::run(
        cx,
        array,
        Operation::AddScaled
    )),
    native!("array.transform_points", geometry::transform::<true>),
    native!("array.transform_vectors", geometry::transform::<false>),
    native!("array.sum", |cx, array| reduce::run(
        cx,
        array,
        Reduction::Sum
    )),
    native!("array.min", |cx, array| reduce::run(
        cx,
        array,
        Reduction::Min
    )),
    native!("array.max", |cx, array| reduce::run(
        cx,
        array,
        Reduction::Max
    )),
];

pub(crate) fn open(cx: &Scope) -> Result<()> {
    let example = cx.array(TypeKind::U8, None, 0)?;
    install_type(cx, cx.library(FUNCTIONS)?, None, example.into())
}

/// Charges for work on `count` elements of the array.
pub(crate) fn charge(cx: &Scope, array: Array, count: usize) -> Result<()> {
    cx.charge(count.saturating_mul(array.lane_count()) / ENTRIES_PER_STEP)
}

/// The kind of an array that is neither of arrays nor of optional values.
fn plain_kind(array: Array) -> Option<TypeKind> {
    let element = array.element_type();
    (!element.is_array() && !element.is_optional).then_some(element.kind)
}

/// Such as "array of vec3", or the name of another type.
fn describe<'s>(cx: &Scope<'s>, value: Value<'s>) -> Result<Vec<u8>> {
    Ok(match value {
        Value::Array(array) => [&b"array of "[..], &array.kind_name(cx)?].concat(),
        _ => value.type_name().into(),
    })
}

/// "bad argument", for one that should be as `wanted` says.
#[cold]
fn mismatch(cx: &Scope, position: usize, wanted: &[u8]) -> Error {
    match describe(cx, cx.arg(position)) {
        Ok(given) => cx.arg_error(position, [wanted, b" expected, got ", &given].concat()),
        Err(error) => error,
    }
}

/// The error for an array whose kind an operation does not suit.
#[cold]
fn unsuitable<'s>(cx: &Scope<'s>, array: Array<'s>, action: &str, wanted: &str) -> Error {
    let given = describe(cx, array.into()).unwrap_or_default();
    let (action, wanted) = (action.as_bytes(), wanted.as_bytes());
    joined_error(
        cx,
        &[
            b"attempt to ",
            action,
            b" an ",
            &given,
            b" (",
            wanted,
            b" expected)",
        ],
    )
}

#[cold]
fn borrowed(cx: &Scope) -> Error {
    cx.error("array is borrowed by the host")
}

/// An argument that is an array of the same kind as `like`.
fn same_kind<'s>(cx: &Scope<'s>, position: usize, like: Array<'s>) -> Result<Array<'s>> {
    match cx.arg(position) {
        Value::Array(other) if other.has_kind_of(like) => Ok(other),
        _ => Err(mismatch(cx, position, &describe(cx, like.into())?)),
    }
}

/// The first argument: a record, or a type as a field spells it.
fn element_type<'s>(cx: &Scope<'s>) -> Result<(Type, Option<Table<'s>>)> {
    let (text, record) = match cx.arg(1) {
        Value::Str(text) => (text.as_bytes(), None),
        Value::Table(record) => (&[][..], Some(record)),
        _ => return Err(cx.type_error(1, "kind or record")),
    };
    let (ty, _) = Type::parse(text);
    if ty.kind == TypeKind::Record && record.is_none() {
        return Err(quoting_error(cx, 1, "unknown kind", text));
    }
    Ok((ty, record))
}

/// An optional argument that is a whole number within bounds.
fn bounded(cx: &Scope, position: usize, default: usize, low: usize, high: usize) -> Result<usize> {
    let Some(given) = cx.check::<Option<Int>>(position)? else {
        return Ok(default);
    };
    let within = usize::try_from(given)
        .ok()
        .filter(|given| (low..=high).contains(given));
    within.ok_or_else(|| {
        cx.arg_error(
            position,
            format!("index from {low} to {high} expected, got {given}"),
        )
    })
}

/// The elements that two optional arguments, the first index and the last, select.
fn range(cx: &Scope, position: usize, array: Array) -> Result<Range<usize>> {
    let start = bounded(cx, position, 1, 1, array.len() + 1)? - 1;
    let end = bounded(cx, position + 1, array.len(), 0, array.len())?;
    Ok(start..end.max(start))
}

fn new<'s>(cx: &Scope<'s>, (): ()) -> Result<Array<'s>> {
    let (ty, record) = element_type(cx)?;
    let array = cx.array_of(ty, record, 0)?;
    resize(cx, (array, cx.check::<Option<Int>>(2)?.unwrap_or(0)))
}

fn from<'s>(cx: &Scope<'s>, (): ()) -> Result<Array<'s>> {
    let (ty, record) = element_type(cx)?;
    let list @ (Value::Table(_) | Value::Array(_)) = cx.arg(2) else {
        return Err(cx.type_error(2, "table"));
    };
    let array = cx.array_of(ty, record, 0)?;
    append_range(cx, array, list, 1, cx.len(list)?).map(|()| array)
}

/// What `array.new` takes to make another like it.
fn kind<'s>(cx: &Scope<'s>, array: Array<'s>) -> Result<Value<'s>> {
    match array.record().filter(|_| !array.element_type().is_array()) {
        Some(record) => Ok(record.into()),
        None => cx.str(array.kind_name(cx)?).map(Value::from),
    }
}

fn push<'s>(cx: &Scope<'s>, (array, _): (Array<'s>, Value<'s>)) -> Result<()> {
    let length = array.len();
    cx.charge(steps::values(cx.arg_count()))?;
    let pushed = (2..=cx.arg_count()).try_for_each(|position| array.push(cx, cx.arg(position)));
    pushed.or_else(|error| array.resize(cx, length).and(Err(error)))
}

fn pop<'s>(cx: &Scope<'s>, array: Array<'s>) -> Result<Value<'s>> {
    array.pop(cx)
}

fn resize<'s>(cx: &Scope<'s>, (array, length): (Array<'s>, Int)) -> Result<Array<'s>> {
    if length < 0 {
        return Err(cx.arg_error(2, format!("length of 0 or more expected, got {length}")));
    }
    let length = usize::try_from(length).map_err(|_| Error::memory())?;
    charge(cx, array, length.saturating_sub(array.len()))?;
    array.resize(cx, length).map(|()| array)
}

fn fill<'s>(cx: &Scope<'s>, (array, value): (Array<'s>, Value<'s>)) -> Result<Array<'s>> {
    let range = range(cx, 3, array)?;
    charge(cx, array, range.len())?;
    array.fill(cx, range, value).map(|()| array)
}

/// `copy(a)` makes a new array, and `copy(a, source [, to [, first [, last]]])` copies into `a`.
fn copy<'s>(cx: &Scope<'s>, array: Array<'s>) -> Result<Array<'s>> {
    if cx.arg_count() == 1 {
        charge(cx, array, array.len())?;
        return array.duplicate(cx);
    }
    let source = same_kind(cx, 2, array)?;
    let to = bounded(cx, 3, 1, 1, array.len() + 1)? - 1;
    let from = range(cx, 4, source)?;
    charge(cx, array, from.len())?;
    array.copy_from(cx, to, source, from).map(|()| array)
}

/// Removes an element, whose place the last one takes.
fn swap_remove<'s>(cx: &Scope<'s>, (array, _): (Array<'s>, Int)) -> Result<Value<'s>> {
    let Some(last) = array.len().checked_sub(1) else {
        return Err(cx.arg_error(1, "the array is empty"));
    };
    let index = bounded(cx, 2, 1, 1, array.len())? - 1;
    let removed = array.get(cx, index)?;
    array.copy_from(cx, index, array, last..last + 1)?;
    array.resize(cx, last).map(|()| removed)
}

fn find<'s>(cx: &Scope<'s>, (array, value): (Array<'s>, Value<'s>)) -> Result<Option<usize>> {
    let from = bounded(cx, 3, 1, 1, array.len() + 1)? - 1;
    let found = array.find(cx, from, value)?;
    charge(cx, array, found.unwrap_or(array.len()) - from)?;
    Ok(found.map(|index| index + 1))
}

fn slice<'s>(cx: &Scope<'s>, array: Array<'s>) -> Result<Array<'s>> {
    let range = range(cx, 2, array)?;
    charge(cx, array, range.len())?;
    let copy = cx.array_of(array.element_type(), array.record(), 0)?;
    copy.copy_from(cx, 0, array, range).map(|()| copy)
}

/// An element of an array of the kind `number`.
fn number_at<'s>(cx: &Scope<'s>, array: Array<'s>, index: usize) -> Result<perilune_vm::Number> {
    let element = array.get(cx, index)?.to_number();
    element.ok_or_else(|| cx.error(format!("no number at index {}", to_int(index + 1))))
}
