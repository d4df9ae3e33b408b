//! The short way from a script into a Rust function and back, which the handlers take.

use crate::api::{Body, Flow, FlowKind, NativeFn};
use crate::error::Result;
use crate::raw::{Callee, FrameKind, Gc, NativeBody, NativeClosure, Packed, Wanted};
use crate::state::State;

/// A native that is ordinary Rust code, as opposed to one that moves control.
#[derive(Clone, Copy)]
pub enum RustBody {
    Function(NativeFn),
    Boxed(Gc<NativeClosure>),
}

#[inline(always)]
pub fn rust_body(function: Packed) -> Option<(Callee, RustBody)> {
    let (callee, native) = match function.as_native_closure() {
        Some(closure) => match closure.body {
            NativeBody::Boxed(_) => {
                return Some((Callee::NativeClosure(closure), RustBody::Boxed(closure)));
            }
            NativeBody::Static(native) => (Callee::NativeClosure(closure), native),
        },
        None => function
            .as_native()
            .map(|native| (Callee::Native(native), native))?,
    };
    match native.body {
        Body::Function(function) => Some((callee, RustBody::Function(function))),
        Body::Control(_) => None,
    }
}

/// Where the handlers go on after Rust code.
#[derive(Clone, Copy)]
pub enum After {
    /// At the instruction after the top frame's.
    Next,
    /// At the top frame's instruction.
    Current,
    /// They return to the run loop.
    Leave,
}

impl State {
    #[inline(always)]
    fn invoke_body(&mut self, body: RustBody) -> Result<Flow> {
        match body {
            RustBody::Function(function) => self.run_body(&function),
            RustBody::Boxed(closure) => match &closure.body {
                NativeBody::Boxed(function) => self.run_body(&**function),
                NativeBody::Static(_) => unreachable!("the body is boxed"),
            },
        }
    }

    /// Stores the first result at `target`, or in the function's place, and pops the frame, if nothing
    /// more is to be done.
    #[inline(always)]
    fn leave_with_one(&mut self, outcome: Result<Flow>, target: Option<usize>) -> After {
        let stack = &self.thread.stack;
        let takes_one = target.is_some() || stack.frame().wanted.get().0 <= 1;
        if !(matches!(outcome, Ok(Flow(FlowKind::Return))) && takes_one && self.can_dispatch()) {
            std::hint::cold_path();
            return self.leave_in_full(outcome);
        }
        let first = stack.base() + stack.frame().extra.get() as usize;
        let result = if first < stack.top.get() {
            stack.get(first)
        } else {
            Packed::NIL
        };
        stack.set(target.unwrap_or(stack.base() - 1), result);
        stack.pop_frame();
        After::Next
    }

    #[inline(never)]
    fn leave_in_full(&mut self, outcome: Result<Flow>) -> After {
        let next = outcome.and_then(|flow| self.follow(flow));
        if self.run_slow(|state| state.settle(next?)) {
            After::Current
        } else {
            After::Leave
        }
    }

    /// Runs the top frame, which a call instruction has just pushed.
    #[inline(never)]
    pub fn run_rust(&mut self, body: RustBody) -> After {
        self.budget.fuel -= 1;
        let outcome = self.invoke_body(body);
        self.leave_with_one(outcome, None)
    }

    /// Calls the getter of the running instruction, whose result goes to the stack's index `target`.
    #[inline(never)]
    pub fn run_getter(
        &mut self,
        getter: Gc<NativeClosure>,
        object: Packed,
        target: usize,
    ) -> After {
        let outcome = self
            .enter_getter(getter, object)
            .and_then(|()| self.invoke_body(RustBody::Boxed(getter)));
        self.leave_with_one(outcome, Some(target))
    }

    #[inline(always)]
    fn enter_getter(&mut self, getter: Gc<NativeClosure>, object: Packed) -> Result<()> {
        let thread = self.thread;
        let func = self.place_call(thread.stack.live_end(), getter.into(), &[object])?;
        let callee = Callee::NativeClosure(getter);
        self.reserve_frame()?;
        let frame = thread
            .stack
            .push_frame(FrameKind::Native, callee, func + 1, Wanted::FINISH);
        frame.extra.set(1);
        Ok(())
    }
}
