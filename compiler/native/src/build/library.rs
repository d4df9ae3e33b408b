//! Library functions that run without a frame.

use perilune_bytecode::Reg;

use super::calls::Sink;
use super::guards::Test;
use super::memory::at;
use super::path::Arg;
use super::returns::Wants;
use super::values::Val;
use super::walk::MAX_RUN;
use super::{Builder, Built, Stop};
use crate::ir::{Alias, Aliases, Bank, Cond, FloatOp, IntOp, UnaryOp, Value, Width};
use crate::layout::{string, table};
use crate::{Builtin, Callee, Cases, Event, Inline, Kind, Kinds, Reason};

impl Builder<'_, '_> {
    pub fn call_library(
        &mut self,
        callee: Callee,
        function: Val,
        registers: Vec<Reg>,
        sink: Sink,
    ) -> Built {
        let (address, builtin) = match callee {
            Callee::Library(address, library) => (address, library.builtin),
            Callee::SetMetatable(address, _, builtin) => (address, builtin),
            Callee::Script(..) => return Err(Stop::HandOver),
        };
        let is_it = self.is_native(function, address);
        self.guard(is_it, Reason::Callee)?;
        if registers.len() >= MAX_RUN as usize {
            return Err(Stop::HandOver);
        }
        self.path.attempt = None;
        let read = |this: &mut Self| {
            registers
                .iter()
                .map(|&it| this.register(it))
                .collect::<Vec<_>>()
        };
        self.for_each_want(sink, |this, sink| {
            // Nothing can be paid once the region's frame has been left.
            let is_last = matches!(sink, Sink::Caller(_));
            if is_last && builtin.has_effects && builtin.steps > 0 {
                return Err(Stop::HandOver);
            }
            let args = read(this);
            let cases = Cases(Cases::USUAL.0 | this.site().seen.cases.0 & Cases::UNUSUAL.0);
            let finish = |this: &mut Self, results: &[Val]| {
                this.owe_steps(builtin.steps.into());
                this.deliver(sink, results)
            };
            this.in_ways(
                cases,
                |this| match callee {
                    Callee::Library(_, library) => {
                        this.inline_library(library.inline, &args, sink, &finish)
                    }
                    Callee::SetMetatable(_, Some(metatable), _) => {
                        this.set_metatable(&args, metatable, sink)
                    }
                    _ => Err(Stop::Unsuited),
                },
                |this| match is_last && builtin.owes {
                    true => Err(Stop::HandOver),
                    false => {
                        let args = read(this);
                        let result = this.call_builtin(builtin, &args, sink)?;
                        finish(this, result.as_slice())
                    }
                },
            )
        })
    }

    fn call_builtin(&mut self, builtin: Builtin, args: &[Arg], sink: Sink) -> Built<Option<Val>> {
        let helper = builtin.helper.ok_or(Stop::HandOver)?;
        let count = self.pass(&args.iter().map(|arg| arg.value).collect::<Vec<_>>());
        let operands = [count, self.int(self.wants_all(sink))];
        let writes = if builtin.has_effects {
            Aliases::HEAP
        } else {
            Aliases::NONE
        };
        let result = self.call_for_value(helper, &operands, writes)?;
        if builtin.owes {
            self.owe_for_helper();
        }
        self.path.has_changed |= builtin.has_effects;
        Ok(builtin.has_result.then_some(result))
    }

