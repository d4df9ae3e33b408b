//! Calls and returns.
//!
//! A callee's window starts just after the function, so the arguments are in place. If a vararg
//! function gets extra arguments, its parameters are copied above them and the window starts there.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::Result;
use crate::heap::Event;
use crate::object::{
    Body, Callee, Closure, Control, Flow, FlowKind, FrameKind, Gc, MAX_PROTECTED_CALLS, NativeBody,
    NativeFn, Packed, Place, Wanted,
};
use crate::state::{Next, Scope, Spent, State};
use crate::steps;

const MAX_CALL_CHAIN: usize = 20_000;

impl State {
    #[inline(always)]
    pub fn call(&mut self, func: usize, wanted: Wanted) -> Result<Next> {
        loop {
            let function = self.thread.stack.get(func);
            if let Some(closure) = function.as_closure() {
                return self.enter_script(closure, func, wanted, FrameKind::Script);
            } else if let Some(native) = function.as_native() {
                return self.enter_native(Callee::Native(native), func, wanted);
            } else if let Some(closure) = function.as_native_closure() {
                return self.enter_native(Callee::NativeClosure(closure), func, wanted);
            }
            self.insert_call_handlers(func)?;
        }
    }

    /// Makes the value at `func` an argument of its `__call`, and so on until there is a function.
    #[inline(never)]
    fn insert_call_handlers(&mut self, func: usize) -> Result<()> {
        let thread = self.thread;
        let (stack, top) = (&thread.stack, thread.stack.top.get());
        let (mut value, mut count) = (stack.get(func), 0);
        while !value.is_function() {
            value = self
                .metamethod(value, Event::Call)
                .ok_or_else(|| self.call_error(value))?;
            count += 1;
            if count > MAX_CALL_CHAIN {
                self.budget.spend(count);
                return Err(self.runtime_error("'__call' chain too long; stack overflow"));
            }
        }
        if top + count > stack.values().len() {
            // Growing may collect, and weak metatables may change, so the caller starts over.
            return self.holding_top(|state| state.reserve(top + count, &[]));
        }
        (func..top)
            .rev()
            .for_each(|index| stack.set(index + count, stack.get(index)));
        for index in (func..func + count).rev() {
            stack.set(
                index,
                self.metamethod(stack.get(index + 1), Event::Call)
                    .unwrap_or(Packed::NIL),
            );
        }
        stack.top.set(top + count);
        self.budget
            .spend(steps::values(top - func + count) + count - 1);
        Ok(())
    }

    /// Links the function if need be, and makes room for its window after `args` values at `func`.
    #[inline(always)]
    fn prepare_script(&mut self, closure: Gc<Closure>, func: usize, args: usize) -> Result<()> {
        let proto = closure.proto;
        let shift = if proto.is_vararg { args + 1 } else { 0 };
        let end = func + 1 + shift + usize::from(proto.registers);
        if proto.linked().is_none() || end > self.thread.stack.values().len() {
            std::hint::cold_path();
            self.holding_top(|state| {
                state.link(proto)?;
                state.reserve(end, &[])
            })?;
        }
        closure.refresh();
        Ok(())
    }

    #[inline(always)]
    fn enter_script(
        &mut self,
        closure: Gc<Closure>,
        func: usize,
        wanted: Wanted,
        kind: FrameKind,
    ) -> Result<Next> {
        if closure.proto.is_open() {
            self.enter_open(closure, func, wanted, kind)
        } else {
            self.enter_closed(closure, func, wanted, kind)
        }
    }

    #[inline(always)]
    pub(super) fn enter_open(
        &mut self,
        closure: Gc<Closure>,
        func: usize,
        wanted: Wanted,
        kind: FrameKind,
    ) -> Result<Next> {
        let thread = self.thread;
        let (stack, params) = (&thread.stack, usize::from(closure.proto.params));
        let args = stack.top.get() - func - 1;
        self.reserve_frame()?;
        self.prepare_script(closure, func, args)?;
        let shift = if closure.proto.is_vararg && args > params {
            args + 1
        } else {
            0
        };
        let values = &stack.values()[func + 1..];
        if shift > 0 {
            (0..params).for_each(|index| values[shift + index].set(values[index].get()));
        } else {
            (args..params).for_each(|index| values[index].set(Packed::NIL));
        }
        let frame = stack.push_frame(kind, Callee::Script(closure), func + 1 + shift, wanted);
        frame.extra.set(shift as u32);
        self.budget.spend(closure.proto.steps as usize);
        if thread.hooked.get() {
            self.call_hook(params)?;
        }
        Ok(Next::Script)
    }

