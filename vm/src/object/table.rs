//! The storage of a table: its slots, its items and the pointer to its hash part.
//!
//! Slots and items start in the table's own cell. When they outgrow it they move to a buffer: a
//! heap cell that is marked with the table, or, if large, a block that the table owns.
//! - All `slot_capacity` slots are initialised, and there are at least as many as the layout names.
//! - The first `item_count` items are initialised; `table/list.rs` tells what lies beyond them.
//! - Slices of either are stale once the table has grown.

mod list;

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::slice;

use perilune_bytecode::Int;

use super::{
    Allocator, ClassId, Entry, Gc, HashPart, Header, Kind, LayoutId, MAX_CELL, Object, Packed,
    Pages, Place, Remains, Str,
};
use crate::object::OutOfMemory;

pub use self::list::{Extent, bisect};

const SLOTS_IN_CELL: u32 = 1;
const ITEMS_IN_CELL: u32 = 2;
const FINALIZABLE: u32 = 4;
const OWNS_BLOCK: u32 = 8;
pub(super) const HAS_EXTENT: u32 = 16;
pub(super) const INSTANCE: u32 = 32;
pub(super) const READ_ONLY: u32 = 64;
const OWN_CLASS_SHIFT: u32 = 7;
pub(super) const OWN_CLASS: u32 = !0 << OWN_CLASS_SHIFT;

/// A buffer's header takes the room of one value.
const MAX_CELL_BUFFER: usize = MAX_CELL / size_of::<Place>() - 1;

#[repr(C, align(8))]
pub struct Table {
    object: Object<Table>,
    pub(super) slot_capacity: Cell<u16>,
    /// The flags above, and the class that the table defines as a metatable.
    pub(super) status: Cell<u32>,
    pub(super) layout: Cell<LayoutId>,
    /// Stands for the metatable.
    pub class: Cell<ClassId>,
    pub(super) slots: Cell<NonNull<Place>>,
    pub(super) items: Cell<NonNull<Place>>,
    pub(super) item_count: Cell<u32>,
    /// The last length that was found, which is where to look for the next.
    pub(super) border: Cell<u32>,
    pub(super) hash: Cell<Option<NonNull<RefCell<HashPart>>>>,
}

/// How many slots and items a table has room for in its own cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TableSize {
    pub slots: u8,
    pub items: u8,
}

impl TableSize {
    const MOST: usize = (MAX_CELL - size_of::<Table>()) / size_of::<Place>();

    /// As much of the request as fits; each part goes in whole or not at all.
    pub fn fitting(slots: usize, items: usize) -> TableSize {
        let slots = if slots <= Self::MOST { slots } else { 0 };
        let items = if items <= Self::MOST - slots {
            items
        } else {
            0
        };
        TableSize {
            slots: slots as u8,
            items: items as u8,
        }
    }

    /// A size for so many names and items, with as much of this one as fits too.
    pub fn widened_for(self, names: usize, items: usize) -> Option<TableSize> {
        let generous =
            TableSize::fitting(names.max(self.slots.into()), items.max(self.items.into()));
        let fits =
            |size: &TableSize| usize::from(size.slots) >= names && usize::from(size.items) >= items;
        [generous, TableSize::fitting(names, items)]
            .into_iter()
            .find(fits)
    }

    #[inline(always)]
    pub fn bytes(self) -> usize {
        size_of::<Table>()
            + (usize::from(self.slots) + usize::from(self.items)) * size_of::<Place>()
    }
}

impl Pages {
    /// A table with nil in every slot and in `items` items, if a cell is at hand. `size` must cover the
    /// layout's names and the items.
    #[inline(always)]
    pub fn new_table(&mut self, layout: LayoutId, size: TableSize, items: u8) -> Option<Gc<Table>> {
        let cell = self.pop(Kind::Table, size.bytes())?;
        let items = items.min(size.items);
        // SAFETY: the cell is fresh, with room for the table, then its slots, then its items.
        unsafe {
            let slots = cell.add(size_of::<Table>()).cast::<Place>();
            let table = Table {
                object: Object::new(Kind::Table, self.birth_mark),
                slot_capacity: Cell::new(size.slots.into()),
                status: Cell::new(0),
                layout: Cell::new(layout),
                class: Cell::new(ClassId::NONE),
                slots: Cell::new(slots),
                items: Cell::new(slots.add(size.slots.into())),
                item_count: Cell::new(items.into()),
                border: Cell::new(items.into()),
                hash: Cell::new(None),
            };
            let table = Gc::initialise(cell, table);
            let places = usize::from(size.slots) + usize::from(items);
            Place::set_each(slice::from_raw_parts(slots.as_ptr(), places), |_| {
                Packed::NIL
            });
            if items < size.items {
                table.write_extent(Extent {
                    room: size.items.into(),
                    span: items.into(),
                    is_regrown: false,
                });
            }
            Some(table)
        }
    }
}

impl Table {
    /// The largest class that a table can define.
    pub const MAX_CLASS: u32 = OWN_CLASS >> OWN_CLASS_SHIFT;

