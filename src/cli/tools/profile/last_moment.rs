//! Taking a snapshot of the heap as a script ends, while its locals are still alive.

use std::sync::{Arc, Mutex};

use perilune::{HeapSnapshot, Lua, Scope};
use perilune_bytecode::Instr;
use perilune_vm::library::*;

type Shared = Arc<Mutex<Option<HeapSnapshot>>>;

/// A debugger with breakpoints where the script returns, which also hears of the error that ends it.
struct Watch {
    chunk_name: Vec<u8>,
    snapshot: Shared,
}

impl Debugger for Watch {
    fn breakpoints(&mut self, code: &CodeOrigin, function: u32) -> Vec<usize> {
        if function != 0 || code.module.source.as_deref() != Some(&self.chunk_name) {
            return Vec::new();
        }
        let code = code.module.functions[0].code.iter().enumerate();
        let returns = code.filter(|(_, it)| matches!(it, Instr::Return { .. }));
        returns.map(|(pc, _)| pc).collect()
    }

    fn wants_error(&self, _: &perilune::Error, is_caught: bool) -> bool {
        !is_caught
    }

    fn handle(&mut self, cx: &Scope<'_>, _: DebugEvent<'_>) -> Orders {
        if let Ok(mut snapshot) = self.snapshot.lock() {
            *snapshot = Some(HeapSnapshot::take(cx));
        }
        Orders::default()
    }
}

pub struct LastMoment(Shared);

impl LastMoment {
    pub fn watch(lua: &mut Lua, chunk_name: Vec<u8>) -> LastMoment {
        let snapshot = Shared::default();
        let watch = Watch {
            chunk_name,
            snapshot: snapshot.clone(),
        };
        lua.scope(|cx| cx.set_debugger(Some((Box::new(watch), Arc::default()))));
        LastMoment(snapshot)
    }

    /// Mods, and a script that ends in a tail call, leave what is alive afterwards.
    pub fn snapshot(self, lua: &mut Lua) -> HeapSnapshot {
        lua.scope(|cx| cx.set_debugger(None));
        let taken = self.0.lock().ok().and_then(|mut snapshot| snapshot.take());
        taken.unwrap_or_else(|| lua.heap_snapshot())
    }
}
