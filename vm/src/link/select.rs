//! Choosing the form of an instruction, and installing it.

use perilune_bytecode::{Instr, Reg, Src, Target, Upvalue};

use crate::api::Dispatch;
use crate::dispatch::{MAX_FUSED, Op, ops};
use crate::exec::Activation;
use crate::heap::shade_layouts;
use crate::object::{Code, Form, Holds, Linked, Operands, Packed, PlaceAddress, Site};
use crate::state::State;

/// After this many visits to the linker, an instruction gets a form that never comes back.
const SETTLED: u8 = 7;
/// An instruction that works on more values is left to `step`, which charges for them.
const MAX_UNCHARGED: usize = 128;

pub(super) struct Choice(pub &'static Form, pub Operands);

pub(super) fn choose<O: Op>(operands: Operands) -> Choice {
    Choice(Form::of::<O>(), operands)
}

/// Turns a run-time flag into a constant that `$choice` can give to a generic operation.
macro_rules! with_flag {
    ($name:ident = $flag:expr => $choice:expr) => {
        if $flag {
            const $name: bool = true;
            $choice
        } else {
            const $name: bool = false;
            $choice
        }
    };
}
pub(super) use with_flag;

/// An instruction that is about to run, with its operands in place.
pub(super) struct Selector<'a> {
    pub state: &'a mut State,
    pub frame: Activation,
    pub site: Site,
    /// Guesses have failed too often.
    pub is_settled: bool,
}

impl State {
    /// Gives the current instruction the form that suits the values that it has now.
    #[inline(never)]
    pub fn specialise(&mut self) {
        let frame = Activation::current(self);
        let (proto, pc) = (frame.closure.proto, frame.pc);
        let linked = proto.running();
        let (mut site, code) = (linked.sites[pc].get(), &linked.code[pc]);
        // A cache that is merely stale is no sign of a wrong guess.
        let is_stale = site.form.holds == Holds::Epoch && code.operands().c != self.heap.epoch;
        let is_constructor = matches!(frame.instr(), Instr::NewTable { .. });
        site.misses = site
            .misses
            .saturating_add(u8::from(!is_stale || is_constructor));
        linked.sites[pc].set(site);
        // Code that runs once is not worth the trouble, and a first pass is often unlike the rest.
        if site.misses < 2 {
            return;
        }
        let Choice(form, operands) = Selector {
            state: self,
            frame,
            site,
            is_settled: site.misses >= SETTLED,
        }
        .select();
        if form.holds == Holds::Layouts && self.heap.marker.is_marking() {
            shade_layouts(
                &mut self.machine.heap.marker,
                &self.machine.heap.layouts,
                operands,
            );
        }
        linked.install(pc, form, operands, self.host.dispatch);
    }
}

impl Linked {
    pub(super) fn install(
        &self,
        pc: usize,
        form: &'static Form,
        operands: Operands,
        dispatch: Dispatch,
    ) {
        self.sites[pc].update(|site| Site { form, ..site });
        self.code[pc].operands.set(operands);
        // The handlers just before may be fused with this instruction, and read its operands.
        let before = self.sites[..pc].iter().rev().map(|site| site.get().form);
        let start = pc.saturating_sub(Form::dependents(before));
        let end = (pc + MAX_FUSED).min(self.code.len());
        let links: [_; 2 * MAX_FUSED - 1] = std::array::from_fn(|index| {
            let at = (start + index).min(end - 1);
            (self.sites[at].get().form, self.code[at].operands())
        });
        for first in start..=pc {
            let run = &links[first - start..(first + MAX_FUSED).min(end) - start];
            self.code[first].handler.set(Form::fuse(run, dispatch));
        }
    }
}

