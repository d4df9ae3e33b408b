//! The manual's examples are programs that run.

use std::{fs, path::Path};

use crate::support::Folder;

const PAGES: [&str; 7] = [
    "statements",
    "vectors",
    "arrays",
    "records",
    "references",
    "saving",
    "random",
];

/// A block that starts with `-- NAME.lua` is also that file for the blocks after it, and one that
/// starts with `-- perilune OPTIONS` runs with those options.
#[test]
fn every_example_runs() {
    for page in PAGES {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("spec/{page}.md"));
        let text = fs::read_to_string(path).unwrap();
        assert!(text.contains("```lua\n"), "{page} has no examples");
        let mut folder = Folder::new();
        for rest in text.split("```lua\n").skip(1) {
            let example = rest.split("```").next().unwrap();
            let heading = example
                .lines()
                .next()
                .and_then(|line| line.strip_prefix("-- "))
                .unwrap_or_default();
            let is_file = heading.ends_with(".lua") && !heading.contains(' ');
            let name = if is_file { heading } else { "example.lua" };
            let options: Vec<_> = heading
                .strip_prefix("perilune ")
                .unwrap_or_default()
                .split_whitespace()
                .collect();
            folder = folder.with(name, example);
            for level in ["-O0", "-O2"] {
                let ran = folder.run(&[&options[..], &[level, name]].concat());
                assert_eq!(ran.status, Some(0), "{page}:\n{example}\n{}", ran.errors);
            }
        }
    }
}
