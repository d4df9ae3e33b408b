//! Indexing, tables and metatables. Objects, keys and values are on a stack.

use perilune_bytecode::Int;

use super::{Client, ForeignStack, Terminated, Unrooted};
use crate::error::{Error, Result};
use crate::exec::Origin;
use crate::heap::{Heap, Spelling};
use crate::object::{ClassId, Gc, LayoutId, Packed, Place, Table};

/// A table with more fields is likely a dictionary, whose keys take no slots.
const MOST_HINTED_SLOTS: usize = 64;

#[inline(always)]
fn table_in(value: Unrooted) -> Result<Gc<Table>> {
    let table = value.0.as_table();
    table.ok_or_else(|| Error::runtime("table expected"))
}

#[inline(always)]
fn raw_get(heap: &Heap, table: Gc<Table>, key: Packed) -> Packed {
    match key.as_int() {
        Some(key) => heap.get_int(table, key),
        None => heap.get(table, key),
    }
}

impl Unrooted {
    /// `table[key]`, if that is in the list of a table.
    #[inline(always)]
    pub fn try_item(self, key: i64) -> Option<Unrooted> {
        let (table, position) = (
            self.0.as_table()?,
            usize::try_from(key.wrapping_sub(1)).ok()?,
        );
        Some(Unrooted(table.items().get(position)?.get()))
    }

    /// The length of a table, with no metamethod.
    #[inline(always)]
    pub fn border(self) -> Option<usize> {
        Some(self.0.as_table()?.length())
    }
}

impl<C: Client> ForeignStack<C> {
    #[inline(always)]
    pub fn registry(self) -> Unrooted {
        Unrooted(self.vm(|vm| vm.registry).into())
    }

    #[inline(always)]
    pub fn new_table(self, items: usize, fields: usize) -> Result<Unrooted> {
        let slots = fields.min(MOST_HINTED_SLOTS);
        let table = self.allocate(|heap| heap.new_table(LayoutId::EMPTY, slots, items))?;
        Ok(Unrooted(table.into()))
    }

    /// `object[key]`.
    #[inline(always)]
    pub fn index(self, object: Unrooted, key: Unrooted) -> Result<Unrooted> {
        if let Some(table) = object.0.as_table() {
            let value = self.vm(|vm| raw_get(&vm.heap, table, key.0));
            if !value.is_nil() || table.class.get() == ClassId::NONE {
                return Ok(Unrooted(value));
            }
        }
        self.index_in_full(object, key)
    }

    #[inline(never)]
    fn index_in_full(self, object: Unrooted, key: Unrooted) -> Result<Unrooted> {
        self.operate(|vm| vm.index(object.0, key.0, Origin::Unknown))
    }

    /// `object.name`, if it is a table and the caches know.
    #[inline(always)]
    pub fn try_field(self, object: Unrooted, name: Terminated) -> Option<Unrooted> {
        let table = object.0.as_table()?;
        let slot = self.vm(|vm| vm.heap.layouts.cached_slot(table.layout(), name.0))?;
        let value = match table.slots().get(slot) {
            Some(place) => place.get(),
            None => table.hash().is_none().then_some(Packed::NIL)?,
        };
        let class = table.class.get();
        if !value.is_nil() || class == ClassId::NONE {
            return Some(Unrooted(value));
        }
        let identity = match slot < table.slots().len() {
            true => class.bare_identity(),
            false => table.identity(),
        };
        self.vm(|vm| vm.heap.cached_inherited(identity, name.0))
            .map(Unrooted)
    }

    /// `object.name`.
    #[inline(always)]
    pub fn field(self, object: Unrooted, name: Terminated) -> Result<Unrooted> {
        let found = object.0.as_table().and_then(|table| {
            self.vm(|vm| {
                let found = vm.heap.lookup(table, name.0).get();
                vm.pay_heap();
                found
            })
        });
        match found {
            Some(value) => Ok(Unrooted(value)),
            None => self.index_in_full(object, name.into()),
        }
    }

    #[inline(always)]
    pub fn raw_get(self, table: Unrooted, key: Unrooted) -> Result<Unrooted> {
        let table = table_in(table)?;
        Ok(Unrooted(self.vm(|vm| raw_get(&vm.heap, table, key.0))))
    }

    /// A field of the registry.
    #[inline(always)]
    pub fn registered(self, name: Terminated) -> Unrooted {
        Unrooted(self.vm(|vm| vm.heap.get_name(vm.registry, name.0)))
    }

