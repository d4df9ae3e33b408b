//! Declaring records, and making instances field by field.

use easy_ext::ext;

use crate::api::{DeclaredField, Record, Scope, Str, Table};
use crate::error::Result;

#[ext(RecordParts)]
pub impl<'s> Record<'s> {
    /// An instance whose fields are all still to be set.
    #[inline(always)]
    fn blank(self, cx: &Scope<'s>) -> Result<Table<'s>> {
        self.blank(cx)
    }

    /// Gives its default to each field whose index, counting from 0, is not given.
    #[inline(always)]
    fn fill_defaults(
        self,
        cx: &Scope<'s>,
        instance: Table<'s>,
        is_given: impl Fn(usize) -> bool,
    ) -> Result<()> {
        self.fill_defaults(cx, instance, is_given)
    }

    /// The types of the fields as scripts spell them, in slot order.
    fn field_types(self, cx: &Scope<'s>) -> Vec<Vec<u8>> {
        self.declared_fields(cx)
            .map(|field| cx.state().heap.type_text(field.ty))
            .collect()
    }
}

#[ext(Declaring)]
pub impl<'s> Table<'s> {
    /// Makes an empty table a record.
    #[inline(always)]
    fn declare_record(
        self,
        cx: &Scope<'s>,
        name: Str<'s>,
        parent: Option<Table<'s>>,
        own_fields: &[DeclaredField<'s>],
    ) -> Result<Record<'s>> {
        self.declare_record(cx, name, parent, own_fields)
    }
}

#[ext(Prescribing)]
pub impl<'s> Scope<'s> {
    /// The prescribed records by name.
    #[inline(always)]
    fn prescribed(&self) -> Table<'s> {
        self.prescribed()
    }
}
