//! Allocating for C code, and `lua_gc`.
//!
//! The VM collects before it allocates. C code often passes the bytes of a string that it has just
//! popped, as Lua lets it, so here the collector runs afterwards, once the new object is pushed.

use std::ffi::c_int;

use perilune_vm::foreign::{Gc, Heap, OutOfMemory, Str};
use perilune_vm::{GcSettings, Result, Scope};

use super::handle::LuaState;

const STOP: c_int = 0;
const RESTART: c_int = 1;
const COLLECT: c_int = 2;
const KILOBYTES: c_int = 3;
const REMAINING_BYTES: c_int = 4;
const STEP: c_int = 5;
const SET_PAUSE: c_int = 6;
const SET_STEP_MULTIPLIER: c_int = 7;
const IS_RUNNING: c_int = 9;
const GENERATIONAL: c_int = 10;
const INCREMENTAL: c_int = 11;

impl LuaState {
    /// This collects only if memory has run out.
    #[inline(always)]
    pub fn allocate<T>(
        self,
        mut make: impl FnMut(&mut Heap) -> Result<T, OutOfMemory>,
    ) -> Result<T> {
        make(&mut self.state().heap).or_else(|_| {
            std::hint::cold_path();
            self.state().allocating(&[], make)
        })
    }

    #[inline]
    pub fn string(self, bytes: &[u8]) -> Result<Gc<Str>> {
        self.allocate(|heap| heap.intern(bytes))
    }

    /// The collector ends the slice of fuel when it has queued finalizers.
    #[inline(always)]
    pub fn collect_if_due(self) {
        if self.state().collection_is_due() || self.state().budget.fuel < 0 {
            self.pay_for_allocation();
        }
    }

    #[inline(never)]
    fn pay_for_allocation(self) {
        let paid = self.state().allocating(&[], |_| Ok(()));
        self.absorb(paid.and_then(|()| self.state().run_finalizers()));
    }

    /// Finalizers fail only by a limit or an exit, which is no fault of the C code that ran them.
    pub fn absorb<T: Default>(self, outcome: Result<T>) -> T {
        outcome.unwrap_or_else(|error| {
            self.honour(&error);
            T::default()
        })
    }
}

/// `lua_gc`, once the shim has read its arguments.
#[unsafe(no_mangle)]
extern "C" fn perilune_gc_(lua: LuaState, option: c_int, first: c_int, second: c_int) -> c_int {
    let [first, second] = [first, second].map(|amount| amount.max(0) as u32);
    lua.absorb(lua.state().scope(|cx| control(cx, option, first, second)))
}

fn control(cx: &Scope<'_>, option: c_int, first: u32, second: u32) -> Result<c_int> {
    if cx.in_finalizer() {
        return Ok(-1);
    }
    let old = cx.gc_settings();
    let mut new: GcSettings = old;
    let clamp = |amount: usize| c_int::try_from(amount).unwrap_or(c_int::MAX);
    let answer = match option {
        COLLECT => return cx.collect().map(|()| 0),
        STEP => return cx.collect_step(first as usize).map(c_int::from),
        KILOBYTES => clamp(cx.memory_used() / 1024),
        REMAINING_BYTES => clamp(cx.memory_used() % 1024),
        IS_RUNNING => old.running.into(),
        STOP | RESTART => {
            new.running = option == RESTART;
            0
        }
        SET_PAUSE => clamp(std::mem::replace(&mut new.pause, first) as usize),
        SET_STEP_MULTIPLIER => clamp(std::mem::replace(&mut new.step_multiplier, first) as usize),
        GENERATIONAL | INCREMENTAL => {
            new.generational = option == GENERATIONAL;
            for (setting, amount) in [(&mut new.pause, first), (&mut new.step_multiplier, second)] {
                if amount != 0 {
                    *setting = amount;
                }
            }
            if old.generational {
                GENERATIONAL
            } else {
                INCREMENTAL
            }
        }
        _ => -1,
    };
    cx.set_gc_settings(new);
    Ok(answer)
}
