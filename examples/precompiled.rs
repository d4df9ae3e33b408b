//! A host that needs no compiler: it runs the bytecode file that it is given.
//!
//! `cargo run --no-default-features --example precompiled -- FILE`

use std::error::Error;

use perilune::{Lua, Module};

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os()
        .nth(1)
        .ok_or("usage: precompiled FILE")?;
    let module = Module::from_bytes(&std::fs::read(path)?)?;
    let mut lua = Lua::new()?;
    let outcome = lua.scope(|cx| module.instantiate(cx, cx.globals())?.call::<()>(cx, ()));
    lua.flush_output();
    Ok(outcome?)
}
