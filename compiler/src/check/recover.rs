//! Finding every syntax error of a file.
//!
//! The parser stops at the first. Each of several repairs to the tokens there is then tried, and
//! the one that lets it get furthest is kept. So the grammar has no rules for recovery, and an
//! error is reported only if no likely reading of the earlier ones avoids it.

use super::outline;
use super::repairs::{self, Repair};
use crate::Options;
use crate::ast::Tree;
use crate::error::Fault;
use crate::lexer::{Kind, Token};
use crate::literal::{Literal, Literals};
use crate::parser::{self, Survey};
use bumpalo::Bump;
use hashbrown::HashMap;

const MAX_ERRORS: usize = 100;
/// How many tokens past the fault a repair is followed.
const HORIZON: usize = 4000;
/// How many tokens past the fault show that a small repair is right.
const CONVINCING: usize = 3;
/// How many tokens all the trials of one file may read, which takes a few seconds.
const MAX_WORK: usize = 200_000_000;

pub struct Input<'i, 'a> {
    pub source: &'a [u8],
    pub arena: &'a Bump,
    pub options: &'i Options<'i>,
}

impl<'a> Input<'_, 'a> {
    /// The errors, and the tree of the repaired `tokens` if they could be repaired.
    pub fn parse(
        &self,
        tokens: &mut Vec<Token>,
        lexical: &HashMap<u32, Box<Fault>>,
        literals: &mut Literals<'a>,
    ) -> (Option<Tree<'a>>, Vec<Fault>) {
        let filler = literals.add_string(b"(missing)");
        let (mut faults, mut work) = (Vec::<Fault>::new(), 0);
        // Whether any repair was a guess, and how often that may have changed the nesting.
        let (mut is_rough, mut unbalanced) = (false, 0);
        for round in 0.. {
            let Survey { outcome, excused } =
                parser::survey(self.source, tokens, self.arena, literals, self.options);
            let tree = match outcome {
                Ok(tree) => Some(tree),
                Err((fault, at)) => {
                    let token = tokens[at];
                    let of_lexer = lexical.get(&token.start);
                    let of_lexer = of_lexer.filter(|_| token.kind == Kind::Invalid);
                    let mut fault = *of_lexer.cloned().unwrap_or(fault);
                    let mut trials = Trials {
                        source: self.source,
                        tokens,
                        literals,
                        filler,
                        at,
                        work: &mut work,
                        context: (usize::MAX, Vec::new()),
                    };
                    // Nothing mends a limit, and an unfinished long string leaves nothing to read.
                    let is_final = fault.text.starts_with(b"too many")
                        || fault.text.starts_with(b"unfinished long");
                    let is_cut_short = round == MAX_ERRORS || *trials.work > MAX_WORK;
                    if is_cut_short {
                        fault.text = b"too many errors; the rest of the file is not checked".into();
                        (fault.related, fault.hint) = (None, None);
                    }
                    let chosen = (!is_final && !is_cut_short)
                        .then(|| trials.choose())
                        .flatten();
                    let Some((repair, is_guess)) = chosen else {
                        faults.push(fault);
                        return (None, with_excused(faults, excused, true));
                    };
                    let keeps_balance = repair.keeps_balance(tokens);
                    if let Some(opener) = repair.closes {
                        fault = unclosed(self.source, tokens, opener, &repair);
                    }
                    let is_of_nesting = !keeps_balance && !is_guess && of_lexer.is_none();
                    if is_of_nesting && unbalanced > 0 && ends_something(token.kind) {
                        unbalanced -= 1;
                    } else if faults.iter().all(|other| !repeats(other, &fault, token)) {
                        faults.push(fault);
                    }
                    unbalanced += usize::from(is_guess && !keeps_balance && of_lexer.is_none());
                    is_rough |= is_guess || !keeps_balance && repair.closes.is_none();
                    apply(&repair, tokens, 0, filler);
                    continue;
                }
            };
            return (tree, with_excused(faults, excused, is_rough));
        }
        (None, faults)
    }
}

