//! Strings. Short ones are interned, so equal ones are one object and compare as pointers.
//!
//! A long string is *loose* until it is needed as a key, so making it costs only a copy. It is then
//! interned itself, or else remembers the equal string that is: its *twin*. Tables and layouts hold
//! only interned strings.
//!
//! A loose string may be a *view* of bytes in another, its owner. That makes a large part of a string
//! without a copy, and where the owner has room to spare, a longer string by copying only the end.
//! Bytes that any string has never change. A view has no NUL after it, and is never interned.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::NonNull;
use std::slice;

use perilune_bytecode::Int;

use super::{Allocator, Gc, HeapVec, Kind, Object, Pages};
use crate::object::OutOfMemory;

/// Followed by [`Long`] if it is long, and then by the bytes and a NUL unless it is a view.
#[repr(C)]
pub struct Str {
    object: Object<Str>,
    /// Where it was last found among the entries of a hash part. From `LOOSE` up, it is loose, and
    /// this counts the appends that led to it.
    pub(super) hint: Cell<u16>,
    /// Zero until it is needed.
    pub(super) hash: Cell<u32>,
    pub(super) length: usize,
}

#[repr(C)]
pub(super) struct Long {
    pub(super) start: NonNull<u8>,
    twin: Cell<Option<Gc<Str>>>,
    owner: Option<Gc<Str>>,
    /// How much of its room has been written. Only an owner that no script sees has more.
    written: Cell<usize>,
}

const LOOSE: u16 = u16::MAX - Str::MOST_APPENDS;

impl Str {
    pub const MAX_SHORT: usize = 40;
    /// The count of appends stops here.
    pub const MOST_APPENDS: u16 = 3;
    pub const VIEW_SIZE: usize = size_of::<Str>() + size_of::<Long>();

    #[inline(always)]
    pub fn size(length: usize) -> usize {
        length.saturating_add(
            if length > Str::MAX_SHORT {
                Str::VIEW_SIZE
            } else {
                size_of::<Str>()
            } + 1,
        )
    }

    #[inline(always)]
    pub fn is_long(&self) -> bool {
        self.length > Str::MAX_SHORT
    }

    #[inline(always)]
    pub fn is_interned(&self) -> bool {
        self.hint.get() < LOOSE
    }

    /// How many times in a row something was appended to make it.
    #[inline(always)]
    pub fn appends(&self) -> u16 {
        self.hint.get().saturating_sub(LOOSE)
    }

    /// Where to look first among the entries of a hash part.
    #[inline(always)]
    pub fn hint(&self) -> usize {
        self.hint.get().into()
    }

    #[inline(always)]
    pub fn set_hint(&self, position: usize) {
        if self.is_interned() {
            self.hint.set((position as u16).min(LOOSE - 1));
        }
    }

    #[inline(always)]
    fn loose(mark: u8, length: usize, appends: u16) -> Str {
        let hint = Cell::new(LOOSE + appends.min(Str::MOST_APPENDS));
        Str {
            object: Object::new(Kind::Str, mark),
            hint,
            hash: Cell::new(0),
            length,
        }
    }
}

impl Gc<Str> {
    #[inline(always)]
    fn long<'a>(self) -> Option<&'a Long> {
        // SAFETY: every long string is made with that part, which lasts as long as it is rooted.
        self.is_long().then(|| unsafe { self.tail().as_ref() })
    }

    #[inline(always)]
    fn start(self) -> NonNull<u8> {
        self.long().map_or(self.tail(), |long| long.start)
    }

    /// The bytes, which last as long as the string is rooted.
    #[inline(always)]
    pub fn bytes<'a>(self) -> &'a [u8] {
        // SAFETY: they have been written and never change, and a view keeps its owner alive. An
        // owner with room to spare is never handed out.
        unsafe { slice::from_raw_parts(self.start().as_ptr(), self.length) }
    }

    #[inline(always)]
    fn owner(self) -> Option<Gc<Str>> {
        self.long()?.owner
    }

    #[inline(always)]
    pub fn is_view(self) -> bool {
        self.owner().is_some()
    }

    /// The length of the string that has its bytes.
    pub fn owned_length(self) -> usize {
        self.owner().unwrap_or(self).length
    }

    /// The interned string that it has been found to equal, and keeps alive.
    #[inline(always)]
    pub fn twin(self) -> Option<Gc<Str>> {
        self.long()?.twin.get()
    }

    /// The caller sees to it that the twin outlives the collection that may be under way.
    pub fn set_twin(self, twin: Gc<Str>) {
        if let Some(long) = self.long() {
            long.twin.set(Some(twin));
        }
    }

    pub(super) fn set_interned(self, hash: u32) {
        assert!(!self.is_view());
        self.hint.set(0);
        self.hash.set(hash);
    }

