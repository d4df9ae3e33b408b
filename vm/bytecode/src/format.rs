//! Compiled files: a header that identifies and guards the body, then the body.

use crate::number::NUMBER_BITS;
use crate::wire::{Reader, Wire, Writer};
use crate::{Module, Verified, VerifyError};

/// The first bytes of a compiled file. No Lua source starts with the first.
pub const MAGIC: &[u8] = b"\x1bPeri";
/// The newest version that is read. A file is written in the oldest that has all that it uses.
pub const VERSION: u8 = 2;
/// How many instructions format 1 has.
pub const FORMAT_1_OPCODES: u8 = 49;
/// How many kinds of type format 1 has.
pub const FORMAT_1_KINDS: u8 = 21;
/// The magic number, version, width of numbers, length and checksum.
pub const HEADER_BYTES: usize = MAGIC.len() + 14;

/// What a file holds, as the first byte of its body says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Kind {
    #[error("a single chunk")]
    Chunk = 1,
    #[error("a bundle")]
    Bundle,
    #[error("a debug file")]
    DebugFile,
}

impl Kind {
    /// What a file claims to be. Nothing else is checked.
    pub fn of(file: &[u8]) -> Option<Kind> {
        let code = *file.get(HEADER_BYTES).filter(|_| file.starts_with(MAGIC))?;
        let kinds = [Kind::Chunk, Kind::Bundle, Kind::DebugFile];
        kinds.into_iter().find(|&kind| kind as u8 == code)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("truncated chunk")]
    Truncated,
    #[error("corrupt chunk")]
    Corrupt,
    #[error("not a Perilune chunk")]
    NotBytecode,
    #[error("chunk was compiled by PUC Lua; use its source instead")]
    PucLua,
    #[error("chunk was compiled by LuaJIT; use its source instead")]
    LuaJit,
    #[error("chunk was compiled by Luau; use its source instead")]
    Luau,
    #[error("chunk is in format version {0}, newer than this release's {VERSION}")]
    NewerVersion(u8),
    #[error(
        "chunk has {0}-bit numbers, and this build has {NUMBER_BITS}-bit numbers; compile its source again"
    )]
    NumberWidth(u8),
    #[error("this is {found}, not {wanted}")]
    WrongKind { found: Kind, wanted: Kind },
    #[error("invalid bytecode: {0}")]
    Invalid(#[from] VerifyError),
}

/// Whether `bytes` are compiled code, ours or another's. No source that compiles is.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.first() == MAGIC.first() || is_luau(bytes) || has_damaged_magic(bytes)
}

/// Luau has no magic number. It starts with its version, and from 4 on with that of its types.
fn is_luau(bytes: &[u8]) -> bool {
    match bytes {
        [3, rest @ ..] => rest.contains(&0),
        [first, 1..=8, ..] => (4..MAGIC[0]).contains(first),
        _ => false,
    }
}

/// Whether one byte of the magic number is wrong, and the version follows it.
fn has_damaged_magic(bytes: &[u8]) -> bool {
    let pairs = bytes.iter().zip(MAGIC);
    pairs.filter(|(byte, wanted)| byte != wanted).count() == 1
        && matches!(
            bytes.get(MAGIC.len()..),
            Some([1..=VERSION, NUMBER_BITS, ..])
        )
}

pub fn encode(module: &Module) -> Vec<u8> {
    write(Kind::Chunk, |out| module.write(out))
}

pub fn decode(bytes: &[u8]) -> Result<Verified, FormatError> {
    Ok(read(bytes, Kind::Chunk, Module::read)?.verify()?)
}

/// The file of format 1 whose body is `body`, whatever that holds.
pub fn seal(body: &[u8]) -> Vec<u8> {
    seal_as(1, body)
}

fn seal_as(version: u8, body: &[u8]) -> Vec<u8> {
    let length = (body.len() as u64).to_le_bytes();
    let checksum = crc32fast::hash(body).to_le_bytes();
    [MAGIC, &[version, NUMBER_BITS], &length, &checksum, body].concat()
}

pub(crate) fn write(kind: Kind, contents: impl FnOnce(&mut Writer)) -> Vec<u8> {
    let mut body = Writer::default();
    body.push(kind as u8);
    contents(&mut body);
    // The count of notes, in which later releases can add what this one may ignore.
    body.push(0);
    seal_as(version_for(body.needs_format_2), &body.bytes)
}

fn version_for(needs_format_2: bool) -> u8 {
    1 + u8::from(needs_format_2)
}

pub(crate) fn read<'b, T>(
    bytes: &'b [u8],
    wanted: Kind,
    contents: impl FnOnce(&mut Reader<'b>) -> Option<T>,
) -> Result<T, FormatError> {
    let mut input = Reader::new(body(bytes, wanted)?);
    let found = Kind::of(bytes).ok_or(FormatError::Corrupt)?;
    if found != wanted {
        return Err(FormatError::WrongKind { found, wanted });
    }
    let value = input.byte().and_then(|_| contents(&mut input));
    let value = value.ok_or(FormatError::Corrupt)?;
    let notes = input.list(2, |note| note.blob().and(note.blob()).map(drop));
    match (notes, input.rest) {
        // The checksum does not cover the version.
        (Some(_), []) if bytes[MAGIC.len()] == version_for(input.needs_format_2) => Ok(value),
        _ => Err(FormatError::Corrupt),
    }
}

fn body(bytes: &[u8], wanted: Kind) -> Result<&[u8], FormatError> {
    let mut input = Reader::new(after_magic(bytes)?);
    let [version, bits] = input.array().ok_or(FormatError::Truncated)?;
    if version > VERSION {
        return Err(FormatError::NewerVersion(version));
    } else if version == 0 || !matches!(bits, 32 | 64) {
        return Err(FormatError::Corrupt);
    } else if bits != NUMBER_BITS && wanted != Kind::DebugFile {
        return Err(FormatError::NumberWidth(bits));
    }
    let length = u64::from_le_bytes(input.array().ok_or(FormatError::Truncated)?);
    let checksum = u32::from_le_bytes(input.array().ok_or(FormatError::Truncated)?);
    let (body, present) = (input.rest, input.rest.len() as u64);
    // A body that has its checksum is whole, and then it is the length that is damaged.
    match crc32fast::hash(body) == checksum {
        true if present == length => Ok(body),
        false if present < length => Err(FormatError::Truncated),
        _ => Err(FormatError::Corrupt),
    }
}

fn after_magic(bytes: &[u8]) -> Result<&[u8], FormatError> {
    bytes.strip_prefix(MAGIC).ok_or_else(|| match bytes {
        [0x1b, b'L', b'u', b'a', ..] => FormatError::PucLua,
        [0x1b, b'L', b'J', ..] => FormatError::LuaJit,
        _ if MAGIC.starts_with(bytes) => FormatError::Truncated,
        _ if has_damaged_magic(bytes) => FormatError::Corrupt,
        _ if is_luau(bytes) => FormatError::Luau,
        _ => FormatError::NotBytecode,
    })
}
