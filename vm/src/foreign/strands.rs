//! Going from thread to thread as foreign code does, on any number of native stacks.
//!
//! A [`Strand`] is a nest of calls that began when foreign code turned to a thread that was doing
//! nothing. The VM works for one strand, and the others are parked, each at the thread whose foreign
//! code it was in. The VM cannot see a fiber switch or a lock change hands, so it finds out when
//! foreign code uses a thread that is not running, or returns to one.
//! - The host's own strand never ends, so there is always one to go back to.
//! - On one native stack, the running thread is that of the innermost foreign code.

use std::cell::Cell;
use std::ffi::c_void;
use std::hint::cold_path;
use std::mem;
use std::ptr::NonNull;

use perilune_bytecode::native_stack;

use super::{Client, ForeignStack};
use crate::control::unhandled;
use crate::error::Result;
use crate::object::{Gc, Thread, ThreadStatus};
use crate::state::{State, Strand};

/// Foreign code this little above on the native stack is taken for the caller. No fiber is so small.
const CALLER_DISTANCE: usize = 8 << 10;

/// How far above `here` the innermost foreign code of a thread is on the native stack.
fn height_above(thread: Gc<Thread>, here: usize) -> Option<usize> {
    thread.foreign.landing.get().addr().checked_sub(here)
}

/// A strand that was parked, and may have gone on since.
#[derive(Clone, Copy)]
struct Bookmark {
    entry: usize,
    thread: Gc<Thread>,
}

impl State {
    /// Swaps what the VM holds for the running strand with what an entry does.
    #[inline(always)]
    fn exchange(&mut self, entry: usize) {
        let (machine, host) = (&mut self.machine, &mut self.host);
        let strand = &mut host.foreign.strands[entry];
        mem::swap(&mut strand.roots, &mut host.roots);
        mem::swap(&mut strand.call_depth, &mut host.call_depth);
        mem::swap(&mut strand.running_handlers, &mut host.running_handlers);
        mem::swap(
            &mut strand.stack_origin,
            host.foreign.stack_origin.get_mut(),
        );
        mem::swap(&mut strand.resume_depth, &mut machine.resume_depth);
        mem::swap(&mut strand.is_for_script, &mut host.foreign.is_for_script);
        if strand.pause.is_some() || machine.budget.pause.is_some() {
            cold_path();
            mem::swap(&mut strand.pause, &mut machine.budget.pause);
            machine.budget.end_slice();
        }
    }

    /// Leaves the VM with no roots and no task, and with counts that mean nothing.
    #[inline(always)]
    fn park(&mut self) -> Bookmark {
        let (thread, foreign) = (self.machine.thread, &mut self.host.foreign);
        let entry = (foreign.unused_strand as usize)
            .checked_sub(1)
            .unwrap_or_else(|| {
                cold_path();
                foreign.strands.push(Strand::default());
                foreign.strands.len() - 1
            });
        let strand = &mut foreign.strands[entry];
        foreign.unused_strand = strand.earlier;
        strand.thread = Some(thread);
        strand.earlier = thread.foreign.parked.replace(entry as u32 + 1);
        self.exchange(entry);
        Bookmark { entry, thread }
    }

    /// Goes on with the last strand that was parked at `thread`. The running one is parked or over.
    #[inline(always)]
    fn unpark(&mut self, thread: Gc<Thread>, leaving_status: ThreadStatus) {
        let entry = thread.foreign.parked.get() as usize - 1;
        self.exchange(entry);
        let foreign = &mut self.host.foreign;
        let strand = &mut foreign.strands[entry];
        thread.foreign.parked.set(strand.earlier);
        strand.thread = None;
        strand.roots.clear();
        strand.earlier = mem::replace(&mut foreign.unused_strand, entry as u32 + 1);
        self.switch_to(thread, leaving_status);
    }

    #[inline(always)]
    fn is_still_parked(&self, mark: Bookmark) -> bool {
        self.host.foreign.strands[mark.entry].thread == Some(mark.thread)
    }

    #[cold]
    #[inline(never)]
    fn change_strand(&mut self, thread: Gc<Thread>) -> Bookmark {
        let outer = self.park();
        self.unpark(thread, ThreadStatus::Normal);
        outer
    }

    /// Whether a script is waiting for the foreign code that runs now.
    pub(super) fn works_for_script(&self) -> bool {
        let has_script = |thread: Gc<Thread>| {
            let mut frames = thread.stack.frames().iter().rev();
            frames.any(|frame| frame.kind().is_script())
        };
        self.host.foreign.is_for_script || self.thread.and_resumers().any(has_script)
    }

    /// Has `work` run in a new strand on `thread`. It counts as nested in the running strand if that
    /// is known to be the caller, or is near on the native stack.
    #[inline(always)]
    pub(super) fn in_new_strand<T>(
        &mut self,
        thread: Gc<Thread>,
        is_called: bool,
        work: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        let status = thread.status.get();
        let outer = self.start_strand(thread, is_called);
        let outcome = work(self);
        self.end_strand(outer, status);
        outcome.map_err(unhandled)
    }

