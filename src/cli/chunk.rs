//! Code that the user gave the command, and its syntax errors.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use perilune::{Error, ErrorKind, Function, OptLevel, Scope};
use perilune_compiler::Options;
use perilune_stdlib::load;

use super::{
    excerpt,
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
        load::chunk(cx, &self.bytes, &self.name, b"bt", cx.globals().into())
    }

    /// Adds the source line to a syntax error. The VM passes on only the one-line message, so the
    /// compiler is asked again for the rest.
    pub fn explain(&self, error: Error) -> Failure {
        let options = Options {
            opt_level: OptLevel::O0,
        };
        if error.kind() == ErrorKind::Syntax
            && let Err(details) = perilune_compiler::compile(&self.bytes, &self.name, &options)
            && details.message == error.message()
        {
            let excerpt = excerpt::render(&self.bytes, &details);
            return Failure::Message([error.message(), b"\n", excerpt.as_bytes()].concat());
        }
        error.into()
    }
}
