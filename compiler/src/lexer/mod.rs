//! The lexer, over bytes: strings and comments may be in any encoding.

mod strings;
mod token;
mod window;

pub use token::{Kind, Token};
pub use window::Window;

use crate::Options;
use crate::cost::{self, Tab};
use crate::error::Fault;
use crate::literal::{Literal, Literals};
use bumpalo::Bump;
use hashbrown::HashMap;
use perilune_bytecode::{Number, number};

type Lexed<T> = Result<T, Box<Fault>>;

/// The faults of `Invalid` tokens, by the position at which those start.
pub type LexicalFaults = HashMap<u32, Box<Fault>>;

/// Every token up to `Eof`, going on after a fault. It fails only for lack of memory.
pub fn tokenize_all<'a>(
    source: &'a [u8],
    arena: &'a Bump,
    literals: &mut Literals<'a>,
    options: &Options,
) -> Lexed<(Vec<Token>, LexicalFaults)> {
    let mut lexer = Lexer::new(source, options);
    let (mut tokens, mut faults) = (Vec::new(), HashMap::new());
    loop {
        let (token, fault) = lexer.token(arena, literals);
        tokens.push(token);
        lexer.tab.owe(cost::CHECKED_TOKEN)?;
        if let Some(fault) = fault {
            options.afford(cost::FAULT + fault.text.len())?;
            faults.insert(token.start, fault);
            lexer.pass_fault();
        } else if token.kind == Kind::Eof {
            break;
        }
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
    Ok((tokens, faults))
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
    const WORD: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        table
    };
    WORD[usize::from(byte)]
}

/// A place just before a token.
#[derive(Clone, Copy)]
pub struct Bookmark {
    at: usize,
    line: u32,
    count: usize,
}

pub struct Lexer<'o, 'a> {
    source: &'a [u8],
    pub tab: Tab<'o>,
    /// Where the current token starts.
    pub start: usize,
    at: usize,
    pub line: u32,
    /// How many tokens have been scanned.
    pub count: usize,
    /// The value of the current token, if it is a number.
    pub number: Number,
    /// The value of a name or string, unless it has been decoded into the buffer.
    plain: Option<&'a [u8]>,
    /// A decoded string, after its opening quote, which messages show.
    buffer: Vec<u8>,
    /// The length of token that has been paid for.
    longest: usize,
    /// Just after the last `:`, or the last bracket that opens a type after it.
    type_start: Option<usize>,
}

impl<'o, 'a> Lexer<'o, 'a> {
    pub fn new(source: &'a [u8], options: &Options<'o>) -> Self {
        Self {
            source,
            tab: Tab::new(options.lender),
            start: 0,
            at: 0,
            line: 1,
            count: 0,
            number: Number::Int(0),
            plain: None,
            buffer: Vec::new(),
            longest: cost::SHORT_TOKEN,
            type_start: None,
        }
    }

    pub fn bookmark(&self) -> Bookmark {
        let Self {
            at, line, count, ..
        } = *self;
        Bookmark { at, line, count }
    }

    pub fn go_to(&mut self, Bookmark { at, line, count }: Bookmark) {
        (self.at, self.line, self.count) = (at, line, count);
    }

    /// The value of the current name or string.
    #[inline]
    pub fn string(&self) -> &[u8] {
        self.plain.unwrap_or_else(|| &self.buffer[1..])
    }

    /// The value of the current token, which is of `kind`.
    #[inline]
    pub fn literal(
        &mut self,
        kind: Kind,
        arena: &'a Bump,
        literals: &mut Literals<'a>,
    ) -> Lexed<Literal> {
        let known = literals.count();
        let literal = match (kind, self.plain) {
            (Kind::Number, _) => literals.add_number(self.number),
            (Kind::Name | Kind::String, Some(text)) => literals.add_string(text),
            (Kind::String, None) => literals.add_copy(self.string(), arena),
            _ => return Ok(Literal::NIL),
        };
        if literals.count() > known {
            self.tab.owe(cost::LITERAL + 2 * (self.at - self.start))?;
        }
        Ok(literal)
    }

    /// The current token, which is of `kind`.
    #[inline]
    pub fn current(&self, kind: Kind, literal: Literal) -> Token {
        Token {
            kind,
            literal,
            line: self.line,
            start: self.start as u32,
            end: self.at as u32,
        }
    }

