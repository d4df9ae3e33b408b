//! One stored instruction, with its full meaning. The handlers fall back on this.

use perilune_bytecode::{Count, Instr, Reg, Src, StrConst, Target, Upvalue as UpvalueIndex};

use super::loops::{next_count, start_cursor};
use super::{Origin, Outcome};
use crate::error::Result;
use crate::heap::{Heap, Spelling};
use crate::object::{Closure, Gc, LayoutId, Packed, Place, Thread, Upvalue, Wanted};
use crate::state::{Next, State};
use crate::steps;

/// The running script frame, by index, so that it survives the stack's moving.
#[derive(Clone, Copy)]
pub struct Activation {
    thread: Gc<Thread>,
    pub closure: Gc<Closure>,
    base: usize,
    pub pc: usize,
}

impl Activation {
    #[inline(always)]
    pub fn current(state: &State) -> Activation {
        let stack = &state.thread.stack;
        let Some((closure, pc)) = stack.frame().position() else {
            unreachable!("a script is running")
        };
        Activation {
            thread: state.thread,
            closure,
            base: stack.base(),
            pc,
        }
    }

    #[inline(always)]
    pub fn instr(self) -> Instr {
        self.closure.proto.function().code[self.pc]
    }

    #[inline(always)]
    fn index(self, reg: Reg) -> usize {
        self.base + usize::from(reg.0)
    }

    #[inline(always)]
    pub fn get(self, reg: Reg) -> Packed {
        self.thread.stack.get(self.index(reg))
    }

    #[inline(always)]
    fn set(self, reg: Reg, value: Packed) {
        self.thread.stack.set(self.index(reg), value);
    }

    #[inline(always)]
    fn places(&self, first: Reg) -> &[Place] {
        &self.thread.stack.values()[self.index(first)..]
    }

    pub fn loop_places(&self, base: Reg) -> &[Place; 4] {
        self.places(base)
            .first_chunk()
            .unwrap_or_else(|| unreachable!("rule V2 keeps a loop in its frame"))
    }

    #[inline(always)]
    pub fn read(self, src: Src) -> Packed {
        match src {
            Src::Reg(reg) => self.get(reg),
            Src::Const(constant) => self.closure.proto.constant(constant.0),
        }
    }

    #[inline(always)]
    pub fn name(self, key: StrConst) -> Packed {
        self.closure.proto.constant(key.0)
    }

    #[inline(always)]
    pub fn upvalue(self, index: UpvalueIndex) -> Gc<Upvalue> {
        self.closure
            .upvalue(index.0.into())
            .unwrap_or_else(|| unreachable!("the verifier checks upvalues"))
    }

    /// Where a run of registers ends.
    #[inline(always)]
    fn end_of(self, first: usize, count: Count) -> usize {
        match count {
            Count::Fixed(count) => first + usize::from(count),
            Count::Open => self.thread.stack.top.get().max(first),
        }
    }

    /// Puts the top after a call's arguments, and gives the index of its function.
    fn arguments(self, func: Reg, args: Count) -> usize {
        self.thread
            .stack
            .top
            .set(self.end_of(self.index(func) + 1, args));
        self.index(func)
    }

    fn local_name(self, reg: Reg) -> Vec<u8> {
        let locals = &self.closure.proto.function().debug.locals;
        let declared = locals
            .iter()
            .rfind(|local| local.reg == reg && local.start as usize <= self.pc + 1);
        declared.map_or(b"?".to_vec(), |local| local.name.to_vec())
    }
}

fn from_reg(reg: Reg) -> Origin {
    Origin::Operand(Src::Reg(reg))
}

impl State {
    /// Runs the top frame's current instruction.
    #[inline(always)]
    pub fn step(&mut self) -> Result<Next> {
        if self.host.profiler.is_some() {
            return self.step_profiled();
        }
        self.step_unwatched()
    }

