//! Where the C libraries of Unix and Windows differ: errors, streams, exit statuses and linking.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;
