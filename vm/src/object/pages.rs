//! Size-class pages: where objects are allocated, and how they are swept.
//!
//! - Every cell of a page starts with a header, also while it is free.
//! - A class allocates from one page's free list at a time, and all of that list counts as used when
//!   it is taken. So an allocation is only a pop, and the collector is paced by refills.
//! - Cells are only handed out from pages that the current sweep has finished with.

mod pools;
mod young;

use std::cell::Cell;
use std::ptr::NonNull;

use self::pools::{Annex, Pool, drop_lists};
use super::{
    Allocator, Amount, COLOURS, FIRST_COLOUR, Gc, Header, HeapVec, Kind, OutOfMemory, REACHED,
    Remains, WATCHED, prefetch,
};

/// Larger objects get a block of their own.
pub const MAX_CELL: usize = 512;
const GRAIN: usize = 16;
const CLASSES: usize = MAX_CELL / GRAIN + 1;
const PAGE_GRAINS: usize = 511;
/// The first page of a class is smaller, since a small VM never fills most of them.
const FIRST_PAGE_GRAINS: usize = 96;
const PAGE_BYTES: usize = PAGE_GRAINS * GRAIN;
/// How many full pages one allocation may sweep before it takes a new one.
const SWEEPS_PER_REFILL: usize = 8;

/// The unit of allocation, with an alignment that any `malloc` gives.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(super) struct Grain([u8; GRAIN]);

pub(super) type FreeList = Option<NonNull<FreeCell>>;

#[repr(C)]
pub(super) struct FreeCell {
    header: Header,
    pub(super) next: FreeList,
}

struct Page {
    start: NonNull<Grain>,
    free: FreeList,
    free_cells: usize,
    grains: usize,
    /// It has been allocated from since it was swept.
    is_taken: bool,
}

impl Page {
    #[inline(always)]
    fn cells(&self, class: usize) -> usize {
        self.grains / class
    }
}

struct SizeClass {
    pages: HeapVec<Page>,
    /// The pages before this index have been swept.
    swept: usize,
    /// The pages before this index are not allocated from until they are swept again.
    exhausted: usize,
    /// During a young cycle, the pages before this index have no young object.
    first_young: usize,
}

pub struct Pages {
    free: [FreeList; CLASSES],
    /// The colour that new objects get.
    pub new_mark: u8,
    /// That with the bits for a census, which concerns all but plain data.
    pub birth_mark: u8,
    /// The colour of the objects that a sweep keeps.
    live_mark: u8,
    /// Makes every allocation a refill, so that a collection can come before each.
    pub one_at_a_time: bool,
    /// What to add to [`Pages::used`] for the allocation since the collector last cleared this: what
    /// allocations have swept up, and less the room that large tables have yet to fill.
    pub pace_offset: isize,
    /// The bytes of pages that are not in use as cells.
    idle_bytes: usize,
    pools: HeapVec<Pool>,
    /// The one that is being allocated from.
    pool: usize,
    /// The pools before this one have been swept.
    pools_swept: usize,
    annex: Option<Annex>,
    spare: HeapVec<NonNull<Grain>>,
    large: HeapVec<(NonNull<Grain>, usize)>,
    large_swept: usize,
    /// The first of the large blocks that is young, while it is known where all young objects are.
    first_young_block: Option<usize>,
    pub allocator: Allocator,
    /// The objects of each kind that have ever been made.
    pub made: [Amount; Kind::COUNT],
}

impl Pages {
    pub fn new(allocator: &Allocator) -> Pages {
        let mut pools = HeapVec::with_capacity_in(1, allocator.uncounted());
        pools.push(Pool::new(allocator, None));
        Pages {
            free: [None; CLASSES],
            new_mark: FIRST_COLOUR,
            birth_mark: FIRST_COLOUR | WATCHED,
            live_mark: FIRST_COLOUR,
            one_at_a_time: false,
            pace_offset: 0,
            idle_bytes: 0,
            pools,
            pool: 0,
            pools_swept: 0,
            annex: None,
            spare: HeapVec::new_in(allocator.uncounted()),
            large: HeapVec::new_in(allocator.common()),
            large_swept: 0,
            first_young_block: None,
            allocator: allocator.clone(),
            made: Default::default(),
        }
    }

    /// The address of the free lists, from which machine code takes cells itself.
    #[cfg(jit)]
    pub fn free_lists(&self) -> usize {
        self.free.as_ptr().addr()
    }

