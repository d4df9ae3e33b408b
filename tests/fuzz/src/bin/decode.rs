//! `serial.decode` survives any body behind a valid frame, and what it loads can be saved again.
//!
//! One VM serves every input, since making it takes far longer than decoding.
#![no_main]

use std::cell::RefCell;

use perilune::{ErrorKind, Libraries, Lua};

const SCRIPT: &str = r#"
local serial = require "perilune.serial"
record A { a: int = 1, b: string, c: A, d: [u8], e: table = {}, f: vec3?, t: int <transient> }
record B : A { g: [A], h: float, i }
local records = { A, B }
local named = { f = print, m = { __index = A }, w = { __mode = "k" } }

function check(save, unframed)
  pcall(serial.decode, unframed, records, named)
  local ok, value = pcall(serial.decode, save, records, named)
  if not ok then return assert(type(value) == "string") end
  local again = serial.encode(value, named)
  assert(serial.encode(serial.decode(again, records, named), named) == again)
end
"#;

thread_local! {
    static LUA: RefCell<Lua> = {
        let libraries = Libraries::all() - Libraries::IO - Libraries::OS - Libraries::DEBUG;
        let mut lua = Lua::builder().libraries(libraries).build().unwrap();
        lua.set_memory_limit(Some(32 << 20));
        // Weak tables must not change between two saves, so the collector runs only between inputs.
        lua.exec(format!("collectgarbage('stop') {SCRIPT}"), "=target").unwrap();
        RefCell::new(lua)
    };
}

/// The first byte chooses the width, and the rest is the body.
fn framed(input: &[u8]) -> Vec<u8> {
    let (width, body) = input.split_first().unwrap_or((&0, &[]));
    let bits = if width & 1 == 0 { 64 } else { 32 };
    let length = (body.len() as u64).to_le_bytes();
    let mut save = [b"\x1bSave\x01", &[bits][..], &length, body].concat();
    save.extend(crc32fast::hash(&save).to_le_bytes());
    save
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| LUA.with_borrow_mut(|lua| {
    lua.set_step_limit(Some(1_000_000));
    let result = lua.scope(|cx| {
        if cx.memory_used() > 1 << 20 {
            cx.collect()?;
        }
        let check = cx.globals().get(cx, "check")?;
        cx.protected_call(check, (framed(input), input), false)
            .map(drop)
    });
    if let Err(error) = result {
        let spent = matches!(error.kind(), ErrorKind::StepLimit | ErrorKind::Memory);
        assert!(spent, "{error}");
    }
}));
