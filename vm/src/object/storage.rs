//! The elements of a typed array, packed where their kind allows it.

use std::ops::Range;

use glam::{Vec2, Vec3A, Vec4};
use perilune_bytecode::number::int_to_i32;
use perilune_bytecode::{Float, Int, Type, TypeKind};

use crate::maths::Maths;
use crate::object::{Allocator, HeapVec, OutOfMemory, Packed};

#[repr(u8)]
pub enum Storage {
    /// Also booleans, as 0 and 1.
    Bytes(HeapVec<u8>),
    I8s(HeapVec<i8>),
    I16s(HeapVec<i16>),
    U16s(HeapVec<u16>),
    U32s(HeapVec<u32>),
    I32s(HeapVec<i32>),
    Ints(HeapVec<Int>),
    Floats(HeapVec<Float>),
    /// The lanes of each element, with no padding.
    Lanes(HeapVec<f32>),
    Values(HeapVec<Packed>),
}

/// Runs `$body` on the list of any variant.
macro_rules! with_list {
    ($storage:expr, |$list:ident| $body:expr) => {
        match $storage {
            Storage::Bytes($list) => $body,
            Storage::I8s($list) => $body,
            Storage::I16s($list) => $body,
            Storage::U16s($list) => $body,
            Storage::U32s($list) => $body,
            Storage::I32s($list) => $body,
            Storage::Ints($list) => $body,
            Storage::Floats($list) => $body,
            Storage::Lanes($list) => $body,
            Storage::Values($list) => $body,
        }
    };
}

/// How many entries of its storage one element takes.
#[inline(always)]
pub fn stride(element: Type) -> usize {
    match element.kind {
        _ if element.is_array() || element.is_optional => 1,
        TypeKind::Vec2 => 2,
        TypeKind::Vec3 => 3,
        TypeKind::Vec4 | TypeKind::Quat => 4,
        TypeKind::Mat3 => 9,
        TypeKind::Mat4 => 16,
        _ => 1,
    }
}

fn resize<T: Copy>(list: &mut HeapVec<T>, length: usize, filler: T) -> Result<(), OutOfMemory> {
    let extra = length.saturating_sub(list.len());
    // Doubling makes appending quick, but must not fail where the exact size would fit.
    list.try_reserve(extra)
        .or_else(|_| list.try_reserve_exact(extra))?;
    list.resize(length, filler);
    if list.capacity() > 64
        && length < list.capacity() / 4
        && let Ok(mut smaller) = list.allocator().vec(length * 2)
    {
        smaller.extend_from_slice(list);
        *list = smaller;
    }
    Ok(())
}

#[inline(always)]
fn chunk<const LANES: usize>(lanes: &[f32], index: usize) -> Option<[f32; LANES]> {
    lanes.as_chunks().0.get(index).copied()
}

#[inline(always)]
fn put<T>(list: &mut [T], index: usize, entry: T) -> Option<()> {
    *list.get_mut(index)? = entry;
    Some(())
}

/// Runs `$body` on a list of numbers, or else gives `$otherwise`.
macro_rules! with_numbers {
    ($storage:expr, |$list:ident| $body:expr, $otherwise:expr) => {
        with_numbers!($storage, |$list| $body, $otherwise; Bytes I8s I16s U16s U32s I32s Ints Floats Lanes)
    };
    ($storage:expr, |$list:ident| $body:expr, $otherwise:expr; $($variant:ident)*) => {
        match $storage {
            $(Storage::$variant($list) => $body,)*
            Storage::Values(_) => $otherwise,
        }
    };
}

impl Storage {
    /// The size of an entry, if the entries are numbers.
    pub fn entry_bytes(&self) -> Option<usize> {
        fn entry_size<T>(_: &[T]) -> usize {
            size_of::<T>()
        }
        with_numbers!(self, |list| Some(entry_size(list)), None)
    }

