//! The grammar, as chumsky parsers over tokens: one function for each rule.
//!
//! Lua reports the first error and where it expected what. So a rule that has committed records
//! its fault in the state, after which no token matches: combinators that would try another way
//! fail at once, and no input is parsed twice. A survey, for the checker, sets errors of meaning
//! aside and goes on.

mod expression;
mod faults;
mod import;
mod operator;
mod record;
mod statement;
mod types;

use crate::ast::{Expr, ExprKind, Function, Link, Step, Tree};
use crate::error::Fault;
use crate::lexer::{self, Kind, Token};
use crate::limits::{MAX_NESTING, MAX_SOURCE, MAX_STACK};
use crate::literal::{Literal, Literals};
use crate::records::{RecordId, Records};
use crate::resolve::{Names, Resolver};
use crate::{Options, cost};
use bumpalo::Bump;
use chumsky::input::{Checkpoint, Cursor, InputRef};
use chumsky::inspector::Inspector;
use chumsky::prelude::*;
use hashbrown::HashMap;
use std::collections::BTreeMap;

type Tokens<'t> = &'t [Token];
type Extra<'t, 'a> = extra::Full<EmptyErr, State<'t, 'a>, ()>;
type Input<'t, 'p, 'a> = InputRef<'t, 'p, Tokens<'t>, Extra<'t, 'a>>;
type Parsed<T> = Result<T, EmptyErr>;

/// Nesting that is harmless in any build.
const SHALLOW: u32 = 24;

/// The records that are known to a chunk and to the modules whose declarations it reads.
#[derive(Default)]
struct Known {
    records: Records,
    /// By position in the layouts; empty until one is named.
    prescribed: Vec<RecordId>,
    /// `None` while the module is being read.
    modules: HashMap<Literal, Option<import::Exports>>,
}

pub fn parse<'a>(
    source: &'a [u8],
    arena: &'a Bump,
    literals: &mut Literals<'a>,
    options: &Options,
) -> Result<Tree<'a>, Box<Fault>> {
    if source.len() > MAX_SOURCE {
        return Err(Fault::on_line(
            format!("chunk is too large (limit is {MAX_SOURCE} bytes)"),
            1,
        ));
    }
    let mut known = Known::default();
    let (main, names) = parse_at(
        (0, stack_position()),
        source,
        arena,
        literals,
        &mut known,
        options,
    )?;
    Ok(Tree {
        main,
        names,
        records: known.records,
    })
}

/// Parses a chunk, within the nesting and the stack that an importing chunk has left.
fn parse_at<'a>(
    (depth, stack_base): (u32, usize),
    source: &'a [u8],
    arena: &'a Bump,
    literals: &mut Literals<'a>,
    known: &mut Known,
    options: &Options,
) -> Result<(&'a Function<'a>, Names), Box<Fault>> {
    let (tokens, lexer_fault) = lexer::tokenize(source, arena, literals, options)?;
    let mut state = State {
        depth,
        stack_base,
        lexer_fault,
        ..State::new(source, &tokens, arena, literals, known, options)
    };
    Ok((state.read_chunk()?, state.resolver.names))
}

/// What a parse finds that goes on past errors of meaning.
pub struct Survey<'a> {
    /// The tree, or the fault that ended the parse and the index of its token.
    pub outcome: Result<Tree<'a>, (Box<Fault>, usize)>,
    pub excused: Vec<Excused>,
}

/// An error of meaning.
pub struct Excused {
    pub fault: Box<Fault>,
    /// Whether it comes from something missing in the surrounding code, such as a label.
    pub is_contextual: bool,
}

/// Parses `tokens`, which end with `Eof`. The tree is only for reading if anything was excused.
pub fn survey<'a>(
    source: &'a [u8],
    tokens: &[Token],
    arena: &'a Bump,
    literals: &mut Literals<'a>,
    options: &Options,
) -> Survey<'a> {
    let mut known = Known::default();
    known.prescribed = options.layouts.enter(&mut known.records, literals, arena);
    let mut state = State::new(source, tokens, arena, literals, &mut known, options);
    state.excused = Some(Vec::new());
    let main = state.read_chunk().map_err(|fault| (fault, state.fault_at));
    let (names, excused) = (state.resolver.names, state.excused.unwrap_or_default());
    let records = known.records;
    Survey {
        outcome: main.map(|main| Tree {
            main,
            names,
            records,
        }),
        excused,
    }
}

