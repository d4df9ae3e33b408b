//! The type of a field, variable or array element.

use perilune_bytecode::Type;

use super::{Gc, Table};

/// A type, with its record if its kind is `Record`. Whatever holds one keeps that record alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueType {
    pub ty: Type,
    pub record: Option<Gc<Table>>,
}

impl ValueType {
    /// The type of the elements of a `[kind]`.
    pub fn element(self) -> ValueType {
        let ty = self.ty.element();
        ValueType { ty, ..self }
    }
}
