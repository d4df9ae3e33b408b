//! Calls that run a slice at a time, and that can wait.

use std::sync::Arc;
use std::task::Waker;

use super::{Function, Handle, IntoValues, Scope, Thread, Value};
use crate::error::{Error, Result};
use crate::object::{self, Gc, Suspend};
use crate::state::{Mailbox, Patron, Runner};

/// A call that the host runs a slice at a time, such as once a frame, and in which host functions
/// can [wait](crate::Wait).
///
/// The script cannot tell that it was stopped. The VM can be used freely between slices, also for
/// other tasks. A task that is dropped while it waits is [cancelled](Task::cancel) as soon as a scope
/// opens or ends, and any error of that is a warning. One that was only paused is abandoned, without
/// closing its variables.
pub struct Task {
    /// The thread that goes on, or none once the call has ended.
    innermost: Option<Handle>,
    /// Set while it waits.
    mailbox: Option<Arc<Mailbox>>,
}

/// How far [`Task::run`] got.
#[derive(Debug)]
#[non_exhaustive]
pub enum Progress<'s> {
    /// The slice ended first.
    Paused,
    /// The function returned these values.
    Finished(Vec<Value<'s>>),
    /// A host function has no results yet.
    Waiting,
}

impl Task {
    /// Prepares a call. None of it runs yet.
    pub fn new<'s>(
        cx: &Scope<'s>,
        function: Function<'s>,
        args: impl IntoValues<'s>,
    ) -> Result<Task> {
        Ok(Task {
            innermost: Some(cx.keep(cx.task_thread(function, args)?.into())),
            mailbox: None,
        })
    }

    /// Goes on for about `steps` steps. A pause may fall inside coroutines, protected calls and
    /// metamethods, but waits for any call from Rust, such as that of a `table.sort` comparator.
    ///
    /// An error carries a traceback and ends the task.
    pub fn run<'s>(&mut self, cx: &Scope<'s>, steps: u64) -> Result<Progress<'s>> {
        self.advance(cx, steps, Waker::noop())
    }

    fn thread(&self, cx: &Scope<'_>) -> Result<Option<Gc<object::Thread>>> {
        let thread = self.innermost.as_ref().map(|thread| thread.packed(cx));
        Ok(thread.transpose()?.and_then(|thread| thread.as_thread()))
    }

    pub(super) fn advance<'s>(
        &mut self,
        cx: &Scope<'s>,
        steps: u64,
        waker: &Waker,
    ) -> Result<Progress<'s>> {
        if self.is_retired() {
            self.close_quietly(cx);
            return Ok(Progress::Finished(Vec::new()));
        }
        let innermost = self
            .thread(cx)?
            .ok_or_else(|| cx.error("the task has ended"))?;
        let (runner, mut state) = (Runner::Host(waker.clone()), cx.state());
        state.check_nesting()?;
        let (handle, mailbox) = (self.innermost.take(), self.mailbox.take());
        let (thread, stop) = state.run_task(innermost, steps.max(1), runner)?;
        let Some(why) = stop else {
            drop(state);
            return Ok(Progress::Finished(cx.task_results(thread)));
        };
        let handle = handle.filter(|_| thread == innermost);
        self.innermost = Some(handle.unwrap_or_else(|| state.host.handles.keep(thread.into())));
        if why != Suspend::Wait {
            return Ok(Progress::Paused);
        }
        self.mailbox = Some(mailbox.unwrap_or_else(|| state.host.waiting.mailbox.clone()));
        Ok(Progress::Waiting)
    }

    /// Until it ends, the load of the mod that was calling when it was made, or else whose function it runs.
    pub fn made_by(&self) -> Option<&crate::ModLoad> {
        self.innermost.as_ref()?.made_by()
    }

    /// Whether that load has been retired. The next [`Task::run`] cancels it, and gives no results.
    pub fn is_retired(&self) -> bool {
        self.made_by().is_some_and(crate::ModLoad::is_retired)
    }

    /// Whether the call has returned, failed or been cancelled.
    pub fn has_ended(&self) -> bool {
        self.innermost.is_none()
    }

    /// Ends the call where it is. Any future that it waits for is dropped, and its `<close>`
    /// variables are closed, innermost first. This gives the first error of those.
    pub fn cancel(&mut self, cx: &Scope<'_>) -> Result<()> {
        let innermost = self.thread(cx)?;
        (self.innermost, self.mailbox) = (None, None);
        innermost.map_or(Ok(()), |innermost| cx.close_task(innermost))
    }

    /// Cancels it for a host that cannot be told of errors, within the budget of finalizers.
    pub(super) fn close_quietly(&mut self, cx: &Scope<'_>) {
        let steps = cx.state().collector.finalizer_steps;
        if let Err(error) = cx.with_step_budget(steps, || self.cancel(cx)) {
            cx.state()
                .warn(&[b"error in a dropped task (", error.message(), b")"]);
        }
    }

    /// Where it has stopped, through all its coroutines. Empty if it has ended.
    pub fn traceback(&self, cx: &Scope<'_>) -> Result<Vec<u8>> {
        let innermost = self.thread(cx)?;
        Ok(innermost.map_or(Vec::new(), |it| cx.state().task_traceback(it)))
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if let (Some(mailbox), Some(innermost)) = (&self.mailbox, self.innermost.take()) {
            mailbox.post_dropped(innermost);
        }
    }
}

