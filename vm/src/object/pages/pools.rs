//! Each mod's objects are in pages of its own, so that an allocation needs no accounting.
//!
//! During a reload all objects come from one new pool, the *annex*. That tells the new ones from
//! the old, and lists them, in time that does not depend on the size of the heap.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::{CLASSES, FreeList, GRAIN, Page, Pages, SizeClass, list_length};
use crate::object::{Allocator, Gc, Header, HeapVec, Payer};

pub(super) struct Pool {
    pub classes: [SizeClass; CLASSES],
    /// Its free lists, while another pool is being allocated from.
    pub parked: [FreeList; CLASSES],
    /// Its position among the payers. `None` for the game's pool, which is the first, and for the annex.
    payer: Option<usize>,
}

pub(super) struct Annex {
    pool: usize,
    /// The pool that gets its pages in the end.
    heir: usize,
    /// The ends of the pages and large blocks that have been taken since it began, by their starts.
    blocks: BTreeMap<usize, usize>,
}

impl Pool {
    pub fn new(allocator: &Allocator, payer: Option<usize>) -> Pool {
        let common = allocator.common();
        let class = |_| SizeClass {
            pages: HeapVec::new_in(common.clone()),
            swept: 0,
            exhausted: 0,
            first_young: 0,
        };
        Pool {
            classes: std::array::from_fn(class),
            parked: [None; CLASSES],
            payer,
        }
    }

    fn pages(&self) -> impl Iterator<Item = (&Page, usize)> {
        let classes = self.classes.iter().zip(0..);
        classes.flat_map(|(it, class)| it.pages.iter().map(move |page| (page, class)))
    }

    /// The address and size in grains of every cell.
    pub fn cells(&self) -> impl Iterator<Item = (*mut super::Grain, usize)> {
        self.pages().flat_map(|(page, class)| {
            (0..page.cells(class))
                .map(move |index| (page.start.as_ptr().wrapping_add(index * class), class))
        })
    }
}

/// Gives the bytes that were on the lists.
pub(super) fn drop_lists(lists: &mut [FreeList; CLASSES]) -> usize {
    let lists = lists.iter_mut().zip(0..);
    lists
        .map(|(list, class)| list_length(list.take()) * class * GRAIN)
        .sum()
}

impl Pages {
    fn use_pool(&mut self, pool: usize) {
        if pool != self.pool {
            self.pools[self.pool].parked = self.free;
            self.free = std::mem::replace(&mut self.pools[pool].parked, [None; CLASSES]);
            self.pool = pool;
        }
    }

    /// Has a mod, or the game, pay for what is allocated from now on. A reload is all its mod's.
    pub fn set_payer(&mut self, payer: Option<&Rc<Payer>>) {
        if self.annex.is_some() {
            return;
        }
        if let Some(payer) = payer.filter(|payer| payer.pool.get() == 0) {
            payer.pool.set(self.pools.len());
            self.pools.push(Pool::new(
                &self.allocator,
                Some(self.allocator.bills().position_of(payer)),
            ));
        }
        self.use_pool(payer.map_or(0, |payer| payer.pool.get()));
        self.allocator.bills().set_payer(payer.cloned());
    }

    pub(super) fn drop_empty_pools(&mut self) {
        self.allocator.bills().shrink();
        if self.annex.is_some() {
            return;
        }
        for index in (1..self.pools.len()).rev() {
            if index == self.pool || self.pools[index].pages().next().is_some() {
                continue;
            }
            let bills = self.allocator.bills();
            let place = |pool: &Pool, index| {
                pool.payer
                    .iter()
                    .for_each(|&payer| bills.with_payer(payer, |it| it.pool.set(index)))
            };
            place(&self.pools.swap_remove(index), 0);
            self.pools
                .get(index)
                .into_iter()
                .for_each(|moved| place(moved, index));
            if self.pool == self.pools.len() {
                self.pool = index;
            }
        }
    }

    /// Where the pages of a mod are, in order.
    pub fn pages_of(&self, payer: &Payer) -> Vec<Range<usize>> {
        let pages = self.pools[payer.pool.get()]
            .pages()
            .filter(|_| payer.pool.get() > 0);
        let mut ranges: Vec<_> = pages
            .map(|(page, _)| page.start.addr().get()..page.start.addr().get() + page.grains * GRAIN)
            .collect();
        ranges.sort_unstable_by_key(|range| range.start);
        ranges
    }

    /// Every cell in the pages of a mod, also those that are free or dead.
    pub fn cells_of(&self, payer: &Payer) -> impl Iterator<Item = Gc<Header>> {
        let cells = self.pools[payer.pool.get()]
            .cells()
            .filter(|_| payer.pool.get() > 0);
        // SAFETY: every cell starts with a header.
        cells.map(|(start, _)| unsafe { Gc::from_address(start.expose_provenance()) })
    }

    pub fn start_annex(&mut self) {
        // Its pages will join others, so a young cycle has to sweep them all.
        self.first_young_block = None;
        let (pool, heir) = (self.pools.len(), self.pool);
        self.pools.push(Pool::new(&self.allocator, None));
        self.use_pool(pool);
        self.annex = Some(Annex {
            pool,
            heir,
            blocks: BTreeMap::new(),
        });
    }

    #[inline]
    pub(super) fn note_block(&mut self, start: usize, grains: usize) {
        if let Some(Annex { blocks, .. }) = &mut self.annex {
            let end = start + grains * GRAIN;
            while let Some((&freed, _)) = blocks.range(start..end).next() {
                blocks.remove(&freed);
            }
            blocks.insert(start, end);
        }
    }

    /// Whether an object has been made since the annex began.
    pub fn is_new<T>(&self, object: Gc<T>) -> bool {
        let block = self
            .annex
            .as_ref()
            .and_then(|it| it.blocks.range(..=object.address()).next_back());
        block.is_some_and(|(_, &end)| object.address() < end)
    }

    /// Every cell and large block of the annex, also those that are free or dead.
    pub fn new_cells(&self) -> impl Iterator<Item = Gc<Header>> {
        let cells = self
            .annex
            .iter()
            .flat_map(|annex| self.pools[annex.pool].cells());
        let starts = cells
            .map(|(start, _)| start)
            .chain(self.large.iter().map(|(block, _)| block.as_ptr()));
        // SAFETY: every cell and every large block starts with a header.
        let objects =
            starts.map(|start| unsafe { Gc::<Header>::from_address(start.expose_provenance()) });
        objects.filter(|&object| self.is_new(object))
    }

    pub fn end_annex(&mut self) {
        let Some(Annex { pool, heir, .. }) = self.annex.take() else {
            return;
        };
        self.use_pool(heir);
        let Ok([annex, heir]) = self.pools.get_disjoint_mut([pool, heir]) else {
            unreachable!("the annex is a pool of its own")
        };
        self.idle_bytes += drop_lists(&mut annex.parked);
        for (from, to) in annex.classes.iter_mut().zip(&mut heir.classes) {
            // Without the memory, the pages stay where they are until they are empty.
            if to.pages.try_reserve(from.pages.len()).is_err() {
                continue;
            }
            for (index, page) in from.pages.drain(..).enumerate() {
                to.pages.push(page);
                if index < from.swept {
                    let last = to.pages.len() - 1;
                    to.pages.swap(to.swept, last);
                    to.swept += 1;
                }
            }
            (from.swept, from.exhausted) = (0, 0);
        }
        // The heir may have been swept already.
        self.pools_swept = 0;
        self.drop_empty_pools();
    }
}
