//! The rules that keep a function to its own values, V18 and V19.
//!
//! Frames share one stack. Above its live registers a function would find what other functions left
//! there, and through an upvalue that it left open it could change the registers of later frames,
//! such as the arguments that a native has borrowed.

use std::collections::BinaryHeap;

use super::{Named, Rule, fixed};
use crate::{Capture, Count, Function, Instr, Module, Reg, Target};

/// Its lists are reused from function to function.
#[derive(Default)]
pub struct Flow {
    /// For each declaration, how many registers `definerecord` reads.
    pub record_operands: Vec<usize>,
    /// For each child, how many registers it takes to reach the highest that it captures.
    captured: Vec<usize>,
    /// Instructions that are reached with registers open, each after the count that covers those.
    waiting: BinaryHeap<(usize, usize)>,
    /// For each instruction so far; taken once a path has reached it.
    steps: Vec<Option<Step>>,
    /// The first instruction that breaks V18.
    unset: Option<usize>,
    /// Gets how many registers may be open at each instruction, if it has room for that.
    pub open: Vec<u16>,
}

/// What an instruction does to open registers.
#[derive(Clone, Copy)]
struct Step {
    /// How many it allows, and how many at most it leaves to the next instruction.
    allows: u16,
    leaves: u16,
    target: Option<Target>,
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

impl Effect {
    #[inline(always)]
    fn plain(named: Named, live: usize) -> Effect {
        Effect {
            needs: named.reads,
            next: live + usize::from(named.dst.map(index) == Some(live)),
            jumped: live,
            opens: 0,
        }
    }
}

fn index(reg: Reg) -> usize {
    reg.0.into()
}

#[inline(always)]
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
        self.unset = function
            .live
            .first()
            .filter(|&&live| live > function.params)
            .map(|_| 0);
        self.steps.clear();
        self.captured.clear();
        self.captured.extend(function.children.iter().map(captured));
        self.record_operands.clear();
        self.record_operands
            .extend(function.records.iter().map(|decl| decl.operand_count()));
    }

    /// Takes the next instruction, which keeps the other rules. Any open run starts at `produced`.
    #[inline(always)]
    pub fn add(&mut self, function: &Function, pc: usize, named: Named, produced: usize) {
        let (instr, live) = (&function.code[pc], function.live[pc]);
        let effect = self.effect(instr, live.into(), named, produced);
        let leaves = match *instr {
            Instr::Close { from } => from.0,
            _ if falls_through(instr) => u16::MAX,
            _ => 0,
        };
        let (allows, target) = (undisturbed(instr, live.into()) as u16, named.target);
        let step = Step {
            allows,
            leaves,
            target,
        };
        self.record(function, pc, effect, step, falls_through(instr));
    }

    /// The same for an instruction that only reads its operands, writes its `dst` and may jump.
    #[inline(always)]
    pub fn add_plain(&mut self, function: &Function, pc: usize, named: Named) {
        let live = function.live[pc];
        let step = Step {
            allows: live,
            leaves: u16::MAX,
            target: named.target,
        };
        self.record(function, pc, Effect::plain(named, live.into()), step, true);
    }

    #[inline(always)]
    fn record(
        &mut self,
        function: &Function,
        pc: usize,
        effect: Effect,
        step: Step,
        goes_on: bool,
    ) {
        let (live, target) = (|pc: usize| usize::from(function.live[pc]), step.target);
        if effect.needs > live(pc)
            || goes_on && live(pc + 1) > effect.next
            || target.is_some_and(|target| live(target.0 as usize) > effect.jumped)
        {
            self.unset.get_or_insert(pc);
        }
        if effect.opens > 0 {
            self.waiting.push((
                effect.opens,
                target.map_or(pc + 1, |target| target.0 as usize),
            ));
        }
        self.steps.push(Some(step));
    }

    pub fn finish(&mut self) -> Result<(), (Rule, usize)> {
        match self.unset {
            Some(pc) => Err((Rule::Unset, pc)),
            None => self.check_open().map_err(|pc| (Rule::Unclosed, pc)),
        }
    }

    #[inline(always)]
    fn effect(&self, instr: &Instr, live: usize, named: Named, produced: usize) -> Effect {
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
            Count::Open => produced,
        };
        let Effect {
            mut needs,
            mut next,
            mut jumped,
            mut opens,
        } = Effect::plain(named, live);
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
    fn check_open(&mut self) -> Result<(), usize> {
        while let Some((open, mut pc)) = self.waiting.pop() {
            while let Some(step) = self.steps[pc].take() {
                if open > step.allows.into() {
                    return Err(pc);
                }
                if let Some(count) = self.open.get_mut(pc) {
                    *count = open as u16;
                }
                self.waiting
                    .extend(step.target.map(|target| (open, target.0 as usize)));
                pc += 1;
                if open > step.leaves.into() {
                    self.waiting
                        .extend((step.leaves > 0).then_some((step.leaves.into(), pc)));
                    break;
                }
            }
        }
        Ok(())
    }
}

/// How many registers no other frame can come to lie on because of this instruction. Metamethods,
/// hooks and finalizers are called just above the live ones.
#[inline(always)]
fn undisturbed(instr: &Instr, live: usize) -> usize {
    match *instr {
        Instr::Call { func: first, .. } | Instr::Concat { first, .. } => index(first),
        Instr::IterCall { base, .. } => index(base) + 4,
        Instr::Return { close: false, .. } | Instr::TailCall { close: false, .. } => 0,
        _ => live,
    }
}