    #[inline(always)]
    pub fn layout(&self) -> LayoutId {
        self.layout.get()
    }

    /// Changes the layout to one with `names` names.
    #[inline(always)]
    pub fn set_layout(&self, layout: LayoutId, names: usize) {
        assert!(names <= self.slots().len());
        self.layout.set(layout);
    }

    #[inline(always)]
    pub fn has_metatable(&self) -> bool {
        self.class.get().0 > ClassId::READ_ONLY.0
    }

    /// The layout and the class as one word, which one comparison can check.
    #[inline(always)]
    pub fn identity(&self) -> u64 {
        u64::from(self.layout.get().0) | u64::from(self.class.get().0) << 32
    }

    /// The named slots, followed by nil for the spare ones.
    #[inline(always)]
    pub fn slots(&self) -> &[Place] {
        // SAFETY: all slots are initialised.
        unsafe { slice::from_raw_parts(self.slots.get().as_ptr(), self.slot_capacity.get().into()) }
    }

    #[inline(always)]
    pub fn hash(&self) -> Option<&RefCell<HashPart>> {
        // SAFETY: the hash part lasts as long as the table.
        self.hash.get().map(|hash| unsafe { hash.as_ref() })
    }

    /// The entries of the hash part, without a borrow. Like slots, they are stale once the table has changed.
    #[inline(always)]
    pub fn entries(&self) -> &[Entry] {
        // SAFETY: a hash part is borrowed mutably only within a store, which calls nothing that reads this.
        self.hash()
            .map_or(&[], |hash| unsafe { (*hash.as_ptr()).entries() })
    }

    /// Whether [`Table::entries`] may have keys that are dead, which no script may get.
    #[inline(always)]
    pub fn has_condemned_keys(&self) -> bool {
        // SAFETY: as for `entries`.
        self.hash()
            .is_some_and(|hash| unsafe { (*hash.as_ptr()).verdict() }.is_some())
    }

    /// The value of the entry at `position`, if its key is `name`.
    #[inline(always)]
    pub fn entry_at(&self, position: usize, name: Gc<Str>) -> Option<&Place> {
        let entry = self.entries().get(position)?;
        (entry.key == name.into()).then_some(&entry.value)
    }

    /// The value of an integer key, if the hash part has one where it expects it.
    #[inline(always)]
    pub fn guessed_entry(&self, key: Int) -> Option<&Place> {
        // SAFETY: as for `entries`.
        Some(&unsafe { &*self.hash()?.as_ptr() }.guess(key)?.1.value)
    }

    pub fn ensure_hash(&self, allocator: &Allocator) -> Result<&RefCell<HashPart>, OutOfMemory> {
        if self.hash.get().is_none() {
            // SAFETY: the old length is zero, and the new block has room for one hash part.
            unsafe {
                let block = allocator.resize_array(NonNull::dangling(), 0, 1)?;
                block.write(RefCell::new(HashPart::new(allocator)));
                self.hash.set(Some(block));
            }
            self.set_flag(OWNS_BLOCK, true);
        }
        self.hash().ok_or(OutOfMemory)
    }

    /// Frees the hash part, unless it is borrowed.
    pub fn drop_hash(&self, allocator: &Allocator) {
        if self
            .hash()
            .is_some_and(|hash| hash.try_borrow_mut().is_ok())
            && let Some(hash) = self.hash.take()
        {
            // SAFETY: the table owned the block, and nothing borrows from it.
            unsafe {
                hash.drop_in_place();
                allocator.free_array(hash, 1);
            }
        }
    }

    /// The cell that [`Table::resize_slots`] or [`Table::resize_items`] needs prepared.
    pub fn buffer_bytes(capacity: usize) -> usize {
        capacity
            .saturating_add(1)
            .saturating_mul(size_of::<Place>())
    }

    pub fn resize_slots(&self, pages: &mut Pages, capacity: usize) -> Result<(), OutOfMemory> {
        let (old, narrow) = (self.slots().len(), u16::try_from(capacity)?);
        assert!(capacity > old);
        self.move_buffer(pages, &self.slots, SLOTS_IN_CELL, [old, old, capacity])?;
        for index in old..capacity {
            // SAFETY: the new buffer has room for `capacity` values.
            unsafe { self.slots.get().add(index).write(Place::new(Packed::NIL)) };
        }
        self.slot_capacity.set(narrow);
        Ok(())
    }

