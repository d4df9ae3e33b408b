//! The wording of run-time errors, which is Lua's.

use std::any::Any;

use perilune_bytecode::{Src, Upvalue};

use super::{FrameRef, lane_index};
use crate::error::{Error, ErrorKind, Result};
use crate::heap::Event;
use crate::object::{Gc, Packed, Table};
use crate::state::State;

/// Where the running instruction got a value from.
#[derive(Clone, Copy)]
pub enum Origin {
    Unknown,
    Operand(Src),
    Upvalue(Upvalue),
}

/// As in Lua, a name ends at its first NUL.
fn named(kind: &str, name: &[u8]) -> Vec<u8> {
    let name = name.split(|&byte| byte == 0).next().unwrap_or(name);
    [b" (", kind.as_bytes(), b" '", name, b"')"].concat()
}

impl State {
    /// "file:line: " for a frame of the running thread, or nothing if it is no script's.
    pub fn location(&self, level: usize) -> Vec<u8> {
        let frame =
            FrameRef::at_level(self.thread, level).filter(|frame| frame.shown_line().is_some());
        frame.map_or(Vec::new(), |frame| {
            [&frame.source_and_line()[..], b" "].concat()
        })
    }

    /// The location of the running script, or of the one that called the running native.
    pub fn running_location(&self) -> Vec<u8> {
        self.location(usize::from(!self.thread.stack.frame().kind().is_script()))
    }

    /// An error of the VM's own, with the position if a script is running.
    #[cold]
    pub fn runtime_error(&self, message: impl AsRef<[u8]>) -> Error {
        let mut text = self.location(0);
        if self.thread.stack.frame().kind().is_hidden() {
            text.clear();
        } else if text.is_empty() && self.thread.stack.frame().kind().is_script() {
            text.extend_from_slice(b"?:-1: ");
        }
        text.extend_from_slice(message.as_ref());
        Error::new(ErrorKind::Runtime, text)
    }

    /// The overflow of something that PUC Lua keeps on the native stack.
    #[cold]
    pub fn depth_error(&self, limit: usize, what: &str) -> Error {
        self.runtime_error(format!("C stack overflow (limit is {limit} nested {what})"))
    }

    /// An error of a native's, with the position of its caller.
    #[cold]
    pub fn library_error(&self, message: &[u8]) -> Error {
        let mut text = self.location(1);
        if text.try_reserve(message.len()).is_err() {
            return Error::memory();
        }
        text.extend_from_slice(message);
        Error::new(ErrorKind::Runtime, text)
    }

    #[cold]
    pub fn panic_error(&self, panic: Box<dyn Any + Send>) -> Error {
        let text = panic
            .downcast_ref::<&str>()
            .copied()
            .or(panic.downcast_ref::<String>().map(String::as_str));
        let message = format!("native function panicked: {}", text.unwrap_or("no message"));
        crate::object::discard_panic(panic);
        self.library_error(message.as_bytes())
    }

    /// The `__name` of a table or userdata, or else the name of the type.
    pub fn type_name(&self, value: Packed) -> Vec<u8> {
        let has_own_class = value.as_table().is_some()
            || value.as_userdata().is_some()
            || value.as_opaque().is_some();
        let name = self
            .metamethod(value, Event::Name)
            .and_then(Packed::as_str)
            .filter(|_| has_own_class);
        name.map_or(value.type_name().as_bytes(), |name| name.bytes())
            .to_vec()
    }

    /// Such as " (local 'x')".
    pub fn describe(&self, origin: Origin) -> Vec<u8> {
        let Some((closure, pc)) = self.thread.stack.frame().position() else {
            return Vec::new();
        };
        let function = closure.proto.function();
        match origin {
            Origin::Unknown => Vec::new(),
            Origin::Operand(src) => function
                .operand_name(pc, src)
                .map_or(Vec::new(), |(kind, name)| named(kind.as_str(), name)),
            Origin::Upvalue(index) => named(
                "upvalue",
                function
                    .debug
                    .upvalue_names
                    .get(usize::from(index.0))
                    .map_or(b"?", |name| name),
            ),
        }
    }

