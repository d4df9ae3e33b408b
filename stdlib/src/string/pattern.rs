//! Lua's patterns (manual §6.4.1): a backtracking matcher over bytes that never allocates.
//!
//! The pattern is read as it is matched, so a malformed part is an error only if matching reaches
//! it, as in Lua. Patterns have no alternation, so a capture's number depends only on its place in
//! the pattern: backtracking overwrites captures and has nothing to undo. Only a repetition that
//! has a choice left recurses.

mod lead;
mod set;
#[cfg(test)]
mod tests;

use std::ops::Range;

use lead::Lead;
pub(super) use lead::is_plain;
use set::ByteSet;

const MAX_CAPTURES: u32 = u32::BITS;
/// How many repetitions may have a choice left at once.
const MAX_DEPTH: u32 = 250;
/// Every native has stack for this many levels.
const UNCHECKED_DEPTH: u32 = 4;
/// Work is counted in bytes scanned; trying one item of the pattern is a whole step.
const STEP: usize = 16;
const WORK_PER_CHARGE: usize = 256 * STEP;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum PatternError {
    #[error("malformed pattern (ends with '%')")]
    EndsWithEscape,
    #[error("malformed pattern (missing ']')")]
    UnclosedSet,
    #[error("malformed pattern (missing arguments to '%b')")]
    BalanceWithoutPair,
    #[error("missing '[' after '%f' in pattern")]
    FrontierWithoutSet,
    #[error("invalid capture index %{0}")]
    CaptureIndex(u8),
    #[error("invalid pattern capture")]
    UnopenedCapture,
    #[error("unfinished capture")]
    UnfinishedCapture,
    #[error("too many captures")]
    TooManyCaptures,
    #[error("pattern too complex")]
    TooComplex,
}

/// Whoever pays for the matching and hears of its errors.
pub(super) trait Host {
    type Error;
    fn charge(&self, steps: usize) -> Result<(), Self::Error>;
    fn reject(&self, error: PatternError) -> Self::Error;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Capture<'a> {
    Text(&'a [u8]),
    /// Counted from 1.
    Position(usize),
}

/// The captures that the pattern has begun so far.
#[derive(Clone, Copy, Default)]
struct Groups {
    count: u32,
    /// A bit for each that is still open.
    open: u32,
}

impl Groups {
    fn begin(&mut self) -> Result<usize, PatternError> {
        if self.count == MAX_CAPTURES {
            return Err(PatternError::TooManyCaptures);
        }
        self.open |= 1 << self.count;
        self.count += 1;
        Ok(self.count as usize - 1)
    }

    fn end(&mut self) -> Result<usize, PatternError> {
        let innermost = self
            .open
            .checked_ilog2()
            .ok_or(PatternError::UnopenedCapture)?;
        self.open ^= 1 << innermost;
        Ok(innermost as usize)
    }

    fn is_finished(self, index: usize) -> bool {
        index < self.count as usize && self.open >> index & 1 == 0
    }
}

/// The end of a position capture, which has no text.
const POSITION: usize = usize::MAX;

pub(super) struct Matcher<'a, H> {
    host: &'a H,
    subject: &'a [u8],
    pattern: &'a [u8],
    anchored: bool,
    lead: Lead<'a>,
    /// Done and not yet charged.
    work: usize,
    /// These three describe the latest match.
    whole: Range<usize>,
    groups: Groups,
    captures: [(usize, usize); MAX_CAPTURES as usize],
}

/// Where the match ends, if there is one.
type Outcome<H> = Result<Option<usize>, <H as Host>::Error>;

impl<'a, H: Host> Matcher<'a, H> {
    /// Unless `may_anchor`, a leading `^` stands for itself.
    #[inline(always)]
    pub(super) fn new(host: &'a H, subject: &'a [u8], pattern: &'a [u8], may_anchor: bool) -> Self {
        let anchored = may_anchor && pattern.first() == Some(&b'^');
        let pattern = &pattern[usize::from(anchored)..];
        let lead = if anchored {
            Lead::Unknown
        } else {
            Lead::for_search(pattern, subject.len())
        };
        Self {
            host,
            subject,
            pattern,
            anchored,
            lead,
            work: pattern.len(),
            whole: 0..0,
            groups: Groups::default(),
            captures: [(0, 0); MAX_CAPTURES as usize],
        }
    }

