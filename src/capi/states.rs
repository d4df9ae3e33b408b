//! Making and closing states, and their allocators.

use std::ffi::{c_int, c_uint, c_void};
use std::io::Write;
use std::ptr::{self, NonNull};

use perilune_stdlib::foreign::install_warning_handler;
use perilune_vm::Result;
use perilune_vm::foreign::{self, Reallocate, Source};

use super::context::Context;
use super::errors::lua_atpanic;
use super::handle::LuaState;
use super::types::{MIN_STACK, Out};
use super::warnings::lua_setwarnf;

const VERSION: f64 = 504.0;
/// `LUAL_NUMSIZES`.
const NUMBER_SIZES: usize = 16 * size_of::<i64>() + size_of::<f64>();
/// What `lua_setcstacklimit` returns in Lua.
const C_STACK_LIMIT: c_int = 200;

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

fn new_state(source: Source) -> Result<LuaState> {
    let mut vm = Box::new(foreign::new_vm(source)?);
    #[cfg(feature = "compiler")]
    crate::compiler::Settings::default().install(&mut vm, &[])?;
    Context::install(foreign::state_of_vm(&mut vm))?;
    let mut owner = NonNull::from(Box::leak(vm));
    // SAFETY: the box has just been leaked, and only `lua_close` takes it back.
    let state = foreign::state_of_vm(unsafe { owner.as_mut() });
    let main = state.main_thread;
    let lua = LuaState::new(state.into(), main);
    lua.context().owner = Some(owner);
    let prepared = lua.promise(2 * MIN_STACK);
    let prepared = prepared.and_then(|()| lua.scope(super::streams::share_all_files));
    prepared.map(|()| lua).inspect_err(|_| lua_close(lua))
}

#[unsafe(no_mangle)]
extern "C" fn lua_newstate(allocator: Reallocate, data: *mut c_void) -> Option<LuaState> {
    // SAFETY: the C contract.
    let lua = new_state(unsafe { Source::new(allocator, data) }).ok()?;
    lua_setwarnf(lua, None, ptr::null_mut());
    Some(lua)
}

extern "C-unwind" fn describe_panic(lua: LuaState) -> c_int {
    let error = lua.value(-1).as_str();
    let message = error.map_or(&b"error object is not a string"[..], |text| text.bytes());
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
    // SAFETY: it is `realloc`.
    let lua = new_state(unsafe { Source::new(system_allocator, ptr::null_mut()) }).ok()?;
    lua_atpanic(lua, Some(describe_panic));
    let installed = lua.scope(install_warning_handler);
    installed.map(|()| lua).inspect_err(|_| lua_close(lua)).ok()
}

/// A VM that Rust owns, such as the command's, is only finalized.
#[unsafe(no_mangle)]
extern "C" fn lua_close(lua: LuaState) {
    let main = LuaState::new(lua.state_pointer(), lua.state().main_thread);
    while let Err(error) = main.close_slots(0) {
        main.honour(&error);
    }
    main.absorb(main.state().finalize_all());
    if let Some(owner) = main.context().owner.take() {
        // SAFETY: `new_state` leaked this box, and the C contract ends every use of the VM here.
        drop(unsafe { Box::from_raw(owner.as_ptr()) });
    }
}

#[unsafe(no_mangle)]
extern "C" fn lua_getallocf(lua: LuaState, data: Out<*mut c_void>) -> Reallocate {
    let source = lua.state().heap.allocator().source().get();
    let (allocator, own) = source.map_or((system_allocator as _, ptr::null_mut()), Source::parts);
    data.set(own);
    allocator
}

#[unsafe(no_mangle)]
extern "C" fn lua_setallocf(lua: LuaState, allocator: Reallocate, data: *mut c_void) {
    // SAFETY: the C contract.
    let source = unsafe { Source::new(allocator, data) };
    lua.state().heap.allocator().source().set(Some(source));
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
