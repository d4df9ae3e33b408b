//! Euler angles: three turns, each about one axis.

use glam::{Mat3A, Quat, Vec3, Vec3A};
use perilune_vm::geometry::{Apply, from_angle};
use perilune_vm::{Result, Scope};

use crate::support::choice;
use crate::vector::convert::Argument;

/// With a middle turn this close to lining the other two axes up, only their sum is known.
const LOCKED: f32 = 16.0 * f32::EPSILON;

#[derive(Clone, Copy)]
pub(super) struct Order {
    axes: [usize; 3],
    /// The axes stay where they are, and do not turn with the body.
    is_extrinsic: bool,
}

impl Argument for Order {
    fn read(cx: &Scope, position: usize) -> Result<Order> {
        const fn named(name: &str) -> (&str, Order) {
            let letters = name.as_bytes();
            let axes = [
                (letters[0] - b'X') as usize,
                (letters[1] - b'X') as usize,
                (letters[2] - b'X') as usize,
            ];
            let is_extrinsic = letters.len() > 3;
            (name, Order { axes, is_extrinsic })
        }
        macro_rules! orders {
            ($($order:literal)*) => { &[$(named($order),)* $(named(concat!($order, "Ex")),)*] };
        }
        const ORDERS: &[(&str, Order)] =
            orders!("XYZ" "XZY" "YXZ" "YZX" "ZXY" "ZYX" "XYX" "XZX" "YXY" "YZY" "ZXZ" "ZYZ");
        choice(cx, position, None, ORDERS)
    }
}

impl Order {
    fn compose<T: Apply<T>>(self, angles: [f32; 3], turn: fn(usize, f32) -> T) -> T {
        let [first, second, third] = [0, 1, 2].map(|at| turn(self.axes[at], angles[at]));
        match self.is_extrinsic {
            true => third.apply(second).apply(first),
            false => first.apply(second).apply(third),
        }
    }
}

pub(super) fn quat_about(axis: usize, angle: f32) -> Quat {
    let (half, mut lanes) = (from_angle(angle * 0.5), Vec3::ZERO);
    lanes[axis] = half.y;
    Quat::from_vec4(lanes.extend(half.x))
}

pub(super) fn mat3_about(axis: usize, angle: f32) -> Mat3A {
    let (turned, mut columns) = (from_angle(angle), Vec3A::AXES);
    let (next, last) = ((axis + 1) % 3, (axis + 2) % 3);
    (columns[next][next], columns[next][last]) = (turned.x, turned.y);
    (columns[last][next], columns[last][last]) = (-turned.y, turned.x);
    Mat3A::from_cols(columns[0], columns[1], columns[2])
}

pub(super) fn to_quat(order: Order, first: f32, second: f32, third: f32) -> Quat {
    order.compose([first, second, third], quat_about)
}

pub(super) fn to_mat3(order: Order, first: f32, second: f32, third: f32) -> Mat3A {
    order.compose([first, second, third], mat3_about)
}

/// The angles of a matrix whose axes have length 1, by Shoemake's method.
pub(super) fn of_mat3(matrix: Mat3A, order: Order) -> (f32, f32, f32) {
    // Turning about fixed axes is turning about the body's in the opposite order. The method finds the
    // turns that undo the matrix, so that of two equal answers it gives the one that glam does.
    let (i, j) = (
        order.axes[if order.is_extrinsic { 2 } else { 0 }],
        order.axes[1],
    );
    let (k, at) = (3 - i - j, |row: usize, column: usize| {
        matrix.col(column)[row]
    });
    let (angle, span) = (libm::atan2f, |a: f32, b: f32| (a * a + b * b).sqrt());
    let locked = || angle(-at(k, j), at(j, j));
    let angles = if order.axes[0] == order.axes[2] {
        match span(at(i, j), at(i, k)) {
            sine if sine > LOCKED => Vec3::new(
                angle(at(j, i), at(k, i)),
                angle(sine, at(i, i)),
                angle(at(i, j), -at(i, k)),
            ),
            sine => Vec3::new(locked(), angle(sine, at(i, i)), 0.0),
        }
    } else {
        match span(at(i, i), at(i, j)) {
            cosine if cosine > LOCKED => Vec3::new(
                angle(at(j, k), at(k, k)),
                angle(-at(i, k), cosine),
                angle(at(i, j), at(i, i)),
            ),
            cosine => Vec3::new(locked(), angle(-at(i, k), cosine), 0.0),
        }
    };
    let Vec3 { x, y, z } = if j == (i + 1) % 3 { -angles } else { angles };
    if order.is_extrinsic {
        (z, y, x)
    } else {
        (x, y, z)
    }
}
