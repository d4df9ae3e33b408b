//! The modules of the VM are layers, and each uses only those below it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// From the bottom up. The modules of one layer may use each other.
const LAYERS: &[&[&str]] = &[
    &["steps", "geometry", "maths"],
    &["object"],
    &["error"],
    &["heap"],
    &["collector"],
    &["state"],
    &["exec", "control", "link", "dispatch", "jit"],
    &["debug"],
    &["reload"],
    &["profile"],
    &["image"],
    &["api"],
    &["foreign"],
    &["library"],
];

/// What a module may name or call above its layer. `spec/architecture.md` gives the reasons.
const EXCEPTIONS: &[(&str, &[&str])] = &[
    // The types of handlers and natives.
    ("object", &["Result", "Scope", "State"]),
    // The tools that a host can attach, and the points at which they are told of something.
    (
        "state",
        &[
            "Debugging",
            "Jit",
            "Profiler",
            "Reload",
            "as_pause",
            "forget_machine_code",
            "is_in_use",
            "lay_breakpoints",
            "uncover_cells",
        ],
    ),
    (
        "exec",
        &[
            "earlier_record",
            "note_record",
            "record_to_reload",
            "redefine",
            "stand_in_for",
            "step_profiled",
        ],
    ),
    (
        "control",
        &[
            "as_task_slice",
            "call_profiled",
            "debugger_is_called",
            "heed_debugger",
            "look_for_breakpoint",
            "note_unwinding",
            "poll_debugger",
            "report_error",
            "run_profiled",
            "time_passes",
        ],
    ),
    ("link", &["lay_breakpoints_in"]),
    ("dispatch", &["reach_breakpoint"]),
    ("jit", &["debugger_is_called", "is_counting"]),
];

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

/// The code of each file, without comments, with the module that it belongs to.
fn sources() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("vm/src");
    let files = walkdir::WalkDir::new(&root)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let sources = files
        .filter(|path| path.is_file() && *path != root.join("lib.rs"))
        .map(|path| {
            let first = path.strip_prefix(&root).unwrap().iter().next().unwrap();
            let text = fs::read_to_string(&path).unwrap();
            let code: Vec<_> = text
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect();
            (
                first.to_str().unwrap().trim_end_matches(".rs").to_owned(),
                code.join("\n"),
            )
        });
    sources.collect()
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

fn first_word(text: &str) -> &str {
    text.split(|letter| !is_in_word(letter)).next().unwrap()
}

/// What follows each `crate::`, as its first segment and the last one.
fn imports(code: &str) -> Vec<(&str, &str)> {
    let paths = code
        .match_indices("crate::")
        .filter(|&(at, _)| !code[..at].ends_with('$'));
    let mut found = Vec::new();
    for (at, prefix) in paths {
        let path = &code[at + prefix.len()..];
        let module = first_word(path);
        match path[module.len()..].trim_start_matches("::") {
            group if group.starts_with('{') => {
                let names = group[..group.find(';').unwrap()].split(|letter| !is_in_word(letter));
                let names = names.filter(|name| !name.is_empty() && *name != "self");
                found.extend(
                    names.map(|name| (if module.is_empty() { name } else { module }, name)),
                );
            }
            rest => found.push((module, first_word(rest))),
        }
    }
    found
}

/// The names of the functions that follow a line which `starts` accepts, up to the end of its block.
fn functions(code: &str, starts: impl Fn(&str) -> bool) -> Vec<&str> {
    let mut is_inside = false;
    let lines = code.lines().filter(|line| {
        is_inside = starts(line) || is_inside && !line.starts_with('}');
        is_inside
    });
    lines
        .filter_map(|line| Some(first_word(line.split_once("fn ")?.1)))
        .collect()
}

/// A method of the VM's state needs no import, so calls are looked at too, wherever only one
/// module has a function of that name.
fn state_methods(sources: &[(String, String)]) -> BTreeMap<&str, &str> {
    let mut homes = BTreeMap::<&str, BTreeSet<&str>>::new();
    for (module, code) in sources {
        for name in functions(code, |_| true) {
            homes.entry(name).or_default().insert(module);
        }
    }
    let is_of_state = |line: &str| {
        ["State", "Machine", "Heap"]
            .iter()
            .any(|name| line == format!("impl {name} {{"))
    };
    let methods = sources.iter().flat_map(|(module, code)| {
        functions(code, is_of_state)
            .into_iter()
            .map(|name| (name, module.as_str()))
    });
    methods.filter(|(name, _)| homes[name].len() == 1).collect()
}

fn upward_uses(sources: &[(String, String)]) -> BTreeSet<(&str, &str)> {
    let (methods, mut found) = (state_methods(sources), BTreeSet::new());
    for (module, code) in sources {
        let own = layer_of(module).unwrap_or_else(|| panic!("`{module}` has no layer"));
        let receivers = ["self.", "state.", "state().", "state_mut().", "heap."];
        let members = receivers
            .iter()
            .flat_map(|receiver| code.split(receiver).skip(1));
        let called = members
            .filter(|rest| rest[first_word(rest).len()..].starts_with('('))
            .map(first_word);
        let called = called.filter_map(|name| Some((*methods.get(name)?, name)));
        for (target, name) in imports(code).into_iter().chain(called) {
            // What the crate's root exports comes from the top.
            if layer_of(target).or(layer_of("api")) > Some(own) {
                found.insert((module.as_str(), if name.is_empty() { target } else { name }));
            }
        }
    }
    found
}

#[test]
fn no_module_of_the_vm_reaches_up() {
    let allowed = EXCEPTIONS
        .iter()
        .flat_map(|&(module, names)| names.iter().map(move |&name| (module, name)));
    let sources = sources();
    let found = &upward_uses(&sources) - &allowed.collect();
    assert!(
        found.is_empty(),
        "each of these modules uses a name from a higher layer: {found:?}"
    );
}

#[test]
fn every_way_of_reaching_up_is_noticed() {
    let heap = "use crate::state::{Host, State};\nuse crate::{Value, object};\nfn f() { crate::api::call(); self.reload(); }";
    let sources = [
        ("heap", heap),
        (
            "reload",
            "use crate::heap::Heap;\nimpl Heap {\n    fn reload() {}\n}",
        ),
    ];
    let sources = sources.map(|(module, code)| (module.to_owned(), code.to_owned()));
    let names: Vec<_> = upward_uses(&sources)
        .into_iter()
        .map(|(_, name)| name)
        .collect();
    assert_eq!(names, ["Host", "State", "Value", "call", "reload"]);
}
