//! Where machine code finds the fields of objects. What our own declarations fix is asserted, and what
//! a library's types leave to Rust's compiler is measured.

use std::cell::RefCell;
use std::mem::{offset_of, transmute_copy};

use perilune_native::{ArrayOffsets, HashOffsets, ThreadOffsets, layout};

use super::{
    Allocator, Array, Closure, Code, Frame, FrameKind, HashPart, Header, HeapVec, Kind,
    NativeClosure, Place, Storage, Str, Table, Thread, Transform, Upvalue, Wanted, hash_part,
    table,
};

macro_rules! assert_offsets {
    ($($type:ty { $($field:ident: $offset:expr),* })*) => {
        const _: () = {$($(assert!(offset_of!($type, $field) == $offset as usize);)*)*};
    };
}

assert_offsets! {
    Header { kind: 0, mark: layout::MARK }
    Code { handler: 0 }
    super::pages::FreeCell { next: layout::NEXT_FREE }
    Frame {
        ip: layout::frame::IP, base: layout::frame::BASE, callee: layout::frame::CALLEE,
        wanted: layout::frame::WANTED, kind: layout::frame::KIND, extra: layout::frame::EXTRA
    }
    Table {
        slot_capacity: layout::table::SLOT_CAPACITY, status: layout::table::STATUS, layout: layout::table::LAYOUT,
        class: layout::table::CLASS, slots: layout::table::SLOTS, items: layout::table::ITEMS,
        item_count: layout::table::ITEM_COUNT, border: layout::table::BORDER, hash: layout::table::HASH
    }
    hash_part::Entry { key: 0, value: layout::VALUE_BYTES }
    Closure { entry: layout::closure::ENTRY }
    Upvalue { location: layout::closure::LOCATION }
    NativeClosure { is_getter: layout::closure::IS_GETTER }
    Str { hint: layout::string::HINT, length: layout::string::LENGTH }
    super::string::Long { start: 0 }
}

const _: () = {
    use layout::{closure, frame, string, table as known};
    assert!(
        size_of::<Place>() == layout::VALUE_BYTES as usize
            && size_of::<Code>() == layout::CELL_BYTES as usize
    );
    assert!(
        size_of::<Frame>() == frame::BYTES as usize
            && FrameKind::TailScript as u8 == frame::TAIL_SCRIPT
    );
    assert!(Wanted::ALL.0 == frame::WANTS_ALL && Wanted::FINISH.0 == frame::WANTS_FINISH);
    assert!(Wanted::IN_REGISTER == frame::WANTS_REGISTER);
    assert!(size_of::<Table>() == known::BYTES as usize && Kind::Table as u8 == known::KIND);
    assert!(table::HAS_EXTENT == known::HAS_EXTENT && table::INSTANCE == known::INSTANCE);
    assert!(table::READ_ONLY == known::READ_ONLY && table::OWN_CLASS == known::OWN_CLASS);
    assert!(size_of::<hash_part::Entry>() == known::ENTRY_BYTES as usize);
    assert!(size_of::<Closure>() == closure::UPVALUES as usize);
    assert!(size_of::<Str>() == string::BYTES as usize && Str::MAX_SHORT == string::MAX_SHORT);
    assert!(size_of::<Transform>() == layout::TRANSFORM_LANES as usize);
};

/// Where a [`HeapVec`] has the address of its elements, and their count.
pub struct Vector {
    pub start: i32,
    length: i32,
}

fn distance<T, F>(outer: &T, field: *const F) -> i32 {
    (field.addr() - std::ptr::from_ref(outer).addr()) as i32
}

impl Vector {
    pub fn measure(allocator: &Allocator) -> Vector {
        const WORDS: usize = size_of::<HeapVec<u8>>() / size_of::<usize>();
        // Elements without a size take no memory, so this cannot fail. Their address is their alignment.
        let mut sample: HeapVec<[u64; 0]> = HeapVec::new_in(allocator.clone());
        sample.resize(3, []);
        // SAFETY: a vector is a pointer, two counts and an allocator that is a pointer, with no padding.
        let words: [usize; WORDS] = unsafe { transmute_copy(&sample) };
        let find = |word: usize| {
            let mut positions = (0..WORDS).filter(|&position| words[position] == word);
            match (positions.next(), positions.next()) {
                (Some(position), None) => (position * size_of::<usize>()) as i32,
                _ => unreachable!("a vector has its address and its length once"),
            }
        };
        Vector {
            start: find(sample.as_ptr().addr()),
            length: find(sample.len()),
        }
    }

    pub fn in_thread(&self, thread: &Thread) -> ThreadOffsets {
        let stack = &thread.stack;
        ThreadOffsets {
            values: distance(thread, &stack.values),
            values_end: distance(thread, &stack.values_end),
            frames_end: distance(thread, &stack.frames_end),
            top: distance(thread, &stack.top),
            open_upvalue: distance(thread, &stack.open),
            closables: distance(thread, stack.closing.as_ptr()) + self.length,
        }
    }

    pub fn in_hash_part(&self, allocator: &Allocator) -> HashOffsets {
        let sample = RefCell::new(HashPart::new(allocator));
        let entries = distance(&sample, &sample.borrow().entries);
        HashOffsets {
            entries: entries + self.start,
            length: entries + self.length,
            first_live: distance(&sample, &sample.borrow().first_live),
            row_offset: distance(&sample, &sample.borrow().offset),
            is_descending: distance(&sample, &sample.borrow().is_descending),
            condemned: hash_part::CONDEMNED,
        }
    }

    pub fn in_array(&self, allocator: &Allocator) -> ArrayOffsets {
        const { assert!(size_of::<RefCell<Storage>>() == size_of::<Storage>() + size_of::<isize>()) };
        let (sample, cell) = (
            RefCell::new(Storage::Ints(HeapVec::new_in(allocator.clone()))),
            offset_of!(Array, storage) as i32,
        );
        let storage = distance(&sample, sample.as_ptr());
        ArrayOffsets {
            kind: offset_of!(Array, element.ty.kind) as i32,
            length: offset_of!(Array, length) as i32,
            borrows: cell
                + if storage == 0 {
                    size_of::<Storage>() as i32
                } else {
                    0
                },
            variant: cell + storage,
            elements: cell + storage + size_of::<usize>() as i32 + self.start,
        }
    }
}

impl Storage {
    /// The byte that tells its variants apart.
    pub fn variant(&self) -> u8 {
        // SAFETY: an enum that is `repr(u8)` starts with that byte.
        unsafe { std::ptr::from_ref(self).cast::<u8>().read() }
    }
}
