//! Statements and control flow. A jump closes what it leaves before it goes.

use super::{Landing, Lowering, run_length};
use crate::OptLevel;
use crate::ast::{self, Conditional, Expr, ExprKind, For, Statement, StatementKind};
use crate::ir::{Op, Operand, Role};
use crate::resolve::{Attribute, Binding, Label};
use perilune_bytecode::Count;

impl<'a> Lowering<'_, 'a> {
    pub(super) fn statements(&mut self, block: &ast::Block<'a>) {
        if self.chunk.infers {
            self.find_module_tables(block.statements);
        }
        for statement in block.statements {
            self.statement(statement);
        }
    }

    fn scoped(&mut self, block: &ast::Block<'a>) {
        let outer = self.innermost();
        self.statements(block);
        self.leave_scope(outer, block.last_line);
    }

    fn statement(&mut self, statement: &'a Statement<'a>) {
        let line = statement.line;
        match statement.kind {
            StatementKind::Local { variables, values } => {
                self.local_statement(variables, values, line)
            }
            StatementKind::LocalFunction(binding, function) => {
                let floor = self.top;
                let closure = self.closure(function);
                let var = self.pin(floor, Operand::Var(closure), line);
                self.declare(binding, var, line);
                self.check_binding(binding, var, line);
            }
            StatementKind::Record(record) => self.define_record(record),
            StatementKind::Import(import) => self.import_record(import, line),
            StatementKind::Assign { targets, values } => self.assign(targets, values, line),
            StatementKind::Call(ref call) => _ = self.push_results(call, Count::Fixed(0)),
            StatementKind::Do(ref block) => self.scoped(block),
            StatementKind::If { arms, otherwise } => self.if_statement(arms, otherwise),
            StatementKind::While(conditional) => {
                self.breakable(|this| this.while_loop(conditional))
            }
            StatementKind::Repeat(conditional) => {
                self.breakable(|this| this.repeat_loop(conditional, line))
            }
            StatementKind::For(header) => self.breakable(|this| this.for_loop(header, line)),
            StatementKind::Return(values) => self.return_values(values, line),
            StatementKind::Break => {
                if let Some(&exit) = self.loops.last() {
                    self.jump_out(exit, line);
                }
            }
            StatementKind::Goto(label) => {
                let landing = self.landing(label);
                self.jump_out(landing, line);
            }
            StatementKind::Label(label) => {
                let landing = self.landing(label);
                self.leave_scope(landing.innermost, line);
                self.start_block(landing.block);
            }
        }
    }

    #[inline(never)]
    fn local_statement(&mut self, variables: &[Binding], values: &'a [Expr<'a>], line: u32) {
        let later = variables
            .first()
            .and_then(|first| self.later_names.remove(first))
            .unwrap_or_default();
        let vars = match *values {
            [
                Expr {
                    kind: ExprKind::Table(table),
                    line,
                },
            ] if !later.is_empty() => {
                let floor = self.top;
                let table = self.constructor(table, &later, line);
                vec![self.pin(floor, Operand::Var(table), line)]
            }
            _ => self.push_adjusted(values, variables.len(), line),
        };
        for ((&binding, &var), value) in variables.iter().zip(&vars).zip(values) {
            if let ExprKind::Table(table) = value.kind
                && self.keeps_layout(binding)
            {
                self.note_constructed(binding, var, table, &later);
            }
        }
        for (&binding, &var) in variables.iter().zip(&vars) {
            self.check_binding(binding, var, line);
        }
        for (&binding, &var) in variables.iter().zip(&vars) {
            self.declare(binding, var, line);
        }
        let closes = |(binding, _): &(&Binding, _)| {
            self.names.variables[**binding].attribute == Attribute::Close
        };
        if let Some((_, var)) = variables.iter().zip(vars).find(closes) {
            self.emit(Op::MarkClose { reg: var }, line);
        }
    }

    fn landing(&mut self, label: Label) -> Landing {
        let destination = self.names.labels[label];
        let block = self
            .labels
            .get(&destination.label)
            .copied()
            .unwrap_or_else(|| self.new_block());
        self.labels.insert(destination.label, block);
        Landing {
            block,
            innermost: destination.innermost,
        }
    }

    fn jump_out(&mut self, landing: Landing, line: u32) {
        self.close(landing.innermost, line);
        self.emit(
            Op::Jump {
                target: landing.block,
            },
            line,
        );
    }

    fn if_statement(&mut self, arms: &'a [Conditional<'a>], otherwise: Option<&ast::Block<'a>>) {
        let end = self.new_block();
        for (index, arm) in arms.iter().enumerate() {
            let next = self.new_block();
            self.branch(&arm.condition, false, next, None);
            self.scoped(&arm.body);
            if otherwise.is_some() || index + 1 < arms.len() {
                self.emit(Op::Jump { target: end }, arm.body.last_line);
            }
            self.start_block(next);
        }
        if let Some(block) = otherwise {
            self.scoped(block);
        }
        self.start_block(end);
    }

    fn breakable(&mut self, lower_loop: impl FnOnce(&mut Self)) {
        let block = self.new_block();
        self.loops.push(Landing {
            block,
            innermost: self.innermost(),
        });
        lower_loop(self);
        self.loops.pop();
        self.start_block(block);
    }

    fn while_loop(&mut self, Conditional { condition, body }: &'a Conditional<'a>) {
        if self.options.opt_level >= OptLevel::O2 && condition.literal().is_none() {
            // With the test at the bottom, a pass takes one jump and not two.
            let test = self.new_block();
            self.emit(Op::Jump { target: test }, condition.line);
            let start = self.block_here();
            self.scoped(body);
            self.start_block(test);
            self.branch(condition, true, start, None);
        } else {
            let (start, exit) = (self.block_here(), self.new_block());
            self.branch(condition, false, exit, None);
            self.scoped(body);
            self.emit(Op::Jump { target: start }, body.last_line);
            self.start_block(exit);
        }
    }

    fn repeat_loop(&mut self, Conditional { condition, body }: &'a Conditional<'a>, line: u32) {
        let again = Landing {
            block: self.block_here(),
            innermost: self.innermost(),
        };
        self.statements(body);
        if self.closable_inside(again.innermost).is_empty() {
            self.branch(condition, false, again.block, None);
        } else {
            let exit = self.new_block();
            self.branch(condition, true, exit, None);
            self.jump_out(again, line);
            self.start_block(exit);
        }
        self.leave_scope(again.innermost, line);
    }

    fn for_loop(&mut self, header: &'a For<'a>, end_line: u32) {
        let For {
            is_numeric,
            do_line,
            step_line,
            ..
        } = *header;
        let outer = self.innermost();
        let state = self.push_adjusted(header.values, header.state.len(), do_line);
        for (&binding, &var) in header.state.iter().zip(&state) {
            self.declare(binding, var, do_line);
        }
        let (base, hidden) = (state[0], self.innermost());
        let target = self.new_block();
        self.emit(
            if is_numeric {
                Op::ForPrep { base, exit: target }
            } else {
                Op::IterPrep { base, target }
            },
            do_line,
        );

        let body = self.block_here();
        self.receive(header.variables, do_line);
        let with_variables = self.top;
        self.statements(&header.body);
        self.leave_scope(hidden, header.body.last_line);

        if is_numeric {
            self.emit(Op::ForLoop { base, body }, step_line);
            self.start_block(target);
        } else {
            self.start_block(target);
            self.emit(
                Op::IterCall {
                    base,
                    vars: run_length(header.variables.len()),
                },
                step_line,
            );
            let with_state = self.top;
            // The iterator is called with two arguments in the registers after the state.
            (0..3).for_each(|_| _ = self.push(Role::Pinned));
            self.top = with_variables;
            self.emit(Op::IterLoop { base, body }, step_line);
            self.top = with_state;
        }
        self.leave_scope(outer, end_line);
    }

    pub(super) fn return_values(&mut self, values: &'a [Expr<'a>], line: u32) {
        let floor = self.top;
        let close = !self.closable.is_empty();
        match (values, values.first().and_then(Expr::as_call)) {
            ([only], Some((callee, call))) if !self.has_handler() => {
                let (func, args) = self.call_frame(callee, call);
                self.emit(Op::TailCall { func, args, close }, only.line);
            }
            ([only], _) if !only.is_open() => {
                let first = Some(self.register(only));
                self.emit(
                    Op::Return {
                        first,
                        count: Count::Fixed(1),
                        close,
                    },
                    line,
                );
            }
            _ => {
                let (first, count) = self.push_list(values);
                self.emit(
                    Op::Return {
                        first,
                        count,
                        close,
                    },
                    line,
                );
            }
        }
        self.top = floor;
    }
}
