//! The heap: allocation of each kind of object.
//!
//! Nothing here starts a collection, so an operation may hold new objects unrooted. One that fails
//! changes nothing that a script can see, which lets `State::allocating` collect and try it again.

mod addresses;
mod array;
mod join;
mod marker;
mod proto;
mod record;
mod reference;
mod slab;
mod strings;
mod table;
mod tally;
mod transform;
mod types;
mod widen;

pub use addresses::*;
pub use join::*;
pub use marker::*;
pub use record::*;
pub use reference::*;
pub use table::*;
pub use tally::*;

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashSet};

use crate::maths::Maths;
use crate::object::{
    Allocator, ClassId, Closure, Gc, Header, Interner, LayoutId, NativeBody, NativeClosure,
    OutOfMemory, Packed, Pages, Proto, Remains, Stack, Str, Table, TableSize, Thread, Transform,
    TransformKeys, Upvalue, Userdata,
};

#[repr(C)]
pub struct Heap {
    pub marker: Marker,
    /// Keeps scripts from choosing keys that collide.
    pub seed: u64,
    /// The steps that operations on the heap have cost, until their caller pays.
    pub owed: Cell<usize>,
    /// How often marking has ended. No object is freed while this stays the same, unless it was dead already.
    pub markings: u64,
    pub maths: Maths,
    pub pages: Pages,
    pub indexes: Indexes,
    pub layouts: Layouts,
    pub inherited: InheritedCache,
    pub entry_hints: EntryHints,
    pub reads_through_parents: u8,
    pub selectors: Selectors,
    /// The strings of one byte that have been made so far. They are never freed.
    pub characters: [Option<Gc<Str>>; 256],
    pub event_names: Vec<Gc<Str>>,
    /// Where strings are joined before they are interned.
    pub scratch: Vec<u8>,
    pub addresses: Addresses,
    pub tally: RefCell<Tally>,
    /// By about how many places a deterministic VM's weak tables and list of finalizers have grown since its last census.
    pub weak_growth: u64,
}

pub struct Indexes {
    pub strings: Interner,
    pub transform_keys: TransformKeys,
    pub classes: Classes,
    /// In a VM with an arena, the objects that may have [belongings](crate::object::Belongings).
    owners: Option<HashSet<Gc<Header>, DefaultHashBuilder, Allocator>>,
}

impl Remains for Indexes {
    fn forget_string(&mut self, string: Gc<Str>) {
        self.strings.remove(string);
    }

    fn forget_key(&mut self, key: Gc<Transform>) {
        self.transform_keys.remove(key);
    }

    fn forget_class(&mut self, class: ClassId) {
        self.classes.remove(class);
    }

    fn forget_owner(&mut self, owner: Gc<Header>) {
        if let Some(owners) = &mut self.owners {
            owners.remove(&owner);
        }
    }
}

/// For a heap that is going, with its indexes.
struct NoIndexes;

impl Remains for NoIndexes {
    fn forget_string(&mut self, _: Gc<Str>) {}
    fn forget_key(&mut self, _: Gc<Transform>) {}
    fn forget_class(&mut self, _: ClassId) {}
    fn forget_owner(&mut self, _: Gc<Header>) {}
}

impl Heap {
    pub fn new(allocator: Allocator) -> Result<Heap, OutOfMemory> {
        let common = allocator.common();
        let mut heap = Heap {
            marker: Marker::new(),
            seed: foldhash::fast::RandomState::default().hash_one(0),
            owed: Cell::new(0),
            markings: 0,
            maths: Maths::System,
            pages: Pages::new(&allocator),
            indexes: Indexes {
                strings: Interner::new(&common)?,
                transform_keys: TransformKeys::new(&common),
                classes: Classes::new(&common)?,
                owners: allocator
                    .has_arena()
                    .then(|| HashSet::new_in(allocator.uncounted())),
            },
            layouts: Layouts::new(&common)?,
            selectors: Selectors::new(&common)?,
            inherited: InheritedCache::new(),
            entry_hints: EntryHints::new(),
            reads_through_parents: 0,
            scratch: Vec::new(),
            addresses: Addresses::new(&common),
            tally: RefCell::default(),
            weak_growth: 0,
            characters: [None; 256],
            event_names: Vec::new(),
        };
        heap.event_names = heap.intern_all(Event::NAMES)?;
        Ok(heap)
    }

    #[inline(always)]
    pub fn is_deterministic(&self) -> bool {
        self.maths == Maths::Portable
    }

    /// Only what has succeeded may owe steps, since what fails is tried again in another way.
    #[inline(always)]
    pub fn owe(&self, steps: usize) {
        self.owed.update(|owed| owed.saturating_add(steps));
    }

    #[inline(always)]
    pub fn allocator(&self) -> &Allocator {
        &self.pages.allocator
    }

    #[inline(always)]
    pub fn prepare(&mut self, bytes: usize) -> Result<&mut Pages, OutOfMemory> {
        self.pages.prepare(bytes, &mut self.indexes)?;
        Ok(&mut self.pages)
    }

