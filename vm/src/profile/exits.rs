//! Exits from machine code are counted for a VM's whole life, and a profile wants only its own.

use hashbrown::HashMap;

use crate::state::{CompiledFunction, NativeExit};

type Key = (String, u32, Option<u32>, &'static str);

pub struct EarlierExits(HashMap<Key, u64>);

fn key(function: &CompiledFunction, exit: &NativeExit) -> Key {
    (
        function.source.clone(),
        function.line,
        exit.line,
        exit.reason,
    )
}

impl EarlierExits {
    pub fn new(functions: Vec<CompiledFunction>) -> EarlierExits {
        let mut counts = HashMap::new();
        for function in &functions {
            for exit in &function.exits {
                *counts.entry(key(function, exit)).or_default() += exit.count;
            }
        }
        EarlierExits(counts)
    }

    pub fn take_from(mut self, mut functions: Vec<CompiledFunction>) -> Vec<CompiledFunction> {
        for function in &mut functions {
            let mut exits = std::mem::take(&mut function.exits);
            exits.retain_mut(|exit| {
                if let Some(earlier) = self.0.get_mut(&key(function, exit)) {
                    let taken = exit.count.min(*earlier);
                    *earlier -= taken;
                    exit.count -= taken;
                }
                exit.count > 0
            });
            function.exits = exits;
        }
        functions
    }
}
