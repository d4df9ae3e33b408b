//! Compares Perilune, at `-O0` and `-O2`, with reference Lua on generated programs.

use std::{
    error::Error,
    fs,
    path::Path,
    process::{Command, ExitCode, Output, Stdio},
};

use perilune_differential::{Dialect, first_difference, generate, generate_hot};

const USAGE: &str = "\
usage: differential REFERENCE PRODUCT FIRST_SEED COUNT   compare two executables
       differential SEED                                 print one program
       differential --hot SEED                           print one whose loops get hot";

/// A miscompiled loop may never end.
const TIME_LIMIT: &str = "60s";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments[..] {
        [seed] if seed.parse::<u64>().is_ok() => {
            print!("{}", generate(seed.parse()?, Dialect::Perilune))
        }
        [flag, seed] if flag == "--hot" => print!("{}", generate_hot(seed.parse()?)),
        [reference, product, first, count] => {
            let (first, count): (u64, usize) = (first.parse()?, count.parse()?);
            let folder = tempfile::tempdir()?;
            let script = folder.path().join("program.lua");
            let mut failures = 0;
            for seed in (first..).take(count) {
                if let Some(problem) = compare(reference, product, &script, seed)? {
                    println!("seed {seed}: {problem}");
                    failures += 1;
                }
            }
            println!("{count} programs, {failures} failed");
            return Ok(ExitCode::from(u8::from(failures > 0)));
        }
        _ => {
            eprintln!("{USAGE}");
            return Ok(ExitCode::from(2));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn compare(reference: &str, product: &str, script: &Path, seed: u64) -> Result<Option<String>> {
    fs::write(script, generate(seed, Dialect::Lua))?;
    let expected = run(&[reference], script)?;
    if let Some(problem) = failure(&expected) {
        return Ok(Some(format!("the reference failed: {problem}")));
    }
    fs::write(script, generate(seed, Dialect::Perilune))?;
    for level in ["-O0", "-O2"] {
        let actual = run(&[product, level], script)?;
        let problem =
            failure(&actual).or_else(|| first_difference(&expected.stdout, &actual.stdout));
        if let Some(problem) = problem {
            return Ok(Some(format!("at {level}, {problem}")));
        }
    }
    Ok(None)
}

fn run(command: &[&str], script: &Path) -> Result<Output> {
    let mut timeout = Command::new("timeout");
    timeout.arg(TIME_LIMIT).args(command).arg("-E").arg(script);
    Ok(timeout.stdin(Stdio::null()).output()?)
}

fn failure(output: &Output) -> Option<String> {
    let message = String::from_utf8_lossy(&output.stderr);
    (!output.status.success()).then(|| format!("{}\n{}", output.status, message.trim_end()))
}
