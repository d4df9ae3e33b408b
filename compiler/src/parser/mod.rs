//! The grammar, as chumsky parsers over tokens: one function for each rule.
//!
//! Lua reports the first error and where it expected what. So a rule that has committed records
//! its fault in the state, after which no token matches: combinators that would try another way
//! fail at once, and no input is parsed twice. A survey, for the checker, sets errors of meaning
//! aside and goes on.

mod assignment;
mod bulk;
mod expression;
mod faults;
mod function;
mod import;
mod loops;
mod operator;
mod record;
mod statement;
mod types;

use crate::ast::{Expr, ExprKind, Field, Function, Link, Statement, Step, Tree};
use crate::declarations::Known;
use crate::direct::Prepared;
use crate::error::Fault;
use crate::imports::Imports;
use crate::lexer::{Kind, Token, Window};
use crate::limits::{MAX_NESTING, MAX_SOURCE};
use crate::literal::{Literal, Literals};
use crate::resolve::{Binding, Mentioned, Resolver};
use crate::stack::{self, StackFloor};
use crate::{Options, Route, cost};
use bumpalo::Bump;
use chumsky::input::{Checkpoint, Cursor, InputRef};
use chumsky::inspector::Inspector;
use chumsky::prelude::*;
use std::collections::BTreeMap;

/// Chumsky's input only counts the tokens, which come from the state's [`Window`].
type Tokens<'t> = &'t [()];
const ENDLESS: Tokens = &[(); 2 * MAX_SOURCE];

type Extra<'t, 'a> = extra::Full<EmptyErr, State<'t, 'a>, ()>;
type Input<'t, 'p, 'a> = InputRef<'t, 'p, Tokens<'t>, Extra<'t, 'a>>;
type Parsed<T> = Result<T, EmptyErr>;

/// What one parse works on, and what it finds besides the tree and the names.
pub struct Reading<'r, 'a> {
    source: &'a [u8],
    arena: &'a Bump,
    pub literals: &'r mut Literals<'a>,
    options: &'r Options<'r>,
    /// What has taken the direct route is not in the tree.
    pub route: Route,
    /// Whether the chunk is read only for its declarations, so that its imports are not followed.
    pub is_outline: bool,
    pub known: Known,
    prepared: Vec<Prepared>,
}

impl<'r, 'a> Reading<'r, 'a> {
    pub fn new(
        source: &'a [u8],
        arena: &'a Bump,
        literals: &'r mut Literals<'a>,
        options: &'r Options,
    ) -> Self {
        Self {
            source,
            arena,
            literals,
            options,
            route: Route::NeverDirect,
            is_outline: false,
            known: Known::default(),
            prepared: Vec::new(),
        }
    }

    fn into_tree(self, main: &'a Function<'a>, resolver: &mut Resolver) -> Tree<'a> {
        Tree {
            main,
            names: std::mem::take(&mut resolver.names),
            records: self.known.records,
            prepared: self.prepared,
        }
    }
}

#[inline]
pub fn parse<'a>(
    mut reading: Reading<'_, 'a>,
    resolver: &mut Resolver,
) -> Result<Tree<'a>, Box<Fault>> {
    let mut imports = Imports::default();
    let main = parse_in(&mut reading, resolver, &mut imports);
    imports.share(reading.options);
    Ok(reading.into_tree(main?, resolver))
}

/// Parses a chunk, and leaves what it has found in `reading` and `resolver`.
pub fn parse_in<'a>(
    reading: &mut Reading<'_, 'a>,
    resolver: &mut Resolver,
    imports: &mut Imports,
) -> Result<&'a Function<'a>, Box<Fault>> {
    if reading.source.len() > MAX_SOURCE {
        let text = format!("chunk is too large (limit is {MAX_SOURCE} bytes)");
        return Err(Fault::on_line(text, 1));
    }
    let mut state = State::new(reading, None, resolver, imports);
    let main = state.read_chunk()?;
    state.tokens.lexer.tab.settle().map(|()| main)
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
    let mut reading = Reading::new(source, arena, literals, options);
    let (mut resolver, mut imports) = (Resolver::default(), Imports::default());
    let mut state = State::new(&mut reading, Some(tokens), &mut resolver, &mut imports);
    state.excused = Some(Vec::new());
    let main = state.read_chunk().map_err(|fault| (fault, state.fault_at));
    state.take_mentioned_layouts();
    let excused = state.excused.take().unwrap_or_default();
    drop(state);
    imports.share(options);
    let outcome = main.map(|main| reading.into_tree(main, &mut resolver));
    Survey { outcome, excused }
}

struct State<'t, 'a> {
    source: &'a [u8],
    tokens: Window<'t, 'a>,
    /// The tokens that the direct route has read, which chumsky has not counted.
    passed: usize,
    arena: &'a Bump,
    literals: &'t mut Literals<'a>,
    /// The name `_ENV`.
    environment: Literal,
    resolver: &'t mut Resolver,
    options: &'t Options<'t>,
    known: &'t mut Known,
    imports: &'t mut Imports,
    is_outline: bool,
    bulk: bulk::Bulk<'t>,
    /// For the current block, by name.
    awaited: BTreeMap<Literal, record::Awaited>,
    /// Those of the current function.
    result_types: &'a [Binding],
    /// The finished statements of the blocks that are open, and the fields of the constructors.
    statements: Vec<Statement<'a>>,
    fields: Vec<Field<'a>>,
    depth: u32,
    floor: StackFloor,
    /// An operand that has been read, and that the Pratt parser is to start from.
    first_operand: Option<Expr<'a>>,
    main: Option<&'a Function<'a>>,
    fault: Option<Box<Fault>>,
    /// The index of the token that was next when the fault was found.
    fault_at: usize,
    /// In a survey, the errors of meaning so far.
    excused: Option<Vec<Excused>>,
}

