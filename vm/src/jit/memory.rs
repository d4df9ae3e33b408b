//! Executable memory. No page is ever writable and executable at once.
#![allow(unsafe_code)]

use std::rc::{Rc, Weak};

use region::{Allocation, Protection};

use crate::object::Handler;

/// Small units share a block, which spares the processor's caches.
const BLOCK_BYTES: usize = 64 << 10;
const ALIGNMENT: usize = 64;

#[derive(Default)]
pub struct Pool {
    /// The last one has room from `used` on.
    blocks: Vec<(Weak<Allocation>, usize)>,
    used: usize,
    /// Those of the blocks that were in use at the last look.
    pub bytes: usize,
}

pub struct Executable {
    block: Rc<Allocation>,
    offset: usize,
}

impl Pool {
    /// The code has to be the compiler's, and no machine code of this pool may be running. `None` if the
    /// system refuses, and then none may ever run again.
    pub fn add(&mut self, code: &[u8]) -> Option<Executable> {
        let open = self
            .blocks
            .last()
            .filter(|it| self.used + code.len() <= it.1);
        let block = match open.and_then(|it| it.0.upgrade()) {
            Some(block) => block,
            None => {
                let block =
                    Rc::new(region::alloc(code.len().max(BLOCK_BYTES), Protection::READ).ok()?);
                self.blocks.push((Rc::downgrade(&block), block.len()));
                self.used = 0;
                self.recount();
                block
            }
        };
        let executable = Executable {
            block,
            offset: self.used,
        };
        self.used += code.len().next_multiple_of(ALIGNMENT);
        let start = executable.address(0).cast_mut();
        // SAFETY: the range is an unused part of the block. Its pages hold only code that is not running.
        unsafe {
            region::protect(start, code.len(), Protection::READ_WRITE).ok()?;
            start.copy_from_nonoverlapping(code.as_ptr(), code.len());
            region::protect(start, code.len(), Protection::READ_EXECUTE).ok()?;
            #[cfg(target_arch = "aarch64")]
            __clear_cache(start, start.add(code.len()));
        }
        Some(executable)
    }

    pub fn recount(&mut self) {
        // An earlier block must not become the last.
        let mut left = self.blocks.len();
        self.blocks.retain(|it| {
            left -= 1;
            left == 0 || it.0.strong_count() > 0
        });
        self.bytes = self.blocks.iter().map(|it| it.1).sum();
    }
}

impl Executable {
    pub fn address(&self, offset: u32) -> *const u8 {
        self.block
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
