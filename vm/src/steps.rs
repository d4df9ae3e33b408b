//! What everything costs in steps.

/// How many instructions, or values passed over, make one step.
pub const STEP_LENGTH: usize = 8;
