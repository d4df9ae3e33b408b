//! Script values, as the builder knows them.

use super::guards::{Proof, Test};
use super::memory::{Address, at};
use super::{Builder, Built};
use crate::ir::{Alias, Aliases, Bank, Cond, IntOp, Op, UnaryOp, Value, Width};
use crate::kinds::{DECLINED_TAG, FALSE_TAG, LOWEST_TAG_LANE, NIL_TAG, VEC3_LANE};
use crate::layout::VALUE_BYTES;
use crate::{Constant, Helper, Kind, Kinds, Reason};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Val {
    /// Its payload, in the bank that suits it. The lanes beyond a vector's own hold junk.
    Typed(Kind, Value),
    /// Its halves, and the kinds that it is proved to be among.
    Boxed {
        tag: Value,
        bits: Value,
        kinds: Kinds,
    },
    /// A table that has not been made yet.
    Sunk(u32),
}

impl Val {
    pub fn kinds(self) -> Kinds {
        match self {
            Val::Typed(kind, _) => kind.into(),
            Val::Boxed { kinds, .. } => kinds,
            Val::Sunk(_) => Kind::Table.into(),
        }
    }

    pub fn any(bits: Value, tag: Value) -> Val {
        let kinds = Kinds::ANY;
        Val::Boxed { tag, bits, kinds }
    }
}

/// Where a script value is.
#[derive(Clone, Copy)]
pub struct Spot {
    pub base: Value,
    pub offset: i32,
    pub alias: Alias,
}

impl Spot {
    pub fn new(base: Value, offset: i32, alias: Alias) -> Spot {
        Spot {
            base,
            offset,
            alias,
        }
    }

    fn part(self, offset: i32, width: Width) -> Address {
        at(self.base, self.offset + offset, width, self.alias)
    }

    pub fn tag(self) -> Address {
        self.part(8, Width::I64)
    }

    pub fn bits(self) -> Address {
        self.part(0, Width::I64)
    }

    fn payload(self, kind: Kind) -> Address {
        let width = match kind {
            Kind::Float => Width::F64,
            Kind::Vec2 => Width::Lanes2,
            Kind::Vec3 | Kind::Vec4 => Width::Lanes4,
            _ => Width::I64,
        };
        self.part(0, width)
    }

    /// The part that tells whether it has the kind, and what that is then.
    fn mark_of(self, kind: Kind) -> Option<(Address, i64)> {
        match kind {
            Kind::Vec3 => Some((self.part(12, Width::I32), VEC3_LANE.into())),
            _ => Some((self.tag(), kind.tag()?)),
        }
    }
}

pub fn bank_of(kind: Kind) -> Bank {
    match kind {
        Kind::Float => Bank::Float,
        _ if kind.lanes().is_some() => Bank::Vector,
        _ => Bank::Int,
    }
}

/// The one kind that is worth a guard. Testing a value without a payload costs as much as guarding it.
pub fn guessable(kinds: Kinds) -> Option<Kind> {
    (kinds.only()).filter(|&kind| kind != Kind::Other && !Kinds::BARE.has(kind))
}

impl Builder<'_, '_> {
    pub fn bare(&mut self, kind: Kind) -> Val {
        Val::Typed(kind, self.int(0))
    }

    pub fn nil(&mut self) -> Val {
        self.bare(Kind::Nil)
    }

    pub fn int_val(&mut self, value: i64) -> Val {
        Val::Typed(Kind::Int, self.int(value))
    }

    pub fn constant(&mut self, Constant { bits, tag }: Constant) -> Val {
        let kind = Kind::of(tag);
        let payload = match bank_of(kind) {
            _ if kind == Kind::Other => return Val::any(self.address(bits), self.int(tag)),
            Bank::Int => self.address(bits),
            Bank::Float => self.float(f64::from_bits(bits)),
            Bank::Vector if kind == Kind::Vec2 => {
                self.lanes([bits as u32, (bits >> 32) as u32, 0, 0])
            }
            Bank::Vector => {
                self.lanes([bits, bits >> 32, tag as u64, tag as u64 >> 32].map(|it| it as u32))
            }
        };
        Val::Typed(kind, payload)
    }

    pub fn boolean(&mut self, test: Test) -> Val {
        if let Some((truth, _)) = self.outcome(test) {
            return self.bare(if truth { Kind::True } else { Kind::False });
        }
        let is_false = self.flag(test.not());
        Val::Boxed {
            tag: self.with_int(IntOp::Add, is_false, FALSE_TAG - 1),
            bits: self.int(0),
            kinds: Kinds::BOOLEANS,
        }
    }

