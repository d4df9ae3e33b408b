//! A device with buffers, which behaves like a C stream.
//!
//! - Reads and writes may be mixed freely: each first settles what the other has buffered.
//! - The end of input is not remembered: a later read sees what another handle has appended.
//! - Output that the device refuses is dropped, so that one failure is reported once.

use std::io::{self, BufRead, Read, SeekFrom};
use std::ops::Range;
use std::process::ExitStatus;

use perilune_vm::Scope;

use super::device::Device;
use super::file::Failure;
use super::foreign::ForeignFile;
use super::text::{self, Translation};
use crate::system::Errno;

const BLOCK_SIZE: usize = 16 * 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    Both,
}

/// When written bytes reach the device, at the latest.
#[derive(Clone, Copy, PartialEq)]
pub enum Buffering {
    /// As the call that writes them ends.
    None,
    Line,
    Full,
}

/// What a reader is sure to use. No more is fetched from a file that is unbuffered or foreign.
#[derive(Clone, Copy)]
pub(super) enum Need {
    Bytes(usize),
    Line,
}

/// The script that waits for a write, and that an interrupt frees from it.
pub(crate) type Waiter<'a, 's> = Option<&'a Scope<'s>>;

pub(crate) struct Stream {
    device: Device,
    access: Access,
    /// `None` leaves it to the device, which gets the output of each call.
    buffering: Option<Buffering>,
    translation: Translation,
    /// As it came from the device, so that positions are exact in text too.
    input: Vec<u8>,
    /// The part of `input` that readers get next. All before it has been used.
    ready: Range<usize>,
    output: Vec<u8>,
    device_needs_flush: bool,
}

impl Stream {
    pub(crate) fn new(device: Device, access: Access) -> Self {
        let is_hosts = matches!(device, Device::SharedOutput | Device::Host(_));
        Self {
            device,
            access,
            buffering: (!is_hosts).then_some(Buffering::Full),
            translation: Translation::default(),
            input: Vec::new(),
            ready: 0..0,
            output: Vec::new(),
            device_needs_flush: false,
        }
    }

    pub(crate) fn with_buffering(mut self, buffering: Buffering) -> Self {
        self.buffering = Some(buffering);
        self
    }

    pub(crate) fn with_translation(mut self, translation: Translation) -> Self {
        self.translation = translation;
        self
    }

