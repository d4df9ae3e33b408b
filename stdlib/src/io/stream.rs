//! A device with buffers, which behaves like a C stream.
//!
//! - At most one of the two buffers holds data, so reads and writes may be mixed freely.
//! - The end of input is not remembered: a later read sees what another handle has appended.
//! - Output that the device refuses is dropped, so that one failure is reported once.

use std::io::{self, SeekFrom};
use std::process::ExitStatus;

use super::device::Device;
use super::foreign::ForeignFile;
use crate::system::Errno;

const BLOCK_SIZE: usize = 16 * 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    Both,
}

/// When written bytes reach the device, at the latest.
#[derive(Clone, Copy)]
pub enum Buffering {
    None,
    Line,
    Full,
}

/// What a reader is sure to use. No more is fetched from a foreign file, which takes back one byte only.
#[derive(Clone, Copy)]
pub(super) enum Need {
    Bytes(usize),
    Line,
}

pub(crate) struct Stream {
    device: Device,
    access: Access,
    buffering: Buffering,
    input: Vec<u8>,
    /// How much of `input` has been used.
    consumed: usize,
    output: Vec<u8>,
}

impl Stream {
    pub(super) fn new(device: Device, access: Access) -> Self {
        Self {
            device,
            access,
            buffering: Buffering::Full,
            input: Vec::new(),
            consumed: 0,
            output: Vec::new(),
        }
    }

    pub(super) fn with_buffering(mut self, buffering: Buffering) -> Self {
        self.buffering = buffering;
        self
    }

    pub(super) fn device(&self) -> &Device {
        &self.device
    }

    #[inline]
    pub(super) fn foreign(&mut self) -> Option<&mut dyn ForeignFile> {
        match &mut self.device {
            Device::Foreign(file) => Some(&mut **file),
            _ => None,
        }
    }

    /// Changes the device for another on the same file, after settling with it as far as it allows.
    pub(super) fn replace_device(&mut self, replace: impl FnOnce(Device, Access) -> Device) {
        let _ = self.flush();
        if !self.unread().is_empty() {
            let _ = self.seek(SeekFrom::Current(0));
        }
        let old = std::mem::replace(&mut self.device, Device::Closed);
        self.device = replace(old, self.access);
    }

    /// Returns to a foreign file what was fetched from it and not used.
    #[inline]
    pub(super) fn give_back(&mut self) {
        if let Device::Foreign(file) = &mut self.device {
            let unread = self
                .input
                .drain(..)
                .skip(std::mem::take(&mut self.consumed));
            unread.rev().for_each(|byte| file.unread(byte));
        }
    }

    pub(super) fn is_writable(&self) -> bool {
        self.access != Access::Read
    }

    pub(super) fn set_buffering(&mut self, buffering: Buffering) -> io::Result<()> {
        if let Some(file) = self.foreign() {
            return file.set_buffering(buffering);
        }
        self.buffering = buffering;
        self.flush()
    }

    /// The input that has been fetched and not yet used.
    pub(super) fn unread(&self) -> &[u8] {
        &self.input[self.consumed..]
    }

    pub(super) fn consume(&mut self, count: usize) {
        self.consumed += count;
    }

    /// Fetches the next block, once the last is used up. It is empty at the end of input.
    pub(super) fn refill(&mut self, need: Need) -> io::Result<()> {
        if self.access == Access::Write {
            return Err(Errno::BadDescriptor.into());
        }
        self.drain()?;
        self.consumed = 0;
        if let Device::Foreign(file) = &mut self.device {
            self.input.clear();
            self.input.try_reserve(BLOCK_SIZE)?;
            return match need {
                Need::Bytes(count) => file.fetch(&mut self.input, count.min(BLOCK_SIZE), None),
                Need::Line => file.fetch(&mut self.input, BLOCK_SIZE, Some(b'\n')),
            };
        }
        let limit = if matches!(self.buffering, Buffering::None) {
            1
        } else {
            BLOCK_SIZE
        };
        self.device.read_block(&mut self.input, limit)
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if !self.is_writable() {
            return Err(Errno::BadDescriptor.into());
        }
        if let Some(file) = self.foreign() {
            return file.write_all(bytes);
        }
        if !self.unread().is_empty() {
            self.seek(SeekFrom::Current(0))?;
        }
        let urgent = match self.buffering {
            Buffering::None => bytes.len(),
            Buffering::Line => memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1),
            Buffering::Full => 0,
        };
        if urgent > 0 {
            self.append(&bytes[..urgent])?;
            self.flush()?;
        }
        self.append(&bytes[urgent..])
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() > BLOCK_SIZE - self.output.len() {
            self.flush()?;
            if bytes.len() > BLOCK_SIZE {
                return self.device.write_all(bytes);
            }
        }
        self.output.try_reserve(bytes.len())?;
        self.output.extend_from_slice(bytes);
        Ok(())
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        match self.foreign() {
            Some(file) => file.flush(),
            None => self.drain(),
        }
    }

    /// Writes out our own buffer.
    fn drain(&mut self) -> io::Result<()> {
        if self.output.is_empty() {
            return Ok(());
        }
        let outcome = self.device.write_all(&self.output);
        self.output.clear();
        outcome
    }

    pub(super) fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.drain()?;
        let position = self.device.seek(target, self.unread().len())?;
        self.consumed = self.input.len();
        Ok(position)
    }

    /// Releases the device. For a process, waits for it and gives its status.
    pub(super) fn close(&mut self) -> io::Result<Option<ExitStatus>> {
        let flushed = self.drain();
        (self.input, self.consumed, self.output) = (Vec::new(), 0, Vec::new());
        match std::mem::replace(&mut self.device, Device::Closed) {
            Device::Process(mut child) => {
                // A process that is still writing ends only when its pipe closes.
                child.stdout = None;
                child.wait().map(Some)
            }
            _ => flushed.map(|()| None),
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.close();
    }
}
