//! Looking at call stacks: names, lines, locals and tracebacks.

use perilune_bytecode::{CompareOp, Instr, Int, Src, UnaryOp};

use crate::raw::{Frame, FrameKind, Gc, Packed, Table, Thread};
use crate::state::State;
use crate::table::{Cursor, Event};

/// A long traceback shows this many innermost and outermost levels.
const INNER_LEVELS: usize = 10;
const OUTER_LEVELS: usize = 11;

/// What sort of name a function was called by, and the name.
pub type CallName = (&'static str, Vec<u8>);

#[derive(Clone, Copy)]
pub struct FrameRef {
    thread: Gc<Thread>,
    index: usize,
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

    pub fn index(self) -> usize {
        self.index
    }

    /// The frames that scripts can see, innermost first.
    fn levels(thread: Gc<Thread>) -> impl Iterator<Item = FrameRef> + Clone {
        let frames = (0..thread.stack.frames().len())
            .rev()
            .map(move |index| FrameRef { thread, index });
        frames.filter(|frame| !frame.record().kind().is_hidden())
    }

    pub fn at_level(thread: Gc<Thread>, level: usize) -> Option<FrameRef> {
        FrameRef::levels(thread).nth(level)
    }

    fn record(&self) -> &Frame {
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
    pub(super) fn shown_line(self) -> Option<u32> {
        let (closure, pc) = self.record().position()?;
        let instruction = closure.proto.module.stamp.map(|_| pc as u32);
        instruction.or_else(|| self.current_line())
    }

    fn short_source(self) -> Vec<u8> {
        let Some((closure, _)) = self.record().position() else {
            return b"[C]".to_vec();
        };
        closure.proto.module.short_source(closure.proto.index)
    }

    /// "file:line:", or "file:" without a line.
    pub(super) fn source_and_line(self) -> Vec<u8> {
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
    pub(super) fn name_of_callee(self) -> Option<CallName> {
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

    fn describe_function(&self, frame: FrameRef) -> Vec<u8> {
        let name = self
            .global_name(frame.function())
            .map(|name| ("function", name))
            .or_else(|| frame.name());
        if let Some((kind, name)) = name {
            return [kind.as_bytes(), b" '", &name, b"'"].concat();
        }
        match frame
            .function()
            .as_closure()
            .map(|closure| closure.proto.function().first_line)
        {
            None => b"?".to_vec(),
            Some(0) => b"main chunk".to_vec(),
            Some(line) => [
                b"function <",
                &frame.short_source()[..],
                format!(":{line}>").as_bytes(),
            ]
            .concat(),
        }
    }

    pub fn traceback(&mut self, thread: Gc<Thread>, level: usize) -> Vec<u8> {
        let levels = FrameRef::levels(thread).skip(level);
        let count = levels.clone().count();
        self.budget.spend(count / 8);
        let skipped = if count > INNER_LEVELS + OUTER_LEVELS + 1 {
            INNER_LEVELS..count - OUTER_LEVELS
        } else {
            0..0
        };
        let mut text = b"stack traceback:".to_vec();
        for (position, frame) in levels.enumerate() {
            if !skipped.contains(&position) {
                text.extend(
                    [
                        b"\n\t",
                        &frame.source_and_line()[..],
                        b" in ",
                        &self.describe_function(frame),
                    ]
                    .concat(),
                );
                if frame.is_tail_call() {
                    text.extend(b"\n\t(...tail calls...)");
                }
            } else if position == skipped.start {
                // Lua's count leaves out the level whose place this line takes.
                text.extend(format!("\n\t...\t(skipping {} levels)", skipped.len() - 1).as_bytes());
            }
        }
        text
    }
}
