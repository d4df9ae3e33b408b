//! Perilune's script libraries, written on the VM's safe API. Internal: use the `perilune` crate.
#![deny(unsafe_code)]

mod array;
mod base;
pub mod catalog;
mod coroutine;
mod debug;
mod io;
pub mod load;
mod math;
mod os;
mod package;
pub mod process;
mod random;
mod reflect;
pub mod sandbox;
mod serial;
pub mod source;
pub mod source_files;
mod string;
mod support;
mod system;
mod table;
mod transform;
mod utf8;
mod vector;
mod xoshiro;

pub use io::standard::{flush_output, set_output};
pub use package::bundles::{Arrival, instantiate as instantiate_bundle, rival_paths};
pub use package::host::set_module_loader;
use perilune_vm::{Result, Scope, Table, Value};
pub use system::error_text;

/// What the C API needs of the libraries.
pub mod foreign {
    pub use crate::base::warning::install as install_warning_handler;
    pub use crate::debug::hook::script_hook;
    pub use crate::debug::variables::{parameter_name, upvalue_name};
    pub use crate::io::foreign::*;
    pub use crate::io::stream::{Access, Buffering};
    pub use crate::os::CLOSE_ON_EXIT;
    pub use crate::package::binary::set_linker;
    #[cfg(windows)]
    pub use crate::system::{c_error, last_c_error, system_text};
    pub use crate::system::{error_number, error_text};
}

bitflags::bitflags! {
    /// The libraries that a host opens.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Libraries: u32 {
        const BASE = 1 << 0;
        const COROUTINE = 1 << 1;
        const DEBUG = 1 << 2;
        const IO = 1 << 3;
        const MATH = 1 << 4;
        const OS = 1 << 5;
        const PACKAGE = 1 << 6;
        const STRING = 1 << 7;
        const TABLE = 1 << 8;
        const UTF8 = 1 << 9;
        const VECTOR = 1 << 10;
        /// `perilune.serial`, `perilune.reflect`, `perilune.random` and `table.clone`.
        const OBJECTS = 1 << 11;
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Keeps `LUA_PATH` and `LUA_CPATH` out of the search paths, like `lua -E`.
    pub ignore_environment: bool,
    /// Leaves out all that Lua 5.4's library lacks.
    pub plain: bool,
}

type Opener = for<'s> fn(&Scope<'s>, &Options) -> Result<Table<'s>>;

const OPENERS: [(Libraries, &str, Opener); 10] = [
    (Libraries::BASE, "_G", |cx, _| base::open(cx)),
    (Libraries::PACKAGE, "package", package::open),
    (Libraries::COROUTINE, "coroutine", |cx, _| {
        coroutine::open(cx)
    }),
    (Libraries::TABLE, "table", |cx, _| table::open(cx)),
    (Libraries::IO, "io", |cx, _| io::open(cx)),
    (Libraries::OS, "os", |cx, _| os::open(cx)),
    (Libraries::STRING, "string", |cx, _| string::open(cx)),
    (Libraries::MATH, "math", |cx, _| math::open(cx)),
    (Libraries::UTF8, "utf8", |cx, _| utf8::open(cx)),
    (Libraries::DEBUG, "debug", |cx, _| debug::open(cx)),
];

/// Makes the table of one of Lua's own libraries, and leaves it to the caller to name it.
pub fn open_unnamed<'s>(
    cx: &Scope<'s>,
    library: Libraries,
    options: &Options,
) -> Result<Value<'s>> {
    let opener = OPENERS.iter().find(|&&(flag, ..)| flag == library);
    opener.map_or(Ok(Value::Nil), |(.., open)| {
        open(cx, options).map(Value::from)
    })
}

/// Opens each of `libraries` as a global and as an entry of `package.loaded`.
pub fn open(cx: &Scope<'_>, libraries: Libraries, options: &Options) -> Result<()> {
    // Those in the list are Lua's own.
    let standard = OPENERS.iter().map(|&(flag, ..)| flag).collect();
    let libraries = if options.plain {
        libraries & standard
    } else {
        libraries
    };
    cx.nested(|cx| {
        if options.ignore_environment {
            cx.registry().set_field(cx, "LUA_NOENV", true)?;
        }
        let loaded = support::registry_table(cx, package::LOADED)?;
        for (flag, name, open) in OPENERS {
            if libraries.contains(flag) {
                let library = open(cx, options)?;
                loaded.set_field(cx, name, library)?;
                cx.globals().set_field(cx, name, library)?;
            }
        }
        if libraries.contains(Libraries::VECTOR) {
            vector::open(cx)?;
            transform::open(cx)?;
            array::open(cx)?;
        }
        if libraries.contains(Libraries::OBJECTS) {
            open_objects(cx, loaded)?;
        }
        io::standard::open(cx)
    })
}

/// The modules wait in `package.preload`, and `clone` joins `table` if that is open.
fn open_objects<'s>(cx: &Scope<'s>, loaded: Table<'s>) -> Result<()> {
    perilune_vm::library::TypeRules::add_type_rule::<random::Stream>(cx);
    let preload = support::registry_table(cx, package::PRELOAD)?;
    preload.set(cx, "perilune.random", &random::LOADER)?;
    preload.set(cx, "perilune.reflect", &reflect::LOADER)?;
    preload.set(cx, "perilune.serial", &serial::LOADER)?;
    match loaded.get(cx, "table")? {
        Value::Table(table) => table.set_field(cx, "clone", &reflect::CLONE),
        _ => Ok(()),
    }
}
