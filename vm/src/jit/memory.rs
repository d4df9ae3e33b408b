//! Executable memory. A page is written once, and only then made executable.
#![allow(unsafe_code)]

use region::{Allocation, Protection};

use crate::object::Handler;

/// Units start at different offsets in their pages, or they would all compete for the same cache sets.
const OFFSET_STEP: usize = 9 * 64;

pub struct Executable {
    pages: Allocation,
    offset: usize,
}

impl Executable {
    /// `None` if the system refuses. The code has to be the compiler's.
    pub fn new(code: &[u8], number: u32) -> Option<Executable> {
        let spare = code.len().next_multiple_of(region::page::size()) - code.len();
        let offset = (number as usize).wrapping_mul(OFFSET_STEP) % (spare / 64 * 64 + 64);
        let mut pages = region::alloc(offset + code.len(), Protection::READ_WRITE).ok()?;
        // SAFETY: the pages are new, writable and long enough, and nothing else refers to them.
        unsafe {
            let start = pages.as_mut_ptr::<u8>().add(offset);
            start.copy_from_nonoverlapping(code.as_ptr(), code.len());
            region::protect(pages.as_ptr::<u8>(), pages.len(), Protection::READ_EXECUTE).ok()?;
            #[cfg(target_arch = "aarch64")]
            __clear_cache(start, start.add(code.len()));
        }
        Some(Executable { pages, offset })
    }

    pub fn bytes(&self) -> usize {
        self.pages.len()
    }

    pub fn address(&self, offset: u32) -> *const u8 {
        self.pages
            .as_ptr::<u8>()
            .wrapping_add(self.offset + offset as usize)
    }

    /// The region that starts at an offset. It may be called only while this exists.
    pub fn handler(&self, offset: u32) -> Handler {
        // SAFETY: the compiler gives a region the convention of a handler, which is unsafe to call.
        unsafe { std::mem::transmute::<*const u8, Handler>(self.address(offset)) }
    }
}

#[cfg(target_arch = "aarch64")]
unsafe extern "C" {
    fn __clear_cache(start: *mut u8, end: *mut u8);
}
