//! Taking back what a failed reload changed.

use crate::error::Result;
use crate::heap::Spelling;
use crate::object::{Gc, Header, Packed, Place, Table, Thread};
use crate::state::{Former, Journal, Scope, State, ThreadCopy};

/// The object and place of a [`Former::Variable`].
pub(super) fn with_variable(
    holder: Packed,
    position: usize,
    action: impl FnOnce(Gc<Header>, &Place),
) {
    let Some(object) = holder
        .as_object()
        .or(holder.as_reference().map(|(upvalue, _)| upvalue))
    else {
        return;
    };
    match object.view() {
        crate::object::View::Upvalue(upvalue) => action(object, upvalue.place()),
        crate::object::View::NativeClosure(closure) => {
            action(object, &closure.upvalues()[position])
        }
        crate::object::View::Userdata(userdata) => {
            action(object, &userdata.user_values()[position])
        }
        _ => {}
    }
}

impl State {
    /// The journal is no longer the VM's, and its roots are among the host's.
    pub(super) fn undo(&mut self, journal: Journal) -> Result<()> {
        for former in journal.changes.into_iter().rev() {
            match former {
                Former::Field(table, key, old) => {
                    self.heap.set(table, key, old, Spelling::Restored)?
                }
                Former::Order(table, keys) => self.reorder(table, &keys)?,
                Former::Class(value, class) => self.set_class(value, class),
                Former::Variable(holder, position, old) => {
                    with_variable(holder, position, |object, place| {
                        self.heap.marker.barrier(object, old);
                        place.set(old);
                    })
                }
                Former::Elements(array, copy) if !array.is_lent() => {
                    self.heap.take_contents(array, copy)
                }
                Former::Elements(..) => {}
                Former::Thread(thread, copy) => self.rewind(thread, *copy)?,
                Former::Outside(undo) => Scope::enter(self, undo),
            }
        }
        Ok(())
    }

    /// Puts the entries with these keys in this order.
    fn reorder(&mut self, table: Gc<Table>, keys: &[Packed]) -> Result<()> {
        let values: Vec<_> = keys.iter().map(|&key| self.heap.get(table, key)).collect();
        for &key in keys {
            self.heap.set(table, key, Packed::NIL, Spelling::Computed)?;
        }
        if table.hash().is_some_and(|hash| hash.borrow().is_empty()) {
            self.heap.invalidate(table);
            table.drop_hash(self.heap.allocator());
        }
        for (&key, value) in keys.iter().zip(values) {
            // A key whose value is still to be put back keeps its place meanwhile.
            let value = if value.is_nil() {
                Packed::bool(false)
            } else {
                value
            };
            self.heap.set(table, key, value, Spelling::Restored)?;
        }
        Ok(())
    }

    fn rewind(&mut self, thread: Gc<Thread>, copy: ThreadCopy) -> Result<()> {
        self.touch(thread);
        let heap = &mut self.machine.heap;
        thread
            .stack
            .restore(&heap.pages.allocator, copy.stack, |upvalue| {
                heap.marker.barrier(upvalue, upvalue.place().get())
            })?;
        thread.status.set(copy.status);
        thread.host_calls.set(copy.calls.0);
        thread.protected_calls.set(copy.calls.1);
        thread.failed.set(copy.error.is_some());
        thread.error.set(copy.error.unwrap_or(Packed::NIL));
        if copy.tenancy.is_some() || thread.tenant_key.get() != 0 {
            thread.change_tenancy(|tenancy| *tenancy = copy.tenancy.unwrap_or_default());
        }
        Ok(())
    }
}
