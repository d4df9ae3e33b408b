//! Running a mod's files, whose top levels may wait.
//!
//! The entry file runs as a script of the scheduler's, and `require` calls a file with a continuation.
//! No continuation hears of an error, so a file counts as running only while its call is on a stack.

use perilune_vm::library::*;
use perilune_vm::{Flow, Native, native};

use super::require::{Home, Part};
use crate::{FromValue, Function, Result, Scope, Table, Task, Thread, Value, Wait};

/// Its arguments are a home and the path of its entry file.
pub(super) static START: Native = native!("start", start);

/// Likewise for any other file.
pub(super) static RUN: Native = native!("start", run);

/// How far a file is.
pub enum Stage<'s> {
    Missing,
    /// It has just been loaded, and is to be called with this name.
    Ready(Function<'s>, String),
    /// Another script is in the middle of it.
    Busy,
    Done(Value<'s>),
}

impl<'s> Home<'s> {
    /// The thread that is in the middle of a file which `require` has called.
    fn runner(self, cx: &Scope<'s>, path: &str) -> Result<Option<Thread<'s>>> {
        let call: Option<Table> = cx.convert(self.table(cx, Part::Calls)?.get(cx, path)?)?;
        let Some(call) = call else {
            return Ok(None);
        };
        let (thread, file) = (Thread::from_value(call.get(cx, 1)?, cx)?, call.get(cx, 2)?);
        Ok(thread.continues_with(cx, file).then_some(thread))
    }

    /// For a file that has started and given no result: whether it is another script's to finish,
    /// or else has failed. It is an error if the running script is in the middle of it.
    pub fn is_busy(self, cx: &Scope<'s>, path: &str) -> Result<bool> {
        let has_call = self.table(cx, Part::Calls)?.contains_key(cx, path)?;
        match self.runner(cx, path)? {
            None if has_call => Ok(false),
            Some(thread) if cx.can_wait() && !thread.is_in_running_task(cx) => Ok(true),
            _ => Err(cx.error(format!("'{path}' is required while it is loading"))),
        }
    }

    /// Ends the running native with a call of a file. `then` passes its results to [`Home::finish_call`].
    pub fn call_file(
        self,
        cx: &Scope<'s>,
        path: &str,
        (file, name): (Function<'s>, String),
        then: &'static Native,
    ) -> Result<Flow> {
        let call = cx.create_sequence_from::<Value>([cx.current_thread().into(), file.into()])?;
        self.table(cx, Part::Calls)?.set(cx, path, call)?;
        cx.truncate_pushed(0);
        cx.push(path)?;
        cx.push(file)?;
        cx.keep_pushed_as_args();
        cx.call_then(file.into(), name, then)
    }

    pub fn finish_call(self, cx: &Scope<'s>) -> Result<Value<'s>> {
        let (path, file): (&str, _) = (cx.check(cx.arg_count() - 1)?, cx.check(cx.arg_count())?);
        self.table(cx, Part::Calls)?.set(cx, path, Value::Nil)?;
        let result = cx.pushed(1);
        cx.truncate_pushed(0);
        self.conclude(cx, path, file, result)
    }

    /// Ends the running native with a wait for another script to finish a file.
    pub fn await_file(self, cx: &Scope<'s>, path: String, then: &'static Native) -> Result<Flow> {
        self.wait_while(cx, then, move |cx, home| {
            Ok(home.runner(cx, &path)?.is_some())
        })
    }

    fn wait_while(
        self,
        cx: &Scope<'s>,
        then: &'static Native,
        goes_on: impl for<'n> Fn(&Scope<'n>, Home<'n>) -> Result<bool> + Clone + Send + 'static,
    ) -> Result<Flow> {
        let wait = cx.create_function(move |_, home: crate::Handle| {
            let goes_on = goes_on.clone();
            Ok(Wait::until(move |cx| {
                Ok((!goes_on(cx, Home::of(home.get(cx)?)?)?).then_some(()))
            }))
        })?;
        cx.call_then(wait.into(), self.value(), then)
    }

    /// Runs the entry file until it ends or first waits.
    pub fn start_entry(self, cx: &Scope<'s>, entry: &str) -> Result<()> {
        let script = cx
            .scheduler()
            .spawn(cx.convert(&START)?, (self.value(), entry))?;
        let waiting = cx.scheduler().is_alive(script).then_some(script);
        self.set(cx, Part::Starter, waiting.map_or(Value::Nil, Value::from));
        Ok(())
    }

    /// The same as a task, which has not started.
    pub fn entry_task(self, cx: &Scope<'s>, entry: &str) -> Result<Task> {
        Task::new(cx, cx.convert(&START)?, (self.value(), entry))
    }

    /// Runs a file that nothing has required, if it is there, until it ends or first waits.
    pub fn start_file(self, cx: &Scope<'s>, path: &str) -> Result<()> {
        cx.scheduler()
            .spawn(cx.convert(&RUN)?, (self.value(), path))
            .map(drop)
    }

    /// Whether its entry file is waiting.
    pub fn is_starting(self, cx: &Scope<'s>) -> bool {
        let script = self.get(cx, Part::Starter).as_thread();
        script.is_some_and(|script| cx.scheduler().is_alive(script))
    }

    /// Whether a dependency has yet to give its exports. It is an error if one never will.
    fn lacks_exports(self, cx: &Scope<'s>) -> Result<bool> {
        let mut is_lacking = false;
        for pair in self.table(cx, Part::Dependencies)?.pairs::<&str, Value>(cx) {
            let (name, other) = pair?;
            let other = Home::of(other)
                .ok()
                .filter(|other| other.get(cx, Part::Exports).is_nil());
            if other.is_some_and(|other| !other.is_starting(cx)) {
                let own = self.origin()?.chunk_name("");
                return Err(crate::Error::runtime(format!(
                    "{}: its dependency '{name}' has failed",
                    &own[1..own.len() - 1]
                )));
            }
            is_lacking |= other.is_some();
        }
        Ok(is_lacking)
    }
}

fn start<'s>(cx: &Scope<'s>, (home, entry): (Value<'s>, &'s str)) -> Result<Flow> {
    let home = Home::of(home)?;
    if home.lacks_exports(cx)? {
        return home.wait_while(cx, &AFTER_DEPENDENCIES, |cx, home| home.lacks_exports(cx));
    }
    let Stage::Ready(file, name) = home.prepare(cx, entry)? else {
        let hint = home.case_hint(cx, entry, &[entry.into()])?;
        return Err(crate::Error::runtime(format!(
            "there is no file '{entry}'{hint}"
        )));
    };
    home.call_file(cx, entry, (file, name), &AFTER_ENTRY)
}

pub(super) static AFTER_DEPENDENCIES: Native =
    Native::new("start.again", |cx| start(cx, (cx.arg(1), cx.check(2)?)));

pub(super) static AFTER_ENTRY: Native = Native::new("start.after", |cx| {
    let home = Home::of(cx.arg(1))?;
    home.set(cx, Part::Exports, home.finish_call(cx)?);
    cx.finish(())
});

fn run<'s>(cx: &Scope<'s>, (home, path): (Value<'s>, &'s str)) -> Result<Flow> {
    let home = Home::of(home)?;
    let Stage::Ready(file, name) = home.prepare(cx, path)? else {
        return cx.finish(());
    };
    home.call_file(cx, path, (file, name), &AFTER_FILE)
}

pub(super) static AFTER_FILE: Native = Native::new("run.after", |cx| {
    cx.finish(Home::of(cx.arg(1))?.finish_call(cx)?)
});
