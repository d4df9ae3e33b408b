//! What messages call a frame: its file, line and name.

use perilune_bytecode::{CompareOp, Instr, Src, UnaryOp};

use crate::heap::{Cursor, Event};
use crate::object::{Frame, FrameKind, Gc, Packed, Table, Thread};
use crate::state::State;

/// What sort of name a function was called by, and the name.
pub type CallName = (&'static str, Vec<u8>);

#[derive(Clone, Copy)]
pub struct FrameRef {
    pub thread: Gc<Thread>,
    pub index: usize,
}

impl FrameRef {
    pub fn top(thread: Gc<Thread>) -> FrameRef {
        FrameRef {
            thread,
            index: thread.stack.frames().len() - 1,
        }
    }

    pub fn at(thread: Gc<Thread>, index: usize) -> FrameRef {
        FrameRef { thread, index }
    }

    /// The frames that scripts can see, innermost first.
    pub fn levels(thread: Gc<Thread>) -> impl Iterator<Item = FrameRef> + Clone {
        let frames = (0..thread.stack.frames().len())
            .rev()
            .map(move |index| FrameRef { thread, index });
        frames.filter(|frame| !frame.record().kind().is_hidden())
    }

    pub fn at_level(thread: Gc<Thread>, level: usize) -> Option<FrameRef> {
        FrameRef::levels(thread).nth(level)
    }

    pub fn record(&self) -> &Frame {
        &self.thread.stack.frames()[self.index]
    }

    pub fn function(self) -> Packed {
        self.record().callee().value()
    }

    pub fn is_script(self) -> bool {
        self.record().kind().is_script()
    }

    pub fn is_tail_call(self) -> bool {
        self.record().kind() == FrameKind::TailScript
    }

    /// Whether a hook is running for this frame.
    pub fn is_hooked(self) -> bool {
        self.thread
            .stack
            .frames()
            .get(self.index + 1)
            .is_some_and(|above| above.kind() == FrameKind::Hook)
    }

    pub fn current_line(self) -> Option<u32> {
        let (closure, pc) = self.record().position()?;
        closure.proto.function().line_at(pc)
    }

    /// The line, or in a stamped module the instruction, which its debug file maps to the line.
    pub fn shown_line(self) -> Option<u32> {
        let (closure, pc) = self.record().position()?;
        let instruction = closure.proto.module.stamp.map(|_| pc as u32);
        instruction.or_else(|| self.current_line())
    }

    pub fn short_source(self) -> Vec<u8> {
        let Some((closure, _)) = self.record().position() else {
            return b"[C]".to_vec();
        };
        closure.proto.module.short_source(closure.proto.index)
    }

    /// "file:line:", or "file:" without a line.
    pub fn source_and_line(self) -> Vec<u8> {
        let line = self
            .shown_line()
            .map_or(":".into(), |line| format!(":{line}:"));
        [self.short_source(), line.into()].concat()
    }

    /// The name by which this frame's function was called.
    pub fn name(self) -> Option<CallName> {
        let caller = FrameRef {
            index: self.index.checked_sub(1)?,
            ..self
        };
        caller.name_of_callee().filter(|_| !self.is_tail_call())
    }

    /// The name by which this frame is calling a function.
    pub fn name_of_callee(self) -> Option<CallName> {
        match self.record().kind() {
            FrameKind::Hook => return Some(("hook", b"?".to_vec())),
            FrameKind::Finalizer => return Some(("metamethod", b"__gc".to_vec())),
            _ => {}
        }
        let (closure, pc) = self.record().position()?;
        let function = closure.proto.function();
        let event = match function.code[pc] {
            Instr::Call { func, .. } | Instr::TailCall { func, .. } => {
                return function
                    .operand_name(pc, Src::Reg(func))
                    .map(|(kind, name)| (kind.as_str(), name.to_vec()));
            }
            Instr::IterCall { .. } => return Some(("for iterator", b"for iterator".to_vec())),
            Instr::GetUpField { .. }
            | Instr::GetField { .. }
            | Instr::GetIndex { .. }
            | Instr::GetMethod { .. }
            | Instr::GetSlot { .. }
            | Instr::GetUpSlot { .. }
            | Instr::GetRef { .. } => Event::Index,
            Instr::SetUpField { .. }
            | Instr::SetField { .. }
            | Instr::SetIndex { .. }
            | Instr::SetSlot { .. }
            | Instr::SetUpSlot { .. }
            | Instr::SetRef { .. } => Event::NewIndex,
            Instr::Binary { op, .. } => Event::of_operator(op),
            Instr::Unary {
                op: UnaryOp::Neg, ..
            } => Event::Neg,
            Instr::Unary {
                op: UnaryOp::BitNot,
                ..
            } => Event::BitNot,
            Instr::Unary {
                op: UnaryOp::Len, ..
            } => Event::Len,
            Instr::Concat { .. } => Event::Concat,
            Instr::Compare { op, .. } | Instr::JumpCompare { op, .. } => match op {
                CompareOp::Eq => Event::Eq,
                CompareOp::Lt => Event::Lt,
                CompareOp::Le => Event::Le,
            },
            Instr::Close { .. } | Instr::Return { .. } => Event::Close,
            _ => return None,
        };
        Some(("metamethod", event.short_name().into()))
    }
}

impl State {
    fn string_keys(&self, table: Gc<Table>) -> impl Iterator<Item = (&[u8], Packed)> {
        let first = self.heap.advance(table, Cursor::START);
        let pairs = std::iter::successors(first, move |&(_, _, cursor)| {
            self.heap.advance(table, cursor)
        });
        pairs.filter_map(|(key, value, _)| Some((key.as_str()?.bytes(), value)))
    }

    /// The name of a function among the loaded modules, such as "print" or "string.rep".
    pub fn global_name(&self, function: Packed) -> Option<Vec<u8>> {
        let loaded = self
            .heap
            .get_text(self.registry, b"_LOADED")
            .as_table()
            .filter(|_| function.is_function())?;
        self.string_keys(loaded).find_map(|(module, contents)| {
            if contents == function {
                return Some(module.to_vec());
            }
            let (name, _) = self
                .string_keys(contents.as_table()?)
                .find(|&(_, value)| value == function)?;
            Some(if module == b"_G" {
                name.to_vec()
            } else {
                [module, b".", name].concat()
            })
        })
    }
}
