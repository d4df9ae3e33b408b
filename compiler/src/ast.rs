//! The syntax tree, with names resolved. It lives in an arena, so dropping it never recurses.
//!
//! A `line` is the one that Lua gives to the node's own instruction.

use crate::direct::{Prepared, Run};
use crate::lexer::Token;
use crate::literal::Literal;
use crate::records::{NamedRecord, RecordId, Records};
use crate::resolve::{Binding, Capture, Label, Names};
use perilune_bytecode::{BinaryOp, CompareOp, Shape, UnaryOp, Upvalue};

/// A parsed chunk.
pub struct Tree<'a> {
    pub main: &'a Function<'a>,
    pub names: Names,
    pub records: Records,
    pub prepared: Vec<Prepared>,
}

#[derive(Clone, Copy)]
pub struct Expr<'a> {
    pub kind: ExprKind<'a>,
    pub line: u32,
    /// For the checker: where its name, literal or operator starts in the source.
    pub at: u32,
}

#[derive(Clone, Copy)]
pub enum ExprKind<'a> {
    Literal(Literal),
    Vararg,
    Local(Binding),
    Upvalue(Upvalue),
    Paren(&'a Expr<'a>),
    Unary(UnaryOp, &'a Expr<'a>),
    /// `&place`
    Reference(&'a Expr<'a>),
    /// A global is a link too: an index of `_ENV`.
    Link(&'a Link<'a>),
    /// `and` or `or`: the left operand is the result if its truth is `stops_on`.
    Logical {
        stops_on: bool,
        operands: &'a [Expr<'a>; 2],
    },
    Concat(&'a [Expr<'a>; 2]),
    Function(&'a Function<'a>),
    Table(&'a Table<'a>),
    /// A constructor that took the direct route.
    Direct(&'a (Run, Shape)),
}

/// An operation that starts by evaluating `left`. Chains of them have no limit on their length.
#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub left: Expr<'a>,
    pub step: Step<'a>,
}

#[derive(Clone, Copy)]
pub enum Step<'a> {
    Index(Expr<'a>),
    /// `reference[]`
    Referent,
    Call(Call<'a>),
    Binary(BinaryOp, Expr<'a>),
    Compare(Comparison, Expr<'a>),
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The name after `:`.
    pub method: Option<&'a Expr<'a>>,
    pub args: &'a [Expr<'a>],
}

/// True if `op` gives `when`, with the operands exchanged if `swapped`.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub op: CompareOp,
    pub swapped: bool,
    pub when: bool,
}

#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub fields: &'a [Field<'a>],
    pub last_line: u32,
}

#[derive(Clone, Copy)]
pub enum Field<'a> {
    Item(Expr<'a>),
    /// A key, a value and the line of the store.
    Keyed(&'a [Expr<'a>; 2], u32),
}

#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub params: &'a [Binding],
    pub is_vararg: bool,
    /// The record whose method this is, if its first parameter is a `self` without a type.
    pub owner: Option<NamedRecord>,
    /// If it declares the types of its results, consecutive variables that have them and are never in scope.
    pub result_types: &'a [Binding],
    /// What the direct route has made for it, by its position in the tree's list.
    pub prepared: Option<u32>,
    pub captures: &'a [Capture],
    pub body: Block<'a>,
    pub first_line: u32,
    pub last_line: u32,
}

#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub statements: &'a [Statement<'a>],
    /// The line of its last token.
    pub last_line: u32,
}

#[derive(Clone, Copy)]
pub struct Statement<'a> {
    pub kind: StatementKind<'a>,
    pub line: u32,
}

#[derive(Clone, Copy)]
pub enum StatementKind<'a> {
    Local {
        variables: &'a [Binding],
        values: &'a [Expr<'a>],
    },
    LocalFunction(Binding, &'a Function<'a>),
    Record(&'a Record<'a>),
    Import(&'a [Import<'a>]),
    Assign {
        targets: &'a [Expr<'a>],
        values: &'a [Expr<'a>],
    },
    Compound(&'a Compound<'a>),
    /// Statements that took the direct route.
    Direct(Run),
    Call(Expr<'a>),
    Do(Block<'a>),
    If {
        arms: &'a [Conditional<'a>],
        otherwise: Option<&'a Block<'a>>,
    },
    While(&'a Conditional<'a>),
    /// With the innermost variable that is in scope wherever it has a `continue`.
    Repeat(&'a Conditional<'a>, Option<Binding>),
    For(&'a For<'a>),
    Return(&'a [Expr<'a>]),
    Break,
    Continue,
    Goto(Label),
    Label(Label),
}

