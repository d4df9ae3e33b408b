//! Turns a stored instruction and its plan into an operation and that operation's operands.
//!
//! Nothing else writes a linked cell, so the **link rule** rests on this module alone: an operation
//! gets only operands that mean what its documentation says, taken from verified code.

mod calls;
mod operators;
mod tables;

use perilune_bytecode::{Count, Instr, Reg, Src, Target, TypeKind, UnaryOp, Upvalue};

#[cfg(jit)]
pub use self::calls::{ForInlined, with_inlined};
use super::{MAX_FUSED, Op, ops};
use crate::object::{Code, Form, Gc, Handler, Operands, Packed, PlaceAddress, Plan, Proto, Site};
use crate::state::Dispatch;

/// The operands of an unspecialised instruction that has run.
const HAS_RUN: Operands = Operands {
    a: 1,
    b: 0,
    c: 0,
    x: 0,
    y: 0,
};

struct Choice(&'static Form, Operands);

fn choose<O: Op>(operands: Operands) -> Choice {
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
use with_flag;

impl Proto {
    /// The operation that an instruction of a linked function is linked for.
    #[inline(always)]
    pub fn form(&self, pc: usize) -> &'static Form {
        self.site(pc)
            .map_or(Form::unspecialised(), |site| site.get().form)
    }
}

/// Notes that an instruction runs, and says whether that is for the first time.
pub fn note_first_run(proto: &Proto, pc: usize) -> bool {
    let operands = &proto.running().code[pc].operands;
    proto.form(pc).is_unspecialised() && operands.replace(HAS_RUN) != HAS_RUN
}

/// Gives an instruction the site, and the cell that carries its plan out.
pub fn install(proto: Gc<Proto>, pc: usize, site: Site, dispatch: Dispatch) {
    let (Some(cell), code) = (proto.site(pc), &proto.running().code) else {
        return;
    };
    let Choice(form, operands) = match site.plan {
        Plan::Unseen | Plan::Learning { .. } => choose::<ops::Specialise>(HAS_RUN),
        plan => Encoder { proto, pc }
            .encode(plan)
            .unwrap_or(choose::<ops::Generic>(Operands::default())),
    };
    let old = cell.replace(Site { form, ..site });
    if code[pc].operands.replace(operands) == operands && old.form.op == form.op {
        return;
    }
    renew_handlers(proto, pc, dispatch);
}

/// Lays a handler over a cell, or takes it off, if the function has its sites. The cell keeps its form
/// and operands. The handler has to do what the instruction does.
pub fn lay_over(proto: Gc<Proto>, pc: usize, overlay: Option<Handler>, dispatch: Dispatch) {
    if let Some(site) = proto.site(pc) {
        site.update(|site| Site { overlay, ..site });
        renew_handlers(proto, pc, dispatch);
    }
}

/// The handlers just before an instruction may be fused with it, and read its operands.
fn renew_handlers(proto: Gc<Proto>, pc: usize, dispatch: Dispatch) {
    let code = &proto.running().code;
    let overlay = |pc| proto.site(pc).and_then(|site| site.get().overlay);

    let start = pc.saturating_sub(Form::dependents(
        (0..pc).rev().map(|before| proto.form(before)),
    ));
    let end = (pc + MAX_FUSED).min(code.len());
    let links: [_; 2 * MAX_FUSED - 1] = std::array::from_fn(|index| {
        let at = (start + index).min(end - 1);
        let form = overlay(at).map_or(proto.form(at), |_| Form::of::<ops::Generic>());
        (form, code[at].operands())
    });
    for first in start..=pc {
        let run = &links[first - start..(first + MAX_FUSED).min(end) - start];
        let handler = overlay(first).unwrap_or_else(|| Form::fuse(run, dispatch));
        code[first].handler.set(handler);
    }
}

struct Encoder {
    proto: Gc<Proto>,
    pc: usize,
}

fn upvalue_offset(Upvalue(index): Upvalue) -> u16 {
    index * size_of::<usize>() as u16
}

fn with_constant(operands: Operands, constant: Packed) -> Operands {
    let [x, y] = constant.to_bits();
    Operands { x, y, ..operands }
}

/// A run of registers: its start in `a`, and its length in `b` unless it is open.
fn run(first: Reg, count: Count) -> Operands {
    Operands {
        b: if let Count::Fixed(count) = count {
            count
        } else {
            0
        },
        ..Operands::of(first)
    }
}

impl Encoder {
    /// The constant, or nil for a register.
    fn constant(&self, src: Src) -> Packed {
        if let Src::Const(constant) = src {
            self.proto.constant(constant.0)
        } else {
            Packed::NIL
        }
    }

    /// The operand of a jump, as `Cx::jump` reads it, and whether the jump is backward.
    fn jump(&self, target: Target) -> Option<(u32, bool)> {
        self.jump_paid_from(self.pc, target)
    }

    /// The same, for an operation that does the work of the jump at `from`.
    fn jump_paid_from(&self, from: usize, Target(target): Target) -> Option<(u32, bool)> {
        let bytes = (target as i32 - self.pc as i32) * size_of::<Code>() as i32;
        if target as usize > from {
            return Some((bytes as u32, false));
        }
        let words = i16::try_from(bytes / 8).ok()?;
        let steps = u16::try_from(self.proto.pass_steps(target as usize, from)).ok()?;
        Some((u32::from(words as u16) | u32::from(steps) << 16, true))
    }

    /// A loop's base, and its jump, which must go the way that its operation expects.
    fn loop_jump(&self, base: Reg, target: Target, is_backward: bool) -> Option<Operands> {
        let (c, _) = self.jump(target).filter(|jump| jump.1 == is_backward)?;
        Some(Operands {
            c,
            ..Operands::of(base)
        })
    }

    /// The operands of a value to be stored, in `a` or through `y`, and whether it is a constant.
    fn source(&self, src: Src) -> (Operands, bool) {
        match src {
            Src::Reg(reg) => (Operands::of(reg), false),
            Src::Const(constant) => {
                let y =
                    PlaceAddress::of(&self.proto.running().constants[constant.0 as usize]).bits();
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

    /// `None` where the stored instruction is to run in full.
    fn encode(&self, plan: Plan) -> Option<Choice> {
        use ops::{InRegister, InUpvalue};
        Some(match (self.proto.function().code[self.pc], plan) {
            (_, Plan::Generic) => return None,
            (
                Instr::Move {
                    dst,
                    src: Src::Reg(src),
                },
                _,
            ) => choose::<ops::Move>(Operands::new(dst, src)),
            (Instr::Move { dst, src }, _) => {
                choose::<ops::LoadConst>(with_constant(Operands::of(dst), self.constant(src)))
            }
            (Instr::LoadNil { dst, count: 1 }, _) => {
                choose::<ops::LoadConst>(with_constant(Operands::of(dst), Packed::NIL))
            }
            (Instr::LoadNil { dst, count }, _) => {
                choose::<ops::LoadNil>(run(dst, Count::Fixed(count)))
            }
            (Instr::GetUpvalue { dst, upvalue }, _) => choose::<ops::GetUpvalue>(Operands {
                b: upvalue_offset(upvalue),
                ..Operands::of(dst)
            }),
            (Instr::SetUpvalue { upvalue, src }, _) => {
                let (source, is_constant) = self.source(src);
                let operands = Operands {
                    b: upvalue_offset(upvalue),
                    ..source
                };
                with_flag!(CONSTANT = is_constant => choose::<ops::SetUpvalue<CONSTANT>>(operands))
            }
            (
                Instr::GetUpField { dst, table, key }
                | Instr::GetUpSlot {
                    dst, table, key, ..
                },
                Plan::Field(plan),
            ) => self.get_field::<InUpvalue, false>(
                plan,
                key,
                Operands {
                    b: upvalue_offset(table),
                    ..Operands::of(dst)
                },
            )?,
            (
                Instr::GetField { dst, table, key }
                | Instr::GetSlot {
                    dst, table, key, ..
                },
                Plan::Field(plan),
            ) => self.get_field::<InRegister, false>(plan, key, Operands::new(dst, table))?,
            (Instr::GetMethod { dst, object, key }, Plan::Field(plan)) => {
                self.get_field::<InRegister, true>(plan, key, Operands::new(dst, object))?
            }
            (
                Instr::SetUpField { table, key, src }
                | Instr::SetUpSlot {
                    table, key, src, ..
                },
                Plan::Field(plan),
            ) => self.set_field::<InUpvalue>(plan, upvalue_offset(table), key, src)?,
            (
                Instr::SetField { table, key, src }
                | Instr::SetSlot {
                    table, key, src, ..
                },
                Plan::Field(plan),
            ) => self.set_field::<InRegister>(plan, Operands::offset(table), key, src)?,
            (Instr::GetIndex { dst, table, key }, Plan::Key(plan)) => {
                self.get_index(plan, Operands::new(dst, table), key)?
            }
            (Instr::SetIndex { table, key, src }, Plan::Key(plan)) => {
                self.set_index(plan, table, key, src)?
            }
            (Instr::NewTable { dst, items, .. }, Plan::Table { layout, size }) => {
                self.new_table(dst, layout, size, items)?
            }
            (Instr::InitSlot { table, slot, src }, _) => {
                let (source, is_constant) = self.source(src);
                let operands = Operands {
                    b: Operands::offset(table),
                    c: slot.into(),
                    ..source
                };
                with_flag!(CONSTANT = is_constant => choose::<ops::InitSlot<CONSTANT>>(operands))
            }
            (
                Instr::InitList {
                    table,
                    first,
                    count,
                    offset,
                },
                _,
            ) => {
                let operands = Operands {
                    c: Operands::offset(table).into(),
                    x: offset.into(),
                    ..run(first, count)
                };
                with_flag!(OPEN = count == Count::Open => choose::<ops::InitList<OPEN>>(operands))
            }
            (Instr::Binary { op, dst, lhs, rhs }, plan) => {
                self.binary(plan, op, dst, [lhs, rhs])?
            }
            (Instr::Unary { op, dst, src }, _) => (match op {
                UnaryOp::Neg => choose::<ops::Negate>,
                UnaryOp::BitNot => choose::<ops::BitNot>,
                UnaryOp::Not => choose::<ops::Not>,
                UnaryOp::Len => choose::<ops::Length>,
            })(Operands::new(dst, src)),
            (Instr::Concat { dst, first, count }, _) => choose::<ops::Concat>(Operands {
                c: count.into(),
                ..Operands::new(dst, first)
            }),
            (
                Instr::Compare {
                    op,
                    dst,
                    lhs,
                    rhs,
                    when,
                },
                Plan::Operands(left, right),
            ) => self.compare(op, [lhs, rhs], (left, right), when, Err(dst))?,
            (
                Instr::JumpCompare {
                    op,
                    lhs,
                    rhs,
                    when,
                    target,
                },
                Plan::Operands(left, right),
            ) => self.compare(op, [lhs, rhs], (left, right), when, Ok(target))?,
            (Instr::JumpIf { src, when, target }, _) => {
                self.conditional::<ops::Truthy>(Operands::of(src), when, Ok(target))?
            }
            (
                Instr::JumpIs {
                    src,
                    record,
                    when,
                    target,
                },
                _,
            ) => {
                self.conditional::<ops::IsInstance>(Operands::new(src, record), when, Ok(target))?
            }
            (Instr::Jump { target }, _) => {
                let (c, is_backward) = self.jump(target)?;
                with_flag!(BACK = is_backward => choose::<ops::Jump<BACK>>(Operands { c, ..Operands::default() }))
            }
            (
                Instr::Call {
                    func,
                    args,
                    results,
                },
                Plan::Call(plan),
            ) => calls::call(plan, func, args, results),
            (Instr::TailCall { func, args, close }, Plan::Call(plan)) => {
                calls::tail_call(plan, func, args, close)
            }
            (
                Instr::Return {
                    first,
                    count,
                    close,
                },
                _,
            ) => calls::returning(first, count, close),
            (Instr::Vararg { dst, count }, _) => {
                let operands = Operands {
                    c: u32::from(self.proto.params) + 1,
                    ..run(dst, count)
                };
                with_flag!(OPEN = count == Count::Open => choose::<ops::Vararg<OPEN>>(operands))
            }
            (Instr::ForPrep { base, exit }, _) => {
                choose::<ops::ForPrep>(self.loop_jump(base, exit, false)?)
            }
            (Instr::ForLoop { base, body }, plan) => {
                (match plan {
                    Plan::CountByOne { is_up } => {
                        with_flag!(UP = is_up => choose::<ops::ForByOne<UP>> as fn(Operands) -> Choice)
                    }
                    _ => choose::<ops::ForLoop>,
                })(self.loop_jump(base, body, true)?)
            }
            (Instr::IterPrep { base, target }, _) => {
                choose::<ops::IterPrep>(self.loop_jump(base, target, false)?)
            }
            (Instr::IterCall { base, vars }, plan) => self.iterate(plan, base, vars),
            (Instr::IterLoop { base, body }, _) => {
                choose::<ops::IterLoop>(self.loop_jump(base, body, true)?)
            }
            (Instr::Closure { dst, .. }, Plan::Child(child)) => {
                choose::<ops::NewClosure>(Operands {
                    x: child.address() as u64,
                    ..Operands::of(dst)
                })
            }
            (Instr::GetPrescribed { dst, .. }, Plan::Prescribed(record)) => {
                choose::<ops::LoadConst>(with_constant(Operands::of(dst), record.into()))
            }
            (Instr::CheckType { reg, .. }, Plan::Like(sample)) => {
                choose::<ops::CheckLike>(with_constant(Operands::of(reg), sample))
            }
            (
                Instr::CheckType {
                    reg,
                    ty,
                    record: Src::Reg(record),
                    ..
                },
                _,
            ) if ty.kind == TypeKind::Record && !ty.is_array() => {
                choose::<ops::CheckInstance>(Operands::new(reg, record))
            }
            (
                Instr::RefIndex {
                    dst,
                    object,
                    key: Src::Reg(key),
                },
                _,
            ) => choose::<ops::RefElement<false>>(Operands {
                c: Operands::offset(key).into(),
                ..Operands::new(dst, object)
            }),
            (Instr::RefIndex { dst, object, key }, _) => choose::<ops::RefElement<true>>(
                with_constant(Operands::new(dst, object), self.constant(key)),
            ),
            (Instr::GetRef { dst, reference }, _) => {
                choose::<ops::GetRef>(Operands::new(dst, reference))
            }
            (Instr::SetRef { reference, src }, _) => {
                let (source, is_constant) = self.source(src);
                let operands = Operands {
                    b: Operands::offset(reference),
                    ..source
                };
                with_flag!(CONSTANT = is_constant => choose::<ops::SetRef<CONSTANT>>(operands))
            }
            (Instr::MarkClose { reg }, _) => choose::<ops::MarkClose>(Operands::of(reg)),
            (Instr::Close { from }, _) => choose::<ops::Close>(Operands::of(from)),
            _ => return None,
        })
    }
}