    /// Marks the strings that it keeps alive, and returns the bytes of itself and of those.
    #[inline(always)]
    pub fn mark_parts(self, mark: u8) -> usize {
        let Some(long) = self.long() else {
            return Str::size(self.length);
        };
        // An owner has no owner, but may have been given a twin. A twin has neither.
        let parts = [long.twin.get(), long.owner, long.owner.and_then(Gc::twin)];
        let unmarked = parts
            .into_iter()
            .flatten()
            .filter(|part| part.erase().mark.replace(mark) != mark);
        let own = if long.owner.is_some() {
            Str::VIEW_SIZE
        } else {
            Str::size(self.length)
        };
        own + unmarked.map(|part| Str::size(part.length)).sum::<usize>()
    }

    /// The interned string with its text, as far as it knows.
    #[inline(always)]
    pub fn known_key(self) -> Option<Gc<Str>> {
        if self.is_interned() {
            Some(self)
        } else {
            self.twin()
        }
    }

    #[inline]
    pub fn has_text_of(self, other: Gc<Str>) -> bool {
        self == other
            || match (self.known_key(), other.known_key()) {
                (Some(key), Some(other_key)) => key == other_key,
                _ => self.bytes() == other.bytes(),
            }
    }

    /// Whether it is a view that ends where its owner's spare room starts, and that has `bytes` or more.
    #[inline(always)]
    pub fn has_room_for(self, bytes: usize) -> bool {
        self.owner()
            .and_then(|owner| Some((owner, owner.long()?.written.get())))
            .is_some_and(|(owner, written)| {
                let is_at_end =
                    owner.start().addr().get() + written == self.start().addr().get() + self.length;
                is_at_end && bytes <= owner.length - written
            })
    }
}

/// Copies the pieces to `to`, and zeroes whatever of `length` bytes they leave.
///
/// # Safety
/// That many bytes may be written there, and no piece overlaps them.
#[inline(always)]
unsafe fn write_pieces<'p>(
    mut to: NonNull<u8>,
    mut length: usize,
    pieces: impl Iterator<Item = &'p [u8]>,
) {
    // SAFETY: the caller's promise, and no more than `length` bytes are written.
    unsafe {
        for piece in pieces {
            let count = piece.len().min(length);
            to.as_ptr().copy_from_nonoverlapping(piece.as_ptr(), count);
            (to, length) = (to.add(count), length - count);
        }
        if length > 0 {
            to.write_bytes(0, length);
        }
    }
}

/// Makes a string that has its own room, of which the pieces fill `written` bytes.
///
/// # Safety
/// `cell` is fresh, with room for [`Str::size`] of the string's length. That is `written`, or the
/// string is long and is only used as an owner.
#[inline(always)]
unsafe fn write_string<'p>(
    cell: NonNull<u8>,
    string: Str,
    written: usize,
    pieces: impl Iterator<Item = &'p [u8]>,
) -> Gc<Str> {
    // SAFETY: the caller's promise.
    unsafe {
        let string = Gc::initialise(cell, string);
        if string.is_long() {
            let (start, twin) = (cell.add(Str::VIEW_SIZE), Cell::new(None));
            string.tail().write(Long {
                start,
                twin,
                owner: None,
                written: Cell::new(written),
            });
        }
        write_pieces(string.start(), written, pieces);
        string.start().add(string.length).write(0);
        string
    }
}

impl Pages {
    #[inline(always)]
    fn take_for_string(&mut self, length: usize) -> Result<NonNull<u8>, OutOfMemory> {
        // `#` must be able to tell the length, also with 32-bit integers.
        Int::try_from(length)?;
        self.take(Kind::Str, Str::size(length))
    }

