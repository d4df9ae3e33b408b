//! Adding instructions, unless they fold away or an earlier one has the same result.

use cranelift_entity::EntityRef;

use super::Builder;
use crate::ir::{
    Aliases, Bank, Block, BlockData, End, FloatOp, Inst, IntOp, Op, Operands, Pinned, UnaryOp,
    Value,
};

/// An operation, its operands, and the version of the memory that it reads.
pub type Key = (Op, Operands, u32);

#[derive(Clone, Copy)]
pub struct Known {
    pub value: Value,
    /// The guard by which it is known.
    pub proof: Option<Value>,
    /// It holds in the blocks that this dominates.
    pub block: Block,
}

impl Builder<'_, '_> {
    pub fn new_block(&mut self, dominator: Block, is_cold: bool) -> Block {
        let depth = self
            .graph
            .blocks
            .get(dominator)
            .map_or(0, |it| it.depth + 1);
        self.is_placed.push(false);
        self.graph.blocks.push(BlockData {
            parameters: Vec::new(),
            insts: Vec::new(),
            end: End::Open,
            dominator,
            leap: self.graph.leap_from(dominator),
            depth,
            is_cold,
            origin: (self.frame().function, self.frame().pc),
        })
    }

    /// Gives the current block its place in the order, unless it has one.
    pub fn place_block(&mut self) {
        if !std::mem::replace(&mut self.is_placed[self.path.block.index()], true) {
            self.graph.order.push(self.path.block);
        }
    }

    pub fn end_block(&mut self, end: End) {
        self.place_block();
        self.graph.blocks[self.path.block].end = end;
    }

    /// Goes on in a new block, after all others.
    pub fn start_block(&mut self) {
        let is_cold = self.graph.blocks[self.path.block].is_cold;
        let next = self.new_block(self.path.block, is_cold);
        self.end_block(End::Jump(next, Vec::new()));
        self.path.block = next;
        self.place_block();
    }

    /// An instruction that is in no block's list.
    pub fn make(&mut self, op: Op, operands: &[Value], bank: Option<Bank>) -> Value {
        self.graph.insts.push(Inst {
            op,
            operands: Operands::new(operands),
            bank,
            block: self.path.block,
            exit: None,
            writes: Aliases::NONE,
        })
    }

    pub fn append(&mut self, op: Op, operands: &[Value], bank: Option<Bank>) -> Value {
        let value = self.make(op, operands, bank);
        self.graph.blocks[self.path.block].insts.push(value);
        value
    }

    pub fn recall(&self, key: &Key) -> Option<Known> {
        let known = self.known.get(key).copied();
        known.filter(|known| self.graph.dominates(known.block, self.path.block))
    }

    pub fn remember(&mut self, key: Key, value: Value, proof: Option<Value>) {
        let block = self.path.block;
        let known = Known {
            value,
            proof,
            block,
        };
        self.known.insert(key, known);
    }

    pub fn pure(&mut self, op: Op, operands: &[Value], bank: Bank) -> Value {
        let version = self.path.versions[usize::from(op.reads().0)];
        let key = (op, Operands::new(operands), version);
        if let Some(known) = self.recall(&key) {
            return known.value;
        }
        let value = self.append(op, operands, Some(bank));
        self.remember(key, value, None);
        value
    }

    /// A value that every block has.
    fn everywhere(&mut self, op: Op, bank: Bank) -> Value {
        let key = (op, bank);
        if let Some(&value) = self.constants.get(&key) {
            return value;
        }
        let value = self.make(op, &[], Some(bank));
        self.graph.insts[value].block = Block::new(0);
        self.constants.insert(key, value);
        value
    }

    pub fn int(&mut self, value: impl Into<i64>) -> Value {
        self.everywhere(Op::Const(value.into()), Bank::Int)
    }

    pub fn address(&mut self, address: u64) -> Value {
        self.int(address as i64)
    }

    pub fn float(&mut self, value: f64) -> Value {
        self.everywhere(Op::Const(value.to_bits() as i64), Bank::Float)
    }

    pub fn lanes(&mut self, lanes: [u32; 4]) -> Value {
        self.everywhere(Op::Lanes(lanes), Bank::Vector)
    }

    pub fn pinned(&mut self, register: Pinned) -> Value {
        self.everywhere(Op::Pinned(register), Bank::Int)
    }

    /// The address of these words.
    pub fn data(&mut self, words: &[u64]) -> Value {
        let data = &mut self.graph.data;
        let start = *self.tables.entry(words.to_vec()).or_insert_with(|| {
            data.push(words.to_vec());
            data.len() as u32 - 1
        });
        self.pure(Op::Data(start), &[], Bank::Int)
    }

    pub fn checked(&mut self, value: Value, proof: Option<Value>) -> Value {
        proof.map_or(value, |proof| {
            self.pure(Op::Checked, &[value, proof], Bank::Int)
        })
    }

    pub fn unchecked(&self, mut value: Value) -> Value {
        while self.graph.insts[value].op == Op::Checked {
            value = self.graph.insts[value].operands[0];
        }
        value
    }

