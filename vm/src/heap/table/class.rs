//! Classes: the small ids that stand for metatables, and what each is known to lack.
//!
//! An id fits beside the layout's in one word, so one comparison proves both a table's keys and its
//! metatable, while tables of different classes still share layouts and field caches.
//!
//! A table that others only inherit from gets a class too, to keep track of what depends on it.

use std::cell::Cell;

use perilune_bytecode::BinaryOp;

use super::dependents::Watch;
use crate::heap::slab::Slab;
use crate::heap::{Declaration, Heap};
use crate::object::{
    Allocator, ClassId, Gc, HeapBox, MaybePacked, OutOfMemory, Packed, Stamp, Str, Table,
};

macro_rules! events {
    ($($event:ident $name:literal)*) => {
        /// The keys of a metatable that the VM looks at.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Event { $($event),* }

        impl Event {
            pub const NAMES: &[&str] = &[$($name),*];
        }
    };
}

events! {
    Index "__index" NewIndex "__newindex" Gc "__gc" Mode "__mode" Len "__len" Eq "__eq"
    Add "__add" Sub "__sub" Mul "__mul" Mod "__mod" Pow "__pow" Div "__div" FloorDiv "__idiv"
    BitAnd "__band" BitOr "__bor" BitXor "__bxor" Shl "__shl" Shr "__shr" Neg "__unm" BitNot "__bnot"
    Lt "__lt" Le "__le" Concat "__concat" Call "__call" Close "__close" Name "__name"
    ToString "__tostring" Metatable "__metatable" Pairs "__pairs"
}

impl Event {
    /// Without the underscores.
    pub fn short_name(self) -> &'static str {
        &Event::NAMES[self as usize][2..]
    }

    #[inline(always)]
    pub fn of_operator(op: BinaryOp) -> Event {
        match op {
            BinaryOp::Add => Event::Add,
            BinaryOp::Sub => Event::Sub,
            BinaryOp::Mul => Event::Mul,
            BinaryOp::Mod => Event::Mod,
            BinaryOp::Pow => Event::Pow,
            BinaryOp::Div => Event::Div,
            BinaryOp::FloorDiv => Event::FloorDiv,
            BinaryOp::BitAnd => Event::BitAnd,
            BinaryOp::BitOr => Event::BitOr,
            BinaryOp::BitXor => Event::BitXor,
            BinaryOp::Shl => Event::Shl,
            BinaryOp::Shr => Event::Shr,
        }
    }
}

const EVENT_PLACES: usize = 6;
const SLOT_BITS: u32 = 11;
const NO_EVENT: u16 = u16::MAX;

/// `__index` and `__newindex` each have a place to themselves.
#[inline(always)]
fn place_of(event: Event) -> usize {
    match event as usize {
        own @ ..2 => own,
        other => 2 + other % (EVENT_PLACES - 2),
    }
}

pub(super) struct Class {
    pub metatable: Option<Gc<Table>>,
    /// A bit for each event that the metatable is known to lack.
    pub absent: Cell<u32>,
    /// A read-only table has had this class, so `__newindex` is never known to be absent.
    guards_stores: bool,
    /// Where the metatable was last found to have some events: the event above [`SLOT_BITS`] bits of its slot.
    event_slots: [Cell<u16>; EVENT_PLACES],
    pub watch: Watch,
    /// If the metatable is a record.
    pub declaration: Option<HeapBox<Declaration>>,
}

impl Class {
    fn new(metatable: Option<Gc<Table>>, absent: u32, stamp: Stamp) -> Class {
        Class {
            metatable,
            absent: Cell::new(absent),
            guards_stores: false,
            event_slots: [const { Cell::new(NO_EVENT) }; EVENT_PLACES],
            watch: Watch::new(stamp),
            declaration: None,
        }
    }
}

/// A class lasts as long as its metatable, which it does not keep alive.
pub struct Classes {
    pub(super) all: Slab<Class>,
    pub(super) last_stamp: Cell<Stamp>,
}

impl Classes {
    pub fn new(allocator: &Allocator) -> Result<Classes, OutOfMemory> {
        let mut classes = Classes {
            all: Slab::new(allocator, 16)?,
            last_stamp: Cell::new(Stamp::NONE),
        };
        for absent in [!0, !(1 << Event::NewIndex as u32)] {
            classes.all.add(
                Class::new(None, absent, classes.new_stamp()),
                Table::MAX_CLASS,
            )?;
        }
        Ok(classes)
    }

