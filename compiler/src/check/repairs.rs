//! The changes that might mend a syntax error, the likelier first. `at` is the token at fault.

use super::outline::{self, Misfit, balance};
use crate::lexer::{Kind, Kind::*, Token};
use crate::spelling::nearest;
use std::ops::Range;

/// How many tokens before the one at fault the mistake may be.
const LOOK_BACK: usize = 3;
/// How much of a long line a rough repair takes, on each side of the fault.
pub const MAX_LINE: usize = 60;
/// How many misfits are tried, counting back from the fault.
const MAX_MISFITS: usize = 12;

#[rustfmt::skip]
const SINGLES: &[&[Kind]] = &[
    &[Then], &[Do], &[CloseParen], &[Comma], &[Name], &[Assign], &[CloseBracket], &[CloseBrace],
    &[Plus], &[End], &[OpenParen], &[In], &[OpenParen, CloseParen], &[Function], &[If], &[OpenBrace],
];
/// What a line may need in order to end.
#[rustfmt::skip]
const ENDINGS: &[&[Kind]] = &[
    &[], &[Then], &[Do], &[Comma], &[CloseParen], &[OpenParen, CloseParen], &[End],
    &[CloseParen, Then], &[CloseParen, Do], &[CloseParen, Comma], &[CloseParen, End],
    &[CloseParen, CloseParen], &[CloseParen, CloseParen, CloseParen], &[CloseBracket],
    &[CloseBrace], &[CloseBrace, Comma], &[CloseBrace, CloseParen], &[Then, End], &[OpenBrace],
];
/// What a whole line may stand for.
#[rustfmt::skip]
const LINES: &[&[Kind]] = &[
    &[], &[If, Name, Then], &[ElseIf, Name, Then], &[End], &[Until, Name], &[Name, Assign, OpenBrace],
    &[Name, Assign, Function, OpenParen, CloseParen], &[Name, OpenParen],
    &[Name, OpenParen, Function, OpenParen, CloseParen], &[Name, OpenParen, OpenBrace],
    &[End, CloseParen], &[End, Comma], &[CloseBrace], &[CloseBrace, Comma], &[CloseBrace, CloseParen],
    &[CloseParen], &[Name],
];
#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "and", "break", "do", "else", "elseif", "end", "for", "function", "goto", "if", "in", "local",
    "not", "or", "repeat", "return", "then", "until", "while",
];

#[derive(Clone)]
pub struct Repair {
    pub removed: Range<usize>,
    pub inserted: Vec<Kind>,
    /// The opener that this closes where the indentation ends it.
    pub closes: Option<usize>,
}

impl Repair {
    pub fn new(removed: Range<usize>, inserted: &[Kind]) -> Self {
        Self {
            removed,
            inserted: inserted.into(),
            closes: None,
        }
    }

    /// How many more blocks and constructors are open after the repair than were before it.
    pub fn opens(&self, tokens: &[Token]) -> [i32; 2] {
        // What comes before shows whether a `do` is a loop's.
        let Range { start, end } = self.removed;
        let from = start.saturating_sub(MAX_LINE);
        let kinds = |end| tokens[from..end].iter().map(|token| token.kind);
        let removed = balance(kinds(end));
        let inserted = balance(kinds(start).chain(self.inserted.iter().copied()));
        [inserted[0] - removed[0], inserted[1] - removed[1]]
    }

    pub fn keeps_balance(&self, tokens: &[Token]) -> bool {
        self.opens(tokens) == [0, 0]
    }
}

/// A keyword for a name that is nearly one.
pub fn keywords(source: &[u8], tokens: &[Token], at: usize) -> impl Iterator<Item = Repair> {
    let start = outline::line_of(tokens, at.saturating_sub(1)).start;
    let near = start.max(at.saturating_sub(MAX_LINE))..=at;
    near.rev().filter_map(move |index| {
        let token = Some(tokens[index]).filter(|token| token.kind == Name)?;
        let kind = match str::from_utf8(&source[token.span()]).ok()? {
            "elif" => ElseIf,
            "def" | "fn" | "func" => Function,
            "endif" => End,
            "let" | "var" | "const" => Local,
            word => Kind::of_word(nearest(word, KEYWORDS.iter().copied())?.as_bytes()),
        };
        Some(Repair::new(index..index + 1, &[kind]))
    })
}

/// A closer added or dropped where the indentation asks for it.
pub fn blocks(source: &[u8], tokens: &[Token], at: usize) -> Vec<Repair> {
    let misfits = outline::misfits(source, tokens, at);
    let mut repairs = Vec::new();
    for misfit in misfits.iter().rev().take(MAX_MISFITS) {
        match *misfit {
            Misfit::Surplus(end) => repairs.push(Repair::new(end..end + 1, &[])),
            Misfit::Unclosed { opener, at } => {
                let closers: &[&[Kind]] = match tokens[opener].kind {
                    Repeat => &[&[Until, Name]],
                    OpenBrace => &[
                        &[CloseBrace],
                        &[CloseBrace, Comma],
                        &[CloseBrace, CloseParen],
                    ],
                    Function => &[&[End], &[End, Comma], &[End, CloseParen]],
                    _ => &[&[End]],
                };
                repairs.extend(closers.iter().map(|closer| Repair {
                    closes: Some(opener),
                    ..Repair::new(at..at, closer)
                }));
            }
        }
    }
    repairs
}

