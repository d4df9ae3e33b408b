//! The profiler. No handler knows of it: it runs instructions one at a time, each in the form that
//! the linker gave it, wherever it wants to see them. `spec/profiling.md` explains the method.
//!
//! - Natives, stored instructions and the collector run at full speed, and the [`clock`] is looked
//!   at as they begin and end. So their time is known, and so is that of all handlers together.
//! - Short [`windows`] of instructions are timed one by one, which tells how the handlers' time is
//!   spread. While counting, they also tell how much of it is the counting's.
//! - It keeps no object alive, and takes no steps and none of the VM's memory.

mod births;
mod clock;
pub(crate) mod cost;
mod counts;
mod exits;
mod fields;

mod memory;
mod observer;
mod paths;
pub mod recording;
mod routines;
mod samples;
mod survey;
mod timeline;
mod windows;

use perilune_bytecode::clock::Instant;

use clock::Clock;
use recording::{Happening, Pauses, Recording, Wishes};
use routines::Routines;

use crate::exec::Activation;
use crate::object::Exit;
use crate::state::{Spent, State};

/// An instruction: the index of its routine, and its position.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Spot {
    routine: u32,
    pc: u32,
}

pub struct Profiler {
    clock: Clock,
    /// Time has been spent outside the handlers since an instruction's timing began.
    has_left_handlers: bool,
    /// `None` if it only samples.
    counter: Option<counts::Counter>,
    windows: windows::Windows,
    routines: Routines,
    samples: samples::Samples,
    memory: memory::Memory,
    timeline: Option<timeline::Timeline>,
    pauses: Pauses,
    is_in_pause: bool,
    earlier_exits: exits::EarlierExits,
}

impl Profiler {
    /// How many steps may pass before the run loop must look in.
    #[inline]
    pub fn longest_slice(&mut self, now: u64) -> u64 {
        self.windows.quiet_steps(now)
    }
}

impl State {
    pub fn start_profile(&mut self, wishes: Wishes) {
        let counts = wishes.counts;
        self.host.profiler = None;
        if counts {
            self.forget_machine_code();
        }
        let births = wishes.births.then(|| {
            self.collecting(|collection| collection.collect());
            births::Births::new(&self.heap)
        });
        self.host.profiles_started = self.host.profiles_started.wrapping_add(1);
        self.host.profiler = Some(Box::new(Profiler {
            samples: samples::Samples::new(
                cost::Costs::new(self.host.dispatch, self.builtins),
                counts,
            ),
            counter: counts.then(counts::Counter::default),
            windows: windows::Windows::new(self.budget.now(), counts),
            routines: Routines::new(self.host.profiles_started),
            memory: memory::Memory::new(&self.heap, births, wishes.omits_live),
            timeline: wishes.timeline.then(timeline::Timeline::default),
            pauses: Pauses::default(),
            is_in_pause: false,
            earlier_exits: exits::EarlierExits::new(self.compiled_functions()),
            has_left_handlers: false,
            clock: Clock::start(counts),
        }));
        self.budget.end_slice();
    }

    pub fn stop_profile(&mut self) -> Option<Recording> {
        let mut profiler = *self.host.profiler.take()?;
        let elapsed = profiler.clock.elapsed();
        let stacks = profiler.samples.finish(&mut profiler.routines);
        let (forms, sequences) = profiler
            .counter
            .take()
            .map(|counter| counter.finish(&mut profiler.routines.all))
            .unzip();
        let mut recording = Recording {
            is_counted: forms.is_some(),
            elapsed,
            routines: profiler.routines.all,
            stacks,
            forms: forms.unwrap_or_default(),
            sequences: sequences.unwrap_or_default(),
            timeline: profiler
                .timeline
                .map_or(Vec::new(), |it| it.finish(elapsed)),
            pauses: profiler.pauses,
            machine_code: profiler.earlier_exits.take_from(self.compiled_functions()),

            ..Recording::default()
        };
        profiler.memory.finish(self, &mut recording);
        Some(recording)
    }

    #[inline(always)]
    pub fn is_counting(&self) -> bool {
        self.host
            .profiler
            .as_ref()
            .is_some_and(|it| it.counter.is_some())
    }

    /// Whether a window is open.
    #[inline(always)]
    fn is_timing(&mut self) -> bool {
        self.host
            .profiler
            .as_mut()
            .is_some_and(|profiler| profiler.windows.is_open(self.machine.budget.now()))
    }

