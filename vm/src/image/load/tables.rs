//! Loading tables, with each key in the part and at the position where it was.

use super::{Loader, mismatch, shown};
use crate::error::Result;
use crate::heap::{Spelling, item_index};
use crate::image::wire::{self, Item, Items, Kind, TableHead, damaged, require};
use crate::object::{Entry, Extent, Gc, HashPart, HashShape, LayoutId, Packed, Place, Table};

impl Loader<'_, '_> {
    /// An empty table with room for its values. For a prescribed record it is the VM's own.
    pub(super) fn make_table(
        &mut self,
        id: u32,
        kind: Kind,
        mut items: Items,
    ) -> Result<Gc<Table>> {
        let head = TableHead::read(&mut items)?;
        if kind == Kind::Pairs {
            return Ok(self.state.heap.new_table(LayoutId::EMPTY, 0, 0)?);
        }
        let slots = match head.layout {
            Some(layout) => {
                let mut layout = self.document.items(layout, Kind::Layout)?;
                layout.run(2).and_then(|_| layout.length())?
            }
            None => 0,
        };
        let (span, _, count): (usize, u64, _) = (items.small()?, items.hidden()?, items.length()?);
        require(
            slots <= items.0.len().min(crate::heap::Layouts::MAX_NAMES),
            "a table is cut short",
        )?;
        require(
            count <= span && span <= Extent::MAX_SPAN,
            "a list is longer than its span",
        )?;
        let table = self.state.heap.new_table(LayoutId::EMPTY, slots, count)?;
        if span > count {
            self.state.heap.reshape_list(table, count, span)?;
        }
        let Some(declaration) = head
            .declaration
            .filter(|_| head.flags & wire::PRESCRIBED != 0)
        else {
            return Ok(table);
        };
        let name = self.document.items(declaration, Kind::Declaration)?.id()?;
        let name = self.document.items(name, Kind::String)?.0;
        let own = self
            .state
            .heap
            .get_text(self.state.prescribed, name)
            .as_table();
        let own =
            own.ok_or_else(|| mismatch(format!("the record '{}' is not prescribed", shown(name))))?;
        self.overlays.insert(id, (own, table));
        Ok(own)
    }

    /// Where the contents of a node go.
    #[inline]
    pub(super) fn table_to_fill(&self, id: u32) -> Result<Gc<Table>> {
        self.overlays
            .get(&id)
            .map_or_else(|| self.table(id), |&(_, contents)| Ok(contents))
    }

    /// The key at a position, if the last node has it. That has them in the order in which they are asked for.
    fn removed_key(&self, removed_keys: &mut Items, id: u32, position: usize) -> Result<Packed> {
        let mut ahead = *removed_keys;
        if (ahead.next(), ahead.next())
            != (Some(Item::Node(id)), Some(Item::Count(position as u64)))
        {
            return Ok(Packed::NIL);
        }
        let key = self.node(ahead.id()?)?;
        *removed_keys = ahead;
        Ok(key)
    }

    fn fill_hash(
        &mut self,
        id: u32,
        table: Gc<Table>,
        mut items: Items,
        removed_keys: &mut Items,
    ) -> Result<()> {
        let (shape, count) = (HashShape::from_numbers(|| items.small())?, items.length()?);
        require(shape.suits(count), "a hash part has an impossible size")?;
        let mut entries = self.state.heap.allocator().vec(shape.room().max(count))?;
        for position in 0..count {
            let (mut key, value) = (self.value(&mut items)?, self.value(&mut items)?);
            if key.is_nil() {
                key = self.removed_key(removed_keys, id, position)?;
            }
            let heap = &mut self.state.heap;
            let key = heap.make_key(key)?.unwrap_or(Packed::NIL);
            let is_elsewhere = match (key.as_int(), key.as_str()) {
                (Some(index), _) => item_index(index) < table.span(),
                (_, Some(name)) => heap.layouts.slot(table.layout(), name).is_some(),
                _ => key.is_nil(),
            };
            require(
                value.is_nil() || !is_elsewhere,
                "a key is in the wrong part of its table",
            )?;
            entries.push(Entry {
                key,
                value: Place::new(value),
            });
        }
        let part = HashPart::from_shape(entries, shape, self.state.heap.seed)?;
        let part = part.ok_or_else(|| damaged("a table has a key twice"))?;
        table
            .ensure_hash(self.state.heap.allocator())?
            .replace(part);
        Ok(())
    }

    pub(super) fn fill_table(
        &mut self,
        id: u32,
        mut items: Items,
        removed_keys: &mut Items,
    ) -> Result<()> {
        let (table, head) = (self.table_to_fill(id)?, TableHead::read(&mut items)?);
        let (_, border, _): (u64, usize, u64) = (items.hidden()?, items.small()?, items.number()?);
        let names = self.state.heap.layouts.names(table.layout()).len();
        for place in table.items().iter().chain(&table.slots()[..names]) {
            place.set(self.value(&mut items)?);
        }
        table.expect_length(border);
        if !items.is_empty() {
            self.fill_hash(id, table, items, removed_keys)?;
        }
        let heap = &self.state.heap;
        if let Some(declaration) = heap
            .record_of(table.into())
            .and_then(|record| heap.declaration(record))
        {
            // A field is nil while its instance is being made.
            for (field, slot) in declaration
                .fields
                .iter()
                .zip(table.slots())
                .filter(|(_, slot)| !slot.get().is_nil())
            {
                slot.set(
                    heap.admit(field.ty, slot.get())
                        .ok_or_else(|| damaged("a field is of the wrong type"))?,
                );
            }
        }
        self.finish_table(table, &head)
    }

    fn finish_table(&mut self, table: Gc<Table>, head: &TableHead) -> Result<()> {
        table.class.set(self.class(head.metatable)?);
        Ok(self
            .state
            .heap
            .set_read_only(table, head.flags & wire::READ_ONLY != 0)?)
    }

    /// For the registry, whose order is each VM's own.
    pub(super) fn fill_pairs(&mut self, id: u32, mut items: Items) -> Result<()> {
        let (table, head) = (self.table(id)?, TableHead::read(&mut items)?);
        while !items.is_empty() {
            let (key, value) = (self.value(&mut items)?, self.value(&mut items)?);
            let key = self
                .state
                .heap
                .make_key(key)?
                .ok_or_else(|| damaged("a key is nil or NaN"))?;
            self.state.heap.set(table, key, value, Spelling::Name)?;
        }
        table.class.set(self.class(head.metatable)?);
        Ok(())
    }
}