/// Reading an operator adds a level, which must go if the operator is put back.
impl<'t> Inspector<'t, Tokens<'t>> for State<'t, '_> {
    type Checkpoint = u32;

    fn on_token(&mut self, _: &()) {}

    fn on_save(&self, _: &Cursor<'t, '_, Tokens<'t>>) -> u32 {
        self.depth
    }

    fn on_rewind(&mut self, checkpoint: &Checkpoint<'t, '_, Tokens<'t>, u32>) {
        self.depth = *checkpoint.inspector();
    }
}

impl<'t, 'a> State<'t, 'a> {
    #[inline]
    fn new(
        reading: &'t mut Reading<'_, 'a>,
        tokens: Option<&'t [Token]>,
        resolver: &'t mut Resolver,
        imports: &'t mut Imports,
    ) -> Self {
        let Reading {
            source,
            arena,
            options,
            ..
        } = *reading;
        let environment = reading.literals.add_string(b"_ENV");
        resolver.start(environment);
        Self {
            source,
            tokens: Window::new(source, tokens, options),
            passed: 0,
            arena,
            literals: reading.literals,
            environment,
            resolver,
            options,
            known: &mut reading.known,
            imports,
            is_outline: reading.is_outline,
            bulk: bulk::Bulk::new(reading.route, &mut reading.prepared),
            awaited: BTreeMap::new(),
            result_types: &[],
            statements: Vec::new(),
            fields: Vec::new(),
            depth: 0,
            floor: StackFloor::here(),
            first_operand: None,
            main: None,
            fault: None,
            fault_at: 0,
            excused: None,
        }
    }

    fn read_chunk(&mut self) -> Result<&'a Function<'a>, Box<Fault>> {
        self.tokens.fill(0, self.arena, self.literals);
        // Chumsky's own verdict is always that input is left over.
        let chunk = custom(|input: &mut Input<'t, '_, 'a>| {
            input.shared().main = Some(statement::chunk(input)?);
            Ok(())
        });
        chunk.parse_with_state(ENDLESS, self);
        match (self.main, self.fault.take()) {
            (Some(main), None) => Ok(main),
            (_, fault) => Err(fault.unwrap_or_else(|| Fault::on_line("syntax error", 1))),
        }
    }

    #[cold]
    fn too_deep(&mut self, at: usize) -> EmptyErr {
        let text = match self.depth > MAX_NESTING {
            true => format!("too many nested levels (limit is {MAX_NESTING})"),
            false => stack::USED_UP.into(),
        };
        self.near(&text, at, None)
    }

    fn is_word(&self, token: &Token, word: &str) -> bool {
        token.kind == Kind::Name && self.literals.string(token.literal) == Some(word.as_bytes())
    }

    fn link(&self, left: Expr<'a>, step: Step<'a>, line: u32) -> Expr<'a> {
        Expr {
            kind: ExprKind::Link(self.arena.alloc(Link { left, step })),
            line,
            at: Expr::NOWHERE,
        }
    }

    /// `table.name`
    fn field(&self, table: Expr<'a>, name: Token) -> Expr<'a> {
        self.link(table, Step::Index(expression::literal(name)), name.line)
    }

    /// In a survey, notes what a name means.
    #[inline]
    fn mention(&mut self, name: Token, meaning: impl FnOnce(&Resolver) -> Option<Mentioned>) {
        if self.excused.is_some() {
            let mention = meaning(self.resolver).map(|it| (name.span(), it));
            self.resolver.names.mentions.extend(mention);
        }
    }
}

/// What rules ask of their input.
trait Rules<'t, 'a: 't> {
    fn shared(&mut self) -> &mut State<'t, 'a>;
    /// The index of the next token.
    fn position(&mut self) -> usize;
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
        self.shared().resolver
    }

    /// The kind of the next token.
    #[inline]
    fn kind(&mut self) -> Kind {
        let at = self.position();
        let state = self.shared();
        if state.fault.is_some() {
            Kind::Invalid
        } else {
            state.tokens.near(at).kind
        }
    }

    /// The token that lies `distance`, at most two, after the next one.
    fn ahead(&mut self, distance: usize) -> Token {
        let at = self.position();
        *self.shared().tokens.near(at + distance)
    }

    /// The line of the next token.
    fn line(&mut self) -> u32 {
        let at = self.position();
        self.shared().tokens.near(at).line
    }

    /// The line of the last token read.
    fn last_line(&mut self) -> u32 {
        let at = self.position();
        self.shared().tokens.before(at).line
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
        if state.depth > MAX_NESTING || state.floor.is_reached() {
            Err(state.too_deep(at))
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
    fn position(&mut self) -> usize {
        *self.cursor().inner() + self.state().passed
    }

    #[inline]
    fn advance(&mut self) -> Token {
        let at = self.position();
        self.skip();
        let state = self.state();
        state.tokens.fill(at + 1, state.arena, state.literals);
        *state.tokens.near(at)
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
    let first = item(input)?;
    if !input.accept(Kind::Comma) {
        return Ok(input.arena().alloc([first]));
    }
    let others: Vec<T> = input.run(
        custom(item)
            .separated_by(token(Kind::Comma))
            .at_least(1)
            .collect(),
    )?;
    let all = input.arena().alloc_slice_fill_copy(others.len() + 1, first);
    all[1..].copy_from_slice(&others);
    Ok(all)
}
