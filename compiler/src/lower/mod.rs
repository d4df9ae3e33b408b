//! Lowering: from the tree of one function to its [`Body`].
//!
//! Operands are evaluated when Lua evaluates them. In particular a local is used in place, so it
//! is read by the operation itself, after any call in a later operand.

mod assignment;
mod checks;
mod compound;
mod condition;
mod expression;
mod kinds;
mod loops;
mod modules;
mod records;
mod results;
mod slots;
mod statement;
mod table;

use crate::ast::{Function, Link, Tree};
use crate::cost::{self, Tab};
use crate::direct::Run;
use crate::error::Fault;
use crate::ir::{
    Above, Block, BlockData, Body, Declaration, Inst, Op, Operand, Role, Top, Var, VarData,
};
use crate::literal::{Literal, Literals};
use crate::records::{NamedRecord, RecordId, Records};
use crate::resolve::{Attribute, Binding, Label, Names};
use crate::stack::{self, StackFloor};
use crate::{OptLevel, Options};
use cranelift_entity::SecondaryMap;
use hashbrown::{HashMap, HashSet};
use perilune_bytecode::{Count, Decl, Upvalue};
use slots::Layout;

/// What the lowering of a function leaves for those inside it.
pub struct Chunk<'o, 'a> {
    /// The module's functions after the first. Each is finished before its children, which capture
    /// its registers.
    pub queue: Vec<&'a Function<'a>>,
    pub tab: Tab<'o>,
    /// Whether variables without types may have layouts.
    infers: bool,
    /// The layouts of captured variables.
    layouts: SecondaryMap<Binding, Layout>,
    /// The slot of each name in the table that a constructor made for a variable.
    constructed: HashMap<(Binding, Literal), u16>,
    /// The variables that hold imported records.
    imports: HashSet<Binding>,
    /// How many instructions of one function have been paid for.
    paid: usize,
}

impl<'o> Chunk<'o, '_> {
    pub fn new(options: &Options<'o>) -> Self {
        Self {
            queue: Vec::new(),
            tab: Tab::new(options.lender),
            infers: options.opt_level >= OptLevel::O2,
            layouts: SecondaryMap::new(),
            constructed: HashMap::new(),
            imports: HashSet::new(),
            paid: 0,
        }
    }
}

/// The lists of a lowering, which keep their room for the next.
#[derive(Default)]
pub struct Scratch {
    pub body: Body,
    locals: Vec<(Binding, Var)>,
    layouts: SecondaryMap<Var, Layout>,
    shaping: table::Shaping,
}

/// Lowers `function` into the body of `scratch`, and adds its children to the chunk's queue.
pub fn lower<'a>(
    function: &'a Function<'a>,
    tree: &Tree<'a>,
    literals: &Literals<'a>,
    options: &Options,
    chunk: &mut Chunk<'_, 'a>,
    scratch: &mut Scratch,
) -> Result<(), Box<Fault>> {
    scratch.body.clear();
    scratch.layouts.clear();
    for names in tree
        .prepared(function)
        .into_iter()
        .flat_map(|it| it.shapes.iter())
    {
        scratch.body.shapes.add(names);
    }
    let mut lowering = Lowering {
        function,
        names: &tree.names,
        records: &tree.records,
        literals,
        options,
        chunk,
        body: &mut scratch.body,
        top: Top::default(),
        locals: &mut scratch.locals,
        closable: Vec::new(),
        exits: Vec::new(),
        continues: Vec::new(),
        labels: HashMap::new(),
        shaping: &mut scratch.shaping,
        declarations: HashMap::new(),
        upvalues: None,
        held_records: Vec::new(),
        shared: None,
        layouts: &mut scratch.layouts,
        later_names: HashMap::new(),
        next_child: 0,
        links: Vec::new(),
        in_expression: false,
        floor: StackFloor::here(),
        fault: None,
    };
    lowering.receive(function.params, function.first_line);
    if std::ptr::eq(function, tree.main) {
        lowering.share_records();
        lowering.check_prescribed();
    }
    if let (Some(owner), &[receiver, ..]) = (function.owner, function.params)
        && !tree.names.variables[receiver].is_assigned
    {
        lowering.static_copy(owner, receiver);
    }
    lowering.function_body();
    lowering.forget(None, function.last_line);
    lowering.fault.map_or(Ok(()), Err)
}

/// A local that a closure captures, or that is to be closed.
struct Closable {
    binding: Binding,
    /// This or an outer one has a `__close` to run, which rules out tail calls.
    has_handler: bool,
}

/// Where a jump lands, and the innermost variable in scope there.
#[derive(Clone, Copy)]
struct Landing {
    block: Block,
    innermost: Option<Binding>,
}

