//! The commonest case of each library function that is an [`Intrinsic`](crate::Intrinsic).

use glam::{Vec2, Vec3A, Vec4};
use perilune_bytecode::number::Number;
use perilune_bytecode::{CompareOp, Float, Int};

use super::items::lacks;
use super::{Argument, Inlined, Returned};
use crate::dispatch::{A, Cx};
use crate::exec::order;
use crate::geometry;
use crate::heap::{Event, Spelling, item_index};
use crate::object::{ClassId, Gc, Packed, Str, Table};
use crate::state::State;
use crate::steps::{self, Intrinsic};

macro_rules! inlined {
    ($($name:ident $(<$flag:ident>)? $(of $arity:expr,)? $(costs $intrinsic:ident,)? $(owes $owes:literal,)? |$cx:pat_param, $args:pat_param $(, $wants_all:ident)?| $body:block)*) => {$(
        pub struct $name $(<const $flag: bool>)?;

        impl $(<const $flag: bool>)? Inlined for $name $(<$flag>)? {
            $(const ARITY: usize = $arity;)?
            $(const STEPS: usize = Intrinsic::$intrinsic.steps() as usize;)?
            $(const OWES: bool = $owes;)?

            #[inline(always)]
            fn apply($cx: &mut Cx, args: &[impl Argument], _wants_all: bool) -> Option<Returned> {
                $(let $wants_all = _wants_all;)?
                #[allow(irrefutable_let_patterns, reason = "some functions take any arguments")]
                let $args = args else { return None };
                Some(Returned::from($body))
            }
        }
    )*};
}

macro_rules! returned_from {
    ($($type:ty: |$value:pat_param| $returned:expr;)*) => {$(
        impl From<$type> for Returned {
            #[inline(always)]
            fn from($value: $type) -> Returned {
                $returned
            }
        }
    )*};
}

returned_from! {
    Packed: |value| Returned::Value(value);
    (): |()| Returned::Nothing;
    f32: |value| Returned::Value(Packed::float(value as Float));
    Vec2: |value| Returned::Value(Packed::vec2(value));
    Vec3A: |value| Returned::Vec3(value);
    Vec4: |value| Returned::Value(Packed::vec4(value));
}

/// A table whose length, and whose stores at the end, concern no metamethod.
#[inline(always)]
fn list(cx: &Cx, place: &impl Argument) -> Option<Gc<Table>> {
    let table = place.get().as_table()?;
    (lacks(cx, table, Event::Len) && lacks(cx, table, Event::NewIndex)).then_some(table)
}

/// A position in a string, counting from 1, with negative ones counted from the end.
#[inline(always)]
fn position(place: &impl Argument, length: usize) -> Option<Int> {
    place.get().as_int().map(|position| {
        if position < 0 {
            position + length as Int + 1
        } else {
            position
        }
    })
}

#[inline(never)]
fn try_substring(state: &mut State, string: Gc<Str>, start: usize, end: usize) -> Option<Gc<Str>> {
    if state.collection_is_due() {
        None
    } else {
        state.heap.substring(string, start..end).ok()
    }
}

/// The greater of two numbers if `MAX`, or else the lesser; in a tie, the first.
#[inline(always)]
fn better<const MAX: bool>(first: Packed, second: Packed) -> Option<Packed> {
    let (low, high) = if MAX {
        (first, second)
    } else {
        (second, first)
    };
    if let (Some(low), Some(high)) = (low.as_float(), high.as_float()) {
        let (first, second) = if MAX { (low, high) } else { (high, low) };
        return Some(Packed::float(if low < high { second } else { first }));
    }
    Some(if order(CompareOp::Lt, low, high)? {
        second
    } else {
        first
    })
}

