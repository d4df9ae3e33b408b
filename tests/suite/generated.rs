//! Optimisation never shows in what a random program prints.

use perilune_differential::{first_difference, generate};

use crate::support::Folder;

#[test]
fn random_programs_print_the_same_in_every_mode() {
    for seed in 1..=20 {
        let folder = Folder::new().with("program.lua", generate(seed));
        let [plain, optimised] = [["-O0", "--dispatch=loop"], ["-O2", "--dispatch=threaded"]]
            .map(|[level, dispatch]| folder.run(&[level, dispatch, "program.lua"]));
        for ran in [&plain, &optimised] {
            assert_eq!(ran.status, Some(0), "seed {seed}: {}", ran.errors);
            assert!(ran.output.contains("\nfinished\t"), "seed {seed}");
        }
        if let Some(text) = first_difference(plain.output.as_bytes(), optimised.output.as_bytes()) {
            panic!("seed {seed}: {text}");
        }
    }
}
