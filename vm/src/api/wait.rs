//! Host functions that wait.
//!
//! A waiting native keeps all that it needs as further arguments in its frame, so it is collected
//! and saved with its thread. Its continuation checks the condition, and waits again if need be.

use std::marker::PhantomData;
use std::task::{Context, Poll, Waker};

use perilune_bytecode::{Float, Int};

use super::convert::PushValues;
use super::value::Rooted;
use super::{
    Flow, FromValue, Handle, IntoValue, IntoValues, Native, Scope, Table, Value, Variadic,
};
use crate::error::{Error, Result};
use crate::object::{self, FlowKind, FrameKind, Gc, Packed};
use crate::state::{Measure, Runner};

/// What a host function returns in order to suspend the script that called it, until it can give
/// results of the type `R`.
///
/// The script has to run as a [`Task`](crate::Task) or under the [`Scheduler`](crate::Scheduler).
/// Its own `pcall`s and coroutines see only a call that returns.
#[must_use = "a host function waits by returning this"]
pub struct Wait<R = ()>(Condition, PhantomData<fn() -> R>);

enum Condition {
    Seconds(f64),
    Frames(u32),
    Event(Handle, Option<f64>),
    Polled(Box<Poller>),
}

/// Pushes the results once it is ready.
pub(super) type Poller = dyn for<'n> FnMut(&Scope<'n>, &mut Context<'_>) -> Poll<Result<()>> + Send;

/// The data of the userdata that holds a poller.
struct Polled(Option<Box<Poller>>);

impl super::UserData for Polled {
    const NAME: &'static str = "future";
}

impl Wait<f64> {
    /// Waits for the scheduler's clock, and gives the seconds that really passed.
    pub fn seconds(seconds: f64) -> Wait<f64> {
        Wait(Condition::Seconds(seconds), PhantomData)
    }
}

impl Wait<()> {
    /// Waits for this many of the scheduler's updates, and for one at least.
    pub fn frames(count: u32) -> Wait<()> {
        Wait(Condition::Frames(count), PhantomData)
    }
}

impl Wait<Variadic<Handle>> {
    /// Waits for a [signal](crate::Scheduler::signal), and gives its values, or true if it has
    /// none. Once `timeout` seconds have passed, it gives nil.
    pub fn event<'s>(
        cx: &Scope<'s>,
        event: impl IntoValue<'s>,
        timeout: Option<f64>,
    ) -> Result<Self> {
        let event = Handle::from_value(event.into_value(cx)?, cx)?;
        Ok(Wait(Condition::Event(event, timeout), PhantomData))
    }
}

impl<R> Wait<R> {
    pub(super) fn polling(
        poller: impl for<'n> FnMut(&Scope<'n>, &mut Context<'_>) -> Poll<Result<()>> + Send + 'static,
    ) -> Wait<R> {
        Wait(Condition::Polled(Box::new(poller)), PhantomData)
    }
}

impl<'s, R: IntoValues<'s>> PushValues<'s> for Wait<R> {
    fn push_all(self, _: &Scope<'s>) -> Result<()> {
        Err(Error::runtime(
            "a Wait can only be a host function's whole result",
        ))
    }

    #[inline]
    fn finish(self, cx: &Scope<'s>) -> Result<Flow> {
        match self.0 {
            Condition::Seconds(seconds) => cx.wait_seconds(seconds),
            Condition::Frames(count) => cx.wait_frames(count),
            Condition::Event(event, timeout) => cx.wait_event(event.get(cx)?, timeout),
            Condition::Polled(poller) => cx.wait_polling(poller),
        }
    }

    fn annotate(types: &mut Vec<String>) {
        R::annotate(types);
    }
}

fn is_listed(sleepers: &[Waker], waker: &Waker) -> bool {
    sleepers.last().is_some_and(|last| last.will_wake(waker))
}

/// Times keep all their bits, also where a script's floats have only 32.
fn pack(time: f64) -> Packed {
    Packed::light(time.to_bits())
}

impl<'s> Scope<'s> {
    /// Whether the running native could wait: it is in a task, with no call from Rust in between.
    #[inline]
    pub fn can_wait(&self) -> bool {
        self.state().can_wait()
    }

    /// Starts a wait, whose continuation finds `values` as its last arguments.
    #[inline(always)]
    fn hold(&self, values: &[Packed]) -> Result<()> {
        self.state().check_can_wait()?;
        self.truncate_pushed(0);
        values
            .iter()
            .try_for_each(|&value| self.state().push(value))?;
        self.keep_pushed_as_args();
        Ok(())
    }

    /// A value that [`Scope::hold`] was given, where 0 is the last.
    #[inline(always)]
    fn held(&self, from_end: usize) -> Packed {
        self.packed_arg(self.arg_count().wrapping_sub(from_end))
    }