    /// Lends out the profiler together with the rest of the VM.
    #[inline(always)]
    fn with_profiler<R>(&mut self, body: impl FnOnce(&mut Profiler, &State) -> R) -> Option<R> {
        let mut profiler = self.host.profiler.take()?;
        let result = body(&mut profiler, self);
        // The place is known to be empty, which saves the code to drop what it holds.
        std::mem::forget(self.host.profiler.replace(profiler));
        Some(result)
    }

    /// Has `run` run the current instruction, and times it if a window is open.
    #[inline(always)]
    fn timing_if_due(
        &mut self,
        frame: Activation,
        run: &mut dyn FnMut(&mut State) -> Exit,
    ) -> Exit {
        if !self.is_timing() {
            return run(self);
        }
        let profile = self.host.profiles_started;
        let before = self.with_profiler(|profiler, state| {
            profiler.prepare_timing(state, frame);
            profiler.has_left_handlers = false;
            profiler.routines.spot(frame.closure.proto, frame.pc)
        });
        self.host.diverted_to = None;
        let start = Instant::now();
        let exit = run(self);
        let time = start.elapsed();
        // A native may have started another profile.
        if let Some(spot) = before.filter(|_| profile == self.host.profiles_started) {
            self.with_profiler(|profiler, state| {
                if !profiler.has_left_handlers {
                    profiler
                        .samples
                        .add_timing(state, &mut profiler.routines, spot, time);
                }
            });
        }
        exit
    }

    /// Charges the instruction that is being counted with what has been allocated, and puts another in its place.
    #[inline(always)]
    fn hand_over(&mut self, next: Option<Spot>) -> Option<Spot> {
        let last = std::mem::replace(
            &mut self.host.profiler.as_mut()?.counter.as_mut()?.current,
            next,
        );
        let is_inside = self.host.call_depth > 1 && next.is_none();
        self.with_profiler(|profiler, state| {
            profiler
                .memory
                .charge(state, &mut profiler.routines, last.filter(|_| is_inside))
        });
        last
    }

    /// Runs a run loop, for the host or in the middle of an instruction.
    #[inline(always)]
    pub fn as_script_time<R>(&mut self, run: impl FnOnce(&mut State) -> R) -> R {
        self.time_passes(Spent::TopFrame);
        let outer = self.hand_over(None);
        let (profile, diverted_to) = (self.host.profiles_started, self.host.diverted_to);
        let result = run(self);
        self.host.diverted_to = diverted_to;
        if profile == self.host.profiles_started {
            self.hand_over(outer);
        }
        self.time_passes(Spent::Handlers);
        result
    }

    /// Marks the end of a stretch of time.
    #[inline(always)]
    pub fn time_passes(&mut self, spent: Spent) {
        if let Some(profiler) = &mut self.host.profiler {
            profiler.has_left_handlers = true;
            if profiler.clock.has_news() {
                self.take_sample(spent);
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn take_sample(&mut self, spent: Spent) {
        self.with_profiler(|profiler, state| {
            let time = profiler.clock.take_time();
            match spent {
                Spent::Handlers => profiler.samples.add_script_time(time),
                _ => profiler.add_sample(state, spent, time),
            }
        });
    }

    /// Runs the collector, for one pause that the profiler times in full.
    #[inline]
    pub fn as_pause<R>(&mut self, collect: impl FnOnce(&mut State) -> R) -> R {
        zone!("Lua collector");
        if self.host.profiler.as_ref().is_none_or(|it| it.is_in_pause) {
            return collect(self);
        }
        self.time_passes(Spent::TopFrame);
        self.with_profiler(|profiler, _| profiler.is_in_pause = true);
        let start = Instant::now();
        let result = collect(self);
        let time = start.elapsed();
        self.with_profiler(|profiler, state| {
            let time = time.saturating_sub(std::mem::take(&mut profiler.memory.census_time));
            let (time, pauses) = (time.as_nanos() as f64, &mut profiler.pauses);
            pauses.count += 1;
            pauses.total += time;
            pauses.longest = pauses.longest.max(time);
            profiler.is_in_pause = false;
            profiler.add_pause(state, time);
            if profiler.clock.has_news() {
                profiler.clock.take_time();
            }
            if let Some((now, timeline)) = profiler.timeline() {
                let bytes = state.heap.pages.used();
                timeline.add(now - time, now, Happening::Collection { bytes });
            }
        });
        result
    }
}
