//! Threads, and what the debug library can see of their stacks.

use perilune_bytecode::Int;

use super::value::Rooted;
use super::{Function, Scope, Value};
use crate::error::Result;
use crate::exec::FrameRef;
use crate::object;
use crate::object::{Gc, HookMask, ThreadStatus};

/// A coroutine, or the main thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thread<'s>(pub(crate) Rooted<'s, Gc<object::Thread>>);

/// One level of a call stack.
pub struct FrameInfo<'s> {
    pub function: Function<'s>,
    pub current_line: Option<u32>,
    /// What sort of name the function was called by, such as "local", and the name.
    pub name: Option<(&'static str, Vec<u8>)>,
    pub is_tail_call: bool,
    /// In a call or return hook, the first local that is passed and how many are.
    pub transfer: (usize, usize),
}

impl<'s> Thread<'s> {
    /// Like `coroutine.status`.
    pub fn status(self) -> ThreadStatus {
        self.0.raw.status.get()
    }

    /// False for the main thread, and inside a call from Rust.
    pub fn is_yieldable(self) -> bool {
        self.0.raw.is_yieldable()
    }

    /// Closes a suspended or dead coroutine, and gives the error that it is left with, if any.
    pub fn close(self, cx: &Scope<'s>) -> Result<Option<Value<'s>>> {
        let thread = self.0.within(cx)?;
        if !matches!(self.status(), ThreadStatus::Suspended | ThreadStatus::Dead) {
            return Err(cx.error(format!("cannot close a {} coroutine", self.status().name())));
        }
        let error = cx.state().close_thread(thread)?;
        Ok(error.map(|error| cx.root(error)))
    }

    fn level(self, cx: &Scope<'s>, level: usize) -> Option<FrameRef> {
        FrameRef::at_level(self.0.within(cx).ok()?, level)
    }

    /// Level 0 is the innermost.
    pub(crate) fn frame(self, cx: &Scope<'s>, level: usize) -> Option<FrameInfo<'s>> {
        let frame = self.level(cx, level)?;
        let Value::Function(function) = cx.root(frame.function()) else {
            return None;
        };
        let transfer = self
            .0
            .raw
            .hook
            .borrow()
            .as_ref()
            .filter(|_| frame.is_hooked())
            .map(|hook| hook.transfer);
        Some(FrameInfo {
            function,
            current_line: frame.current_line(),
            name: frame.name(),
            is_tail_call: frame.is_tail_call(),
            transfer: transfer.unwrap_or_default(),
        })
    }

    /// The name and value of a local, counting from 1, or of a vararg, counting from -1.
    pub(crate) fn local(
        self,
        cx: &Scope<'s>,
        level: usize,
        index: Int,
    ) -> Option<(Vec<u8>, Value<'s>)> {
        let (name, index) = self.level(cx, level)?.local(index)?;
        Some((name, cx.root(self.0.raw.stack.get(index))))
    }

    /// Returns the name of the local that it set.
    pub(crate) fn set_local(
        self,
        cx: &Scope<'s>,
        level: usize,
        index: Int,
        value: Value<'s>,
    ) -> Option<Vec<u8>> {
        let ((name, index), value) = (self.level(cx, level)?.local(index)?, value.within(cx).ok()?);
        cx.state().set_local(self.0.raw, index, value);

        Some(name)
    }

    /// "stack traceback:" and a line for each level from `level` on.
    pub fn traceback(self, cx: &Scope<'s>, level: usize) -> Vec<u8> {
        self.0
            .within(cx)
            .map_or(Vec::new(), |thread| cx.state().traceback(thread, level))
    }

    /// The function is called with the event and the line, as `debug.sethook` describes.
    pub(crate) fn set_hook(self, cx: &Scope<'s>, hook: Option<(Function<'s>, HookMask)>) {
        let Ok(thread) = self.0.within(cx) else {
            return;
        };
        let hook = hook.and_then(|(function, mask)| Some((function.0.within(cx).ok()?, mask)));
        cx.state().touch(thread);
        thread.set_foreign_hook(0, 0, 0);
        thread.foreign.hook_is_new.set(false);
        thread.replace_hook(hook);
    }
}
