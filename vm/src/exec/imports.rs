//! Records of modules that import each other.
//!
//! `require` can't give a module that is still loading, so the importer finds that module's frame and
//! takes the record from there. Before the declaration it gets a stand-in: the very table that will
//! become the record, which is all that a type needs.

use perilune_bytecode::{Instr, Reg, StrConst};

use super::Activation;
use crate::error::Result;
use crate::heap::{Event, Spelling};
use crate::object::{Closure, Gc, Packed, Str, Table};
use crate::state::State;
use crate::steps;

/// `require` takes `/` for `.`.
fn is_same_module(name: &[u8], other: &[u8]) -> bool {
    let plain = |&byte: &u8| if byte == b'/' { b'.' } else { byte };
    name.len() == other.len() && name.iter().map(plain).eq(other.iter().map(plain))
}

impl State {
    pub fn is_stand_in(&self, table: Gc<Table>) -> bool {
        self.metamethod(table.into(), Event::Call) == Some(Packed::native(self.builtins.undeclared))
    }

    /// An error if `record` is a stand-in. `usage` says what was done with it.
    pub fn refuse_stand_in(&self, record: Option<Gc<Table>>, usage: &str) -> Result<()> {
        let Some(record) = record.filter(|&record| self.is_stand_in(record)) else {
            return Ok(());
        };
        Err(self.placed_error(&[
            b"record '",
            self.heap.record_name(record),
            b"' is ",
            usage.as_bytes(),
            b" before its module has declared it (the modules import each other; \
              declare it before that module's import)",
        ]))
    }

    /// The stand-in that `shared` has for the record `name`, or gets now.
    pub(super) fn stand_in(&mut self, shared: Packed, name: Gc<Str>) -> Result<Packed> {
        let shared = shared
            .as_table()
            .ok_or_else(|| self.record_error(name, &[b"is not shared"]))?;
        let known = self.heap.get_name(shared, name);
        if known
            .as_table()
            .is_some_and(|table| self.is_stand_in(table))
        {
            return Ok(known);
        }
        let refuse = self.builtins.undeclared;
        self.budget.spend(8);
        let (table, class) = self.allocating(&[], |heap| heap.new_stand_in(name, refuse))?;
        self.set_class(table.into(), class);
        self.raw_set(shared, name.into(), table.into(), Spelling::Computed)?;
        Ok(table.into())
    }

    pub(super) fn find_record(
        &mut self,
        frame: Activation,
        environment: Reg,
        module: StrConst,
        name: StrConst,
    ) -> Result<Packed> {
        let (module, name) = (frame.text(module), frame.text(name));
        let Some((chunk, shared)) = self.loading_module(module, frame.get(environment)) else {
            return Ok(Packed::NIL);
        };
        let declared = self.heap.get_name(shared, name).as_table();
        let record = match declared.filter(|&table| self.heap.is_record(table)) {
            None => self.record_to_reload(chunk, name)?,
            found => found,
        };
        record.map_or_else(
            || self.stand_in(shared.into(), name),
            |record| Ok(record.into()),
        )
    }

    /// The chunk that is running as the module `name`, and the table of its records. The environment
    /// tells apart the modules of different mods, and keeps a sandbox from reaching its host's.
    fn loading_module(
        &mut self,
        name: Gc<Str>,
        environment: Packed,
    ) -> Option<(Gc<Closure>, Gc<Table>)> {
        let (thread, mut compared) = (self.thread, 0);
        let stack = &thread.stack;
        let found = stack.frames().iter().rev().find_map(|frame| {
            let (chunk, pc) = frame.position()?;
            let function = chunk.proto.function();
            let Instr::ShareRecords { dst } = function.code[0] else {
                return None;
            };
            compared += name.bytes().len();
            let argument = stack.get(stack.varargs(frame).next()?).as_str()?;
            let is_it = dst.0 < *function.live.get(pc)?
                && chunk.upvalue(0)?.place().get().raw_equal(environment)
                && is_same_module(argument.bytes(), name.bytes());
            let shared = is_it.then(|| stack.get(stack.base_of(frame) + usize::from(dst.0)));
            Some((chunk, shared?.as_table()?))
        });
        self.budget
            .spend(steps::values(stack.frames().len() + compared));
        found
    }
}
