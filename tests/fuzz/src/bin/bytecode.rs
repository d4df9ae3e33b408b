//! Whatever the verifier accepts runs without a crash, within its limits, and sees only its own values.
//!
//! An input is the body of a compiled file. It needs no corpus to start from.
#![no_main]

#[path = "../mutants/mod.rs"]
mod mutants;

use std::cell::Cell;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use mutants::Mutants;
use perilune_bytecode::format::{HEADER_BYTES, seal};

thread_local! {
    static MUTANTS: Mutants = {
        let mutants = Mutants::new();
        assert!(mutants.seeds().all(|seed| mutants.run(&seed).is_some()));
        mutants
    };
    /// How many inputs there have been, and how many of them ran.
    static COUNTS: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
}

fuzz_target!(|body: &[u8]| {
    let has_run = MUTANTS.with(|mutants| mutants.run(&seal(body)).is_some());
    COUNTS.with(|counts| counts.update(|(all, run)| (all + 1, run + u64::from(has_run))));
    let (all, run) = COUNTS.get();
    if all % 10_000 == 0 {
        eprintln!("the verifier has accepted {run} of {all} inputs");
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    if random.u8(..10) == 0 {
        return fuzzer_mutate(data, size, max_size);
    }
    let file = MUTANTS.with(|mutants| mutants.mutate(&seal(&data[..size]), &mut random));
    let body = &file[HEADER_BYTES..file.len().min(HEADER_BYTES + max_size)];
    data[..body.len()].copy_from_slice(body);
    body.len()
});