    fn inline_library(
        &mut self,
        inline: Inline,
        args: &[Arg],
        sink: Sink,
        finish: &dyn Fn(&mut Self, &[Val]) -> Built,
    ) -> Built {
        let int = |value| Val::Typed(Kind::Int, value);
        let float = |value| Val::Typed(Kind::Float, value);
        let result = match (inline, args) {
            (Inline::Floor | Inline::Ceil, &[x]) => {
                self.when_ints([x], |this, [x]| finish(this, &[int(x)]))?;
                let x = self.payload(x.value, Kind::Float)?;
                int(self.round(x, inline == Inline::Ceil)?)
            }
            (Inline::Abs, &[x]) => {
                self.when_ints([x], |this, [x]| {
                    let sign = this.with_int(IntOp::Sar, x, 63);
                    let flipped = this.on_ints(IntOp::Xor, x, sign);
                    let magnitude = this.on_ints(IntOp::Sub, flipped, sign);
                    finish(this, &[int(magnitude)])
                })?;
                let x = self.payload(x.value, Kind::Float)?;
                float(self.magnitude(x))
            }
            (Inline::Sqrt, &[x]) => {
                let x = self.number_as_float(x.value)?;
                float(self.unary(UnaryOp::Sqrt, x, Bank::Float))
            }
            (Inline::OfFloats(helper, count), _) if args.len() == count.into() => {
                let floats = args
                    .iter()
                    .map(|arg| self.number_as_float(arg.value))
                    .collect::<Built<Vec<_>>>()?;
                float(self.call_on_floats(helper, &floats))
            }
            (Inline::Min | Inline::Max, [first, rest @ ..]) if !rest.is_empty() => {
                let better =
                    |best, next: &Arg| self.better(inline == Inline::Max, best, next.value);
                rest.iter().try_fold(first.value, better)?
            }
            (Inline::Type, &[value])
                if !value.likely.has(Kind::Other) && value.likely.iter().count() <= 4 =>
            {
                let name = |this: &mut Self, kind: Kind| {
                    let name = this.address(this.runtime.type_names[kind as usize]);
                    this.short_strings.insert(name);
                    finish(this, &[Val::Typed(Kind::Str, name)])
                };
                return match value.value {
                    Val::Sunk(_) => name(self, Kind::Table),
                    _ => self.for_each_kind(value, value.likely, |this, kind, _| name(this, kind)),
                };
            }
            (Inline::Select, [selector, rest @ ..])
                if self.text_of(selector.value) == Some(b"#") =>
            {
                self.int_val(rest.len() as i64)
            }
            (Inline::Select, [selector, rest @ ..])
                if !rest.is_empty() && selector.likely == Kind::Int.into() =>
            {
                let (position, values) = (
                    self.payload(selector.value, Kind::Int)?,
                    rest.iter().map(|it| it.value),
                );
                let values: Vec<_> = values.collect();
                for first in 0..values.len() {
                    let test = self.test(position, Cond::Eq, first as i64 + 1);
                    self.when(test, |this| finish(this, &values[first..]))?;
                }
                return Err(self.fail(Reason::Range));
            }
            (Inline::Assert, [first, ..]) => {
                let truth = self.truth(first.value);
                self.guard(truth, Reason::Range)?;
                return finish(self, &args.iter().map(|arg| arg.value).collect::<Vec<_>>());
            }
            (Inline::Pairs | Inline::Ipairs, [subject, ..]) => {
                let is_array = subject.likely == Kind::Array.into() && inline == Inline::Ipairs;
                let kind = if is_array { Kind::Array } else { Kind::Table };
                let object = self.payload(subject.value, kind)?;
                let (iterator, start) = if inline == Inline::Pairs {
                    self.require_lacks(object, Event::Pairs)?;
                    (self.runtime.next, self.nil())
                } else {
                    (self.runtime.ipairs_step, self.int_val(0))
                };
                let iterator = Val::Typed(Kind::Native, self.address(iterator));
                return finish(self, &[iterator, Val::Typed(kind, object), start]);
            }
            (Inline::Len, &[text]) => {
                let text = self.payload(text.value, Kind::Str)?;
                int(self.string_length(text))
            }
            (Inline::Byte, [text, positions @ ..]) if positions.len() <= 2 => {
                int(self.byte(text.value, positions)?)
            }
            (Inline::Sub, [text, positions @ ..])
                if positions.len() == 2 && self.site().seen.cases.has(Cases::USUAL) =>
            {
                let byte = self.byte(text.value, positions)?;
                let characters =
                    self.in_state(self.runtime.state.characters, Width::I64, Alias::VOLATILE);
                let place = self.on_ints(IntOp::Index(3), characters.0, byte);
                let character =
                    self.load(at(place, characters.1.offset, Width::I64, Alias::VOLATILE));
                self.require(character, Cond::Ne, 0, Reason::Range)?;
                self.short_strings.insert(character);
                Val::Typed(Kind::Str, character)
            }
            (Inline::Insert, &[list, value]) => {
                let (list, value) = (
                    self.payload(list.value, Kind::Table)?,
                    self.made(value.value),
                );
                let length = self.table_length(list)?;
                self.write_item(list, length, value, Kinds::NONE)?;
                return finish(self, &[]);
            }
            (Inline::Remove, &[list]) => {
                let list = self.payload(list.value, Kind::Table)?;
                let length = self.table_length(list)?;
                let last = self.with_int(IntOp::Sub, length, 1);
                let spot = self.open_item(list, last)?;
                let (value, nil) = (self.load_value(spot, Kinds::NONE), self.nil());
                self.write_item(list, last, nil, Kinds::NONE)?;
                value
            }
            (Inline::Unpack, [list, bounds @ ..]) if bounds.len() <= 2 => {
                return self.unpack(list.value, bounds, sink, finish);
            }
            _ => return self.vector_function(inline, args, finish),
        };
        finish(self, &[result])
    }

