//! `random.noise`: gradient noise on a cubic lattice.
//!
//! It only adds, multiplies and rounds down 64-bit floats, which every machine does alike.

use perilune_bytecode::number::widen_float;
use perilune_vm::library::*;
use perilune_vm::{Float, Result, Scope, Value};

use super::{mix, seed, split};

/// Gradients of this form reach 1.0364 at most.
const SCALE: f64 = 0.96;

pub(super) fn noise(cx: &Scope, (): ()) -> Result<Float> {
    let seed = seed(cx)?;
    let further = |position| {
        Ok(cx
            .check::<Option<Float>>(position)?
            .map_or(0.0, widen_float))
    };
    let point: [Result<f64>; 3] = match cx.arg(2) {
        Value::Vec2(point) => [Ok(point.x.into()), Ok(point.y.into()), further(3)],
        Value::Vec3(point) => point.to_array().map(|lane| Ok(lane.into())),
        _ => [cx.check(2).map(widen_float), further(3), further(4)],
    };
    let [x, y, z] = point;
    let point = [x?, y?, z?];
    if !point.iter().all(|coordinate| coordinate.is_finite()) {
        return Err(cx.error("noise needs finite coordinates"));
    }
    cx.charge(8)?;
    Ok(at(seed, point) as Float)
}

fn at(seed: u64, point: [f64; 3]) -> f64 {
    // The seed also shifts the lattice, where noise is 0, away from whole coordinates.
    let [x, y, z] = [0, 1, 2].map(|axis| {
        let shift = 0.25 + (split(seed, axis as u64 + 2) >> 48) as f64 / 131_072.0;
        let (whole, rest) = (
            point[axis].floor(),
            point[axis] - point[axis].floor() + shift,
        );
        (
            (whole as i64).wrapping_add(rest as i64),
            rest - rest.floor(),
        )
    });
    let blend = |hash: u64, (cell, rest): (i64, f64), inner: &dyn Fn(u64, f64) -> f64| {
        let [low, high] = [0, 1].map(|side| {
            let corner = cell.wrapping_add(side).cast_unsigned();
            inner(split(hash, corner), rest - side as f64)
        });
        low + rest * rest * rest * (rest * (rest * 6.0 - 15.0) + 10.0) * (high - low)
    };
    let sum = blend(mix(seed), x, &|hash, x| {
        blend(hash, y, &|hash, y| {
            blend(hash, z, &|hash, z| slope(hash, [x, y, z]))
        })
    });
    (sum * SCALE).clamp(-1.0, 1.0)
}

/// The height at `offset` of a plane whose gradient points to one of a cube's twelve edges.
fn slope(hash: u64, offset: [f64; 3]) -> f64 {
    let skipped = (hash >> 2) % 3;
    let signed = |bit: u64| {
        let distance = offset[((skipped + 1 + bit) % 3) as usize];
        if hash >> bit & 1 == 0 {
            distance
        } else {
            -distance
        }
    };
    signed(0) + signed(1)
}
