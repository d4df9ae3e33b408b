//! Putting the new code in the place of the old, for whoever still holds the old.
//!
//! What the two runs have under one name is paired. An old table of code, such as a class or a
//! module, keeps its identity: it gets the new one's contents, and takes its place in all that the
//! reload made or changed. An old function gets a *successor*, to which its calls go. Nothing here
//! looks at an old object that the reload has not touched, and nothing collects.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use hashbrown::{HashMap, HashSet};
use perilune_bytecode::{Instr, Src, Verified};

use super::undo::with_variable;
use crate::control::SUCCESSORS;
use crate::error::Result;
use crate::heap::{Heap, Spelling};
use crate::object::{ClassId, Closure, Edition, Gc, Header, Packed, Place, Table, View};
use crate::state::{Former, State};

type Entry = (Packed, Packed, Spelling);

fn entries(heap: &Heap, table: Gc<Table>) -> Vec<Entry> {
    let items = (1..)
        .zip(table.items())
        .map(|(key, item)| (Packed::int(key), item.get(), Spelling::Computed));
    let slots = heap.layouts.names(table.layout()).iter().zip(table.slots());
    let mut all: Vec<_> = items
        .chain(slots.map(|(&name, slot)| (name.into(), slot.get(), Spelling::Name)))
        .collect();
    if let Some(hash) = table.hash().map(|hash| hash.borrow()) {
        all.extend(
            hash.live_entries()
                .map(|entry| (entry.key, entry.value.get(), Spelling::Computed)),
        );
    }
    all.retain(|(_, value, _)| !value.is_nil());
    all
}

/// For each function of a module, the name of the variable or field that its definition fills.
fn defined_names(module: &Verified) -> Vec<Option<Vec<u8>>> {
    let mut names = vec![None; module.functions.len()];
    for function in &module.functions {
        let locals: HashMap<_, _> = function
            .debug
            .locals
            .iter()
            .map(|it| ((it.start, it.reg), &it.name[..]))
            .collect();
        for (pair, pc) in function.code.windows(2).zip(0..) {
            let Instr::Closure { dst, child } = pair[0] else {
                continue;
            };
            let name = match pair[1] {
                Instr::SetField { key, src, .. }
                | Instr::SetUpField { key, src, .. }
                | Instr::SetSlot { key, src, .. }
                | Instr::SetUpSlot { key, src, .. }
                    if src == Src::Reg(dst) =>
                {
                    match &function.constants[key.0 as usize] {
                        perilune_bytecode::Constant::Str(name) => Some(&name[..]),
                        _ => None,
                    }
                }
                _ => locals
                    .get(&(pc, dst))
                    .or(locals.get(&(pc + 1, dst)))
                    .copied(),
            };
            names[function.children[child.0 as usize] as usize] = name.map(Vec::from);
        }
    }
    names
}

struct Pairing<'a> {
    heap: &'a Heap,
    edition: &'a Rc<Edition>,
    /// The pages of the mod, in order.
    own_pages: Vec<Range<usize>>,
    /// Old tables and functions that the new code has stored. It may be wrapping or extending them.
    kept: HashSet<usize>,
    /// What is paired may be from an earlier stage of the reload, and so not on a new page.
    is_late: bool,
    /// By the address of a module.
    names: HashMap<usize, Vec<Option<Vec<u8>>>>,
    /// The addresses of what has been paired or looked into.
    seen: HashSet<usize>,
    /// Each old one, and the new.
    tables: Vec<(Gc<Table>, Gc<Table>)>,
    functions: Vec<(Gc<Closure>, Gc<Closure>)>,
}

/// Whether it is a function of this edition's mod, and if so whether of this edition.
fn age(value: Packed, edition: &Rc<Edition>) -> Option<bool> {
    let closure = value.as_closure()?;
    let own = closure
        .proto
        .edition
        .get()
        .filter(|own| Rc::ptr_eq(&own.tenant, &edition.tenant))?;
    Some(Rc::ptr_eq(own, edition))
}

