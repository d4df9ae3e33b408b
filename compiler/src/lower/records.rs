//! Defining and importing records, and checking that they are what the compiler saw.

use super::Lowering;
use super::assignment::Lvalue;
use crate::ast::{Import, Record};
use crate::cost;
use crate::ir::{Declaration, Op, Operand, Purpose, Role, Var};
use crate::records::{NamedRecord, RecordId};
use crate::resolve::Binding;
use hashbrown::{HashMap, HashSet};
use perilune_bytecode::Decl;

impl<'a> Lowering<'_, '_, 'a> {
    fn declaration(&mut self, record: RecordId, purpose: Purpose) -> Decl {
        let (declaration, next) = (
            Declaration { record, purpose },
            self.body.declarations.len(),
        );
        let decl = *self
            .declarations
            .entry(declaration)
            .or_insert(Decl(next as u32));
        if decl.0 as usize == next {
            // A refusal stops the compiler before it makes the description.
            self.owe((1 + self.records.field_count(record)) * cost::DECLARED_FIELD);
            self.body.declarations.push(declaration);
        }
        decl
    }

    /// The record itself, in a register.
    pub(super) fn record(&mut self, record: NamedRecord, line: u32) -> Var {
        if let Some(&(_, var)) = self.held_records.iter().find(|held| held.0 == record) {
            return var;
        }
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
            Some(&upvalue) => self.load(self.top, Lvalue::Upvalue(upvalue), line),
            None => self.local(binding),
        }
    }

    /// Fetches the records that the `variables` of a loop are tested against, once for all its passes.
    pub(super) fn hold_records(&mut self, variables: &[Binding], line: u32) {
        for &binding in variables.iter().take(2) {
            let (floor, written) = (self.top, self.names.variables[binding].annotation);
            if let Some(record) = written.and_then(|written| written.record)
                && let var = self.record(record, line)
                && self.top != floor
            {
                self.body.vars[var].role = Role::Pinned;
                self.held_records.push((record, var));
            }
        }
    }

    fn push_record(&mut self, record: NamedRecord, line: u32) -> Var {
        let floor = self.top;
        let var = self.record(record, line);
        self.pin(floor, Operand::Var(var), line)
    }

    /// Lets a module that this one loads import from it in turn.
    pub(super) fn share_records(&mut self) {
        // Of several with one name, the last counts.
        let last: HashMap<_, _> = self.names.outer_records().collect();
        if !last.is_empty() && self.literals.mentions("require") {
            let var = self.define(self.top, 1, |dst| Op::ShareRecords { dst });
            self.body.vars[var].role = Role::Pinned;
            self.shared = Some((var, last.into_values().collect()));
        }
    }

    /// The table of shared records, if `id` goes in it.
    fn sharing(&self, id: RecordId) -> Option<Var> {
        let (var, ids) = self.shared.as_ref()?;
        ids.contains(&id).then_some(*var)
    }

    /// Declares a local for the table of the record `id`, which is new unless `made_in` holds it.
    fn declare_table(
        &mut self,
        binding: Binding,
        id: RecordId,
        made_in: Option<Binding>,
        line: u32,
    ) -> Var {
        let (floor, name) = (self.top, self.records[id].name);
        let table = match (made_in, self.sharing(id)) {
            (Some(holder), _) => self.local(holder),
            (None, Some(shared)) => {
                self.define(floor, line, |dst| Op::NewRecord { dst, shared, name })
            }
            (None, None) => {
                let (shape, items) = (self.shape(&[], &[]), 0);
                self.define(floor, line, |dst| Op::NewTable { dst, shape, items })
            }
        };
        let var = self.pin(floor, Operand::Var(table), line);
        self.declare(binding, var, line);
        var
    }

    #[inline(never)]
    pub(super) fn define_record(&mut self, declared: &'a Record<'a>) {
        let line = declared.line;
        let record = self.declare_table(declared.binding, declared.id, declared.made_in, line);
        for &(holder, id) in declared.holders {
            self.declare_table(holder, id, None, line);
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
            .zip(self.records[declared.id].declared_fields())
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
        if let Some(table) = self.sharing(declared.id) {
            // A reload has put the earlier record in place of the stand-in.
            let (key, src) = (
                Operand::Literal(self.records[declared.id].name),
                Operand::Var(record),
            );
            self.emit(Op::SetIndex { table, key, src }, line);
        }
    }

    /// The record that an import names, from the first of its modules that is not still loading, or
    /// else from the frame of the one that declares it.
    fn imported(&mut self, import: &'a Import<'a>, line: u32) -> Var {
        let (floor, name) = (self.top, self.records[import.id].name);
        let (result, end) = (self.new_var(floor, Role::Joined), self.new_block());
        for (index, source) in import.sources.iter().enumerate() {
            let (module, is_last) = (source.module, index + 1 == import.sources.len());
            let next = if is_last { end } else { self.new_block() };
            self.top = floor;
            let environment = self.register(&import.environment);
            self.emit(
                Op::FindRecord {
                    dst: result,
                    environment,
                    module,
                    name,
                },
                line,
            );
            self.top = result.into();
            self.emit(
                Op::JumpIf {
                    src: result,
                    when: true,
                    target: next,
                },
                line,
            );
            self.top = floor;
            let value = self.value(&source.value);
            self.copy(result, value, line);
            self.top = result.into();
            if !is_last {
                self.emit(Op::Jump { target: end }, line);
            }
            self.start_block(next);
        }
        result
    }

    #[inline(never)]
    pub(super) fn import_records(&mut self, imports: &'a [Import<'a>], line: u32) {
        let mut seen = HashSet::new();
        for import in imports {
            let var = self.imported(import, line);
            self.check_record(var, import.id, Purpose::Check, line);
            self.check_named_by(var, import.id, &mut seen, line);
            self.declare(import.binding, var, line);
            self.chunk.imports.insert(import.binding);
        }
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
            if !self.owe(bytes) {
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
