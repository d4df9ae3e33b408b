//! The two ways to leave C code before it has returned, of which a build has one.

#[cfg(feature = "cxx")]
mod exceptions;
#[cfg(not(feature = "cxx"))]
mod jumps;

#[cfg(feature = "cxx")]
pub use exceptions::*;
#[cfg(not(feature = "cxx"))]
pub use jumps::*;
