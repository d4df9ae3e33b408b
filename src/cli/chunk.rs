//! Code that the user gave the command, and its syntax errors.

use std::{error::Error as _, fs::File, io, path::Path};

use perilune::{Builder, Error, Function, Scope};
use perilune_stdlib::source;

use super::{
    environment, excerpt,
    failure::{Failure, Outcome},
};

pub struct Chunk {
    name: Vec<u8>,
    bytes: Vec<u8>,
}

impl Chunk {
    pub fn new(name: impl Into<Vec<u8>>, bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            name: name.into(),
            bytes: bytes.into(),
        }
    }

    /// Reads a file, or standard input for `None`.
    pub fn read(path: Option<&Path>) -> Outcome<Self> {
        let Some(path) = path else {
            return Self::from_input(&mut io::stdin().lock());
        };
        let name = path.as_os_str().as_encoded_bytes();
        let file = File::open(path).map_err(|error| Failure::io("open", name, &error))?;
        let bytes = source::from_file(file).map_err(|error| Failure::io("read", name, &error))?;
        Ok(Self::new(
            [b"@", name].concat(),
            source::without_prefix(bytes),
        ))
    }

    pub fn from_input(input: &mut dyn io::BufRead) -> Outcome<Self> {
        let bytes = source::from_input(input);
        let bytes = bytes.map_err(|error| Failure::io("read", b"stdin", &error))?;
        Ok(Self::new("=stdin", source::without_prefix(bytes)))
    }

    pub fn load<'s>(&self, cx: &Scope<'s>) -> Outcome<Function<'s>> {
        self.try_load(cx).map_err(|error| self.explain(error))
    }

    /// Like `load`, for callers that may have no use for the explanation.
    pub fn try_load<'s>(&self, cx: &Scope<'s>) -> Result<Function<'s>, Error> {
        environment::load(cx, &self.bytes, &self.name)
    }

    /// Finishes a builder, with the records that this chunk declares prescribed.
    pub fn prescribe<T>(
        &self,
        builder: Builder,
        finish: fn(Builder) -> Result<T, Error>,
    ) -> Outcome<T> {
        finish(builder.layouts(&self.bytes[..], &self.name[..]))
            .map_err(|error| self.explain(error))
    }

    pub fn name(&self) -> &[u8] {
        &self.name
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The source line of a syntax error in this chunk.
    pub fn excerpt(&self, error: &Error) -> Option<String> {
        Some(excerpt::render(
            &self.bytes,
            error.source()?.downcast_ref()?,
        ))
    }

    /// Adds the source line to a syntax error in this chunk.
    pub fn explain(&self, error: Error) -> Failure {
        let Some(excerpt) = self.excerpt(&error) else {
            return error.into();
        };
        Failure::Message([error.message(), b"\n", excerpt.as_bytes()].concat())
    }
}
