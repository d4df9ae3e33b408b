//! Handlers jump to each other: the native stack stays flat however long a script runs.
//!
//! Only an optimised build threads its handlers, so `cargo test --release` is the run that counts.

use std::{hint::black_box, thread};

use perilune::{Lua, OptLevel, Result, Scope};
use perilune_vm::{Native, native};

fn stack_address(_: &Scope, (): ()) -> Result<usize> {
    let marker = 0_u8;
    // The low bits are enough for a difference, and fit any integer.
    Ok(black_box(&raw const marker).addr() & 0x3fff_ffff)
}

static STACK_ADDRESS: Native = native!("stack_address", stack_address);

#[test]
fn no_handler_grows_the_native_stack() {
    let run = |level| {
        let mut lua = Lua::builder().opt_level(level).build()?;
        lua.scope(|cx| cx.globals().set_field(cx, "stack_address", &STACK_ADDRESS))?;
        lua.exec(include_str!("dispatch.lua"), "@dispatch.lua")
    };
    for level in [OptLevel::O0, OptLevel::O2] {
        let small = thread::Builder::new().stack_size(256 << 10);
        let outcome = small.spawn(move || run(level)).unwrap().join().unwrap();
        outcome.unwrap();
    }
}
