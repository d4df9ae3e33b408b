//! The `lua_CFunction` of each library function.
//!
//! Those are written in Rust with another signature, so each gets one of a pool of C functions when
//! C code first asks. That holds for the whole process, as the library function's own address does.

use std::ffi::c_int;
use std::ptr;
use std::sync::OnceLock;

use perilune_vm::Native;

use super::handle::LuaState;
use super::types::CFunction;

/// Its square is about twice the number of library functions.
const SIDE: usize = 32;

/// Filled from the start.
static STOOD_FOR: [OnceLock<&Native>; SIDE * SIDE] = [const { OnceLock::new() }; SIDE * SIDE];

macro_rules! stand_ins {
    (@row $row:literal [$($column:literal)*]) => { [$(stand_in::<$row, $column>),*] };
    (@rows [$($row:literal)*] $columns:tt) => { [$(stand_ins!(@row $row $columns)),*] };
    ($numbers:tt) => { stand_ins!(@rows $numbers $numbers) };
}

static STAND_INS: [[CFunction; SIDE]; SIDE] = stand_ins!([
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
]);

extern "C-unwind" fn stand_in<const ROW: usize, const COLUMN: usize>(lua: LuaState) -> c_int {
    run(lua, ROW * SIDE + COLUMN)
}

#[inline(never)]
fn run(lua: LuaState, number: usize) -> c_int {
    match STOOD_FOR[number].get() {
        Some(native) => lua.attempt_yieldable(|| lua.run_as_own(native)),
        None => refuse(lua),
    }
}

/// A Rust host's closure is data, which no address can stand for.
extern "C-unwind" fn refuse(lua: LuaState) -> c_int {
    lua.attempt(|| Err(lua.error("a Rust closure cannot be called by its address")))
}

fn pairs() -> impl Iterator<Item = (&'static OnceLock<&'static Native>, &'static CFunction)> {
    STOOD_FOR.iter().zip(STAND_INS.as_flattened())
}

pub fn stand_in_for(native: Option<&'static Native>) -> CFunction {
    let own = |native| pairs().find(|(entry, _)| ptr::eq(*entry.get_or_init(|| native), native));
    native.and_then(own).map_or(refuse, |(_, &found)| found)
}

pub fn stood_for(address: usize) -> Option<&'static Native> {
    let mut taken = pairs().map_while(|(entry, &stand_in)| Some((*entry.get()?, stand_in)));
    taken.find_map(|(native, stand_in)| (stand_in as usize == address).then_some(native))
}
