//! What an error keeps when a script catches it and throws it again.
//!
//! A script gets only the value. The VM remembers the last few errors that had more to them, and
//! knows one again by its object, or by its text with any prefix such as a position.

use crate::error::{Error, ErrorKind};
use crate::object::Packed;
use crate::state::{Caught, State};

const REMEMBERED_ERRORS: usize = 8;

fn is_plain(error: &Error) -> bool {
    let has_kind = matches!(error.kind(), ErrorKind::Conversion | ErrorKind::Syntax);
    !has_kind && error.0.cause.0.is_none() && error.0.traceback.is_none()
}

impl Caught {
    fn is_rethrown_as(&self, message: &[u8], object: Option<usize>) -> bool {
        let prefix = message.strip_suffix(self.error.message());
        self.object == object && prefix.is_some_and(|it| it.is_empty() || it.ends_with(b": "))
    }
}

impl State {
    /// The address of the thrown value, unless that is known by its text.
    fn thrown_object(&self, error: &Error) -> Option<usize> {
        let value = self.host.handles.get(error.0.value.as_ref()?)?;
        value.address().filter(|_| value.as_str().is_none())
    }

    /// Takes an error whose value a script is getting.
    pub fn remember_error(&mut self, mut error: Error) {
        if is_plain(&error) {
            return;
        }
        let object = self.thrown_object(&error);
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
        let repeats = |it: &Caught| it.is_rethrown_as(error.message(), object);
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
