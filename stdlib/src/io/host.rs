//! The host's replacement for standard output.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use perilune_vm::Error;

use super::file::Failure;

/// Keeps the writer's panics in, since it is also used while a VM is dropped, where a second panic
/// would abort the process.
pub(crate) struct HostWriter(Box<dyn Write + Send>);

impl HostWriter {
    pub(super) fn new(writer: Box<dyn Write + Send>) -> Self {
        Self(writer)
    }

    pub(super) fn write_all(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        contain(|| self.0.write_all(bytes))
    }

    pub(super) fn flush(&mut self) -> Result<(), Failure> {
        contain(|| self.0.flush())
    }
}

impl Drop for HostWriter {
    fn drop(&mut self) {
        let writer = std::mem::replace(&mut self.0, Box::new(io::sink()));
        let _ = contain(|| {
            drop(writer);
            Ok(())
        });
    }
}

fn contain(work: impl FnOnce() -> io::Result<()>) -> Result<(), Failure> {
    let panic = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(outcome) => return Ok(outcome?),
        Err(panic) => panic,
    };
    let literal = panic.downcast_ref::<&str>().copied();
    let text = literal.or(panic.downcast_ref::<String>().map(String::as_str));
    let message = format!(
        "the host's writer panicked: {}",
        text.unwrap_or("no message")
    );
    if text.is_none() {
        // A value of the host's own type could panic again as it is dropped.
        std::mem::forget(panic);
    }
    Err(Error::runtime(message).into())
}
