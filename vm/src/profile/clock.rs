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
const SHORTEST_TICK: Duration = Duration::from_millis(2);
const LONGEST_TICK: Duration = Duration::from_millis(10);
const ENOUGH_TICKS: u32 = 6;
/// This many first readings are of the system's clock, so that a short profile is not empty.
const EXACT_READINGS: u32 = 1000;
const NO_TICK: u64 = u64::MAX;

pub struct Clock {
    start: Instant,
    /// The microseconds from the start to the last tick, which wrap.
    tick: Arc<AtomicU32>,
    /// [`NO_TICK`] while there are exact readings, so that one comparison tells of any news.
    seen_tick: u64,
    /// The time up to which all has been taken.
    taken: Duration,
    /// Never runs out where there are no threads.
    exact_readings: u32,
    has_thread: bool,
}

impl Clock {
    pub fn start() -> Clock {
        let (start, tick) = (Instant::now(), Arc::<AtomicU32>::default());
        let weak = Arc::downgrade(&tick);
        let ticker = thread::Builder::new()
            .name("perilune profiler".into())
            .spawn(move || {
                while let Some(tick) = weak.upgrade() {
                    thread::sleep(
                        (start.elapsed() / ENOUGH_TICKS).clamp(SHORTEST_TICK, LONGEST_TICK),
                    );
                    tick.store(start.elapsed().as_micros() as u32, Ordering::Relaxed);
                }
            });
        Clock {
            start,
            tick,
            seen_tick: NO_TICK,
            taken: start.elapsed(),
            exact_readings: EXACT_READINGS,
            has_thread: ticker.is_ok(),
        }
    }

    pub fn elapsed(&self) -> f64 {
        self.start.elapsed().as_nanos() as f64
    }

    #[inline(always)]
    pub fn has_news(&self) -> bool {
        u64::from(self.tick.load(Ordering::Relaxed)) != self.seen_tick
    }

    /// The nanoseconds that are known to have passed since the last call.
    pub fn take_time(&mut self) -> f64 {
        let tick = self.tick.load(Ordering::Relaxed);
        let mut now = self.start.elapsed();
        if self.exact_readings > 0 {
            self.exact_readings -= u32::from(self.has_thread);
        } else {
            let since_tick = (now.as_micros() as u32).wrapping_sub(tick);
            now = now.saturating_sub(Duration::from_micros(since_tick.into()));
        }
        if self.exact_readings == 0 {
            self.seen_tick = tick.into();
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