struct State<'t, 'a> {
    source: &'a [u8],
    tokens: Tokens<'t>,
    arena: &'a Bump,
    literals: &'t mut Literals<'a>,
    /// The name `_ENV`.
    environment: Literal,
    resolver: Resolver,
    options: &'t Options<'t>,
    known: &'t mut Known,
    /// For the current block, by name.
    awaited: BTreeMap<Literal, record::Awaited>,
    depth: u32,
    stack_base: usize,
    /// An operand that has been read, and that the Pratt parser is to start from.
    first_operand: Option<Expr<'a>>,
    lexer_fault: Option<Box<Fault>>,
    fault: Option<Box<Fault>>,
    /// The index of the token that was next when the fault was found.
    fault_at: usize,
    /// In a survey, the errors of meaning so far.
    excused: Option<Vec<Excused>>,
}

/// Reading an operator adds a level, which must go if the operator is put back.
impl<'t> Inspector<'t, Tokens<'t>> for State<'t, '_> {
    type Checkpoint = u32;

    fn on_token(&mut self, _: &Token) {}

    fn on_save(&self, _: &Cursor<'t, '_, Tokens<'t>>) -> u32 {
        self.depth
    }

    fn on_rewind(&mut self, checkpoint: &Checkpoint<'t, '_, Tokens<'t>, u32>) {
        self.depth = *checkpoint.inspector();
    }
}

#[inline(never)]
fn stack_position() -> usize {
    let marker = 0u8;
    std::hint::black_box(&raw const marker).addr()
}

impl<'t, 'a> State<'t, 'a> {
    fn new(
        source: &'a [u8],
        tokens: Tokens<'t>,
        arena: &'a Bump,
        literals: &'t mut Literals<'a>,
        known: &'t mut Known,
        options: &'t Options<'t>,
    ) -> Self {
        let environment = literals.add_string(b"_ENV");
        Self {
            source,
            tokens,
            arena,
            literals,
            environment,
            resolver: Resolver::new(environment),
            options,
            known,
            awaited: BTreeMap::new(),
            depth: 0,
            stack_base: stack_position(),
            first_operand: None,
            lexer_fault: None,
            fault: None,
            fault_at: 0,
            excused: None,
        }
    }

    fn read_chunk(&mut self) -> Result<&'a Function<'a>, Box<Fault>> {
        let main = custom(statement::chunk)
            .parse_with_state(self.tokens, self)
            .into_output();
        match (main, self.fault.take()) {
            (Some(main), None) => Ok(main),
            (_, fault) => Err(fault.unwrap_or_else(|| Fault::on_line("syntax error", 1))),
        }
    }

    #[cold]
    fn check_depth(&mut self, at: usize) -> Parsed<()> {
        let limit = if self.depth > MAX_NESTING {
            MAX_NESTING.to_string()
        } else if self.stack_base.abs_diff(stack_position()) > MAX_STACK {
            format!("{} KiB of stack", MAX_STACK >> 10)
        } else {
            return Ok(());
        };
        Err(self.near(
            &format!("too many nested levels (limit is {limit})"),
            at,
            None,
        ))
    }

    fn link(&self, left: Expr<'a>, step: Step<'a>, line: u32) -> Expr<'a> {
        Expr {
            kind: ExprKind::Link(self.arena.alloc(Link { left, step })),
            line,
        }
    }

    /// `table.name`
    fn field(&self, table: Expr<'a>, name: Token) -> Expr<'a> {
        let key = Expr {
            kind: ExprKind::Literal(name.literal),
            line: name.line,
        };
        self.link(table, Step::Index(key), name.line)
    }
}

