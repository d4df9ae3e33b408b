//! The storage of a table's list, and its length.
//!
//! The list is where the keys from 1 to its *span* belong, whether they have a value or not. Only
//! the span has a meaning for scripts. The first `item_count` places are *open*, and keys beyond
//! them have no value; the buffer has *room* for some number of places.
//! - If there is room beyond the open places, the first place there holds the [`Extent`].
//! - Otherwise the span, the count and the room are equal.

use std::slice;

use super::{HAS_EXTENT, ITEMS_IN_CELL, MAX_CELL_BUFFER, Table};
use crate::object::{OutOfMemory, Packed, Pages, Place};

#[derive(Clone, Copy)]
pub struct Extent {
    pub room: usize,
    pub span: usize,
    /// Places have been opened for a few scattered stores, so giving them back may be in vain.
    pub is_regrown: bool,
}

impl Extent {
    pub const MAX_SPAN: usize = (1 << 31) - 2;

    /// The room that `count` open places take in a list with this span.
    pub fn room_for(count: usize, span: usize) -> usize {
        count + usize::from(count < span || count > MAX_CELL_BUFFER)
    }
}

/// A key that is present while the next is absent, between two that are known to be so.
pub fn bisect(mut present: usize, mut absent: usize, has: impl Fn(usize) -> bool) -> usize {
    while absent - present > 1 {
        let middle = present.midpoint(absent);
        if has(middle) {
            present = middle
        } else {
            absent = middle
        }
    }
    present
}

impl Table {
    /// The open places, for the keys 1, 2, ... Any may be nil.
    #[inline(always)]
    pub fn items(&self) -> &[Place] {
        // SAFETY: the first `item_count` items are initialised.
        unsafe { slice::from_raw_parts(self.items.get().as_ptr(), self.item_count.get() as usize) }
    }

    #[inline(always)]
    pub fn extent(&self) -> Extent {
        let count = self.items().len();
        if !self.has_flag(HAS_EXTENT) {
            return Extent {
                room: count,
                span: count,
                is_regrown: false,
            };
        }
        // SAFETY: the flag says that the place after the open ones exists, and has been written.
        let [sizes, is_regrown] = unsafe { self.items.get().add(count).cast::<[u64; 2]>().read() };
        Extent {
            room: sizes as u32 as usize,
            span: (sizes >> 32) as usize,
            is_regrown: is_regrown != 0,
        }
    }

    /// # Safety
    /// The buffer has `extent.room` places, which is at least the count.
    #[inline(always)]
    pub(super) unsafe fn write_extent(
        &self,
        Extent {
            room,
            span,
            is_regrown,
        }: Extent,
    ) {
        let count = self.items().len();
        self.set_flag(HAS_EXTENT, count < room);
        if count < room {
            let words = [room as u64 | (span as u64) << 32, is_regrown.into()];
            // SAFETY: the caller's promise, and the place lies within the room.
            unsafe { self.items.get().add(count).cast().write(words) };
        }
    }

    #[inline(always)]
    pub fn span(&self) -> usize {
        self.extent().span
    }

    pub fn note_regrown(&self) {
        // SAFETY: the room stays what it is.
        unsafe {
            self.write_extent(Extent {
                is_regrown: true,
                ..self.extent()
            })
        }
    }

    /// Leaves `count` places open, of which new ones are nil, in a list with this span. False if
    /// that takes more room.
    #[inline(always)]
    pub fn reshape_items(&self, count: usize, span: usize) -> bool {
        let (old, extent) = (self.items().len(), self.extent());
        if Extent::room_for(count, span) > extent.room || count > span || span > Extent::MAX_SPAN {
            return false;
        }

        self.item_count.set(count as u32);
        // SAFETY: the buffer has room for `count` places, and those that were not open are written
        // before anything reads them.
        unsafe {
            let mut index = old;
            while index < count {
                self.items.get().add(index).write(Place::new(Packed::NIL));
                index += 1;
            }
            self.write_extent(Extent { span, ..extent });
        }
        if span != extent.span {
            self.border.set(span as u32);
        }
        true
    }

    /// Moves the list to a buffer with room for `room` places, which must be enough.
    pub fn resize_items(&self, pages: &mut Pages, room: usize) -> Result<(), OutOfMemory> {
        let (count, extent) = (self.items().len(), self.extent());
        assert!(room >= Extent::room_for(count, extent.span));
        if room > Extent::MAX_SPAN + 1 {
            return Err(OutOfMemory);
        }
        self.move_buffer(
            pages,
            &self.items,
            ITEMS_IN_CELL,
            [count, extent.room, room],
        )?;
        // SAFETY: the new buffer has that room.
        unsafe { self.write_extent(Extent { room, ..extent }) };
        Ok(())
    }

    /// Copies `count` items from index `from` to index `to`.
    pub fn copy_items(&self, from: usize, to: usize, count: usize) {
        assert!(from.max(to).saturating_add(count) <= self.items().len());
        let items = self.items.get();
        // SAFETY: both ranges are within the initialised items.
        unsafe { items.add(from).copy_to(items.add(to), count) }
    }

    #[inline(always)]
    fn has_item(&self, index: usize) -> bool {
        self.items()
            .get(index)
            .is_some_and(|item| !item.get().is_nil())
    }

    #[inline(always)]
    fn is_border(&self, length: usize) -> bool {
        !self.has_item(length) && (self.has_item(length.wrapping_sub(1)) || length == 0)
    }

    /// One more than the index of the last item that has a value.
    pub fn used_items(&self) -> usize {
        let last = self.items().iter().rposition(|item| !item.get().is_nil());
        last.map_or(0, |index| index + 1)
    }

    /// The length, if it is what it was or one more.
    #[inline(always)]
    pub fn known_length(&self) -> Option<usize> {
        let (count, mut length) = (self.items().len(), self.border.get() as usize);
        if length >= count {
            return (self.has_item(length.wrapping_sub(1)) || length == 0).then_some(length);
        } else if self.has_item(count - 1) {
            return None;
        } else if self.has_item(length) {
            length += 1;
            if self.has_item(length) {
                return None;
            }
            self.border.set(length as u32);
            return Some(length);
        }
        (self.has_item(length.wrapping_sub(1)) || length == 0).then_some(length)
    }

    /// A border. Where there are several, programs count on the one that PUC Lua gives: the span
    /// if its last key has a value, and otherwise what bisecting the span finds.
    #[inline(always)]
    pub fn length(&self) -> usize {
        self.known_length().unwrap_or_else(|| self.find_length())
    }

    #[inline(never)]
    fn find_length(&self) -> usize {
        let (span, last) = (self.span(), self.border.get() as usize);
        let guesses = [span, last, last + 1, last.saturating_sub(1)];
        let length = guesses
            .into_iter()
            .find(|&length| self.is_border(length))
            .unwrap_or_else(|| bisect(0, span, |key| self.has_item(key - 1)));
        self.border.set(length as u32);
        length
    }

    /// Where it looks first for the length.
    pub fn border(&self) -> usize {
        self.border.get() as usize
    }

    /// The length, without taking note of it.
    pub fn peek_length(&self) -> usize {
        let (border, length) = (self.border.get(), self.length());
        self.border.set(border);
        length
    }

    /// Says where to look first for the length.
    pub fn expect_length(&self, length: usize) {
        self.border.set(length.min(self.span()) as u32);
    }
}
