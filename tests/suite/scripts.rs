//! Runs `tests/scripts` and `tests/cases` in every mode of the compiler and the VM.
//!
//! A script passes if it exits with 0 and prints its `.expected` file, or nothing if it has none.
//! `PERILUNE_SCRIPT=text` selects the scripts with that text in their name.

use std::{
    fs,
    path::{Path, PathBuf},
};

use perilune_differential::first_difference;

use crate::support::{Folder, perilune};

/// Cases whose heaps are too large to collect at every allocation.
const HEAVY_CASES: &[&str] = &["huge_constructor.lua"];

#[test]
fn unoptimised() {
    check_all(&["-O0"], Form::Source);
}

#[test]
fn lightly_optimised() {
    check_all(&["-O1"], Form::Source);
}

#[test]
fn optimised() {
    check_all(&["-O2"], Form::Source);
}

#[test]
fn unoptimised_in_the_dispatch_loop() {
    check_all(&["-O0", "--dispatch", "loop"], Form::Source);
}

#[test]
fn optimised_in_the_dispatch_loop() {
    check_all(&["-O2", "--dispatch", "loop"], Form::Source);
}

#[test]
fn as_machine_code() {
    check_all(&["-O2", "--native=all"], Form::Source);
}

#[test]
fn unoptimised_as_machine_code_in_the_dispatch_loop() {
    check_all(&["-O0", "--native=all", "--dispatch", "loop"], Form::Source);
}

#[test]
fn as_machine_code_with_a_collection_at_every_allocation() {
    check_all(&["-O2", "--native=all", "--gc-stress"], Form::Source);
}

#[test]
fn dumped_and_loaded() {
    check_all(&["-O2"], Form::Bytecode);
}

#[test]
fn compiled_to_a_file() {
    check_all(&["-O0"], Form::File);
    check_all(&["-O2"], Form::File);
}

#[test]
fn unoptimised_with_a_collection_at_every_allocation() {
    check_all(&["-O0", "--gc-stress"], Form::Source);
}

#[test]
fn optimised_with_a_collection_at_every_allocation() {
    check_all(&["-O2", "--gc-stress"], Form::Source);
}

/// These make millions of objects, so they run in one mode only.
#[test]
fn memory_stays_level_and_comes_back() {
    let faults = scripts_in("memory").into_iter().filter_map(|script| {
        Some(format!(
            "{}: {}",
            name(&script),
            fault(&script, &[], Form::Source)?
        ))
    });
    assert_eq!(faults.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn young_cycles_keep_what_old_objects_are_given() {
    check_in_each_kind_of_vm("young_cycles.lua");
}

#[test]
fn finalizers_take_turns() {
    check_in_each_kind_of_vm("finalizers_take_turns.lua");
}

fn check_in_each_kind_of_vm(name: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/memory");
    let script = folder.join(name);
    let modes: [&[&str]; 3] = [
        &["--native=off"],
        &["--native=all"],
        &["--deterministic", "-e", "is_deterministic = true"],
    ];
    for options in modes {
        assert_eq!(fault(&script, options, Form::Source), None, "{options:?}");
    }
}

#[derive(Clone, Copy)]
enum Form {
    Source,
    Bytecode,
    File,
}

fn check_all(options: &[&str], form: Form) {
    let filter = std::env::var("PERILUNE_SCRIPT").unwrap_or_default();
    let mut scripts = [scripts_in("scripts"), scripts_in("cases")].concat();
    scripts.retain(|script| name(script).contains(&filter));
    assert!(!scripts.is_empty(), "no script is named like {filter:?}");
    let failures: Vec<String> = scripts
        .iter()
        .filter(|script| applies(script, options))
        .filter_map(|script| {
            Some(format!(
                "{}: {}",
                name(script),
                fault(script, options, form)?
            ))
        })
        .collect();
    assert!(failures.is_empty(), "{options:?}\n{}", failures.join("\n"));
}

pub fn scripts_in(folder: &str) -> Vec<PathBuf> {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let mut scripts: Vec<_> = fs::read_dir(tests.join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "lua"))
        .collect();
    scripts.sort();
    scripts
}

pub fn name(script: &Path) -> &str {
    script.file_name().unwrap().to_str().unwrap()
}

/// A script's first line may say any of `only: O0`, `only: 64-bit`, `only: 32-bit`, `only: unix` and `no-stress`.
pub fn applies(script: &Path, options: &[&str]) -> bool {
    let source = fs::read(script).unwrap();
    let source = String::from_utf8_lossy(&source);
    let first_line = source.lines().next().unwrap_or_default();
    let heavy = first_line.contains("no-stress") || HEAVY_CASES.contains(&name(script));
    let level_suits = !first_line.contains("only: O0") || options.contains(&"-O0");
    let other_width = format!("only: {}-bit", 96 - perilune::Int::BITS);
    level_suits
        && (cfg!(unix) || !first_line.contains("only: unix"))
        && !first_line.contains(&other_width)
        && !(heavy && options.contains(&"--gc-stress"))
}

/// Runs the script from its own folder, under its bare name.
fn fault(script: &Path, options: &[&str], form: Form) -> Option<String> {
    let run = |arguments: &[&str]| {
        let mut command = perilune(&[options, arguments].concat());
        command.current_dir(script.parent().unwrap());
        command.output().unwrap()
    };
    let result = match form {
        Form::Source => run(&[name(script)]),
        Form::File => {
            let folder = Folder::new();
            let file = folder.path().join(name(script));
            let compiled = run(&["compile", name(script), "-o", file.to_str().unwrap()]);
            if compiled.status.success() {
                run(&[file.to_str().unwrap()])
            } else {
                compiled
            }
        }
        Form::Bytecode => {
            let file = name(script);
            let folder = Folder::new();
            let path = folder.path().join(file);
            let dump = format!("string.dump(assert(loadfile {file:?}))");
            let dumped = run(&[
                "-e",
                &format!("io.open({path:?}, 'wb'):write({dump}):close()"),
            ]);
            if dumped.status.success() {
                run(&[path.to_str().unwrap()])
            } else {
                dumped
            }
        }
    };
    if !result.status.success() {
        let errors = String::from_utf8_lossy(&result.stderr);
        return Some(format!("{}\n{errors}", result.status));
    }
    let expected = fs::read(script.with_extension("expected")).unwrap_or_default();
    let mut output = result.stdout;
    if cfg!(windows) {
        output.retain(|&byte| byte != b'\r');
    }
    first_difference(&expected, &output)
}
