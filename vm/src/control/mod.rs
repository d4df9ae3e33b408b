//! The flow of control: the run loop, calls, errors, coroutines, tasks and budgets.

mod call;
mod census;
mod close;
mod coroutine;
mod crossing;
mod failed_frames;
mod finalizers;
mod frames;
mod hooks;
mod host_calls;
mod refuel;
mod rethrow;
mod run;
mod rust_calls;
mod suspend;
mod task;
mod traceback;
mod unwind;

pub use coroutine::*;
pub use crossing::*;
pub use host_calls::*;
pub use run::*;
pub use rust_calls::*;
pub use unwind::*;