    /// The bytes in use, counting the free lists that are being allocated from.
    #[inline(always)]
    pub fn used(&self) -> usize {
        self.allocator.reserved() - self.idle_bytes
    }

    /// What the collector is paced by.
    #[inline(always)]
    pub fn paced_use(&self) -> usize {
        self.used().saturating_add_signed(self.pace_offset)
    }

    pub fn used_exactly(&self) -> usize {
        let unused = |class: usize| list_length(self.free[class]) * class * GRAIN;
        self.used() - (0..CLASSES).map(unused).sum::<usize>()
    }

    /// Whether an object of `bytes` can be had without a refill.
    #[inline(always)]
    pub fn has_cell(&self, bytes: usize) -> bool {
        matches!(self.free.get(bytes.div_ceil(GRAIN)), Some(Some(_)))
    }

    /// A cell of at least `bytes` if one is at hand. The caller writes an object into it at once.
    #[inline(always)]
    pub(super) fn pop(&mut self, kind: Kind, bytes: usize) -> Option<NonNull<u8>> {
        let list = self.free.get_mut(bytes.div_ceil(GRAIN))?;
        let cell = (*list)?;
        // SAFETY: a free list links only free cells of pages that are still allocated.
        *list = unsafe { cell.as_ref().next };
        self.made[kind as usize] += Amount::one(bytes.next_multiple_of(GRAIN));
        Some(cell.cast())
    }

    /// Makes sure that the next [`Pages::take`] of `bytes` needs no sweeping.
    #[inline(always)]
    pub fn prepare(&mut self, bytes: usize, remains: &mut impl Remains) -> Result<(), OutOfMemory> {
        if bytes > MAX_CELL || self.has_cell(bytes) {
            return Ok(());
        }
        self.refill(bytes.div_ceil(GRAIN), remains)
    }

    /// Like [`Pages::pop`], after [`Pages::prepare`], and for any size.
    #[inline(always)]
    pub(super) fn take(&mut self, kind: Kind, bytes: usize) -> Result<NonNull<u8>, OutOfMemory> {
        match bytes {
            ..=MAX_CELL => self.pop(kind, bytes).ok_or(OutOfMemory),
            _ => self.take_large(kind, bytes.div_ceil(GRAIN)),
        }
    }

    #[inline(never)]
    fn take_large(&mut self, kind: Kind, grains: usize) -> Result<NonNull<u8>, OutOfMemory> {
        self.large.try_reserve(1)?;
        // SAFETY: the old length is zero.
        let block = unsafe {
            self.allocator
                .resize_array(NonNull::dangling(), 0, grains)?
        };
        self.allocator.leave_uncounted(grains * GRAIN);
        self.made[kind as usize] += Amount::one(grains * GRAIN);
        self.note_block(block.addr().get(), grains);
        self.large.push((block, grains));
        let last = self.large.len() - 1;
        self.large.swap(self.large_swept, last);
        self.large_swept += 1;
        Ok(block.cast())
    }

    #[inline(never)]
    fn refill(&mut self, class: usize, remains: &mut impl Remains) -> Result<(), OutOfMemory> {
        let mut sweeps = 0;
        loop {
            let size_class = &mut self.pools[self.pool].classes[class];
            if self.first_young_block.is_some() {
                size_class.choose_young_page(class);
            }
            let SizeClass {
                pages,
                swept,
                exhausted,
                ..
            } = size_class;
            if *exhausted < *swept {
                let page = &mut pages[*exhausted];
                let Some(mut first) = page.free else {
                    *exhausted += 1;
                    continue;
                };
                let cells = if self.one_at_a_time {
                    1
                } else {
                    page.free_cells
                };
                // SAFETY: a free list links only free cells of its page.
                page.free = self
                    .one_at_a_time
                    .then(|| unsafe { first.as_mut().next.take() })
                    .flatten();
                (page.free_cells, page.is_taken) = (page.free_cells - cells, true);
                self.free[class] = Some(first);
                self.idle_bytes -= cells * class * GRAIN;
                return Ok(());
            } else if *swept < pages.len() && sweeps < SWEEPS_PER_REFILL {
                sweeps += 1;
                let used = self.used();
                self.sweep_page(self.pool, class, remains);
                self.pace_offset += (used - self.used()) as isize;
            } else {
                self.add_page(class)?;
            }
        }
    }

