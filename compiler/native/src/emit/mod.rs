//! Writes a region's machine code: its blocks, and out of their way its rare paths and exits.

mod instructions;
mod moves;
mod rare;

use cranelift_entity::{EntityRef, SecondaryMap};

use self::rare::Rare;
use crate::allocate::{Allocation, Placed};
use crate::ir::{Bank, Block, End, Graph, Inst, IntOp, Op, SnapshotId, Value, WayOut, Width};
use crate::target::{Assembler, Label, Source, VECTOR, registers_in};
use crate::{Exit, Location, Reason, Region, Request, Service, Unit};

pub struct Emitter<'a, A> {
    request: &'a Request,
    assembler: A,
    unit: Unit,
    /// The routine that saves every register and calls the VM.
    serve: Label,
}

impl<'a, A: Assembler> Emitter<'a, A> {
    pub fn new(request: &'a Request) -> Self {
        let mut assembler = A::default();
        let serve = assembler.code().label();
        assembler.code().bind(serve);
        assembler.saving_routine(request.runtime.helpers.serve);
        Emitter {
            request,
            assembler,
            unit: Unit::default(),
            serve,
        }
    }

    pub fn region(&mut self, entry: u32, graph: Graph, allocation: Allocation) {
        self.assembler.align(16);
        let start = self.assembler.code().bytes.len() as u32;
        RegionEmitter::new(self, entry, &graph, &allocation).region();
        let end = self.assembler.code().bytes.len() as u32;
        self.unit.regions.push(Region { entry, start, end });
    }

    pub fn finish(mut self) -> Unit {
        match std::mem::take(self.assembler.code()).finish() {
            Some(code) => Unit { code, ..self.unit },
            None => Unit::default(),
        }
    }
}

struct RegionEmitter<'e, A> {
    request: &'e Request,
    asm: &'e mut A,
    unit: &'e mut Unit,
    serve: Label,
    entry: u32,
    graph: &'e Graph,
    allocation: &'e Allocation,
    /// Where on the stack each register is kept: during calls, or for the caller.
    kept_at: [i32; 64],
    frame_bytes: i32,
    rare: Vec<(Label, Rare)>,
    /// The numbers that its snapshots have in the unit.
    snapshots: SecondaryMap<SnapshotId, Option<u32>>,
    last_exit: Option<(WayOut, &'e [Location], Label)>,
    /// How many guards are left to pass before the one that a test wants to fail.
    guards_to_pass: Option<u32>,
}

/// Whether a test may have it exit. A helper that has not declined has done its work already.
fn can_be_forced(inst: &Inst) -> bool {
    inst.exit
        .is_some_and(|exit| exit.reason != Reason::Declined)
}

fn width_of(bank: Bank) -> Width {
    match bank {
        Bank::Int => Width::I64,
        Bank::Float => Width::F64,
        Bank::Vector => Width::Lanes4,
    }
}

impl<'e, A: Assembler> RegionEmitter<'e, A> {
    fn new(
        emitter: &'e mut Emitter<'_, A>,
        entry: u32,
        graph: &'e Graph,
        allocation: &'e Allocation,
    ) -> Self {
        let insts = || {
            graph
                .order
                .iter()
                .flat_map(|&block| &graph.blocks[block].insts)
                .map(|&it| &graph.insts[it])
        };
        let mut kept = allocation.used & A::REGISTERS.callee_saved;
        if insts().any(|inst| matches!(inst.op, Op::Call(..))) {
            kept |= allocation.used | Self::pinned();
        }
        let (mut kept_at, mut bytes) = ([0; 64], u32::from(allocation.spill_bytes));
        for register in registers_in(kept) {
            let size = if register >= VECTOR { 16 } else { 8 };
            kept_at[usize::from(register)] = bytes.next_multiple_of(size) as i32;
            bytes = bytes.next_multiple_of(size) + size;
        }
        let pushed = A::REGISTERS.pushed_bytes;
        let guards = insts().filter(|inst| can_be_forced(inst)).count() as u32;
        RegionEmitter {
            request: emitter.request,
            asm: &mut emitter.assembler,
            unit: &mut emitter.unit,
            serve: emitter.serve,
            entry,
            graph,
            allocation,
            kept_at,
            frame_bytes: if bytes == 0 {
                0
            } else {
                (bytes + pushed as u32).next_multiple_of(16) as i32 - pushed
            },
            rare: Vec::new(),
            snapshots: SecondaryMap::new(),
            last_exit: None,
            guards_to_pass: emitter
                .request
                .failing_guard
                .and_then(|nth| nth.checked_rem(guards)),
        }
    }

