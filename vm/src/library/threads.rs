//! What the debug library can see of a thread.

use easy_ext::ext;
use perilune_bytecode::Int;

use crate::api::{FrameInfo, Function, Scope, Thread, Value};
use crate::object::{self, Frame, FrameKind, Gc, HookMask, ThreadStatus};

#[ext(ThreadParts)]
pub impl<'s> Thread<'s> {
    /// The value of its innermost to-be-closed variable, which is now the caller's to close.
    fn take_closable(self, cx: &Scope<'s>) -> Option<Value<'s>> {
        let thread = self.0.within(cx).ok()?;
        let index = thread.stack.closing.borrow_mut().pop()?;
        Some(cx.root(thread.stack.get(index as usize)))
    }

    /// Whether it is alive and in a native that waits for a call, and whose last argument is `marker`.
    fn continues_with(self, cx: &Scope<'s>, marker: Value<'s>) -> bool {
        let (Ok(thread), Ok(marker)) = (self.0.within(cx), marker.within(cx)) else {
            return false;
        };
        let stack = &thread.stack;
        cx.state().budget.spend(stack.frames().len() / 8);
        let has_marker = |frame: &Frame| {
            let last = stack.base_of(frame) + frame.extra.get() as usize - 1;
            frame.kind() == FrameKind::Continuing && stack.get(last) == marker
        };
        let mut natives = stack.frames().iter().filter(|frame| frame.extra.get() > 0);
        self.status() != ThreadStatus::Dead && natives.any(has_marker)
    }

    /// Whether it is no coroutine: the main thread, or that of a task.
    fn is_outermost(&self) -> bool {
        self.0.raw.is_outermost()
    }

    /// Whether it is the running thread, or has resumed that within the same task.
    fn is_in_running_task(&self, cx: &Scope<'s>) -> bool {
        let resumer =
            |thread: &Gc<object::Thread>| (!thread.is_outermost()).then(|| thread.resumer.get())?;
        let running = cx.state().thread;
        std::iter::successors(Some(running), resumer).any(|thread| thread == self.0.raw)
    }

    /// Level 0 is the innermost.
    #[inline(always)]
    fn frame(self, cx: &Scope<'s>, level: usize) -> Option<FrameInfo<'s>> {
        self.frame(cx, level)
    }

    /// The name and value of a local, counting from 1, or of a vararg, counting from -1.
    #[inline(always)]
    fn local(self, cx: &Scope<'s>, level: usize, index: Int) -> Option<(Vec<u8>, Value<'s>)> {
        self.local(cx, level, index)
    }

    /// Returns the name of the local that it set.
    #[inline(always)]
    fn set_local(
        self,
        cx: &Scope<'s>,
        level: usize,
        index: Int,
        value: Value<'s>,
    ) -> Option<Vec<u8>> {
        self.set_local(cx, level, index, value)
    }

    /// The function is called with the event and the line, as `debug.sethook` describes.
    #[inline(always)]
    fn set_hook(self, cx: &Scope<'s>, hook: Option<(Function<'s>, HookMask)>) {
        self.set_hook(cx, hook)
    }

    fn hook(self, cx: &Scope<'s>) -> Option<(Function<'s>, HookMask)> {
        let thread = self.0.within(cx).ok()?;
        cx.state().adopt_hook(thread);
        let (function, mask) = thread
            .hook
            .borrow()
            .as_ref()
            .map(|hook| (hook.function, hook.mask))?;
        let Value::Function(function) = cx.root(function) else {
            return None;
        };
        Some((function, mask))
    }
}
