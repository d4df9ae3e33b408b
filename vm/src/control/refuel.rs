//! What happens when a slice of fuel ends.

use std::sync::atomic::Ordering;

use crate::error::{Error, ErrorKind, Result};
use crate::state::{Request, SLICE, State};

impl State {
    /// Starts the next slice. Past a limit there is none, so everything fails until it is lifted.
    #[cold]
    pub fn refuel(&mut self) -> Result<()> {
        self.pay_heap();
        if self.budget.now() >= self.budget.hook_time {
            self.stop_pacing();
        }
        let budget = &mut self.budget;
        budget.end_slice();
        if budget.is_spent() {
            return Err(self.limit_error(ErrorKind::StepLimit, "step limit reached"));
        }
        let now = budget.now();
        let pause = budget.pause.map_or(u64::MAX, |pause| pause.time);
        budget.pause_is_due = now > pause;
        // A native that charges must not use up the slice's end that the run loop is waiting for.
        if !self.can_pause() && now <= self.budget.census_time && !self.debugger_is_called() {
            let profiler = self.host.profiler.as_mut();
            let longest = profiler.map_or(SLICE, |it| it.longest_slice(now).min(SLICE));
            let budget = &mut self.budget;
            let slice = budget.room().min(longest);
            (budget.fuel, budget.granted) = (slice as isize, slice as isize);
        }
        let request = &self.budget.request;
        if request.load(Ordering::Relaxed) == Request::Nothing as usize {
            return Ok(());
        }
        match request.swap(Request::Nothing as usize, Ordering::Relaxed) {
            stop if stop == Request::Stop as usize => {
                Err(self.limit_error(ErrorKind::Interrupted, "interrupted!"))
            }
            raise if raise == Request::RaiseError as usize => {
                Err(Error::new(ErrorKind::Runtime, "interrupted!"))
            }
            _ => Ok(()),
        }
    }

    /// Looks at the limits if the slice has ended, for Rust code that may go on for long.
    #[inline(always)]
    pub fn check_fuel(&mut self) -> Result<()> {
        if self.budget.fuel < 0 {
            self.refuel()
        } else {
            Ok(())
        }
    }

    /// Also makes room for a buffer that has passed the memory limit.
    #[cold]
    pub fn refuel_in_native(&mut self) -> Result<()> {
        self.refuel()?;
        self.make_room(0);
        match self.heap.allocator().is_overdrawn() {
            true => Err(Error::memory()),
            false => Ok(()),
        }
    }

    /// Whether a task's time is up, and no call from Rust is under way inside it.
    pub fn can_pause(&self) -> bool {
        self.budget.pause_is_due && self.runs_task_directly()
    }

    pub fn runs_task_directly(&self) -> bool {
        self.budget
            .pause
            .is_some_and(|pause| pause.host_depth == self.host.call_depth)
    }

    fn limit_error(&self, kind: ErrorKind, message: &str) -> Error {
        Error::new(
            kind,
            [&self.running_location()[..], message.as_bytes()].concat(),
        )
    }
}
