//! `lua_gc`.

use std::ffi::c_int;

use perilune_vm::library::*;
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

/// `lua_gc`, once the shim has read its arguments.
#[unsafe(no_mangle)]
extern "C" fn perilune_gc_(lua: LuaState, option: c_int, first: c_int, second: c_int) -> c_int {
    let [first, second] = [first, second].map(|amount| amount.max(0) as u32);
    lua.paying(|| lua.absorb(lua.scope(|cx| control(cx, option, first, second))))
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
        KILOBYTES => clamp(cx.shown_memory() / 1024),
        REMAINING_BYTES => clamp(cx.shown_memory() % 1024),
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
