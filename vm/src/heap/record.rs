//! Records: tables whose first slots are declared, typed fields.
//!
//! A record is a table, the metatable of its instances, and its class holds the declaration. What
//! makes a table an instance is its layout, which descends from the record's own. So changing a
//! metatable neither makes nor unmakes an instance, and a slot that is known once stays right.

use std::cell::Cell;

use super::{Event, Marker, Spelling};
use crate::heap::{Heap, Layouts};
use crate::object::{
    Allocator, ClassId, Gc, HeapVec, LayoutId, Native, OutOfMemory, Packed, Place, Str, Table,
    ValueType,
};

/// What a field holds when an instance is made without it.
#[derive(Clone, Copy)]
pub enum Initial {
    Zero,
    Value(Packed),
    /// The result of this function.
    Computed(Packed),
}

#[derive(Clone, Copy)]
pub struct Field {
    pub name: Gc<Str>,
    pub ty: ValueType,
    pub initial: Initial,
    pub is_transient: bool,
    /// How many ancestors the record has that gave it a new default, or else 0.
    pub overridden_at: u8,
}

impl Field {
    /// A descendant's copy of a field, once the record that has so many `ancestors` has made it `new`.
    pub fn inheriting(self, new: Field, ancestors: usize) -> Field {
        let is_kept = usize::from(self.overridden_at) > ancestors && self.ty == new.ty;
        let Field {
            initial,
            overridden_at,
            ..
        } = if is_kept { self } else { new };
        Field {
            initial,
            overridden_at,
            ..new
        }
    }
}

pub struct Declaration {
    pub name: Gc<Str>,
    pub parent: Option<Gc<Table>>,
    /// In slot order, the parent's first.
    pub fields: HeapVec<Field>,
    pub layout: LayoutId,
    /// Whether it is declared so that instances can gain no other key. That holds for its children too.
    pub is_sealed: bool,
    /// The parent last.
    pub ancestors: HeapVec<Gc<Table>>,
    /// For each event, once it is known, the ancestor that gives the metamethod, if any does.
    pub givers: [Cell<Option<Option<u8>>>; Event::NAMES.len()],
    /// The ancestors of all its descendants, counted as those were declared.
    pub descent: Cell<usize>,
    /// If it stands for the host's types of its name: the class and the index of each.
    pub host_types: HeapVec<(ClassId, u32)>,
    source: StoredSource,
}

/// Where a record was declared, which tells it from others of its name. For the host's it is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordSource {
    pub mod_name: Option<std::sync::Arc<str>>,
    /// The end of the chunk's name.
    pub file: Box<[u8]>,
    /// The function and instruction.
    pub position: (u32, usize),
}

/// A [`RecordSource`] in the VM's own memory.
struct StoredSource {
    mod_name: Option<HeapVec<u8>>,
    file: HeapVec<u8>,
    position: (u32, usize),
}

impl StoredSource {
    fn new(source: &RecordSource, allocator: &Allocator) -> StoredSource {
        let text = |bytes: &[u8]| {
            let mut text = HeapVec::new_in(allocator.uncounted());
            text.extend_from_slice(bytes);
            text
        };
        StoredSource {
            mod_name: source.mod_name.as_ref().map(|name| text(name.as_bytes())),
            file: text(&source.file),
            position: source.position,
        }
    }
}

impl Declaration {
    pub fn source(&self) -> RecordSource {
        let StoredSource {
            mod_name,
            file,
            position,
        } = &self.source;
        RecordSource {
            mod_name: mod_name
                .as_ref()
                .map(|name| String::from_utf8_lossy(name).into()),
            file: file[..].into(),
            position: *position,
        }
    }

    pub fn set_source(&mut self, source: &RecordSource) {
        self.source = StoredSource::new(source, self.fields.allocator());
    }

    pub fn trace(&self, marker: &mut Marker, layouts: &Layouts) {
        marker.shade_object(self.name);
        marker.shade_layout(layouts, self.layout);
        let field_records = self.fields.iter().filter_map(|field| field.ty.record);
        field_records
            .chain(self.parent)
            .for_each(|record| marker.shade_object(record));
        for field in &self.fields {
            if let Initial::Value(value) | Initial::Computed(value) = field.initial {
                marker.shade(value);
            }
        }
    }
}

impl Heap {
    #[inline(always)]
    pub fn declaration(&self, record: Gc<Table>) -> Option<&Declaration> {
        self.indexes.classes.declaration(record.own_class())
    }

    pub fn is_record(&self, table: Gc<Table>) -> bool {
        self.declaration(table).is_some()
    }

