//! What a function's instructions say of its loops and of its captured registers.

use std::ops::Range;

use perilune_bytecode::{Capture, Count, Function, Instr, Reg};

/// A function with more is left to the interpreter.
pub const MAX_REGISTERS: usize = 256;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RegisterSet([u64; MAX_REGISTERS / 64]);

impl RegisterSet {
    pub fn of(range: Range<usize>) -> RegisterSet {
        let below = |end: usize, word: usize| {
            u64::MAX.unbounded_shr(64 - end.saturating_sub(word * 64).min(64) as u32)
        };
        RegisterSet(std::array::from_fn(|word| {
            below(range.end, word) & !below(range.start, word)
        }))
    }

    pub fn has(self, register: usize) -> bool {
        (self.0.get(register / 64)).is_some_and(|word| word >> (register % 64) & 1 != 0)
    }

    pub fn or(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    pub fn and(self, other: RegisterSet) -> RegisterSet {
        RegisterSet(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }

    pub fn is_empty(self) -> bool {
        self == RegisterSet::default()
    }

    pub fn reaches(self, from: usize) -> bool {
        !self.and(RegisterSet::of(from..MAX_REGISTERS)).is_empty()
    }

    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let word = self.0.iter().position(|&word| word != 0)?;
            let bit = self.0[word].trailing_zeros() as usize;
            self.0[word] &= self.0[word] - 1;
            Some(word * 64 + bit)
        })
    }
}

/// The registers that an instruction may change.
pub fn written(instr: Instr) -> RegisterSet {
    let run = |Reg(first), count: usize| RegisterSet::of(first.into()..usize::from(first) + count);
    match instr {
        Instr::Move { dst, .. }
        | Instr::GetUpvalue { dst, .. }
        | Instr::GetUpField { dst, .. }
        | Instr::GetField { dst, .. }
        | Instr::GetIndex { dst, .. }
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
        | Instr::Unary { dst, .. }
        | Instr::Compare { dst, .. } => run(dst, 1),
        Instr::GetMethod { dst, .. } => run(dst, 2),
        Instr::LoadNil { dst, count }
        | Instr::Vararg {
            dst,
            count: Count::Fixed(count),
        } => run(dst, count.into()),
        Instr::Concat { dst, first, .. } => run(dst, 1).or(run(first, MAX_REGISTERS)),
        Instr::Call { func: first, .. }
        | Instr::TailCall { func: first, .. }
        | Instr::Vararg { dst: first, .. } => run(first, MAX_REGISTERS),
        Instr::ForPrep { base, .. } => run(base, 4),
        Instr::ForLoop { base, .. } => run(base, 1).or(run(Reg(base.0 + 3), 1)),
        Instr::IterPrep { base, .. } => run(Reg(base.0 + 3), 1),
        Instr::IterCall { base, .. } | Instr::IterLoop { base, .. } => {
            run(Reg(base.0 + 2), MAX_REGISTERS)
        }
        Instr::SetUpvalue { .. }
        | Instr::SetUpField { .. }
        | Instr::SetField { .. }
        | Instr::SetIndex { .. }
        | Instr::SetSlot { .. }
        | Instr::SetUpSlot { .. }
        | Instr::SetRef { .. }
        | Instr::InitSlot { .. }
        | Instr::InitList { .. }
        | Instr::Jump { .. }
        | Instr::JumpIf { .. }
        | Instr::JumpCompare { .. }
        | Instr::JumpIs { .. }
        | Instr::Return { .. }
        | Instr::MarkClose { .. }
        | Instr::Close { .. }
        | Instr::DefineRecord { .. }
        | Instr::CheckRecord { .. }
        | Instr::CheckFlag { .. } => RegisterSet::default(),
    }
}

/// The instructions that can run next.
pub fn successors(instr: Instr, pc: u32) -> impl Iterator<Item = u32> {
    let falls = !matches!(
        instr,
        Instr::Jump { .. } | Instr::IterPrep { .. } | Instr::Return { .. } | Instr::TailCall { .. }
    );
    (falls.then_some(pc + 1).into_iter()).chain(instr.target().map(|target| target.0))
}

/// The instructions from the target of a backward jump to the last such jump. Loops nest.
#[derive(Clone, Copy)]
pub struct Loop {
    pub start: u32,
    pub end: u32,
    pub written: RegisterSet,
}

/// Building recurses for each loop round an instruction, so a function with more is not compiled.
const MAX_NESTING: usize = 24;

