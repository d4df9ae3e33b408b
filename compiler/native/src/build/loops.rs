//! The start and the end of a pass, and the instructions of `for`.

use perilune_bytecode::{Count, Instr, Reg};

use super::calls::Sink;
use super::guards::Test;
use super::memory::at;
use super::path::{Arg, Register};
use super::values::{Spot, Val, bank_of, guessable};
use super::{Builder, Built, Stop};
use crate::flow::Loop;
use crate::ir::{Alias, Aliases, Bank, Cond, End, FloatOp, IntOp, LoopData, UnaryOp, Value, Width};
use crate::layout::{VALUE_BYTES, table};
use crate::{Callee, Cases, Event, Guess, Inline, Kind, Kinds, Reason};

/// A loop whose passes are being built.
pub struct OpenLoop {
    pub start: u32,
    data: LoopData,
    /// The registers that the header has parameters for, each with one kind, those of numbers, or all.
    carried: Vec<(u32, Kinds)>,
}

fn after(Reg(base): Reg, distance: u16) -> Reg {
    Reg(base + distance)
}

impl Builder<'_, '_> {
    pub fn open_loop(&mut self, found: Loop) -> Built {
        self.make_all();
        let (site, open) = (self.site(), self.open_registers());
        let live = self.function().stored().live[found.start as usize];
        let mut carried = Vec::new();
        for register in found
            .written
            .iter()
            .filter(|&it| it < live.into() && !open.has(it))
        {
            let seen = site.kinds(register as u16);
            let is_guessed =
                site.seen.caution < 3 && (guessable(seen).is_some() || seen == Kinds::NUMBERS);
            carried.push((
                self.index(Reg(register as u16)),
                if is_guessed { seen } else { Kinds::ANY },
            ));
        }
        if let Instr::ForLoop { base, .. } = self.function().stored().code[found.end as usize] {
            self.share_counter(base, &carried)?;
        }
        let inputs = self.carry(&carried)?;
        let (entry, snapshot) = (self.path.block, self.snapshot());
        let header = self.new_block(entry, self.graph.blocks[entry].is_cold);
        self.end_block(End::Jump(header, inputs));
        (self.path.block, self.path.snapshot) = (header, None);
        self.place_block();
        for &(index, kinds) in &carried {
            let value = Some(match kinds.only() {
                Some(kind) => Val::Typed(kind, self.new_parameter(header, bank_of(kind))),
                None => {
                    let halves @ [bits, tag] =
                        [(); 2].map(|()| self.new_parameter(header, Bank::Int));
                    if kinds == Kinds::NUMBERS {
                        let float = self.new_parameter(header, Bank::Float);
                        self.note_float(halves, float, header);
                    }
                    Val::Boxed { tag, bits, kinds }
                }
            });
            self.path.put(
                index,
                Register {
                    value,
                    is_dirty: true,
                },
            );
        }
        self.forget(Aliases::ALL);
        let data = LoopData {
            entry,
            header,
            latches: Vec::new(),
            snapshot,
            caution: site.seen.caution,
        };
        let start = found.start;
        self.scope().open_loops.push(OpenLoop {
            start,
            data,
            carried,
        });
        Ok(())
    }

    /// Lets the variable of a numeric loop start as the same value as its counter, so that they can share
    /// a register.
    fn share_counter(&mut self, base: Reg, carried: &[(u32, Kinds)]) -> Built {
        let registers = [base, after(base, 3)].map(|register| self.index(register));
        let are_ints = registers
            .iter()
            .all(|&index| carried.contains(&(index, Kind::Int.into())));
        if are_ints && self.site().seen.caution == 0 {
            let [counter, variable] = registers.map(|index| self.slot(index, Kind::Int.into()));
            let (counter, variable) = (
                self.payload(counter, Kind::Int)?,
                self.payload(variable, Kind::Int)?,
            );
            self.guard(Test(Cond::Eq, counter, variable), Reason::Hoisted)?;
            self.path.registers[registers[1] as usize].value = Some(Val::Typed(Kind::Int, counter));
        }
        Ok(())
    }

    /// The inputs of a header's parameters.
    fn carry(&mut self, carried: &[(u32, Kinds)]) -> Built<Vec<Value>> {
        let mut inputs = Vec::new();
        for &(index, kinds) in carried {
            let value = self.slot(index, kinds);
            match kinds.only() {
                Some(kind) => inputs.push(self.payload(value, kind)?),
                None => inputs.extend(self.halves(value)),
            }
            if kinds == Kinds::NUMBERS {
                inputs.push(self.number_as_float(value)?);
            }
        }
        Ok(inputs)
    }

