//! What stands in for machine code in a build that has none.

use crate::heap::Heap;
use crate::object::{Gc, Proto, Trust, Upvalue};
use crate::state::{CompiledFunction, NativeCode, NativeTrial, State};

pub struct Jit {
    pub mode: NativeCode,
    pub trial: NativeTrial,
}

impl Jit {
    pub fn new() -> Jit {
        Jit {
            mode: NativeCode::Off,
            trial: NativeTrial::default(),
        }
    }

    pub fn is_in_use(&self) -> bool {
        false
    }

    pub fn mark(&mut self, _: &mut Heap) {}
    pub fn forget_dead(&mut self, _: &Heap, _: u8, _: crate::state::Dispatch) {}
}

impl State {
    pub fn set_native_code(&mut self, _: NativeCode) {}
    pub fn start_compiler_thread(&mut self) {}
    pub fn note_heat(&mut self) {}
    pub fn note_linked(&mut self, _: Gc<Proto>) {}
    pub fn forget_machine_code(&mut self) {}
    pub fn watch_machine_code(&mut self) {}
    pub fn uncover_cells(&mut self) {}

    pub fn distrust_upvalue(&mut self, upvalue: Gc<Upvalue>) {
        upvalue.trust.set(Trust::Lost);
    }

    pub fn compiled_functions(&self) -> Vec<CompiledFunction> {
        Vec::new()
    }

    pub fn write_perf_map(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
