//! The linker: turns a stored function into the private form that one VM runs.
//!
//! Each stored instruction gets one fixed-size cell at the same position, so no map is needed
//! between the two. All start unspecialised. An instruction that runs twice is given a plan for the
//! values that it meets, and one whose guards keep failing is given a plan that needs none.

mod eager;
mod select;
mod select_calls;
mod select_tables;
