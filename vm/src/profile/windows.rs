//! When instructions are timed one by one.
//!
//! A window is a short range of the VM's step count, placed at random. Every instruction runs at
//! some count, so all have the same chance of being timed, wherever slices of fuel happen to end.

/// In steps.
const WIDTH: u64 = 8;
/// The steps between windows for each instruction that a window times, which sets the overhead.
const STEPS_PER_TIMING: f64 = 1500.0;
/// Counting is slow anyway, so it can afford this many times more windows.
const COUNTING_DENSITY: f64 = 8.0;
/// Windows start out adjacent, and the gaps grow by this share of the steps taken, so that a short
/// run is seen too.
const RAMP: u64 = 64;

pub struct Windows {
    first_step: u64,
    start: u64,
    /// The mean number of steps from the last window to this one.
    period: u64,
    steps_per_timing: f64,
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
            period: WIDTH,
            steps_per_timing: STEPS_PER_TIMING / if counts { COUNTING_DENSITY } else { 1.0 },
            work: 0.0,
            mean_work: WIDTH as f64,
            number: 0,
            random: 0,
        }
    }

    /// How many instructions each one in the current window stands for.
    pub fn weight(&self) -> f64 {
        self.period as f64 / WIDTH as f64
    }

    #[inline(always)]
    pub fn steps_until_open(&mut self, now: u64) -> u64 {
        if now.saturating_sub(self.start) >= WIDTH {
            self.place_next(now);
        }
        self.start.saturating_sub(now)
    }

    #[inline(always)]
    pub fn is_open(&mut self, now: u64) -> bool {
        self.steps_until_open(now) == 0
    }

    #[cold]
    fn place_next(&mut self, now: u64) {
        self.mean_work += (std::mem::take(&mut self.work) - self.mean_work) / 32.0;
        let ramp = now.saturating_sub(self.first_step) / RAMP;
        self.period = WIDTH + ramp.min((self.mean_work * self.steps_per_timing) as u64);
        self.number += 1;
        self.random = self
            .random
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        let gap = (self.random >> 24) % (2 * (self.period - WIDTH) + 1);
        self.start = self.start.saturating_add(WIDTH + gap);
        // One charge can pass over any number of windows.
        if now.saturating_sub(self.start) >= WIDTH {
            self.start = now.saturating_add(gap / 2);
        }
    }
}
