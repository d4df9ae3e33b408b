//! Classes: the small ids that stand for metatables, and what each is known to lack.
//!
//! An id fits beside the layout's in one word, so one comparison proves both a table's keys and its
//! metatable, while tables of different classes still share layouts and field caches.

use std::cell::Cell;

use perilune_bytecode::BinaryOp;

use crate::heap::Heap;
use crate::raw::{Allocator, Gc, HeapVec, OutOfMemory, Packed, Table, try_push};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct ClassId(pub u32);

impl ClassId {
    /// No metatable.
    pub const NONE: ClassId = ClassId(0);
}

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
}

/// A class lasts as long as its metatable, which it does not keep alive.
pub struct Classes {
    all: HeapVec<Class>,
    unused: ClassId,
}

impl Classes {
    pub fn new(allocator: &Allocator) -> Result<Classes, OutOfMemory> {
        let mut all = allocator.vec(8)?;
        all.push(Class {
            metatable: None,
            absent: Cell::new(!0),
        });
        Ok(Classes {
            all,
            unused: ClassId::NONE,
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

    /// The class of the tables that have this metatable.
    pub fn define(&mut self, metatable: Gc<Table>) -> Result<ClassId, OutOfMemory> {
        if metatable.own_class() != ClassId::NONE {
            return Ok(metatable.own_class());
        }
        let (class, mut id) = (
            Class {
                metatable: Some(metatable),
                absent: Cell::new(0),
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

    pub fn remove(&mut self, class: ClassId) {
        self.all[class.0 as usize] = Class {
            metatable: None,
            absent: Cell::new(self.unused.0),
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
            self.find_metamethod(class, event)
        }
    }

    #[inline(never)]
    fn find_metamethod(&self, class: ClassId, event: Event) -> Option<Packed> {
        let class = &self.indexes.classes.all[class.0 as usize];
        let method = self.get_name(class.metatable?, self.event_names[event as usize]);
        if method.is_nil() {
            class.absent.set(class.absent.get() | 1 << event as u32);
            return None;
        }
        Some(method)
    }
}
