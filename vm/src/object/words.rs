//! Reading a value of the host's as plain words, padding included.

use std::any::Any;
use std::mem::MaybeUninit;
use std::ops::Range;

/// No more of a value is read, since a large one is mostly plain data.
const MAX_WORDS: usize = 256;

/// Shows `look` each pair of adjacent words in `data`, and returns the addresses that it read.
/// No other thread may be using `data`.
pub(super) fn adjacent_words(data: &dyn Any, mut look: impl FnMut([usize; 2])) -> Range<usize> {
    let start = std::ptr::from_ref(data).cast::<MaybeUninit<usize>>();
    let count = (size_of_val(data) / size_of::<usize>()).min(MAX_WORDS);
    if count < 2 || align_of_val(data) < align_of::<usize>() {
        return 0..0;
    }
    let mut copy = [MaybeUninit::uninit(); MAX_WORDS];
    // SAFETY: `data` is aligned, has that many words, and is not being changed.
    unsafe { start.copy_to_nonoverlapping(copy.as_mut_ptr(), count) };
    for pair in freeze(&mut copy[..count]).windows(2) {
        look([pair[0], pair[1]]);
    }
    start.addr()..start.addr() + count * size_of::<usize>()
}

/// Gives the bytes that have no value whichever they happen to have in memory.
fn freeze(words: &mut [MaybeUninit<usize>]) -> &[usize] {
    let start = words.as_mut_ptr();
    cfg_select! {
        target_arch = "x86_64" => {
            // These instructions change nothing, but Valgrind takes them for a request, and this
            // one tells it that the bytes are defined.
            let request = [0x4d43_0002, start.addr(), size_of_val(words), 0, 0, 0];
            // SAFETY: the compiler has to assume that the block writes every word.
            unsafe {
                std::arch::asm!(
                    "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
                    in("rax") request.as_ptr(), inout("rdx") start => _, out("rdi") _,
                    options(nostack),
                );
            }
        }
        any(target_arch = "x86", target_arch = "aarch64", target_arch = "arm", target_arch = "riscv64") => {
            // SAFETY: the compiler has to assume that the block writes every word.
            unsafe { std::arch::asm!("/* {} */", in(reg) start, options(nostack, preserves_flags)) };
        }
        _ => {
            // Stable Rust has no assembly here. LLVM makes the same empty block of this.
            std::hint::black_box(start);
        }
    }
    // SAFETY: every word now counts as written.
    unsafe { std::slice::from_raw_parts(start.cast(), words.len()) }
}
