//! The variables of a frame.

use perilune_bytecode::Int;

use crate::exec::FrameRef;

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
