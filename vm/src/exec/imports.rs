//! Records of modules that import each other.
//!
//! `require` can't give a module that is still loading, so the importer finds that module's frame and
//! takes the record from there. Before the declaration it gets a stand-in: the very table that will
//! become the record, which is all that a type needs.
//!
//! What the importer was compiled for is checked at the declaration. Until then the stand-in's metatable
//! lists *demands*, of three items each: a field's name, its type or a further stand-in with the
//! demands on the record that it names, and the importer.

use perilune_bytecode::{Instr, Int, Reg, StrConst, Type};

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

pub(super) fn type_code(ty: Type) -> Packed {
    Packed::int((ty.kind as Int) << 16 | Int::from(ty.depth) << 1 | Int::from(ty.is_optional))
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
        let table = self.new_stand_in(name)?;
        self.raw_set(shared, name.into(), table.into(), Spelling::Computed)?;
        Ok(table.into())
    }

    fn new_stand_in(&mut self, name: Gc<Str>) -> Result<Gc<Table>> {
        let refuse = self.builtins.undeclared;
        self.budget.spend(8);
        let (table, class) = self.allocating(&[], |heap| heap.new_stand_in(name, refuse))?;
        self.set_class(table.into(), class);
        Ok(table)
    }

    /// The list of demands on a record whose declaration is still to run.
    pub(super) fn demands_on(&self, record: Packed) -> Option<Gc<Table>> {
        let record = record.as_table()?;
        let stand_in = self.stand_in_for(record).unwrap_or(record);
        self.metatable(stand_in.into())
            .filter(|_| self.is_stand_in(stand_in))
    }

    /// The second item is the only one that need not be rooted.
    pub(super) fn add_demand(
        &mut self,
        demands: Gc<Table>,
        [name, wanted, importer]: [Packed; 3],
    ) -> Result<()> {
        let start = (demands.length() / 3 * 3) as Int;
        self.budget.spend(3);
        for (item, value) in [(2, wanted), (1, name), (3, importer)] {
            self.raw_set(
                demands,
                Packed::int(start + item),
                value,
                Spelling::Computed,
            )?;
        }
        Ok(())
    }

    /// For `checkrecord`, the record that a field's type names, or else what takes the demands on it.
    pub fn record_to_check(
        &mut self,
        frame: Activation,
        record: Packed,
        name: StrConst,
    ) -> Result<Packed> {
        let Some(demands) = self.demands_on(record) else {
            return Ok(self
                .field_record(record, frame.name(name))
                .map_or(Packed::NIL, Packed::from));
        };
        let named = self.new_stand_in(frame.text(name))?.into();
        self.add_demand(demands, [frame.name(name), named, frame.closure.into()])?;
        Ok(named)
    }

    /// Checks a record that has just been declared, and those that it leads to. `demands` is rooted.
    /// A script can change such a list, so nothing about it is relied on.
    pub(super) fn meet_demands(&mut self, record: Gc<Table>, demands: Gc<Table>) -> Result<()> {
        let (mut waiting, mut seen) = (vec![(record, demands)], hashbrown::HashSet::new());
        while let Some((record, demands)) = waiting.pop() {
            let count = if seen.insert(demands.address()) {
                demands.length() / 3
            } else {
                0
            };
            let later = self.demands_on(record.into());
            for start in (0..count as Int).map(|index| 3 * index) {
                self.budget.spend(3);
                self.check_fuel()?;
                let demand = [1, 2, 3].map(|item| self.heap.get_int(demands, start + item));
                if let Some(later) = later {
                    self.add_demand(later, demand)?;
                } else if let Some(further) = self.demands_on(demand[1]) {
                    // In a reload, the record that it names may still have its old fields.
                    let named = self.field_record(record.into(), demand[0]);
                    waiting.extend(
                        named
                            .filter(|_| self.host.journal.is_none())
                            .map(|it| (it, further)),
                    );
                } else {
                    self.meet_demand(record, demand)?;
                }
            }
        }
        Ok(())
    }

    fn meet_demand(&self, record: Gc<Table>, [name, wanted, importer]: [Packed; 3]) -> Result<()> {
        let (Some(actual), Some(name), Some(importer)) = (
            self.heap.declaration(record),
            name.as_str(),
            importer.as_closure(),
        ) else {
            return Ok(());
        };
        if self
            .field_named(actual, name)
            .is_some_and(|field| type_code(field.ty.ty) == wanted)
        {
            return Ok(());
        }
        let file = importer.proto.module.short_source(importer.proto.index);
        let words: [&[u8]; 5] = [
            b"has changed at field '",
            name.bytes(),
            b"' since ",
            &file,
            b" was compiled",
        ];
        Err(self.record_error(actual.name, &words))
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
        if let Some(record) = declared.filter(|&table| self.heap.is_record(table)) {
            return Ok(record.into());
        }
        let stand_in = self.stand_in(shared.into(), name)?;
        Ok(self
            .record_to_reload(chunk, name, stand_in)?
            .map_or(stand_in, Packed::from))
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