impl std::fmt::Debug for Task {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = out.debug_struct("Task");
        fields.field("has_ended", &self.has_ended()).finish()
    }
}

impl<'s> Scope<'s> {
    /// The thread of a task that has not started.
    pub(super) fn task_thread(
        &self,
        function: Function<'s>,
        args: impl IntoValues<'s>,
    ) -> Result<Thread<'s>> {
        let (thread, pushed) = (self.thread(function)?, self.pushed_count());
        let first = self.state().thread.stack.top.get();
        let prepared = args.push_all(self).and_then(|()| {
            // A conversion that was handed the scope could have taken values off again.
            let first = first.min(self.state().thread.stack.top.get());
            self.state().prepare_task(thread.0.raw, first)
        });
        self.truncate_pushed(pushed);
        prepared.map(|()| thread)
    }

    /// What the task of this thread has returned.
    pub(super) fn task_results(&self, thread: Gc<object::Thread>) -> Vec<Value<'s>> {
        let results = thread.stack.values()[..thread.stack.top.get()].iter();
        results.map(|result| self.root(result.get())).collect()
    }

    pub(super) fn close_task(&self, innermost: Gc<object::Thread>) -> Result<()> {
        self.nested(|cx| {
            let chain = std::iter::successors(Some(innermost), |thread| thread.resumer.take());
            let threads: Vec<_> = chain.map(|thread| cx.root_object(thread).raw).collect();
            let mut failure = cx.forget_wait(innermost).err();
            // The future may have had tasks of its own.
            cx.close_dropped_tasks();
            for thread in threads {
                let mut state = cx.state();
                let error: Option<Error> = match state.close_thread(thread) {
                    Ok(thrown) => thrown.map(|thrown| state.rethrow(thrown)),
                    Err(uncatchable) => {
                        failure.take_if(|earlier| earlier.is_catchable());
                        Some(uncatchable)
                    }
                };
                failure = failure.or(error);
            }
            failure.map_or(Ok(()), Err)
        })
    }

    #[inline(always)]
    pub(super) fn close_dropped_tasks(&self) {
        if self.state().host.waiting.mailbox.has_dropped() {
            self.close_each_dropped_task();
        }
    }

    #[cold]
    fn close_each_dropped_task(&self) {
        let dropped = self.state().host.waiting.mailbox.take_dropped();
        let outer = std::mem::replace(&mut self.state().host.waiting.patron, Patron::NONE);
        for innermost in dropped {
            let mut task = Task {
                innermost: Some(innermost),
                mailbox: None,
            };
            task.close_quietly(self);
        }
        self.state().host.waiting.patron = outer;
    }
}