struct Lowering<'l, 'o, 'a> {
    function: &'a Function<'a>,
    names: &'l Names,
    records: &'l Records,
    literals: &'l Literals<'a>,
    options: &'l Options<'l>,
    chunk: &'l mut Chunk<'o, 'a>,
    body: &'l mut Body,
    top: Top,
    /// The locals in scope, outermost first.
    locals: &'l mut Vec<(Binding, Var)>,
    closable: Vec<Closable>,
    /// Where `break` and `continue` go.
    exits: Vec<Landing>,
    continues: Vec<Landing>,
    labels: HashMap<Label, Block>,
    shaping: &'l mut table::Shaping,
    declarations: HashMap<Declaration, Decl>,
    upvalues: Option<HashMap<Binding, Upvalue>>,
    /// The records that the loops around this point keep in registers.
    held_records: Vec<(NamedRecord, Var)>,
    /// In a module that another may import from while it loads: the table of its records, which lies
    /// below all locals, and those that go in it.
    shared: Option<(Var, HashSet<RecordId>)>,
    layouts: &'l mut SecondaryMap<Var, Layout>,
    /// For each module table ahead, the names that it gains after its constructor.
    later_names: HashMap<Binding, Vec<Literal>>,
    /// The second copy of a method's body meets the same children in the same order.
    next_child: u32,
    /// The steps of the chains being lowered, with their lines, the next one last.
    links: Vec<(&'a Link<'a>, u32)>,
    in_expression: bool,
    floor: StackFloor,
    /// Once there is one the body is of no use, and what is left of the function is skipped.
    fault: Option<Box<Fault>>,
}

/// The length of a run. One that does not fit also overflows the frame, which allocation reports.
fn run_length(length: usize) -> u16 {
    length.try_into().unwrap_or(u16::MAX)
}

