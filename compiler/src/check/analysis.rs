//! Working out terms, across the files of a project.
//!
//! A place has whatever any store gives it, in any order. Where that is not one thing, or depends on
//! itself, the value is unknown, and an unknown value draws no warning.

use super::members::Members;
use super::project::{FileId, Module, Project, Role};
use super::summary::{self, Form, FunctionId, RecordIndex, Summary, Symbol, TableId, Term, Wanted};
use super::types::{self, is_number, is_vector, lanes};
use crate::limits::MAX_ANCESTORS;
use crate::spelling::Speller;
use crate::stack::StackFloor;
use cranelift_entity::SecondaryMap;
use hashbrown::{HashMap, HashSet};
use perilune_bytecode::{Type, TypeKind, UnaryOp};
use std::rc::Rc;

/// How many terms may wait for one another.
const MAX_DEPTH: u32 = 200;

pub type RecordKey = (FileId, RecordIndex);

/// A value that may also be nil is known as what it is otherwise.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Value {
    Unknown,
    Nil,
    /// The bits of a constant, as an `f64`.
    Number(u64),
    Text(Symbol),
    /// Neither `Any` nor `Record`.
    Kind(TypeKind),
    /// One that this constructor makes, and so no instance.
    Table(FileId, TableId),
    /// One that any of several constructors makes.
    Constructed,
    /// A table that has that one as its class.
    Object(FileId, TableId),
    Function(FileId, FunctionId),
    /// The record itself.
    Record(RecordKey),
    Instance(RecordKey),
    /// With the type of its elements.
    Array(Type, Option<RecordKey>),
    /// What a global holds, where nothing else is known of that.
    Global(Symbol),
    /// Those of one mod, or else those that all files have.
    Globals(Option<FileId>),
}

pub struct Analysis<'p> {
    pub(super) project: &'p Project,
    /// Whether a likely value will do, as it does for completion and never for a warning.
    pub(super) is_guessing: bool,
    /// By name, each store by its position in its file.
    pub(super) stores: HashMap<Symbol, Vec<(FileId, u32)>>,
    /// By name, the records that declare such a field.
    pub(super) fields: HashMap<Symbol, Vec<RecordKey>>,
    /// `None` while they are being worked out.
    pub(super) members: HashMap<Symbol, Option<Rc<Members>>>,
    pub(super) prescribed: HashMap<Symbol, RecordKey>,
    pub(super) classes: HashMap<Symbol, RecordKey>,
    pub(super) described: HashMap<Symbol, FileId>,
    // Each of these is made when it is first needed, which for a correct program is seldom.
    pub(super) names_by_owner: Option<HashMap<Value, Vec<Symbol>>>,
    pub(super) spellers: HashMap<Value, Speller<'p>>,
    pub(super) opened: Option<HashSet<Value>>,
    pub(super) texts: Option<HashSet<Symbol>>,
    pub(super) shared_globals: Option<HashSet<Symbol>>,
    pub(super) read_names: Option<HashSet<Symbol>>,
    /// The records that were reported as not returned by their modules.
    pub(super) told_exports: HashSet<(FileId, Symbol)>,
    pub(super) redirects_require: bool,
    /// Whether a module without source may make values that have any metamethods.
    pub(super) has_foreign_values: bool,
    values: SecondaryMap<FileId, Vec<Option<Value>>>,
    depth: u32,
    floor: StackFloor,
}

