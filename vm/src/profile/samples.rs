//! Turns ticks and timings into the time of stacks, lines and instructions.

use std::ops::Range;
use std::time::Duration;

use perilune_bytecode::clock::Instant;

use hashbrown::HashMap;

use super::cost::{Costs, Pricing};
use super::routines::{COLLECTOR, Routines, has_empty_stack};
use super::{Profiler, Spot};
use crate::exec::Activation;
use crate::state::{Spent, State};

/// The handlers' time is spread over this many windows at once. More would even out their chance
/// differences, and fewer keep a rare slow instruction's time closer to it.
const BATCH_WINDOWS: u64 = 128;
/// Beyond this many distinct stacks, a new one is cut down to its two ends.
const MAX_STACKS: usize = 1 << 16;
/// Returns take no steps, so one window can see any number of stacks.
const MAX_BATCH_FRAMES: usize = 1 << 18;
/// The last of an instruction's callees takes the time of any more.
const MAX_CALLEES: usize = 16;
/// How many frames take as long to read and record as one instruction takes to time.
const FRAMES_PER_TIMING: f64 = 4.0;
/// Most pauses, and most natives that the clock sees exactly, take about as long as recording a stack.
/// So several share one, up to this part of all their time so far, and up to so many nanoseconds.
const POOL_SHARE: f64 = 64.0;
/// The first are sampled alone, so that one slow start does not hide all the rest of a short run.
const UNPOOLED: u64 = 64;
const MAX_POOLED_PAUSES: f64 = 500e3;
const MAX_POOLED_EXCURSIONS: f64 = 4e3;

/// Short stretches of time that wait for a stack.
#[derive(Default)]
struct Pool {
    /// The last that was sampled, which gets what is left at the end.
    stack: Vec<Spot>,
    waiting: f64,
    total: f64,
    count: u64,
}

impl Pool {
    /// Gives the time of a sample, if one is due.
    fn add(&mut self, time: f64, most: f64) -> Option<f64> {
        self.waiting += time;
        self.total += time;
        self.count += 1;
        (self.count <= UNPOOLED || self.waiting >= most.min(self.total / POOL_SHARE))
            .then(|| std::mem::take(&mut self.waiting))
    }

    fn take_empty_stack(&mut self) -> Vec<Spot> {
        self.stack.clear();
        std::mem::take(&mut self.stack)
    }
}

/// The instructions that a window saw under one stack.
struct Visit {
    /// In `Samples::frames`. The position of the last is that of each instruction in turn.
    frames: Range<usize>,
    weight: f64,
    first_instruction: usize,
}

pub struct Samples {
    costs: Costs,
    /// Counting takes its part of the handlers' time.
    is_counting: bool,
    /// The handlers' time since the batch began.
    script_time: f64,
    batch_start: u64,
    visits: Vec<Visit>,
    frames: Vec<Spot>,
    /// Each has its position.
    instructions: Vec<(u32, Pricing)>,
    /// The window, thread, depth and function of the last visit.
    last_visit: (u64, usize, usize, usize),
    totals: Totals,
    pauses: Pool,
    /// Natives, and instructions that left the handlers.
    excursions: Pool,
}

#[derive(Default)]
struct Totals {
    stacks: HashMap<Vec<u32>, f64>,
    key: Vec<u32>,
    samples: u64,
}

impl Totals {
    /// Adds time to a stack, and to the total of each line on it. Gives the number of the sample.
    fn add(&mut self, routines: &mut Routines, callers: &[Spot], routine: u32, time: f64) -> u64 {
        self.samples += 1;
        let callees = callers
            .iter()
            .skip(1)
            .map(|spot| spot.routine)
            .chain([routine]);
        for (spot, callee) in callers.iter().zip(callees) {
            let site = routines.site(*spot);
            if std::mem::replace(&mut site.last_sample, self.samples) != self.samples {
                let known = site.callees.iter().position(|it| it.0 == callee);
                match known.or((site.callees.len() == MAX_CALLEES).then_some(MAX_CALLEES - 1)) {
                    Some(index) => site.callees[index].1 += time,
                    None => site.callees.push((callee, time)),
                }
            }
            let line = site.line as usize;
            let line = &mut routines.all[spot.routine as usize].lines[line];
            if std::mem::replace(&mut line.last_sample, self.samples) != self.samples {
                line.total_time += time;
            }
        }
        self.key.clear();
        self.key
            .extend(callers.iter().map(|spot| spot.routine).chain([routine]));
        if self.stacks.len() >= MAX_STACKS
            && self.key.len() > 2
            && !self.stacks.contains_key(&self.key[..])
        {
            self.key.drain(1..self.key.len() - 1);
        }
        *self.stacks.entry_ref(&self.key[..]).or_default() += time;
        self.samples
    }

