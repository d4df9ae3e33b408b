//! Asking the processor for memory ahead of its use.

/// Starts to bring in the cache line of any address, on the targets that can.
#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: these instructions are hints, which never fault and change nothing.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address));
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
    _ = address;
}
