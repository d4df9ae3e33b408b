//! Going through a function's instructions in order, so that all paths to one are known before it is
//! built.

use std::collections::BTreeMap;
use std::rc::Rc;

use cranelift_entity::{EntityRef, PrimaryMap};
use hashbrown::HashMap;
use perilune_bytecode::{Count, Instr, Reg, Src};

use super::guards::Test;
use super::loops::OpenLoop;
use super::path::{Path, Register};
use super::values::Val;
use super::{Batch, Builder, Built, Stop};
use crate::flow::{Flow, Loop};
use crate::ir::{Alias, Block, Cond, Graph, IntOp, Op, Pinned, Width};
use crate::layout::{VALUE_BYTES, frame};
use crate::{ABANDONED, Function, Reason};

/// A region that has this many instructions leaves the rest to another.
const MAX_SIZE: usize = 6000;
/// Code after a join that so many regions have gets an entry of its own.
const MAX_COPIES: u8 = 2;
/// How many jumps in a row are built once for each path to them.
const MAX_THREADED: u8 = 6;
/// An open run, or a list of extra arguments, is built for each length below this that it has had.
pub const MAX_RUN: u32 = 8;

/// A function that is being built.
pub struct Scope {
    pub flow: Rc<Flow>,
    /// The paths that wait at each instruction.
    waiting: BTreeMap<u32, Vec<Path>>,
    pub open_loops: Vec<OpenLoop>,
    /// The paths on which it has returned, with its results up to the top.
    pub returned: Vec<Path>,
    threaded: u8,
}

impl Scope {
    pub fn new(flow: Rc<Flow>) -> Scope {
        Scope {
            flow,
            waiting: BTreeMap::new(),
            open_loops: Vec::new(),
            returned: Vec::new(),
            threaded: 0,
        }
    }
}

/// Where the open run that an instruction takes starts.
pub fn open_run(instr: Instr) -> Option<Reg> {
    match instr {
        Instr::Call { func, args, .. } | Instr::TailCall { func, args, .. } => {
            (args == Count::Open).then_some(Reg(func.0 + 1))
        }
        Instr::Return { first, count, .. } | Instr::InitList { first, count, .. } => {
            (count == Count::Open).then_some(first)
        }
        _ => None,
    }
}

impl<'a, 'b> Builder<'a, 'b> {
    pub fn new(batch: &'b mut Batch<'a>, entry: u32) -> Builder<'a, 'b> {
        let (request, flow) = (batch.request, batch.flow(0));
        Builder {
            batch,
            request,
            runtime: &request.runtime,
            entry,
            graph: Graph {
                insts: PrimaryMap::with_capacity(512),
                blocks: PrimaryMap::with_capacity(64),
                ..Graph::default()
            },
            is_placed: Vec::new(),
            path: Path::new(entry),
            scopes: vec![Scope::new(flow)],
            failures: Vec::new(),
            constants: HashMap::with_capacity(48),
            known: HashMap::with_capacity(200),
            places: HashMap::new(),
            tables: HashMap::new(),
            texts: HashMap::new(),
            serial: Alias::COUNT as u32,
            room: (0, 0),
            uses_closure: false,
            read_tables: Default::default(),
            return_site: None,
            short_strings: Default::default(),
            wanted: Vec::new(),
            visited: Vec::new(),
            work: 0,
            left: 0.0,
            odds: None,
        }
    }

    pub fn scope(&mut self) -> &mut Scope {
        let last = self.scopes.len() - 1;
        &mut self.scopes[last]
    }

    pub fn build_region(&mut self) {
        self.new_block(Block::new(0), false);
        self.start_block();
        let path = self.path.clone();
        self.scopes[0].waiting.insert(self.entry, vec![path]);
        let walked = self.walk(0, u32::MAX, 0);
        debug_assert!(walked.is_ok(), "only inlined code is refused");
        self.check_assumptions();
    }

    /// Puts the guards that all of the region counts on in its first block.
    fn check_assumptions(&mut self) {
        self.path = Path::new(self.entry);
        self.known.clear();
        if let (true, Some(closure)) = (self.uses_closure, self.request.closure) {
            let callee = self.in_frame(frame::CALLEE, Width::I64);
            let closure = self.address(self.request.closures[closure as usize].address);
            self.expect_unknown(callee, closure, Reason::Callee);
        }
        self.require_room(self.room.0, self.room.1);
    }

    /// Guards that the stack has so many values from the base, and further frames.
    pub fn require_room(&mut self, values: u32, frames: u32) {
        let (thread, reason) = (
            &self.runtime.thread,
            Reason::Room(values as u16, frames as u8),
        );
        let own = self.request.functions[0].stored().registers.into();
        for (is_needed, start, bytes, end, cond) in [
            (
                values > own,
                Pinned::Base,
                values as i32 * VALUE_BYTES,
                thread.values_end,
                Cond::NotAbove,
            ),
            (
                frames > 0,
                Pinned::Frame,
                frames as i32 * frame::BYTES,
                thread.frames_end,
                Cond::Below,
            ),
        ] {
            if is_needed {
                let start = self.pinned(start);
                let needed = self.with_int(IntOp::Add, start, bytes);
                let end = self.in_thread(end, Alias::FIXED);
                let test = Test(cond, needed, self.load(end));
                if self.outcome(test).is_none() {
                    self.guard_unknown(test, reason);
                }
            }
        }
    }

