//! An error on its way out, gathering the keys that led to it.

use std::fmt;

use serde::de::{self, Expected, Unexpected};

use super::guesses::Doubt;
use crate::{Error, ErrorKind, Value};

/// A pointer, since every frame of the recursion has room for several.
#[derive(Debug)]
pub(super) struct Failure(Box<Details>);

#[derive(Debug)]
struct Details {
    error: Error,
    /// Innermost first.
    path: Vec<String>,
    /// The guesses that may be to blame.
    doubts: &'static [Doubt],
}

impl Failure {
    pub fn new(message: impl fmt::Display) -> Failure {
        Error::new(ErrorKind::Conversion, message.to_string()).into()
    }

    pub fn at(self, key: Value<'_>) -> Failure {
        let step = match key {
            Value::Str(name) => return self.in_field(&name),
            Value::Int(index) => format!("[{index}]"),
            Value::Float(number) => format!("[{number}]"),
            Value::Bool(truth) => format!("[{truth}]"),
            other => format!("[{}]", other.type_name()),
        };
        self.after(step)
    }

    pub fn in_field(self, name: &[u8]) -> Failure {
        const SHOWN_BYTES: usize = 60;
        let shown = String::from_utf8_lossy(&name[..name.len().min(SHOWN_BYTES)]);
        self.after(format!(".{shown}"))
    }

    pub fn in_key(self) -> Failure {
        self.after(".<key>".into())
    }

    fn after(mut self, step: String) -> Failure {
        self.0.path.push(step);
        self
    }

    pub fn doubting(mut self, doubts: &'static [Doubt]) -> Failure {
        if self.is_conversion() {
            self.0.doubts = doubts;
        }
        self
    }

    pub fn doubts(&self) -> &'static [Doubt] {
        self.0.doubts
    }

    /// As opposed to a spent budget, a lack of memory and the like.
    pub fn is_conversion(&self) -> bool {
        self.0.error.kind() == ErrorKind::Conversion
    }

    pub fn into_error(self) -> Error {
        if self.0.path.is_empty() || !self.is_conversion() {
            return self.0.error;
        }
        let path: String = self.0.path.into_iter().rev().collect();
        let path = path.strip_prefix('.').unwrap_or(&path);
        Error::new(ErrorKind::Conversion, format!("{path}: {}", self.0.error))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure(Box::new(Details {
            error,
            path: Vec::new(),
            doubts: &[],
        }))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.error.fmt(out)
    }
}

impl std::error::Error for Failure {}

impl serde::ser::Error for Failure {
    fn custom<T: fmt::Display>(message: T) -> Failure {
        Failure::new(message)
    }
}

impl de::Error for Failure {
    fn custom<T: fmt::Display>(message: T) -> Failure {
        let message = message.to_string();
        // An untagged enum keeps to itself why each of its variants failed.
        let doubts: &[Doubt] = if message.starts_with("data did not match any variant") {
            &[Doubt::Empty, Doubt::Whole, Doubt::Indexed, Doubt::Absent]
        } else {
            &[]
        };
        Failure::new(message).doubting(doubts)
    }

    fn invalid_type(given: Unexpected<'_>, expected: &dyn Expected) -> Failure {
        let doubts: &[Doubt] = match given {
            Unexpected::Map | Unexpected::Seq => &[Doubt::Empty, Doubt::Indexed],
            Unexpected::Float(number) if number.fract() == 0.0 => &[Doubt::Whole],
            Unexpected::Unit => &[Doubt::Absent],
            Unexpected::UnitVariant => &[Doubt::Variant],
            _ => &[],
        };
        let given = match given {
            Unexpected::NewtypeStruct => Unexpected::Other("function or other object"),
            Unexpected::Unit => Unexpected::Other("nil"),
            other => other,
        };
        Failure::new(format_args!("invalid type: {given}, expected {expected}")).doubting(doubts)
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Failure {
        Failure::new(de::value::Error::unknown_field(field, expected)).doubting(&[Doubt::Absent])
    }
}
