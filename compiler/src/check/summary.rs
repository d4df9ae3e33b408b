//! What the checker keeps of one file, in place of its tree.
//!
//! A summary depends on no other file's. Values are [`Term`]s, such as "the field `emit` of the module
//! `lib`", which an [`Analysis`](super::Analysis) works out. So an edit renews only one summary.

use super::Diagnostic;
use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::{HashMap, HashSet};
use perilune_bytecode::{BinaryOp, Type, TypeKind, UnaryOp};
use std::ops::Range;

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        entity_impl!($name);
    )*};
}

indices! {
    /// A name or a short string, which is the same number in every file of a project.
    Symbol
    /// An expression of one file. Equal expressions are one term, so `a.b` is also a place.
    Term
    VariableId
    FunctionId
    RecordIndex
    TableId
}

impl Term {
    pub const UNKNOWN: Self = Self(0);
    pub const NIL: Self = Self(1);
    pub const GLOBALS: Self = Self(2);
}

#[derive(Default)]
pub struct Symbols {
    texts: PrimaryMap<Symbol, Box<str>>,
    index: HashMap<Box<str>, Symbol>,
}

impl Symbols {
    pub fn add(&mut self, text: &str) -> Symbol {
        self.find(text).unwrap_or_else(|| {
            let symbol = self.texts.push(text.into());
            self.index.insert(text.into(), symbol);
            symbol
        })
    }

    pub fn find(&self, text: &str) -> Option<Symbol> {
        self.index.get(text).copied()
    }
}

impl std::ops::Index<Symbol> for Symbols {
    type Output = str;

    fn index(&self, symbol: Symbol) -> &str {
        &self.texts[symbol]
    }
}

/// Bytes of a source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn of(range: Range<usize>) -> Self {
        let (start, end) = (range.start as u32, range.end as u32);
        Self { start, end }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    Unknown,
    Nil,
    Globals,
    /// The bits of a constant, as an `f64`.
    Number(u64),
    Text(Symbol),
    Kind(TypeKind),
    Variable(VariableId),
    Table(TableId),
    Function(FunctionId),
    Record(RecordIndex),
    /// The prescribed record, or else the engine's class, of this name.
    Named(Symbol),
    /// A value that has passed a type.
    Typed(Wanted),
    /// What `require` gives.
    Module(Symbol),
    /// The record that a module has under a key.
    Import(Symbol, Symbol),
    Field(Term, Symbol),
    /// What a number indexes.
    Element(Term),
    /// One of the results of calling a term, counting from 0.
    Result(Term, u16),
    /// A table that has the term as its class.
    Object(Term),
    Binary(BinaryOp, Term, Term),
    Unary(UnaryOp, Term),
    Concat(Term, Term),
}

/// The type of a variable, a field, a parameter or a result.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Wanted {
    pub ty: Type,
    /// For the kind `Record`.
    pub record: Term,
    /// Whether it is written with `?`, so that a record must be tested before it is used.
    pub is_marked: bool,
    /// Whether it is the engine's, which converts as Lua's own functions do.
    pub is_loose: bool,
}

impl Wanted {
    pub const ANY: Self = Self {
        ty: Type::ANY,
        record: Term::UNKNOWN,
        is_marked: false,
        is_loose: false,
    };
}

pub struct Variable {
    pub name: Symbol,
    /// Empty if it is not written, as `self` is not.
    pub span: Span,
    pub wanted: Option<Wanted>,
    /// All that it is ever given.
    pub values: Vec<Term>,
    /// What tells whether it may be nil, if it has no type.
    pub presence: Term,
    /// The one that was innermost where it was declared.
    pub outer: Option<VariableId>,
    pub is_parameter: bool,
    pub is_constant: bool,
    /// Whether a `record` statement declares it.
    pub is_record: bool,
}

#[derive(Default)]
pub struct Function {
    /// With `self`, if it is a method.
    pub parameters: Vec<(Symbol, Wanted)>,
    pub is_vararg: bool,
    pub results: Vec<Wanted>,
    /// The first value of each `return`.
    pub returned: Vec<Term>,
    /// Whether its parameters are only one of the ways to call it.
    pub is_overloaded: bool,
    pub lines: Range<u32>,
}

pub struct Record {
    pub name: Symbol,
    pub span: Span,
    pub parent: Term,
    pub fields: Vec<Field>,
    pub is_sealed: bool,
    /// Whether annotations declare it, and no `record` statement.
    pub is_class: bool,
    /// Whether the engine may give it members that are not listed.
    pub is_open: bool,
}

