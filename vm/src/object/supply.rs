//! Where a VM's memory comes from: Rust's global allocator, or a function of a C host's.

use std::alloc::Layout;
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{self, NonNull};

use allocator_api2::alloc::{AllocError, Allocator, Global};

/// Hosts put a word of their own before each block, so no more alignment than this is relied on.
const HOST_ALIGNMENT: usize = 8;

/// Lua's `lua_Alloc`: it takes the host's data, a block or null, and the old and new sizes.
pub type Reallocate = unsafe extern "C" fn(*mut c_void, *mut c_void, usize, usize) -> *mut c_void;

#[derive(Clone, Copy)]
pub struct Source(Reallocate, *mut c_void, Option<NonNull<Cell<usize>>>);

/// Working memory up to this size is not asked of a source beforehand.
const UNASKED_BYTES: usize = 64 << 10;

impl Source {
    /// # Safety
    /// `function` keeps the contract of `lua_Alloc` for `data`, also for the blocks that a VM has
    /// when it is given this source.
    pub unsafe fn new(function: Reallocate, data: *mut c_void) -> Source {
        Source(function, data, None)
    }

    /// For a source that also gets what Rust code allocates. That code cannot be refused, so the
    /// system steps in, and `debt` counts those bytes.
    ///
    /// # Safety
    /// `debt` outlives every VM that is given the result.
    pub unsafe fn with_debt(self, debt: &Cell<usize>) -> Source {
        Source(self.0, self.1, Some(debt.into()))
    }

    pub fn parts(self) -> (Reallocate, *mut c_void) {
        (self.0, self.1)
    }

    /// # Safety
    /// `block` is null, or has `old` bytes from this source.
    unsafe fn resize(self, block: *mut u8, old: usize, new: usize) -> Option<NonNull<u8>> {
        // SAFETY: the promises of the caller and of `new`.
        NonNull::new(unsafe { (self.0)(self.1, block.cast(), old, new) }.cast())
    }
}

pub struct Supply {
    pub source: Cell<Option<Source>>,
    /// It has had a source from the start, so each block that needs more alignment than a host
    /// gives has been padded. The byte before such a block says by how much.
    pads: bool,
    /// The size that the source last had room for when it was asked.
    covered: Cell<usize>,
}

impl Supply {
    pub fn new(source: Option<Source>) -> Supply {
        Supply {
            source: Cell::new(source),
            pads: source.is_some(),
            covered: Cell::new(0),
        }
    }

    /// Whether the source has room for its debt, and for `bytes` that Rust code is about to allocate.
    /// So a host that refuses memory bounds what does not pass through here too.
    #[inline]
    pub fn could_cover(&self, bytes: usize) -> bool {
        let Some(source @ Source(.., Some(debt))) = self.source.get() else {
            return true;
        };
        // SAFETY: the promise of `with_debt`, and the block is new and has that size.
        unsafe {
            let debt = debt.as_ref().get();
            let size = bytes.saturating_add(debt);
            // Asking costs an allocator that never frees, so one answer holds up to twice its size.
            if size <= UNASKED_BYTES || (debt <= UNASKED_BYTES && size / 2 <= self.covered.get()) {
                return true;
            }
            let block = source.resize(ptr::null_mut(), 0, size);
            block.inspect(|block| _ = source.resize(block.as_ptr(), size, 0));
            self.covered.set(block.map_or(0, |_| size));
            block.is_some()
        }
    }

    fn padding(&self, layout: Layout) -> usize {
        if self.pads && layout.align() > HOST_ALIGNMENT {
            layout.align()
        } else {
            0
        }
    }

    #[inline(always)]
    fn source_for(&self, layout: Layout) -> Option<Source> {
        self.source.get().filter(|_| layout.size() > 0)
    }

    #[inline]
    pub fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        match self.source_for(layout) {
            Some(source) => self.allocate_from(source, layout),
            None => Global.allocate(layout),
        }
    }

    #[inline(never)]
    fn allocate_from(&self, source: Source, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let padding = self.padding(layout);
        u8::try_from(padding).map_err(|_| AllocError)?;
        // SAFETY: the block is new, and the offset is at least 1 and at most the padding.
        unsafe {
            let start = source.resize(ptr::null_mut(), 0, layout.size() + padding);
            let mut block = start.ok_or(AllocError)?;
            if padding > 0 {
                let offset = padding - block.addr().get() % padding;
                block = block.add(offset);
                block.sub(1).write(offset as u8);
            }
            Ok(NonNull::slice_from_raw_parts(block, layout.size()))
        }
    }

    /// # Safety
    /// The block came from this supply with this layout, and is not used again.
    #[inline]
    pub unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise, and `allocate_from` stored the offset of a padded block.
        unsafe {
            let Some(source) = self.source_for(layout) else {
                return Global.deallocate(block, layout);
            };
            let padding = self.padding(layout);
            let offset = if padding > 0 { block.sub(1).read() } else { 0 };
            let start = block.sub(offset.into()).as_ptr();
            source.resize(start, layout.size() + padding, 0);
        }
    }

    /// # Safety
    /// The block came from this supply with the layout `old`.
    #[inline]
    pub unsafe fn resize(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        let is_plain = |layout: Layout| layout.size() > 0 && self.padding(layout) == 0;
        // SAFETY: the caller's promise. A copy takes only what both blocks hold.
        unsafe {
            match self.source.get() {
                None if new.size() >= old.size() => Global.grow(block, old, new),
                None => Global.shrink(block, old, new),
                Some(source) if is_plain(old) && is_plain(new) => source
                    .resize(block.as_ptr(), old.size(), new.size())
                    .map(|block| NonNull::slice_from_raw_parts(block, new.size()))
                    .ok_or(AllocError),
                Some(_) => {
                    let copy = self.allocate(new)?;
                    block.copy_to_nonoverlapping(copy.cast(), old.size().min(new.size()));
                    self.deallocate(block, old);
                    Ok(copy)
                }
            }
        }
    }
}
