//! Gives a host's allocator all that Rust code allocates for its state, beside the heap.
//!
//! The compiler, the libraries and the crates under them use Rust's global allocator, so this is that
//! allocator. While an API function works for a state, that state's [`Payer`] is the current one of
//! the system thread. C code always runs with none, so it may change fibers or threads.
//!
//! A block may be freed while another payer is current, or none, so a word after it names its own.
//! Coming after, that word leaves the blocks of `malloc` as C's `free` expects them.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::{self, NonNull};

use perilune_vm::foreign::Source;

thread_local! {
    static CURRENT: Cell<Option<Payer>> = const { Cell::new(None) };
}

struct Books {
    source: Cell<Source>,
    /// One for each block that is in use, and one for the state.
    holders: Cell<usize>,
    /// The bytes in use that the host has refused.
    debt: Cell<usize>,
}

/// A host's allocator. It stays alive for as long as its state or any of its blocks does.
#[derive(Clone, Copy)]
pub struct Payer(NonNull<Books>);

impl Payer {
    /// The caller holds it for the state.
    pub fn new(source: Source) -> Option<Payer> {
        let books = source.allocate(Layout::new::<Books>())?.cast();
        let (holders, debt) = (Cell::new(1), Cell::new(0));
        let source = Cell::new(source);
        // SAFETY: the block is new, and has that layout.
        unsafe {
            books.write(Books {
                source,
                holders,
                debt,
            })
        };
        Some(Payer(books))
    }

    fn books(&self) -> &Books {
        // SAFETY: only holders have a payer, and the C contract has one of them use it at a time.
        unsafe { self.0.as_ref() }
    }

    pub fn set_source(self, source: Source) {
        self.books().source.set(source);
    }

    /// The source for the heap of its state.
    pub fn heap_source(self) -> Source {
        // SAFETY: the state holds the books until it has been freed.
        unsafe { self.books().source.get().with_debt(&self.books().debt) }
    }

    /// # Safety
    /// The caller is a holder, and is one no more.
    pub unsafe fn release(self) {
        let holders = &self.books().holders;
        holders.update(|count| count - 1);
        if holders.get() == 0 {
            let source = self.books().source.get();
            // SAFETY: `new` made the block, and nobody holds it.
            unpaid(|| unsafe { source.deallocate(self.0.cast(), Layout::new::<Books>()) });
        }
    }
}

/// Gives the one that was current. Out of line, since a fiber may change system threads between calls.
#[inline(never)]
pub fn make_current(payer: Option<Payer>) -> Option<Payer> {
    CURRENT.replace(payer)
}

/// Whether a host's allocator serves Rust code now.
#[cfg(feature = "compiler")]
pub fn has_payer() -> bool {
    CURRENT.get().is_some()
}

/// Has `work` run with `payer` as the current one. It does not unwind or jump out.
#[inline(always)]
pub fn with_payer<T>(payer: Option<Payer>, work: impl FnOnce() -> T) -> T {
    let outer = make_current(payer);
    let result = work();
    make_current(outer);
    result
}

/// For a host's allocator, which may itself be written in Rust.
#[inline(always)]
fn unpaid<T>(work: impl FnOnce() -> T) -> T {
    let outer = CURRENT.take();
    let result = work();
    CURRENT.set(outer);
    result
}

/// Where a block came from: the address of a payer's books, or null for the system. Its lowest bit
/// says that the payer's host refused, and the system stepped in.
#[derive(Clone, Copy)]
struct Label(*mut Books);

impl Label {
    fn payer(self) -> Option<Payer> {
        NonNull::new(self.0.map_addr(|address| address & !1)).map(Payer)
    }

    fn is_owed(self) -> bool {
        self.0.addr() & 1 != 0
    }

    /// The place of the label after a block of `size` bytes. It need not be aligned.
    fn after(block: *mut u8, size: usize) -> *mut Label {
        block.wrapping_add(size).cast()
    }
}

fn labelled(layout: Layout, size: usize) -> Option<Layout> {
    Layout::from_size_align(size + size_of::<Label>(), layout.align()).ok()
}

/// Most Rust code cannot survive a refusal, so the system has the last word.
#[inline(never)]
fn allocate_for(payer: Payer, whole: Layout) -> (*mut u8, Label) {
    let books = payer.books();
    let (block, is_owed) = match unpaid(|| books.source.get().allocate(whole)) {
        Some(block) => (block.as_ptr(), false),
        // SAFETY: the layout has the size of a label at least.
        None => (unsafe { System.alloc(whole) }, true),
    };
    if !block.is_null() {
        books.holders.update(|count| count + 1);
        books
            .debt
            .update(|debt| debt + whole.size() * usize::from(is_owed));
    }
    let address = payer.0.as_ptr().map_addr(|it| it | usize::from(is_owed));
    (block, Label(address))
}

struct Router;

#[cfg_attr(not(feature = "keep-global-allocator"), global_allocator)]
#[cfg_attr(feature = "keep-global-allocator", expect(dead_code))]
static ROUTER: Router = Router;

// SAFETY: each block is one from the system or from a source, longer by its label, and goes back to
// where that says with the same layout.
unsafe impl GlobalAlloc for Router {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(whole) = labelled(layout, layout.size()) else {
            return ptr::null_mut();
        };
        // SAFETY: the layout is not empty, and has room for the label.
        unsafe {
            let (block, label) = match CURRENT.get() {
                None => (System.alloc(whole), Label(ptr::null_mut())),
                Some(payer) => allocate_for(payer, whole),
            };
            if !block.is_null() {
                Label::after(block, layout.size()).write_unaligned(label);
            }
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: `alloc` has made the block with this layout, which makes it a holder of its payer.
        unsafe {
            let whole = labelled(layout, layout.size()).unwrap_unchecked();
            let label = Label::after(block, layout.size()).read_unaligned();
            let Some(payer) = label.payer() else {
                return System.dealloc(block, whole);
            };
            let books = payer.books();
            if label.is_owed() {
                books.debt.update(|debt| debt - whole.size());
                System.dealloc(block, whole);
            } else {
                let block = NonNull::new_unchecked(block);
                unpaid(|| books.source.get().deallocate(block, whole));
            }
            payer.release();
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Some(new) = labelled(layout, size) else {
            return ptr::null_mut();
        };
        // SAFETY: as in `dealloc`. A copy takes only what both blocks hold.
        unsafe {
            let old = labelled(layout, layout.size()).unwrap_unchecked();
            let label = Label::after(block, layout.size()).read_unaligned();
            let resized = match label.payer() {
                None if CURRENT.get().is_none() => {
                    NonNull::new(System.realloc(block, old, new.size()))
                }
                Some(payer) if !label.is_owed() => {
                    let (source, block) =
                        (payer.books().source.get(), NonNull::new_unchecked(block));
                    unpaid(|| source.reallocate(block, old, new))
                }
                _ => None,
            };
            if let Some(resized) = resized {
                Label::after(resized.as_ptr(), size).write_unaligned(label);
                return resized.as_ptr();
            }
            let copy = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !copy.is_null() {
                copy.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            copy
        }
    }
}
