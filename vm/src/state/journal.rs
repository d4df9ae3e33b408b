//! What a reload has changed in objects that were there before it, so that a failure can undo it.
//!
//! A reload runs every instruction in `exec`, whose stores come here first. New objects are not
//! noted, so its cost depends on what the new code does and not on the size of the heap.

use hashbrown::HashSet;

use super::{Scope, State};
use crate::error::Result;
use crate::object::{
    Array, ClassId, Gc, Header, Loan, Packed, Place, StackCopy, Str, Table, Tenancy, Thread,
    ThreadStatus, View,
};

/// What noting one change takes.
const CHANGE_BYTES: usize = 160;

pub struct ThreadCopy {
    pub stack: StackCopy,
    pub status: ThreadStatus,
    pub calls: (u16, u16),
    pub error: Option<Packed>,
    pub tenancy: Option<Tenancy>,
}

pub type Undo = Box<dyn FnOnce(&Scope<'_>)>;

/// What something was before its first change.
pub enum Former {
    /// The value at a key.
    Field(Gc<Table>, Packed, Packed),
    /// The table had no slot of this name.
    Slot(Gc<Table>, Gc<Str>),
    /// The keys of the hash part in their order, from before one was removed.
    Order(Gc<Table>, Vec<Packed>),
    Class(Packed, ClassId),
    /// A variable by a reference to it, or a value of a native closure or userdata by its position.
    Variable(Packed, usize, Packed),
    /// A copy of the array.
    Elements(Gc<Array>, Gc<Array>),
    Thread(Gc<Thread>, Box<ThreadCopy>),
    /// Rust code's own state.
    Outside(Undo),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Aspect {
    Key([u64; 2]),
    Order,
    Class,
    Position(usize),
    Whole,
}

pub struct Journal {
    pub changes: Vec<Former>,
    /// All that the changes refer to.
    pub roots: Vec<Packed>,
    noted: HashSet<([u64; 2], Aspect)>,
    loan: Loan,
}

impl State {
    pub fn start_journal(&mut self) {
        self.conclude_census();
        self.heap.pages.start_annex();
        self.host.journal = Some(Box::new(Journal {
            changes: Vec::new(),
            roots: Vec::new(),
            noted: HashSet::new(),
            loan: Loan::new(self.heap.allocator()),
        }));
    }

    /// Whether this is the first change to that aspect of an old object.
    fn is_first_change(&mut self, object: Packed, aspect: Aspect) -> bool {
        let header = object
            .as_object()
            .or(object.as_reference().map(|(upvalue, _)| upvalue));
        let is_new = header.is_some_and(|header| self.heap.pages.is_new(header));
        let journal = self.host.journal.as_mut().filter(|_| !is_new);
        journal.is_some_and(|journal| journal.noted.insert((object.to_bits(), aspect)))
    }

    fn note(&mut self, former: Former, roots: impl IntoIterator<Item = Packed>) {
        if let Some(journal) = &mut self.host.journal {
            journal.changes.push(former);
            journal.roots.extend(roots);
        }
    }

    /// `key` is in the form that tables keep.
    #[inline(always)]
    pub fn before_store(&mut self, table: Gc<Table>, key: Packed, value: Packed) -> Result<()> {
        if self.host.journal.is_some() {
            self.note_store(table, key, value)
        } else {
            Ok(())
        }
    }

    #[cold]
    #[inline(never)]
    fn note_store(&mut self, table: Gc<Table>, key: Packed, value: Packed) -> Result<()> {
        let old = self.heap.get(table, key);
        if self.is_first_change(table.into(), Aspect::Key(key.to_bits())) {
            self.note(Former::Field(table, key, old), [table.into(), key, old]);
            let lacks_slot =
                |&name: &Gc<Str>| self.heap.layouts.slot(table.layout(), name).is_none();
            if let Some(name) = key.as_str().filter(lacks_slot) {
                self.note(Former::Slot(table, name), []);
            }
        }
        if let Some(hash) = table
            .hash()
            .map(|hash| hash.borrow())
            .filter(|_| value.is_nil())
            && !hash.get(key, self.heap.seed).is_nil()
            && self.is_first_change(table.into(), Aspect::Order)
        {
            let keys: Vec<_> = hash.live_entries().map(|entry| entry.key).collect();
            self.note(Former::Order(table, keys.clone()), keys);
        }
        let journal = self.host.journal.as_mut();
        Ok(journal.map_or(Ok(()), |it| it.loan.resize(it.changes.len() * CHANGE_BYTES))?)
    }

    #[inline(always)]
    pub fn before_new_class(&mut self, value: Packed) {
        if self.host.journal.is_some() && self.is_first_change(value, Aspect::Class) {
            let metatable = self.metatable(value).map(Packed::from);
            self.note(
                Former::Class(value, self.class_of(value)),
                metatable.into_iter().chain([value]),
            );
        }
    }

    /// `holder` and `position` are as in [`Former::Variable`].
    #[inline(always)]
    pub fn before_assignment(&mut self, holder: Packed, position: usize, old: Packed) {
        if self.host.journal.is_some() && self.is_first_change(holder, Aspect::Position(position)) {
            self.note(Former::Variable(holder, position, old), [holder, old]);
        }
    }

    /// For a place of a variable, a native closure or a userdata.
    #[inline(always)]
    pub fn before_store_in(&mut self, holder: Gc<Header>, place: &Place) {
        if self.host.journal.is_none() {
            return;
        }
        let among = |places: &[Place]| places.iter().position(|other| std::ptr::eq(other, place));
        let (holder, position) = match holder.view() {
            View::Upvalue(_) => (Packed::reference(holder, 0), Some(0)),
            View::NativeClosure(closure) => (closure.into(), among(closure.upvalues())),
            View::Userdata(userdata) => (userdata.into(), among(userdata.user_values())),
            _ => return,
        };
        position
            .into_iter()
            .for_each(|position| self.before_assignment(holder, position, place.get()));
    }

    #[inline(always)]
    pub fn before_array_change(&mut self, array: Gc<Array>) -> Result<()> {
        if self.host.journal.is_some() {
            self.note_elements(array)
        } else {
            Ok(())
        }
    }

    #[cold]
    #[inline(never)]
    fn note_elements(&mut self, array: Gc<Array>) -> Result<()> {
        if !array.is_lent() && self.is_first_change(array.into(), Aspect::Whole) {
            let copy = self.heap.clone_array(array).inspect_err(|_| {
                let noted = (Packed::from(array).to_bits(), Aspect::Whole);
                self.host
                    .journal
                    .iter_mut()
                    .for_each(|journal| _ = journal.noted.remove(&noted));
            })?;
            self.note(Former::Elements(array, copy), [array.into(), copy.into()]);
        }
        Ok(())
    }

    /// The native in the top frame may write to its arguments through a view, which nothing can watch.
    #[cold]
    pub fn note_array_arguments(&mut self) -> Result<()> {
        let thread = self.thread;
        let mut arguments = (0..)
            .map_while(|index| thread.stack.argument(index))
            .filter_map(Packed::as_array);
        arguments.try_for_each(|array| self.note_elements(array))
    }

    /// The thread is about to be resumed or closed.
    #[inline(always)]
    pub fn before_thread_change(&mut self, thread: Gc<Thread>) {
        self.heap.before_change(thread);
        if self.host.journal.is_some() {
            self.note_thread(thread);
        }
    }

    #[cold]
    #[inline(never)]
    fn note_thread(&mut self, thread: Gc<Thread>) {
        let status = thread.status.get();
        if matches!(status, ThreadStatus::Suspended | ThreadStatus::Dead)
            && self.is_first_change(thread.into(), Aspect::Whole)
        {
            let copy = ThreadCopy {
                stack: thread.stack.copy(),
                status,
                calls: (thread.host_calls.get(), thread.protected_calls.get()),
                error: thread.failed.get().then(|| thread.error.get()),
                tenancy: thread.read_tenancy(|tenancy| Some(tenancy.clone())),
            };
            let roots: Vec<_> = copy
                .stack
                .roots()
                .chain(copy.error)
                .chain([thread.into()])
                .collect();
            self.note(Former::Thread(thread, Box::new(copy)), roots);
        }
    }

    /// Keeps `undo` if this is the first change to what Rust keeps for an old object.
    pub fn before_outside_change(&mut self, object: Packed, undo: Undo) {
        if self.host.journal.is_some() && self.is_first_change(object, Aspect::Whole) {
            self.note(Former::Outside(undo), [object]);
        }
    }
}