    #[inline(always)]
    pub fn metatable(&self, class: ClassId) -> Option<Gc<Table>> {
        self.all.get(class.0 as usize)?.metatable
    }

    /// Whether the class is known to lack the event. If not, it may still lack it.
    #[inline(always)]
    pub fn lacks(&self, class: ClassId, event: Event) -> bool {
        let lacks = |class: &Class| class.absent.get() & 1 << event as u32 != 0;
        class == ClassId::NONE || self.all.get(class.0 as usize).is_some_and(lacks)
    }

    pub(super) fn guard_stores(&mut self, class: ClassId) {
        let class = &mut self.all[class.0 as usize];
        class.guards_stores = true;
        class.absent.set(0);
    }

    /// The class of the tables that have this metatable.
    pub fn define(&mut self, metatable: Gc<Table>) -> Result<ClassId, OutOfMemory> {
        if metatable.own_class().is_none() {
            let class = Class::new(Some(metatable), 0, self.new_stamp());
            metatable.set_own_class(ClassId(self.all.add(class, Table::MAX_CLASS)?));
        }
        Ok(metatable.own_class())
    }

    #[inline(always)]
    pub fn declaration(&self, class: ClassId) -> Option<&Declaration> {
        self.all.get(class.0 as usize)?.declaration.as_deref()
    }

    pub fn declaration_mut(&mut self, class: ClassId) -> Option<&mut Declaration> {
        self.all
            .get_mut(class.0 as usize)?
            .declaration
            .as_deref_mut()
    }

    /// Every record, dead ones too until a collection has ended.
    pub fn records(&self) -> impl Iterator<Item = Gc<Table>> {
        self.all
            .iter()
            .filter(|class| class.declaration.is_some())
            .filter_map(|class| class.metatable)
    }

    pub fn declare(&mut self, class: ClassId, declaration: Declaration) {
        self.invalidate(class);
        let declaration = self.all.allocator().boxed(declaration);
        let class = &mut self.all[class.0 as usize];
        class.declaration = Some(declaration);
        class.absent.set(0);
    }

    pub fn remove(&mut self, class: ClassId) {
        self.all[class.0 as usize] = Class::new(None, 0, Stamp::NONE);
        self.all.release(class.0 as usize);
    }

    /// Gives back the memory of classes that have been removed.
    pub fn shrink(&mut self) {
        self.all.shrink();
    }
}

/// For machine code.
#[cfg(jit)]
impl Classes {
    pub const OFFSETS: perilune_native::ClassOffsets = perilune_native::ClassOffsets {
        bytes: size_of::<Class>() as i64,
        stamp: std::mem::offset_of!(Class, watch.stamp) as i32,
        absent: std::mem::offset_of!(Class, absent) as i32,
        metatable: std::mem::offset_of!(Class, metatable) as i32,
        declaration: std::mem::offset_of!(Class, declaration) as i32,
        of_userdata: std::mem::offset_of!(crate::object::Userdata, class) as i32,
    };

    /// The address of the vector of all classes.
    pub fn list(&self) -> usize {
        self.all.list()
    }
}

impl Heap {
    #[inline(always)]
    pub fn metamethod(&self, id: ClassId, event: Event) -> Option<Packed> {
        let class = self
            .indexes
            .classes
            .all
            .get(id.0 as usize)
            .filter(|class| class.absent.get() & 1 << event as u32 == 0)?;
        let slot = class.event_slots[place_of(event)].get() ^ (event as u16) << SLOT_BITS;
        if slot >> SLOT_BITS == 0
            && let Some(metatable) = class.metatable
            && let Some(place) = metatable.slots().get(usize::from(slot))
            && !place.get().is_nil()
            && (event != Event::Index || place.get().is_function() || class.declaration.is_none())
        {
            return Some(place.get());
        }
        self.find_metamethod(id, event).get()
    }

    /// The class of a new metatable that has `__index` and nothing else; otherwise none.
    fn define_index_only(&mut self, metatable: Gc<Table>) -> ClassId {
        let index = self.event_names[Event::Index as usize];
        if metatable.hash().is_some() || self.layouts.names(metatable.layout()) != [index] {
            return ClassId::NONE;
        }
        let classes = &mut self.indexes.classes;
        let Ok(class) = classes.define(metatable) else {
            return ClassId::NONE;
        };
        classes.all[class.0 as usize]
            .absent
            .set(!(1 << Event::Index as u32));
        class
    }

