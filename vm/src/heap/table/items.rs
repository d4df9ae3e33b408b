//! The list part of a table: growing it, and trading integer keys with the hash part.

use perilune_bytecode::Int;

use super::{Spelling, item_index};
use crate::heap::Heap;
use crate::object::{Gc, OutOfMemory, Packed, Place, Table};

/// Shorter lists are never checked for being mostly holes.
const MIN_SPARSE_ITEMS: usize = 64;
/// Fewer integer keys stay in the hash part however dense they are.
const MIN_GATHERED_KEYS: usize = 7;

fn key_of(index: usize) -> Packed {
    Packed::int(index as Int + 1)
}

fn has_integer_keys(table: Gc<Table>) -> bool {
    table
        .hash()
        .is_some_and(|hash| hash.borrow().integer_keys() > 0)
}

impl Heap {
    /// Sets the key after the last item. The caller has run the barrier.
    #[inline(never)]
    pub fn append(&mut self, table: Gc<Table>, value: Packed) -> Result<(), OutOfMemory> {
        let count = table.items().len();
        if value.is_nil() {
            return Ok(());
        }
        if count == table.item_capacity() && self.scatter_items(table)? {
            return self.set(table, key_of(count), value, Spelling::Computed);
        }
        let end = self.end_of_run(table, count + 1);
        self.reserve_items(table, end)?;
        table.push_item(value);
        if let Some(hash) = table.hash() {
            hash.borrow_mut().take(key_of(count), self.seed);
            self.take_from_hash(table, end);
        }
        Ok(())
    }

    fn reserve_items(&mut self, table: Gc<Table>, count: usize) -> Result<(), OutOfMemory> {
        if count <= table.item_capacity() {
            return Ok(());
        }
        self.resize_items(
            table,
            count.checked_next_power_of_two().ok_or(OutOfMemory)?.max(4),
        )
    }

    /// The item count once the hash part has given up the keys that directly follow `count` items.
    fn end_of_run(&self, table: Gc<Table>, mut count: usize) -> usize {
        while has_integer_keys(table) && !self.get_hashed(table, key_of(count)).is_nil() {
            count += 1;
        }
        count
    }

    /// Extends the items to `count`, for which there is room, with what the hash part has for them.
    fn take_from_hash(&mut self, table: Gc<Table>, count: usize) {
        let Some(hash) = table.hash() else { return };
        let mut hash = hash.borrow_mut();
        for index in table.items().len()..count {
            let value = hash.take(key_of(index), self.seed);
            self.marker.barrier(table, value);
            table.push_item(value);
        }
    }

    /// Moves a list that is mostly holes, such as a drifting queue, to the hash part.
    fn scatter_items(&mut self, table: Gc<Table>) -> Result<bool, OutOfMemory> {
        let is_set = |item: &&Place| !item.get().is_nil();
        let count = table.items().len();
        if count < MIN_SPARSE_ITEMS || table.items().iter().filter(is_set).nth(count / 4).is_some()
        {
            return Ok(false);
        }
        let kept = table.items().iter().take_while(is_set).count();
        self.rebuild_hash(table, count / 4 + 1)?;
        let hash = table.ensure_hash(self.allocator())?;
        for (index, item) in table
            .items()
            .iter()
            .enumerate()
            .skip(kept)
            .filter(|(_, item)| is_set(item))
        {
            self.marker.barrier(table, item.get());
            hash.borrow_mut()
                .insert(key_of(index), item.get(), self.seed);
        }
        table.truncate_items(kept);
        // Failing to shrink loses nothing.
        self.resize_items(table, kept.max(1)).ok();
        Ok(true)
    }

    /// Makes items of the hash part's integer keys, as far as they would fill half of the new room.
    pub(super) fn gather_items(&mut self, table: Gc<Table>) -> Result<bool, OutOfMemory> {
        let Some(hash) = table
            .hash()
            .filter(|hash| hash.borrow().integer_keys() >= MIN_GATHERED_KEYS)
        else {
            return Ok(false);
        };
        let count = table.items().len();
        // For each power of two, how many keys lie about that far past the end, and the last one.
        let mut bands = [(0_usize, 0_usize); 31];
        for entry in hash
            .borrow()
            .entries()
            .iter()
            .filter(|entry| entry.is_live())
        {
            let index = entry.key.as_int().map_or(usize::MAX, item_index);
            if let Some((keys, last)) = bands.get_mut((index - count).max(1).ilog2() as usize) {
                (*keys, *last) = (*keys + 1, index.max(*last));
            }
        }
        let (mut total, mut end) = (0, count);
        for (keys, last) in bands.into_iter().filter(|&(keys, _)| keys > 0) {
            total += keys;
            if total >= MIN_GATHERED_KEYS && total * 2 > last - count {
                end = last + 1;
            }
        }
        if end > count {
            end = self.end_of_run(table, end);
            self.reserve_items(table, end)?;
            self.take_from_hash(table, end);
        }
        Ok(end > count)
    }

    /// Stores a constructor's values at the keys from `offset + 1`.
    pub fn init_items(
        &mut self,
        table: Gc<Table>,
        offset: usize,
        values: &[Place],
    ) -> Result<(), OutOfMemory> {
        let count = table.items().len();
        if has_integer_keys(table) || !(count..=table.item_capacity()).contains(&offset) {
            for (index, value) in (offset..).zip(values) {
                self.set(table, key_of(index), value.get(), Spelling::Computed)?;
            }
            return Ok(());
        }
        let end = offset + values.len();
        if end > table.item_capacity() {
            self.resize_items(table, end)?;
        }
        for value in (count..offset)
            .map(|_| Packed::NIL)
            .chain(values.iter().map(Place::get))
        {
            self.marker.barrier(table, value);
            table.push_item(value);
        }
        table.truncate_items(end);
        Ok(())
    }

    /// Copies items within the list, unless that would change its length.
    #[inline]
    pub fn move_items(&mut self, table: Gc<Table>, from: usize, to: usize, count: usize) -> bool {
        let items = table.items();
        if from.max(to).saturating_add(count) > items.len() || table.is_read_only() {
            return false;
        }
        if count > 0 && to + count == items.len() && items[from + count - 1].get().is_nil() {
            return false;
        }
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