pub struct Field {
    pub name: Symbol,
    pub span: Span,
    /// What reading it gives.
    pub value: Term,
    pub wanted: Wanted,
}

/// A name in the source.
#[derive(Clone, Copy)]
pub struct Site {
    pub name: Symbol,
    pub span: Span,
}

/// `object.name = value`, also in a constructor.
#[derive(Clone, Copy)]
pub struct Store {
    pub object: Term,
    pub site: Site,
    pub value: Term,
}

/// A value that is passed or returned.
#[derive(Clone, Copy)]
pub struct Given {
    pub value: Term,
    /// What tells whether it may be nil at this point.
    pub presence: Term,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Call,
    Method,
}

/// Something that must hold for a line to be right.
#[derive(Clone, Copy)]
pub enum Claim {
    /// The field that the term names exists. With the innermost variable in scope.
    Exists(Term, Span, Access, Option<VariableId>),
    /// The term is not nil, as it is about to be indexed.
    Present(Term, Span),
    Store(Store),
    /// A field of the table that is a call's only argument, which is a store if that calls a record.
    Initial(Store),
    Variable(VariableId, Term, Span),
    Result(Wanted, u16, Given),
    Flag(Site, Term),
    /// The second term fits the array that is the first.
    Element(Term, Term, Span),
    Call(Call),
    /// The operator that the term applies takes its operands.
    Operator(Term, Span),
    Ordered(Term, Term, Span),
    /// The module exists. One that is required only sometimes may be missing by design.
    Module {
        site: Site,
        is_conditional: bool,
    },
    /// The module returns the record that the term imports.
    Exported(Term, Span),
    /// A global that a function sets and then reads is used elsewhere too.
    Shared(Site),
}

#[derive(Clone, Copy)]
pub struct Call {
    pub callee: Term,
    pub site: Site,
    /// Where they start and end in the summary's list, with any receiver first.
    pub arguments: (u32, u32),
    pub is_method: bool,
    /// Whether the last argument gives any number of values.
    pub is_open: bool,
}

/// A place where a name is written.
#[derive(Clone, Copy)]
pub struct Mention {
    pub span: Span,
    pub term: Term,
    pub is_declaration: bool,
    /// The innermost variable in scope.
    pub scope: Option<VariableId>,
}

#[derive(Default)]
pub struct Summary {
    /// What is wrong with the file whatever the others hold.
    pub certain: Vec<Diagnostic>,
    /// Errors that only repeat those of a module that it imports.
    pub repeated: Vec<Diagnostic>,
    /// Whether it has errors. Its tree is then a guess: good for definitions, but not for warnings.
    pub is_broken: bool,
    pub terms: PrimaryMap<Term, Form>,
    pub variables: PrimaryMap<VariableId, Variable>,
    pub functions: PrimaryMap<FunctionId, Function>,
    pub records: PrimaryMap<RecordIndex, Record>,
    pub field_positions: HashMap<(RecordIndex, Symbol), usize>,
    /// Whether each is made outside all functions and loops, and so only once.
    pub tables: PrimaryMap<TableId, bool>,
    pub main: Option<FunctionId>,
    pub stores: Vec<Store>,
    pub claims: Vec<Claim>,
    pub arguments: Vec<Given>,
    /// In order of position.
    pub mentions: Vec<Mention>,
    /// What may gain keys that no store names: what is passed on, or stored to under a computed key.
    pub opened: HashSet<Term>,
    /// What the file tests for, and so does not count on.
    pub tested: HashSet<Term>,
    /// The strings that may be keys.
    pub texts: HashSet<Symbol>,
    /// The names of the fields that it reads, and of its variables.
    pub read_names: HashSet<Symbol>,
    pub local_names: HashSet<Symbol>,
    /// Whether it reads `_VERSION` or tests for a global of Lua 5.1, and so may use all of those.
    pub is_portable: bool,
    /// The globals that it uses other than as a function's own variables.
    pub shared_globals: HashSet<Symbol>,
    /// The modules that it requires by a literal name.
    pub requires: Vec<Symbol>,
    /// The module that a definitions file describes.
    pub describes: Option<Symbol>,
    /// Whether it changes where `require` looks.
    pub redirects_require: bool,
    /// The fields that are reached by name, and not by a slot.
    pub lookups: Vec<(Span, Term)>,
    /// The globals that are list items in a call's only argument, each with the call's result.
    pub items: Vec<(Span, Term)>,
}
