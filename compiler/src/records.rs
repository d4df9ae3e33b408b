//! What the compiler knows of records: their fields and slots, wherever they were declared.
//!
//! A record keeps only its own fields, so a child costs no more than its declaration.

use crate::literal::Literal;
use crate::resolve::Binding;
use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::HashMap;
use perilune_bytecode::{FieldDefault, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RecordId(u32);
entity_impl!(RecordId);

/// A record as a chunk names it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct NamedRecord {
    pub id: RecordId,
    /// The local that holds it; `None` if it is prescribed.
    pub binding: Option<Binding>,
}

/// A type as a chunk writes it.
#[derive(Clone, Copy)]
pub struct Annotation {
    pub ty: Type,
    pub record: Option<NamedRecord>,
}

#[derive(Clone, Copy)]
pub struct Field {
    pub name: Literal,
    pub ty: Type,
    pub record: Option<RecordId>,
    pub default: FieldDefault,
    pub is_transient: bool,
}

pub struct Record {
    pub name: Literal,
    pub parent: Option<RecordId>,
    pub own_fields: Vec<Field>,
    /// The inherited fields that it gives new defaults.
    pub overrides: Vec<Field>,
    /// Whether it is marked so itself.
    pub is_sealed: bool,
    /// Whether its declaration has been read to the end.
    pub is_complete: bool,
    /// The slot of its first own field.
    first_slot: usize,
}

impl Record {
    /// All that its declaration lists.
    pub fn declared_fields(&self) -> impl Iterator<Item = &Field> {
        self.own_fields.iter().chain(&self.overrides)
    }
}

#[derive(Default)]
pub struct Records {
    all: PrimaryMap<RecordId, Record>,
    /// The position of each name among its record's own fields.
    positions: HashMap<(RecordId, Literal), usize>,
    /// The prescribed records by name, as far as the chunk has a use for them.
    prescribed: HashMap<Literal, RecordId>,
}

impl std::ops::Index<RecordId> for Records {
    type Output = Record;

    fn index(&self, id: RecordId) -> &Record {
        &self.all[id]
    }
}

impl Records {
    pub fn add(&mut self, name: Literal) -> RecordId {
        self.all.push(Record {
            name,
            parent: None,
            own_fields: Vec::new(),
            overrides: Vec::new(),
            is_sealed: false,
            is_complete: false,
            first_slot: 0,
        })
    }

    pub fn mark_prescribed(&mut self, id: RecordId) {
        self.prescribed.insert(self.all[id].name, id);
    }

    pub fn prescribed(&self, name: Literal) -> Option<RecordId> {
        self.prescribed.get(&name).copied()
    }

    pub fn all(&self) -> impl Iterator<Item = (RecordId, &Record)> {
        self.all.iter()
    }

    /// `parent` is complete.
    pub fn inherit(&mut self, id: RecordId, parent: RecordId) {
        self.all[id].first_slot = self.field_count(parent);
        self.all[id].parent = Some(parent);
    }

    pub fn add_field(&mut self, id: RecordId, field: Field) {
        let fields = &mut self.all[id].own_fields;
        self.positions.insert((id, field.name), fields.len());
        fields.push(field);
    }

    pub fn add_override(&mut self, id: RecordId, field: Field) {
        self.all[id].overrides.push(field);
    }

    pub fn seal(&mut self, id: RecordId) {
        self.all[id].is_sealed = true;
    }

    pub fn complete(&mut self, id: RecordId) {
        self.all[id].is_complete = true;
    }

    pub fn field_count(&self, id: RecordId) -> usize {
        self[id].first_slot + self[id].own_fields.len()
    }

    /// The record, its parent, and so on.
    pub fn lineage(&self, id: RecordId) -> impl Iterator<Item = RecordId> {
        std::iter::successors(Some(id), |&id| self[id].parent)
    }

    /// The slot and declaration of a field, which may be inherited.
    pub fn find(&self, id: RecordId, name: Literal) -> Option<(u16, &Field)> {
        self.lineage(id).find_map(|id| {
            let position = *self.positions.get(&(id, name))?;
            Some((
                (self[id].first_slot + position) as u16,
                &self[id].own_fields[position],
            ))
        })
    }

    /// Every field, in slot order.
    pub fn fields(&self, id: RecordId) -> impl Iterator<Item = &Field> {
        let lineage: Vec<_> = self.lineage(id).collect();
        lineage
            .into_iter()
            .rev()
            .flat_map(|id| &self[id].own_fields)
    }
}

/// Whether a name promises to hold a flag, as `bAlive` does.
pub fn is_flag(name: &[u8]) -> bool {
    matches!(name, [b'b', b'A'..=b'Z', ..])
}
