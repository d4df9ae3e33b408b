//! Reloading: a file's records keep their identity when it runs again.
//!
//! While a reload is under way, a declaration at the top level of a reloadable file changes the
//! record that it made last time. The old declaration is saved, and the journal has all other changes,
//! so that a failure can undo them.

mod redeclare;
mod retire;
mod succession;
mod undo;

use std::rc::Rc;

use hashbrown::{HashMap, HashSet};
use perilune_bytecode::Int;

use self::redeclare::{Change, find, has_late_default};
use crate::error::{Error, Result};
use crate::exec::Activation;
use crate::heap::{Cursor, Field, Initial, Spelling};
use crate::object::{Closure, Edition, Gc, Packed, Str, Table};
use crate::state::State;
use crate::steps;

pub struct Reload {
    /// The new code's.
    edition: Rc<Edition>,
    /// Every record that was alive at the start, or has been declared since.
    records: Vec<Gc<Table>>,
    /// Records, each with the fields that it had.
    declarations: Vec<Change>,
    /// The addresses of instances and names, where an extra field has become a declared one.
    adopted: HashSet<(usize, usize)>,
    /// Fields that name a record still to be declared, and the table that stands for it meanwhile.
    awaited: Vec<(Gc<Table>, Field, Gc<Table>)>,
    /// Records that have been imported ahead of their new declarations, each with its stand-in.
    forthcoming: Vec<(Gc<Table>, Gc<Table>)>,
    /// Records that have been sealed or unsealed, each with what it was.
    seals: Vec<(Gc<Table>, bool)>,
}

impl State {
    pub fn start_reload(&mut self, edition: Rc<Edition>) {
        let is_alive =
            |record: &Gc<Table>| !self.collector.has_condemned(&self.heap, record.erase());
        let records: Vec<_> = self
            .heap
            .indexes
            .classes
            .records()
            .filter(is_alive)
            .collect();
        self.forget_machine_code();
        self.start_journal();
        self.host.reload = Some(Box::new(Reload {
            edition,
            records: Vec::new(),
            declarations: Vec::new(),
            adopted: HashSet::new(),
            awaited: Vec::new(),
            forthcoming: Vec::new(),
            seals: Vec::new(),
        }));
        records
            .into_iter()
            .for_each(|record| self.note_record(record));
    }

    /// Unless it `has_succeeded`, takes back all that the reload has changed.
    pub fn end_reload(&mut self, has_succeeded: bool) -> Result<()> {
        let (reload, journal) = (self.host.reload.take(), self.host.journal.take());
        let mut outcome = Ok(());
        if let (Some(reload), Some(journal), false) = (reload, journal, has_succeeded) {
            // The failure may be that the new code took all the memory.
            let (allocator, roots) = (self.heap.allocator().clone(), self.host.roots.len());
            let (limit, payer) = (allocator.limit(), allocator.bills().set_payer(None));
            allocator.set_limit(usize::MAX);
            self.host.roots.extend(&journal.roots);
            let new_names = journal.new_names();
            outcome = self
                .undo(*journal)
                .and_then(|()| self.restore_declarations(&reload))
                .and_then(|()| self.drop_new_slots(new_names));
            self.host.roots.truncate(roots);
            allocator.set_limit(limit);
            allocator.bills().set_payer(payer);
        }
        self.heap.pages.end_annex();
        outcome
    }

    /// The size of the game's heap is not for the mod's budget to pay.
    fn collect_for_reload(&mut self) {
        self.collecting(|collection| collection.collect());
    }

    pub fn note_record(&mut self, record: Gc<Table>) {
        self.update_reload(&[record.into()], |reload| reload.records.push(record));
    }

    /// The journal keeps `roots` alive.
    fn update_reload(&mut self, roots: &[Packed], update: impl FnOnce(&mut Reload)) {
        if let (Some(reload), Some(journal)) = (&mut self.host.reload, &mut self.host.journal) {
            journal.roots.extend(roots);
            update(reload);
        }
    }

