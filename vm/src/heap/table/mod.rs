//! Tables: named slots, a list of items, and an insertion-ordered hash part.
//!
//! Where a key lives depends only on what was done to its table:
//! - A key written as a name takes the next slot, and keeps it even while its value is nil.
//! - The keys 1 to `items().len()` are items, and the hash part never holds the next one. The last
//!   item is never nil, so that length is also a border.
//! - Every other key is in the hash part.

mod cache;
mod class;

mod inherited;
mod items;
mod layout;

mod read;
mod read_only;
mod recall;
mod write;

pub use class::{Classes, Event};

pub use inherited::{Inherited, InheritedCache};
pub use layout::Layouts;
pub use read::{Cursor, item_index};
pub use recall::EntryHints;
pub use write::Spelling;
