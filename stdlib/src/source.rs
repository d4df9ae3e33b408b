//! Reading a chunk from outside the VM. One that is too large is refused before it is read if its
//! size is known, and else as soon as it passes the limit.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};

use perilune_bytecode::MAX_CHUNK;

use crate::{load, system};

const BLOCK_SIZE: usize = 64 << 10;

pub(crate) fn too_large() -> io::Error {
    let message = format!("chunk is too large (limit is {MAX_CHUNK} bytes)");
    io::Error::new(io::ErrorKind::FileTooLarge, message)
}

/// How many bytes are left in `file`. Those of a pipe or a device count as none.
pub(crate) fn admit(mut file: &File) -> io::Result<usize> {
    if !system::is_ordinary(file) {
        return Ok(0);
    }
    let left = file
        .metadata()?
        .len()
        .saturating_sub(file.stream_position()?);
    let left = usize::try_from(left).ok().filter(|&left| left <= MAX_CHUNK);
    left.ok_or_else(too_large)
}

/// Standard input that the system cannot show as a file is like a pipe.
pub(crate) fn admit_input() -> io::Result<usize> {
    system::duplicate_input().map_or(Ok(0), |file| admit(&file))
}

/// The rest of `file`.
pub fn from_file(file: File) -> io::Result<Vec<u8>> {
    let expected = admit(&file)?;
    whole(&mut BufReader::with_capacity(BLOCK_SIZE, file), expected)
}

/// Like [`from_file`], for a reader of standard input.
pub fn from_input(input: &mut dyn BufRead) -> io::Result<Vec<u8>> {
    whole(input, admit_input()?)
}

/// The next line with its break, which is empty at the end of input.
pub fn line(input: &mut dyn BufRead) -> io::Result<Vec<u8>> {
    gather(input, Vec::new(), Some(b'\n'), MAX_CHUNK)
}

/// [`load::strip_file_prefix`], with no copy.
pub fn without_prefix(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.drain(..bytes.len() - load::strip_file_prefix(&bytes).len());
    bytes
}

fn whole(reader: &mut dyn BufRead, expected: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(expected)?;
    gather(reader, bytes, None, MAX_CHUNK)
}

/// Appends the bytes up to and with `last`, or all. It never takes room for more than `limit`.
fn gather(
    reader: &mut dyn BufRead,
    mut bytes: Vec<u8>,
    last: Option<u8>,
    limit: usize,
) -> io::Result<Vec<u8>> {
    loop {
        let ready = match reader.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            ready => ready?,
        };
        let end = last.and_then(|last| memchr::memchr(last, ready));
        let count = end.map_or(ready.len(), |end| end + 1);
        let room = limit - bytes.len();
        if count > room {
            return Err(too_large());
        } else if count > bytes.capacity() - bytes.len() {
            bytes.try_reserve_exact(bytes.len().clamp(count, room))?;
        }
        bytes.extend_from_slice(&ready[..count]);
        reader.consume(count);
        if count == 0 || end.is_some() {
            return Ok(bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufReader, ErrorKind, Read, repeat};

    use super::gather;

    #[test]
    fn reading_stops_at_the_limit() {
        let read = |length, last| {
            let mut reader = BufReader::with_capacity(7, repeat(b'x').take(length));
            let bytes = gather(&mut reader, Vec::new(), last, 100);
            bytes
                .map(|bytes| (bytes.len(), bytes.capacity()))
                .map_err(|error| error.kind())
        };
        assert_eq!(read(100, None), Ok((100, 100)));
        assert_eq!(read(101, None), Err(ErrorKind::FileTooLarge));
        assert_eq!(read(u64::MAX, Some(b'\n')), Err(ErrorKind::FileTooLarge));
        assert_eq!(read(u64::MAX, Some(b'x')), Ok((1, 1)));
    }
}
