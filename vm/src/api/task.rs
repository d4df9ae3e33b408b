//! Calls that run a slice at a time.

use super::{Function, Handle, IntoValues, Scope, ThreadStatus, Value};
use crate::error::Result;

/// A call that the host runs a slice at a time, such as once a frame.
///
/// The script cannot tell that it was paused. The VM can be used freely between slices, also for
/// other tasks. Dropping a paused task abandons it, without closing its variables.
#[derive(Debug)]
pub struct Task {
    /// The thread that goes on, or none once the call has ended.
    innermost: Option<Handle>,
}

/// How far [`Task::run`] got.
#[derive(Debug)]
#[non_exhaustive]
pub enum Progress<'s> {
    /// The slice ended first.
    Paused,
    /// The function returned these values.
    Finished(Vec<Value<'s>>),
}

impl Task {
    /// Prepares a call. None of it runs yet.
    pub fn new<'s>(
        cx: &Scope<'s>,
        function: Function<'s>,
        args: impl IntoValues<'s>,
    ) -> Result<Task> {
        let (thread, pushed) = (cx.thread(function)?, cx.pushed_count());
        let first = cx.state().thread.stack.top.get();
        let prepared = args.push_all(cx).and_then(|()| {
            // A conversion that was handed the scope could have taken values off again.
            let first = first.min(cx.state().thread.stack.top.get());
            cx.state().prepare_task(thread.0.raw, first)
        });
        cx.truncate_pushed(pushed);
        prepared.map(|()| Task {
            innermost: Some(cx.keep(thread.into())),
        })
    }

    /// Goes on for about `steps` steps. A pause may fall inside coroutines, protected calls and
    /// metamethods, but waits for any call from Rust, such as that of a `table.sort` comparator.
    ///
    /// An error carries a traceback and ends the task.
    pub fn run<'s>(&mut self, cx: &Scope<'s>, steps: u64) -> Result<Progress<'s>> {
        let Some(Value::Thread(innermost)) = self
            .innermost
            .as_ref()
            .map(|thread| thread.get(cx))
            .transpose()?
        else {
            return Err(cx.error("the task has ended"));
        };
        self.innermost = None;
        let thread = cx.state().run_task(innermost.0.raw, steps.max(1))?;
        let value = cx.root(thread.into());
        if thread.status.get() != ThreadStatus::Dead {
            self.innermost = Some(cx.keep(value));
            return Ok(Progress::Paused);
        }
        let results = thread.stack.values()[..thread.stack.top.get()].iter();
        Ok(Progress::Finished(
            results.map(|result| cx.root(result.get())).collect(),
        ))
    }

    /// Whether the call has returned or failed.
    pub fn has_ended(&self) -> bool {
        self.innermost.is_none()
    }
}
