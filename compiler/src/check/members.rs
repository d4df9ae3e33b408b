//! What the stores of a whole project give to tables, records, libraries and the globals.

use super::analysis::{Analysis, RecordKey, Value};
use super::project::FileId;
use super::summary::{Store, Symbol};
use super::types::{lanes, swizzle};
use crate::spelling::{Speller, nearest};
use hashbrown::{HashMap, HashSet};
use perilune_bytecode::TypeKind;
use std::rc::Rc;

/// The stores of one name.
#[derive(Default)]
pub struct Members {
    pub by_owner: HashMap<Value, Vec<(FileId, Store)>>,
    /// The records that have a descendant with such a field or method, since that passes as them.
    pub inherited_from: HashSet<RecordKey>,
    /// Whether it is stored in a value of unknown type, which may be any table.
    pub is_untyped: bool,
    pub count: usize,
}

impl<'p> Analysis<'p> {
    pub(super) fn members(&mut self, name: Symbol) -> Rc<Members> {
        match self.members.get(&name) {
            Some(Some(known)) => return known.clone(),
            Some(None) => {
                return Rc::new(Members {
                    is_untyped: true,
                    ..Members::default()
                });
            }
            None => self.members.insert(name, None),
        };
        let (mut members, mut records) = (
            Members::default(),
            self.fields.get(&name).cloned().unwrap_or_default(),
        );
        for (file, index) in self.stores.get(&name).cloned().unwrap_or_default() {
            let store = self.summary(file).stores[index as usize];
            let owner = self.value(file, store.object);
            match owner {
                Value::Record(record) => records.push(record),
                Value::Global(global) => {
                    members.is_untyped |= !self.project.libraries.contains_key(&global)
                }
                Value::Unknown
                | Value::Kind(TypeKind::Table)
                | Value::Constructed
                | Value::Object(..) => members.is_untyped = true,
                _ => {}
            }
            members
                .by_owner
                .entry(owner)
                .or_default()
                .push((file, store));
            members.count += 1;
        }
        for record in records {
            members
                .inherited_from
                .extend(self.lineage(record).0.into_iter().skip(1));
        }
        let members = Rc::new(members);
        self.members.insert(name, Some(members.clone()));
        members
    }

    /// The library that has the methods of `value`.
    pub(super) fn library_of(&self, value: Value) -> Option<Symbol> {
        let library = match (value, value.kind()) {
            (Value::Global(name), _) => name,
            (_, Some(kind))
                if matches!(kind, TypeKind::String | TypeKind::Array) || lanes(kind).is_some() =>
            {
                self.project.symbols.find(kind.name())?
            }
            _ => return None,
        };
        self.project
            .libraries
            .contains_key(&library)
            .then_some(library)
    }

    /// Where a name is looked up for `object`, in order.
    pub(super) fn owners(&mut self, object: Value) -> Vec<Value> {
        match object {
            Value::Record(record) | Value::Instance(record) => {
                let lineage = self.lineage(record).0.into_iter();
                let is_extended = self.is_guessing && object == Value::Instance(record);
                let extras = lineage.clone().map(Value::Instance).filter(|_| is_extended);
                lineage.map(Value::Record).chain(extras).collect()
            }
            Value::Object(file, id) => vec![object, Value::Table(file, id)],
            _ if let Some(library) = self.library_of(object) => {
                let class = self
                    .classes
                    .get(&library)
                    .map(|&class| Value::Record(class));
                [Value::Global(library)].into_iter().chain(class).collect()
            }
            Value::Globals(realm) => {
                let manual = self
                    .project
                    .symbols
                    .find("_G")
                    .and_then(|name| self.classes.get(&name));
                let common = realm.map(|_| Value::Globals(None));
                [object]
                    .into_iter()
                    .chain(common)
                    .chain(manual.map(|&it| Value::Record(it)))
                    .collect()
            }
            Value::Table(..) | Value::Global(_) => vec![object],
            _ => Vec::new(),
        }
    }

    /// The first of the [owners](Self::owners) of `object` that has a field or is given a value of this name.
    pub(super) fn owner_of(&mut self, object: Value, name: Symbol) -> Option<Value> {
        let members = self.members(name);
        self.owners(object)
            .into_iter()
            .find(|&owner| self.has_own(owner, name, &members))
    }

    pub(super) fn has_own(&self, owner: Value, name: Symbol, members: &Members) -> bool {
        members.by_owner.contains_key(&owner)
            || matches!(owner, Value::Record((file, index)) if self.summary(file).field_positions.contains_key(&(index, name)))
    }

    /// Whether the VM or the engine provides it.
    pub(super) fn is_built_in(&self, object: Value, name: Symbol) -> bool {
        match self.library_of(object) {
            Some(library) => self.project.libraries[&library].contains(&name),
            None => {
                matches!(object, Value::Globals(_))
                    && (self.project.globals.contains(&name) || self.prescribed.contains_key(&name))
            }
        }
    }

