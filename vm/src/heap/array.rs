//! Typed arrays: growable sequences of one type.
//!
//! Indices here count from 0. What is stored has been admitted by the element type, and nothing here
//! is called while Rust code has a view of the elements; `exec::arrays` checks both for scripts.

use std::ops::Range;

use perilune_bytecode::{Int, TypeKind};

use crate::heap::Heap;
use crate::object::{Array, Gc, OutOfMemory, Packed, Storage, ValueType, stride};

impl Gc<Array> {
    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.length.get()
    }

    /// Whether Rust code has a view of the elements.
    #[inline(always)]
    pub fn is_lent(self) -> bool {
        self.storage().try_borrow_mut().is_err()
    }

    /// Whether its elements are of a type that has no objects.
    pub fn is_packed(self) -> bool {
        let storage = self.storage().try_borrow();
        !storage.is_ok_and(|storage| matches!(*storage, Storage::Values(_)))
    }

    /// An element, if it is in range and can be read without making an object.
    #[inline(always)]
    pub fn peek(self, index: usize) -> Option<Packed> {
        let storage = self.storage().try_borrow().ok()?;
        storage.get(self.element.ty.kind, index)
    }

    /// Changes the length, leaving new elements for the caller to set.
    pub fn set_len(self, length: usize) -> Result<(), OutOfMemory> {
        let entries = length.checked_mul(stride(self.element.ty));
        let entries = entries.filter(|_| length < Int::MAX as usize);
        self.storage()
            .borrow_mut()
            .resize(entries.ok_or(OutOfMemory)?)?;
        self.length.set(length);
        Ok(())
    }

    fn entries(self, elements: Range<usize>) -> Range<usize> {
        let stride = stride(self.element.ty);
        elements.start * stride..elements.end * stride
    }
}

impl Heap {
    /// An array of `length` zeros.
    pub fn new_array(
        &mut self,
        mut element: ValueType,
        length: usize,
    ) -> Result<Gc<Array>, OutOfMemory> {
        element.ty = element.ty.stored();
        let array = self.prepare(size_of::<Array>())?.new_array(element)?;
        self.resize_array(array, length).map(|()| array)
    }

    /// A shallow copy. It fails as if for memory while Rust code is changing the elements.
    pub fn clone_array(&mut self, array: Gc<Array>) -> Result<Gc<Array>, OutOfMemory> {
        let source = array.storage().try_borrow().map_err(|_| OutOfMemory)?;
        let copy = self.new_array(array.element, 0)?;
        copy.set_len(array.len())?;
        let entries = array.entries(0..array.len());
        copy.storage().borrow_mut().copy_from(&source, entries, 0);
        self.elements_changed(copy, 0..copy.len());
        Ok(copy)
    }

    /// An element, or nil if there is none.
    pub fn element(&mut self, array: Gc<Array>, index: usize) -> Result<Packed, OutOfMemory> {
        match (array.peek(index), &*array.storage().borrow()) {
            (None, Storage::Lanes(lanes)) if index < array.len() => {
                self.transform_from_lanes(&lanes[array.entries(index..index + 1)])
            }
            (element, _) => Ok(element.unwrap_or(Packed::NIL)),
        }
    }

    /// The first index at `from` or later whose element equals `value`, which the type has admitted.
    pub fn find_element(&self, array: Gc<Array>, from: usize, value: Packed) -> Option<usize> {
        let (storage, kind) = (array.storage().borrow(), array.element.ty.kind);
        (from..array.len()).find(|&index| match (&*storage, value.as_transform()) {
            (Storage::Lanes(lanes), Some(it)) => {
                lanes[array.entries(index..index + 1)] == *it.lanes()
            }
            _ => storage
                .get(kind, index)
                .is_some_and(|element| element.raw_equal(value)),
        })
    }

    /// Replaces an element, or appends one if `index` is the length.
    pub fn set_element(
        &mut self,
        array: Gc<Array>,
        index: usize,
        value: Packed,
    ) -> Result<(), OutOfMemory> {
        self.before_items_change(array, index..index + 1);
        if index == array.len() {
            array.set_len(index + 1)?;
        }
        self.marker.barrier(array, value);
        let mut storage = array.storage().borrow_mut();
        storage.set(array.element.ty.kind, index, value);
        Ok(())
    }

    /// Drops elements from the end, or adds zeros.
    pub fn resize_array(&mut self, array: Gc<Array>, length: usize) -> Result<(), OutOfMemory> {
        let (added, element) = (array.len()..length, array.element);
        self.before_items_change(array, length.min(array.len())..array.len());
        array.set_len(length)?;
        let zero_is_blank = {
            use TypeKind::*;
            !element.ty.is_array()
                && !matches!(element.ty.kind, Number | String | Quat | Mat3 | Mat4)
        };
        if added.is_empty() || zero_is_blank || element.ty.is_optional {
            return Ok(());
        }
        let filled = if element.ty.is_array() {
            added.clone().try_for_each(|index| {
                let empty = self.zero(element)?;
                self.set_element(array, index, empty)
            })
        } else {
            let zero = self.zero(element);
            zero.map(|zero| self.fill_array(array, added.clone(), zero))
        };
        filled.or_else(|failure| array.set_len(added.start).and(Err(failure)))
    }

    /// Sets a range of elements that exist.
    pub fn fill_array(&mut self, array: Gc<Array>, range: Range<usize>, value: Packed) {
        if range.is_empty() {
            return;
        }
        self.before_items_change(array, range.clone());
        self.marker.barrier(array, value);
        let mut storage = array.storage().borrow_mut();
        storage.set(array.element.ty.kind, range.start, value);
        let Range { start, end } = array.entries(range);
        // Doubling what is filled makes it a few block copies, whatever the kind.
        let mut filled = stride(array.element.ty);
        while start + filled < end {
            let count = filled.min(end - start - filled);
            storage.copy_within(start..start + count, start + filled);
            filled += count;
        }
    }

    /// Copies elements that exist to `to` in an array of the same type, which grows if they go past
    /// its end. `to` is at most its length.
    pub fn copy_elements(
        &mut self,
        source: Gc<Array>,
        from: Range<usize>,
        target: Gc<Array>,
        to: usize,
    ) -> Result<(), OutOfMemory> {
        let written = to..to + from.len();
        self.before_items_change(target, written.clone());
        if written.end > target.len() {
            target.set_len(written.end)?;
        }
        let (from, to) = (source.entries(from), target.entries(written.clone()).start);
        if source == target {
            target.storage().borrow_mut().copy_within(from, to);
        } else {
            let mut storage = target.storage().borrow_mut();
            storage.copy_from(&source.storage().borrow(), from, to);
        }
        self.elements_changed(target, written);
        Ok(())
    }

    /// The barrier for a range of elements.
    fn elements_changed(&mut self, array: Gc<Array>, range: Range<usize>) {
        if self.marker.has_reached(array) {
            let storage = array.storage().borrow();
            let values = storage.values().get(range).unwrap_or_default();
            values.iter().for_each(|&value| self.marker.shade(value));
        }
    }
}
