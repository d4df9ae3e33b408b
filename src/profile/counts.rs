//! Sums of the counts of instructions, field accesses and allocations, each with the most first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use perilune_bytecode::Instr;
use perilune_vm::recording::{Amount, ByType, FieldSite, Link, Miss, Sequence, Site, TYPE_NAMES};

use super::names::lossy;
use super::{Located, Profile};

pub struct FormCount<'p> {
    pub name: &'p str,
    pub count: u64,
    /// By the form that finished the work.
    pub falls: Vec<(&'p str, u64)>,
}

impl FormCount<'_> {
    pub fn fall_count(&self) -> u64 {
        self.falls.iter().map(|(_, count)| count).sum()
    }
}

fn most_first<T>(rows: impl IntoIterator<Item = T>, count: impl Fn(&T) -> u64) -> Vec<T> {
    let mut rows: Vec<_> = rows.into_iter().filter(|row| count(row) > 0).collect();
    rows.sort_by_key(|row| Reverse(count(row)));
    rows
}

pub fn run_count(site: &Site) -> u64 {
    site.links.iter().map(|link| link.count).sum()
}

pub fn lookup_count(field: &FieldSite) -> u64 {
    field.lookups.iter().sum()
}

/// Why a site looked its field up, and how often.
pub fn misses(field: &FieldSite) -> Vec<(Miss, u64)> {
    most_first(
        Miss::ALL.map(|miss| (miss, field.lookups[miss as usize])),
        |&(_, count)| count,
    )
}

pub fn by_type(amounts: &ByType) -> Vec<(&'static str, Amount)> {
    most_first(TYPE_NAMES.into_iter().zip(*amounts), |(_, amount)| {
        amount.bytes
    })
}

pub fn sum(amounts: &ByType) -> Amount {
    let mut sum = Amount::default();
    amounts.iter().for_each(|&amount| sum += amount);
    sum
}

impl Located<'_> {
    /// The field that the instruction names, and whether it stores to it.
    pub fn field(&self) -> (String, bool) {
        let (key, is_store) = match self.function.code[self.pc] {
            Instr::GetField { key, .. }
            | Instr::GetUpField { key, .. }
            | Instr::GetSlot { key, .. }
            | Instr::GetUpSlot { key, .. }
            | Instr::GetMethod { key, .. } => (Some(key), false),
            Instr::SetField { key, .. }
            | Instr::SetUpField { key, .. }
            | Instr::SetSlot { key, .. }
            | Instr::SetUpSlot { key, .. } => (Some(key), true),
            _ => (None, false),
        };
        (
            lossy(
                key.and_then(|key| self.function.string(key))
                    .unwrap_or_default(),
            ),
            is_store,
        )
    }
}

impl Profile {
    fn all_sites(&self) -> impl Iterator<Item = &Site> {
        self.recording
            .routines
            .iter()
            .flat_map(|routine| &routine.sites)
    }

    fn links(&self) -> impl Iterator<Item = &Link> {
        self.all_sites().flat_map(|site| &site.links)
    }

    pub(super) fn form_name(&self, form: u16) -> &str {
        &self.recording.forms[usize::from(form)]
    }

    /// The instructions, the handlers that were entered for them, and the falls to a slow path.
    pub(super) fn dispatch_totals(&self) -> [u64; 3] {
        self.links()
            .fold([0; 3], |[count, dispatches, falls], link| {
                let more_falls: u64 = link.falls.iter().map(|(_, count)| count).sum();
                [
                    count + link.count,
                    dispatches + link.dispatches,
                    falls + more_falls,
                ]
            })
    }

    pub(super) fn forms(&self) -> Vec<FormCount<'_>> {
        let mut forms = BTreeMap::<&str, (u64, BTreeMap<&str, u64>)>::new();
        for link in self.links() {
            let (count, falls) = forms.entry(self.form_name(link.form)).or_default();
            *count += link.count;
            for &(slow, count) in &link.falls {
                *falls.entry(self.form_name(slow)).or_default() += count;
            }
        }
        let forms = forms.into_iter().map(|(name, (count, falls))| FormCount {
            name,
            count,
            falls: most_first(falls, |&(_, count)| count),
        });
        most_first(forms, |form| form.count)
    }

    pub(super) fn handlers(&self) -> Vec<(&str, u64)> {
        let mut handlers = BTreeMap::<&str, u64>::new();
        for link in self.links() {
            *handlers.entry(self.form_name(link.handler)).or_default() += link.dispatches;
        }
        most_first(handlers, |&(_, count)| count)
    }

    pub(super) fn sequences(&self, length: usize) -> Vec<(Vec<&str>, &Sequence)> {
        let sequences = self
            .recording
            .sequences
            .iter()
            .filter(|sequence| sequence.forms.len() == length);
        let named = sequences.map(|sequence| {
            (
                sequence
                    .forms
                    .iter()
                    .map(|&form| self.form_name(form))
                    .collect(),
                sequence,
            )
        });
        most_first(named.collect::<BTreeMap<_, _>>(), |(_, sequence)| {
            sequence.count
        })
    }

    /// The static accesses, the cached ones and the lookups.
    pub(super) fn field_totals(&self) -> [u64; 3] {
        let fields = self.all_sites().filter_map(|site| site.field.as_deref());
        fields.fold([0; 3], |[statics, cached, lookups], field| {
            [
                statics + field.statics,
                cached + field.cached,
                lookups + lookup_count(field),
            ]
        })
    }

    pub(super) fn field_sites(&self) -> Vec<(Located<'_>, &FieldSite)> {
        let mut sites: Vec<_> = self
            .sites()
            .filter_map(|place| Some((place, place.site.field.as_deref()?)))
            .collect();
        sites.sort_by_key(|(_, field)| Reverse((lookup_count(field), field.cached, field.statics)));
        sites
    }

    /// One row for each type that an instruction has allocated.
    pub(super) fn allocation_sites(&self) -> Vec<(Located<'_>, &'static str, Amount)> {
        let rows = self.sites().flat_map(|place| {
            let types = place
                .site
                .allocations
                .as_deref()
                .map(by_type)
                .unwrap_or_default();
            types
                .into_iter()
                .map(move |(name, amount)| (place, name, amount))
        });
        most_first(rows, |(_, _, amount)| amount.bytes)
    }
}
