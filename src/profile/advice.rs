//! What an author can change, ranked by the time that it would save.

mod allocations;
mod flow;
mod keys;
pub mod lookups;
mod loops;

use std::collections::BTreeMap;

use perilune_bytecode::Function;
use perilune_vm::recording::{Origin, Routine};

use super::Profile;
use super::counts::run_count;
use super::names::Name;

pub struct Tip<'p> {
    /// What JSON calls it.
    pub kind: &'static str,
    pub name: &'p Name,
    pub line: u32,
    pub reason: String,
    pub remedy: String,
    /// In nanoseconds.
    pub saving: f64,
    /// How often the instruction ran, if that was counted.
    pub count: u64,
}

/// A script function, with what it did.
#[derive(Clone, Copy)]
struct Code<'p> {
    index: usize,
    name: &'p Name,
    function: &'p Function,
    routine: &'p Routine,
}

impl<'p> Code<'p> {
    /// The time of an instruction, with all that it called and the collections that it set off.
    fn time(self, pc: usize) -> f64 {
        let site = &self.routine.sites[pc];
        site.time + site.callees.iter().map(|callee| callee.1).sum::<f64>()
    }

    fn tip(
        self,
        pc: usize,
        kind: &'static str,
        reason: impl Into<String>,
        remedy: impl Into<String>,
        saving: f64,
    ) -> Tip<'p> {
        Tip {
            kind,
            name: self.name,
            line: self.function.line_at(pc).unwrap_or(0),
            reason: reason.into(),
            remedy: remedy.into(),
            saving,
            count: run_count(&self.routine.sites[pc]),
        }
    }
}

impl Profile {
    /// One tip for each line and remedy that took time or ran more than the linker's first runs.
    pub(super) fn advice(&self) -> Vec<Tip<'_>> {
        let routines = self.recording.routines.iter().zip(&self.names).enumerate();
        let all: Vec<_> = routines
            .filter_map(|(index, (routine, name))| match &routine.origin {
                Origin::Script(module, function) => Some(Code {
                    index,
                    name,
                    function: &module.functions[*function as usize],
                    routine,
                }),
                _ => None,
            })
            .collect();
        let (mut tips, builders) = keys::find(self, &all);
        for &code in &all {
            tips.extend(lookups::find(code));
            tips.extend(loops::find(code));
            tips.extend(allocations::find(code, &builders));
        }
        let mut merged = BTreeMap::<_, Tip>::new();
        for tip in tips {
            let key = (&tip.name.file, tip.line, tip.kind, tip.reason.clone());
            let (saving, count) = (tip.saving, tip.count);
            let entry = merged
                .entry(key)
                .and_modify(|it| (it.saving, it.count) = (it.saving + saving, it.count + count));
            entry.or_insert(tip);
        }
        let is_counted = self.recording.is_counted;
        let matters = |tip: &Tip| {
            if is_counted {
                tip.count > 2
            } else {
                tip.saving > 0.0
            }
        };
        let mut tips: Vec<_> = merged.into_values().filter(matters).collect();
        tips.sort_by(|a, b| b.saving.total_cmp(&a.saving).then(b.count.cmp(&a.count)));
        tips
    }
}
