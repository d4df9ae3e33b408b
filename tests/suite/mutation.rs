//! The seeded short form of the fuzz target `bytecode`. `PERILUNE_MUTANTS=count` makes it longer.

#[path = "../fuzz/src/mutants/mod.rs"]
mod mutants;

use fastrand::Rng;
use mutants::Mutants;
use perilune::ErrorKind;

/// How many times a mutant that ran is edited further.
const GENERATIONS: u64 = 10;

#[test]
fn the_seeds_run_to_their_ends() {
    let mutants = Mutants::new();
    for seed in mutants.seeds() {
        if let Err(error) = mutants.run(&seed).unwrap() {
            // Some ways of running have a hook, or collect all the time.
            assert_eq!(error.kind(), ErrorKind::StepLimit, "{error:?}");
        }
    }
}

#[test]
fn whatever_the_verifier_accepts_runs_safely() {
    let count = std::env::var("PERILUNE_MUTANTS").map_or(3000, |count| count.parse().unwrap());
    let (mutants, mut accepted, mut finished) = (Mutants::new(), 0, 0);
    for family in 0..count / GENERATIONS {
        let (mut random, mut parent) = (Rng::with_seed(family), Vec::new());
        for _ in 0..GENERATIONS {
            let file = mutants.mutate(&parent, &mut random);
            let outcome = std::panic::catch_unwind(|| mutants.run(&file));
            let outcome = outcome.unwrap_or_else(|_| {
                let module = perilune_bytecode::format::decode(&file).unwrap();
                panic!(
                    "family {family}:\n{}",
                    perilune_bytecode::disassemble(&module)
                )
            });
            accepted += u64::from(outcome.is_some());
            if let Some(Ok(())) = outcome {
                (parent, finished) = (file, finished + 1);
            }
        }
    }
    println!("of {count} mutants, {accepted} were accepted and {finished} ran to their ends");
    assert!(accepted > count / 3 && accepted < count && finished > count / 10);
}
