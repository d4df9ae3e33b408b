//! `newdata`: tables from packed data, by the stores that a constructor's instructions would make.

use perilune_bytecode::Shape;
use perilune_bytecode::data::{BATCH, MAX_DEPTH, Piece, Pieces, Scalar};

use crate::error::{Error, Result};

use crate::heap::Spelling;
use crate::object::{Gc, Packed, Place, Proto, Table};
use crate::state::State;

/// A table that is being filled. The roots hold it, then its waiting items, then any key.
struct Filling {
    table: Gc<Table>,
    /// Where its waiting items start among the roots.
    first: usize,
    stored_items: usize,
    key: Option<(Packed, Spelling)>,
}

impl State {
    /// The table that starts at `start` in `data`, a constant of `proto`.
    #[inline(never)]
    pub fn unpack_data(&mut self, proto: Gc<Proto>, data: &[u8], start: u32) -> Result<Packed> {
        let mut pieces = Pieces::new(data.get(start as usize..).unwrap_or_default());
        let (roots, length) = (self.host.roots.len(), pieces.bytes_left());
        let table = self.fill_tables(proto, &mut pieces);
        self.host.roots.truncate(roots);
        self.budget.spend_bytes(length - pieces.bytes_left());
        table
    }

    fn fill_tables(&mut self, proto: Gc<Proto>, pieces: &mut Pieces) -> Result<Packed> {
        let Some(Piece::Table { shape, items }) = pieces.next() else {
            return Err(self.malformed_data());
        };
        let mut current = self.start_table(proto, shape, items, pieces)?;
        let mut outer = Vec::new();
        loop {
            let value = match pieces.next() {
                Some(Piece::Scalar(scalar)) => self.scalar(scalar)?,
                Some(Piece::Table { shape, items }) if outer.len() < MAX_DEPTH => {
                    outer.try_reserve(1)?;
                    let inner = self.start_table(proto, shape, items, pieces)?;
                    outer.push(std::mem::replace(&mut current, inner));
                    continue;
                }
                Some(Piece::End) if current.key.is_none() => {
                    self.store_waiting(&mut current)?;
                    self.host.roots.pop();
                    match outer.pop() {
                        Some(next) => std::mem::replace(&mut current, next).table.into(),
                        None => return Ok(current.table.into()),
                    }
                }
                Some(key) if current.key.is_none() => {
                    let key = self.key_of_field(current.table, key)?;
                    self.host.roots.push(key.0);
                    current.key = Some(key);
                    continue;
                }
                _ => return Err(self.malformed_data()),
            };
            if let Some((key, spelling)) = current.key.take() {
                self.budget.spend(1);
                self.raw_set(current.table, key, value, spelling)?;
                self.host.roots.pop();
            } else {
                self.host.roots.push(value);
                if self.host.roots.len() - current.first == BATCH.into() {
                    self.store_waiting(&mut current)?;
                }
            }
        }
    }

    fn start_table(
        &mut self,
        proto: Gc<Proto>,
        shape: Shape,
        items: u32,
        pieces: &Pieces,
    ) -> Result<Filling> {
        let Some(names) = proto.function().shapes.get(shape.0 as usize) else {
            return Err(self.malformed_data());
        };
        // The count is only a hint, and each item takes a byte.
        let items = pieces.bytes_left().min(items as usize);
        self.budget.spend(2 + (names.len() + items) / 8);
        if self.budget.is_spent() {
            self.refuel_in_native()?;
        }
        let table = self.allocating(&[], |heap| {
            let layout = heap.shape_layout(proto, shape)?;
            heap.new_table(layout, 0, items)
        })?;
        self.host.roots.push(table.into());
        Ok(Filling {
            table,
            first: self.host.roots.len(),
            stored_items: 0,
            key: None,
        })
    }

    fn key_of_field(&mut self, table: Gc<Table>, piece: Piece) -> Result<(Packed, Spelling)> {
        let names = self.heap.layouts.names(table.layout());
        Ok(match piece {
            Piece::Slot(slot) if let Some(&name) = names.get(usize::from(slot)) => {
                (name.into(), Spelling::Name)
            }
            Piece::Name(name) => (self.scalar(Scalar::Str(name))?, Spelling::Name),
            Piece::Key(key) => (self.scalar(key)?, Spelling::Computed),
            _ => return Err(self.malformed_data()),
        })
    }

    #[inline(always)]
    fn scalar(&mut self, scalar: Scalar) -> Result<Packed> {
        Ok(match scalar {
            Scalar::Nil => Packed::NIL,
            Scalar::Bool(value) => Packed::bool(value),
            Scalar::Int(int) => Packed::int(int),
            Scalar::Float(float) => Packed::float(float),
            Scalar::Str(text) => {
                self.budget.spend(1);
                self.intern(text)?.into()
            }
        })
    }

    fn store_waiting(&mut self, filling: &mut Filling) -> Result<()> {
        let waiting = &self.host.roots[filling.first..];
        if waiting.is_empty() {
            return Ok(());
        }
        let (table, offset, count) = (filling.table, filling.stored_items, waiting.len());
        let items: [_; BATCH as usize] = std::array::from_fn(|index| {
            Place::new(waiting.get(index).copied().unwrap_or(Packed::NIL))
        });
        self.budget.spend(1 + count / 8);
        self.allocating(&[], |heap| heap.init_items(table, offset, &items[..count]))?;
        self.host.roots.truncate(filling.first);
        filling.stored_items += count;
        Ok(())
    }

    #[cold]
    fn malformed_data(&mut self) -> Error {
        self.runtime_error("constructor has malformed data")
    }
}
