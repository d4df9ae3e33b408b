//! Giving records that have live instances other fields.
//!
//! Declared fields keep the first slots, in the new order, so the values of every instance move,
//! also those of descendant records. They get new layouts, so the guards of linked code notice.

use hashbrown::HashMap;

use crate::error::Result;
use crate::heap::{Field, Heap, Initial, Layouts};
use crate::object::{Gc, LayoutId, OutOfMemory, Packed, Str, Table, View};
use crate::state::State;

/// A record, and all the fields that it is to have.
pub type Change = (Gc<Table>, Vec<Field>);

/// What an instance is to become.
struct Move {
    instance: Gc<Table>,
    layout: LayoutId,
    values: Vec<Packed>,
}

pub fn find(fields: &[Field], name: Gc<Str>) -> Option<&Field> {
    fields.iter().find(|field| field.name == name)
}

/// Whether a field's default must wait until the new code has run, since it may depend on it.
pub fn has_late_default(field: &Field) -> bool {
    matches!(field.initial, Initial::Computed(_))
        || field.ty.ty.is_array() && field.ty.record.is_some()
}

impl Heap {
    pub fn fields(&self, record: Gc<Table>) -> &[Field] {
        self.declaration(record)
            .map_or(&[], |declaration| &declaration.fields)
    }

    /// Every instance of any record, with that record. Call it just after a full collection.
    pub fn instances(&self) -> impl Iterator<Item = (Gc<Table>, Gc<Table>)> {
        self.pages
            .objects()
            .filter_map(|object| match object.view() {
                View::Table(table) => Some((table, self.record_of(table.into())?)),
                _ => None,
            })
    }

    fn plan_move(
        &mut self,
        instance: Gc<Table>,
        (root, fields): (LayoutId, &[Field]),
        is_kept: &impl Fn(Gc<Table>, Gc<Str>) -> bool,
    ) -> Result<Move, OutOfMemory> {
        let (mut layout, mut values) = (root, Vec::new());
        for field in fields {
            let value = self.get_name(instance, field.name);
            values.push(match (self.admit(field.ty, value), field.initial) {
                _ if self
                    .declared_field(instance, field.name.into())
                    .is_some_and(|old| old.ty == field.ty) =>
                {
                    value
                }
                (Some(value), _)
                    if !value.is_nil()
                        || self.declared_field(instance, field.name.into()).is_some() =>
                {
                    value
                }
                _ if has_late_default(field) => Packed::NIL,
                (_, Initial::Value(default)) => self.admit(field.ty, default).unwrap_or(default),
                _ => self.zero(field.ty)?,
            });
        }
        let names = self.layouts.names(instance.layout()).to_vec();
        for (slot, name) in names.into_iter().enumerate() {
            let is_extra = self.declared_field(instance, name.into()).is_none();
            if self.layouts.slot(root, name).is_none() && (is_extra || is_kept(instance, name)) {
                layout = self.layouts.extend(layout, name, self.pages.new_mark)?;
                values.push(instance.slots()[slot].get());
            }
        }
        if values.len() > Layouts::MAX_NAMES {
            return Err(OutOfMemory);
        }
        if instance.is_read_only() {
            layout = self
                .layouts
                .private_copy(layout, &[], self.pages.new_mark)?;
        }
        if values.len() > instance.slots().len() {
            self.resize_slots(instance, values.len())?;
        }
        Ok(Move {
            instance,
            layout,
            values,
        })
    }

    fn make_move(
        &mut self,
        Move {
            instance,
            layout,
            values,
        }: Move,
    ) {
        self.slots_change(instance);
        instance.set_layout(layout, values.len());
        for (index, slot) in instance.slots().iter().enumerate() {
            slot.set(values.get(index).copied().unwrap_or(Packed::NIL));
        }
        let Some(mut hash) = instance.hash().map(|hash| hash.borrow_mut()) else {
            return;
        };
        for &name in self.layouts.names(layout) {
            hash.take(name.into(), self.seed);
        }
    }
}

impl State {
    /// Adds to `changes` the descendants that inherit from them. Call it just after a full collection.
    /// An inherited field takes the place of a descendant's own of the same name.
    pub fn with_descendants(&self, mut changes: Vec<Change>) -> Vec<Change> {
        let heap = &self.heap;
        let mut records: Vec<_> = heap.indexes.classes.records().collect();
        records.sort_by_cached_key(|&record| heap.lineage(Some(record)).count());
        let positions = changes.iter().map(|(record, _)| record.address()).zip(0..);
        let mut positions: HashMap<usize, usize> = positions.collect();
        for record in records {
            let Some(declaration) = heap.declaration(record) else {
                continue;
            };
            let Some((parent, inherited)) = declaration
                .parent
                .and_then(|parent| positions.get(&parent.address()))
                .map(|&at| &changes[at])
            else {
                continue;
            };
            if positions.contains_key(&record.address()) {
                continue;
            }
            let ancestors = heap.lineage(Some(*parent)).count() - 1;
            let inherit = |&new: &Field| {
                find(&declaration.fields, new.name)
                    .map_or(new, |own| own.inheriting(new, ancestors))
            };
            let mut fields: Vec<_> = inherited.iter().map(inherit).collect();
            let own = declaration.fields[heap.fields(*parent).len()..].iter();
            fields.extend(own.filter(|own| find(inherited, own.name).is_none()));
            positions.insert(record.address(), changes.len());
            changes.push((record, fields));
        }
        changes
    }

    /// Makes all the changes or none. A field that is no longer declared stays as an extra where
    /// `is_kept` says so. Call it just after a full collection: it has no barriers.
    pub fn redeclare(
        &mut self,
        changes: &[Change],
        is_kept: impl Fn(Gc<Table>, Gc<Str>) -> bool,
    ) -> Result<()> {
        let heap = &mut self.heap;
        let (mut roots, mut lists) = (HashMap::new(), Vec::new());
        for (record, fields) in changes {
            let names: Vec<_> = fields.iter().map(|field| field.name).collect();
            let spelt = |field: &Field| (field.name, field.ty);
            if !fields
                .iter()
                .map(spelt)
                .eq(heap.fields(*record).iter().map(spelt))
            {
                let root = heap
                    .layouts
                    .for_record(&names, *record, heap.pages.new_mark)?;
                roots.insert(record.address(), (root, &fields[..]));
            }
            let mut list = heap.allocator().vec(fields.len())?;
            list.extend_from_slice(fields);
            lists.push(list);
        }
        let affected =
            |(instance, record): (_, Gc<Table>)| Some((instance, *roots.get(&record.address())?));
        let instances: Vec<_> = heap.instances().filter_map(affected).collect();
        let moves = instances
            .into_iter()
            .map(|(instance, target)| heap.plan_move(instance, target, &is_kept));
        let moves = moves.collect::<Result<Vec<_>, _>>();

        moves?
            .into_iter()
            .for_each(|planned| heap.make_move(planned));
        for ((record, _), list) in changes.iter().zip(lists) {
            if let Some(declaration) = self
                .heap
                .indexes
                .classes
                .declaration_mut(record.own_class())
            {
                declaration.fields = list;
                declaration.layout = roots
                    .get(&record.address())
                    .map_or(declaration.layout, |&(root, _)| root);
            }
        }
        Ok(())
    }
}