pub struct Flow {
    /// By their starts.
    pub loops: Vec<Loop>,
    pub is_target: Vec<bool>,
    /// Every register that is ever captured.
    pub captured: RegisterSet,
    /// For each instruction, the registers that may have an open upvalue. Empty if none ever has.
    open: Vec<RegisterSet>,
}

impl Flow {
    /// `function` has at most [`MAX_REGISTERS`], and `functions` are those of its module.
    pub fn new(function: &Function, functions: &[Function]) -> Flow {
        let mut is_target = vec![false; function.code.len()];
        let mut spans = Vec::new();
        for (instr, pc) in function.code.iter().zip(0..) {
            if let Some(target) = instr.target() {
                is_target[target.0 as usize] = true;
                spans.extend((target.0 <= pc).then_some((target.0, pc)));
            }
        }
        let captures = |&instr: &Instr| captured_by(instr, function, functions);
        let captured =
            (function.code.iter().map(captures)).fold(Default::default(), RegisterSet::or);
        Flow {
            loops: nest(spans, function),
            is_target,
            captured,
            open: match captured.is_empty() {
                true => Vec::new(),
                false => find_open(function, functions),
            },
        }
    }

    pub fn open(&self, pc: u32) -> RegisterSet {
        self.open.get(pc as usize).copied().unwrap_or_default()
    }

    pub fn is_too_deep(&self) -> bool {
        let mut ends = Vec::new();
        self.loops.iter().any(|inner| {
            ends.retain(|&end| end >= inner.start);
            ends.push(inner.end);
            ends.len() > MAX_NESTING
        })
    }

    pub fn starts_loop(&self, pc: u32) -> bool {
        self.loops.binary_search_by_key(&pc, |it| it.start).is_ok()
    }

    /// The outermost loop round `pc` that starts at `from` or later.
    pub fn loop_round(&self, pc: u32, from: u32) -> Option<Loop> {
        let later = &self.loops[self.loops.partition_point(|it| it.start < from)..];
        let mut earlier = later.iter().take_while(|it| it.start <= pc);
        earlier.find(|it| pc <= it.end).copied()
    }
}

/// Joins the spans that start alike, and stretches those that another starts inside.
fn nest(mut spans: Vec<(u32, u32)>, function: &Function) -> Vec<Loop> {
    spans.sort_unstable_by_key(|&(start, end)| std::cmp::Reverse((start, end)));
    spans.dedup_by_key(|span| span.0);
    let (mut loops, mut outermost) = (Vec::new(), Vec::<Loop>::new());
    for (start, mut end) in spans {
        let (mut pc, mut all) = (start, RegisterSet::default());
        while pc <= end {
            if let Some(inner) = outermost.pop_if(|inner| inner.start == pc) {
                (all, end, pc) = (all.or(inner.written), end.max(inner.end), inner.end + 1);
            } else {
                (all, pc) = (all.or(written(function.code[pc as usize])), pc + 1);
            }
        }
        let written = all;
        outermost.push(Loop {
            start,
            end,
            written,
        });
        loops.extend(outermost.last());
    }
    loops.reverse();
    loops
}

pub fn captured_by(instr: Instr, function: &Function, functions: &[Function]) -> RegisterSet {
    let one = |Reg(register)| RegisterSet::of(register.into()..usize::from(register) + 1);
    match instr {
        Instr::RefLocal { local, .. } => one(local),
        Instr::Closure { child, .. } => {
            let child = &functions[function.children[child.0 as usize] as usize];
            let add = |all: RegisterSet, capture: &Capture| match *capture {
                Capture::Register(register) => all.or(one(register)),
                Capture::Upvalue(_) => all,
            };
            child.captures.iter().fold(RegisterSet::default(), add)
        }
        _ => RegisterSet::default(),
    }
}

fn find_open(function: &Function, functions: &[Function]) -> Vec<RegisterSet> {
    let mut open = vec![RegisterSet::default(); function.code.len()];
    let mut waiting: Vec<u32> = (0..function.code.len() as u32).rev().collect();
    while let Some(pc) = waiting.pop() {
        let (instr, before) = (function.code[pc as usize], open[pc as usize]);
        let after = match instr {
            Instr::Close { from } => before.and(RegisterSet::of(0..from.0.into())),
            _ => before.or(captured_by(instr, function, functions)),
        };
        for next in successors(instr, pc) {
            if let Some(set) = open.get_mut(next as usize)
                && set.or(after) != *set
            {
                *set = set.or(after);
                // A later one that is yet to have its first turn needs no other.
                if waiting.last() != Some(&next) {
                    waiting.push(next);
                }
            }
        }
    }
    open
}