impl Pairing<'_> {
    fn name(&mut self, closure: Gc<Closure>) -> Option<Vec<u8>> {
        let module = &closure.proto.module;
        let names = self
            .names
            .entry(std::sync::Arc::as_ptr(module).addr())
            .or_insert_with(|| defined_names(module));
        names[closure.proto.index as usize].clone()
    }

    fn pair_functions(&mut self, old: Gc<Closure>, new: Gc<Closure>) {
        let ages = [old, new].map(|closure| age(closure.into(), self.edition));
        if ages != [Some(false), Some(true)] || self.kept.contains(&old.address()) {
            return;
        }
        // A variable such as `state.think` may hold one function now and another then.
        let is_other = self
            .name(old)
            .zip(self.name(new))
            .is_some_and(|(old, new)| old != new);
        if !is_other && self.seen.insert(old.address()) {
            self.functions.push((old, new));
        }
    }

    fn is_plain(&self, table: Gc<Table>) -> bool {
        !table.is_instance() && !table.is_read_only() && !self.heap.is_record(table)
    }

    fn is_own(&self, table: Gc<Table>) -> bool {
        let page = self
            .own_pages
            .partition_point(|page| page.end <= table.address());
        self.own_pages
            .get(page)
            .is_some_and(|page| page.contains(&table.address()))
    }

    /// Pairs the values, and then what they have under equal names. The flag marks a module's result.
    fn pair(&mut self, mut waiting: VecDeque<(Packed, Packed, bool)>) {
        while let Some((old, new, is_module)) = waiting.pop_front() {
            if let (Some(old), Some(new)) = (old.as_closure(), new.as_closure()) {
                self.pair_functions(old, new);
            }
            let (Some(old), Some(new), pages) = (old.as_table(), new.as_table(), &self.heap.pages)
            else {
                continue;
            };
            let is_fresh = pages.is_new(new) || self.is_late && old != new && self.is_own(new);
            if pages.is_new(old) || !is_fresh || !self.seen.insert(new.address()) {
                continue;
            }
            let contents = entries(self.heap, new);
            let is_code = is_module
                || old.own_class() != ClassId::NONE
                || contents.iter().any(|&(key, value, _)| {
                    key.as_str().is_some() && age(value, self.edition) == Some(true)
                });
            let may_merge = self.is_plain(old)
                && self.is_plain(new)
                && self.is_own(old)
                && !self.kept.contains(&old.address());
            if is_code && may_merge && self.seen.insert(old.address()) {
                self.tables.push((old, new));
            }
            let named = contents.into_iter().filter(|(key, value, _)| {
                key.as_str().is_some()
                    && (value.as_table().is_some() || value.as_closure().is_some())
            });
            waiting.extend(named.map(|(key, value, _)| (self.heap.get(old, key), value, false)));
            let [old, new] =
                [old, new].map(|table| self.heap.indexes.classes.metatable(table.class.get()));
            waiting.extend(
                old.zip(new)
                    .map(|(old, new)| (old.into(), new.into(), false)),
            );
        }
    }
}

impl State {
    /// The objects that the reload has made, without those that the collector has found dead.
    fn new_objects(&self) -> Vec<Gc<Header>> {
        let is_dead = |object: &Gc<Header>| {
            object.is_freed() || self.collector.has_condemned(&self.heap, *object)
        };
        self.heap
            .pages
            .new_cells()
            .filter(|object| !is_dead(object))
            .collect()
    }

    /// The old tables that have been stored to, each with the key and what that held before.
    fn changed_fields(&self) -> Vec<(Gc<Table>, Packed, Packed)> {
        let changes = self
            .host
            .journal
            .iter()
            .flat_map(|journal| &journal.changes);
        changes
            .filter_map(|former| match *former {
                Former::Field(table, key, old) => Some((table, key, old)),
                _ => None,
            })
            .collect()
    }

