//! Small blocks that have been freed, kept for reuse.
//!
//! A sweep frees thousands of hash parts and stacks at once, and scripts then ask for as many again.
//! That overflows the caches of a general allocator, which also takes locks once there is a second thread.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::NonNull;

use allocator_api2::alloc::{Allocator, Global};

/// The first word of each block of a list.
type Link = Option<NonNull<u8>>;

const WORD: usize = size_of::<Link>();
const MAX_BLOCK: usize = 1024;
const MAX_BYTES: usize = 1 << 20;

pub struct Stash {
    /// By their sizes in words, blocks of the global allocator that have a word's alignment.
    lists: [Cell<Link>; MAX_BLOCK / WORD],
    bytes: Cell<usize>,
}

impl Stash {
    pub fn new() -> Stash {
        Stash {
            lists: [const { Cell::new(None) }; _],
            bytes: Cell::new(0),
        }
    }

    #[inline(always)]
    fn list(&self, layout: Layout) -> Option<&Cell<Link>> {
        let is_words = layout.align() == WORD && layout.size().is_multiple_of(WORD);
        let list = self.lists.get((layout.size() / WORD).wrapping_sub(1));
        list.filter(|_| is_words)
    }

    #[inline(always)]
    pub fn take(&self, layout: Layout) -> Option<NonNull<[u8]>> {
        let list = self.list(layout)?;
        let block = list.get()?;
        // SAFETY: `keep` wrote the link, and nothing else has had the block since.
        list.set(unsafe { block.cast::<Link>().read() });
        self.bytes.update(|bytes| bytes - layout.size());
        Some(NonNull::slice_from_raw_parts(block, layout.size()))
    }

    /// Says whether it has taken the block over.
    ///
    /// # Safety
    /// The block came from the global allocator with this layout, and is not used again.
    #[inline(always)]
    pub unsafe fn keep(&self, block: NonNull<u8>, layout: Layout) -> bool {
        let Some(list) = self.list(layout).filter(|_| self.bytes.get() < MAX_BYTES) else {
            return false;
        };
        // SAFETY: the caller's promise, and the block has at least a word.
        unsafe { block.cast::<Link>().write(list.replace(Some(block))) };
        self.bytes.update(|bytes| bytes + layout.size());
        true
    }

    pub fn clear(&self) {
        let mut sizes = (WORD..=MAX_BLOCK).step_by(WORD);
        while self.bytes.get() > 0
            && let Some(Ok(layout)) = sizes.next().map(|size| Layout::from_size_align(size, WORD))
        {
            while let Some(block) = self.take(layout) {
                // SAFETY: the promise of `keep`.
                unsafe { Global.deallocate(block.cast(), layout) };
            }
        }
    }
}

impl Drop for Stash {
    fn drop(&mut self) {
        self.clear();
    }
}

#[test]
fn a_block_comes_back_only_for_its_own_layout() {
    let (stash, [small, large]) = (
        Stash::new(),
        [4, 5].map(|words| Layout::array::<usize>(words).unwrap()),
    );
    let block = Global.allocate(small).unwrap();
    // SAFETY: it has just been allocated.
    assert!(unsafe { stash.keep(block.cast(), small) });
    assert_eq!(stash.take(large), None);
    assert_eq!(stash.take(small.align_to(64).unwrap()), None);
    assert_eq!(stash.take(small), Some(block));
    assert_eq!(stash.take(small), None);
    // SAFETY: it has been taken back.
    assert!(unsafe { stash.keep(block.cast(), small) });
}
