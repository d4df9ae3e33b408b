//! The fallible, counted allocator that a VM's memory comes from.

use std::alloc::Layout;
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;
use std::rc::Rc;

use allocator_api2::alloc::{self, AllocError};

use super::footprint::Footprint;
use super::supply::{Source, Supply};
use super::{Bill, Bills};

#[derive(Clone, Copy, Debug)]
pub struct OutOfMemory;

pub type HeapVec<T> = allocator_api2::vec::Vec<T, Allocator>;

pub fn try_push<T>(list: &mut HeapVec<T>, item: T) -> Result<(), OutOfMemory> {
    list.try_reserve(1)?;
    list.push(item);
    Ok(())
}

macro_rules! means_out_of_memory {
    ($($error:ty),*) => {$(
        impl From<$error> for OutOfMemory {
            fn from(_: $error) -> OutOfMemory {
                OutOfMemory
            }
        }
    )*};
}

means_out_of_memory!(
    AllocError,
    std::alloc::LayoutError,
    std::num::TryFromIntError,
    std::collections::TryReserveError,
    allocator_api2::collections::TryReserveError,
    hashbrown::TryReserveError
);

/// A number of allocations, and their size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub count: u64,
    pub bytes: u64,
}

impl Amount {
    #[inline(always)]
    pub(crate) fn one(bytes: usize) -> Amount {
        Amount {
            count: 1,
            bytes: bytes as u64,
        }
    }

    pub(crate) fn since(self, earlier: Amount) -> Amount {
        Amount {
            count: self.count.wrapping_sub(earlier.count),
            bytes: self.bytes.wrapping_sub(earlier.bytes),
        }
    }
}

impl std::ops::AddAssign for Amount {
    #[inline(always)]
    fn add_assign(&mut self, more: Amount) {
        self.count = self.count.wrapping_add(more.count);
        self.bytes = self.bytes.wrapping_add(more.bytes);
    }
}

struct Account {
    /// All that has ever been charged, but for the blocks that hold objects.
    charged: Cell<Amount>,
    reserved: Cell<usize>,
    limit: Cell<usize>,
    /// The bytes of [`Loan`]s.
    lent: Cell<usize>,
    /// For testing: how many requests succeed, and how many then fail.
    planned: Cell<(usize, usize)>,
    supply: Supply,
    /// Kept only while there is a limit.
    footprint: RefCell<Footprint>,
    bills: Bills,
}

/// A way to an account.
struct Access {
    account: Rc<Account>,
    /// What it allocates serves the whole VM, so no mod pays.
    is_common: bool,
}

impl std::ops::Deref for Access {
    type Target = Account;

    #[inline(always)]
    fn deref(&self) -> &Account {
        &self.account
    }
}

/// The part of the limit by which a loan may pass it.
const OVERDRAFT_SHARE: usize = 64;

/// However small the limit, its blocks may be spread over this much.
const RESIDENT_SLACK: usize = 4 << 20;

/// Working memory that Rust code holds outside the heap. It counts against the same limit.
pub struct Loan {
    allocator: Allocator,
    bytes: usize,
    bill: Option<Bill>,
    is_overdraft: bool,
}

impl Loan {
    pub fn new(allocator: &Allocator) -> Loan {
        Loan {
            allocator: allocator.clone(),
            bytes: 0,
            bill: allocator.bills().issue(0),
            is_overdraft: false,
        }
    }

    /// The most that this loan could be.
    pub fn ceiling(&self) -> usize {
        self.allocator.headroom().saturating_add(self.bytes)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn resize(&mut self, bytes: usize) -> Result<(), OutOfMemory> {
        if bytes > self.ceiling() || !self.is_covered(bytes) {
            return Err(OutOfMemory);
        }
        self.set(bytes);
        Ok(())
    }

    /// Asks the supply each time that the loan doubles.
    #[inline]
    fn is_covered(&self, bytes: usize) -> bool {
        bytes.leading_zeros() >= self.bytes.leading_zeros()
            || self.allocator.could_cover(bytes - self.bytes)
    }

    /// Passes the limit by a little, to `bytes` or more, for a holder that cannot collect to make
    /// room. No loan can do so again until there is room.
    pub fn overdraw(&mut self, bytes: usize) -> Result<(), OutOfMemory> {
        let most = self
            .ceiling()
            .saturating_add(self.allocator.own_limit() / OVERDRAFT_SHARE);
        if bytes > most || self.allocator.is_overdrawn() {
            return Err(OutOfMemory);
        }
        self.set(most);
        self.is_overdraft = true;
        self.bill.iter().for_each(|bill| bill.set_overdraft(true));
        Ok(())
    }

    fn set(&mut self, bytes: usize) {
        let lent = &self.allocator.0.lent;
        lent.set(lent.get() - self.bytes + bytes);
        self.bytes = bytes;
        self.allocator.make_way(0);
        self.bill.iter_mut().for_each(|bill| bill.resize(bytes));
    }
}

impl Drop for Loan {
    #[inline]
    fn drop(&mut self) {
        self.allocator.0.lent.update(|lent| lent - self.bytes);
        if let Some(bill) = self.bill.as_ref().filter(|_| self.is_overdraft) {
            bill.set_overdraft(false);
        }
    }
}

#[derive(Clone)]
pub struct Allocator(Rc<Access>);

/// Memory that counts against the limit until this is dropped.
pub struct Charge {
    allocator: Allocator,
    bytes: usize,
    _bill: Option<Bill>,
}

impl Charge {
    pub fn new(allocator: &Allocator, bytes: usize) -> Result<Charge, OutOfMemory> {
        allocator.charge(bytes)?;
        Ok(Charge {
            allocator: allocator.clone(),
            bytes,
            _bill: allocator.bills().issue(bytes),
        })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.allocator.refund(self.bytes);
    }
}

impl Allocator {
    pub(crate) fn new() -> Allocator {
        Allocator::with_supply(Supply::new(None))
    }

