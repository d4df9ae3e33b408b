//! The tables and functions in the locals of a mod's file, by which a reload finds its classes again.

use super::Activation;
use crate::error::Result;
use crate::heap::Spelling;
use crate::object::Packed;
use crate::state::State;

/// The item of a tracked file's table that has its locals, by their positions in the debug information.
pub const LOCALS_ITEM: usize = 2;

impl State {
    /// A file is about to make a closure, or to end. The locals of a block are gone by the end.
    #[inline(always)]
    pub(super) fn note_file_locals(&mut self, frame: Activation, is_ending: bool) -> Result<()> {
        match frame.closure.proto.known_records.get().is_nil() {
            true => Ok(()),
            false => self.note_tracked_locals(frame, is_ending),
        }
    }

    #[cold]
    #[inline(never)]
    fn note_tracked_locals(&mut self, frame: Activation, is_ending: bool) -> Result<()> {
        let proto = frame.closure.proto;
        let tracking = proto.known_records.get().as_table();
        let Some(noted) =
            tracking.and_then(|it| self.heap.get_int(it, LOCALS_ITEM as _).as_table())
        else {
            return Ok(());
        };
        let locals = &proto.function().debug.locals;
        let last = proto.function().code.len().saturating_sub(1) as u32;
        let (pc, live) = (frame.pc as u32, proto.function().live[frame.pc]);
        for (local, number) in locals.iter().zip(1..) {
            if (local.start..local.end).contains(&pc)
                && local.reg.0 < live
                && (is_ending || local.end <= last)
            {
                let value = frame.get(local.reg);
                if value.as_table().is_some() || value.as_closure().is_some() {
                    self.heap
                        .set(noted, Packed::int(number), value, Spelling::Computed)?;
                }
            }
        }
        Ok(())
    }
}
