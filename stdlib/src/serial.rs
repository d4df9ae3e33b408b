//! `perilune.serial`: values as strings, and back. `spec/saving.md` defines the format.
//!
//! A save is flat. Where a table or array first appears it is only announced, and its contents
//! follow when its turn in a queue comes. So neither direction recurses, however deep the value.
//! The bookkeeping is in tables, which count towards the memory limit, and each value is handled in
//! a nested scope, so that the roots stay few.

mod decode;
mod encode;
mod format;
mod queue;

use perilune_vm::library::*;
use perilune_vm::{Native, Result, Scope, Table, native};

static FUNCTIONS: &[Native] = &[
    native!("serial.decode", decode::decode),
    native!("serial.encode", encode::encode),
];

pub(crate) static LOADER: Native = native!("perilune.serial", open);

fn open<'s>(cx: &Scope<'s>, (): ()) -> Result<Table<'s>> {
    cx.library(FUNCTIONS)
}
