//! What a mod loader and the libraries need of the VM in order to reload code.

use easy_ext::ext;
use hashbrown::HashMap;

use crate::api::record::{initialise, root_field};
use crate::api::{Array, Function, Scope, Table, Value};
use crate::error::Result;
use crate::exec::LOCALS_ITEM;
use crate::heap::Initial;

#[ext(Reloading)]
pub impl<'s> Scope<'s> {
    /// Has the main function of a file list its records in `known`, and find them there in a reload.
    /// It also notes its locals.
    fn track_file(&self, file: Function<'s>, known: Table<'s>) -> Result<()> {
        let tracking = self.table()?;
        tracking.set(self, 1_usize, known)?;
        tracking.set(self, LOCALS_ITEM, self.table()?)?;
        if let Some(closure) = file.0.within(self)?.as_closure() {
            self.store(closure.proto, &closure.proto.known_records, tracking.into());
        }
        Ok(())
    }

    /// Once a tracked file has run: by name, the tables and functions that were in its locals. A
    /// name that has had two is left out.
    fn take_locals(&self, file: Function<'s>) -> Result<Table<'s>> {
        let (named, Some(closure)) = (self.table()?, file.0.within(self)?.as_closure()) else {
            return self.table();
        };
        let proto = closure.proto;
        let Value::Table(tracking) = self.root(proto.known_records.get()) else {
            return Ok(named);
        };
        self.store(proto, &proto.known_records, Value::Nil);
        let mut values = HashMap::new();
        if let Value::Table(noted) = tracking.get(self, LOCALS_ITEM)? {
            for (local, number) in proto.function().debug.locals.iter().zip(1_usize..) {
                let value = noted.get(self, number)?;
                if !value.is_nil() {
                    values
                        .entry(&local.name[..])
                        .and_modify(|known| *known = Value::Nil)
                        .or_insert(value);
                }
            }
        }
        for local in &proto.function().debug.locals {
            values
                .remove(&local.name[..])
                .map_or(Ok(()), |value| named.set(self, &local.name[..], value))?;
        }
        Ok(named)
    }

    #[inline(always)]
    fn is_reloading(&self) -> bool {
        self.state().host.journal.is_some()
    }

    /// The elements of an array that is no argument are about to change through a view.
    #[inline(always)]
    fn before_view(&self, array: Array<'s>) -> Result<()> {
        let array = array.0.within(self)?;
        self.state().before_array_change(array)
    }

    /// Should the reload that is under way fail, `undo` gets the object, unless an earlier one does.
    fn undo_on_failure(
        &self,
        object: Value<'s>,
        undo: impl for<'n> FnOnce(Value<'n>) + 'static,
    ) -> Result<()> {
        let object = object.within(self)?;
        self.state()
            .before_outside_change(object, Box::new(move |cx| undo(cx.root(object))));
        Ok(())
    }
}

/// Gives live instances the defaults that had to wait for the new code.
pub(super) fn fill_late_defaults(cx: &Scope<'_>) -> Result<()> {
    let unfilled = cx.state().unfilled_fields()?;
    unfilled
        .iter()
        .for_each(|&(_, field)| root_field(cx, field));
    unfilled.into_iter().try_for_each(|(instance, field)| {
        cx.nested(|cx| {
            let value = match field.initial {
                Initial::Computed(function) => {
                    let results = cx.protected_call(cx.root(function), (), true)?;
                    results.first().copied().unwrap_or_default().within(cx)?
                }
                _ => cx.state().allocating(&[], |heap| heap.zero(field.ty))?,
            };
            initialise(cx, instance, field, value)
        })
    })
}
