//! The lexer, over bytes: strings and comments may be in any encoding.

mod strings;
mod token;

pub use token::{Kind, Token};

use crate::error::Fault;
use crate::literal::{Literal, Literals};
use crate::{Options, cost};
use bumpalo::Bump;
use hashbrown::HashMap;
use perilune_bytecode::number;

type Lexed<T> = Result<T, Box<Fault>>;

/// The tokens end with `Eof`, or with `Invalid` and a fault. That fault counts only if the parser
/// gets so far, since Lua reports the first error in the source.
pub fn tokenize<'a>(
    source: &'a [u8],
    arena: &'a Bump,
    literals: &mut Literals<'a>,
    options: &Options,
) -> Lexed<(Vec<Token>, Option<Box<Fault>>)> {
    options.afford(source.len().saturating_mul(cost::SOURCE_BYTE))?;
    let mut tokens = Vec::with_capacity((source.len() / 4).min(1 << 16) + 2);
    let mut lexer = Lexer::new(source, arena, literals);
    loop {
        let (paid, known) = (tokens.len(), lexer.literals.count());
        let end = lexer.read_into(&mut tokens, cost::BATCH);
        let costs = tokens[paid..]
            .iter()
            .map(|token| cost::of_token(token.kind));
        options.afford(costs.sum::<usize>() + (lexer.literals.count() - known) * cost::LITERAL)?;
        if let Some(fault) = end {
            return Ok((tokens, fault));
        }
    }
}

/// Like [`tokenize`], but goes on after a fault. The faults of the `Invalid` tokens come by the
/// position at which those start.
pub fn tokenize_all<'a>(
    source: &'a [u8],
    arena: &'a Bump,
    literals: &mut Literals<'a>,
) -> (Vec<Token>, HashMap<u32, Box<Fault>>) {
    let mut lexer = Lexer::new(source, arena, literals);
    let (mut tokens, mut faults) = (Vec::new(), HashMap::new());
    while let Some(Some(fault)) = lexer.read_into(&mut tokens, usize::MAX) {
        faults.insert(lexer.start as u32, fault);
        lexer.pass_fault();
    }
    // The bytes of one character outside ASCII are one mistake.
    tokens.dedup_by(|next, first| {
        let continues = matches!(source[next.span()], [0x80..0xc0]);
        let joins = continues && first.kind == Kind::Stray && first.end == next.start;
        if joins {
            first.end = next.end;
        }
        joins
    });
    (tokens, faults)
}

/// The position of the next line break, or the end of the source.
pub fn line_end(source: &[u8], from: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', &source[from..]).map_or(source.len(), |offset| from + offset)
}

