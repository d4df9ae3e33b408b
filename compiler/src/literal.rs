//! The names and constants of a chunk, each stored once, so that later stages compare numbers.

use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::HashMap;
use perilune_bytecode::number::{self, Number};
use perilune_bytecode::{BinaryOp, Constant, Float, Int, UInt, UnaryOp};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Literal(u32);
entity_impl!(Literal);

impl Literal {
    pub const NIL: Self = Self(0);
    pub const FALSE: Self = Self(1);
    pub const TRUE: Self = Self(2);

    pub fn from_bool(value: bool) -> Self {
        if value { Self::TRUE } else { Self::FALSE }
    }

    pub fn is_truthy(self) -> bool {
        self != Self::NIL && self != Self::FALSE
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Value<'a> {
    Nil,
    Bool(bool),
    Int(Int),
    /// By its bits, which keeps `0.0` and `-0.0` apart.
    Float(UInt),
    Str(&'a [u8]),
}

#[derive(Clone)]
pub struct Literals<'a> {
    values: PrimaryMap<Literal, Value<'a>>,
    index: HashMap<Value<'a>, Literal>,
}

impl<'a> Literals<'a> {
    pub fn new() -> Self {
        let values = [Value::Nil, Value::Bool(false), Value::Bool(true)]
            .into_iter()
            .collect();
        Self {
            values,
            index: HashMap::with_capacity(28),
        }
    }

    pub fn count(&self) -> usize {
        self.values.len()
    }

    fn intern(&mut self, value: Value<'a>) -> Literal {
        *self
            .index
            .entry(value)
            .or_insert_with(|| self.values.push(value))
    }

    pub fn add_string(&mut self, bytes: &'a [u8]) -> Literal {
        self.intern(Value::Str(bytes))
    }

    pub fn add_number(&mut self, number: Number) -> Literal {
        self.intern(match number {
            Number::Int(int) => Value::Int(int),
            Number::Float(float) => Value::Float(float.to_bits()),
        })
    }

    /// Whether the chunk has this name or string anywhere.
    pub fn mentions(&self, text: &'a str) -> bool {
        self.index.contains_key(&Value::Str(text.as_bytes()))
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
            (UnaryOp::Neg, Number::Int(int)) => Some(Number::Int(int.wrapping_neg())),
            (UnaryOp::Neg, Number::Float(float)) => Some(Number::Float(-float)),
            (UnaryOp::BitNot, number) => Some(Number::Int(!number.to_int()?)),
            (UnaryOp::Not | UnaryOp::Len, _) => None,
        }
    }
}
