//! Tables: named slots, a list of items, and an insertion-ordered hash part.
//!
//! Where a key lives depends only on what was done to its table:
//! - A key written as a name takes the next slot, and keeps it even while its value is nil.
//! - The keys from 1 to the span of the list are items, and the hash part never holds the next one.
//!   So a border is found among the items alone.
//! - Every other key is in the hash part.

mod cache;
mod class;
mod dependents;

mod inherited;
mod items;
mod layout;

mod read;
mod read_only;
mod recall;
mod write;

pub use class::{Classes, Event};

pub use inherited::InheritedCache;
pub use layout::Layouts;
pub use read::{Cursor, item_index};
pub use recall::EntryHints;
pub use write::Spelling;
