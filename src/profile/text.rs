//! The report for a person: at most 50 lines of 100 columns.

use std::cmp::Reverse;

use perilune_bytecode::clock;
use perilune_vm::recording::ByType;

use super::Profile;
use super::counts::{by_type, sum};
use super::machine_code::exits;
use super::names::{Kind, printable, shortened};
use super::times::Time;

const WIDTH: usize = 100;
/// Advice that saves a smaller share of the time is left out, unless too few instructions ran to tell.
const LEAST_SAVING: f64 = 0.01;
const FEWEST_TIMED: u64 = 1_000_000;
/// What is left for a name after three columns of numbers.
const NAME_WIDTH: usize = WIDTH - 29;

#[derive(Default)]
pub struct Page(pub String);

impl Page {
    pub fn line(&mut self, text: impl AsRef<str>) {
        self.0 += shortened(text.as_ref(), WIDTH).trim_end();
        self.0.push('\n');
    }

    fn heading(&mut self, text: impl AsRef<str>) {
        self.line("");
        self.line(text);
    }

    pub fn row(&mut self, [a, b, c]: [&str; 3], name: &str) {
        self.line(format!(
            "{a:>9}{b:>9}{c:>9}  {}",
            shortened(name, NAME_WIDTH)
        ));
    }
}

pub fn percent(part: f64, whole: f64) -> String {
    format!(
        "{:.1}%",
        if whole > 0.0 {
            100.0 * part / whole
        } else {
            0.0
        }
    )
}

fn share(part: u64, whole: u64) -> String {
    percent(part as f64, whole as f64)
}