    /// In a reload, the record that this declaration made before, which then takes the place of
    /// `fresh`. Otherwise a reloadable file takes note of `fresh`.
    pub fn earlier_record(
        &mut self,
        frame: Activation,
        name: Gc<Str>,
        fresh: Gc<Table>,
    ) -> Result<Option<Gc<Table>>> {
        // This run's table counts each name, and its first item has the records of every run.
        let Some(counts) = frame.closure.proto.known_records.get().as_table() else {
            return Ok(None);
        };
        let Some(known) = self.heap.get_int(counts, 1).as_table() else {
            return Ok(None);
        };
        let count = self.heap.get_name(counts, name).as_int().unwrap_or(0);
        self.raw_set(
            counts,
            name.into(),
            Packed::int(count.wrapping_add(1)),
            Spelling::Computed,
        )?;
        let key = self.declaration_key(name, count)?;
        let earlier = self.heap.get_name(known, key).as_table();
        let Some(earlier) =
            earlier.filter(|&earlier| self.host.reload.is_some() && self.heap.is_record(earlier))
        else {
            self.raw_set(known, key.into(), fresh.into(), Spelling::Computed)?;
            return Ok(None);
        };
        let stack = &self.thread.stack;
        for place in &stack.values()[stack.base()..stack.live_end()] {
            if place.get().as_table() == Some(fresh) {
                place.set(earlier.into());
            }
        }
        self.update_reload(&[earlier.into()], |reload| {
            reload.forthcoming.retain(|&(record, _)| record != earlier);
            reload.awaited.retain(|&(_, field, stand_in)| {
                stand_in != fresh || field.ty.record != Some(earlier)
            });
        });
        // Records declared just before may have named this one in advance.
        let records = self
            .host
            .reload
            .as_ref()
            .map_or(Vec::new(), |reload| reload.records.clone());
        self.budget.spend(records.len());
        for record in records {
            let heap = &mut self.heap;
            let declaration = heap.indexes.classes.declaration_mut(record.own_class());
            for field in declaration
                .into_iter()
                .flat_map(|declaration| &mut declaration.fields)
            {
                if field.ty.record == Some(fresh) {
                    field.ty.record = Some(earlier);
                    heap.marker.barrier(record, earlier.into());
                }
            }
        }
        Ok(Some(earlier))
    }

    /// The record that the next declaration of `name` in `chunk` will stand for, if this is a reload.
    pub fn record_to_reload(
        &mut self,
        chunk: Gc<Closure>,
        name: Gc<Str>,
        stand_in: Packed,
    ) -> Result<Option<Gc<Table>>> {
        let counts = chunk
            .proto
            .known_records
            .get()
            .as_table()
            .filter(|_| self.host.reload.is_some());
        let Some((counts, known)) =
            counts.and_then(|counts| Some((counts, self.heap.get_int(counts, 1).as_table()?)))
        else {
            return Ok(None);
        };
        let key =
            self.declaration_key(name, self.heap.get_name(counts, name).as_int().unwrap_or(0))?;
        let record = self
            .heap
            .get_name(known, key)
            .as_table()
            .filter(|&record| self.heap.is_record(record));
        if let Some(pair) = record
            .zip(stand_in.as_table())
            .filter(|pair| self.stand_in_for(pair.0).is_none())
        {
            self.update_reload(&[pair.0.into(), stand_in], |reload| {
                reload.forthcoming.push(pair)
            });
        }
        Ok(record)
    }

    /// What takes the demands on a record from [`State::record_to_reload`], until it is declared again.
    pub fn stand_in_for(&self, record: Gc<Table>) -> Option<Gc<Table>> {
        let mut pairs = self.host.reload.as_ref()?.forthcoming.iter();
        pairs.find(|pair| pair.0 == record).map(|pair| pair.1)
    }

    /// What a chunk's declaration of `name` is known by, after `count` others of that name.
    fn declaration_key(&mut self, name: Gc<Str>, count: Int) -> Result<Gc<Str>> {
        self.intern(&[name.bytes(), format!(" {count}").as_bytes()].concat())
    }

    fn changed_type(&self, record: Gc<Table>, field: &Field) -> Error {
        self.reload_error(
            record,
            &[b"the type of field '", field.name.bytes(), b"' has changed"],
        )
    }

    fn reload_error(&self, record: Gc<Table>, reason: &[&[u8]]) -> Error {
        self.runtime_error(
            [
                b"cannot reload record '",
                self.heap.record_name(record),
                b"': ",
                &reason.concat(),
            ]
            .concat(),
        )
    }

