//! Code that the user gave the command, and its syntax errors.

use std::{
    error::Error as _,
    fs::File,
    io::{self, Read},
    path::Path,
};

use perilune::{Builder, Error, Function, Lua, Scope};
use perilune_stdlib::load;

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
        let mut bytes = Vec::new();
        let (name, result) = match path {
            Some(path) => {
                let name = path.as_os_str().as_encoded_bytes();
                let mut file =
                    File::open(path).map_err(|error| Failure::io("open", name, &error))?;
                ([b"@", name].concat(), file.read_to_end(&mut bytes))
            }
            None => (b"=stdin".to_vec(), io::stdin().read_to_end(&mut bytes)),
        };
        result.map_err(|error| Failure::io("read", &name[1..], &error))?;
        let prefix = bytes.len() - load::strip_file_prefix(&bytes).len();
        bytes.drain(..prefix);
        Ok(Self { name, bytes })
    }

    pub fn load<'s>(&self, cx: &Scope<'s>) -> Outcome<Function<'s>> {
        self.try_load(cx).map_err(|error| self.explain(error))
    }

    /// Like `load`, for callers that may have no use for the explanation.
    pub fn try_load<'s>(&self, cx: &Scope<'s>) -> Result<Function<'s>, Error> {
        environment::load(cx, &self.bytes, &self.name)
    }

    /// Makes a VM whose prescribed records this chunk declares.
    pub fn prescribe(&self, builder: Builder) -> Outcome<Lua> {
        let builder = builder.layouts(&self.bytes[..], &self.name[..]);
        builder.build().map_err(|error| self.explain(error))
    }

    /// Adds the source line to a syntax error in this chunk.
    pub fn explain(&self, error: Error) -> Failure {
        let Some(details) = error.source().and_then(|cause| cause.downcast_ref()) else {
            return error.into();
        };
        let excerpt = excerpt::render(&self.bytes, details);
        Failure::Message([error.message(), b"\n", excerpt.as_bytes()].concat())
    }
}