    /// Starts the script function at `func` for Rust code, if nothing needs adjusting or linking.
    #[inline(always)]
    pub fn enter_directly(&mut self, func: usize) -> bool {
        let stack = &self.thread.stack;
        let Some(closure) = stack
            .get(func)
            .as_closure()
            .filter(|_| self.host.journal.is_none())
        else {
            return false;
        };
        let can_afford = self.budget.fuel >= closure.proto.steps as isize;
        let has_entered =
            can_afford && !self.thread.hooked.get() && stack.push_exact_call(closure, func);
        if has_entered {
            self.budget.fuel -= closure.proto.steps as isize;
        }
        has_entered
    }

    /// Calls the value at `func` in place of the top frame.
    pub fn tail_call(&mut self, func: usize, close: bool) -> Result<Next> {
        let thread = self.thread;
        let stack = &thread.stack;
        // Only edited code makes a tail call with variables still to be closed.
        if stack.next_to_close(stack.base()).is_some() {
            return Err(self.runtime_error("tail call while a variable is to be closed"));
        }
        while !stack.get(func).is_function() {
            self.insert_call_handlers(func)?;
        }
        let Some(closure) = stack.get(func).as_closure() else {
            if close {
                self.close_upvalues(stack.base());
            }
            return Ok(Next::call(func, Wanted::RETURN));
        };
        let count = stack.top.get() - func;
        let (start, wanted) = (stack.start_of(stack.frame()), stack.frame().wanted.get());
        // Whatever can fail comes first, while the frame is there to be blamed.
        self.prepare_script(closure, start, count - 1)?;
        if close {
            self.close_upvalues(stack.base());
        }
        (0..count).for_each(|index| stack.set(start + index, stack.get(func + index)));
        stack.top.set(start + count);
        stack.pop_frame();
        self.budget.spend(steps::values(count - 1));
        self.enter_script(closure, start, wanted, FrameKind::TailScript)
    }

    #[inline(always)]
    fn enter_native(&mut self, callee: Callee, func: usize, wanted: Wanted) -> Result<Next> {
        let thread = self.thread;
        let args = thread.stack.top.get() - func - 1;
        self.reserve_frame()?;
        let wanted = match callee {
            Callee::NativeClosure(closure) if closure.tenant_key.get() != 0 => {
                self.cross_to_key(closure.tenant_key.get(), wanted)
            }
            _ => wanted,
        };
        let frame = thread
            .stack
            .push_frame(FrameKind::Native, callee, func + 1, wanted);
        frame.extra.set(args as u32);
        self.budget.spend(callee.native_steps().into());
        if thread.hooked.get() {
            self.call_hook(args)?;
        }
        if self.host.journal.is_some() {
            self.note_array_arguments()?;
        }
        let native = match callee {
            Callee::Native(native) => native,
            Callee::NativeClosure(closure) => match &closure.body {
                NativeBody::Static(native) => native,
                NativeBody::Boxed(function) => return self.invoke(&**function),
            },
            Callee::None | Callee::Script(_) => unreachable!("the callee is a native"),
        };
        match native.body {
            Body::Function(function) | Body::Foreign(function, _) => {
                self.invoke::<NativeFn>(&function)
            }
            Body::Control(Control::Pcall) => self.start_pcall(),
            Body::Control(Control::Xpcall) => self.start_xpcall(),
            Body::Control(Control::Resume) => self.start_resume(),
            Body::Control(Control::Wrapped) => self.start_wrapped(callee),
            Body::Control(Control::Yield) => self.yield_values(),
        }
    }

