//! Constructors of literals, as [packed data](perilune_bytecode::data).

use super::{Reader, is_listed};
use crate::lexer::Kind;
use crate::literal::negate;
use crate::records::is_flag;
use crate::{OptLevel, cost};
use perilune_bytecode::data::{self, Piece, Scalar};
use perilune_bytecode::{MAX_SHAPE_NAMES, Number, Shape};

/// Positions in the data then fit 32 bits, and its length an `isize`.
const MAX_BYTES: usize = 1 << 30;

fn of_number(number: Number) -> Scalar<'static> {
    match number {
        Number::Int(int) => Scalar::Int(int),
        Number::Float(float) => Scalar::Float(float),
    }
}

impl Reader<'_, '_, '_> {
    /// Packs the constructor that starts here, or else reads nothing. Gives where its data starts.
    pub(super) fn packed(&mut self) -> Option<(u32, Shape)> {
        // A line hook sees nothing of packed data.
        if self.options.opt_level == OptLevel::O0
            || is_listed(&mut self.hopeless.for_packing, self.lexer.start)
        {
            return None;
        }
        let (bookmark, progress) = (self.lexer.bookmark(), self.progress);
        let (brace, start) = (self.lexer.start, self.prepared.data.len() as u32);
        let shape = self.attempt(Self::pack_table);
        if shape.is_none() {
            self.lexer.go_to(bookmark);
            (self.lexer.start, self.progress) = (brace, progress);
        }
        Some((start, shape?))
    }

    /// Pays for a piece, with `length` bytes of text.
    #[inline]
    fn make_room(&mut self, length: usize) -> Option<()> {
        let needed = self.prepared.data.len() + length + 2 * data::MAX_PIECE_BYTES;
        let paid = &mut self.prepared.paid.1;
        if needed > *paid {
            let more = needed - *paid + 256;
            (needed <= MAX_BYTES).then_some(())?;
            self.lexer.tab.owe(more * cost::DATA_BYTE).ok()?;
            *paid += more;
        }
        Some(())
    }

    #[inline]
    fn write(&mut self, piece: Piece) -> Option<()> {
        self.make_room(0)?;
        piece.write(&mut self.prepared.data);
        Some(())
    }

    /// Takes the current name or string, as the piece that `piece` makes of it.
    #[inline]
    fn write_text(&mut self, piece: impl FnOnce(&[u8]) -> Piece) -> Option<()> {
        self.make_room(self.lexer.string().len())?;
        piece(self.lexer.string()).write(&mut self.prepared.data);
        self.advance();
        Some(())
    }

    fn pack_table(&mut self) -> Option<Shape> {
        let brace = self.lexer.start;
        let shape = self.pack_fields();
        if shape.is_none() {
            self.hopeless.for_packing.push(brace);
        }
        shape
    }

    #[inline]
    fn pack_fields(&mut self) -> Option<Shape> {
        self.descend()?;
        let (header, first, mut items) = (self.prepared.data.len(), self.names.len(), 0);
        let shape = Shape(0);
        self.write(Piece::Table { shape, items })?;
        self.advance();
        let mut goes_on = self.progress.kind != Kind::CloseBrace;
        while goes_on {
            match self.progress.kind {
                Kind::Name => {
                    self.pack_name(first)?;
                    self.expect(Kind::Assign)?;
                }
                Kind::OpenBracket => self.pack_key(first)?,
                _ => items += 1,
            }
            match self.progress.kind {
                Kind::OpenBrace => drop(self.pack_table()?),
                Kind::String => self.write_text(|text| Piece::Scalar(Scalar::Str(text)))?,
                _ => {
                    let value = self.plain_scalar()?;
                    self.write(Piece::Scalar(value))?;
                }
            }
            goes_on = self.separator()?;
        }
        self.advance();
        self.write(Piece::End)?;
        let shape = self.shape(first)?;
        let filled = data::table_header(shape, items);
        self.prepared.data[header..header + filled.len()].copy_from_slice(&filled);
        self.depth -= 1;
        Some(shape)
    }

    /// A key that is a name or a string.
    #[inline]
    fn pack_name(&mut self, first: usize) -> Option<()> {
        if self.options.checked && is_flag(self.lexer.string()) {
            return None;
        }
        // A store by name also finds a slot that the name has already.
        if self.names.len() - first == MAX_SHAPE_NAMES {
            return self.write_text(|name| Piece::Name(name));
        }
        let name = self.literal()?;
        let slot = self.slot(first, name)?;
        self.write(Piece::Slot(slot))
    }

    /// `'[' literal ']' '='`
    fn pack_key(&mut self, first: usize) -> Option<()> {
        self.advance();
        if self.progress.kind == Kind::String {
            self.pack_name(first)?;
        } else {
            let key = self.plain_scalar().filter(|&key| key != Scalar::Nil)?;
            self.write(Piece::Key(key))?;
        }
        self.expect(Kind::CloseBracket)?;
        self.expect(Kind::Assign)
    }

    /// A literal other than a string.
    #[inline]
    fn plain_scalar(&mut self) -> Option<Scalar<'static>> {
        let scalar = match self.progress.kind {
            Kind::Number => of_number(self.lexer.number),
            Kind::Minus => {
                self.advance();
                (self.progress.kind == Kind::Number)
                    .then(|| of_number(negate(self.lexer.number)))?
            }
            Kind::Nil => Scalar::Nil,
            kind @ (Kind::True | Kind::False) => Scalar::Bool(kind == Kind::True),
            _ => return None,
        };
        self.advance();
        Some(scalar)
    }
}
