//! How much of the thread's own stack is left, for code that recurses on it.
//!
//! The crates that tell this also switch stacks, for which they need a C toolchain for the target.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ops::Range;

thread_local! {
    static BOUNDS: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
    static ASSUMED: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// An address within the caller's frame.
#[inline(always)]
pub fn position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

/// The bytes below the caller's frame. `None` if the system does not tell, or on a stack of the
/// host's making, such as a fiber's.
#[inline]
pub fn left() -> Option<usize> {
    let (low, high) = BOUNDS.get().unwrap_or_else(remember_bounds);
    let here = position();
    (low..high).contains(&here).then(|| here - low)
}

/// Like [`left`], or else what [`assuming`] has been told of this stack.
pub fn left_or_assumed() -> Option<usize> {
    let ((low, high), here) = (ASSUMED.get(), position());
    left().or_else(|| (low..high).contains(&here).then(|| here - low))
}

/// Has `work` run as if `bytes` were left, should the system not tell.
pub fn assuming<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    // Out of line, since a fiber may be on another thread after the work.
    #[inline(never)]
    fn assume(bounds: (usize, usize)) -> (usize, usize) {
        ASSUMED.replace(bounds)
    }
    let here = position();
    let outer = assume((here.saturating_sub(bytes), here));
    let result = work();
    // Other fibers may have had their turn, so only bounds around this frame are known to hold still.
    assume(
        Some(outer)
            .filter(|it| (it.0..it.1).contains(&here))
            .unwrap_or_default(),
    );
    result
}

/// False if `address` is known to be on another stack than the caller's frame.
pub fn may_hold(address: usize) -> bool {
    let (low, high) = BOUNDS.get().unwrap_or_else(remember_bounds);
    (low..high).contains(&address) == (low..high).contains(&position())
}

#[cold]
fn remember_bounds() -> (usize, usize) {
    let Range { start, end } = bounds().unwrap_or_default();
    BOUNDS.set(Some((start, end)));
    (start, end)
}

#[cfg(any(target_os = "linux", target_os = "android"))]
fn bounds() -> Option<Range<usize>> {
    let mut attributes = std::mem::MaybeUninit::uninit();
    let (mut low, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only once the first call has filled them in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    let high = low.addr() + size;
    // Of the main thread's stack, musl reports only what has been touched.
    #[cfg(target_env = "musl")]
    // SAFETY: these calls have no preconditions, and any bits are a valid `rlimit`.
    unsafe {
        let mut limit: libc::rlimit = std::mem::zeroed();
        if libc::gettid() == libc::getpid() && libc::getrlimit(libc::RLIMIT_STACK, &mut limit) == 0
        {
            size = size.max(limit.rlim_cur.min(1 << 30) as usize / 4 * 3);
        }
    }
    Some(high.saturating_sub(size)..high)
}

#[cfg(target_vendor = "apple")]
fn bounds() -> Option<Range<usize>> {
    // SAFETY: the current thread is a live one.
    let (high, size) = unsafe {
        let thread = libc::pthread_self();
        let high = libc::pthread_get_stackaddr_np(thread).addr();
        (high, libc::pthread_get_stacksize_np(thread))
    };
    Some(high - size..high)
}

#[cfg(windows)]
fn bounds() -> Option<Range<usize>> {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetCurrentThreadStackLimits(low: *mut usize, high: *mut usize);
    }
    /// The guard pages, and what Rust's runtime keeps for reporting an overflow.
    const UNUSABLE: usize = 40 << 10;
    let (mut low, mut high) = (0, 0);
    // SAFETY: both pointers are valid for writing.
    unsafe { GetCurrentThreadStackLimits(&mut low, &mut high) };
    Some(low + UNUSABLE..high)
}

#[cfg(target_family = "wasm")]
fn bounds() -> Option<Range<usize>> {
    unsafe extern "C" {
        static __stack_low: u8;
        static __stack_high: u8;
    }
    Some((&raw const __stack_low).addr()..(&raw const __stack_high).addr())
}

#[cfg(not(any(
    target_os = "linux",
    target_os = "android",
    target_vendor = "apple",
    windows,
    target_family = "wasm"
)))]
fn bounds() -> Option<Range<usize>> {
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_small_thread_knows_its_size() {
        let thread = std::thread::Builder::new().stack_size(256 << 10);
        let left = thread.spawn(super::left).unwrap().join().unwrap();
        assert!((128 << 10..320 << 10).contains(&left.unwrap()), "{left:?}");
    }
}
