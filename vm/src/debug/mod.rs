//! What debuggers can see and change of a running script.

mod breakpoints;
mod consult;
pub mod graph;
mod locals;
mod stepping;
mod stops;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hashbrown::HashMap;
use perilune_bytecode::Verified;

pub use stepping::Step;
pub use stops::{source_line, stops};

use crate::error::Error;
use crate::state::{Scope, State};

/// The other end of debugging. It is not told of the scripts that it runs itself.
pub trait Debugger: Send {
    /// The positions of the breakpoints in a function that is being linked, in order. All functions
    /// are asked about again after [`Orders::has_new_breakpoints`].
    fn breakpoints(&mut self, code: &Origin, function: u32) -> Vec<usize>;

    /// Whether it wants to hear of such an error.
    fn wants_error(&self, error: &Error, is_caught: bool) -> bool;

    /// The scripts stand still until this returns.
    fn handle(&mut self, cx: &Scope<'_>, event: Event<'_>) -> Orders;
}

/// Where some code comes from.
pub struct Origin {
    pub module: Arc<Verified>,
    /// The name and folder of the mod that loaded it, if that is on disk.
    pub folder: Option<(Arc<str>, std::path::PathBuf)>,
}

#[derive(Clone, Copy)]
pub enum Event<'e> {
    /// The bell has been rung.
    Called,
    /// The top frame is about to run an instruction.
    Reached {
        is_breakpoint: bool,
        ends_step: bool,
    },
    /// An error has been raised, and its stack is intact. Only scripts count as catching one.
    Failed { error: &'e Error, is_caught: bool },
}

#[derive(Default)]
pub struct Orders {
    /// In place of any step that is under way.
    pub step: Option<Step>,
    pub has_new_breakpoints: bool,
}

/// A VM's debugger, and what the VM keeps for it.
pub struct Debugging {
    /// `None` while it handles an event.
    debugger: Option<Box<dyn Debugger>>,
    bell: Arc<AtomicBool>,
    /// By the address of a prototype, if it has any. Linking one sets its entry.
    breakpoints: HashMap<usize, Vec<usize>>,
    /// A function was linked while the debugger was busy.
    is_behind: bool,
    stepping: Option<stepping::Stepping>,
    last_failure: consult::Failure,
}

impl State {
    /// Another thread sets `bell` to have the debugger called soon.
    pub fn set_debugger(&mut self, debugger: Option<(Box<dyn Debugger>, Arc<AtomicBool>)>) {
        let had_one = self.host.debugging.is_some();
        self.host.debugging = debugger.map(|(debugger, bell)| {
            Box::new(Debugging {
                debugger: Some(debugger),
                bell,
                breakpoints: HashMap::new(),
                is_behind: false,
                stepping: None,
                last_failure: consult::Failure::default(),
            })
        });
        if had_one {
            self.lay_breakpoints();
        }
    }

    /// Whether the debugger is waiting for its turn.
    #[inline(always)]
    pub fn debugger_is_called(&self) -> bool {
        let is_called = |it: &Debugging| it.bell.load(Ordering::Relaxed) && it.debugger.is_some();
        self.host.debugging.as_deref().is_some_and(is_called)
    }

    /// The same, and then the run loop will give it that before the next instruction.
    #[inline(always)]
    pub fn heed_debugger(&mut self) -> bool {
        self.debugger_is_called() && {
            std::hint::cold_path();
            self.budget.end_slice();
            true
        }
    }

    /// Gives the debugger its turn, between two instructions or with no call under way.
    #[inline(always)]
    pub fn poll_debugger(&mut self) {
        if self.debugger_is_called() {
            self.answer_bell();
        }
    }
}
