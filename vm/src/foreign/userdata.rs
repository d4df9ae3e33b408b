//! Userdata whose bytes foreign code owns, and its types of opaque handles.

use std::any::Any;
use std::ptr::NonNull;

use super::{Client, ForeignStack, Unrooted};
use crate::error::{Error, Result};

impl Unrooted {
    #[inline(always)]
    pub fn is_full_userdata(self) -> bool {
        self.0.as_userdata().is_some()
    }

    /// The bytes of a userdata that foreign code made.
    #[inline(always)]
    pub fn block(self) -> Option<NonNull<[u8]>> {
        self.0.as_userdata()?.block()
    }

    /// Gives a Rust value to a userdata that has only had a block.
    pub fn attach(self, data: impl Any + Send) {
        if let Some(userdata) = self.0.as_userdata() {
            userdata.attach(data);
        }
    }

    /// Counting from 0.
    #[inline(always)]
    pub fn user_value(self, number: usize) -> Option<Unrooted> {
        let userdata = self.0.as_userdata()?;
        Some(Unrooted(userdata.user_values().get(number)?.get()))
    }
}

impl<C: Client> ForeignStack<C> {
    /// A userdata with a block of `size` bytes, which are not initialised.
    #[inline]
    pub fn new_userdata(self, user_values: usize, size: usize) -> Result<Unrooted> {
        if isize::try_from(size).is_err() {
            return Err(Error::runtime("memory allocation error: block too big"));
        }
        let userdata = self.allocate(|heap| heap.new_block(user_values, size))?;
        Ok(Unrooted(userdata.into()))
    }

    /// False if there is no such value.
    #[inline]
    pub fn set_user_value(self, object: Unrooted, number: usize, value: Unrooted) -> bool {
        let Some(userdata) = object.0.as_userdata() else {
            return false;
        };
        let place = userdata.user_values().get(number);
        if let Some(place) = place {
            self.vm(|vm| vm.heap.barrier(userdata, place, value.0));
            place.set(value.0);
        }
        place.is_some()
    }

    /// Adds a type of opaque handle that no Rust type stands for, and gives its number.
    pub fn add_handle_type(self, metatable: Unrooted) -> Result<u32> {
        let class = self.class_for(metatable)?;
        Ok(self.vm(|vm| vm.host.types.add_foreign(class)))
    }
}
