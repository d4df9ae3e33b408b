//! Table constructors, whose named fields go straight to slots.

use super::Lowering;
use crate::ast::{Field, Table};
use crate::ir::{Op, Var};
use crate::literal::Literal;
use cranelift_entity::SecondaryMap;
use perilune_bytecode::data::BATCH;
use perilune_bytecode::{Count, MAX_SHAPE_NAMES, Shape};

/// The lists for working out shapes.
#[derive(Default)]
pub(super) struct Shaping {
    /// Those of the shape that was worked out last, and the slot of each.
    names: Vec<Literal>,
    slots: SecondaryMap<Literal, Option<u16>>,
    /// The slots of the keyed fields that the open constructors have yet to store, the next one last.
    waiting: Vec<Option<u16>>,
}

impl<'a> Lowering<'_, '_, 'a> {
    /// The `later` names get slots after the constructor's own.
    #[inline(never)]
    pub(super) fn constructor(
        &mut self,
        constructor: &'a Table<'a>,
        later: &[Literal],
        line: u32,
    ) -> Var {
        let (fields, open) = match constructor.fields {
            [fields @ .., Field::Item(last)] if last.is_open() => (fields, Some(last)),
            fields => (fields, None),
        };
        let shape = self.shape(fields, later);
        for field in fields.iter().rev() {
            if let Field::Keyed([key, _], _) = field {
                let slot = key.literal().and_then(|name| self.shaping.slots[name]);
                self.shaping.waiting.push(slot);
            }
        }
        let items = fields
            .iter()
            .filter(|field| matches!(field, Field::Item(_)))
            .count() as u32;
        let table = self.define(self.top, line, |dst| Op::NewTable { dst, shape, items });
        let (mut first, mut waiting, mut offset) = (None, 0, 0);
        for field in fields {
            match field {
                Field::Item(item) => {
                    let var = self.push_value(item);
                    let start = *first.get_or_insert(var);
                    waiting += 1;
                    if waiting == BATCH {
                        self.emit(
                            Op::InitList {
                                table,
                                first: start,
                                count: Count::Fixed(BATCH),
                                offset,
                            },
                            item.line,
                        );
                        self.top = table.into();
                        (first, waiting, offset) = (None, 0, offset + u32::from(BATCH));
                    }
                }
                &Field::Keyed([key, value], line) => {
                    let floor = self.top;
                    let place = self.key_place(table, key);
                    let src = self.value(value);
                    if let Some(name) = key.literal() {
                        self.check_flag(name, src, line);
                    }
                    match self.shaping.waiting.pop().flatten() {
                        Some(slot) => self.emit(Op::InitSlot { table, slot, src }, line),
                        None => self.store(place, src, line),
                    }
                    self.top = floor;
                }
            }
        }
        let mut count = Count::Fixed(waiting);
        if let Some(last) = open {
            let var = self.push_results(last, Count::Open);
            (first, count) = (first.or(Some(var)), Count::Open);
        }
        if let Some(first) = first {
            self.emit(
                Op::InitList {
                    table,
                    first,
                    count,
                    offset,
                },
                constructor.last_line,
            );
        }
        self.top = table.into();
        table
    }

    /// The shape of the named `fields` and the `later` names, as many as fit it.
    #[inline(never)]
    pub(super) fn shape(&mut self, fields: &[Field], later: &[Literal]) -> Shape {
        let Shaping { names, slots, .. } = self.shaping;
        names.drain(..).for_each(|name| slots[name] = None);
        let own = fields.iter().filter_map(|field| match field {
            Field::Keyed([key, _], _) => key
                .literal()
                .filter(|&key| self.literals.string(key).is_some()),
            Field::Item(_) => None,
        });
        for name in own.chain(later.iter().copied()) {
            if names.len() == MAX_SHAPE_NAMES {
                break;
            }
            slots[name].get_or_insert_with(|| {
                names.push(name);
                names.len() as u16 - 1
            });
        }
        self.body.shapes.add(names)
    }
}
