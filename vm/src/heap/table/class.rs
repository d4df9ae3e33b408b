//! Classes: the small ids that stand for metatables, and what each is known to lack.
//!
//! An id fits beside the layout's in one word, so one comparison proves both a table's keys and its
//! metatable, while tables of different classes still share layouts and field caches.

use std::cell::Cell;

use perilune_bytecode::BinaryOp;

use crate::heap::{Declaration, Heap};
use crate::object::{
    Allocator, ClassId, Gc, HeapVec, MaybePacked, OutOfMemory, Packed, Place, Str, Table, try_push,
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

struct Class {
    metatable: Option<Gc<Table>>,
    /// A bit for each event that the metatable is known to lack. While the class is unused, the
    /// next unused class.
    absent: Cell<u32>,
    /// A read-only table has had this class, so `__newindex` is never known to be absent.
    guards_stores: bool,
    /// If the metatable is a record.
    declaration: Option<Box<Declaration>>,
}

/// A class lasts as long as its metatable, which it does not keep alive.
pub struct Classes {
    all: HeapVec<Class>,
    unused: ClassId,
    /// The records that have a parent. They inherit metamethods, so what they lack depends on others.
    children: hashbrown::HashSet<ClassId>,
}

impl Classes {
    pub fn new(allocator: &Allocator) -> Result<Classes, OutOfMemory> {
        let mut all = allocator.vec(8)?;
        for absent in [!0, !(1 << Event::NewIndex as u32)] {
            all.push(Class {
                metatable: None,
                absent: Cell::new(absent),
                guards_stores: false,
                declaration: None,
            });
        }
        Ok(Classes {
            all,
            unused: ClassId::NONE,
            children: hashbrown::HashSet::new(),
        })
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

    pub(super) fn forget_absences(&self, class: ClassId) {
        if class != ClassId::NONE {
            self.all[class.0 as usize].absent.set(0);
        }
    }

    pub(super) fn guard_stores(&mut self, class: ClassId) {
        self.all[class.0 as usize].guards_stores = true;
        self.forget_absences(class);
    }

    /// The class of the tables that have this metatable.
    pub fn define(&mut self, metatable: Gc<Table>) -> Result<ClassId, OutOfMemory> {
        if metatable.own_class() != ClassId::NONE {
            return Ok(metatable.own_class());
        }
        let (class, mut id) = (
            Class {
                metatable: Some(metatable),
                absent: Cell::new(0),
                guards_stores: false,
                declaration: None,
            },
            self.unused,
        );
        if id == ClassId::NONE {
            id = u32::try_from(self.all.len())
                .ok()
                .filter(|&id| id <= Table::MAX_CLASS)
                .map(ClassId)
                .ok_or(OutOfMemory)?;
            try_push(&mut self.all, class)?;
        } else {
            self.unused = ClassId(
                std::mem::replace(&mut self.all[id.0 as usize], class)
                    .absent
                    .get(),
            );
        }
        metatable.set_own_class(id);
        Ok(id)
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

    pub fn declare(&mut self, class: ClassId, declaration: Declaration) -> Result<(), OutOfMemory> {
        if declaration.parent.is_some() {
            self.children.try_reserve(1)?;
            self.children.insert(class);
        }
        self.all[class.0 as usize].declaration = Some(Box::new(declaration));
        Ok(())
    }

    /// Returns how many records that took.
    pub(super) fn forget_inherited_absences(&self) -> usize {
        self.children
            .iter()
            .for_each(|&child| self.forget_absences(child));
        self.children.len()
    }

    pub fn remove(&mut self, class: ClassId) {
        if self
            .declaration(class)
            .is_some_and(|declaration| declaration.parent.is_some())
        {
            self.children.remove(&class);
        }
        self.all[class.0 as usize] = Class {
            metatable: None,
            absent: Cell::new(self.unused.0),
            guards_stores: false,
            declaration: None,
        };
        self.unused = class;
    }
}

impl Heap {
    #[inline(always)]
    pub fn metamethod(&self, class: ClassId, event: Event) -> Option<Packed> {
        if self.indexes.classes.lacks(class, event) {
            None
        } else {
            self.find_metamethod(class, event).get()
        }
    }

    /// The class of a new metatable that has `__index` and nothing else; otherwise none.
    #[inline(never)]
    pub fn define_index_only(&mut self, metatable: Gc<Table>) -> ClassId {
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

    /// A raw field of a metatable, or if that is a record, of its nearest ancestor that has one.
    pub fn metafield(&self, metatable: Gc<Table>, name: Gc<Str>) -> Packed {
        let own = self.get_name(metatable, name);
        // Every record starts as its own `__index`, which must not hide one that a script gave.
        let is_given = |(record, value): &(Gc<Table>, Packed)| {
            !value.is_nil()
                && (value.as_table() != Some(*record)
                    || name != self.event_names[Event::Index as usize])
        };
        if is_given(&(metatable, own)) {
            return own;
        }
        let mut inherited = self
            .lineage(Some(metatable))
            .skip(1)
            .map(|ancestor| (ancestor, self.get_name(ancestor, name)));
        inherited.find(is_given).map_or(own, |(_, value)| value)
    }

    #[inline(never)]
    fn find_metamethod(&self, class: ClassId, event: Event) -> MaybePacked {
        let own = self.indexes.classes.metatable(class).and_then(|metatable| {
            let name = self.event_names[event as usize];
            metatable
                .slots()
                .get(self.layouts.cached_slot(metatable.layout(), name)?)
                .map(Place::get)
        });
        Packed::or_none(
            own.filter(|own| own.is_function())
                .or_else(|| self.search_metamethod(class, event)),
        )
    }

    #[inline(never)]
    fn search_metamethod(&self, class: ClassId, event: Event) -> Option<Packed> {
        let class = &self.indexes.classes.all[class.0 as usize];
        let method = self.metafield(class.metatable?, self.event_names[event as usize]);
        if method.is_nil() {
            if event != Event::NewIndex || !class.guards_stores {
                class.absent.set(class.absent.get() | 1 << event as u32);
            }
            return None;
        }
        Some(method)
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
