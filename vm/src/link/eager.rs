//! Linking a function, at its first call or ahead of it.

use perilune_bytecode::Child;

use crate::error::Result;
use crate::object::{Form, Gc, Proto};
use crate::state::State;

impl State {
    /// Gives a function its linked form, unless it has one.
    pub fn link(&mut self, proto: Gc<Proto>) -> Result<()> {
        if proto.linked().is_some() {
            return Ok(());
        }
        let handler = Form::unspecialised().handler(self.host.dispatch);
        self.allocating(&[], |heap| heap.link(proto, handler))?;
        let mut code = proto.function().code.iter().zip(0..);
        // A chunk without a loop mostly runs once. Failing only puts this off.
        if proto.index > 0
            || code.any(|(instr, pc)| instr.target().is_some_and(|target| target.0 <= pc))
        {
            self.heap.make_sites(proto, Form::unspecialised()).ok();
        }
        if self.host.debugging.is_some() {
            self.lay_breakpoints_in(proto);
        }
        self.note_linked(proto);

        Ok(())
    }

    /// The same where no collection may happen.
    pub fn link_without_collecting(&mut self, proto: Gc<Proto>) -> Result<()> {
        if proto.linked().is_none() {
            let handler = Form::unspecialised().handler(self.host.dispatch);
            self.heap.link(proto, handler)?;
            self.heap.make_sites(proto, Form::unspecialised())?;
        }
        Ok(())
    }

    /// Links `root`, which the caller keeps alive, and every function inside it.
    pub fn link_all(&mut self, root: Gc<Proto>) -> Result<()> {
        let mut waiting = vec![root];
        while let Some(proto) = waiting.pop() {
            self.link(proto)?;
            for child in (0..proto.function().children.len() as u32).map(Child) {
                waiting.push(self.allocating(&[], |heap| heap.child_proto(proto, child))?);
            }
        }
        Ok(())
    }
}