fn ends_something(kind: Kind) -> bool {
    use Kind::*;
    matches!(
        kind,
        End | Else | ElseIf | Until | CloseBrace | CloseParen | Eof
    )
}

/// Whether the fault at `token` says no more than an earlier one did.
fn repeats(earlier: &Fault, fault: &Fault, token: Token) -> bool {
    let is_past_end = |fault: &Fault| fault.text.starts_with(b"<eof> expected");
    let is_same_opener = fault.related.is_some() && earlier.related == fault.related;
    earlier.span == fault.span && earlier.related == fault.related
        || is_same_opener && token.kind.is_keyword()
        || is_past_end(earlier) && is_past_end(fault) && token.kind != Kind::End
}

/// Adds the errors of meaning, less those that a rough repair may have caused.
fn with_excused(
    mut faults: Vec<Fault>,
    excused: Vec<parser::Excused>,
    is_rough: bool,
) -> Vec<Fault> {
    let kept = excused.into_iter().filter(|excused| {
        let is_written = excused
            .fault
            .span
            .as_ref()
            .is_none_or(|span| !span.is_empty());
        is_written && !(is_rough && excused.is_contextual)
    });
    faults.extend(kept.map(|excused| *excused.fault));
    faults
}

/// Lua's error for a missing closer, at the place where it is missing.
fn unclosed(source: &[u8], tokens: &[Token], opener: usize, repair: &Repair) -> Fault {
    let (opener, next) = (tokens[opener], tokens[repair.removed.start]);
    let (name, closer) = (opener.kind.describe(), repair.inserted[0].describe());
    let text = format!(
        "{closer} expected (to close {name} at line {})",
        opener.line
    );
    let quoted = (next.kind != Kind::Eof).then(|| &source[next.span()]);
    let label = format!("this {name} seems to lack its {closer}");
    Fault {
        related: Some((opener.span(), label)),
        ..*Fault::near(&text, quoted, next.line, next.span())
    }
}

/// Makes the repair in `tokens`, where its indices are `shift` greater than in the whole file.
fn apply(repair: &Repair, tokens: &mut Vec<Token>, shift: isize, filler: Literal) {
    let start = repair.removed.start.wrapping_add_signed(shift);
    // A token that is added takes no room, on the line of what it replaces or follows.
    let (line, position) = match tokens[..start].last() {
        Some(before) if repair.removed.is_empty() => (before.line, before.end),
        _ => (tokens[start].line, tokens[start].start),
    };
    let inserted = repair.inserted.iter().map(|&kind| Token {
        kind,
        literal: filler,
        line,
        start: position,
        end: position,
    });
    tokens.splice(start..start + repair.removed.len(), inserted);
}

/// The trials of repairs for the fault at the token `at`.
struct Trials<'t, 'a> {
    source: &'a [u8],
    tokens: &'t [Token],
    literals: &'t Literals<'a>,
    filler: Literal,
    at: usize,
    work: &'t mut usize,
    /// An index, and what matters of the tokens before it.
    context: (usize, Vec<Token>),
}

impl Trials<'_, '_> {
    /// The repair to keep, and whether it is a guess, which may drop code.
    fn choose(&mut self) -> Option<(Repair, bool)> {
        let (source, tokens, at) = (self.source, self.tokens, self.at);
        if let Some(comment) = repairs::foreign_comment(tokens, at) {
            return Some((comment, false));
        }
        let line = outline::line_of(tokens, at);
        // One that leaves an error on the same line has probably mistaken it.
        let convincing = (at + CONVINCING).max(line.end + 1);
        let mut small: Option<(usize, Repair)> = None;
        if tokens[at].kind != Kind::Invalid {
            // A change to the nesting can get further by hiding another error, so it comes last
            // unless the spelling or the indentation speaks for it.
            let (mut level, nesting): (Vec<_>, _) = repairs::small(tokens, at)
                .into_iter()
                .partition(|repair| repair.keeps_balance(tokens));
            level.extend(repairs::blocks(source, tokens, at));
            let keywords = repairs::keywords(source, tokens, at).collect();
            let tiers = [
                (keywords, line.end),
                (level, convincing),
                (nesting, convincing),
            ];
            for (candidates, enough) in tiers {
                match self.best(candidates) {
                    Some((reach, repair)) if reach >= enough => return Some((repair, false)),
                    Some(found) if small.as_ref().is_none_or(|best| best.0 < found.0) => {
                        small = Some(found)
                    }
                    _ => {}
                }
            }
        }
        if tokens[at].kind == Kind::Eof {
            // Each of several closers that are missing takes a round.
            return self.close_innermost().or_else(|| self.finish_line());
        }
        // If the line before was at fault, this one may have an error of its own.
        let rough = match &small {
            Some((_, repair)) if line.start == at && repair.removed.end <= at => None,
            _ => self.best(repairs::rough(source, tokens, at)),
        };
        let (_, repair) = rough.into_iter().chain(small).max_by_key(|found| found.0)?;
        Some((repair, true))
    }