    /// "?" for a record that has been named but not yet declared, unless it is a stand-in.
    pub fn record_name(&self, record: Gc<Table>) -> &[u8] {
        match self.declaration(record) {
            Some(declaration) => declaration.name.bytes(),
            None => self
                .indexes
                .classes
                .metatable(record.class.get())
                .and_then(|metatable| {
                    self.get_name(metatable, self.event_names[Event::Name as usize])
                        .as_str()
                })
                .map_or(b"?", |name| name.bytes()),
        }
    }

    /// Whether the table is an instance that can gain no key besides its fields.
    pub fn is_sealed(&self, table: Gc<Table>) -> bool {
        let mut lineage = self.lineage(self.record_of(table.into()));
        lineage.any(|record| self.declaration(record).is_some_and(|it| it.is_sealed))
    }

    /// The record that a value is an instance of.
    #[inline(always)]
    pub fn record_of(&self, value: Packed) -> Option<Gc<Table>> {
        self.layouts.record(value.as_table()?.layout())
    }

    /// A record and its ancestors.
    #[inline(always)]
    pub fn lineage(&self, record: Option<Gc<Table>>) -> impl Iterator<Item = Gc<Table>> {
        std::iter::successors(record, |&record| self.declaration(record)?.parent)
    }

    /// Whether the value is an instance of the record, or of one descended from it.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub fn is_instance(&self, value: Packed, record: Gc<Table>) -> bool {
        match self.record_of(value) {
            Some(own) => own == record || self.descends(own, record),
            None => self.is_of_host_type(value, record),
        }
    }

    #[inline(always)]
    fn descends(&self, record: Gc<Table>, ancestor: Gc<Table>) -> bool {
        let (Some(record), Some(declared)) = (self.declaration(record), self.declaration(ancestor))
        else {
            return false;
        };
        record.ancestors.get(declared.ancestors.len()) == Some(&ancestor)
    }

    #[inline(always)]
    fn is_of_host_type(&self, value: Packed, record: Gc<Table>) -> bool {
        let class = value.as_userdata().map(|userdata| userdata.class.get());
        let index = value.as_opaque().map(|(_, index)| index);
        let is_its = |own: &(ClassId, u32)| Some(own.0) == class || Some(own.1) == index;
        self.declaration(record)
            .is_some_and(|it| it.host_types.iter().any(is_its))
    }

    pub fn add_host_type(
        &mut self,
        record: Gc<Table>,
        class: ClassId,
        index: u32,
    ) -> Result<(), OutOfMemory> {
        let declaration = self.indexes.classes.declaration_mut(record.own_class());
        declaration.map_or(Ok(()), |it| {
            crate::object::try_push(&mut it.host_types, (class, index))
        })
    }

    /// The declared field that a key names.
    pub fn declared_field(&self, table: Gc<Table>, key: Packed) -> Option<&Field> {
        let declaration = self.declaration(self.record_of(table.into())?)?;
        declaration
            .fields
            .get(self.layouts.slot(table.layout(), key.as_str()?)?)
    }

    /// The value as the table would store it, unless the key is a field of another type, or is new
    /// to a sealed instance.
    #[inline(always)]
    pub fn admit_field(&self, table: Gc<Table>, key: Packed, value: Packed) -> Option<Packed> {
        if table.is_instance() {
            self.admit_declared(table, key, value)
        } else {
            Some(value)
        }
    }

    #[inline(never)]
    fn admit_declared(&self, table: Gc<Table>, key: Packed, value: Packed) -> Option<Packed> {
        match self.declared_field(table, key) {
            Some(field) => self.admit(field.ty, value),
            // A reload can seal a record whose instances have other keys already.
            None if self.is_sealed(table) && !value.is_nil() && self.get(table, key).is_nil() => {
                None
            }
            None => Some(value),
        }
    }

    /// An instance whose fields are all nil.
    pub fn new_instance(&mut self, record: Gc<Table>) -> Result<Gc<Table>, OutOfMemory> {
        let layout = self
            .declaration(record)
            .map_or(LayoutId::EMPTY, |declaration| declaration.layout);
        let instance = self.new_table(layout, 0, 0)?;
        instance.set_instance();
        Ok(instance)
    }

    /// A table with the same keys in the same places, and no metatable.
    pub fn clone_table(&mut self, table: Gc<Table>) -> Result<Gc<Table>, OutOfMemory> {
        let layout = self
            .layouts
            .duplicate(table.layout(), self.pages.new_mark)?;
        let copy = self.new_table(layout, 0, table.items().len())?;
        self.reshape_list(copy, table.items().len(), table.span())?;
        copy.expect_length(table.length());
        copy.slots()
            .iter()
            .zip(table.slots())
            .for_each(|(to, from)| to.set(from.get()));
        Place::copy(copy.items(), table.items());
        if let Some(hash) = table.hash().map(|hash| hash.borrow()) {
            let mut entries = copy.ensure_hash(self.allocator())?.borrow_mut();
            entries.rebuild(hash.live_count(), self.seed)?;
            hash.live_entries()
                .for_each(|entry| entries.insert(entry.key, entry.value.get(), self.seed));
        }
        if let Some(record) = self.record_of(table.into()) {
            copy.set_instance();
            let field_count = self
                .declaration(record)
                .map_or(0, |declaration| declaration.fields.len());
            for (index, slot) in copy.slots().iter().enumerate().take(field_count) {
                let is_array_field = self
                    .declaration(record)
                    .is_some_and(|declaration| declaration.fields[index].ty.ty.is_array());
                if let Some(array) = slot.get().as_array().filter(|_| is_array_field) {
                    slot.set(self.clone_array(array)?.into());
                }
            }
        }
        Ok(copy)
    }
}

