//! What tokens show of the nesting of a file without a parse.

use crate::lexer::{Kind, Token};
use std::ops::Range;

/// The openers less the closers among `kinds`: of blocks, and of constructors.
pub fn balance(kinds: impl IntoIterator<Item = Kind>) -> [i32; 2] {
    let (mut open, mut in_loop_header) = ([0; 2], false);
    for kind in kinds {
        match kind {
            Kind::Do if in_loop_header => in_loop_header = false,
            Kind::For | Kind::While => (open[0], in_loop_header) = (open[0] + 1, true),
            Kind::Do | Kind::If | Kind::Function | Kind::Repeat => open[0] += 1,
            Kind::End | Kind::Until => open[0] -= 1,
            Kind::OpenBrace => open[1] += 1,
            Kind::CloseBrace => open[1] -= 1,
            _ => {}
        }
    }
    open
}

/// The tokens before `end`, less the finished statements and fields, which have no effect on the
/// grammar of what follows. The tokens must be the start of a valid chunk.
pub fn context(tokens: &[Token], end: usize) -> Vec<Token> {
    // For each open construct, where its list of statements or fields starts in `kept`.
    let (mut kept, mut open) = (Vec::<Token>::new(), vec![(Kind::Do, None)]);
    for &token in &tokens[..end] {
        if let Some((opener, first)) = open.last_mut()
            && starts_item(*opener, kept.last(), token)
        {
            kept.truncate(*first.get_or_insert(kept.len()));
        }
        match token.kind {
            Kind::Then | Kind::Else | Kind::ElseIf => {
                open.last_mut().into_iter().for_each(|arm| arm.1 = None)
            }
            Kind::Do | Kind::If | Kind::Function | Kind::Repeat => open.push((Kind::Do, None)),
            Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace => open.push((token.kind, None)),
            Kind::End | Kind::Until | Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace => {
                open.pop();
            }
            _ => {}
        }
        kept.push(token);
    }
    kept
}

/// Whether `token` surely starts a statement or a field directly inside `opener`.
fn starts_item(opener: Kind, previous: Option<&Token>, token: Token) -> bool {
    use Kind::*;
    let previous = previous.map_or(Eof, |previous| previous.kind);
    match (opener, token.kind) {
        (OpenBrace, _) => matches!(previous, Comma | Semicolon),
        (Do, Local | If | For | While | Repeat) => true,
        (Do, Name | Function) => matches!(previous, End | CloseParen | CloseBrace | Number),
        _ => false,
    }
}

/// The tokens on the line of the token `at`, without `Eof`.
pub fn line_of(tokens: &[Token], at: usize) -> Range<usize> {
    let line = tokens[at].line;
    let end = tokens.partition_point(|token| token.line <= line);
    tokens.partition_point(|token| token.line < line)..end.min(tokens.len() - 1)
}

/// A place where the indentation disagrees with the blocks.
pub enum Misfit {
    /// The block or constructor of `opener` should have ended before the token `at`.
    Unclosed { opener: usize, at: usize },
    /// This `end` is indented as if it were inside the block that it closes.
    Surplus(usize),
}

/// The misfits up to the token `last`, in order.
pub fn misfits(source: &[u8], tokens: &[Token], last: usize) -> Vec<Misfit> {
    use Kind::*;
    let (mut found, mut open) = (Vec::new(), Vec::<(usize, usize)>::new());
    let (mut line, mut indent, mut in_loop_header) = (0, 0, false);
    for (at, token) in tokens[..=last].iter().enumerate() {
        let starts_line = std::mem::replace(&mut line, token.line) != token.line;
        if starts_line || token.kind == Eof {
            indent = indentation(source, token);
            while let Some(&(opener, outer)) = open.last() {
                let belongs = matches!(
                    (tokens[opener].kind, token.kind),
                    (If, Then | Else | ElseIf | End)
                        | (For | While, Do)
                        | (For | While | Do | Function, End)
                        | (Repeat, Until)
                        | (OpenBrace, CloseBrace)
                );
                // Labels, and blocks such as a `do` around a whole file, are often not indented.
                let is_flat = indent == outer
                    && (token.kind == DoubleColon || is_flat(source, tokens, opener, outer));
                if token.kind != Eof && (indent > outer || indent == outer && belongs || is_flat) {
                    break;
                }
                found.push(Misfit::Unclosed { opener, at });
                open.pop();
            }
        }
        match token.kind {
            Do if in_loop_header => in_loop_header = false,
            For | While | Do | If | Function | Repeat | OpenBrace => {
                in_loop_header |= matches!(token.kind, For | While);
                open.push((at, indent));
            }
            End if starts_line && open.last().is_some_and(|&(_, outer)| indent > outer) => {
                found.push(Misfit::Surplus(at));
                open.pop();
            }
            End | Until | CloseBrace => drop(open.pop()),
            _ => {}
        }
    }
    found
}

/// Whether the block of `opener` starts on the next line, with the opener's own indentation.
fn is_flat(source: &[u8], tokens: &[Token], opener: usize, indent: usize) -> bool {
    let next = line_of(tokens, opener).end;
    let header = [Kind::Do, Kind::Then, Kind::Repeat];
    header.contains(&tokens[next - 1].kind) && indentation(source, &tokens[next]) == indent
}

/// The width of the space before a token that starts its line, with tabs every eight columns.
pub fn indentation(source: &[u8], token: &Token) -> usize {
    let before = &source[..token.span().start];
    let blank = before
        .iter()
        .rev()
        .take_while(|byte| matches!(byte, b' ' | b'\t'));
    before[before.len() - blank.count()..]
        .iter()
        .fold(0, |width, &byte| match byte {
            b'\t' => width / 8 * 8 + 8,
            _ => width + 1,
        })
}
