//! The clock of a profile, which is cheap enough to look at around every native call.
//!
//! Reading the system's clock takes as long as such a call. So a thread publishes the time every
//! few milliseconds, and the VM only compares that with what it saw last. Whatever was running when the
//! time changed gets the whole tick, which is right on average.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::Duration;

use perilune_bytecode::clock::Instant;

/// Ticks slow down as the profile grows, since waking a thread is not free either.
const SHORTEST_TICK: Duration = Duration::from_millis(3);
const LONGEST_TICK: Duration = Duration::from_millis(10);
const ENOUGH_TICKS: u32 = 4;
/// This many first readings are of the system's clock, so that a short profile is not empty, and needs no thread.
/// Each instruction's first run may take two. Together they cost about as much as starting the thread.
const EXACT_READINGS: u32 = 2000;
const NO_TICK: u64 = u64::MAX;

pub struct Clock {
    start: Instant,
    /// The microseconds from the start to the last tick, which wrap.
    tick: Arc<AtomicU32>,
    /// [`NO_TICK`] while there are exact readings, so that one comparison tells of any news.
    seen_tick: u64,
    /// The same, but [`NO_TICK`] for good in a profile that counts.
    quiet_tick: u64,
    counts: bool,
    /// The time up to which all has been taken.
    taken: Duration,
    /// Starts again where there are no threads.
    exact_readings: u32,
}

impl Clock {
    pub fn start(counts: bool) -> Clock {
        Clock {
            start: Instant::now(),
            tick: Arc::default(),
            seen_tick: NO_TICK,
            quiet_tick: NO_TICK,
            counts,
            taken: Duration::ZERO,
            exact_readings: EXACT_READINGS,
        }
    }

    /// Says whether it could.
    fn start_ticking(&self) -> bool {
        let (start, weak) = (self.start, Arc::downgrade(&self.tick));
        let publish = move |tick: &AtomicU32| {
            tick.store(start.elapsed().as_micros() as u32, Ordering::Relaxed);
        };
        publish(&self.tick);
        let ticker = move || {
            while let Some(tick) = weak.upgrade() {
                thread::sleep((start.elapsed() / ENOUGH_TICKS).clamp(SHORTEST_TICK, LONGEST_TICK));
                publish(&tick);
            }
        };
        let builder = thread::Builder::new().name("perilune profiler".into());
        builder.spawn(ticker).is_ok()
    }

    pub fn elapsed(&self) -> f64 {
        self.start.elapsed().as_nanos() as f64
    }

    #[inline(always)]
    pub fn has_news(&self) -> bool {
        u64::from(self.tick.load(Ordering::Relaxed)) != self.seen_tick
    }

    /// Whether it only samples, and has no news.
    #[inline(always)]
    pub fn is_quiet(&self) -> bool {
        u64::from(self.tick.load(Ordering::Relaxed)) == self.quiet_tick
    }

    /// The nanoseconds that are known to have passed since the last call.
    pub fn take_time(&mut self) -> f64 {
        let mut tick = self.tick.load(Ordering::Relaxed);
        let mut now = self.start.elapsed();
        if self.exact_readings == 0 {
            let since_tick = (now.as_micros() as u32).wrapping_sub(tick);
            now = now.saturating_sub(Duration::from_micros(since_tick.into()));
        } else if self.exact_readings > 1 {
            self.exact_readings -= 1;
        } else {
            self.exact_readings = if self.start_ticking() { 0 } else { u32::MAX };
            tick = self.tick.load(Ordering::Relaxed);
        }
        if self.exact_readings == 0 {
            self.seen_tick = tick.into();
            self.quiet_tick = if self.counts { NO_TICK } else { tick.into() };
        }
        let time = now.saturating_sub(self.taken);
        self.taken += time;
        time.as_nanos() as f64
    }

    /// Keeps the work on a sample out of the next exact reading.
    pub fn skip_own_work(&mut self) {
        if self.exact_readings > 0 {
            self.taken = self.start.elapsed();
        }
    }
}