impl Selector<'_> {
    pub fn generic(&self) -> Choice {
        choose::<ops::Generic>(Operands::default())
    }

    /// For operands that have no fast form now, but may have one next time.
    pub fn undecided(&self) -> Choice {
        if self.is_settled {
            self.generic()
        } else {
            Choice(Form::unspecialised(), Operands::default())
        }
    }

    pub fn upvalue_offset(Upvalue(index): Upvalue) -> u16 {
        index * size_of::<usize>() as u16
    }

    /// The distance to a target in bytes, and whether it is a backward jump.
    pub fn jump(&self, Target(target): Target) -> (u32, bool) {
        let distance = target as i32 - self.frame.pc as i32;
        ((distance * size_of::<Code>() as i32) as u32, distance <= 0)
    }

    /// The operands of a value to be stored, in `a` or through `y`, and whether it is a constant.
    pub fn source(&self, src: Src) -> (Operands, bool) {
        match src {
            Src::Reg(reg) => (Operands::of(reg), false),
            Src::Const(constant) => {
                let y = PlaceAddress::of(
                    &self.frame.closure.proto.running().constants[constant.0 as usize],
                )
                .bits();
                (
                    Operands {
                        y,
                        ..Operands::default()
                    },
                    true,
                )
            }
        }
    }

    pub fn with_constant(operands: Operands, constant: Packed) -> Operands {
        let [x, y] = constant.to_bits();
        Operands { x, y, ..operands }
    }

    fn loop_jump(&self, base: Reg, target: Target) -> Operands {
        Operands {
            c: self.jump(target).0,
            ..Operands::of(base)
        }
    }

    fn select(&mut self) -> Choice {
        let frame = self.frame;
        match frame.instr() {
            Instr::Move {
                dst,
                src: Src::Reg(src),
            } => choose::<ops::Move>(Operands::new(dst, src)),
            Instr::Move { dst, src } => {
                choose::<ops::LoadConst>(Self::with_constant(Operands::of(dst), frame.read(src)))
            }
            Instr::LoadNil { dst, count: 1 } => {
                choose::<ops::LoadConst>(Self::with_constant(Operands::of(dst), Packed::NIL))
            }
            Instr::LoadNil { count, .. } if usize::from(count) > MAX_UNCHARGED => self.generic(),
            Instr::LoadNil { dst, count } => choose::<ops::LoadNil>(Operands {
                b: count,
                ..Operands::of(dst)
            }),
            Instr::GetUpvalue { dst, upvalue } => choose::<ops::GetUpvalue>(Operands {
                b: Self::upvalue_offset(upvalue),
                ..Operands::of(dst)
            }),
            Instr::SetUpvalue { upvalue, src } => {
                let (source, is_constant) = self.source(src);
                let operands = Operands {
                    b: Self::upvalue_offset(upvalue),
                    ..source
                };
                with_flag!(CONSTANT = is_constant => choose::<ops::SetUpvalue<CONSTANT>>(operands))
            }
            Instr::GetUpField { dst, table, key }
            | Instr::GetUpSlot {
                dst, table, key, ..
            } => {
                let operands = Operands {
                    b: Self::upvalue_offset(table),
                    ..Operands::of(dst)
                };
                self.get_field::<ops::InUpvalue, false>(
                    frame.upvalue(table).place().get(),
                    key,
                    operands,
                )
            }
            Instr::GetField { dst, table, key }
            | Instr::GetSlot {
                dst, table, key, ..
            } => self.get_field::<ops::InRegister, false>(
                frame.get(table),
                key,
                Operands::new(dst, table),
            ),
            Instr::GetMethod { dst, object, key } => self.get_field::<ops::InRegister, true>(
                frame.get(object),
                key,
                Operands::new(dst, object),
            ),
            Instr::SetUpField { table, key, src }
            | Instr::SetUpSlot {
                table, key, src, ..
            } => self.set_field::<ops::InUpvalue>(
                frame.upvalue(table).place().get(),
                Self::upvalue_offset(table),
                key,
                src,
            ),
            Instr::SetField { table, key, src }
            | Instr::SetSlot {
                table, key, src, ..
            } => self.set_field::<ops::InRegister>(
                frame.get(table),
                Operands::offset(table),
                key,
                src,
            ),
            Instr::GetIndex { dst, table, key } => {
                self.get_index(Operands::new(dst, table), frame.get(table), key)
            }
            Instr::SetIndex { table, key, src } => self.set_index(table, key, src),
            Instr::NewTable { dst, shape, items } => self.new_table(dst, shape, items),
            Instr::InitSlot { table, slot, src } => {
                let (source, is_constant) = self.source(src);
                let operands = Operands {
                    b: Operands::offset(table),
                    c: slot.into(),
                    ..source
                };
                with_flag!(CONSTANT = is_constant => choose::<ops::InitSlot<CONSTANT>>(operands))
            }
            Instr::InitList {
                table,
                first,
                count,
                offset,
            } => self.init_list(table, first, count, offset),
            Instr::Binary { op, dst, lhs, rhs } => self.binary(op, dst, lhs, rhs),
            Instr::Unary { op, dst, src } => self.unary(op, Operands::new(dst, src)),
            Instr::Concat { dst, first, count } => choose::<ops::Concat>(Operands {
                c: count.into(),
                ..Operands::new(dst, first)
            }),
            Instr::Compare {
                op,
                dst,
                lhs,
                rhs,
                when,
            } => self.compare(op, lhs, rhs, when, Err(dst)),
            Instr::JumpCompare {
                op,
                lhs,
                rhs,
                when,
                target,
            } => self.compare(op, lhs, rhs, when, Ok(target)),
            Instr::JumpIf { src, when, target } => {
                self.conditional::<ops::Truthy>(Operands::of(src), when, Ok(target))
            }
            Instr::Jump { target } => {
                let (c, is_backward) = self.jump(target);
                with_flag!(BACK = is_backward => choose::<ops::Jump<BACK>>(Operands { c, ..Operands::default() }))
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
            } => self.returning(first, count, close),
            Instr::ForPrep { base, exit } => choose::<ops::ForPrep>(self.loop_jump(base, exit)),
            Instr::ForLoop { base, body } if self.jump(body).1 => {
                let choice = match frame.get(Reg(base.0 + 2)).as_int() {
                    Some(1) => choose::<ops::ForByOne<true>>,
                    Some(-1) => choose::<ops::ForByOne<false>>,
                    _ => choose::<ops::ForLoop>,
                };
                choice(self.loop_jump(base, body))
            }
            Instr::IterPrep { base, target } => {
                choose::<ops::IterPrep>(self.loop_jump(base, target))
            }
            Instr::IterCall { base, vars } => self.iterate(base, vars),
            Instr::IterLoop { base, body } if self.jump(body).1 => {
                choose::<ops::IterLoop>(self.loop_jump(base, body))
            }
            Instr::Closure { dst, child } => {
                match self.state.heap.child_proto(frame.closure.proto, child) {
                    Ok(child)
                        if usize::from(child.upvalue_count)
                            * usize::from(frame.closure.proto.registers)
                            > 8 * MAX_UNCHARGED =>
                    {
                        self.generic()
                    }
                    Ok(child) => choose::<ops::NewClosure>(Operands {
                        x: child.address() as u64,
                        ..Operands::of(dst)
                    }),
                    Err(_) => self.undecided(),
                }
            }
            Instr::GetPrescribed { dst, decl } => self.get_prescribed(dst, decl),
            Instr::CheckType {
                reg, ty, record, ..
            } => self.check_type(reg, ty, record),
            Instr::JumpIs {
                src,
                record,
                when,
                target,
            } => self.conditional::<ops::IsInstance>(Operands::new(src, record), when, Ok(target)),
            Instr::RefIndex { dst, object, key } => self.ref_index(dst, object, key),
            Instr::GetRef { dst, reference } => {
                choose::<ops::GetRef>(Operands::new(dst, reference))
            }
            Instr::SetRef { reference, src } => self.set_ref(reference, src),
            Instr::Vararg { dst, count } => self.vararg(dst, count),
            Instr::Close { from } => choose::<ops::Close>(Operands::of(from)),
            Instr::MarkClose { .. }
            | Instr::DefineRecord { .. }
            | Instr::CheckRecord { .. }
            | Instr::FieldRecord { .. }
            | Instr::CheckFlag { .. }
            | Instr::RefLocal { .. }
            | Instr::RefUpvalue { .. }
            | Instr::ForLoop { .. }
            | Instr::IterLoop { .. } => self.generic(),
        }
    }
}