    pub fn magnitude(&mut self, float: Value) -> Value {
        let mask = self.float(f64::from_bits(u64::MAX >> 1));
        self.on_floats(FloatOp::And, float, mask)
    }

    fn round(&mut self, float: Value, is_up: bool) -> Built<Value> {
        let (magnitude, end) = (self.magnitude(float), self.float(i64::MAX as f64 / 2.0));
        self.guard(Test(Cond::FloatLt, magnitude, end), Reason::Range)?;
        let whole = self.unary(
            if is_up { UnaryOp::Ceil } else { UnaryOp::Floor },
            float,
            Bank::Float,
        );
        Ok(self.unary(UnaryOp::FloatToInt, whole, Bank::Int))
    }

    /// The greater of two numbers if `is_max`, or else the lesser; in a tie, the first.
    fn better(&mut self, is_max: bool, first: Val, second: Val) -> Built<Val> {
        let in_order = |first, second| {
            if is_max {
                (first, second)
            } else {
                (second, first)
            }
        };
        Ok(match (first, second) {
            (Val::Typed(Kind::Int, first), Val::Typed(Kind::Int, second)) => {
                let (low, high) = in_order(first, second);
                Val::Typed(
                    Kind::Int,
                    self.select(Test(Cond::Lt, low, high), second, first),
                )
            }
            (Val::Typed(Kind::Float, first), Val::Typed(Kind::Float, second)) => {
                let op = if is_max { FloatOp::Max } else { FloatOp::Min };
                Val::Typed(Kind::Float, self.on_floats(op, second, first))
            }
            _ => {
                let (low, high) = in_order(self.exact_float(first)?, self.exact_float(second)?);
                let is_second = self.flag(Test(Cond::FloatLt, low, high));
                let is_second = self.test(is_second, Cond::Ne, 0);
                let (first, second) = (self.halves(first), self.halves(second));
                let [bits, tag] =
                    [0, 1].map(|half| self.select(is_second, second[half], first[half]));
                let kinds = Kinds::NUMBERS;
                Val::Boxed { tag, bits, kinds }
            }
        })
    }

    /// The one byte from a positive position to the same.
    fn byte(&mut self, text: Val, positions: &[Arg]) -> Built<Value> {
        let text = self.payload(text, Kind::Str)?;
        let mut index = self.int(0);
        for (position, number) in positions.iter().zip(0..) {
            let next = self.index_of_key(position.value)?;
            if number > 0 {
                self.guard(Test(Cond::Eq, index, next), Reason::Range)?;
            }
            index = next;
        }
        let length = self.string_length(text);
        let proof = self.guard(Test(Cond::Below, index, length), Reason::Range)?;
        // Every string has a word there, though only a long one's is an address.
        let far = self.load(at(text, string::BYTES, Width::I64, Alias::FIXED));
        let near = self.with_int(IntOp::Add, text, string::BYTES);
        let is_long = self.test(length, Cond::Above, string::MAX_SHORT as i64);
        let start = self.select(is_long, far, near);
        let start = self.checked(start, proof);
        let address = self.on_ints(IntOp::Add, start, index);
        Ok(self.load(at(address, 0, Width::U8, Alias::FIXED)))
    }