impl<'p> Analysis<'p> {
    pub(super) fn new(project: &'p Project, is_guessing: bool) -> Self {
        let mut analysis = Self {
            project,
            is_guessing,
            stores: HashMap::new(),
            fields: HashMap::new(),
            members: HashMap::new(),
            prescribed: HashMap::new(),
            classes: HashMap::new(),
            described: HashMap::new(),
            names_by_owner: None,
            spellers: HashMap::new(),
            opened: None,
            texts: None,
            shared_globals: None,
            read_names: None,
            told_exports: HashSet::new(),
            redirects_require: project
                .files
                .values()
                .any(|file| file.summary.redirects_require),
            has_foreign_values: project.files.values().flat_map(|file| &file.modules).any(
                |(name, module)| {
                    let is_ours = project.libraries.contains_key(name)
                        || project.symbols[*name].starts_with("perilune.");
                    !is_ours && !matches!(module, Module::File(_))
                },
            ),
            values: SecondaryMap::new(),
            depth: 0,
            floor: StackFloor::here(),
        };
        for (id, file) in project
            .files
            .iter()
            .filter(|(_, file)| is_guessing || file.role != Role::Manual)
        {
            for (store, index) in file.summary.stores.iter().zip(0..) {
                analysis
                    .stores
                    .entry(store.site.name)
                    .or_default()
                    .push((id, index));
            }
            for (index, record) in file.summary.records.iter() {
                for field in &record.fields {
                    analysis
                        .fields
                        .entry(field.name)
                        .or_default()
                        .push((id, index));
                }
                if file.role == Role::Layouts {
                    analysis.prescribed.insert(record.name, (id, index));
                } else if record.is_class {
                    analysis.classes.insert(record.name, (id, index));
                }
            }
            analysis
                .described
                .extend(file.summary.describes.map(|name| (name, id)));
        }
        analysis
    }

