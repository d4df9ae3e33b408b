//! Classifies named field accesses, by the operation that finished each.

use perilune_bytecode::Instr;

use super::recording::{FieldSite, MAX_LAYOUTS, Miss};
use crate::exec::{Activation, lane_index, named_lanes};
use crate::object::{Access, Code, Exit, Form, Packed};
use crate::state::State;

/// What was so before an access. The object itself may be dead afterwards.
#[derive(Clone, Copy)]
pub struct Probe {
    /// The layout and class, if the object is a table.
    identity: Option<u64>,
    has_hash_part: bool,
    is_class: bool,
    is_store: bool,
    is_proved: bool,
    is_lane: bool,
    is_stale: bool,
    next: *const Code,
}

fn is_lane(frame: Activation, instr: Instr, object: Packed) -> bool {
    let (Instr::GetField { key, .. } | Instr::GetUpField { key, .. }) = instr else {
        return false;
    };
    named_lanes(object).is_some() && frame.name(key).as_str().and_then(lane_index).is_some()
}

impl Probe {
    #[inline(always)]
    pub fn of(state: &State, frame: Activation, instr: Instr) -> Option<Probe> {
        let object = match instr {
            Instr::GetField { table, .. }
            | Instr::SetField { table, .. }
            | Instr::GetSlot { table, .. }
            | Instr::SetSlot { table, .. }
            | Instr::GetMethod { object: table, .. } => frame.get(table),
            Instr::GetUpField { table, .. }
            | Instr::SetUpField { table, .. }
            | Instr::GetUpSlot { table, .. }
            | Instr::SetUpSlot { table, .. } => frame.upvalue(table).place().get(),
            _ => return None,
        };
        let (table, code) = (
            object.as_table(),
            &frame.closure.proto.linked()?.code[frame.pc],
        );
        Some(Probe {
            identity: table.map(|table| table.identity()),
            has_hash_part: table.is_some_and(|table| table.hash().is_some()),
            is_class: table.is_some_and(|table| table.is_observed()),
            is_store: matches!(
                instr,
                Instr::SetField { .. }
                    | Instr::SetSlot { .. }
                    | Instr::SetUpField { .. }
                    | Instr::SetUpSlot { .. }
            ),
            is_proved: matches!(
                instr,
                Instr::GetSlot { .. }
                    | Instr::SetSlot { .. }
                    | Instr::GetUpSlot { .. }
                    | Instr::SetUpSlot { .. }
            ),
            is_lane: is_lane(frame, instr, object),
            is_stale: state.heap.is_stale(frame.closure.proto.plan(frame.pc)),
            next: std::ptr::from_ref(code).wrapping_add(1),
        })
    }

    #[inline(always)]
    pub fn classify(self, state: &State, form: &Form, exit: Exit, site: &mut FieldSite) {
        if let Some(identity) = self.identity
            && site.layouts.len() < MAX_LAYOUTS
            && !site.layouts.contains(&identity)
        {
            site.layouts.push(identity);
        }
        match state.host.diverted_to.unwrap_or(form).access {
            Access::Static => site.statics += 1,
            Access::Slot | Access::Cached if self.is_proved => site.statics += 1,
            Access::Slot | Access::Cached => site.cached += 1,
            Access::Lookup => match self.miss(state, form, exit, site) {
                // These runs are the linker's check of what the compiler has proved.
                Miss::FirstRuns if self.is_lane => site.statics += 1,
                miss if self.is_proved && !matches!(miss, Miss::Hooked | Miss::Metamethod) => {
                    site.statics += 1
                }
                miss => site.lookups[miss as usize] += 1,
            },
        }
    }

    #[cold]
    fn miss(self, state: &State, form: &Form, exit: Exit, site: &FieldSite) -> Miss {
        let has_called = exit == Exit::Continue && state.thread.stack.frame().ip.get() != self.next;
        if state.thread.hooked.get() {
            Miss::Hooked
        } else if has_called {
            Miss::Metamethod
        } else if form.is_unspecialised() {
            Miss::FirstRuns
        } else if self.is_stale {
            Miss::Stale
        } else if self.identity.is_none() {
            Miss::NotTable
        } else if self.is_store && self.is_class {
            Miss::ClassStore
        } else if self.has_hash_part {
            Miss::HashPart
        } else if self.is_store && state.heap.marker.is_marking() {
            Miss::Barrier
        } else if site.layouts.len() > 1 {
            Miss::Layouts
        } else if self.is_store {
            Miss::NewField
        } else {
            Miss::NilField
        }
    }
}