    /// Appends the entries, little-endian, if they are numbers.
    pub fn write_bytes(&self, maths: Maths, out: &mut Vec<u8>) {
        match (self, maths) {
            (Storage::Floats(list), Maths::Portable) => out.extend(
                list.iter()
                    .flat_map(|&entry| maths.settle(entry).to_le_bytes()),
            ),
            (Storage::Lanes(list), Maths::Portable) => out.extend(
                list.iter()
                    .flat_map(|&entry| maths.settle_lane(entry).to_le_bytes()),
            ),
            _ => with_numbers!(
                self,
                |list| out.extend(list.iter().flat_map(|entry| entry.to_le_bytes())),
                ()
            ),
        }
    }

    /// The inverse of [`Storage::write_bytes`], for entries that exist.
    pub fn read_bytes(&mut self, bytes: &[u8]) {
        macro_rules! read {
            ($($variant:ident $type:ty),*) => {
                match self {
                    $(Storage::$variant(list) => {
                        let entries = list.iter_mut().zip(bytes.as_chunks().0);
                        entries.for_each(|(entry, &bytes)| *entry = <$type>::from_le_bytes(bytes));
                    })*
                    Storage::Values(_) => {}
                }
            };
        }
        read!(Bytes u8, I8s i8, I16s i16, U16s u16, U32s u32, I32s i32, Ints Int, Floats Float, Lanes f32);
    }

    pub fn new(element: Type, allocator: &Allocator) -> Storage {
        use TypeKind::*;
        let allocator = allocator.clone();
        match element.kind {
            _ if element.is_array() || element.is_optional => {
                Storage::Values(HeapVec::new_in(allocator))
            }
            U8 | Boolean => Storage::Bytes(HeapVec::new_in(allocator)),
            I8 => Storage::I8s(HeapVec::new_in(allocator)),
            I16 => Storage::I16s(HeapVec::new_in(allocator)),
            U16 => Storage::U16s(HeapVec::new_in(allocator)),
            U32 => Storage::U32s(HeapVec::new_in(allocator)),
            I32 => Storage::I32s(HeapVec::new_in(allocator)),
            Int => Storage::Ints(HeapVec::new_in(allocator)),
            Float => Storage::Floats(HeapVec::new_in(allocator)),
            F32 | Vec2 | Vec3 | Vec4 | Quat | Mat3 | Mat4 => {
                Storage::Lanes(HeapVec::new_in(allocator))
            }
            _ => Storage::Values(HeapVec::new_in(allocator)),
        }
    }

    /// The elements that the collector must see.
    pub fn values(&self) -> &[Packed] {
        match self {
            Storage::Values(values) => values,
            _ => &[],
        }
    }

    /// Changes the number of entries. New ones are zero or nil.
    pub fn resize(&mut self, entries: usize) -> Result<(), OutOfMemory> {
        match self {
            Storage::Bytes(list) => resize(list, entries, 0),
            Storage::I8s(list) => resize(list, entries, 0),
            Storage::I16s(list) => resize(list, entries, 0),
            Storage::U16s(list) => resize(list, entries, 0),
            Storage::U32s(list) => resize(list, entries, 0),
            Storage::I32s(list) => resize(list, entries, 0),
            Storage::Ints(list) => resize(list, entries, 0),
            Storage::Floats(list) => resize(list, entries, 0.0),
            Storage::Lanes(list) => resize(list, entries, 0.0),
            Storage::Values(list) => resize(list, entries, Packed::NIL),
        }
    }

    pub fn bytes(&self) -> usize {
        fn reserved<T>(list: &HeapVec<T>) -> usize {
            list.capacity() * size_of::<T>()
        }
        with_list!(self, |list| reserved(list))
    }

    pub fn copy_within(&mut self, from: Range<usize>, to: usize) {
        with_list!(self, |list| list.copy_within(from, to));
    }

