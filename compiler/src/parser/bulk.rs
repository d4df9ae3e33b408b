//! Handing bulk data to the [direct route](crate::direct), and deciding what is bulk.
//!
//! That route forgoes the optimiser, and packed data is slower to run than a constructor that the VM
//! has specialised. So code that may run often must be much longer to count.

use super::{Input, Rules};
use crate::Route;
use crate::ast::{Expr, ExprKind, Statement, StatementKind};
use crate::direct::{Hopeless, Prepared, Progress, Read, Reader};
use crate::lexer::Kind;
use crate::literal::Literal;

/// The bytes of a constructor, and the statements of a block, from which on there is bulk.
#[derive(Clone, Copy)]
struct Threshold {
    bytes: usize,
    statements: usize,
}

/// By then a module table has no slots left to lose.
const RUN_ONCE: Threshold = Threshold {
    bytes: 1 << 10,
    statements: 1 << 10,
};
const RUN_OFTEN: Threshold = Threshold {
    bytes: 32 << 10,
    statements: 4 << 10,
};

/// What holds inside one function, loop, block or constructor.
#[derive(Clone, Copy)]
pub(super) struct Surroundings {
    threshold: Threshold,
    /// The position in the source from which on everything is bulk.
    bulk_from: usize,
}

pub(super) struct Bulk<'t> {
    route: Route,
    pub surroundings: Surroundings,
    /// For the current function.
    current: Option<Box<Prepared>>,
    finished: &'t mut Vec<Prepared>,
    hopeless: Hopeless,
    /// The end of the last constructor that was too small, as all those inside it are.
    small_until: usize,
    names: Vec<Literal>,
}

/// What is set aside while an inner function is read.
pub(super) struct Outer(Surroundings, Option<Box<Prepared>>);

impl<'t> Bulk<'t> {
    pub fn new(route: Route, finished: &'t mut Vec<Prepared>) -> Self {
        Self {
            route,
            surroundings: Surroundings {
                threshold: RUN_ONCE,
                bulk_from: usize::MAX,
            },
            current: None,
            finished,
            hopeless: Hopeless::default(),
            small_until: 0,
            names: Vec::new(),
        }
    }

    /// Returns the surroundings, for the caller to put back.
    pub fn enter_loop(&mut self) -> Surroundings {
        let inner = Surroundings {
            threshold: RUN_OFTEN,
            bulk_from: usize::MAX,
        };
        std::mem::replace(&mut self.surroundings, inner)
    }

    /// Like [`Self::enter_loop`], for a constructor that starts at `start`.
    pub fn enter_constructor(&mut self, start: usize) -> Surroundings {
        let outer = self.surroundings;
        self.surroundings.bulk_from = outer.bulk_from.min(start + outer.threshold.bytes);
        outer
    }

    pub fn enter_function(&mut self) -> Outer {
        Outer(self.enter_loop(), self.current.take())
    }

    pub fn leave_function(&mut self, outer: Outer) {
        (self.surroundings, self.current) = (outer.0, outer.1);
    }

    /// The position of what has been prepared for the current function, if anything has.
    pub fn finish_function(&mut self) -> Option<u32> {
        let prepared = self.current.take().filter(|it| !it.insts.is_empty())?;
        self.finished.push(*prepared);
        Some(self.finished.len() as u32 - 1)
    }

    fn is_bulk_at(&self, position: usize) -> bool {
        self.route == Route::AlwaysDirect || position >= self.surroundings.bulk_from
    }
}

/// Lends the lexer to the direct route, and goes on after whatever that has read.
fn lend<T>(
    input: &mut Input,
    read: impl FnOnce(&mut Reader) -> Option<(Read, T)>,
) -> Option<(Read, T)> {
    let at = input.position();
    let state = input.shared();
    let (last, bulk) = (*state.tokens.before(at), &mut state.bulk);
    let ahead = state.tokens.lexer.bookmark();
    state.tokens.lexer.go_to(state.tokens.bookmark(at));
    let result = read(&mut Reader {
        lexer: &mut state.tokens.lexer,
        arena: state.arena,
        literals: state.literals,
        resolver: state.resolver,
        options: state.options,
        prepared: bulk.current.get_or_insert_default(),
        hopeless: &mut bulk.hopeless,
        names: &mut bulk.names,
        environment: state.environment,
        floor: state.floor,
        depth: state.depth,
        progress: Progress::after(last),
    });
    match result {
        Some(((_, last, next), _)) => {
            state.passed += next - at - 1;
            state.tokens.resume(last, next);
            state.tokens.fill(next, state.arena, state.literals);
            // A rule must be seen to take something.
            input.skip();
        }
        None => state.tokens.lexer.go_to(ahead),
    }
    result
}

/// The constructor that starts at the next token, if it is bulk and the direct route can read it.
#[inline]
pub(super) fn constructor<'a>(input: &mut Input<'_, '_, 'a>) -> Option<Expr<'a>> {
    let (start, is_empty) = (
        input.ahead(0).span().start,
        input.ahead(1).kind == Kind::CloseBrace,
    );
    let state = input.shared();
    let bulk = &mut state.bulk;
    let least = if bulk.is_bulk_at(start) {
        0
    } else {
        bulk.surroundings.threshold.bytes
    };
    let is_small = is_empty || start < bulk.small_until || state.source.len() - start < least;
    if is_small || bulk.route == Route::NeverDirect || bulk.hopeless.has(start) {
        return None;
    }
    read_constructor(input, least)
}

#[inline(never)]
fn read_constructor<'a>(input: &mut Input<'_, '_, 'a>, least: usize) -> Option<Expr<'a>> {
    let (line, mut end) = (input.last_line(), None);
    let read = lend(input, |reader| {
        reader.constructor(least).map_err(|found| end = found).ok()
    });
    if let Some(end) = end {
        input.shared().bulk.small_until = end;
    }
    let ((run, ..), shape) = read?;
    let kind = ExprKind::Direct(input.arena().alloc((run, shape)));
    Some(Expr {
        kind,
        line,
        at: Expr::NOWHERE,
    })
}

/// The statements from the next token on that the direct route can read, if they are bulk. The block
/// has had `count` statements.
#[inline]
pub(super) fn statements<'a>(input: &mut Input<'_, '_, 'a>, count: usize) -> Option<Statement<'a>> {
    let start = input.ahead(0).span().start;
    let bulk = &mut input.shared().bulk;
    if count >= bulk.surroundings.threshold.statements {
        bulk.surroundings.bulk_from = 0;
    }
    (bulk.is_bulk_at(start) && bulk.route != Route::NeverDirect && input.kind() == Kind::Name)
        .then(|| read_statements(input))?
}

#[inline(never)]
fn read_statements<'a>(input: &mut Input<'_, '_, 'a>) -> Option<Statement<'a>> {
    let ((run, last, _), ()) = lend(input, |reader| Some((reader.statements()?, ())))?;
    Some(Statement {
        kind: StatementKind::Direct(run),
        line: last.line,
    })
}
