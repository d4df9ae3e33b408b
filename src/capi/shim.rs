//! The functions of `shim.c`, and the exported names of those that belong to the API.

use std::arch::naked_asm;
use std::ffi::c_int;

unsafe extern "C" {
    pub safe fn perilune_shim_standard_stream(descriptor: c_int) -> *mut libc::FILE;
}

macro_rules! jump {
    ($target:ident) => {
        cfg_select! {
            any(target_arch = "x86_64", target_arch = "x86") => { naked_asm!("jmp {}", sym $target) }
            any(target_arch = "aarch64", target_arch = "arm") => { naked_asm!("b {}", sym $target) }
            any(target_arch = "riscv64", target_arch = "riscv32") => { naked_asm!("tail {}", sym $target) }
        }
    };
}

/// A jump leaves the arguments as they are, so these need no signatures.
macro_rules! export {
    ($($name:ident => $target:ident,)*) => {$(
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            jump!($target)
        }

        unsafe extern "C" {
            fn $target();
        }
    )*};
}

export! {
    lua_pushvfstring => perilune_shim_pushvfstring,
    lua_pushfstring => perilune_shim_pushfstring,
    luaL_error => perilune_shim_error,
    lua_gc => perilune_shim_gc,
}
