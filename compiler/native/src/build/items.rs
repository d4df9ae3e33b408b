//! Indexing by a computed key, and lengths.

use perilune_bytecode::{Count, Reg, Src};

use super::calls::Sink;
use super::fields::lookup_writes;
use super::guards::{Proof, Test};
use super::memory::at;
use super::path::Arg;
use super::values::{Spot, Val};
use super::{Builder, Built, Stop};
use crate::ir::{Alias, Aliases, Bank, Cond, IntOp, Op, Value, Width};
use crate::layout::{VALUE_BYTES, string, table};
use crate::{Cases, Event, Guess, Kind, Kinds, MAX_ARGUMENTS, Reason};

/// What a store under an integer key may change.
fn item_writes() -> Aliases {
    Aliases::from(Alias::LISTS) | Alias::ITEMS | Alias::LENGTHS | Alias::ENTRIES | Alias::CLASSES
}

impl Builder<'_, '_> {
    pub fn item_count(&mut self, table: Value) -> Value {
        self.load(at(table, table::ITEM_COUNT, Width::U32, Alias::LISTS))
    }

    pub fn item_spot(&mut self, table: Value, index: Value, proof: Proof) -> Spot {
        let items = self.load(at(table, table::ITEMS, Width::I64, Alias::LISTS));
        let items = self.checked(items, proof);
        let (index, more) = self
            .as_sum(index)
            .filter(|it| it.1.unsigned_abs() < 1 << 20)
            .unwrap_or((index, 0));
        let address = self.on_ints(IntOp::Index(VALUE_BYTES.ilog2() as u8), items, index);
        Spot::new(address, more as i32 * VALUE_BYTES, Alias::ITEMS)
    }

    /// An item, behind a guard that it is open.
    pub fn open_item(&mut self, table: Value, index: Value) -> Built<Spot> {
        let count = self.item_count(table);
        let proof = self.guard(Test(Cond::Below, index, count), Reason::Range)?;
        Ok(self.item_spot(table, index, proof))
    }

    pub fn index_of_key(&mut self, key: Val) -> Built<Value> {
        let key = self.payload(key, Kind::Int)?;
        Ok(self.with_int(IntOp::Sub, key, 1))
    }

    /// The place among the values of an unmade table that a key names.
    fn sunk_item(&self, object: Val, key: Val) -> Option<(u32, usize)> {
        let (Val::Sunk(id), Val::Typed(Kind::Int, key)) = (self.resolved(object), key) else {
            return None;
        };
        let (table, index) = (self.sunk(id), self.graph.constant(key)?.checked_sub(1)?);
        let is_open = (0..table.shape.items.into()).contains(&index);
        is_open.then(|| (id, usize::from(table.shape.slots) + index as usize))
    }

    /// The cases of an index, of which an expected entry and an absent item are inline too.
    fn index_cases(&self) -> Cases {
        let mut cases = self.site().seen.cases;
        if cases.has(Cases::IN_ROW) && !self.is_in_row() {
            cases.add(Cases::UNUSUAL);
        }
        if cases.has(Cases::ENTRY) || self.is_in_row() || cases.has(Cases::ABSENT) {
            cases.add(Cases::USUAL);
        } else if self.site().seen.runs == 0 {
            cases.add(Cases(Cases::USUAL.0 | Cases::UNUSUAL.0));
        }
        cases
    }

    fn is_hinted(&self, key: Arg) -> bool {
        self.site().seen.cases.has(Cases::ENTRY) && !key.likely.has(Kind::Int)
    }

    fn hinted_spot(&mut self, table: Value, key: Val) -> Built<Spot> {
        let string = self.payload(key, Kind::Str)?;
        let hint = self.load(at(string, string::HINT, Width::U16, Alias::ENTRIES));
        self.entry_spot(table, hint, string, Alias::ENTRIES)
    }

    /// Whether the instruction has met integer keys in a row, and no other keys beyond a list.
    fn is_in_row(&self) -> bool {
        let cases = self.site().seen.cases;
        cases.has(Cases::IN_ROW) && !cases.has(Cases::UNUSUAL) && !cases.has(Cases::ABSENT)
    }

    /// The value of an integer key's entry, after `in_list` has dealt with any key that is an item.
    fn spot_in_row(
        &mut self,
        table: Value,
        key: Val,
        in_list: impl FnOnce(&mut Self) -> Built,
    ) -> Built<Spot> {
        if self.site().seen.cases.has(Cases::USUAL) {
            let (index, count) = (self.index_of_key(key)?, self.item_count(table));
            self.when(Test(Cond::Below, index, count), in_list)?;
        }
        let (key, hash) = (self.payload(key, Kind::Int)?, self.hash_part(table)?);
        let fields = &self.runtime.hash;
        let is_descending = self.load(at(hash, fields.is_descending, Width::U8, Alias::LISTS));
        let offset = self.load(at(hash, fields.row_offset, Width::U32, Alias::LISTS));
        let (zero, low_half) = (self.int(0), self.int(u32::MAX));
        let flip = self.on_ints(IntOp::Sub, zero, is_descending);
        let along = self.on_ints(IntOp::Xor, key, flip);
        let position = self.on_ints(IntOp::Add, along, offset);
        let position = self.on_ints(IntOp::And, position, low_half);
        self.keyed_spot(table, position, (Kind::Int, key), Alias::ENTRIES)
    }

