//! Building strings.

use std::marker::PhantomData;
use std::ops::Deref;

use super::{Scope, Str};
use crate::error::Result;
use crate::object::Loan;

/// Larger buffers are not kept for reuse.
const MAX_SPARE_BYTES: usize = 1 << 16;
const MAX_SPARE_BUFFERS: usize = 8;

/// Bytes on their way to becoming a string. They count against the memory limit.
///
/// A buffer cannot collect to make room. For small writes it passes the limit by a little, until
/// the next [`Scope::charge`] collects. A large one needs [`Buffer::prepare`].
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
            bytes: state.host.spare_buffers.pop().unwrap_or_default(),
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

    /// Like [`Buffer::reserve`], but collects first if garbage is in the way.
    #[inline]
    pub fn prepare(&mut self, cx: &Scope, additional: usize) -> Result<&mut Vec<u8>> {
        if additional > self.bytes.capacity() - self.bytes.len() {
            self.collect_and_grow(cx, additional)?;
        }
        Ok(&mut self.bytes)
    }

    #[cold]
    fn collect_and_grow(&mut self, cx: &Scope, additional: usize) -> Result<()> {
        let needed = self.bytes.len().saturating_add(additional);
        cx.state().make_room(needed - self.loan.bytes().min(needed));
        self.grow(additional)
    }

    #[cold]
    fn grow(&mut self, additional: usize) -> Result<()> {
        let length = self.bytes.len();
        let room = self.loan.ceiling().saturating_sub(length);
        if additional > room {
            self.loan.overdraw(length.saturating_add(additional))?;
        } else {
            // Doubling leaves some room, since callbacks may allocate meanwhile.
            let growth = additional.max(length.max(128).min(room / 2));
            self.loan.resize(length + growth)?;
        }
        Ok(self.bytes.try_reserve_exact(self.loan.bytes() - length)?)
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
        // The string needs room beside the bytes.
        if self.bytes.capacity() > MAX_SPARE_BYTES {
            self.bytes.shrink_to_fit();
            self.loan.resize(self.bytes.len().min(self.loan.bytes()))?;
        } else {
            drop(self.loan);
        }
        let string = cx.str(&self.bytes);
        let spare = &mut cx.state().host.spare_buffers;
        if self.bytes.capacity() <= MAX_SPARE_BYTES && spare.len() < MAX_SPARE_BUFFERS {
            self.bytes.clear();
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