    fn unpack(
        &mut self,
        list: Val,
        bounds: &[Arg],
        sink: Sink,
        finish: &dyn Fn(&mut Self, &[Val]) -> Built,
    ) -> Built {
        let list = self.payload(list, Kind::Table)?;
        self.require_lacks(list, Event::Index)?;
        let start = match bounds.first() {
            Some(first) => self.index_of_key(first.value)?,
            None => self.int(0),
        };
        let end = match bounds.get(1) {
            Some(last) => self.payload(last.value, Kind::Int)?,
            None => self.table_length(list)?,
        };
        let (count, open) = (self.on_ints(IntOp::Sub, end, start), self.item_count(list));
        self.guard(Test(Cond::NotAbove, start, end), Reason::Range)?;
        self.guard(Test(Cond::NotAbove, end, open), Reason::Range)?;
        // The results of a call that takes an open run would need other counts than its arguments.
        if self.path.top.is_some() || matches!(sink, Sink::Caller(Some(Wants::All)) | Sink::Inlined)
        {
            return Err(Stop::HandOver);
        }
        for seen in self.seen_counts() {
            let test = self.test(count, Cond::Eq, seen);
            self.when(test, |this| {
                let mut values = Vec::new();
                for distance in 0..seen {
                    let index = this.with_int(IntOp::Add, start, distance);
                    let spot = this.open_item(list, index)?;
                    values.push(this.load_value(spot, Kinds::NONE));
                }
                if let Sink::Run(first, _) = sink {
                    this.room.0 = this.room.0.max(first + seen + 1);
                }
                finish(this, &values)
            })?;
        }
        Err(self.other_count())
    }

    /// Gives a table that has no metatable the one that the site has seen.
    fn set_metatable(&mut self, args: &[Arg], (address, class): (u64, u32), sink: Sink) -> Built {
        let &[object, metatable] = args else {
            return Err(Stop::Unsuited);
        };
        let pointer = self.payload(metatable.value, Kind::Table)?;
        self.require(pointer, Cond::Eq, address as i64, Reason::Shape)?;
        let id = self.int(class);
        self.require_class_lacks(id, Event::Gc)?;
        match object.value {
            // What returns to a caller is made, and that may still leave the region.
            Val::Sunk(sunk) if self.sunk(sunk).class == 0 && matches!(sink, Sink::Caller(_)) => {
                let mut table = crate::build::sinking::SunkTable::clone(self.sunk(sunk));
                if table.values.iter().any(|it| matches!(it, Val::Sunk(_))) {
                    table.values = table.values.iter().map(|&it| self.made(it)).collect();
                }
                table.class = class;
                let cell = self.allocate(&table);
                return self.deliver(sink, &[Val::Typed(Kind::Table, cell)]);
            }
            Val::Sunk(sunk) if self.sunk(sunk).class == 0 => self.change_sunk(sunk).class = class,
            value => {
                let table = self.payload(value, Kind::Table)?;
                self.expect(Self::class_of(table), 0, Reason::Shape)?;
                self.require_flags_clear(table, table::OWN_CLASS)?;
                let (tag, metatable) = (
                    self.int(Kind::Table.tag().unwrap_or(0)),
                    self.address(address),
                );
                if self.request.is_watched {
                    self.append(crate::ir::Op::Watch(0), &[table, table], None);
                }
                self.append(crate::ir::Op::Barrier, &[table, tag, metatable], None);
                self.store(Self::class_of(table), id);
                self.note_content(Self::class_of(table), id, None);
                self.path.has_changed = true;
            }
        }
        self.deliver(sink, &[object.value])
    }
}
