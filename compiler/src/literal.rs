//! The names and constants of a chunk, each stored once, so that later stages compare numbers.

use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};
use perilune_bytecode::number::{self, Number};
use perilune_bytecode::{BinaryOp, Constant, Float, Int, UInt, UnaryOp};
use std::hash::BuildHasher;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Literal(u32);
entity_impl!(Literal);

impl Literal {
    pub const NIL: Self = Self(0);
    pub const FALSE: Self = Self(1);
    pub const TRUE: Self = Self(2);
    /// Stands for the packed data of whichever function has it.
    pub const DATA: Self = Self(3);

    pub fn from_bool(value: bool) -> Self {
        if value { Self::TRUE } else { Self::FALSE }
    }

    pub fn is_truthy(self) -> bool {
        self != Self::NIL && self != Self::FALSE
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Value<'a> {
    Nil,
    Bool(bool),
    Int(Int),
    /// By its bits, which keeps `0.0` and `-0.0` apart.
    Float(UInt),
    Str(&'a [u8]),
}

/// Each literal with its hash, so that growing need not look at the strings again.
#[derive(Clone, Default)]
pub struct LiteralIndex {
    table: HashTable<(u32, Literal)>,
    hasher: DefaultHashBuilder,
}

#[derive(Clone)]
pub struct Literals<'a> {
    values: PrimaryMap<Literal, Value<'a>>,
    index: LiteralIndex,
}

/// The table takes bits from both ends of a hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<'a> Literals<'a> {
    pub fn new() -> Self {
        Self::reusing(LiteralIndex::default())
    }

    pub fn reusing(mut index: LiteralIndex) -> Self {
        index.table.clear();
        let mut values = Vec::with_capacity(32);
        values.extend([
            Value::Nil,
            Value::Bool(false),
            Value::Bool(true),
            Value::Nil,
        ]);
        let values = values.into();
        Self { values, index }
    }

    pub fn into_index(self) -> LiteralIndex {
        self.index
    }

    pub fn count(&self) -> usize {
        self.values.len()
    }

    #[inline(always)]
    fn hash(&self, value: Value) -> u32 {
        let hasher = &self.index.hasher;
        (match value {
            Value::Str(bytes) => hasher.hash_one(bytes),
            Value::Int(int) => hasher.hash_one(int),
            Value::Float(bits) => hasher.hash_one(bits),
            Value::Nil | Value::Bool(_) => 0,
        }) as u32
    }

    #[inline(always)]
    fn intern(&mut self, value: Value<'a>) -> Literal {
        let hash = self.hash(value);
        let is_it = |&(other, literal): &_| other == hash && self.values[literal] == value;
        match self
            .index
            .table
            .entry(widen(hash), is_it, |entry| widen(entry.0))
        {
            Entry::Occupied(entry) => entry.get().1,
            Entry::Vacant(entry) => entry.insert((hash, self.values.push(value))).get().1,
        }
    }

    pub fn find_string(&self, bytes: &[u8]) -> Option<Literal> {
        let hash = self.hash(Value::Str(bytes));
        let is_it = |&(_, literal): &_| self.string(literal) == Some(bytes);
        Some(self.index.table.find(widen(hash), is_it)?.1)
    }

    /// Every name and string.
    pub fn strings(&self) -> impl Iterator<Item = (Literal, &'a [u8])> {
        let literals = self.values.keys();
        literals.filter_map(|literal| Some((literal, self.string(literal)?)))
    }

    pub fn add_string(&mut self, bytes: &'a [u8]) -> Literal {
        self.intern(Value::Str(bytes))
    }

    /// A string that does not outlive the call.
    pub fn add_copy(&mut self, bytes: &[u8], arena: &'a bumpalo::Bump) -> Literal {
        let known = self.find_string(bytes);
        known.unwrap_or_else(|| self.add_string(arena.alloc_slice_copy(bytes)))
    }

    pub fn add_number(&mut self, number: Number) -> Literal {
        self.intern(match number {
            Number::Int(int) => Value::Int(int),
            Number::Float(float) => Value::Float(float.to_bits()),
        })
    }

    /// Whether the chunk has this name or string anywhere.
    pub fn mentions(&self, text: &str) -> bool {
        self.find_string(text.as_bytes()).is_some()
    }

    pub fn string(&self, literal: Literal) -> Option<&'a [u8]> {
        match self.values[literal] {
            Value::Str(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// The text of a name, for messages.
    pub fn name(&self, literal: Literal) -> std::borrow::Cow<'a, str> {
        String::from_utf8_lossy(self.string(literal).unwrap_or_default())
    }

    pub fn number(&self, literal: Literal) -> Option<Number> {
        match self.values[literal] {
            Value::Int(int) => Some(Number::Int(int)),
            Value::Float(bits) => Some(Number::Float(Float::from_bits(bits))),
            _ => None,
        }
    }

    pub fn constant(&self, literal: Literal) -> Constant {
        match self.values[literal] {
            Value::Nil => Constant::Nil,
            Value::Bool(value) => Constant::Bool(value),
            Value::Int(int) => Constant::Int(int),
            Value::Float(bits) => Constant::Float(Float::from_bits(bits)),
            Value::Str(bytes) => Constant::Str(bytes.into()),
        }
    }

    /// `lhs op rhs`, unless it fails or is a NaN, whose sign depends on the machine that runs it.
    /// So does the last bit of a power, unless that is exact.
    pub fn binary(&self, op: BinaryOp, lhs: Literal, rhs: Literal) -> Option<Number> {
        let (lhs, rhs) = (self.number(lhs)?, self.number(rhs)?);
        let result = match op {
            BinaryOp::Pow => Number::Float(number::exact_pow(lhs.to_float(), rhs.to_float())?),
            _ => number::binary(op, lhs, rhs).ok()?,
        };
        (!result.to_float().is_nan()).then_some(result)
    }

    /// `op operand`, if it is arithmetic that succeeds.
    pub fn unary(&self, op: UnaryOp, operand: Literal) -> Option<Number> {
        match (op, self.number(operand)?) {
            (UnaryOp::Neg, number) => Some(negate(number)),
            (UnaryOp::BitNot, number) => Some(Number::Int(!number.to_int()?)),
            (UnaryOp::Not | UnaryOp::Len, _) => None,
        }
    }
}

pub fn negate(number: Number) -> Number {
    match number {
        Number::Int(int) => Number::Int(int.wrapping_neg()),
        Number::Float(float) => Number::Float(-float),
    }
}
