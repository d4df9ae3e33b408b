//! Memory outside the heap that several objects keep alive.

use std::cell::Cell;
use std::ptr::NonNull;

use super::{Allocator, HeapBox, OutOfMemory};

/// Bytes that count against the limit until all clones are dropped. Unlike that of an `Rc`, its count
/// is where a snapshot covers it.
pub struct Charge(NonNull<Counted>);

struct Counted {
    allocator: Allocator,
    bytes: usize,
    clones: Cell<usize>,
}

impl Charge {
    pub fn new(allocator: &Allocator, bytes: usize) -> Result<Charge, OutOfMemory> {
        allocator.charge(bytes)?;
        let counted = Counted {
            allocator: allocator.clone(),
            bytes,
            clones: Cell::new(1),
        };
        let counted = NonNull::from(HeapBox::leak(allocator.boxed(counted)));
        allocator.bills().add(counted.addr().get(), bytes);
        Ok(Charge(counted))
    }

    fn counted(&self) -> &Counted {
        // SAFETY: it lasts as long as any clone.
        unsafe { self.0.as_ref() }
    }
}

impl Clone for Charge {
    fn clone(&self) -> Charge {
        self.counted().clones.update(|clones| clones + 1);
        Charge(self.0)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let Counted {
            allocator,
            bytes,
            clones,
        } = self.counted();
        if clones.replace(clones.get() - 1) == 1 {
            allocator.refund(*bytes);
            allocator.bills().remove(self.0.addr().get());
            // SAFETY: `new` leaked this box, and no other clone is left.
            drop(unsafe { HeapBox::from_raw_in(self.0.as_ptr(), allocator.uncounted()) });
        }
    }
}
