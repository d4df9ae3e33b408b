//! The object of a typed array. `crate::array` gives it its meaning.

use std::cell::{Cell, RefCell};
use std::slice;

use glam::{Vec2, Vec3};

use super::{Gc, Kind, Object, OutOfMemory, Pages, Storage, ValueType};

#[repr(C)]
pub struct Array {
    object: Object<Array>,
    pub element: ValueType,
    /// How many elements the storage holds, known even while that is lent out.
    pub length: Cell<usize>,
    pub(super) storage: RefCell<Storage>,
}

impl Gc<Array> {
    /// The storage, which lasts as long as the array is rooted. It stays borrowed only while Rust
    /// code has a view of packed elements.
    #[inline(always)]
    pub fn storage<'a>(self) -> &'a RefCell<Storage> {
        // SAFETY: the rooting rule.
        unsafe { &self.as_ptr().as_ref().storage }
    }

    /// Exchanges the types and elements of two arrays.
    pub fn swap_contents(self, other: Gc<Array>) {
        self.storage().swap(other.storage());
        self.length.swap(&other.length);
        let [own, other] = [self, other].map(|array| array.as_ptr().as_ptr());
        // SAFETY: the rooting rule, and a type is only ever read by copying it.
        unsafe { std::ptr::swap(&raw mut (*own).element, &raw mut (*other).element) }
    }
}

impl Pages {
    pub fn new_array(&mut self, element: ValueType) -> Result<Gc<Array>, OutOfMemory> {
        let array = Array {
            object: Object::new(Kind::Array, self.birth_mark),
            element,
            length: Cell::new(0),
            storage: RefCell::new(Storage::new(element.ty, &self.allocator)),
        };
        let cell = self.take(Kind::Array, size_of::<Array>())?;
        // SAFETY: the cell is fresh, with room for an array.
        Ok(unsafe { Gc::initialise(cell, array) })
    }
}

macro_rules! lanes_as {
    ($($function:ident $type:ident $lanes:literal;)*) => {$(
        pub fn $function(lanes: &mut [[f32; $lanes]]) -> &mut [$type] {
            const { assert!(size_of::<$type>() == size_of::<[f32; $lanes]>() && align_of::<$type>() == align_of::<f32>()) };
            // SAFETY: the type is a `repr(C)` struct of that many `f32`s, with their size and alignment.
            unsafe { slice::from_raw_parts_mut(lanes.as_mut_ptr().cast(), lanes.len()) }
        }
    )*};
}

lanes_as! {
    lanes_as_vec2 Vec2 2;
    lanes_as_vec3 Vec3 3;
}
