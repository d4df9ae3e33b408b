//! Making and closing states, and their allocators.

use std::cell::Cell;
use std::ffi::{c_int, c_uint, c_void};
use std::io::Write;
use std::ptr;

use perilune_stdlib::foreign::install_warning_handler;
use perilune_vm::foreign::{ForeignStack, Reallocate, Source};
use perilune_vm::{NativeCode, Result};

use super::allocator::{Payer, with_payer};
use super::context::Context;
use super::errors::lua_atpanic;
use super::handle::LuaState;
use super::types::Out;
use super::warnings::lua_setwarnf;

const VERSION: f64 = 504.0;
/// `LUAL_NUMSIZES`.
const NUMBER_SIZES: usize = 16 * size_of::<i64>() + size_of::<f64>();
/// What `lua_setcstacklimit` returns in Lua.
const C_STACK_LIMIT: c_int = 200;
/// The flags of `perilune_newstate`.
const DETERMINISTIC: c_int = 1;
const SNAPSHOTS: c_int = 2;

#[unsafe(no_mangle)]
#[allow(non_upper_case_globals)]
static lua_ident: [u8; 27] = *b"$LuaVersion: 5.4 Perilune$\0";

unsafe extern "C" fn system_allocator(
    _: *mut c_void,
    block: *mut c_void,
    _: usize,
    size: usize,
) -> *mut c_void {
    // SAFETY: the block is null or came from `malloc`, as those of Rust's own allocator do.
    unsafe {
        if size == 0 {
            libc::free(block);
            return ptr::null_mut();
        }
        libc::realloc(block, size)
    }
}

fn new_state(
    source: Source,
    payer: Option<Payer>,
    flags: c_int,
    prepare: impl FnOnce(LuaState) -> Result<()>,
) -> Option<LuaState> {
    let opened = with_payer(payer, || {
        let context = Context {
            is_owner: true,
            payer: Cell::new(payer),
            ..Context::default()
        };
        // SAFETY: the C contract keeps the rules.
        unsafe {
            ForeignStack::open(
                payer.map_or(source, Payer::heap_source),
                flags & SNAPSHOTS != 0,
                context,
            )
        }
        .ok()
    });
    let Some(lua) = opened.map(LuaState) else {
        // SAFETY: the state that held it is gone.
        payer.inspect(|payer| unsafe { payer.release() });
        return None;
    };
    if flags & DETERMINISTIC != 0 {
        lua.make_deterministic();
    }
    // Asking whether it is a console makes its buffer, which outlives any host's allocator.
    #[cfg(windows)]
    let _ = std::io::stdout();
    let is_prepared = lua.paying(|| {
        lua.install_compiler()
            .and_then(|()| lua.scope(super::streams::share_all_files))
            .and_then(|()| prepare(lua))
            .is_ok()
    });
    if !is_prepared {
        lua_close(lua);
    }
    is_prepared.then_some(lua)
}

#[unsafe(no_mangle)]
extern "C" fn lua_newstate(allocator: Reallocate, data: *mut c_void) -> Option<LuaState> {
    perilune_newstate(0, Some(allocator), data)
}

#[unsafe(no_mangle)]
extern "C" fn perilune_newstate(
    flags: c_int,
    allocator: Option<Reallocate>,
    data: *mut c_void,
) -> Option<LuaState> {
    // SAFETY: the C contract, or else it is `realloc`.
    let source = unsafe { Source::new(allocator.unwrap_or(system_allocator), data) };
    match allocator {
        _ if flags & !(DETERMINISTIC | SNAPSHOTS) != 0 => None,
        Some(_) => new_state(source, Some(Payer::new(source)?), flags, |lua| {
            lua_setwarnf(lua, None, ptr::null_mut());
            lua.set_native_code(NativeCode::Off, false);
            Ok(())
        }),
        None => new_state(source, None, flags, |lua| {
            lua_atpanic(lua, Some(describe_panic));
            lua.scope(install_warning_handler)
        }),
    }
}

extern "C-unwind" fn describe_panic(lua: LuaState) -> c_int {
    let error = lua.value(-1).as_bytes();
    let message = error.unwrap_or(b"error object is not a string");
    let pieces = [
        &b"PANIC: unprotected error in call to Lua API ("[..],
        message,
        b")\n",
    ];
    // The process is about to abort, so nobody can be told of a failure.
    let _ = std::io::stderr().write_all(&pieces.concat());
    0
}

#[unsafe(no_mangle)]
extern "C" fn luaL_newstate() -> Option<LuaState> {
    perilune_newstate(0, None, ptr::null_mut())
}

/// A VM that Rust owns, such as the command's, is only finalized.
#[unsafe(no_mangle)]
extern "C" fn lua_close(lua: LuaState) {
    let main = LuaState(lua.main_stack());
    main.paying(|| {
        main.close_all_values();
        main.absorb(main.run_all_finalizers());
    });
    main.client().exits.release();
    if main.client().is_owner {
        let payer = main.client().payer.get();
        // SAFETY: `new_state` opened it, and the C contract ends every use of the VM here.
        unsafe {
            with_payer(payer, || main.free());
            payer.inspect(|payer| payer.release());
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn lua_getallocf(lua: LuaState, data: Out<*mut c_void>) -> Reallocate {
    let source = lua.source();
    let (allocator, own) = source.map_or((system_allocator as _, ptr::null_mut()), Source::parts);
    data.set(own);
    allocator
}

#[unsafe(no_mangle)]
extern "C" fn lua_setallocf(lua: LuaState, allocator: Reallocate, data: *mut c_void) {
    // SAFETY: the C contract.
    let source = unsafe { Source::new(allocator, data) };
    let context = lua.client();
    match context.payer.get() {
        Some(payer) => payer.set_source(source),
        None if context.is_owner => {
            lua.set_native_code(NativeCode::Off, false);
            context.payer.set(Payer::new(source));
        }

        None => {}
    }
    lua.set_source(context.payer.get().map_or(source, Payer::heap_source));
}

#[unsafe(no_mangle)]
extern "C" fn lua_version(_: Option<LuaState>) -> f64 {
    VERSION
}

#[unsafe(no_mangle)]
extern "C-unwind" fn luaL_checkversion_(lua: LuaState, version: f64, number_sizes: usize) {
    lua.attempt(|| {
        if number_sizes != NUMBER_SIZES {
            Err(lua.error("core and library have incompatible numeric types"))
        } else if version != VERSION {
            Err(lua.error(format!(
                "version mismatch: app. needs {version:?}, Lua core provides {VERSION:?}"
            )))
        } else {
            Ok(())
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn lua_setcstacklimit(_: LuaState, _limit: c_uint) -> c_int {
    C_STACK_LIMIT
}
