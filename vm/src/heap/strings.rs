//! Making strings, and finding the interned one that stands for a text as a key.

use std::ops::Range;

use super::Heap;
use crate::object::{Gc, OutOfMemory, Str};
use crate::steps;
use crate::steps::FREE_COMPARISON;

/// A shorter part of a string is as quickly copied as shared.
const MIN_VIEW: usize = 128;

impl Heap {
    /// A string for use as a value.
    #[inline]
    pub fn new_string(&mut self, bytes: &[u8]) -> Result<Gc<Str>, OutOfMemory> {
        if bytes.len() <= Str::MAX_SHORT {
            return self.intern(bytes);
        }
        self.prepare(Str::size(bytes.len()))?.new_long_string(
            bytes.len(),
            0,
            std::iter::once(bytes),
        )
    }

    /// A part of a string. A large one shares the bytes, and so keeps at most as many again alive.
    #[inline]
    pub fn substring(
        &mut self,
        string: Gc<Str>,
        range: Range<usize>,
    ) -> Result<Gc<Str>, OutOfMemory> {
        let part = &string.bytes()[range.clone()];
        let made = if part.len() == string.bytes().len() {
            return Ok(string);
        } else if part.len() >= MIN_VIEW && part.len() >= string.owned_length() / 2 {
            self.prepare(Str::VIEW_SIZE)?.new_view(string, range)?
        } else {
            self.new_string(part)?
        };
        self.owe(steps::string(part.len()));
        Ok(made)
    }

    /// A string that can be a key or a name, whatever its length.
    #[inline]
    pub fn intern(&mut self, bytes: &[u8]) -> Result<Gc<Str>, OutOfMemory> {
        let &[byte] = bytes else {
            return self.intern_by_hash(bytes);
        };
        if let Some(string) = self.characters[usize::from(byte)] {
            return Ok(string);
        }
        let string = self.intern_for_good(bytes)?;
        self.characters[usize::from(byte)] = Some(string);
        Ok(string)
    }

    /// Interns one of a fixed number of names. If it is new and short, it is never freed.
    pub fn intern_for_good(&mut self, bytes: &[u8]) -> Result<Gc<Str>, OutOfMemory> {
        let hash = self.indexes.strings.hash(bytes);
        if bytes.len() > Str::MAX_SHORT || self.indexes.strings.find(bytes, hash).is_some() {
            return self.intern_by_hash(bytes);
        }
        self.indexes.strings.insert_permanent(bytes, hash)
    }

    /// Permanent strings, for a heap that has no others yet.
    pub fn intern_all(&mut self, names: &[&str]) -> Result<Vec<Gc<Str>>, OutOfMemory> {
        names
            .iter()
            .map(|name| self.intern_for_good(name.as_bytes()))
            .collect()
    }

    fn intern_by_hash(&mut self, bytes: &[u8]) -> Result<Gc<Str>, OutOfMemory> {
        let hash = self.indexes.strings.hash(bytes);
        if let Some(string) = self.indexes.strings.find(bytes, hash) {
            self.marker.revive(string.erase());
            return Ok(string);
        }
        self.prepare(Str::size(bytes.len()))?;
        self.indexes.strings.insert(&mut self.pages, bytes, hash)
    }

    /// The interned string if it exists. It may be dead, so it is only good for comparing.
    pub fn find_string(&self, bytes: &[u8]) -> Option<Gc<Str>> {
        self.indexes
            .strings
            .find(bytes, self.indexes.strings.hash(bytes))
    }

    /// The interned string with the same text, if there is one. It lives as long as `string`.
    #[inline(always)]
    pub fn find_name(&self, string: Gc<Str>) -> Option<Gc<Str>> {
        if string.is_interned() {
            Some(string)
        } else {
            self.find_twin(string)
        }
    }

    #[inline(never)]
    fn find_twin(&self, string: Gc<Str>) -> Option<Gc<Str>> {
        string.twin().or_else(|| {
            let strings = &self.indexes.strings;
            let twin = strings.find(string.bytes(), strings.hash_of(string))?;
            self.marker.revive(twin.erase());
            string.set_twin(twin);
            Some(twin)
        })
    }

    /// The interned string with the same text, which has a NUL after it. It lives as long as `string`.
    pub fn make_name(&mut self, string: Gc<Str>) -> Result<Gc<Str>, OutOfMemory> {
        match self.find_name(string) {
            Some(name) => Ok(name),
            None if string.is_view() => {
                let (bytes, hash) = (string.bytes(), self.indexes.strings.hash_of(string));
                self.prepare(Str::size(bytes.len()))?;
                let twin = self.indexes.strings.insert(&mut self.pages, bytes, hash)?;
                self.marker.revive(twin.erase());
                string.set_twin(twin);
                Ok(twin)
            }
            None => self.indexes.strings.adopt(string).map(|()| string),
        }
    }

    /// Whether two strings are equal, unless memory is short. Very long ones that start alike are
    /// interned, so that no string's bytes are gone through again and again for no steps.
    #[inline(never)]
    pub fn equal_strings(&mut self, first: Gc<Str>, second: Gc<Str>) -> Option<bool> {
        let (a, b) = (first.bytes(), second.bytes());
        if a.len() != b.len() || a.len() <= FREE_COMPARISON || first == second {
            return Some(first.has_text_of(second));
        } else if a[..FREE_COMPARISON] != b[..FREE_COMPARISON] {
            return Some(false);
        }
        Some(self.make_name(first).ok()? == self.make_name(second).ok()?)
    }
}