    /// Adds time to a stack, its top, and the line that has called that if it is no script.
    fn add_whole(&mut self, routines: &mut Routines, stack: &[Spot], time: f64) {
        let Some((&top, callers)) = stack.split_last() else {
            return;
        };
        let sample = self.add(routines, callers, top.routine, time);
        add_own_time(routines, top, time, sample);
        let caller = stack.iter().rfind(|spot| routines.instr(**spot).is_some());
        if let Some(&caller) = caller.filter(|&&caller| caller != top) {
            let line = routines.site(caller).line as usize;
            routines.all[caller.routine as usize].lines[line].native_time += time;
        }
    }
}

/// Adds to an instruction's own time, once its callers have had theirs.
fn add_own_time(routines: &mut Routines, spot: Spot, time: f64, sample: u64) {
    let site = routines.site(spot);
    site.time += time;
    let line = site.line as usize;
    let line = &mut routines.all[spot.routine as usize].lines[line];
    line.own_time += time;
    if line.last_sample != sample {
        line.total_time += time;
    }
}

impl Samples {
    pub fn new(costs: Costs, is_counting: bool) -> Samples {
        Samples {
            costs,
            is_counting,
            script_time: 0.0,
            batch_start: 0,
            visits: Vec::new(),
            frames: Vec::new(),
            instructions: Vec::new(),
            last_visit: Default::default(),
            totals: Totals::default(),
            pauses: Pool::default(),
            excursions: Pool::default(),
        }
    }

    pub fn add_script_time(&mut self, time: f64) {
        self.script_time += time;
    }

    /// For the instruction of the last [`Profiler::prepare_timing`], if it stayed in the handlers.
    pub fn add_timing(
        &mut self,
        state: &State,
        routines: &mut Routines,
        spot: Spot,
        time: Duration,
    ) {
        let (Some(instr), Some((_, pricing))) =
            (routines.instr(spot), self.instructions.last_mut())
        else {
            return;
        };
        let (_, thread, depth, _) = self.last_visit;
        let was_diverted = state.host.diverted_to.is_some();
        if !was_diverted
            && thread == state.thread.address()
            && depth != state.thread.stack.frames().len()
        {
            *pricing = Pricing::Transfer;
        } else {
            *pricing = Pricing::Timed;
            self.costs.add_timing(
                &mut routines.site(spot).timings,
                instr,
                time.as_nanos() as f64,
                was_diverted,
            );
        }
    }

    /// Spreads the handlers' time over the batch.
    fn end_batch(&mut self, routines: &mut Routines) {
        let ends = self
            .visits
            .iter()
            .skip(1)
            .map(|visit| visit.first_instruction);
        let visits = self
            .visits
            .iter()
            .zip(ends.chain([self.instructions.len()]));
        let (mut costs, mut counting) = (Vec::with_capacity(self.instructions.len()), 0.0);
        for (visit, end) in visits.clone() {
            let routine = self.frames[visit.frames.end - 1].routine;
            costs.extend(self.instructions[visit.first_instruction..end].iter().map(
                |&(pc, pricing)| {
                    let site = routines.site(Spot { routine, pc });
                    let timings = &site.timings;
                    counting += visit.weight * self.costs.of_counting(pricing, site);
                    visit.weight * self.costs.of(pricing, timings)
                },
            ));
        }
        let overhead = if self.is_counting { counting } else { 0.0 };
        let scale = self.script_time / (costs.iter().sum::<f64>() + overhead);
        for (visit, end) in visits.filter(|_| scale > 0.0 && scale.is_finite()) {
            let (range, top) = (visit.first_instruction..end, visit.frames.end - 1);
            let (time, routine) = (
                scale * costs[range.clone()].iter().sum::<f64>(),
                self.frames[top].routine,
            );
            let sample = self.totals.add(
                routines,
                &self.frames[visit.frames.start..top],
                routine,
                time,
            );
            for (&(pc, _), cost) in self.instructions[range.clone()].iter().zip(&costs[range]) {
                add_own_time(routines, Spot { routine, pc }, scale * cost, sample);
            }
        }
        self.script_time = 0.0;
        self.visits.clear();
        self.frames.clear();
        self.instructions.clear();
    }

