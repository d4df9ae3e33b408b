//! What a stream reads from and writes to. Nothing here is buffered by us.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::process::Child;

use super::foreign::ForeignFile;
use crate::system::{self, Errno};

pub(crate) enum Device {
    Closed,
    File(File),
    /// A command with one of its standard streams piped.
    Process(Child),
    /// Taken a line at a time from the buffer that Rust keeps for the whole process, so that the
    /// host can read the following lines. `waiting` is what that buffer still held.
    StandardInput {
        waiting: usize,
    },
    StandardOutput,
    StandardErrors,
    /// The host's replacement for standard output.
    Host(Box<dyn Write + Send>),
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

    pub(super) fn is_standard_output(&self) -> bool {
        matches!(self, Self::StandardOutput | Self::Host(_))
    }

    /// Whether reading may wait for the user, who should first see any prompt.
    pub(super) fn may_wait_for_user(&self) -> bool {
        matches!(self, Self::StandardInput { waiting: 0 })
    }

    /// Replaces the contents of `block` by at most `limit` bytes; by none at the end of input.
    pub(super) fn read_block(&mut self, block: &mut Vec<u8>, limit: usize) -> io::Result<()> {
        block.clear();
        block.try_reserve(limit)?;
        let reader: &mut dyn Read = match self {
            Self::File(file) => file,
            Self::Process(Child {
                stdout: Some(pipe), ..
            }) => pipe,
            Self::StandardInput { waiting } => {
                let mut input = io::stdin().lock();
                let ready = input.fill_buf()?;
                let line = memchr::memchr(b'\n', ready).map_or(ready.len(), |end| end + 1);
                block.extend_from_slice(&ready[..line.min(limit)]);
                *waiting = ready.len() - block.len();
                input.consume(block.len());
                return Ok(());
            }
            _ => return Err(Errno::BadDescriptor.into()),
        };
        block.resize(limit, 0);
        let outcome = reader.read(block);
        block.truncate(*outcome.as_ref().unwrap_or(&0));
        outcome.map(drop)
    }

    pub(super) fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        let writer: &mut dyn Write = match self {
            Self::File(file) => file,
            Self::Process(Child {
                stdin: Some(pipe), ..
            }) => pipe,
            Self::StandardOutput => &mut io::stdout().lock(),
            Self::StandardErrors => &mut io::stderr(),
            Self::Host(writer) => writer,
            _ => return Err(Errno::BadDescriptor.into()),
        };
        writer.write_all(bytes)?;
        writer.flush()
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
            Self::StandardInput { waiting } => {
                let position = system::seek_standard(io::stdin(), behind(unread + *waiting))?;
                io::stdin().lock().consume(std::mem::take(waiting));
                Ok(position)
            }
            Self::StandardOutput => system::seek_standard(io::stdout(), target),
            Self::StandardErrors => system::seek_standard(io::stderr(), target),
            _ => Err(Errno::IllegalSeek.into()),
        }
    }
}
