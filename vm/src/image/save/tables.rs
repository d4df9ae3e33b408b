//! Writing tables, their layouts, and the declarations of records.

use super::{LAYOUT, Source, Writer};
use crate::heap::Initial;
use crate::image::wire::{self, Item, Kind};
use crate::object::{Gc, LayoutId, Packed, Table};

const NO_NODE: u32 = 0;

impl Writer<'_> {
    pub(super) fn table(&mut self, table: Gc<Table>) -> Kind {
        let (state, heap) = (self.state, &self.state.heap);
        let declaration = heap.declaration(table);
        // Only metatables and records are the host's.
        if table.is_observed() && self.names.contains_key(&Packed::from(table).to_bits()) {
            return self.named(table.into());
        }
        let is_prescribed =
            declaration.is_some_and(|it| heap.get_name(state.prescribed, it.name) == table.into());
        self.optional(state.metatable(table.into()));
        self.put(Item::Count(
            wire::READ_ONLY * u64::from(table.is_read_only())
                + wire::PRESCRIBED * u64::from(is_prescribed),
        ));
        match declaration {
            Some(_) => self.own_node(Source::Declaration(table)),
            None => self.put(Item::Nil),
        }
        if self.is_image() && table != state.registry {
            self.parts(table);
            Kind::Table
        } else {
            self.pairs(table);
            Kind::Pairs
        }
    }

    /// The keys and values in the order of `pairs`, wherever the table keeps them.
    fn pairs(&mut self, table: Gc<Table>) {
        let (heap, is_registry) = (&self.state.heap, table == self.state.registry);
        self.optional(heap.record_of(table.into()));
        self.count(table.peek_length());
        for (item, key) in table
            .items()
            .iter()
            .zip(1..)
            .filter(|(item, _)| !item.get().is_nil())
        {
            self.put(Item::Int(key));
            self.value(item.get());
        }
        let (catalog, layout) = (self.catalog, table.layout().0 as usize);
        let is_left_out = |key: Packed| {
            is_registry
                && key
                    .as_str()
                    .is_some_and(|key| catalog.is_local(key.bytes()))
        };
        let names = heap.layouts.names(table.layout());
        if self.slot_names.len() <= layout {
            self.slot_names.resize(layout + 1, Vec::new());
        }
        self.slot_names[layout].resize(names.len(), NO_NODE);
        for (slot, (&name, place)) in names.iter().zip(table.slots()).enumerate() {
            if !place.get().is_nil() && !is_left_out(name.into()) {
                if self.slot_names[layout][slot] == NO_NODE {
                    self.slot_names[layout][slot] = self.id_of_string(name);
                }
                self.put(Item::Node(self.slot_names[layout][slot]));
                self.value(place.get());
            }
        }
        for hash in table.hash().map(|hash| hash.borrow()).iter() {
            for entry in hash.live_entries().filter(|entry| !is_left_out(entry.key)) {
                self.value(entry.key);
                self.value(entry.value.get());
            }
        }
    }

    /// All that decides where later keys go, and so the order of `pairs` and the length.
    fn parts(&mut self, table: Gc<Table>) {
        let (heap, layout) = (&self.state.heap, table.layout());
        let layout_node = (layout != LayoutId::EMPTY)
            .then(|| self.id_of([layout.0.into(), LAYOUT], Source::Layout(layout)));
        self.put(layout_node.map_or(Item::Nil, Item::Node));
        self.count(table.peek_length());
        self.hidden(table.span() as u64);
        self.hidden(table.border() as u64);
        self.count(table.items().len());
        let slots = &table.slots()[..heap.layouts.names(layout).len()];
        table
            .items()
            .iter()
            .chain(slots)
            .for_each(|place| self.value(place.get()));
        let Some(hash) = table.hash() else { return };
        // A census removes its dead keys at times that the image has.
        if !heap.is_deterministic() {
            hash.borrow_mut().remove_condemned(0..usize::MAX);
        }
        let hash = hash.borrow();
        hash.shape()
            .to_numbers()
            .into_iter()
            .for_each(|number| self.hidden(number.into()));
        self.count(hash.entries().len());
        for (position, entry) in hash.entries().iter().enumerate() {
            // The object of a removed key may be gone, unless the collector has kept it as a value.
            let is_kept = || {
                heap.is_deterministic()
                    && matches!(
                        entry.key.type_name(),
                        "string" | "quat" | "mat3" | "mat4" | "ref"
                    )
            };
            let is_plain = entry.key.as_object().is_none()
                && entry.key.as_opaque().is_none()
                && !entry.key.is_function();
            if entry.is_live() || is_plain || is_kept() {
                self.value(entry.key);
            } else {
                self.removed_keys.push((self.current, position, entry.key));
                self.put(Item::Nil);
            }
            self.value(entry.value.get());
        }
    }

    /// Those of the removed keys that something else has led to.
    pub(super) fn write_removed_keys(&mut self) {
        for (table, position, key) in std::mem::take(&mut self.removed_keys) {
            if let Some(&id) = self.ids.get(&key.to_bits()) {
                [
                    Item::Node(table),
                    Item::Count(position as u64),
                    Item::Node(id),
                ]
                .into_iter()
                .for_each(|item| self.put(item));
            }
        }
    }

    pub(super) fn layout(&mut self, layout: LayoutId) -> Kind {
        let layouts = &self.state.heap.layouts;
        self.optional(layouts.record(layout));
        self.put(Item::Bool(layouts.is_private(layout)));
        self.count(layouts.names(layout).len());
        layouts
            .names(layout)
            .iter()
            .for_each(|&name| self.value(name.into()));
        Kind::Layout
    }

    pub(super) fn declaration(&mut self, record: Gc<Table>) -> Kind {
        let Some(declaration) = self.state.heap.declaration(record) else {
            unreachable!("only a record has this node")
        };
        let source = declaration.source();
        self.value(declaration.name.into());
        self.optional(declaration.parent);
        self.put(Item::Bool(declaration.is_sealed));
        self.put(
            source
                .mod_name
                .as_ref()
                .map_or(Item::Nil, |name| Item::Text(name.as_bytes())),
        );
        self.put(Item::Text(&source.file));
        self.count(source.position.0 as usize);
        self.count(source.position.1);
        for field in &declaration.fields {
            self.value(field.name.into());
            self.value_type(field.ty);
            let (form, initial) = match field.initial {
                Initial::Zero => (0, Packed::NIL),
                Initial::Value(value) => (1, value),
                Initial::Computed(function) => (2, function),
            };
            self.count(form);
            self.value(initial);
            self.put(Item::Bool(field.is_transient));
            self.count(field.overridden_at.into());
        }
        Kind::Declaration
    }
}
