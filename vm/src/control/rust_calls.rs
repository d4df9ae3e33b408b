//! The short way from a script into a Rust function and back, which the handlers take.

use std::hint::cold_path;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::Result;
use crate::object::{
    After, Body, Callee, Flow, FlowKind, HostFunction, Native, NativeBody, NativeFn, Packed, Place,
    ShortWay,
};
use crate::state::{Scope, Spent, State};
use crate::steps;

/// A native that is ordinary Rust code, as opposed to one that moves control.
#[derive(Clone, Copy)]
pub enum RustBody<'a> {
    Function(NativeFn),
    Boxed(&'a HostFunction),
    Foreign(ShortWay, &'static Native),
}

#[inline(always)]
pub fn rust_body<'a>(function: Packed) -> Option<(Callee, RustBody<'a>)> {
    let (callee, native) = match function.as_native_closure() {
        Some(closure) => match closure.body() {
            NativeBody::Boxed(function) => {
                return Some((Callee::NativeClosure(closure), RustBody::Boxed(&**function)));
            }
            &NativeBody::Static(native) => (Callee::NativeClosure(closure), native),
        },
        None => function
            .as_native()
            .map(|native| (Callee::Native(native), native))?,
    };
    match native.body {
        Body::Function(function) => Some((callee, RustBody::Function(function))),
        Body::Foreign(_, short_way) => Some((callee, RustBody::Foreign(short_way, native))),
        Body::Control(_) => None,
    }
}

impl State {
    /// Runs the top frame, which an instruction has just pushed.
    #[inline(never)]
    pub fn run_function(&mut self, function: NativeFn) -> After {
        self.run_rust(function)
    }

    #[inline(never)]
    pub fn run_boxed(&mut self, function: &HostFunction) -> After {
        self.run_rust(function)
    }

    /// Out of line, so that a handler's only indirect transfer is its dispatch, which is checked.
    #[inline(never)]
    pub fn run_foreign(&mut self, short_way: ShortWay, native: &'static Native) -> After {
        short_way(self, native)
    }

    #[inline(always)]
    fn run_rust(&mut self, function: impl for<'s> Fn(&Scope<'s>) -> Result<Flow>) -> After {
        if self.host.profiler.is_some() {
            cold_path();
            return self.run_rust_profiled(function);
        }
        self.run_rust_then(function, |_| {})
    }

    #[inline(never)]
    fn run_rust_profiled(
        &mut self,
        function: impl for<'s> Fn(&Scope<'s>) -> Result<Flow>,
    ) -> After {
        self.time_passes(Spent::Handlers);
        self.run_rust_then(function, |state| state.time_passes(Spent::TopFrame))
    }

    /// `run_body`, with the commonest outcome dealt with as soon as it is known.
    #[inline(always)]
    fn run_rust_then(
        &mut self,
        function: impl for<'s> Fn(&Scope<'s>) -> Result<Flow>,
        after: impl Fn(&mut State),
    ) -> After {
        let roots = self.host.roots.len();
        let outcome = match catch_unwind(AssertUnwindSafe(|| Scope::enter(self, function))) {
            Ok(Ok(Flow(FlowKind::Return))) => {
                after(self);
                self.host.roots.truncate(roots);
                return self.leave_returning();
            }
            Ok(outcome) => outcome,
            Err(panic) => Err(self.panic_error(panic)),
        };
        cold_path();
        after(self);
        self.host.roots.truncate(roots);
        self.leave_in_full(outcome)
    }

    /// Leaves the top frame, whose code has had this outcome.
    #[inline(never)]
    pub fn leave_after(&mut self, outcome: Result<Flow>) -> After {
        match outcome {
            Ok(Flow(FlowKind::Return)) => self.leave_returning(),
            outcome => self.leave_in_full(outcome),
        }
    }

    #[inline(always)]
    fn leave_returning(&mut self) -> After {
        let stack = &self.thread.stack;
        let pushed = stack
            .top
            .get()
            .wrapping_sub(stack.base() + stack.frame().extra.get() as usize);
        if !self.can_dispatch() || stack.frame().wanted.get().0 > 1 || steps::values(pushed) > 0 {
            cold_path();
            return self.leave_with_results();
        }
        self.thread.stack.pop_with_first_result();
        After::Returned
    }

    /// Gives the instruction any number of results, if the handlers can go on.
    #[inline(never)]
    fn leave_with_results(&mut self) -> After {
        let stack = &self.thread.stack;
        let (frame, values) = (stack.frame(), stack.values());
        let (base, wanted) = (stack.base(), frame.wanted.get());
        let results = &values[base + frame.extra.get() as usize..stack.top.get()];
        let steps = steps::values(results.len()) as isize;
        if self.budget.fuel < steps || !self.can_dispatch() {
            return self.leave_in_full(Ok(Flow(FlowKind::Return)));
        }
        stack.pop_frame();
        let (first, count) = match wanted.register_offset() {
            Some(offset) => (stack.base() + offset / size_of::<Place>(), 1),
            None => (base - 1, wanted.fixed().unwrap_or(results.len())),
        };
        Place::copy(&values[first..first + count], results);
        stack.top.set(first + count);
        self.budget.fuel -= steps;
        After::Returned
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
}
