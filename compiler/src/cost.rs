//! The compiler's memory, as it is counted against a host's limit.
//!
//! Each token pays in advance for the most that the parser makes of one, and the rest is paid for as
//! it is made. The spare room of a list is counted only in part, since it is never touched.

use crate::Options;
use crate::error::Fault;
use crate::lexer::Kind;
use perilune_bytecode::{Constant, Function};

/// A string may be decoded and kept, or quoted by an error.
pub const SOURCE_BYTE: usize = 5;
/// A name or constant that is new to the chunk.
pub const LITERAL: usize = 112;
/// An instruction of the IR, which only one function has at a time, and its part of every pass.
pub const LOWERED: usize = 80;
/// An upvalue of one function, without its name.
pub const CAPTURE: usize = 64;
/// A field in one function's description of a record, without its name.
pub const DECLARED_FIELD: usize = 64;
/// The variable that holds the record of one field while it is checked.
pub const CHECKED_FIELD: usize = 32;
/// A stored instruction, with its line.
const INSTRUCTION: usize = 32;
/// A constant or a variable's name, without its bytes.
const TEXT: usize = 48;
/// How many tokens, upvalues or instructions are paid for at once.
pub const BATCH: usize = 128;

/// A token, and its part of the tree.
pub fn of_token(kind: Kind) -> usize {
    match kind {
        // It has hidden variables.
        Kind::For => 512,
        Kind::Function => 384,
        Kind::Name | Kind::String => 112,
        _ => 80,
    }
}

/// A finished function, which has its own copies of names and strings.
pub fn of_function(function: &Function) -> usize {
    let constants = function.constants.iter().map(|constant| match constant {
        Constant::Str(text) => text.len(),
        _ => 0,
    });
    let upvalues = function.debug.upvalue_names.iter().map(|name| name.len());
    let locals = function.debug.locals.iter().map(|local| local.name.len());
    let texts = constants
        .chain(upvalues)
        .chain(locals)
        .map(|length| length + TEXT);
    texts.sum::<usize>() + function.code.len() * INSTRUCTION
}

impl Options<'_> {
    /// Asks for `bytes` more. After one refusal every request fails, also one for nothing.
    pub(crate) fn afford(&self, bytes: usize) -> Result<(), Box<Fault>> {
        match self.lender.is_none_or(|lend| lend(bytes)) {
            true => Ok(()),
            false => Err(Fault::on_line("not enough memory", 1)),
        }
    }
}
