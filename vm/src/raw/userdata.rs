//! Userdata: a Rust value that scripts can hold.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::slice;

use super::{Gc, Kind, Object, OutOfMemory, Packed, Pages, Place};
use crate::table::ClassId;

/// Followed by its user values.
#[repr(C, align(8))]
pub struct Userdata {
    object: Object<Userdata>,
    pub finalizable: Cell<bool>,
    pub class: Cell<ClassId>,
    user_value_count: usize,
    data_bytes: usize,
    pub type_id: TypeId,
    data: RefCell<Option<Box<dyn Any + Send>>>,
}

impl Userdata {
    pub fn size(user_values: usize) -> usize {
        user_values
            .saturating_mul(size_of::<Place>())
            .saturating_add(size_of::<Userdata>())
    }

    pub(super) fn data_bytes(&self) -> usize {
        self.data_bytes
    }
}

impl Gc<Userdata> {
    pub fn user_values(&self) -> &[Place] {
        // SAFETY: `new_userdata` initialised that many.
        unsafe { slice::from_raw_parts(self.tail().as_ptr(), self.user_value_count) }
    }

    /// The Rust value, which lasts as long as the userdata is rooted.
    pub fn data<'a>(self) -> &'a RefCell<Option<Box<dyn Any + Send>>> {
        // SAFETY: the rooting rule.
        unsafe { &self.as_ptr().as_ref().data }
    }
}

impl Pages {
    /// A userdata that is still to be given its `T`.
    pub fn new_userdata<T: Any>(
        &mut self,
        user_values: usize,
    ) -> Result<Gc<Userdata>, OutOfMemory> {
        self.allocator.charge(size_of::<T>())?;
        let cell = self.take(Userdata::size(user_values));
        let cell = cell.inspect_err(|_| self.allocator.refund(size_of::<T>()))?;
        let userdata = Userdata {
            object: Object::new(Kind::Userdata, self.new_mark),
            finalizable: Cell::new(false),
            class: Cell::new(ClassId::NONE),
            user_value_count: user_values,
            data_bytes: size_of::<T>(),
            type_id: TypeId::of::<T>(),
            data: RefCell::new(None),
        };
        // SAFETY: the cell is fresh, with room for the userdata and its user values.
        unsafe {
            let userdata = Gc::initialise(cell, userdata);
            for index in 0..user_values {
                userdata.tail().add(index).write(Packed::NIL);
            }
            Ok(userdata)
        }
    }
}
