//! The file format of speedscope.

use serde_json::{Value, json};

use super::Profile;
use super::json::in_ascii;

pub fn write(profile: &Profile) -> String {
    let frames = profile.names.iter().map(|name| match &*name.file {
        "" => json!({ "name": name.label() }),
        file => json!({ "name": name.name, "file": file, "line": name.line }),
    });
    let mut stacks: Vec<_> = profile.recording.stacks.iter().collect();
    stacks.sort_by_key(|(stack, _)| stack);
    let (samples, weights): (Vec<_>, Vec<_>) = (stacks.into_iter())
        .map(|(stack, time)| (stack, time.round() as u64))
        .unzip();
    let report = json!({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": concat!("perilune@", env!("CARGO_PKG_VERSION")),
        "shared": { "frames": frames.collect::<Value>() },
        "profiles": [{
            "type": "sampled", "name": "Scripts", "unit": "nanoseconds",
            "startValue": 0, "endValue": weights.iter().sum::<u64>(),
            "samples": samples, "weights": weights,
        }],
    });
    in_ascii(&format!("{report}\n"))
}
