//! The variables of a frame.

use perilune_bytecode::Int;

use crate::exec::FrameRef;
use crate::object::{Gc, Packed, Thread, Trust, Upvalue};
use crate::state::State;

impl FrameRef {
    /// The name and stack index of a local, counting from 1, or of a vararg, counting from -1.
    pub fn local(self, number: Int) -> Option<(Vec<u8>, usize)> {
        let (stack, frame) = (&self.thread.stack, self.record());
        let ordinal = usize::try_from(number.unsigned_abs())
            .ok()?
            .checked_sub(1)?;
        if number < 0 {
            return stack
                .varargs(frame)
                .nth(ordinal)
                .map(|index| (b"(vararg)".to_vec(), index));
        }
        let base = stack.base_of(frame);
        if let Some((closure, pc)) = frame.position()
            && let Some(local) = closure.proto.function().locals_at(pc).nth(ordinal)
        {
            return Some((local.name.to_vec(), base + usize::from(local.reg.0)));
        }
        let end = stack
            .frames()
            .get(self.index + 1)
            .map_or(stack.live_end(), |above| stack.start_of(above));
        let name: &[u8] = if self.is_script() {
            b"(temporary)"
        } else {
            b"(C temporary)"
        };
        (base..end).nth(ordinal).map(|index| (name.to_vec(), index))
    }
}

impl State {
    /// Stores a value of a stack, for the debug library.
    pub fn set_local(&mut self, thread: Gc<Thread>, index: usize, value: Packed) {
        let place = &thread.stack.values()[index];
        if let Some(upvalue) = thread
            .stack
            .open_upvalues()
            .find(|it| std::ptr::eq(it.place(), place))
        {
            self.before_upvalue_is_set(upvalue);
        }
        self.touch(thread);
        place.set(value);
    }

    /// For an upvalue that is about to get a value by other means than its program's instructions.
    pub fn before_upvalue_is_set(&mut self, upvalue: Gc<Upvalue>) {
        if upvalue.trust.get() == Trust::Given {
            self.distrust_upvalue(upvalue);
        }
    }
}