    #[inline(never)]
    pub fn step_unwatched(&mut self) -> Result<Next> {
        let frame = Activation::current(self);
        let (instr, proto) = (frame.instr(), frame.closure.proto);

        let outcome = match instr {
            Instr::GetUpField { table, key, .. } => self.index(
                frame.upvalue(table).place().get(),
                frame.name(key),
                Origin::Upvalue(table),
            )?,
            Instr::GetUpSlot { table, key, .. } => self.index(
                frame.upvalue(table).place().get(),
                frame.name(key),
                Origin::Upvalue(table),
            )?,
            Instr::GetSlot { table, key, .. } => {
                self.index(frame.get(table), frame.name(key), from_reg(table))?
            }
            Instr::GetField { table, key, .. } => {
                self.index(frame.get(table), frame.name(key), from_reg(table))?
            }
            Instr::GetIndex { table, key, .. } => {
                self.index(frame.get(table), frame.read(key), from_reg(table))?
            }
            Instr::GetMethod { dst, object, key } => {
                return self.get_method(frame, dst, object, key);
            }
            Instr::SetUpField { table, key, src }
            | Instr::SetUpSlot {
                table, key, src, ..
            } => {
                let object = frame.upvalue(table).place().get();
                self.new_index(
                    object,
                    frame.name(key),
                    frame.read(src),
                    Spelling::Name,
                    Origin::Upvalue(table),
                )?
            }
            Instr::SetField { table, key, src }
            | Instr::SetSlot {
                table, key, src, ..
            } => self.new_index(
                frame.get(table),
                frame.name(key),
                frame.read(src),
                Spelling::Name,
                from_reg(table),
            )?,
            Instr::SetIndex { table, key, src } => self.new_index(
                frame.get(table),
                frame.read(key),
                frame.read(src),
                Spelling::Computed,
                from_reg(table),
            )?,
            Instr::Binary { op, lhs, rhs, .. } => self.binary(
                op,
                frame.read(lhs),
                frame.read(rhs),
                [lhs, rhs].map(Origin::Operand),
            )?,
            Instr::Unary { op, src, .. } => self.unary(op, frame.get(src), from_reg(src))?,
            Instr::Compare { op, lhs, rhs, .. } | Instr::JumpCompare { op, lhs, rhs, .. } => {
                self.compare(op, frame.read(lhs), frame.read(rhs))?
            }
            Instr::GetRef { reference, .. } => {
                self.read_through(frame.get(reference), from_reg(reference))?
            }
            Instr::SetRef { reference, src } => {
                self.write_through(frame.get(reference), frame.read(src), from_reg(reference))?
            }
            Instr::RefIndex { object, key, .. } => Outcome::Value(self.refer_to_element(
                frame.get(object),
                frame.read(key),
                from_reg(object),
            )?),
            Instr::RefLocal {
                local, ty, record, ..
            } => {
                let capture =
                    |heap: &mut Heap| heap.capture(&frame.thread.stack, frame.index(local));
                Outcome::Value(self.refer_to_variable(frame.value_type(ty, record), capture)?)
            }
            Instr::RefUpvalue {
                upvalue,
                ty,
                record,
                ..
            } => {
                Outcome::Value(self.refer_to_variable(frame.value_type(ty, record), |_| {
                    Ok(frame.upvalue(upvalue))
                })?)
            }
            Instr::FieldRecord { record, key, .. } => {
                Outcome::Value(self.record_to_check(frame, frame.get(record), key)?)
            }
            Instr::GetPrescribed { decl, .. } => {
                Outcome::Value(self.check_record(frame, self.find_prescribed(frame, decl), decl)?)
            }
            Instr::CheckType {
                reg,
                ty,
                record,
                name,
            } => Outcome::Value(self.check_variable(
                Some(frame.name(name)),
                frame.value_type(ty, record),
                frame.get(reg),
            )?),
            Instr::JumpIs { src, record, .. } => {
                let is_instance = |record| self.heap.is_instance(frame.get(src), record);
                Outcome::Value(Packed::bool(
                    frame.get(record).as_table().is_some_and(is_instance),
                ))
            }
            Instr::Move { src, .. } => Outcome::Value(frame.read(src)),
            Instr::GetUpvalue { upvalue, .. } => {
                Outcome::Value(frame.upvalue(upvalue).place().get())
            }
            Instr::NewTable { shape, items, .. } => {
                let items = steps::constructor_items(proto.function(), items);
                let table =
                    self.allocating(&[], |heap| heap.construct(proto, frame.pc, shape, items))?;
                Outcome::Value(table.into())
            }
            Instr::NewData { data, start, .. } => {
                let data = proto.function().string(data).unwrap_or_default();
                Outcome::Value(self.unpack_data(proto, data, start)?)
            }
            Instr::ShareRecords { .. } => Outcome::Value(
                self.allocating(&[], |heap| heap.new_table(LayoutId::EMPTY, 0, 0))?
                    .into(),
            ),
            Instr::NewRecord { shared, name, .. } => {
                Outcome::Value(self.stand_in(frame.get(shared), frame.text(name))?)
            }
            Instr::FindRecord {
                environment,
                module,
                name,
                ..
            } => Outcome::Value(self.find_record(frame, environment, module, name)?),
            Instr::Closure { child, .. } => {
                self.note_file_locals(frame, false)?;
                let closure = self.allocating(&[], |heap| {
                    let child = heap.child_proto(proto, child)?;
                    heap.instantiate_child(child, frame.closure, frame.thread, frame.base)
                })?;
                Outcome::Value(closure.into())
            }
            _ => return self.step_statement(frame, instr),
        };
        self.complete(frame, outcome, 0)
    }

