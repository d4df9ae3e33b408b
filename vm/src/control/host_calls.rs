//! Calls from Rust into scripts. Each has a run loop of its own, and so takes native stack.

use perilune_bytecode::native_stack;

use crate::dispatch;
use crate::error::{Error, ErrorKind, Result};
use crate::exec::Outcome;
use crate::object::{Callee, Exit, FrameKind, Packed, Place, Suspend, Thread, Wanted};
use crate::state::{Next, State};

/// How deep calls from Rust back into scripts may nest. This bounds a stack of unknown size.
const MAX_HOST_DEPTH: usize = 220;

/// How much deeper a message handler may go, so that it can report that overflow.
const HANDLER_DEPTH: usize = 20;

/// The native stack that a call must have left: enough for a run loop, any library function that
/// does not check for itself, a collection, and reporting a panic.
const CALL_STACK: usize = if cfg!(unoptimised) {
    96 << 10
} else {
    32 << 10
};

/// What a nested call must have left beyond that, for a message handler.
const HANDLER_STACK: usize = CALL_STACK / 2;

/// Whether a native that recurses by itself may go a few levels deeper.
#[inline]
pub fn has_native_stack() -> bool {
    native_stack::left().is_none_or(|left| left >= CALL_STACK / 2)
}

impl State {
    /// Finishes a call that nothing can suspend, and that began in the handlers.
    #[inline(always)]
    pub fn run_after(&mut self, exit: Exit) -> Result<()> {
        if exit == Exit::Done {
            return Ok(());
        }
        let next = self.next_after(exit);
        self.run(next).map(drop)
    }

    /// Calls a function from Rust, above everything that is live, and gives its results to `read`.
    #[inline(always)]
    pub fn call_from_host<R>(
        &mut self,
        kind: FrameKind,
        function: Packed,
        args: &[Packed],
        read: impl FnOnce(&[Place]) -> R,
    ) -> Result<R> {
        let (thread, saved_top) = (self.thread, self.thread.stack.top.get());
        let outcome = self.place_call(thread.stack.live_end(), function, args);
        let outcome = outcome.and_then(|func| self.run_call(kind, func).map(|()| func));
        let result = outcome.map(|func| read(&thread.stack.values()[func..thread.stack.top.get()]));
        thread.stack.top.set(saved_top);
        result
    }

    /// Calls the value at `func` from Rust. The results replace it, up to the top.
    #[inline(never)]
    pub fn run_call(&mut self, kind: FrameKind, func: usize) -> Result<()> {
        #[cfg(feature = "profiling")]
        if self.host.call_depth == 0 {
            zone!(
                "Lua call",
                self.thread
                    .stack
                    .get(func)
                    .as_closure()
                    .map_or(String::new(), |closure| {
                        let source = closure.proto.module.short_source(closure.proto.index);
                        format!(
                            "{}:{}",
                            source.escape_ascii(),
                            closure.proto.function().first_line
                        )
                    })
                    .as_str()
            );
            return self.run_unzoned_call(kind, func);
        }
        self.run_unzoned_call(kind, func)
    }

    #[inline(always)]
    fn run_unzoned_call(&mut self, kind: FrameKind, func: usize) -> Result<()> {
        self.check_nesting()?;
        let thread = self.thread;
        self.reserve_frame()?;
        thread
            .stack
            .push_frame(kind, Callee::None, func, Wanted::NATIVE);
        thread.host_calls.set(thread.host_calls.get() + 1);
        self.host.call_depth += 1;
        // An error that scripts cannot catch passes their protected calls by.
        let protected_calls = thread.protected_calls.get();
        let outcome = if self.host.profiler.is_some() {
            self.call_profiled(func)
        } else if self.heed_debugger() || !self.enter_directly(func) {
            self.run(Ok(Next::call(func, Wanted::NATIVE))).map(drop)
        } else {
            let exit = dispatch::enter(self);
            self.run_after(exit)
        };
        thread.protected_calls.set(protected_calls);
        self.end_nested_run(&thread);
        thread.stack.pop_frame();
        outcome
    }

