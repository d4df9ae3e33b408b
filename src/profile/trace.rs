//! The timeline, in Chrome's trace format.

use std::collections::HashMap;
use std::fmt::{self, Write};

use perilune_vm::recording::{Happening, Span};
use serde_json::Value;

use super::Profile;
use super::json::in_ascii;

/// The rows of a viewer, which it takes for threads.
const TRACKS: [&str; 4] = [
    "Frames",
    "Calls from the host",
    "Scripts (sampled)",
    "Collector",
];

/// There are many, so they are written as they come, with no tree.
struct Events(String);

/// Nanoseconds, which show as microseconds.
struct Time(f64);

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanoseconds = self.0.round() as u64;
        write!(out, "{}.{:03}", nanoseconds / 1000, nanoseconds % 1000)
    }
}

/// A string of JSON.
struct Quoted(String);

fn quoted(text: &str) -> Quoted {
    Quoted(in_ascii(&Value::from(text).to_string()))
}

impl Events {
    fn add(&mut self, phase: char, track: usize, Quoted(name): &Quoted, rest: fmt::Arguments<'_>) {
        let separator = if self.0.ends_with('[') { "" } else { "," };
        // A string takes all that is written to it.
        _ = write!(
            self.0,
            "{separator}\n{{\"ph\":\"{phase}\",\"pid\":1,\"tid\":{},\"name\":{name},{rest}}}",
            track + 1
        );
    }

    fn span(&mut self, track: usize, category: &str, name: &Quoted, start: f64, end: f64) {
        let (start, length) = (Time(start), Time(end.round() - start.round()));
        self.add(
            'X',
            track,
            name,
            format_args!(r#""cat":"{category}","ts":{start},"dur":{length}"#),
        );
    }
}

/// Joins the frames that one stack shares with the next into one span.
fn add_stacks(events: &mut Events, profile: &Profile, labels: &[Quoted]) {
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
    let labels: Vec<_> = (profile.names.iter())
        .map(|name| quoted(&name.label()))
        .collect();
    let [call, collection, heap] = ["call", "collection", "Heap"].map(quoted);
    let mut events = Events(r#"{"displayTimeUnit":"ms","traceEvents":["#.into());
    let (mut frames, mut tasks) = (0, HashMap::new());
    let threads = TRACKS
        .iter()
        .zip(0..)
        .map(|(name, track)| ("thread_name", track, *name));
    for (kind, track, name) in [("process_name", 0, "Perilune")].into_iter().chain(threads) {
        events.add(
            'M',
            track,
            &quoted(kind),
            format_args!(r#""args":{{"name":"{name}"}}"#),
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
                events.span(0, "frame", &quoted(&format!("frame {frames}")), start, end);
            }
            Happening::Call(routine) => {
                let name = routine.map_or(&call, |it| &labels[it as usize]);
                events.span(1, "call", name, start, end);
            }
            Happening::Collection { bytes } => {
                events.span(3, "gc", &collection, start, end);
                let end = Time(end);
                events.add(
                    'C',
                    3,
                    &heap,
                    format_args!(r#""ts":{end},"args":{{"bytes":{bytes}}}"#),
                );
            }
            Happening::Wait {
                task,
                routine,
                line,
                is_pause,
            } => {
                let (name, count) = (&profile.names[routine as usize], tasks.len());
                let id = *tasks.entry(task).or_insert(count + 1);
                let kind = if is_pause { "pause" } else { "wait" };
                let name = quoted(&format!("{kind} at {}", name.position(line)));
                for (phase, time) in [('b', Time(start)), ('e', Time(end))] {
                    events.add(
                        phase,
                        1,
                        &name,
                        format_args!(r#""cat":"wait","id":{id},"ts":{time}"#),
                    );
                }
            }
            Happening::Stack(_) => {}
        }
    }
    add_stacks(&mut events, profile, &labels);
    events.0 + "\n]}\n"
}
