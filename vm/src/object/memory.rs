//! The fallible, counted allocator that a VM's memory comes from.

use std::alloc::Layout;
use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use allocator_api2::alloc::{self, AllocError};

use super::arena::{Arena, ArenaCopy};
use super::footprint::Footprint;
use super::stash::Stash;
use super::supply::{Source, Supply};
use super::{Bill, Bills, BillsCopy};

#[derive(Clone, Copy, Debug)]
pub struct OutOfMemory;

pub type HeapVec<T> = allocator_api2::vec::Vec<T, Allocator>;

pub type HeapBox<T> = allocator_api2::boxed::Box<T, Allocator>;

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
    /// In a VM that takes snapshots, it is between the blocks and the supply.
    arena: Option<RefCell<Arena>>,
    supply: Supply,
    /// Used only while there is no limit, no arena and no function of the host's.
    stash: Stash,
    /// Kept only while there is a limit, and no arena.
    footprint: RefCell<Footprint>,
    bills: Bills,
}

/// Owns an account. Like the rooting rule, this is left to its holder: drop it after all that has an
/// [`Allocator`] of it. A count of those would not survive the copying of a snapshot.
pub struct Memory(NonNull<Account>);

impl Memory {
    pub fn new(source: Option<Source>, has_arena: bool) -> Memory {
        Memory(NonNull::from(Box::leak(Box::new(Account {
            charged: Cell::default(),
            reserved: Cell::new(0),
            limit: Cell::new(usize::MAX),
            lent: Cell::new(0),
            planned: Cell::new((0, 0)),
            footprint: RefCell::default(),
            arena: has_arena.then(|| RefCell::new(Arena::new())),
            supply: Supply::new(source),
            stash: Stash::new(),
            bills: Bills::default(),
        }))))
    }

    pub fn allocator(&self) -> Allocator {
        Allocator(self.0)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: `new` leaked this box, and its allocators are gone.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

/// What an account and its arena held at one time.
pub struct AccountCopy {
    pub arena: ArenaCopy,
    charged: Amount,
    reserved: usize,
    bills: BillsCopy,
}

/// What it allocates serves the whole VM, so no mod pays.
const COMMON: usize = 1;
/// It counts nothing and refuses nothing, like the global allocator.
const UNCOUNTED: usize = 2;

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
        let lent = &self.allocator.account().lent;
        lent.set(lent.get() - self.bytes + bytes);
        self.bytes = bytes;
        self.allocator.make_way(0);
        self.bill.iter_mut().for_each(|bill| bill.resize(bytes));
    }
}

impl Drop for Loan {
    #[inline]
    fn drop(&mut self) {
        self.allocator
            .account()
            .lent
            .update(|lent| lent - self.bytes);
        if let Some(bill) = self.bill.as_ref().filter(|_| self.is_overdraft) {
            bill.set_overdraft(false);
        }
    }
}

/// The address of an account, with [`COMMON`] or [`UNCOUNTED`] in its lowest bits.
#[derive(Clone)]
pub struct Allocator(NonNull<Account>);

impl Allocator {
    #[inline(always)]
    fn account(&self) -> &Account {
        // SAFETY: its `Memory` outlives it.
        unsafe {
            &*self
                .0
                .as_ptr()
                .map_addr(|address| address & !(COMMON | UNCOUNTED))
        }
    }

    #[inline(always)]
    fn is(&self, flag: usize) -> bool {
        self.0.addr().get() & flag != 0
    }

    /// The host's function that memory comes from, if there is one.
    pub fn source(&self) -> &Cell<Option<Source>> {
        &self.account().supply.source
    }

    /// Whether a host's function, if there is one, has room for `bytes` of working memory.
    #[inline]
    pub fn could_cover(&self, bytes: usize) -> bool {
        self.account().supply.could_cover(bytes)
    }

    /// For the VM's own indexes, which a mod may happen to make grow.
    pub fn common(&self) -> Allocator {
        Allocator(self.0.map_addr(|address| address | COMMON))
    }

    /// For small parts of the machine whose making cannot fail, and that snapshots have to cover.
    pub fn uncounted(&self) -> Allocator {
        Allocator(self.0.map_addr(|address| address | UNCOUNTED))
    }

    pub fn boxed<T>(&self, value: T) -> HeapBox<T> {
        HeapBox::new_in(value, self.uncounted())
    }

    pub fn has_arena(&self) -> bool {
        self.account().arena.is_some()
    }

