//! A native's arguments, results and errors, and calls into scripts.

use super::convert::Results;
use super::{Flow, FromArg, FromValues, IntoValue, IntoValues, Scope, Value};
use crate::error::{Error, Result};
use crate::object::{Callee, FrameKind, Packed, Place, Stack};

/// Where the running native's pushed values start.
#[inline(always)]
pub(crate) fn first_pushed(stack: &Stack) -> usize {
    stack.base() + stack.frame().extra.get() as usize
}

impl<'s> Scope<'s> {
    /// How many arguments the running native has, trailing nils included.
    #[inline]
    pub(crate) fn arg_count(&self) -> usize {
        self.state().thread.stack.frame().extra.get() as usize
    }

    #[inline(always)]
    pub(crate) fn packed_arg(&self, position: usize) -> Packed {
        self.state().arg(position).unwrap_or(Packed::NIL)
    }

    /// An argument, counting from 1; nil if there is none.
    #[inline(always)]
    pub(crate) fn arg(&self, position: usize) -> Value<'s> {
        self.root(self.packed_arg(position))
    }

    /// An argument as a `T`, or Lua's "bad argument" error.
    #[inline(always)]
    pub(crate) fn check<T: FromArg<'s>>(&self, position: usize) -> Result<T> {
        T::from_arg(self, position)
    }

    /// Appends one result of the running native.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub(crate) fn push(&self, value: impl IntoValue<'s>) -> Result<()> {
        let value = value.into_value(self)?.within(self)?;
        self.state().push(value)
    }

    /// Returns what has been pushed, and then `values`.
    #[inline(always)]
    pub(crate) fn finish(&self, values: impl IntoValues<'s>) -> Result<Flow> {
        values.finish(self)
    }

    /// How many values the running native has pushed.
    pub(crate) fn pushed_count(&self) -> usize {
        let stack = &self.state().thread.stack;
        stack.top.get() - first_pushed(stack)
    }

    /// Keeps only the first `count` pushed values.
    pub(crate) fn truncate_pushed(&self, count: usize) {
        let stack = &self.state().thread.stack;
        stack.top.set(
            stack
                .top
                .get()
                .min(first_pushed(stack).saturating_add(count)),
        );
    }

    #[inline(always)]
    fn with_upvalue<R>(&self, index: usize, action: impl FnOnce(Packed, &Place) -> R) -> Option<R> {
        let Callee::NativeClosure(closure) = self.state().thread.stack.frame().callee() else {
            return None;
        };
        closure
            .upvalues()
            .get(index)
            .map(|place| action(closure.into(), place))
    }

    /// An upvalue of the running native, counting from 0; nil if there is none.
    #[inline]
    pub(crate) fn upvalue(&self, index: usize) -> Value<'s> {
        self.root(
            self.with_upvalue(index, |_, place| place.get())
                .unwrap_or(Packed::NIL),
        )
    }

    /// Does nothing if there is no such upvalue, or the value is another VM's.
    #[inline]
    pub(crate) fn set_upvalue(&self, index: usize, value: Value<'s>) {
        self.with_upvalue(index, |closure, place| {
            closure
                .as_object()
                .map(|owner| self.store(owner, place, value))
        });
    }

    /// Makes a call above what has been pushed, and lets `read` root its results.
    #[inline(always)]
    pub(crate) fn call_as<R>(
        &self,
        kind: FrameKind,
        function: Value<'s>,
        args: impl IntoValues<'s>,
        read: impl FnOnce(Results) -> Result<R>,
    ) -> Result<R> {
        let thread = self.state().thread;
        let (stack, func) = (&thread.stack, thread.stack.top.get());
        let pushed = self.push(function).and_then(|()| args.push_all(self));
        // A conversion that was handed the scope could have taken values off again.
        let called = pushed.and_then(|()| {
            if stack.top.get() > func {
                self.state().run_call(kind, func)
            } else {
                Err(self.error("nothing to call"))
            }
        });
        let result = called.and_then(|()| read(Results(func..stack.top.get())));
        stack
            .top
            .set(func.min(stack.top.get()).max(first_pushed(stack)));
        result
    }

    /// Makes the pushed values further arguments, as state for a continuation.
    #[inline(always)]
    pub(crate) fn keep_pushed_as_args(&self) {
        let stack = &self.state().thread.stack;
        if !stack.frame().kind().is_hidden() {
            stack
                .frame()
                .extra
                .set((stack.top.get() - stack.base()) as u32);
        }
    }

    /// Converts Rust values to other Rust types by way of script values, as a call would.
    pub fn convert<R: FromValues<'s>>(&self, values: impl IntoValues<'s>) -> Result<R> {
        let thread = self.state().thread;
        let (pushed, first) = (self.pushed_count(), thread.stack.top.get());
        let read = |()| R::from_results(self, &Results(first..thread.stack.top.get()));
        let converted = values.push_all(self).and_then(read);
        self.truncate_pushed(pushed);
        converted
    }

    fn root_all(&self, results: Results) -> Result<Vec<Value<'s>>> {
        let mut values = Vec::new();
        values.try_reserve_exact(results.0.len())?;
        values.extend((1..=results.0.len()).map(|position| results.get(self, position)));
        Ok(values)
    }

    /// Calls a function, which cannot yield. An enclosing `xpcall` sees its errors, so pass them on.
    pub fn call(&self, function: Value<'s>, args: impl IntoValues<'s>) -> Result<Vec<Value<'s>>> {
        self.call_as(FrameKind::Host, function, args, |results| {
            self.root_all(results)
        })
    }

    /// Like [`Scope::call`], for the first result only.
    #[inline]
    pub fn call_one(&self, function: Value<'s>, args: impl IntoValues<'s>) -> Result<Value<'s>> {
        self.call_as(FrameKind::Host, function, args, |results| {
            Ok(results.get(self, 1))
        })
    }

    /// Like [`Scope::call`], for a caller that deals with errors itself, with a traceback if asked.
    pub fn protected_call(
        &self,
        function: Value<'s>,
        args: impl IntoValues<'s>,
        traceback: bool,
    ) -> Result<Vec<Value<'s>>> {
        let kind = if traceback {
            FrameKind::Traced
        } else {
            FrameKind::Protected
        };
        self.call_as(kind, function, args, |results| self.root_all(results))
    }

    /// An error with the file and line of the calling script.
    #[cold]
    pub fn error(&self, message: impl AsRef<[u8]>) -> Error {
        let message = message.as_ref();
        self.state().library_error(message)
    }

    /// An error that carries any value as it is.
    #[cold]
    pub fn throw(&self, value: Value<'s>) -> Error {
        value
            .within(self)
            .map_or_else(|error| error, |value| self.state().throw(value))
    }

    /// "bad argument #n to 'name' (message)", for the host function that is running.
    #[cold]
    pub fn arg_error(&self, position: usize, message: impl AsRef<[u8]>) -> Error {
        let message = message.as_ref();
        self.state().arg_error(position, message)
    }

    /// "bad argument #n to 'name' (T expected, got U)".
    #[cold]
    pub fn type_error(&self, position: usize, expected: &str) -> Error {
        self.state().arg_type_error(position, expected)
    }

    /// Charges work to the step budget, at about a step for each element or 16 bytes. Fails if the
    /// budget is spent or the script has been interrupted.
    #[inline(always)]
    pub fn charge(&self, steps: usize) -> Result<()> {
        let mut state = self.state();
        state.budget.spend(steps);
        if state.budget.needs_attention() {
            state.refuel_in_native()
        } else {
            Ok(())
        }
    }
}

impl Error {
    /// The value that was thrown.
    pub fn to_value<'s>(&self, cx: &Scope<'s>) -> Result<Value<'s>> {
        let value = cx.state().error_value(self)?;
        Ok(cx.root(value))
    }
}
