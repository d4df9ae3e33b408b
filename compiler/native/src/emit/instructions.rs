//! The code of each instruction.

use super::rare::Rare;
use super::{RegionEmitter, can_be_forced, register};
use crate::Kind;
use crate::Location;
use crate::allocate::{Move, Placed};
use crate::ir::{Bank, Cond, Inst, IntOp, Op, UnaryOp, Value, Width};
use crate::kinds::NIL_TAG;
use crate::layout::{NEXT_FREE, VALUE_BYTES, table};
use crate::target::{Assembler, Source, VECTOR};

impl<A: Assembler> RegionEmitter<'_, A> {
    pub(super) fn instruction(&mut self, value: Value, placed: &Placed) {
        let (inst, state) = (self.graph.insts[value], A::REGISTERS.state);
        let (to, scratch) = (placed.results[0].unwrap_or(0), A::REGISTERS.scratch);
        let operand = |position: usize| register(placed.operands[position]);
        let source = |this: &Self, position: usize| this.source(placed.operands[position]);
        let exit = inst.exit.map(|exit| self.exit(exit, placed));
        let is_forced = can_be_forced(&inst) && self.guards_to_pass == Some(0);
        if can_be_forced(&inst) {
            self.guards_to_pass = self.guards_to_pass.and_then(|left| left.checked_sub(1));
        }
        match (inst.op, exit) {
            (Op::Spend, Some(exit)) => {
                let back = self.label();
                let refuel = self.add_rare(Rare::Refuel { back, exit });
                self.asm.spend(source(self, 0), refuel);
                self.bind(back);
                if is_forced {
                    self.asm.jump(exit);
                }
            }
            (_, Some(exit)) if is_forced => self.asm.jump(exit),
            (Op::Guard(cond), Some(exit)) => {
                self.asm
                    .branch(cond.negated(), operand(0), source(self, 1), exit)
            }
            (Op::GuardMemory(cond, access), Some(exit)) => {
                let memory = (operand(0), access.offset);
                self.asm.branch_on_memory(
                    cond.negated(),
                    access.width,
                    memory,
                    source(self, 1),
                    exit,
                );
            }
            (Op::Allocate(bytes), Some(exit)) => {
                let list = (
                    state,
                    self.request.runtime.state.free_lists + i32::from(bytes) / VALUE_BYTES * 8,
                );
                let again = self.label();
                let refill = self.add_rare(Rare::Refill { bytes, again, exit });
                self.bind(again);
                self.asm.load(Width::I64, to, list);
                self.asm.branch(Cond::Eq, to, Source::Int(0), refill);
                self.asm.load(Width::I64, scratch[0], (to, NEXT_FREE));
                self.asm
                    .store(Width::I64, list, Source::Register(scratch[0]));
            }
            (Op::Barrier, _) => {
                let (back, tag, bits) = (self.label(), source(self, 1), operand(2));
                let shade = self.add_rare(Rare::Shade {
                    container: operand(0),
                    tag,
                    bits,
                    back,
                });
                self.branch_on_mark(operand(0), self.request.runtime.state.barrier_mark, shade);
                self.bind(back);
            }
            (Op::Watch(offset), _) => {
                let back = self.label();
                let watch = self.add_rare(Rare::Watch {
                    container: operand(0),
                    place: (operand(1), offset),
                    back,
                });
                self.branch_on_mark(operand(0), self.request.runtime.state.watch, watch);
                self.bind(back);
            }
            (Op::Data(index), _) => {
                let label = self
                    .asm
                    .code()
                    .data(self.graph.data[index as usize].clone());
                self.asm.address_of(to, label);
            }
            (Op::Int(op), _) => self.asm.int(op, to, operand(0), source(self, 1)),
            (Op::Float(op), _) => self.asm.float(op, Bank::Float, to, operand(0), operand(1)),
            (Op::Vector(op), _) => self.asm.float(op, Bank::Vector, to, operand(0), operand(1)),
            (Op::Unary(op), _) => self.asm.unary(op, to, operand(0)),
            (Op::Insert(lane), _) => self.asm.insert(lane, to, operand(0), operand(1)),
            (Op::Join, _) => self.asm.join(to, operand(0), operand(1)),
            (Op::Set(cond), _) => self.asm.set(cond, to, operand(0), source(self, 1)),
            (Op::Select(cond), _) => {
                self.asm.select(
                    cond,
                    to,
                    operand(0),
                    source(self, 1),
                    [2, 3].map(|it| source(self, it)),
                );
            }
            (Op::Load(access), _) => self.asm.load(access.width, to, (operand(0), access.offset)),
            (Op::Store(access), _) => {
                self.asm
                    .store(access.width, (operand(0), access.offset), source(self, 1))
            }
            (Op::ToFloat, _) => {
                let done = self.label();
                self.asm.unary(UnaryOp::FromBits, to, operand(1));
                self.asm.branch(
                    Cond::Ne,
                    operand(0),
                    Source::Int(Kind::Int.tag().unwrap_or(0)),
                    done,
                );
                self.asm.unary(UnaryOp::IntToFloat, to, operand(1));
                self.bind(done);
            }
            (Op::Length, _) => self.length(to, operand(0)),
            (Op::Call(_, address), _) => self.call(address, &inst, placed),
            (Op::Second, _) => {}
            _ => unreachable!("the other operations have no code, and are gone"),
        }
    }

    /// What `Table::length` gives, inline if that is the border of the last time.
    fn length(&mut self, to: u8, table: u8) {
        let [end, items] = A::REGISTERS.scratch;
        let (done, nil) = (self.label(), Source::Int(NIL_TAG));
        let [search, full, grown, shrunk] = [(); 4].map(|()| self.label());
        let labels = [search, full, grown, shrunk, done];
        self.rare.push((search, Rare::Length { to, table, labels }));
        self.asm.load(Width::U32, to, (table, table::BORDER));
        self.asm.load(Width::U32, end, (table, table::ITEM_COUNT));
        self.asm.load(Width::I64, items, (table, table::ITEMS));
        self.asm
            .branch(Cond::NotBelow, to, Source::Register(end), full);
        self.asm.int(IntOp::Shl, end, end, Source::Int(4));
        self.asm.int(IntOp::Add, end, end, Source::Register(items));
        self.asm
            .branch_on_memory(Cond::Ne, Width::I64, (end, -8), nil, search);
        self.asm.int(IntOp::Shl, end, to, Source::Int(4));
        self.asm.int(IntOp::Add, end, end, Source::Register(items));
        self.asm
            .branch_on_memory(Cond::Ne, Width::I64, (end, 8), nil, grown);
        self.asm.branch(Cond::Eq, to, Source::Int(0), done);
        self.asm
            .branch_on_memory(Cond::Eq, Width::I64, (end, -8), nil, shrunk);
        self.bind(done);
    }

    fn call(&mut self, address: u64, inst: &Inst, placed: &Placed) {
        let registers = A::REGISTERS;
        let kept = placed.kept & !registers.callee_saved | Self::pinned();
        self.keep(kept, true);
        let (mut ints, mut vectors) = (registers.arguments.into_iter(), VECTOR..);
        let moves = inst
            .operands
            .iter()
            .zip(placed.operands)
            .filter_map(|(&value, from)| {
                let bank = self.graph.insts[value].bank?;
                let to = Location::Register(if bank == Bank::Int {
                    ints.next()
                } else {
                    vectors.next()
                }?);
                Some(Move { bank, to, from })
            });
        self.copy_all(moves.collect());
        self.asm.call(address);
        let results = if inst.bank == Some(Bank::Int) {
            registers.results
        } else {
            [VECTOR; 2]
        };
        for (to, from) in placed.results.into_iter().zip(results) {
            to.into_iter()
                .for_each(|to| self.asm.copy(to, Source::Register(from)));
        }
        self.keep(kept, false);
    }
}
