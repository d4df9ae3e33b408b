//! Giving an array's elements a type that holds all that theirs does.

use perilune_bytecode::TypeKind;

use super::Heap;
use crate::object::{Array, Gc, OutOfMemory, ValueType};

impl Heap {
    /// Whether `to` is meant for every value of `from`. An integer may still have no exact float.
    fn is_widening(&self, from: ValueType, to: ValueType) -> bool {
        use TypeKind::*;
        let (narrow, wide) = (from.ty.kind, to.ty.kind);
        if wide == Any && !to.ty.is_array() {
            return true;
        } else if from.ty.is_optional && !to.ty.is_optional {
            return false;
        } else if from.ty.is_array() || to.ty.is_array() {
            return from.ty.is_array() == to.ty.is_array()
                && (narrow, from.record) == (wide, to.record);
        }
        match (narrow.integer_range(), wide.integer_range()) {
            (Some(from), Some(to)) => to.contains(from.start()) && to.contains(from.end()),
            (Some(_), None) => matches!(wide, Int | F32 | Float | Number),
            _ => match (narrow, wide) {
                (Record, Record) => self.lineage(from.record).any(|it| Some(it) == to.record),
                (Int | F32, Float) | (Int | F32 | Float, Number) | (Record, Table) => true,
                _ => narrow == wide,
            },
        }
    }

    /// A copy with elements of the type `to`, if that loses nothing. Rust code has no view of them.
    pub fn widened(
        &mut self,
        array: Gc<Array>,
        to: ValueType,
    ) -> Result<Option<Gc<Array>>, OutOfMemory> {
        if !self.is_widening(array.element, to) {
            return Ok(None);
        }
        self.owe(crate::steps::values(array.len()));
        let copy = self.new_array(to, array.len())?;
        for index in 0..array.len() {
            let narrow = self.element(array, index)?;
            let is_exact = |wide: &_| narrow.as_int().is_none() || narrow.raw_equal(*wide);
            let Some(wide) = self.admit(copy.element, narrow).filter(is_exact) else {
                return Ok(None);
            };
            self.set_element(copy, index, wide)?;
        }
        Ok(Some(copy))
    }

    /// Like [`Heap::widened`], but the array keeps its identity. No typed place may hold it.
    pub fn widen(&mut self, array: Gc<Array>, to: ValueType) -> Result<bool, OutOfMemory> {
        let Some(copy) = self.widened(array, to)? else {
            return Ok(false);
        };
        self.take_contents(array, copy);
        Ok(true)
    }

    /// Gives an array the type and elements of another, which is not used again.
    pub fn take_contents(&mut self, array: Gc<Array>, other: Gc<Array>) {
        self.before_change(array);
        array.swap_contents(other);
        if self.marker.has_reached(array) {
            self.marker.gray.push(array.erase());
        }
    }
}
