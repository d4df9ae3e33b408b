//! The tokens around the parser's position. No list of them all is made, since one would take
//! several times the room of the source.

use super::{Bookmark, Kind, Lexer, Token};
use crate::Options;
use crate::error::Fault;
use crate::literal::{Literal, Literals};
use bumpalo::Bump;

const KEPT: usize = 16;
/// How many tokens past the next one a rule may look at.
const AHEAD: usize = 2;

pub struct Window<'t, 'a> {
    pub lexer: Lexer<'t, 'a>,
    /// Tokens to read in place of the lexer's, which end with `Eof`.
    given: Option<&'t [Token]>,
    ring: [Token; KEPT],
    /// How many tokens have entered the ring.
    count: usize,
    /// The first since the lexer was last lent.
    first: usize,
    /// Whether the last was `Eof` or the lexer's `Invalid`, which is then repeated.
    has_ended: bool,
    /// It counts only if the parser gets so far, since Lua reports the first error in the source.
    pub fault: Option<Box<Fault>>,
}

impl<'t, 'a> Window<'t, 'a> {
    pub fn new(source: &'a [u8], given: Option<&'t [Token]>, options: &Options<'t>) -> Self {
        let lexer = Lexer::new(source, options);
        Self {
            // What lies before the first token.
            ring: [lexer.current(Kind::Eof, Literal::NIL); KEPT],
            lexer,
            given,
            count: 0,
            first: 0,
            has_ended: false,
            fault: None,
        }
    }

    /// A token that is near the position of the last [`Self::fill`].
    #[inline]
    pub fn near(&self, index: usize) -> &Token {
        &self.ring[index % KEPT]
    }

    #[inline]
    pub fn before(&self, index: usize) -> &Token {
        self.near(index.wrapping_sub(1))
    }

    /// Reads all that a rule can look at while the token `next` is the next.
    #[inline(never)]
    pub fn fill(&mut self, next: usize, arena: &'a Bump, literals: &mut Literals<'a>) {
        while self.count <= next + AHEAD {
            self.ring[self.count % KEPT] = match self.given {
                Some(given) => given[self.count.min(given.len() - 1)],
                None if self.has_ended => *self.before(self.count),
                None => {
                    let (token, fault) = self.lexer.token(arena, literals);
                    if matches!(token.kind, Kind::Eof | Kind::Invalid) {
                        (self.has_ended, self.fault) = (true, fault);
                    }
                    token
                }
            };
            self.count += 1;
        }
    }

    /// The place just before the token `index`, which is near.
    pub fn bookmark(&self, index: usize) -> Bookmark {
        let before = self.before(index);
        Bookmark {
            at: before.end as usize,
            line: before.line,
            count: index,
        }
    }

    /// Goes on after `last`, the token before the one at `index`, which the lexer was lent to read.
    pub fn resume(&mut self, last: Token, index: usize) {
        self.ring[(index - 1) % KEPT] = last;
        (self.first, self.count) = (index - 1, index);
        (self.has_ended, self.fault) = (false, None);
        self.lexer.go_to(self.bookmark(index));
    }

    /// Any token so far, for a message. One that is no longer near takes reading the source again.
    #[cold]
    pub fn recall(&self, index: usize, literals: &Literals) -> Token {
        if index + KEPT >= self.count && index >= self.first {
            return *self.near(index);
        }
        match self.given {
            Some(given) => given[index.min(given.len() - 1)],
            None => {
                let token = self.again().take(index + 1).last();
                let token = token.unwrap_or(*self.near(index));
                let name = literals.find_string(&self.lexer.source[token.span()]);
                let literal = name.unwrap_or(Literal::NIL);
                Token { literal, ..token }
            }
        }
    }

    /// The tokens from the start of `line` to just before the one at `end`, without their values.
    pub fn since_line(&self, line: u32, end: usize) -> Box<dyn Iterator<Item = Token> + '_> {
        match self.given {
            Some(given) => {
                let start = given.partition_point(|token| token.line < line);
                Box::new(given[start.min(end)..end].iter().copied())
            }
            None => Box::new(
                self.again()
                    .take(end)
                    .skip_while(move |token| token.line < line),
            ),
        }
    }

    fn again(&self) -> impl Iterator<Item = Token> {
        let mut lexer = Lexer::new(self.lexer.source, &Options::default());
        std::iter::from_fn(move || {
            let kind = lexer.scan().ok()?;
            Some(lexer.current(kind, Literal::NIL))
        })
    }
}
