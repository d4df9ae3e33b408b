//! Linking binary modules, for `require` and `package.loadlib`.

use std::ffi::c_void;
use std::mem::transmute;
use std::ptr::NonNull;

use perilune_vm::library::*;
use perilune_vm::{Flow, Native, Result, Scope, Str, Value, native};

use super::handle::LuaState;
use super::types::CFunction;
use super::{streams, system};

static LINK: Native = native!("package.link", link);

/// The libraries that a VM has opened. They are closed after all its finalizers have run.
#[derive(Default)]
pub struct Libraries(Vec<NonNull<c_void>>);

impl Drop for Libraries {
    fn drop(&mut self) {
        for library in self.0.drain(..).rev() {
            // SAFETY: `open` opened it, and the VM that could call it is gone.
            unsafe { system::close_library(library) };
        }
    }
}

impl Libraries {
    fn open(&mut self, path: Str<'_>, is_global: bool) -> Option<NonNull<c_void>> {
        // SAFETY: whoever enabled binary modules trusts their code.
        let library = unsafe { system::open_library(path, is_global) }?;
        if self.0.contains(&library) {
            // SAFETY: it has just been opened a second time.
            unsafe { system::close_library(library) };
        } else {
            self.0.push(library);
        }
        Some(library)
    }
}

/// Lets the scripts of `lua` load binary modules, which can do anything that the process can.
///
/// The program must export the C API's symbols, as the command does.
pub fn enable_binary_modules(lua: &mut crate::Lua) -> Result<()> {
    lua.scope(install)
}

pub fn install(cx: &Scope<'_>) -> Result<()> {
    perilune_stdlib::foreign::set_linker(cx, cx.closure(&LINK, &[])?)
}

fn failure(cx: &Scope<'_>, stage: &str) -> Result<Flow> {
    cx.finish((Value::Nil, system::last_link_error(), stage))
}

fn link<'s>(cx: &Scope<'s>, (path, symbol): (Str<'s>, Str<'s>)) -> Result<Flow> {
    let (lua, only_links) = (LuaState::of(cx)?, symbol.starts_with(b"*"));
    // What the module prints keeps its place among what scripts do.
    streams::share_output(cx)?;
    let Some(library) = lua.client().libraries.borrow_mut().open(path, only_links) else {
        return failure(cx, "open");
    };
    if only_links {
        return cx.finish(true);
    }
    // SAFETY: the library is open, and the script has said that the symbol is a `lua_CFunction`.
    let function = unsafe {
        transmute::<*mut c_void, Option<CFunction>>(system::find_symbol(library, symbol))
    };
    match function {
        Some(function) => cx.finish(lua.function_value(function).root(cx)),
        None => failure(cx, "init"),
    }
}
