//! The intermediate form of one function: blocks of instructions over virtual registers.
//!
//! - Variables form a stack. Each records the one it was pushed on, and each instruction the top
//!   as it starts. Registers and liveness follow from that, even after a pass removes a variable.
//! - A run of values (arguments, results, loop state) is named by its first variable; the others
//!   are pushed directly on it.
//! - Blocks lie in `insts` in their final order. Control enters one at its start, and falls into
//!   the next.

use crate::direct::Run;
use crate::literal::Literal;
use crate::records::RecordId;
use crate::resolve::Binding;
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::HashMap;
use perilune_bytecode::{BinaryOp, Child, CompareOp, Count, Decl, Shape, Type, UnaryOp, Upvalue};
use std::sync::Arc;

/// A virtual register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Var(u32);
entity_impl!(Var);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Block(u32);
entity_impl!(Block);

/// The top of the stack of variables.
pub type Top = PackedOption<Var>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// An operand, written once and read by one operation.
    Temporary,
    /// A local or a member of a run, which must have its register.
    Pinned,
    /// The result of `and` or `or`, written on each path.
    Joined,
    /// Takes no register.
    Removed,
}

pub struct VarData {
    pub below: Top,
    pub role: Role,
}

pub struct BlockData {
    /// The position of its first instruction.
    pub start: usize,
    /// It is a path of an `and` or `or` whose value is used.
    pub in_expression: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Var(Var),
    Literal(Literal),
}

/// Those without a comment mean the same as the stored instruction of their name.
#[derive(Clone, Copy)]
pub enum Op {
    /// What a pass leaves of an instruction that it removes.
    Nop,
    /// `var` is the local `binding` from here on.
    Declare {
        var: Var,
        binding: Binding,
    },
    /// The `count` innermost locals go out of scope.
    Forget {
        count: u32,
    },
    /// Instructions from the direct route, whose temporaries lie above the top.
    Run(Run),
    NewData {
        dst: Var,
        data: Literal,
        start: u32,
    },
    Move {
        dst: Var,
        src: Operand,
    },
    LoadNil {
        dst: Var,
        count: u16,
    },
    GetUpvalue {
        dst: Var,
        upvalue: Upvalue,
    },
    SetUpvalue {
        upvalue: Upvalue,
        src: Operand,
    },
    GetUpField {
        dst: Var,
        table: Upvalue,
        key: Literal,
    },
    SetUpField {
        table: Upvalue,
        key: Literal,
        src: Operand,
    },
    GetField {
        dst: Var,
        table: Var,
        key: Literal,
    },
    SetField {
        table: Var,
        key: Literal,
        src: Operand,
    },
    GetIndex {
        dst: Var,
        table: Var,
        key: Operand,
    },
    SetIndex {
        table: Var,
        key: Operand,
        src: Operand,
    },
    GetMethod {
        dst: Var,
        object: Var,
        key: Literal,
    },
    NewTable {
        dst: Var,
        shape: Shape,
        items: u32,
    },
    InitSlot {
        table: Var,
        slot: u16,
        src: Operand,
    },
    InitList {
        table: Var,
        first: Var,
        count: Count,
        offset: u32,
    },
    Binary {
        op: BinaryOp,
        dst: Var,
        lhs: Operand,
        rhs: Operand,
    },
    Unary {
        op: UnaryOp,
        dst: Var,
        src: Var,
    },
    Concat {
        dst: Var,
        first: Var,
        count: u16,
    },
    Compare {
        op: CompareOp,
        dst: Var,
        lhs: Operand,
        rhs: Operand,
        when: bool,
    },
    Jump {
        target: Block,
    },
    JumpIf {
        src: Var,
        when: bool,
        target: Block,
    },
    JumpCompare {
        op: CompareOp,
        lhs: Operand,
        rhs: Operand,
        when: bool,
        target: Block,
    },
    /// The results are new variables, pushed where `func` was.
    Call {
        func: Var,
        args: Count,
        results: Count,
    },
    TailCall {
        func: Var,
        args: Count,
        close: bool,
    },
    Return {
        first: Option<Var>,
        count: Count,
        close: bool,
    },
    ForPrep {
        base: Var,
        exit: Block,
    },
    ForLoop {
        base: Var,
        body: Block,
    },
    IterPrep {
        base: Var,
        target: Block,
    },
    IterCall {
        base: Var,
        vars: u16,
    },
    IterLoop {
        base: Var,
        body: Block,
    },
    Closure {
        dst: Var,
        child: Child,
    },
    Vararg {
        dst: Var,
        count: Count,
    },
    MarkClose {
        reg: Var,
    },
    Close {
        from: Above,
    },
    GetSlot {
        dst: Var,
        table: Var,
        slot: u16,
        key: Literal,
    },
    SetSlot {
        table: Var,
        slot: u16,
        key: Literal,
        src: Operand,
    },
    GetUpSlot {
        dst: Var,
        table: Upvalue,
        slot: u16,
        key: Literal,
    },
    SetUpSlot {
        table: Upvalue,
        slot: u16,
        key: Literal,
        src: Operand,
    },
    DefineRecord {
        record: Var,
        decl: Decl,
        first: Option<Var>,
    },
    ShareRecords {
        dst: Var,
    },
    NewRecord {
        dst: Var,
        shared: Var,
        name: Literal,
    },
    FindRecord {
        dst: Var,
        environment: Var,
        module: Literal,
        name: Literal,
    },
    CheckRecord {
        record: Var,
        decl: Decl,
    },
    FieldRecord {
        dst: Var,
        record: Var,
        key: Literal,
    },
    GetPrescribed {
        dst: Var,
        decl: Decl,
    },
    CheckType {
        reg: Var,
        ty: Type,
        record: Operand,
        name: Literal,
    },
    JumpIs {
        src: Var,
        record: Var,
        when: bool,
        target: Block,
    },
    CheckFlag {
        src: Operand,
        name: Literal,
    },
    RefLocal {
        dst: Var,
        local: Var,
        ty: Type,
        record: Operand,
    },
    RefUpvalue {
        dst: Var,
        upvalue: Upvalue,
        ty: Type,
        record: Operand,
    },
    RefIndex {
        dst: Var,
        object: Var,
        key: Operand,
    },
    GetRef {
        dst: Var,
        reference: Var,
    },
    SetRef {
        reference: Var,
        src: Operand,
    },
}