    /// Runs Rust code in the top frame.
    #[inline(always)]
    fn invoke<F>(&mut self, function: &F) -> Result<Next>
    where
        F: for<'s> Fn(&Scope<'s>) -> Result<Flow> + ?Sized,
    {
        let flow = self.run_body(function)?;
        self.follow(flow)
    }

    #[inline(always)]
    pub fn run_body<F>(&mut self, function: &F) -> Result<Flow>
    where
        F: for<'s> Fn(&Scope<'s>) -> Result<Flow> + ?Sized,
    {
        let roots = self.host.roots.len();
        self.time_passes(Spent::Handlers);
        let outcome = catch_unwind(AssertUnwindSafe(|| Scope::enter(self, function)));
        self.time_passes(Spent::TopFrame);
        self.host.roots.truncate(roots);
        outcome.unwrap_or_else(|panic| Err(self.panic_error(panic)))
    }

    /// What comes after the top frame's Rust code.
    #[inline(always)]
    pub fn follow(&mut self, flow: Flow) -> Result<Next> {
        let stack = &self.thread.stack;
        let pushed = stack.base() + stack.frame().extra.get() as usize;
        match flow.0 {
            FlowKind::Call(then) if pushed < stack.top.get() => {
                stack.frame().set_continuation(then);
                // A native that keeps calling natives this way would never pass another check.
                self.budget.spend(1);
                self.check_fuel()?;
                Ok(Next::call(pushed, Wanted::NATIVE))
            }
            FlowKind::Suspend(why) => self.suspend(why),
            _ => Ok(Next::returning(pushed)),
        }
    }

    /// Makes the top frame one that catches errors.
    #[inline(always)]
    fn start_protection(&self, kind: FrameKind) -> Result<()> {
        if !self.thread.can_protect() {
            return Err(self.depth_error(MAX_PROTECTED_CALLS.into(), "protected calls"));
        }
        self.thread.protected_calls.update(|depth| depth + 1);
        self.thread.stack.frame().set_kind(kind);
        Ok(())
    }

    /// Makes the top frame, which caught errors, an ordinary native's.
    #[inline(always)]
    pub fn end_protection(&self) {
        self.thread.protected_calls.update(|depth| depth - 1);
        self.thread.stack.frame().set_kind(FrameKind::Native);
    }

    fn start_pcall(&mut self) -> Result<Next> {
        let stack = &self.thread.stack;
        if stack.top.get() == stack.base() {
            return Err(self.arg_error(1, b"value expected"));
        }
        self.start_protection(FrameKind::Pcall)?;
        Ok(Next::call(stack.base(), Wanted::NATIVE))
    }

    fn start_xpcall(&mut self) -> Result<Next> {
        let Some(handler) = self.arg(2).filter(|handler| handler.is_function()) else {
            return Err(self.arg_type_error(2, "function"));
        };
        let (stack, base) = (&self.thread.stack, self.thread.stack.base());
        stack.set(base + 1, stack.get(base));
        stack.set(base, handler);
        self.start_protection(FrameKind::Xpcall)?;
        Ok(Next::call(base + 1, Wanted::NATIVE))
    }

    /// An argument of the running native, counting from 1.
    #[inline(always)]
    pub fn arg(&self, position: usize) -> Option<Packed> {
        self.thread.stack.argument(position.wrapping_sub(1))
    }

    /// Returns the values from `first` to the top, from the top frame.
    #[inline(always)]
    pub fn leave(&mut self, first: usize) -> Result<Next> {
        let thread = self.thread;
        let stack = &thread.stack;
        if thread.hooked.get() {
            self.return_hook(first)?;
        }
        let (frame, count) = (stack.frame(), stack.top.get() - first);
        let (func, wanted) = (stack.start_of(frame), frame.wanted.get());
        stack.pop_frame();
        let values = stack.values();
        Place::copy(&values[func..func + count], &values[first..first + count]);
        stack.top.set(func + count);
        self.budget.spend(steps::values(count));
        let wanted = if wanted == Wanted::CROSSED {
            self.cross_back()
        } else {
            wanted
        };
        match wanted {
            Wanted::NATIVE => return self.continue_native(),
            Wanted::RETURN => return Ok(Next::returning(func)),
            Wanted::FINISH | Wanted::FINISH_NEGATED => return self.finish_after_call(func, wanted),
            _ if wanted == Wanted::AGAIN || wanted.register_offset().is_some() => {
                return self.finish_after_call(func, Wanted::FINISH);
            }
            Wanted::ALL => {}
            Wanted(fixed) => {
                (count..fixed.into()).for_each(|index| values[func + index].set(Packed::NIL))
            }
        }
        stack.frame().advance();
        Ok(Next::Script)
    }

    /// Goes on with a frame that is no script's, after its callee has returned.
    #[inline(always)]
    fn continue_native(&mut self) -> Result<Next> {
        match self.thread.stack.frame().kind() {
            FrameKind::Bottom => self.finish_coroutine(),
            FrameKind::Detached => self.continue_detached(),
            kind if kind.is_hidden() => Ok(Next::Done),
            kind => self.continue_visible(kind),
        }
    }

    #[inline(never)]
    pub fn continue_visible(&mut self, kind: FrameKind) -> Result<Next> {
        if matches!(kind, FrameKind::PcallClosing | FrameKind::XpcallClosing) {
            return self.continue_closing();
        }
        let thread = self.thread;
        if let Some(then) = thread.stack.frame().continuation() {
            thread.stack.frame().set_kind(FrameKind::Native);
            return self.invoke(&then.function());
        }
        self.end_protection();
        // The value before the results was `pcall` itself, or the handler.
        let first = thread.stack.base() - usize::from(kind == FrameKind::Pcall);
        thread.stack.set(first, Packed::bool(true));
        Ok(Next::returning(first))
    }
}
