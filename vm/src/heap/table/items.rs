//! The list of a table: growing it, and trading integer keys with the hash part.
//!
//! The span follows the size that PUC Lua's array part would have, since that decides the length of
//! a list with holes: the largest power of two of which more than half the keys have values.

use perilune_bytecode::Int;

use super::read::count_empty;
use super::{Spelling, item_index};
use crate::heap::Heap;
use crate::object::{Extent, Gc, OutOfMemory, Packed, Place, Table, bisect};

/// A long list opens this many places at a time, so that growing it makes no pause.
const OPENED_AT_ONCE: usize = 1024;
const MIN_ROOM: usize = 4;
/// A list keeps this many places open, however empty it gets.
const MIN_TRIMMED: usize = 64;

fn key_of(index: usize) -> Packed {
    Packed::int(index as Int + 1)
}

fn is_set(item: &&Place) -> bool {
    !item.get().is_nil()
}

fn list_keys(table: Gc<Table>) -> usize {
    table.hash().map_or(0, |hash| hash.borrow().list_keys())
}

impl Gc<Table> {
    #[inline(always)]
    pub fn is_worth_trimming(self) -> bool {
        self.items().len() > 4 * MIN_TRIMMED
    }

    /// Lets a short list without a hash part span the next key, if it has the room.
    #[inline(always)]
    pub fn try_extend(self) -> bool {
        const SHORT: usize = 4;
        let items = self.items();
        let span = (items.len() + 1).next_power_of_two();
        items.len() <= SHORT
            && self.hash().is_none()
            && self.span() == items.len()
            && items.first().is_none_or(|first| is_set(&first))
            && items.last().is_none_or(|last| is_set(&last))
            && self.reshape_items(span, span)
    }
}

impl Heap {
    /// Gives the list a span, and opens `count` of its places. No key moves.
    pub(crate) fn reshape_list(
        &mut self,
        table: Gc<Table>,
        count: usize,
        span: usize,
    ) -> Result<(), OutOfMemory> {
        if table.reshape_items(count, span) {
            return Ok(());
        } else if span > Extent::MAX_SPAN {
            return Err(OutOfMemory);
        }
        let room = Extent::room_for(count.next_power_of_two().min(span), span).max(MIN_ROOM);
        table.resize_items(self.prepare(Table::buffer_bytes(room))?, room)?;
        table
            .reshape_items(count, span)
            .then_some(())
            .ok_or(OutOfMemory)
    }

    /// The same, with at least `used` places open.
    fn open_items(
        &mut self,
        table: Gc<Table>,
        used: usize,
        span: usize,
    ) -> Result<(), OutOfMemory> {
        let count = used
            .max(table.items().len())
            .next_multiple_of(OPENED_AT_ONCE);
        let spare = || (table.extent().room - table.items().len()) * size_of::<Place>();
        let (before, old_span) = (spare(), table.span());
        self.reshape_list(table, count.min(span), span)?;
        self.note_growth(table, span.saturating_sub(old_span));
        if span > OPENED_AT_ONCE {
            // The collector is paid as the room is filled, so that it makes no pause either.
            self.pages.pace_offset += before as isize - spare() as isize;
        }
        Ok(())
    }

    /// Widens a list that gets the key after its span, if PUC Lua's length would then lie beyond a
    /// hole. That counts the keys when they fill a power of two, and otherwise doubles a key until it
    /// is absent, and bisects. Says whether it did.
    fn reach_past_holes(&mut self, table: Gc<Table>, index: usize) -> Result<bool, OutOfMemory> {
        let entries = table.hash().map_or(0, |hash| hash.borrow().entries().len());
        // Going through many more entries than items would not be paid for by the list's growth.
        if list_keys(table) == 0 || entries > index.max(MIN_TRIMMED) {
            return Ok(false);
        } else if entries.is_power_of_two() {
            return self.gather_items(table, key_of(index));
        }
        let has = |key: usize| {
            key <= 4 * (index + 1 + entries) && !self.get_hashed(table, key_of(key - 1)).is_nil()
        };
        let mut present = index + 1;
        while has(present * 2) {
            present *= 2;
        }
        let length = bisect(present, present * 2, has);
        if length == index + 1 {
            return Ok(false);
        }
        self.widen_list(table, length, 0).map(|()| true)
    }

