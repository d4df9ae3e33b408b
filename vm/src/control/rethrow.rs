//! What an error keeps when a script catches it and throws it again.
//!
//! A script gets only the value. The VM remembers the last few errors that had more to them, and
//! knows one again by its object, or by its text with any prefix such as a position.

use std::sync::Arc;

use perilune_bytecode::{Instr, Src};

use super::traceback::{HEADING, unnamed_function};
use crate::error::{Error, ErrorKind};
use crate::object::{Frame, FrameKind, Packed};
use crate::state::{Caught, State, TrailFrame};

const REMEMBERED_ERRORS: usize = 8;
const TRAIL_FRAMES: usize = 10;
const TRAIL_BYTES: usize = 16 << 10;
/// After so many steps, an equal value is likelier to be a new error.
const TRAIL_STEPS: u64 = 100_000;

fn is_plain(error: &Error) -> bool {
    let has_kind = matches!(error.kind(), ErrorKind::Conversion | ErrorKind::Syntax);
    !has_kind && error.0.cause.0.is_none() && error.0.traceback.is_none()
}

fn repeats_message(message: &[u8], earlier: &[u8]) -> bool {
    let prefix = message.strip_suffix(earlier);
    prefix.is_some_and(|it| it.is_empty() || it.ends_with(b": "))
}

impl TrailFrame {
    fn is_at(&self, frame: &Frame) -> bool {
        frame.position().is_some_and(|(closure, pc)| {
            let proto = closure.proto;
            (Arc::as_ptr(&proto.module), proto.index, pc)
                == (self.module.as_ptr(), self.function, self.pc)
        })
    }

    fn name_of_callee(&self) -> Option<Vec<u8>> {
        let module = self.module.upgrade()?;
        let function = &module.functions[self.function as usize];
        let Instr::Call { func, .. } = function.code[self.pc] else {
            return None;
        };
        let (kind, name) = function.operand_name(self.pc, Src::Reg(func))?;
        Some([kind.as_str().as_bytes(), b" '", name, b"'"].concat())
    }

    /// Its line in a traceback, unless its code is gone.
    fn describe(&self, next: Option<&TrailFrame>) -> Option<Vec<u8>> {
        let module = self.module.upgrade()?;
        let (function, source) = (
            &module.functions[self.function as usize],
            module.short_source(self.function),
        );
        let line = module
            .stamp
            .map(|_| self.pc as u32)
            .or_else(|| function.line_at(self.pc));
        let line = line.map_or(String::new(), |line| format!("{line}:"));
        let name = next
            .filter(|_| self.has_caller)
            .and_then(TrailFrame::name_of_callee);
        let name = name.unwrap_or_else(|| unnamed_function(&source, function.first_line));
        Some([b"\n\t", &source[..], b":", line.as_bytes(), b" in ", &name].concat())
    }
}

impl State {
    /// The address of the thrown value, unless that is known by its text.
    fn thrown_object(&self, error: &Error) -> Option<usize> {
        let value = self.host.handles.get(error.0.value.as_ref()?)?;
        value.address().filter(|_| value.as_str().is_none())
    }

    /// Whether a library function is throwing the error that `pcall` last caught, from another place.
    fn continues_trail(&self, error: &Error) -> bool {
        let (trail, [.., caller, top]) = (&self.host.trail, self.thread.stack.frames()) else {
            return false;
        };
        trail
            .frames
            .first()
            .is_some_and(|origin| !origin.is_at(caller))
            && !top.kind().is_script()
            && self.budget.now().wrapping_sub(trail.time) < TRAIL_STEPS
            && repeats_message(error.message(), &trail.message)
            && trail.object == self.thrown_object(error)
    }

    /// Notes the frames above `catcher`, which the error is about to end.
    pub fn leave_trail(&mut self, error: &Error, catcher: usize) {
        if !is_plain(error) {
            return self.host.trail.frames.clear();
        } else if !self.continues_trail(error) {
            self.host.trail.frames.clear();
        }
        let (thread, trail) = (self.thread, &mut self.host.trail);
        let ended = thread.stack.frames()[catcher..].windows(2).rev();
        let frames = ended.filter_map(|pair| {
            let (closure, pc) = pair[1].position()?;
            Some(TrailFrame {
                module: Arc::downgrade(&closure.proto.module),
                function: closure.proto.index,
                pc,
                has_caller: pair[0].kind().is_script() && pair[1].kind() != FrameKind::TailScript,
            })
        });
        trail
            .frames
            .extend(frames.take(TRAIL_FRAMES - trail.frames.len()));
        trail.time = self.machine.budget.now();
    }

    /// The start of the traceback of an error that `pcall` has caught before.
    pub fn follow_trail(&self, error: &Error) -> Option<Vec<u8>> {
        let frames = &self.host.trail.frames;
        let lines = (0..frames.len()).filter_map(|at| frames[at].describe(frames.get(at + 1)));
        self.continues_trail(error)
            .then(|| HEADING.iter().copied().chain(lines.flatten()).collect())
    }

    /// Takes an error whose value a script is getting.
    pub fn remember_error(&mut self, mut error: Error) {
        let object = self.thrown_object(&error);
        if is_plain(&error) {
            let message = Some(error.0.message).filter(|text| text.len() <= TRAIL_BYTES);
            if message.is_none() {
                self.host.trail.frames.clear();
            }
            (self.host.trail.message, self.host.trail.object) =
                (message.unwrap_or_default(), object);
            return;
        }
        // The value is the script's now, to keep or lose.
        (error.0.value, error.0.failed_frames) = (None, None);
        let caught = &mut self.host.caught;
        caught.truncate(REMEMBERED_ERRORS - 1);
        caught.push_front(Caught { error, object });
    }

    /// Gives a new error the kind, cause and frames of the one that it repeats.
    pub fn recall_error(&mut self, error: &mut Error) {
        if self.host.caught.is_empty() || error.kind() != ErrorKind::Runtime || !is_plain(error) {
            return;
        }
        let (object, caught) = (self.thrown_object(error), &mut self.host.caught);
        let repeats = |it: &Caught| {
            it.object == object && repeats_message(error.message(), it.error.message())
        };
        let Some(earlier) = caught
            .iter()
            .position(repeats)
            .and_then(|at| caught.remove(at))
        else {
            return;
        };
        let earlier = *earlier.error.0;
        if matches!(earlier.kind, ErrorKind::Conversion | ErrorKind::Syntax) {
            error.0.kind = earlier.kind;
        }
        (error.0.cause, error.0.traceback) = (earlier.cause, earlier.traceback);
    }

    /// An error that carries a value which a script or a coroutine has caught.
    #[cold]
    pub fn rethrow(&mut self, value: Packed) -> Error {
        if value == self.memory_message.into() {
            return Error::memory();
        }
        let mut error = self.throw(value);
        self.recall_error(&mut error);
        error
    }
}
