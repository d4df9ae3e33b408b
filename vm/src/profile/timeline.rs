//! When things happened: frames, calls from the host, collections, waits and sampled stacks.

use std::collections::VecDeque;

use hashbrown::HashMap;

use super::recording::{Happening, Span};
use super::{Profiler, Spot};
use crate::object::{Gc, Packed, Suspend, Thread};
use crate::state::State;

/// Beyond so many spans and frames of stacks, the earliest are forgotten.
const CAPACITY: usize = 1 << 20;

#[derive(Default)]
pub struct Timeline {
    spans: VecDeque<Span>,
    size: usize,
    frame_start: Option<f64>,
    /// The host marks frames, so the scheduler's updates do not.
    has_marks: bool,
    /// By the address of a task's thread, its wait so far.
    waits: HashMap<usize, Span>,
    stack: (f64, Vec<u32>),
}

fn size_of_span(span: &Span) -> usize {
    match &span.what {
        Happening::Stack(stack) => stack.len(),
        _ => 1,
    }
}

impl Timeline {
    pub fn add(&mut self, start: f64, end: f64, what: Happening) {
        let span = Span { start, end, what };
        self.size += size_of_span(&span);
        self.spans.push_back(span);
        while self.size > CAPACITY {
            self.size -= self
                .spans
                .pop_front()
                .map_or(self.size, |it| size_of_span(&it));
        }
    }

    /// This stack has been seen, and stands until another is.
    pub(super) fn note_stack(&mut self, time: f64, stack: &[Spot]) {
        let routines = stack.iter().map(|spot| spot.routine);
        if !routines.clone().eq(self.stack.1.iter().copied()) {
            let time = time.max(self.stack.0);
            let (start, last) = std::mem::replace(&mut self.stack, (time, routines.collect()));
            if !last.is_empty() {
                self.add(start, time, Happening::Stack(last));
            }
        }
    }

    pub fn finish(mut self, now: f64) -> Vec<Span> {
        self.note_stack(now, &[]);
        let waits = self.waits.into_values();
        self.spans
            .extend(waits.map(|wait| Span { end: now, ..wait }));
        self.spans.into()
    }
}

impl Profiler {
    /// The time and the timeline, if there is one.
    pub(super) fn timeline(&mut self) -> Option<(f64, &mut Timeline)> {
        let timeline = self.timeline.as_mut()?;
        Some((self.clock.elapsed(), timeline))
    }
}

impl State {
    #[inline(always)]
    pub(super) fn has_timeline(&self) -> bool {
        (self.host.profiler.as_ref()).is_some_and(|it| it.timeline.is_some())
    }

    /// One frame of the game ends, and the next begins.
    pub fn mark_frame(&mut self, is_by_host: bool) {
        if let Some((now, timeline)) = self.host.profiler.as_mut().and_then(|it| it.timeline()) {
            timeline.has_marks |= is_by_host;
            if timeline.has_marks == is_by_host
                && let Some(start) = timeline.frame_start.replace(now)
            {
                timeline.add(start, now, Happening::Frame);
            }
        }
    }

    /// Runs a call of `function` that has no script below it.
    #[cold]
    pub(super) fn as_host_call<R>(
        &mut self,
        function: Packed,
        run: impl FnOnce(&mut State) -> R,
    ) -> R {
        let profile = self.host.profiles_started;
        let start = self.with_profiler(|profiler, _| {
            let routine =
                (function.as_closure()).map(|it| profiler.routines.spot(it.proto, 0).routine);
            (profiler.clock.elapsed(), routine)
        });
        let result = run(self);
        let profiler = self
            .host
            .profiler
            .as_mut()
            .filter(|_| profile == self.host.profiles_started);
        if let Some(((start, routine), (now, timeline))) =
            start.zip(profiler.and_then(|it| it.timeline()))
        {
            timeline.note_stack(now, &[]);
            timeline.add(start, now, Happening::Call(routine));
        }
        result
    }

    /// Runs a slice of the task whose thread is `root`, which ends one wait and may begin another.
    #[inline(always)]
    pub fn as_task_slice(
        &mut self,
        root: Gc<Thread>,
        run: impl FnOnce(&mut State) -> crate::error::Result<Option<Suspend>>,
    ) -> crate::error::Result<Option<Suspend>> {
        if !self.has_timeline() {
            return run(self);
        }
        std::hint::cold_path();
        if let Some((now, timeline)) = self.host.profiler.as_mut().and_then(|it| it.timeline())
            && let Some(wait) = timeline.waits.remove(&root.address())
        {
            timeline.add(wait.start, now, wait.what);
        }
        let outermost = root.stack.frames().iter().find(|it| !it.kind().is_hidden());
        let function = outermost.map_or_else(|| root.stack.get(0), |it| it.callee().value());
        let outcome = match self.host.call_depth {
            1 => self.as_host_call(function, run),
            _ => run(self),
        };
        let mut frames = self.thread.stack.frames().iter().rev();
        if let (Ok(Some(why)), Some((closure, pc))) =
            (&outcome, frames.find_map(|it| it.position()))
        {
            self.with_profiler(|profiler, _| {
                let what = Happening::Wait {
                    task: root.address(),
                    routine: profiler.routines.spot(closure.proto, pc).routine,
                    line: closure.proto.function().line_at(pc).unwrap_or(0),
                    is_pause: *why == Suspend::Pause,
                };
                let (start, timeline) = profiler.timeline()?;
                timeline.waits.insert(
                    root.address(),
                    Span {
                        start,
                        end: start,
                        what,
                    },
                )
            });
        }
        outcome
    }
}
