//! Forms for typed arrays, quaternions and matrices.

use glam::{Mat3A, Mat4, Quat};
use perilune_bytecode::{Src, TypeKind};

use super::select::{Choice, Selector, choose};
use crate::dispatch::ops;
use crate::object::{Array, Gc, Operands, Unpacked};

/// The choice with `$element` as the form of the array's kind, or else `$general`.
macro_rules! by_kind {
    ($kind:expr, $element:ident => $choice:expr, $general:expr) => {
        by_kind!($kind, $element => $choice, $general; U8 U8Element I8 I8Element I16 I16Element U16 U16Element U32 U32Element I32 I32Element Int IntElement F32 F32Element Float FloatElement Vec3 Vec3Element)
    };
    ($kind:expr, $element:ident => $choice:expr, $general:expr; $($name:ident $form:ident)*) => {
        match $kind {
            $(Some(TypeKind::$name) => {
                type $element = ops::$form;
                $choice
            })*
            _ => $general,
        }
    };
}

impl Selector<'_> {
    /// The kind to guess for the elements that a site will meet.
    fn element_kind(&self, array: Gc<Array>) -> Option<TypeKind> {
        let ty = array.element.ty;
        (!self.is_settled && !ty.is_array && !ty.is_optional).then_some(ty.kind)
    }

    pub fn get_element<const KEY: bool>(&self, array: Gc<Array>, operands: Operands) -> Choice {
        by_kind!(self.element_kind(array), E => choose::<ops::GetElement<E, KEY>>(operands), choose::<ops::GetAnyElement<KEY>>(operands))
    }

    pub fn set_element<const KEY: bool, const CONSTANT: bool>(
        &self,
        array: Gc<Array>,
        operands: Operands,
    ) -> Choice {
        by_kind!(self.element_kind(array), E => choose::<ops::SetElement<E, KEY, CONSTANT>>(operands), choose::<ops::SetAnyElement<KEY, CONSTANT>>(operands))
    }

    /// The form of a multiplication whose first operand is a quaternion or matrix.
    pub fn product(&self, lhs: Src, rhs: Src, operands: Operands) -> Option<Choice> {
        use Unpacked::{Mat3, Vec3, Vec4};
        let (Src::Reg(lhs), Src::Reg(rhs), false) = (lhs, rhs, self.is_settled) else {
            return None;
        };
        let choice = match (self.frame.get(lhs).unpack(), self.frame.get(rhs).unpack()) {
            (Unpacked::Quat(_), Unpacked::Quat(_)) => choose::<ops::Compose<Quat>>,
            (Mat3(_), Mat3(_)) => choose::<ops::Compose<Mat3A>>,
            (Unpacked::Mat4(_), Unpacked::Mat4(_)) => choose::<ops::Compose<Mat4>>,
            (Unpacked::Quat(_), Vec3(_)) => choose::<ops::ApplyToVec3<Quat>>,
            (Mat3(_), Vec3(_)) => choose::<ops::ApplyToVec3<Mat3A>>,
            (Unpacked::Mat4(_), Vec4(_)) => choose::<ops::ApplyToVec4>,
            _ => return None,
        };
        Some(choice(operands))
    }
}
