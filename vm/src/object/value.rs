//! Packed tagged values: 16 bytes, of which the last 32-bit lane is the tag.
//!
//! | Last lane | Meaning |
//! |---|---|
//! | -1 | The high half, a small negative integer, names the type; the low half is the payload |
//! | -2 | `vec3` |
//! | -3 | An opaque handle: the third lane numbers its type, and the low half is the host's |
//! | -4 to -128 | Reserved |
//! | any other | `vec4`. Those lanes are NaNs, so a `vec4` that has one gets another NaN |
//!
//! Unused bits are zero, so identical values have identical bits.

mod place;

use std::ptr;

use glam::{Vec2, Vec3A, Vec4};
use perilune_bytecode::number::{self, Number};
use perilune_bytecode::{Float, Int};

pub use self::place::{Place, PlaceAddress};
use super::{
    Array, Closure, Gc, Header, NativeClosure, Str, Table, Thread, Transform, TransformType,
    Userdata,
};
use crate::object::Native;

const _: () = assert!(cfg!(target_endian = "little"), "lanes are little-endian");

const NIL: i64 = -1;
const FALSE: i64 = -2;
const TRUE: i64 = -3;
const INT: i64 = -4;
const FLOAT: i64 = -5;
const VEC2: i64 = -6;
const LIGHT: i64 = -7;
const NATIVE: i64 = -8;
/// Never a value; see [`MaybePacked`].
const NONE: i64 = -9;
const STR: i64 = -16;
const TABLE: i64 = -17;
const CLOSURE: i64 = -18;
const NATIVE_CLOSURE: i64 = -19;
const USERDATA: i64 = -20;
const THREAD: i64 = -21;
const ARRAY: i64 = -22;
const QUAT: i64 = -23;
const MAT3: i64 = -24;
const MAT4: i64 = -25;
/// A reference's selector counts down from here.
const REFERENCE: i64 = -32;
const LAST_REFERENCE: i64 = i32::MIN as i64;
const VEC3_LANE: i32 = -2;
const OPAQUE_LANE: i32 = -3;
const LOWEST_TAG_LANE: i32 = -128;

const TYPE_NAMES: [&str; 17] = [
    "nil", "boolean", "number", "string", "table", "function", "userdata", "userdata", "thread",
    "vec2", "vec3", "vec4", "quat", "mat3", "mat4", "array", "ref",
];
/// How many types [`Packed::type_index`] tells apart.
pub const TYPE_COUNT: usize = TYPE_NAMES.len();

/// A value. `==` compares bits; Lua's equality is [`Packed::raw_equal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(8))]
pub struct Packed {
    low: u64,
    high: i64,
}

/// An `Option<Packed>` in two words.
#[derive(Clone, Copy)]
pub struct MaybePacked(Packed);

impl MaybePacked {
    #[cfg(jit)]
    #[inline(always)]
    pub fn to_bits(self) -> [u64; 2] {
        self.0.to_bits()
    }

    #[inline(always)]
    pub fn get(self) -> Option<Packed> {
        if self.0.high == NONE {
            None
        } else {
            Some(self.0)
        }
    }
}

/// A value as an enum, for code that is not hot.
#[derive(Clone, Copy)]
pub enum Unpacked {
    Nil,
    Bool(bool),
    Int(Int),
    Float(Float),
    Light(u64),
    Opaque,
    Function,
    Str(Gc<Str>),
    Table(Gc<Table>),
    Userdata(Gc<Userdata>),
    Thread(Gc<Thread>),
    Vec2(Vec2),
    Vec3(Vec3A),
    Vec4(Vec4),
    Quat(Gc<Transform>),
    Mat3(Gc<Transform>),
    Mat4(Gc<Transform>),
    Array(Gc<Array>),
    Ref,
}

macro_rules! object_values {
    ($($tag:ident $type:ident $accessor:ident;)*) => {$(
        impl From<Gc<$type>> for Packed {
            #[inline(always)]
            fn from(object: Gc<$type>) -> Packed {
                Packed { low: object.address() as u64, high: $tag }
            }
        }

        impl Packed {
            #[inline(always)]
            pub fn $accessor(self) -> Option<Gc<$type>> {
                // SAFETY: only `from` above makes this tag, from an object of this type.
                (self.high == $tag).then(|| unsafe { Gc::from_address(self.low as usize) })
            }
        }
    )*};
}

