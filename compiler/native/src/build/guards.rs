//! Tests, and the three things to do with one: leave, try another way, or build both outcomes.

use super::fold::Key;
use super::path::Path;
use super::{Builder, Built, Stop};
use crate::ir::{Bank, Cond, End, Op, Operands, Value, WayOut};
use crate::{Cases, DOUBTED, Reason, UNGUESSED};

#[derive(Clone, Copy)]
pub struct Test(pub Cond, pub Value, pub Value);

/// What has to run before something that counts on a test. `None` if it holds anyway.
pub type Proof = Option<Value>;

impl Test {
    pub fn not(self) -> Test {
        Test(self.0.negated(), self.1, self.2)
    }

    pub fn is(self, truth: bool) -> Test {
        if truth { self } else { self.not() }
    }

    fn key(self) -> Key {
        (Op::Guard(self.0), Operands::new(&[self.1, self.2]), 0)
    }
}

impl Builder<'_, '_> {
    pub fn test(&mut self, a: Value, cond: Cond, b: impl Into<i64>) -> Test {
        Test(cond, a, self.int(b))
    }

    pub fn certainly(&mut self, truth: bool) -> Test {
        let zero = self.int(0);
        Test(Cond::Eq, zero, zero).is(truth)
    }

    fn normalised(&self, Test(cond, a, b): Test) -> Test {
        let (a, b) = (self.unchecked(a), self.unchecked(b));
        if self.graph.constant(a).is_some() && !cond.is_on_floats() {
            Test(cond.swapped(), b, a)
        } else {
            Test(cond, a, b)
        }
    }

    /// The outcome and its proof, if they are known.
    pub fn outcome(&self, test: Test) -> Option<(bool, Proof)> {
        let test @ Test(cond, a, b) = self.normalised(test);
        if let (Some(a), Some(b)) = (self.graph.constant(a), self.graph.constant(b)) {
            return Some((cond.holds(a, b), None));
        } else if a == b && matches!(cond, Cond::Eq | Cond::Ne) {
            return Some((cond == Cond::Eq, None));
        }
        let known = |truth| Some((truth, Some(self.recall(&test.is(truth).key())?.value)));
        known(true).or_else(|| known(false))
    }

    /// 1 or 0.
    pub fn flag(&mut self, test: Test) -> Value {
        let Test(cond, a, b) = self.normalised(test);
        match self.outcome(test) {
            Some((truth, None)) => self.int(truth),
            _ => self.pure(Op::Set(cond), &[a, b], Bank::Int),
        }
    }

    pub fn select(&mut self, test: Test, then: Value, otherwise: Value) -> Value {
        let Test(cond, a, b) = self.normalised(test);
        match self.outcome(test) {
            _ if then == otherwise => then,
            Some((truth, proof)) => self.checked(if truth { then } else { otherwise }, proof),
            None => self.pure(Op::Select(cond), &[a, b, then, otherwise], Bank::Int),
        }
    }

    pub fn way_out(&mut self, reason: Reason) -> WayOut {
        debug_assert!(!self.path.has_changed, "guards come before changes");
        WayOut {
            snapshot: self.snapshot(),
            reason,
        }
    }

    pub fn append_with_exit(&mut self, op: Op, operands: &[Value], reason: Reason) -> Value {
        let exit = self.way_out(reason);
        let bank = matches!(op, Op::Allocate(_)).then_some(Bank::Int);
        let value = self.append(op, operands, bank);
        self.graph.insts[value].exit = Some(exit);
        value
    }

    pub fn exit(&mut self, reason: Reason) -> Stop {
        let exit = self.way_out(reason);
        self.end_block(End::Exit(exit));
        Stop::Ended
    }

    /// Ends the path as a guard does that fails.
    pub fn fail(&mut self, reason: Reason) -> Stop {
        let Some(attempt) = self.path.attempt else {
            return self.exit(reason);
        };
        self.failures[attempt].push(self.path.clone());
        Stop::Ended
    }

    pub fn guard(&mut self, test: Test, reason: Reason) -> Built<Proof> {
        match self.outcome(test) {
            Some((true, proof)) => Ok(proof),
            Some((false, _)) => Err(self.fail(reason)),
            None => Ok(self.guard_unknown(test, reason)),
        }
    }

    pub fn require(
        &mut self,
        a: Value,
        cond: Cond,
        b: impl Into<i64>,
        why: Reason,
    ) -> Built<Proof> {
        let test = self.test(a, cond, b);
        self.guard(test, why)
    }

