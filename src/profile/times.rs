//! Time by function, line, file and mod, each with the worst first. Times are in nanoseconds.

use std::collections::BTreeMap;

use perilune_vm::recording::{Line, Routine};

use super::Profile;
use super::names::{Kind, Name};

#[derive(Clone, Copy, Default)]
pub struct Time {
    /// In its own instructions.
    pub own: f64,
    /// In the natives that it called itself, and in the collector.
    pub native: f64,
    /// While it was anywhere on the stack.
    pub total: f64,
}

pub struct FunctionTime<'p> {
    pub name: &'p Name,
    pub routine: &'p Routine,
    pub time: Time,
}

fn worst_first<T>(mut rows: Vec<T>, cost: impl Fn(&T) -> f64) -> Vec<T> {
    rows.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
    rows
}

impl Profile {
    /// The time of the routines of one kind, or of all.
    pub(super) fn time_of(&self, kind: Option<Kind>) -> f64 {
        let is_wanted = |top: &u32| kind.is_none_or(|kind| self.names[*top as usize].kind == kind);
        let stacks = self
            .recording
            .stacks
            .iter()
            .filter(|(stack, _)| stack.last().is_some_and(is_wanted));
        stacks.fold(0.0, |sum, (_, time)| sum + time)
    }

    /// Adds up the stacks by group. `group` gets a script routine and the group of its caller.
    fn times_by<G: Ord + Copy>(
        &self,
        group: impl Fn(usize, Option<G>) -> Option<G>,
    ) -> BTreeMap<G, Time> {
        let (mut times, mut seen) = (BTreeMap::<G, Time>::new(), Vec::new());
        for (stack, time) in &self.recording.stacks {
            let (mut innermost, mut is_own) = (None, false);
            seen.clear();
            for &routine in stack {
                let found = group(routine as usize, innermost);
                (innermost, is_own) = (found.or(innermost), found.is_some());
                if let Some(found) = found.filter(|found| !seen.contains(found)) {
                    seen.push(found);
                    times.entry(found).or_default().total += time;
                }
            }
            if let Some(times) = innermost.and_then(|group| times.get_mut(&group)) {
                *if is_own {
                    &mut times.own
                } else {
                    &mut times.native
                } += time;
            }
        }
        times
    }

    pub(super) fn functions(&self) -> Vec<FunctionTime<'_>> {
        let times = self.times_by(|routine, _| Some(routine));
        let routines = self.recording.routines.iter().zip(&self.names).enumerate();
        let rows = routines.filter_map(|(index, (routine, name))| {
            let has_run = routine.sites.iter().any(|site| !site.links.is_empty());
            let time = times.get(&index).copied().or(has_run.then(Time::default))?;
            Some(FunctionTime {
                name,
                routine,
                time,
            })
        });
        worst_first(rows.collect(), |row| row.time.own)
    }

    pub(super) fn lines(&self) -> Vec<(&Name, u32, Time)> {
        let routines = self.recording.routines.iter().zip(&self.names);
        let rows =
            routines
                .filter(|(_, name)| !name.file.is_empty())
                .flat_map(|(routine, name)| {
                    let lines = routine.lines.iter().filter(|line| line.total_time > 0.0);
                    lines.map(
                        move |&Line {
                                  number,
                                  own_time,
                                  native_time,
                                  total_time,
                                  ..
                              }| {
                            (
                                name,
                                number,
                                Time {
                                    own: own_time,
                                    native: native_time,
                                    total: total_time,
                                },
                            )
                        },
                    )
                });
        worst_first(rows.collect(), |(_, _, time)| time.own + time.native)
    }

    pub(super) fn files(&self) -> Vec<(&str, Time)> {
        let times = self.times_by(|routine, _| {
            Some(&*self.names[routine].file).filter(|file| !file.is_empty())
        });
        worst_first(times.into_iter().collect(), |(_, time)| {
            time.own + time.native
        })
    }

    /// `None` is the game's own scripts. Code that was loaded from a string counts as its caller's.
    pub(super) fn mods(&self) -> Vec<(Option<&str>, Time)> {
        let mut times = self.times_by(|routine, caller| match &self.names[routine] {
            Name {
                owner: Some(owner), ..
            } => Some(Some(&**owner)),
            name if name.file.is_empty() => None,
            name => Some(caller.filter(|_| !name.is_in_file).flatten()),
        });
        for owner in self.names.iter().filter_map(|name| name.owner.as_deref()) {
            times.entry(Some(owner)).or_default();
        }
        worst_first(times.into_iter().collect(), |(_, time)| {
            time.own + time.native
        })
    }
}
