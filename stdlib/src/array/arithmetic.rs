//! `add`, `sub`, `mul`, `scale` and `add_scaled`: arithmetic on every element, in place.
//!
//! Each is one loop over plain slices, which the compiler turns into SIMD. Vectors and matrices are
//! just their lanes, except in the products of quaternions and matrices.

use std::convert::identity;
use std::num::Wrapping;
use std::ops::{Add, Mul, Sub};

use glam::{Mat3A, Mat4, Quat};
use perilune_bytecode::number;
use perilune_bytecode::number::float_to_lane;
use perilune_vm::geometry::Apply;
use perilune_vm::library::*;
use perilune_vm::{Array, BinaryOp, Elements, Float, Int, Number, Result, Scope, TypeKind, Value};

use super::{borrowed, charge, mismatch, number_at, plain_kind, same_kind, unsuitable};

/// A multiple of every kind's number of lanes, so that a pattern this long repeats evenly.
const PATTERN: usize = 144;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Add,
    Sub,
    Mul,
    AddScaled,
}

/// The second operand of each entry.
#[derive(Clone, Copy)]
enum Operand<'a, T> {
    Itself,
    Each(&'a [T]),
    Repeated(&'a [T; PATTERN]),
}

impl<'a, T: Copy> Operand<'a, T> {
    #[inline(always)]
    fn for_each(self, target: &mut [T], mut visit: impl FnMut(&mut T, T)) {
        let mut zip = |target: &mut [T], others: &[T]| {
            for (entry, &other) in target.iter_mut().zip(others) {
                visit(entry, other);
            }
        };
        match self {
            Operand::Each(others) => zip(target, others),
            Operand::Repeated(pattern) => {
                target.chunks_mut(PATTERN).for_each(|run| zip(run, pattern))
            }
            Operand::Itself => {
                for entry in target {
                    let same = *entry;
                    visit(entry, same);
                }
            }
        }
    }
}

/// How entries of type `T` are worked on as `W`. `fits` says whether a result can be stored.
struct Width<Widen, Narrow, Fits>(Widen, Narrow, Fits);

/// Changes nothing and returns false if any result does not fit.
fn apply<T: Copy, W: Copy + Add<Output = W> + Sub<Output = W> + Mul<Output = W>>(
    (operation, factor): (Operation, W),
    target: &mut [T],
    operand: Operand<T>,
    Width(widen, narrow, fits): Width<impl Fn(T) -> W, impl Fn(W) -> T, impl Fn(W) -> bool>,
) -> bool {
    macro_rules! run {
        ($result:expr) => {{
            let result = |a, b| $result(widen(a), widen(b));
            let mut all_fit = true;
            operand.for_each(target, |entry, other| {
                all_fit &= fits(result(*entry, other))
            });
            if all_fit {
                operand.for_each(target, |entry, other| {
                    *entry = narrow(result(*entry, other))
                });
            }
            all_fit
        }};
    }
    match operation {
        Operation::Add => run!(W::add),
        Operation::Sub => run!(W::sub),
        Operation::Mul => run!(W::mul),
        Operation::AddScaled => run!(|a: W, b: W| a + b * factor),
    }
}

pub(super) fn scale<'s>(cx: &Scope<'s>, array: Array<'s>) -> Result<Array<'s>> {
    if !matches!(cx.arg(2), Value::Int(_) | Value::Float(_)) {
        return Err(cx.type_error(2, "number"));
    }
    run(cx, array, Operation::Mul)
}

/// The second argument is the operand: a like array, one element, or a number for every lane. The
/// third is the factor of `AddScaled`.
pub(super) fn run<'s>(cx: &Scope<'s>, array: Array<'s>, operation: Operation) -> Result<Array<'s>> {
    use TypeKind as Kind;
    let kind = match plain_kind(array) {
        Some(kind @ (Kind::Int | Kind::Float | Kind::Number)) => kind,
        Some(kind) if kind.is_packed_only() || array.lane_count() > 1 => kind,
        _ => {
            return Err(unsuitable(
                cx,
                array,
                "perform arithmetic on",
                "numbers, vectors or matrices",
            ));
        }
    };
    let given = cx.arg(2);
    let is_number = matches!(given, Value::Int(_) | Value::Float(_));
    let other = if is_number || given.type_name() == kind.name() {
        None
    } else {
        Some(same_kind(cx, 2, array)?)
    };
    if let Some(other) = other.filter(|other| other.len() != array.len()) {
        let problem = format!(
            "array of length {} expected, got length {}",
            array.len(),
            other.len()
        );
        return Err(cx.arg_error(2, problem));
    }
    let is_scaled = operation == Operation::AddScaled;
    let factor = if is_scaled {
        cx.check(3)?
    } else {
        Number::Int(1)
    };
    // Each lane of such a product takes several, which some processors are slow at if it is denormal.
    let is_composed =
        operation == Operation::Mul && matches!(kind, Kind::Quat | Kind::Mat3 | Kind::Mat4);
    charge(
        cx,
        array,
        array.len().saturating_mul(if is_composed { 3 } else { 1 }),
    )?;
    if kind == Kind::Number {
        return on_numbers(cx, array, other, (operation, factor)).map(|()| array);
    }

    let mut target = array.elements().ok_or_else(|| borrowed(cx))?;
    let distinct = other.filter(|&other| other != array);
    let others = distinct
        .map(|other| other.elements().ok_or_else(|| borrowed(cx)))
        .transpose()?;
    macro_rules! with_operand {
        ($variant:ident, $pattern:expr, |$operand:ident| $body:expr) => {
            match (&others, other) {
                (Some(Elements::$variant(others)), _) => {
                    let $operand = Operand::Each(&others[..]);
                    $body
                }
                (_, Some(_)) => {
                    let $operand = Operand::Itself;
                    $body
                }
                (_, None) => {
                    let pattern = $pattern;
                    let $operand = Operand::Repeated(&pattern);
                    $body
                }
            }
        };
    }
    macro_rules! on_integers {
        ($variant:ident $type:ty, $target:ident) => {{
            let factor = if is_scaled { cx.check::<Int>(3)? } else { 1 };
            let narrow = |wide: Wrapping<Int>| wide.0 as $type;
            let fits = |wide: Wrapping<Int>| i128::from(narrow(wide)) == i128::from(wide.0);
            let widen = |entry: $type| Wrapping(entry as Int);
            match (other, &others) {
                (None, _) => {
                    let number = Wrapping(cx.check::<Int>(2)?);
                    on_one_integer(
                        (operation, Wrapping(factor)),
                        $target,
                        number,
                        Width(widen, narrow, fits),
                    )
                }
                (_, Some(Elements::$variant(others))) => apply(
                    (operation, Wrapping(factor)),
                    $target,
                    Operand::Each(others),
                    Width(widen, narrow, fits),
                ),
                _ => apply(
                    (operation, Wrapping(factor)),
                    $target,
                    Operand::Itself,
                    Width(widen, narrow, fits),
                ),
            }
        }};
    }
    let fitted = match &mut target {
        Elements::U8(target) => on_integers!(U8 u8, target),
        Elements::I8(target) => on_integers!(I8 i8, target),
        Elements::I16(target) => on_integers!(I16 i16, target),
        Elements::U16(target) => on_integers!(U16 u16, target),
        Elements::U32(target) => on_integers!(U32 u32, target),
        Elements::I32(target) => on_integers!(I32 i32, target),
        Elements::Int(target) => on_integers!(Int Int, target),
        Elements::Float(target) => {
            with_operand!(Float, [cx.check::<Float>(2)?; PATTERN], |operand| {
                apply(
                    (operation, factor.to_float()),
                    target,
                    operand,
                    Width(identity, identity, |_| true),
                )
            })
        }
        Elements::Lanes(target) => with_operand!(Lanes, lane_pattern(cx, given)?, |operand| {
            let is_product = operation == Operation::Mul && !is_number;
            match kind {
                Kind::Quat if is_product => products(target, operand, |a, b| {
                    Quat::from_array(a).apply(Quat::from_array(b)).to_array()
                }),
                Kind::Mat3 if is_product => products(target, operand, |a, b| {
                    Mat3A::from_cols_array(&a)
                        .apply(Mat3A::from_cols_array(&b))
                        .to_cols_array()
                }),
                Kind::Mat4 if is_product => products(target, operand, |a, b| {
                    Mat4::from_cols_array(&a)
                        .apply(Mat4::from_cols_array(&b))
                        .to_cols_array()
                }),
                _ => {
                    let factor = float_to_lane(factor.to_float());
                    apply(
                        (operation, factor),
                        target,
                        operand,
                        Width(identity, identity, |_| true),
                    );
                }
            }
            true
        }),
        _ => return Err(mismatch(cx, 1, b"array of numbers")),
    };
    if !fitted {
        return Err(cx.error(format!("a result is out of range for {}", kind.name())));
    }
    Ok(array)
}

/// Like [`apply`], with a number that need not fit the entries' type.
fn on_one_integer<T: Copy>(
    (operation, factor): (Operation, Wrapping<Int>),
    target: &mut [T],
    number: Wrapping<Int>,
    Width(widen, narrow, fits): Width<
        impl Fn(T) -> Wrapping<Int>,
        impl Fn(Wrapping<Int>) -> T,
        impl Fn(Wrapping<Int>) -> bool,
    >,
) -> bool {
    let (times, plus) = match operation {
        Operation::Add | Operation::AddScaled => (Wrapping(1), number * factor),
        Operation::Sub => (Wrapping(1), -number),
        Operation::Mul => (number, Wrapping(0)),
    };
    let result = |entry: T| widen(entry) * times + plus;
    let all_fit = target
        .iter()
        .fold(true, |all_fit, &entry| all_fit & fits(result(entry)));
    if all_fit {
        target
            .iter_mut()
            .for_each(|entry| *entry = narrow(result(*entry)));
    }
    all_fit
}

/// The lanes of a number, vector, quaternion or matrix, over and over.
fn lane_pattern(cx: &Scope, value: Value) -> Result<[f32; PATTERN]> {
    let repeat = |lanes: &[f32]| std::array::from_fn(|index| lanes[index % lanes.len()]);
    Ok(match value {
        Value::Vec2(vector) => repeat(&vector.to_array()),
        Value::Vec3(vector) => repeat(&vector.to_array()),
        Value::Vec4(vector) => repeat(&vector.to_array()),
        Value::Quat(quat) => repeat(quat.lanes()),
        Value::Mat3(matrix) => repeat(matrix.lanes()),
        Value::Mat4(matrix) => repeat(matrix.lanes()),
        _ => [float_to_lane(cx.check(2)?); PATTERN],
    })
}

fn products<const LANES: usize>(
    target: &mut [f32],
    operand: Operand<f32>,
    product: impl Fn([f32; LANES], [f32; LANES]) -> [f32; LANES],
) {
    for (index, element) in target.as_chunks_mut().0.iter_mut().enumerate() {
        let other = match operand {
            Operand::Itself => *element,
            Operand::Each(others) => others.as_chunks().0[index],
            Operand::Repeated(pattern) => pattern.as_chunks().0[0],
        };
        *element = product(*element, other);
    }
}

/// The kind `number` mixes integers and floats, so it goes by Lua's rules, one element at a time.
fn on_numbers<'s>(
    cx: &Scope<'s>,
    array: Array<'s>,
    other: Option<Array<'s>>,
    (operation, factor): (Operation, Number),
) -> Result<()> {
    let op = match operation {
        Operation::Add | Operation::AddScaled => BinaryOp::Add,
        Operation::Sub => BinaryOp::Sub,
        Operation::Mul => BinaryOp::Mul,
    };
    for index in 0..array.len() {
        let element = number_at(cx, array, index)?;
        let operand = other.map_or_else(|| cx.check(2), |other| number_at(cx, other, index))?;
        let scaled = number::binary(BinaryOp::Mul, operand, factor);
        let result = scaled.and_then(|scaled| number::binary(op, element, scaled));
        // Only division and the bitwise operators can fail.
        array.set(cx, index, result.unwrap_or(element))?;
    }
    Ok(())
}
