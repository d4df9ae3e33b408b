//! Threads as foreign code uses them: it pushes on any thread, calls on any, and resumes them.
//!
//! Foreign code works on the top frame, so that is never a script's in a thread that it may be
//! given. Where it would be, a hidden frame *covers* it.

use super::functions::FREE_VALUES;
use super::{Client, ForeignStack, Status, Unrooted};
use crate::control::{Nobody, Observer};
use crate::error::{Error, Result};
use crate::object::{Callee, FrameKind, Gc, Packed, Suspend, Thread, ThreadStatus, Wanted};
use crate::state::{Next, State};

impl State {
    /// A thread with an empty stack. It gets the main thread's extra word, and the running thread's
    /// hook if that is foreign.
    pub(crate) fn new_thread(&mut self) -> Result<Gc<Thread>> {
        let thread = self.allocating(&[], |heap| heap.new_thread())?;
        if self.host.foreign.client.is_some() {
            let (new, running) = (&thread.foreign, &self.thread.foreign);
            new.extra.set(self.main_thread.foreign.extra.get());
            if running.hook.get() != 0 {
                thread.set_foreign_hook(
                    running.hook.get(),
                    running.hook_events.get(),
                    running.hook_count.get(),
                );
            }
        }
        Ok(thread)
    }

    /// The thread that stands as the resumer of all that foreign code resumes, so that no thread of
    /// that code's own has to wait. It holds one hidden frame, and never runs anything.
    pub(super) fn new_foreign_resumer(&mut self) -> Result<Gc<Thread>> {
        let thread = self.allocating(&[], |heap| heap.new_thread())?;
        let stack = &thread.stack;
        stack.push_frame(FrameKind::Protected, Callee::None, 0, Wanted::NATIVE);
        thread.status.set(ThreadStatus::Normal);
        Ok(thread)
    }

    /// Resumes a coroutine with the top `args` values of its own stack. Gives the number of values
    /// that it leaves there when it yields or returns.
    #[inline(always)]
    fn resume_in_place(&mut self, coroutine: Gc<Thread>, args: usize) -> Result<usize> {
        self.heap.before_change(coroutine);
        let first = coroutine.stack.top.get() - args;
        coroutine.refresh_status();
        if !self.can_resume(coroutine) || first == 0 {
            coroutine.stack.top.set(first);
            coroutine.refresh_status();
            return Err(Error::runtime(self.refusal(coroutine)));
        }
        if self.host.call_depth > 0 {
            self.check_nesting()?;
        }
        self.host.call_depth += 1;
        self.switch_into(coroutine);
        // A script that goes from yield to yield needs no run loop.
        let mut next = self.resumption(first);
        if let Ok(Next::Return { first }) = next {
            next = self.leave(first as usize);
        }
        if matches!(next, Ok(Next::Script)) && Nobody::applies(self) && self.can_dispatch() {
            next = Nobody::advance(self);
        }
        let outcome = match next {
            Ok(Next::Suspend(why)) => Ok(Some(why)),
            next => self.run(next),
        };
        self.host.call_depth -= 1;
        let first = match outcome? {
            Some(Suspend::Yield { first }) => first as usize,
            _ => 0,
        };
        Ok(coroutine.stack.top.get() - first)
    }
}

impl<C: Client> ForeignStack<C> {
    /// The thread as a value.
    #[inline]
    pub fn to_value(self) -> Unrooted {
        Unrooted(self.thread().into())
    }

    /// The stack of a value that is a thread.
    pub fn stack_of(self, value: Unrooted) -> Option<Self> {
        let thread = value.0.as_thread()?;
        if thread.status.get() == ThreadStatus::Dead {
            self.vm(|vm| vm.cover_dead(thread));
        }
        Some(Self::new(self.state(), thread))
    }

    pub fn main_stack(self) -> Self {
        Self::new(self.state(), self.vm(|vm| vm.main_thread))
    }

    pub fn push_thread(self) -> Result<Self> {
        let thread = self.running(State::new_thread)?;
        let new = Self::new(self.state(), thread);
        thread.refresh_status();
        new.reserve(FREE_VALUES, usize::MAX)?;
        self.push_new(new.to_value()).map(|()| new)
    }

    #[inline]
    pub fn is_yieldable(self) -> bool {
        self.fields().is_yieldable()
    }

    /// Whether it is the main thread, and the host is between calls.
    #[inline]
    fn is_idle_main(self) -> bool {
        let thread = self.fields();
        thread.is_main.get() && thread.host_calls.get() == 0 && thread.resumer.get().is_none()
    }

    fn status_of(self, error: Packed) -> Status {
        if error == self.vm(|vm| vm.memory_message).into() {
            Status::MemoryError
        } else {
            Status::RuntimeError
        }
    }

    /// What the last resumption gave, unless the thread has gone on or been closed since.
    pub fn status(self) -> Status {
        let thread = self.fields();
        let is_waiting = thread.status.get() == ThreadStatus::Suspended || self.is_idle_main();
        if thread.failed.get() {
            self.status_of(thread.error.get())
        } else if is_waiting && thread.stack.frames().len() > 1 {
            Status::Yield
        } else {
            Status::Ok
        }
    }

    /// Has `work` treat this thread as a coroutine, which Lua allows of the main thread too.
    #[inline(always)]
    fn as_coroutine<T>(
        self,
        from: Option<Self>,
        work: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        let (thread, is_idle_main) = (self.fields(), self.is_idle_main());
        let is_called = from.is_some_and(Self::is_running);
        self.vm(|vm| {
            let resumer = vm.host.foreign.resumer.expect("a VM with a client has one");
            vm.in_new_strand(resumer, is_called, |vm| {
                if is_idle_main {
                    thread.status.set(match thread.failed.get() {
                        true => ThreadStatus::Dead,
                        false => ThreadStatus::Suspended,
                    });
                }
                let outcome = work(vm);
                if is_idle_main {
                    thread.status.set(ThreadStatus::Normal);
                }
                outcome
            })
        })
    }

    /// Resumes the thread with its top values. Gives the number of values that it leaves.
    #[inline]
    pub fn resume(self, from: Option<Self>, args: i32) -> (Status, i32) {
        let resumed = self.require(args).and_then(|()| {
            self.as_coroutine(from, |vm| {
                vm.heed_debugger();
                vm.resume_in_place(self.thread(), args as usize)
            })
        });
        match resumed {
            Ok(count) if self.stack().frames().len() > 1 => (Status::Yield, count as i32),
            Ok(count) => (Status::Ok, count as i32),
            Err(error) => (self.report(error), self.height()),
        }
    }

    /// Closes the thread's variables and empties it. Any error is left on it.
    pub fn reset(self, from: Option<Self>) -> Result<Status> {
        let thread = self.thread();
        let closed = self.as_coroutine(from, |vm| match thread.status.get() {
            ThreadStatus::Suspended | ThreadStatus::Dead => vm.close_thread(thread),
            status => Err(Error::runtime(format!(
                "cannot close a {} coroutine",
                status.name()
            ))),
        });
        match closed {
            Ok(None) => Ok(Status::Ok),
            Ok(Some(error)) => self.push(Unrooted(error)).map(|()| self.status_of(error)),
            Err(error) => Ok(self.report(error)),
        }
    }
}