impl Heap {
    /// An empty table for the record `name`, and the metatable by which each use of it calls `refuse`.
    pub fn new_stand_in(
        &mut self,
        name: Gc<Str>,
        refuse: &'static Native,
    ) -> Result<(Gc<Table>, ClassId), OutOfMemory> {
        let metatable = self.new_table(LayoutId::EMPTY, 4, 0)?;
        for event in [Event::Name, Event::Call, Event::Index, Event::NewIndex] {
            let value = if event == Event::Name {
                name.into()
            } else {
                Packed::native(refuse)
            };
            self.set(
                metatable,
                self.event_names[event as usize].into(),
                value,
                Spelling::Name,
            )?;
        }
        Ok((
            self.new_table(LayoutId::EMPTY, 0, 0)?,
            self.indexes.classes.define(metatable)?,
        ))
    }

    pub fn set_sealed(&mut self, record: Gc<Table>, is_sealed: bool) {
        if let Some(declaration) = self.indexes.classes.declaration_mut(record.own_class()) {
            declaration.is_sealed = is_sealed;
        }
    }

    /// Makes `record` a record, and gives the metatable that it is to have.
    pub fn declare(
        &mut self,
        record: Gc<Table>,
        name: Gc<Str>,
        parent: Option<Gc<Table>>,
        fields: &[Field],
        construct: &'static Native,
    ) -> Result<ClassId, OutOfMemory> {
        let [call, index] =
            [Event::Call, Event::Index].map(|event| Packed::from(self.event_names[event as usize]));
        let metatable = self.new_table(LayoutId::EMPTY, 2, 0)?;
        self.set(metatable, call, Packed::native(construct), Spelling::Name)?;
        self.set(
            metatable,
            index,
            parent.map_or(Packed::NIL, Packed::from),
            Spelling::Name,
        )?;
        self.set(record, index, record.into(), Spelling::Name)?;
        let meta_class = self.indexes.classes.define(metatable)?;
        self.add_declaration(record, name, parent, fields)
            .map(|()| meta_class)
    }

    /// Makes a table a record, and leaves its contents and its metatable to the caller.
    pub fn add_declaration(
        &mut self,
        record: Gc<Table>,
        name: Gc<Str>,
        parent: Option<Gc<Table>>,
        fields: &[Field],
    ) -> Result<(), OutOfMemory> {
        self.before_change(record);
        let class = self.indexes.classes.define(record)?;
        self.before_mode_change(record);
        let names: Vec<_> = fields.iter().map(|field| field.name).collect();
        let layout = self
            .layouts
            .for_record(&names, record, self.pages.new_mark)?;
        let inherited = parent
            .and_then(|parent| self.declaration(parent))
            .map_or(&[][..], |parent| &parent.ancestors);
        let mut ancestors = self
            .allocator()
            .vec(inherited.len() + usize::from(parent.is_some()))?;
        ancestors.extend(inherited.iter().copied().chain(parent));
        let mut declaration = Declaration {
            name,
            parent,
            fields: self.allocator().vec(fields.len())?,
            layout,
            is_sealed: false,
            source: StoredSource::new(&RecordSource::default(), self.allocator()),
            ancestors,
            givers: Default::default(),
            descent: Cell::new(0),
            host_types: self.allocator().vec(0)?,
        };
        let depth = declaration.ancestors.len();
        for ancestor in declaration
            .ancestors
            .iter()
            .filter_map(|&ancestor| self.declaration(ancestor))
        {
            ancestor
                .descent
                .update(|descent| descent.saturating_add(depth));
        }
        declaration.fields.extend_from_slice(fields);
        if self.marker.is_marking() {
            declaration.trace(&mut self.marker, &self.layouts);
        }
        self.indexes.classes.declare(class, declaration);
        Ok(())
    }
}
