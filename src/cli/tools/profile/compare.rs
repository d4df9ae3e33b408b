//! What has changed between two JSON profiles.

use std::{collections::BTreeMap, fs::File, io::BufReader, path::Path};

use perilune::HeapSnapshot;
use serde_json::Value;

use super::{Failure, Outcome, failure};

/// Each has its title and its place in a profile.
const TOTALS: [(&str, &str); 13] = [
    ("time (ms)", "/time/total_ms"),
    ("  in scripts", "/time/script_ms"),
    ("  in natives", "/time/native_ms"),
    ("  in the collector", "/time/collector_ms"),
    ("longest pause (ms)", "/gc/max_pause_ms"),
    ("instructions", "/instructions"),
    ("dispatches", "/dispatches"),
    ("falls to a slow path", "/falls"),
    ("static field accesses", "/fields/static"),
    ("cached field accesses", "/fields/cached"),
    ("field lookups", "/fields/lookup"),
    ("allocations", "/allocations/count"),
    ("bytes allocated", "/allocations/bytes"),
];

/// Each has its title, its list, the number that is compared, and the texts that identify a row.
/// Lines move as code is edited, so they are no part of that.
const TABLES: [(&str, &str, &str, &[&str]); 5] = [
    (
        "self time (ms) by function",
        "functions",
        "self_ms",
        &["name", "file"],
    ),
    ("self time (ms) by mod", "mods", "self_ms", &["name"]),
    ("count by instruction", "forms", "count", &["name"]),
    (
        "lookups by field and function",
        "field_sites",
        "lookup",
        &["field", "function", "file"],
    ),
    (
        "bytes by type and function",
        "allocation_sites",
        "bytes",
        &["type", "function", "file"],
    ),
];
const ROWS: usize = 5;

fn read(path: &Path) -> Outcome<Value> {
    let file = File::open(path).map_err(|error| failure("read", path, &error))?;
    let refuse = |reason: &str| {
        Failure::message(format!(
            "{} is not a JSON profile: {reason}",
            path.display()
        ))
    };
    let parsed = serde_json::from_reader(BufReader::new(file));
    let profile: Value = parsed.map_err(|error| match error.is_io() {
        true => failure("read", path, &error.into()),
        false => refuse(&error.to_string()),
    })?;
    match profile["format"].as_u64() {
        None if profile["heap_format"].is_number() => Ok(profile),
        Some(1) if profile["time"]["total_ms"].is_number() => Ok(profile),
        Some(2..) => Err(refuse("its format is newer than this version reads")),
        _ => Err(refuse("make one with --format json")),
    }
}

fn row(values: [f64; 2], is_time: bool, name: &str) -> String {
    let [before, after] = values;
    let change = match values {
        _ if before == after => "same".into(),
        [0.0, _] => "new".into(),
        _ => format!("{:+.1}%", 100.0 * (after - before) / before),
    };
    let digits = if is_time { 3 } else { 0 };
    format!("{before:>14.digits$}{after:>14.digits$}{change:>11}  {name}\n")
}

fn heading(title: &str) -> String {
    format!("{:>14}{:>14}{:>11}  {title}\n", "before", "after", "change")
}

pub fn compare(before: &Path, after: &Path) -> Outcome<String> {
    let profiles = [read(before)?, read(after)?];
    if profiles.iter().any(|it| it["heap_format"].is_number()) {
        let snapshot = |json: &Value, path: &Path| {
            HeapSnapshot::from_json(&json.to_string())
                .map_err(|error| Failure::message(format!("{}: {error}", path.display())))
        };
        return Ok(snapshot(&profiles[1], after)?
            .since(&snapshot(&profiles[0], before)?)
            .text());
    }
    let mut report = heading("total");
    for (title, place) in TOTALS {
        if let [Some(before), Some(after)] = profiles
            .each_ref()
            .map(|profile| profile.pointer(place)?.as_f64())
        {
            report += &row([before, after], place.ends_with("_ms"), title);
        }
    }
    let is_alike = profiles[0]["mode"] == profiles[1]["mode"];
    for (title, list, number, keys) in TABLES {
        let mut rows = BTreeMap::<String, [f64; 2]>::new();
        for (side, profile) in profiles.iter().enumerate() {
            for item in profile[list].as_array().into_iter().flatten() {
                let texts = keys.iter().filter_map(|&key| item[key].as_str());
                let name = texts
                    .map(|text| text.chars().take(60).flat_map(char::escape_debug).collect())
                    .collect::<Vec<String>>()
                    .join(", ");
                rows.entry(name).or_default()[side] += item[number].as_f64().unwrap_or(0.0);
            }
        }
        let mut rows: Vec<_> = rows
            .into_iter()
            .filter(|(name, [before, after])| before != after && !name.is_empty())
            .collect();
        rows.sort_by(|(_, a), (_, b)| (b[1] - b[0]).abs().total_cmp(&(a[1] - a[0]).abs()));
        let is_time = number.ends_with("_ms");
        if !rows.is_empty() && (is_alike || is_time) {
            report += &format!("\n{}", heading(title));
            report.extend(
                rows.iter()
                    .take(ROWS)
                    .map(|(name, values)| row(*values, is_time, name)),
            );
        }
    }
    if !is_alike {
        report += "\nOnly one profile has counts, and its script times are estimates.\n";
    }
    Ok(report)
}
