//! Operators and their precedence.
//!
//! Arithmetic on literals is folded here, at every level and exactly where Lua folds it, because
//! that decides which `<const>` variables are compile-time constants.

use super::expression::operand;
use super::{Extra, Input, Parsed, Rules, State, Tokens};
use crate::ast::{Comparison, Expr, ExprKind, Step};
use crate::lexer::Kind;
use crate::literal::Literal;
use chumsky::input::MapExtra;
use chumsky::pratt::{self, infix, prefix};
use chumsky::prelude::*;
use perilune_bytecode::{BinaryOp, CompareOp, Number, UnaryOp};

#[derive(Clone, Copy)]
enum Infix {
    Logical { stops_on: bool },
    Compare(Comparison),
    Concat,
    Binary(BinaryOp),
}

/// Where an operator is.
#[derive(Clone, Copy)]
struct Sign {
    line: u32,
    at: u32,
}

// The precedences of the operators that group to the right.
const CONCAT: u16 = 8;
const UNARY: u16 = 11;
const POWER: u16 = 12;

/// An operator and its precedence.
fn infix_of(kind: Kind) -> Option<(Infix, u16)> {
    let compare = |op, swapped, when| (Infix::Compare(Comparison { op, swapped, when }), 3);
    Some(match kind {
        Kind::Or => (Infix::Logical { stops_on: true }, 1),
        Kind::And => (Infix::Logical { stops_on: false }, 2),
        Kind::Equal => compare(CompareOp::Eq, false, true),
        Kind::NotEqual => compare(CompareOp::Eq, false, false),
        Kind::Less => compare(CompareOp::Lt, false, true),
        Kind::Greater => compare(CompareOp::Lt, true, true),
        Kind::LessEqual => compare(CompareOp::Le, false, true),
        Kind::GreaterEqual => compare(CompareOp::Le, true, true),
        Kind::Pipe => (Infix::Binary(BinaryOp::BitOr), 4),
        Kind::Tilde => (Infix::Binary(BinaryOp::BitXor), 5),
        Kind::Ampersand => (Infix::Binary(BinaryOp::BitAnd), 6),
        Kind::ShiftLeft => (Infix::Binary(BinaryOp::Shl), 7),
        Kind::ShiftRight => (Infix::Binary(BinaryOp::Shr), 7),
        Kind::Concat => (Infix::Concat, CONCAT),
        Kind::Plus => (Infix::Binary(BinaryOp::Add), 9),
        Kind::Minus => (Infix::Binary(BinaryOp::Sub), 9),
        Kind::Star => (Infix::Binary(BinaryOp::Mul), 10),
        Kind::Slash => (Infix::Binary(BinaryOp::Div), 10),
        Kind::DoubleSlash => (Infix::Binary(BinaryOp::FloorDiv), 10),
        Kind::Percent => (Infix::Binary(BinaryOp::Mod), 10),
        Kind::Caret => (Infix::Binary(BinaryOp::Pow), POWER),
        _ => return None,
    })
}

fn prefix_of(kind: Kind) -> Option<UnaryOp> {
    match kind {
        Kind::Minus => Some(UnaryOp::Neg),
        Kind::Tilde => Some(UnaryOp::BitNot),
        Kind::Not => Some(UnaryOp::Not),
        Kind::Hash => Some(UnaryOp::Len),
        _ => None,
    }
}

type Folding<'t, 'b, 'a> = MapExtra<'t, 'b, Tokens<'t>, Extra<'t, 'a>>;

pub(super) fn expression<'a>(input: &mut Input<'_, '_, 'a>) -> Parsed<Expr<'a>> {
    input.descend()?;
    // Most expressions have no operator, and are spared the time and stack of the Pratt parser.
    let first = if prefix_of(input.kind()).is_none() {
        Some(operand(input)?)
    } else {
        None
    };
    let expression = match first {
        Some(only) if infix_of(input.kind()).is_none() => only,
        _ => {
            input.shared().first_operand = first;
            operation(input)?
        }
    };
    input.shared().depth -= 1;
    Ok(expression)
}

