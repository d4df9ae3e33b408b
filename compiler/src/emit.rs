//! The emitter: from a [`Body`] and its registers to a stored function.

use crate::allocate::Registers;
use crate::ast::{self, Tree};
use crate::cost::{self, Tab};
use crate::direct;
use crate::error::{Fault, too_many};
use crate::ir::{Above, Block, Body, Declaration, Op, Operand, Purpose, Var};
use crate::limits::MAX_CODE;
use crate::literal::{Literal, Literals};
use crate::records::{Field, Records};
use crate::resolve::Binding;
use cranelift_entity::SecondaryMap;
use perilune_bytecode::{
    Capture, Const, Constant, DebugInfo, FieldDecl, FieldDefault, Function, Instr, Local,
    RecordDecl, Reg, Src, StrConst, Target, Text,
};

/// Emits the functions of a chunk, parents first.
#[derive(Default)]
pub struct Emitter {
    /// The register of each local emitted so far, for the children that capture it.
    homes: SecondaryMap<Binding, u16>,
    constants: Constants,
    /// Where each instruction of the body lands in the code.
    pcs: Vec<u32>,
}

/// The constants of the function being emitted, in order of first use.
#[derive(Default)]
struct Constants {
    list: Vec<Literal>,
    positions: SecondaryMap<Literal, Option<u32>>,
}

impl Constants {
    fn position(&mut self, literal: Literal) -> u32 {
        *self.positions[literal].get_or_insert_with(|| {
            self.list.push(literal);
            self.list.len() as u32 - 1
        })
    }

    fn name(&mut self, name: Literal) -> StrConst {
        StrConst(self.position(name))
    }

    fn declaration(
        &mut self,
        Declaration { record, purpose }: Declaration,
        records: &Records,
    ) -> RecordDecl {
        let name = self.name(records[record].name);
        let defines = purpose == Purpose::Define;
        let stored = |(index, field): (usize, &Field)| FieldDecl {
            name: self.name(field.name),
            ty: field.ty,
            default: if defines {
                field.default
            } else {
                FieldDefault::None
            },
            is_transient: defines && field.is_transient,
            is_override: defines && index >= records[record].own_fields.len(),
        };
        let (has_parent, fields) = if defines {
            (
                records[record].parent.is_some(),
                records[record]
                    .declared_fields()
                    .enumerate()
                    .map(stored)
                    .collect(),
            )
        } else {
            (
                purpose == Purpose::CheckParent,
                records.fields(record).enumerate().map(stored).collect(),
            )
        };
        RecordDecl {
            name,
            has_parent,
            is_sealed: defines && records[record].is_sealed,
            fields,
        }
    }

    fn take(&mut self) -> impl Iterator<Item = Literal> {
        self.list
            .drain(..)
            .inspect(|&literal| self.positions[literal] = None)
    }
}