    pub fn with_source(source: Source) -> Allocator {
        Allocator::with_supply(Supply::new(Some(source)))
    }

    /// The host's function that memory comes from, if there is one.
    pub fn source(&self) -> &Cell<Option<Source>> {
        &self.0.supply.source
    }

    /// Whether a host's function, if there is one, has room for `bytes` of working memory.
    #[inline]
    pub fn could_cover(&self, bytes: usize) -> bool {
        self.0.supply.could_cover(bytes)
    }

    fn with_supply(supply: Supply) -> Allocator {
        let account = Rc::new(Account {
            charged: Cell::default(),
            reserved: Cell::new(0),
            limit: Cell::new(usize::MAX),
            lent: Cell::new(0),
            planned: Cell::new((0, 0)),
            footprint: RefCell::default(),
            supply,
            bills: Bills::default(),
        });
        Allocator(Rc::new(Access {
            account,
            is_common: false,
        }))
    }

    /// For the VM's own indexes, which a mod may happen to make grow.
    pub fn common(&self) -> Allocator {
        Allocator(Rc::new(Access {
            account: self.0.account.clone(),
            is_common: true,
        }))
    }

    #[inline(always)]
    pub fn bills(&self) -> &Bills {
        &self.0.bills
    }

    #[inline(always)]
    pub fn reserved(&self) -> usize {
        self.0.reserved.get()
    }

    /// How much more the VM's limit allows.
    fn room(&self) -> usize {
        let unused = self.limit().saturating_sub(self.reserved());
        let unpinned = self
            .most_resident()
            .saturating_sub(self.0.footprint.borrow().pinned());
        unused.min(unpinned).saturating_sub(self.0.lent.get())
    }

    /// The most memory that the blocks may keep resident, with the holes between them.
    fn most_resident(&self) -> usize {
        self.limit()
            .saturating_add(self.limit() / 3)
            .saturating_add(RESIDENT_SLACK)
    }

    /// Takes note that a block has moved, come or gone. One that is not there has no bytes.
    #[inline(always)]
    fn note_block(&self, old: (NonNull<u8>, usize), new: (NonNull<u8>, usize)) {
        if self.limit() != usize::MAX {
            let mut footprint = self.0.footprint.borrow_mut();
            footprint.remove(old.0.addr().get(), old.1);
            footprint.add(new.0.addr().get(), new.1);
        }
    }

    /// Gives vacated pages back to the system, if they and `bytes` more would be too much.
    fn make_way(&self, bytes: usize) {
        let mut footprint = self.0.footprint.borrow_mut();
        let needed = footprint
            .pinned()
            .saturating_add(self.0.lent.get())
            .saturating_add(bytes);
        if footprint.vacated() > RESIDENT_SLACK.max(self.most_resident().saturating_sub(needed)) {
            footprint.trim();
        }
    }

    /// How much more the limits allow, with that of the mod that pays.
    pub fn headroom(&self) -> usize {
        if self.0.is_common {
            self.room()
        } else {
            self.bills().headroom(self.room())
        }
    }

    /// Whether the mod that pays may have a block that the VM holds already.
    pub(super) fn may_take_over(&self, bytes: usize) -> bool {
        self.bills().headroom(self.room().saturating_add(bytes)) >= bytes
    }

    /// Whether loans take more than the limits leave them.
    #[inline]
    pub fn is_overdrawn(&self) -> bool {
        self.0.lent.get() > self.limit().saturating_sub(self.reserved())
            || self.bills().is_overdrawn(self.room())
    }

    /// The lower of the VM's limit and that of the mod that pays.
    pub fn own_limit(&self) -> usize {
        self.limit().min(self.bills().most())
    }

    pub fn limit(&self) -> usize {
        self.0.limit.get()
    }

