//! Where the fields of the VM's objects are. The VM asserts each of these when it is compiled.

pub const VALUE_BYTES: i32 = 16;
pub const CELL_BYTES: i32 = 32;
/// Of any object.
pub const MARK: i32 = 1;
/// Of a free cell.
pub const NEXT_FREE: i32 = 8;

pub mod frame {
    pub const IP: i32 = 0;
    pub const BASE: i32 = 8;
    pub const CALLEE: i32 = 16;
    /// The start of a word that also has the kind, and `EXTRA`.
    pub const WANTED: i32 = 24;
    pub const KIND: i32 = 26;
    pub const EXTRA: i32 = 28;
    pub const BYTES: i32 = 32;
    pub const TAIL_SCRIPT: u8 = 1;
    pub const WANTS_ALL: u16 = 0xfff0;
    pub const WANTS_FINISH: u16 = 0xfff1;
    pub const WANTS_REGISTER: u16 = 0x8000;
}

pub mod table {
    pub const KIND: u8 = 3;
    pub const SLOT_CAPACITY: i32 = 2;
    pub const STATUS: i32 = 4;
    pub const LAYOUT: i32 = 8;
    pub const CLASS: i32 = 12;
    pub const SLOTS: i32 = 16;
    pub const ITEMS: i32 = 24;
    pub const ITEM_COUNT: i32 = 32;
    pub const BORDER: i32 = 36;
    pub const HASH: i32 = 40;
    pub const BYTES: i32 = 48;
    pub const HAS_EXTENT: u32 = 16;
    pub const INSTANCE: u32 = 32;
    pub const READ_ONLY: u32 = 64;
    pub const OWN_CLASS: u32 = !0 << 7;
    /// An entry of a hash part is its key and then its value.
    pub const ENTRY_BYTES: i32 = 32;
    /// The high half of a traversal's cursor, among the entries.
    pub const CURSOR_IN_ENTRIES: i64 = 2;
}

pub mod closure {

    pub const ENTRY: i32 = 16;
    pub const UPVALUES: i32 = 24;
    /// Of an upvalue.
    pub const LOCATION: i32 = 8;
    /// Of a native closure.
    pub const IS_GETTER: i32 = 8;
}

pub mod string {
    pub const HINT: i32 = 2;
    pub const LENGTH: i32 = 8;
    /// The bytes of a short string, or the address of a long one's.
    pub const BYTES: i32 = 16;
    pub const MAX_SHORT: usize = 40;
}

/// Of a quaternion or matrix.
pub const TRANSFORM_LANES: i32 = 16;
