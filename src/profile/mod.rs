//! Profiles: where a VM's time, dispatch and memory went.
//!
#![cfg_attr(feature = "compiler", doc = include_str!("../../spec/profiling.md"))]
#![cfg_attr(feature = "compiler", doc = include_str!("../../spec/memory.md"))]

mod advice;
mod annotate;
mod counts;
mod definitions;
mod folded;
mod heap;
mod json;
mod machine_code;
mod names;

mod speedscope;
mod text;
mod times;
mod trace;

use std::fmt;

use perilune_vm::library::*;
use perilune_vm::recording::{Origin, Recording, Site, Wishes};

use crate::{Lua, Scope};
#[cfg(any(feature = "cli", feature = "debugger"))]
pub(crate) use definitions::names as defined_names;
pub use heap::{HeapGroup, HeapSnapshot};
use names::{Kind, Name};

/// What a profile records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProfileMode {
    /// Times, and exact counts of instructions, field accesses and allocations. Scripts run a few
    /// times slower, which the times leave out.
    #[default]
    Full,
    /// Times, collector pauses and totals of memory, at a cost of a few percent.
    Sampling,
    /// Sampling, and for [`Profile::trace`] when each frame, call, collection and wait took place.
    Timeline,
    /// A full profile that also notes the line which makes each object, for the
    /// [snapshots](Lua::heap_snapshot) that are taken meanwhile. Starting it runs a full collection.
    Heap,
}

/// What a VM did between [`Lua::start_profile`] and [`Lua::stop_profile`].
pub struct Profile {
    recording: Recording,
    /// One for each of the recording's routines.
    names: Vec<Name>,
}

impl Lua {
    /// Starts recording a profile, in place of any that is being recorded. The time that the host
    /// spends between its calls is left out.
    ///
    /// Where there are threads, a long profile keeps one that wakes every few milliseconds.
    pub fn start_profile(&mut self, mode: ProfileMode) {
        self.scope(|cx| Profile::start(cx, mode));
    }

    /// Ends the profile, if one is being recorded. This runs a full collection, to see what is alive.
    pub fn stop_profile(&mut self) -> Option<Profile> {
        self.scope(Profile::stop)
    }

    /// Tells a timeline that a frame of the game begins. Without this, each update of the scheduler does.
    pub fn mark_frame(&mut self) {
        self.scope(|cx| cx.mark_frame());
    }
}

impl Profile {
    pub(crate) fn start(cx: &Scope<'_>, mode: ProfileMode) {
        cx.start_recording(Wishes {
            counts: matches!(mode, ProfileMode::Full | ProfileMode::Heap),
            timeline: mode == ProfileMode::Timeline,
            births: mode == ProfileMode::Heap,
            omits_live: false,
        });
    }

    pub(crate) fn stop(cx: &Scope<'_>) -> Option<Profile> {
        let mut recording = cx.stop_recording()?;
        let names = names::of_routines(&recording.routines);
        // A native with no name only passes a call on.
        recording.stacks.retain_mut(|(stack, _)| {
            stack.retain(|&routine| {
                let name = &names[routine as usize];
                name.kind != Kind::Native || !name.name.is_empty()
            });
            !stack.is_empty()
        });
        Some(Profile { recording, names })
    }

    /// A summary that fits a screen, with the worst of each kind first.
    pub fn text(&self) -> String {
        text::write(self)
    }

    /// Everything, as the JSON object that the manual's page on profiling describes.
    pub fn json(&self) -> String {
        json::write(self)
    }

    /// One line for each call stack with its microseconds, as flame graph tools read them.
    pub fn folded(&self) -> String {
        folded::write(self)
    }

    /// The call stacks with their times, as a file for <https://www.speedscope.app>.
    pub fn speedscope(&self) -> String {
        speedscope::write(self)
    }

    /// The timeline in Chrome's trace format, for Perfetto and the like. It is empty unless the mode was
    /// [`ProfileMode::Timeline`].
    pub fn trace(&self) -> String {
        trace::write(self)
    }

    /// The source and linked instructions, with their counts, of each function that ran and that
    /// `function` names: `update`, `World.update` or `world.lua:12`. `None` if there is none.
    ///
    /// `read_source` gets a file's name, and gives its text if it can.
    pub fn annotate(
        &self,
        function: &str,
        read_source: impl Fn(&str) -> Option<Vec<u8>>,
    ) -> Option<String> {
        annotate::write(self, function, &read_source)
    }

    /// Every instruction of every script function.
    fn sites(&self) -> impl Iterator<Item = Located<'_>> {
        let routines = self.recording.routines.iter().zip(&self.names);
        let scripts = routines.filter_map(|(routine, name)| match &routine.origin {
            Origin::Script(module, index) => {
                Some((routine, name, &module.functions[*index as usize]))
            }
            _ => None,
        });
        scripts.flat_map(|(routine, name, function)| {
            routine
                .sites
                .iter()
                .enumerate()
                .map(move |(pc, site)| Located {
                    name,
                    function,
                    pc,
                    line: routine.lines[site.line as usize].number,
                    site,
                })
        })
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Profile").finish_non_exhaustive()
    }
}

/// An instruction, with where it is.
#[derive(Clone, Copy)]
struct Located<'p> {
    name: &'p Name,
    function: &'p perilune_bytecode::Function,
    pc: usize,
    line: u32,
    site: &'p Site,
}
