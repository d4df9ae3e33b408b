//! What a mod loader needs of the VM in order to reload code.

use easy_ext::ext;

use crate::api::record::{initialise, root_field};
use crate::api::value::Rooted;
use crate::api::{Function, Scope, Table, Value};
use crate::error::Result;
use crate::heap::Initial;
use crate::reload::Reload;

#[ext(Reloading)]
pub impl<'s> Scope<'s> {
    /// Has the main function of a file list its records in `known`, and find them there in a reload.
    fn track_records(&self, file: Function<'s>, known: Table<'s>) -> Result<()> {
        let counts = self.table()?;
        counts.set(self, 1_usize, known)?;
        if let Some(closure) = file.0.within(self)?.as_closure() {
            self.store(closure.proto, &closure.proto.known_records, counts.into());
        }
        Ok(())
    }

    /// Runs `body` for at most `steps`, while tracked files redeclare their records. If it fails, those records and
    /// the `tables` get back what they had. The names of the old code's chunks start with `prefix`.
    fn reloading(
        &self,
        prefix: &[u8],
        tables: &[Table<'s>],
        steps: u64,
        body: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if self.state().host.reload.is_some() {
            return Err(self.error("another reload is under way"));
        }
        self.state().start_reload(prefix);
        let outcome = tables
            .iter()
            .try_for_each(|table| self.state().save_contents(table.0.within(self)?))
            .and_then(|()| {
                self.with_step_budget(steps, || body().and_then(|()| self.fill_late_defaults()))
            });
        let reload = self.state().host.reload.take();
        if let (Err(_), Some(reload)) = (&outcome, reload) {
            // The failure may be that the new code took all the memory.
            let allocator = self.state().heap.allocator().clone();
            let limit = allocator.limit();
            allocator.set_limit(usize::MAX);
            let undone = self.undo(&reload);
            allocator.set_limit(limit);
            undone?;
        }
        outcome
    }
}

impl<'s> Scope<'s> {
    fn fill_late_defaults(&self) -> Result<()> {
        let unfilled = self.state().unfilled_fields()?;
        unfilled
            .iter()
            .for_each(|&(_, field)| root_field(self, field));
        unfilled.into_iter().try_for_each(|(instance, field)| {
            self.nested(|cx| {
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

    fn undo(&self, reload: &Reload) -> Result<()> {
        self.state().restore_declarations(reload)?;
        reload.contents.iter().rev().try_for_each(|&(table, copy)| {
            self.nested(|cx| {
                let [table, copy] = [table, copy].map(|raw| Table(Rooted::new(raw, cx.owner())));
                restore(cx, table, copy)
            })
        })
    }
}

fn restore<'s>(cx: &Scope<'s>, table: Table<'s>, copy: Table<'s>) -> Result<()> {
    for keys in [table, copy] {
        let mut key = Value::Nil;
        while let Some((next, _)) = keys.next(cx, key)? {
            key = next;
            let old = copy.get(cx, key)?;
            if table.get(cx, key)?.within(cx)? != old.within(cx)? {
                table.set(cx, key, old)?;
            }
        }
    }
    Ok(())
}
