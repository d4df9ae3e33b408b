//! When instructions are timed one by one.
//!
//! A window is a short range of the VM's step count, placed at random. Every instruction runs at
//! some count, so each has a known chance of being timed, wherever slices of fuel happen to end.
//! The gaps are exponential, so the next window can be placed anew at any moment, at another rate.
//! That keeps the windows' share of the time steady as steps get slower and faster.

use perilune_bytecode::clock::Instant;

/// In steps.
const WIDTH: u64 = 8;
/// About how many nanoseconds it takes to time one instruction, with cold caches.
const TIMING_COST: f64 = 250.0;
/// The share of the time that timings take. Leaving machine code and reading stacks add to that.
/// Counting is slow anyway, so it can afford more.
const SAMPLING_OVERHEAD: f64 = 0.0015;
const COUNTING_OVERHEAD: f64 = 0.005;
/// How many windows the mean of their work follows.
const MEMORY: f64 = 32.0;
/// The speed of steps is measured over at least this many, and over at least so many nanoseconds.
const STRETCH: u64 = 32_768;
const STRETCH_TIME: f64 = 1e6;
/// Steps that seem slower than this, in nanoseconds, have waited for a native or for the host.
const MAX_STEP_TIME: f64 = 100.0;
/// Windows start out adjacent, and the gaps grow by this share of the steps taken, so that a short
/// run is seen too.
const SAMPLING_RAMP: u64 = 4;
const COUNTING_RAMP: u64 = 64;

pub struct Windows {
    first_step: u64,
    start: u64,
    /// The mean number of steps from one window to the next, when this one was placed.
    period: f64,
    overhead: f64,
    ramp: u64,
    stretch_start: (u64, Instant),
    stretch_steps: u64,
    step_time: f64,
    /// The work that this window has caused, in timings, and the running mean of that.
    pub work: f64,
    mean_work: f64,
    /// Counts the windows.
    pub number: u64,
    random: u64,
}

impl Windows {
    pub fn new(now: u64, counts: bool) -> Windows {
        Windows {
            first_step: now,
            start: now,
            period: WIDTH as f64,
            overhead: if counts {
                COUNTING_OVERHEAD
            } else {
                SAMPLING_OVERHEAD
            },
            ramp: if counts { COUNTING_RAMP } else { SAMPLING_RAMP },
            stretch_start: (now, Instant::now()),
            stretch_steps: STRETCH,
            step_time: MAX_STEP_TIME,
            work: 0.0,
            mean_work: WIDTH as f64,
            number: 0,
            random: 0,
        }
    }

    /// How many instructions each one in the current window stands for.
    pub fn weight(&self) -> f64 {
        self.period / WIDTH as f64
    }

    #[inline(always)]
    pub fn is_open(&mut self, now: u64) -> bool {
        if now.saturating_sub(self.start) >= WIDTH {
            self.close(now);
        }
        now >= self.start
    }

    /// How many steps may pass before a window opens. It is asked as each slice starts.
    #[inline(always)]
    pub fn quiet_steps(&mut self, now: u64) -> u64 {
        if self.is_open(now) {
            return 0;
        } else if now.abs_diff(self.stretch_start.0) >= self.stretch_steps {
            self.end_stretch(now);
        }
        self.start.saturating_sub(now).saturating_sub(1)
    }

    #[cold]
    fn end_stretch(&mut self, now: u64) {
        let (then, time) = std::mem::replace(&mut self.stretch_start, (now, Instant::now()));
        let step_time = (self.stretch_start.1 - time).as_nanos() as f64 / now.abs_diff(then) as f64;
        self.step_time = (self.step_time + step_time.clamp(0.5, MAX_STEP_TIME)) / 2.0;
        self.stretch_steps = STRETCH.max((STRETCH_TIME / self.step_time) as u64);
        self.place(now, now.saturating_add(1));
    }

    #[cold]
    fn close(&mut self, now: u64) {
        self.mean_work += (std::mem::take(&mut self.work) - self.mean_work) / MEMORY;
        self.number += 1;
        // One charge can pass over any number of windows.
        self.place(now, self.start.saturating_add(WIDTH).max(now - (WIDTH - 1)));
    }

    fn place(&mut self, now: u64, earliest: u64) {
        let affordable = self.mean_work * TIMING_COST / (self.overhead * self.step_time);
        let mean_gap = affordable.min((now.saturating_sub(self.first_step) / self.ramp) as f64);
        self.random = self
            .random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        let uniform = ((self.random >> 32) + 1) as f64 / (1u64 << 32) as f64;
        self.start = earliest.saturating_add((-uniform.ln() * mean_gap).round() as u64);
        self.period = WIDTH as f64 + mean_gap;
    }
}
