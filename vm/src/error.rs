//! Errors, as they pass through Rust code.

use std::borrow::Cow;
use std::fmt;

use crate::object::{Contained, Handle, OutOfMemory};

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A script or a native function raised an error.
    Runtime,
    /// A script value does not convert to the Rust type that was asked for.
    Conversion,
    /// A chunk did not compile or load.
    Syntax,
    /// The memory limit was reached, or the system refused memory.
    Memory,
    /// A message handler kept failing.
    Handler,
    /// The step limit was reached. No script can catch this.
    StepLimit,
    /// The host stopped the script through an [`Interrupter`](crate::Interrupter). No script can catch this.
    Interrupted,
    /// The script asked to end the program with this status. No script can catch this.
    Exit(i32),
}

/// An error, which may carry any script value.
pub struct Error(pub(crate) Box<Details>);

pub(crate) struct Details {
    pub kind: ErrorKind,
    pub message: Cow<'static, [u8]>,
    /// The thrown value, unless that is the message as a string.
    pub value: Option<Handle>,
    pub traceback: Option<Vec<u8>>,
    /// The address of the thread whose frames end the traceback, or 0 if the error has left it.
    pub traced_thread: usize,
    /// A copy of the coroutine's stack from before the error unwound to a native.
    pub failed_frames: Option<Handle>,
    pub cause: Contained<Box<dyn std::error::Error + Send + Sync>>,
    pub made_by: Option<crate::object::ModLoad>,
    /// The message handler has had its turn.
    pub is_handled: bool,
}

impl Error {
    /// An error whose value is `message`, with no position added.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<Vec<u8>>) -> Error {
        Error::with_text(kind, Cow::Owned(message.into()))
    }

    /// An error of the kind [`ErrorKind::Runtime`], with no position added.
    #[cold]
    pub fn runtime(message: impl Into<Vec<u8>>) -> Error {
        Error::new(ErrorKind::Runtime, message)
    }

    #[cold]
    pub(crate) fn conversion(message: impl Into<Vec<u8>>) -> Error {
        Error::new(ErrorKind::Conversion, message)
    }

    /// Makes a conversion error say what was being converted, as in "bad field 'hp' (...)". An error
    /// of another kind stays as it is.
    #[cold]
    #[must_use]
    pub fn about(mut self, subject: fmt::Arguments<'_>) -> Error {
        if self.kind() == ErrorKind::Conversion {
            self.0.message = format!("bad {subject} ({self})").into_bytes().into();
            self.0.value = None;
        }
        self
    }

    /// This error with the cause and frames of the one that it rewords.
    #[cold]
    pub(crate) fn in_place_of(mut self, earlier: Error) -> Error {
        let earlier = *earlier.0;
        (self.0.cause, self.0.traceback) = (earlier.cause, earlier.traceback);
        self.0.traced_thread = earlier.traced_thread;
        self
    }

    /// The error "not enough memory".
    #[cold]
    pub fn memory() -> Error {
        Error::with_text(ErrorKind::Memory, Cow::Borrowed(b"not enough memory"))
    }

    fn with_text(kind: ErrorKind, message: Cow<'static, [u8]>) -> Error {
        Error(Box::new(Details {
            kind,
            message,
            value: None,
            traceback: None,
            traced_thread: 0,
            failed_frames: None,
            cause: Contained(None),
            made_by: None,
            is_handled: false,
        }))
    }

    /// Attaches the details that [`std::error::Error::source`] gives. Scripts never see them.
    #[must_use]
    pub fn caused_by(mut self, cause: impl std::error::Error + Send + Sync + 'static) -> Error {
        self.0.cause = Contained(Some(Box::new(cause)));
        self
    }

    /// A runtime error with the text of any other, which is its cause. One of this type stays as it is.
    #[cold]
    pub fn external(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
        error
            .into()
            .downcast()
            .map(|own| *own)
            .unwrap_or_else(|cause| {
                let mut error = Error::runtime(cause.to_string());
                error.0.cause = Contained(Some(cause));
                error
            })
    }

    /// The first of its causes, and theirs, that is a `T`.
    pub fn downcast_ref<T: std::error::Error + 'static>(&self) -> Option<&T> {
        let first = std::error::Error::source(self);
        std::iter::successors(first, |cause| cause.source()).find_map(|cause| cause.downcast_ref())
    }

    /// Puts "`context`: " before the message, which becomes the error's value. All else stays.
    #[cold]
    #[must_use]
    pub fn context(mut self, context: impl fmt::Display) -> Error {
        self.0.message = [format!("{context}: ").as_bytes(), self.message()]
            .concat()
            .into();
        self.0.value = None;
        self
    }

    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The text of a string or number error; otherwise "(error object is a T value)".
    pub fn message(&self) -> &[u8] {
        &self.0.message
    }

    /// The stack at the place of the error, if the call asked for it. It goes on through the
    /// coroutines that the error ended, innermost first.
    pub fn traceback(&self) -> Option<&[u8]> {
        self.0.traceback.as_deref()
    }

    /// The mod that was running when it was raised.
    pub fn made_by(&self) -> Option<&crate::object::ModLoad> {
        self.0.made_by.as_ref()
    }

    /// Whether `pcall` would stop it.
    pub fn is_catchable(&self) -> bool {
        !matches!(
            self.kind(),
            ErrorKind::StepLimit | ErrorKind::Interrupted | ErrorKind::Exit(_)
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&String::from_utf8_lossy(self.message()))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}: {self}", self.kind())?;
        self.traceback().map_or(Ok(()), |text| {
            write!(out, "\n{}", String::from_utf8_lossy(text))
        })
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.cause.0.as_deref()?)
    }
}

impl From<OutOfMemory> for Error {
    fn from(_: OutOfMemory) -> Error {
        Error::memory()
    }
}

impl From<std::collections::TryReserveError> for Error {
    fn from(_: std::collections::TryReserveError) -> Error {
        Error::memory()
    }
}
