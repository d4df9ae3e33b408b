//! What the array library needs.

use easy_ext::ext;
use perilune_bytecode::Type;

use crate::api::{Array, Scope, Table, Value};
use crate::error::Result;

#[ext(ArrayMaking)]
pub impl<'s> Scope<'s> {
    /// Like [`Scope::array`], also for elements that are optional or arrays themselves.
    #[inline(always)]
    fn array_of(&self, ty: Type, record: Option<Table<'s>>, len: usize) -> Result<Array<'s>> {
        self.array_of(ty, record, len)
    }
}

#[ext(ArrayParts)]
pub impl<'s> Array<'s> {
    /// The type of the elements as a script spells it.
    fn kind_name(self, cx: &Scope<'s>) -> Result<Vec<u8>> {
        let element = self.0.within(cx)?.element;
        Ok(cx.state().heap.type_text(element))
    }

    fn has_kind_of(self, other: Array<'s>) -> bool {
        self.0.raw.element == other.0.raw.element
    }

    /// Like [`Table::next`], with the keys that scripts use. It passes over nil elements.
    #[inline(always)]
    fn next(self, cx: &Scope<'s>, key: Value<'s>) -> Result<Option<(Value<'s>, Value<'s>)>> {
        self.next(cx, key)
    }
}