    /// A closer, for an end of the file at which one is not enough.
    fn close_innermost(&mut self) -> Option<(Repair, bool)> {
        let repairs = repairs::blocks(self.source, self.tokens, self.at);
        let mut closers = repairs
            .into_iter()
            .rev()
            .filter(|repair| repair.closes.is_some());
        let (arena, at) = (Bump::new(), self.at);
        let mut literals = self.literals.clone();
        let repair =
            closers.find(|repair| self.reach(repair, &arena, &mut literals) == Some(at))?;
        Some((repair, false))
    }

    /// What the last line lacks before any block can be closed.
    fn finish_line(&mut self) -> Option<(Repair, bool)> {
        let (arena, mut literals) = (Bump::new(), self.literals.clone());
        let repair = repairs::last_line(self.tokens)
            .find(|repair| self.reach(repair, &arena, &mut literals).is_some())?;
        Some((repair, true))
    }

    /// The first of the repairs that get furthest past the fault, and the token that stops it.
    fn best(&mut self, repairs: Vec<Repair>) -> Option<(usize, Repair)> {
        let arena = Bump::new();
        let mut literals = self.literals.clone();
        let (mut best, line_end) = (None, outline::line_of(self.tokens, self.at).end);
        for repair in repairs {
            let furthest = match best {
                None => self.at,
                // A less likely repair may by chance take a token or two of the next error.
                Some((reach, _)) if reach > line_end => reach + CONVINCING,
                Some((reach, _)) => reach,
            };
            match self.reach(&repair, &arena, &mut literals) {
                Some(usize::MAX) => return Some((usize::MAX, repair)),
                Some(reach) if reach > furthest => best = Some((reach, repair)),
                _ => {}
            }
        }
        best
    }

    /// The token at which the parser stops after the repair, or `usize::MAX` if it does not.
    /// `None` if it does not get past the repair itself.
    fn reach<'b>(
        &mut self,
        repair: &Repair,
        arena: &'b Bump,
        literals: &mut Literals<'b>,
    ) -> Option<usize>
    where
        Self: 'b,
    {
        let (tokens, start) = (self.tokens, repair.removed.start);
        // Most repairs are near the fault, and share their context.
        let from = start.min(self.at.saturating_sub(2 * repairs::MAX_LINE));
        if self.context.0 != from {
            self.context = (from, outline::context(tokens, from));
            *self.work += from;
        }
        let end = tokens.len().min(self.at + HORIZON);
        let mut trial = [
            &self.context.1,
            &tokens[from..end],
            &tokens[tokens.len() - 1..],
        ]
        .concat();
        let shift = self.context.1.len() as isize - from as isize;
        apply(repair, &mut trial, shift, self.filler);
        if end == tokens.len() {
            trial.pop();
        }
        let outcome = parser::survey(self.source, &trial, arena, literals, &Options::default());
        let Err((_, stop)) = outcome.outcome else {
            *self.work += trial.len();
            return Some(usize::MAX);
        };
        *self.work += stop;
        let past = stop.checked_sub(start.wrapping_add_signed(shift) + repair.inserted.len())?;
        Some(
            Some(repair.removed.end + past)
                .filter(|&reach| reach < end)
                .unwrap_or(usize::MAX),
        )
    }
}
