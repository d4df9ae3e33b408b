//! The sizes and alignments that the rest relies on, which hold for 32-bit and 64-bit pointers.

use super::{Code, NativeClosure, Place, Table, Transform, Userdata};

/// Whether values can follow a `T` in its cell.
const fn aligns_values<T>() -> bool {
    size_of::<T>().is_multiple_of(align_of::<Place>())
}

const _: () = {
    assert!(usize::BITS == 32 || usize::BITS == 64);
    // Registers and jumps are byte offsets, and a jump's cost in steps is a shift of its distance.
    assert!(size_of::<Place>() == 16 && align_of::<Place>() == 8);
    assert!(size_of::<Code>() == 32);
    assert!(aligns_values::<Table>());
    assert!(aligns_values::<NativeClosure>());
    assert!(aligns_values::<Userdata>());
    assert!(size_of::<Transform>() == 16);
};