    fn kept_by_new_code(
        &self,
        objects: &[Gc<Header>],
        changed: &[(Gc<Table>, Packed, Packed)],
    ) -> HashSet<usize> {
        let (mut kept, heap) = (HashSet::new(), &self.heap);
        let mut note = |value: Packed| {
            let object = value
                .as_table()
                .map(Gc::erase)
                .or(value.as_closure().map(Gc::erase));
            kept.extend(
                object
                    .filter(|&object| !heap.pages.is_new(object))
                    .map(Gc::address),
            );
        };
        for object in objects {
            match object.view() {
                View::Table(table) => entries(heap, table)
                    .into_iter()
                    .for_each(|(_, value, _)| note(value)),
                View::Upvalue(upvalue) => note(upvalue.place().get()),
                _ => {}
            }
        }
        for &(table, key, old) in changed {
            Some(heap.get(table, key))
                .filter(|&value| value != old)
                .into_iter()
                .for_each(&mut note);
        }
        kept
    }

    /// `named` has what the two runs had in locals of one name, and what their files returned.
    pub fn succeed(
        &mut self,
        edition: &Rc<Edition>,
        named: &[(Packed, Packed, bool)],
        is_late: bool,
    ) -> Result<()> {
        let (mut objects, changed) = (self.new_objects(), self.changed_fields());
        let mut pairing = Pairing {
            heap: &self.heap,
            edition,
            own_pages: self.heap.pages.pages_of(&edition.tenant.payer),
            kept: self.kept_by_new_code(&objects, &changed),
            is_late,
            names: HashMap::new(),
            seen: HashSet::new(),
            tables: Vec::new(),
            functions: Vec::new(),
        };
        pairing.pair(named.iter().copied().collect());
        pairing.is_late = false;
        let named_fields = changed.iter().filter(|(_, key, _)| key.as_str().is_some());
        pairing.pair(
            named_fields
                .map(|&(table, key, old)| (old, self.heap.get(table, key), false))
                .collect(),
        );
        let Pairing {
            tables, functions, ..
        } = pairing;

        if !tables.is_empty() {
            if is_late {
                objects.extend(self.objects_of(&edition.tenant));
            }
            let olds = tables
                .iter()
                .map(|&(old, new)| (new.address(), old))
                .collect();
            self.substitute(&Substitutes(olds), &objects, &changed)?;
        }
        tables
            .into_iter()
            .try_for_each(|(old, new)| self.merge(old, new, edition))?;
        self.note_successors(&functions)
    }

    fn store(&mut self, table: Gc<Table>, (key, value, spelling): Entry) -> Result<()> {
        self.before_store(table, key, value)?;
        Ok(self.heap.set(table, key, value, spelling)?)
    }

    /// What the game and other mods have added to the old table stays.
    fn merge(&mut self, old: Gc<Table>, new: Gc<Table>, edition: &Rc<Edition>) -> Result<()> {
        for (key, value, spelling) in entries(&self.heap, old) {
            if age(value, edition) == Some(false) && self.heap.get(new, key).is_nil() {
                self.store(old, (key, Packed::NIL, spelling))?;
            }
        }
        entries(&self.heap, new)
            .into_iter()
            .try_for_each(|entry| self.store(old, entry))?;
        if old.class.get() != new.class.get() {
            self.set_class(old.into(), new.class.get());
        }
        // It must not be finalized in the old one's name.
        self.set_class(new.into(), ClassId::NONE);
        Ok(())
    }

    fn substitute(
        &mut self,
        olds: &Substitutes,
        objects: &[Gc<Header>],
        changed: &[(Gc<Table>, Packed, Packed)],
    ) -> Result<()> {
        for &object in objects {
            self.substitute_in(olds, object)?;
        }
        for &(table, key, _) in changed {
            self.substitute_entry(
                olds,
                table,
                (key, self.heap.get(table, key), Spelling::Computed),
            )?;
        }
        let mut whole = Vec::new();
        for former in self
            .host
            .journal
            .iter()
            .flat_map(|journal| &journal.changes)
        {
            match *former {
                Former::Class(value, _) => whole.push((value.as_object(), false)),
                Former::Elements(array, _) => whole.push((Some(array.erase()), true)),
                Former::Thread(thread, _) => whole.push((Some(thread.erase()), true)),
                Former::Variable(holder, position, _) => {
                    with_variable(holder, position, |object, place| {
                        olds.in_place(&mut self.machine.heap, object, place)
                    })
                }
                _ => {}
            }
        }
        for (object, has_contents) in whole {
            match (object, has_contents) {
                (Some(object), true) => self.substitute_in(olds, object)?,
                (Some(object), false) => self.substitute_class(olds, object)?,
                _ => {}
            }
        }
        for (_, value) in self.host.handles.iter_mut() {
            *value = olds.of(*value).unwrap_or(*value);
        }
        if self.heap.marker.is_marking() {
            olds.0
                .values()
                .for_each(|&old| self.heap.marker.shade_object(old));
        }
        Ok(())
    }

