//! `perilune profile`: runs a script, and reports where its time, dispatch and memory went.

mod compare;
mod destination;
mod last_moment;
mod warm_up;

pub use warm_up::{heat_up, warm_up};

use std::{
    collections::HashSet,
    ffi::{OsStr, OsString},
    fs::File,
    path::{Path, PathBuf},
};

use clap::{Parser, ValueEnum};
use inferno::flamegraph::{
    self,
    color::{Color, PaletteMap},
};
use perilune::{Dispatch, Lua, NativeCode, Profile, ProfileMode};
use perilune_stdlib::source;
use perilune_vm::{library::*, recording::Wishes};

use super::{Failure, Outcome, SourceOptions};
use crate::cli::{
    arguments::{self, Arguments},
    signals,
};
use destination::Destination;
use last_moment::LastMoment;

/// Run a script, and report where its time, dispatch and memory went
#[derive(Parser)]
#[command(
    override_usage = "perilune profile [OPTIONS] <SCRIPT> [ARGS]...\n       perilune profile --compare <BEFORE> <AFTER>"
)]
pub struct Options {
    /// The kind of report
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Write the report to FILE, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Count nothing for text, json or --annotate, and so run at nearly full speed
    #[arg(long)]
    sample: bool,
    /// List a function's source and linked instructions with their counts: NAME or FILE:LINE
    #[arg(long, value_name = "FUNCTION", conflicts_with = "format")]
    annotate: Option<String>,
    /// Run nothing, and compare two JSON profiles or heap snapshots
    #[arg(long, num_args = 2, value_names = ["BEFORE", "AFTER"], action = clap::ArgAction::Set, conflicts_with_all = ["format", "sample", "annotate", "command"])]
    compare: Vec<PathBuf>,
    #[command(flatten)]
    source: SourceOptions,
    /// Leave out vectors, arrays, table.clone and perilune.*
    #[arg(long)]
    plain: bool,
    /// Run as a mod: no io, debug, unsafe os or files outside the script's folder
    #[arg(long)]
    sandbox: bool,
    /// Limit the heap to N bytes, or with a unit, as in 64M
    #[arg(long, value_name = "N", value_parser = |text: &str| arguments::size(text.as_bytes()))]
    max_memory: Option<usize>,
    /// End with an error after N steps
    #[arg(long, value_name = "N")]
    max_steps: Option<u64>,
    /// threaded (default where supported) or loop
    #[arg(long, value_name = "MODE", value_parser = |text: &str| arguments::dispatch(text.as_bytes()))]
    dispatch: Option<Dispatch>,
    /// off, hot (default) or all: what is compiled to machine code
    #[arg(long, value_name = "MODE", value_parser = |text: &str| arguments::native_code(text.as_bytes()))]
    native: Option<NativeCode>,
    /// Collect garbage before every allocation
    #[arg(long)]
    gc_stress: bool,
    /// Ignore LUA_INIT, LUA_PATH and LUA_CPATH
    #[arg(short = 'E')]
    ignore_environment: bool,
    /// The script, or - for standard input, and its arguments
    #[arg(
        value_name = "SCRIPT",
        trailing_var_arg = true,
        required_unless_present = "compare"
    )]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Folded,
    Svg,
    Speedscope,
    /// A timeline in Chrome's trace format
    #[value(alias = "chrome", alias = "timeline")]
    Trace,
    /// What is alive as the script ends
    Heap,
    HeapJson,
}