    /// Copies entries from storage of the same variant.
    pub fn copy_from(&mut self, source: &Storage, from: Range<usize>, to: usize) {
        macro_rules! for_variants {
            ($($variant:ident)*) => {
                match (self, source) {
                    $((Storage::$variant(list), Storage::$variant(source)) => {
                        list[to..to + from.len()].copy_from_slice(&source[from]);
                    })*
                    _ => unreachable!("arrays of one kind are stored alike"),
                }
            };
        }
        for_variants!(Bytes I8s I16s U16s U32s I32s Ints Floats Lanes Values);
    }

    /// An element, unless it is out of range or a packed quaternion or matrix.
    #[inline(always)]
    pub fn get(&self, kind: TypeKind, index: usize) -> Option<Packed> {
        Some(match (self, kind) {
            (Storage::Bytes(list), TypeKind::Boolean) => Packed::bool(*list.get(index)? != 0),
            (Storage::Bytes(list), _) => Packed::int((*list.get(index)?).into()),
            (Storage::I8s(list), _) => Packed::int(*list.get(index)? as Int),
            (Storage::I16s(list), _) => Packed::int(*list.get(index)? as Int),
            (Storage::U16s(list), _) => Packed::int(*list.get(index)? as Int),
            (Storage::U32s(list), _) => Packed::int(*list.get(index)? as Int),
            (Storage::I32s(list), _) => Packed::int(*list.get(index)? as Int),
            (Storage::Ints(list), _) => Packed::int(*list.get(index)?),
            (Storage::Floats(list), _) => Packed::float(*list.get(index)?),
            (Storage::Values(list), _) => *list.get(index)?,
            (Storage::Lanes(list), TypeKind::F32) => Packed::float(*list.get(index)? as Float),
            (Storage::Lanes(list), TypeKind::Vec2) => Packed::vec2(Vec2::from(chunk(list, index)?)),
            (Storage::Lanes(list), TypeKind::Vec3) => {
                Packed::vec3(Vec3A::from(chunk(list, index)?))
            }
            (Storage::Lanes(list), TypeKind::Vec4) => Packed::vec4(Vec4::from(chunk(list, index)?)),
            (Storage::Lanes(_), _) => return None,
        })
    }

    /// Replaces an element, if it is in range, with a value that its type has admitted.
    #[inline(always)]
    pub fn set(&mut self, kind: TypeKind, index: usize, value: Packed) -> Option<()> {
        match (self, kind) {
            (Storage::Bytes(list), TypeKind::Boolean) => put(list, index, value.is_truthy().into()),
            (Storage::Bytes(list), _) => put(list, index, value.as_int()? as u8),
            (Storage::I8s(list), _) => put(list, index, value.as_int()? as i8),
            (Storage::I16s(list), _) => put(list, index, value.as_int()? as i16),
            (Storage::U16s(list), _) => put(list, index, value.as_int()? as u16),
            (Storage::U32s(list), _) => put(list, index, value.as_int()? as u32),
            (Storage::I32s(list), _) => put(list, index, int_to_i32(value.as_int()?)?),
            (Storage::Ints(list), _) => put(list, index, value.as_int()?),
            (Storage::Floats(list), _) => put(list, index, value.as_float()?),
            (Storage::Values(list), _) => put(list, index, value),
            (Storage::Lanes(list), TypeKind::F32) => put(list, index, value.to_lane()?),
            (Storage::Lanes(list), TypeKind::Vec2) => {
                put(list.as_chunks_mut().0, index, value.as_vec2()?.to_array())
            }
            (Storage::Lanes(list), TypeKind::Vec3) => {
                put(list.as_chunks_mut().0, index, value.as_vec3()?.to_array())
            }
            (Storage::Lanes(list), TypeKind::Vec4) => {
                put(list.as_chunks_mut().0, index, value.as_vec4()?.to_array())
            }
            (Storage::Lanes(list), _) => {
                let lanes = value.as_transform()?.lanes();
                let element = list.chunks_exact_mut(lanes.len()).nth(index)?;
                element.copy_from_slice(lanes);
                Some(())
            }
        }
    }
}
