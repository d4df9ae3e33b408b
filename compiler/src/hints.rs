//! Guesses at the cause of a syntax error. They run only after the parse has failed.

use crate::lexer::{Kind, Token};

const COMPOUND: &str = "a compound assignment is a whole statement, with one variable or field and one value, as in 'x += 1'";

pub fn for_encoding(source: &[u8]) -> Option<&'static str> {
    let utf16 = matches!(
        source,
        [0xff, 0xfe, ..]
            | [0xfe, 0xff, ..]
            | [1..=255, 0, 1..=255, 0, ..]
            | [0, 1..=255, 0, 1..=255, ..]
    );
    utf16.then_some("the file seems to be saved as UTF-16; save it as UTF-8")
}

/// Recognises habits from other languages and from word processors at the token `found`.
pub fn for_token(
    source: &[u8],
    previous: Option<Token>,
    found: Token,
    expected: Option<Kind>,
) -> Option<&'static str> {
    let before = previous.map_or(&[][..], |token| &source[token.span()]);
    let after_previous = &source[previous.map_or(0, |token| token.span().end)..];
    Some(match (before, &source[found.span().start..]) {
        (_, [b'!', b'=', ..]) => "Lua writes \"not equal\" as '~='",
        (_, [b'!', ..]) => "Lua writes '!' as 'not'",
        (b"&", [b'&', ..]) | (_, [b'&', b'&', ..]) => "Lua writes '&&' as 'and'",
        (b"|", [b'|', ..]) => "Lua writes '||' as 'or'",
        (b"==" | b"~=", [b'=', ..]) => "Lua compares with '==' and '~=' only",
        (_, [0xe2, 0x80, 0x98 | 0x99 | 0x9c | 0x9d, ..] | [0x91..=0x94, ..]) => {
            "this is a curly quote, as word processors write; use a straight ' or \""
        }
        (_, [0xe2, 0x80, 0x93 | 0x94, ..] | [0xe2, 0x88, 0x92, ..]) => {
            "this is a typographic dash; use '-'"
        }
        (_, [0xc2, 0xa0, ..] | [0xa0, ..] | [0xe2, 0x80, 0x8b, ..] | [0xef, 0xbb, 0xbf, ..]) => {
            "this is an invisible character, such as a no-break space; delete it or type a space"
        }
        (_, [0x80..=0xff, ..]) => "only strings and comments may hold characters outside ASCII",
        (_, [b'+', b'+', ..]) | (b"+", [b'+', ..]) => "Lua has no '++'; write 'x += 1'",
        (
            _,
            [b'+' | b'-' | b'*' | b'/' | b'%' | b'^', b'=', ..]
            | [b'.', b'.', b'=', ..]
            | [b'/', b'/', b'=', ..],
        ) => COMPOUND,
        (b"+" | b"-" | b"*" | b"/" | b"//" | b"%" | b"^" | b"..", [b'=', ..]) => COMPOUND,
        (
            _,
            [b'+' | b'-' | b'*' | b'/' | b'%' | b'^', b' ', b'=', ..]
            | [b'.', b'.', b' ', b'=', ..],
        ) => "write a compound assignment with no space, as in 'x += 1'",
        (_, [b'&' | b'|', b'=', ..] | [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..]) => {
            "bitwise operators have no compound assignment; write it out, as in 'x = x | 1'"
        }
        (b"=", [b'+', ..]) => "Lua has no unary '+'; to add to a variable, write '+='",
        (_, [b'-', b'>', ..]) | (b"-", [b'>', ..]) => {
            "a result type follows ':', as in 'function f(): int'"
        }
        (_, [b'/', b'/' | b'*', ..]) | (b"/", [b'*', ..]) => "a Lua comment starts with '--'",
        ([.., b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b']'], _)
            if matches!(
                after_previous,
                [b'-', b'-'] | [b'-', b'-', b'\r' | b'\n' | b';' | b')', ..]
            ) =>
        {
            "'--' starts a comment; to subtract one, write 'x -= 1'"
        }
        (b"from", [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..]) if expected == Some(Kind::String) => {
            "the module's name goes in quotes, as in 'record Item from \"items\"'"
        }
        (b"record", [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..]) => {
            "a record is declared as 'record Name { field: type }' or 'record Child : Parent { ... }'"
        }
        (b"import", [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..]) => {
            "write 'record Name from \"module\"' for a record, or 'local name = require \"module\"'"
        }
        (_, [b'?', ..]) if expected == Some(Kind::CloseBracket) => {
            "'?' follows the whole type, as in '[int]?'; an array of records can always hold nil"
        }
        (_, [b'?', b'.' | b'[', ..]) => "Lua has no '?.'; write 'a and a.b'",
        (_, [b'?', b'?', ..]) => "Lua has no '??'; write 'a or b'",
        (_, [b'?', b' ', ..]) => "Lua has no '?:'; write 'a and b or c'",
        (_, [b'{', ..]) if matches!(expected, Some(Kind::Then | Kind::Do)) => {
            "a block has no braces; write 'then' or 'do', and close it with 'end'"
        }
        (_, [b'=', b'>', ..]) | (b"=", [b'>', ..]) => {
            "Lua has no '=>'; write 'function(x) return x end'"
        }
        (b"*", [b'*', ..]) => "Lua writes '**' as '^'",
        _ if previous.is_some_and(|token| follows_slashes(source, token)) => {
            "'//' divides; a Lua comment starts with '--'"
        }
        _ => match (expected?, found.kind) {
            (Kind::Then | Kind::Do, Kind::Assign) => "'=' assigns; compare with '=='",
            (Kind::Name, kind) if kind.is_keyword() => {
                "a reserved word cannot be a name; as a key, write it as [\"word\"]"
            }
            (Kind::CloseBrace, Kind::Name | Kind::String | Kind::Number | Kind::OpenBrace) => {
                "a ',' may be missing before this"
            }
            (Kind::Eof, Kind::End) => "this 'end' has no block to close",
            _ => return None,
        },
    })
}

