//! The functions that ran as machine code, and where it left for the interpreter.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use perilune_vm::recording::Origin;

use super::Profile;
use super::names::{Kind, Name, lossy};
use crate::CompiledFunction;

pub struct Compiled<'p> {
    pub name: Name,
    pub own_time: f64,
    pub function: &'p CompiledFunction,
}

pub struct Exit<'c> {
    pub name: &'c Name,
    pub line: u32,
    pub reason: &'static str,
    pub count: u64,
}

impl Profile {
    /// Those that took the most time come first.
    pub(super) fn compiled(&self) -> Vec<Compiled<'_>> {
        let mut sampled = HashMap::new();
        for row in self.functions() {
            if let Origin::Script(module, index) = &row.routine.origin {
                let place = (lossy(&module.short_source(*index)), row.name.line);
                sampled.entry(place).or_insert((row.name, row.time.own));
            }
        }
        let describe = |function| {
            let CompiledFunction { source, line, .. }: &CompiledFunction = function;
            let (name, own_time) = match sampled.get(&(source.clone(), *line)) {
                Some(&(name, time)) => (name.clone(), time),
                None => {
                    let name = Name {
                        kind: Kind::Script,
                        name: "function".into(),
                        file: source.clone(),
                        line: *line,
                        owner: None,
                        is_in_file: false,
                    };
                    (name, 0.0)
                }
            };
            Compiled {
                name,
                own_time,
                function,
            }
        };
        let mut all: Vec<_> = self.recording.machine_code.iter().map(describe).collect();
        all.sort_by(|a, b| b.own_time.total_cmp(&a.own_time));
        all
    }
}

/// One for each line and reason, the commonest first.
pub fn exits<'c>(compiled: &'c [Compiled]) -> Vec<Exit<'c>> {
    let mut all = Vec::new();
    for Compiled { name, function, .. } in compiled {
        let mut counts = BTreeMap::new();
        for exit in &function.exits {
            *counts
                .entry((exit.line.unwrap_or(0), exit.reason))
                .or_default() += exit.count;
        }
        all.extend(counts.into_iter().map(|((line, reason), count)| Exit {
            name,
            line,
            reason,
            count,
        }));
    }
    all.sort_by_key(|exit| Reverse(exit.count));
    all
}