    fn add_page(&mut self, class: usize) -> Result<(), OutOfMemory> {
        let SizeClass { pages, swept, .. } = &mut self.pools[self.pool].classes[class];
        pages.try_reserve(1)?;
        // A mod starts each class with a small page, however many spare ones there are.
        let takes_spare =
            (self.pool == 0 || !pages.is_empty()) && self.allocator.may_take_over(PAGE_BYTES);
        let (start, grains) = match takes_spare.then(|| self.spare.pop()).flatten() {
            Some(start) => {
                self.allocator.bills().add(start.addr().get(), PAGE_BYTES);
                (start, PAGE_GRAINS)
            }
            None => {
                let grains = if pages.is_empty() {
                    FIRST_PAGE_GRAINS
                } else {
                    PAGE_GRAINS
                };
                // SAFETY: the old length is zero.
                let start = unsafe {
                    self.allocator
                        .resize_array(NonNull::dangling(), 0, grains)?
                };
                self.allocator.leave_uncounted(grains * GRAIN);
                self.idle_bytes += grains * GRAIN;
                (start, grains)
            }
        };
        let mut page = Page {
            start,
            free: None,
            free_cells: grains / class,
            grains,
            is_taken: false,
        };
        for index in (0..page.free_cells).rev() {
            // SAFETY: the cell lies within the page, which holds no object.
            page.free = unsafe { link_free(start.add(index * class), page.free) };
        }
        pages.push(page);
        let last = pages.len() - 1;
        pages.swap(*swept, last);
        *swept += 1;
        self.note_block(start.addr().get(), grains);
        Ok(())
    }

    pub fn set_new_mark(&mut self, colour: u8) {
        (self.new_mark, self.birth_mark) = (colour, self.birth_mark & !COLOURS | colour);
    }

    pub fn set_birth_bits(&mut self, bits: u8) {
        self.birth_mark = self.new_mark | bits;
    }

    /// Condemns every object that lacks `live_mark`.
    pub fn start_sweep(&mut self, live_mark: u8) {
        self.live_mark = live_mark;
        let young = self.first_young_block.take();
        (self.large_swept, self.pools_swept) = (young.unwrap_or(0), 0);
        self.idle_bytes += drop_lists(&mut self.free);
        for pool in &mut self.pools {
            self.idle_bytes += drop_lists(&mut pool.parked);
            for class in &mut pool.classes {
                match young {
                    Some(_) => class.list_young_as_unswept(),
                    None => (class.swept, class.exhausted) = (0, 0),
                }
            }
        }
    }

    /// Sweeps the next page of a class, and says whether it is empty.
    fn sweep_page(&mut self, pool: usize, class: usize, remains: &mut impl Remains) -> bool {
        let SizeClass { pages, swept, .. } = &mut self.pools[pool].classes[class];
        let following = pages.get(*swept + 1).map(|page| page.start);
        let page = &mut pages[*swept];
        *swept += 1;
        let (start, cells, live_mark) = (page.start, page.cells(class), self.live_mark);
        // A large heap's pages are out of the cache, so the next is fetched meanwhile.
        let ahead = following
            .unwrap_or(start)
            .addr()
            .get()
            .wrapping_sub(start.addr().get());
        let (mut free, mut free_cells, mut already_free) = (None, 0, 0);
        let mut offset = cells * class;
        while offset > 0 {
            offset -= class;
            // SAFETY: the cell lies within the page and starts with a header. If it lacks the live
            // mark, nothing that lives refers to it.
            unsafe {
                let cell = start.add(offset);
                prefetch(cell.addr().get().wrapping_add(ahead));
                let object = Gc::<Header>::from_address(cell.as_ptr().expose_provenance());
                let mark = object.mark.get();
                if mark & live_mark != 0 {
                    continue;
                } else if mark == FREE_MARK {
                    already_free += 1;
                } else if !object.release(live_mark, &self.allocator, remains) {
                    continue;
                }
                free = link_free(cell, free);
                free_cells += 1;
            }
        }
        (page.free, page.free_cells, page.is_taken) = (free, free_cells, false);
        self.idle_bytes += (free_cells - already_free) * class * GRAIN;
        free_cells == cells
    }

