//! How much of the time the system has given to other threads, while instructions were counted.
//!
//! The clock's samples of natives include such waits, and the estimated costs of instructions do
//! not. So on a busy machine the estimates are stretched to match.

use std::time::Duration;

use perilune_bytecode::clock::Instant;

/// So many counted instructions take far less than a stall.
const STRETCH: u32 = 64;
const STALL: Duration = Duration::from_micros(300);
/// One stall in a short run is no sign of a busy machine.
const DOUBT: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Stalls {
    /// `None` outside the handlers.
    start: Option<Instant>,
    instructions: u32,
    running: Duration,
    stalled: Duration,
}

impl Stalls {
    pub fn enter_handlers(&mut self) {
        self.start = Some(Instant::now());
    }

    pub fn leave_handlers(&mut self) {
        match self.start.take().map(|start| start.elapsed()) {
            Some(time) if time > STALL => self.stalled += time,
            time => self.running += time.unwrap_or_default(),
        }
    }

    #[inline(always)]
    pub fn note_instruction(&mut self) {
        self.instructions = self.instructions.wrapping_add(1);
        if self.instructions.is_multiple_of(STRETCH) {
            self.leave_handlers();
            self.enter_handlers();
        }
    }

    /// How much longer work takes by the clock than it would on an idle machine.
    pub fn slowdown(&self) -> f64 {
        1.0 + self.stalled.div_duration_f64(self.running + DOUBT)
    }
}
