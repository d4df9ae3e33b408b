//! Lua 5.4's C API. `spec/c-api.md` is its manual, and the headers are in `include`.
//!
//! This is the C side of it: strings, status codes, jumps and streams. It reaches the VM only through
//! the stack interface of `perilune_vm::foreign`, whose rules C code keeps by keeping Lua's.
//!
//! Only C calls the exported functions, under the rules of Lua's manual. Those rules, the **C
//! contract**, are the invariants of the parameter types in `types` and `handle`.
//!
//! An error leaves C code for the guard around the innermost C function, by a jump or by a C++
//! exception. The **jump rule** keeps that from skipping a destructor or meeting `catch_unwind`:
//! - Whatever can fail runs inside `LuaState::attempt`, which returns from it before it jumps.
//! - An exported function holds only `Copy` values outside `attempt`, and calls another only there.
//! - Rust code that holds more calls C code only through `LuaState::guarded`.
//!
//! No panic reaches C: `attempt` makes one an error, and an `extern "C"` function aborts. Those that
//! can fail are `extern "C-unwind"` only for C++ exceptions.
#![allow(unsafe_code)]

#[cfg(not(any(unix, windows)))]
compile_error!("the feature `capi` needs Windows or a Unix-like system");

/// Goes on with `$body` in a function of its own, so that the quick path before it needs no frame.
macro_rules! in_full {
    (($($name:ident: $type:ty),*) $(-> $result:ty)? $body:block) => {{
        #[inline(never)]
        fn in_full($($name: $type),*) $(-> $result)? $body
        std::hint::cold_path();
        in_full($($name),*)
    }};
}

mod allocator;
mod arguments;
mod buffers;
mod calls;
mod chunks;
mod collector;
mod context;
mod debug;
mod errors;
mod exits;
mod extensions;
mod functions;
mod handle;
mod hooks;
mod libraries;
mod linker;
mod operators;
mod shim;
mod stack;
mod stand_ins;
mod states;
mod streams;
mod system;
mod tables;
mod threads;
mod types;
mod userdata;
mod values;
mod variables;
mod warnings;

#[cfg(feature = "compiler")]
pub(crate) use allocator::has_payer;
#[cfg(any(feature = "cli", feature = "debugger"))]
pub(crate) use allocator::with_payer;
pub use linker::enable_binary_modules;
