//! The object of a typed array. `crate::array` gives it its meaning.

use std::cell::{Cell, RefCell};

use super::{Gc, Kind, Object, OutOfMemory, Pages};
use crate::array::Storage;
use crate::types::ValueType;

#[repr(C)]
pub struct Array {
    object: Object<Array>,
    pub element: ValueType,
    /// How many elements the storage holds, known even while that is lent out.
    pub length: Cell<usize>,
    storage: RefCell<Storage>,
}

impl Gc<Array> {
    /// The storage, which lasts as long as the array is rooted. It stays borrowed only while Rust
    /// code has a view of packed elements.
    #[inline(always)]
    pub fn storage<'a>(self) -> &'a RefCell<Storage> {
        // SAFETY: the rooting rule.
        unsafe { &self.as_ptr().as_ref().storage }
    }
}

impl Pages {
    pub fn new_array(&mut self, element: ValueType) -> Result<Gc<Array>, OutOfMemory> {
        let array = Array {
            object: Object::new(Kind::Array, self.new_mark),
            element,
            length: Cell::new(0),
            storage: RefCell::new(Storage::new(element.ty, &self.allocator)),
        };
        let cell = self.take(size_of::<Array>())?;
        // SAFETY: the cell is fresh, with room for an array.
        Ok(unsafe { Gc::initialise(cell, array) })
    }
}