    /// Gives a record a new declaration, and removes the old code's methods.
    pub fn redefine(
        &mut self,
        record: Gc<Table>,
        parent: Option<Gc<Table>>,
        mut fields: Vec<Field>,
        is_sealed: bool,
    ) -> Result<()> {
        if self.heap.lineage(Some(record)).nth(1) != parent {
            return Err(self.reload_error(record, &[b"its parent has changed"]));
        }
        self.check_writable(record, Packed::NIL)?;
        for field in &mut fields {
            let Some(&old) = find(self.heap.fields(record), field.name) else {
                continue;
            };
            match field.ty.record.filter(|&named| !self.heap.is_record(named)) {
                Some(stand_in) if field.ty.ty == old.ty.ty && field.ty != old.ty => {
                    self.update_reload(&[stand_in.into()], |reload| {
                        reload.awaited.push((record, old, stand_in))
                    });
                    field.ty = old.ty;
                }
                _ => {}
            }
        }
        let is_same = |(old, new): (&Field, &Field)| old.name == new.name && old.ty == new.ty;
        let old = self.heap.fields(record);
        if old.len() == fields.len() && old.iter().zip(&fields).all(is_same) {
            self.change_defaults(record, &fields);
        } else {
            self.change_fields(record, fields)?;
        }
        if self
            .heap
            .declaration(record)
            .is_some_and(|old| old.is_sealed != is_sealed)
        {
            self.update_reload(&[], |reload| reload.seals.push((record, !is_sealed)));
            self.heap.set_sealed(record, is_sealed);
            // New layouts keep linked code from adding the keys that it used to.
            self.change_fields(record, self.heap.fields(record).to_vec())?;
        }
        self.remove_old_methods(record)
    }

    fn save_declaration(&mut self, record: Gc<Table>) {
        let (fields, mut roots) = (self.heap.fields(record).to_vec(), vec![record.into()]);
        for field in &fields {
            roots.push(field.name.into());
            roots.extend(field.ty.record.map(Packed::from));
            if let Initial::Value(value) | Initial::Computed(value) = field.initial {
                roots.push(value);
            }
        }
        self.update_reload(&roots, |reload| {
            if reload
                .declarations
                .iter()
                .all(|&(saved, _)| saved != record)
            {
                reload.declarations.push((record, fields));
            }
        });
    }

    /// The commonest edit leaves the fields as they are, so no instance changes.
    fn change_defaults(&mut self, record: Gc<Table>, fields: &[Field]) {
        let records = self
            .host
            .reload
            .iter()
            .flat_map(|reload| &reload.records)
            .copied();
        let family: Vec<_> = records
            .filter(|&other| {
                self.heap
                    .lineage(Some(other))
                    .any(|ancestor| ancestor == record)
            })
            .collect();
        let ancestors = self.heap.lineage(Some(record)).count() - 1;
        for member in family {
            self.save_declaration(member);
            let heap = &mut self.heap;
            if let Some(declaration) = heap.indexes.classes.declaration_mut(member.own_class()) {
                for (own, &new) in declaration.fields.iter_mut().zip(fields) {
                    *own = own.inheriting(new, ancestors);
                }
                if heap.marker.is_marking() {
                    declaration.trace(&mut heap.marker, &heap.layouts);
                }
            }
        }
    }