    fn get_method(
        &mut self,
        frame: Activation,
        dst: Reg,
        object: Reg,
        key: StrConst,
    ) -> Result<Next> {
        let receiver = frame.get(object);
        let outcome = self.index(receiver, frame.name(key), from_reg(object))?;
        frame.set(Reg(dst.0 + 1), receiver);
        self.complete(frame, outcome, frame.index(dst) + 2)
    }

    /// Finishes the instruction, or calls its metamethod above what is live and at least at `floor`.
    #[inline(always)]
    fn complete(&mut self, frame: Activation, outcome: Outcome, floor: usize) -> Result<Next> {
        let (handler, [first, second], third, wanted) = match outcome {
            Outcome::Value(value) => return Ok(self.finish(frame, value)),
            Outcome::Call(handler, args, third) => (handler, args, third, Wanted::FINISH),
            Outcome::CallNegated(handler, args) => (handler, args, None, Wanted::FINISH_NEGATED),
        };
        let args = [first, second, third.unwrap_or(Packed::NIL)];
        let args = &args[..2 + usize::from(third.is_some())];
        let func = frame.thread.stack.live_end().max(floor);
        // Growing the stack may collect, which must not clear what lies below the floor.
        frame.thread.stack.top.set(func);
        self.holding_top(|state| state.place_call(func, handler, args))?;
        Ok(Next::call(func, wanted))
    }

    /// Finishes the current instruction with what a function returned at `func`.
    #[inline(never)]
    pub fn finish_after_call(&mut self, func: usize, wanted: Wanted) -> Result<Next> {
        let frame = Activation::current(self);
        let stack = &frame.thread.stack;
        if stack.top.get() == func {
            stack.set(func, Packed::NIL);
        }
        match frame.instr() {
            Instr::Concat { dst, first, .. } => self.concat(dst, frame.index(first), func + 1),
            Instr::Close { .. } | Instr::Return { .. } => {
                // The closer was called just above the results, so this restores their end.
                stack.top.set(func);
                self.step()
            }
            _ if wanted == Wanted::FINISH => Ok(self.finish(frame, stack.get(func))),
            _ => Ok(self.finish(frame, Packed::bool(!stack.get(func).is_truthy()))),
        }
    }