    /// The next token with its value, and the fault if it is `Invalid`.
    #[inline]
    fn token(
        &mut self,
        arena: &'a Bump,
        literals: &mut Literals<'a>,
    ) -> (Token, Option<Box<Fault>>) {
        let read = self.scan().and_then(|kind| {
            self.tab.owe(cost::of_token(kind) + self.at - self.start)?;
            Ok((kind, self.literal(kind, arena, literals)?))
        });
        match read {
            Ok((kind, literal)) => (self.current(kind, literal), None),
            Err(fault) => (self.current(Kind::Invalid, Literal::NIL), Some(fault)),
        }
    }

    /// Pays for the current token as far as it has been read, if it is the longest so far.
    #[inline]
    fn pay_for_length(&mut self) -> Lexed<()> {
        let excess = (self.at - self.start).saturating_sub(self.longest);
        if excess == 0 {
            return Ok(());
        }
        self.longest += excess;
        self.tab
            .owe(excess.saturating_mul(cost::LONGEST_TOKEN_BYTE))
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

    #[cold]
    fn fault(&self, text: &str, quoted: Option<&[u8]>) -> Box<Fault> {
        Fault::near(text, quoted, self.line, self.start..self.at)
    }

    #[inline]
    fn skip_space(&mut self) {
        loop {
            match self.peek() {
                Some(b' ' | b'\t' | 0x0b | 0x0c) => self.at += 1,
                Some(b'\n' | b'\r') => self.newline(),
                _ => return,
            }
        }
    }

    /// Moves to the next token, and interns nothing.
    pub fn scan(&mut self) -> Lexed<Kind> {
        self.count += 1;
        loop {
            self.skip_space();
            self.start = self.at;
            return match self.source[self.at..] {
                [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => self.word(),
                [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => self.numeral(),
                [quote @ (b'"' | b'\''), ..] => self.short_string(quote).map(|()| Kind::String),
                [b':', next, ..] if next != b':' => {
                    self.at += 1;
                    self.type_start = Some(self.at);
                    Ok(Kind::Colon)
                }
                [b'[', b'[', ..] if self.is_at_type() => {
                    self.at += 1;
                    self.type_start = Some(self.at);
                    Ok(Kind::OpenBracket)
                }
                [b'[', b'[' | b'=', ..] => self.long_string().map(|()| Kind::String),
                [b'-', b'-', ..] => {
                    self.comment()?;
                    continue;
                }
                _ => {
                    let (kind, length) = symbol(&self.source[self.at..]);
                    self.at += length;
                    Ok(kind)
                }
            };
        }
    }

    /// Whether a type must come next, so that `[[` starts no string: after a `:`, or after that and
    /// types that each end with a comma. No Lua program has a string there.
    #[cold]
    fn is_at_type(&mut self) -> bool {
        let between = self
            .type_start
            .take()
            .and_then(|start| self.source.get(start..self.at));
        let Some(mut parts) = between.map(|text| text.rsplit(|&byte| byte == b',')) else {
            return false;
        };
        let within = |set: &[u8], byte: &u8| byte.is_ascii_whitespace() || set.contains(byte);
        let is_type = |part: &[u8]| {
            let name = part.iter().skip_while(|byte| within(b"[", byte));
            name.skip_while(|&&byte| is_word(byte))
                .all(|byte| within(b"]?", byte))
        };
        parts
            .next()
            .is_some_and(|last| last.iter().all(|byte| within(b"[", byte)))
            && parts.all(is_type)
    }

    #[inline]
    fn word(&mut self) -> Lexed<Kind> {
        self.skip_while(is_word);
        self.pay_for_length()?;
        self.plain = Some(self.text());
        Ok(Kind::of_word(self.text()))
    }

    /// Takes all that looks like a numeral, so that `1..2` and `3x` are errors, not two tokens.
    #[inline]
    fn numeral(&mut self) -> Lexed<Kind> {
        // Most are whole, and too short to overflow.
        let mut value = 0;
        for (length, &byte) in self.source[self.at..].iter().take(10).enumerate() {
            if byte.is_ascii_digit() && length < 9 {
                value = value * 10 + perilune_bytecode::Int::from(byte - b'0');
            } else if byte == b'.' || is_word(byte) {
                break;
            } else {
                (self.at, self.number) = (self.at + length, Number::Int(value));
                return Ok(Kind::Number);
            }
        }
        self.any_numeral()
    }

    #[inline(never)]
    fn any_numeral(&mut self) -> Lexed<Kind> {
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
        self.pay_for_length()?;
        self.number = number::parse(self.text())
            .ok_or_else(|| self.fault("malformed number", Some(self.text())))?;
        Ok(Kind::Number)
    }

    #[inline(never)]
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
#[inline]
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