/// What rules ask of their input.
trait Rules<'t, 'a: 't> {
    fn shared(&mut self) -> &mut State<'t, 'a>;
    /// The index of the next token.
    fn position(&self) -> usize;
    /// Passes the next token, which is not the last.
    fn advance(&mut self) -> Token;
    /// Runs a combinator, which may have got over a rule's fault by rewinding.
    fn run<T>(&mut self, parser: impl Parser<'t, Tokens<'t>, T, Extra<'t, 'a>>) -> Parsed<T>;

    fn arena(&mut self) -> &'a Bump {
        self.shared().arena
    }

    fn resolver<'s>(&'s mut self) -> &'s mut Resolver
    where
        't: 's,
    {
        &mut self.shared().resolver
    }

    /// The kind of the next token.
    #[inline]
    fn kind(&mut self) -> Kind {
        let at = self.position();
        let state = self.shared();
        if state.fault.is_some() {
            Kind::Invalid
        } else {
            state.tokens[at].kind
        }
    }

    /// The line of the next token.
    fn line(&mut self) -> u32 {
        let at = self.position();
        self.shared().tokens[at].line
    }

    /// The line of the last token read.
    fn last_line(&mut self) -> u32 {
        let at = self.position();
        self.shared().tokens[..at]
            .last()
            .map_or(1, |token| token.line)
    }

    fn accept(&mut self, kind: Kind) -> bool {
        let found = self.kind() == kind;
        if found {
            self.advance();
        }
        found
    }

    fn expect(&mut self, kind: Kind) -> Parsed<Token> {
        let at = self.position();
        if self.kind() == kind {
            Ok(self.advance())
        } else {
            Err(self.shared().expected(kind, at, None))
        }
    }

    /// Expects the token that ends what the token at `opener` began on `line`.
    fn close(&mut self, kind: Kind, opener: usize, line: u32) -> Parsed<()> {
        let at = self.position();
        if self.accept(kind) {
            Ok(())
        } else {
            Err(self.shared().expected(kind, at, Some((opener, line))))
        }
    }

    /// Fails near the next token.
    fn fail(&mut self, text: &str) -> EmptyErr {
        let at = self.position();
        self.shared().near(text, at, None)
    }

    /// One name can become an upvalue of every function around it.
    #[inline]
    fn pay_for_captures(&mut self) -> Parsed<()> {
        let state = self.shared();
        if state.resolver.new_captures < cost::BATCH {
            return Ok(());
        }
        let bytes = std::mem::take(&mut state.resolver.new_captures) * cost::CAPTURE;
        let afforded = state.options.afford(bytes);
        afforded.map_err(|fault| self.fail(&String::from_utf8_lossy(&fault.text)))
    }

    /// Adds a level of nesting, which the caller takes off again.
    fn descend(&mut self) -> Parsed<()> {
        let at = self.position();
        let state = self.shared();
        state.depth += 1;
        if state.depth > SHALLOW {
            state.check_depth(at)
        } else {
            Ok(())
        }
    }
}

impl<'t, 'a: 't> Rules<'t, 'a> for Input<'t, '_, 'a> {
    #[inline]
    fn shared(&mut self) -> &mut State<'t, 'a> {
        self.state()
    }

    #[inline]
    fn position(&self) -> usize {
        *self.cursor().inner()
    }

    #[inline]
    fn advance(&mut self) -> Token {
        let at = self.position();
        self.skip();
        self.state().tokens[at]
    }

    #[inline]
    fn run<T>(&mut self, parser: impl Parser<'t, Tokens<'t>, T, Extra<'t, 'a>>) -> Parsed<T> {
        let output = self.parse(parser);
        if self.state().fault.is_some() {
            Err(EmptyErr::default())
        } else {
            output
        }
    }
}

/// Matches a token of `kind`, and records no fault if there is none.
fn token<'t, 'a: 't>(kind: Kind) -> impl Parser<'t, Tokens<'t>, (), Extra<'t, 'a>> + Copy {
    custom(move |input: &mut Input<'t, '_, 'a>| {
        input
            .accept(kind)
            .then_some(())
            .ok_or_else(EmptyErr::default)
    })
}

/// `item {',' item}`
fn comma_list<'t, 'a: 't, T: Copy>(
    input: &mut Input<'t, '_, 'a>,
    item: impl Fn(&mut Input<'t, '_, 'a>) -> Parsed<T>,
) -> Parsed<&'a [T]> {
    let items: Vec<T> = input.run(
        custom(item)
            .separated_by(token(Kind::Comma))
            .at_least(1)
            .collect(),
    )?;
    Ok(input.arena().alloc_slice_copy(&items))
}
