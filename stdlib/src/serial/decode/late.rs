//! What must wait until the whole save has been read.
//!
//! A reference, a userdata and a stand-in are made from a table of their parts, and a converter
//! needs all that its value leads to. So their stores are put off, and then done from the innermost
//! container outwards.

use std::ops::Range;

use perilune_vm::library::*;
use perilune_vm::{Array, Result, Scope, Table, Value};

use super::{Decoder, MOD, NAME, Read};
use crate::random;
use crate::serial::queue::{Route, shown};
use crate::support::to_int;
use crate::table::append_range;

/// What a container stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Itself,
    /// It has the fields of an instance whose record is gone.
    Unknown,
    /// Its items are an object and a key.
    Reference,
    /// Its item is what the type's `__save` gave.
    Userdata,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stored {
    Element,
    Slot,
    Entry,
    /// In the slot of an array field, whose kind the array lacks.
    Widened,
    Already,
}

#[derive(Clone, Copy)]
pub(super) struct Store<'s> {
    pub key: Read<'s>,
    pub value: Read<'s>,
    pub converter: Value<'s>,
    pub stored: Stored,
}

impl<'s> Store<'s> {
    pub fn element(index: usize, value: Read<'s>) -> Self {
        Store {
            key: Value::Int(to_int(index)).into(),
            value,
            converter: Value::Nil,
            stored: Stored::Element,
        }
    }
}

struct Container {
    role: Role,
    /// The number of its record, or of its type's name.
    kind: Option<usize>,
    /// A typed place holds it, so it must keep its kind.
    is_typed: bool,
    is_finished: bool,
    /// Where its part of [`Late::uses`] starts.
    first_use: usize,
    /// Its part of [`Late::stores`] that is still to be done.
    stores: Range<usize>,
}

pub(super) struct Late<'s> {
    /// By position in the queue.
    containers: Vec<Container>,
    /// The positions of what each container holds, one container after another.
    uses: Vec<u32>,
    /// The positions of each store's key and value. The values are in `held`, three to a store.
    stores: Vec<([Option<u32>; 2], Stored)>,
    held: Table<'s>,
    /// By position, what has been made of a container.
    made: Table<'s>,
}

impl<'s> Late<'s> {
    pub fn new(cx: &Scope<'s>) -> Result<Self> {
        Ok(Late {
            containers: Vec::new(),
            uses: Vec::new(),
            stores: Vec::new(),
            held: cx.table()?,
            made: cx.table()?,
        })
    }

    pub fn add(&mut self, role: Role, kind: Option<usize>) -> Result<()> {
        self.containers.try_reserve(1)?;
        self.containers.push(Container {
            role,
            kind,
            is_typed: false,
            is_finished: false,
            first_use: 0,
            stores: 0..0,
        });
        Ok(())
    }

    pub fn kind(&self, position: usize) -> Option<usize> {
        self.containers[position].kind
    }

    pub fn start_contents(&mut self, position: usize) {
        self.containers[position].first_use = self.uses.len();
        self.containers[position].stores = self.stores.len()..self.stores.len();
    }

    pub fn note_use(&mut self, position: usize) -> Result<()> {
        self.uses.try_reserve(1)?;
        self.uses.push(position as u32);
        Ok(())
    }

    pub fn note_typed(&mut self, read: Read) {
        if let Some(position) = read.position {
            self.containers[position].is_typed = true;
        }
    }

    pub fn is_made_late(&self, read: Read) -> bool {
        read.position
            .is_some_and(|position| self.containers[position].role != Role::Itself)
    }

    pub fn put_off(&mut self, cx: &Scope, holder: usize, store: Store) -> Result<()> {
        self.stores.try_reserve(1)?;
        for (value, offset) in [store.key.value, store.value.value, store.converter]
            .into_iter()
            .zip(1..)
        {
            self.held.set(cx, 3 * self.stores.len() + offset, value)?;
        }
        let positions =
            [store.key, store.value].map(|read| read.position.map(|position| position as u32));
        self.stores.push((positions, store.stored));
        self.containers[holder].stores.end = self.stores.len();
        Ok(())
    }