    /// The `debug` library can replace it, and then the wait is over.
    #[inline(always)]
    fn held_time(&self, from_end: usize) -> f64 {
        self.held(from_end).as_light().map_or(0.0, f64::from_bits)
    }

    /// Suspends the running task. When that is run again, `then` goes on with the same arguments.
    #[inline(always)]
    pub(crate) fn wait_then(&self, then: &'static Native) -> Result<Flow> {
        let why = self.state().start_wait(then)?;
        Ok(Flow(FlowKind::Suspend(why)))
    }

    /// Has the running task run again when the scheduler has reached `due`.
    #[inline(always)]
    fn wake_at(&self, measure: Measure, due: f64) -> Result<()> {
        let mut state = self.state();
        let waiting = &mut state.host.waiting;
        match waiting.runner {
            Some(Runner::Scheduler(_)) if due == f64::INFINITY => {}
            Some(Runner::Scheduler(script)) => {
                state.retrying(|state| state.schedule.set_alarm(script, measure, due))?
            }
            _ if waiting.is_monopolised => {
                let message =
                    b"cannot wait for the scheduler, which nobody can update during call_async";
                return Err(state.library_error(message));
            }
            Some(Runner::Host(ref waker)) if !is_listed(&waiting.sleepers, waker) => {
                waiting.sleepers.push(waker.clone());
            }
            _ => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn passed(&self, measure: Measure) -> f64 {
        self.state().schedule.passed[measure as usize]
    }

    #[inline(always)]
    fn deadline(&self, seconds: f64) -> Result<f64> {
        match seconds.is_nan() {
            true => Err(self.error("cannot wait for NaN seconds")),
            false => Ok(self.passed(Measure::Seconds) + seconds.max(0.0)),
        }
    }

    #[inline]
    pub(crate) fn wait_seconds(&self, seconds: f64) -> Result<Flow> {
        let due = self.deadline(seconds)?;
        self.hold(&[pack(self.passed(Measure::Seconds)), pack(due)])?;
        self.wake_at(Measure::Seconds, due)?;
        self.wait_then(&AFTER_SECONDS)
    }

    #[inline]
    pub(crate) fn wait_frames(&self, count: u32) -> Result<Flow> {
        let due = self.passed(Measure::Frames) + f64::from(count.max(1));
        self.hold(&[pack(due)])?;
        self.wake_at(Measure::Frames, due)?;
        self.wait_then(&AFTER_FRAMES)
    }

    /// The table that has an audience for each event. An *audience* has a key for each thread that
    /// waits, with its script's index or true. Its first item is the signal, once that has come.
    pub(super) fn audiences(&self) -> Result<Table<'s>> {
        let known = self.state().schedule.audiences.as_table();
        let table = known.map_or_else(
            || self.table(),
            |it| Ok(Table(Rooted::new(it, self.owner()))),
        )?;
        self.state().schedule.audiences = table.0.raw.into();
        Ok(table)
    }

    pub(super) fn check_event(&self, event: Value<'s>) -> Result<()> {
        match event {
            Value::Nil => Err(self.error("an event cannot be nil")),
            Value::Float(number) if number.is_nan() => Err(self.error("an event cannot be NaN")),
            _ => Ok(()),
        }
    }

    pub(crate) fn wait_event(&self, event: Value<'s>, timeout: Option<f64>) -> Result<Flow> {
        self.listen(event, timeout)?;
        self.wait_then(&AFTER_EVENT)
    }

    /// Starts a wait for an event, which [`Scope::heard`] ends.
    pub(super) fn listen(&self, event: Value<'s>, timeout: Option<f64>) -> Result<()> {
        self.check_event(event)?;
        let (due, audiences) = (
            self.deadline(timeout.unwrap_or(f64::INFINITY))?,
            self.audiences()?,
        );
        let audience = match audiences.get(self, event)? {
            Value::Table(audience) => audience,
            _ => self.table()?,
        };
        self.hold(&[pack(due), event.within(self)?, audience.0.raw.into()])?;
        self.wake_at(Measure::Seconds, due)?;
        let listener = match self.state().host.waiting.runner {
            Some(Runner::Scheduler(script)) => Value::Int(script as Int),
            _ => Value::Bool(true),
        };
        audiences.set(self, event, audience)?;
        audience.set(self, self.current_thread(), listener)
    }

    /// The signal that has come, or nil if time is up; `None` if the native is to wait again.
    pub(super) fn heard(&self) -> Result<Option<Value<'s>>> {
        let (audience, due) = (
            Table::from_value(self.root(self.held(0)), self)?,
            self.held_time(2),
        );
        let signal = audience.get(self, 1)?;
        if !signal.is_nil() {
            return Ok(Some(signal));
        }
        let is_over = self.state().schedule.has_reached(Measure::Seconds, due);
        let waits_on = if is_over {
            Ok(false)
        } else {
            self.wake_at(Measure::Seconds, due).map(|()| true)
        };
        if !matches!(waits_on, Ok(true)) {
            self.leave_audience(
                self.root(self.held(1)),
                audience,
                self.current_thread().into(),
            )?;
        }
        Ok((!waits_on?).then_some(Value::Nil))
    }

