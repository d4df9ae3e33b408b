//! The JSON report.

use perilune_vm::recording::ByType;
use serde_json::{Value, json};

use super::counts::{by_type, lookup_count, misses, run_count, sum};
use super::machine_code::exits;
use super::names::{Kind, Name};
use super::times::Time;
use super::{Located, Profile, advice};

/// Changes only if a key is removed or gets another meaning.
const FORMAT: u64 = 1;

fn milliseconds(nanoseconds: f64) -> f64 {
    nanoseconds.round() / 1e6
}

fn list<T>(items: impl IntoIterator<Item = T>, row: impl Fn(T) -> Value) -> Value {
    items.into_iter().map(row).collect()
}

/// The members of two objects.
fn merged(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}

fn types(amounts: &ByType) -> Value {
    list(
        by_type(amounts),
        |(name, amount)| json!({ "type": name, "count": amount.count, "bytes": amount.bytes }),
    )
}

fn timed(subject: Value, time: Time) -> Value {
    let times = json!({
        "self_ms": milliseconds(time.own),
        "native_ms": milliseconds(time.native),
        "total_ms": milliseconds(time.total),
    });
    merged(subject, times)
}

fn position(name: &Name, line: u32) -> Value {
    json!({ "file": name.file, "line": line, "function": name.name })
}

fn site(place: Located, rest: Value) -> Value {
    let mut site = position(place.name, place.line);
    site["pc"] = place.pc.into();
    merged(site, rest)
}

fn named_count((name, count): (&str, u64)) -> Value {
    json!({ "name": name, "count": count })
}

fn functions(profile: &Profile) -> Value {
    list(profile.functions(), |row| {
        let (name, is_script) = (row.name, !row.name.file.is_empty());
        let is_counted = is_script && profile.recording.is_counted;
        let instructions: u64 = row.routine.sites.iter().map(run_count).sum();
        json!({
            "name": name.name,
            "kind": match name.kind {
                Kind::Script => "script",
                Kind::Native => "native",
                Kind::Collector => "collector",
            },
            "file": is_script.then_some(&name.file),
            "line": is_script.then_some(name.line),
            "mod": name.owner.as_deref(),
            "self_ms": milliseconds(row.time.own),
            "total_ms": milliseconds(row.time.total),
            "calls": is_counted.then_some(row.routine.calls),
            "instructions": is_counted.then_some(instructions),
        })
    })
}

fn machine_code(profile: &Profile) -> Value {
    let compiled = profile.compiled();
    let functions = list(&compiled, |row| {
        let facts = json!({
            "bytes": row.function.bytes,
            "compilations": row.function.compilations,
            "inlined": row.function.is_inlined,
        });
        merged(position(&row.name, row.name.line), facts)
    });
    let exits = list(exits(&compiled), |exit| {
        merged(
            position(exit.name, exit.line),
            json!({ "reason": exit.reason, "count": exit.count }),
        )
    });
    json!({ "functions": functions, "exits": exits })
}

fn forms(profile: &Profile) -> Value {
    list(profile.forms(), |form| {
        json!({
            "name": form.name,
            "count": form.count,
            "falls": form.fall_count(),
            "fell_to": list(form.falls, named_count),
        })
    })
}

fn sequences(profile: &Profile, length: usize) -> Value {
    list(
        profile.sequences(length),
        |(forms, sequence)| json!({ "forms": forms, "count": sequence.count, "fused": sequence.fused }),
    )
}

fn field_sites(profile: &Profile) -> Value {
    list(profile.field_sites(), |(place, field)| {
        let (name, is_store) = place.field();
        let misses = list(misses(field), |(miss, count)| {
            let advice = advice::lookups::explain(miss, field);
            json!({
                "cause": advice.code,
                "count": count,
                "reason": advice.reason,
                "advice": advice.remedy,
            })
        });
        let counts = json!({
            "field": name,
            "store": is_store,
            "static": field.statics,
            "cached": field.cached,
            "lookup": lookup_count(field),
            "layouts": field.layouts.len(),
            "misses": misses,
        });
        site(place, counts)
    })
}

fn allocation_sites(profile: &Profile) -> Value {
    list(profile.allocation_sites(), |(place, name, amount)| {
        let amount = json!({ "type": name, "count": amount.count, "bytes": amount.bytes });
        site(place, amount)
    })
}

fn tips(profile: &Profile) -> Value {
    list(profile.advice(), |tip| {
        let count = profile.recording.is_counted.then_some(tip.count);
        let rest = json!({ "kind": tip.kind, "reason": tip.reason, "advice": tip.remedy, "saved_ms": milliseconds(tip.saving), "count": count });
        merged(position(tip.name, tip.line), rest)
    })
}

fn totals(profile: &Profile) -> Value {
    let recording = &profile.recording;
    let counted = |count: u64| recording.is_counted.then_some(count);
    let [instructions, dispatches, falls] = profile.dispatch_totals().map(counted);
    let [statics, cached, lookups] = profile.field_totals().map(counted);
    let time_of = |kind| milliseconds(profile.time_of(kind));
    let allocations = sum(&recording.allocations);
    json!({
        "format": FORMAT,
        "mode": if recording.is_counted { "full" } else { "sampling" },
        "elapsed_ms": milliseconds(recording.elapsed),
        "time": {
            "total_ms": time_of(None),
            "script_ms": time_of(Some(Kind::Script)),
            "native_ms": time_of(Some(Kind::Native)),
            "collector_ms": time_of(Some(Kind::Collector)),
        },
        "instructions": instructions,
        "dispatches": dispatches,
        "falls": falls,
        "fields": { "static": statics, "cached": cached, "lookup": lookups },
        "allocations": { "count": allocations.count, "bytes": allocations.bytes },
        "gc": {
            "max_pause_ms": milliseconds(recording.pauses.longest),
            "total_ms": milliseconds(recording.pauses.total),
            "pauses": recording.pauses.count,
            "cycles": recording.cycles,
        },
    })
}

pub fn write(profile: &Profile) -> String {
    let recording = &profile.recording;
    let named_time = |name: Option<&str>, time| timed(json!({ "name": name }), time);
    let lists = [
        ("allocation_types", types(&recording.allocations)),
        ("live_at_stop", types(&recording.live_at_stop)),
        ("live_at_peak", types(&recording.live_at_peak)),
        ("advice", tips(profile)),
        ("functions", functions(profile)),
        (
            "lines",
            list(profile.lines(), |(name, line, time)| {
                timed(position(name, line), time)
            }),
        ),
        (
            "files",
            list(profile.files(), |(file, time)| named_time(Some(file), time)),
        ),
        (
            "mods",
            list(profile.mods(), |(name, time)| named_time(name, time)),
        ),
        ("machine_code", machine_code(profile)),
        ("forms", forms(profile)),
        ("handlers", list(profile.handlers(), named_count)),
        ("pairs", sequences(profile, 2)),
        ("triples", sequences(profile, 3)),
        ("field_sites", field_sites(profile)),
        ("allocation_sites", allocation_sites(profile)),
    ];
    let report = merged(totals(profile), lists.into_iter().collect());
    in_ascii(&format!("{report:#}\n"))
}

/// Scripts choose names, and JSON allows characters in them that would steer a terminal.
pub fn in_ascii(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..=b'~') => text.push(byte.into()),
            _ => text += &format!("\\u{unit:04x}"),
        }
    }
    text
}