object_values! {
    STR Str as_str;
    TABLE Table as_table;
    CLOSURE Closure as_closure;
    NATIVE_CLOSURE NativeClosure as_native_closure;
    USERDATA Userdata as_userdata;
    THREAD Thread as_thread;
    ARRAY Array as_array;
}

#[inline(always)]
fn transform_tag(lanes: usize) -> i64 {
    match lanes {
        4 => QUAT,
        9 => MAT3,
        _ => MAT4,
    }
}

impl From<Gc<Transform>> for Packed {
    #[inline(always)]
    fn from(transform: Gc<Transform>) -> Packed {
        Packed {
            low: transform.address() as u64,
            high: transform_tag(transform.lanes().len()),
        }
    }
}

impl Packed {
    pub const NIL: Packed = Packed { low: 0, high: NIL };

    #[inline(always)]
    pub fn bool(value: bool) -> Packed {
        Packed {
            low: 0,
            high: FALSE - i64::from(value),
        }
    }

    #[inline(always)]
    pub fn int(value: Int) -> Packed {
        Packed {
            low: value as u64,
            high: INT,
        }
    }

    #[inline(always)]
    pub fn float(value: Float) -> Packed {
        Packed {
            low: number::float_to_bits(value),
            high: FLOAT,
        }
    }

    #[inline(always)]
    pub fn number(value: Number) -> Packed {
        match value {
            Number::Int(value) => Packed::int(value),
            Number::Float(value) => Packed::float(value),
        }
    }

    #[inline(always)]
    pub fn light(bits: u64) -> Packed {
        Packed {
            low: bits,
            high: LIGHT,
        }
    }

    #[inline(always)]
    pub fn opaque(bits: u64, host_type: u32) -> Packed {
        Packed {
            low: bits,
            high: i64::from(OPAQUE_LANE) << 32 | i64::from(host_type),
        }
    }

    #[inline(always)]
    pub fn native(native: &'static Native) -> Packed {
        Packed {
            low: ptr::from_ref(native).expose_provenance() as u64,
            high: NATIVE,
        }
    }

    #[inline(always)]
    pub fn vec2(value: Vec2) -> Packed {
        Packed {
            low: join_lanes(value.x, value.y.to_bits()),
            high: VEC2,
        }
    }

    #[inline(always)]
    pub fn vec3(value: Vec3A) -> Packed {
        let high = join_lanes(value.z, VEC3_LANE as u32) as i64;
        Packed {
            low: join_lanes(value.x, value.y.to_bits()),
            high,
        }
    }

    #[inline(always)]
    pub fn vec4(value: Vec4) -> Packed {
        let is_tag = value.w.to_bits() >= LOWEST_TAG_LANE as u32;
        let last = if is_tag { f32::NAN } else { value.w };
        let high = join_lanes(value.z, last.to_bits()) as i64;
        Packed {
            low: join_lanes(value.x, value.y.to_bits()),
            high,
        }
    }

    pub fn to_bits(self) -> [u64; 2] {
        [self.low, self.high as u64]
    }

    /// # Safety
    /// The bits came from [`Packed::to_bits`].
    #[inline(always)]
    pub unsafe fn from_bits([low, high]: [u64; 2]) -> Packed {
        Packed {
            low,
            high: high as i64,
        }
    }

    /// The integer, for a caller that knows this is one; otherwise a meaningless number.
    #[inline(always)]
    pub fn assume_int(self) -> Int {
        self.low as Int
    }

    #[inline(always)]
    fn last_lane(self) -> i32 {
        (self.high >> 32) as i32
    }

    #[inline(always)]
    fn lanes(self) -> Vec4 {
        let (low, high) = (self.low, self.high as u64);
        let lane = |bits: u64| f32::from_bits(bits as u32);
        Vec4::new(lane(low), lane(low >> 32), lane(high), lane(high >> 32))
    }

    #[inline(always)]
    pub fn is_nil(self) -> bool {
        self.high == NIL
    }

    #[inline(always)]
    pub fn is_truthy(self) -> bool {
        (self.high as u64) < FALSE as u64
    }

    #[inline(always)]
    pub fn is_function(self) -> bool {
        matches!(self.high, NATIVE | CLOSURE | NATIVE_CLOSURE)
    }

    /// Packs an optional value so that a function can return it in registers. A handler that got it
    /// through memory would lose its tail call.
    #[inline(always)]
    pub fn or_none(value: Option<Packed>) -> MaybePacked {
        MaybePacked(value.unwrap_or(Packed { low: 0, high: NONE }))
    }