inlined! {
    Round<UP> of 1, |_, [x]| {
        match x.get().as_number()? {
            Number::Int(_) => x.get(),
            // Truncating and correcting needs no library call on processors that cannot round.
            Number::Float(x) if x.abs() < Int::MAX as Float / 2.0 => {
                let whole = x as Int;
                Packed::int(if UP { whole + Int::from((whole as Float) < x) } else { whole - Int::from(whole as Float > x) })
            }
            Number::Float(_) => return None,
        }
    }

    Abs of 1, |_, [x]| {
        match x.get().as_number()? {
            Number::Int(x) => Packed::int(x.wrapping_abs()),
            Number::Float(x) => Packed::float(x.abs()),
        }
    }

    Sqrt of 1, |_, [x]| { Packed::float(x.get().to_float()?.sqrt()) }
    Sin of 1, costs Sin, |cx, [x]| { Packed::float(cx.heap().maths.sin(x.get().to_float()?)) }
    Cos of 1, costs Cos, |cx, [x]| { Packed::float(cx.heap().maths.cos(x.get().to_float()?)) }
    Exp costs Exp, |cx, [x]| { Packed::float(cx.heap().maths.exp(x.get().to_float()?)) }
    Atan costs Atan, |cx, [y, x]| { Packed::float(cx.heap().maths.atan2(y.get().to_float()?, x.get().to_float()?)) }

    Fmod costs Fmod, |_, [a, b]| {
        match (a.get().as_int(), b.get().as_int()) {
            (Some(a), Some(b)) => Packed::int(a.checked_rem(b)?),
            _ => {
                let (a, b) = (a.get().to_float()?, b.get().to_float()?);
                (steps::remainder(a, b) == 0).then(|| Packed::float(perilune_bytecode::number::float_remainder(a, b)))?
            }
        }
    }

    Extreme<MAX> of 2, |_, [first, second, rest @ ..]| {
        let best = better::<MAX>(first.get(), second.get())?;
        match rest {
            [] => best,
            [third] => better::<MAX>(best, third.get())?,
            _ => return None,
        }
    }

    Type of 1, |cx, [value]| { Packed::from(*cx.state().type_names.get(value.get().type_index())?) }

    Select owes true, |cx, [selector, rest @ ..], wants_all| {
        match selector.get().as_int().map(item_index) {
            Some(index) if !wants_all || index == rest.len().wrapping_sub(1) => {
                let selected = rest.get(index)?.get();
                cx.heap().owe(steps::values(rest.len() - index));
                selected
            }
            None if selector.get().as_str()?.bytes() == b"#" => Packed::int(rest.len() as Int),
            _ => return None,
        }
    }

    Assert |_, [value, rest @ ..], wants_all| {
        Some(value.get()).filter(|value| value.is_truthy() && (!wants_all && steps::values(1 + rest.len()) == 0 || rest.is_empty()))?
    }

    SetMetatable of 2, |cx, [object, metatable]| {
        let table = object.get().as_table()?;
        let class = metatable.get().as_table().map_or(ClassId::NONE, |metatable| metatable.own_class());
        let is_usual = table.class.get().is_none() && !table.is_observed() && !cx.heap().marker.is_guarding(table);
        if is_usual && !class.is_none() && cx.heap().indexes.classes.lacks(class, Event::Gc) {
            table.class.set(class);
        } else {
            cx.heap_mut().try_set_metatable(table, metatable.get()).then_some(())?;
        }
        object.get()
    }

    GetMetatable of 1, |cx, [object]| {
        let (class, heap) = (cx.state().class_of(object.get()), cx.heap());
        let metatable = heap.indexes.classes.metatable(class).map_or(Packed::NIL, Packed::from);
        heap.metamethod(class, Event::Metatable).unwrap_or(metatable)
    }

    RawGet of 2, |cx, [table, key]| { cx.heap().get(table.get().as_table()?, key.get()) }
    RawSet owes true, |cx, [object, key, value]| {
        let table = object.get().as_table()?;
        cx.state_mut().try_raw_set(table, key.get().to_key()?, value.get()).then_some(object.get())?
    }

    RawEqual |_, [first, second]| { let is_long = first.get().as_str().is_some_and(|string| string.is_long());
        (!is_long).then(|| Packed::bool(first.get().raw_equal(second.get())))? }

    Byte of 2, |_, [string, rest @ ..]| {
        let bytes = string.get().as_str()?.bytes();
        let at = match rest {
            [] => 1,
            [at] => position(at, bytes.len())?,
            [from, to] if from.get() == to.get() => position(from, bytes.len())?,
            _ => return None,
        };
        Packed::int((*bytes.get(item_index(at))?).into())
    }

    Substring of 3, costs StringSub, owes true, |cx, [string, from, rest @ ..]| {
        let string = string.get().as_str()?;
        let bytes = string.bytes();
        let last = rest.first().map_or(Some(bytes.len() as Int), |to| position(to, bytes.len()))?;
        let (start, end) = (item_index(position(from, bytes.len())?.max(1)), last.clamp(0, bytes.len() as Int) as usize);
        match bytes.get(start..end) {
            Some(&[byte]) if let Some(character) = cx.heap().characters[usize::from(byte)] => Packed::from(character),
            _ => try_substring(cx.state_mut(), string, start.min(end), end)?.into(),
        }
    }
    Len |_, [string]| { Packed::int(string.get().as_str()?.bytes().len() as Int) }
    Char |cx, [code]| { Packed::from(cx.heap().characters[usize::from(u8::try_from(code.get().as_int()?).ok()?)]?) }

    Insert of 2, |cx, [table, value]| {
        let (table, value) = (list(cx, table)?, value.get());
        let length = table.length();
        match table.items().get(length) {
            Some(item) if !cx.heap().marker.needs_barrier(table, value) => item.set(value),
            _ => cx.state_mut().try_set(table, Packed::int(length as Int + 1), value, Spelling::Computed).then_some(())?,
        }
    }
    Remove of 1, |cx, [table]| {
        let table = list(cx, table)?;
        let last = table.length().checked_sub(1)?;
        let item = table.items().get(last)?;
        let value = item.get();
        cx.heap().before_items_change(table, last..last + 1);
        item.set(Packed::NIL);
        value
    }
    Status |cx, [thread]| { Packed::from(*cx.state().status_names.get(thread.get().as_thread()?.status.get() as usize)?) }

    Cross of 2, |_, [first, second]| { geometry::cross(first.get_vec3()?, second.get_vec3()?) }
}

