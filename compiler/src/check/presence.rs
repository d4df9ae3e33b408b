//! Which places have been tested for nil, at each point of the walk.
//!
//! Only assignments undo a test, and a loop is walked once. So what this misses goes unreported.

use super::summary::{Given, Term};
use hashbrown::HashMap;

/// How many of the latest facts a branch passes on, which keeps a long chain of them linear.
const MAX_FACTS: usize = 64;

/// The places that are not nil if a condition is true, and if it is false.
#[derive(Default)]
pub struct Facts {
    pub if_true: Vec<Term>,
    pub if_false: Vec<Term>,
}

impl Facts {
    pub fn negated(self) -> Self {
        Self {
            if_true: self.if_false,
            if_false: self.if_true,
        }
    }

    /// Those of `self and right`.
    pub fn and(mut self, right: Self) -> Self {
        self.if_true.extend(right.if_true);
        self.if_true
            .drain(..self.if_true.len().saturating_sub(MAX_FACTS));
        self.if_false.retain(|term| right.if_false.contains(term));
        self
    }
}

/// The ways through an `if`, or out of a loop.
pub struct Choice {
    start: usize,
    /// What all those so far agree on. `None` before the first.
    agreed: Option<Vec<(Term, Term)>>,
}

#[derive(Default)]
pub struct Presence {
    /// Whether nothing reaches this point.
    pub is_dead: bool,
    /// For a place, the term that tells whether it may be nil. A place that is known not to has `UNKNOWN`.
    facts: HashMap<Term, Term>,
    /// Each change, with what was there before.
    trail: Vec<(Term, Option<Term>)>,
    loops: Vec<Choice>,
}

impl Presence {
    pub fn of(&self, place: Term) -> Term {
        self.facts.get(&place).copied().unwrap_or(place)
    }

    fn set(&mut self, place: Term, presence: Term) {
        if self.of(place) != presence {
            self.trail.push((place, self.facts.insert(place, presence)));
        }
    }

    pub fn assume(&mut self, places: &[Term]) {
        places
            .iter()
            .for_each(|&place| self.set(place, Term::UNKNOWN));
    }

    pub fn assign(&mut self, place: Term, given: Given) {
        self.set(
            place,
            if given.value == Term::NIL {
                place
            } else {
                given.presence
            },
        );
    }

    pub fn mark(&self) -> usize {
        self.trail.len()
    }

    pub fn undo(&mut self, mark: usize) {
        for (place, before) in self.trail.drain(mark..).rev() {
            match before {
                Some(before) => self.facts.insert(place, before),
                None => self.facts.remove(&place),
            };
        }
    }

    pub fn start_choice(&self) -> Choice {
        Choice {
            start: self.mark(),
            agreed: None,
        }
    }

    /// Counts the present point as one of the ways.
    fn add_way(&self, choice: &mut Choice) {
        if self.is_dead {
            return;
        }
        let changed = self.trail[choice.start..].iter().rev().take(MAX_FACTS);
        let agreed = choice
            .agreed
            .get_or_insert_with(|| changed.map(|&(place, _)| (place, self.of(place))).collect());
        for (place, presence) in agreed {
            if *presence == Term::UNKNOWN {
                *presence = self.of(*place);
            }
        }
    }

    /// Ends one way through an `if`, which began at `mark`.
    pub fn end_branch(&mut self, choice: &mut Choice, mark: usize) {
        self.add_way(choice);
        self.undo(mark);
        self.is_dead = false;
    }

    pub fn join(&mut self, choice: Choice) {
        self.undo(choice.start);
        self.is_dead = choice.agreed.is_none();
        for (place, presence) in choice.agreed.unwrap_or_default() {
            self.set(place, presence);
        }
    }

    pub fn enter_loop(&mut self) {
        self.loops.push(self.start_choice());
    }

    /// Notes that the loop may end here, and then the `places` are not nil.
    pub fn leave_loop_if(&mut self, places: &[Term]) {
        if let Some(mut exits) = self.loops.pop() {
            let mark = self.mark();
            self.assume(places);
            self.add_way(&mut exits);
            self.undo(mark);
            self.loops.push(exits);
        }
    }

    pub fn leave_loop(&mut self) {
        if let Some(exits) = self.loops.pop() {
            self.join(exits);
        }
    }

    /// A function starts with what holds where it is made.
    pub fn enter_function(&mut self) -> (usize, bool, Vec<Choice>) {
        (
            self.mark(),
            std::mem::take(&mut self.is_dead),
            std::mem::take(&mut self.loops),
        )
    }

    pub fn leave_function(&mut self, (mark, is_dead, loops): (usize, bool, Vec<Choice>)) {
        self.undo(mark);
        (self.is_dead, self.loops) = (is_dead, loops);
    }
}