    pub(super) fn summary(&self, file: FileId) -> &'p Summary {
        &self.project.files[file].summary
    }

    pub(super) fn globals(&self, file: FileId) -> Value {
        Value::Globals(self.project.files[file].realm)
    }

    pub(super) fn text(&self, symbol: Symbol) -> &'p str {
        &self.project.symbols[symbol]
    }

    pub(super) fn record(&self, (file, index): RecordKey) -> &'p summary::Record {
        &self.summary(file).records[index]
    }

    pub(super) fn value(&mut self, file: FileId, term: Term) -> Value {
        let terms = &self.project.files[file].summary.terms;
        let known = &mut self.values[file];
        known.resize(terms.len(), None);
        let index = term.as_u32() as usize;
        if let Some(value) = known[index] {
            return value;
        } else if self.depth == MAX_DEPTH || self.floor.is_reached() {
            return Value::Unknown;
        }
        known[index] = Some(Value::Unknown);
        self.depth += 1;
        let value = self.work_out(file, terms[term]);
        self.depth -= 1;
        self.values[file][index] = Some(value);
        value
    }

    fn work_out(&mut self, file: FileId, form: Form) -> Value {
        match form {
            Form::Unknown => Value::Unknown,
            Form::Nil => Value::Nil,
            Form::Globals => self.globals(file),
            Form::Number(bits) => Value::Number(bits),
            Form::Text(text) => Value::Text(text),
            Form::Kind(kind) => Value::Kind(kind),
            Form::Table(id) => Value::Table(file, id),
            Form::Function(id) => Value::Function(file, id),
            Form::Record(index) => Value::Record((file, index)),
            Form::Typed(wanted) => self.typed(file, wanted),
            Form::Named(name) => self
                .prescribed
                .get(&name)
                .or(self.classes.get(&name))
                .map_or(Value::Unknown, |&key| Value::Record(key)),
            Form::Module(name) => self.module(file, name),
            Form::Import(module, key) => self.imported(file, module, key),
            Form::Variable(id) => self.variable_value(file, &self.summary(file).variables[id]),
            Form::Field(object, name) => {
                let object = self.value(file, object);
                self.field(object, name)
            }
            Form::Element(list) => match self.value(file, list) {
                Value::Array(element, record) => types::passed(element, record),
                _ => Value::Unknown,
            },
            Form::Result(callee, index) => self.result(file, callee, index),
            Form::Object(class) => match self.value(file, class) {
                Value::Record(record) => Value::Instance(record),
                Value::Table(file, id) => Value::Object(file, id),
                _ => Value::Unknown,
            },
            Form::Binary(op, left, right) => {
                match [left, right].map(|term| self.value(file, term).kind()) {
                    [Some(left), Some(right)] => {
                        types::arithmetic(op, left, right).unwrap_or(Value::Unknown)
                    }
                    _ => Value::Unknown,
                }
            }
            Form::Unary(op, operand) => match (op, self.value(file, operand).kind()) {
                (UnaryOp::Len, Some(TypeKind::String | TypeKind::Array)) => {
                    Value::Kind(TypeKind::Int)
                }
                (UnaryOp::Neg, Some(kind)) if is_vector(kind) => Value::Kind(kind),
                (UnaryOp::Neg | UnaryOp::BitNot, Some(kind)) if is_number(kind) => {
                    Value::Kind(TypeKind::Number)
                }
                _ => Value::Unknown,
            },
            Form::Concat(left, right) => {
                let kinds = [left, right].map(|term| self.value(file, term).kind());
                let is_text = |kind| is_number(kind) || kind == TypeKind::String;
                match self.is_guessing || kinds.into_iter().all(|kind| kind.is_some_and(is_text)) {
                    true => Value::Kind(TypeKind::String),
                    false => Value::Unknown,
                }
            }
        }
    }

    pub(super) fn variable_value(&mut self, file: FileId, variable: &summary::Variable) -> Value {
        if let Some(wanted) = variable.wanted {
            return self.typed(file, wanted);
        }
        match self.join(variable.values.iter().map(|&term| (file, term))) {
            // A boolean is a switch, which guards the code that it would break.
            Value::Kind(TypeKind::Boolean) if !self.is_guessing => Value::Unknown,
            value => value,
        }
    }

    /// What is known of a place that is given all of `terms`.
    pub(super) fn join(&mut self, terms: impl Iterator<Item = (FileId, Term)>) -> Value {
        let mut joined = Value::Nil;
        for (file, term) in terms {
            joined = match (joined, self.value(file, term)) {
                (Value::Nil, value) | (value, Value::Nil) => value,
                (Value::Unknown, value) | (value, _) if self.is_guessing => value,
                (Value::Unknown, _) | (_, Value::Unknown) => return Value::Unknown,
                (one, other) if one == other => one,
                (Value::Table(..) | Value::Constructed, Value::Table(..) | Value::Constructed) => {
                    Value::Constructed
                }
                (one, other) => match (one.kind(), other.kind()) {
                    (Some(one), Some(other)) if is_number(one) && is_number(other) => {
                        Value::Kind(TypeKind::Number)
                    }
                    (Some(one), Some(other)) if one == other => Value::Kind(one),
                    _ => return Value::Unknown,
                },
            };
        }
        joined
    }

    pub(super) fn as_record(&mut self, file: FileId, term: Term) -> Option<RecordKey> {
        match self.value(file, term) {
            Value::Record(record) => Some(record),
            _ => None,
        }
    }

    fn typed(&mut self, file: FileId, wanted: Wanted) -> Value {
        types::passed(wanted.ty, self.as_record(file, wanted.record))
    }

    /// The record, its parent, and so on, and whether they are all known.
    pub(super) fn lineage(&mut self, record: RecordKey) -> (Vec<RecordKey>, bool) {
        let mut all = vec![record];
        while let Some(&last) = all.last().filter(|_| all.len() <= MAX_ANCESTORS + 1) {
            match self.value(last.0, self.record(last).parent) {
                Value::Record(parent) => all.push(parent),
                end => return (all, end == Value::Nil),
            }
        }
        (all, false)
    }

    /// The declaration of a field, which may be inherited, and the record that has it.
    pub(super) fn declared(
        &mut self,
        record: RecordKey,
        name: Symbol,
    ) -> Option<(RecordKey, &'p summary::Field)> {
        self.fields.get(&name)?;
        self.lineage(record).0.into_iter().find_map(|owner| {
            let position = *self
                .summary(owner.0)
                .field_positions
                .get(&(owner.1, name))?;
            Some((owner, &self.record(owner).fields[position]))
        })
    }

    pub(super) fn module_file(&self, file: FileId, name: Symbol) -> Option<FileId> {
        match self.project.files[file].modules.get(&name) {
            _ if let Some(&described) = self.described.get(&name) => Some(described),
            Some(&Module::File(found)) => Some(found),
            _ => None,
        }
    }

    fn module(&mut self, file: FileId, name: Symbol) -> Value {
        let Some(found) = self.module_file(file, name) else {
            return self
                .classes
                .get(&name)
                .map_or(Value::Unknown, |&class| Value::Record(class));
        };
        match self
            .summary(found)
            .main
            .map(|main| self.returned(found, main))
        {
            Some(Value::Nil) | None => Value::Unknown,
            Some(value) => value,
        }
    }

    pub(super) fn returned(&mut self, file: FileId, function: FunctionId) -> Value {
        let returned = &self.summary(file).functions[function].returned;
        self.join(returned.iter().map(|&term| (file, term)))
    }

    fn imported(&mut self, file: FileId, module: Symbol, key: Symbol) -> Value {
        let whole = self.module(file, module);
        if let record @ Value::Record(_) = self.field(whole, key) {
            return record;
        }
        // The compiler goes by the declaration, whatever the module returns.
        let found = self.module_file(file, module).and_then(|found| {
            let variables = self.summary(found).variables.values();
            let declared = variables
                .rev()
                .find(|variable| variable.is_record && variable.name == key)?;
            Some(self.value(found, *declared.values.first()?))
        });
        found.unwrap_or(Value::Unknown)
    }

    fn result(&mut self, file: FileId, callee: Term, index: u16) -> Value {
        match self.value(file, callee) {
            Value::Record(record)
                if index == 0 && (!self.record(record).is_class || self.record(record).is_open) =>
            {
                Value::Instance(record)
            }
            Value::Global(name) if index == 0 && self.project.libraries.contains_key(&name) => {
                let kind = TypeKind::from_name(self.text(name).as_bytes());
                kind.filter(|&kind| lanes(kind).is_some())
                    .map_or(Value::Unknown, Value::Kind)
            }
            Value::Function(file, id) => {
                let function = &self.summary(file).functions[id];
                match function.results.get(usize::from(index)) {
                    _ if function.is_overloaded && !self.is_guessing => Value::Unknown,
                    Some(&wanted) => self.typed(file, wanted),
                    None if index == 0 => match self.returned(file, id) {
                        // Such a function is there to be replaced.
                        Value::Nil | Value::Kind(TypeKind::Boolean) => Value::Unknown,
                        value => value.widened(),
                    },
                    None => Value::Unknown,
                }
            }
            _ => Value::Unknown,
        }
    }

    /// The record whose instance `term` may lack, if a `?` says so.
    pub(super) fn optional_record(&mut self, file: FileId, mut term: Term) -> Option<RecordKey> {
        let summary = self.summary(file);
        for _ in 0..MAX_DEPTH {
            let (file, wanted) = match summary.terms[term] {
                Form::Variable(id) if let Some(wanted) = summary.variables[id].wanted => {
                    (file, wanted)
                }
                Form::Variable(id) => {
                    term = summary.variables[id].presence;
                    continue;
                }
                Form::Field(object, name)
                    if let Value::Instance(record) = self.value(file, object) =>
                {
                    self.declared(record, name)
                        .map(|(owner, field)| (owner.0, field.wanted))?
                }
                Form::Result(callee, index)
                    if let Value::Function(file, id) = self.value(file, callee) =>
                {
                    (
                        file,
                        *self.summary(file).functions[id]
                            .results
                            .get(usize::from(index))?,
                    )
                }
                _ => return None,
            };
            return self
                .as_record(file, wanted.record)
                .filter(|_| wanted.is_marked && !wanted.ty.is_array());
        }
        None
    }
}