    pub fn truth(&mut self, value: Val) -> Test {
        let Val::Boxed { tag, kinds, .. } = value else {
            return self.certainly(!value.kinds().meets(Kinds::FALSY));
        };
        if let Some((flag, added)) = self.as_sum(tag)
            && let (Op::Set(cond), true) = (self.graph.insts[flag].op, added == FALSE_TAG - 1)
        {
            let operands = self.graph.insts[flag].operands;
            return Test(cond, operands[0], operands[1]).not();
        } else if !kinds.meets(Kinds::FALSY) {
            return self.certainly(true);
        }
        self.test(tag, Cond::Below, FALSE_TAG)
    }

    pub fn has_kind(&mut self, value: Val, kind: Kind) -> Test {
        match (value, kind.tag()) {
            _ if !value.kinds().has(kind) || kind == Kind::Other => self.certainly(false),
            (Val::Boxed { tag, .. }, Some(wanted)) => self.test(tag, Cond::Eq, wanted),
            (Val::Boxed { tag, .. }, None) => {
                let lane = self.with_int(IntOp::Sar, tag, 32);
                match kind {
                    Kind::Vec3 => self.test(lane, Cond::Eq, VEC3_LANE),
                    _ => self.test(lane, Cond::Below, LOWEST_TAG_LANE),
                }
            }
            _ => self.certainly(true),
        }
    }

    /// Guards that a value has the kind, and gives its payload.
    pub fn payload(&mut self, value: Val, kind: Kind) -> Built<Value> {
        let test = self.has_kind(value, kind);
        let proof = self.guard(test, Reason::Type)?;
        Ok(self.unboxed(value, kind, proof))
    }

    fn unboxed(&mut self, value: Val, kind: Kind, proof: Proof) -> Value {
        let (tag, bits) = match self.made(value) {
            Val::Boxed { tag, bits, .. } => (tag, bits),
            Val::Typed(_, payload) => return payload,
            Val::Sunk(_) => unreachable!("it has been made"),
        };
        let payload = match kind {
            Kind::Int | Kind::Light | Kind::Native => bits,
            Kind::Nil | Kind::False | Kind::True => self.int(0),
            Kind::Float | Kind::Vec2 => self.unary(UnaryOp::FromBits, bits, bank_of(kind)),
            Kind::Vec3 | Kind::Vec4 => self.pure(Op::Join, &[bits, tag], Bank::Vector),
            _ => self.checked(bits, proof),
        };
        self.replace(value, Val::Typed(kind, payload));
        payload
    }

    /// The value with the only kind that it has been seen to have, behind a guard, if it can have that.
    pub fn speculate(&mut self, value: Val, seen: Kinds) -> Val {
        let (Val::Boxed { .. }, Some(kind)) = (value, guessable(seen)) else {
            return value;
        };
        let test = self.has_kind(value, kind);
        let proof = match self.outcome(test) {
            Some((false, _)) => return value,
            Some((true, proof)) => proof,
            None => self.guard_unknown(test, Reason::Type),
        };
        Val::Typed(kind, self.unboxed(value, kind, proof))
    }

    pub fn require_value(&mut self, value: Val) -> Built {
        let is_nil = self.has_kind(value, Kind::Nil);
        self.guard(is_nil.not(), Reason::Shape).map(drop)
    }

    fn tagged(&mut self, vec3: Value) -> Value {
        let tag = self.lanes([VEC3_LANE as u32, 0, 0, 0]);
        self.insert(vec3, 3, tag)
    }

    /// Its bits and its tag.
    pub fn halves(&mut self, value: Val) -> [Value; 2] {
        let (kind, mut payload) = match self.made(value) {
            Val::Boxed { tag, bits, .. } => return [bits, tag],
            Val::Typed(kind, payload) => (kind, payload),
            Val::Sunk(_) => unreachable!("it has been made"),
        };
        if kind == Kind::Vec3 {
            payload = self.tagged(payload);
        }
        let bits = match bank_of(kind) {
            Bank::Int => payload,
            _ => self.unary(UnaryOp::ToBits, payload, Bank::Int),
        };
        match kind.tag() {
            Some(tag) => [bits, self.int(tag)],
            None => [bits, self.unary(UnaryOp::HighBits, payload, Bank::Int)],
        }
    }

    fn spot_key(&self, spot: Spot) -> (Value, i32, u32) {
        let Address(base, access) = self.folded(spot.bits());
        (
            self.unchecked(base),
            access.offset,
            self.version(spot.alias),
        )
    }

    fn held_at(&self, spot: Spot) -> Option<Val> {
        let &(value, block) = self.places.get(&self.spot_key(spot))?;
        (spot.alias != Alias::VOLATILE && self.graph.dominates(block, self.path.block))
            .then_some(value)
    }

    fn note_held(&mut self, spot: Spot, value: Val) {
        let key = self.spot_key(spot);
        self.places.insert(key, (value, self.path.block));
    }

