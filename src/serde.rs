//! Conversions through serde.
//!
#![cfg_attr(feature = "compiler", doc = include_str!("../spec/serde.md"))]

mod de;
mod ser;

use std::fmt::{self, Write};

use ::serde::{Deserialize, Serialize};

use perilune_vm::library::*;

use crate::{Error, ErrorKind, Result, Scope, Value};

/// How deep tables may nest. It also ends a cycle, before the native stack does.
const MAX_DEPTH: usize = 100;

/// Turns a Rust value into script values.
pub fn to_value<'s, T: Serialize + ?Sized>(cx: &Scope<'s>, value: &T) -> Result<Value<'s>> {
    value
        .serialize(ser::Serializer { cx, depth: 0 })
        .map_err(Failure::into_error)
}

/// Reads a Rust value from script values. It may borrow strings for as long as the scope lasts.
pub fn from_value<'s, T: Deserialize<'s>>(cx: &Scope<'s>, value: Value<'s>) -> Result<T> {
    T::deserialize(de::Deserializer {
        cx,
        value,
        depth: 0,
    })
    .map_err(Failure::into_error)
}

/// Makes a type that serde knows an argument, result or field of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Serde<T>(pub T);

impl<'s, T: Deserialize<'s>> crate::FromValue<'s> for Serde<T> {
    fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
        from_value(cx, value).map(Serde)
    }
}

impl<'s, T: Serialize> crate::IntoValue<'s> for Serde<T> {
    fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
        to_value(cx, &self.0)
    }
}

/// An error on its way out, gathering the keys that led to it.
#[derive(Debug)]
struct Failure {
    error: Error,
    /// Innermost first.
    path: Vec<String>,
}

impl Failure {
    fn new(message: impl fmt::Display) -> Failure {
        Error::new(ErrorKind::Conversion, message.to_string()).into()
    }

    fn at(mut self, key: Value<'_>) -> Failure {
        const SHOWN_BYTES: usize = 60;
        self.path.push(match key {
            Value::Str(name) => format!(
                ".{}",
                String::from_utf8_lossy(&name[..name.len().min(SHOWN_BYTES)])
            ),
            Value::Int(index) => format!("[{index}]"),
            Value::Float(number) => format!("[{number}]"),
            Value::Bool(truth) => format!("[{truth}]"),
            other => format!("[{}]", other.type_name()),
        });
        self
    }

    fn into_error(self) -> Error {
        if self.path.is_empty() || self.error.kind() != ErrorKind::Conversion {
            return self.error;
        }
        let mut text: String = self.path.into_iter().rev().collect();
        // Writing to a string cannot fail.
        let _ = write!(text, ": {}", self.error);
        Error::new(
            ErrorKind::Conversion,
            text.strip_prefix('.').unwrap_or(&text),
        )
    }
}

/// The depth of what a table holds.
fn deeper(depth: usize) -> Result<usize, Failure> {
    if !perilune_vm::has_native_stack() {
        Err(Failure::new(format_args!(
            "nested too deeply (the thread's stack is used up)"
        )))
    } else if depth < MAX_DEPTH {
        Ok(depth + 1)
    } else {
        Err(Failure::new(format_args!(
            "nested too deeply (limit is {MAX_DEPTH} levels)"
        )))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure {
            error,
            path: Vec::new(),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(out)
    }
}

impl std::error::Error for Failure {}

impl serde::ser::Error for Failure {
    fn custom<T: fmt::Display>(message: T) -> Failure {
        Failure::new(message)
    }
}

impl serde::de::Error for Failure {
    fn custom<T: fmt::Display>(message: T) -> Failure {
        Failure::new(message)
    }
}