    fn store<'n>(&self, cx: &Scope<'n>, index: usize) -> Result<Store<'n>>
    where
        's: 'n,
    {
        let (positions, stored) = self.stores[index];
        let read = |part: usize| {
            let position = positions[part].map(|position| position as usize);
            self.held
                .get(cx, 3 * index + part + 1)
                .map(|value| Read { value, position })
        };
        Ok(Store {
            key: read(0)?,
            value: read(1)?,
            converter: self.held.get(cx, 3 * index + 3)?,
            stored,
        })
    }

    /// What a value has become, unless it is still to be made.
    fn outcome<'n>(&self, cx: &Scope<'n>, read: Read<'n>) -> Result<Option<Value<'n>>>
    where
        's: 'n,
    {
        match read.position.filter(|_| self.is_made_late(read)) {
            None => Ok(Some(read.value)),
            Some(position) if self.containers[position].is_finished => {
                self.made.get(cx, position).map(Some)
            }
            Some(_) => Ok(None),
        }
    }

    /// Every position, each after those that it leads to unless they lead back to it.
    fn innermost_first(&self) -> Result<Vec<usize>> {
        let (count, mut order, mut path, mut seen) =
            (self.containers.len(), Vec::new(), Vec::new(), Vec::new());
        order.try_reserve_exact(count)?;
        seen.try_reserve_exact(count)?;
        seen.resize(count, false);
        let uses = |position: usize| {
            let end = self
                .containers
                .get(position + 1)
                .map_or(self.uses.len(), |next| next.first_use);
            (
                position,
                self.uses[self.containers[position].first_use..end].iter(),
            )
        };
        seen[0] = true;
        path.push(uses(0));
        while let Some((position, rest)) = path.last_mut() {
            match rest.find(|&&next| !std::mem::replace(&mut seen[next as usize], true)) {
                Some(&next) => {
                    path.try_reserve(1)?;
                    path.push(uses(next as usize));
                }
                None => {
                    order.push(*position);
                    path.pop();
                }
            }
        }
        Ok(order)
    }
}

impl<'s> Decoder<'s> {
    /// Does all that was put off, and gives what the saved value has become.
    pub(super) fn finish_late(&mut self, cx: &Scope<'s>, root: Read<'s>) -> Result<Value<'s>> {
        if self.late.stores.is_empty() && !self.late.is_made_late(root) {
            return Ok(root.value);
        }
        // Arrays change their kinds before any script can hold one.
        for position in 0..self.queue.len() {
            for index in self.late.containers[position].stores.clone() {
                if self.late.stores[index].1 == Stored::Widened {
                    cx.nested(|cx| self.widen(cx, position, index))?;
                }
            }
        }
        cx.charge(self.late.uses.len() / 4)?;
        for position in self.late.innermost_first()? {
            self.do_stores(cx, position)?;
            if self.late.containers[position].role != Role::Itself {
                cx.nested(|cx| self.late.made.set(cx, position, self.make(cx, position)?))?;
            }
            self.late.containers[position].is_finished = true;
        }
        (0..self.queue.len()).try_for_each(|position| self.do_stores(cx, position))?;
        Ok(self.late.outcome(cx, root)?.unwrap_or_default())
    }
}

impl<'s: 'n, 'n> Decoder<'s> {
    fn widen(&mut self, cx: &Scope<'n>, position: usize, index: usize) -> Result<()> {
        let Store { key, value, .. } = self.late.store(cx, index)?;
        let (Value::Table(table), Value::Array(array)) =
            (self.queue.get(cx, position)?, value.value)
        else {
            unreachable!("only an array in an instance is widened")
        };
        let is_free = value
            .position
            .is_some_and(|position| !self.late.containers[position].is_typed);
        if let Some(element) = element_type(cx, table, key.value)?.filter(|_| is_free) {
            cx.charge(array.len())?;
            array.widen(cx, element)?;
        }
        self.late.note_typed(value);
        self.late.stores[index].1 = Stored::Already;
        self.store(cx, table, position, key.value, value.value, Stored::Slot)
    }

    /// Does a container's stores, up to the first that needs what is still to be made.
    fn do_stores(&mut self, cx: &Scope<'n>, position: usize) -> Result<()> {
        for index in self.late.containers[position].stores.clone() {
            if !cx.nested(|cx| self.do_store(cx, position, index))? {
                break;
            }
            self.late.containers[position].stores.start += 1;
        }
        Ok(())
    }

