//! Running scripts that wait on time, frames, events and futures.
//!
//! An update runs a *round*: the scripts that are due, and then, signal by signal, those that wait
//! for it. What becomes due meanwhile is left to the next round, so every round ends.

mod functions;

pub(super) use self::functions::{AFTER_JOIN, natives};

use std::fmt;

use perilune_bytecode::TypeKind;

use super::{Function, IntoValue, IntoValues, Scope, ScriptError, Thread, Value};
use crate::error::{Error, ErrorKind, Result};
use crate::object::{self, Gc, Packed, Suspend, contain, try_push};
use crate::state::{Line, Measure, Patron, Reprieve, Runner, State};

/// No paused script gets a shorter slice, since switching costs too.
const MIN_SLICE: u64 = 1024;

/// Runs scripts that wait on time, frames, events and futures. Each VM has one: [`Scope::scheduler`].
///
/// A script is known by its thread, which no script can resume or close.
#[derive(Clone, Copy)]
pub struct Scheduler<'a, 's>(&'a Scope<'s>);

/// Puts back the patron, also when the host's code panics.
pub(super) struct Patronage<'a, 's>(&'a Scope<'s>, Patron);

impl Drop for Patronage<'_, '_> {
    fn drop(&mut self) {
        self.0.state().host.waiting.patron = self.1;
    }
}

impl<'s> Scope<'s> {
    /// The VM's scheduler.
    pub fn scheduler(&self) -> Scheduler<'_, 's> {
        Scheduler(self)
    }

    /// Changes the patron until the result is dropped.
    pub(super) fn patronise(&self, change: impl FnOnce(&mut Patron)) -> Patronage<'_, 's> {
        let patron = &mut self.state().host.waiting.patron;
        let outer = *patron;
        change(patron);
        Patronage(self, outer)
    }
}