    fn attempt_error(&self, action: &str, value: Packed, detail: &[u8]) -> Error {
        self.runtime_error(
            [
                b"attempt to ",
                action.as_bytes(),
                b" a ",
                &self.type_name(value),
                b" value",
                detail,
            ]
            .concat(),
        )
    }

    #[cold]
    pub fn type_error(&self, action: &str, value: Packed, origin: Origin) -> Error {
        self.attempt_error(action, value, &self.describe(origin))
    }

    #[cold]
    pub fn call_error(&self, value: Packed) -> Error {
        let name = FrameRef::top(self.thread).name_of_callee();
        self.attempt_error(
            "call",
            value,
            &name.map_or(Vec::new(), |(kind, name)| named(kind, &name)),
        )
    }

    #[cold]
    pub fn immutable_error(&self, vector: Packed, key: Packed, origin: Origin) -> Error {
        let lane = ["x", "y", "z", "w"][key.as_str().and_then(lane_index).unwrap_or(0)];
        let advice = match vector.type_name() {
            "mat3" | "mat4" => {
                "; matrices are immutable, so make a new one with m:with_col(index, value)".into()
            }
            "quat" => {
                format!("; quaternions are immutable, so make a new one with q:with_{lane}(value)")
            }
            _ => format!("; vectors are immutable, so make a new one with v:with_{lane}(value)"),
        };
        self.attempt_error(
            "modify",
            vector,
            &[self.describe(origin), advice.into()].concat(),
        )
    }

    #[cold]
    pub fn order_error(&self, lhs: Packed, rhs: Packed) -> Error {
        let (first, second) = (self.type_name(lhs), self.type_name(rhs));
        self.runtime_error(if first == second {
            [b"attempt to compare two ", &first[..], b" values"].concat()
        } else {
            [b"attempt to compare ", &first[..], b" with ", &second].concat()
        })
    }

    /// "bad argument" for the running native.
    #[cold]
    pub fn arg_error(&self, position: usize, message: &[u8]) -> Error {
        self.arg_error_at(FrameRef::top(self.thread), position as isize, message)
    }

    /// Foreign code may count its arguments from the top.
    #[cold]
    pub fn arg_error_at(&self, frame: FrameRef, mut position: isize, message: &[u8]) -> Error {
        let (kind, name) = frame.name().unwrap_or_else(|| {
            (
                "",
                self.global_name(frame.function()).unwrap_or(b"?".to_vec()),
            )
        });
        if kind == "method" {
            position -= 1;
            if position == 0 {
                return self.library_error(
                    &[b"calling '", &name[..], b"' on bad self (", message, b")"].concat(),
                );
            }
        }
        self.library_error(
            &[
                format!("bad argument #{position} to '").as_bytes(),
                &name,
                b"' (",
                message,
                b")",
            ]
            .concat(),
        )
    }

    #[cold]
    pub fn arg_type_error(&self, position: usize, expected: &str) -> Error {
        let actual = match self.arg(position) {
            None => b"no value".to_vec(),
            Some(value) if value.as_light().is_some() => b"light userdata".to_vec(),
            Some(value) => self.type_name(value),
        };
        self.arg_error(
            position,
            &[expected.as_bytes(), b" expected, got ", &actual].concat(),
        )
    }
}

impl State {
    /// Fails if the table is read-only. `key` is for the message.
    #[inline(always)]
    pub fn check_writable(&self, table: Gc<Table>, key: Packed) -> Result<()> {
        if table.is_read_only() {
            Err(self.read_only_error(key))
        } else {
            Ok(())
        }
    }

    #[cold]
    fn read_only_error(&self, key: Packed) -> Error {
        let field = key.as_str().map_or(Vec::new(), |name| {
            [b" (field '", name.bytes(), b"')"].concat()
        });
        self.placed_error(&[b"attempt to modify a read-only table", &field])
    }
}