    #[inline(always)]
    fn start_strand(&mut self, thread: Gc<Thread>, is_called: bool) -> Bookmark {
        let is_nested = height_above(self.thread, native_stack::position())
            .is_some_and(|height| is_called || height < CALLER_DISTANCE);
        let inherited = match is_nested {
            true => (
                self.host.call_depth,
                self.host.running_handlers,
                self.host.foreign.stack_origin.get(),
                self.resume_depth,
                self.works_for_script(),
            ),
            false => Default::default(),
        };
        let outer = self.park();
        (
            self.host.call_depth,
            self.host.running_handlers,
            *self.host.foreign.stack_origin.get_mut(),
            self.machine.resume_depth,
            self.host.foreign.is_for_script,
        ) = inherited;
        self.switch_to(thread, ThreadStatus::Normal);
        outer
    }

    #[inline(always)]
    fn end_strand(&mut self, outer: Bookmark, status: ThreadStatus) {
        let ended = self.thread;
        let next = if self.is_still_parked(outer) {
            outer.thread
        } else {
            self.any_parked()
        };
        self.unpark(next, status);
        ended.refresh_status();
    }

    #[cold]
    fn any_parked(&self) -> Gc<Thread> {
        let mut threads = self.host.foreign.strands.iter().filter_map(|it| it.thread);
        match self.main_thread.foreign.parked.get() {
            0 => threads.next().expect("the host's strand never ends"),
            _ => self.main_thread,
        }
    }

    /// Goes on with the strand of `thread` if that is parked, and its foreign code is what runs now.
    fn notice_waking(&mut self, thread: Gc<Thread>) {
        let here = native_stack::position();
        // Native stacks are apart, so whatever lies between two points of one is part of it.
        if thread.foreign.parked.get() != 0
            && let Some(own) = height_above(thread, here)
            && height_above(self.thread, here).is_none_or(|other| own < other)
        {
            self.change_strand(thread);
        }
    }

    #[inline(never)]
    fn on_other_thread<T>(
        &mut self,
        thread: Gc<Thread>,
        work: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        if thread.foreign.parked.get() == 0 {
            return self.in_new_strand(thread, false, work);
        }
        self.notice_waking(thread);
        let outer = (self.thread != thread).then(|| self.change_strand(thread));
        let outcome = work(self);
        let Some(outer) = outer else { return outcome };
        if self.is_still_parked(outer) && outer.thread != self.thread {
            self.change_strand(outer.thread);
        }
        outcome.map_err(unhandled)
    }
}

impl<C: Client> ForeignStack<C> {
    /// Has `work`, which may call and fail, run on this thread.
    #[inline(always)]
    pub(super) fn running<T>(self, work: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        if self.is_running() {
            self.vm(work)
        } else {
            cold_path();
            self.vm(|vm| vm.on_other_thread(self.thread(), work))
        }
    }

    /// Follows every return from this thread's foreign code, which may have let others run.
    #[inline(always)]
    pub(super) fn take_back_control(self) {
        if !self.is_running() {
            cold_path();
            self.vm(|vm| vm.change_strand(self.thread()));
        }
    }

    /// Whether the foreign code that runs now is this thread's, which is then the running one.
    #[inline]
    pub(super) fn is_current(self) -> bool {
        if !self.is_running() {
            self.vm(|vm| vm.notice_waking(self.thread()));
        }
        self.is_running()
    }

    /// Where the client keeps an address on the native stack while this thread is in foreign code.
    /// It is null otherwise.
    #[inline(always)]
    pub fn landing(&self) -> &Cell<*mut c_void> {
        &self.fields().foreign.landing
    }

    /// The landing of the innermost foreign code on this native stack, whichever thread's that is.
    pub fn innermost_landing(self) -> Option<NonNull<c_void>> {
        if self.is_current() && !self.landing().get().is_null() {
            return NonNull::new(self.landing().get());
        }
        let here = native_stack::position();
        self.vm(|vm| {
            let parked = vm.host.foreign.strands.iter().filter_map(|it| it.thread);
            parked
                .chain([vm.thread])
                .filter_map(|thread| NonNull::new(thread.foreign.landing.get()))
                .filter(|landing| landing.addr().get() > here)
                .min()
                .filter(|landing| native_stack::may_hold(landing.addr().get()))
        })
    }

    /// Runs foreign code that is no function, and cannot yield.
    pub fn call_back<T>(self, code: impl FnOnce() -> Result<T>) -> Result<T> {
        self.running(|vm| {
            // The code reaches the VM through this borrow.
            Self::of_running(vm);
            self.fields().host_calls.update(|calls| calls + 1);
            let outcome = code();
            self.take_back_control();
            self.fields().host_calls.update(|calls| calls - 1);
            outcome
        })
    }
}
