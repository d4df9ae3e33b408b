//! Compiled files: a header that identifies and guards the module, then the module.

use crate::number::NUMBER_BITS;
use crate::wire::{Reader, Wire};
use crate::{Module, Verified, VerifyError};

/// The first bytes of a compiled chunk. No Lua source starts with the first.
pub const MAGIC: &[u8] = b"\x1bPeri";
/// The version that is written, and the newest that is read.
pub const VERSION: u8 = 1;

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
    #[error("chunk is in format version {0}, newer than this release's {VERSION}")]
    NewerVersion(u8),
    #[error(
        "chunk has {0}-bit numbers, and this build has {NUMBER_BITS}-bit numbers; compile its source again"
    )]
    NumberWidth(u8),
    #[error("invalid bytecode: {0}")]
    Invalid(#[from] VerifyError),
}

pub fn encode(module: &Module) -> Vec<u8> {
    let mut body = Vec::new();
    module.write(&mut body);
    let length = (body.len() as u64).to_le_bytes();
    let checksum = crc32fast::hash(&body).to_le_bytes();
    [MAGIC, &[VERSION, NUMBER_BITS], &length, &checksum, &body].concat()
}

pub fn decode(bytes: &[u8]) -> Result<Verified, FormatError> {
    let mut input = Reader(after_magic(bytes)?);
    match input.array().ok_or(FormatError::Truncated)? {
        [0, _] => return Err(FormatError::Corrupt),
        [version, _] if version > VERSION => return Err(FormatError::NewerVersion(version)),
        [_, bits] if bits != NUMBER_BITS => return Err(FormatError::NumberWidth(bits)),
        _ => {}
    }
    let length = u64::from_le_bytes(input.array().ok_or(FormatError::Truncated)?);
    let checksum = u32::from_le_bytes(input.array().ok_or(FormatError::Truncated)?);
    if (input.0.len() as u64) < length {
        return Err(FormatError::Truncated);
    }
    if input.0.len() as u64 > length || crc32fast::hash(input.0) != checksum {
        return Err(FormatError::Corrupt);
    }
    let module = Module::read(&mut input).filter(|_| input.0.is_empty());
    Ok(module.ok_or(FormatError::Corrupt)?.verify()?)
}

fn after_magic(bytes: &[u8]) -> Result<&[u8], FormatError> {
    bytes.strip_prefix(MAGIC).ok_or_else(|| match bytes {
        [0x1b, b'L', b'u', b'a', ..] => FormatError::PucLua,
        [0x1b, b'L', b'J', ..] => FormatError::LuaJit,
        _ if MAGIC.starts_with(bytes) => FormatError::Truncated,
        _ => FormatError::NotBytecode,
    })
}
