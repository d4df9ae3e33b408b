//! Statements and control flow. A jump closes what it leaves before it goes.

use super::{Landing, Lowering};
use crate::ast::{self, Conditional, Expr, ExprKind, Statement, StatementKind};
use crate::ir::{Op, Operand};
use crate::resolve::{Attribute, Binding, Label};
use perilune_bytecode::Count;

impl<'a> Lowering<'_, '_, 'a> {
    pub(super) fn statements(&mut self, block: &ast::Block<'a>) {
        if self.chunk.infers && block.statements.len() > 1 {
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
        if self.is_stopped(line) {
            return;
        }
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
            StatementKind::Import(imports) => self.import_records(imports, line),
            StatementKind::Compound(compound) => self.compound(compound, line),
            StatementKind::Direct(run) => self.direct(run, line),
            StatementKind::Assign { targets, values } => self.assign(targets, values, line),
            StatementKind::Call(ref call) => _ = self.push_results(call, Count::Fixed(0)),
            StatementKind::Do(ref block) => self.scoped(block),
            StatementKind::If { arms, otherwise } => self.if_statement(arms, otherwise),
            StatementKind::While(conditional) => {
                self.breakable(|this| this.while_loop(conditional))
            }
            StatementKind::Repeat(conditional, kept) => {
                self.breakable(|this| this.repeat_loop(conditional, kept, line))
            }
            StatementKind::For(header) => self.breakable(|this| this.for_loop(header, line)),
            StatementKind::Return(values) => self.return_values(values, line),
            StatementKind::Break => {
                if let Some(&exit) = self.exits.last() {
                    self.jump_out(exit, line);
                }
            }
            StatementKind::Continue => {
                if let Some(&next) = self.continues.last() {
                    self.jump_out(next, line);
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
                    ..
                },
            ] if !later.is_empty() => {
                let floor = self.top;
                let table = self.constructor(table, &later, line);
                vec![self.pin(floor, Operand::Var(table), line)]
            }
            _ => self.push_adjusted(values, variables.len(), line),
        };
        for ((&binding, &var), value) in variables.iter().zip(&vars).zip(values) {
            let shape = match value.kind {
                _ if !self.keeps_layout(binding) => continue,
                ExprKind::Table(table) => self.shape(table.fields, &later),
                ExprKind::Direct(&(_, shape)) => shape,
                _ => continue,
            };
            self.note_constructed(binding, var, shape);
        }
        self.note_literals(&vars, values);
        for (&binding, &var) in variables.iter().zip(&vars) {
            self.check_first_value(binding, var, line);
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

    pub(super) fn jump_out(&mut self, landing: Landing, line: u32) {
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
}