    fn raw_item(&mut self, object: Val, key: Val) -> Built<Val> {
        let (table, [bits, tag]) = (self.payload(object, Kind::Table)?, self.halves(key));
        self.call_for_value(
            self.runtime.helpers.get_raw,
            &[table, bits, tag],
            Aliases::NONE,
        )
    }

    pub fn get_index(&mut self, dst: Reg, table: Reg, key_source: Src) -> Built {
        let (object, key) = (self.register(table).value, self.source(key_source));
        if let Some((id, place)) = self.sunk_item(object, key.value) {
            let value = self.sunk(id).values[place];
            self.read_tables.insert(id);

            if self.sunk(id).class == 0 || !value.kinds().has(Kind::Nil) {
                return self.produce(dst, value);
            }
        }
        if let Guess::Metamethod(method) = self.site().guess {
            return self.or_by_handler(|this| {
                let own = this.raw_item(object, key.value)?;
                this.unless_nil(own, &|this, value| this.produce(dst, value))?;
                this.call_metamethod(
                    method,
                    object,
                    &[object, key.value],
                    Sink::Register(Some(dst)),
                )
            });
        }
        let quick = |this: &mut Self| {
            if let Guess::Element(element) = this.site().guess {
                let (array, index) = (this.array(object, element)?, this.index_of_key(key.value)?);
                let value = this.read_element(array, element, index)?;
                return this.produce(dst, value);
            }
            let (table, seen) = (this.payload(object, Kind::Table)?, this.site().seen);
            if this.is_hinted(key) {
                let spot = this.hinted_spot(table, key.value)?;
                let value = this.load_present(spot)?;

                return this.produce(dst, value);
            }
            let index = this.index_of_key(key.value)?;
            let read = |this: &mut Self| {
                let spot = this.open_item(table, index)?;
                let value = this.load_value(spot, this.guessed_result());
                match seen.result.has(Kind::Nil) && value.kinds().has(Kind::Nil) {
                    true => this.require_lacks(table, Event::Index)?,
                    false => this.require_value(value)?,
                }
                this.produce(dst, value)
            };
            if this.is_in_row() {
                let spot = this.spot_in_row(table, key.value, read)?;
                let value = this.load_present(spot)?;
                return this.produce(dst, value);
            } else if !seen.cases.has(Cases::ABSENT) {
                return read(this);
            }
            let count = this.item_count(table);
            this.when(Test(Cond::Below, index, count), read)?;
            this.expect(Self::hash_of(table), 0, Reason::Range)?;
            this.require_lacks(table, Event::Index)?;
            let nil = this.nil();
            this.produce(dst, nil)
        };
        self.in_ways(self.index_cases(), quick, |this| {
            let (object, key) = (this.register(table).value, this.source(key_source).value);
            let ([a, b], [c, d]) = (this.halves(object), this.halves(key));
            let may_be_name = key.kinds().has(Kind::Str);
            let writes = if may_be_name {
                lookup_writes()
            } else {
                Aliases::NONE
            };
            let value = this.call_for_value(this.runtime.helpers.get, &[a, b, c, d], writes)?;
            if may_be_name {
                this.owe_for_helper();
            }
            this.produce(dst, value)
        })
    }

    pub fn set_index(&mut self, table: Reg, key_source: Src, src: Src) -> Built {
        let (object, key, value) = (
            self.register(table).value,
            self.source(key_source),
            self.source(src).value,
        );
        if let Some((id, place)) = self.sunk_item(object, key.value)
            && self
                .sunk_to_hold(object, value)
                .is_some_and(|table| table.class == 0)
        {
            self.change_sunk(id).values[place] = value;
            return self.next();
        }
        let [object, value] = [object, value].map(|it| self.made(it));
        if let Guess::Metamethod(method) = self.site().guess {
            return self.or_by_handler(|this| {
                let old = this.raw_item(object, key.value)?;
                let is_nil = this.has_kind(old, Kind::Nil);
                this.when(is_nil, |this| {
                    this.call_metamethod(
                        method,
                        object,
                        &[object, key.value, value],
                        Sink::Register(None),
                    )
                })?;
                this.write_by_helper(object, key.value, value)?;
                this.next()
            });
        }

        let quick = |this: &mut Self| {
            if let Guess::Element(element) = this.site().guess {
                let (array, index) = (this.array(object, element)?, this.index_of_key(key.value)?);
                this.write_element(array, element, index, value)?;
                return this.next();
            }
            let table = this.payload(object, Kind::Table)?;
            if this.is_hinted(key) {
                let spot = this.hinted_spot(table, key.value)?;
                return this.replace_entry(table, spot, value, Aliases::NAMES);
            }
            let index = this.index_of_key(key.value)?;
            let write = |this: &mut Self| {
                this.write_item(table, index, value, this.site().seen.result)?;
                this.next()
            };
            if !this.is_in_row() {
                return write(this);
            }
            let spot = this.spot_in_row(table, key.value, write)?;
            this.replace_entry(table, spot, value, Aliases::NONE)
        };
        self.in_ways(self.index_cases(), quick, |this| {
            let (object, key) = (this.register(table).value, this.source(key_source).value);
            let value = this.source(src).value;
            this.write_by_helper(object, key, value)?;
            this.next()
        })
    }

