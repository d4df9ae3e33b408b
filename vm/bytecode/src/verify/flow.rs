//! The rules that keep a function to its own values, V18 and V19.
//!
//! Frames share one stack. Above its live registers a function would find what other functions left
//! there, and through an upvalue that it left open it could change the registers of later frames,
//! such as the arguments that a native has borrowed.

use std::collections::BinaryHeap;

use super::{Rule, fixed, produces_from};
use crate::instr::Operand;
use crate::{Capture, Count, Function, Instr, Module, Reg, Src};

/// Its lists are reused from function to function.
#[derive(Default)]
pub struct Flow {
    /// For each declaration, how many registers `definerecord` reads.
    pub record_operands: Vec<usize>,
    /// For each child, how many registers it takes to reach the highest that it captures.
    captured: Vec<usize>,
    /// Instructions that are reached with registers open, each after the count that covers those.
    waiting: BinaryHeap<(usize, usize)>,
    is_reached: Vec<bool>,
}

/// What an instruction does to the frame, in counts of registers from the first.
struct Effect {
    /// How many must have values before.
    needs: usize,
    /// How many have values at the next instruction, and at the target.
    next: usize,
    jumped: usize,
    /// How many must stay from now until they are closed.
    opens: usize,
}

fn index(reg: Reg) -> usize {
    reg.0.into()
}

fn falls_through(instr: &Instr) -> bool {
    use Instr::{IterPrep, Jump, Return, TailCall};
    !matches!(
        instr,
        Jump { .. } | Return { .. } | TailCall { .. } | IterPrep { .. }
    )
}

impl Flow {
    /// The children of `function` are known to exist.
    pub fn start(&mut self, module: &Module, function: &Function) {
        let captured = |&child: &u32| {
            let captures = module.functions[child as usize].captures.iter();
            captures.fold(0, |count, capture| match *capture {
                Capture::Register(reg) => count.max(index(reg) + 1),
                Capture::Upvalue(_) => count,
            })
        };
        self.captured.clear();
        self.captured.extend(function.children.iter().map(captured));
        self.record_operands.clear();
        self.record_operands
            .extend(function.records.iter().map(|decl| decl.operand_count()));
    }

    /// `function` keeps all the other rules.
    pub fn check(&mut self, function: &Function) -> Result<(), (Rule, usize)> {
        let live = |pc: usize| usize::from(function.live[pc]);
        if live(0) > function.params.into() {
            return Err((Rule::Unset, 0));
        }
        for (pc, instr) in function.code.iter().enumerate() {
            let effect = self.effect(function, pc);
            let target = instr.target().map(|target| target.0 as usize);
            if effect.needs > live(pc)
                || falls_through(instr) && live(pc + 1) > effect.next
                || target.is_some_and(|target| live(target) > effect.jumped)
            {
                return Err((Rule::Unset, pc));
            }
            if effect.opens > 0 {
                self.waiting.push((effect.opens, target.unwrap_or(pc + 1)));
            }
        }
        self.check_open(function).map_err(|pc| (Rule::Unclosed, pc))
    }

    #[inline(always)]
    fn effect(&self, function: &Function, pc: usize) -> Effect {
        let (instr, live) = (&function.code[pc], usize::from(function.live[pc]));
        // A write just above the live registers adds to them.
        let after = |first: usize, count: usize| {
            if first <= live {
                live.max(first + count)
            } else {
                live
            }
        };
        let run_end = |first: usize, count| match count {
            Count::Fixed(0) => 0,
            Count::Fixed(count) => first + usize::from(count),
            Count::Open => produces_from(&function.code[pc - 1]).unwrap_or(0) as usize,
        };
        let (mut needs, mut next, mut jumped, mut opens) = (0, live, live, 0);
        instr.for_each_operand(|field, operand| match (field, operand) {
            ("dst", Operand::Reg(reg)) => next = after(index(reg), 1),
            ("first" | "from", _) => {}
            (_, Operand::Reg(reg) | Operand::Src(Src::Reg(reg))) => {
                needs = needs.max(index(reg) + 1)
            }
            _ => {}
        });
        match *instr {
            Instr::LoadNil { dst, count } => next = after(index(dst), count.into()),
            Instr::GetMethod { dst, .. } => next = after(index(dst), 2),
            Instr::Vararg {
                dst,
                count: Count::Open,
            } => next = live.min(index(dst)),
            Instr::Vararg { dst, count } => next = after(index(dst), fixed(count)),
            Instr::InitList { first, count, .. } | Instr::Return { first, count, .. } => {
                needs = needs.max(run_end(index(first), count));
            }
            Instr::Concat { dst, first, count } => {
                needs = index(first) + usize::from(count);
                next = index(first) + usize::from(dst == first);
            }
            Instr::Call {
                func,
                args,
                results,
            } => {
                needs = needs.max(run_end(index(func) + 1, args));
                next = index(func) + fixed(results);
            }
            Instr::TailCall { func, args, .. } => needs = needs.max(run_end(index(func) + 1, args)),
            Instr::ForPrep { base, .. } => {
                (needs, next) = (index(base) + 3, after(index(base) + 3, 1))
            }
            Instr::ForLoop { base, .. } => {
                (needs, jumped) = (index(base) + 3, after(index(base) + 3, 1))
            }
            Instr::IterPrep { base, .. } => (needs, opens) = (index(base) + 4, index(base) + 4),
            Instr::IterCall { base, vars } => {
                (needs, next) = (index(base) + 4, index(base) + 4 + usize::from(vars));
            }
            // The variables have values only if the loop goes on.
            Instr::IterLoop { base, .. } => (needs, next) = (index(base) + 5, index(base) + 4),
            Instr::DefineRecord { decl, first, .. } => {
                needs = needs.max(index(first) + self.record_operands[decl.0 as usize]);
            }
            // A function may capture the register that it is about to be stored in.
            Instr::Closure { child, .. } => opens = self.captured[child.0 as usize],
            Instr::MarkClose { reg } | Instr::RefLocal { local: reg, .. } => opens = index(reg) + 1,
            _ => {}
        }
        Effect {
            needs,
            next,
            jumped,
            opens,
        }
    }

    /// Follows the code from each place that opens registers. The count only falls along a path, so
    /// taking the highest first settles each instruction at its first visit.
    fn check_open(&mut self, function: &Function) -> Result<(), usize> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        self.is_reached.clear();
        self.is_reached.resize(function.code.len(), false);
        while let Some((open, mut pc)) = self.waiting.pop() {
            while !std::mem::replace(&mut self.is_reached[pc], true) {
                let instr = &function.code[pc];
                if open > undisturbed(instr, function.live[pc].into()) {
                    return Err(pc);
                }
                if let Some(target) = instr.target() {
                    self.waiting.push((open, target.0 as usize));
                }
                match *instr {
                    Instr::Close { from } if index(from) < open => {
                        self.waiting
                            .extend((from.0 > 0).then_some((index(from), pc + 1)));
                        break;
                    }
                    _ if falls_through(instr) => pc += 1,
                    _ => break,
                }
            }
        }
        Ok(())
    }
}

/// How many registers no other frame can come to lie on because of this instruction. Metamethods,
/// hooks and finalizers are called just above the live ones.
fn undisturbed(instr: &Instr, live: usize) -> usize {
    match *instr {
        Instr::Call { func: first, .. } | Instr::Concat { first, .. } => index(first),
        Instr::IterCall { base, .. } => index(base) + 4,
        Instr::Return { close: false, .. } | Instr::TailCall { close: false, .. } => 0,
        _ => live,
    }
}