    /// A value as another plus a constant.
    pub fn as_sum(&self, value: Value) -> Option<(Value, i64)> {
        let Inst { op, operands, .. } = self.graph.insts[value];
        (op == Op::Int(IntOp::Add)).then_some(())?;
        Some((operands[0], self.graph.constant(operands[1])?))
    }

    pub fn with_int(&mut self, op: IntOp, a: Value, b: impl Into<i64>) -> Value {
        let b = self.int(b);
        self.on_ints(op, a, b)
    }

    pub fn on_ints(&mut self, op: IntOp, a: Value, b: Value) -> Value {
        use IntOp::*;
        match (op, self.graph.constant(a), self.graph.constant(b)) {
            (_, Some(x), Some(y)) if let Some(result) = evaluate(op, x, y) => self.int(result),
            (Add | Mul | And | Or | Xor, Some(_), None) => self.on_ints(op, b, a),
            (Add | Or | Xor | Shl | Shr | Sar, _, Some(0)) | (Mul, _, Some(1)) => a,
            (And, _, Some(-1)) => a,
            (And | Mul, _, Some(0)) => b,
            (Sub, _, Some(y)) => self.with_int(Add, a, y.wrapping_neg()),
            (Index(shift), _, Some(y)) => self.with_int(Add, a, y << shift),
            (Mul, _, Some(y)) if y.count_ones() == 1 => self.with_int(Shl, a, y.trailing_zeros()),
            (Add, _, Some(y)) if let Some((inner, x)) = self.as_sum(a) => {
                self.with_int(Add, inner, x.wrapping_add(y))
            }
            _ => self.pure(Op::Int(op), &[a, b], Bank::Int),
        }
    }

    pub fn float_constant(&self, value: Value) -> Option<f64> {
        Some(f64::from_bits(self.graph.constant(value)? as u64))
    }

    pub fn on_floats(&mut self, op: FloatOp, a: Value, b: Value) -> Value {
        let result = match (op, self.float_constant(a), self.float_constant(b)) {
            (FloatOp::Add, Some(x), Some(y)) => x + y,
            (FloatOp::Sub, Some(x), Some(y)) => x - y,
            (FloatOp::Mul, Some(x), Some(y)) => x * y,
            (FloatOp::Div, Some(x), Some(y)) => x / y,
            // The reciprocal of a power of two is exact.
            (FloatOp::Div, _, Some(y)) if y.to_bits() << 12 == 0 && (1.0 / y).is_normal() => {
                let reciprocal = self.float(1.0 / y);
                return self.on_floats(FloatOp::Mul, a, reciprocal);
            }
            _ => f64::NAN,
        };
        if result.is_nan() {
            self.pure(Op::Float(op), &[a, b], Bank::Float)
        } else {
            self.float(result)
        }
    }

    pub fn on_lanes(&mut self, op: FloatOp, a: Value, b: Value) -> Value {
        self.pure(Op::Vector(op), &[a, b], Bank::Vector)
    }

    pub fn unary(&mut self, op: UnaryOp, a: Value, bank: Bank) -> Value {
        use UnaryOp::*;
        let Inst {
            op: source,
            operands,
            ..
        } = self.graph.insts[a];
        match (op, source) {
            (IntToFloat, Op::Const(x)) => self.float(x as f64),
            (FromBits | ToBits, Op::Const(x)) if bank != Bank::Vector => {
                self.everywhere(Op::Const(x), bank)
            }
            (Narrow, Op::Const(x)) if !f64::from_bits(x as u64).is_nan() => {
                self.lanes([(f64::from_bits(x as u64) as f32).to_bits(), 0, 0, 0])
            }
            (Shuffle(from), Op::Lanes(lanes)) => self.lanes(from.map(|it| lanes[usize::from(it)])),
            (Narrow, Op::Unary(Widen)) => operands[0],
            (FromBits, Op::Unary(ToBits)) if self.graph.insts[operands[0]].bank == Some(bank) => {
                operands[0]
            }
            _ => self.pure(Op::Unary(op), &[a], bank),
        }
    }

    pub fn insert(&mut self, vector: Value, lane: u8, first: Value) -> Value {
        match (self.graph.insts[vector].op, self.graph.insts[first].op) {
            (Op::Lanes(mut lanes), Op::Lanes([bits, ..])) => {
                lanes[usize::from(lane)] = bits;
                self.lanes(lanes)
            }
            _ => self.pure(Op::Insert(lane), &[vector, first], Bank::Vector),
        }
    }
}

fn evaluate(op: IntOp, x: i64, y: i64) -> Option<i64> {
    Some(match op {
        IntOp::Add => x.wrapping_add(y),
        IntOp::Sub => x.wrapping_sub(y),
        IntOp::Mul => x.wrapping_mul(y),
        IntOp::MulHigh => ((u128::from(x as u64) * u128::from(y as u64)) >> 64) as i64,
        IntOp::Div => (x as u64).checked_div(y as u64)? as i64,
        IntOp::And => x & y,
        IntOp::Or => x | y,
        IntOp::Xor => x ^ y,
        IntOp::Shl => x.wrapping_shl(y as u32),
        IntOp::Shr => (x as u64).wrapping_shr(y as u32) as i64,
        IntOp::Sar => x.wrapping_shr(y as u32),
        IntOp::Index(shift) => x.wrapping_add(y << shift),
    })
}