    pub fn write_by_helper(&mut self, object: Val, key: Val, value: Val) -> Built {
        let ([a, b], [c, d]) = (self.halves(key), self.halves(value));
        let (helper, object) = match object {
            Val::Typed(Kind::Array, array) => (self.runtime.helpers.set_element, array),
            _ => (self.runtime.helpers.set, self.payload(object, Kind::Table)?),
        };
        let writes = match key.kinds().has(Kind::Str) {
            _ if helper == self.runtime.helpers.set_element => {
                Aliases::from(Alias::ARRAYS) | Alias::ELEMENTS
            }
            true => Aliases::HEAP,
            false => item_writes(),
        };
        self.call_to_do(helper, &[object, a, b, c, d], writes)?;
        self.owe_for_helper();
        self.path.has_changed = true;
        Ok(())
    }

    /// Stores in an open item, whose value has been of the kinds `old`.
    pub fn write_item(&mut self, table: Value, index: Value, value: Val, old: Kinds) -> Built {
        let spot = self.open_item(table, index)?;
        let is_like = old == value.kinds() && self.expect_like(spot, value)?;
        if is_like && self.site().seen.cases.has(Cases::HAS_CLASS) {
            self.require_flags_clear(table, table::READ_ONLY)?;
        } else {
            self.require_lacks(table, Event::NewIndex)?;
        }
        let others = if is_like {
            Aliases::NONE
        } else {
            Alias::LENGTHS.into()
        };
        self.assign(table, spot, value, is_like, others);
        Ok(())
    }

    pub fn init_list(&mut self, table: Reg, first: Reg, count: Count, offset: u32) -> Built {
        let values: Vec<_> = self
            .run(first, count)
            .map(|it| self.register(it).value)
            .collect();
        let (object, steps) = (self.register(table).value, values.len() as u32 / 8);
        let end = offset as usize + values.len();
        if let Val::Sunk(id) = object
            && end <= self.sunk(id).shape.items.into()
            && values
                .iter()
                .all(|&value| self.sunk_to_hold(object, value).is_some())
        {
            let table = self.change_sunk(id);
            let start = usize::from(table.shape.slots) + offset as usize;
            table.values[start..start + values.len()].copy_from_slice(&values);
            self.owe_steps(steps);
            return self.next();
        } else if values.len() > MAX_ARGUMENTS || self.site().seen.cases.has(Cases::HARD) {
            return Err(Stop::HandOver);
        }
        let operands = [
            self.payload(object, Kind::Table)?,
            self.int(offset),
            self.pass(&values),
        ];
        self.call_to_do(self.runtime.helpers.init_list, &operands, item_writes())?;
        self.owe_for_helper();
        self.owe_steps(steps);
        self.next()
    }

    pub fn table_length(&mut self, table: Value) -> Built<Value> {
        self.require_lacks(table, Event::Len)?;
        Ok(self.pure(Op::Length, &[table], Bank::Int))
    }

    pub fn string_length(&mut self, string: Value) -> Value {
        self.load(at(string, string::LENGTH, Width::I64, Alias::FIXED))
    }

    pub fn length(&mut self, dst: Reg, src: Reg) -> Built {
        let operand = self.register(src);
        if let Guess::Metamethod(method) = self.site().guess {
            return self.call_operator(method, [operand; 2], dst);
        }
        let kinds = operand
            .likely
            .and(Kinds::of(&[Kind::Table, Kind::Str, Kind::Array]));
        let quick = |this: &mut Self| {
            this.for_each_kind(operand, kinds, |this, kind, payload| {
                let length = match kind {
                    Kind::Table => this.table_length(payload)?,
                    Kind::Str => this.string_length(payload),
                    _ => this.array_length(payload),
                };
                this.produce(dst, Val::Typed(Kind::Int, length))
            })
        };
        self.in_ways(Cases::USUAL, quick, |_| Err(Stop::HandOver))
    }

    /// Has `arm` finish the instruction for each of these kinds of a value. Any other fails a guard.
    pub fn for_each_kind(
        &mut self,
        operand: Arg,
        kinds: Kinds,
        mut arm: impl FnMut(&mut Self, Kind, Value) -> Built,
    ) -> Built {
        let mut run = |this: &mut Self, kind| {
            let payload = this.payload(operand.value, kind)?;
            arm(this, kind, payload)
        };
        let mut kinds = kinds.iter().filter(|&kind| kind != Kind::Other).peekable();
        while let Some(kind) = kinds.next() {
            if kinds.peek().is_none() {
                return run(self, kind);
            }
            let test = self.has_kind(operand.value, kind);
            self.when(test, |this| run(this, kind))?;
        }
        Err(Stop::Unsuited)
    }
}