    pub fn set_limit(&self, bytes: usize) {
        self.0.limit.set(bytes);
        if bytes == usize::MAX {
            self.0.footprint.take();
        }
    }

    /// Returns the failures that were left.
    pub fn plan_failures(&self, successes: usize, failures: usize) -> usize {
        self.0.planned.replace((successes, failures)).1
    }

    fn failure_is_due(&self) -> bool {
        let (successes, failures @ 1..) = self.0.planned.get() else {
            return false;
        };
        self.plan_failures(
            successes.saturating_sub(1),
            failures - usize::from(successes == 0),
        );
        successes == 0
    }

    /// Counts memory that the VM keeps alive, whoever allocated it.
    pub fn charge(&self, bytes: usize) -> Result<(), AllocError> {
        if bytes > self.headroom() || self.failure_is_due() || !self.could_cover(0) {
            return Err(AllocError);
        }
        self.make_way(bytes);
        self.0.reserved.set(self.reserved() + bytes);
        if bytes > 0 {
            let mut charged = self.charged();
            charged += Amount::one(bytes);
            self.0.charged.set(charged);
        }
        Ok(())
    }

    pub fn charged(&self) -> Amount {
        self.0.charged.get()
    }

    /// Takes a block out of [`Allocator::charged`], since the objects in it are counted instead.
    pub(super) fn leave_uncounted(&self, bytes: usize) {
        self.0.charged.update(|all| all.since(Amount::one(bytes)));
    }

    pub fn refund(&self, bytes: usize) {
        self.0.reserved.set(self.reserved() - bytes);
    }

    pub fn vec<T>(&self, capacity: usize) -> Result<HeapVec<T>, OutOfMemory> {
        let mut list = HeapVec::new_in(self.clone());
        list.try_reserve_exact(capacity)?;
        Ok(list)
    }

    /// Resizes an array, or makes one if `old` is zero.
    ///
    /// # Safety
    /// Unless `old` is zero, `array` came from this function with `old` as its length.
    pub(super) unsafe fn resize_array<T>(
        &self,
        array: NonNull<T>,
        old: usize,
        new: usize,
    ) -> Result<NonNull<T>, OutOfMemory> {
        use alloc::Allocator as _;
        let (from, to) = (Layout::array::<T>(old)?, Layout::array::<T>(new)?);
        // SAFETY: the caller vouches for the block and its layout.
        let block = unsafe {
            match old {
                0 => self.allocate(to)?,
                _ if new >= old => self.grow(array.cast(), from, to)?,
                _ => self.shrink(array.cast(), from, to)?,
            }
        };
        Ok(block.cast())
    }

    /// # Safety
    /// As for [`Allocator::resize_array`]; the array is not used again.
    pub(super) unsafe fn free_array<T>(&self, array: NonNull<T>, length: usize) {
        if let (1.., Ok(layout)) = (length, Layout::array::<T>(length)) {
            // SAFETY: the caller vouches for the block and its layout.
            unsafe { alloc::Allocator::deallocate(self, array.cast(), layout) }
        }
    }
}

const NO_BLOCK: (NonNull<u8>, usize) = (NonNull::dangling(), 0);

// SAFETY: every call is passed on to the supply with the same arguments.
unsafe impl alloc::Allocator for Allocator {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.charge(layout.size())?;
        self.0
            .supply
            .allocate(layout)
            .inspect(|new| self.note_block(NO_BLOCK, (new.cast(), layout.size())))
            .inspect_err(|_| self.refund(layout.size()))
            .inspect(|block| {
                if !self.0.is_common {
                    self.bills().add(block.addr().get(), layout.size());
                }
            })
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        self.refund(layout.size());
        self.note_block((block, layout.size()), NO_BLOCK);
        self.bills().remove(block.addr().get());
        // SAFETY: the caller's promise is the one that the supply needs.
        unsafe { self.0.supply.deallocate(block, layout) }
    }

    unsafe fn grow(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        let growth = new.size() - old.size();
        self.charge(growth)?;
        // SAFETY: the caller's promise is the one that the supply needs.
        unsafe { self.0.supply.resize(block, old, new) }
            .inspect(|moved| self.note_block((block, old.size()), (moved.cast(), new.size())))
            .inspect_err(|_| self.refund(growth))
            .inspect(|grown| {
                self.bills().relocate(
                    (block.addr().get(), grown.addr().get()),
                    new.size(),
                    !self.0.is_common,
                )
            })
    }

    unsafe fn shrink(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        // SAFETY: the caller's promise is the one that the supply needs.
        unsafe { self.0.supply.resize(block, old, new) }
            .inspect(|moved| self.note_block((block, old.size()), (moved.cast(), new.size())))
            .inspect(|shrunk| {
                self.refund(old.size() - new.size());
                self.bills()
                    .relocate((block.addr().get(), shrunk.addr().get()), new.size(), false);
            })
    }
}
