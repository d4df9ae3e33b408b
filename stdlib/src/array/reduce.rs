//! `sum`, `min` and `max`: one result from all the elements.

use glam::{Vec2, Vec3A, Vec4};
use perilune_bytecode::number;
use perilune_vm::{
    Array, BinaryOp, Elements, Float, Int, IntoValue, Number, Result, Scope, TypeKind, Value,
};

use super::{borrowed, charge, number_at, plain_kind, unsuitable};

/// How many running results keep the SIMD units busy.
const PARTS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reduction {
    Sum,
    Min,
    Max,
}

/// Folds each lane of the elements in order. Entries that fill no element go to the first lanes.
#[inline(always)]
fn fold_lanes<T: Copy, R: Copy, const LANES: usize>(
    entries: &[T],
    start: R,
    step: impl Fn(R, T) -> R,
) -> [R; LANES] {
    let mut results = [start; LANES];
    let mut take = |element: &[T]| {
        for (result, &entry) in results.iter_mut().zip(element) {
            *result = step(*result, entry);
        }
    };
    let (elements, rest) = entries.as_chunks::<LANES>();
    elements.iter().for_each(|element| take(element));
    take(rest);
    results
}

/// `min` and `max` pass over NaNs, so that is what they start from.
macro_rules! fold_floats {
    ($reduction:ident, $entries:expr, $result:ty) => {
        match $reduction {
            Reduction::Sum => {
                fold_lanes($entries, 0.0, |sum: $result, entry| sum + entry as $result)
            }
            Reduction::Min => fold_lanes($entries, <$result>::NAN, |low, entry| {
                if low.is_nan() || (entry as $result) < low {
                    entry as $result
                } else {
                    low
                }
            }),
            Reduction::Max => fold_lanes($entries, <$result>::NAN, |high, entry| {
                if high.is_nan() || (entry as $result) > high {
                    entry as $result
                } else {
                    high
                }
            }),
        }
    };
}

fn of_floats(reduction: Reduction, floats: &[Float]) -> Float {
    let [result] = fold_floats!(reduction, floats, Float);
    result
}

fn of_lanes<const LANES: usize>(reduction: Reduction, lanes: &[f32]) -> [f32; LANES] {
    fold_floats!(reduction, lanes, f32)
}

fn of_integers<T: Copy + Ord + Into<i64>>(reduction: Reduction, integers: &[T]) -> Option<Int> {
    let (integers, widen) = (integers.iter().copied(), |entry: T| entry.into() as Int);
    match reduction {
        Reduction::Sum => Some(integers.map(widen).fold(0, Int::wrapping_add)),
        Reduction::Min => integers.min().map(widen),
        Reduction::Max => integers.max().map(widen),
    }
}

fn of_numbers<'s>(
    cx: &Scope<'s>,
    reduction: Reduction,
    array: Array<'s>,
) -> Result<Option<Number>> {
    let mut result = (reduction == Reduction::Sum).then_some(Number::Int(0));
    for index in 0..array.len() {
        let next = number_at(cx, array, index)?;
        result = match (reduction, result) {
            (Reduction::Sum, Some(sum)) => number::binary(BinaryOp::Add, sum, next).ok(),
            (_, Some(best)) if best.to_float().is_nan() => Some(next),
            (Reduction::Min, Some(low)) if !number::less_than(next, low) => continue,
            (Reduction::Max, Some(high)) if !number::less_than(high, next) => continue,
            _ => Some(next),
        };
    }
    Ok(result)
}

pub(super) fn run<'s>(cx: &Scope<'s>, array: Array<'s>, reduction: Reduction) -> Result<Value<'s>> {
    use TypeKind as Kind;
    let unsuitable = || {
        let action = if reduction == Reduction::Sum {
            "sum"
        } else {
            "find the bounds of"
        };
        Err(unsuitable(cx, array, action, "numbers or vectors"))
    };
    charge(cx, array, array.len())?;
    let elements = match plain_kind(array) {
        Some(Kind::Number) => return of_numbers(cx, reduction, array)?.into_value(cx),
        Some(kind)
            if kind.is_packed_only()
                || matches!(
                    kind,
                    Kind::Int | Kind::Float | Kind::Vec2 | Kind::Vec3 | Kind::Vec4
                ) =>
        {
            array.elements().ok_or_else(|| borrowed(cx))?
        }
        _ => return unsuitable(),
    };
    match (elements, array.lane_count()) {
        _ if array.is_empty() && reduction != Reduction::Sum => Ok(Value::Nil),
        (Elements::U8(integers), _) => of_integers(reduction, &integers).into_value(cx),
        (Elements::I8(integers), _) => of_integers(reduction, &integers).into_value(cx),
        (Elements::I16(integers), _) => of_integers(reduction, &integers).into_value(cx),
        (Elements::U16(integers), _) => of_integers(reduction, &integers).into_value(cx),
        (Elements::U32(integers), _) => of_integers(reduction, &integers).into_value(cx),
        (Elements::I32(integers), _) => of_integers(reduction, &integers).into_value(cx),
        (Elements::Int(integers), _) => of_integers(reduction, &integers).into_value(cx),
        (Elements::Float(floats), _) => Ok(Value::Float(of_floats(reduction, &floats))),
        (Elements::Lanes(lanes), 1) => {
            let parts: [Float; PARTS] = fold_floats!(reduction, &lanes[..], Float);
            Ok(Value::Float(of_floats(reduction, &parts)))
        }
        (Elements::Lanes(lanes), 2) => {
            Ok(Value::Vec2(Vec2::from_array(of_lanes(reduction, &lanes))))
        }
        (Elements::Lanes(lanes), 3) => {
            Ok(Value::Vec3(Vec3A::from_array(of_lanes(reduction, &lanes))))
        }
        (Elements::Lanes(lanes), _) => {
            Ok(Value::Vec4(Vec4::from_array(of_lanes(reduction, &lanes))))
        }
        _ => unsuitable(),
    }
}