    /// A table with room for at least the layout's names and `slots` slots, and a list that spans `items` keys.
    pub fn new_table(
        &mut self,
        layout: LayoutId,
        slots: usize,
        items: usize,
    ) -> Result<Gc<Table>, OutOfMemory> {
        self.new_roomy_table(layout, slots, items, items)
    }

    /// The same, with room for the list to grow to `room` keys, if that fits in the table's cell.
    fn new_roomy_table(
        &mut self,
        layout: LayoutId,
        slots: usize,
        items: usize,
        room: usize,
    ) -> Result<Gc<Table>, OutOfMemory> {
        let names = self.layouts.names(layout).len();
        let slots = slots.max(names);
        let size = TableSize::fitting(slots, room);
        let open = u8::try_from(items).unwrap_or(0);
        let table = self
            .prepare(size.bytes())?
            .new_table(LayoutId::EMPTY, size, open)
            .ok_or(OutOfMemory)?;
        if slots > table.slots().len() {
            self.resize_slots(table, slots)?;
        }
        if items > table.items().len() {
            self.reshape_list(table, items, items)?;
        }
        table.set_layout(layout, names);
        Ok(table)
    }

    pub fn resize_slots(&mut self, table: Gc<Table>, capacity: usize) -> Result<(), OutOfMemory> {
        self.invalidate(table);
        table.resize_slots(self.prepare(Table::buffer_bytes(capacity))?, capacity)
    }

    pub fn new_upvalue(&mut self, value: Packed) -> Result<Gc<Upvalue>, OutOfMemory> {
        self.prepare(size_of::<Upvalue>())?.new_upvalue(value)
    }

    #[inline(always)]
    pub fn capture(&mut self, stack: &Stack, index: usize) -> Result<Gc<Upvalue>, OutOfMemory> {
        stack.capture(self.prepare(size_of::<Upvalue>())?, index)
    }

    /// A closure whose upvalue number `n` is `upvalue(self, n)`.
    #[inline(always)]
    pub fn new_closure(
        &mut self,
        proto: Gc<Proto>,
        mut upvalue: impl FnMut(&mut Heap, usize) -> Result<Gc<Upvalue>, OutOfMemory>,
    ) -> Result<Gc<Closure>, OutOfMemory> {
        let closure = self
            .prepare(Closure::size(proto.upvalue_count.into()))?
            .new_closure(proto)?;
        for (index, slot) in closure.upvalues().iter().enumerate() {
            slot.set(Some(upvalue(self, index)?));
        }
        Ok(closure)
    }

    pub fn new_native_closure(
        &mut self,
        body: &mut Option<NativeBody>,
        upvalues: &[Packed],
    ) -> Result<Gc<NativeClosure>, OutOfMemory> {
        let closure = self
            .prepare(NativeClosure::size(upvalues.len()))?
            .new_native_closure(body, upvalues);
        self.listed(closure)
    }

    pub fn new_userdata<T: 'static>(
        &mut self,
        user_values: usize,
    ) -> Result<Gc<Userdata>, OutOfMemory> {
        self.new_userdata_of(TypeId::of::<T>(), size_of::<T>(), user_values)
    }

    #[inline]
    pub fn new_userdata_of(
        &mut self,
        id: TypeId,
        bytes: usize,
        user_values: usize,
    ) -> Result<Gc<Userdata>, OutOfMemory> {
        let userdata =
            self.prepare(Userdata::size(user_values))?
                .new_userdata(id, bytes, user_values);
        self.listed(userdata)
    }

    pub fn new_block(
        &mut self,
        user_values: usize,
        bytes: usize,
    ) -> Result<Gc<Userdata>, OutOfMemory> {
        let block = self
            .prepare(Userdata::block_offset(user_values).saturating_add(bytes))?
            .new_block(user_values, bytes);
        self.listed(block)
    }

    pub fn new_thread(&mut self) -> Result<Gc<Thread>, OutOfMemory> {
        let thread = self.prepare(size_of::<Thread>())?.new_thread();
        self.listed(thread)
    }

    #[inline(always)]
    fn listed<T>(&mut self, made: Result<Gc<T>, OutOfMemory>) -> Result<Gc<T>, OutOfMemory> {
        if let (Some(owners), Ok(owner)) = (&mut self.indexes.owners, made) {
            owners.insert(owner.erase());
        }
        made
    }

    /// Also those that are dead but not yet swept.
    pub fn owners(&self) -> impl Iterator<Item = Gc<Header>> {
        self.indexes.owners.iter().flatten().copied()
    }

    /// Every prototype of a VM that takes snapshots, also those that are dead but not yet swept.
    #[cfg(jit)]
    pub fn protos(&self) -> impl Iterator<Item = Gc<Proto>> {
        self.owners().filter_map(|owner| match owner.view() {
            crate::object::View::Proto(proto) => Some(proto),
            _ => None,
        })
    }

    /// Empties the caches that lie outside the arena.
    pub fn forget_lookups(&mut self) {
        self.layouts.forget_lookups();
        self.inherited.reset();
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        self.pages.release_all(&mut NoIndexes);
    }
}