    /// Builds what waits from `pc` to `end`, where the loops that start at `inner` or later lie.
    pub fn walk(&mut self, mut pc: u32, end: u32, inner: u32) -> Built {
        while pc <= end
            && let Some((&next, _)) = self.scope().waiting.range(pc..=end).next()
        {
            pc = 1 + match self.scope().flow.loop_round(next, inner) {
                Some(found) => self.walk_loop(found).map(|()| found.end)?,
                None => self.build_waiting(next).map(|()| next)?,
            };
        }
        Ok(())
    }

    fn walk_loop(&mut self, found: Loop) -> Built {
        let Loop { start, end, .. } = found;
        // A path that comes in at the middle gets a copy of the rest of its pass.
        self.walk(start + 1, end, start + 1)?;
        let Some(paths) = self.scope().waiting.remove(&start) else {
            return Ok(());
        };
        self.merge(paths);
        let is_own = self.scopes.len() == 1;
        let is_flat = is_own && self.batch.flat_loops.contains(&start);
        let is_elsewhere = match self.batch.copies.get(start as usize) {
            Some(&copies) if is_flat => copies > MAX_COPIES,
            Some(0) => self.batch.entries.contains(&start) || (start..=end).contains(&self.entry),
            _ => true,
        };
        if is_own && self.scopes[0].open_loops.is_empty() && self.work > 0 && is_elsewhere {
            return self.leave_for_entry();
        }
        let opened = if is_flat {
            Ok(())
        } else {
            self.open_loop(found)
        };
        if opened.is_ok() {
            self.build_instruction()?;
            self.walk(start + 1, end, start + 1)?;
            if !is_flat && !self.close_loop() && is_own && !self.request.is_eager {
                self.batch.flat_loops.insert(start);
            }
        }
        for path in self.scope().waiting.remove(&start).unwrap_or_default() {
            self.switch_to(path);
            self.leave_for_entry()?;
        }
        Ok(())
    }

    fn build_waiting(&mut self, pc: u32) -> Built {
        let mut paths = self.scope().waiting.remove(&pc).unwrap_or_default();
        // Open runs of different lengths stay apart.
        while let Some(top) = paths.first().map(|path| path.top) {
            self.merge(paths.extract_if(.., |path| path.top == top).collect());
            let is_copied = self.scopes.len() == 1
                && self.scopes[0].open_loops.is_empty()
                && self.scopes[0].flow.is_target[pc as usize]
                && self.batch.copies[pc as usize] >= MAX_COPIES;
            if self.work > 0 && (is_copied || self.graph.insts.len() > MAX_SIZE) {
                self.leave_for_entry()?;
            } else {
                self.build_instruction()?;
            }
        }
        Ok(())
    }

    pub fn has_run(&self, pc: u32) -> bool {
        self.has_run_in(self.function(), pc)
    }

    pub fn has_run_in(&self, function: &Function, pc: u32) -> bool {
        // The handler of the instruction before does the work of an `iterloop`.
        let is_passed_over = matches!(function.stored().code[pc as usize], Instr::IterLoop { .. });
        let site = &function.sites[pc as usize];
        !site.has_breakpoint && (self.request.is_eager || site.seen.runs > 0 || is_passed_over)
    }

    /// Builds the current instruction, which uses the path up.
    fn build_instruction(&mut self) -> Built {
        if self.scopes.len() == 1 {
            self.visited.push(self.frame().pc);
        }
        let built = if !self.has_run(self.frame().pc) {
            Err(self.exit(Reason::Unreached))
        } else if self.site().seen.distrust >= ABANDONED {
            Err(Stop::HandOver)
        } else if let (Some(first), None) = (open_run(self.instr()), self.path.top) {
            self.build_for_each_run(first)
        } else {
            self.instruction()
        };
        self.settle(built)
    }

    /// For a region that starts at an instruction which takes an open run.
    fn build_for_each_run(&mut self, first: Reg) -> Built {
        let top = self.in_thread(self.runtime.thread.top, Alias::FIXED);
        let (top, base) = (self.load(top), self.base_index());
        let end = self.on_ints(IntOp::Sub, top, base);
        for count in self.seen_counts() {
            let top = self.index(first) + count;
            let test = self.test(end, Cond::Eq, top);
            self.when(test, |this| {
                (this.path.top, this.path.snapshot) = (Some(top), None);
                this.instruction()
            })?;
        }
        Err(self.other_count())
    }

