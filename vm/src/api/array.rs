//! Typed arrays. Indices count from 0 here, as in a slice, and from 1 in scripts.

use std::cell::RefMut;
use std::ops::Range;

use perilune_bytecode::{Float, Int, Type, TypeKind};

use super::value::Rooted;
use super::{IntoValue, Scope, Table, Value};
use crate::error::{Error, ErrorKind, Result};
use crate::exec::element_index;
use crate::object;
use crate::object::{Gc, Storage, ValueType, stride};

/// A growable sequence of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Array<'s>(pub(crate) Rooted<'s, Gc<object::Array>>);

/// A view of an array's packed elements. While it lasts, other uses of the elements are errors.
#[non_exhaustive]
pub enum Elements<'s> {
    U8(RefMut<'s, [u8]>),
    I8(RefMut<'s, [i8]>),
    I16(RefMut<'s, [i16]>),
    U16(RefMut<'s, [u16]>),
    U32(RefMut<'s, [u32]>),
    I32(RefMut<'s, [i32]>),
    Int(RefMut<'s, [Int]>),
    Float(RefMut<'s, [Float]>),
    /// The `f32`s, or the lanes of the vectors, quaternions or matrices with no padding.
    Lanes(RefMut<'s, [f32]>),
}

impl<'s> Scope<'s> {
    /// An array of `len` zeros. The kind `Record`, and no other, comes with a record.
    pub fn array(
        &self,
        kind: TypeKind,
        record: Option<Table<'s>>,
        len: usize,
    ) -> Result<Array<'s>> {
        let element = Type {
            kind,
            depth: 0,
            is_optional: false,
        };
        self.array_of(element, record, len)
    }

    /// Like [`Scope::array`], also for elements that are optional or arrays themselves.
    pub(crate) fn array_of(
        &self,
        ty: Type,
        record: Option<Table<'s>>,
        len: usize,
    ) -> Result<Array<'s>> {
        let record = record.map(|record| record.0.within(self)).transpose()?;
        let array = self.rooted(|state| {
            state.refuse_stand_in(record, "used")?;
            let is_record = record.map(|record| state.heap.is_record(record));
            if is_record != (ty.kind == TypeKind::Record).then_some(true) {
                return Err(state.placed_error(&[b"bad array kind (record expected, got table)"]));
            }
            state.allocating(&[], |heap| heap.new_array(ValueType { ty, record }, len))
        })?;
        Ok(Array(Rooted::new(array, self.owner())))
    }
}

impl<'s> Array<'s> {
    /// The kind of the elements, without their `[]` or `?`.
    #[inline]
    pub fn kind(self) -> TypeKind {
        self.element_type().kind
    }

    #[inline]
    pub fn element_type(self) -> Type {
        self.0.raw.element.ty
    }

    /// The record, if the kind is `Record`.
    pub fn record(self) -> Option<Table<'s>> {
        let record = self.0.raw.element.record?;
        Some(Table(self.0.sibling(record)))
    }

    /// How many lanes each element has; 1 unless they are vectors, quaternions or matrices.
    #[inline]
    pub fn lane_count(self) -> usize {
        stride(self.element_type())
    }

    #[inline]
    pub fn len(self) -> usize {
        self.0.raw.len()
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// An element, or nil if there is none.
    #[inline]
    pub fn get(self, cx: &Scope<'s>, index: usize) -> Result<Value<'s>> {
        let array = self.0.within(cx)?;
        let element = cx.state().get_element(array, index)?;
        Ok(cx.root(element))
    }

    /// Like [`Table::next`], with the keys that scripts use. It passes over nil elements.
    pub(crate) fn next(
        self,
        cx: &Scope<'s>,
        key: Value<'s>,
    ) -> Result<Option<(Value<'s>, Value<'s>)>> {
        let from = match key {
            Value::Nil => Some(0),
            _ => element_index(key.within(cx)?).checked_add(1),
        };
        let from = from.ok_or_else(|| Error::new(ErrorKind::Runtime, "invalid key to 'next'"))?;
        let array = self.0.within(cx)?;
        let found = cx.state().next_element(array, from)?;
        Ok(found.map(|(index, element)| (Value::Int(index as Int + 1), cx.root(element))))
    }

    /// Replaces an element, or appends one if `index` is the length.
    #[inline]
    pub fn set(self, cx: &Scope<'s>, index: usize, value: impl IntoValue<'s>) -> Result<()> {
        let key = index.saturating_add(1).into_value(cx)?.within(cx)?;
        let (array, value) = (self.0.within(cx)?, value.into_value(cx)?.within(cx)?);
        cx.state().store_element(array, key, value)
    }

    pub fn push(self, cx: &Scope<'s>, value: impl IntoValue<'s>) -> Result<()> {
        self.set(cx, self.len(), value)
    }

    /// Removes the last element and returns it, or nil if there is none.
    pub fn pop(self, cx: &Scope<'s>) -> Result<Value<'s>> {
        let rest = self.len().saturating_sub(1);
        let last = self.get(cx, rest)?;
        self.resize(cx, rest).map(|()| last)
    }

    /// Drops elements from the end, or adds zeros.
    pub fn resize(self, cx: &Scope<'s>, len: usize) -> Result<()> {
        let (array, mut state) = (self.0.within(cx)?, cx.state());
        state.check_not_lent(array)?;
        state.before_array_change(array)?;
        state.allocating(&[], |heap| heap.resize_array(array, len))
    }

    fn check_range(self, cx: &Scope<'s>, range: &Range<usize>) -> Result<Gc<object::Array>> {
        let (array, state) = (self.0.within(cx)?, cx.state());
        if range.start > range.end || range.end > array.len() {
            return Err(state.placed_error(&[b"range is outside the array"]));
        }
        state.check_not_lent(array).map(|()| array)
    }

    /// Sets every element of a range.
    pub fn fill(self, cx: &Scope<'s>, range: Range<usize>, value: Value<'s>) -> Result<()> {
        let (array, value) = (self.check_range(cx, &range)?, value.within(cx)?);
        let mut state = cx.state();
        let value = state.admit_element(array, value)?;
        state.before_array_change(array)?;
        state.heap.fill_array(array, range, value);
        Ok(())
    }

    /// Copies a range of `source`, which has the same kind and may be this array, to the elements
    /// from `to` on. Those that go past the end are appended.
    pub fn copy_from(
        self,
        cx: &Scope<'s>,
        to: usize,
        source: Array<'s>,
        from: Range<usize>,
    ) -> Result<()> {
        let target = self.check_range(cx, &(0..to))?;
        let source = source.check_range(cx, &from)?;
        let mut state = cx.state();
        if source.element != target.element {
            return Err(state.placed_error(&[b"arrays differ in kind"]));
        }
        state.before_array_change(target)?;
        state.allocating(&[], |heap| {
            heap.copy_elements(source, from.clone(), target, to)
        })
    }

    /// A new array with the same elements.
    pub fn duplicate(self, cx: &Scope<'s>) -> Result<Array<'s>> {
        let array = self.check_range(cx, &(0..0))?;
        let copy = cx.rooted(|state| state.allocating(&[], |heap| heap.clone_array(array)))?;
        Ok(Array(Rooted::new(copy, cx.owner())))
    }

    /// `None` unless the elements are packed numbers or lanes, and no other view of them exists.
    pub fn elements(self) -> Option<Elements<'s>> {
        let storage = self.0.raw.storage().try_borrow_mut().ok()?;
        macro_rules! view {
            ($variant:ident, $view:ident) => {
                RefMut::filter_map(storage, |storage| match storage {
                    Storage::$variant(list) => Some(&mut list[..]),
                    _ => None,
                })
                .ok()
                .map(Elements::$view)
            };
        }
        match *storage {
            Storage::Bytes(_) if self.kind() == TypeKind::U8 => view!(Bytes, U8),
            Storage::I8s(_) => view!(I8s, I8),
            Storage::I16s(_) => view!(I16s, I16),
            Storage::U16s(_) => view!(U16s, U16),
            Storage::U32s(_) => view!(U32s, U32),
            Storage::I32s(_) => view!(I32s, I32),
            Storage::Ints(_) => view!(Ints, Int),
            Storage::Floats(_) => view!(Floats, Float),
            Storage::Lanes(_) => view!(Lanes, Lanes),
            Storage::Bytes(_) | Storage::Values(_) => None,
        }
    }
}
