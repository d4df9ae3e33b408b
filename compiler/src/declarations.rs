//! The records of one file in a form that any chunk can take them from: a layouts file, or a module
//! that is imported. A chunk takes only those that it can reach, so a big file costs it little.

use crate::cost;
use crate::imports::{Export, Sources};
use crate::limits::{MAX_ANCESTORS, MAX_FIELDS};
use crate::literal::{Literal, Literals};
use crate::records::{self, RecordId, Records};
use bumpalo::Bump;
use hashbrown::HashMap;
use perilune_bytecode::{FieldDefault, Type};
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct Declarations {
    records: Vec<Declared>,
    /// What other files may name.
    exports: HashMap<Box<[u8]>, Link>,
    /// About how much memory all this takes.
    pub footprint: usize,
}

#[derive(Clone, Debug)]
struct Declared {
    name: Box<[u8]>,
    parent: Option<Link>,
    is_sealed: bool,
    /// If the parent is imported, they include those that only get a new default.
    fields: Vec<(Box<[u8]>, Type, Option<Link>)>,
}

/// A record as a file names it.
#[derive(Clone, Debug)]
pub enum Link {
    /// By its position in this file.
    Own(usize),
    Prescribed(Origin),
    Imported(Export),
}

/// A record by its file and its position there.
#[derive(Clone, Debug)]
pub struct Origin(Arc<Declarations>, usize);

impl Link {
    /// The record, unless `file` only imports it.
    pub fn from(&self, file: &Arc<Declarations>) -> Result<Origin, &Export> {
        match self {
            Self::Own(position) => Ok(Origin(file.clone(), *position)),
            Self::Prescribed(origin) => Ok(origin.clone()),
            Self::Imported(export) => Err(export),
        }
    }
}

impl Declarations {
    pub fn add_empty(&mut self, name: &[u8]) {
        self.exports
            .insert(name.into(), Link::Own(self.records.len()));
        self.records.push(Declared {
            name: name.into(),
            parent: None,
            is_sealed: false,
            fields: Vec::new(),
        });
    }

    pub fn export(&self, name: &[u8]) -> Option<&Link> {
        self.exports.get(name)
    }

    pub fn exported_names(&self) -> impl Iterator<Item = &[u8]> {
        self.exports.keys().map(|name| &name[..])
    }
}

/// The records that a chunk knows: its own, and those that it has taken from other files.
#[derive(Default)]
pub struct Known {
    pub records: Records,
    /// By the address of the file, which `origins` keeps alive.
    taken: HashMap<(usize, usize), RecordId>,
    origins: HashMap<RecordId, Origin>,
    /// In an outline, where each imported record is from. Nothing else is known of those.
    imported: HashMap<RecordId, Export>,
}

impl Known {
    pub fn add_imported(&mut self, name: Literal, module: &[u8], key: &[u8]) -> RecordId {
        let id = self.records.add(name);
        self.records.complete(id);
        self.imported.insert(id, (module.into(), key.into()));
        id
    }

    /// Has the modules that an outline imports looked for in the mod `owner`.
    pub fn qualify_imports(&mut self, owner: &str) {
        for (module, _) in self.imported.values_mut() {
            *module = [owner.as_bytes(), b":", module].concat().into();
        }
    }

