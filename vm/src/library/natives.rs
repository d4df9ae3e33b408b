//! The frame of the running native: its arguments, results, upvalues and errors.

use easy_ext::ext;

use crate::api::calls::first_pushed;
use crate::api::{Flow, FromArg, Function, IntoValue, IntoValues, Native, Scope, Value};
use crate::error::Result;
use crate::object::{FlowKind, FrameKind, MAX_STACK, Packed};
use crate::steps;

#[ext(NativeFrame)]
pub impl<'s> Scope<'s> {
    /// How many arguments the running native has, trailing nils included.
    #[inline(always)]
    fn arg_count(&self) -> usize {
        self.arg_count()
    }

    /// An argument, counting from 1; nil if there is none.
    #[inline(always)]
    fn arg(&self, position: usize) -> Value<'s> {
        self.arg(position)
    }

    /// An argument as a `T`, or Lua's "bad argument" error.
    #[inline(always)]
    fn check<T: FromArg<'s>>(&self, position: usize) -> Result<T> {
        self.check(position)
    }

    /// Appends one result of the running native.
    #[inline(always)]
    fn push(&self, value: impl IntoValue<'s>) -> Result<()> {
        self.push(value)
    }

    /// Whether the stack limit allows `count` more values to be pushed.
    fn has_room(&self, count: usize) -> bool {
        self.state().thread.stack.top.get().saturating_add(count) <= MAX_STACK
    }

    /// Returns what has been pushed, and then `values`.
    #[inline(always)]
    fn finish(&self, values: impl IntoValues<'s>) -> Result<Flow> {
        self.finish(values)
    }

    /// Ends the native with a call that may yield. `then` runs afterwards with the same arguments,
    /// and with the call's results in place of anything pushed.
    fn call_then(
        &self,
        function: Value<'s>,
        args: impl IntoValues<'s>,
        then: &'static Native,
    ) -> Result<Flow> {
        self.truncate_pushed(0);
        self.push(function)?;
        args.push_all(self).map(|()| Flow(FlowKind::Call(then)))
    }

    /// How many values the running native has pushed.
    #[inline(always)]
    fn pushed_count(&self) -> usize {
        self.pushed_count()
    }

    /// A pushed value, counting from 1; nil if there is none.
    fn pushed(&self, position: usize) -> Value<'s> {
        let thread = self.state().thread;
        let index =
            (first_pushed(&thread.stack)..thread.stack.top.get()).nth(position.wrapping_sub(1));
        self.root(index.map_or(Packed::NIL, |index| thread.stack.get(index)))
    }

    /// Keeps only the first `count` pushed values.
    #[inline(always)]
    fn truncate_pushed(&self, count: usize) {
        self.truncate_pushed(count)
    }

    /// Makes the pushed values further arguments, as state for a continuation.
    #[inline(always)]
    fn keep_pushed_as_args(&self) {
        self.keep_pushed_as_args();
    }

    /// An upvalue of the running native, counting from 0; nil if there is none.
    #[inline(always)]
    fn upvalue(&self, index: usize) -> Value<'s> {
        self.upvalue(index)
    }

    /// Does nothing if there is no such upvalue, or the value is another VM's.
    #[inline(always)]
    fn set_upvalue(&self, index: usize, value: Value<'s>) {
        self.set_upvalue(index, value)
    }

    /// The truth of `function(a, b)`. This roots nothing, so it suits a long loop.
    #[inline(always)]
    fn call_test(&self, function: Function<'s>, a: Value<'s>, b: Value<'s>) -> Result<bool> {
        let (function, args) = (function.0.within(self)?, [a.within(self)?, b.within(self)?]);
        self.state()
            .call_from_host(FrameKind::Host, function, &args, |results| {
                results
                    .first()
                    .is_some_and(|result| result.get().is_truthy())
            })
    }

    /// "file:line: " for a level of the stack, where 0 is the running native; empty if it has none.
    fn location(&self, level: usize) -> Vec<u8> {
        let mut state = self.state();
        let passed = level.min(state.thread.stack.frames().len());
        state.budget.spend(steps::values(passed));
        state.location(level)
    }
}
