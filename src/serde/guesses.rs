//! Values that can be read in two ways, where serde does not say which it wants.
//!
//! For a tagged or untagged enum and for `flatten`, serde buffers a value before it knows the type.
//! `{}` may then be a list or a map, and `10 / 2` a float or an integer. We guess, and if the read
//! fails in a way that a guess could explain, we read again with that guess reversed.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};

use super::{Failure, Outcome};

/// Bounds the work that a value which fits no reading can cause.
const MAX_ATTEMPTS: usize = 64;
/// How many of the latest places are suspected of a failure.
const SUSPECTS: usize = 16;

/// A kind of guess. Each names the usual reading first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    /// An empty table is a map, or a list.
    Empty,
    /// A table whose keys are all indices is a list unless it has holes, or the other way round.
    Indexed,
    /// A float with a whole value is a float, or an integer.
    Whole,
    /// A key whose value Rust gave as nil is there, or not.
    Absent,
    /// A string is a string, or a variant that holds nil.
    Variant,
}

/// The nearest field's name and the depth. The items of a list share a place, and so a guess.
pub(super) type Spot<'s> = (&'s [u8], usize);

/// Reverses a guess in one place, or everywhere. The two together cancel out.
type Reversal<'s> = (Doubt, Option<Spot<'s>>);

#[derive(Default)]
pub(super) struct Guesses<'s> {
    reversed: BTreeSet<Reversal<'s>>,
    /// Newest first.
    latest: RefCell<VecDeque<(Doubt, Spot<'s>)>>,
    values_read: Cell<usize>,
}

impl<'s> Guesses<'s> {
    pub fn is_reversed(&self, doubt: Doubt, place: Spot<'s>) -> bool {
        let mut latest = self.latest.borrow_mut();
        latest.retain(|&other| other != (doubt, place));
        latest.truncate(SUSPECTS - 1);
        latest.push_front((doubt, place));
        self.reversed.contains(&(doubt, None)) != self.reversed.contains(&(doubt, Some(place)))
    }

    pub fn count_value(&self) {
        self.values_read.set(self.values_read.get() + 1);
    }

    /// The sets of reversals that differ from this one in a guess that may have caused `failure`.
    fn alternatives(&self, failure: &Failure) -> Vec<BTreeSet<Reversal<'s>>> {
        let latest = self.latest.borrow();
        let suspects = latest
            .iter()
            .filter(|(doubt, _)| failure.doubts().contains(doubt));
        // Strings are everywhere, and few of them are variants.
        let everywhere = suspects
            .clone()
            .filter(|(doubt, _)| *doubt != Doubt::Variant);
        let changes = everywhere
            .map(|&(doubt, _)| (doubt, None))
            .chain(suspects.map(|&(doubt, place)| (doubt, Some(place))));
        changes
            .map(|change| &self.reversed ^ &BTreeSet::from([change]))
            .collect()
    }
}

/// Reads until an attempt succeeds. Otherwise it gives the failure of the one that got furthest.
pub(super) fn search<'s, T>(read: impl Fn(&Guesses<'s>) -> Outcome<T>) -> Outcome<T> {
    let mut guesses = Guesses::default();
    let mut best = match read(&guesses) {
        Err(failure) if !failure.doubts().is_empty() => failure,
        outcome => return outcome,
    };
    let mut furthest = guesses.values_read.get();
    let mut waiting = VecDeque::from(guesses.alternatives(&best));
    let mut tried = BTreeSet::from([BTreeSet::new()]);
    while let Some(reversed) = waiting.pop_front().filter(|_| tried.len() < MAX_ATTEMPTS) {
        if !tried.insert(reversed.clone()) {
            continue;
        }
        guesses = Guesses {
            reversed,
            ..Guesses::default()
        };
        let failure = match read(&guesses) {
            Err(failure) if failure.is_conversion() => failure,
            outcome => return outcome,
        };
        let reached = guesses.values_read.get();
        if reached > furthest {
            waiting = guesses.alternatives(&failure).into();
            (best, furthest) = (failure, reached);
        } else if reached == furthest {
            let alternatives = guesses.alternatives(&failure);
            if failure.doubts() != best.doubts() {
                // Another complaint means that this reversal helped, so build on it first.
                alternatives
                    .into_iter()
                    .rev()
                    .for_each(|next| waiting.push_front(next));
            } else {
                waiting.extend(alternatives);
            }
            if failure.doubts().is_empty() && !best.doubts().is_empty() {
                best = failure;
            }
        }
    }
    Err(best)
}
