//! Packed data: constructors of literals, as the bytes that `newdata` reads.
//!
//! An instruction for each value would take many times the room of the table that it fills. The
//! verifier does not read the bytes, so the reader trusts none of them.

use crate::wire::{self, Wire};
use crate::{Float, Int, Shape, number};

/// The most tables inside one another.
pub const MAX_DEPTH: usize = 200;
/// List items are stored this many at a time. The number is Lua's, because it decides which wins
/// when a constructor gives a position both ways.
pub const BATCH: u16 = 50;

const NIL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INT: u8 = 3;
const FLOAT: u8 = 4;
const STRING: u8 = 5;
const TABLE: u8 = 6;
const END: u8 = 7;
const SLOT: u8 = 8;
const NAME: u8 = 9;
const KEY: u8 = 10;
/// This tag and those above it are the integers from zero.
const SMALL: u8 = 16;

/// The most bytes that a piece takes, besides those of its string.
pub const MAX_PIECE_BYTES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar<'d> {
    Nil,
    Bool(bool),
    Int(Int),
    Float(Float),
    Str(&'d [u8]),
}

/// A value is a scalar, or else a `Table`, its fields and an `End`. A field is a value, which is the
/// next list item unless one of the three kinds of key comes before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece<'d> {
    Scalar(Scalar<'d>),
    /// As by `newtable`.
    Table {
        shape: Shape,
        items: u32,
    },
    End,
    /// As by `initslot`.
    Slot(u16),
    /// As by `setfield`.
    Name(&'d [u8]),
    /// As by `setindex`.
    Key(Scalar<'d>),
}

fn write_text(tag: u8, text: &[u8], out: &mut Vec<u8>) {
    out.push(tag);
    wire::write_integer(text.len() as u64, out);
    out.extend_from_slice(text);
}

impl Scalar<'_> {
    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Nil => out.push(NIL),
            Self::Bool(value) => out.push(if value { TRUE } else { FALSE }),
            Self::Int(int) if (0..=Int::from(u8::MAX - SMALL)).contains(&int) => {
                out.push(SMALL + int as u8);
            }
            Self::Int(int) => {
                out.push(INT);
                wire::write_integer(number::zigzag(int), out);
            }
            Self::Float(float) => {
                out.push(FLOAT);
                out.extend_from_slice(&float.to_le_bytes());
            }
            Self::Str(text) => write_text(STRING, text, out),
        }
    }
}

impl Piece<'_> {
    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Scalar(scalar) => scalar.write(out),
            Self::Table { shape, items } => out.extend_from_slice(&table_header(shape, items)),
            Self::End => out.push(END),
            Self::Slot(slot) => {
                out.push(SLOT);
                wire::write_integer(slot.into(), out);
            }
            Self::Name(name) => write_text(NAME, name, out),
            Self::Key(key) => {
                out.push(KEY);
                key.write(out);
            }
        }
    }
}

/// A [`Piece::Table`]. It has one length, so that it can be filled in once the fields are known.
#[inline]
pub fn table_header(Shape(shape): Shape, items: u32) -> [u8; 9] {
    let mut header = [TABLE; 9];
    header[1..5].copy_from_slice(&shape.to_le_bytes());
    header[5..].copy_from_slice(&items.to_le_bytes());
    header
}

/// Reads pieces as far as the end, or as the first that is malformed.
pub struct Pieces<'d>(wire::Reader<'d>);

impl<'d> Pieces<'d> {
    pub fn new(bytes: &'d [u8]) -> Self {
        Self(wire::Reader::new(bytes))
    }

    pub fn bytes_left(&self) -> usize {
        self.0.rest.len()
    }

    #[inline(always)]
    fn scalar(&mut self, tag: u8) -> Option<Scalar<'d>> {
        Some(match tag {
            SMALL.. => Scalar::Int((tag - SMALL).into()),
            NIL => Scalar::Nil,
            FALSE | TRUE => Scalar::Bool(tag == TRUE),
            INT => Scalar::Int(Wire::read(&mut self.0)?),
            FLOAT => Scalar::Float(Float::from_le_bytes(self.0.array()?)),
            STRING => Scalar::Str(self.0.blob()?),
            _ => return None,
        })
    }
}

impl<'d> Iterator for Pieces<'d> {
    type Item = Piece<'d>;

    #[inline]
    fn next(&mut self) -> Option<Piece<'d>> {
        Some(match self.0.byte()? {
            TABLE => Piece::Table {
                shape: Shape(u32::from_le_bytes(self.0.array()?)),
                items: u32::from_le_bytes(self.0.array()?),
            },
            END => Piece::End,
            SLOT => Piece::Slot(Wire::read(&mut self.0)?),
            NAME => Piece::Name(self.0.blob()?),
            KEY => {
                let tag = self.0.byte()?;
                Piece::Key(self.scalar(tag)?)
            }
            tag => Piece::Scalar(self.scalar(tag)?),
        })
    }
}