impl Emitter {
    pub fn emit(
        &mut self,
        body: &Body,
        function: &ast::Function,
        registers: &Registers,
        tree: &Tree,
        literals: &Literals,
        tab: &mut Tab,
    ) -> Result<Function, Box<Fault>> {
        let (Tree { names, records, .. }, prepared) = (tree, tree.prepared(function));
        let length = positions(body, registers, &mut self.pcs);
        if length > MAX_CODE {
            return Err(Fault::on_line(
                too_many("instructions", MAX_CODE, function.first_line),
                function.last_line,
            ));
        }
        tab.owe(length * cost::INSTRUCTION)?;
        let name_of = |binding: Binding| {
            Text::from(
                literals
                    .string(names.variables[binding].name)
                    .unwrap_or_default(),
            )
        };
        let (mut code, mut live, mut lines) = (
            Vec::with_capacity(length),
            Vec::with_capacity(length),
            Vec::with_capacity(length),
        );
        let (mut locals, mut in_scope) = (Vec::new(), Vec::new());
        let mut selector = Selector {
            body,
            registers,
            pcs: &self.pcs,
            constants: &mut self.constants,
            homes: &mut self.homes,
            run_base: None,
        };
        for (inst, &pc) in body.insts.iter().zip(&self.pcs) {
            match inst.op {
                Op::Declare { var, binding } => {
                    let reg = registers.of(var);
                    selector.homes[binding] = reg.0;
                    in_scope.push(locals.len());
                    locals.push(Local {
                        name: name_of(binding),
                        reg,
                        start: pc,
                        end: pc,
                    });
                }
                Op::Forget { count } => {
                    in_scope
                        .drain(in_scope.len() - count as usize..)
                        .for_each(|index| locals[index].end = pc);
                }
                Op::Run(run) => {
                    let base = registers.in_use(inst.top);
                    selector.run_base = Some(base);
                    let insts = prepared.map(|it| &it.insts[run.start as usize..run.end as usize]);
                    for inst in insts.unwrap_or_default() {
                        code.extend(selector.instruction(inst.op));
                        live.push(base + inst.top.map(|top| top.as_u32() as u16 + 1).unwrap_or(0));
                        lines.push(inst.line);
                    }
                    selector.run_base = None;
                }
                op if is_coalesced(&op, registers) => {}
                op => {
                    if let Some(instr) = selector.instruction(op) {
                        code.push(instr);
                        live.push(registers.in_use(inst.top));
                        lines.push(inst.line);
                    }
                }
            }
        }
        let shapes = body.shapes.iter().map(|shape| {
            shape
                .iter()
                .map(|&name| self.constants.name(name))
                .collect()
        });
        let captures = function
            .captures
            .iter()
            .map(|capture| match capture.through {
                Some(upvalue) => Capture::Upvalue(upvalue),
                None => Capture::Register(Reg(self.homes[capture.binding])),
            });
        let upvalue_names = function
            .captures
            .iter()
            .map(|capture| name_of(capture.binding))
            .collect();
        Ok(Function {
            params: function.params.len() as u16,
            is_vararg: function.is_vararg,
            registers: registers.frame_size,
            code,
            live,
            shapes: shapes.collect(),
            records: body
                .declarations
                .iter()
                .map(|&declaration| self.constants.declaration(declaration, records))
                .collect(),
            constants: self
                .constants
                .take()
                .map(|literal| match prepared {
                    Some(prepared) if literal == Literal::DATA => {
                        Constant::Str(prepared.data[..].into())
                    }
                    _ => literals.constant(literal),
                })
                .collect(),
            captures: captures.collect(),
            children: body.children.clone(),
            first_line: function.first_line,
            last_line: if function.first_line == 0 {
                0
            } else {
                function.last_line
            },
            debug: DebugInfo {
                lines,
                locals,
                upvalue_names,
            },
        })
    }
}

/// Whether `op` is a move between two variables that share a register.
fn is_coalesced(op: &Op, registers: &Registers) -> bool {
    matches!(*op, Op::Move { dst, src: Operand::Var(src) } if registers.of(dst) == registers.of(src))
}

/// Finds where each instruction of `body` lands in the code, and returns the length of the code.
fn positions(body: &Body, registers: &Registers, pcs: &mut Vec<u32>) -> usize {
    let mut length = 0;
    pcs.clear();
    pcs.extend(body.insts.iter().map(|inst| {
        let pc = length as u32;
        length += match inst.op {
            Op::Run(run) => (run.end - run.start) as usize,
            op => usize::from(!op.is_marker() && !is_coalesced(&op, registers)),
        };
        pc
    }));
    length
}

struct Selector<'s> {
    body: &'s Body,
    registers: &'s Registers,
    pcs: &'s [u32],
    constants: &'s mut Constants,
    homes: &'s mut SecondaryMap<Binding, u16>,
    /// Within a run from the direct route, the register of its first temporary.
    run_base: Option<u16>,
}

