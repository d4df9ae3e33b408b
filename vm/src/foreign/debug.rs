//! The calls that are under way on a thread, and the code of functions.

use std::sync::Arc;

use perilune_bytecode::{Int, Verified};

use super::{Client, ForeignStack, Unrooted};
use crate::exec::FrameRef;

/// A call that scripts can see. It is good until its thread next runs.
#[derive(Clone, Copy)]
pub struct ForeignFrame(FrameRef);

impl ForeignFrame {
    pub fn function(self) -> Unrooted {
        Unrooted(self.0.function())
    }

    pub fn current_line(self) -> Option<u32> {
        self.0.current_line()
    }

    pub fn is_tail_call(self) -> bool {
        self.0.is_tail_call()
    }

    /// The function that made the call, what sort of name it used, and the name.
    pub fn name(self) -> Option<(Unrooted, &'static str, Vec<u8>)> {
        let (kind, name) = self.0.name()?;
        let caller = FrameRef::at(self.0.thread, self.0.index - 1);
        Some((Unrooted(caller.function()), kind, name))
    }

    /// The first local and the count of the values that it passes, while a hook is running for it.
    pub fn transfer(self) -> Option<(usize, usize)> {
        let hook = self.0.thread.hook.borrow();
        let transfer = hook.as_ref().map(|hook| hook.transfer);
        transfer.filter(|_| self.0.is_hooked())
    }

    /// A local, counting from 1, or a vararg, counting from -1.
    pub fn local(self, number: Int) -> Option<(Vec<u8>, Unrooted)> {
        let (name, position) = self.0.local(number)?;
        Some((name, Unrooted(self.0.thread.stack.get(position))))
    }
}

impl<C: Client> ForeignStack<C> {
    /// Stores a value in a frame, and gives the name of the local.
    pub fn set_local(self, frame: ForeignFrame, number: Int, value: Unrooted) -> Option<Vec<u8>> {
        let (name, position) = frame.0.local(number)?;
        self.vm(|vm| vm.set_local(frame.0.thread, position, value.0));
        Some(name)
    }
}

impl Unrooted {
    /// The module of a script function, and its index there.
    pub fn code(self) -> Option<(Arc<Verified>, u32)> {
        let proto = self.0.as_closure()?.proto;
        Some((proto.module.clone(), proto.index))
    }

    /// How many upvalues and parameters a function has, and whether it takes more arguments.
    pub fn arity(self) -> (usize, usize, bool) {
        match (self.0.as_closure(), self.0.as_native_closure()) {
            (Some(closure), _) => {
                let proto = closure.proto;
                (
                    closure.upvalues().len(),
                    proto.params.into(),
                    proto.is_vararg,
                )
            }
            (_, native) => (native.map_or(0, |it| it.upvalues().len()), 0, true),
        }
    }
}

impl<C: Client> ForeignStack<C> {
    /// The number of the frame at a level, where 0 is the innermost.
    pub fn frame_number(self, level: usize) -> Option<usize> {
        FrameRef::at_level(self.thread(), level).map(|frame| frame.index)
    }

    /// The frame with this number, if it is still there.
    pub fn frame(self, number: usize) -> Option<ForeignFrame> {
        let kind = self.stack().frames().get(number)?.kind();
        (!kind.is_hidden()).then(|| ForeignFrame(FrameRef::at(self.thread(), number)))
    }
}