    /// Stores or tests the value that the instruction has worked out, and moves on.
    #[inline(always)]
    fn finish(&mut self, frame: Activation, value: Packed) -> Next {
        match frame.instr() {
            Instr::Move { dst, .. }
            | Instr::GetUpvalue { dst, .. }
            | Instr::GetUpField { dst, .. }
            | Instr::GetField { dst, .. }
            | Instr::GetIndex { dst, .. }
            | Instr::GetMethod { dst, .. }
            | Instr::GetSlot { dst, .. }
            | Instr::GetUpSlot { dst, .. }
            | Instr::GetRef { dst, .. }
            | Instr::RefIndex { dst, .. }
            | Instr::RefLocal { dst, .. }
            | Instr::RefUpvalue { dst, .. }
            | Instr::GetPrescribed { dst, .. }
            | Instr::FieldRecord { dst, .. }
            | Instr::CheckType { reg: dst, .. }
            | Instr::NewTable { dst, .. }
            | Instr::NewData { dst, .. }
            | Instr::ShareRecords { dst }
            | Instr::NewRecord { dst, .. }
            | Instr::FindRecord { dst, .. }
            | Instr::Closure { dst, .. }
            | Instr::Binary { dst, .. }
            | Instr::Unary { dst, .. } => frame.set(dst, value),
            Instr::Compare { dst, when, .. } => {
                frame.set(dst, Packed::bool(value.is_truthy() == when))
            }
            Instr::JumpCompare { when, target, .. } | Instr::JumpIs { when, target, .. } => {
                return self.branch(frame, value.is_truthy() == when, target);
            }
            _ => {}
        }
        frame.thread.stack.frame().advance();
        Next::Script
    }

    fn branch(&mut self, frame: Activation, is_taken: bool, target: Target) -> Next {
        let pc = if is_taken {
            target.0 as usize
        } else {
            frame.pc + 1
        };
        if pc <= frame.pc {
            self.budget
                .spend(frame.closure.proto.pass_steps(pc, frame.pc));
        }
        frame.thread.stack.frame().jump(pc);
        Next::Script
    }

