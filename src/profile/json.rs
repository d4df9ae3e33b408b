//! The JSON report. It is written directly, so that a game needs no JSON library for it.

use perilune_vm::recording::{Amount, ByType};

use super::counts::{by_type, lookup_count, misses, run_count, sum};
use super::names::{Kind, Name};
use super::times::Time;
use super::{Place, Profile, advice};

/// Changes only if a key is removed or gets another meaning.
const FORMAT: u64 = 1;

type Members = Vec<(&'static str, String)>;

fn string(text: &str) -> String {
    let mut out = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            ' '..='~' => out.push(character),
            _ => out.extend(
                character
                    .encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04x}")),
            ),
        }
    }
    out + "\""
}

fn or_null(value: Option<impl ToString>) -> String {
    value.map_or("null".into(), |value| value.to_string())
}

fn milliseconds(nanoseconds: f64) -> String {
    format!("{:.6}", nanoseconds / 1e6)
}

fn joined(members: Members, separator: &str) -> String {
    let members: Vec<_> = members
        .iter()
        .map(|(key, value)| format!("\"{key}\": {value}"))
        .collect();
    members.join(separator)
}

fn object(members: Members) -> String {
    format!("{{{}}}", joined(members, ", "))
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", items.into_iter().collect::<Vec<_>>().join(", "))
}

/// A list of objects, one to a line.
fn rows<T>(items: impl IntoIterator<Item = T>, row: impl Fn(T) -> Members) -> String {
    let rows: Vec<_> = items
        .into_iter()
        .map(|item| format!("\n    {}", object(row(item))))
        .collect();
    format!(
        "[{}{}]",
        rows.join(","),
        if rows.is_empty() { "" } else { "\n  " }
    )
}

fn amount(Amount { count, bytes }: Amount) -> Members {
    vec![("count", count.to_string()), ("bytes", bytes.to_string())]
}

fn types(amounts: &ByType) -> String {
    rows(by_type(amounts), |(name, of_type)| {
        [vec![("type", string(name))], amount(of_type)].concat()
    })
}

fn times(mut members: Members, time: Time) -> Members {
    let times = [
        ("self_ms", time.own),
        ("native_ms", time.native),
        ("total_ms", time.total),
    ];
    members.extend(times.map(|(key, time)| (key, milliseconds(time))));
    members
}

fn position(name: &Name, line: u32) -> Members {
    vec![
        ("file", string(&name.file)),
        ("line", line.to_string()),
        ("function", string(&name.name)),
    ]
}

fn site(place: Place, rest: Members) -> Members {
    [
        position(place.name, place.line),
        vec![("pc", place.pc.to_string())],
        rest,
    ]
    .concat()
}

fn named_count((name, count): (&str, u64)) -> Members {
    vec![("name", string(name)), ("count", count.to_string())]
}

fn time_members(profile: &Profile) -> Members {
    let counted = |count: u64| or_null(profile.recording.is_counted.then_some(count));
    let functions = rows(profile.functions(), |row| {
        let (name, is_script) = (row.name, !row.name.file.is_empty());
        let kind = match name.kind {
            Kind::Script => "script",
            Kind::Native => "native",
            Kind::Collector => "collector",
        };
        let of_script = |value: String| or_null(is_script.then_some(value));
        vec![
            ("name", string(&name.name)),
            ("kind", string(kind)),
            ("file", of_script(string(&name.file))),
            ("line", of_script(name.line.to_string())),
            ("mod", or_null(name.owner.as_deref().map(string))),
            ("self_ms", milliseconds(row.time.own)),
            ("total_ms", milliseconds(row.time.total)),
            ("calls", of_script(counted(row.routine.calls))),
            (
                "instructions",
                of_script(counted(row.routine.sites.iter().map(run_count).sum())),
            ),
        ]
    });
    vec![
        ("functions", functions),
        (
            "lines",
            rows(profile.lines(), |(name, line, time)| {
                times(position(name, line), time)
            }),
        ),
        (
            "files",
            rows(profile.files(), |(file, time)| {
                times(vec![("name", string(file))], time)
            }),
        ),
        (
            "mods",
            rows(profile.mods(), |(name, time)| {
                times(vec![("name", or_null(name.map(string)))], time)
            }),
        ),
    ]
}