    pub fn go_round(&mut self, index: usize) -> Built {
        self.make_all();
        let carried = self.scope().open_loops[index].carried.clone();
        let (inputs, latch) = (self.carry(&carried)?, self.path.block);
        let data = &mut self.scope().open_loops[index].data;
        data.latches.push(latch);
        let header = data.header;
        self.end_block(End::Jump(header, inputs));
        Ok(())
    }

    /// Says whether any path has gone round.
    pub fn close_loop(&mut self) -> bool {
        let closed = self
            .scope()
            .open_loops
            .pop()
            .filter(|it| !it.data.latches.is_empty());
        closed
            .map(|closed| self.graph.loops.push(closed.data))
            .is_some()
    }

    /// Has `arm` finish the instruction for each direction that the step has had.
    fn for_each_direction(
        &mut self,
        step: Val,
        mut arm: impl FnMut(&mut Self, bool) -> Built,
    ) -> Built {
        let [is_up, is_down] = match step {
            Val::Typed(Kind::Float, step) => {
                let zero = self.float(0.0);
                [
                    Test(Cond::FloatLt, zero, step),
                    Test(Cond::FloatLt, step, zero),
                ]
            }
            _ => {
                let step = self.payload(step, Kind::Int)?;
                [Cond::Gt, Cond::Lt].map(|cond| self.test(step, cond, 0))
            }
        };
        let cases = self.site().seen.cases;
        let goes_up = match self.outcome(is_up) {
            Some((truth, _)) => truth,
            None if cases.has(Cases::UP) && cases.has(Cases::DOWN) => {
                self.when(is_up, |this| arm(this, true))?;
                false
            }
            None => !cases.has(Cases::DOWN),
        };
        self.guard(if goes_up { is_up } else { is_down }, Reason::Range)?;
        arm(self, goes_up)
    }

    pub fn start_count(&mut self, base: Reg, exit: u32) -> Built {
        let [first, limit, step] = [0, 1, 2].map(|distance| self.register(after(base, distance)));
        let targets = [exit, self.frame().pc + 1];
        let quick = |this: &mut Self| {
            this.when_ints([first, step], |this, [first, step]| {
                this.for_each_direction(Val::Typed(Kind::Int, step), |this, is_up| {
                    this.for_each_kind(
                        limit,
                        limit.likely.and(Kinds::NUMBERS),
                        |this, kind, limit| {
                            let last = if kind == Kind::Int {
                                limit
                            } else {
                                this.whole_limit(limit, is_up)?
                            };
                            let is_past =
                                Test(if is_up { Cond::Gt } else { Cond::Lt }, first, last);
                            let values =
                                [first, last, step, first].map(|it| Val::Typed(Kind::Int, it));
                            this.enter_count(base, is_past, targets, values)
                        },
                    )
                })
            })?;
            let (first, last) = (
                this.number_as_float(first.value)?,
                this.number_as_float(limit.value)?,
            );
            let step = this.number_as_float(step.value)?;
            this.for_each_direction(Val::Typed(Kind::Float, step), |this, is_up| {
                let (low, high) = if is_up { (first, last) } else { (last, first) };
                let values = [first, last, step, first].map(|it| Val::Typed(Kind::Float, it));
                this.enter_count(base, Test(Cond::FloatLt, high, low), targets, values)
            })
        };
        self.in_ways(Cases::USUAL, quick, |_| Err(Stop::HandOver))
    }

    fn enter_count(
        &mut self,
        base: Reg,
        is_past: Test,
        [exit, body]: [u32; 2],
        values: [Val; 4],
    ) -> Built {
        self.branch(is_past.not(), [body, exit], |this| {
            (0..)
                .zip(values)
                .for_each(|(distance, value)| this.set(after(base, distance), value));
        })
    }

    /// The last integer that a loop with a float for its limit may reach.
    fn whole_limit(&mut self, limit: Value, is_up: bool) -> Built<Value> {
        let sign = if is_up { 1.0 } else { -1.0 };
        let (rounding, most) = if is_up {
            (UnaryOp::Floor, i64::MAX)
        } else {
            (UnaryOp::Ceil, i64::MIN)
        };
        let (factor, end, start) = (
            self.float(sign),
            self.float(-(i64::MIN as f64)),
            self.float(i64::MIN as f64),
        );
        let onward = self.on_floats(FloatOp::Mul, limit, factor);
        self.guard(Test(Cond::FloatLt, start, onward), Reason::Range)?;
        let rounded = self.unary(rounding, limit, Bank::Float);
        let (whole, most) = (
            self.unary(UnaryOp::FloatToInt, rounded, Bank::Int),
            self.int(most),
        );
        let is_within = self.flag(Test(Cond::FloatLt, onward, end));
        let is_within = self.test(is_within, Cond::Ne, 0);
        Ok(self.select(is_within, whole, most))
    }