/// Whether nothing but words lies between a `//` and the end of `token`, as in a comment.
fn follows_slashes(source: &[u8], token: Token) -> bool {
    let is_prose = |byte: &&u8| byte.is_ascii_alphanumeric() || b" \t_,.'".contains(byte);
    let text = &source[..token.span().end];
    let (start, prose) =
        text.split_at(text.len() - text.iter().rev().take(200).take_while(is_prose).count());
    let words = prose
        .split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty());
    start.ends_with(b"//") && words.count() > 1
}

/// The first block in `tokens` whose `end` is indented less than its opener: that `end` was
/// probably meant for an outer block.
pub fn unclosed_block(source: &[u8], tokens: impl Iterator<Item = Token>) -> Option<Token> {
    let (mut tokens, mut previous) = (tokens.peekable(), Kind::Eof);
    let mut open = Vec::new();
    let (mut line, mut indent) = (0, 0);
    let mut in_loop_header = false;
    while let Some(token) = tokens.next() {
        let starts_line = token.line != line;
        if starts_line {
            let start = token.span().start;
            line = token.line;
            indent = source[..start]
                .iter()
                .rev()
                .take_while(|byte| matches!(byte, b' ' | b'\t'))
                .count();
        }
        match token.kind {
            Kind::Do if in_loop_header => in_loop_header = false,
            Kind::For | Kind::While | Kind::Do | Kind::If | Kind::Function | Kind::Repeat => {
                in_loop_header |= matches!(token.kind, Kind::For | Kind::While);
                let else_if = token.kind == Kind::If && !starts_line && previous == Kind::Else;
                open.push((token, indent, else_if));
            }
            Kind::End | Kind::Until => {
                let (opener, opener_indent, else_if) = open.pop()?;
                // `else if` needs two ends in a row; with one, `elseif` was meant.
                let lone = else_if && tokens.peek().is_none_or(|next| next.kind != Kind::End);
                if lone || (starts_line && indent < opener_indent) {
                    return Some(opener);
                }
            }
            _ => {}
        }
        previous = token.kind;
    }
    None
}