    /// The lengths that the instruction is built for.
    pub fn seen_counts(&self) -> impl Iterator<Item = u32> + use<> {
        let counts = self.site().seen.counts;
        (0..MAX_RUN)
            .filter(move |count| counts >> count & 1 != 0)
            .take(4)
    }

    /// What happens for any other length.
    pub fn other_count(&mut self) -> Stop {
        let seen = self.site().seen;
        match self.seen_counts().count() as u32 {
            built @ 1.. if built == seen.counts.count_ones() && seen.distrust == 0 => {
                self.exit(Reason::Range)
            }
            _ => Stop::HandOver,
        }
    }

    pub fn next(&mut self) -> Built {
        self.go_to(self.frame().pc + 1)
    }

    pub fn produce(&mut self, register: Reg, value: Val) -> Built {
        self.set(register, value);
        self.next()
    }

    pub fn jump(&mut self, target: u32) -> Built {
        if target <= self.frame().pc {
            self.owe_steps(self.site().steps);
        }
        self.go_to(target)
    }

    /// Ends the current instruction, and sends the path to another.
    pub fn go_to(&mut self, pc: u32) -> Built {
        let is_backward = pc <= self.frame().pc;
        self.work += 1;
        self.arrive(pc);
        if is_backward && self.request.is_eager {
            return Err(self.exit(Reason::Unreached));
        } else if let Some(index) = self.scope().open_loops.iter().position(|it| it.start == pc) {
            return self.go_round(index);
        } else if self.scope().threaded < MAX_THREADED && self.is_worth_threading() {
            self.scope().threaded += 1;
            let built = self.build_instruction();
            self.scope().threaded -= 1;
            return built;
        }
        let path = self.path.clone();
        // Most instructions have one way in, and a path is large.
        let paths = self
            .scope()
            .waiting
            .entry(pc)
            .or_insert_with(|| Vec::with_capacity(1));
        paths.push(path);
        Ok(())
    }

    /// Brings the path to the state before an instruction.
    fn arrive(&mut self, pc: u32) {
        let last = self.path.frames.len() - 1;
        self.path.frames[last].pc = pc;
        self.path.top = self.path.top.filter(|_| open_run(self.instr()).is_some());
        let live = self.frame().base + u32::from(self.function().stored().live[pc as usize]);
        let path = &mut self.path;
        path.registers.truncate(path.top.unwrap_or(live) as usize);
        (path.attempt, path.snapshot, path.has_changed) = (None, None, false);
        path.made.clear();
        if let Some(debt) = self.path.debt.take() {
            self.append_with_exit(Op::Spend, &[debt], Reason::Fuel);
        }
        self.prune_sunk();

        for index in self.open_registers().iter() {
            self.write_back(index as u32);
            if let Some(register) = self.path.registers.get_mut(index) {
                *register = Register::default();
            }
        }
    }

    /// Whether the instruction is a jump whose outcome this path is likely to know.
    fn is_worth_threading(&mut self) -> bool {
        let pc = self.frame().pc;
        let known = |register| self.path.register(self.index(register)).value;
        let is_decided = match self.instr() {
            Instr::Jump { .. } | Instr::IterLoop { .. } => true,
            Instr::JumpIf { src, .. } => {
                known(src).is_some_and(|it| it.kinds() != crate::Kinds::ANY)
            }
            Instr::JumpCompare {
                lhs: Src::Reg(lhs),
                rhs: Src::Const(_),
                ..
            } => matches!(known(lhs), Some(Val::Typed(_, it)) if self.graph.constant(it).is_some()),
            _ => false,
        };
        is_decided && !self.scope().flow.starts_loop(pc)
    }

    /// Jumps to `target` if the test holds, after `on_jump`, and otherwise goes to `otherwise`.
    pub fn branch(
        &mut self,
        test: Test,
        [target, otherwise]: [u32; 2],
        on_jump: impl FnOnce(&mut Self),
    ) -> Built {
        let seen = self.site().seen;
        if self.outcome(test).is_none() && seen.distrust == 0 && !self.path.has_changed {
            let unreached = [target, otherwise]
                .into_iter()
                .position(|pc| !self.has_run(pc));
            if let Some(side) = unreached {
                let attempt = self.path.attempt.take();
                self.guard(test.is(side == 1), Reason::Unreached)?;
                self.path.attempt = attempt;
            }
        }
        let is_seldom = target > self.frame().pc && seen.jumps < seen.runs / 2;
        let is_open = self.outcome(test).is_none();
        let odds = (f32::from(seen.jumps) + 0.5) / (f32::from(seen.runs.max(seen.jumps)) + 1.0);
        self.odds = is_open.then_some(if is_seldom { 1.0 - odds } else { odds });
        if is_seldom && is_open {
            self.when(test.not(), |this| this.go_to(otherwise))?;
        }
        self.when(test, |this| {
            on_jump(this);
            this.jump(target)
        })?;
        self.go_to(otherwise)
    }
}