    pub fn count(&mut self, base: Reg, body: u32) -> Built {
        let operands @ [counter, limit, step] =
            [0, 1, 2].map(|distance| self.register(after(base, distance)));
        let (seen, targets) = (self.site().seen, [body, self.frame().pc + 1]);
        let step_to = move |kind, next| {
            move |this: &mut Self| {
                [0, 3]
                    .into_iter()
                    .for_each(|it| this.set(after(base, it), Val::Typed(kind, next)))
            }
        };
        let quick = |this: &mut Self| {
            this.when_ints(operands, |this, [counter, limit, mut step]| {
                if let (Some(usual), None) = (seen.number, this.graph.constant(step))
                    && !seen.cases.has(Cases::VARIES)
                {
                    this.require(step, Cond::Eq, usual, Reason::Range)?;
                    step = this.int(usual);
                }
                this.for_each_direction(Val::Typed(Kind::Int, step), |this, is_up| {
                    let (low, high) = if is_up {
                        (counter, limit)
                    } else {
                        (limit, counter)
                    };
                    let mut goes_on = Test(Cond::Lt, low, high);
                    if !matches!(this.graph.constant(step), Some(1 | -1)) {
                        // Only the debug library puts the counter past the limit. The distance cannot overflow.
                        this.guard(Test(Cond::Le, low, high), Reason::Range)?;
                        let distance = this.on_ints(IntOp::Sub, high, low);
                        let stride = this.with_int(IntOp::Mul, step, if is_up { 1 } else { -1 });
                        goes_on = Test(Cond::NotBelow, distance, stride);
                    }
                    this.branch(goes_on, targets, |this| {
                        let next = this.on_ints(IntOp::Add, counter, step);
                        step_to(Kind::Int, next)(this);
                    })
                })
            })?;
            let (counter, limit) = (
                this.payload(counter.value, Kind::Float)?,
                this.payload(limit.value, Kind::Float)?,
            );
            let step = this.payload(step.value, Kind::Float)?;
            let next = this.on_floats(FloatOp::Add, counter, step);
            this.for_each_direction(Val::Typed(Kind::Float, step), |this, is_up| {
                let (low, high) = if is_up { (next, limit) } else { (limit, next) };
                this.branch(
                    Test(Cond::FloatLe, low, high),
                    targets,
                    step_to(Kind::Float, next),
                )
            })
        };
        self.in_ways(Cases::USUAL, quick, |_| Err(Stop::HandOver))
    }

    pub fn is_native(&mut self, function: Val, address: u64) -> Test {
        let [bits, tag] = self.halves(function);
        if function.kinds() == Kind::Native.into() {
            return self.test(bits, Cond::Eq, address as i64);
        }
        let bits = self.with_int(IntOp::Xor, bits, address as i64);
        let tag = self.with_int(IntOp::Xor, tag, Kind::Native.tag().unwrap_or(0));
        let difference = self.on_ints(IntOp::Or, bits, tag);
        self.test(difference, Cond::Eq, 0)
    }

    pub fn start_iteration(&mut self, base: Reg, target: u32) -> Built {
        let [function, subject, control, closing] =
            [0, 1, 2, 3].map(|distance| self.register(after(base, distance)));
        let quick = |this: &mut Self| {
            this.payload(closing.value, Kind::Nil)?;
            if function.value.kinds().has(Kind::Native) {
                let is_next = this.is_native(function.value, this.runtime.next);
                this.when(is_next, |this| {
                    if subject.value.kinds() != Kind::Array.into() {
                        this.payload(subject.value, Kind::Table)?;
                        this.payload(control.value, Kind::Nil)?;
                        let cursor = Val::Typed(Kind::Light, this.int(0));
                        this.set(after(base, 3), cursor);
                    }
                    this.jump(target)
                })?;
            }
            this.jump(target)
        };
        self.in_ways(Cases::USUAL, quick, |_| Err(Stop::HandOver))
    }

    pub fn iterate(&mut self, base: Reg, vars: u16) -> Built {
        let Guess::Callees(callees) = &self.site().guess else {
            return Err(Stop::HandOver);
        };
        let function = self.register(base).value;
        let sink = Sink::Run(self.index(after(base, 4)), Count::Fixed(vars));
        self.for_each_callee(callees, |this, callee| {
            let (subject, control) = (this.register(after(base, 1)), this.register(after(base, 2)));
            let cursor = this.register(after(base, 3)).value;
            let inline = match callee {
                Callee::Library(_, library) => library.inline,
                _ => Inline::No,
            };
            if inline == Inline::Next && subject.likely.has(Kind::Table) {
                let is_next = this.is_native(function, this.runtime.next);
                this.guard(is_next, Reason::Callee)?;
                return this.traverse(base, subject.value, cursor, sink);
            }
            let has_cursor = this.has_kind(cursor, Kind::Light);
            this.guard(has_cursor.not(), Reason::Type)?;
            match callee {
                Callee::Library(address, _) if inline == Inline::IpairsStep => {
                    let is_it = this.is_native(function, address);
                    this.guard(is_it, Reason::Callee)?;
                    this.step_by_index(subject, control.value, sink)
                }
                Callee::Script(..) => {
                    let func = this.index(after(base, 4));
                    this.call_script(
                        callee,
                        function,
                        func,
                        &[subject.value, control.value],
                        sink,
                    )
                }
                _ => Err(Stop::HandOver),
            }
        })
    }

