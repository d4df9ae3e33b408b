//! Joining strings and numbers.

use perilune_bytecode::number;

use super::Heap;
use crate::object::{Gc, MAX_CELL, OutOfMemory, Packed, Place, Str};
use crate::steps;

/// The longest text of a number.
pub const NUMBER_BYTES: usize = 32;

const END_OF_NUMBER: u8 = 0;

#[inline(always)]
pub fn is_text(value: Packed) -> bool {
    value.as_str().is_some() || value.as_number().is_some()
}

impl Heap {
    /// [`Heap::join`], for a handler.
    #[inline(never)]
    pub fn try_join(&mut self, parts: &[Place]) -> Option<Gc<Str>> {
        self.join(parts).ok().flatten()
    }

    /// Joins strings and numbers; `None` if there is anything else.
    #[inline]
    pub fn join(&mut self, parts: &[Place]) -> Result<Option<Gc<Str>>, OutOfMemory> {
        let (mut length, mut numbers) = (0_usize, 0);
        for part in parts.iter().map(Place::get) {
            match part.as_str() {
                Some(string) => length = length.saturating_add(string.bytes().len()),
                None if part.as_number().is_some() => numbers += 1,
                None => return Ok(None),
            }
        }
        let mut text = std::mem::take(&mut self.scratch);
        text.clear();
        let is_long = length > Str::MAX_SHORT;
        text.try_reserve(numbers * NUMBER_BYTES + if is_long { 0 } else { length })?;
        let mut cost = 0;
        for part in parts.iter().map(Place::get) {
            if let Some(value) = part.as_number() {
                cost += number::writing_steps(value);
                self.maths.write(value, &mut text);
                if is_long {
                    text.push(END_OF_NUMBER);
                }
            } else if let (Some(string), false) = (part.as_str(), is_long) {
                text.extend_from_slice(string.bytes());
            }
        }
        let joined = if is_long {
            // The strings go straight to their place, and only the numbers by way of the scratch.
            let length = length.saturating_add(text.len() - numbers);
            let mut numerals = text.split(|&byte| byte == END_OF_NUMBER);
            let pieces = parts.iter().filter_map(|part| {
                part.get()
                    .as_str()
                    .map(Gc::bytes)
                    .or_else(|| numerals.next())
            });
            self.join_long(parts[0].get().as_str(), length, pieces)
        } else {
            self.new_string(&text)
        };
        self.scratch = text;
        let joined = joined?;
        self.owe(cost + steps::string(joined.bytes().len()));
        Ok(Some(joined))
    }

    /// A long string of the pieces, of which the first is `first` if that is a string.
    #[inline(always)]
    fn join_long<'p>(
        &mut self,
        first: Option<Gc<Str>>,
        length: usize,
        pieces: impl Iterator<Item = &'p [u8]>,
    ) -> Result<Gc<Str>, OutOfMemory> {
        let grown = first.filter(|first| first.is_long() && first.bytes().len() >= length / 2);
        if let Some(first) = grown.filter(|first| first.appends() == Str::MOST_APPENDS) {
            let (extra, room) = (
                length - first.bytes().len(),
                length.saturating_add(length / 2).max(MAX_CELL),
            );
            if first.has_room_for(extra) {
                return self
                    .prepare(Str::VIEW_SIZE)?
                    .append_in_place(first, extra, pieces.skip(1));
            } else if length > MAX_CELL / 2 && room < self.allocator().headroom() / 4 {
                return self
                    .prepare(Str::VIEW_SIZE)?
                    .new_growing_string(length, room, pieces);
            }
        }
        let appends = grown.map_or(0, |first| first.appends() + 1);
        self.prepare(Str::size(length))?
            .new_long_string(length, appends, pieces)
    }
}