    fn move_buffer(
        &self,
        pages: &mut Pages,
        buffer: &Cell<NonNull<Place>>,
        in_cell_flag: u32,
        [count, old_capacity, capacity]: [usize; 3],
    ) -> Result<(), OutOfMemory> {
        let (old, fits_cell) = (buffer.get(), capacity <= MAX_CELL_BUFFER);
        let old_block = if old_capacity > MAX_CELL_BUFFER {
            old_capacity
        } else {
            0
        };
        // SAFETY: a capacity above `MAX_CELL_BUFFER` always means a block of that length. Each new
        // buffer has room for `capacity` values, which is at least `count`.
        unsafe {
            if fits_cell {
                let cell = pages.take(Kind::Buffer, Table::buffer_bytes(capacity))?;
                // The table may have been traversed already, so the buffer shares its fate.
                let mark = NonNull::from(self).cast::<Header>().as_ref().mark.get();
                cell.cast().write(Object::<Place>::new(Kind::Buffer, mark));
                buffer.set(cell.cast().add(1));
                old.copy_to_nonoverlapping(buffer.get(), count);
                pages.allocator.free_array(old, old_block);
            } else {
                buffer.set(pages.allocator.resize_array(old, old_block, capacity)?);
                if old_block == 0 {
                    old.copy_to_nonoverlapping(buffer.get(), count);
                }
                self.set_flag(OWNS_BLOCK, true);
            }
        }
        self.set_flag(in_cell_flag, fits_cell);
        Ok(())
    }

    #[inline(always)]
    pub fn mark_buffers(&self, mark: u8) {
        for (flag, buffer) in [(SLOTS_IN_CELL, &self.slots), (ITEMS_IN_CELL, &self.items)] {
            if self.has_flag(flag) {
                // SAFETY: the flag says that the values follow the header of a buffer cell.
                unsafe { buffer.get().sub(1).cast::<Header>().as_ref().mark.set(mark) };
            }
        }
    }

    /// The addresses of the cells that hold its slots and items, if those have their own.
    pub fn buffer_addresses(&self) -> impl Iterator<Item = usize> {
        let parts = [(SLOTS_IN_CELL, &self.slots), (ITEMS_IN_CELL, &self.items)].into_iter();
        parts
            .filter(|part| self.has_flag(part.0))
            .map(|part| part.1.get().addr().get() - size_of::<Place>())
    }

    #[inline(always)]
    fn has_flag(&self, flags: u32) -> bool {
        self.status.get() & flags != 0
    }

    #[inline(always)]
    fn set_flag(&self, flag: u32, on: bool) {
        self.status.set(if on {
            self.status.get() | flag
        } else {
            self.status.get() & !flag
        });
    }

    /// Whether a cache may depend on which keys the table has.
    #[inline(always)]
    pub fn is_observed(&self) -> bool {
        self.has_flag(OWN_CLASS)
    }

    /// Whether it is an instance of a record, so that stores may need their types checked.
    #[inline(always)]
    pub fn is_instance(&self) -> bool {
        self.has_flag(INSTANCE)
    }

    #[inline(always)]
    pub fn is_read_only(&self) -> bool {
        self.has_flag(READ_ONLY)
    }

    /// Whether a store to any slot needs no check and concerns no cache.
    #[inline(always)]
    pub fn is_unguarded(&self) -> bool {
        !self.has_flag(READ_ONLY | INSTANCE | OWN_CLASS)
    }

    pub fn set_read_only(&self, on: bool) {
        self.set_flag(READ_ONLY, on);
    }

    pub fn set_instance(&self) {
        self.set_flag(INSTANCE, true);
    }

    /// Whether a slot's value can be overwritten with no metamethod to call and no type to check.
    #[inline(always)]
    pub fn can_replace(&self, old: Packed, new: Packed) -> bool {
        !old.is_nil()
            && (!self.has_flag(INSTANCE | READ_ONLY)
                || old.has_type_of(new) && new.as_container().is_none() && !self.is_read_only())
    }

    pub fn replace_finalizable(&self, finalizable: bool) -> bool {
        let old = self.has_flag(FINALIZABLE);
        self.set_flag(FINALIZABLE, finalizable);
        old
    }

    /// The class that it defines, once it is a metatable or a cached lookup has passed through it.
    #[inline(always)]
    pub fn own_class(&self) -> ClassId {
        ClassId(self.status.get() >> OWN_CLASS_SHIFT)
    }

    pub fn set_own_class(&self, class: ClassId) {
        self.status
            .set(self.status.get() & !OWN_CLASS | class.0 << OWN_CLASS_SHIFT);
    }

    #[inline(always)]
    pub(super) fn owns_nothing(&self) -> bool {
        !self.has_flag(OWNS_BLOCK | OWN_CLASS)
    }

    /// # Safety
    /// The table is not used again.
    pub(super) unsafe fn release(&self, allocator: &Allocator, remains: &mut impl Remains) {
        if self.own_class() != ClassId::NONE {
            remains.forget_class(self.own_class());
        }
        let slot_capacity = usize::from(self.slot_capacity.get());
        // A buffer that is a cell of its own may have been swept already, with the extent in it.
        let item_room = if self.has_flag(ITEMS_IN_CELL) {
            0
        } else {
            self.extent().room
        };
        // SAFETY: the table owns these blocks, which have these lengths.
        unsafe {
            for (buffer, capacity) in [(&self.slots, slot_capacity), (&self.items, item_room)] {
                if capacity > MAX_CELL_BUFFER {
                    allocator.free_array(buffer.get(), capacity);
                }
            }
        }
        self.drop_hash(allocator);
    }
}