    /// Stores a value that is not nil at an index that is not open, up to the one after the span.
    /// The caller has run the barrier.
    #[inline(never)]
    pub(super) fn set_beyond(
        &mut self,
        table: Gc<Table>,
        index: usize,
        value: Packed,
    ) -> Result<(), OutOfMemory> {
        let span = table.span();
        if index < span {
            let is_appending = index == table.items().len()
                && table
                    .items()
                    .iter()
                    .rev()
                    .take(MIN_TRIMMED)
                    .all(|item| is_set(&item));
            if !is_appending {
                table.note_regrown();
            }
            self.open_items(table, index + 1, span)?;
        } else if self.reach_past_holes(table, index)? {
            return self.set(table, key_of(index), value, Spelling::Restored);
        } else if span == 0 || table.items().iter().filter(is_set).nth(span / 4).is_some() {
            self.widen_list(table, (span + 1).next_power_of_two(), index + 1)?;
        } else {
            self.scatter_items(table)?;
            return self.set(table, key_of(index), value, Spelling::Restored);
        }
        table.items()[index].set(value);
        Ok(())
    }

    /// Makes the list span at least `span` keys, of which `used` are open, with the values that the
    /// hash part has for them.
    pub fn widen_list(
        &mut self,
        table: Gc<Table>,
        mut span: usize,
        mut used: usize,
    ) -> Result<(), OutOfMemory> {
        let old = table.span();
        self.before_items_change(table, old..old);
        let Some(hash) = table.hash().filter(|_| list_keys(table) > 0 && span > old) else {
            return self.open_items(table, used, span.max(old));
        };
        while !hash.borrow().get(key_of(span), self.seed).is_nil() {
            span += 1;
        }
        // Whichever is shorter is gone through: the new keys, or the entries.
        let each_position = |visit: &mut dyn FnMut(usize, usize), seed| {
            let length = hash.borrow().entries().len();
            for step in 0..length.min(span - old) {
                let found = {
                    let hash = hash.borrow();
                    let found = match length <= span - old {
                        true => Some((step, &hash.entries()[step])),
                        false => hash.find(key_of(old + step), seed),
                    };
                    found
                        .filter(|(_, entry)| entry.is_live())
                        .and_then(|(at, entry)| Some((at, item_index(entry.key.as_int()?))))
                };
                if let Some((at, index)) = found.filter(|&(_, index)| index < span) {
                    visit(at, index);
                }
            }
        };
        each_position(&mut |_, index| used = used.max(index + 1), self.seed);
        self.open_items(table, used, span)?;
        let seed = self.seed;
        let mut move_item = |at, index: usize| {
            self.before_entries_change(table, at..at + 1);
            self.before_items_change(table, index..index + 1);
            let value = hash.borrow_mut().remove(at);
            self.marker.barrier(table, value);
            table.items()[index].set(value);
        };
        each_position(&mut move_item, seed);
        if hash.borrow().is_empty() {
            self.invalidate(table);
            table.drop_hash(self.allocator());
        } else {
            self.shrink_hash(table);
        }
        Ok(())
    }

    /// Moves a list that is mostly holes, such as a drifting queue, to the hash part.
    fn scatter_items(&mut self, table: Gc<Table>) -> Result<(), OutOfMemory> {
        self.before_change(table);
        let kept = table.items().iter().take_while(is_set).count();
        let moved = table.items()[kept..].iter().filter(is_set).count();
        self.reserve_entries(table, moved + 1)?;
        let mut hash = table.ensure_hash(self.allocator())?.borrow_mut();
        for (index, item) in table
            .items()
            .iter()
            .enumerate()
            .skip(kept)
            .filter(|(_, item)| is_set(item))
        {
            self.marker.barrier(table, item.get());
            hash.insert(key_of(index), item.get(), self.seed);
        }
        drop(hash);
        table.reshape_items(kept, kept);
        self.shrink_room(table);
        Ok(())
    }

    fn shrink_room(&mut self, table: Gc<Table>) {
        let room = table.items().len().max(MIN_TRIMMED) + 1;
        if room < table.extent().room / 2 {
            // Failing to shrink loses nothing.
            table.resize_items(&mut self.pages, room).ok();
        }
    }