    /// `object.name`
    pub(super) fn field(&mut self, object: Value, name: Symbol) -> Value {
        let text = self.text(name);
        match (object, object.kind().and_then(lanes)) {
            (Value::Unknown | Value::Nil, _) => return Value::Unknown,
            (Value::Globals(_), _) if text == "_G" => return object,
            (Value::Globals(_), _) if let Some(&record) = self.prescribed.get(&name) => {
                return Value::Record(record);
            }
            (Value::Globals(_), _)
                if self.is_built_in(object, name) && self.project.libraries.contains_key(&name) =>
            {
                return Value::Global(name);
            }
            (Value::Instance(record), _)
                if let Some((owner, field)) = self.declared(record, name) =>
            {
                return self.value(owner.0, field.value);
            }
            (_, Some(lanes)) if lanes.contains(&text) => return Value::Kind(TypeKind::Float),
            (Value::Object(..), _) if !self.is_guessing => return Value::Unknown,
            _ => {}
        }
        let unknown = if matches!(object, Value::Globals(_)) {
            Value::Global(name)
        } else {
            Value::Unknown
        };
        let (members, Some(owner)) = (self.members(name), self.owner_of(object, name)) else {
            return object
                .kind()
                .and_then(|kind| swizzle(kind, text))
                .map_or(unknown, Value::Kind);
        };
        let value = match (members.by_owner.get(&owner), owner) {
            (Some(stores), _) => self.join(stores.iter().map(|(file, store)| (*file, store.value))),
            (None, Value::Record(class)) if self.record(class).is_class => {
                return self
                    .declared(class, name)
                    .map_or(unknown, |(_, field)| self.value(class.0, field.value));
            }
            _ => unknown,
        };
        match (value, object) {
            (Value::Unknown | Value::Nil, _) => unknown,
            _ if self.is_guessing => value,
            (_, Value::Instance(record)) if members.inherited_from.contains(&record) => unknown,
            _ if self.is_built_in(object, name) && !matches!(object, Value::Globals(_)) => unknown,
            (Value::Function(..) | Value::Record(_), _) => value,
            // A store of unknown type can't be to the globals, which are named.
            (Value::Table(..) | Value::Instance(_), Value::Globals(_)) => value,
            // The engine may set a global, and a boolean is a switch.
            (Value::Kind(TypeKind::Boolean), _) | (_, Value::Globals(_)) => unknown,
            _ if members.is_untyped => unknown,
            (Value::Table(..) | Value::Instance(_), _) => value,
            _ if members.count == 1 => value.widened(),
            _ => unknown,
        }
    }

    /// The names that `owner` itself has.
    pub(super) fn names_of(&mut self, owner: Value) -> Vec<Symbol> {
        if self.names_by_owner.is_none() {
            let mut names: Vec<_> = self.stores.keys().copied().collect();
            names.sort_unstable();
            let mut all = HashMap::<_, Vec<_>>::new();
            for name in names {
                for &owner in self.members(name).by_owner.keys() {
                    all.entry(owner).or_default().push(name);
                }
            }
            self.names_by_owner = Some(all);
        }
        let mut names = self
            .names_by_owner
            .as_ref()
            .and_then(|all| all.get(&owner).cloned())
            .unwrap_or_default();
        match owner {
            Value::Record(record) => {
                names.extend(self.record(record).fields.iter().map(|field| field.name))
            }
            Value::Global(library) => {
                names.extend(self.project.libraries.get(&library).into_iter().flatten())
            }
            Value::Globals(None) => {
                names.extend(self.project.globals.iter().chain(self.prescribed.keys()))
            }
            _ => {}
        }
        names
    }

    /// The member of `object` that `name` was probably meant to be.
    pub(super) fn nearest_member(&mut self, object: Value, name: &str) -> Option<&'p str> {
        let mut near = object.kind().and_then(lanes).unwrap_or_default().to_vec();
        for owner in self.owners(object) {
            if !self.spellers.contains_key(&owner) {
                let names = self.names_of(owner).into_iter().map(|name| self.text(name));
                self.spellers.insert(owner, Speller::new(names));
            }
            near.extend(self.spellers[&owner].nearest(name));
        }
        nearest(name, near)
    }

    /// Whether some file stores it, or has it as a string.
    pub(super) fn is_key(&mut self, name: Symbol) -> bool {
        self.stores.contains_key(&name) || self.is_text(name)
    }

    pub(super) fn is_text(&mut self, name: Symbol) -> bool {
        let summaries = self.project.files.values().map(|file| &file.summary);
        let texts = self
            .texts
            .get_or_insert_with(|| summaries.flat_map(|it| &it.texts).copied().collect());
        texts.contains(&name)
    }

    /// Whether a table may have a metatable, or keys that no store names.
    pub(super) fn is_open(&mut self, table: Value) -> bool {
        if self.opened.is_none() {
            let mut opened = HashSet::new();
            for (id, file) in self.project.files.iter() {
                let summary = &file.summary;
                // What is one of several values of a variable or a function loses its identity there.
                let variables = summary.variables.values().map(|variable| &variable.values);
                let shared = variables.chain(
                    summary
                        .functions
                        .values()
                        .map(|function| &function.returned),
                );
                let mut terms: Vec<_> = shared
                    .filter(|values| values.len() > 1)
                    .flatten()
                    .chain(&summary.opened)
                    .copied()
                    .collect();
                terms.sort_unstable();
                opened.extend(terms.into_iter().map(|term| self.value(id, term)));
            }
            self.opened = Some(opened);
        }
        self.opened
            .as_ref()
            .is_some_and(|opened| opened.contains(&table))
    }
}