    /// Copies the arena, with the help of any room that `contents` has.
    pub fn save(&self, contents: Vec<MaybeUninit<u8>>) -> Result<AccountCopy, OutOfMemory> {
        Ok(AccountCopy {
            arena: self
                .account()
                .arena
                .as_ref()
                .ok_or(OutOfMemory)?
                .borrow()
                .save(contents)?,
            charged: self.charged(),
            reserved: self.reserved(),
            bills: self.bills().save(),
        })
    }

    /// # Safety
    /// As for [`Arena::restore`].
    pub unsafe fn restore(&self, copy: &AccountCopy) {
        let account = self.account();
        if let Some(arena) = &account.arena {
            // SAFETY: the caller's promise.
            unsafe { arena.borrow_mut().restore(&copy.arena) };
        }
        account.charged.set(copy.charged);
        account.reserved.set(copy.reserved);
        account.bills.restore(&copy.bills);
    }

    /// Runs `work`, for which only the system can refuse memory.
    pub fn without_limit<T>(&self, work: impl FnOnce() -> T) -> T {
        let account = self.account();
        let (limit, planned) = (
            account.limit.replace(usize::MAX - 1),
            account.planned.take(),
        );
        let result = work();
        account.limit.set(limit);
        account.planned.set(planned);
        result
    }

    /// How large an arena may get for this allocator's sake.
    fn arena_bound(&self) -> Option<usize> {
        (!self.is(UNCOUNTED)).then(|| self.most_resident())
    }

    #[inline(always)]
    fn stash(&self) -> Option<&Stash> {
        (self.limit() == usize::MAX && self.source().get().is_none()).then(|| &self.account().stash)
    }

    /// Gives back the blocks that it keeps for reuse.
    pub fn release_spare(&self) {
        self.account().stash.clear();
    }

    #[inline(always)]
    fn obtain(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let Account { arena, supply, .. } = self.account();
        match arena {
            Some(arena) if layout.size() > 0 => {
                arena
                    .borrow_mut()
                    .allocate(layout, supply, self.arena_bound())
            }
            _ if self.is(UNCOUNTED) => alloc::Allocator::allocate(&alloc::Global, layout),
            _ if let Some(block) = self.stash().and_then(|it| it.take(layout)) => Ok(block),
            _ => supply.allocate(layout),
        }
    }

    /// # Safety
    /// The block came from [`Allocator::obtain`] with this layout, and is not used again.
    #[inline(always)]
    unsafe fn give_back(&self, block: NonNull<u8>, layout: Layout) {
        let Account { arena, supply, .. } = self.account();
        // SAFETY: the caller's promise, and each block goes back to where it came from.
        unsafe {
            match arena {
                Some(arena) if layout.size() > 0 => arena.borrow_mut().deallocate(block),
                _ if self.is(UNCOUNTED) => {
                    alloc::Allocator::deallocate(&alloc::Global, block, layout)
                }
                _ if self.stash().is_some_and(|it| it.keep(block, layout)) => {}
                _ => supply.deallocate(block, layout),
            }
        }
    }

    /// # Safety
    /// The block came from [`Allocator::obtain`] with the layout `old`.
    unsafe fn resize(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        let Account { arena, supply, .. } = self.account();
        // SAFETY: the caller's promise. A copy takes only what both blocks hold.
        unsafe {
            match arena {
                None if !self.is(UNCOUNTED) => supply.resize(block, old, new),
                Some(arena) if old.size() > 0 && new.size() > 0 => {
                    arena
                        .borrow_mut()
                        .resize(block, (old, new), supply, self.arena_bound())
                }
                _ => {
                    let copy = self.obtain(new)?;
                    block.copy_to_nonoverlapping(copy.cast(), old.size().min(new.size()));
                    self.give_back(block, old);
                    Ok(copy)
                }
            }
        }
    }

    #[inline(always)]
    pub fn bills(&self) -> &Bills {
        &self.account().bills
    }

    #[inline(always)]
    pub fn reserved(&self) -> usize {
        self.account().reserved.get()
    }

    /// How much more the VM's limit allows.
    #[inline]
    fn room(&self) -> usize {
        let unused = self.limit().saturating_sub(self.reserved());
        if self.limit() == usize::MAX {
            return unused.saturating_sub(self.account().lent.get());
        }
        let unpinned = self
            .most_resident()
            .saturating_sub(self.account().footprint.borrow().pinned());
        unused
            .min(unpinned)
            .saturating_sub(self.account().lent.get())
    }

    /// The most memory that the blocks may keep resident, with the holes between them.
    fn most_resident(&self) -> usize {
        self.limit()
            .saturating_add(self.limit() / 3)
            .saturating_add(RESIDENT_SLACK)
    }

