//! The direct route, for bulk data: straight from the lexer to instructions or packed bytes.
//!
//! It knows literals, constructors, variables, indexing, calls and single assignments. At anything
//! else, or at any error, it gives up, and the parser reads the same text and has the last word. What
//! it has done to the resolver by then, the parser would do too.

mod code;
mod pack;

use crate::ir::{Inst, Shapes, Top};
use crate::lexer::{Kind, Lexer, Token};
use crate::limits::MAX_NESTING;
use crate::literal::{Literal, Literals};
use crate::resolve::Resolver;
use crate::stack::StackFloor;
use crate::{Options, cost};
use bumpalo::Bump;
use perilune_bytecode::{MAX_SHAPE_NAMES, Shape};

/// What the direct route has made for one function.
#[derive(Default)]
pub struct Prepared {
    /// A variable here is a temporary by its height above the run's base, or else a [`local`].
    pub insts: Vec<Inst>,
    /// They come first among the function's shapes.
    pub shapes: Shapes,
    pub data: Vec<u8>,
    /// How many instructions, and bytes of data, have been paid for.
    paid: (usize, usize),
}

/// Some of a function's prepared instructions, which have no jumps.
#[derive(Clone, Copy)]
pub struct Run {
    pub start: u32,
    pub end: u32,
    /// How many registers they need. A constructor leaves its table in the first.
    pub height: u16,
}

pub use code::local;

/// Where constructors start that are known to hold something unsuitable, the first one last. With
/// these no text is read more than a few times, however deep that something lies.
#[derive(Default)]
pub struct Hopeless {
    for_code: Vec<usize>,
    for_packing: Vec<usize>,
}

fn is_listed(starts: &mut Vec<usize>, start: usize) -> bool {
    while starts.pop_if(|first| *first < start).is_some() {}
    starts.last() == Some(&start)
}

impl Hopeless {
    pub fn has(&mut self, start: usize) -> bool {
        is_listed(&mut self.for_code, start)
    }
}

pub struct Reader<'r, 'o, 'a> {
    pub lexer: &'r mut Lexer<'o, 'a>,
    pub arena: &'a Bump,
    pub literals: &'r mut Literals<'a>,
    pub resolver: &'r mut Resolver,
    pub options: &'r Options<'o>,
    pub prepared: &'r mut Prepared,
    pub hopeless: &'r mut Hopeless,
    /// The names of the constructors that are open, outermost first.
    pub names: &'r mut Vec<Literal>,
    pub environment: Literal,
    pub floor: StackFloor,
    pub depth: u32,
    pub progress: Progress,
}

/// How far a reader has got.
#[derive(Clone, Copy)]
pub struct Progress {
    /// The last token that was taken, without its value.
    pub last: Token,
    /// That of the lexer's current token, which is still to be taken.
    kind: Kind,
    /// How many temporaries are in use, and the most so far.
    top: u32,
    height: u32,
}

impl Progress {
    pub fn after(last: Token) -> Self {
        Self {
            last,
            kind: Kind::Invalid,
            top: 0,
            height: 0,
        }
    }

    fn as_top(&self) -> Top {
        self.top.checked_sub(1).map(code::temporary).into()
    }
}

/// A run, its last token, and the index of the token after that.
pub type Read = (Run, Token, usize);

impl Reader<'_, '_, '_> {
    /// As many statements as it can read, if any.
    pub fn statements(&mut self) -> Option<Read> {
        let start = self.prepared.insts.len();
        self.progress.kind = self.lexer.scan().ok()?;
        let mut read = None;
        while self.progress.kind == Kind::Name && self.attempt(Self::statement).is_some() {
            while self.accept(Kind::Semicolon) {}
            read = Some(self.read_since(start));
        }
        read
    }

    /// A constructor with the shape of its table, unless its text has fewer than `least` bytes. Then
    /// the error is where it ends.
    pub fn constructor(&mut self, least: usize) -> Result<(Read, Shape), Option<usize>> {
        let start = self.prepared.insts.len();
        self.progress.kind = self.lexer.scan().map_err(|_| None)?;
        let (first, mut end) = (self.lexer.start, None);
        let shape = self.attempt(|reader| {
            let shape = reader.table()?;
            end = Some(reader.progress.last.span().end);
            (end? - first >= least).then_some(shape)
        });
        Ok((self.read_since(start), shape.ok_or(end)?))
    }

    fn read_since(&self, start: usize) -> Read {
        let run = Run {
            start: start as u32,
            end: self.prepared.insts.len() as u32,
            height: self.progress.height as u16,
        };
        (run, self.progress.last, self.lexer.count - 1)
    }

    /// Keeps nothing that it has prepared unless `read` succeeds.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let (insts, data) = (self.prepared.insts.len(), self.prepared.data.len());
        let (names, shapes, depth) = (self.names.len(), self.prepared.shapes.len(), self.depth);
        let result = read(self);
        if result.is_none() {
            self.prepared.insts.truncate(insts);
            self.prepared.data.truncate(data);
            self.prepared.shapes.truncate(shapes);
            self.names.truncate(names);
            self.depth = depth;
        }
        result
    }

    /// Takes the current token. No rule takes one that the lexer finds at fault.
    #[inline]
    fn advance(&mut self) {
        self.progress.last = self.lexer.current(self.progress.kind, Literal::NIL);
        self.progress.kind = self.lexer.scan().unwrap_or(Kind::Invalid);
    }

    #[inline]
    fn accept(&mut self, kind: Kind) -> bool {
        let found = self.progress.kind == kind;
        if found {
            self.advance();
        }
        found
    }

    #[inline]
    fn expect(&mut self, kind: Kind) -> Option<()> {
        self.accept(kind).then_some(())
    }

    /// Takes a name, string or number.
    #[inline]
    fn literal(&mut self) -> Option<Literal> {
        let literal = self
            .lexer
            .literal(self.progress.kind, self.arena, self.literals);
        self.advance();
        literal.ok()
    }

    /// Passes what follows a field, and tells whether the constructor goes on.
    #[inline]
    fn separator(&mut self) -> Option<bool> {
        let is_separated = self.accept(Kind::Comma) || self.accept(Kind::Semicolon);
        let goes_on = self.progress.kind != Kind::CloseBrace;
        (is_separated || !goes_on).then_some(goes_on)
    }

    /// Adds a level of nesting, which the caller takes off again. It stops well short of the parser's
    /// limit and that of packed data, so it need not count just as they do.
    #[inline]
    fn descend(&mut self) -> Option<()> {
        self.depth += 1;
        (self.depth < MAX_NESTING / 2 && !self.floor.is_reached()).then_some(())
    }

    /// The slot of `name` in the constructor whose names start at `first`, if its shape has room.
    #[inline]
    fn slot(&mut self, first: usize, name: Literal) -> Option<u16> {
        let names = &self.names[first..];
        let slot = names.iter().position(|&other| other == name);
        let slot = slot.unwrap_or(names.len());
        if slot == MAX_SHAPE_NAMES {
            return None;
        } else if slot == names.len() {
            self.names.push(name);
        }
        Some(slot as u16)
    }

    /// Ends the constructor whose names start at `first`.
    fn shape(&mut self, first: usize) -> Option<Shape> {
        let (names, known) = (&self.names[first..], self.prepared.shapes.len());
        let shape = self.prepared.shapes.add(names);
        if shape.0 as usize == known {
            let bytes = cost::SHAPE + names.len() * cost::SHAPE_NAME;
            self.lexer.tab.owe(bytes).ok()?;
        }
        self.names.truncate(first);
        Some(shape)
    }
}
