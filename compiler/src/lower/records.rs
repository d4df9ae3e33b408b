//! Defining and importing records, and checking that they are what the compiler saw.

use super::Lowering;
use super::assignment::Place;
use crate::ast::{Import, Record};
use crate::cost;
use crate::ir::{Declaration, Op, Operand, Purpose, Var};
use crate::records::{NamedRecord, RecordId};
use crate::resolve::Binding;
use hashbrown::HashSet;
use perilune_bytecode::Decl;

impl<'a> Lowering<'_, 'a> {
    fn declaration(&mut self, record: RecordId, purpose: Purpose) -> Decl {
        let declarations = &mut self.body.declarations;
        *self
            .declarations
            .entry(Declaration { record, purpose })
            .or_insert_with_key(|&new| {
                // A refusal stops the compiler before it makes the description.
                _ = self
                    .options
                    .afford(self.records.field_count(record) * cost::DECLARED_FIELD);
                declarations.push(new);
                Decl(declarations.len() as u32 - 1)
            })
    }

    /// The record itself, in a register.
    pub(super) fn record(&mut self, record: NamedRecord, line: u32) -> Var {
        let Some(binding) = record.binding else {
            let decl = self.declaration(record.id, Purpose::Check);
            return self.define(self.top, line, |dst| Op::GetPrescribed { dst, decl });
        };
        // Captures are in no order, and few functions need this index.
        let upvalues = self.upvalues.get_or_insert_with(|| {
            let bindings = self.function.captures.iter().map(|capture| capture.binding);
            bindings
                .zip((0..).map(perilune_bytecode::Upvalue))
                .collect()
        });
        match upvalues.get(&binding) {
            Some(&upvalue) => self.load(self.top, Place::Upvalue(upvalue), line),
            None => self.local(binding),
        }
    }

    fn push_record(&mut self, record: NamedRecord, line: u32) -> Var {
        let floor = self.top;
        let var = self.record(record, line);
        self.pin(floor, Operand::Var(var), line)
    }

    /// Declares a local for a record's table, which is new unless `made_in` holds it.
    fn declare_table(&mut self, binding: Binding, made_in: Option<Binding>, line: u32) -> Var {
        let floor = self.top;
        let table = made_in.map(|holder| self.local(holder)).unwrap_or_else(|| {
            let shape = self.shape(&[], &[]).0;
            self.define(floor, line, |dst| Op::NewTable {
                dst,
                shape,
                items: 0,
            })
        });
        let var = self.pin(floor, Operand::Var(table), line);
        self.declare(binding, var, line);
        var
    }

    #[inline(never)]
    pub(super) fn define_record(&mut self, declared: &'a Record<'a>) {
        let line = declared.line;
        let record = self.declare_table(declared.binding, declared.made_in, line);
        for &holder in declared.holders {
            self.declare_table(holder, None, line);
        }
        let floor = self.top;
        if let Some(parent) = declared.parent {
            // The child's slots follow the parent's, so they move if the parent has gained any.
            let var = self.push_record(parent, line);
            if parent
                .binding
                .is_none_or(|binding| self.chunk.imports.contains(&binding))
            {
                self.check_record(var, parent.id, Purpose::CheckParent, line);
            }
        }
        for (source, field) in declared
            .fields
            .iter()
            .zip(&self.records[declared.id].own_fields)
        {
            if let Some(named) = source.record {
                self.push_record(named, line);
            }
            if let Some(default) = &source.default {
                let var = self.push_value(default);
                if default.literal().is_some() {
                    self.check_flag(field.name, Operand::Var(var), default.line);
                }
            }
        }
        let first = self.vars_above(floor).first().copied();
        let decl = self.declaration(declared.id, Purpose::Define);
        self.emit(
            Op::DefineRecord {
                record,
                decl,
                first,
            },
            line,
        );
        self.top = floor;
    }

    #[inline(never)]
    pub(super) fn import_record(&mut self, import: &'a Import<'a>, line: u32) {
        let var = self.push_value(&import.value);
        self.check_record(var, import.id, Purpose::Check, line);
        self.check_named_by(var, import.id, &mut HashSet::new(), line);
        self.declare(import.binding, var, line);
        self.chunk.imports.insert(import.binding);
    }

    /// Checks, as the chunk starts, each prescribed record that it relies on.
    pub(super) fn check_prescribed(&mut self) {
        let (floor, line, mut seen) = (self.top, 1, HashSet::new());
        for &id in &self.names.prescribed {
            let var = self.record(NamedRecord { id, binding: None }, line);
            self.check_named_by(var, id, &mut seen, line);
            self.top = floor;
        }
    }

    fn check_record(&mut self, record: Var, id: RecordId, purpose: Purpose, line: u32) {
        let decl = self.declaration(id, purpose);
        self.emit(Op::CheckRecord { record, decl }, line);
    }

    /// Checks every record that a chain can reach from `root`, since it too gets static slots.
    fn check_named_by(
        &mut self,
        var: Var,
        root: RecordId,
        seen: &mut HashSet<RecordId>,
        line: u32,
    ) {
        let floor = self.top;
        let mut waiting = Vec::from_iter(seen.insert(root).then_some((var, root)));
        while let Some((record, id)) = waiting.pop() {
            let bytes = self.records.field_count(id) * cost::CHECKED_FIELD;
            if self.options.afford(bytes).is_err() {
                break;
            }
            let fields = self.records.fields(id);
            for (named, key) in fields.filter_map(|field| Some((field.record?, field.name))) {
                let below = self.top;
                let var = self.define(below, line, |dst| Op::FieldRecord { dst, record, key });
                self.check_record(var, named, Purpose::Check, line);
                if seen.insert(named) {
                    waiting.push((var, named));
                } else {
                    self.top = below;
                }
            }
        }
        self.top = floor;
    }
}
