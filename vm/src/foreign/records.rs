//! Prescribed records, and the fields of their instances by slot.

use super::{Client, ForeignStack, Unrooted};
use crate::error::Result;
use crate::heap::Spelling;
use crate::object::{Gc, Packed, Place, Str, Table};

/// A declared field. A prescribed record never changes or dies, and keeps the name alive.
#[derive(Clone, Copy, PartialEq)]
pub struct ForeignSlot {
    record: Gc<Table>,
    index: usize,
    name: Gc<Str>,
}

impl ForeignSlot {
    pub fn record(self) -> Unrooted {
        Unrooted(self.record.into())
    }
}

impl<C: Client> ForeignStack<C> {
    pub fn prescribed(self, name: &[u8]) -> Option<Unrooted> {
        let record = self.vm(|vm| vm.heap.get_text(vm.prescribed, name));
        Some(Unrooted(record)).filter(|record| record.is_table())
    }

    pub fn record_name(self, record: Unrooted) -> Vec<u8> {
        let name = |record| self.vm(|vm| vm.heap.record_name(record).to_vec());
        record.0.as_table().map(name).unwrap_or_default()
    }

    #[inline(always)]
    pub fn is_instance(self, value: Unrooted, record: Unrooted) -> bool {
        let has_made = |record| self.vm(|vm| vm.heap.is_instance(value.0, record));
        record.0.as_table().is_some_and(has_made)
    }

    pub fn find_slot(self, record: Unrooted, field: &[u8]) -> Option<ForeignSlot> {
        let record = record.0.as_table()?;
        self.vm(|vm| {
            let fields = &vm.heap.declaration(record)?.fields;
            let index = fields.iter().position(|it| it.name.bytes() == field)?;
            Some(ForeignSlot {
                record,
                index,
                name: fields[index].name,
            })
        })
    }

    #[inline(always)]
    fn instance_with(self, object: Unrooted, slot: ForeignSlot) -> Option<Gc<Table>> {
        let table = object.0.as_table();
        table.filter(|_| self.is_instance(object, slot.record()))
    }

    /// `None` unless `object` is an instance of the slot's record.
    #[inline(always)]
    pub fn get_slot(self, object: Unrooted, slot: ForeignSlot) -> Option<Unrooted> {
        let table = self.instance_with(object, slot)?;
        let value = table.slots().get(slot.index).map(Place::get);
        Some(Unrooted(value.unwrap_or(Packed::NIL)))
    }

    /// `None` as for [`ForeignStack::get_slot`].
    #[inline(always)]
    pub fn set_slot(
        self,
        object: Unrooted,
        slot: ForeignSlot,
        value: Unrooted,
    ) -> Option<Result<()>> {
        let table = self.instance_with(object, slot)?;
        if self.try_store_slot(table, slot.index, value.0) {
            return Some(Ok(()));
        }
        Some(self.running(|vm| vm.raw_set(table, slot.name.into(), value.0, Spelling::Name)))
    }
}