    #[inline(always)]
    fn has_stack(&self, bytes: usize) -> bool {
        let assumed = || self.host.foreign.fiber_stack_for_call(self.host.call_depth);
        native_stack::left().unwrap_or_else(assumed) >= bytes
    }

    /// Whether a call from Rust is near a limit.
    #[inline(always)]
    pub fn is_nested_deeply(&self) -> bool {
        self.host.call_depth >= MAX_HOST_DEPTH || !self.has_stack(CALL_STACK + HANDLER_STACK)
    }

    /// Whether a call would have some room for calls of its own.
    pub fn can_nest_freely(&self) -> bool {
        let depth = self.host.call_depth;
        depth + HANDLER_DEPTH < MAX_HOST_DEPTH && (depth == 0 || self.has_stack(2 * CALL_STACK))
    }

    /// Fails if there is no room for another call from Rust.
    #[inline(always)]
    pub fn check_nesting(&mut self) -> Result<()> {
        match self.is_nested_deeply() {
            true => self.check_host_depth(),
            false => Ok(()),
        }
    }

    #[cold]
    fn check_host_depth(&mut self) -> Result<()> {
        let (depth, in_handler) = (self.host.call_depth, self.host.running_handlers > 0);
        let has_reserve = depth < MAX_HOST_DEPTH + HANDLER_DEPTH && self.has_stack(CALL_STACK);
        if has_reserve && (in_handler || depth == 0) {
            Ok(())
        } else if in_handler {
            Err(handler_failure())
        } else if depth >= MAX_HOST_DEPTH {
            Err(self.depth_error(MAX_HOST_DEPTH, "native calls"))
        } else {
            Err(self.runtime_error("C stack overflow (the thread's stack is used up)"))
        }
    }

    /// Pushes a hidden frame at `base`.
    pub fn push_hidden(&mut self, kind: FrameKind, base: usize) -> Result<()> {
        self.reserve_frame()?;
        let stack = &self.thread.stack;
        stack.push_frame(kind, Callee::None, base, Wanted::NATIVE);
        Ok(())
    }

    /// Runs a loop of its own for the top frame, which is hidden.
    pub fn run_nested(
        &mut self,
        start: impl FnOnce(&mut State) -> Result<Next>,
    ) -> Result<Option<Suspend>> {
        self.check_nesting()?;
        let thread = self.thread;
        thread.host_calls.update(|calls| calls + 1);
        self.host.call_depth += 1;
        let first = start(self);
        let outcome = self.run(first);
        self.end_nested_run(&thread);
        outcome
    }

    #[inline(always)]
    pub fn end_nested_run(&mut self, thread: &Thread) {
        self.host.call_depth -= 1;
        thread.host_calls.update(|calls| calls - 1);
        if self.budget.pause_is_due {
            std::hint::cold_path();
            self.budget.end_slice();
        }
    }

    /// Finishes an operation by calling its metamethod from Rust.
    #[inline(always)]
    pub(crate) fn resolve(
        &mut self,
        operation: impl FnOnce(&mut State) -> Result<Outcome>,
    ) -> Result<Packed> {
        match operation(self)? {
            Outcome::Value(value) => Ok(value),
            Outcome::Call(handler, args, None) => self.first_result(handler, &args),
            Outcome::Call(handler, [object, key], Some(value)) => {
                self.first_result(handler, &[object, key, value])
            }
            Outcome::CallNegated(handler, args) => Ok(Packed::bool(
                !self.first_result(handler, &args)?.is_truthy(),
            )),
        }
    }

    #[inline(never)]
    pub fn first_result(&mut self, function: Packed, args: &[Packed]) -> Result<Packed> {
        self.call_from_host(FrameKind::Host, function, args, |results| {
            results.first().map_or(Packed::NIL, Place::get)
        })
    }
}

pub fn handler_failure() -> Error {
    Error::new(ErrorKind::Handler, "error in error handling")
}