/// At most eight characters.
pub fn count(count: u64) -> String {
    match count {
        ..10_000_000 => count.to_string(),
        10_000_000..10_000_000_000 => format!("{:.1}M", count as f64 / 1e6),
        _ => format!("{:.1}G", count as f64 / 1e9),
    }
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

fn duration(nanoseconds: f64) -> String {
    format!(
        "{:.*} ms",
        if nanoseconds < 1e7 { 3 } else { 1 },
        nanoseconds / 1e6
    )
}

fn sizes(amounts: &ByType) -> String {
    let types = by_type(amounts)
        .into_iter()
        .take(4)
        .map(|(name, amount)| format!("{name} {}", size(amount.bytes)));
    let types = types.collect::<Vec<_>>().join(", ");
    format!(
        "{}{}{types}",
        size(sum(amounts).bytes),
        if types.is_empty() { "" } else { ": " }
    )
}

fn times(page: &mut Page, profile: &Profile) {
    let (total, is_counted) = (profile.time_of(None), profile.recording.is_counted);
    let [scripts, natives, collector] = [Kind::Script, Kind::Native, Kind::Collector]
        .map(|kind| percent(profile.time_of(Some(kind)), total));
    let about = if is_counted { "about " } else { "" };
    page.line(format!("Time: {about}{} in scripts ({scripts}), natives ({natives}) and the collector ({collector})", duration(total)));
    let most = if is_counted { 5 } else { 7 };
    page.row(
        ["self", "total", if is_counted { "calls" } else { "" }],
        "function",
    );
    for row in profile.functions().iter().take(most) {
        let calls = if is_counted && !row.name.file.is_empty() {
            count(row.routine.calls)
        } else {
            String::new()
        };
        page.row(
            [
                &percent(row.time.own, total),
                &percent(row.time.total, total),
                &calls,
            ],
            &row.name.label(),
        );
    }
    let mut table = |title: &str, most: usize, rows: Vec<(String, Time)>| {
        page.row(["self", "total", "natives"], title);
        for (name, time) in rows.iter().take(most) {
            page.row(
                [time.own, time.total, time.native]
                    .map(|time| percent(time, total))
                    .each_ref()
                    .map(String::as_str),
                name,
            );
        }
    };
    let lines = profile
        .lines()
        .into_iter()
        .take(most)
        .map(|(name, line, time)| {
            (
                format!("{} in {}", name.position(line), printable(&name.name)),
                time,
            )
        });
    table("line", most, lines.collect());
    let (mods, files) = (profile.mods(), profile.files());
    if mods.iter().any(|(name, _)| name.is_some()) {
        table(
            "mod",
            most / 2 + 1,
            mods.into_iter()
                .map(|(name, time)| (name.map_or("[game]".into(), printable), time))
                .collect(),
        );
    } else if files.len() > 1 {
        table(
            "file",
            most / 2 + 1,
            files
                .into_iter()
                .map(|(name, time)| (printable(name), time))
                .collect(),
        );
    }
}

fn machine_code(page: &mut Page, profile: &Profile) {
    let (compiled, total) = (profile.compiled(), profile.time_of(None));
    if compiled.is_empty() {
        return page.heading("Machine code: none");
    }
    let bytes: usize = compiled.iter().map(|it| it.function.bytes).sum();
    let time = compiled.iter().map(|it| it.own_time).sum();
    page.heading(format!(
        "Machine code: {} in {} functions, which took {} of the time",
        size(bytes as u64),
        compiled.len(),
        percent(time, total)
    ));
    page.row(["self", "size", "compiled"], "function");
    for row in compiled.iter().take(4) {
        let (bytes, compilations) = match row.function.compilations {
            0 => ("inlined".into(), String::new()),
            times => (size(row.function.bytes as u64), format!("{times}x")),
        };
        page.row(
            [&percent(row.own_time, total), &bytes, &compilations],
            &row.name.label(),
        );
    }
    let exits = exits(&compiled);
    if !exits.is_empty() {
        page.line(format!("{:>9}  to the interpreter", "exits"));
    }
    for exit in exits.iter().take(3) {
        let position = shortened(&exit.name.position(exit.line), 36);
        page.line(format!(
            "{:>9}  {position}: {}",
            count(exit.count),
            exit.reason
        ));
    }
}

fn dispatch(page: &mut Page, profile: &Profile) {
    let [instructions, dispatches, falls] = profile.dispatch_totals();
    page.heading(format!("Dispatch: {instructions} instructions in {dispatches} handlers; {falls} fell to a slow path"));
    page.row(["count", "share", "slow"], "instruction");
    let mut forms = profile.forms();
    let common: Vec<_> = forms.drain(..forms.len().min(3)).collect();
    forms.sort_by_key(|form| Reverse(form.fall_count()));
    for form in common
        .iter()
        .chain(forms.iter().take(2).filter(|form| form.fall_count() > 0))
    {
        page.row(
            [
                &count(form.count),
                &share(form.count, instructions),
                &share(form.fall_count(), form.count),
            ],
            form.name,
        );
    }
    page.row(["count", "share", "fused"], "pair or triple");
    for length in [2, 3] {
        for (forms, sequence) in profile.sequences(length).iter().take(2) {
            let room = (NAME_WIDTH - 3 * (length - 1)) / length;
            let names: Vec<_> = forms
                .iter()
                .map(|&name| {
                    name.split('<')
                        .next()
                        .filter(|_| name.len() > room)
                        .unwrap_or(name)
                })
                .collect();
            page.row(
                [
                    &count(sequence.count),
                    &share(sequence.count, instructions),
                    &share(sequence.fused, sequence.count),
                ],
                &names.join(" + "),
            );
        }
    }
}

fn fields(page: &mut Page, profile: &Profile) {
    let totals = profile.field_totals();
    let all = totals.iter().sum();
    let [statics, cached, lookups] = totals.map(|count| format!("{count} ({})", share(count, all)));
    page.heading(format!(
        "Fields: static {statics}, cached {cached}, lookup {lookups}"
    ));
}

fn advice(page: &mut Page, profile: &Profile) {
    let total = profile.time_of(None);
    let is_too_short = profile.recording.is_counted && profile.dispatch_totals()[0] < FEWEST_TIMED;
    let mut tips = profile.advice();
    tips.retain(|tip| is_too_short || tip.saving > LEAST_SAVING * total);
    if !tips.is_empty() {
        page.heading(format!("{:>9}  advice", "saves"));
    }
    for tip in tips.iter().take(4) {
        let position = shortened(&tip.name.position(tip.line), 30);
        page.line(format!(
            "{:>9}  {position} {}",
            percent(tip.saving, total),
            tip.reason
        ));
        page.line(format!("{:>9}  fix: {}", "", tip.remedy));
    }
}

fn memory(page: &mut Page, profile: &Profile) {
    let recording = &profile.recording;
    page.heading(format!(
        "Allocations: {} of {}",
        sum(&recording.allocations).count,
        sizes(&recording.allocations)
    ));
    for (place, name, amount) in profile.allocation_sites().into_iter().take(3) {
        let position = format!(
            "{} in {}",
            place.name.position(place.line),
            printable(&place.name.name)
        );
        page.line(format!(
            "{:>9}{:>9}  {name:<10}{}",
            count(amount.count),
            size(amount.bytes),
            shortened(&position, NAME_WIDTH - 1)
        ));
    }
    page.line(format!("Most alive: {}", sizes(&recording.live_at_peak)));
    let pauses = &recording.pauses;
    page.line(format!(
        "Collector: {} cycles, {} pauses of {} in all, the longest {}",
        recording.cycles,
        pauses.count,
        duration(pauses.total),
        duration(pauses.longest)
    ));
}

pub fn write(profile: &Profile) -> String {
    let mut page = Page::default();
    match clock::exists() {
        true => times(&mut page, profile),
        false => page.line(format!("Time: {}", clock::MISSING)),
    }
    advice(&mut page, profile);
    if profile.recording.is_counted {
        dispatch(&mut page, profile);
        fields(&mut page, profile);
        page.line(
            "Machine code: counting turns it off. --sample shows what is compiled, and its exits",
        );
    } else {
        machine_code(&mut page, profile);
    }
    memory(&mut page, profile);
    page.0
}
