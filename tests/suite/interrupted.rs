//! Programs that are stopped at random points, to be rolled back or moved to another VM, run as if they were not.

use fastrand::Rng;
use perilune::{Lua, NativeCode, Result, first_difference, load};
use perilune_differential::{Dialect, generate};

use crate::scripts::{applies, name, scripts_in};
use crate::support::Printed;

/// What a script names that uses files or the process, which are no part of a VM's state.
const OUTSIDE: &[&str] = &[
    "io.open",
    "io.lines",
    "io.read",
    "io.input",
    "io.output",
    "io.tmpfile",
    "io.stderr",
    "io.close",
    "stdout",
    "stdin",
    "os.exit",
    "os.re",
    "warn(",
];

const FAILURE: &str = "the script has failed: ";

struct Run {
    lua: Lua,
    printed: Printed,
    native_code: NativeCode,
}

impl Run {
    fn new(native_code: NativeCode) -> Result<Run> {
        let (mut lua, printed) = (
            Lua::builder()
                .deterministic(true)
                .snapshots(true)
                .native_code(native_code)
                .build()?,
            Printed::default(),
        );
        lua.set_output(printed.clone())?;
        Ok(Run {
            lua,
            printed,
            native_code,
        })
    }

    /// Gives what it has printed, and its errors.
    fn advance(&mut self, steps: u64) -> String {
        let errors = self.lua.scope(|cx| {
            cx.scheduler().set_frame_budget(Some(steps));
            cx.scheduler().update(0.0)
        });
        self.lua.flush_output();
        let errors = errors.map_or_else(
            |error| error.to_string(),
            |all| {
                all.iter()
                    .map(|it| format!("{FAILURE}{}", it.error))
                    .collect()
            },
        );
        self.printed.take() + &errors
    }
}

type Interruption = fn(&mut Run, &mut Rng) -> Result<()>;

fn roll_back(run: &mut Run, random: &mut Rng) -> Result<()> {
    let (snapshot, checksum) = (run.lua.snapshot()?, run.lua.checksum()?);
    run.advance(1 << random.u32(..17));
    run.lua.restore(&snapshot)?;
    assert_eq!(run.lua.checksum()?, checksum);
    Ok(())
}

fn move_over(run: &mut Run, _: &mut Rng) -> Result<()> {
    let (image, mut new) = (run.lua.save_image()?, Run::new(run.native_code)?);
    new.lua.load_image(&image)?;
    assert_eq!(
        first_difference(&run.lua.describe()?, &new.lua.describe()?)?,
        None
    );
    assert_eq!(run.lua.checksum()?, new.lua.checksum()?);
    *run = new;
    Ok(())
}

/// The output and the steps.
fn transcript(source: &[u8], native_code: NativeCode, interrupt: Interruption) -> Result<String> {
    let (mut run, mut text) = (Run::new(native_code)?, String::new());
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scripts");
    run.lua.exec(
        format!("package.path = [[{folder}/?.lua;{folder}/?/init.lua]]"),
        "=start",
    )?;
    run.lua.scope(|cx| {
        let later = load(
            cx,
            "local task, program = ... task.wait_frames() program()",
            "=start",
        )?;
        cx.scheduler()
            .spawn(
                later,
                (cx.scheduler().library()?, load(cx, source, "=program")?),
            )
            .map(drop)
    })?;
    let [mut slices, mut random] = [1, 2].map(|seed| Rng::with_seed(seed + source.len() as u64));
    let mut longest = 64;
    while run.lua.scope(|cx| cx.scheduler().script_count()) > 0 {
        text += &run.advance(slices.u64(1..longest));
        interrupt(&mut run, &mut random)?;
        longest += longest / 2;
    }
    Ok(format!("{text}{}", run.lua.scope(|cx| cx.steps_taken())))
}

/// Every fourth has all its code compiled. Some need what a deterministic VM or a scheduled script lacks, and so end early.
fn check(programs: impl Iterator<Item = (String, Vec<u8>)>) {
    let (mut faults, mut ended_early, mut count) = (Vec::new(), Vec::new(), 0);
    for (name, source) in programs {
        count += 1;
        let native_code = if count % 4 == 0 {
            NativeCode::All
        } else {
            NativeCode::Hot
        };
        let straight = transcript(&source, NativeCode::Off, |_, _| Ok(())).unwrap();
        ended_early.extend(
            straight
                .lines()
                .find(|line| line.contains(FAILURE))
                .map(|line| format!("{name}: {line}")),
        );
        for (way, interrupt) in [
            ("snapshots", roll_back as Interruption),
            ("images", move_over),
        ] {
            let fault = match std::panic::catch_unwind(|| {
                transcript(&source, native_code, interrupt).map_err(|error| error.to_string())
            }) {
                Ok(Ok(other)) => {
                    perilune_differential::first_difference(straight.as_bytes(), other.as_bytes())
                }
                Ok(Err(error)) => Some(error),
                Err(_) => Some("it has panicked".into()),
            };
            faults.extend(fault.map(|fault| format!("{name} with {way}: {fault}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(ended_early.len() <= count / 4, "{ended_early:#?}");
}

fn check_folder(folder: &str, at_least: usize) {
    let scripts = scripts_in(folder)
        .into_iter()
        .filter(|script| applies(script, &["-O2"]));
    let sources = scripts.map(|script| (name(&script).to_owned(), std::fs::read(&script).unwrap()));
    let is_inside = |source: &[u8]| {
        !OUTSIDE
            .iter()
            .any(|word| String::from_utf8_lossy(source).contains(word))
            && !source.starts_with(b"#")
    };
    let programs: Vec<_> = sources.filter(|(_, source)| is_inside(source)).collect();
    assert!(
        programs.len() >= at_least,
        "only {} scripts are left",
        programs.len()
    );
    let filter = std::env::var("PERILUNE_SCRIPT").unwrap_or_default();
    check(
        programs
            .into_iter()
            .filter(|(name, _)| name.contains(&filter)),
    );
}

#[test]
fn the_script_tests() {
    check_folder("scripts", 40);
}

#[test]
fn the_cases() {
    check_folder("cases", 15);
}

#[test]
fn programs_that_watch_the_collector() {
    check_folder("determinism", 2);
}

#[test]
fn random_programs() {
    check((1..=25).map(|seed| {
        (
            format!("program {seed}"),
            generate(seed, Dialect::Perilune).into(),
        )
    }));
}
