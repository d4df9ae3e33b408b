//! The ways in which the command ends early, and how they are shown.

use std::io;

use perilune::{Error, ErrorKind, Scope, Value};
use perilune_vm::library::*;

pub type Outcome<T = ()> = Result<T, Failure>;

pub enum Failure {
    /// An error to show, without a final newline.
    Message(Vec<u8>),
    /// An exit status, with nothing more to say.
    Exit(i32),
}

impl Failure {
    pub fn message(text: impl Into<Vec<u8>>) -> Self {
        Self::Message(text.into())
    }

    /// "cannot open FILE: No such file or directory", and the like.
    pub fn io(action: &str, name: &[u8], error: &io::Error) -> Self {
        let reason = perilune_stdlib::error_text(error);
        let parts = [b"cannot ", action.as_bytes(), b" ", name, b": "];
        Self::Message([&parts.concat(), reason.as_bytes()].concat())
    }

    /// An error from a script. An object with `__tostring` supplies the whole text.
    pub fn thrown(cx: &Scope, error: Error) -> Self {
        let Ok(object @ (Value::Table(_) | Value::Userdata(_))) = error.to_value(cx) else {
            return error.into();
        };
        let describe = cx.metafield(object, "__tostring");
        if describe.is_nil() {
            return error.into();
        }
        match cx.protected_call(describe, object, true) {
            Ok(results) => match results.first() {
                Some(Value::Str(text)) => Self::message(text.as_bytes()),
                _ => error.into(),
            },
            Err(second) => second.into(),
        }
    }

    /// Shows the message, if there is one, and gives the exit status.
    pub fn report(self) -> i32 {
        match self {
            Self::Message(text) => {
                write_error(&[b"perilune: ", &text[..]].concat());
                1
            }
            Self::Exit(status) => status,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match (error.kind(), error.traceback()) {
            (ErrorKind::Exit(status), _) => Self::Exit(status),
            (_, Some(traceback)) => Self::Message([error.message(), b"\n", traceback].concat()),
            (_, None) => Self::message(error.message()),
        }
    }
}

pub fn write_error(text: &[u8]) {
    perilune_stdlib::process::write_errors(&[&[text, b"\n"].concat()]);
}
