//! The width of numbers: 64 bits, or 32 with the feature `numbers32`.
//!
//! Only this file knows the feature. Code that meets a fixed width converts with these functions,
//! and so reads the same in both builds.

pub use types::{Float, Int, UInt};

#[cfg(not(feature = "numbers32"))]
mod types {
    pub type Int = i64;
    pub type UInt = u64;
    pub type Float = f64;
}

#[cfg(feature = "numbers32")]
mod types {
    pub type Int = i32;
    pub type UInt = u32;
    pub type Float = f32;
}

/// The width of both integers and floats, as bytecode and saves record it.
pub const NUMBER_BITS: u8 = Int::BITS as u8;

/// The significant digits that `tostring` shows of a float.
pub const FLOAT_DIGITS: usize = if NUMBER_BITS == 32 { 7 } else { 14 };

#[inline(always)]
pub fn widen_int(int: Int) -> i64 {
    int as _
}

/// The integer of this value, if there is one.
#[inline(always)]
pub fn narrow_int(wide: i64) -> Option<Int> {
    let int = wide as Int;
    (widen_int(int) == wide).then_some(int)
}

/// The `i32` of this value, if there is one.
#[inline(always)]
pub fn int_to_i32(int: Int) -> Option<i32> {
    widen_int(int).try_into().ok()
}

/// The integer's bits, with zeros above them.
#[inline(always)]
pub fn int_to_bits(int: Int) -> u64 {
    int as UInt as _
}

#[inline(always)]
pub fn widen_float(float: Float) -> f64 {
    float as _
}

/// The nearest float, unless the value is too large for one, or so small that it would become zero.
#[inline(always)]
pub fn narrow_float(wide: f64) -> Option<Float> {
    let float = wide as Float;
    (float.is_finite() == wide.is_finite() && (float == 0.0) == (wide == 0.0)).then_some(float)
}

/// The nearest value that a vector's lane can hold.
#[inline(always)]
pub fn float_to_lane(float: Float) -> f32 {
    float as _
}

/// The float's bits, with zeros above them.
#[inline(always)]
pub fn float_to_bits(float: Float) -> u64 {
    float.to_bits() as _
}

/// The inverse of [`float_to_bits`].
#[inline(always)]
pub fn float_from_bits(bits: u64) -> Float {
    Float::from_bits(bits as UInt)
}

/// Numbers the integers 0, -1, 1, -2 and so on, so that small ones are short when stored.
pub fn zigzag(int: Int) -> u64 {
    int_to_bits(int << 1 ^ int >> (Int::BITS - 1))
}

/// The inverse of [`zigzag`], as a build of either width wrote it.
pub fn unzigzag(code: u64) -> i64 {
    (code >> 1) as i64 ^ -((code & 1) as i64)
}