    /// A pass of `ipairs`.
    fn step_by_index(&mut self, subject: Arg, control: Val, sink: Sink) -> Built {
        let index = self.payload(control, Kind::Int)?;
        let give = |this: &mut Self, value| {
            let key = Val::Typed(Kind::Int, this.with_int(IntOp::Add, index, 1));
            this.deliver(sink, &[key, value])
        };
        if let Some(element) = self.site().element {
            let array = self.array(subject.value, element)?;
            let length = self.array_length(array);
            self.when(Test(Cond::Below, index, length), |this| {
                let value = this.read_element(array, element, index)?;
                this.require_value(value)?;
                give(this, value)
            })?;
            return self.deliver(sink, &[]);
        }
        let table = self.payload(subject.value, Kind::Table)?;
        self.require_lacks(table, Event::Index)?;
        let count = self.item_count(table);
        self.when(Test(Cond::Below, index, count), |this| {
            let spot = this.open_item(table, index)?;
            let tag = this.load(spot.tag());
            let is_present = this.test(tag, Cond::Ne, Kind::Nil.tag().unwrap_or(0));
            this.when(is_present, |this| {
                let value = this.load_value(spot, this.trusted(this.site().seen.result));
                give(this, value)
            })?;
            this.deliver(sink, &[])
        })?;
        self.guard(Test(Cond::Eq, index, count), Reason::Range)?;
        self.deliver(sink, &[])
    }

    /// A pass of `pairs`.
    fn traverse(&mut self, base: Reg, subject: Val, cursor: Val, sink: Sink) -> Built {
        let (table, cursor) = (
            self.payload(subject, Kind::Table)?,
            self.payload(cursor, Kind::Light)?,
        );
        let seen = self.site().seen;
        let give = |this: &mut Self, next, pair: [Val; 2]| {
            this.set(after(base, 3), Val::Typed(Kind::Light, next));
            this.deliver(sink, &pair)
        };
        if seen.cases.has(Cases::ENTRY) {
            self.attempt(true, false, |this| {
                let position = this.with_int(IntOp::Sub, cursor, table::CURSOR_IN_ENTRIES << 32);
                let (entry, hash) = (this.entry_at(table, position)?, this.hash_part(table)?);
                let first_live = at(hash, this.runtime.hash.first_live, Width::U32, Alias::LISTS);
                this.require_of(
                    first_live,
                    Cond::Below,
                    this.runtime.hash.condemned,
                    Reason::Range,
                )?;
                // A named store changes an entry too, so nothing is kept of this.
                let value =
                    this.load_value(Spot::new(entry, VALUE_BYTES, Alias::VOLATILE), seen.result);
                this.require_value(value)?;
                let key = this.load_value(Spot::new(entry, 0, Alias::VOLATILE), seen.other);
                this.require_value(key)?;
                let next = this.with_int(IntOp::Add, cursor, 1);
                give(this, next, [key, value])
            })?;
        }
        if seen.cases.has(Cases::USUAL) {
            self.attempt(true, false, |this| {
                let spot = this.open_item(table, cursor)?;
                let value = this.load_value(spot, seen.result);
                this.require_value(value)?;
                let next = this.with_int(IntOp::Add, cursor, 1);
                give(this, next, [Val::Typed(Kind::Int, next), value])
            })?;
        }
        let next = self.call_helper(
            self.runtime.helpers.advance,
            &[table, cursor],
            Aliases::NONE,
        );
        self.owe_for_helper();
        let has_more = self.test(next, Cond::Ne, 0);
        self.when(has_more, |this| {
            let pair = [0, 1].map(|index| {
                let spot = this.argument_spot(index);
                this.load_value(spot, Kinds::NONE)
            });
            give(this, next, pair)
        })?;
        self.deliver(sink, &[])
    }

    pub fn continue_iteration(&mut self, base: Reg, body: u32) -> Built {
        let first = self.unguarded(after(base, 4));
        let is_nil = self.has_kind(first, Kind::Nil);
        self.branch(is_nil.not(), [body, self.frame().pc + 1], |this| {
            this.set(after(base, 2), first)
        })
    }
}
