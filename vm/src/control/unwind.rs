//! What happens after an error: the message handler, then unwinding to whoever catches it.

use std::borrow::Cow;

use crate::error::{Error, ErrorKind, Result};
use crate::object::{FrameKind, Packed};
use crate::state::{Next, State};

const MAX_UNCOUNTED_MESSAGE: usize = 16 << 10;

impl State {
    /// An error that carries `value`.
    #[cold]
    pub fn throw(&mut self, value: Packed) -> Error {
        let mut error = Error::new(ErrorKind::Runtime, Vec::new());
        self.replace_thrown(&mut error, value);
        error
    }

    fn replace_thrown(&mut self, error: &mut Error, value: Packed) {
        let mut text = Vec::new();
        if let Some(string) = value.as_str() {
            let shown = &string.bytes()[..string.bytes().len().min(self.longest_message())];
            self.budget.spend_bytes(shown.len());
            if text.try_reserve(shown.len()).is_ok() {
                text.extend_from_slice(shown);
            } else {
                *error = Error::memory();
                return;
            }
        } else if let Some(number) = value.as_number() {
            self.heap.maths.write(number, &mut text);
        } else {
            text = format!("(error object is a {} value)", value.type_name()).into();
        }
        let is_whole = value
            .as_str()
            .is_some_and(|string| string.bytes().len() == text.len());
        error.0.message = Cow::Owned(text);
        error.0.value = (!is_whole).then(|| self.host.handles.keep(value));
    }

    /// Handlers and closers nest, each holding an error, so a long one must stay in the counted heap.
    fn longest_message(&self) -> usize {
        if self.heap.allocator().own_limit() == usize::MAX {
            usize::MAX
        } else {
            MAX_UNCOUNTED_MESSAGE
        }
    }

    /// Charges for making an error, which searches the code of the top two frames for names.
    fn account_for(&mut self, error: &mut Error) {
        let frames = self.thread.stack.frames().iter().rev().take(2);
        let searched: usize = frames
            .filter_map(|frame| Some(frame.position()?.0.proto.steps as usize))
            .sum();
        self.budget
            .spend(crate::steps::ERROR + searched + error.message().len() / 8);
        if error.message().len() > self.longest_message() {
            let value = self.caught_value(error);
            self.replace_thrown(error, value);
        }
    }

    /// The value that a script sees.
    pub fn error_value(&mut self, error: &Error) -> Result<Packed> {
        match error
            .0
            .value
            .as_ref()
            .and_then(|handle| self.host.handles.get(handle))
        {
            Some(value) => Ok(value),
            None => self.intern(error.message()).map(Packed::from),
        }
    }

    pub fn caught_value(&mut self, error: &Error) -> Packed {
        self.error_value(error)
            .unwrap_or(self.memory_message.into())
    }

    /// Says where to go on after an error, or gives the error back if it leaves this run loop.
    #[cold]
    #[inline(never)]
    pub fn recover(&mut self, mut error: Error) -> Result<Next> {
        loop {
            error.0.made_by = error.0.made_by.take().or_else(|| self.tenants.calling());
            self.account_for(&mut error);
            if !error.0.is_handled {
                self.recall_error(&mut error);
                self.report_error(&error);
                error = self.run_handler(error);
                error.0.is_handled = true;
            }
            let thread = self.thread;
            let catches = |kind: FrameKind| match kind {
                FrameKind::Pcall
                | FrameKind::Xpcall
                | FrameKind::PcallClosing
                | FrameKind::XpcallClosing => error.is_catchable(),
                _ => kind.is_hidden(),
            };
            let catcher = thread
                .stack
                .frames()
                .iter()
                .rposition(|frame| catches(frame.kind()))
                .unwrap_or(0);
            self.note_unwinding(catcher);
            if thread.stack.frames()[catcher].kind() != FrameKind::Bottom {
                self.unwind_crossings(catcher + 1);
            }
            let outcome = match thread.stack.frames()[catcher].kind() {
                FrameKind::Bottom => self.fail_coroutine(error),
                FrameKind::Yieldable => return Err(self.leave_yieldable(catcher, error)),
                FrameKind::Detached => self.fail_detached(catcher, error),
                kind if kind.is_hidden() => return Err(self.escape(catcher, kind, error)),
                kind => self.catch(catcher, kind, error),
            };
            match outcome {
                Ok(next) => return Ok(next),
                Err(further) => error = further,
            }
        }
    }

