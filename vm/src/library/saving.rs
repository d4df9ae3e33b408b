//! What the libraries need in order to take values apart and put them together again.

use easy_ext::ext;
use perilune_bytecode::{Int, Type, TypeKind};

use crate::api::value::Rooted;
use crate::api::{Array, Buffer, Record, Ref, Scope, Table, Value};
use crate::error::Result;
use crate::exec::Origin;
pub use crate::heap::RecordSource;
use crate::heap::Target;
use crate::object::{Storage, ValueType};

/// The type of an array's elements, with its record.
pub type ElementType<'s> = (Type, Option<Table<'s>>);

#[ext(ArraySaving)]
pub impl<'s> Array<'s> {
    /// The size of an element, if the elements are packed.
    fn element_bytes(self, cx: &Scope<'s>) -> Result<Option<usize>> {
        let array = self.0.within(cx)?;
        cx.state().check_not_lent(array)?;
        Ok(array
            .storage()
            .borrow()
            .entry_bytes()
            .map(|bytes| bytes * self.lane_count()))
    }

    /// Appends packed elements, little-endian.
    fn write_bytes(self, cx: &Scope<'s>, out: &mut Buffer) -> Result<()> {
        let bytes = self.element_bytes(cx)?.unwrap_or(0) * self.len();
        cx.charge(bytes / 16)?;
        let out = out.prepare(cx, bytes)?;
        let maths = cx.state().heap.maths;
        self.0.raw.storage().borrow().write_bytes(maths, out);
        Ok(())
    }

    /// Replaces packed elements with those that `write_bytes` wrote. False if one is no
    /// value of the kind.
    fn read_bytes(self, cx: &Scope<'s>, bytes: &[u8]) -> Result<bool> {
        let Some(size) = self.element_bytes(cx)? else {
            return Ok(false);
        };
        cx.charge(bytes.len() / 16)?;
        self.resize(cx, bytes.len() / size)?;
        let mut storage = self.0.raw.storage().borrow_mut();
        storage.read_bytes(bytes);
        Ok(match &*storage {
            Storage::Bytes(list) if self.kind() == TypeKind::Boolean => {
                list.iter().all(|&byte| byte < 2)
            }
            Storage::U32s(list) => list.iter().all(|&entry| entry as Int >= 0),
            _ => true,
        })
    }

    /// The first index at `from` or later that holds what storing `value` would put there.
    fn find(self, cx: &Scope<'s>, from: usize, value: Value<'s>) -> Result<Option<usize>> {
        let (array, value, state) = (self.0.within(cx)?, value.within(cx)?, cx.state());
        state.check_not_lent(array)?;
        let value = state.heap.admit(array.element, value);
        Ok(value.and_then(|value| state.heap.find_element(array, from, value)))
    }

    /// Gives the elements a wider type, if that loses nothing. No typed place may hold the array.
    fn widen(self, cx: &Scope<'s>, (ty, record): ElementType<'s>) -> Result<bool> {
        let record = record.map(|record| record.0.within(cx)).transpose()?;
        let (array, mut state) = (self.0.within(cx)?, cx.state());
        state.check_not_lent(array)?;
        state.allocating(&[], |heap| heap.widen(array, ValueType { ty, record }))
    }
}

#[ext(RecordSaving)]
pub impl<'s> Record<'s> {
    fn source(self, cx: &Scope<'s>) -> RecordSource {
        let (record, state) = (self.table().0.within(cx).ok(), cx.state());
        let declaration = record.and_then(|record| state.heap.declaration(record));
        declaration.map(|it| it.source()).unwrap_or_default()
    }

    /// The type of the elements of the field in a slot, if that is an array field.
    fn element_type(self, cx: &Scope<'s>, slot: usize) -> Option<ElementType<'s>> {
        let field = self
            .field(cx, slot)
            .filter(|field| field.ty.ty.is_array())?;
        let ValueType { ty, record } = field.ty.element();
        let record = record.map(|record| {
            cx.root(record.into());
            Table(Rooted::new(record, cx.owner()))
        });
        Some((ty, record))
    }
}

#[ext(RefParts)]
pub impl<'s> Ref<'s> {
    /// The object and key, unless it refers to a variable.
    fn parts(self, cx: &Scope<'s>) -> Option<(Value<'s>, Value<'s>)> {
        let target = cx.state().heap.selectors.target(self.0.within(cx).ok()?)?;
        match target {
            Target::Element { object, key } => Some((cx.root(object), cx.root(key))),
            Target::Variable(..) => None,
        }
    }
}

#[ext(Referring)]
pub impl<'s> Scope<'s> {
    /// `&object[key]`
    fn reference(&self, object: Value<'s>, key: Value<'s>) -> Result<Value<'s>> {
        let (object, key) = (object.within(self)?, key.within(self)?);
        let reference = self
            .state()
            .refer_to_element(object, key, Origin::Unknown)?;
        Ok(self.root(reference))
    }
}
