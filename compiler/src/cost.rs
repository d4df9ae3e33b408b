//! The compiler's memory, as it is counted against a host's limit.
//!
//! Each token pays in advance for the most that the parser makes of one, and the rest is paid for as
//! it is made. The spare room of a list is counted only in part, since it is never touched.

use crate::Options;
use crate::error::Fault;
use crate::ir::VarData;
use crate::lexer::Kind;
use perilune_bytecode::{Constant, Function, Lender};
use std::cell::Cell;

/// These are numbers and not sizes, since hosts turn them into steps, which are alike on every platform.
const FUNCTION: usize = 512;
pub const TEMPORARY: usize = 24;
const _: () =
    assert!(2 * size_of::<Function>() <= FUNCTION && 2 * size_of::<VarData>() <= TEMPORARY);

/// One token at a time may be decoded, or quoted by an error.
pub const LONGEST_TOKEN_BYTE: usize = 5;
/// A token up to this length is not worth counting so.
pub const SHORT_TOKEN: usize = 256;
/// A token in the checker's list, and what the checker notes of it.
pub const CHECKED_TOKEN: usize = 256;
/// An error that the checker keeps, without its text.
pub const FAULT: usize = 512;
/// A name or constant that is new to the chunk, without its bytes.
pub const LITERAL: usize = 88;
/// An instruction that the direct route keeps.
pub const DIRECT: usize = 52;
/// A byte of packed data, which is copied once.
pub const DATA_BYTE: usize = 2;
/// A shape of the direct route, and one of its names.
pub const SHAPE: usize = 128;
pub const SHAPE_NAME: usize = 12;
/// A record or field that is taken from another file, or kept for one, without its name.
pub const DECLARATION: usize = 256;
/// An instruction of the IR, which only one function has at a time, and its part of every pass.
pub const LOWERED: usize = 80;
/// An upvalue of one function, without its name.
pub const CAPTURE: usize = 64;
/// A field in one function's description of a record, without its name.
pub const DECLARED_FIELD: usize = 64;
/// The variable that holds the record of one field while it is checked.
pub const CHECKED_FIELD: usize = 32;
/// A stored instruction, with its line and what the verifier notes of it.
pub const INSTRUCTION: usize = 36;
/// A constant or a variable's name, without its bytes.
const TEXT: usize = 48;
/// How many upvalues or instructions are paid for at once.
pub const BATCH: usize = 128;
/// How much may be in use before it is asked for.
const CREDIT: usize = 8 << 10;

/// A token, and its part of the tree.
pub fn of_token(kind: Kind) -> usize {
    match kind {
        // It has hidden variables.
        Kind::For => 512,
        Kind::Function => 384,
        Kind::Name | Kind::String => 112,
        _ => 72,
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
    texts.sum::<usize>() + FUNCTION
}

fn ask(lender: Option<Lender>, bytes: usize) -> Result<(), Box<Fault>> {
    match lender.is_none_or(|lend| lend(bytes)) {
        true => Ok(()),
        false => Err(Fault::on_line("not enough memory", 1)),
    }
}

impl Options<'_> {
    /// Asks for `bytes` more. After one refusal every request fails, also one for nothing.
    pub(crate) fn afford(&self, bytes: usize) -> Result<(), Box<Fault>> {
        ask(self.lender, bytes)
    }
}

/// Small costs, which are asked for together.
pub struct Tab<'o> {
    lender: Option<Lender<'o>>,
    owed: usize,
}

impl<'o> Tab<'o> {
    pub fn new(lender: Option<Lender<'o>>) -> Self {
        Self { lender, owed: 0 }
    }

    /// After one refusal this always fails.
    #[inline]
    pub fn owe(&mut self, bytes: usize) -> Result<(), Box<Fault>> {
        self.owed = self.owed.saturating_add(bytes);
        if self.owed < CREDIT {
            Ok(())
        } else {
            self.settle()
        }
    }

    #[inline(never)]
    pub fn settle(&mut self) -> Result<(), Box<Fault>> {
        ask(self.lender, self.owed).inspect(|()| self.owed = 0)
    }
}

/// Lends what the system has. Most of Rust's collections abort the process when it refuses them, so
/// this first allocates, and frees untouched, all that the compiler may hold before it next does so.
#[derive(Default)]
pub struct SystemLender {
    asked: Cell<usize>,
    /// How much may be asked for on the strength of the last trial.
    assured: Cell<usize>,
    has_refused: Cell<bool>,
}

impl SystemLender {
    pub fn lend(&self, bytes: usize) -> bool {
        let asked = self.asked.get().saturating_add(bytes);
        self.asked.set(asked);
        if asked >= self.assured.get() && !self.has_refused() {
            let assured = asked.saturating_add(asked / 8 + 2 * CREDIT);
            // Lists have room to spare, which is asked for only in part.
            let most = assured.saturating_add(assured / 2 + 2 * CREDIT);
            let mut trial = Vec::<u8>::new();
            self.has_refused.set(trial.try_reserve_exact(most).is_err());
            std::hint::black_box(&mut trial);
            self.assured.set(assured);
        }
        !self.has_refused()
    }

    pub fn has_refused(&self) -> bool {
        self.has_refused.get()
    }
}