impl Lowering<'_, '_, '_> {
    fn function_body(&mut self) {
        self.statements(&self.function.body);
        self.return_values(&[], self.function.last_line);
    }

    /// Declares and tests parameters or loop variables, whose values are in the next registers.
    fn receive(&mut self, bindings: &[Binding], line: u32) {
        for &binding in bindings {
            let var = self.push(Role::Pinned);
            self.declare(binding, var, line);
        }
        for &binding in bindings {
            self.check_binding(binding, self.local(binding), line);
        }
    }

    /// Whether to go no deeper. Every recursion asks.
    #[inline]
    fn is_stopped(&mut self, line: u32) -> bool {
        if self.floor.is_reached() {
            self.fault
                .get_or_insert_with(|| Fault::on_line(stack::USED_UP, line));
        }
        self.fault.is_some()
    }

    fn owe(&mut self, bytes: usize) -> bool {
        if let Err(fault) = self.chunk.tab.owe(bytes) {
            self.fault.get_or_insert(fault);
        }
        self.fault.is_none()
    }

    #[cold]
    fn pay_for_instructions(&mut self) {
        const COUNT: usize = 16;
        match self.owe(COUNT * cost::LOWERED) {
            true => self.chunk.paid += COUNT,
            false => self.body.insts.clear(),
        }
    }

    fn emit(&mut self, op: Op, line: u32) {
        if self.body.insts.len() >= self.chunk.paid {
            self.pay_for_instructions();
        }
        self.body.insts.push(Inst {
            op,
            top: self.top,
            line,
        });
    }

    fn new_var(&mut self, below: Top, role: Role) -> Var {
        self.body.vars.push(VarData { below, role })
    }

    fn push(&mut self, role: Role) -> Var {
        let var = self.new_var(self.top, role);
        self.top = var.into();
        var
    }

    /// Emits an operation whose result replaces everything above `floor`.
    fn define(&mut self, floor: Top, line: u32, op: impl FnOnce(Var) -> Op) -> Var {
        let dst = self.new_var(floor, Role::Temporary);
        self.emit(op(dst), line);
        self.top = dst.into();
        dst
    }

    /// Emits instructions from the direct route, with room for their temporaries.
    fn direct(&mut self, run: Run, line: u32) {
        let floor = self.top;
        self.emit(Op::Run(run), line);
        self.owe(usize::from(run.height) * crate::cost::TEMPORARY);
        (0..run.height).for_each(|_| _ = self.push(Role::Pinned));
        self.top = floor;
    }

    /// Completes a run of `count` values whose first is on top. An open run counts as empty.
    fn extend_run(&mut self, first: Var, count: Count) {
        self.body.vars[first].role = Role::Pinned;
        match count {
            Count::Open | Count::Fixed(0) => self.top = self.body.vars[first].below,
            Count::Fixed(count) => (1..count).for_each(|_| _ = self.push(Role::Pinned)),
        }
    }

    /// The variables above `floor`, lowest first.
    fn vars_above(&self, floor: Top) -> Vec<Var> {
        let downwards = std::iter::successors(Some(self.top), |top| {
            top.map(|var| self.body.vars[var].below)
        });
        let mut vars: Vec<_> = downwards
            .take_while(|&top| top != floor)
            .filter_map(Top::expand)
            .collect();
        vars.reverse();
        vars
    }

    fn in_register(&mut self, operand: Operand, line: u32) -> Var {
        match operand {
            Operand::Var(var) => var,
            Operand::Literal(_) => {
                self.define(self.top, line, |dst| Op::Move { dst, src: operand })
            }
        }
    }

    /// Leaves `operand`, which was evaluated from `floor`, in the register just above it.
    fn pin(&mut self, floor: Top, operand: Operand, line: u32) -> Var {
        let var = match operand {
            Operand::Var(var) if self.top != floor => var,
            Operand::Var(local) => self.load(floor, assignment::Lvalue::Local(local), line),
            src => self.define(floor, line, |dst| Op::Move { dst, src }),
        };
        if let role @ Role::Temporary = &mut self.body.vars[var].role {
            *role = Role::Pinned;
        }
        var
    }

    /// `dst = src`. A temporary that was just computed is computed into `dst` instead.
    fn copy(&mut self, dst: Var, src: Operand, line: u32) {
        if let Operand::Var(var) = src
            && self.body.vars[var].role == Role::Temporary
            && let Some(result) = self
                .body
                .insts
                .last_mut()
                .and_then(|inst| inst.op.result_mut())
            && *result == var
        {
            *result = dst;
            self.body.vars[var].role = Role::Removed;
        } else {
            self.emit(Op::Move { dst, src }, line);
        }
    }

    fn new_block(&mut self) -> Block {
        self.body.blocks.push(BlockData {
            start: 0,
            in_expression: self.in_expression,
        })
    }

    fn start_block(&mut self, block: Block) {
        self.body.blocks[block].start = self.body.insts.len();
    }

    fn block_here(&mut self) -> Block {
        let block = self.new_block();
        self.start_block(block);
        block
    }

    fn local(&self, binding: Binding) -> Var {
        self.locals[self.locals.partition_point(|&(outer, _)| outer < binding)].1
    }

    fn captured(&self, upvalue: Upvalue) -> Binding {
        self.function.captures[usize::from(upvalue.0)].binding
    }

    fn innermost(&self) -> Option<Binding> {
        self.locals.last().map(|&(binding, _)| binding)
    }

    fn declare(&mut self, binding: Binding, var: Var, line: u32) {
        self.emit(Op::Declare { var, binding }, line);
        self.locals.push((binding, var));
        self.settle_layout(binding, var);
        let variable = &self.names.variables[binding];
        let is_handler = variable.attribute == Attribute::Close;
        if is_handler || variable.is_captured {
            self.closable.push(Closable {
                binding,
                has_handler: is_handler || self.has_handler(),
            });
        }
    }

    fn has_handler(&self) -> bool {
        self.closable.last().is_some_and(|local| local.has_handler)
    }

    /// The locals to close on leaving for a scope whose innermost variable is `kept`.
    fn closable_inside(&self, kept: Option<Binding>) -> &[Closable] {
        &self.closable[self
            .closable
            .partition_point(|local| Some(local.binding) <= kept)..]
    }

    fn close(&mut self, kept: Option<Binding>, line: u32) {
        let outer = self.closable.len() - self.closable_inside(kept).len();
        if outer < self.closable.len() {
            // The verifier takes all below `from` to be still open, so it is as low as it can be.
            let stays = self.closable[..outer].last();
            let from = Above(stays.map(|local| self.local(local.binding)));
            self.emit(Op::Close { from }, line);
        }
    }

    /// Takes the locals inside `kept` out of scope.
    fn forget(&mut self, kept: Option<Binding>, line: u32) {
        self.closable
            .truncate(self.closable.len() - self.closable_inside(kept).len());
        let remaining = self
            .locals
            .partition_point(|&(binding, _)| Some(binding) <= kept);
        if remaining < self.locals.len() {
            self.emit(
                Op::Forget {
                    count: (self.locals.len() - remaining) as u32,
                },
                line,
            );
            self.locals.truncate(remaining);
            let shared = self.shared.as_ref().map(|&(var, _)| var);
            self.top = self.locals.last().map(|&(_, var)| var).or(shared).into();
        }
    }

    fn leave_scope(&mut self, kept: Option<Binding>, line: u32) {
        self.close(kept, line);
        self.forget(kept, line);
    }
}