    fn change_fields(&mut self, record: Gc<Table>, fields: Vec<Field>) -> Result<()> {
        self.collect_for_reload();
        let changes = self.with_descendants(vec![(record, fields)]);
        for (changed, fields) in &changes {
            let old = self.machine.heap.fields(*changed);
            self.machine
                .budget
                .spend(steps::values(old.len() * fields.len()));
        }
        let (mut adopted, mut widened) = (Vec::new(), HashMap::new());
        let mut instances: Vec<_> = self.heap.instances().collect();
        instances.retain(|&(_, record)| changes.iter().any(|&(changed, _)| changed == record));
        for (instance, record) in instances {
            let change = changes.iter().find(|&&(changed, _)| changed == record);
            for field in change.into_iter().flat_map(|(_, fields)| fields) {
                let value = self.heap.get_name(instance, field.name);
                match self.heap.declared_field(instance, field.name.into()) {
                    Some(old) if old.ty == field.ty => continue,
                    None if value.is_nil() => continue,
                    None => adopted.push((instance.address(), field.name.address())),
                    Some(_) => {}
                }
                let Some(converted) = self.converted(value, field, &mut widened)? else {
                    let problem = [
                        b"an instance has a field '",
                        field.name.bytes(),
                        b"' of another type",
                    ];
                    return Err(self.reload_error(record, &problem));
                };
                if converted != value {
                    self.before_store(instance, field.name.into(), converted)?;
                    self.heap
                        .set(instance, field.name.into(), converted, Spelling::Name)?;
                }
            }
        }
        self.update_reload(&[], |reload| reload.adopted.extend(adopted));
        changes
            .iter()
            .for_each(|&(changed, _)| self.save_declaration(changed));
        self.redeclare(&changes, |_, _| true)
    }

    /// The value as a field of a new type would hold it, if a save would load it there. An array that
    /// is widened is copied once, and `widened` has the copies by the addresses of the originals.
    fn converted(
        &mut self,
        value: Packed,
        field: &Field,
        widened: &mut HashMap<usize, Packed>,
    ) -> Result<Option<Packed>> {
        let (element, is_array) = (field.ty.element(), field.ty.ty.is_array());
        let Some(array) = value
            .as_array()
            .filter(|array| is_array && array.element != element)
        else {
            return Ok(self.heap.admit(field.ty, value));
        };
        if let Some(&copy) = widened.get(&array.address()) {
            return Ok(self.heap.admit(field.ty, copy));
        }
        self.check_not_lent(array)?;
        let copy = self.heap.widened(array, element)?.map(Packed::from);
        widened.extend(copy.map(|copy| (array.address(), copy)));
        Ok(copy.or_else(|| self.heap.admit(field.ty, value)))
    }

    fn remove_old_methods(&mut self, record: Gc<Table>) -> Result<()> {
        let mut cursor = Cursor::START;
        while let Some((key, value, next)) = self.heap.advance(record, cursor) {
            cursor = next;
            if let (Some(method), Some(reload)) = (value.as_closure(), &self.host.reload)
                && method
                    .proto
                    .edition
                    .get()
                    .is_some_and(|it| Rc::ptr_eq(&it.tenant, &reload.edition.tenant))
            {
                self.raw_set(record, key, Packed::NIL, Spelling::Computed)?;
            }
        }
        Ok(())
    }

    /// Once the new code has run: the fields of live instances that still wait for their defaults.
    /// The instances are added to the roots.
    pub fn unfilled_fields(&mut self) -> Result<Vec<(Gc<Table>, Field)>> {
        let Some(reload) = &self.host.reload else {
            return Ok(Vec::new());
        };
        if let Some((record, field, _)) = reload.awaited.first() {
            return Err(self.changed_type(*record, field));
        }
        let mut late = Vec::new();
        for (record, old) in &reload.declarations {
            let added = self
                .heap
                .fields(*record)
                .iter()
                .filter(|field| find(old, field.name).is_none());
            late.extend(
                added
                    .filter(|field| has_late_default(field))
                    .map(|&field| (*record, field)),
            );
        }
        let mut unfilled = Vec::new();
        if !late.is_empty() {
            self.collect_for_reload();
            for (instance, record) in self.machine.heap.instances() {
                for &(_, field) in late.iter().filter(|(changed, _)| *changed == record) {
                    if self.heap.get_name(instance, field.name).is_nil() {
                        unfilled.push((instance, field));
                        self.host.roots.push(instance.into());
                    }
                }
            }
        }
        Ok(unfilled)
    }

    /// Puts back the declarations that a failed reload changed.
    fn restore_declarations(&mut self, reload: &Reload) -> Result<()> {
        for &(record, was_sealed) in reload.seals.iter().rev() {
            self.heap.set_sealed(record, was_sealed);
        }
        if reload.declarations.is_empty() {
            return Ok(());
        }
        self.collect_for_reload();
        let changes = self.with_descendants(reload.declarations.clone());
        self.redeclare(&changes, |instance, name| {
            reload
                .adopted
                .contains(&(instance.address(), name.address()))
        })
    }
}
