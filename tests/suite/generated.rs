//! Neither optimisation nor the short forms of statements show in what a random program prints.

use perilune_differential::{Dialect, first_difference, generate};

use crate::support::Folder;

#[test]
fn random_programs_print_the_same_in_every_mode() {
    for seed in 1..=20 {
        let modes = [
            (Dialect::Lua, "-O0", "--dispatch=loop"),
            (Dialect::Perilune, "-O2", "--dispatch=threaded"),
        ];
        let [plain, optimised] = modes.map(|(dialect, level, dispatch)| {
            Folder::new()
                .with("program.lua", generate(seed, dialect))
                .run(&[level, dispatch, "program.lua"])
        });
        for ran in [&plain, &optimised] {
            assert_eq!(ran.status, Some(0), "seed {seed}: {}", ran.errors);
            assert!(ran.output.contains("\nfinished\t"), "seed {seed}");
        }
        if let Some(text) = first_difference(plain.output.as_bytes(), optimised.output.as_bytes()) {
            panic!("seed {seed}: {text}");
        }
    }
}