    /// Whether values with other bits are always different from this one, unless by `__eq`.
    #[inline(always)]
    pub fn is_compared_by_bits(self) -> bool {
        (LAST_REFERENCE..=NIL).contains(&self.high)
            && !(VEC2..=INT).contains(&self.high)
            && !(MAT4..=QUAT).contains(&self.high)
            && self.as_str().is_none_or(|string| !string.is_long())
    }

    #[inline(always)]
    pub fn has_tag_of(self, other: Packed) -> bool {
        self.high == other.high
    }

    /// A quick test, which passes only values of one type and one kind of number.
    #[inline(always)]
    pub fn has_type_of(self, other: Packed) -> bool {
        self.high == other.high || (self.last_lane() == VEC3_LANE && other.last_lane() == VEC3_LANE)
    }

    #[inline(always)]
    pub fn as_int(self) -> Option<Int> {
        (self.high == INT).then_some(self.low as Int)
    }

    #[inline(always)]
    pub fn as_float(self) -> Option<Float> {
        (self.high == FLOAT).then_some(number::float_from_bits(self.low))
    }

    #[inline(always)]
    pub fn as_number(self) -> Option<Number> {
        match self.as_int() {
            Some(value) => Some(Number::Int(value)),
            None => self.as_float().map(Number::Float),
        }
    }

    /// Either kind of number, as a float.
    #[inline(always)]
    pub fn to_float(self) -> Option<Float> {
        self.as_float()
            .or_else(|| self.as_int().map(|value| value as Float))
    }

    /// Either kind of number, as a vector's lane.
    #[inline(always)]
    pub fn to_lane(self) -> Option<f32> {
        self.to_float().map(number::float_to_lane)
    }

    #[inline(always)]
    pub fn as_light(self) -> Option<u64> {
        (self.high == LIGHT).then_some(self.low)
    }

    /// The bits of an opaque handle, and the number of its type.
    #[inline(always)]
    pub fn as_opaque(self) -> Option<(u64, u32)> {
        (self.last_lane() == OPAQUE_LANE).then_some((self.low, self.high as u32))
    }

    #[inline(always)]
    pub fn as_getter(self) -> Option<Gc<NativeClosure>> {
        self.as_native_closure()
            .filter(|closure| closure.is_getter.get())
    }