    /// What `setmetatable` does, unless that takes an error, a collection or a finalizer.
    #[inline(never)]
    pub fn try_set_metatable(&mut self, table: Gc<Table>, metatable: Packed) -> bool {
        if table.is_read_only()
            || self
                .metamethod(table.class.get(), Event::Metatable)
                .is_some()
        {
            return false;
        }
        let class = match metatable.as_table() {
            Some(metatable)
                if metatable.own_class().is_none()
                    && !self.define_index_only(metatable).is_none() =>
            {
                metatable.own_class()
            }
            Some(metatable) if let Ok(class) = self.indexes.classes.define(metatable) => class,
            None if metatable.is_nil() => ClassId::NONE,
            _ => return false,
        };
        if self.metamethod(class, Event::Gc).is_some() {
            return false;
        }
        self.marker.barrier(table, metatable);
        self.set_class(table, class);
        true
    }

    /// The caller runs the barrier for the metatable.
    #[inline]
    pub fn set_class(&self, table: Gc<Table>, class: ClassId) {
        if table.class.get() != class {
            self.before_change(table);
            table.class.set(class);
            self.invalidate(table);
        }
    }

    /// Tells the caches that the names of a table's slots are about to change.
    pub fn slots_change(&self, table: Gc<Table>) {
        self.invalidate(table);
        let class = &self.indexes.classes.all[table.own_class().0 as usize];
        class.event_slots.iter().for_each(|slot| slot.set(NO_EVENT));
    }

    /// Whether a record's value for a name is one that a script gave. Every record starts as its
    /// own `__index`, which must not hide an ancestor's.
    fn is_given(&self, record: Gc<Table>, name: Gc<Str>, value: Packed) -> bool {
        !value.is_nil()
            && (value.as_table() != Some(record) || name != self.event_names[Event::Index as usize])
    }

    /// The nearest ancestor of a record that has been given a field, by its place among them all.
    fn giving_ancestor(&self, record: &Declaration, name: Gc<Str>) -> Option<usize> {
        let gives =
            |&ancestor: &Gc<Table>| self.is_given(ancestor, name, self.get_name(ancestor, name));
        record.ancestors.iter().rposition(gives)
    }

    /// A raw field of a metatable, or if that is a record, of its nearest ancestor that has one.
    pub fn metafield(&self, metatable: Gc<Table>, name: Gc<Str>) -> Packed {
        let own = self.get_name(metatable, name);
        let record = self
            .declaration(metatable)
            .filter(|_| !self.is_given(metatable, name, own));
        let giver =
            record.and_then(|record| Some(record.ancestors[self.giving_ancestor(record, name)?]));
        giver.map_or(own, |ancestor| self.get_name(ancestor, name))
    }

    #[inline(never)]
    fn find_metamethod(&self, id: ClassId, event: Event) -> MaybePacked {
        let class = &self.indexes.classes.all[id.0 as usize];
        let slot = class.metatable.and_then(|metatable| {
            self.layouts
                .slot(metatable.layout(), self.event_names[event as usize])
        });
        if let Some(slot) = slot.filter(|slot| slot >> SLOT_BITS == 0) {
            class.event_slots[place_of(event)].set((event as u16) << SLOT_BITS | slot as u16);
        }
        Packed::or_none(self.search_metamethod(id, event))
    }

    #[inline(always)]
    fn search_metamethod(&self, id: ClassId, event: Event) -> Option<Packed> {
        let class = &self.indexes.classes.all[id.0 as usize];
        let (metatable, name) = (class.metatable?, self.event_names[event as usize]);
        let (mut method, mut may_remember) = (self.get_name(metatable, name), true);
        if let Some(record) = class.declaration.as_deref()
            && !record.ancestors.is_empty()
            && !self.is_given(metatable, name, method)
        {
            let known = &record.givers[event as usize];
            let giver = known
                .get()
                .unwrap_or_else(|| self.giving_ancestor(record, name).map(|at| at as u8));
            if known.get().is_none() {
                may_remember = self.depend_on_ancestors(id);
                known.set(may_remember.then_some(giver));
            }
            method = giver.map_or(method, |at| {
                self.get_name(record.ancestors[usize::from(at)], name)
            });
        }
        if method.is_nil() && may_remember && (event != Event::NewIndex || !class.guards_stores) {
            class.absent.update(|absent| absent | 1 << event as u32);
        }
        Some(method).filter(|method| !method.is_nil())
    }
}

impl Heap {
    #[inline(always)]
    pub fn shade_class(&mut self, class: ClassId) {
        if let Some(metatable) = self.indexes.classes.metatable(class) {
            self.marker.shade_object(metatable);
        }
    }
}