fn dispatch_members(profile: &Profile) -> Members {
    let forms = rows(profile.forms(), |form| {
        let fell_to = list(form.falls.iter().map(|&fall| object(named_count(fall))));
        [
            named_count((form.name, form.count)),
            vec![
                ("falls", form.fall_count().to_string()),
                ("fell_to", fell_to),
            ],
        ]
        .concat()
    });
    let sequences = |length| {
        rows(profile.sequences(length), |(forms, sequence)| {
            vec![
                ("forms", list(forms.into_iter().map(string))),
                ("count", sequence.count.to_string()),
                ("fused", sequence.fused.to_string()),
            ]
        })
    };
    vec![
        ("forms", forms),
        ("handlers", rows(profile.handlers(), named_count)),
        ("pairs", sequences(2)),
        ("triples", sequences(3)),
    ]
}

fn access_counts(counts: [u64; 3], is_counted: bool) -> Members {
    let counts = counts.map(|count| or_null(is_counted.then_some(count)));
    ["static", "cached", "lookup"]
        .into_iter()
        .zip(counts)
        .collect()
}

fn site_members(profile: &Profile) -> Members {
    let fields = rows(profile.field_sites(), |(place, field)| {
        let (name, is_store) = place.field();
        let misses = misses(field).into_iter().map(|(miss, count)| {
            let advice = advice::explain(miss, field);
            object(vec![
                ("cause", string(advice.code)),
                ("count", count.to_string()),
                ("reason", string(&advice.reason)),
                ("advice", string(advice.remedy)),
            ])
        });
        let members = [
            vec![("field", string(&name)), ("store", is_store.to_string())],
            access_counts([field.statics, field.cached, lookup_count(field)], true),
            vec![
                ("layouts", field.layouts.len().to_string()),
                ("misses", list(misses)),
            ],
        ];
        site(place, members.concat())
    });
    let allocations = rows(profile.allocation_sites(), |(place, name, of_type)| {
        site(
            place,
            [vec![("type", string(name))], amount(of_type)].concat(),
        )
    });
    vec![("field_sites", fields), ("allocation_sites", allocations)]
}

pub fn write(profile: &Profile) -> String {
    let recording = &profile.recording;
    let [instructions, dispatches, falls] = profile
        .dispatch_totals()
        .map(|count| or_null(recording.is_counted.then_some(count)));
    let kinds = [
        ("total_ms", None),
        ("script_ms", Some(Kind::Script)),
        ("native_ms", Some(Kind::Native)),
        ("collector_ms", Some(Kind::Collector)),
    ];
    let gc = vec![
        ("max_pause_ms", milliseconds(recording.pauses.longest)),
        ("total_ms", milliseconds(recording.pauses.total)),
        ("pauses", recording.pauses.count.to_string()),
        ("cycles", recording.cycles.to_string()),
    ];
    let summary = vec![
        ("format", FORMAT.to_string()),
        (
            "mode",
            string(if recording.is_counted {
                "full"
            } else {
                "sampling"
            }),
        ),
        ("elapsed_ms", milliseconds(recording.elapsed)),
        (
            "time",
            object(
                kinds
                    .map(|(key, kind)| (key, milliseconds(profile.time_of(kind))))
                    .into(),
            ),
        ),
        ("instructions", instructions),
        ("dispatches", dispatches),
        ("falls", falls),
        (
            "fields",
            object(access_counts(profile.field_totals(), recording.is_counted)),
        ),
        ("allocations", object(amount(sum(&recording.allocations)))),
        ("gc", object(gc)),
        ("allocation_types", types(&recording.allocations)),
        ("live_at_stop", types(&recording.live_at_stop)),
        ("live_at_peak", types(&recording.live_at_peak)),
    ];
    let members = [
        summary,
        time_members(profile),
        dispatch_members(profile),
        site_members(profile),
    ];
    format!("{{\n  {}\n}}\n", joined(members.concat(), ",\n  "))
}
