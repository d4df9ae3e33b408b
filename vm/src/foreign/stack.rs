//! The handle on a thread, and its values by index.

use std::ffi::c_void;
use std::hint::cold_path;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use super::{Client, Unrooted};
use crate::error::{Error, Result};
use crate::object::{Gc, Packed, Place, Stack, Thread, ThreadStatus};
use crate::state::State;

/// The top frame of a live thread, which is no script's. It is C's `lua_State *`: it points into the
/// thread, just after a word that is the host's.
#[repr(transparent)]
pub struct ForeignStack<C>(NonNull<c_void>, PhantomData<C>);

impl<C> Clone for ForeignStack<C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C> Copy for ForeignStack<C> {}

impl<C: Client> ForeignStack<C> {
    /// The VM is reached through the pointer that this stores, so that comes from the borrow which
    /// lets foreign code run. The VM's client is a `C`.
    #[inline(always)]
    pub(super) fn new(state: NonNull<State>, thread: Gc<Thread>) -> Self {
        thread.foreign.state.set(Some(state));
        let address = ptr::with_exposed_provenance_mut(thread.address() + Thread::FOREIGN_OFFSET);
        // SAFETY: it is within an object.
        ForeignStack(unsafe { NonNull::new_unchecked(address) }, PhantomData)
    }

    #[inline(always)]
    pub(super) fn of_running(state: &mut State) -> Self {
        let thread = state.thread;
        Self::new(state.into(), thread)
    }

    #[inline(always)]
    pub fn as_ptr(self) -> *mut c_void {
        self.0.as_ptr()
    }

    #[inline(always)]
    pub(super) fn thread(self) -> Gc<Thread> {
        // SAFETY: `new` added the offset to the address of a thread.
        unsafe { Gc::from_address(self.0.addr().get() - Thread::FOREIGN_OFFSET) }
    }

    /// The thread, at a constant offset. A [`Gc`] goes through an integer, which hides that.
    #[inline(always)]
    pub(super) fn fields(&self) -> &Thread {
        // SAFETY: as in `thread`, and the rooting rule keeps the thread alive.
        unsafe { self.0.byte_sub(Thread::FOREIGN_OFFSET).cast().as_ref() }
    }

    #[inline(always)]
    pub(super) fn stack(&self) -> &Stack {
        &self.fields().stack
    }

    #[inline(always)]
    pub(super) fn state(self) -> NonNull<State> {
        // SAFETY: `new` has set it.
        unsafe { self.fields().foreign.state.get().unwrap_unchecked() }
    }

    /// Lends the VM to `work`, which makes no use of this interface but through foreign code.
    #[inline(always)]
    pub(super) fn vm<R>(self, work: impl FnOnce(&mut State) -> R) -> R {
        // SAFETY: one system thread uses a VM at a time, and whatever called the foreign code that
        // holds this has lent the VM to it.
        work(unsafe { self.state().as_mut() })
    }

    #[inline(always)]
    pub(super) fn is_running(self) -> bool {
        self.fields().status.get() == ThreadStatus::Running
    }

    #[inline(always)]
    pub(super) fn top(self) -> usize {
        self.stack().top.get()
    }

    /// The index of the top value.
    #[inline(always)]
    pub fn height(self) -> i32 {
        self.top().wrapping_sub(self.stack().base()) as i32
    }

    /// Where in the whole stack an index leads.
    #[inline(always)]
    pub(super) fn position(self, index: i32) -> usize {
        if index > 0 {
            self.stack().base() + (index as usize - 1)
        } else {
            self.top().wrapping_add_signed(index as isize)
        }
    }

    /// The position of the first of the top `count` values.
    #[inline(always)]
    pub(super) fn first_of(self, count: i32) -> Result<usize> {
        match self.top().checked_sub(count as usize) {
            Some(first) if first >= self.stack().base() => Ok(first),
            _ => {
                cold_path();
                Err(Error::runtime("not enough elements in the stack"))
            }
        }
    }

    /// Fails unless the frame holds `count` values.
    #[inline(always)]
    pub fn require(self, count: i32) -> Result<()> {
        self.first_of(count).map(drop)
    }

    #[inline(always)]
    fn place(&self, index: i32) -> Option<&Place> {
        // SAFETY: the top frame is no script's.
        unsafe {
            if index > 0 {
                self.stack().above_base(index as u32 - 1)
            } else {
                self.stack().below_top(!index as u32)
            }
        }
    }

    #[inline(always)]
    pub fn get(self, index: i32) -> Option<Unrooted> {
        self.place(index).map(|place| Unrooted(place.get()))
    }

    /// Nil if the stack is empty.
    #[inline(always)]
    pub(super) fn last(self) -> Packed {
        self.place(-1).map_or(Packed::NIL, Place::get)
    }

    /// Does nothing for an index that has no value.
    #[inline(always)]
    pub fn set(self, index: i32, value: Unrooted) {
        if let Some(place) = self.place(index) {
            self.before_change();
            place.set(value.0);
            self.note_store();
        }
    }

    #[inline(always)]
    pub(super) fn before_change(self) {
        self.vm(|vm| vm.heap.before_change(self.thread()));
    }