    /// Takes a record, with its ancestors and every record that its fields lead to.
    pub fn take<'a>(
        &mut self,
        origin: Origin,
        arena: &'a Bump,
        literals: &mut Literals<'a>,
        sources: &mut Sources,
    ) -> Result<RecordId, String> {
        let mut intern = |name: &[u8]| literals.add_copy(name, arena);
        let mut waiting = Vec::new();
        let root = self.id_of(origin, &mut intern, &mut waiting, sources);
        while let Some(id) = waiting.pop() {
            // The record, and its ancestors as far as one that is complete.
            let mut lineage = vec![id];
            while let Some(&last) = lineage
                .last()
                .filter(|&&last| !self.records[last].is_complete)
                && let Origin(file, position) = self.origins[&last].clone()
                && let Some(parent) = &file.records[position].parent
            {
                let parent = self.id_of(
                    sources.follow(parent, &file)?,
                    &mut intern,
                    &mut waiting,
                    sources,
                );
                if lineage.contains(&parent) {
                    return Err(file.records[position].complaint("is its own ancestor"));
                } else if lineage.len() + self.records.lineage(parent).count() > MAX_ANCESTORS + 1 {
                    return Err(file.records[position].complaint("has too many ancestors"));
                }
                lineage.push(parent);
            }
            for (index, &id) in lineage.iter().enumerate().rev() {
                if !self.records[id].is_complete {
                    let parent = lineage.get(index + 1).copied();
                    self.fill(id, parent, &mut intern, &mut waiting, sources)?;
                }
            }
        }
        Ok(root)
    }

    /// Gives a record its fields. `parent` is complete.
    fn fill(
        &mut self,
        id: RecordId,
        parent: Option<RecordId>,
        intern: &mut impl FnMut(&[u8]) -> Literal,
        waiting: &mut Vec<RecordId>,
        sources: &mut Sources,
    ) -> Result<(), String> {
        let Origin(file, position) = self.origins[&id].clone();
        let declared = &file.records[position];
        sources
            .options
            .afford(declared.cost())
            .map_err(|fault| String::from_utf8_lossy(&fault.text).into_owned())?;
        if let Some(parent) = parent {
            self.records.inherit(id, parent);
        }
        if declared.is_sealed {
            self.records.seal(id);
        }
        for &(ref name, ty, ref link) in &declared.fields {
            let name = intern(name);
            if self.records.find(id, name).is_some() {
                continue;
            } else if self.records.field_count(id) == MAX_FIELDS {
                return Err(declared.complaint("has too many fields"));
            }
            let origin = link
                .as_ref()
                .map(|link| sources.follow(link, &file))
                .transpose()?;
            let field = records::Field {
                record: origin.map(|it| self.id_of(it, intern, waiting, sources)),
                name,
                ty,
                default: FieldDefault::None,
                is_transient: false,
            };
            self.records.add_field(id, field);
        }
        self.records.complete(id);
        Ok(())
    }

    /// A record that is new to the chunk has no fields yet, and joins those `waiting` for them.
    fn id_of(
        &mut self,
        origin: Origin,
        intern: &mut impl FnMut(&[u8]) -> Literal,
        waiting: &mut Vec<RecordId>,
        sources: &Sources,
    ) -> RecordId {
        let Origin(file, position) = &origin;
        let key = (Arc::as_ptr(file).addr(), *position);
        if let Some(&id) = self.taken.get(&key) {
            return id;
        }
        let id = self.records.add(intern(&file.records[*position].name));
        if sources.options.layouts.is(file) {
            self.records.mark_prescribed(id);
        }
        self.taken.insert(key, id);
        self.origins.insert(id, origin);
        waiting.push(id);
        id
    }

    /// The chunk's own records, for other files. Of `exports` with one name, the last counts.
    pub fn declare(
        &self,
        exports: impl IntoIterator<Item = (Literal, RecordId)>,
        literals: &Literals,
    ) -> Declarations {
        let text = |name| Box::from(literals.string(name).unwrap_or_default());
        let own = || {
            self.records
                .all()
                .filter(|(id, _)| !self.origins.contains_key(id) && !self.imported.contains_key(id))
        };
        let positions: HashMap<_, _> = own().map(|(id, _)| id).zip(0..).collect();
        let link = |id: RecordId| match (self.origins.get(&id), self.imported.get(&id)) {
            (Some(origin), _) => Link::Prescribed(origin.clone()),
            (_, Some(export)) => Link::Imported(export.clone()),
            _ => Link::Own(positions[&id]),
        };
        let field = |field: &records::Field| (text(field.name), field.ty, field.record.map(link));
        let records = own().map(|(_, record)| Declared {
            name: text(record.name),
            parent: record.parent.map(link),
            is_sealed: record.is_sealed,
            fields: record.own_fields.iter().map(field).collect(),
        });
        let records: Vec<_> = records.collect();
        let exports = exports.into_iter();
        Declarations {
            footprint: records.iter().map(Declared::cost).sum(),
            records,
            exports: exports.map(|(name, id)| (text(name), link(id))).collect(),
        }
    }
}

impl Declared {
    fn complaint(&self, text: &str) -> String {
        format!("record '{}' {text}", String::from_utf8_lossy(&self.name))
    }

    fn cost(&self) -> usize {
        let names = self.fields.iter().map(|field| &field.0).chain([&self.name]);
        names.map(|name| cost::DECLARATION + name.len()).sum()
    }
}