    pub fn finish(&mut self, routines: &mut Routines) -> Vec<(Vec<u32>, f64)> {
        self.end_batch(routines);
        for pool in [&self.pauses, &self.excursions] {
            if pool.waiting > 0.0 {
                self.totals.add_whole(routines, &pool.stack, pool.waiting);
            }
        }
        self.totals.stacks.drain().collect()
    }
}

impl Profiler {
    /// Notes an instruction of a window, and its stack unless that is the last one's.
    #[inline(never)]
    pub(super) fn prepare_timing(&mut self, state: &State, frame: Activation) {
        let (samples, window) = (&mut self.samples, self.windows.number);
        let visit = (
            window,
            state.thread.address(),
            state.thread.stack.frames().len(),
            frame.closure.address(),
        );
        if visit != samples.last_visit {
            if self.clock.has_news() {
                samples.script_time += self.clock.take_time();
            }
            let batch = window - samples.batch_start;
            let has_time = samples.script_time > 0.0;
            let is_full = batch >= 16 * BATCH_WINDOWS || samples.frames.len() >= MAX_BATCH_FRAMES;
            if !samples.visits.is_empty() && (batch >= BATCH_WINDOWS && has_time || is_full) {
                samples.end_batch(&mut self.routines);
                samples.batch_start = window;
            }
            let start = samples.frames.len();
            self.routines.read_stack(state, &mut samples.frames);
            self.windows.work += (samples.frames.len() - start) as f64 / FRAMES_PER_TIMING;
            if let Some(timeline) = self
                .timeline
                .as_mut()
                .filter(|_| samples.last_visit.0 != window || start == 0)
            {
                timeline.note_stack(self.clock.elapsed(), &samples.frames[start..]);
            }
            samples.last_visit = visit;
            samples.visits.push(Visit {
                frames: start..samples.frames.len(),
                weight: self.windows.weight(),
                first_instruction: samples.instructions.len(),
            });
            self.clock.skip_own_work();
            // The first reading in a while is slow, which must not fall on this instruction.
            std::hint::black_box(Instant::now());
        }
        self.windows.work += 1.0;
        samples.instructions.push((
            self.routines.spot(frame.closure.proto, frame.pc).pc,
            Pricing::Excursion,
        ));
    }

    /// Adds the time of a pause to the collector, on top of this stack or of a later pause's.
    pub(super) fn add_pause(&mut self, state: &State, time: f64) {
        let Some(time) = self.samples.pauses.add(time, MAX_POOLED_PAUSES) else {
            return;
        };
        let mut stack = self.samples.pauses.take_empty_stack();
        self.routines.read_stack(state, &mut stack);
        stack.push(Spot {
            routine: COLLECTOR,
            pc: 0,
        });
        self.show_on_timeline(&stack, time);
        (self.samples.totals).add_whole(&mut self.routines, &stack, time);
        self.samples.pauses.stack = stack;
    }

    /// Adds time to the stack as it is now, or to a later excursion's. The host's own time is left out.
    pub(super) fn add_sample(&mut self, state: &State, spent: Spent, time: f64) {
        if has_empty_stack(state) {
            return;
        }
        let Some(time) = self.samples.excursions.add(time, MAX_POOLED_EXCURSIONS) else {
            return;
        };
        let (routines, mut stack) = (
            &mut self.routines,
            self.samples.excursions.take_empty_stack(),
        );
        routines.read_stack(state, &mut stack);
        if let (Spent::Instruction(closure, pc), Some(top)) = (spent, stack.last_mut()) {
            // After a tail call the closure may be dead, so only its address is looked at.
            if let Some((running, _)) = state
                .thread
                .stack
                .frame()
                .position()
                .filter(|it| it.0 == closure)
            {
                *top = routines.spot(
                    running.proto,
                    pc.min(running.proto.function().code.len() - 1),
                );
            }
        }
        self.show_on_timeline(&stack, time);
        (self.samples.totals).add_whole(&mut self.routines, &stack, time);
        self.samples.excursions.stack = stack;
        self.clock.skip_own_work();
    }

    /// For a stack that has stood for so long. Unless its top is a script's, that has ended now.
    fn show_on_timeline(&mut self, stack: &[Spot], time: f64) {
        if let (Some(timeline), Some((&top, callers))) = (&mut self.timeline, stack.split_last()) {
            let (now, is_over) = (self.clock.elapsed(), self.routines.instr(top).is_none());
            timeline.note_stack(now - time, stack);
            timeline.note_stack(now, if is_over { callers } else { stack });
        }
    }
}
