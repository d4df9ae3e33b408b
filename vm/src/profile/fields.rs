//! Classifies named field accesses, by the operation that finished each.

use perilune_bytecode::Instr;

use super::recording::{FieldSite, MAX_LAYOUTS, Miss, Origin, Routine};
use crate::exec::{Activation, lane_index, named_lanes};
use crate::object::{Access, Code, Form, Packed, Proto};
use crate::state::State;

/// What was so before an access. The object itself may be dead afterwards.
#[derive(Clone, Copy)]
pub struct Probe {
    /// The layout and class, if the object is a table.
    identity: Option<u64>,
    /// The object was seen.
    is_known: bool,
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

fn is_store(instr: Instr) -> bool {
    matches!(
        instr,
        Instr::SetField { .. }
            | Instr::SetSlot { .. }
            | Instr::SetUpField { .. }
            | Instr::SetUpSlot { .. }
    )
}

fn is_proved(instr: Instr) -> bool {
    matches!(
        instr,
        Instr::GetSlot { .. }
            | Instr::SetSlot { .. }
            | Instr::GetUpSlot { .. }
            | Instr::SetUpSlot { .. }
    )
}

fn is_access(instr: Instr) -> bool {
    is_store(instr)
        || is_proved(instr)
        || matches!(
            instr,
            Instr::GetField { .. } | Instr::GetUpField { .. } | Instr::GetMethod { .. }
        )
}

pub fn is_lookup(form: &Form) -> bool {
    form.access == Access::Lookup
}

/// 0 for static, 1 for cached and 2 for a lookup.
fn kind_of(access: Access, is_proved: bool) -> usize {
    match access {
        Access::Static => 0,
        Access::Slot | Access::Cached => usize::from(!is_proved),
        Access::Lookup => 2,
    }
}

/// Counts the accesses that nobody looked at. They did not fall, so their forms tell their kinds.
pub fn add_unprobed(routine: &mut Routine) {
    let Origin::Script(module, index) = &routine.origin else {
        return;
    };
    for (site, &instr) in routine
        .sites
        .iter_mut()
        .zip(&module.functions[*index as usize].code)
    {
        let Some(field) = &mut site.field else {
            continue;
        };
        let mut counts = [0; 3];
        for link in &site.links {
            counts[kind_of(link.access.unwrap_or(Access::Lookup), is_proved(instr))] += link.count;
        }
        let [statics, cached, lookups] =
            std::array::from_fn(|kind| counts[kind].saturating_sub(field.probed[kind]));
        field.statics += statics;
        field.cached += cached;
        field.lookups[Miss::Layouts as usize] += lookups;
    }
}

impl Probe {
    /// For an access that has fallen by surprise, when its object may be gone.
    pub fn afterwards(state: &State, proto: &Proto, pc: usize) -> Option<Probe> {
        let instr = proto.function().code[pc];
        is_access(instr).then(|| Probe {
            identity: None,
            is_known: false,
            has_hash_part: false,
            is_class: false,
            is_store: is_store(instr),
            is_proved: is_proved(instr),
            is_lane: false,
            is_stale: state.heap.is_stale(proto.plan(pc)),
            next: proto.instruction(pc).wrapping_add(1),
        })
    }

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
            is_known: true,
            is_store: is_store(instr),
            is_proved: is_proved(instr),
            is_lane: is_lane(frame, instr, object),
            is_stale: state.heap.is_stale(frame.closure.proto.plan(frame.pc)),
            next: std::ptr::from_ref(code).wrapping_add(1),
        })
    }

    #[inline(always)]
    pub fn classify(self, state: &State, form: &Form, site: &mut FieldSite) {
        if let Some(identity) = self.identity
            && site.layouts.len() < MAX_LAYOUTS
            && !site.layouts.contains(&identity)
        {
            site.layouts.push(identity);
        }
        site.probed[kind_of(form.access, self.is_proved)] += 1;
        match state.host.diverted_to.unwrap_or(form).access {
            Access::Static => site.statics += 1,
            Access::Slot | Access::Cached if self.is_proved => site.statics += 1,
            Access::Slot | Access::Cached => site.cached += 1,
            Access::Lookup => match self.miss(state, form, site) {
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
    fn miss(self, state: &State, form: &Form, site: &FieldSite) -> Miss {
        // An error leaves the frame at the instruction itself.
        let ip = state.thread.stack.frame().ip.get();
        let has_called = ip != self.next && ip.wrapping_add(1) != self.next;
        if state.thread.hooked.get() {
            Miss::Hooked
        } else if has_called {
            Miss::Metamethod
        } else if form.is_unspecialised() {
            Miss::FirstRuns
        } else if self.is_stale {
            Miss::Stale
        } else if self.is_known && self.identity.is_none() {
            Miss::NotTable
        } else if self.is_store && self.is_class {
            Miss::ClassStore
        } else if self.has_hash_part {
            Miss::HashPart
        } else if self.is_store && state.heap.marker.is_marking() {
            Miss::Barrier
        } else if site.layouts.len() > 1 || !self.is_known {
            Miss::Layouts
        } else if self.is_store {
            Miss::NewField
        } else {
            Miss::NilField
        }
    }
}