    /// Takes note that a block has moved, come or gone. One that is not there has no bytes.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    fn note_block(&self, old: (NonNull<u8>, usize), new: (NonNull<u8>, usize)) {
        if self.limit() != usize::MAX && !self.has_arena() {
            let mut footprint = self.account().footprint.borrow_mut();
            footprint.remove(old.0.addr().get(), old.1);
            footprint.add(new.0.addr().get(), new.1);
        }
    }

    /// Gives vacated pages back to the system, if they and `bytes` more would be too much.
    #[inline]
    fn make_way(&self, bytes: usize) {
        if self.limit() == usize::MAX {
            return;
        }
        let mut footprint = self.account().footprint.borrow_mut();
        let needed = footprint
            .pinned()
            .saturating_add(self.account().lent.get())
            .saturating_add(bytes);
        if footprint.vacated() > RESIDENT_SLACK.max(self.most_resident().saturating_sub(needed)) {
            footprint.trim();
        }
    }

    /// How much more the limits allow, with that of the mod that pays.
    #[inline]
    pub fn headroom(&self) -> usize {
        if self.is(COMMON) {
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
        self.account().lent.get() > self.limit().saturating_sub(self.reserved())
            || self.bills().is_overdrawn(self.room())
    }

    /// The lower of the VM's limit and that of the mod that pays.
    pub fn own_limit(&self) -> usize {
        self.limit().min(self.bills().most())
    }

    pub fn limit(&self) -> usize {
        self.account().limit.get()
    }

    pub fn set_limit(&self, bytes: usize) {
        self.account().limit.set(bytes);
        if bytes == usize::MAX {
            self.account().footprint.take();
        } else {
            self.release_spare();
        }
    }

    /// Returns the failures that were left.
    pub fn plan_failures(&self, successes: usize, failures: usize) -> usize {
        self.account().planned.replace((successes, failures)).1
    }

    fn failure_is_due(&self) -> bool {
        let (successes, failures @ 1..) = self.account().planned.get() else {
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
        self.account().reserved.set(self.reserved() + bytes);
        if bytes > 0 {
            let mut charged = self.charged();
            charged += Amount::one(bytes);
            self.account().charged.set(charged);
        }
        Ok(())
    }

    pub fn charged(&self) -> Amount {
        self.account().charged.get()
    }

    /// Takes a block out of [`Allocator::charged`], since the objects in it are counted instead.
    pub(super) fn leave_uncounted(&self, bytes: usize) {
        self.account()
            .charged
            .update(|all| all.since(Amount::one(bytes)));
    }

    pub fn refund(&self, bytes: usize) {
        self.account().reserved.set(self.reserved() - bytes);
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

// SAFETY: every call is passed on to the supply or the arena with the same arguments.
unsafe impl alloc::Allocator for Allocator {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        if self.is(UNCOUNTED) {
            return self.obtain(layout);
        }
        self.charge(layout.size())?;
        self.obtain(layout)
            .inspect(|new| self.note_block(NO_BLOCK, (new.cast(), layout.size())))
            .inspect_err(|_| self.refund(layout.size()))
            .inspect(|block| {
                if !self.is(COMMON) {
                    self.bills().add(block.addr().get(), layout.size());
                }
            })
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        if !self.is(UNCOUNTED) {
            self.refund(layout.size());
            self.note_block((block, layout.size()), NO_BLOCK);
            self.bills().remove(block.addr().get());
        }
        // SAFETY: the caller's promise is the one that the supply needs.
        unsafe { self.give_back(block, layout) }
    }

    unsafe fn grow(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        if self.is(UNCOUNTED) {
            // SAFETY: the caller's promise.
            return unsafe { self.resize(block, old, new) };
        }
        let growth = new.size() - old.size();
        self.charge(growth)?;
        // SAFETY: the caller's promise is the one that the supply needs.
        unsafe { self.resize(block, old, new) }
            .inspect(|moved| self.note_block((block, old.size()), (moved.cast(), new.size())))
            .inspect_err(|_| self.refund(growth))
            .inspect(|grown| {
                self.bills().relocate(
                    (block.addr().get(), grown.addr().get()),
                    new.size(),
                    !self.is(COMMON),
                )
            })
    }

    unsafe fn shrink(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        if self.is(UNCOUNTED) {
            // SAFETY: the caller's promise.
            return unsafe { self.resize(block, old, new) };
        }

        // SAFETY: the caller's promise is the one that the supply needs.
        unsafe { self.resize(block, old, new) }
            .inspect(|moved| self.note_block((block, old.size()), (moved.cast(), new.size())))
            .inspect(|shrunk| {
                self.refund(old.size() - new.size());
                self.bills()
                    .relocate((block.addr().get(), shrunk.addr().get()), new.size(), false);
            })
    }
}
