//! What a stream reads from and writes to. Nothing here is buffered by us.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::process::Child;

use super::file::Failure;
use super::foreign::ForeignFile;
use super::host::HostWriter;
use crate::system::{self, Errno};

pub(crate) enum Device {
    Closed,
    File(File),
    /// A command with one of its standard streams piped.
    Process(Child),
    /// The standard streams, straight from the system.
    Input,
    Output,
    Errors,
    /// Standard input, a line at a time from Rust's buffer, so that the host can read the next line.
    SharedInput,
    /// Standard output through Rust's buffer, which keeps it in order with what the host prints.
    SharedOutput,
    Host(HostWriter),
    Foreign(Box<dyn ForeignFile>),
}

impl Device {
    pub(crate) fn is_standard(&self) -> bool {
        !matches!(
            self,
            Self::Closed | Self::File(_) | Self::Process(_) | Self::Foreign(_)
        )
    }

    pub(super) fn is_open(&self) -> bool {
        match self {
            Self::Foreign(file) => file.is_open(),
            _ => !matches!(self, Self::Closed),
        }
    }

    /// Whether it was opened on something that is read only once, such as a pipe or a terminal.
    pub(super) fn is_sequential(&self) -> bool {
        match self {
            Self::File(file) => !file.metadata().is_ok_and(|it| it.is_file()),
            _ => matches!(self, Self::Process(_)),
        }
    }

    /// Whether it is standard output, and no signal ends the process once nobody reads that.
    pub(super) fn outlives_its_reader(&self) -> bool {
        match self {
            Self::Output => cfg!(not(unix)),
            _ => matches!(self, Self::SharedOutput | Self::Host(_)),
        }
    }

    /// Whether reading may wait for the user, who should first see any prompt.
    pub(super) fn may_wait_for_user(&self) -> bool {
        matches!(self, Self::Input | Self::SharedInput)
    }

    /// Replaces the contents of `block` by at most `limit` bytes; by none at the end of input.
    pub(super) fn read_block(&mut self, block: &mut Vec<u8>, limit: usize) -> io::Result<()> {
        block.clear();
        block.try_reserve(limit)?;
        if let Self::SharedInput = self {
            let mut input = io::stdin().lock();
            let ready = input.fill_buf()?;
            let line = memchr::memchr(b'\n', ready).map_or(ready.len(), |end| end + 1);
            block.extend_from_slice(&ready[..line.min(limit)]);
            input.consume(block.len());
            return Ok(());
        }
        block.resize(limit, 0);
        let outcome = match self {
            Self::File(file) => file.read(block),
            Self::Process(Child {
                stdout: Some(pipe), ..
            }) => pipe.read(block),
            Self::Input => system::read_input(block),
            _ => Err(Errno::BadDescriptor.into()),
        };
        block.truncate(*outcome.as_ref().unwrap_or(&0));
        outcome.map(drop)
    }

    /// Says how many bytes it took. A signal or a full disk makes that fewer than all.
    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<usize, Failure> {
        Ok(match self {
            Self::File(file) => file.write(bytes)?,
            Self::Process(Child {
                stdin: Some(pipe), ..
            }) => pipe.write(bytes)?,
            Self::Output => system::write_standard(io::stdout(), bytes)?,
            Self::Errors => system::write_standard(io::stderr(), bytes)?,
            Self::SharedOutput => io::stdout().write_all(bytes).map(|()| bytes.len())?,
            Self::Host(writer) => writer.write_all(bytes).map(|()| bytes.len())?,
            _ => return Err(io::Error::from(Errno::BadDescriptor).into()),
        })
    }

    /// Empties the device's own buffer, if it has one.
    pub(super) fn flush(&mut self) -> Result<(), Failure> {
        match self {
            Self::SharedOutput => Ok(io::stdout().flush()?),
            Self::Host(writer) => writer.flush(),
            _ => Ok(()),
        }
    }

    /// Moves the position, as seen by a reader that has yet to use `unread` of the bytes it got.
    pub(super) fn seek(&mut self, target: SeekFrom, unread: usize) -> io::Result<u64> {
        let behind = |unread: usize| match target {
            SeekFrom::Current(offset) => {
                SeekFrom::Current(offset.saturating_sub_unsigned(unread as u64))
            }
            _ => target,
        };
        match self {
            Self::File(file) => file.seek(behind(unread)),
            Self::Foreign(file) => file.seek(target),
            Self::Input => system::seek_standard(io::stdin(), behind(unread)),
            Self::SharedInput => {
                // Rust tells what it holds only by filling its buffer, and a pipe would wait then.
                system::seek_standard(io::stdin(), SeekFrom::Current(0))?;
                let mut input = io::stdin().lock();
                let held = input.fill_buf()?.len();
                let position = system::seek_standard(io::stdin(), behind(unread + held))?;
                input.consume(held);
                Ok(position)
            }
            Self::Output | Self::SharedOutput => system::seek_standard(io::stdout(), target),
            Self::Errors => system::seek_standard(io::stderr(), target),
            _ => Err(Errno::IllegalSeek.into()),
        }
    }
}
