//! Prototypes: a stored function with what one VM has made of it.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;

use perilune_bytecode::{Function, Verified};

use super::{Code, Form, Handler, LayoutId};
use crate::object::{Charge, Gc, HeapVec, Object, Packed, Place, Plan};
use crate::steps;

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
    /// The load of a mod that it belongs to.
    pub edition: OnceCell<Rc<super::Edition>>,
    /// The size of the module, which any one of its functions keeps alive.
    pub charge: Charge,
    pub module: Arc<Verified>,

    /// For the entry function of a file that may be reloaded, the table of its records.
    pub known_records: Place,
    pub linked: OnceCell<Linked>,
    /// The number of the last profile that met it, and its index there.
    pub profiled: Cell<(u32, u32)>,
}

/// What the linker knows of one instruction.
#[derive(Clone, Copy)]
pub struct Site {
    pub plan: Plan,
    /// The operation that carries the plan out.
    pub form: &'static Form,
    /// What the cell has in place of that operation's handler. Nothing is fused across it.
    pub overlay: Option<Handler>,

    /// How much it has needed the linker.
    pub misses: u8,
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
    /// Code that is likely to run once gets these only when it runs again.
    pub sites: OnceCell<HeapVec<Cell<Site>>>,
    pub constants: HeapVec<Place>,
    pub children: HeapVec<Cell<Option<Gc<Proto>>>>,
    pub shapes: HeapVec<Cell<Option<LayoutId>>>,
}

impl Proto {
    /// Whether a call of it changes nothing about who pays.
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.edition
            .get()
            .is_none_or(|edition| edition.is_open.get())
    }

    pub fn mod_name(&self) -> Option<&Arc<str>> {
        Some(&self.edition.get()?.tenant.identity.name)
    }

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
    pub fn site(&self, pc: usize) -> Option<&Cell<Site>> {
        self.linked()?.sites.get()?.get(pc)
    }

    pub fn plan(&self, pc: usize) -> Plan {
        self.site(pc).map_or(Plan::Unseen, |site| site.get().plan)
    }

    /// What a jump from the instruction `from` back to `to` costs.
    pub fn pass_steps(&self, to: usize, from: usize) -> usize {
        steps::pass(self.function(), &self.module.functions, to, from)
    }

    #[inline(always)]
    pub fn constant(&self, index: u32) -> Packed {
        self.running().constants[index as usize].get()
    }
}
