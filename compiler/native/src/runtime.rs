//! What machine code knows of the VM that it runs in: offsets that only Rust's compiler knows, and
//! functions to call.

use crate::Kind;

/// How many values a helper can take from the VM's list of arguments.
pub const MAX_ARGUMENTS: usize = 16;

#[derive(Clone)]
pub struct Runtime {
    pub state: StateOffsets,
    pub thread: ThreadOffsets,
    pub class: ClassOffsets,
    pub hash: HashOffsets,
    pub array: ArrayOffsets,
    pub helpers: Helpers,
    pub site_bytes: u32,
    /// Where a form has the handler for this VM's way of dispatching.
    pub form_handler: i32,
    /// The natives that `pairs` and `ipairs` give.
    pub next: u64,
    pub ipairs_step: u64,
    /// The strings that `type` gives, by kind.
    pub type_names: [u64; Kind::ALL.len()],
}

#[derive(Clone)]
pub struct StateOffsets {
    pub thread: i32,
    /// One for each multiple of 16 bytes.
    pub free_lists: i32,
    pub birth_mark: i32,
    /// The bits of a mark that call for the collector's barrier, and for that of a census.
    pub barrier_mark: i32,
    pub watch: i32,
    /// Two words: the count of tables ever made, and their bytes.
    pub tables_made: [i32; 2],
    pub owed: i32,
    /// The address of the first class.
    pub classes: i32,
    /// The class that all values of a kind share, by kind.
    pub type_classes: [i32; Kind::ALL.len()],
    pub characters: i32,
    pub arguments: i32,
}

#[derive(Clone)]
pub struct ThreadOffsets {
    pub values: i32,
    pub values_end: i32,
    pub frames_end: i32,
    pub top: i32,
    pub open_upvalue: i32,
    pub closables: i32,
}

#[derive(Clone)]
pub struct ClassOffsets {
    pub bytes: i64,
    pub stamp: i32,
    pub absent: i32,
    /// Two pointers, either of which may be null.
    pub metatable: i32,
    pub declaration: i32,

    pub of_userdata: i32,
}

#[derive(Clone)]
pub struct HashOffsets {
    pub entries: i32,
    pub length: i32,
    pub first_live: i32,
    /// An integer key is expected at its value plus this, in 32 bits, and flipped first if that byte is 1.
    pub row_offset: i32,
    pub is_descending: i32,
    /// From this value up, `first_live` says that some keys are dead.
    pub condemned: u32,
}

#[derive(Clone)]
pub struct ArrayOffsets {
    pub kind: i32,
    pub length: i32,
    pub borrows: i32,
    pub variant: i32,
    pub elements: i32,
}

/// The events of a metatable whose absence machine code tests, by their bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event {
    Index = 0,
    NewIndex = 1,
    Gc = 2,
    Len = 4,
    Eq = 5,
    Pairs = 28,
}

/// The address of a function that neither collects, runs a script nor unwinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Helper {
    pub name: &'static str,
    pub address: u64,
}

/// A value is passed and returned as its two halves. A helper that declines has changed nothing: it
/// gives 0 for false, or the tag that no value has.
#[derive(Clone)]
pub struct Helpers {
    /// `(state, object, key) -> value`. It owes steps only for a string.
    pub get: Helper,
    /// `(state, table, key) -> value`, with no regard to the metatable.
    pub get_raw: Helper,
    /// `(state, object, name) -> value`. It may owe steps, as may all that store or make strings.
    pub get_name: Helper,
    /// `(state, table, key, value) -> done`
    pub set: Helper,
    /// `(state, array, key, value) -> done`
    pub set_element: Helper,
    /// `(state, table, name, value) -> done`
    pub set_name: Helper,
    /// `(state, table, cursor) -> cursor`, with the key and value in the arguments; 0 at the end.
    pub advance: Helper,
    /// `(state, lhs, rhs, operator) -> value`, for the next two.
    pub arithmetic: Helper,
    pub compare: Helper,
    /// `(state, count) -> string`
    pub concat: Helper,
    /// `(state, table, offset, count) -> done`
    pub init_list: Helper,
    /// `(state, child, parent, base) -> closure`
    pub new_closure: Helper,
    /// `(state, from) -> done`
    pub close: Helper,
    /// `(state, value, record) -> truth`
    pub is_instance: Helper,
    /// `(state, value, record, type) -> value`, with the type's fields in its three lowest bytes.
    pub admit: Helper,
    /// `(state, x, y) -> float`
    pub modulo: Helper,
    pub power: Helper,
    /// `(saved registers)`, for a [`Service`].
    pub serve: u64,
    /// The handler that goes on after an exit.
    pub resume: u64,
}

/// What a rare path asks for, with every register saved. The low byte of the second scratch register
/// names it, and the first has its argument, and gets its result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Service {
    /// Starts the next slice of fuel, and says whether it could. The next byte says whether the
    /// region leaves tables unmade.
    Refuel,
    /// Refills the free list for so many bytes, and says whether it could.
    Refill,
    /// The barrier for an unmarked object. The next byte names the register of the container.
    StoreObject,
    /// The same for any value, whose tag is in the register that the byte after that names.
    StoreValue,
    /// Tells a census of a store to an address. The next byte names the register of the container.
    Watch,
    /// Gives the length of a table.
    Length,
    /// Writes the VM's state out. The higher bytes have the unit's number.
    Exit,
}

impl Service {
    pub const ALL: [Service; 7] = [
        Service::Refuel,
        Service::Refill,
        Service::StoreObject,
        Service::StoreValue,
        Service::Watch,
        Service::Length,
        Service::Exit,
    ];
}

/// The registers by their numbers. Any that the target lacks, or that machine code never uses, are
/// left unwritten.
#[repr(C)]
pub struct SavedRegisters {
    pub ints: [std::mem::MaybeUninit<u64>; 32],
    pub vectors: [std::mem::MaybeUninit<[u64; 2]>; 32],
}

impl SavedRegisters {
    /// The place among `ints` of the region's stack pointer.
    pub const STACK: usize = 31;
}