    #[inline(always)]
    pub fn as_native(self) -> Option<&'static Native> {
        // SAFETY: only `native` makes this tag, from a `&'static Native`.
        (self.high == NATIVE).then(|| unsafe { &*ptr::with_exposed_provenance(self.low as usize) })
    }

    #[inline(always)]
    pub fn as_vec2(self) -> Option<Vec2> {
        (self.high == VEC2).then(|| Vec2::new(self.lanes().x, self.lanes().y))
    }

    #[inline(always)]
    pub fn as_vec3(self) -> Option<Vec3A> {
        (self.last_lane() == VEC3_LANE).then(|| Vec3A::from_vec4(self.lanes()))
    }

    #[inline(always)]
    pub fn as_vec4(self) -> Option<Vec4> {
        ((self.last_lane() as u32) < LOWEST_TAG_LANE as u32).then(|| self.lanes())
    }

    /// The lanes of a vector of any size and how many count. The others hold junk.
    #[inline(always)]
    pub fn as_vector(self) -> Option<(Vec4, usize)> {
        match self.last_lane() {
            -1 => (self.high == VEC2).then(|| (self.lanes(), 2)),
            VEC3_LANE => Some((self.lanes(), 3)),
            OPAQUE_LANE => None,
            _ => Some((self.lanes(), 4)),
        }
    }

    /// The inverse of [`Packed::as_vector`].
    #[inline(always)]
    pub fn vector(lanes: Vec4, size: usize) -> Packed {
        match size {
            2 => Packed::vec2(Vec2::new(lanes.x, lanes.y)),
            3 => Packed::vec3(Vec3A::from_vec4(lanes)),
            _ => Packed::vec4(lanes),
        }
    }

    /// A quaternion or matrix.
    #[inline(always)]
    pub fn as_transform(self) -> Option<Gc<Transform>> {
        // SAFETY: these tags are made only from transforms.
        (MAT4..=QUAT)
            .contains(&self.high)
            .then(|| unsafe { Gc::from_address(self.low as usize) })
    }

    #[inline(always)]
    pub fn as_transform_of<T: TransformType>(self) -> Option<T> {
        if self.high != transform_tag(T::LANES) {
            return None;
        }
        self.as_transform()?.get()
    }

    /// `selector` is below 2^31 - 32.
    #[inline(always)]
    pub fn reference(object: Gc<Header>, selector: u32) -> Packed {
        Packed {
            low: object.address() as u64,
            high: (REFERENCE - i64::from(selector)).max(LAST_REFERENCE),
        }
    }

    #[inline(always)]
    pub fn as_reference(self) -> Option<(Gc<Header>, u32)> {
        let object = self.as_object()?;
        (self.high <= REFERENCE).then(|| (object, (REFERENCE - self.high) as u32))
    }

    /// An object that has places to refer to: a table, an array or a userdata.
    #[inline(always)]
    pub fn as_container(self) -> Option<Gc<Header>> {
        if matches!(self.high, TABLE | ARRAY | USERDATA) {
            self.as_object()
        } else {
            None
        }
    }

    /// The heap object, of whatever kind; for a reference, the one that it refers into.
    #[inline(always)]
    pub fn as_object(self) -> Option<Gc<Header>> {
        // SAFETY: these tags are made only from objects, and every object starts with a header.
        (LAST_REFERENCE..=STR)
            .contains(&self.high)
            .then(|| unsafe { Gc::from_address(self.low as usize) })
    }

    /// Whether both are of one type that has no object.
    #[inline(always)]
    pub fn is_scalar_like(self, other: Packed) -> bool {
        self.has_type_of(other) && self.as_object().is_none() && other.as_object().is_none()
    }

    /// A quick test, which passes only values that refer to no object.
    #[inline(always)]
    pub fn are_scalars(values: [Packed; 4]) -> bool {
        const { assert!(STR == -16) };
        values
            .iter()
            .fold(-1, |all, value| all & value.high.wrapping_sub(1))
            | 15
            == -1
    }

    #[inline(always)]
    pub fn unpack(self) -> Unpacked {
        let known = match self.high {
            NIL => Some(Unpacked::Nil),
            FALSE | TRUE => Some(Unpacked::Bool(self.high == TRUE)),
            INT => self.as_int().map(Unpacked::Int),
            FLOAT => self.as_float().map(Unpacked::Float),
            VEC2 => self.as_vec2().map(Unpacked::Vec2),
            LIGHT => self.as_light().map(Unpacked::Light),
            NATIVE | CLOSURE | NATIVE_CLOSURE => Some(Unpacked::Function),
            STR => self.as_str().map(Unpacked::Str),
            TABLE => self.as_table().map(Unpacked::Table),
            USERDATA => self.as_userdata().map(Unpacked::Userdata),
            THREAD => self.as_thread().map(Unpacked::Thread),
            ARRAY => self.as_array().map(Unpacked::Array),
            QUAT => self.as_transform().map(Unpacked::Quat),
            MAT3 => self.as_transform().map(Unpacked::Mat3),
            MAT4 => self.as_transform().map(Unpacked::Mat4),
            LAST_REFERENCE..=REFERENCE => Some(Unpacked::Ref),
            _ if self.last_lane() == OPAQUE_LANE => Some(Unpacked::Opaque),
            _ => self.as_vec3().map(Unpacked::Vec3),
        };
        known.unwrap_or_else(|| Unpacked::Vec4(self.lanes()))
    }

    /// Numbers the types, each of which may have a metatable. Light userdata is one of its own.
    #[inline(always)]
    pub fn type_index(self) -> usize {
        match self.high {
            NIL => 0,
            FALSE | TRUE => 1,
            INT | FLOAT => 2,
            STR => 3,
            TABLE => 4,
            NATIVE | CLOSURE | NATIVE_CLOSURE => 5,
            LIGHT => 6,
            USERDATA => 7,
            THREAD => 8,
            VEC2 => 9,
            QUAT => 12,
            MAT3 => 13,
            MAT4 => 14,
            ARRAY => 15,
            LAST_REFERENCE..=REFERENCE => 16,
            _ if self.last_lane() == VEC3_LANE => 10,
            _ if self.last_lane() == OPAQUE_LANE => 7,
            _ => 11,
        }
    }

    /// The same, for the values that have this high half.
    #[cfg(jit)]
    pub fn type_index_of(high: i64) -> usize {
        Packed { low: 0, high }.type_index()
    }

    pub fn type_name(self) -> &'static str {
        TYPE_NAMES[self.type_index()]
    }

    pub fn type_names() -> [&'static str; TYPE_COUNT] {
        TYPE_NAMES
    }

    /// The address that `%p` prints.
    pub fn address(self) -> Option<usize> {
        match self.as_reference() {
            Some((object, selector)) => Some(object.address().wrapping_add(selector as usize)),
            None if self.as_opaque().is_some() => Some(self.low as usize),
            None if let Some(thread) = self.as_thread() => {
                Some(thread.address() + Thread::FOREIGN_OFFSET)
            }
            None if let Some(block) = self.as_userdata().and_then(Gc::block) => {
                Some(block.addr().get())
            }
            None => (ARRAY..=LIGHT)
                .contains(&self.high)
                .then_some(self.low as usize),
        }
    }

    /// Lua's `rawequal`.
    #[inline]
    pub fn raw_equal(self, other: Packed) -> bool {
        if self.is_compared_by_bits() {
            return self == other;
        }
        if let (Some(a), Some(b)) = (self.as_number(), other.as_number()) {
            return number::equal(a, b);
        }
        if let (Some(a), Some(b)) = (self.as_str(), other.as_str()) {
            return a.has_text_of(b);
        }
        if let (Some(a), Some(b)) = (self.as_transform(), other.as_transform()) {
            return a.lanes() == b.lanes();
        }
        match (self.as_vector(), other.as_vector()) {
            (Some((a, size)), Some((b, other_size))) => {
                size == other_size && (a.cmpeq(b).bitmask().trailing_ones() as usize) >= size
            }
            _ => self.as_opaque().is_some() && self == other,
        }
    }

    /// The one form that stands for all values equal to this as a key; `None` for nil and NaNs,
    /// and for a string or transform whose key may be another object, which `Heap::make_key` finds.
    #[inline(always)]
    pub fn to_key(self) -> Option<Packed> {
        if matches!(self.high, INT | THREAD..STR) {
            return Some(self);
        } else if let Some(string) = self.as_str() {
            return string.is_interned().then_some(self);
        }
        if let Some(float) = self.as_float() {
            let whole = number::float_to_int(float).map(Packed::int);
            return whole.or((!float.is_nan()).then_some(self));
        }
        match self.as_vector() {
            // Adding zero turns -0 into 0.
            Some((lanes, size)) => self
                .raw_equal(self)
                .then(|| Packed::vector(lanes + 0.0, size)),
            None => match self.as_transform() {
                Some(transform) => transform.is_key().then_some(self),
                None => (!self.is_nil()).then_some(self),
            },
        }
    }

    /// Hashes the bits without looking at any object, so it also works on keys that have died.
    /// Neighbouring integers get neighbouring hashes, which saves cache misses.
    #[inline(always)]
    pub fn hash(self, seed: u64) -> u64 {
        const NEIGHBOURS: u64 = 63;
        let fold = |a: u64, b: u64| {
            let product = u128::from(a) * u128::from(b);
            product as u64 ^ (product >> 64) as u64
        };
        let mixed = fold(
            self.low & !NEIGHBOURS ^ seed,
            self.high as u64 ^ seed.rotate_left(32),
        );
        fold(mixed, 0x9e37_79b9_7f4a_7c15).wrapping_add(self.low & NEIGHBOURS)
    }
}

#[inline(always)]
fn join_lanes(first: f32, second: u32) -> u64 {
    u64::from(first.to_bits()) | u64::from(second) << 32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_vector_lane_reads_as_a_tag() {
        for lane in -200..=0_i32 {
            let lane = f32::from_bits(lane as u32);
            let crafted = Vec4::new(1.0, 2.0, f32::from_bits(TABLE as u32), lane);
            assert_eq!(Packed::vec4(crafted).type_name(), "vec4");
            assert_eq!(Packed::vec3(Vec3A::from_vec4(crafted)).type_name(), "vec3");
            let place = Place::new(Packed::NIL);
            place.set_vec3(Vec3A::from_vec4(crafted) * lane);
            assert_eq!(place.get().type_name(), "vec3");
        }
    }

    #[test]
    fn equal_values_are_one_key() {
        assert_eq!(Packed::float(-0.0).to_key(), Some(Packed::int(0)));
        let zero = Packed::vec2(Vec2::ZERO);
        assert_eq!(Packed::vec2(Vec2::splat(-0.0)).to_key(), Some(zero));
        assert_eq!(Packed::vec3(Vec3A::new(0.0, 0.0, f32::NAN)).to_key(), None);
        assert_eq!(size_of::<Packed>(), 16);
    }
}
