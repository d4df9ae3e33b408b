//! Linking ahead of the first call, which benchmarks use to time all of the work at once.

use perilune_bytecode::Child;

use super::Proto;
use crate::error::Result;
use crate::raw::Gc;
use crate::state::State;

impl State {
    /// Links `root`, which the caller keeps alive, and every function inside it.
    pub fn link_all(&mut self, root: Gc<Proto>) -> Result<()> {
        let (dispatch, mut waiting) = (self.dispatch, vec![root]);
        while let Some(proto) = waiting.pop() {
            if proto.linked().is_none() {
                self.allocating(&[], |heap| heap.link(proto, dispatch))?;
            }
            for child in (0..proto.function().children.len() as u32).map(Child) {
                waiting.push(self.allocating(&[], |heap| heap.child_proto(proto, child))?);
            }
        }
        Ok(())
    }
}
