//! Who pays for each block of memory.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use hashbrown::HashMap;

use super::Limit;

/// The most that a mod may hold unless the host says otherwise.
const DEFAULT_LIMIT: usize = 1 << 30;
/// What listing a block takes.
const ENTRY_BYTES: usize = 32;

/// One mod's memory.
#[derive(Default)]
pub struct Payer {
    pub held: Cell<usize>,
    pub limit: Cell<Limit<usize>>,
    /// A loan of its has passed the limit.
    pub(super) has_overdraft: Cell<bool>,
    /// The position of its pages among the pools, or 0 while it has none.
    pub(super) pool: Cell<usize>,
}

impl Payer {
    fn most(&self) -> usize {
        match self.limit.get() {
            Limit::Default => DEFAULT_LIMIT,
            Limit::Set(limit) => limit.unwrap_or(usize::MAX),
        }
    }

    /// How much more it may take, of the room that the VM has left.
    pub fn headroom(&self, room: usize) -> usize {
        let held = self.held.get();
        let share = match self.limit.get() {
            // It leaves the others as much as it holds.
            Limit::Default => room.saturating_sub(held) / 2,
            Limit::Set(_) => room,
        };
        share.min(self.most().saturating_sub(held))
    }
}

/// Bytes that a mod holds, until this is dropped.
pub struct Bill(Rc<Payer>, usize);

impl Bill {
    pub(super) fn set_overdraft(&self, on: bool) {
        self.0.has_overdraft.set(on);
    }

    pub fn resize(&mut self, bytes: usize) {
        self.0.held.update(|held| held - self.1 + bytes);
        self.1 = bytes;
    }
}

impl Drop for Bill {
    fn drop(&mut self) {
        self.resize(0);
    }
}

/// Lists only what mods have allocated, so a VM without them pays one test for each block.
#[derive(Default)]
pub struct Bills {
    payer: RefCell<Option<Rc<Payer>>>,
    by_address: RefCell<HashMap<usize, Bill>>,
}

impl Bills {
    /// Gives the last one.
    pub fn set_payer(&self, payer: Option<Rc<Payer>>) -> Option<Rc<Payer>> {
        self.payer.replace(payer)
    }

    #[inline]
    pub fn headroom(&self, room: usize) -> usize {
        self.payer
            .borrow()
            .as_ref()
            .map_or(room, |payer| payer.headroom(room))
    }

    /// The most that whoever pays may ever hold.
    pub fn most(&self) -> usize {
        self.payer
            .borrow()
            .as_ref()
            .map_or(usize::MAX, |payer| payer.most())
    }

    #[inline]
    pub fn is_overdrawn(&self, room: usize) -> bool {
        self.payer
            .borrow()
            .as_ref()
            .is_some_and(|payer| payer.has_overdraft.get() && payer.headroom(room) == 0)
    }

    /// `None` while the game pays.
    #[inline]
    pub fn issue(&self, bytes: usize) -> Option<Bill> {
        let mut bill = Bill(self.payer.borrow().clone()?, 0);
        bill.resize(bytes);
        Some(bill)
    }

    #[inline]
    pub fn add(&self, address: usize, bytes: usize) {
        if let Some(bill) = self.issue(bytes + ENTRY_BYTES).filter(|_| bytes > 0) {
            self.by_address.borrow_mut().insert(address, bill);
        }
    }

    #[inline]
    pub fn remove(&self, address: usize) -> Option<Bill> {
        let mut bills = self.by_address.borrow_mut();
        if bills.is_empty() {
            None
        } else {
            bills.remove(&address)
        }
    }

    /// A block that has grown is the grower's, unless that is the game. One that has shrunk stays whose it was.
    #[inline]
    pub fn relocate(&self, (old, new): (usize, usize), bytes: usize, has_grown: bool) {
        match self.remove(old) {
            _ if has_grown && self.payer.borrow().is_some() => self.add(new, bytes),
            Some(mut bill) if bytes > 0 => {
                bill.resize(bytes + ENTRY_BYTES);
                self.by_address.borrow_mut().insert(new, bill);
            }
            _ => {}
        }
    }

    pub fn shrink(&self) {
        let mut bills = self.by_address.borrow_mut();
        let room = bills.len() * 4;
        bills.shrink_to(room);
    }
}
