//! A program takes the same steps however it is run, and whatever the collector does meanwhile.

use std::time::Duration;

use perilune::{Builder, Dispatch, ErrorKind, Lua, NativeCode, OptLevel, ProfileMode, Result};
use perilune_differential::generate;

type Mode = (&'static str, fn(Builder) -> Result<Lua>);

fn with(builder: Builder, source: &str) -> Result<Lua> {
    let mut lua = builder.build()?;
    lua.exec(source, "=set-up").map(|()| lua)
}

fn profiled(builder: Builder, mode: ProfileMode) -> Result<Lua> {
    let mut lua = builder.build()?;
    lua.start_profile(mode);
    Ok(lua)
}

/// `type` costs no steps, so as a hook it changes only how the program is run.
const MODES: [Mode; 10] = [
    ("interpreted", |builder| {
        builder.native_code(NativeCode::Off).build()
    }),
    ("machine code", |builder| {
        builder.native_code(NativeCode::All).build()
    }),
    ("fastest", Builder::build),
    ("loop", |builder| builder.dispatch(Dispatch::Loop).build()),
    ("line hook", |builder| {
        with(builder, "debug.sethook(type, 'l')")
    }),
    ("count hook", |builder| {
        with(builder, "debug.sethook(type, '', 100)")
    }),
    ("counted", |builder| profiled(builder, ProfileMode::Full)),
    ("sampled", |builder| {
        profiled(builder, ProfileMode::Sampling)
    }),
    ("stopped collector", |builder| {
        with(builder, "collectgarbage 'stop'")
    }),
    ("busy collector", |builder| builder.gc_stress(true).build()),
];

/// The steps of a run, and the error that has ended it.
fn run(lua: Result<Lua>, source: &str, budget: u64) -> (u64, Option<ErrorKind>) {
    let mut lua = lua.unwrap();
    lua.set_output(std::io::sink()).unwrap();
    lua.scope(|cx| {
        let function = perilune::load(cx, source, "=case").unwrap();
        let before = cx.steps_taken();
        let outcome = cx.with_step_budget(budget, || function.call::<()>(cx, ()));
        let error = outcome.err();
        assert!(
            error
                .as_ref()
                .is_none_or(|error| error.kind() == ErrorKind::StepLimit),
            "{error:?}"
        );
        (cx.steps_taken() - before, error.map(|error| error.kind()))
    })
}

/// Describes the modes that disagree with the first.
fn disagreements(modes: &[Mode], level: OptLevel, source: &str) -> Vec<String> {
    let builder = || Lua::builder().opt_level(level);
    let (steps, _) = run(builder().build(), source, u64::MAX);
    let differs = |(name, make): &Mode| {
        let (taken, error) = run(make(builder()), source, steps);
        (taken != steps || error.is_some()).then(|| format!("{name} {taken} for {steps}"))
    };
    modes.iter().filter_map(differs).collect()
}

#[test]
fn each_kind_of_work_costs_the_same_in_every_mode() {
    let text = include_str!("steps.lua").replace('\r', "");
    let (head, cases) = text.split_once("\n--\n").unwrap();
    let mut failures = Vec::new();
    for case in cases.lines() {
        for level in [OptLevel::O0, OptLevel::O2] {
            let source = format!("{head}\nfor i = 1, 20 do {case} end");
            // Collecting at every allocation takes long.
            let modes = &MODES[..MODES.len() - usize::from(level == OptLevel::O0)];
            let found = disagreements(modes, level, &source);
            if !found.is_empty() {
                failures.push(format!("{case}\n    {level:?}: {}", found.join(", ")));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn random_programs_cost_the_same_in_every_mode() {
    for seed in 1..=12 {
        // A collection that a script asks for costs by what is in the heap, such as linked code.
        let source = format!(
            "local function collectgarbage() end {}",
            generate(seed, perilune_differential::Dialect::Perilune)
        );
        let found = disagreements(&MODES[..MODES.len() - 1], OptLevel::O2, &source);
        assert!(found.is_empty(), "seed {seed}: {found:?}");
    }
}

#[test]
fn a_budget_ends_a_script_at_the_same_place_in_every_mode() {
    let source = "done = 0
        local function work(t) t.x = math.sin(done) done = done + 1 t.y = ('x'):rep(done):sub(2) done = done + 1 end
        while true do pcall(work, {}) done = done + 1 end";
    for budget in 100..130 {
        let reached = MODES.map(|(_, make)| {
            let mut lua = make(Lua::builder()).unwrap();
            lua.scope(|cx| {
                let function = perilune::load(cx, source, "=case").unwrap();
                cx.with_step_budget(budget, || function.call::<()>(cx, ()))
                    .unwrap_err();
                cx.global::<i32>("done").unwrap()
            })
        });
        assert_eq!(reached, [reached[0]; MODES.len()], "budget {budget}");
    }
}

#[test]
fn the_hosts_spare_time_changes_no_count() -> Result<()> {
    let frames = |spare: Duration| -> Result<Vec<u64>> {
        let mut lua = with(
            Lua::builder(),
            "keep = {} for i = 1, 2000 do keep[i] = {i} end
            function frame() for i = 1, 300 do keep[i] = {('x'):rep(50)} end end",
        )?;
        (0..60)
            .map(|_| {
                let before = lua.scope(|cx| cx.steps_taken());
                lua.call::<()>("frame", ())?;
                lua.collect_for(spare);
                Ok(lua.scope(|cx| cx.steps_taken()) - before)
            })
            .collect()
    };
    let (busy, idle) = (frames(Duration::ZERO)?, frames(Duration::from_secs(1))?);
    assert_eq!(busy, [busy[0]; 60]);
    assert_eq!(idle, busy);
    Ok(())
}