    /// Lets the nearest `xpcall` or traced call see the error while the stack is intact.
    fn run_handler(&mut self, mut error: Error) -> Error {
        let thread = self.thread;
        let passes_errors = |kind: FrameKind| match kind {
            FrameKind::Host | FrameKind::Hook | FrameKind::Yieldable | FrameKind::Detached => true,
            FrameKind::Pcall
            | FrameKind::PcallClosing
            | FrameKind::Xpcall
            | FrameKind::XpcallClosing => !error.is_catchable(),
            _ => !kind.is_hidden(),
        };
        let Some(frame) = thread
            .stack
            .frames()
            .iter()
            .rfind(|frame| !passes_errors(frame.kind()))
        else {
            return error;
        };
        let (base, extra) = (thread.stack.base_of(frame), frame.extra.get() as usize);
        let handler = match frame.kind() {
            FrameKind::Xpcall | FrameKind::XpcallClosing => Some(base),
            FrameKind::Protected if extra > 0 && error.is_catchable() => Some(base - extra),
            _ => None,
        };
        match handler {
            None if frame.kind() == FrameKind::Traced => self.extend_traceback(&mut error),
            Some(slot) if !matches!(error.kind(), ErrorKind::Memory | ErrorKind::Handler) => {
                let value = self.caught_value(&error);
                self.host.running_handlers += 1;
                let outcome = self.call_from_host(
                    FrameKind::Host,
                    thread.stack.get(slot),
                    &[value],
                    |results| results.first().map_or(Packed::NIL, |result| result.get()),
                );
                self.host.running_handlers -= 1;
                match outcome {
                    Ok(replacement) => self.replace_thrown(&mut error, replacement),
                    Err(failure) => error = failure,
                }
            }
            _ => {}
        }
        error
    }

    fn catch(&mut self, catcher: usize, kind: FrameKind, mut error: Error) -> Result<Next> {
        let thread = self.thread;

        if error.0.cause.0.is_some() {
            self.extend_traceback(&mut error);
        }
        self.leave_trail(&error, catcher);
        let has_handler = matches!(kind, FrameKind::Xpcall | FrameKind::XpcallClosing);
        thread.stack.unwind_to(catcher);
        thread.stack.frame().set_kind(if has_handler {
            FrameKind::XpcallClosing
        } else {
            FrameKind::PcallClosing
        });
        let base = thread.stack.base();
        self.close_upvalues(base);
        self.keep_closables(base + usize::from(has_handler));
        let value = self.caught_value(&error);
        thread.stack.set(base - 1, value);
        self.remember_error(error);
        self.continue_closing()
    }

    pub fn escape(&mut self, catcher: usize, kind: FrameKind, mut error: Error) -> Error {
        self.save_failed_frames(&mut error);
        self.thread.stack.unwind_to(catcher);
        let mut error = self
            .close_from_host(kind, Some(error))
            .unwrap_or_else(Error::memory);
        self.end_unwound_crossings();
        self.thread.stack.trim_after_overflow(self.heap.allocator());
        // No outer handler has seen an error that a protected call kept from it.
        error.0.is_handled &= matches!(kind, FrameKind::Host | FrameKind::Hook);
        error
    }
}

/// No outer handler has seen an error that a protected call kept from it.
pub fn unhandled(mut error: Error) -> Error {
    error.0.is_handled = false;
    error
}
