//! Compiles hot bytecode to machine code: a pure function from a [`Request`] to a [`Unit`].
//! Internal: use the `perilune` crate. `spec/native.md` describes the design.
#![forbid(unsafe_code)]

mod allocate;
mod build;
mod emit;
mod flow;
mod ir;
mod kinds;
pub mod layout;
mod listing;
mod optimise;
mod request;
mod runtime;
mod target;
mod unit;
mod variables;

pub use flow::MAX_REGISTERS;
pub use kinds::{Kind, Kinds};
pub use request::*;
pub use runtime::*;
pub use target::{Registers, Target};
pub use unit::*;

use build::Batch;
use emit::Emitter;
use target::{Arm64, Assembler, X64};

pub fn compile(request: &Request) -> Unit {
    match request.target {
        Target::X64 => compile_for::<X64>(request),
        Target::Arm64 => compile_for::<Arm64>(request),
    }
}

fn compile_for<A: Assembler>(request: &Request) -> Unit {
    let (mut batch, mut emitter) = (Batch::new(request), Emitter::<A>::new(request));
    let mut listing = String::new();
    while let Some((entry, mut graph)) = batch.next_region() {
        optimise::optimise(&mut graph);
        if request.wants_listing {
            listing::write(&mut listing, request, entry, &graph);
        }
        if let Some(allocation) = allocate::allocate(&graph, &A::REGISTERS) {
            emitter.region(entry, graph, allocation);
        }
    }
    Unit {
        listing,
        assumed: batch.assumed.into_iter().collect(),
        inlined: batch.inlined.into_iter().collect(),
        ..emitter.finish()
    }
}
