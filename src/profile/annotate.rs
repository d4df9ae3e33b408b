//! Listings of functions with what their instructions were linked to, and how often they ran.

use std::collections::HashMap;
use std::sync::Arc;

use perilune_bytecode::{Module, Verified, disassemble_decorated, list_function, source_lines};
use perilune_vm::recording::{Miss, Origin, Routine, Site};

use super::counts::{lookup_count, misses, run_count, sum};
use super::names::Name;
use super::text::percent;
use super::{Profile, advice};
use crate::module::{Code, DebugFile};

/// `file` may leave out leading folders.
fn is_in(name: &Name, file: &str) -> bool {
    name.file
        .strip_suffix(file)
        .is_some_and(|folder| folder.is_empty() || folder.ends_with(['/', '\\']))
}

/// The indices of the routines that `wanted` names.
fn find(profile: &Profile, wanted: &str) -> Vec<usize> {
    let scripts = profile
        .recording
        .routines
        .iter()
        .zip(&profile.names)
        .enumerate();
    let scripts = scripts.filter_map(|(index, (routine, name))| match &routine.origin {
        Origin::Script(module, function) => {
            Some((index, name, module.functions[*function as usize].last_line))
        }
        _ => None,
    });
    let position = wanted
        .rsplit_once(':')
        .and_then(|(file, line)| Some((file, line.parse::<u32>().ok()?)));
    if let Some((file, line)) = position {
        let around = scripts.filter(|&(_, name, last)| {
            is_in(name, file) && (name.line == 0 || (name.line..=last).contains(&line))
        });
        let innermost = around.clone().map(|(_, name, _)| name.line).max();
        return around
            .filter(|(_, name, _)| Some(name.line) == innermost)
            .map(|(index, ..)| index)
            .collect();
    }
    let dotted = wanted.replace(':', ".");
    let is_named = |name: &Name| {
        name.name == dotted
            || name.name.rsplit('.').next() == Some(wanted)
            || name.line == 0 && (wanted == "main" || is_in(name, wanted))
    };
    scripts
        .filter(|(_, name, _)| is_named(name))
        .map(|(index, ..)| index)
        .collect()
}

/// The form that an instruction last ran in, after a `+` if the handler before runs it too.
fn form(profile: &Profile, site: &Site) -> String {
    site.links.first().map_or(String::new(), |link| {
        let joint = if link.dispatches <= link.count / 2 {
            "+ "
        } else {
            ""
        };
        format!("{joint}{}", profile.form_name(link.form))
    })
}

/// An instruction's form, and how it fared.
fn describe(profile: &Profile, site: &Site) -> String {
    let mut text = form(profile, site);
    let falls: u64 = site
        .links
        .iter()
        .flat_map(|link| &link.falls)
        .map(|(_, count)| count)
        .sum();
    if falls > 0 {
        text += &format!("; {falls} slow");
    }
    if let Some(field) = &site.field {
        let counts = [
            (field.statics, "static"),
            (field.cached, "cached"),
            (lookup_count(field), "lookup"),
        ];
        text.extend(
            counts
                .iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, kind)| format!("; {count} {kind}")),
        );
        if let Some(&(miss, _)) = misses(field)
            .first()
            .filter(|(miss, _)| *miss != Miss::FirstRuns)
        {
            text += &format!(" ({})", advice::lookups::explain(miss, field).reason);
        } else if field.layouts.len() > 1 {
            text += &format!(" ({})", advice::lookups::layouts_seen(field));
        }
    }
    if let Some(amount) = site.allocations.as_deref().map(sum) {
        text += &format!("; {} allocations of {} bytes", amount.count, amount.bytes);
    }
    text
}

fn list(profile: &Profile, routine: &Routine, lines: &[&[u8]], total: f64) -> Option<String> {
    let Origin::Script(module, index) = &routine.origin else {
        return None;
    };
    let listing = list_function(&module.functions[*index as usize], lines, &|pc, row| {
        let site = &routine.sites[pc];
        let count = if profile.recording.is_counted {
            run_count(site).to_string()
        } else {
            String::new()
        };
        format!(
            "{count:>11}{:>7}{row:<52}  {}",
            percent(site.time, total),
            describe(profile, site)
        )
    });
    Some(format!(
        "      count   time    pc   line  stored instruction{:20}linked as\n{listing}",
        ""
    ))
}

pub fn write(
    profile: &Profile,
    function: &str,
    read_source: &dyn Fn(&str) -> Option<Vec<u8>>,
) -> Option<String> {
    let (found, total) = (find(profile, function), profile.time_of(None));
    // Any number of the functions may share a file.
    let mut sources = HashMap::new();
    for name in found
        .iter()
        .map(|&index| &profile.names[index])
        .filter(|name| name.is_in_file)
    {
        let read = || read_source(&name.file).unwrap_or_default();
        sources.entry(&name.file).or_insert_with(read);
    }
    let lines: HashMap<_, _> = sources
        .iter()
        .map(|(&file, text)| (file, source_lines(text)))
        .collect();
    let listings = found.into_iter().filter_map(|index| {
        let (routine, name) = (&profile.recording.routines[index], &profile.names[index]);
        let lines = lines.get(&name.file).filter(|_| name.is_in_file);
        let lines = lines.map_or(&[][..], Vec::as_slice);
        let calls = if profile.recording.is_counted {
            format!(", {} calls", routine.calls)
        } else {
            String::new()
        };
        Some(format!(
            "{}{calls}\n{}",
            name.label(),
            list(profile, routine, lines, total)?
        ))
    });
    Some(listings.collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty())
}

impl Profile {
    /// What `perilune disasm --linked` prints: the instructions of a module, each with the form in
    /// which it ran. `source`, which may be empty, is shown among them. Its wording may change.
    pub fn linked_listing(
        &self,
        module: &crate::Module,
        debug_file: Option<&DebugFile>,
        source: &[u8],
    ) -> String {
        let list = |chunk: &Arc<Verified>| {
            let restored = debug_file.and_then(|file| file.0.restore(chunk));
            self.list_linked(chunk, restored.as_ref().unwrap_or(chunk), source)
        };
        match &module.0 {
            Code::Chunk(chunk) => list(chunk),
            Code::Bundle(bundle) => bundle.modules.values().map(list).collect(),
        }
    }

    /// `shown` is `module` with or without its debug information.
    fn list_linked(&self, module: &Module, shown: &Module, source: &[u8]) -> String {
        let is_its = |of: &Module, index: usize| {
            let code = module.functions.get(index).map(|function| &function.code);
            (&of.source, of.stamp, Some(&of.functions[index].code))
                == (&module.source, module.stamp, code)
        };
        let routines = self
            .recording
            .routines
            .iter()
            .filter_map(|routine| match &routine.origin {
                Origin::Script(of, index) if is_its(of, *index as usize) => {
                    Some((*index as usize, routine))
                }
                _ => None,
            });
        let routines: HashMap<_, _> = routines.collect();
        disassemble_decorated(shown, source, &|function, pc, row| {
            let form = routines
                .get(&function)
                .map(|routine| form(self, &routine.sites[pc]));
            format!(
                "{row:<52}  {}",
                form.filter(|form| !form.is_empty())
                    .as_deref()
                    .unwrap_or("-")
            )
        })
    }
}
