//! Where an operation finds an operand, and what type it expects. Their product gives the variants.

use glam::Vec3A;
use perilune_bytecode::number::{float_from_bits, float_to_lane};
use perilune_bytecode::{Float, Int};

use crate::dispatch::Cx;
use crate::object::Packed;

/// Whether an integer is exact as a float, so that comparing it as one is exact too.
#[inline(always)]
pub fn is_exact(value: Int) -> bool {
    const LIMIT: Int = 1 << 24;
    (-LIMIT..=LIMIT).contains(&value)
}

pub trait Operand: 'static {
    type Value;
    const IS_REGISTER: bool;

    /// `None` if the operand has another type.
    fn read(cx: &Cx) -> Option<Self::Value>;
}

macro_rules! operands {
    ($($(#[$doc:meta])* $name:ident $(<$field:ident>)?: $value:ty = |$cx:ident| $read:expr;)*) => {$(
        $(#[$doc])*
        pub struct $name $(<const $field: u8>)?;

        impl $(<const $field: u8>)? Operand for $name $(<$field>)? {
            type Value = $value;
            const IS_REGISTER: bool = !concat!($(stringify!($field))?).is_empty();

            #[inline(always)]
            fn read($cx: &Cx) -> Option<$value> {
                $read
            }
        }
    )*};
}

operands! {
    IntReg<FIELD>: Int = |cx| cx.get(FIELD).as_int();
    IntConst: Int = |cx| Some(cx.op().x as Int);
    FloatReg<FIELD>: Float = |cx| cx.get(FIELD).as_float();
    IntAsFloat<FIELD>: Float = |cx| cx.get(FIELD).as_int().map(|value| value as Float);
    /// An integer that is small enough to be exact as a float.
    ExactFloat<FIELD>: Float = |cx| cx.get(FIELD).as_int().filter(|&value| is_exact(value)).map(|value| value as Float);
    /// The linker has converted an integer constant.
    FloatConst: Float = |cx| Some(float_from_bits(cx.op().x));
    Vec3Reg<FIELD>: Vec3A = |cx| cx.get_vec3(FIELD);
    /// A number that stands for every lane.
    SplatReg<FIELD>: Vec3A = |cx| cx.get(FIELD).to_lane().map(Vec3A::splat);
    SplatConst: Vec3A = |cx| Some(Vec3A::splat(float_to_lane(float_from_bits(cx.op().x))));
    AnyValue<FIELD>: Packed = |cx| Some(cx.get(FIELD));
    Constant: Packed = |cx| Some(cx.constant());
}