/// An operand of the IR, and what it is in stored code.
trait Select<Stored> {
    fn select(self, selector: &mut Selector) -> Stored;
}

impl<T: Copy> Select<T> for T {
    fn select(self, _: &mut Selector) -> T {
        self
    }
}

impl Select<Reg> for Var {
    fn select(self, selector: &mut Selector) -> Reg {
        match (selector.run_base, direct::local(self)) {
            (None, _) => selector.registers.of(self),
            (Some(_), Some(binding)) => Reg(selector.homes[binding]),
            (Some(base), None) => Reg(base + self.as_u32() as u16),
        }
    }
}

/// The start of a run that may be empty.
impl Select<Reg> for Option<Var> {
    fn select(self, selector: &mut Selector) -> Reg {
        self.map_or(Reg(0), |var| var.select(selector))
    }
}

impl Select<Reg> for Above {
    fn select(self, selector: &mut Selector) -> Reg {
        Reg(selector.registers.in_use(self.0.into()))
    }
}

impl Select<StrConst> for Literal {
    fn select(self, selector: &mut Selector) -> StrConst {
        selector.constants.name(self)
    }
}

impl Select<Src> for Operand {
    fn select(self, selector: &mut Selector) -> Src {
        match self {
            Self::Var(var) => Src::Reg(var.select(selector)),
            Self::Literal(literal) => Src::Const(Const(selector.constants.position(literal))),
        }
    }
}

impl Select<Target> for Block {
    fn select(self, selector: &mut Selector) -> Target {
        Target(selector.pcs[selector.body.blocks[self].start])
    }
}

impl Selector<'_> {
    fn instruction(&mut self, op: Op) -> Option<Instr> {
        // Each operation becomes the instruction of its name, field by field.
        macro_rules! by_name {
            ($($name:ident { $($field:ident),* })*) => {
                match op {
                    Op::Nop | Op::Declare { .. } | Op::Forget { .. } | Op::Run(_) => None,
                    $(Op::$name { $($field),* } => Some(Instr::$name { $($field: $field.select(self)),* }),)*
                }
            };
        }
        by_name! {
            Move { dst, src } LoadNil { dst, count }
            GetUpvalue { dst, upvalue } SetUpvalue { upvalue, src }
            GetUpField { dst, table, key } SetUpField { table, key, src }
            GetField { dst, table, key } SetField { table, key, src }
            GetIndex { dst, table, key } SetIndex { table, key, src } GetMethod { dst, object, key }
            NewTable { dst, shape, items } InitSlot { table, slot, src }
            InitList { table, first, count, offset } NewData { dst, data, start }
            Binary { op, dst, lhs, rhs } Unary { op, dst, src } Concat { dst, first, count }
            Compare { op, dst, lhs, rhs, when }
            Jump { target } JumpIf { src, when, target } JumpCompare { op, lhs, rhs, when, target }
            Call { func, args, results } TailCall { func, args, close } Return { first, count, close }
            ForPrep { base, exit } ForLoop { base, body }
            IterPrep { base, target } IterCall { base, vars } IterLoop { base, body }
            Closure { dst, child } Vararg { dst, count } MarkClose { reg } Close { from }
            GetSlot { dst, table, slot, key } SetSlot { table, slot, key, src }
            GetUpSlot { dst, table, slot, key } SetUpSlot { table, slot, key, src }
            DefineRecord { record, decl, first } CheckRecord { record, decl }
            FieldRecord { dst, record, key } GetPrescribed { dst, decl }
            CheckType { reg, ty, record, name } JumpIs { src, record, when, target }
            CheckFlag { src, name } RefLocal { dst, local, ty, record }
            RefUpvalue { dst, upvalue, ty, record } RefIndex { dst, object, key }
            ShareRecords { dst } NewRecord { dst, shared, name }
            FindRecord { dst, environment, module, name }
            GetRef { dst, reference } SetRef { reference, src }
        }
    }
}
