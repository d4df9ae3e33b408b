//! Keeping the frames of a failed coroutine that lie above a native.
//!
//! An error has to unwind to the native that made a call, since that may deal with it and go on.
//! So the error takes along a copy of the stack, which is put back if it ends the coroutine.

use crate::error::Error;
use crate::object::{Callee, Frame, FrameKind, Gc, OutOfMemory, Packed, Thread};
use crate::state::State;
use crate::steps;

fn is_same_call(own: (Gc<Thread>, &Frame), other: (Gc<Thread>, &Frame)) -> bool {
    own.1.callee().value() == other.1.callee().value()
        && own.0.stack.base_of(own.1) == other.0.stack.base_of(other.1)
}

impl State {
    /// Before `error` unwinds to a native, saves the stack if the coroutine may die of it.
    pub fn save_failed_frames(&mut self, error: &mut Error) {
        let thread = self.thread;
        // Below a task, as below the main thread, the host catches everything.
        let first = thread.stack.frames().get(1);
        if thread.is_main.get()
            || first.is_none_or(|frame| frame.kind().is_hidden())
            || thread.protected_calls.get() > 0
            || !error.is_catchable()
            || error.0.failed_frames.is_some()
        {
            return;
        }
        // Nothing here collects, and short of memory the frames are lost.
        let Ok(copy) = self.heap.new_thread() else {
            return;
        };
        if self.copy_upper_frames(thread, copy).is_ok() {
            error.0.failed_frames = Some(self.host.handles.keep(copy.into()));
        }
    }

    /// Gives the running coroutine, which is dying of `error`, the frames that were saved.
    pub fn restore_failed_frames(&mut self, error: &mut Error) {
        let saved = error.0.failed_frames.take();
        let saved = saved.and_then(|handle| self.host.handles.get(&handle));
        let (thread, Some(saved)) = (self.thread, saved.and_then(Packed::as_thread)) else {
            return;
        };
        // A native may have kept the error, and raised it from another call.
        let (own, all) = (thread.stack.frames(), saved.stack.frames());
        let is_same = |(own, other)| is_same_call((thread, own), (saved, other));
        if all
            .get(own.len())
            .is_some_and(|next| next.kind().is_hidden())
            && own.iter().zip(all).all(is_same)
        {
            _ = self.copy_upper_frames(saved, thread);
        }
    }

    /// Adds to `to` the frames of `from` that lie above its own, with their values.
    fn copy_upper_frames(&mut self, from: Gc<Thread>, to: Gc<Thread>) -> Result<(), OutOfMemory> {
        self.heap.before_change(to);
        let (source, target, allocator) = (&from.stack, &to.stack, self.heap.allocator());
        let kept = target.frames().len();
        let capacity = source.required_capacity().max(source.live_end());
        if capacity > target.values().len() {
            target.resize_values(allocator, capacity)?;
        }
        if source.frames().len() > target.frame_capacity() {
            target.resize_frames(allocator, source.frames().len())?;
        }
        let frames = &source.frames()[kept..];
        let first = frames.first().map_or(0, |frame| source.start_of(frame));
        (first..source.live_end()).for_each(|index| target.set(index, source.get(index)));
        for frame in frames {
            let kind = match (frame.kind(), frame.callee()) {
                (_, Callee::Native(_) | Callee::NativeClosure(_)) => FrameKind::Native,
                (kind, _) => kind,
            };
            let base = source.base_of(frame);
            let copy = target.push_frame(kind, frame.callee(), base, frame.wanted.get());
            copy.extra.set(frame.extra.get());
            if let Some((_, pc)) = frame.position() {
                copy.jump(pc);
            }
        }
        target.top.set(source.live_end());
        self.budget.spend(steps::values(source.frames().len()));
        self.touch(to);
        Ok(())
    }
}
