//! The small numbers by which an object names its layout and its metatable.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct LayoutId(pub u32);

impl LayoutId {
    pub const EMPTY: LayoutId = LayoutId(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct ClassId(pub u32);

impl ClassId {
    /// No metatable.
    pub const NONE: ClassId = ClassId(0);
    /// No metatable, and the table is read-only.
    pub const READ_ONLY: ClassId = ClassId(1);

    #[inline(always)]
    pub fn is_none(self) -> bool {
        self == ClassId::NONE
    }
}

impl ClassId {
    /// The identity of a table of this class with the empty layout. That lacks every name, so it
    /// stands in where a table's own identity proves nothing.
    #[inline(always)]
    pub fn bare_identity(self) -> u64 {
        u64::from(self.0) << 32
    }
}

/// Stands for a class, and for all that is inherited through it. A change gives the class another
/// stamp, and no stamp is ever used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Stamp(pub u64);

impl Stamp {
    pub const NONE: Stamp = Stamp(0);

    /// The lowest byte is always zero, and free for other uses.
    pub fn next(self) -> Stamp {
        Stamp(self.0 + 256)
    }
}