    pub(crate) fn device(&self) -> &Device {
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
    /// `replace` is also told whether the file is in text mode.
    pub(super) fn replace_device(&mut self, replace: impl FnOnce(Device, Access, bool) -> Device) {
        let _ = self.flush(None);
        self.unread_ahead();
        let old = std::mem::replace(&mut self.device, Device::Closed);
        self.device = replace(old, self.access, self.translation.is_text());
        // C does that for its own files.
        self.translation = Translation::default();
    }

    /// Returns to a foreign file what was fetched and not used. What it has no room for stays for our next read.
    #[inline]
    pub(super) fn give_back(&mut self) {
        if let Device::Foreign(file) = &mut self.device {
            self.input.drain(..self.ready.start);
            while self.input.pop_if(|byte| file.unread(*byte)).is_some() {}
            self.ready = 0..self.input.len();
        }
    }

    /// Returns to the device what was read ahead. If that cannot seek, it stays for our next read.
    pub(super) fn unread_ahead(&mut self) {
        let ahead = self.read_ahead();
        if ahead > 0 && self.device.seek(SeekFrom::Current(0), ahead).is_ok() {
            self.drop_input();
        }
    }

    /// How many bytes the device is ahead of the readers.
    fn read_ahead(&self) -> usize {
        let (used, rest) = self.input.split_at(self.ready.start);
        let has_skipped_return =
            self.translation.is_text() && used.ends_with(b"\r") && rest.starts_with(b"\n");
        rest.len() + usize::from(has_skipped_return)
    }

    fn drop_input(&mut self) {
        self.input.clear();
        self.ready = 0..0;
    }

    pub(super) fn is_writable(&self) -> bool {
        self.access != Access::Read
    }

    pub(super) fn set_buffering(
        &mut self,
        cx: &Scope,
        buffering: Buffering,
    ) -> Result<(), Failure> {
        if let Some(file) = self.foreign() {
            return Ok(file.set_buffering(buffering)?);
        }
        self.buffering = Some(buffering);
        self.unread_ahead();
        self.flush(Some(cx))
    }

    /// The input that has been fetched and not yet used.
    pub(super) fn unread(&self) -> &[u8] {
        &self.input[self.ready.clone()]
    }

    /// Fetches the next block, once the last is used up and all output is flushed. It is empty at
    /// the end of input.
    pub(super) fn refill(&mut self, need: Need) -> io::Result<()> {
        if self.access == Access::Write {
            return Err(Errno::BadDescriptor.into());
        }
        if self.translation.is_text() {
            return self.refill_text(need);
        }
        let outcome = self.fetch(need);
        self.ready = 0..self.input.len();
        outcome
    }

    fn refill_text(&mut self, need: Need) -> io::Result<()> {
        loop {
            let start = self.ready.start;
            if let Some(run) = text::next_run(&self.input[start..]) {
                self.ready = start + run.start..start + run.end;
                return Ok(());
            }
            let held_return = self.input.get(start).copied();
            let outcome = self.fetch(need);
            let is_at_end = self.input.is_empty();
            self.input.splice(..0, held_return);
            outcome?;
            if is_at_end {
                self.ready = 0..self.input.len();
                return Ok(());
            }
        }
    }

    /// Replaces all input by the next block.
    fn fetch(&mut self, need: Need) -> io::Result<()> {
        self.drop_input();
        if let Device::Foreign(file) = &mut self.device {
            self.input.try_reserve(BLOCK_SIZE)?;
            return match need {
                Need::Bytes(count) => file.fetch(&mut self.input, count.min(BLOCK_SIZE), None),
                Need::Line => file.fetch(&mut self.input, BLOCK_SIZE, Some(b'\n')),
            };
        }
        let limit = match (self.buffering, need) {
            (Some(Buffering::None), Need::Bytes(count)) => count.min(BLOCK_SIZE),
            (Some(Buffering::None), Need::Line) => 1,
            _ => BLOCK_SIZE,
        };
        self.device.read_block(&mut self.input, limit)
    }

    /// The writes of one call are followed by [`Stream::end_call`] or [`Stream::flush`].
    pub(super) fn write(&mut self, cx: &Scope, bytes: &[u8]) -> Result<(), Failure> {
        if !self.is_writable() && !bytes.is_empty() {
            return Err(io::Error::from(Errno::BadDescriptor).into());
        }
        if let Some(file) = self.foreign() {
            return Ok(file.write_all(bytes)?);
        }
        self.unread_ahead();
        if !self.translation.changes_output() {
            return self.write_as_is(cx, bytes);
        }
        bytes.chunks(BLOCK_SIZE).try_for_each(|block| {
            let block = self.translation.output(block);
            self.write_as_is(cx, &block)
        })
    }

    fn write_as_is(&mut self, cx: &Scope, bytes: &[u8]) -> Result<(), Failure> {
        if self.buffering == Some(Buffering::Line)
            && let Some(end) = memchr::memrchr(b'\n', bytes)
        {
            self.append(cx, &bytes[..=end])?;
            self.flush(Some(cx))?;
            return self.append(cx, &bytes[end + 1..]);
        }
        self.append(cx, bytes)
    }

    fn append(&mut self, cx: &Scope, bytes: &[u8]) -> Result<(), Failure> {
        if bytes.len() > BLOCK_SIZE - self.output.len() {
            self.drain(Some(cx))?;
            if bytes.len() > BLOCK_SIZE {
                self.device_needs_flush = true;
                return send(&mut self.device, bytes, Some(cx));
            }
        }
        let reserved = self.output.try_reserve(bytes.len());
        reserved.map_err(io::Error::from)?;
        self.output.extend_from_slice(bytes);
        Ok(())
    }

    pub(super) fn end_call(&mut self, waiter: Waiter) -> Result<(), Failure> {
        match self.buffering {
            _ if self.output.is_empty() && !self.device_needs_flush => Ok(()),
            None => self.drain(waiter),
            Some(Buffering::None) => self.flush(waiter),
            Some(Buffering::Line | Buffering::Full) => Ok(()),
        }
    }

    /// Sends all output to the system.
    pub(crate) fn flush(&mut self, waiter: Waiter) -> Result<(), Failure> {
        match self.foreign() {
            Some(file) => Ok(file.flush()?),
            None => self.flush_own(waiter),
        }
    }

    /// Like [`Stream::flush`], but C looks after a foreign file.
    pub(super) fn flush_own(&mut self, waiter: Waiter) -> Result<(), Failure> {
        self.drain(waiter)?;
        if std::mem::take(&mut self.device_needs_flush) {
            self.device.flush()?;
        }
        Ok(())
    }

    /// Writes out our own buffer.
    fn drain(&mut self, waiter: Waiter) -> Result<(), Failure> {
        if self.output.is_empty() {
            return Ok(());
        }
        self.device_needs_flush = true;
        let outcome = send(&mut self.device, &self.output, waiter);
        self.output.clear();
        outcome
    }

    pub(super) fn seek(&mut self, cx: &Scope, target: SeekFrom) -> Result<u64, Failure> {
        self.flush_own(Some(cx))?;
        let position = self.device.seek(target, self.read_ahead())?;
        self.drop_input();
        Ok(position)
    }

    /// Releases the device. For a process, waits for it and gives its status.
    pub(super) fn close(&mut self, waiter: Waiter) -> Result<Option<ExitStatus>, Failure> {
        let flushed = self.flush_own(waiter);
        if let Device::Input = self.device {
            self.unread_ahead();
        }
        (self.input, self.ready, self.output) = (Vec::new(), 0..0, Vec::new());
        let Device::Process(mut child) = std::mem::replace(&mut self.device, Device::Closed) else {
            return flushed.map(|()| None);
        };
        // A process that is still writing ends only when its pipe closes.
        child.stdout = None;
        let status = child.wait()?;
        flushed.map(|()| Some(status))
    }
}

/// Writes each byte once, however often a signal cuts the writing short.
fn send(device: &mut Device, mut bytes: &[u8], waiter: Waiter) -> Result<(), Failure> {
    loop {
        match device.write(bytes) {
            Ok(count) if count == bytes.len() => return Ok(()),
            Ok(0) => return Err(io::Error::from(io::ErrorKind::WriteZero).into()),
            Ok(count) => bytes = &bytes[count..],
            Err(Failure::System(error)) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(failure) => return Err(failure),
        }
        // The signal may have asked the script to stop.
        waiter.map_or(Ok(()), |cx| cx.charge(0))?;
    }
}

/// For readers that are no scripts, of a stream that cannot be written.
impl BufRead for Stream {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread().is_empty() {
            self.refill(Need::Line)?;
        }
        Ok(self.unread())
    }

    fn consume(&mut self, count: usize) {
        self.ready.start += count;
    }
}

impl Read for Stream {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(bytes)?;
        self.consume(count);
        Ok(count)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.close(None);
    }
}
