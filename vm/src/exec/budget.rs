//! The step budget. Fuel is handed out in slices and burnt at calls and backward jumps, and by
//! whatever takes time by size. Limits and interrupts are looked at only when a slice ends.
//!
//! A call pays for the whole length of its function, and a backward jump for its distance. No
//! instruction can run without one of those having paid for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::{Error, ErrorKind, Result};
use crate::state::State;

const SLICE: u64 = 4096;
/// How many instructions, or values passed over, make one step.
pub const STEP_LENGTH: usize = 8;

/// What another thread asks of the running script.
pub enum Request {
    Nothing,
    Stop,
    RaiseError,
}

/// When a task is to pause, and the depth of the run loop that can do so.
#[derive(Clone, Copy)]
pub struct Pause {
    pub time: u64,
    pub host_depth: usize,
}

/// Times are counts of steps since the VM was made.
#[repr(C)]
pub struct Budget {
    /// What is left of the slice, which has ended once this is negative.
    pub fuel: isize,
    /// What `fuel` would be if none had been burnt.
    granted: isize,
    slice_start: u64,
    /// The last time that the VM's limit allows, and that the budget of the running call does.
    vm_limit: u64,
    call_limit: u64,
    pub pause: Option<Pause>,
    /// A pause is waiting for a call from Rust to return.
    pub pause_is_due: bool,
    pub request: Arc<AtomicUsize>,
}

impl Budget {
    pub fn new() -> Budget {
        Budget {
            fuel: SLICE as isize,
            granted: SLICE as isize,
            slice_start: 0,
            vm_limit: u64::MAX,
            call_limit: u64::MAX,
            pause: None,
            pause_is_due: false,
            request: Arc::default(),
        }
    }

    pub fn now(&self) -> u64 {
        self.slice_start
            .saturating_add(self.granted.abs_diff(self.fuel) as u64)
    }

    pub fn after(&self, steps: u64) -> u64 {
        self.now().saturating_add(steps)
    }

    pub fn set_limit(&mut self, steps: Option<u64>) {
        self.vm_limit = self.after(steps.unwrap_or(u64::MAX));
        self.end_slice();
    }

    /// Allows at most `steps` more, until [`Budget::widen`] gets what this returns.
    pub fn narrow(&mut self, steps: u64) -> u64 {
        let outer = self.call_limit;
        self.call_limit = outer.min(self.after(steps));
        self.end_slice();
        outer
    }

    pub fn widen(&mut self, outer: u64) {
        self.call_limit = outer;
    }

    pub fn forgive_since(&mut self, start: u64) {
        self.end_slice();
        self.slice_start = start;
    }

    pub fn is_spent(&self) -> bool {
        self.now() > self.vm_limit.min(self.call_limit)
    }

    #[inline(always)]
    pub fn spend(&mut self, steps: usize) {
        let floor = isize::MIN / 4;
        self.fuel = self.fuel.saturating_sub_unsigned(steps).max(floor);
    }

    #[inline(always)]
    pub fn needs_attention(&self) -> bool {
        self.fuel < 0 || self.request.load(Ordering::Relaxed) != Request::Nothing as usize
    }

    /// Charges for work on `bytes` bytes.
    #[inline(always)]
    pub fn spend_bytes(&mut self, bytes: usize) {
        self.spend(bytes / 16);
    }

    /// Ends the slice early, at no cost in steps.
    pub fn end_slice(&mut self) {
        (self.slice_start, self.fuel, self.granted) = (self.now(), -1, -1);
    }
}

impl State {
    /// Charges for the scanning that the heap has done since it was last asked.
    #[inline(always)]
    pub fn pay_for_scanning(&mut self) {
        self.budget.spend(self.heap.scanned.take() / STEP_LENGTH);
    }

    /// Starts the next slice. Past a limit there is none, so everything fails until it is lifted.
    #[cold]
    pub fn refuel(&mut self) -> Result<()> {
        self.pay_for_scanning();
        let budget = &mut self.budget;
        budget.end_slice();
        if budget.is_spent() {
            return Err(self.limit_error(ErrorKind::StepLimit, "step limit reached"));
        }
        let now = budget.now();
        let pause = budget.pause.map_or(u64::MAX, |pause| pause.time);
        budget.pause_is_due = now > pause;
        // A native that charges must not use up the slice's end that the run loop is waiting for.
        if !self.can_pause() {
            let profiler = self.profiler.as_mut();
            let longest = profiler.map_or(SLICE, |it| it.longest_slice(now).min(SLICE));
            let budget = &mut self.budget;
            let until_pause = pause.checked_sub(now).unwrap_or(SLICE);
            let slice = (budget.vm_limit.min(budget.call_limit) - now)
                .min(until_pause)
                .min(longest);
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
        self.budget.pause_is_due
            && self
                .budget
                .pause
                .is_some_and(|pause| pause.host_depth == self.host_depth)
    }

    fn limit_error(&self, kind: ErrorKind, message: &str) -> Error {
        Error::new(
            kind,
            [&self.running_location()[..], message.as_bytes()].concat(),
        )
    }
}
