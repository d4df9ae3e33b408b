//! The step budget. Fuel is handed out in slices and burnt at calls and backward jumps, and by
//! whatever takes time by size. Limits and interrupts are looked at only when a slice ends.
//!
//! `steps.rs` has the costs. Whatever burns fuel looks at what is left before the next instruction,
//! so a limit ends a script at the same place however it is run.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::steps;

pub const SLICE: u64 = 4096;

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
    pub granted: isize,
    pub slice_start: u64,
    /// The last time that the VM's limit allows, and that the budget of the running call does.
    pub vm_limit: u64,
    pub call_limit: u64,
    pub pause: Option<Pause>,
    /// A pause is waiting for a call from Rust to return.
    pub pause_is_due: bool,
    /// When the count hook of the running thread is due, if that is paced.
    pub hook_time: u64,
    pub request: Arc<AtomicUsize>,
    /// The last time before a census needs attention.
    pub census_time: u64,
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
            hook_time: u64::MAX,
            request: Arc::default(),
            census_time: u64::MAX,
        }
    }

    pub fn now(&self) -> u64 {
        self.slice_start
            .saturating_add(self.granted.abs_diff(self.fuel) as u64)
    }

    /// Gives way to a budget with no limits that goes on from the same time, and returns what was.
    pub fn set_aside(&mut self) -> Budget {
        let free = Budget {
            slice_start: self.now(),
            ..Budget::new()
        };
        std::mem::replace(self, free)
    }

    pub fn after(&self, steps: u64) -> u64 {
        self.now().saturating_add(steps)
    }

    /// What the VM's limit still allows.
    pub fn steps_left(&self) -> Option<u64> {
        (self.vm_limit != u64::MAX).then(|| self.vm_limit.saturating_sub(self.now()))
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
        self.spend(steps::bytes(bytes));
    }

    /// How long a slice may be that starts now. Slices end at multiples of [`SLICE`], however many end
    /// early, so that they sample where the steps go.
    pub fn room(&self) -> u64 {
        let now = self.now();
        let end = self.vm_limit.min(self.call_limit).min(self.hook_time);
        let until_pause = self.pause.and_then(|pause| pause.time.checked_sub(now));
        (end - now)
            .min(until_pause.unwrap_or(SLICE))
            .min(self.census_time.saturating_sub(now))
            .min(SLICE - now % SLICE)
    }

    /// Starts the next slice, unless a limit, a pause, a hook, a census or a request is due.
    #[cfg(jit)]
    pub fn renew(&mut self, longest: u64) -> bool {
        let (now, pause) = (self.now(), self.pause.map_or(u64::MAX, |pause| pause.time));
        let is_requested = self.request.load(Ordering::Relaxed) != Request::Nothing as usize;
        if is_requested
            || self.is_spent()
            || now >= self.hook_time
            || now > pause.min(self.census_time)
        {
            return false;
        }
        let slice = self.room().min(longest) as isize;
        (self.slice_start, self.fuel, self.granted) = (now, slice, slice);
        true
    }

    /// Takes back steps that were paid for what has not been done.
    #[cfg(jit)]
    pub fn refund(&mut self, steps: u32) {
        self.slice_start = self.now() - u64::from(steps);
        self.fuel += steps as isize;
        self.granted = self.fuel;
    }

    /// Ends the slice early, at no cost in steps.
    pub fn end_slice(&mut self) {
        (self.slice_start, self.fuel, self.granted) = (self.now(), -1, -1);
    }
}