    /// What a call has to save apart from values.
    fn pinned() -> u64 {
        let registers = A::REGISTERS;
        let all = [
            registers.base,
            registers.state,
            registers.frame,
            registers.fuel,
        ];
        all.into_iter()
            .chain(registers.link)
            .fold(0, |mask, register| mask | 1 << register)
    }

    fn keep(&mut self, mask: u64, is_saving: bool) {
        for register in registers_in(mask) {
            let width = if register >= VECTOR {
                Width::Lanes4
            } else {
                Width::I64
            };
            let memory = (A::REGISTERS.stack, self.kept_at[usize::from(register)]);
            match is_saving {
                true => self.asm.store(width, memory, Source::Register(register)),
                false => self.asm.load(width, register, memory),
            }
        }
    }

    fn move_stack(&mut self, bytes: i32) {
        if bytes != 0 {
            let stack = A::REGISTERS.stack;
            self.asm
                .int(IntOp::Add, stack, stack, Source::Int(bytes.into()));
        }
    }

    /// Jumps to the handler in the first scratch register, with the stack as it was.
    fn leave(&mut self) {
        self.keep(self.allocation.used & A::REGISTERS.callee_saved, false);
        self.move_stack(self.frame_bytes);
        self.asm.jump_to(A::REGISTERS.scratch[0]);
    }

    fn label(&mut self) -> Label {
        self.asm.code().label()
    }

    fn bind(&mut self, label: Label) {
        self.asm.code().bind(label);
    }

    fn region(mut self) {
        let (graph, allocation) = (self.graph, self.allocation);
        self.move_stack(-self.frame_bytes);
        self.keep(allocation.used & A::REGISTERS.callee_saved, true);

        // A block that only jumps on is passed over.
        let mut targets: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        let mut shown = Vec::new();
        for (&block, placed) in graph.order.iter().zip(&allocation.blocks).rev() {
            let data = &graph.blocks[block];
            let is_empty = data.insts.is_empty()
                && data.parameters.is_empty()
                && placed.steps[0].loads.is_empty();
            targets[block] = match data.end {
                End::Jump(next, _)
                    if is_empty && block != graph.order[0] && targets[next].is_some() =>
                {
                    targets[next]
                }
                _ => {
                    shown.push((block, placed));
                    Some(block)
                }
            };
        }
        shown.reverse();
        let is_rare = |block: Block| {
            graph.blocks[block].is_cold || matches!(graph.blocks[block].end, End::Exit(_))
        };
        shown[1..].sort_by_key(|it| is_rare(it.0));
        let labels: Vec<Label> = (0..graph.blocks.len()).map(|_| self.label()).collect();
        let label_of = |block: Block| labels[targets[block].unwrap_or(block).index()];

        for (index, &(block, placed)) in shown.iter().enumerate() {
            if graph.loops.iter().any(|data| data.header == block) {
                self.asm.align(16);
            }
            self.bind(label_of(block));
            let data = &graph.blocks[block];
            for (&parameter, &location) in data.parameters.iter().zip(&placed.parameters) {
                if let Location::Register(register) = location {
                    self.spill(parameter, register);
                }
            }
            for (position, (&value, step)) in data.insts.iter().zip(&placed.steps).enumerate() {
                allocation.moves[step.loads.clone()]
                    .iter()
                    .for_each(|&it| self.copy(it));
                self.instruction(value, step);
                let made = data.insts[position..].iter().zip(step.results);
                made.for_each(|(&value, register)| {
                    register.into_iter().for_each(|it| self.spill(value, it))
                });
            }
            let next = shown.get(index + 1).map(|it| label_of(it.0));
            self.end(&data.end, &placed.steps[data.insts.len()], next, label_of);
        }
        self.rare_paths();
    }

