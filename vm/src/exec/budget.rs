//! The step budget. Fuel is handed out in slices and burnt at calls and backward jumps, and by
//! whatever takes time by size. Limits and interrupts are looked at only when a slice ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, ErrorKind, Result};
use crate::state::State;

const SLICE: isize = 4096;

#[repr(C)]
pub struct Budget {
    /// What is left of the slice, which has ended once this is negative.
    pub fuel: isize,
    /// What `fuel` would be if none had been burnt.
    granted: isize,
    /// The steps left when the slice began.
    remaining: Option<u64>,
    pub interrupt: Arc<AtomicBool>,
}

impl Budget {
    pub fn new() -> Budget {
        Budget {
            fuel: SLICE,
            granted: SLICE,
            remaining: None,
            interrupt: Arc::default(),
        }
    }

    pub fn set_limit(&mut self, steps: Option<u64>) {
        (self.fuel, self.granted, self.remaining) = (-1, -1, steps);
    }

    #[inline(always)]
    pub fn spend(&mut self, steps: usize) {
        let floor = isize::MIN / 4;
        self.fuel = self.fuel.saturating_sub_unsigned(steps).max(floor);
    }

    #[inline(always)]
    pub fn needs_attention(&self) -> bool {
        self.fuel < 0 || self.interrupt.load(Ordering::Relaxed)
    }

    /// Charges for work on `bytes` bytes.
    #[inline(always)]
    pub fn spend_bytes(&mut self, bytes: usize) {
        self.spend(bytes / 16);
    }

    /// Ends the slice early, at no cost in steps.
    pub fn end_slice(&mut self) {
        if self.fuel >= 0 {
            (self.fuel, self.granted) = (-1, self.granted - self.fuel - 1);
        }
    }
}

impl State {
    /// Starts the next slice.
    #[cold]
    pub fn refuel(&mut self) -> Result<()> {
        let budget = &mut self.budget;
        let burnt = budget.granted.abs_diff(budget.fuel) as u64;
        let slice = match budget
            .remaining
            .map(|remaining| remaining.checked_sub(burnt))
        {
            None => SLICE,
            Some(Some(left)) => {
                budget.remaining = Some(left);
                left.min(SLICE as u64) as isize
            }
            Some(None) => {
                // One step stays owed, so everything fails until the host sets a new limit.
                (budget.fuel, budget.granted, budget.remaining) = (-1, 0, Some(0));
                let message = [&self.running_location()[..], b"step limit reached"].concat();
                return Err(Error::new(ErrorKind::StepLimit, message));
            }
        };
        (budget.fuel, budget.granted) = (slice, slice);
        if budget.interrupt.load(Ordering::Relaxed)
            && budget.interrupt.swap(false, Ordering::Relaxed)
        {
            return Err(Error::new(ErrorKind::Runtime, "interrupted!"));
        }
        Ok(())
    }
}
