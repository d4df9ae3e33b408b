//! What tools are told of machine code.

use std::fs::OpenOptions;
use std::io::{self, Write};

use perilune_native::Reason;

use super::Jit;
use super::feedback::Function;
use crate::object::Proto;
use crate::state::{CompiledFunction, NativeExit, State};

fn explain(reason: Reason) -> &'static str {
    match reason {
        Reason::Type => "a value had another type",
        Reason::Shape => "a table had other fields or another metatable",
        Reason::Range => "a key or a number was out of the usual range",
        Reason::Callee => "another function was called, or was the caller",
        Reason::Declined => "it needed the interpreter",
        Reason::Unreached => "the code had not run before",
        Reason::Hoisted => "the loop started with other types or tables",
        Reason::Fuel | Reason::Memory | Reason::Room(..) => "the VM had work to do",
    }
}

fn source_of(proto: &Proto) -> String {
    String::from_utf8_lossy(&proto.module.short_source(proto.index)).into_owned()
}

impl State {
    /// The functions that have machine code or have had some, by their places in the source.
    pub fn compiled_functions(&self) -> Vec<CompiledFunction> {
        let jit = &self.host.jit;
        let describe = |function: &Function| {
            let (installed, stored) = (
                function.unit.and_then(|it| jit.units.get(&it)),
                function.proto.function(),
            );
            let exits = function
                .exits
                .iter()
                .map(|(&(pc, reason), &count)| NativeExit {
                    line: stored.debug.lines.get(pc as usize).copied(),
                    reason: explain(reason),
                    count,
                });
            let mut exits: Vec<_> = exits.collect();
            exits.sort_by_key(|exit| (std::cmp::Reverse(exit.count), exit.line, exit.reason));
            CompiledFunction {
                source: source_of(&function.proto),
                line: stored.first_line,
                compilations: function.compilations,
                bytes: installed.map_or(0, |it| it.unit.code_bytes()),
                is_inlined: function.is_inlined,
                exits,
                listing: installed
                    .map(|it| it.unit.listing.clone())
                    .unwrap_or_default(),
            }
        };
        let compiled = jit
            .functions
            .values()
            .filter(|it| it.compilations > 0 || it.is_inlined);
        let mut all: Vec<_> = compiled.map(describe).collect();
        all.sort_by(|a, b| (&a.source, a.line).cmp(&(&b.source, b.line)));
        all
    }

    /// From now on, lists each region where Linux's `perf` looks for the names of machine code.
    pub fn write_perf_map(&mut self) -> io::Result<()> {
        let path = format!("/tmp/perf-{}.map", std::process::id());
        let mut options = OpenOptions::new();
        // Anyone can write to that folder, so a link that waits there is not followed.
        #[cfg(target_os = "linux")]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NOFOLLOW);
        self.host.jit.perf_map = Some(options.append(true).create(true).open(path)?);
        Ok(())
    }
}

impl Jit {
    pub(super) fn list_for_perf(&mut self, number: u32) {
        let (Some(file), Some(installed)) = (&mut self.perf_map, self.units.get(&number)) else {
            return;
        };
        let proto = installed.grounds.functions[0].0;
        let (source, lines) = (
            source_of(&proto).replace(char::is_control, " "),
            &proto.function().debug.lines,
        );
        for (region, code) in installed
            .unit
            .regions
            .iter()
            .zip(installed.code.iter().cycle())
        {
            let (start, line) = (
                code.address(region.start).addr(),
                lines.get(region.entry as usize).unwrap_or(&0),
            );
            let entry = format!(
                "{start:x} {:x} {source}:{} from line {line}\n",
                region.end - region.start,
                proto.function().first_line
            );
            // A name that is missing from a profile is no reason to stop a game.
            file.write_all(entry.as_bytes()).ok();
        }
    }
}
