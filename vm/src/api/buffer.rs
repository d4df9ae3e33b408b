//! Building strings.

use std::marker::PhantomData;
use std::ops::Deref;

use super::{Scope, Str};
use crate::error::{Error, Result};
use crate::raw::Loan;

/// Larger buffers are not kept for reuse.
const MAX_SPARE_BYTES: usize = 1 << 16;
const MAX_SPARE_BUFFERS: usize = 8;

/// Bytes on their way to becoming a string. Growing fails rather than pass the memory limit.
pub struct Buffer<'s> {
    bytes: Vec<u8>,
    loan: Loan,
    lifetime: PhantomData<&'s ()>,
}

impl<'s> Scope<'s> {
    /// An empty buffer.
    #[inline]
    pub fn buffer(&self) -> Buffer<'s> {
        let mut state = self.state();
        Buffer {
            bytes: state.spare_buffers.pop().unwrap_or_default(),
            loan: Loan::new(state.heap.allocator()),
            lifetime: PhantomData,
        }
    }
}

impl<'s> Buffer<'s> {
    /// Makes room for `additional` bytes, and gives the vector to write at most that many to.
    #[inline]
    pub fn reserve(&mut self, additional: usize) -> Result<&mut Vec<u8>> {
        if additional > self.bytes.capacity() - self.bytes.len() {
            self.grow(additional)?;
        }
        Ok(&mut self.bytes)
    }

    #[cold]
    fn grow(&mut self, additional: usize) -> Result<()> {
        let room = self.loan.ceiling().saturating_sub(self.bytes.len());
        if additional > room {
            return Err(Error::memory());
        }
        let growth = additional.max(self.bytes.len()).max(128).min(room);
        self.bytes.try_reserve_exact(growth)?;
        Ok(self.loan.resize(self.bytes.len() + growth)?)
    }

    /// Appends a byte.
    #[inline]
    pub fn push(&mut self, byte: u8) -> Result<()> {
        self.reserve(1).map(|bytes| bytes.push(byte))
    }

    /// Appends bytes.
    #[inline]
    pub fn extend(&mut self, more: &[u8]) -> Result<()> {
        self.reserve(more.len())
            .map(|bytes| bytes.extend_from_slice(more))
    }

    /// Empties the buffer, and keeps its room.
    pub fn clear(&mut self) {
        self.bytes.clear();
    }

    /// The bytes as a string.
    #[inline]
    pub fn finish(mut self, cx: &Scope<'s>) -> Result<Str<'s>> {
        let string = cx.str(&self.bytes);
        let spare = &mut cx.state().spare_buffers;
        if self.bytes.capacity() <= MAX_SPARE_BYTES && spare.len() < MAX_SPARE_BUFFERS {
            self.clear();
            spare.push(self.bytes);
        }
        string
    }
}

impl Deref for Buffer<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}
