//! The state of a VM as portable bytes: images, checksums, and where two states differ.
//!
//! One walk writes all three. It numbers objects as it meets them, breadth first, so the bytes depend
//! on no address. `spec/images.md` describes the format.

mod catalog;
mod compare;
mod labels;
mod load;
mod naming;
mod save;
mod wire;

pub use catalog::{Catalog, Group, Reach};
pub use compare::{Difference, first_difference};
pub use wire::seal;
