//! The scheduler's functions for scripts.

use super::Scheduler;
use crate::api::{
    Flow, FromValue, Function, Native, Scope, Table, Thread, ThreadStatus, Value, Variadic,
};
use crate::error::Result;
use crate::native;
use crate::object::Signature;
use crate::state::Runner;

/// Once this many errors wait for an update, a further one is raised in the script that caused it.
const MAX_UNREPORTED: usize = 256;

struct Entry {
    native: Native,
    signature: fn() -> Signature,
    parameters: &'static [&'static str],
    doc: &'static str,
}

macro_rules! functions {
    ($(#[doc = $doc:literal] $name:ident($($parameter:ident: $type:ty),*) -> $results:ty;)*) => {
        static FUNCTIONS: &[Entry] = &[$(Entry {
            native: native!(concat!("task.", stringify!($name)), $name),
            signature: || Signature::of::<(), ($($type,)*), $results>(),
            parameters: &[$(stringify!($parameter)),*],
            doc: $doc,
        }),*];
    };
}

functions! {
    /// Waits until the next update at least, and returns the seconds that passed.
    wait(seconds: Option<f64>) -> f64;
    /// Waits for that many updates, or one.
    wait_frames(count: Option<u32>) -> ();
    /// Returns the values of the next signal, true if it has none, or nil once time is up.
    wait_event(event: Value, timeout: Option<f64>) -> Variadic<Value>;
    /// Queues a signal for the next update.
    signal(event: Value, values: Variadic<Value>) -> ();
    /// Runs a new script until it first waits.
    spawn(body: Function, args: Variadic<Value>) -> Thread;
    /// Ends a script and closes its variables. False if it had ended.
    cancel(script: Thread) -> bool;
    /// Waits for a script's end. Returns true and its results, or false and its error.
    join(script: Thread) -> (bool, Variadic<Value>);
    /// The seconds of all updates so far.
    now() -> f64;
}

pub fn natives() -> impl Iterator<Item = &'static Native> {
    FUNCTIONS.iter().map(|entry| &entry.native)
}

impl<'s> Scheduler<'_, 's> {
    /// A table of the functions for scripts: `wait`, `wait_frames`, `wait_event`, `signal`,
    /// `spawn`, `cancel`, `join` and `now`.
    pub fn library(self) -> Result<Table<'s>> {
        let library = self.0.table()?;
        for entry in FUNCTIONS {
            let function = self.0.closure(&entry.native, &[])?;
            function.set_signature(entry.signature);
            let function = function.documented(entry.doc.trim(), entry.parameters);
            library.set_field(self.0, entry.native.short_name(), function)?;
        }
        Ok(library)
    }

    /// Makes the [library](Scheduler::library) the global `task`, and its `wait` a global too.
    pub fn open(self) -> Result<()> {
        let library = self.library()?;
        self.0.set_global("wait", library.get(self.0, "wait")?)?;
        self.0.set_global("task", library)
    }

    /// Leaves the error of a script that another has started or cancelled to the next update.
    fn report_later(self, failed: Option<super::ScriptError>) -> Result<()> {
        match failed {
            Some(failed) if self.0.state().host.waiting.errors.len() >= MAX_UNREPORTED => {
                Err(failed.error)
            }
            failed => {
                self.report(failed);
                Ok(())
            }
        }
    }
}

fn wait(cx: &Scope<'_>, seconds: Option<f64>) -> Result<Flow> {
    cx.wait_seconds(seconds.unwrap_or(0.0))
}

fn wait_frames(cx: &Scope<'_>, count: Option<u32>) -> Result<Flow> {
    cx.wait_frames(count.unwrap_or(1))
}

fn wait_event<'s>(cx: &Scope<'s>, (event, timeout): (Value<'s>, Option<f64>)) -> Result<Flow> {
    cx.wait_event(event, timeout)
}

fn signal<'s>(cx: &Scope<'s>, (event, values): (Value<'s>, Variadic<Value<'s>>)) -> Result<()> {
    cx.scheduler().signal(event, values)
}

fn spawn<'s>(
    cx: &Scope<'s>,
    (body, args): (Function<'s>, Variadic<Value<'s>>),
) -> Result<Thread<'s>> {
    let (scheduler, thread) = (cx.scheduler(), cx.task_thread(body, args)?);
    scheduler.report_later(scheduler.start(thread)?)?;
    Ok(thread)
}

fn is_running(cx: &Scope<'_>, index: u32) -> bool {
    matches!(cx.state().host.waiting.runner, Some(Runner::Scheduler(running)) if running == index)
}

fn cancel<'s>(cx: &Scope<'s>, script: Thread<'s>) -> Result<Flow> {
    let scheduler = cx.scheduler();
    let Some(index) = scheduler.index_of(script)? else {
        return cx.finish(false);
    };
    scheduler.report_later(scheduler.cancel_at(index)?)?;
    match is_running(cx, index) && cx.can_wait() {
        true => cx.wait_seconds(f64::INFINITY),
        false => cx.finish(true),
    }
}

fn join<'s>(cx: &Scope<'s>, script: Thread<'s>) -> Result<Flow> {
    match cx.scheduler().index_of(script)? {
        Some(index) if is_running(cx, index) => Err(cx.error("a script cannot join itself")),
        Some(_) => {
            cx.listen(script.into(), None)?;
            cx.wait_then(&AFTER_JOIN)
        }
        None if script.status() != ThreadStatus::Dead => Err(cx.type_error(1, "script")),
        None if script.0.raw.failed.get() => cx.finish((false, cx.root(script.0.raw.error.get()))),
        None => cx.finish((true, &cx.task_results(script.0.raw)[..])),
    }
}

pub static AFTER_JOIN: Native = Native::new("wait.join", after_join);

fn after_join(cx: &Scope<'_>) -> Result<Flow> {
    match cx.heard()? {
        None => cx.wait_then(&AFTER_JOIN),
        Some(_) => join(cx, Thread::from_value(cx.arg(1), cx)?),
    }
}

fn now(cx: &Scope<'_>, (): ()) -> Result<f64> {
    Ok(cx.scheduler().now())
}