    fn substitute_in(&mut self, olds: &Substitutes, object: Gc<Header>) -> Result<()> {
        let heap = &mut self.machine.heap;
        match object.view() {
            View::Table(table) => {
                for entry in entries(heap, table) {
                    self.substitute_entry(olds, table, entry)?;
                }
            }
            View::Upvalue(upvalue) => olds.in_place(heap, object, upvalue.place()),
            View::NativeClosure(closure) => closure
                .upvalues()
                .iter()
                .for_each(|place| olds.in_place(heap, object, place)),
            View::Userdata(userdata) => userdata
                .user_values()
                .iter()
                .for_each(|place| olds.in_place(heap, object, place)),
            View::Thread(thread) => {
                let live = thread.stack.values().iter().take(thread.stack.live_end());
                live.for_each(|place| olds.in_place(heap, object, place));
            }
            View::Array(array) if !array.is_lent() => {
                let values = array.storage().borrow().values().to_vec();
                for (index, value) in values.into_iter().enumerate() {
                    olds.of(value)
                        .map_or(Ok(()), |old| heap.set_element(array, index, old))?;
                }
            }
            _ => {}
        }
        self.substitute_class(olds, object)
    }

    fn substitute_entry(
        &mut self,
        olds: &Substitutes,
        table: Gc<Table>,
        (key, value, spelling): Entry,
    ) -> Result<()> {
        let (old_key, old_value) = (olds.of(key), olds.of(value));
        if old_key.is_some() {
            self.store(table, (key, Packed::NIL, spelling))?;
        } else if old_value.is_none() {
            return Ok(());
        }
        self.store(
            table,
            (old_key.unwrap_or(key), old_value.unwrap_or(value), spelling),
        )
    }

    fn substitute_class(&mut self, olds: &Substitutes, object: Gc<Header>) -> Result<()> {
        let value: Packed = match object.view() {
            View::Table(table) => table.into(),
            View::Userdata(userdata) => userdata.into(),
            _ => return Ok(()),
        };
        if let Some(&old) = self
            .metatable(value)
            .and_then(|new| olds.0.get(&new.address()))
        {
            let class = self.heap.indexes.classes.define(old)?;
            self.set_class(value, class);
        }
        Ok(())
    }

    fn note_successors(&mut self, functions: &[(Gc<Closure>, Gc<Closure>)]) -> Result<()> {
        let Some(table) = self.heap.get_text(self.registry, SUCCESSORS).as_table() else {
            return Ok(());
        };
        let news: HashMap<_, _> = functions
            .iter()
            .map(|&(old, new)| (old.address(), Packed::from(new)))
            .collect();
        // Still older ones go straight to the newest, so that those between can be freed.
        for (older, old, spelling) in entries(&self.heap, table) {
            if let Some(&new) = old.as_closure().and_then(|old| news.get(&old.address())) {
                self.store(table, (older, new, spelling))?;
            }
        }
        functions.iter().try_for_each(|&(old, new)| {
            self.store(table, (old.into(), new.into(), Spelling::Computed))
        })
    }
}

/// By the address of a new table, the old one that takes its place.
struct Substitutes(HashMap<usize, Gc<Table>>);

impl Substitutes {
    fn of(&self, value: Packed) -> Option<Packed> {
        match value.as_reference() {
            Some((object, selector)) => Some(Packed::reference(
                self.0.get(&object.address())?.erase(),
                selector,
            )),
            None => self
                .0
                .get(&value.as_table()?.address())
                .map(|&old| old.into()),
        }
    }

    fn in_place(&self, heap: &mut Heap, holder: Gc<Header>, place: &Place) {
        if let Some(old) = self.of(place.get()) {
            heap.marker.barrier(holder, old);
            place.set(old);
        }
    }
}
