//! Gives values registers, in one pass over the blocks.
//!
//! When registers run out, the value that is needed last loses its own. Such a value is stored where it
//! is made, so losing the register costs nothing. The first path to a block decides where that has its
//! values. Calls save what they have to, so they put no demands on any of this.

mod liveness;

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};

use self::liveness::Liveness;
use crate::ir::{Bank, Block, End, Graph, Inst, IntOp, MAX_OPERANDS, Op, Pinned, Value};
use crate::target::{Registers, registers_in};
use crate::{Kind, Kinds, Location};

/// Together with the saved registers this stays within a page, so no frame needs a probe.
const MAX_SPILL_BYTES: u16 = 3200;
/// A loop starts with so many registers of each sort free.
const SPARE: usize = 3;

#[derive(Clone, Copy)]
pub struct Move {
    pub bank: Bank,
    pub to: Location,
    pub from: Location,
}

/// An instruction or the end of a block, with its registers.
pub struct Placed {
    /// What has to be loaded first.
    pub loads: Range<usize>,
    pub operands: [Location; MAX_OPERANDS],
    pub results: [Option<u8>; 2],
    /// Where the operands of its snapshot are.
    pub saved: Range<usize>,
    /// The registers whose values are needed afterwards.
    pub kept: u64,
}

pub struct PlacedBlock {
    pub parameters: Vec<Location>,
    /// One for each instruction, and one for the end. The loads of a jump are made all at once.
    pub steps: Vec<Placed>,
}

#[derive(Default)]
pub struct Allocation {
    /// In the graph's order.
    pub blocks: Vec<PlacedBlock>,
    pub moves: Vec<Move>,
    pub locations: Vec<Location>,
    /// Where a value that loses its register is kept.
    pub homes: SecondaryMap<Value, Option<u16>>,
    pub spill_bytes: u16,
    pub used: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Register,
    RegisterOrInt,
    Anywhere,
}

fn need(graph: &Graph, inst: &Inst, position: usize) -> Need {
    match (inst.op, position) {
        // A barrier has a short way for the tags of plain objects.
        (Op::Barrier, 1) => match graph.constant(inst.operands[1]).map(Kind::of) {
            Some(kind) if kind != Kind::Other && !Kinds::SCALARS.has(kind) => Need::RegisterOrInt,
            _ => Need::Register,
        },
        (Op::Call(..) | Op::Second, _) => Need::Anywhere,
        (Op::Int(IntOp::Index(_)) | Op::ToFloat | Op::Join | Op::Watch(_), _)
        | (Op::Barrier, 2) => Need::Register,
        (Op::Spend, _) | (_, 1..) => Need::RegisterOrInt,
        _ => Need::Register,
    }
}

struct Allocator<'g> {
    graph: &'g Graph,
    registers: &'g Registers,
    liveness: Liveness,
    result: Allocation,
    /// A bit for each register that has a value, and those values.
    held: u64,
    holders: [Value; 64],
    /// The register that each value had last.
    last_registers: SecondaryMap<Value, u8>,
    /// Room for the values that die in a block, each with the index of its last instruction.
    deaths: Vec<(usize, Value)>,

    /// The registers that the current instruction counts on.
    locked: u64,
    position: u32,
    /// What the registers hold as each block starts, once that has been decided.
    starts: SecondaryMap<Block, Option<Vec<(u8, Value)>>>,
    /// The parameter that a value is an input of.
    feeds: SecondaryMap<Value, Option<Value>>,
    is_too_large: bool,
}

/// `None` if the frame would be too large.
pub fn allocate(graph: &Graph, registers: &Registers) -> Option<Allocation> {
    let mut allocator = Allocator {
        graph,
        registers,
        liveness: Liveness::new(graph),
        result: Allocation::default(),
        held: 0,
        holders: [Value::new(0); 64],
        last_registers: SecondaryMap::with_capacity(graph.insts.len()),
        deaths: Vec::new(),
        locked: 0,
        position: 0,
        starts: SecondaryMap::new(),
        feeds: SecondaryMap::new(),
        is_too_large: false,
    };
    for &block in &graph.order {
        if let End::Jump(target, inputs) = &graph.blocks[block].end {
            for (&input, &parameter) in inputs.iter().zip(&graph.blocks[*target].parameters) {
                allocator.feeds[input] = Some(parameter);
            }
        }
    }
    graph.order.iter().for_each(|&block| allocator.block(block));
    (!allocator.is_too_large).then_some(allocator.result)
}