    /// The first match at or after `from`. If a match ended there, as `resuming` tells, another
    /// may not, and an anchored pattern has had its one chance.
    #[inline]
    pub(super) fn search(
        &mut self,
        from: usize,
        resuming: bool,
    ) -> Result<Option<Range<usize>>, H::Error> {
        if self.anchored && resuming {
            return Ok(None);
        }
        let mut start = from;
        while let Some(rest) = self.subject.get(start..) {
            let skipped = self.lead.find(rest);
            self.spend(skipped.unwrap_or(rest.len()))?;
            let Some(skipped) = skipped else { break };
            start += skipped;
            match self.run(start, 0, Groups::default(), 0)? {
                Some(end) if !(resuming && end == from) => {
                    self.whole = start..end;
                    return Ok(Some(start..end));
                }
                _ if self.anchored => break,
                _ => start += 1,
            }
        }
        Ok(None)
    }

    /// The number of captures written in the pattern that just matched.
    pub(super) fn capture_count(&self) -> usize {
        self.groups.count as usize
    }

    pub(super) fn matched(&self) -> &'a [u8] {
        &self.subject[self.whole.clone()]
    }

    /// Counts from 0. A pattern without captures has the whole match as its first.
    #[inline]
    pub(super) fn capture(&self, index: usize) -> Result<Capture<'a>, H::Error> {
        self.try_capture(index)
            .map_err(|error| self.host.reject(error))
    }

    /// The same, without using the host.
    #[inline]
    pub(super) fn try_capture(&self, index: usize) -> Result<Capture<'a>, PatternError> {
        if self.groups.is_finished(index) {
            Ok(match self.captures[index] {
                (start, POSITION) => Capture::Position(start + 1),
                (start, end) => Capture::Text(&self.subject[start..end]),
            })
        } else if index < self.capture_count() {
            Err(PatternError::UnfinishedCapture)
        } else if index == 0 {
            Ok(Capture::Text(self.matched()))
        } else {
            Err(PatternError::CaptureIndex(index as u8 + 1))
        }
    }

    #[inline(always)]
    pub(super) fn spend(&mut self, work: usize) -> Result<(), H::Error> {
        self.work += work;
        if self.work >= WORK_PER_CHARGE {
            self.settle()
        } else {
            Ok(())
        }
    }

    #[cold]
    fn settle(&mut self) -> Result<(), H::Error> {
        self.host.charge(std::mem::take(&mut self.work) / STEP)
    }

    #[inline(always)]
    fn checked<T>(&self, result: Result<T, PatternError>) -> Result<T, H::Error> {
        result.map_err(|error| self.host.reject(error))
    }

    /// Matches the pattern from `item` on against the subject from `at` on.
    fn run(
        &mut self,
        mut at: usize,
        mut item: usize,
        mut groups: Groups,
        depth: u32,
    ) -> Outcome<H> {
        if depth >= UNCHECKED_DEPTH && (depth > MAX_DEPTH || !perilune_vm::has_native_stack()) {
            return Err(self.host.reject(PatternError::TooComplex));
        }
        let (subject, pattern) = (self.subject, self.pattern);
        while let Some(&symbol) = pattern.get(item) {
            self.spend(STEP)?;
            let following = pattern.get(item + 1).copied();
            let (set, next) = match (symbol, following) {
                (b'(', _) => {
                    let index = self.checked(groups.begin())?;
                    self.captures[index] = (at, POSITION);
                    item += 1;
                    if following == Some(b')') {
                        self.checked(groups.end())?;
                        item += 1;
                    }
                    continue;
                }
                (b')', _) => {
                    let index = self.checked(groups.end())?;
                    self.captures[index].1 = at;
                    item += 1;
                    continue;
                }
                (b'$', None) if at == subject.len() => break,
                (b'$', None) => return Ok(None),
                (b'%', None) => return Err(self.host.reject(PatternError::EndsWithEscape)),
                (b'%', Some(kind @ (b'b' | b'f' | b'0'..=b'9'))) => {
                    let Some(after) = self.special(kind, at, item + 2, groups)? else {
                        return Ok(None);
                    };
                    (at, item) = after;
                    continue;
                }
                (b'%', Some(letter)) => (ByteSet::escaped(letter), item + 2),
                (b'[', _) => self.bracketed(item)?,
                (b'.', _) => (ByteSet::ALL, item + 1),
                (_, Some(b'*' | b'+' | b'?' | b'-')) => (ByteSet::single(symbol), item + 1),
                _ if subject.get(at) == Some(&symbol) => {
                    (at, item) = (at + 1, item + 1);
                    continue;
                }
                _ => return Ok(None),
            };

            let fits = subject.get(at).is_some_and(|&byte| set.contains(byte));
            item = next + 1;
            match (pattern.get(next), fits) {
                (Some(b'*' | b'?' | b'-'), false) => {}
                (_, false) => return Ok(None),
                (Some(b'?'), true) => {
                    if let Some(end) = self.run(at + 1, item, groups, depth + 1)? {
                        return Ok(Some(end));
                    }
                }
                (Some(b'-'), true) => return self.shortest(&set, at, item, groups, depth + 1),
                (Some(&repeat @ (b'*' | b'+')), true) => {
                    let least = at + usize::from(repeat == b'+');
                    let rest = &subject[at + 1..];
                    let more = if symbol == b'.' {
                        rest.len()
                    } else {
                        set.span(rest)
                    };
                    self.spend(more)?;
                    at += 1 + more;
                    if item < pattern.len() && at > least {
                        return self.longest(least..at + 1, item, groups, depth + 1);
                    }
                }
                (_, true) => (at, item) = (at + 1, next),
            }
        }
        self.groups = groups;
        Ok(Some(at))
    }

    fn bracketed(&mut self, open: usize) -> Result<(ByteSet, usize), H::Error> {
        let (set, next) = self.checked(ByteSet::bracketed(self.pattern, open))?;
        self.spend(next - open)?;
        Ok((set, next))
    }

    /// Tries the rest of the pattern at each of `places`, last first.
    fn longest(
        &mut self,
        places: Range<usize>,
        item: usize,
        groups: Groups,
        depth: u32,
    ) -> Outcome<H> {
        // The longest run usually wins, so the lead is worked out only after it has failed.
        let last = places.end - 1;
        if let Some(end) = self.run(last, item, groups, depth)? {
            return Ok(Some(end));
        }
        let lead = Lead::of(self.pattern, item, groups);
        for at in (places.start..last).rev() {
            if lead.admits(&self.subject[at..])
                && let Some(end) = self.run(at, item, groups, depth)?
            {
                return Ok(Some(end));
            }
        }
        Ok(None)
    }

    /// Tries the rest of the pattern after ever more bytes of `set`.
    fn shortest(
        &mut self,
        set: &ByteSet,
        mut at: usize,
        item: usize,
        groups: Groups,
        depth: u32,
    ) -> Outcome<H> {
        let lead = Lead::of(self.pattern, item, groups);
        self.spend(self.pattern.len() - item)?;
        loop {
            let rest = &self.subject[at..];
            if lead.admits(rest)
                && let Some(end) = self.run(at, item, groups, depth)?
            {
                return Ok(Some(end));
            }
            if !rest.first().is_some_and(|&byte| set.contains(byte)) {
                return Ok(None);
            }
            self.spend(1)?;
            at += 1;
        }
    }

    /// Matches `%b`, `%f` or a back reference, whose operands start at `item`. Gives the places
    /// in the subject and the pattern that come next.
    #[inline(never)]
    fn special(
        &mut self,
        kind: u8,
        at: usize,
        item: usize,
        groups: Groups,
    ) -> Result<Option<(usize, usize)>, H::Error> {
        let rest = &self.subject[at..];
        match (kind, &self.pattern[item..]) {
            (b'b', &[open, close, ..]) => {
                if rest.first() != Some(&open) {
                    return Ok(None);
                }
                let length = balanced_length(rest, open, close);
                self.spend(length.unwrap_or(rest.len()))?;
                Ok(length.map(|length| (at + length, item + 2)))
            }
            (b'b', _) => Err(self.host.reject(PatternError::BalanceWithoutPair)),
            (b'f', [b'[', ..]) => {
                let (set, next) = self.bracketed(item)?;
                let before = self.subject[..at].last().copied().unwrap_or(0);
                let after = rest.first().copied().unwrap_or(0);
                Ok((!set.contains(before) && set.contains(after)).then_some((at, next)))
            }
            (b'f', _) => Err(self.host.reject(PatternError::FrontierWithoutSet)),
            (digit, _) => {
                let number = digit - b'0';
                let index = usize::from(number).wrapping_sub(1);
                if !groups.is_finished(index) {
                    return Err(self.host.reject(PatternError::CaptureIndex(number)));
                }
                let (start, end) = self.captures[index];
                let Some(text) = self.subject.get(start..end) else {
                    return Ok(None);
                };
                self.spend(text.len())?;
                Ok(rest.starts_with(text).then_some((at + text.len(), item)))
            }
        }
    }
}

/// The length of `text`, which starts with `open`, up to the `close` that answers it.
fn balanced_length(text: &[u8], open: u8, close: u8) -> Option<usize> {
    let mut depth = 1_usize;
    let closing = text[1..].iter().position(|&byte| {
        if byte == close {
            depth -= 1;
        } else if byte == open {
            depth += 1;
        }
        depth == 0
    });
    closing.map(|index| index + 2)
}
