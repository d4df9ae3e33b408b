//! Prototypes: a stored function with what one VM has made of it.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;

use perilune_bytecode::{Function, Verified};

use super::{Code, Form, LayoutId};
use crate::object::{Charge, Gc, HeapVec, Object, Packed, Place, TableSize};

#[repr(C)]
pub struct Proto {
    pub object: Object<Proto>,
    pub params: u16,
    pub registers: u16,
    pub upvalue_count: u16,
    pub is_vararg: bool,
    pub index: u32,
    /// What a call costs.
    pub steps: u32,
    /// The size of the module, which any one of its functions keeps alive.
    pub charge: Rc<Charge>,
    pub module: Arc<Verified>,

    /// For the entry function of a file that may be reloaded, the table of its records.
    pub known_records: Place,
    pub linked: OnceCell<Linked>,
    /// The number of the last profile that met it, and its index there.
    pub profiled: Cell<(u32, u32)>,
    /// The name of the mod that loaded it.
    pub owner: OnceCell<Arc<str>>,
}

/// What the linker knows of one instruction.
#[derive(Clone, Copy)]
pub struct Site {
    pub form: &'static Form,
    /// How often it has needed the linker.
    pub misses: u8,
    /// For a constructor, the room that its tables turned out to need.
    pub learnt: TableSize,
    pub slots: SlotsSeen,
}

/// Where the tables that a site has seen keep its field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SlotsSeen {
    None,
    Only(u16),
    Several,
}

pub struct Linked {
    pub code: HeapVec<Code>,
    pub sites: HeapVec<Cell<Site>>,
    pub constants: HeapVec<Place>,
    pub children: HeapVec<Cell<Option<Gc<Proto>>>>,
    pub shapes: HeapVec<Cell<Option<LayoutId>>>,
}

impl Proto {
    #[inline(always)]
    pub fn function(&self) -> &Function {
        &self.module.functions[self.index as usize]
    }

    #[inline(always)]
    pub fn linked(&self) -> Option<&Linked> {
        self.linked.get()
    }

    #[inline(always)]
    pub fn running(&self) -> &Linked {
        self.linked()
            .unwrap_or_else(|| unreachable!("a function is linked before it runs"))
    }

    /// The address of an instruction, from which its neighbours can be reached.
    #[inline(always)]
    pub fn instruction(&self, pc: usize) -> *const Code {
        let code = &self.running().code;
        assert!(pc < code.len());
        code.as_ptr().wrapping_add(pc)
    }

    #[inline(always)]
    pub fn form(&self, pc: usize) -> &'static Form {
        self.running().sites[pc].get().form
    }

    #[inline(always)]
    pub fn constant(&self, index: u32) -> Packed {
        self.running().constants[index as usize].get()
    }
}