pub fn run(program: &OsStr, options: Options) -> Outcome {
    if let [before, after] = &options.compare[..] {
        let destination = Destination::new(options.output.as_deref(), &[before, after])?;
        return destination.write(compare::compare(before, after)?.as_bytes());
    }
    // A script sees these words in `arg`.
    let mut words = vec![program.to_owned()];
    words.extend((options.command[0] != "-").then(|| "--".into()));
    words.extend_from_slice(&options.command);
    let arguments = Arguments {
        opt_level: options.source.opt_level,
        layouts: options.source.layouts.as_deref(),
        checked: options.source.checked,
        import_from: options.source.import_from.clone(),
        plain: options.plain,
        dispatch: options.dispatch.unwrap_or(Dispatch::fastest()),
        native_code: options.native.unwrap_or_default(),
        gc_stress: options.gc_stress,
        sandbox: options.sandbox,
        ignore_environment: options.ignore_environment || options.sandbox,
        max_memory: options.max_memory,
        max_steps: options.max_steps,
        ..Arguments::parse(&words).map_err(Failure::message)?
    };
    let mut lua = crate::cli::prepare(&arguments)?;
    let input = arguments.script_path().unwrap_or(Path::new("/dev/stdin"));
    let inputs: Vec<_> = [input].into_iter().chain(arguments.layouts).collect();
    let destination = Destination::new(options.output.as_deref(), &inputs)?;
    destination.spare_loaded_files(&mut lua)?;
    signals::install(lua.interrupter(), false)?;
    let is_of_heap = matches!(options.format, Format::Heap | Format::HeapJson);
    let chunk_name = arguments.script_path().map_or(b"=stdin".into(), |path| {
        [b"@", path.as_os_str().as_encoded_bytes()].concat()
    });
    let last_moment = is_of_heap.then(|| LastMoment::watch(&mut lua, chunk_name));
    match options.format {
        Format::Trace | Format::Folded | Format::Svg | Format::Speedscope => {
            let wishes = Wishes {
                timeline: matches!(options.format, Format::Trace),
                omits_live: true,
                ..Wishes::default()
            };
            lua.scope(|cx| cx.start_recording(wishes));
        }
        _ if options.sample => lua.start_profile(ProfileMode::Sampling),
        Format::Text | Format::Json => lua.start_profile(ProfileMode::Full),
        Format::Heap | Format::HeapJson => lua.start_profile(ProfileMode::Heap),
    }
    let (outcome, has_started) = crate::cli::interpret(&mut lua, &arguments);
    if !has_started {
        return crate::cli::finish(lua, outcome);
    }
    let reported = options
        .report(&mut lua, last_moment)
        .and_then(|report| destination.write(&report))
        .map_err(|failure| Failure::Exit(failure.report()));
    match crate::cli::finish(lua, outcome) {
        Ok(()) | Err(Failure::Exit(0)) => reported,
        failed => failed,
    }
}

fn stop(lua: &mut Lua) -> Outcome<Profile> {
    lua.stop_profile()
        .ok_or_else(|| Failure::message("the profile was stopped"))
}

fn failure(action: &str, path: &Path, error: &std::io::Error) -> Failure {
    Failure::io(action, path.as_os_str().as_encoded_bytes(), error)
}

impl Options {
    fn report(&self, lua: &mut Lua, last_moment: Option<LastMoment>) -> Outcome<Vec<u8>> {
        let snapshot = last_moment.map(|it| it.snapshot(lua));
        let profile = stop(lua)?;
        Ok(match (&self.annotate, self.format) {
            (Some(function), _) => annotate(&profile, function)?.into(),
            (None, Format::Text) => profile.text().into(),
            (None, Format::Json) => profile.json().into(),
            (None, Format::Folded) => profile.folded().into(),
            (None, Format::Speedscope) => profile.speedscope().into(),
            (None, Format::Trace) => profile.trace().into(),
            (None, Format::Heap) => snapshot.map_or(Vec::new(), |it| it.text().into()),
            (None, Format::HeapJson) => snapshot.map_or(Vec::new(), |it| it.json().into()),
            (None, Format::Svg) => flame_graph(&profile, Path::new(&self.command[0]))?,
        })
    }
}

fn annotate(profile: &Profile, function: &str) -> Outcome<String> {
    // Scripts choose the names of chunks, which may be those of devices.
    let read = |file: &str| {
        let opened = Path::new(file).is_file().then(|| File::open(file))?;
        opened.and_then(source::from_file).ok()
    };
    let listing = profile.annotate(function, read);
    listing.ok_or_else(|| {
        Failure::message(format!(
            "no function '{function}' was seen to run; give a name as reports show it, or FILE:LINE"
        ))
    })
}

/// Scripts get warm colours by their names, natives blue and the collector green.
fn colour(frame: &str) -> Color {
    let shade = frame
        .bytes()
        .fold(0u8, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte));
    match frame {
        "[collector]" => Color::new(110, 200, 120),
        _ if frame.ends_with("[native]") => Color::new(110, 160 + shade / 8, 235),
        _ => Color::new(245, 130 + shade / 3, 70),
    }
}

fn flame_graph(profile: &Profile, script: &Path) -> Outcome<Vec<u8>> {
    let mut options = flamegraph::Options::default();
    options.title = script.to_string_lossy().escape_debug().to_string();
    options.count_name = "µs".into();
    options.font_width = 0.62;
    options.text_truncate_direction = flamegraph::TextTruncateDirection::Right;
    let folded = profile.folded();
    let lines = folded
        .lines()
        .chain(folded.is_empty().then_some("[nothing ran] 1"));
    let mut palette = PaletteMap::default();
    let stacks = folded
        .lines()
        .filter_map(|line| Some(line.rsplit_once(' ')?.0));
    for frame in stacks
        .flat_map(|stack| stack.split(';'))
        .collect::<HashSet<_>>()
    {
        palette.insert(frame, colour(frame));
    }
    options.palette_map = Some(&mut palette);
    let mut svg = Vec::new();
    match flamegraph::from_lines(&mut options, lines, &mut svg) {
        Ok(()) => Ok(svg),
        Err(error) => Err(Failure::message(format!(
            "cannot draw the flame graph: {error}"
        ))),
    }
}
