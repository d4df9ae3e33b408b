//! Taking back what a failed reload changed.

use hashbrown::HashSet;

use crate::error::Result;
use crate::heap::Spelling;
use crate::object::{Gc, Header, LayoutId, Packed, Place, Str, Table, Thread};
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

impl Journal {
    /// The names that old tables had no slots for, with those of each table together.
    pub(super) fn new_names(&self) -> Vec<(Gc<Table>, Gc<Str>)> {
        let names = self.changes.iter().filter_map(|former| match *former {
            Former::Slot(table, name) => Some((table, name)),
            _ => None,
        });
        let (mut names, mut ranks) = (Vec::from_iter(names), hashbrown::HashMap::new());
        for (table, _) in &names {
            let next = ranks.len();
            ranks.entry(table.address()).or_insert(next);
        }
        names.sort_by_key(|(table, _)| ranks[&table.address()]);
        names
    }
}

impl State {
    /// Takes away the slots that the reload gave to old tables, which are nil again by now. They
    /// would show in reflection, in saves, and in the order of names that are added later.
    pub(super) fn drop_new_slots(&mut self, new_names: Vec<(Gc<Table>, Gc<Str>)>) -> Result<()> {
        let heap = &mut self.machine.heap;
        for group in new_names.chunk_by(|one, other| one.0 == other.0) {
            let (table, mark) = (group[0].0, heap.pages.new_mark);
            let added: HashSet<_> = group.iter().map(|(_, name)| name.address()).collect();
            let record = heap.layouts.record(table.layout());
            let root = record
                .and_then(|record| heap.declaration(record))
                .map_or(LayoutId::EMPTY, |it| it.layout);
            let (names, declared) = (heap.layouts.names(table.layout()), heap.layouts.names(root));
            let is_kept = |(name, slot): (&Gc<Str>, &Place)| {
                !added.contains(&name.address()) || !slot.get().is_nil()
            };
            let count = names
                .iter()
                .zip(table.slots())
                .rposition(is_kept)
                .map_or(0, |last| last + 1);
            let count = count.max(declared.len());
            if count >= names.len() || !names.starts_with(declared) {
                continue;
            }
            let extras = names[declared.len()..count].to_vec();
            let layout = if heap.layouts.is_private(table.layout()) {
                heap.layouts.private_copy(root, &extras, mark)?
            } else {
                let mut extras = extras.into_iter();
                extras.try_fold(root, |layout, name| heap.layouts.extend(layout, name, mark))?
            };
            if heap.marker.is_marking() {
                heap.marker.shade_layout(&heap.layouts, layout);
            }
            heap.slots_change(table);
            table.set_layout(layout, count);
        }
        Ok(())
    }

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
                Former::Elements(..) | Former::Slot(..) => {}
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