impl<'g> Allocator<'g> {
    fn bank(&self, value: Value) -> Bank {
        self.graph.insts[value].bank.unwrap_or(Bank::Int)
    }

    fn choices(&self, value: Value) -> &'g [u8] {
        match self.bank(value) {
            Bank::Int => self.registers.ints,
            Bank::Float | Bank::Vector => self.registers.vectors,
        }
    }

    fn register_of(&self, value: Value) -> Option<u8> {
        let register = self.last_registers[value];
        (self.held >> register & 1 != 0 && self.holders[usize::from(register)] == value)
            .then_some(register)
    }

    fn hold(&mut self, register: u8, value: Value) {
        self.held |= 1 << register;
        (
            self.holders[usize::from(register)],
            self.last_registers[value],
        ) = (value, register);
    }

    fn home(&mut self, value: Value) -> Location {
        let (result, bytes) = (
            &self.result,
            if self.bank(value) == Bank::Vector {
                16
            } else {
                8
            },
        );
        let offset =
            result.homes[value].unwrap_or_else(|| result.spill_bytes.next_multiple_of(bytes));
        self.is_too_large |= offset > MAX_SPILL_BYTES;
        self.result.homes[value] = Some(offset);
        self.result.spill_bytes = self
            .result
            .spill_bytes
            .max(offset.min(MAX_SPILL_BYTES) + bytes);
        Location::Stack(offset)
    }

    fn location(&mut self, value: Value) -> Location {
        match self.graph.insts[value].op {
            Op::Const(_) | Op::Lanes(_) => Location::Constant(value.index() as u32),
            Op::Pinned(Pinned::State) => Location::Register(self.registers.state),
            Op::Pinned(Pinned::Base) => Location::Register(self.registers.base),
            Op::Pinned(Pinned::Frame) => Location::Register(self.registers.frame),
            _ => self
                .register_of(value)
                .map_or_else(|| self.home(value), Location::Register),
        }
    }

    fn distance(&self, value: Value) -> u32 {
        let made_at = self.liveness.starts[self.graph.insts[value].block];
        self.liveness.distance(value, self.position, made_at)
    }

    fn is_free(&self, register: u8) -> bool {
        (self.held | self.locked) >> register & 1 == 0
    }

    /// A register for a value: the first of `hints` that is free, or else any.
    fn take(&mut self, value: Value, hints: impl IntoIterator<Item = u8>) -> u8 {
        let choices = self.choices(value);
        let mut wanted = hints
            .into_iter()
            .filter(|it| choices.contains(it))
            .chain(choices.iter().copied());
        let register = wanted.find(|&it| self.is_free(it)).unwrap_or_else(|| {
            let unlocked = choices
                .iter()
                .copied()
                .filter(|it| self.locked >> it & 1 == 0);
            let victim = unlocked.max_by_key(|&it| self.distance(self.holders[usize::from(it)]));
            victim.unwrap_or_else(|| {
                unreachable!("no instruction has more operands than there are registers")
            })
        });
        match self.graph.is_variable(value) {
            true => self.hold(register, value),
            false => self.held &= !(1 << register),
        }

        self.locked |= 1 << register;
        self.result.used |= 1 << register;
        register
    }

    fn free(&mut self, value: Value) {
        if let Some(register) = self.register_of(value) {
            self.held &= !(1 << register);
        }
    }

    /// The register that the parameter has which a value feeds, if that has been decided.
    fn hint(&self, value: Value) -> Option<u8> {
        let mut parameters = std::iter::successors(self.feeds[value], |&it| self.feeds[it]).take(3);
        parameters.find_map(|parameter| {
            let start = self.starts[self.graph.insts[parameter].block].as_ref()?;
            Some(start.iter().find(|it| it.1 == parameter)?.0)
        })
    }

    /// Brings operands to where they are needed.
    fn fetch(&mut self, operands: &[Value], need: impl Fn(usize) -> Need) -> Placed {
        let first = self.result.moves.len();
        self.locked = (operands.iter().filter_map(|&it| self.register_of(it)))
            .fold(0, |all, it| all | 1 << it);
        let mut locations = [Location::Constant(0); MAX_OPERANDS];
        for (position, &value) in operands.iter().enumerate() {
            let (from, bank) = (self.location(value), self.bank(value));
            locations[position] = match (from, need(position)) {
                (Location::Register(_), _) | (_, Need::Anywhere) => from,
                (Location::Constant(_), Need::RegisterOrInt) if bank == Bank::Int => from,
                _ => {
                    let to = Location::Register(self.take(value, None));
                    self.result.moves.push(Move { bank, to, from });
                    to
                }
            };
        }
        Placed {
            loads: first..self.result.moves.len(),
            operands: locations,
            results: [None; 2],
            saved: 0..0,
            kept: 0,
        }
    }

    fn save(&mut self, values: &[Value]) -> Range<usize> {
        let first = self.result.locations.len();
        for &value in values {
            let location = self.location(value);
            self.result.locations.push(location);
        }
        first..self.result.locations.len()
    }

    fn block(&mut self, block: Block) {
        let (graph, data) = (self.graph, &self.graph.blocks[block]);
        let start = self.starts[block].take();
        self.held = 0;
        start
            .iter()
            .flatten()
            .for_each(|&(register, value)| self.hold(register, value));
        self.starts[block] = start;
        let parameters = data
            .parameters
            .iter()
            .map(|&it| self.location(it))
            .collect();
        let mut deaths = std::mem::take(&mut self.deaths);
        self.liveness
            .scan(graph, block, |index, value| deaths.push((index, value)));
        self.position = self.liveness.starts[block];
        let mut steps = Vec::with_capacity(data.insts.len() + 1);
        for (index, &value) in data.insts.iter().enumerate() {
            let later = deaths
                .iter()
                .rposition(|it| it.0 > index)
                .map_or(0, |last| last + 1);
            let second = data
                .insts
                .get(index + 1)
                .copied()
                .filter(|&it| graph.insts[it].op == Op::Second);
            steps.push(self.instruction(value, second, deaths[later..].iter().map(|it| it.1)));
            deaths.truncate(later);

            self.position += 1;
        }
        self.deaths = deaths;
        steps.push(self.end(block));
        self.result.blocks.push(PlacedBlock { parameters, steps });
    }

    fn instruction(
        &mut self,
        value: Value,
        second: Option<Value>,
        dying: impl Iterator<Item = Value> + Clone,
    ) -> Placed {
        let (graph, inst) = (self.graph, &self.graph.insts[value]);
        let mut placed = self.fetch(&inst.operands, |position| need(graph, inst, position));
        let has_result = inst.bank.is_some() && inst.op != Op::Second;
        // These write their result while they still need their operands or their snapshot.
        let is_early = matches!(inst.op, Op::Length | Op::Allocate(_));
        if is_early {
            placed.results[0] = Some(self.take(value, self.hint(value)));
        }
        placed.saved = self.save(self.graph.saved(inst.exit));
        dying
            .clone()
            .filter(|&it| it != value)
            .for_each(|it| self.free(it));
        self.locked = 0;
        if has_result && !is_early {
            let first = placed.operands[..inst.operands.len()]
                .iter()
                .find_map(|it| match *it {
                    Location::Register(register) => Some(register),
                    _ => None,
                });
            placed.results[0] = Some(self.take(value, self.hint(value).into_iter().chain(first)));
            placed.results[1] = second.map(|second| self.take(second, None));
        }
        placed.kept = placed
            .results
            .iter()
            .flatten()
            .fold(self.held, |all, it| all & !(1 << it));
        if dying.into_iter().any(|it| it == value) {
            self.free(value);
        }
        placed
    }

    fn end(&mut self, block: Block) -> Placed {
        let end = &self.graph.blocks[block].end;
        let mut placed = match end {
            End::Branch(_, operands, _) => {
                self.fetch(operands, |it| [Need::Register, Need::RegisterOrInt][it])
            }
            End::Jump(target, inputs) => return self.jump(*target, inputs),
            _ => self.fetch(end.operands(), |_| Need::Anywhere),
        };
        placed.saved = self.save(self.graph.saved_at_end(block));
        for &next in end.successors() {
            self.starts[next] = Some(self.held_for(next));
        }
        placed
    }

    /// What the registers hold that is live in a block.
    fn held_for(&self, block: Block) -> Vec<(u8, Value)> {
        let held =
            registers_in(self.held).map(|register| (register, self.holders[usize::from(register)]));
        let mut live = Vec::with_capacity(self.held.count_ones() as usize);
        live.extend(held.filter(|it| self.liveness.at_start[block].has(it.1)));
        live
    }

    fn jump(&mut self, target: Block, inputs: &[Value]) -> Placed {
        let parameters = &self.graph.blocks[target].parameters;
        let start = match self.starts[target].take() {
            Some(start) => start,
            None => self.decide_start(target, inputs),
        };
        let mut placed = self.fetch(&[], |_| Need::Anywhere);
        let others = start
            .iter()
            .filter(|it| !parameters.contains(&it.1))
            .map(|it| (it.1, it.1));
        for (value, input) in parameters
            .iter()
            .copied()
            .zip(inputs.iter().copied())
            .chain(others)
        {
            let register = start.iter().find(|it| it.1 == value).map(|it| it.0);
            let to = register.map_or_else(|| self.home(value), Location::Register);
            let (bank, from) = (self.bank(value), self.location(input));
            if to != from {
                self.result.moves.push(Move { bank, to, from });
            }
        }
        self.starts[target] = Some(start);
        placed.loads.end = self.result.moves.len();
        placed
    }

    fn decide_start(&mut self, target: Block, inputs: &[Value]) -> Vec<(u8, Value)> {
        let (parameters, position) = (
            &self.graph.blocks[target].parameters,
            self.liveness.starts[target],
        );
        let distance = |value: Value| {
            let made_at = self.liveness.starts[self.graph.insts[value].block];
            self.liveness.distance(value, position, made_at)
        };
        // Each candidate, and where it is now.
        let mut candidates: Vec<(Value, Option<u8>)> = parameters
            .iter()
            .zip(inputs)
            .map(|(&it, &input)| (it, self.register_of(input)))
            .collect();
        let is_loop = self.liveness.starts_loop(target);
        if is_loop {
            let used = self.liveness.at_start[target]
                .iter()
                .filter(|&it| self.liveness.is_used_in_loop(it, position));
            candidates.extend(used.map(|value| (value, self.register_of(value))));
            candidates[parameters.len()..].sort_by_cached_key(|it| distance(it.0));
        } else {
            candidates.extend(
                self.held_for(target)
                    .into_iter()
                    .map(|(register, value)| (value, Some(register))),
            );
            if candidates.len() > self.registers.ints.len() {
                candidates.sort_by_cached_key(|it| distance(it.0));
            }
        }
        let mut counts = [0; 2];
        candidates.retain(|&(value, _)| {
            let count = &mut counts[usize::from(self.bank(value) == Bank::Int)];
            let spare = if !is_loop {
                0
            } else if parameters.contains(&value) {
                1
            } else {
                SPARE
            };
            let fits = *count + spare < self.choices(value).len();
            *count += usize::from(fits);
            fits
        });
        // What stays where it is has the first choice.
        candidates.sort_by_key(|&(value, now)| (now.is_none(), parameters.contains(&value)));
        let (mut start, mut taken) = (Vec::with_capacity(candidates.len()), 0_u64);
        let mut left = Vec::new();
        for (value, now) in candidates {
            match now.filter(|it| taken >> it & 1 == 0) {
                Some(register) => {
                    taken |= 1 << register;
                    start.push((register, value));
                }
                None => left.push(value),
            }
        }
        for value in left {
            let mut choices = self
                .hint(value)
                .into_iter()
                .chain(self.choices(value).iter().copied());
            if let Some(register) = choices.find(|it| taken >> it & 1 == 0) {
                taken |= 1 << register;
                start.push((register, value));
            }
        }
        self.result.used |= taken;
        start
    }
}
