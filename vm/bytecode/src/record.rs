//! Record declarations in their stored form.

use crate::{StrConst, Type, TypeKind};

/// For `definerecord`, a record's own fields. For `checkrecord` and `getprescribed`, all the fields
/// that the code relies on, inherited ones first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RecordDecl {
    pub name: StrConst,
    /// In a check: the record is used as a parent, so any further fields move its child's slots.
    pub has_parent: bool,
    /// Its instances, and those of its children, can gain no other key.
    pub is_sealed: bool,
    pub fields: Vec<FieldDecl>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FieldDecl {
    pub name: StrConst,
    /// Optional if marked `?`, or if it is no array and its kind starts as nil.
    pub ty: Type,
    pub default: FieldDefault,
    pub is_transient: bool,
    /// It only gives a new default to the inherited field of its name.
    pub is_override: bool,
}

/// What an instance that omits a field starts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FieldDefault {
    /// The type's zero.
    None,
    /// Nil, a boolean, a number or a string.
    Value,
    /// The result of a function that is called for each instance.
    Thunk,
}

impl RecordDecl {
    /// How many registers `definerecord` reads: the parent, then each field's record and default.
    pub fn operand_count(&self) -> usize {
        let of_field = |field: &FieldDecl| {
            usize::from(field.ty.kind == TypeKind::Record)
                + usize::from(field.default != FieldDefault::None)
        };
        usize::from(self.has_parent) + self.fields.iter().map(of_field).sum::<usize>()
    }
}