    /// Sweeps about `work` cells, and says whether the sweep is complete.
    pub fn sweep(&mut self, mut work: usize, remains: &mut impl Remains) -> bool {
        while let Some(&(block, grains)) = self.large.get(self.large_swept) {
            let Some(left) = work.checked_sub(8) else {
                return false;
            };
            work = left;
            // SAFETY: the block holds an object. If it lacks the live mark, nothing refers to it.
            unsafe {
                let object = Gc::<Header>::from_address(block.as_ptr().expose_provenance());
                if !object.has_colour(self.live_mark)
                    && object.release(self.live_mark, &self.allocator, remains)
                {
                    self.large.swap_remove(self.large_swept);
                    self.allocator.free_array(block, grains);
                } else {
                    self.large_swept += 1;
                }
            }
        }
        while self.pools_swept < self.pools.len() {
            let pool = self.pools_swept;
            for class in 1..CLASSES {
                while self.pools[pool].classes[class].swept
                    < self.pools[pool].classes[class].pages.len()
                {
                    if work == 0 {
                        return false;
                    }
                    work = work.saturating_sub(PAGE_GRAINS / class);
                    if self.sweep_page(pool, class, remains) {
                        self.give_up_page(pool, class);
                    }
                }
            }
            self.pools_swept += 1;
        }
        self.drop_empty_pools();
        true
    }

    /// Takes the page that was swept last, which is empty, from its class. The game keeps its small ones.
    fn give_up_page(&mut self, pool: usize, class: usize) {
        let SizeClass { pages, swept, .. } = &mut self.pools[pool].classes[class];
        let Page { start, grains, .. } = pages[*swept - 1];
        // An arena is as quick to give a page, and snapshots leave out what it has free.
        if grains == PAGE_GRAINS && !self.allocator.has_arena() && self.spare.try_reserve(1).is_ok()
        {
            self.allocator.bills().remove(start.addr().get());
            self.spare.push(start);
        } else if pool > 0 || grains == PAGE_GRAINS {
            self.idle_bytes -= grains * GRAIN;
            // SAFETY: `add_page` allocated it, and it holds no object.
            unsafe { self.allocator.free_array(start, grains) };
        } else {
            return;
        }
        *swept -= 1;
        pages.swap_remove(*swept);
    }

    /// Every object. Just after a full collection, all are alive.
    pub fn objects(&self) -> impl Iterator<Item = Gc<Header>> {
        self.cells().map(|(object, _)| object)
    }

    /// Every cell and large block, with its size.
    pub fn cells(&self) -> impl Iterator<Item = (Gc<Header>, usize)> {
        let cells = self.pools.iter().flat_map(Pool::cells);
        let blocks = self
            .large
            .iter()
            .map(|&(block, grains)| (block.as_ptr(), grains));
        cells.chain(blocks).map(|(start, grains)| {
            // SAFETY: every cell and every large block starts with a header.
            let object = unsafe { Gc::from_address(start.expose_provenance()) };
            (object, grains * GRAIN)
        })
    }

    /// Gives back up to `most` empty pages, but keeps `keep_bytes` of them for reuse.
    pub fn release_spare(&mut self, keep_bytes: usize, most: usize) {
        let keep = (keep_bytes / PAGE_BYTES).max(self.spare.len().saturating_sub(most));
        for start in self.spare.drain(keep.min(self.spare.len())..) {
            self.idle_bytes -= PAGE_BYTES;
            // SAFETY: `add_page` allocated it, and a spare page holds no object.
            unsafe { self.allocator.free_array(start, PAGE_GRAINS) };
        }
    }

    /// Frees every object. None may be used afterwards.
    pub fn release_all(&mut self, remains: &mut impl Remains) {
        self.first_young_block = None;
        // An open upvalue outlasts one sweep, until its thread has closed it.
        for _ in 0..2 {
            self.start_sweep(NO_COLOUR);
            self.sweep(usize::MAX, remains);
        }
        for class in self.pools.iter_mut().flat_map(|pool| &mut pool.classes) {
            for page in class.pages.drain(..) {
                // SAFETY: `add_page` allocated it, and the sweeps emptied it.
                unsafe { self.allocator.free_array(page.start, page.grains) };
            }
        }
        self.release_spare(0, usize::MAX);
        self.idle_bytes = 0;
    }
}

/// No object has it, so a sweep tests one byte of a cell that is alive or free.
const NO_COLOUR: u8 = 0;
const FREE_MARK: u8 = REACHED;

/// # Safety
/// `cell` is a cell of a page, and holds no object that is still in use.
#[inline(always)]
unsafe fn link_free(cell: NonNull<Grain>, next: FreeList) -> FreeList {
    let header = Header {
        kind: Kind::Free,
        mark: Cell::new(FREE_MARK),
    };
    // SAFETY: every cell has room for a `FreeCell`.
    unsafe { cell.cast().write(FreeCell { header, next }) };
    Some(cell.cast())
}

fn list_length(list: FreeList) -> usize {
    // SAFETY: a free list links only free cells of pages that are still allocated.
    std::iter::successors(list, |cell| unsafe { cell.as_ref().next }).count()
}