impl<'s> Scheduler<'_, 's> {
    /// Starts a script, which runs until it first waits. An error before that is this call's.
    ///
    /// It belongs to the [current owner](Scheduler::with_owner). If it is started under a
    /// [step budget](Scope::with_step_budget), it has as many steps from each wait to the next.
    pub fn spawn(self, function: Function<'s>, args: impl IntoValues<'s>) -> Result<Thread<'s>> {
        let thread = self.0.task_thread(function, args)?;
        self.start(thread)?
            .map_or(Ok(thread), |failed| Err(failed.error))
    }

    fn start(self, thread: Thread<'s>) -> Result<Option<ScriptError>> {
        let mut state = self.0.state();
        state.check_nesting()?;
        state.retrying(|state| state.schedule.reserve_script())?;
        let waiting = &state.host.waiting;
        let (patron, slice) = (waiting.patron, state.steps_until_pause());
        let script = state.schedule.add(thread.0.raw, patron);
        drop(state);
        self.run(script, slice)
    }

    /// Runs a script for a slice, and gives the error that ended it, unless that is for the host.
    #[inline]
    fn run(self, index: u32, slice: u64) -> Result<Option<ScriptError>> {
        let mut state = self.0.state();
        if state.schedule.scripts[index as usize].is_running {
            return Ok(None);
        }
        let script = state.schedule.start_turn(index);
        let (Some((own, innermost)), patron, steps) =
            (script.threads, script.patron, script.steps_left)
        else {
            return Ok(None);
        };
        script.is_running = true;
        let outer_patron = std::mem::replace(&mut state.host.waiting.patron, patron);
        let (start, outer_limit) = (state.budget.now(), state.budget.narrow(steps));
        let outcome = state.run_task(innermost, slice.max(1), Runner::Scheduler(index));
        state.budget.widen(outer_limit);
        state.host.waiting.patron = outer_patron;
        let spent = state.budget.now() - start;
        let script = &mut state.schedule.scripts[index as usize];
        script.is_running = false;
        let Ok((innermost, Some(why))) = outcome else {
            drop(state);
            return self.end(index, outcome.map(drop));
        };
        script.threads = Some((own, innermost));
        if script.is_cancelled {
            drop(state);
            return self.close(index);
        }
        if why == Suspend::Wait {
            script.steps_left = patron.steps;
        } else {
            script.steps_left = steps.saturating_sub(spent);
            state.schedule.enqueue(Line::Paused, index);
        }
        Ok(None)
    }

    /// Cancels a script that is not running.
    fn close(self, index: u32) -> Result<Option<ScriptError>> {
        let cx = self.0;
        let mut state = cx.state();
        let script = &mut state.schedule.scripts[index as usize];
        let (Some((_, innermost)), patron) = (script.threads, script.patron) else {
            return Ok(None);
        };
        // Its closers count as the script, so that they cannot cancel it a second time.
        (script.is_running, script.is_cancelled) = (true, true);
        drop(state);
        let patronage = cx.patronise(|current| *current = patron);
        let outcome = cx.with_step_budget(patron.steps, || cx.close_task(innermost));
        drop(patronage);
        cx.state().schedule.scripts[index as usize].is_running = false;
        self.end(index, outcome)
    }

    /// Forgets a script whose call is over, and wakes those that have joined it.
    #[inline(never)]
    fn end(self, index: u32, outcome: Result<()>) -> Result<Option<ScriptError>> {
        self.0.nested(|cx| {
            let mut state = cx.state();
            let script = &state.schedule.scripts[index as usize];
            let (owner, is_cancelled) = (script.patron.owner, script.is_cancelled);
            let Some((own, _)) = state.schedule.remove(index) else {
                return Ok(None);
            };
            drop(state);
            let (thread, owner) = (cx.root(own.into()), cx.root(owner));
            if outcome.is_err() || is_cancelled {
                let mut state = cx.state();
                let thrown = outcome
                    .as_ref()
                    .err()
                    .map(|error| state.caught_value(error));
                state.touch(own);
                own.error.set(thrown.unwrap_or(Packed::NIL));
                own.failed.set(true);
            }
            cx.scheduler()
                .deliver(thread, Value::Bool(true), Line::NextRound)?;
            match outcome {
                Ok(()) => Ok(None),
                Err(error) if is_for_host(cx, &error) => Err(error),
                Err(error) => Ok(Some(ScriptError {
                    error,
                    script: cx.keep(thread),
                    owner: cx.keep(owner),
                })),
            }
        })
    }

    /// Gives a signal to all that wait for `event`, and lines up their scripts.
    fn deliver(self, event: Value<'s>, signal: Value<'s>, line: Line) -> Result<()> {
        let cx = self.0;
        if cx.state().schedule.audiences.is_nil() {
            return Ok(());
        }
        let audiences = cx.audiences()?;
        let Value::Table(audience) = audiences.get(cx, event)? else {
            return Ok(());
        };
        let (mut scripts, mut key) = (Vec::new(), Value::Nil);
        while let Some((thread, listener)) = audience.next(cx, key)? {
            key = thread;
            scripts.extend(listener.to_int().map(|index| index as u32));
        }
        audience.set(cx, 1, signal)?;
        audiences.set(cx, event, Value::Nil)?;
        let schedule = &mut cx.state().schedule;
        // The `debug` library can reach an audience.
        scripts.retain(|&index| {
            schedule
                .scripts
                .get(index as usize)
                .is_some_and(|it| !it.is_running)
        });
        scripts.sort_unstable_by_key(|&index| schedule.scripts[index as usize].turn);
        scripts
            .into_iter()
            .for_each(|index| schedule.enqueue(line, index));
        Ok(())
    }

    /// Queues a signal. The next update gives its values to all that wait for `event` by then.
    ///
    /// An event is any value that can be a key. Signals are delivered in order, and the scripts that
    /// one wakes run before the next, so a loop that waits again misses none.
    pub fn signal(self, event: impl IntoValue<'s>, values: impl IntoValues<'s>) -> Result<()> {
        let cx = self.0;
        let (event, signal) = (event.into_value(cx)?, cx.array(TypeKind::Any, None, 0)?);
        cx.check_event(event)?;
        signal.push(cx, event)?;
        let values: super::Variadic<Value> = cx.convert(values)?;
        values
            .iter()
            .try_for_each(|&value| signal.push(cx, value))?;
        let (signal, mut state) = (signal.0.raw.into(), cx.state());
        state.retrying(|state| try_push(&mut state.schedule.signals, signal))
    }

    /// Advances the clock by `seconds` and the frame by one, and runs the scripts that are due.
    ///
    /// A script that fails ends alone, and is among the results. The error of this call is one that
    /// is meant for the host: an interrupt, `os.exit`, or a step limit around the update.
    pub fn update(self, seconds: f64) -> Result<Vec<ScriptError>> {
        let cx = self.0;
        if !(seconds.is_finite() && seconds >= 0.0) {
            return Err(cx.error(format!("a frame cannot take {seconds} seconds")));
        }
        cx.close_dropped_tasks();
        let mut state = cx.state();
        state.check_nesting()?;
        if std::mem::replace(&mut state.host.waiting.is_updating, true) {
            return Err(state.library_error(b"the scheduler is being updated already"));
        }
        zone!("Lua scheduler");
        state.mark_frame(false);
        state.schedule.passed[Measure::Seconds as usize] += seconds;
        state.schedule.passed[Measure::Frames as usize] += 1.0;
        let budget = state.host.waiting.frame_budget;
        let end = state.budget.after(budget);
        drop(state);
        let outcome = self
            .run_frame(end)
            .and_then(|()| self.run_paused(end, budget / 8));
        let waiting = &mut cx.state().host.waiting;
        waiting.is_updating = false;
        for sleeper in waiting.sleepers.drain(..) {
            contain(|| sleeper.wake());
        }
        outcome.map(|()| std::mem::take(&mut waiting.errors))
    }

    fn run_frame(self, end: u64) -> Result<()> {
        // What the last frame had no steps for comes first, so that every script gets its turn.
        if !self.finish_round(end)? {
            return Ok(());
        }
        let mut state = self.0.state();
        let woken = state.host.waiting.mailbox.take_woken();
        state.schedule.start_round();
        // A waker may be from a time that a restore has undone.
        let count = state.schedule.scripts.len();
        for script in woken
            .into_iter()
            .filter(|&script| (script as usize) < count)
        {
            state.schedule.enqueue(Line::Ready, script);
        }
        drop(state);
        self.finish_round(end).map(drop)
    }

    /// False if the frame's steps ran out first.
    fn finish_round(self, end: u64) -> Result<bool> {
        loop {
            let mut state = self.0.state();
            let (left, schedule) = (end.saturating_sub(state.budget.now()), &mut state.schedule);
            if schedule.len(Line::Ready) == 0 && schedule.first_signal == schedule.last_signal {
                return Ok(true);
            } else if left == 0 {
                return Ok(false);
            } else if let Some(script) = schedule.dequeue(Line::Ready) {
                drop(state);
                self.report(self.run(script, left)?);
            } else if schedule.first_signal < schedule.last_signal {
                let signal = schedule.signals[schedule.first_signal];
                schedule.first_signal += 1;
                drop(state);
                self.0.nested(|cx| match cx.root(signal) {
                    Value::Array(it) => {
                        cx.scheduler()
                            .deliver(it.get(cx, 0)?, it.into(), Line::Ready)
                    }
                    _ => Ok(()),
                })?;
            }
        }
    }

    /// Shares the rest of the frame, or else `at_least` steps, among the scripts that were paused.
    fn run_paused(self, end: u64, at_least: u64) -> Result<()> {
        let end = end.max(self.0.state().budget.after(at_least.max(1)));
        loop {
            let mut state = self.0.state();
            let left = end.saturating_sub(state.budget.now());
            let count = state.schedule.len(Line::Paused) as u64;
            let Some(script) = (left > 0)
                .then(|| state.schedule.dequeue(Line::Paused))
                .flatten()
            else {
                return Ok(());
            };
            drop(state);
            self.report(self.run(script, (left / count).max(MIN_SLICE).min(left))?);
        }
    }

    #[inline]
    fn report(self, failed: Option<ScriptError>) {
        if let Some(failed) = failed {
            self.0.state().host.waiting.errors.push(failed);
        }
    }

    fn index_of(self, script: Thread<'s>) -> Result<Option<u32>> {
        Ok(script.0.within(self.0)?.script.get().checked_sub(1))
    }

    /// Ends a script as [`Task::cancel`](crate::Task::cancel) does, and says whether it was alive.
    /// One that is running ends when it next stops.
    pub fn cancel(self, script: Thread<'s>) -> Result<bool> {
        let Some(index) = self.index_of(script)? else {
            return Ok(false);
        };
        let failed = self.cancel_at(index)?;
        failed.map_or(Ok(true), |failed| Err(failed.error))
    }

    fn cancel_at(self, index: u32) -> Result<Option<ScriptError>> {
        let mut state = self.0.state();
        state.check_nesting()?;
        let State { machine, host, .. } = &mut *state;
        let script = &mut machine.schedule.scripts[index as usize];
        if let Some(reprieve) = host
            .waiting
            .reprieve
            .as_mut()
            .filter(|it| script.turn <= it.turn)
        {
            if !std::mem::replace(&mut script.is_cancelled, true) {
                reprieve.cancelled.push(index);
            }
            return Ok(None);
        } else if script.is_running {
            script.is_cancelled = true;
            return Ok(None);
        }
        drop(state);
        self.close(index)
    }

    /// Has the scripts that start while `body` runs, and all that those start, belong to `owner`.
    pub fn with_owner<R>(self, owner: Value<'s>, body: impl FnOnce() -> R) -> R {
        let owner = owner.within(self.0).unwrap_or(Packed::NIL);
        let _patronage = self.0.patronise(|patron| patron.owner = owner);
        body()
    }

    /// The owner that the running code works for, or nil.
    pub fn owner(self) -> Value<'s> {
        let owner = self.0.state().host.waiting.patron.owner;
        self.0.root(owner)
    }

    /// The scripts that are alive, each with its owner.
    pub fn scripts(self) -> Vec<(Thread<'s>, Value<'s>)> {
        let cx = self.0;
        let alive = |script: &crate::state::Script| Some((script.threads?.0, script.patron.owner));
        let scripts: Vec<(Gc<object::Thread>, Packed)> = cx
            .state()
            .schedule
            .scripts
            .iter()
            .filter_map(alive)
            .collect();
        let root = |(thread, owner)| (Thread(cx.root_object(thread)), cx.root(owner));
        scripts.into_iter().map(root).collect()
    }

    /// Cancels the scripts of an owner, and counts them. The next update reports their closers' errors.
    pub fn cancel_owned_by(self, owner: Value<'s>) -> Result<usize> {
        let owner = owner.within(self.0)?;
        self.0.nested(|cx| {
            let (scheduler, mut count) = (cx.scheduler(), 0);
            for (script, own) in scheduler.scripts() {
                if let Some(index) = scheduler.index_of(script)?
                    && own.within(cx)?.raw_equal(owner)
                {
                    scheduler.report(scheduler.cancel_at(index)?);
                    count += 1;
                }
            }
            Ok(count)
        })
    }

    /// Puts off the cancelling of the scripts that are alive, and gives the last of their turns.
    pub(crate) fn start_reprieve(self) -> u64 {
        let mut state = self.0.state();
        let (turn, cancelled) = (state.schedule.turns, Vec::new());
        state.host.waiting.reprieve = Some(Reprieve { turn, cancelled });
        turn
    }

    /// Ends the scripts that were cancelled meanwhile, or else lets them go on.
    pub(crate) fn end_reprieve(self, cancels: bool) -> Result<()> {
        let reprieve = self.0.state().host.waiting.reprieve.take();
        for index in reprieve.map_or(Vec::new(), |it| it.cancelled) {
            let mut state = self.0.state();
            let is_due = std::mem::take(&mut state.schedule.scripts[index as usize].is_cancelled);
            drop(state);
            if is_due && cancels {
                self.report(self.cancel_at(index)?);
            }
        }
        Ok(())
    }

    /// Cancels the scripts of the mods' loads that have been retired.
    pub(crate) fn cancel_retired(self) -> Result<()> {
        self.cancel_where(|thread, _| thread.is_retired())
    }

    /// Cancels the scripts that are picked by their threads and last turns. The next update reports
    /// their closers' errors.
    pub(crate) fn cancel_where(
        self,
        is_due: impl Fn(Gc<object::Thread>, u64) -> bool,
    ) -> Result<()> {
        self.0.nested(|cx| {
            let (scheduler, state) = (cx.scheduler(), cx.state());
            let scripts = state.schedule.scripts.iter();
            let alive = scripts.filter_map(|script| Some((script.threads?.0, script.turn)));
            let mut due: Vec<_> = alive
                .filter(|&(thread, turn)| is_due(thread, turn))
                .collect();
            // The order of their places depends on which scripts have come and gone.
            due.sort_by_key(|&(_, turn)| turn);
            drop(state);
            let due: Vec<_> = due
                .into_iter()
                .map(|(thread, _)| Thread(cx.root_object(thread)))
                .collect();
            for script in due {
                if let Some(index) = scheduler.index_of(script)? {
                    scheduler.report(scheduler.cancel_at(index)?);
                }
            }
            Ok(())
        })
    }

    /// Cancels every script, as the VM closes.
    pub(super) fn shut_down(self) {
        let (cx, steps) = (self.0, self.0.state().collector.finalizer_steps);
        for (script, _) in self.scripts() {
            if let Err(error) = cx.with_step_budget(steps, || self.cancel(script)) {
                cx.state()
                    .warn(&[b"error in a dropped script (", error.message(), b")"]);
            }
        }
    }

    /// Whether a script has yet to return, fail or be cancelled.
    pub fn is_alive(self, script: Thread<'s>) -> bool {
        matches!(self.index_of(script), Ok(Some(_)))
    }

    /// Where a script waits, through all its coroutines. Empty if it has ended.
    pub fn traceback(self, script: Thread<'s>) -> Result<Vec<u8>> {
        let (index, mut state) = (self.index_of(script)?, self.0.state());
        let threads = index.and_then(|index| state.schedule.scripts[index as usize].threads);
        Ok(threads.map_or(Vec::new(), |(_, innermost)| state.task_traceback(innermost)))
    }

    /// How many scripts are alive.
    pub fn script_count(self) -> usize {
        self.0.state().schedule.script_count
    }

    /// The sum of the seconds of all updates.
    pub fn now(self) -> f64 {
        self.0.state().schedule.passed[Measure::Seconds as usize]
    }

    /// How many updates there have been.
    pub fn frame(self) -> u64 {
        self.0.state().schedule.passed[Measure::Frames as usize] as u64
    }

    /// Ends each update after about this many steps, or an eighth more. A script that is running then
    /// is paused, unseen, and those that are left go first in the next. By default there is no limit.
    pub fn set_frame_budget(self, steps: Option<u64>) {
        self.0.state().host.waiting.frame_budget = steps.unwrap_or(u64::MAX).max(1);
    }
}

/// Whether an error ends more than its script.
fn is_for_host(cx: &Scope<'_>, error: &Error) -> bool {
    match error.kind() {
        ErrorKind::StepLimit => cx.state().budget.is_spent(),
        _ => !error.is_catchable(),
    }
}

impl fmt::Display for ScriptError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(out)
    }
}

impl std::error::Error for ScriptError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.error.source()
    }
}

impl fmt::Debug for Scheduler<'_, '_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Scheduler").finish_non_exhaustive()
    }
}
