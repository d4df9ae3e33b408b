//! Joining strings and numbers.

use perilune_bytecode::number;

use super::Heap;
use crate::object::{Gc, OutOfMemory, Packed, Place, Str};
use crate::steps::STEP_LENGTH;

/// The longest text of a number.
pub const NUMBER_BYTES: usize = 32;

/// A scratch buffer that has grown past this is not kept.
const MAX_KEPT_SCRATCH: usize = 1 << 16;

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
        let mut size = 0_usize;
        for part in parts.iter().map(Place::get) {
            if !is_text(part) {
                return Ok(None);
            }
            size = size.saturating_add(
                part.as_str()
                    .map_or(NUMBER_BYTES, |string| string.bytes().len()),
            );
        }
        // The scratch and the string are both there at once.
        if size > MAX_KEPT_SCRATCH && size > self.allocator().headroom() / 2 {
            return Err(OutOfMemory);
        }
        let mut text = std::mem::take(&mut self.scratch);
        text.clear();
        text.try_reserve(size)?;
        for part in parts.iter().map(Place::get) {
            if let Some(string) = part.as_str() {
                text.extend_from_slice(string.bytes());
            } else if let Some(value) = part.as_number() {
                self.note_scanned(number::writing_steps(value) * STEP_LENGTH);
                number::write(value, &mut text);
            }
        }
        let joined = self.intern(&text);
        if size <= MAX_KEPT_SCRATCH {
            self.scratch = text;
        }
        joined.map(Some)
    }
}