    pub fn guard_unknown(&mut self, test: Test, reason: Reason) -> Proof {
        let test @ Test(cond, a, b) = self.normalised(test);
        if let Some(attempt) = self.path.attempt {
            debug_assert!(!self.path.has_changed, "guards come before changes");
            self.odds = Some(0.9);
            let failed = self.fork(test);
            self.failures[attempt].push(failed);
            return self.graph.blocks[self.path.block].insts.first().copied();
        }
        let guard = self.append_with_exit(Op::Guard(cond), &[a, b], reason);
        self.remember(test.key(), guard, None);
        Some(guard)
    }

    /// Goes on where the test holds, and gives the path on which it does not.
    pub fn fork(&mut self, test: Test) -> Path {
        let test @ Test(cond, a, b) = self.normalised(test);
        let (from, is_cold) = (self.path.block, self.graph.blocks[self.path.block].is_cold);
        let targets = [(); 2].map(|()| self.new_block(from, is_cold));
        self.end_block(End::Branch(cond, [a, b], targets));
        let (mut other, odds) = (self.path.clone(), self.odds.take().unwrap_or(0.5));
        (self.path.share, other.share) = (other.share * odds, other.share * (1.0 - odds));

        for (block, truth) in [(targets[1], false), (targets[0], true)] {
            self.path.block = block;
            let anchor = self.append(Op::Anchor, &[], None);
            self.remember(test.is(truth).key(), anchor, None);
        }
        other.block = targets[1];
        self.place_block();
        other
    }

    pub fn switch_to(&mut self, path: Path) {
        self.path = path;
        self.place_block();
    }

    /// Has `arm` finish the instruction where the test holds, and goes on where it does not.
    pub fn when(&mut self, test: Test, arm: impl FnOnce(&mut Self) -> Built) -> Built {
        match self.outcome(test) {
            Some((true, _)) => arm(self).and(Err(Stop::Ended)),
            Some((false, _)) => Ok(()),
            None => {
                let other = self.fork(test);
                let built = arm(self);
                self.settle(built)?;
                self.switch_to(other);
                Ok(())
            }
        }
    }

    /// Deals with a path that has stopped short. Only a refusal goes further.
    pub fn settle(&mut self, built: Built) -> Built {
        match built {
            Ok(()) | Err(Stop::Ended) => Ok(()),
            Err(Stop::Unsuited) if self.path.attempt.is_some() => {
                self.fail(Reason::Type);
                Ok(())
            }
            Err(Stop::HandOver | Stop::Unsuited) => self.hand_over(),
            Err(Stop::Refused) => built,
        }
    }

    /// Has `way` finish the instruction, and goes on where it does not suit or, if this `catches`,
    /// where a guard fails. What is left counts as cold if it `is_rare`.
    pub fn attempt(
        &mut self,
        catches: bool,
        is_rare: bool,
        way: impl FnOnce(&mut Self) -> Built,
    ) -> Built {
        let (outer, index) = (self.path.attempt, self.failures.len());
        self.failures.push(Vec::new());
        if catches {
            self.path.attempt = Some(index);
        }
        let built = way(self);
        let is_unsuited = built == Err(Stop::Unsuited);
        if is_unsuited {
            self.failures[index].push(self.path.clone());
        } else {
            self.settle(built)?;
        }
        let failed = self.failures.split_off(index).swap_remove(0);
        if failed.is_empty() {
            return Err(Stop::Ended);
        }
        for path in failed.iter().filter(|_| is_rare && !is_unsuited) {
            self.graph.blocks[path.block].is_cold |= self.graph.blocks[path.block].insts.len() == 1;
        }
        self.merge(failed);
        self.path.attempt = outer;
        Ok(())
    }

    /// Does the instruction in those ways that the cases call for: `quick` inline, `slow` through a
    /// helper, and else by its handler.
    pub fn in_ways(
        &mut self,
        cases: Cases,
        quick: impl FnOnce(&mut Self) -> Built,
        slow: impl FnOnce(&mut Self) -> Built,
    ) -> Built {
        let distrust = self.site().seen.distrust;
        let is_hard = cases.has(Cases::HARD) || self.site().seen.cases.has(Cases::HARD);
        let is_unusual = cases.has(Cases::UNUSUAL) || distrust >= DOUBTED;
        let is_usual = cases.has(Cases::USUAL) && distrust < UNGUESSED;
        if is_usual {
            self.attempt(is_unusual || is_hard, !cases.has(Cases::UNUSUAL), quick)?;
        }
        if (is_unusual || !is_hard) && !self.site().seen.cases.has(Cases::OFTEN_HARD) {
            self.attempt(is_hard, true, slow)?;
        }
        Err(Stop::HandOver)
    }
}