    /// The same, by an integer.
    #[inline(always)]
    pub fn registered_at(self, key: Int) -> Unrooted {
        Unrooted(self.vm(|vm| vm.heap.get_int(vm.registry, key)))
    }

    /// `object[key] = value`.
    #[inline(always)]
    pub fn store(self, object: Unrooted, key: Unrooted, value: Unrooted) -> Result<()> {
        self.store_as(Spelling::Computed, object.0, key.0, value.0)
    }

    #[inline(never)]
    fn store_as(
        self,
        spelling: Spelling,
        object: Packed,
        key: Packed,
        value: Packed,
    ) -> Result<()> {
        match object.as_table() {
            Some(table) if table.class.get() == ClassId::NONE => {
                self.running(|vm| vm.raw_set(table, key, value, spelling))
            }
            _ => self
                .operate(|vm| vm.new_index(object, key, value, spelling, Origin::Unknown))
                .map(drop),
        }
    }

    /// `object.name = value`, if the caches lead to a slot that can simply take it.
    #[inline(always)]
    pub fn try_store_field(self, object: Unrooted, name: Terminated, value: Unrooted) -> bool {
        object.0.as_table().is_some_and(|table| {
            let slot = self.vm(|vm| vm.heap.layouts.cached_slot(table.layout(), name.0));
            slot.is_some_and(|slot| self.try_store_slot(table, slot, value.0))
        })
    }

    /// `object.name = value`.
    #[inline(always)]
    pub fn store_field(self, object: Unrooted, name: Terminated, value: Unrooted) -> Result<()> {
        let is_stored = object.0.as_table().is_some_and(|table| {
            self.vm(|vm| {
                let may_allocate = !vm.collection_is_due();
                let is_stored = !name.bytes().starts_with(b"__")
                    && vm.heap.store_recalled(table, name.0, value.0, may_allocate);
                vm.pay_heap();
                is_stored
            })
        });
        if is_stored {
            return Ok(());
        }
        self.store_as(Spelling::Name, object.0, name.0.into(), value.0)
    }

    /// Stores to a slot, if that needs no metamethod and no check.
    #[inline(always)]
    pub(super) fn try_store_slot(self, table: Gc<Table>, slot: usize, value: Packed) -> bool {
        let fits = |place: &&Place| table.can_replace(place.get(), value);
        let Some(place) = table.slots().get(slot).filter(fits) else {
            return false;
        };
        if table.is_observed() {
            return false;
        }
        self.vm(|vm| vm.heap.barrier(table, place, value));
        place.set(value);
        true
    }

    #[inline(always)]
    pub fn raw_set(self, table: Unrooted, key: Unrooted, value: Unrooted) -> Result<()> {
        let table = table_in(table)?;
        self.vm(|vm| vm.raw_set(table, key.0, value.0, Spelling::Computed))
    }

    /// The key and the value that follow `key`, if that is one of a table's.
    #[inline(always)]
    pub fn try_next(self, table: Unrooted, key: Unrooted) -> Option<Option<(Unrooted, Unrooted)>> {
        let table = table.0.as_table()?;
        self.vm(|vm| {
            let entry = vm.heap.advance(table, vm.heap.cursor_after(table, key.0)?);
            vm.pay_heap();
            Some(entry.map(|(key, value, _)| (Unrooted(key), Unrooted(value))))
        })
    }

    #[inline(always)]
    pub fn metatable(self, object: Unrooted) -> Option<Unrooted> {
        let metatable = self.vm(|vm| vm.metatable(object.0))?;
        Some(Unrooted(metatable.into()))
    }

    /// A field of the metatable, or nil.
    #[inline]
    pub fn metafield(self, object: Unrooted, name: Terminated) -> Unrooted {
        let field = self.vm(|vm| Some(vm.heap.metafield(vm.metatable(object.0)?, name.0)));
        Unrooted(field.unwrap_or(Packed::NIL))
    }

    #[inline]
    pub fn set_metatable(self, object: Unrooted, metatable: Unrooted) -> Result<()> {
        if let Some(table) = object.0.as_table() {
            self.vm(|vm| vm.check_writable(table, Packed::NIL))?;
        }
        let class = match metatable.is_nil() {
            true => ClassId::NONE,
            false => self.class_for(metatable)?,
        };
        self.vm(|vm| vm.set_class(object.0, class));
        Ok(())
    }

    #[inline]
    pub(super) fn class_for(self, metatable: Unrooted) -> Result<ClassId> {
        let metatable = table_in(metatable)?;
        self.allocate(|heap| heap.indexes.classes.define(metatable))
    }
}
