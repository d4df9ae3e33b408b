//! Typed arrays as slices of Rust types.

use std::cell::RefMut;

use glam::{Vec2, Vec3};
use perilune_bytecode::TypeKind;

use super::Array;
use crate::error::{Error, Result};
use crate::object::{Storage, lanes_as_vec2, lanes_as_vec3};

/// A type whose slices can view an array: `f32` and `i8` to `u32` for those kinds, [`Int`](crate::Int)
/// for `int`, [`Float`](crate::Float) for `float`, `Vec2` and `Vec3`, and `[f32; N]` for any kind with
/// that many lanes. glam's SIMD types need an alignment that arrays do not have.
pub trait Element: ViewElements {}

impl<T: ViewElements> Element for T {}

/// Other crates cannot name this, so they cannot add types.
pub trait ViewElements: Sized + 'static {
    fn view(kind: TypeKind, lane_count: usize, storage: Viewed<'_>) -> Option<&mut [Self]>;
}

pub struct Viewed<'a>(&'a mut Storage);

/// The list as `T`s, if that is the type of its items. Which type `Int` and `Float` are depends on the build.
fn list_of<T: 'static>(storage: &mut Storage) -> Option<&mut [T]> {
    let list: &mut dyn std::any::Any = match storage {
        Storage::Bytes(list) => list,
        Storage::I8s(list) => list,
        Storage::I16s(list) => list,
        Storage::U16s(list) => list,
        Storage::U32s(list) => list,
        Storage::I32s(list) => list,
        Storage::Ints(list) => list,
        Storage::Floats(list) => list,
        Storage::Lanes(list) => list,
        Storage::Values(_) => return None,
    };
    Some(list.downcast_mut::<crate::object::HeapVec<T>>()?)
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl ViewElements for $type {
            fn view(kind: TypeKind, lane_count: usize, storage: Viewed<'_>) -> Option<&mut [Self]> {
                list_of(storage.0).filter(|_| lane_count == 1 && kind != TypeKind::Boolean)
            }
        }
    )*};
}

numbers!(i8, u8, i16, u16, i32, u32, i64, f32, f64);

impl<const LANES: usize> ViewElements for [f32; LANES] {
    fn view(_: TypeKind, lane_count: usize, storage: Viewed<'_>) -> Option<&mut [Self]> {
        list_of(storage.0)
            .filter(|_| lane_count == LANES)
            .map(|lanes| lanes.as_chunks_mut().0)
    }
}

impl ViewElements for Vec2 {
    fn view(kind: TypeKind, lane_count: usize, storage: Viewed<'_>) -> Option<&mut [Self]> {
        ViewElements::view(kind, lane_count, storage).map(lanes_as_vec2)
    }
}

impl ViewElements for Vec3 {
    fn view(kind: TypeKind, lane_count: usize, storage: Viewed<'_>) -> Option<&mut [Self]> {
        ViewElements::view(kind, lane_count, storage).map(lanes_as_vec3)
    }
}

impl<'s> Array<'s> {
    /// The elements, without copying. While the view lasts, any other use of them is an error.
    pub fn as_slice_mut<T: Element>(self) -> Result<RefMut<'s, [T]>> {
        let storage = self
            .0
            .raw
            .storage()
            .try_borrow_mut()
            .map_err(|_| Error::runtime("array is borrowed already"))?;
        RefMut::filter_map(storage, |storage| {
            T::view(self.kind(), self.lane_count(), Viewed(storage))
        })
        .map_err(|_| {
            Error::conversion(format!(
                "array of {} is no slice of {}",
                self.element_type(),
                std::any::type_name::<T>()
            ))
        })
    }
}