    /// The collector looks at the running thread again in any case.
    #[inline(always)]
    pub(super) fn note_store(self) {
        #[inline(never)]
        fn stir(state: &mut State, thread: Gc<Thread>) {
            state.touch(thread);
            thread.refresh_status();
        }
        if !self.is_running() {
            cold_path();
            self.vm(|vm| stir(vm, self.thread()));
        }
    }

    /// Pushes a value that is no object and no function.
    #[inline(always)]
    pub fn try_push_plain(self, value: Unrooted) -> bool {
        let (stack, top) = (self.stack(), self.top());
        let Some(place) = stack.vacancy() else {
            return false;
        };
        place.set(value.0);
        stack.top.set(top + 1);
        true
    }

    #[inline(always)]
    pub fn try_push(self, value: Unrooted) -> bool {
        self.is_running() && self.try_push_plain(value)
    }

    #[inline(always)]
    pub fn push(self, value: Unrooted) -> Result<()> {
        self.before_change();
        if !self.try_push_plain(value) {
            self.grow_and_push(value.0)?;
        }
        self.note_store();
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn grow_and_push(self, value: Packed) -> Result<()> {
        let top = self.top();
        self.grow_to(top + 1, value)?;
        self.stack().set(top, value);
        self.stack().top.set(top + 1);
        Ok(())
    }

    fn grow_to(self, end: usize, keep: Packed) -> Result<()> {
        if end <= self.stack().values().len() {
            return Ok(());
        }
        let thread = self.thread();
        self.vm(|vm| vm.grow(thread, end, &[thread.into(), keep]))
    }

    /// Makes room for `count` more values, which the collector then leaves. The whole stack may not
    /// pass `limit`.
    #[inline(never)]
    pub fn reserve(self, count: usize, limit: usize) -> Result<()> {
        if self.top() + count > limit {
            return Err(Error::runtime("stack overflow"));
        }
        let promised = &self.stack().promised;
        promised.set(promised.get().max(count as u32));
        self.grow_to(self.top() + count, Packed::NIL)
    }

    /// Drops values, none of which is to be closed.
    #[inline(always)]
    pub fn pop(self, count: usize) {
        self.before_change();
        self.stack().top.set(self.top().saturating_sub(count));
    }

    /// Like [`ForeignStack::set_top`], for values that need only be dropped.
    #[inline(always)]
    pub fn try_set_top(self, index: i32) -> bool {
        let (stack, old) = (self.stack(), self.top());
        if index < 0 {
            let top = old as isize + index as isize + 1;
            if top >= stack.base() as isize
                && !stack.has_closables()
                && (self.is_running()
                    || top > 0 && !self.vm(|vm| vm.heap.marker.is_watching(self.thread())))
            {
                stack.top.set(top as usize);
                return true;
            }
        } else if let top = stack.base() + index as usize
            && top <= old
            && !stack.has_closables()
            && self.is_running()
        {
            stack.top.set(top);
            return true;
        }
        false
    }

    /// Makes `index` the top one. It closes the values that go, and adds nils.
    pub fn set_top(self, index: i32) -> Result<()> {
        let base = self.stack().base();
        let top = match usize::try_from(index) {
            Ok(count) => base + count,
            Err(_) => self.top().saturating_sub(!index as usize).max(base),
        };
        self.close_positions(top)?;
        self.move_top(top)?;
        if top == 0 {
            self.fields().refresh_status();
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn move_top(self, top: usize) -> Result<()> {
        self.before_change();
        if top > self.top() {
            return self.fill_to(top);
        }
        self.stack().top.set(top);
        Ok(())
    }

    #[inline(never)]
    fn fill_to(self, top: usize) -> Result<()> {
        self.grow_to(top, Packed::NIL)?;
        let added = &self.stack().values()[self.top()..top];
        added.iter().for_each(|place| place.set(Packed::NIL));
        self.stack().top.set(top);
        Ok(())
    }

    /// Rotates the values from `index` towards the top, or away from it if `distance` is negative.
    #[inline(always)]
    pub fn rotate(self, index: i32, distance: i32) {
        let Some(places) = self.stack().values().get(self.position(index)..self.top()) else {
            return;
        };
        let steps = distance.unsigned_abs() as usize;
        let split = if distance >= 0 {
            places.len().wrapping_sub(steps)
        } else {
            steps
        };
        if let Some((lower, upper)) = places.split_at_checked(split) {
            reverse(lower);
            reverse(upper);
            reverse(places);
        }
    }

    /// Moves the top `count` values to another thread of the VM.
    #[inline]
    pub fn move_to(self, other: Self, count: i32) -> Result<()> {
        if self.0 == other.0 {
            return Ok(());
        }
        let first = self.first_of(count)?;
        self.before_change();
        for position in first..self.top() {
            other.push(Unrooted(self.stack().get(position)))?;
        }
        self.stack().top.set(first);
        if first == 0 {
            self.fields().refresh_status();
        }
        Ok(())
    }
}

#[inline(always)]
fn reverse(mut places: &[Place]) {
    while let [first, between @ .., last] = places {
        let value = first.get();
        first.set(last.get());
        last.set(value);
        places = between;
    }
}
