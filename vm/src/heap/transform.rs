//! Quaternions and matrices: making them, their products, and their use as keys.

use glam::{Mat3A, Mat4, Quat};
use perilune_bytecode::BinaryOp;

use crate::geometry::Apply;
use crate::heap::Heap;
use crate::object::{Gc, OutOfMemory, Packed, Transform, TransformType};

impl Heap {
    #[inline(always)]
    pub fn new_transform(&mut self, value: impl TransformType) -> Result<Packed, OutOfMemory> {
        self.transform_from_lanes(value.to_lanes().as_ref())
    }

    #[inline(always)]
    pub fn transform_from_lanes(&mut self, lanes: &[f32]) -> Result<Packed, OutOfMemory> {
        let pages = self.prepare(Transform::size(lanes.len()))?;
        pages.new_transform(lanes).map(Packed::from)
    }

    /// The key that equals a transform, if any table may have it. It may be dead, so it is only
    /// good for comparing.
    #[cold]
    pub(super) fn find_transform_key(&self, transform: Gc<Transform>) -> Option<Packed> {
        self.indexes
            .transform_keys
            .find(transform.lanes())
            .map(Packed::from)
    }

    /// The key that equals a transform which has no NaN lane.
    pub(super) fn transform_key(
        &mut self,
        transform: Gc<Transform>,
    ) -> Result<Packed, OutOfMemory> {
        let lanes = transform.lanes();
        if let Some(key) = self.indexes.transform_keys.find(lanes) {
            self.marker.revive(key.erase());
            return Ok(key.into());
        }
        self.prepare(Transform::size(lanes.len()))?;
        let key = self.indexes.transform_keys.insert(&mut self.pages, lanes)?;
        Ok(key.into())
    }

    /// Arithmetic with a quaternion or matrix, or `None` if the operands do not fit the operator.
    pub fn transform_arithmetic(
        &mut self,
        op: BinaryOp,
        lhs: Packed,
        rhs: Packed,
    ) -> Result<Option<Packed>, OutOfMemory> {
        let scalar = Packed::to_lane;
        macro_rules! for_type {
            ($type:ident, $as_vector:ident, $from_vector:ident) => {{
                let operands = [lhs, rhs].map(Packed::as_transform_of::<$type>);
                if let (BinaryOp::Mul, Some(a), Some(vector)) = (op, operands[0], rhs.$as_vector())
                {
                    return Ok(Some(Packed::$from_vector(a.apply(vector))));
                }
                let result = match (op, operands) {
                    (BinaryOp::Add, [Some(a), Some(b)]) => Some(a + b),
                    (BinaryOp::Sub, [Some(a), Some(b)]) => Some(a - b),
                    (BinaryOp::Mul, [Some(a), Some(b)]) => Some(a.apply(b)),
                    (BinaryOp::Mul, [Some(a), None]) => scalar(rhs).map(|factor| a * factor),
                    (BinaryOp::Mul, [None, Some(b)]) => scalar(lhs).map(|factor| b * factor),
                    (BinaryOp::Div, [Some(a), None]) => scalar(rhs).map(|divisor| a / divisor),
                    _ => None,
                };
                if let Some(result) = result {
                    return self.new_transform(result).map(Some);
                }
            }};
        }
        for_type!(Quat, as_vec3, vec3);
        for_type!(Mat3A, as_vec3, vec3);
        for_type!(Mat4, as_vec4, vec4);
        Ok(None)
    }
}
