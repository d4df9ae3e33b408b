//! Tracebacks.

use crate::error::Error;
use crate::exec::FrameRef;
use crate::object::{Gc, Thread};
use crate::state::State;

/// A long traceback shows this many innermost and outermost levels.
const INNER_LEVELS: usize = 10;

const OUTER_LEVELS: usize = 11;

pub(super) const HEADING: &[u8] = b"stack traceback:";

/// A traceback stops growing here, however many coroutines its error ends.
const MAX_EXTENDED: usize = 8 << 10;

pub(super) fn unnamed_function(source: &[u8], first_line: u32) -> Vec<u8> {
    match first_line {
        0 => b"main chunk".to_vec(),
        line => [b"function <", source, format!(":{line}>").as_bytes()].concat(),
    }
}

impl State {
    /// Adds the running thread's frames to an error's traceback, unless it has them.
    pub fn extend_traceback(&mut self, error: &mut Error) {
        if error.0.traceback.is_none() {
            error.0.traceback = self.follow_trail(error);
        }
        let (thread, details) = (self.thread, &mut *error.0);
        if std::mem::replace(&mut details.traced_thread, thread.address()) == thread.address() {
            return;
        }
        self.add_frames(&mut details.traceback, thread, "passed on by");
    }

    /// Starts a traceback with a thread's frames, or adds them after a line that says `link`.
    pub fn add_frames(&mut self, traceback: &mut Option<Vec<u8>>, thread: Gc<Thread>, link: &str) {
        let own = self.traceback(thread, 0);
        match traceback {
            None => *traceback = Some(own),
            Some(text) if text.len() < MAX_EXTENDED && own.len() > HEADING.len() => {
                text.extend(format!("\n\t(...{link}...)").bytes());
                text.extend(&own[HEADING.len()..]);
            }
            Some(_) => {}
        }
    }

    fn describe_function(&self, frame: FrameRef) -> Vec<u8> {
        let name = self
            .global_name(frame.function())
            .map(|name| ("function", name))
            .or_else(|| frame.name());
        if let Some((kind, name)) = name {
            return [kind.as_bytes(), b" '", &name, b"'"].concat();
        }
        frame
            .function()
            .as_closure()
            .map_or(b"?".to_vec(), |closure| {
                unnamed_function(&frame.short_source(), closure.proto.function().first_line)
            })
    }

    pub fn traceback(&mut self, thread: Gc<Thread>, level: usize) -> Vec<u8> {
        let levels = FrameRef::levels(thread).skip(level);
        let count = levels.clone().count();
        self.budget.spend(count / 8);
        let skipped = if count > INNER_LEVELS + OUTER_LEVELS + 1 {
            INNER_LEVELS..count - OUTER_LEVELS
        } else {
            0..0
        };
        let mut text = HEADING.to_vec();
        for (position, frame) in levels.enumerate() {
            if !skipped.contains(&position) {
                text.extend(
                    [
                        b"\n\t",
                        &frame.source_and_line()[..],
                        b" in ",
                        &self.describe_function(frame),
                    ]
                    .concat(),
                );
                if frame.is_tail_call() {
                    text.extend(b"\n\t(...tail calls...)");
                }
            } else if position == skipped.start {
                // Lua's count leaves out the level whose place this line takes.
                text.extend(format!("\n\t...\t(skipping {} levels)", skipped.len() - 1).as_bytes());
            }
        }
        text
    }
}
