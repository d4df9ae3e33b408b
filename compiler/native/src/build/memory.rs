//! Loads, stores and calls, and what stays known across them.

use super::fold::Key;
use super::guards::{Proof, Test};
use super::{Builder, Built};
use crate::ir::{Access, Alias, Aliases, Bank, Cond, IntOp, Op, Operands, Pinned, Value, Width};
use crate::{Helper, Reason};

/// An access at an offset from a pointer.
#[derive(Clone, Copy)]
pub struct Address(pub Value, pub Access);

pub fn at(base: Value, offset: i32, width: Width, alias: Alias) -> Address {
    let access = Access {
        width,
        offset,
        alias,
    };
    Address(base, access)
}

impl Builder<'_, '_> {
    pub fn in_state(&mut self, offset: i32, width: Width, alias: Alias) -> Address {
        at(self.pinned(Pinned::State), offset, width, alias)
    }

    pub fn in_frame(&mut self, offset: i32, width: Width) -> Address {
        at(self.pinned(Pinned::Frame), offset, width, Alias::FIXED)
    }

    pub fn in_thread(&mut self, offset: i32, alias: Alias) -> Address {
        let thread = self.in_state(self.runtime.state.thread, Width::I64, Alias::FIXED);
        at(self.load(thread), offset, Width::I64, alias)
    }

    pub fn folded(&self, Address(base, access): Address) -> Address {
        let small = |&(_, more): &(Value, i64)| more.unsigned_abs() < 1 << 28;
        let (base, more) = self.as_sum(base).filter(small).unwrap_or((base, 0));
        let offset = access.offset + more as i32;
        Address(base, Access { offset, ..access })
    }

    pub fn version(&self, alias: Alias) -> u32 {
        self.path.versions[usize::from(alias.0)]
    }

    fn load_key(&self, address: Address) -> Key {
        let Address(base, access) = self.folded(address);
        let base = Operands::new(&[self.unchecked(base)]);
        (Op::Load(access), base, self.version(access.alias))
    }

    /// What an earlier access has found or left at an address, and the proof of that.
    pub fn content(&self, address: Address) -> Option<(Value, Proof)> {
        let known = self.recall(&self.load_key(address))?;
        Some((known.value, known.proof))
    }

    pub fn note_content(&mut self, address: Address, value: Value, proof: Proof) {
        if address.1.alias != Alias::VOLATILE {
            self.remember(self.load_key(address), value, proof);
        }
    }

    pub fn load(&mut self, address: Address) -> Value {
        if let Some((value, _)) = self.content(address) {
            return value;
        }
        let Address(base, access) = self.folded(address);
        let value = self.append(Op::Load(access), &[base], Some(access.width.bank()));
        self.note_content(address, value, None);
        value
    }

    /// Guards that the content is a constant.
    pub fn expect(&mut self, address: Address, value: impl Into<i64>, why: Reason) -> Built<Proof> {
        let value = self.int(value);
        match self.content(address) {
            Some((content, proof)) if content == value => Ok(proof),
            Some((content, _)) => self.guard(Test(Cond::Eq, content, value), why),
            None => Ok(self.expect_unknown(address, value, why)),
        }
    }

    pub fn expect_unknown(&mut self, address: Address, value: Value, reason: Reason) -> Proof {
        let proof = if self.path.attempt.is_some() {
            let content = self.load(address);
            self.guard_unknown(Test(Cond::Eq, content, value), reason)
        } else {
            let Address(base, access) = self.folded(address);
            Some(self.append_with_exit(Op::GuardMemory(Cond::Eq, access), &[base, value], reason))
        };
        self.note_content(address, value, proof);
        proof
    }

    /// Guards a condition on the content.
    pub fn require_of(
        &mut self,
        address: Address,
        cond: Cond,
        value: impl Into<i64>,
        reason: Reason,
    ) -> Built<Proof> {
        let content = self.load(address);
        self.require(content, cond, value, reason)
    }

    pub fn new_serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    pub fn forget(&mut self, aliases: Aliases) {
        if aliases != Aliases::NONE {
            for alias in (0..Alias::COUNT as u8).filter(|&alias| aliases.has(Alias(alias))) {
                self.path.versions[usize::from(alias)] = self.new_serial();
            }
        }
    }

    /// Says that the last instruction may change these parts of memory.
    pub fn clobber(&mut self, aliases: impl Into<Aliases>) {
        let aliases = aliases.into();
        if let Some(&last) = self.graph.blocks[self.path.block].insts.last() {
            self.graph.insts[last].writes = self.graph.insts[last].writes | aliases;
        }
        self.forget(aliases);
    }

    pub fn store(&mut self, address: Address, value: Value) {
        let Address(base, access) = self.folded(address);
        self.append(Op::Store(access), &[base, value], None);
        self.clobber(access.alias);
    }

    pub fn store_int(&mut self, address: Address, value: impl Into<i64>) {
        let value = self.int(value);
        self.store(address, value);
    }

    /// Calls a helper with the state and `operands`.
    pub fn call_helper(&mut self, helper: Helper, operands: &[Value], writes: Aliases) -> Value {
        let operands = [&[self.pinned(Pinned::State)], operands].concat();
        let result = self.append(Op::call(helper), &operands, Some(Bank::Int));
        self.clobber(writes);
        result
    }

    /// Calls one that says whether it has done its work.
    pub fn call_to_do(&mut self, helper: Helper, operands: &[Value], writes: Aliases) -> Built {
        let is_done = self.call_helper(helper, operands, writes);
        self.require(is_done, Cond::Ne, 0, Reason::Declined)
            .map(drop)
    }

    /// Adds to what is paid before the next instruction.
    pub fn owe(&mut self, steps: Value) {
        self.path.debt = Some(match self.path.debt {
            Some(debt) => self.on_ints(IntOp::Add, debt, steps),
            None => steps,
        });
    }

    pub fn owe_steps(&mut self, steps: u32) {
        if steps > 0 {
            let steps = self.int(steps);
            self.owe(steps);
        }
    }

    /// Takes over what a helper has left owing.
    pub fn owe_for_helper(&mut self) {
        let owed = self.in_state(self.runtime.state.owed, Width::I64, Alias::VOLATILE);
        let steps = self.load(owed);
        self.store_int(owed, 0);
        self.owe(steps);
    }

    /// Pays a constant debt for an instruction that has yet to change anything.
    pub fn pay_in_advance(&mut self) {
        if let Some(debt) = self.path.debt.take() {
            self.path.snapshot = None;
            let snapshot = self.snapshot();
            self.graph.snapshots[snapshot].0.refund = self.graph.constant(debt).unwrap_or(0) as u32;
            self.append_with_exit(Op::Spend, &[debt], Reason::Fuel);
            self.path.has_changed = true;
        }
    }
}