/// The position after the line break at `at`, which is LF, CR or one of each.
pub fn after_newline(source: &[u8], at: usize) -> usize {
    match source[at..] {
        [] => at,
        [b'\n', b'\r', ..] | [b'\r', b'\n', ..] => at + 2,
        _ => at + 1,
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

struct Lexer<'l, 'a> {
    source: &'a [u8],
    arena: &'a Bump,
    literals: &'l mut Literals<'a>,
    /// Where the current token starts.
    start: usize,
    at: usize,
    line: u32,
    /// The string being decoded.
    buffer: Vec<u8>,
}

impl<'l, 'a> Lexer<'l, 'a> {
    fn new(source: &'a [u8], arena: &'a Bump, literals: &'l mut Literals<'a>) -> Self {
        Self {
            source,
            arena,
            literals,
            start: 0,
            at: 0,
            line: 1,
            buffer: Vec::new(),
        }
    }

    /// Reads up to `count` tokens. At the end or at a fault it stops, and returns the fault if any.
    fn read_into(&mut self, tokens: &mut Vec<Token>, count: usize) -> Option<Option<Box<Fault>>> {
        for _ in 0..count {
            let ((kind, literal), fault) = match self.token() {
                Ok(token) => (token, None),
                Err(fault) => ((Kind::Invalid, Literal::NIL), Some(fault)),
            };
            tokens.push(Token {
                kind,
                literal,
                line: self.line,
                start: self.start as u32,
                end: self.at as u32,
            });
            if matches!(kind, Kind::Eof | Kind::Invalid) {
                return Some(fault);
            }
        }
        None
    }

    /// Passes the rest of the token at fault.
    fn pass_fault(&mut self) {
        match self.text() {
            [b'\\', ..] => self.pass_rest_of_string(),
            [b'[', .., b'['] | [b'-', ..] => self.at = self.source.len(),
            _ => self.skip_while(is_word),
        }
    }

    fn peek(&self) -> Option<u8> {
        self.source.get(self.at).copied()
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        self.at += self.source[self.at..]
            .iter()
            .take_while(|&&byte| wanted(byte))
            .count();
    }

    fn text(&self) -> &'a [u8] {
        &self.source[self.start..self.at]
    }

    fn newline(&mut self) {
        self.at = after_newline(self.source, self.at);
        self.line += 1;
    }

    fn fault(&self, text: &str, quoted: Option<&[u8]>) -> Box<Fault> {
        Fault::near(text, quoted, self.line, self.start..self.at)
    }

    fn skip_space(&mut self) {
        loop {
            match self.peek() {
                Some(b' ' | b'\t' | 0x0b | 0x0c) => self.at += 1,
                Some(b'\n' | b'\r') => self.newline(),
                _ => return,
            }
        }
    }

    fn token(&mut self) -> Lexed<(Kind, Literal)> {
        loop {
            self.skip_space();
            self.start = self.at;
            return match self.source[self.at..] {
                [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => Ok(self.word()),
                [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => self.number(),
                [quote @ (b'"' | b'\''), ..] => Ok((Kind::String, self.short_string(quote)?)),
                [b'[', b'[' | b'=', ..] => Ok((Kind::String, self.long_string()?)),
                [b'-', b'-', ..] => {
                    self.comment()?;
                    continue;
                }
                _ => {
                    let (kind, length) = symbol(&self.source[self.at..]);
                    self.at += length;
                    Ok((kind, Literal::NIL))
                }
            };
        }
    }

    fn word(&mut self) -> (Kind, Literal) {
        self.skip_while(is_word);
        match Kind::of_word(self.text()) {
            Kind::Name => (Kind::Name, self.literals.add_string(self.text())),
            keyword => (keyword, Literal::NIL),
        }
    }

    /// Takes all that looks like a numeral, so that `1..2` and `3x` are errors, not two tokens.
    fn number(&mut self) -> Lexed<(Kind, Literal)> {
        self.at += usize::from(self.peek() == Some(b'.'));
        let hexadecimal = matches!(self.source[self.at..], [b'0', b'x' | b'X', ..]);
        let exponent = if hexadecimal { b'p' } else { b'e' };
        self.at += 1 + usize::from(hexadecimal);
        while let Some(byte) = self.peek() {
            if byte.to_ascii_lowercase() == exponent {
                self.at += 1;
                self.at += usize::from(matches!(self.peek(), Some(b'+' | b'-')));
            } else if byte.is_ascii_hexdigit() || byte == b'.' {
                self.at += 1;
            } else {
                self.at += usize::from(is_word(byte));
                break;
            }
        }
        match number::parse(self.text()) {
            Some(number) => Ok((Kind::Number, self.literals.add_number(number))),
            None => Err(self.fault("malformed number", Some(self.text()))),
        }
    }

    fn comment(&mut self) -> Lexed<()> {
        self.at += 2;
        match self.long_opener() {
            Some(level) => self.long_body(level, "comment").map(drop),
            None => {
                self.at = line_end(self.source, self.at);
                Ok(())
            }
        }
    }
}

/// The punctuation that starts `rest`, and its length.
fn symbol(rest: &[u8]) -> (Kind, usize) {
    match rest {
        [] => (Kind::Eof, 0),
        [b'.', b'.', b'.', ..] => (Kind::Ellipsis, 3),
        [b'.', b'.', ..] => (Kind::Concat, 2),
        [b'/', b'/', ..] => (Kind::DoubleSlash, 2),
        [b'<', b'<', ..] => (Kind::ShiftLeft, 2),
        [b'>', b'>', ..] => (Kind::ShiftRight, 2),
        [b'=', b'=', ..] => (Kind::Equal, 2),
        [b'~', b'=', ..] => (Kind::NotEqual, 2),
        [b'<', b'=', ..] => (Kind::LessEqual, 2),
        [b'>', b'=', ..] => (Kind::GreaterEqual, 2),
        [b':', b':', ..] => (Kind::DoubleColon, 2),
        [b'+', ..] => (Kind::Plus, 1),
        [b'-', ..] => (Kind::Minus, 1),
        [b'*', ..] => (Kind::Star, 1),
        [b'/', ..] => (Kind::Slash, 1),
        [b'%', ..] => (Kind::Percent, 1),
        [b'^', ..] => (Kind::Caret, 1),
        [b'#', ..] => (Kind::Hash, 1),
        [b'&', ..] => (Kind::Ampersand, 1),
        [b'~', ..] => (Kind::Tilde, 1),
        [b'|', ..] => (Kind::Pipe, 1),
        [b'<', ..] => (Kind::Less, 1),
        [b'>', ..] => (Kind::Greater, 1),
        [b'=', ..] => (Kind::Assign, 1),
        [b'(', ..] => (Kind::OpenParen, 1),
        [b')', ..] => (Kind::CloseParen, 1),
        [b'{', ..] => (Kind::OpenBrace, 1),
        [b'}', ..] => (Kind::CloseBrace, 1),
        [b'[', ..] => (Kind::OpenBracket, 1),
        [b']', ..] => (Kind::CloseBracket, 1),
        [b';', ..] => (Kind::Semicolon, 1),
        [b':', ..] => (Kind::Colon, 1),
        [b',', ..] => (Kind::Comma, 1),
        [b'.', ..] => (Kind::Dot, 1),
        [b'?', ..] => (Kind::Question, 1),
        _ => (Kind::Stray, 1),
    }
}
