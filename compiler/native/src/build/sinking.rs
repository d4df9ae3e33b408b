//! Tables that are made only when something may keep them, or the interpreter takes over.

use std::rc::Rc;

use super::Builder;
use super::memory::at;
use super::values::{Spot, Val};
use crate::ir::{Alias, IntOp, Op, Value, Width};
use crate::layout::{VALUE_BYTES, table};
use crate::{Kind, Reason, TableShape};

/// More at once would make every snapshot large.
const MAX_SUNK: usize = 12;
/// What fits in the largest cell.
pub const MAX_PLACES: usize = 29;

#[derive(Clone)]
pub struct SunkTable {
    pub id: u32,
    pub shape: TableShape,
    pub class: u32,
    /// Its slots, and then its open items. No table contains itself, however indirectly.
    pub values: Vec<Val>,
}

impl Builder<'_, '_> {
    pub fn new_sunk(&mut self, shape: TableShape) -> Val {
        if self.path.sunk.len() >= MAX_SUNK {
            self.made(Val::Sunk(self.path.sunk[0].id));
        }
        let table = SunkTable {
            id: self.new_serial(),
            shape,
            class: 0,
            values: vec![self.nil(); usize::from(shape.slots + shape.items)],
        };
        self.path.sunk.push(Rc::new(table));
        Val::Sunk(self.serial)
    }

    fn sunk_position(&self, id: u32) -> usize {
        let position = self.path.sunk.iter().position(|table| table.id == id);
        position.unwrap_or_else(|| unreachable!("a path has the tables that it refers to"))
    }

    pub fn sunk(&self, id: u32) -> &Rc<SunkTable> {
        &self.path.sunk[self.sunk_position(id)]
    }

    pub fn change_sunk(&mut self, id: u32) -> &mut SunkTable {
        let position = self.sunk_position(id);
        self.path.has_changed = true;
        Rc::make_mut(&mut self.path.sunk[position])
    }

    /// The table, if it has been made since the instruction read the value.
    pub fn resolved(&self, value: Val) -> Val {
        let made = self.path.made.iter().find(|it| Val::Sunk(it.0) == value);
        made.map_or(value, |it| Val::Typed(Kind::Table, it.1))
    }

    /// The unmade table that `value` can be stored in, if `object` is one.
    pub fn sunk_to_hold(&self, object: Val, value: Val) -> Option<Rc<SunkTable>> {
        let Val::Sunk(id) = self.resolved(object) else {
            return None;
        };
        let mut reached = Vec::new();
        self.list_sunk(self.resolved(value), &mut reached);
        (!reached.contains(&id)).then(|| self.sunk(id).clone())
    }

    fn list_sunk(&self, value: Val, reached: &mut Vec<u32>) {
        if let Val::Sunk(id) = value
            && !reached.contains(&id)
        {
            reached.push(id);
            for &inner in &self.sunk(id).values {
                self.list_sunk(inner, reached);
            }
        }
    }

    /// Forgets the tables that no register leads to.
    pub fn prune_sunk(&mut self) {
        if !self.path.sunk.is_empty() {
            let mut reached = Vec::new();
            for value in self.path.registers.iter().filter_map(|it| it.value) {
                self.list_sunk(value, &mut reached);
            }
            let dead: Vec<_> = self
                .path
                .sunk
                .extract_if(.., |it| !reached.contains(&it.id))
                .collect();
            // A table that nothing reads is there to be garbage, as in a loop that waits for a finalizer.
            for mut table in dead.into_iter().map(Rc::unwrap_or_clone) {
                if self.read_tables.contains(&table.id) {
                    self.graph.skips_tables = true;
                } else {
                    table.values.fill(self.nil());
                    self.allocate(&table);
                }
            }
        }
    }

    pub fn make_all(&mut self) {
        while let Some(table) = self.path.sunk.first() {
            self.made(Val::Sunk(table.id));
        }
    }

    /// The value, which is made now if it is a table that has not been. That may leave the region, so
    /// it comes before the instruction's changes.
    pub fn made(&mut self, value: Val) -> Val {
        let Val::Sunk(id) = self.resolved(value) else {
            return self.resolved(value);
        };
        for index in 0..self.sunk(id).values.len() {
            self.made(self.sunk(id).values[index]);
        }
        let table = self.sunk(id).clone();
        let cell = self.allocate(&table);
        self.path.sunk.remove(self.sunk_position(id));
        self.path.made.push((id, cell));
        self.replace(value, Val::Typed(Kind::Table, cell));
        Val::Typed(Kind::Table, cell)
    }

    pub fn allocate(&mut self, sunk: &SunkTable) -> Value {
        let TableShape {
            layout,
            slots,
            room,
            items,
        } = sunk.shape;
        let offset = |place: u8| table::BYTES + i32::from(place) * VALUE_BYTES;
        let bytes = offset(slots + room);
        let cell = self.append_with_exit(Op::Allocate(bytes as u16), &[], Reason::Memory);
        let word = |offset| at(cell, offset, Width::I64, Alias::FIXED);

        let status = if items < room { table::HAS_EXTENT } else { 0 };
        let mark = self.in_state(self.runtime.state.birth_mark, Width::U8, Alias::FIXED);
        let mark = self.load(mark);
        let mark = self.with_int(IntOp::Shl, mark, 8);
        let header = i64::from(table::KIND) | i64::from(slots) << 16 | i64::from(status) << 32;
        let header = self.with_int(IntOp::Or, mark, header);
        self.store(word(0), header);
        self.store_int(
            word(table::LAYOUT),
            i64::from(layout) | i64::from(sunk.class) << 32,
        );
        let starts = [0, slots].map(|place| self.with_int(IntOp::Add, cell, offset(place)));
        self.store(word(table::SLOTS), starts[0]);
        self.store(word(table::ITEMS), starts[1]);
        self.store_int(word(table::ITEM_COUNT), i64::from(items) * 0x1_0000_0001);
        self.store_int(word(table::HASH), 0);
        for (&value, place) in sunk.values.iter().zip(0..) {
            self.store_value(Spot::new(cell, offset(place), Alias::FIXED), value, false);
        }
        if items < room {
            let extent = offset(slots + items);
            self.store_int(word(extent), i64::from(room) | i64::from(items) << 32);
            self.store_int(word(extent + 8), 0);
        }

        for (counter, more) in self.runtime.state.tables_made.into_iter().zip([1, bytes]) {
            let counter = self.in_state(counter, Width::I64, Alias::VOLATILE);
            let count = self.load(counter);
            let count = self.with_int(IntOp::Add, count, more);
            self.store(counter, count);
        }
        for (address, content) in [
            (Self::layout_of(cell), layout),
            (Self::class_of(cell), sunk.class),
            (Self::status_of(cell), status),
            (Self::hash_of(cell), 0),
        ] {
            let content = self.int(content);
            self.note_content(address, content, None);
        }
        cell
    }
}