    fn leave_audience(
        &self,
        event: Value<'s>,
        audience: Table<'s>,
        thread: Value<'s>,
    ) -> Result<()> {
        let audiences = self.audiences()?;
        audience.set(self, thread, Value::Nil)?;
        if audience.sizes(self)?.entries == 0 && audiences.get(self, event)? == audience.into() {
            audiences.set(self, event, Value::Nil)?;
        }
        Ok(())
    }

    fn wait_polling(&self, mut poller: Box<Poller>) -> Result<Flow> {
        if let Poll::Ready(outcome) = self.poll(&mut poller) {
            return outcome.map(|()| Flow(FlowKind::Return));
        }
        self.state().check_can_wait()?;
        self.add_type_rule::<Polled>();
        let polled = self.userdata(Polled(Some(poller)), None, 0)?;
        self.hold(&[polled.0.raw.into()])?;
        self.wait_then(&AFTER_POLL)
    }

    fn poll(&self, poller: &mut Poller) -> Poll<Result<()>> {
        let waker = self.state().host.waiting.waker();
        poller(self, &mut Context::from_waker(&waker))
    }

    /// Undoes the wait of a thread that is not to go on, if it is waiting.
    pub(super) fn forget_wait(&self, thread: Gc<object::Thread>) -> Result<()> {
        let stack = &thread.stack;
        if stack.frame().kind() != FrameKind::Continuing {
            return Ok(());
        }
        let held = |from_end: usize| {
            let index = (stack.frame().extra.get() as usize).wrapping_sub(from_end + 1);
            self.root(stack.argument(index).unwrap_or(Packed::NIL))
        };
        match held(0) {
            Value::Userdata(polled) if polled.is::<Polled>() => polled.0.raw.drop_data(),
            Value::Table(audience) => {
                self.leave_audience(held(1), audience, self.root(thread.into()))?
            }
            _ => {}
        }
        Ok(())
    }
}

pub(super) static AFTER_SECONDS: Native = Native::new("wait.seconds", after_seconds);
pub(super) static AFTER_FRAMES: Native = Native::new("wait.frames", after_frames);
pub(super) static AFTER_EVENT: Native = Native::new("wait.event", after_event);
pub(super) static AFTER_POLL: Native = Native::new("wait.poll", after_poll);

fn after_seconds(cx: &Scope<'_>) -> Result<Flow> {
    let due = cx.held_time(0);
    if cx.state().schedule.has_reached(Measure::Seconds, due) {
        let waited = cx.passed(Measure::Seconds) - cx.held_time(1);
        return cx.finish(Value::Float(waited as Float));
    }
    cx.wake_at(Measure::Seconds, due)?;
    cx.wait_then(&AFTER_SECONDS)
}

fn after_frames(cx: &Scope<'_>) -> Result<Flow> {
    let due = cx.held_time(0);
    if cx.state().schedule.has_reached(Measure::Frames, due) {
        return cx.finish(());
    }
    cx.wake_at(Measure::Frames, due)?;
    cx.wait_then(&AFTER_FRAMES)
}

fn after_event(cx: &Scope<'_>) -> Result<Flow> {
    match cx.heard()? {
        None => cx.wait_then(&AFTER_EVENT),
        Some(Value::Array(signal)) if signal.len() > 1 => {
            cx.charge(signal.len())?;
            (1..signal.len()).try_for_each(|index| cx.push(signal.get(cx, index)?))?;
            cx.finish(())
        }
        Some(signal) => cx.finish(signal.is_truthy().then_some(true)),
    }
}

fn after_poll(cx: &Scope<'_>) -> Result<Flow> {
    let polled = super::Userdata::from_value(cx.root(cx.held(0)), cx)?;
    // Taken out, so that it is dropped as soon as it ends or panics.
    let poller = polled.borrow_mut::<Polled>().and_then(|mut it| it.0.take());
    let mut poller = poller.ok_or_else(|| cx.error("the wait has been tampered with"))?;
    if let Poll::Ready(outcome) = cx.poll(&mut poller) {
        return outcome.map(|()| Flow(FlowKind::Return));
    }
    if let Some(mut polled) = polled.borrow_mut::<Polled>() {
        polled.0 = Some(poller);
    }
    cx.wait_then(&AFTER_POLL)
}

impl<R> std::fmt::Debug for Wait<R> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Wait").finish_non_exhaustive()
    }
}