    /// A string of `length` bytes, which the pieces add up to. A short one has yet to be interned.
    #[inline(always)]
    pub(super) fn new_string<'p>(
        &mut self,
        length: usize,
        appends: u16,
        pieces: impl Iterator<Item = &'p [u8]>,
    ) -> Result<Gc<Str>, OutOfMemory> {
        let cell = self.take_for_string(length)?;
        // SAFETY: the cell is fresh and large enough.
        Ok(unsafe {
            write_string(
                cell,
                Str::loose(self.new_mark, length, appends),
                length,
                pieces,
            )
        })
    }

    /// A string of `length` bytes, more than [`Str::MAX_SHORT`], which the pieces add up to.
    #[inline]
    pub fn new_long_string<'p>(
        &mut self,
        length: usize,
        appends: u16,
        pieces: impl Iterator<Item = &'p [u8]>,
    ) -> Result<Gc<Str>, OutOfMemory> {
        assert!(length > Str::MAX_SHORT);
        self.new_string(length, appends, pieces)
    }

    /// # Safety
    /// `length` bytes from `start` have been written, and lie in `owner`, which is no view.
    #[inline(always)]
    unsafe fn write_view(
        &mut self,
        owner: Gc<Str>,
        start: NonNull<u8>,
        length: usize,
        appends: u16,
    ) -> Result<Gc<Str>, OutOfMemory> {
        assert!(length > Str::MAX_SHORT);
        let cell = self.take(Kind::Str, Str::VIEW_SIZE)?;
        // SAFETY: the cell is fresh, with room for both parts.
        unsafe {
            let view = Gc::initialise(cell, Str::loose(self.new_mark, length, appends));
            view.tail().write(Long {
                start,
                twin: Cell::new(None),
                owner: Some(owner),
                written: Cell::new(length),
            });
            Ok(view)
        }
    }

    /// A long part of a string. It needs a cell of [`Str::VIEW_SIZE`] prepared, as do the next two.
    pub fn new_view(
        &mut self,
        string: Gc<Str>,
        range: Range<usize>,
    ) -> Result<Gc<Str>, OutOfMemory> {
        let (owner, length) = (
            string.owner().unwrap_or(string),
            string.bytes()[range.clone()].len(),
        );
        // SAFETY: the range has just been checked against the string's bytes.
        unsafe { self.write_view(owner, string.start().add(range.start), length, 0) }
    }

    /// Like [`Pages::new_long_string`], in an owner of `room` bytes that is too large for a cell.
    pub fn new_growing_string<'p>(
        &mut self,
        length: usize,
        room: usize,
        pieces: impl Iterator<Item = &'p [u8]>,
    ) -> Result<Gc<Str>, OutOfMemory> {
        assert!(room >= length.max(super::MAX_CELL));
        let cell = self.take_for_string(room)?;
        // SAFETY: the cell is fresh and large enough, and only a view of what is written is handed out.
        unsafe {
            let owner = write_string(cell, Str::loose(self.new_mark, room, 0), length, pieces);
            self.write_view(owner, owner.start(), length, Str::MOST_APPENDS)
        }
    }

    /// `string` followed by `extra` bytes, which the pieces add up to. It must have room for them.
    pub fn append_in_place<'p>(
        &mut self,
        string: Gc<Str>,
        extra: usize,
        pieces: impl Iterator<Item = &'p [u8]>,
    ) -> Result<Gc<Str>, OutOfMemory> {
        let owner = string.owner().filter(|_| string.has_room_for(extra));
        let (owner, long) = owner
            .and_then(|owner| Some((owner, owner.long()?)))
            .ok_or(OutOfMemory)?;
        // SAFETY: the bytes after the string are spare room of its owner, which no string has yet.
        unsafe {
            write_pieces(string.start().add(string.length), extra, pieces);
            let view = self.write_view(
                owner,
                string.start(),
                string.length + extra,
                Str::MOST_APPENDS,
            )?;
            long.written.update(|written| written + extra);
            Ok(view)
        }
    }
}

/// Short strings that are never freed, such as the names in the libraries. No collection has to mark
/// or sweep them, which is most of the work of a small one.
pub struct PermanentStrings(HeapVec<HeapVec<MaybeUninit<u64>>>);

impl PermanentStrings {
    const BLOCK_WORDS: usize = 512;

    pub fn new(allocator: &Allocator) -> PermanentStrings {
        PermanentStrings(HeapVec::new_in(allocator.clone()))
    }

    pub fn contains(&self, string: Gc<Str>) -> bool {
        self.0.iter().rev().any(|block| {
            block
                .as_ptr_range()
                .contains(&string.as_ptr().as_ptr().cast_const().cast())
        })
    }

    /// The string has yet to be interned.
    pub(super) fn add(&mut self, bytes: &[u8]) -> Result<Gc<Str>, OutOfMemory> {
        assert!(bytes.len() <= Str::MAX_SHORT);
        let words = Str::size(bytes.len()).div_ceil(size_of::<u64>());
        if self
            .0
            .last()
            .is_none_or(|block| block.capacity() - block.len() < words)
        {
            let block = self.0.allocator().vec(PermanentStrings::BLOCK_WORDS)?;
            super::try_push(&mut self.0, block)?;
        }
        let block = self.0.last_mut().ok_or(OutOfMemory)?;
        let used = block.len();
        // SAFETY: the block has room for that many more words, which need no initialising. It never
        // grows, so they stay where they are.
        unsafe {
            block.set_len(used + words);
            let cell = NonNull::new_unchecked(block.as_mut_ptr().add(used)).cast();
            Ok(write_string(
                cell,
                Str::loose(0, bytes.len(), 0),
                bytes.len(),
                std::iter::once(bytes),
            ))
        }
    }
}