/// `target op= value`
#[derive(Clone, Copy)]
pub struct Compound<'a> {
    pub target: Expr<'a>,
    /// `None` for `..`.
    pub op: Option<BinaryOp>,
    pub value: Expr<'a>,
    /// That of the operator.
    pub line: u32,
}

#[derive(Clone, Copy)]
pub struct Conditional<'a> {
    pub condition: Expr<'a>,
    pub body: Block<'a>,
}

#[derive(Clone, Copy)]
pub struct For<'a> {
    pub is_numeric: bool,
    /// The hidden variables, three for a numeric loop and four for a generic one.
    pub state: &'a [Binding],
    pub variables: &'a [Binding],
    pub values: &'a [Expr<'a>],
    pub body: Block<'a>,
    pub do_line: u32,
    pub step_line: u32,
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub id: RecordId,
    pub binding: Binding,
    /// The hidden local that holds its table, if an earlier field named it.
    pub made_in: Option<Binding>,
    /// The hidden locals for the later records that its fields are the first to name.
    pub holders: &'a [(Binding, RecordId)],
    pub parent: Option<NamedRecord>,
    /// In the order of [`declared_fields`](crate::records::Record::declared_fields).
    pub fields: &'a [RecordField<'a>],
    pub line: u32,
}

/// What the declaration of a field evaluates.
#[derive(Clone, Copy)]
pub struct RecordField<'a> {
    pub record: Option<NamedRecord>,
    /// Where its name starts, and whether its type is written with `?`.
    pub at: u32,
    pub is_marked: bool,
    /// A literal, or a function that gives the default.
    pub default: Option<Expr<'a>>,
}

/// `record name from "module"`
#[derive(Clone, Copy)]
pub struct Import<'a> {
    pub id: RecordId,
    pub binding: Binding,
    /// Where the name of the module starts.
    pub module_at: u32,
    /// `_ENV`
    pub environment: Expr<'a>,
    /// The module that is named, and those from which it has the record in turn. The first that is not
    /// still loading is the one to require.
    pub sources: &'a [ImportSource<'a>],
}

#[derive(Clone, Copy)]
pub struct ImportSource<'a> {
    pub module: Literal,
    /// `require("module").name`
    pub value: Expr<'a>,
}

impl Tree<'_> {
    pub fn prepared(&self, function: &Function) -> Option<&Prepared> {
        Some(&self.prepared[function.prepared? as usize])
    }
}

impl<'a> Function<'a> {
    /// What its last statement returns.
    pub fn results(&self) -> &'a [Expr<'a>] {
        match self.body.statements.last().map(|last| last.kind) {
            Some(StatementKind::Return(values)) => values,
            _ => &[],
        }
    }
}

impl<'a> Expr<'a> {
    pub const NOWHERE: u32 = u32::MAX;

    /// What the token `token` is by itself.
    pub fn of_token(kind: ExprKind<'a>, token: Token) -> Self {
        Self {
            kind,
            line: token.line,
            at: token.start,
        }
    }

    pub fn written_at(&self) -> Option<u32> {
        Some(self.at).filter(|&at| at != Self::NOWHERE)
    }

    pub fn literal(&self) -> Option<Literal> {
        match self.kind {
            ExprKind::Literal(literal) => Some(literal),
            _ => None,
        }
    }

    /// The callee and the call, if this is one.
    pub fn as_call(&self) -> Option<(&'a Expr<'a>, &'a Call<'a>)> {
        match self.kind {
            ExprKind::Link(Link {
                left,
                step: Step::Call(call),
            }) => Some((left, call)),
            _ => None,
        }
    }

    /// The table and the key, if this is an index.
    pub fn as_index(&self) -> Option<(&'a Expr<'a>, &'a Expr<'a>)> {
        match self.kind {
            ExprKind::Link(Link {
                left,
                step: Step::Index(key),
            }) => Some((left, key)),
            _ => None,
        }
    }

    /// The reference, if this is `reference[]`.
    pub fn as_referent(&self) -> Option<&'a Expr<'a>> {
        match self.kind {
            ExprKind::Link(Link {
                left,
                step: Step::Referent,
            }) => Some(left),
            _ => None,
        }
    }

    /// Whether it gives any number of values at the end of a list.
    pub fn is_open(&self) -> bool {
        matches!(self.kind, ExprKind::Vararg) || self.as_call().is_some()
    }

    /// Lua puts the read of a variable on the line of the token that shows how it is used.
    pub fn read_on(self, line: u32) -> Self {
        let is_read = matches!(
            self.kind,
            ExprKind::Literal(_) | ExprKind::Local(_) | ExprKind::Upvalue(_)
        );
        if is_read || self.as_index().is_some() {
            Self { line, ..self }
        } else {
            self
        }
    }
}
