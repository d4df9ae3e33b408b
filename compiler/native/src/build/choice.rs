//! Telling the tables that a site has seen apart without a branch, and what is known of a table.

use super::guards::{Proof, Test};
use super::memory::{Address, at};
use super::{Builder, Built};
use crate::ir::{Alias, Cond, IntOp, Value, Width};
use crate::layout::table;
use crate::{Cases, Event, Reason};

/// Which of several cases a table is.
pub struct Choice {
    /// Of the guard that it is one of them.
    pub proof: Proof,
    way: Way,
}

enum Way {
    One,
    /// It is the first if this holds.
    Two(Test),
    /// Its row in tables of so many, and the row of each case.
    Many(Value, usize, Vec<usize>),
}

/// A multiplier whose products with the keys differ in their highest bits, and how many those are.
fn perfect_hash(keys: &[u64]) -> (u64, u32) {
    let mut multiplier = 0x9e37_79b9_7f4a_7c15_u64;
    for tries in 0.. {
        let bits = keys.len().next_power_of_two().ilog2() + (tries / 64).min(4);
        let row = |key: &u64| key.wrapping_mul(multiplier) >> (64 - bits);
        if (1..keys.len()).all(|at| keys[..at].iter().all(|it| row(it) != row(&keys[at]))) {
            return (multiplier, bits);
        }
        multiplier = (multiplier ^ multiplier >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) | 1;
    }
    unreachable!("one in two multipliers parts a few keys in so many rows")
}

impl Builder<'_, '_> {
    pub fn layout_of(table: Value) -> Address {
        at(table, table::LAYOUT, Width::U32, Alias::LAYOUTS)
    }

    pub fn class_of(table: Value) -> Address {
        at(table, table::CLASS, Width::U32, Alias::METATABLES)
    }

    pub fn status_of(table: Value) -> Address {
        at(table, table::STATUS, Width::U32, Alias::STATUS)
    }

    pub fn hash_of(table: Value) -> Address {
        at(table, table::HASH, Width::I64, Alias::LISTS)
    }

    pub fn known_content(&self, address: Address) -> Option<u32> {
        Some(self.graph.constant(self.content(address)?.0)? as u32)
    }

    /// Guards that an address has the number of one of the cases, and gives those that it can have.
    pub fn choose_at<T: Copy>(
        &mut self,
        address: Address,
        cases: &[T],
        number: impl Fn(&T) -> u32,
    ) -> Built<(Choice, Vec<T>)> {
        if let [only] = cases {
            let proof = self.expect(address, number(only), Reason::Shape)?;
            return Ok((
                Choice {
                    proof,
                    way: Way::One,
                },
                cases.to_vec(),
            ));
        }
        let (known, key) = (
            self.content(address).and_then(|it| it.1),
            self.load(address),
        );
        let (mut choice, cases) = self.choose(key, cases, number)?;
        choice.proof = choice.proof.or(known);
        Ok((choice, cases))
    }

    /// The same for a value.
    pub fn choose<T: Copy>(
        &mut self,
        key: Value,
        cases: &[T],
        number: impl Fn(&T) -> u32,
    ) -> Built<(Choice, Vec<T>)> {
        let (mut cases, known) = (cases.to_vec(), self.graph.constant(key));
        cases.retain(|case| known.is_none_or(|known| known == number(case).into()));
        cases.sort_by_key(&number);
        cases.dedup_by_key(|case| number(case));
        let keys: Vec<u64> = cases.iter().map(|case| number(case).into()).collect();
        let way = match keys[..] {
            [] => return Err(self.fail(Reason::Shape)),
            [_] => Way::One,
            [first, _] => Way::Two(self.test(key, Cond::Eq, first as i64)),
            _ => {
                let (multiplier, bits) = perfect_hash(&keys);
                let product = self.with_int(IntOp::Mul, key, multiplier as i64);
                let rows = keys
                    .iter()
                    .map(|key| (key.wrapping_mul(multiplier) >> (64 - bits)) as usize);
                Way::Many(
                    self.with_int(IntOp::Shr, product, 64 - bits),
                    1 << bits,
                    rows.collect(),
                )
            }
        };
        let mut choice = Choice { proof: None, way };
        let expected = self.column(&choice, keys);
        choice.proof = self.guard(Test(Cond::Eq, key, expected), Reason::Shape)?;
        Ok((choice, cases))
    }

    /// The word of the case at hand, given that of each.
    pub fn column(&mut self, choice: &Choice, words: impl IntoIterator<Item = u64>) -> Value {
        let words: Vec<u64> = words.into_iter().collect();
        match &choice.way {
            _ if words.iter().all(|&word| word == words[0]) => self.address(words[0]),
            Way::One => self.address(words[0]),
            Way::Two(is_first) => {
                let [first, second] = [0, 1].map(|case| self.address(words[case]));
                self.select(*is_first, first, second)
            }
            Way::Many(row, count, rows) => {
                // An empty row has the first key, which leads to another row and so never matches.
                let mut all = vec![words[0]; *count];
                rows.iter()
                    .zip(&words)
                    .for_each(|(&row, &word)| all[row] = word);
                let start = self.data(&all);
                let address = self.on_ints(IntOp::Index(3), start, *row);
                self.load(at(address, 0, Width::I64, Alias::FIXED))
            }
        }
    }

    /// A field of the class with this number.
    pub fn in_class(&mut self, class: Value, offset: i32, width: Width) -> Address {
        let first = self.in_state(self.runtime.state.classes, Width::I64, Alias::CLASSES);
        let (first, distance) = (
            self.load(first),
            self.with_int(IntOp::Mul, class, self.runtime.class.bytes),
        );
        at(
            self.on_ints(IntOp::Add, first, distance),
            offset,
            width,
            Alias::CLASSES,
        )
    }

    /// Guards that the class has a metatable, and gives that.
    pub fn metatable_of(&mut self, class: Value) -> Built<Value> {
        let address = self.in_class(class, self.runtime.class.metatable, Width::I64);
        let metatable = self.load(address);
        let proof = self.require(metatable, Cond::Ne, 0, Reason::Shape)?;
        Ok(self.checked(metatable, proof))
    }

    pub fn require_stamp(&mut self, class: Value, stamp: Value) -> Built<Proof> {
        let address = self.in_class(class, self.runtime.class.stamp, Width::I64);
        if let Some(stamp) = self.graph.constant(stamp) {
            return self.expect(address, stamp, Reason::Shape);
        }
        let found = self.load(address);
        self.guard(Test(Cond::Eq, found, stamp), Reason::Shape)
    }

    pub fn require_class_lacks(&mut self, class: Value, event: Event) -> Built {
        if self.graph.constant(class) != Some(0) {
            let absent = self.in_class(class, self.runtime.class.absent, Width::U32);
            self.require_of(absent, Cond::Overlaps, 1 << event as i64, Reason::Shape)?;
        }
        Ok(())
    }

    pub fn require_lacks(&mut self, table: Value, event: Event) -> Built {
        let (class, seen) = (Self::class_of(table), self.site().seen);
        if !seen.cases.has(Cases::HAS_CLASS) && seen.runs > 0 && self.known_content(class).is_none()
        {
            return self.expect(class, 0, Reason::Shape).map(drop);
        }
        let class = self.load(class);
        self.require_class_lacks(class, event)
    }

    pub fn require_flags_clear(&mut self, table: Value, flags: u32) -> Built {
        (self.require_of(Self::status_of(table), Cond::Disjoint, flags, Reason::Shape)).map(drop)
    }
}