#[derive(Clone, Copy)]
pub struct Inst {
    pub op: Op,
    pub top: Top,
    pub line: u32,
}

/// A record as one kind of instruction describes it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Declaration {
    pub record: RecordId,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Purpose {
    Define,
    Check,
    CheckParent,
}

/// The distinct shapes of a function's constructors.
#[derive(Default)]
pub struct Shapes {
    list: Vec<Arc<[Literal]>>,
    index: HashMap<Arc<[Literal]>, Shape>,
}

impl Shapes {
    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[Literal]> {
        self.list.iter().map(|names| &names[..])
    }

    pub fn names(&self, Shape(shape): Shape) -> &[Literal] {
        &self.list[shape as usize]
    }

    pub fn add(&mut self, names: &[Literal]) -> Shape {
        self.index.get(names).copied().unwrap_or_else(|| {
            let (names, shape) = (Arc::<[_]>::from(names), Shape(self.list.len() as u32));
            self.list.push(names.clone());
            self.index.insert(names, shape);
            shape
        })
    }

    pub fn truncate(&mut self, count: usize) {
        for names in self.list.drain(count..) {
            self.index.remove(&names);
        }
    }
}

#[derive(Default)]
pub struct Body {
    pub insts: Vec<Inst>,
    pub vars: PrimaryMap<Var, VarData>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub shapes: Shapes,
    pub declarations: Vec<Declaration>,
    /// Indices into the module's functions.
    pub children: Vec<u32>,
}

impl Body {
    /// Empties it for the next function, and keeps its room.
    pub fn clear(&mut self) {
        self.insts.clear();
        self.vars.clear();
        self.blocks.clear();
        self.shapes.truncate(0);
        self.declarations.clear();
        self.children.clear();
    }
}

impl Op {
    /// Whether it becomes no code.
    pub fn is_marker(&self) -> bool {
        matches!(self, Self::Nop | Self::Declare { .. } | Self::Forget { .. })
    }

    /// The single result, if it may go to any register.
    pub fn result_mut(&mut self) -> Option<&mut Var> {
        match self {
            Self::Move { dst, .. }
            | Self::GetUpvalue { dst, .. }
            | Self::GetUpField { dst, .. }
            | Self::GetField { dst, .. }
            | Self::GetIndex { dst, .. }
            | Self::GetSlot { dst, .. }
            | Self::GetUpSlot { dst, .. }
            | Self::RefIndex { dst, .. }
            | Self::GetRef { dst, .. }
            | Self::NewTable { dst, .. }
            | Self::NewData { dst, .. }
            | Self::FindRecord { dst, .. }
            | Self::Binary { dst, .. }
            | Self::Unary { dst, .. }
            | Self::Concat { dst, .. }
            | Self::Compare { dst, .. }
            | Self::Closure { dst, .. }
            | Self::Vararg {
                dst,
                count: Count::Fixed(1),
            } => Some(dst),
            _ => None,
        }
    }

    /// Where it may jump.
    pub fn target(&self) -> Option<Block> {
        match *self {
            Self::Jump { target }
            | Self::JumpIf { target, .. }
            | Self::JumpCompare { target, .. }
            | Self::JumpIs { target, .. }
            | Self::ForPrep { exit: target, .. }
            | Self::ForLoop { body: target, .. }
            | Self::IterPrep { target, .. }
            | Self::IterLoop { body: target, .. } => Some(target),
            _ => None,
        }
    }
}

/// The register after a variable's, or the first.
#[derive(Clone, Copy)]
pub struct Above(pub Option<Var>);
