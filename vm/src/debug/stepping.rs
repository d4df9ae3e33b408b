//! Steps. One covers every cell of the function that it starts in, so that calls and other scripts
//! run at full speed meanwhile. It covers those of all functions only if it may end anywhere.

use perilune_bytecode::Instr;

use super::stops;
use crate::exec::Activation;
use crate::object::{FrameKind, Gc, Handle, Packed, Proto, Thread, ThreadStatus};
use crate::state::State;

/// How far scripts are to run. The handles are of the threads whose innermost functions are meant.
pub enum Step {
    /// To a breakpoint.
    Run,
    /// To the next instruction of any script.
    Pause,
    /// To the next line, or into whatever runs before that.
    In(Handle),
    /// To the next line, however many calls, yields and waits come before it.
    Over(Handle),
    /// Until the function has returned.
    Out(Handle),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Stays,
    TailCalls,
    Leaves,
}

/// The frame that a step starts in. Objects are known by address, and are only compared.
struct Start {
    thread: Handle,
    /// How many frames the thread has up to it.
    depth: usize,
    closure: usize,
    proto: usize,
    /// Where the step ends in this frame.
    stops: Vec<usize>,
    enters_calls: bool,
    is_in_hook: bool,
    fate: Fate,
}

pub struct Stepping(Option<Start>);

impl Stepping {
    /// Whether it has to see the instructions of this function.
    pub fn watches(&self, proto: Gc<Proto>) -> bool {
        (self.0.as_ref()).is_none_or(|start| start.is_wide() || start.proto == proto.address())
    }
}

impl Start {
    fn is_wide(&self) -> bool {
        self.enters_calls || self.fate != Fate::Stays
    }

    /// Its frame is about to run this instruction.
    fn note(&mut self, instr: Instr) {
        match instr {
            Instr::Return { .. } => self.fate = Fate::Leaves,
            Instr::TailCall { .. } => self.fate = Fate::TailCalls,
            _ => {}
        }
    }

    /// Whether its frame is still there, and closing variables as it returns.
    fn is_closing(&self, thread: Gc<Thread>) -> bool {
        let frame = thread.stack.frames().get(self.depth - 1);
        frame
            .and_then(|frame| frame.position())
            .is_some_and(|(closure, pc)| {
                let instr = closure.proto.function().code[pc];
                closure.address() == self.closure
                    && matches!(instr, Instr::Return { close: true, .. })
            })
    }

    fn ends_at(&mut self, running: Gc<Thread>, thread: Gc<Thread>, frame: Activation) -> bool {
        if running.in_hook.get() && !self.is_in_hook {
            return false;
        }
        let (depth, status) = (thread.stack.frames().len(), thread.status.get());
        if self.fate == Fate::Leaves || status == ThreadStatus::Dead || depth < self.depth {
            return self.enters_calls && depth != self.depth || !self.is_closing(thread);
        }
        if running != thread || depth > self.depth {
            let mut resumers = running.and_resumers();
            // Its task is waiting, and the scripts that run meanwhile are none of its business.
            if status == ThreadStatus::Normal && !resumers.any(|it| it == thread) {
                self.enters_calls = false;
            }
            return self.enters_calls;
        }
        let ends = match self.fate {
            Fate::TailCalls => {
                self.enters_calls || thread.stack.frame().kind() != FrameKind::TailScript
            }
            _ => {
                frame.closure.address() != self.closure
                    || self.stops.binary_search(&frame.pc).is_ok()
            }
        };
        if !ends {
            self.note(frame.instr());
        }
        ends
    }
}

impl State {
    fn stepped_thread(&self, handle: &Handle) -> Option<Gc<Thread>> {
        self.host.handles.get(handle).and_then(Packed::as_thread)
    }

    fn start_in(&self, handle: Handle, enters_calls: bool, has_stops: bool) -> Option<Start> {
        let thread = self.stepped_thread(&handle)?;
        let mut frames = thread.stack.frames().iter().enumerate().rev();
        let (index, (closure, pc)) = frames.find_map(|(at, it)| Some((at, it.position()?)))?;
        let function = closure.proto.function();
        let stops = stops(&closure.proto.module, function).into_iter();
        let mut start = Start {
            thread: handle,
            depth: index + 1,
            closure: closure.address(),
            proto: closure.proto.address(),
            stops: stops.map(|(pc, _)| pc).filter(|_| has_stops).collect(),
            enters_calls,
            is_in_hook: thread.in_hook.get(),
            fate: Fate::Stays,
        };
        start.note(function.code[pc]);
        Some(start)
    }

    /// A step in a thread that has no script function to start from is a pause.
    pub(super) fn plan_step(&self, step: Step) -> Option<Stepping> {
        Some(Stepping(match step {
            Step::Run => return None,
            Step::Pause => None,
            Step::In(thread) => self.start_in(thread, true, true),
            Step::Over(thread) => self.start_in(thread, false, true),
            Step::Out(thread) => self.start_in(thread, false, false),
        }))
    }

    /// Lets `change` see the start of the step and its thread, and lays the cells that it then needs.
    fn with_start<R>(&mut self, change: impl FnOnce(&mut Start, Gc<Thread>) -> R) -> Option<R> {
        let start = self
            .host
            .debugging
            .as_mut()?
            .stepping
            .as_mut()?
            .0
            .as_mut()?;
        let thread = self.host.handles.get(&start.thread)?.as_thread()?;
        let was_wide = start.is_wide();
        let result = change(start, thread);
        if start.is_wide() != was_wide {
            self.lay_breakpoints();
        }
        Some(result)
    }

    /// Whether a step ends before the current instruction. None does in code that has no lines.
    pub(super) fn follow_step(&mut self, frame: Activation) -> bool {
        let (running, debugging) = (self.thread, self.host.debugging.as_ref());
        debugging.is_some_and(|it| it.stepping.is_some())
            && (self.with_start(|start, thread| start.ends_at(running, thread, frame)))
                .unwrap_or(true)
            && frame.closure.proto.function().line_at(frame.pc).is_some()
    }

    /// An error is about to unwind the running thread to its frame at `catcher`.
    #[cold]
    pub fn note_unwinding(&mut self, catcher: usize) {
        let running = self.thread;
        self.with_start(|start, thread| {
            if thread == running && catcher + 1 < start.depth {
                start.fate = Fate::Leaves;
            }
        });
    }
}