    /// The instructions that do something other than work out one value.
    fn step_statement(&mut self, frame: Activation, instr: Instr) -> Result<Next> {
        let stack = &frame.thread.stack;
        match instr {
            Instr::LoadNil { dst, count } => {
                frame.places(dst)[..count.into()]
                    .iter()
                    .for_each(|place| place.set(Packed::NIL));
            }
            Instr::SetUpvalue { upvalue, src } => {
                let variable = frame.upvalue(upvalue);
                self.before_assignment(
                    Packed::reference(variable.erase(), 0),
                    0,
                    variable.place().get(),
                );
                self.heap
                    .barrier(variable, variable.place(), frame.read(src));
                variable.place().set(frame.read(src));
            }
            Instr::InitSlot { table, slot, src } => {
                // Edited code may give any table, so the store goes by name, with every check.
                let place = frame.get(table).as_table().and_then(|table| {
                    Some((
                        table,
                        *self
                            .heap
                            .layouts
                            .names(table.layout())
                            .get(usize::from(slot))?,
                    ))
                });
                let (table, name) =
                    place.ok_or_else(|| self.runtime_error("constructor has no such slot"))?;
                self.raw_set(table, name.into(), frame.read(src), Spelling::Name)?;
            }
            Instr::InitList {
                table,
                first,
                count,
                offset,
            } => {
                let table = frame
                    .get(table)
                    .as_table()
                    .ok_or_else(|| self.runtime_error("constructor has no table"))?;
                self.check_writable(table, Packed::NIL)?;
                let run = frame.index(first)..frame.end_of(frame.index(first), count);
                self.budget.spend(steps::values(run.len()));
                self.allocating(&[table.into()], |heap| {
                    heap.init_items(table, offset as usize, &stack.values()[run.clone()])
                })?;
            }
            Instr::Concat { dst, first, count } => {
                return self.concat(
                    dst,
                    frame.index(first),
                    frame.index(first) + usize::from(count),
                );
            }
            Instr::Jump { target } => return Ok(self.branch(frame, true, target)),
            Instr::JumpIf { src, when, target } => {
                return Ok(self.branch(frame, frame.get(src).is_truthy() == when, target));
            }
            Instr::Call {
                func,
                args,
                results,
            } => return Ok(Next::call(frame.arguments(func, args), Wanted::of(results))),
            Instr::TailCall { func, args, close } => {
                self.note_file_locals(frame, true)?;
                return self.tail_call(frame.arguments(func, args), close);
            }
            Instr::Return {
                first,
                count,
                close,
            } => {
                self.note_file_locals(frame, true)?;
                if let Some(closer) = if close {
                    self.close_block(frame.base)?
                } else {
                    None
                } {
                    return Ok(closer);
                }
                stack.top.set(frame.end_of(frame.index(first), count));
                return Ok(Next::returning(frame.index(first)));
            }
            Instr::ForPrep { base, exit } => {
                let texts = frame.loop_places(base)[..3]
                    .iter()
                    .filter_map(|place| place.get().as_str());
                self.budget
                    .spend_bytes(texts.map(|text| text.bytes().len()).sum());
                let runs = self.start_count(frame.loop_places(base));
                self.pay_heap();
                let runs = runs?;
                return Ok(self.branch(frame, !runs, exit));
            }
            Instr::ForLoop { base, body } => {
                let [counter, limit, step, variable] = frame.loop_places(base);
                let next = next_count(counter.get(), limit.get(), step.get());
                next.inspect(|&next| [counter, variable].iter().for_each(|place| place.set(next)));
                return Ok(self.branch(frame, next.is_some(), body));
            }
            Instr::IterPrep { base, target } => {
                if !start_cursor(frame.loop_places(base), self.builtins.next) {
                    self.mark_to_close(frame.index(base) + 3, || b"(for state)".to_vec())?;
                }
                return Ok(self.branch(frame, true, target));
            }
            Instr::IterCall { base, vars } => {
                let has_stepped = self.step_cursor(frame.places(base), vars.into());
                self.pay_heap();
                if !has_stepped {
                    let [function, state, control, _] =
                        frame.loop_places(base).each_ref().map(Place::get);
                    return Ok(Next::call(
                        self.place_call(frame.index(base) + 4, function, &[state, control])?,
                        Wanted(vars),
                    ));
                }
            }
            Instr::IterLoop { base, body } => {
                let control = frame.places(base)[4].get();
                frame.places(base)[2].set(control);
                return Ok(self.branch(frame, !control.is_nil(), body));
            }
            Instr::DefineRecord {
                record,
                decl,
                first,
            } => self.define_record(frame, record, decl, first)?,
            Instr::CheckRecord { record, decl } => self
                .check_record(frame, frame.get(record), decl)
                .map(drop)?,
            Instr::CheckFlag { src, name } => self.check_flag(frame.name(name), frame.read(src))?,
            Instr::Vararg { dst, count } => self.copy_varargs(frame, dst, count)?,
            Instr::MarkClose { reg } => {
                self.mark_to_close(frame.index(reg), || frame.local_name(reg))?
            }
            Instr::Close { from } => {
                if let Some(closer) = self.close_block(frame.index(from))? {
                    return Ok(closer);
                }
            }
            _ => unreachable!("`step` runs the other instructions"),
        }
        stack.frame().advance();
        Ok(Next::Script)
    }

    fn copy_varargs(&mut self, frame: Activation, dst: Reg, count: Count) -> Result<()> {
        let (stack, to) = (&frame.thread.stack, frame.index(dst));
        let varargs = stack.varargs(stack.frame());
        let wanted = if let Count::Fixed(count) = count {
            count.into()
        } else {
            varargs.len()
        };
        self.reserve(to + wanted, &[])?;
        let values = varargs
            .map(|index| stack.get(index))
            .chain(std::iter::repeat(Packed::NIL));
        (to..to + wanted)
            .zip(values)
            .for_each(|(index, value)| stack.set(index, value));
        stack.top.set(to + wanted);
        self.budget.spend(steps::values(wanted));
        Ok(())
    }
}