    pub fn load_value(&mut self, spot: Spot, seen: Kinds) -> Val {
        if let Some(value) = self.held_at(spot) {
            return self.speculate(value, seen);
        }
        let marked = guessable(seen).and_then(|kind| Some((kind, spot.mark_of(kind)?)));
        let value = match marked {
            Some((kind, (address, mark))) if self.content(address).is_none() => {
                let mark = self.int(mark);
                let proof = self.expect_unknown(address, mark, Reason::Type);
                self.load_payload(spot, kind, proof)
            }
            _ => match self.content(spot.tag()) {
                Some((tag, proof))
                    if let Some(kind) = self.graph.constant(tag).map(Kind::of)
                        && kind.tag().is_some() =>
                {
                    self.load_payload(spot, kind, proof)
                }
                _ => {
                    let value = Val::any(self.load(spot.bits()), self.load(spot.tag()));
                    self.speculate(value, seen)
                }
            },
        };
        self.note_held(spot, value);
        value
    }

    fn load_payload(&mut self, spot: Spot, kind: Kind, proof: Proof) -> Val {
        if Kinds::BARE.has(kind) {
            return self.bare(kind);
        } else if Kinds::SCALARS.has(kind) {
            return Val::Typed(kind, self.load(spot.payload(kind)));
        }
        // The pointer is neither read nor used before its tag has been checked.
        let base = self.checked(spot.base, proof);
        let pointer = self.load(Spot { base, ..spot }.bits());
        Val::Typed(kind, self.checked(pointer, proof))
    }

    /// Guards that what is about to be replaced has the kind of the new value. False, with no guard,
    /// if that cannot be told.
    pub fn expect_like(&mut self, spot: Spot, value: Val) -> Built<bool> {
        let Some(kind) = guessable(value.kinds()) else {
            return Ok(false);
        };
        match (self.held_at(spot), spot.mark_of(kind)) {
            (Some(old), _) => {
                let test = self.has_kind(old, kind);
                self.guard(test, Reason::Type)?;
            }
            (None, Some((address, mark))) => drop(self.expect(address, mark, Reason::Type)?),
            (None, None) => return Ok(false),
        }
        Ok(true)
    }

    /// Guards that what is about to be replaced is not nil.
    pub fn expect_present(&mut self, spot: Spot) -> Built {
        match self.held_at(spot) {
            Some(old) => self.require_value(old),
            None => (self.require_of(spot.tag(), Cond::Ne, NIL_TAG, Reason::Shape)).map(drop),
        }
    }

    /// Stores a value, with no barrier. If it `is_like` the old one, the tag is there already.
    pub fn store_value(&mut self, spot: Spot, value: Val, is_like: bool) {
        let value = self.made(value);
        match value {
            Val::Typed(kind, mut payload) => {
                if kind == Kind::Vec3 {
                    payload = self.tagged(payload);
                }
                self.store(spot.payload(kind), payload);
                if let Some(tag) = kind.tag().filter(|_| !is_like) {
                    self.store_int(spot.tag(), tag);
                }
            }
            _ => {
                let [bits, tag] = self.halves(value);
                self.store(spot.bits(), bits);
                self.store(spot.tag(), tag);
            }
        }
        if spot.alias != Alias::FIXED {
            self.note_held(spot, value);
        }
    }

    /// Stores a value in an object, and tells the collector. `others` may be changed by that too.
    pub fn assign(
        &mut self,
        object: Value,
        spot: Spot,
        value: Val,
        is_like: bool,
        others: Aliases,
    ) {
        let value = self.made(value);
        let is_scalar = value.kinds().is_within(Kinds::SCALARS);
        if self.request.is_watched && !(is_scalar && is_like) {
            self.append(Op::Watch(spot.offset), &[object, spot.base], None);
        }
        if !is_scalar {
            let [bits, tag] = self.halves(value);
            self.append(Op::Barrier, &[object, tag, bits], None);
        }
        self.store_value(spot, value, is_like);
        self.clobber(others);
        self.path.has_changed = true;
    }

    pub fn argument_spot(&mut self, index: usize) -> Spot {
        let offset = self.runtime.state.arguments + index as i32 * VALUE_BYTES;
        let Address(state, _) = self.in_state(0, Width::I64, Alias::VOLATILE);
        Spot::new(state, offset, Alias::VOLATILE)
    }

    /// Puts values in the VM's list of arguments, and gives their count.
    pub fn pass(&mut self, values: &[Val]) -> Value {
        for (index, &value) in values.iter().enumerate() {
            let spot = self.argument_spot(index);
            self.store_value(spot, value, false);
        }
        self.int(values.len() as i64)
    }

    /// Calls a helper that gives a value, unless it declines.
    pub fn call_for_value(
        &mut self,
        helper: Helper,
        args: &[Value],
        writes: Aliases,
    ) -> Built<Val> {
        let bits = self.call_helper(helper, args, writes);
        let tag = self.append(Op::Second, &[bits], Some(Bank::Int));
        self.require(tag, Cond::Ne, DECLINED_TAG, Reason::Declined)?;
        Ok(Val::any(bits, tag))
    }
}
