//! The timeline, in Chrome's trace format.

use std::collections::HashMap;

use perilune_vm::recording::{Happening, Span};
use serde_json::{Value, json};

use super::Profile;
use super::json::in_ascii;

/// The rows of a viewer, which it takes for threads.
const TRACKS: [&str; 4] = [
    "Frames",
    "Calls from the host",
    "Scripts (sampled)",
    "Collector",
];

#[derive(Default)]
struct Events(Vec<String>);

fn microseconds(nanoseconds: f64) -> f64 {
    nanoseconds.round() / 1e3
}

impl Events {
    fn add(&mut self, mut event: Value) {
        event["pid"] = 1.into();
        self.0.push(event.to_string());
    }

    fn span(&mut self, track: usize, category: &str, name: &str, start: f64, end: f64) {
        let (start, end) = (start.round(), end.round());
        self.add(json!({
            "ph": "X", "tid": track + 1, "cat": category, "name": name,
            "ts": microseconds(start), "dur": microseconds(end - start),
        }));
    }
}

/// Joins the frames that one stack shares with the next into one span.
fn add_stacks(events: &mut Events, profile: &Profile, labels: &[String]) {
    let (mut open, mut last_end, mut spans) = (Vec::<(u32, f64)>::new(), 0.0, Vec::new());
    let stacks = profile
        .recording
        .timeline
        .iter()
        .filter_map(|span| match &span.what {
            Happening::Stack(stack) => Some((&stack[..], span.start, span.end)),
            _ => None,
        });
    for (stack, start, end) in stacks.chain([(&[][..], 0.0, 0.0)]) {
        let shared = open
            .iter()
            .zip(stack)
            .take_while(|(open, routine)| open.0 == **routine && start == last_end)
            .count();
        let ended = open.drain(shared..).zip(shared..);
        spans.extend(
            ended.map(|((routine, start), depth)| (start, depth, last_end, routine as usize)),
        );
        open.extend(stack[shared..].iter().map(|&routine| (routine, start)));
        last_end = end;
    }
    // A viewer nests spans that start together in the order given.
    spans.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    for (start, _, end, routine) in spans
        .into_iter()
        .filter(|it| !profile.names[it.3].name.is_empty())
    {
        events.span(2, "script", &labels[routine], start, end);
    }
}

pub fn write(profile: &Profile) -> String {
    let labels: Vec<_> = profile.names.iter().map(|name| name.label()).collect();
    let (mut events, mut frames, mut tasks) = (Events::default(), 0, HashMap::new());
    events.add(
        json!({ "ph": "M", "tid": 1, "name": "process_name", "args": { "name": "Perilune" } }),
    );
    for (name, track) in TRACKS.iter().zip(1..) {
        events.add(
            json!({ "ph": "M", "tid": track, "name": "thread_name", "args": { "name": name } }),
        );
    }
    for &Span {
        start,
        end,
        ref what,
    } in &profile.recording.timeline
    {
        match *what {
            Happening::Frame => {
                frames += 1;
                events.span(0, "frame", &format!("frame {frames}"), start, end);
            }
            Happening::Call(routine) => events.span(
                1,
                "call",
                routine.map_or("call", |it| &labels[it as usize]),
                start,
                end,
            ),
            Happening::Collection { bytes } => {
                events.span(3, "gc", "collection", start, end);
                events.add(json!({ "ph": "C", "tid": 4, "name": "Heap", "ts": microseconds(end), "args": { "bytes": bytes } }));
            }
            Happening::Wait {
                task,
                routine,
                line,
                is_pause,
            } => {
                let (name, count) = (&profile.names[routine as usize], tasks.len());
                let id = *tasks.entry(task).or_insert(count + 1);
                let name = format!(
                    "{} at {}",
                    if is_pause { "pause" } else { "wait" },
                    name.position(line)
                );
                for (phase, time) in [("b", start), ("e", end)] {
                    events.add(json!({ "ph": phase, "tid": 2, "cat": "wait", "id": id, "name": name, "ts": microseconds(time) }));
                }
            }
            Happening::Stack(_) => {}
        }
    }
    add_stacks(&mut events, profile, &labels);
    let events = events.0.join(",\n");
    in_ascii(&format!(
        "{{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n{events}\n]}}\n"
    ))
}
