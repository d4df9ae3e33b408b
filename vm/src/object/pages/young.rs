//! Where a young cycle's objects are, so that its sweep takes time by their number alone.
//!
//! In each class they are in the pages from `first_young` to the one that is being allocated from.

use super::{FREE_MARK, Pages, SizeClass};

/// A young cycle allocates only from pages of which at least this part is free.
const FREE_SHARE: usize = 4;

impl SizeClass {
    /// Has the next page to allocate from be one with room, and the latest such, which is in the cache.
    pub(super) fn choose_young_page(&mut self, class: usize) {
        while self.exhausted < self.swept && !self.pages[self.exhausted].is_taken {
            self.pages.swap(self.exhausted, self.swept - 1);
            let page = &self.pages[self.exhausted];
            if page.is_taken || page.free_cells * FREE_SHARE >= page.cells(class) {
                return;
            }
            self.pages.swap(self.first_young, self.exhausted);
            self.first_young += 1;
            self.exhausted += 1;
        }
    }

    pub(super) fn list_young_as_unswept(&mut self) {
        let end = self.pages.len().min(self.exhausted + 1);
        let (young, rest) = self.pages[self.first_young..].split_at_mut(end - self.first_young);
        let (count, moved) = (young.len(), young.len().min(rest.len()));
        let staying = rest.len() - moved;
        young[..moved].swap_with_slice(&mut rest[staying..]);
        (self.swept, self.exhausted) = (self.pages.len() - count, self.first_young);
    }
}

impl Pages {
    /// Gives new objects `mark`, and has the next sweep look only at those. All pages have been swept.
    pub fn start_young(&mut self, mark: u8) {
        self.set_new_mark(mark);
        self.first_young_block = self.annex.is_none().then_some(self.large.len());
        for class in self.pools.iter_mut().flat_map(|pool| &mut pool.classes) {
            class.first_young = class.exhausted;
        }
    }

    /// For assertions: whether no condemned object is left.
    pub fn is_all_swept(&self) -> bool {
        self.objects()
            .all(|object| object.has_colour(self.live_mark) || object.mark.get() == FREE_MARK)
    }
}