/// Each body is compiled for the three sizes, with every argument before the `;` of that size.
macro_rules! inlined_for_vectors {
    ($($name:ident |$first:ident $(, $other:ident)* $(; $scalar:ident)?| $body:expr;)*) => {
        inlined! {$(
            $name of [stringify!($first) $(, stringify!($other))* $(, stringify!($scalar))?].len(), costs $name, |_, [$first $(, $other)* $(, $scalar)?]| {
                $(let $scalar = $scalar.get().to_lane()?;)?
                if let Some($first) = $first.get_vec3() {
                    $(let $other = $other.get_vec3()?;)*
                    Returned::from($body)
                } else if let Some($first) = $first.get().as_vec2() {
                    $(let $other = $other.get().as_vec2()?;)*
                    Returned::from($body)
                } else {
                    let $first = $first.get().as_vec4()?;
                    $(let $other = $other.get().as_vec4()?;)*
                    Returned::from($body)
                }
            }
        )*}
    };
}

inlined_for_vectors! {
    Dot |a, b| geometry::dot(a, b);
    Length |a| geometry::length(a);
    LengthSquared |a| geometry::length_squared(a);
    Distance |a, b| geometry::distance(a, b);
    Normalize |a| geometry::normalize_or_zero(a);
    Lerp |a, b; weight| geometry::lerp(a, b, weight);
    VectorMin |a, b| geometry::min(a, b);
    VectorMax |a, b| geometry::max(a, b);
}

/// `vec2(x, y)` and so on. The callee is a table, whose `__call` is the constant.
pub struct NewVector<const SIZE: usize>;

impl<const SIZE: usize> Inlined for NewVector<SIZE> {
    const ARITY: usize = if SIZE < 4 { SIZE } else { 0 };

    #[inline(always)]
    fn apply(_: &mut Cx, args: &[impl Argument], _: bool) -> Option<Returned> {
        let lane = |index: usize| match args {
            _ if index >= SIZE => Some(0.0),
            [all] => all.get().to_lane(),
            _ if args.len() == SIZE => args[index].get().to_lane(),
            _ => None,
        };
        let lanes = Vec4::new(lane(0)?, lane(1)?, lane(2)?, lane(3)?);
        Some(if SIZE == 3 {
            Vec3A::from_vec4(lanes).into()
        } else {
            Packed::vector(lanes, SIZE).into()
        })
    }

    #[inline(always)]
    fn is_callee(cx: &Cx) -> bool {
        let heap = cx.heap();
        let metatable = cx
            .get(A)
            .as_table()
            .and_then(|table| heap.indexes.classes.metatable(table.class.get()));
        // The library's metatable has `__call` in its first slot, which saves looking it up.
        metatable.is_some_and(|metatable| {
            heap.layouts.names(metatable.layout()).first()
                == heap.event_names.get(Event::Call as usize)
                && metatable
                    .slots()
                    .first()
                    .is_some_and(|call| call.get() == cx.constant())
        })
    }
}
