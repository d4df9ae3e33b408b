//! Guesses at the cause of a syntax error. They run only after the parse has failed.

use crate::lexer::{Kind, Token};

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

/// Recognises habits from other languages and from word processors at the token `at`.
pub fn for_token(
    source: &[u8],
    tokens: &[Token],
    at: usize,
    expected: Option<Kind>,
) -> Option<&'static str> {
    let found = tokens[at];
    let previous = tokens[..at].last();
    let before = previous.map_or(&[][..], |token| &source[token.span()]);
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
        (
            _,
            [b'+' | b'-' | b'*' | b'/' | b'%', b'=', ..]
            | [b'.', b'.', b'=', ..]
            | [b'+', b'+', ..],
        ) => "Lua has no compound assignment; write it out, as in 'x = x + 1'",
        (_, [b'/', b'/' | b'*', ..]) | (b"/", [b'*', ..]) => "a Lua comment starts with '--'",
        (b"continue", _) => {
            "Lua has no 'continue'; use 'goto continue' and end the loop with '::continue::'"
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

/// The first block in `tokens` whose `end` is indented less than its opener: that `end` was
/// probably meant for an outer block.
pub fn unclosed_block(source: &[u8], tokens: &[Token]) -> Option<Token> {
    let mut open = Vec::new();
    let (mut line, mut indent) = (0, 0);
    let mut in_loop_header = false;
    for (at, &token) in tokens.iter().enumerate() {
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
                let else_if =
                    token.kind == Kind::If && !starts_line && tokens[at - 1].kind == Kind::Else;
                open.push((token, indent, else_if));
            }
            Kind::End | Kind::Until => {
                let (opener, opener_indent, else_if) = open.pop()?;
                // `else if` needs two ends in a row; with one, `elseif` was meant.
                let lone = else_if && tokens.get(at + 1).is_none_or(|next| next.kind != Kind::End);
                if lone || (starts_line && indent < opener_indent) {
                    return Some(opener);
                }
            }
            _ => {}
        }
    }
    None
}
