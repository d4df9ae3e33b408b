//! The functions of floats that systems disagree on.

use libm::Libm;
use perilune_bytecode::number::{self, ArithError, Number};
use perilune_bytecode::{BinaryOp, Float};

/// Whose maths a VM uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maths {
    /// The C library's, as PUC Lua does.
    System,
    /// The same bits everywhere.
    Portable,
}

macro_rules! functions {
    ($($name:ident($($more:ident),*) = $portable:ident;)*) => {
        impl Maths {$(
            #[inline(always)]
            pub fn $name(self, x: Float $(, $more: Float)*) -> Float {
                #[inline(never)]
                fn portable(x: Float $(, $more: Float)*) -> Float {
                    Libm::<Float>::$portable(x $(, $more)*)
                }
                match self {
                    Maths::System => x.$name($($more),*),
                    Maths::Portable => portable(x $(, $more)*),
                }
            }
        )*}
    };
}

functions! {
    acos() = acos;
    asin() = asin;
    atan2(y) = atan2;
    cos() = cos;
    cosh() = cosh;
    exp() = exp;
    ln() = log;
    log10() = log10;
    log2() = log2;
    powf(exponent) = pow;
    sin() = sin;
    sinh() = sinh;
    tan() = tan;
    tanh() = tanh;
}

impl Maths {
    /// `base ^ exponent`
    #[inline(always)]
    pub fn power(self, base: Float, exponent: Float) -> Float {
        if exponent == 2.0 {
            base * base
        } else {
            self.powf(base, exponent)
        }
    }

    /// `a op b`
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub fn binary(self, op: BinaryOp, a: Number, b: Number) -> Result<Number, ArithError> {
        match op {
            BinaryOp::Pow => Ok(Number::Float(self.power(a.to_float(), b.to_float()))),
            _ => number::binary(op, a, b),
        }
    }

    /// A float as it may be shown or stored. Processors give NaNs different signs and payloads.
    #[inline(always)]
    pub fn settle(self, float: Float) -> Float {
        if self == Maths::Portable && float.is_nan() {
            PLAIN_NAN as Float
        } else {
            float
        }
    }

    #[inline(always)]
    pub fn settle_lane(self, lane: f32) -> f32 {
        if self == Maths::Portable && lane.is_nan() {
            PLAIN_NAN
        } else {
            lane
        }
    }

    /// Appends a number as `tostring` shows it.
    #[inline(always)]
    pub fn write(self, value: Number, out: &mut Vec<u8>) {
        match value {
            Number::Float(float) => number::write(Number::Float(self.settle(float)), out),
            Number::Int(_) => number::write(value, out),
        }
    }
}

const PLAIN_NAN: f32 = f32::from_bits(0x7fc0_0000);
