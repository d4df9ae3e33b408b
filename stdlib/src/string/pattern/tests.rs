//! The matcher's limits and shortcuts. Script tests cover what patterns mean.

use std::cell::Cell;

use super::lead::LONG_SUBJECT;
use super::*;

#[derive(Debug, PartialEq)]
enum Failure {
    Pattern(PatternError),
    OutOfSteps,
}

struct Budget(Cell<usize>);

impl Host for Budget {
    type Error = Failure;

    fn charge(&self, steps: usize) -> Result<(), Failure> {
        self.0
            .set(self.0.get().checked_sub(steps).ok_or(Failure::OutOfSteps)?);
        Ok(())
    }

    fn reject(&self, error: PatternError) -> Failure {
        Failure::Pattern(error)
    }
}

fn find(subject: &str, pattern: &str) -> Result<Option<Range<usize>>, Failure> {
    let budget = Budget(Cell::new(100_000));
    Matcher::new(&budget, subject.as_bytes(), pattern.as_bytes(), true).search(0, false)
}

#[test]
fn backtracking_spends_the_budget() {
    for pattern in [
        "a*".repeat(30) + "b",
        "a-".repeat(30) + "b",
        "a?".repeat(60) + "b",
    ] {
        assert_eq!(find(&"a".repeat(60), &pattern), Err(Failure::OutOfSteps));
    }
}

#[test]
fn scanning_spends_the_budget() {
    for pattern in [".*b", ".-b", "%bab", "(a*)%1b"] {
        assert_eq!(find(&"a".repeat(20_000), pattern), Err(Failure::OutOfSteps));
    }
}

#[test]
fn only_open_choices_count_towards_the_depth() {
    let subject = "a".repeat(1000);
    assert_eq!(find(&subject, &".".repeat(1000)), Ok(Some(0..1000)));
    assert_eq!(find(&subject, &"a?".repeat(200)), Ok(Some(0..200)));
    let too_complex = Err(Failure::Pattern(PatternError::TooComplex));
    assert_eq!(find(&subject, &"a?".repeat(1000)), too_complex);
}

#[test]
fn a_long_subject_is_searched_by_the_prefix_that_must_occur() {
    let subject = "-".repeat(LONG_SUBJECT) + "colo color colour";
    let at = LONG_SUBJECT + 5;
    assert_eq!(find(&subject, "colou?r"), Ok(Some(at..at + 5)));
    assert_eq!(find(&subject, "colou+r"), Ok(Some(at + 6..at + 12)));
    assert_eq!(find(&subject, "colours"), Ok(None));
}

#[test]
fn shortcuts_hide_no_error() {
    let unopened = Err(Failure::Pattern(PatternError::UnopenedCapture));
    assert_eq!(find("aaa", ")b"), unopened);
    assert_eq!(find("aaa", "a-)b"), unopened);
    assert_eq!(
        find("aaa", "a-[b"),
        Err(Failure::Pattern(PatternError::UnclosedSet))
    );
}