/// One token added, dropped or changed, or two changed for an operator such as `!=`.
pub fn small(tokens: &[Token], at: usize) -> Vec<Repair> {
    let (last, mut repairs) = (tokens.len() - 1, Vec::new());
    for start in (at.saturating_sub(LOOK_BACK)..=at).rev() {
        for length in [0, 1].into_iter().filter(|length| start + length <= last) {
            let removed = start..start + length;
            repairs.extend((length == 1).then(|| Repair::new(removed.clone(), &[])));
            repairs.extend(
                SINGLES
                    .iter()
                    .map(|kinds| Repair::new(removed.clone(), kinds)),
            );
        }
        if start + 2 <= last && tokens[start].end == tokens[start + 1].start {
            let replacements: [&[Kind]; 3] = [&[Plus], &[Assign], &[OpenParen, CloseParen]];
            repairs.extend(replacements.map(|kinds| Repair::new(start..start + 2, kinds)));
        }
    }
    repairs
}

/// What may come next in a statement that the end of the file cuts off. None opens anything, so they come to an end.
pub fn last_line(tokens: &[Token]) -> impl Iterator<Item = Repair> {
    let end = tokens.len() - 1;
    let is_written = tokens[..end]
        .last()
        .is_some_and(|last| last.start < last.end);
    let endings: [&[Kind]; 4] = [&[Then], &[Do], &[CloseParen], &[CloseBracket]];
    let operands: [&[Kind]; 2] = [&[OpenParen, CloseParen], &[Name]];
    let all = endings
        .into_iter()
        .chain(operands.into_iter().filter(move |_| is_written));
    all.map(move |kinds| Repair::new(end..end, kinds))
}

/// The rest of the line, or all of it, exchanged for a few tokens.
pub fn rough(source: &[u8], tokens: &[Token], at: usize) -> Vec<Repair> {
    let Range { start, end } = outline::line_of(tokens, at);
    let (start, end) = (
        start.max(at.saturating_sub(MAX_LINE)),
        end.min(at + MAX_LINE),
    );
    let mut repairs = Vec::new();
    for operand in [&[][..], &[Name], &[String]] {
        let endings = ENDINGS.iter().map(|ending| [operand, ending].concat());
        repairs.extend(endings.map(|kinds| Repair::new(at..end, &kinds)));
    }
    repairs.extend(LINES.iter().map(|kinds| Repair::new(start..end, kinds)));
    // The mistake may be a line before that only the next token shows to be unfinished.
    if start == at && at > 0 {
        let before = outline::line_of(tokens, at - 1).start;
        let before = before.max(at.saturating_sub(MAX_LINE))..at;
        repairs.extend(ENDINGS.iter().map(|kinds| Repair::new(at..at, kinds)));
        repairs.extend(LINES.iter().map(|kinds| Repair::new(before.clone(), kinds)));
    }
    if tokens[at].kind == Invalid {
        // An unfinished string may have swallowed a closer, so the next line is a better guide.
        let indent = |index| outline::indentation(source, &tokens[index]);
        let open: i32 = balance(tokens[start..end].iter().map(|token| token.kind))
            .iter()
            .sum();
        let opens = |repair: &Repair| open + repair.opens(tokens).iter().sum::<i32>() > 0;
        repairs.sort_by_key(|repair| opens(repair) != (indent(end) > indent(start)));
    } else {
        repairs.sort_by_key(|repair| !repair.keeps_balance(tokens));
    }
    repairs
}

/// A comment as C writes it, with `//` or `/* */`, whose words would each be an error.
pub fn foreign_comment(tokens: &[Token], at: usize) -> Option<Repair> {
    let touch = |pair: &[Token], kinds| {
        [pair[0].kind, pair[1].kind] == kinds && pair[0].end == pair[1].start
    };
    let line = outline::line_of(tokens, at);
    let start = (line.start.max(at.saturating_sub(MAX_LINE))..=at).find(|&index| {
        tokens
            .get(index..index + 2)
            .is_some_and(|pair| touch(pair, [Slash, Star]))
            || index == line.start && tokens[index].kind == DoubleSlash
    })?;
    let end = match tokens[start].kind {
        DoubleSlash => line.end,
        _ => {
            start
                + 2
                + tokens[start..]
                    .windows(2)
                    .position(|pair| touch(pair, [Star, Slash]))?
        }
    };
    Some(Repair::new(start..end, &[]))
}
