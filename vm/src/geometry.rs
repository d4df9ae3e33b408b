//! Vectors, quaternions and matrices, with the same bits on every machine.
//!
//! glam gives the types, and what works lane by lane. Whatever combines lanes or takes a sine is
//! defined here, since glam's order of additions, its fused multiplies and its sines depend on the
//! target and on features that any crate in a game can turn on. `clippy.toml` lists what to avoid.
//! Nothing here has a precondition: a script may pass any lanes.

mod matrices;
mod quaternions;
mod vectors;

pub use matrices::*;
pub use quaternions::*;
pub use vectors::*;

/// The product of a transform and a column vector, or of two transforms.
pub trait Apply<V> {
    fn apply(self, operand: V) -> V;
}