    /// Gives back the memory of a long list whose last three quarters are empty. The span stays, so no
    /// script can tell. Unless `is_thorough`, a list that may be opened again at no cost is left alone.
    #[inline(always)]
    pub fn trim_list(&mut self, table: Gc<Table>, is_thorough: bool) {
        if table.is_worth_trimming() {
            self.trim_long_list(table, is_thorough);
        }
    }

    #[inline(never)]
    fn trim_long_list(&mut self, table: Gc<Table>, is_thorough: bool) {
        let (start, rest) = table.items().split_at(table.items().len() / 4);
        if (is_thorough || !table.extent().is_regrown) && count_empty(rest) == rest.len() {
            let used = start
                .iter()
                .rposition(|item| is_set(&item))
                .map_or(0, |last| last + 1);
            table.reshape_items((used * 2).max(MIN_TRIMMED), table.span());
            self.shrink_room(table);
        }
    }

    /// Widens the list if the integer keys, with `new_key`, would fill more than half of it. Says
    /// whether it did.
    pub(super) fn gather_items(
        &mut self,
        table: Gc<Table>,
        new_key: Packed,
    ) -> Result<bool, OutOfMemory> {
        let index_of = |key: Packed| {
            key.as_int()
                .map(item_index)
                .filter(|&index| index < 1 << 30)
        };
        let (span, keys) = (
            table.span(),
            list_keys(table) + usize::from(index_of(new_key).is_some()),
        );
        let least = table
            .hash()
            .map_or(usize::MAX, |hash| hash.borrow().least_list_key());
        if keys == 0 || least.min(index_of(new_key).unwrap_or(usize::MAX)) / 2 > span + keys {
            return Ok(false);
        }
        // For each power of two, how many keys lie beyond the one before, up to it.
        let mut bands = [0_usize; 31];
        let mut count = |key| {
            if let Some(index) = index_of(key) {
                bands[(usize::BITS - index.leading_zeros()) as usize] += 1;
            }
        };
        count(new_key);
        if let Some(hash) = table.hash().filter(|_| list_keys(table) > 0) {
            for entry in hash.borrow().entries() {
                if entry.is_live() {
                    count(entry.key);
                }
            }
        }
        let widest = |mut total: usize| {
            let mut best = None;
            for (power, band) in bands.into_iter().enumerate().filter(|&(_, band)| band > 0) {
                total += band;
                best = Some(1 << power).filter(|&size| total > size / 2).or(best);
            }
            best
        };
        // Counting the items takes long, so first see whether it could be of any use.
        if widest(span).is_none() {
            return Ok(false);
        }
        let Some(size) = widest(table.items().iter().filter(is_set).count()) else {
            // Many more keys have to come before they are counted again.
            return self.reserve_entries(table, span / 32).map(|()| false);
        };
        self.widen_list(table, size, 0).map(|()| true)
    }

    /// Stores a constructor's values at the keys from `offset + 1`.
    pub fn init_items(
        &mut self,
        table: Gc<Table>,
        offset: usize,
        values: &[Place],
    ) -> Result<(), OutOfMemory> {
        // Only edited code leaves a gap.
        if offset > table.span() {
            let mut indexed = (offset..).zip(values);
            return indexed.try_for_each(|(index, value)| {
                self.set(table, key_of(index), value.get(), Spelling::Computed)
            });
        }
        let end = offset + values.len();
        self.before_items_change(table, offset..end);
        if end > table.items().len() {
            self.widen_list(table, end, end)?;
        }
        for (item, value) in table.items()[offset..].iter().zip(values) {
            self.marker.barrier(table, value.get());
            item.set(value.get());
        }
        Ok(())
    }

    /// Copies items within the open places of the list, unless a metamethod might have a say.
    #[inline]
    pub fn move_items(&mut self, table: Gc<Table>, from: usize, to: usize, count: usize) -> bool {
        let (items, end) = (table.items(), from.max(to).saturating_add(count));
        if end > items.len() || table.is_read_only() {
            return false;
        }
        let has_holes =
            |first: usize| !items[first..first + count].iter().all(|item| is_set(&item));
        if table.has_metatable() && (has_holes(from) || has_holes(to)) {
            return false;
        }
        self.before_items_change(table, to..to + count);
        // The collector may have scanned only a part of a long list.
        if self.marker.has_reached(table) {
            items[from..from + count]
                .iter()
                .for_each(|item| self.marker.shade(item.get()));
        }
        table.copy_items(from, to, count);
        true
    }
}
