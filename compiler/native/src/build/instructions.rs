//! The choice of code for each stored instruction, and that for moves, upvalues and closures.

use perilune_bytecode::{Capture, Count, Instr, Reg, UnaryOp, Upvalue};

use super::compare::Consumer;
use super::guards::Test;
use super::memory::at;
use super::path::Arg;
use super::values::{Spot, Val};
use super::{Builder, Built, Stop};
use crate::ir::{Alias, Aliases, Cond, IntOp, Pinned, Value, Width};
use crate::layout::{VALUE_BYTES, closure, frame};
use crate::{Cases, Closure, Guess, Kind, Kinds, MAX_ARGUMENTS, Reason};

/// Where the object of a field is.
#[derive(Clone, Copy)]
pub enum Holder {
    Register(Reg),
    Upvalue(Upvalue),
}

impl<'a> Builder<'a, '_> {
    pub fn instruction(&mut self) -> Built {
        use Holder::{Register as R, Upvalue as U};
        match self.instr() {
            Instr::Move { dst, src } => {
                let value = self.source(src).value;
                self.produce(dst, value)
            }
            Instr::LoadNil { dst, count } => {
                let nil = self.nil();
                (dst.0..dst.0 + count).for_each(|register| self.set(Reg(register), nil));
                self.next()
            }
            Instr::GetUpvalue { dst, upvalue } => {
                let value = self.upvalue(upvalue, self.guessed_result());
                self.produce(dst, value)
            }
            Instr::SetUpvalue { upvalue, src } => {
                let value = self.source(src).value;
                let (object, spot) = self.upvalue_spot(upvalue);
                self.assign(object, spot, value, false, Aliases::NONE);
                self.next()
            }
            Instr::GetUpField { dst, table, key }
            | Instr::GetUpSlot {
                dst, table, key, ..
            } => self.get_field(dst, U(table), key, false),
            Instr::GetField { dst, table, key }
            | Instr::GetSlot {
                dst, table, key, ..
            } => self.get_field(dst, R(table), key, false),
            Instr::GetMethod { dst, object, key } => self.get_field(dst, R(object), key, true),
            Instr::SetUpField { table, key, src }
            | Instr::SetUpSlot {
                table, key, src, ..
            } => self.set_field(U(table), key, src),
            Instr::SetField { table, key, src }
            | Instr::SetSlot {
                table, key, src, ..
            } => self.set_field(R(table), key, src),
            Instr::GetIndex { dst, table, key } => self.get_index(dst, table, key),
            Instr::SetIndex { table, key, src } => self.set_index(table, key, src),
            Instr::NewTable { dst, .. } => {
                let Guess::Table(shape) = self.site().guess else {
                    return Err(Stop::HandOver);
                };
                let table = self.new_sunk(shape);
                self.produce(dst, table)
            }
            Instr::InitSlot { table, slot, src } => self.init_slot(table, slot, src),
            Instr::InitList {
                table,
                first,
                count,
                offset,
            } => self.init_list(table, first, count, offset),
            Instr::Binary { op, dst, lhs, rhs } => self.binary(op, dst, [lhs, rhs]),
            Instr::Unary { op, dst, src } => match op {
                UnaryOp::Not => {
                    let value = self.unguarded(src);
                    let truth = self.truth(value);
                    let value = self.boolean(truth.not());
                    self.produce(dst, value)
                }
                UnaryOp::Len => self.length(dst, src),
                UnaryOp::Neg | UnaryOp::BitNot => self.negate(op, dst, src),
            },
            Instr::Concat { dst, first, count } => self.concat(dst, first, count),
            Instr::Compare {
                op,
                dst,
                lhs,
                rhs,
                when,
            } => self.compare(op, [lhs, rhs], Consumer::Store(dst, when)),
            Instr::JumpCompare {
                op,
                lhs,
                rhs,
                when,
                target,
            } => self.compare(op, [lhs, rhs], Consumer::Jump(target, when)),
            Instr::Jump { target } => self.jump(target.0),
            Instr::JumpIf { src, when, target } => {
                let value = self.unguarded(src);
                let truth = self.truth(value);
                self.conclude(Consumer::Jump(target, when), truth)
            }
            Instr::JumpIs {
                src,
                record,
                when,
                target,
            } => self.test_instance(src, record, Consumer::Jump(target, when)),
            Instr::CheckType {
                reg, ty, record, ..
            } => self.check_type(reg, ty, record),
            Instr::GetPrescribed { dst, .. } => {
                let Guess::Constant(record) = self.site().guess else {
                    return Err(Stop::HandOver);
                };
                let record = self.constant(record);
                self.produce(dst, record)
            }
            Instr::Call {
                func,
                args,
                results,
            } => self.call(func, args, results),
            Instr::TailCall { func, args, close } => self.tail_call(func, args, close),
            Instr::Return {
                first,
                count,
                close,
            } => self.return_values(first, count, close),
            Instr::Vararg { dst, count } => self.vararg(dst, count),
            Instr::ForPrep { base, exit } => self.start_count(base, exit.0),
            Instr::ForLoop { base, body } => self.count(base, body.0),
            Instr::IterPrep { base, target } => self.start_iteration(base, target.0),
            Instr::IterCall { base, vars } => self.iterate(base, vars),
            Instr::IterLoop { base, body } => self.continue_iteration(base, body.0),
            Instr::Closure { dst, child } => self.new_closure(dst, child.0),
            Instr::Close { from } => {
                self.close(from)?;
                self.next()
            }
            _ => Err(Stop::HandOver),
        }
    }

    /// The registers of a run.
    pub fn run(&self, first: Reg, count: Count) -> impl Iterator<Item = Reg> + Clone + use<> {
        let count = match count {
            Count::Fixed(count) => count,
            Count::Open => self.path.top.unwrap_or(0).saturating_sub(self.index(first)) as u16,
        };
        (first.0..first.0 + count).map(Reg)
    }

    pub fn holder(&mut self, holder: Holder) -> Arg {
        match holder {
            Holder::Register(register) => self.register(register),
            Holder::Upvalue(upvalue) => {
                let value = self.upvalue(upvalue, self.site().seen.other);
                self.likely(value, self.trusted(self.site().seen.other))
            }
        }
    }

    /// The running closure.
    fn closure(&mut self) -> Value {
        if let Some(closure) = self.frame().closure {
            return closure;
        } else if let Some(closure) = self.request.closure {
            self.uses_closure = true;
            return self.address(self.request.closures[closure as usize].address);
        }
        let callee = self.in_frame(frame::CALLEE, Width::I64);
        self.load(callee)
    }

    pub fn known_closure(&self, closure: Value) -> Option<&'a Closure> {
        let address = self.graph.constant(closure)? as u64;
        self.request
            .closures
            .iter()
            .find(|it| it.address == address)
    }

    fn upvalue_spot(&mut self, Upvalue(index): Upvalue) -> (Value, Spot) {
        let running = self.closure();
        let known = self.known_closure(running);
        let upvalue = match known.and_then(|closure| closure.upvalues[usize::from(index)]) {
            Some((address, _)) => self.address(address),
            None => {
                let offset = closure::UPVALUES + 8 * i32::from(index);
                self.load(at(running, offset, Width::I64, Alias::FIXED))
            }
        };
        let location = self.load(at(upvalue, closure::LOCATION, Width::I64, Alias::OPEN));
        (upvalue, Spot::new(location, 0, Alias::VARIABLES))
    }

    fn upvalue(&mut self, upvalue: Upvalue, seen: Kinds) -> Val {
        let running = self.closure();
        if let Some(closure) = self.known_closure(running)
            && let Some((address, value)) = closure.upvalues[usize::from(upvalue.0)]
            && self.batch.is_fixed(closure.function, upvalue.0)
        {
            self.batch.assumed.insert(address);
            return self.constant(value);
        }
        let (_, spot) = self.upvalue_spot(upvalue);
        self.load_value(spot, self.trusted(seen))
    }

    fn new_closure(&mut self, dst: Reg, child: u32) -> Built {
        let (function, Guess::Child(proto)) = (self.function(), &self.site().guess) else {
            return Err(Stop::HandOver);
        };
        let child = &function.module.functions[function.stored().children[child as usize] as usize];
        let takes_registers = (child.captures.iter()).any(|it| matches!(it, Capture::Register(_)));
        if takes_registers && !self.is_in_own_frame() || self.site().seen.cases.has(Cases::HARD) {
            return Err(Stop::HandOver);
        }
        let operands = [
            self.address(*proto),
            self.closure(),
            self.pinned(Pinned::Base),
        ];
        let closure = self.call_helper(
            self.runtime.helpers.new_closure,
            &operands,
            Alias::OPEN.into(),
        );
        self.require(closure, Cond::Ne, 0, Reason::Declined)?;
        self.produce(dst, Val::Typed(Kind::Closure, closure))
    }

    /// Closes the upvalues from a register up. It can be done again, so the instruction may still leave.
    pub fn close(&mut self, from: Reg) -> Built {
        // An inlined function has neither captured a register nor marked one.
        if !self.is_in_own_frame() {
            return Ok(());
        } else if self.site().seen.cases.has(Cases::HARD) || self.site().seen.distrust > 1 {
            return Err(Stop::HandOver);
        }
        let base = self.pinned(Pinned::Base);
        let start = self.with_int(IntOp::Add, base, i32::from(from.0) * VALUE_BYTES);
        let is_unusual =
            self.site().seen.cases.has(Cases::UNUSUAL) || self.site().seen.distrust > 0;
        if self.open_registers().reaches(from.0.into()) || is_unusual {
            let writes = Aliases::from(Alias::OPEN) | Alias::VARIABLES;
            return self.call_to_do(self.runtime.helpers.close, &[start], writes);
        }
        let closables = self.in_thread(self.runtime.thread.closables, Alias::FIXED);
        self.expect(closables, 0, Reason::Shape)?;
        // Only edited code has an upvalue here. With none at all, a word of zeros stands in.
        let highest = self.in_thread(self.runtime.thread.open_upvalue, Alias::OPEN);
        let (highest, none) = (self.load(highest), self.data(&[0; 2]));
        let is_none = self.test(highest, Cond::Eq, 0);
        let highest = self.select(is_none, none, highest);
        let location = self.load(at(highest, closure::LOCATION, Width::I64, Alias::OPEN));
        self.guard(Test(Cond::Below, location, start), Reason::Shape)
            .map(drop)
    }

    fn concat(&mut self, dst: Reg, first: Reg, count: u16) -> Built {
        let parts: Vec<_> = self
            .run(first, Count::Fixed(count))
            .map(|it| self.register(it))
            .collect();
        let are_plain = |part: &Arg| part.likely.meets(Kinds::NUMBERS | Kind::Str);
        let is_hard = self.site().seen.cases.has(Cases::HARD);
        if parts.len() > MAX_ARGUMENTS || !parts.iter().all(are_plain) || is_hard {
            return Err(Stop::HandOver);
        }
        let count = self.pass(&parts.iter().map(|part| part.value).collect::<Vec<_>>());
        let string = self.call_helper(self.runtime.helpers.concat, &[count], Aliases::NONE);
        self.require(string, Cond::Ne, 0, Reason::Declined)?;
        self.owe_for_helper();
        self.produce(dst, Val::Typed(Kind::Str, string))
    }
}