#[inline(never)]
fn operation<'t, 'a: 't>(input: &mut Input<'t, '_, 'a>) -> Parsed<Expr<'a>> {
    let atom = custom(|input: &mut Input<'t, '_, 'a>| {
        input
            .shared()
            .first_operand
            .take()
            .map_or_else(|| operand(input), Ok)
    });
    let unary = prefix(
        UNARY,
        custom(
            |input: &mut Input<'t, '_, 'a>| match input.shared().first_operand {
                None => operator(input, prefix_of),
                Some(_) => Err(EmptyErr::default()),
            },
        ),
        |(op, sign), operand, extra: &mut Folding<'t, '_, 'a>| {
            extra.state().unary(op, operand, sign)
        },
    );
    let loose = (
        level::<1>(),
        level::<2>(),
        level::<3>(),
        level::<4>(),
        level::<5>(),
        level::<6>(),
    );
    let tight = (
        level::<7>(),
        level::<CONCAT>(),
        level::<9>(),
        level::<10>(),
        level::<POWER>(),
    );
    input.run(atom.pratt((unary, loose, tight)))
}

/// The infix operators of one precedence.
fn level<'t, 'a: 't, const PRECEDENCE: u16>()
-> impl pratt::Operator<'t, Tokens<'t>, Expr<'a>, Extra<'t, 'a>> {
    let binding = if matches!(PRECEDENCE, CONCAT | POWER) {
        pratt::right
    } else {
        pratt::left
    };
    let of_level = |kind| infix_of(kind).filter(|&(_, found)| found == PRECEDENCE);
    infix(
        binding(PRECEDENCE),
        custom(move |input| operator(input, of_level)),
        |left, ((op, _), sign), right, extra: &mut Folding<'t, '_, 'a>| {
            let end = extra.span().end + extra.state().passed;
            extra.state().infix(op, [left, right], sign, end)
        },
    )
}

/// Reads an operator. It counts as a level of nesting until it has its operand.
#[inline]
fn operator<T>(input: &mut Input, classify: impl Fn(Kind) -> Option<T>) -> Parsed<(T, Sign)> {
    let op = classify(input.kind()).ok_or_else(EmptyErr::default)?;
    let token = input.advance();
    input.descend()?;
    Ok((
        op,
        Sign {
            line: token.line,
            at: token.start,
        },
    ))
}

impl<'a> State<'_, 'a> {
    /// Lua leaves a float zero to be computed, and so does not count it a constant.
    fn folded(&mut self, result: Option<Number>) -> Option<Literal> {
        result
            .filter(|&number| number != Number::Float(0.0))
            .map(|number| self.literals.add_number(number))
    }

    #[inline(never)]
    fn unary(&mut self, op: UnaryOp, operand: Expr<'a>, Sign { line, at }: Sign) -> Expr<'a> {
        self.depth -= 1;
        let folded = operand.literal().and_then(|literal| match op {
            UnaryOp::Not => Some(Literal::from_bool(!literal.is_truthy())),
            _ => self.folded(self.literals.unary(op, literal)),
        });
        let kind = folded.map_or_else(
            || ExprKind::Unary(op, self.arena.alloc(operand)),
            ExprKind::Literal,
        );
        Expr { kind, line, at }
    }

    fn fold(&mut self, op: Infix, left: Literal, right: Literal) -> Option<Literal> {
        match op {
            Infix::Logical { stops_on } => (left.is_truthy() != stops_on).then_some(right),
            Infix::Binary(BinaryOp::Div | BinaryOp::FloorDiv | BinaryOp::Mod)
                if self.literals.number(right)?.to_float() == 0.0 =>
            {
                None
            }
            Infix::Binary(op) => self.folded(self.literals.binary(op, left, right)),
            Infix::Compare(_) | Infix::Concat => None,
        }
    }

    /// `end` is the index of the token after the right operand.
    #[inline(never)]
    fn infix(
        &mut self,
        op: Infix,
        [left, right]: [Expr<'a>; 2],
        Sign { line, at }: Sign,
        end: usize,
    ) -> Expr<'a> {
        self.depth -= 1;
        let literals = left.literal().zip(right.literal());
        if let Some(literal) = literals.and_then(|(left, right)| self.fold(op, left, right)) {
            return Expr {
                kind: ExprKind::Literal(literal),
                line: right.line,
                at: Expr::NOWHERE,
            };
        }
        let left = left.read_on(line);
        let kind = match op {
            Infix::Binary(op) => {
                return Expr {
                    at,
                    ..self.link(left, Step::Binary(op, right), line)
                };
            }
            Infix::Compare(how) => {
                let line = self.tokens.before(end).line;
                return Expr {
                    at,
                    ..self.link(left, Step::Compare(how, right), line)
                };
            }
            Infix::Concat => ExprKind::Concat(self.arena.alloc([left, right])),
            Infix::Logical { stops_on } => ExprKind::Logical {
                stops_on,
                operands: self.arena.alloc([left, right]),
            },
        };
        Expr { kind, line, at }
    }
}