    fn do_store(&self, cx: &Scope<'n>, position: usize, index: usize) -> Result<bool> {
        cx.charge(4)?;
        let Store {
            key,
            value,
            converter,
            stored,
        } = self.late.store(cx, index)?;
        let (Some(key), Some(mut value)) =
            (self.late.outcome(cx, key)?, self.late.outcome(cx, value)?)
        else {
            return Ok(false);
        };
        let blame = |error| self.queue.blame(cx, Route::Field(position, key), error);
        match self.queue.get(cx, position)? {
            // An entry whose key is gone goes with it.
            _ if stored == Stored::Already || key.is_nil() => {}
            Value::Table(table) => {
                if !converter.is_nil() {
                    value = cx.call_one(converter, value).map_err(blame)?;
                    if let Some(array) = as_array_field(cx, table, key, value).map_err(blame)? {
                        value = array.into();
                    }
                }
                self.store(cx, table, position, key, value, stored)?;
            }
            array => cx.set(array, key, value).map_err(blame)?,
        }
        Ok(true)
    }

    fn make(&self, cx: &Scope<'n>, position: usize) -> Result<Value<'n>> {
        cx.charge(4)?;
        let (Value::Table(parts), place) = (
            self.queue.get(cx, position)?,
            self.queue.place_of(cx, position)?,
        ) else {
            unreachable!("parts are in a table")
        };
        let unknown = self.migrations.unknown;
        let made = match (
            self.late.containers[position].role,
            self.saved_record(cx, position)?,
        ) {
            (Role::Reference, _) => self.reference(cx, position, parts),
            (Role::Unknown, Some(saved)) => {
                cx.call_one(unknown, (saved.get(cx, NAME)?, parts, saved.get(cx, MOD)?))
            }
            _ => {
                let name = self
                    .numbered
                    .get(cx, self.late.kind(position).map(|number| number + 1))?;
                match restorer(cx, name)? {
                    Value::Nil if self.migrations.is_raw => parts.get(cx, 1),
                    Value::Nil if !unknown.is_nil() => cx.call_one(unknown, (name, parts)),
                    Value::Nil => {
                        let problem = format!(
                            "the host has no way to restore a '{}'",
                            shown(&cx.to_str(name)?)
                        );
                        return Err(self.queue.error(cx, place, &problem));
                    }
                    restore => cx.call_one(restore, parts.get(cx, 1)?),
                }
            }
        };
        made.map_err(|error| self.queue.blame(cx, place, error))
    }

    /// A reference follows its field's new name, and goes if its object does.
    fn reference(&self, cx: &Scope<'n>, position: usize, parts: Table<'n>) -> Result<Value<'n>> {
        let (object, mut key) = (parts.get(cx, 1)?, parts.get(cx, 2)?);
        let first = self
            .late
            .uses
            .get(self.late.containers[position].first_use)
            .map(|&it| it as usize);
        if let Some(holder) = first
            && self.queue.get(cx, holder)? == object
            && let Some(rules) = self.rules(cx, holder)?
        {
            key = rules.of(cx, key)?.0;
        }
        if object.is_nil() {
            Ok(object)
        } else {
            cx.reference(object, key)
        }
    }
}

fn element_type<'s>(
    cx: &Scope<'s>,
    table: Table<'s>,
    key: Value<'s>,
) -> Result<Option<ElementType<'s>>> {
    let (Some(record), Value::Str(name)) = (table.record(cx), key) else {
        return Ok(None);
    };
    Ok(table
        .slot_of(cx, name)?
        .and_then(|slot| record.element_type(cx, slot)))
}

/// For an array field, a copy of a list or an array of another kind that a converter gave.
fn as_array_field<'s>(
    cx: &Scope<'s>,
    table: Table<'s>,
    key: Value<'s>,
    list: Value<'s>,
) -> Result<Option<Array<'s>>> {
    let (ty, record) = match (element_type(cx, table, key)?, list) {
        (Some(element), Value::Array(array))
            if (array.element_type(), array.record()) != element =>
        {
            element
        }
        (Some(element), Value::Table(_)) => element,
        _ => return Ok(None),
    };
    let array = cx.array_of(ty, record, 0)?;
    append_range(cx, array, list, 1, cx.len(list)?).map(|()| Some(array))
}

/// The `__restore` of the userdata type with this name, or nil.
fn restorer<'s>(cx: &Scope<'s>, name: Value<'s>) -> Result<Value<'s>> {
    // A C host's `luaL_newmetatable` lists its types in the registry, as streams are.
    let mut metatables = match cx.registry().get(cx, name)? {
        Value::Table(metatable) => vec![metatable],
        _ if name == cx.str(random::STREAM)?.into() => vec![random::metatable(cx)?],
        _ => cx.host_metatables(),
    };
    cx.charge(metatables.len())?;
    metatables.retain(|metatable| metatable.get(cx, "__name").is_ok_and(|own| own == name));
    metatables
        .first()
        .map_or(Ok(Value::Nil), |metatable| metatable.get(cx, "__restore"))
}
