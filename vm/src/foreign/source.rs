//! A host's allocator, for what a client allocates beside the heap.

use std::alloc::Layout;
use std::ptr::NonNull;

use crate::object::{Source, Supply};

impl Source {
    pub fn allocate(self, layout: Layout) -> Option<NonNull<u8>> {
        let block = Supply::new(Some(self)).allocate(layout);
        block.ok().map(NonNull::cast)
    }

    /// # Safety
    /// The block came from [`Source::allocate`] with this layout, and is not used again.
    pub unsafe fn deallocate(self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise, and all supplies with a source lay blocks out alike.
        unsafe { Supply::new(Some(self)).deallocate(block, layout) }
    }

    /// # Safety
    /// The block came from [`Source::allocate`] with the layout `old`.
    pub unsafe fn reallocate(
        self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: as in `deallocate`.
        let resized = unsafe { Supply::new(Some(self)).resize(block, old, new) };
        resized.ok().map(NonNull::cast)
    }
}