    fn spill(&mut self, value: Value, register: u8) {
        if let (Some(offset), Some(bank)) =
            (self.allocation.homes[value], self.graph.insts[value].bank)
        {
            self.asm.store(
                width_of(bank),
                (A::REGISTERS.stack, offset.into()),
                Source::Register(register),
            );
        }
    }

    fn end(
        &mut self,
        end: &End,
        placed: &Placed,
        next: Option<Label>,
        label_of: impl Fn(Block) -> Label,
    ) {
        let moves = &self.allocation.moves[placed.loads.clone()];
        let last = match *end {
            End::Jump(target, _) => {
                self.copy_all(moves.to_vec());
                label_of(target)
            }
            End::Branch(mut cond, _, targets) => {
                moves.iter().for_each(|&it| self.copy(it));
                let [mut then, mut otherwise] = targets.map(label_of);
                if Some(then) == next {
                    (cond, then, otherwise) = (cond.negated(), otherwise, then);
                }
                self.asm.branch(
                    cond,
                    register(placed.operands[0]),
                    self.source(placed.operands[1]),
                    then,
                );
                otherwise
            }
            End::Exit(exit) => self.exit(exit, placed),
            End::Leave(_, offset) => {
                let registers = A::REGISTERS;
                let [ip, base, frame, holder, ..] = placed.operands;
                self.copy_int(registers.ip, ip);
                let holder = match holder {
                    _ if holder == ip => registers.ip,
                    Location::Register(register) => register,
                    _ => self.copy_int(registers.scratch[0], holder),
                };
                self.asm
                    .load(Width::I64, registers.scratch[0], (holder, offset));
                self.copy_int(registers.base, base);
                self.copy_int(registers.frame, frame);
                return self.leave();
            }
            End::Open => unreachable!("every block has been ended"),
        };
        if Some(last) != next {
            self.asm.jump(last);
        }
    }

    fn halves(&self, constant: u32) -> [u64; 2] {
        match self.graph.insts[Value::new(constant as usize)].op {
            Op::Const(bits) => [bits as u64, 0],
            Op::Lanes(lanes) => {
                [0, 2].map(|it| u64::from(lanes[it]) | u64::from(lanes[it + 1]) << 32)
            }
            _ => unreachable!("it is a constant"),
        }
    }

    fn source(&self, location: Location) -> Source {
        match location {
            Location::Constant(constant) => Source::Int(self.halves(constant)[0] as i64),
            _ => Source::Register(register(location)),
        }
    }

    /// The label at which the region is left for the interpreter.
    fn exit(&mut self, exit: WayOut, placed: &Placed) -> Label {
        let saved = &self.allocation.locations[placed.saved.clone()];
        if let Some((_, _, label)) = self
            .last_exit
            .filter(|last| (last.0, last.1) == (exit, saved))
        {
            return label;
        }
        let snapshot = *self.snapshots[exit.snapshot].get_or_insert_with(|| {
            self.unit
                .snapshots
                .push(self.graph.snapshots[exit.snapshot].0.clone());
            self.unit.snapshots.len() as u32 - 1
        });
        let label = self.add_rare(Rare::Exit(self.unit.exits.len() as u32));
        self.unit.exits.push(Exit {
            entry: self.entry,
            reason: exit.reason,
            snapshot,
            locations: self.unit.locations.len() as u32,
        });
        for &location in saved {
            self.unit.locations.push(match location {
                Location::Constant(_) => Location::Constant(self.unit.constants.len() as u32),
                _ => location,
            });
            if let Location::Constant(constant) = location {
                self.unit.constants.push(self.halves(constant));
            }
        }
        self.last_exit = Some((exit, saved, label));
        label
    }

    /// Calls the VM with every register saved. The argument is in the first scratch register.
    fn serve(&mut self, service: Service, detail: u32) {
        self.asm.copy(
            A::REGISTERS.scratch[1],
            Source::Int(service as i64 | i64::from(detail) << 8),
        );
        self.asm.call_saving(self.serve);
    }
}

fn register(location: Location) -> u8 {
    match location {
        Location::Register(register) => register,
        _ => unreachable!("the allocator has given it a register"),
    }
}
