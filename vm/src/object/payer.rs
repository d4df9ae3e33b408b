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
    /// One more than its position among the payers that [`Bills`] knows, or 0.
    number: Cell<usize>,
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
        self.0
            .held
            .update(|held| held.saturating_sub(self.1) + bytes);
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
    by_address: RefCell<HashMap<usize, Block>>,
    /// Every payer that has a block or a pool, which name it by position so that they are plain data.
    payers: RefCell<Vec<Option<Rc<Payer>>>>,
}

#[derive(Clone, Copy)]
struct Block {
    payer: usize,
    bytes: usize,
}

pub struct BillsCopy {
    by_address: HashMap<usize, Block>,
    /// With what each holds, and its pool.
    payers: Vec<Option<(Rc<Payer>, usize, usize)>>,
}

impl Bills {
    /// Gives the last one.
    pub fn set_payer(&self, payer: Option<Rc<Payer>>) -> Option<Rc<Payer>> {
        self.payer.replace(payer)
    }

    pub(super) fn position_of(&self, payer: &Rc<Payer>) -> usize {
        if payer.number.get() == 0 {
            let mut payers = self.payers.borrow_mut();
            let position = payers
                .iter()
                .position(Option::is_none)
                .unwrap_or(payers.len());
            let length = payers.len().max(position + 1);
            payers.resize(length, None);
            payers[position] = Some(payer.clone());
            payer.number.set(position + 1);
        }
        payer.number.get() - 1
    }

    pub(super) fn with_payer(&self, position: usize, change: impl FnOnce(&Payer)) {
        if let Some(payer) = &self.payers.borrow()[position] {
            change(payer);
        }
    }

    pub(super) fn save(&self) -> BillsCopy {
        let state = |payer: &Rc<Payer>| (payer.clone(), payer.held.get(), payer.pool.get());
        BillsCopy {
            by_address: self.by_address.borrow().clone(),
            payers: self
                .payers
                .borrow()
                .iter()
                .map(|payer| payer.as_ref().map(state))
                .collect(),
        }
    }

    pub(super) fn restore(&self, copy: &BillsCopy) {
        let set = |payer: &Payer, number, held, pool| {
            payer.number.set(number);
            payer.held.set(held);
            payer.pool.set(pool);
        };
        self.by_address.borrow_mut().clone_from(&copy.by_address);
        let mut payers = self.payers.borrow_mut();
        payers
            .drain(..)
            .flatten()
            .for_each(|payer| set(&payer, 0, 0, 0));
        for (saved, number) in copy.payers.iter().zip(1..) {
            saved
                .iter()
                .for_each(|(payer, held, pool)| set(payer, number, *held, *pool));
            payers.push(saved.as_ref().map(|(payer, ..)| payer.clone()));
        }
    }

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
        if let Some(payer) = &*self.payer.borrow() {
            self.list(address, self.position_of(payer), bytes);
        }
    }

    fn list(&self, address: usize, payer: usize, bytes: usize) {
        if bytes > 0 {
            self.with_payer(payer, |payer| {
                payer.held.update(|held| held + bytes + ENTRY_BYTES)
            });
            self.by_address
                .borrow_mut()
                .insert(address, Block { payer, bytes });
        }
    }

    /// Gives the position of whoever paid for it.
    #[inline]
    pub fn remove(&self, address: usize) -> Option<usize> {
        let mut blocks = self.by_address.borrow_mut();
        if blocks.is_empty() {
            return None;
        }
        let Block { payer, bytes } = blocks.remove(&address)?;
        self.with_payer(payer, |payer| {
            payer
                .held
                .update(|held| held.saturating_sub(bytes + ENTRY_BYTES))
        });
        Some(payer)
    }

    /// A block that has grown is the grower's, unless that is the game. One that has shrunk stays whose it was.
    #[inline]
    pub fn relocate(&self, (old, new): (usize, usize), bytes: usize, has_grown: bool) {
        match self.remove(old) {
            _ if has_grown && self.payer.borrow().is_some() => self.add(new, bytes),
            Some(payer) => self.list(new, payer, bytes),
            None => {}
        }
    }

    pub fn shrink(&self) {
        let mut blocks = self.by_address.borrow_mut();
        let room = blocks.len() * 4;
        blocks.shrink_to(room);
        for place in self.payers.borrow_mut().iter_mut() {
            let idle = place.take_if(|payer| payer.held.get() == 0 && payer.pool.get() == 0);
            idle.inspect(|payer| payer.number.set(0));
        }
    }
}
