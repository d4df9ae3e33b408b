//! The functions of `perilune.h`.

mod arrays;
mod compiler;
mod debugger;
mod handles;
mod limits;
mod profiler;
mod records;
mod references;
mod rollback;
mod vectors;

use std::cell::RefCell;
use std::ffi::c_int;

use perilune_vm::foreign::{ForeignSlot, Unrooted};

use super::handle::LuaState;
use super::types::{NONE, type_code};

/// From `PERILUNE_TVEC2` on.
const TYPE_NAMES: [&str; 8] = [
    "vec2", "vec3", "vec4", "quat", "mat3", "mat4", "array", "ref",
];
const FIRST_TYPE: c_int = 32;
const HANDLE: c_int = 40;

/// What C code has registered with a VM. It knows slots and types by their positions.
#[derive(Default)]
pub struct Extensions {
    slots: RefCell<Vec<ForeignSlot>>,
    handle_types: RefCell<Vec<handles::HandleType>>,
    snapshots: RefCell<rollback::Snapshots>,
    /// The last one that has ended.
    profile: RefCell<Option<crate::Profile>>,
    #[cfg(feature = "compiler")]
    compiler: RefCell<compiler::Compiler>,
}

fn own_type(value: Unrooted) -> c_int {
    match TYPE_NAMES
        .iter()
        .position(|&name| name == value.type_name())
    {
        Some(number) => FIRST_TYPE + number as c_int,
        None if value.as_opaque().is_some() => HANDLE,
        None => type_code(value),
    }
}

#[unsafe(no_mangle)]
extern "C" fn perilune_type(lua: LuaState, index: c_int) -> c_int {
    lua.get(index).map_or(NONE, own_type)
}
