//! Withdrawing trust in the slots that the compiler has proved.
//!
//! A proof assumes that a variable changes only by assignment, and that a field gives a value of
//! its type. The `debug` library can break the first, and a nil field that falls through to its
//! record the second. Both are rare, so no access tests for them. When one happens, every static
//! site in the VM becomes an ordinary cached one, for good.

use perilune_bytecode::Instr;

use super::{Operands, Proto};
use crate::collector::Marker;
use crate::dispatch::Form;
use crate::exec::Outcome;
use crate::raw::{Gc, Packed};
use crate::state::State;

#[derive(Default)]
pub struct Trust {
    is_withdrawn: bool,
    /// The functions that have static sites. The list keeps none alive.
    relying: Vec<Gc<Proto>>,
}

impl Trust {
    pub fn is_withdrawn(&self) -> bool {
        self.is_withdrawn
    }

    /// Whether `proto` may have a static site.
    pub(super) fn extend_to(&mut self, proto: Gc<Proto>) -> bool {
        let is_listed = &proto.running().relies_on_slots;
        if !self.is_withdrawn && !is_listed.get() && self.relying.try_reserve(1).is_ok() {
            self.relying.push(proto);
            is_listed.set(true);
        }
        is_listed.get()
    }

    /// Forgets the functions that a finished marking has not reached.
    pub fn sweep(&mut self, marker: &Marker) {
        self.relying.retain(|&proto| marker.has_reached(proto));
    }
}

impl State {
    #[cold]
    pub fn distrust_slots(&mut self) {
        self.trust.is_withdrawn = true;
        for proto in std::mem::take(&mut self.trust.relying) {
            proto.running().relies_on_slots.set(false);
            for (pc, instr) in proto.function().code.iter().enumerate() {
                if let Instr::GetSlot { .. }
                | Instr::SetSlot { .. }
                | Instr::GetUpSlot { .. }
                | Instr::SetUpSlot { .. } = instr
                {
                    proto.running().install(
                        pc,
                        Form::unspecialised(),
                        Operands::default(),
                        self.dispatch,
                    );
                }
            }
        }
    }

    /// A variable is getting `value` other than by an assignment.
    pub fn note_intrusion(&mut self, value: Packed) {
        if value.as_container().is_some() {
            self.distrust_slots();
        }
    }

    /// A static access has read `object[key]`, and a chain may go on from the outcome.
    pub fn note_static_read(&mut self, object: Packed, key: Packed, outcome: &Outcome) {
        let field = object
            .as_table()
            .and_then(|table| self.heap.declared_field(table, key));
        let Some(ty) = field.map(|field| field.ty).filter(|ty| ty.record.is_some()) else {
            return;
        };
        match *outcome {
            Outcome::Value(value) if self.heap.admit(ty, value).is_some() => {}
            Outcome::Value(value) => self.note_intrusion(value),
            _ => self.distrust_slots(),
        }
    }
}
