//! Loops.

use super::slots::Layout;
use super::{Landing, Lowering, run_length};
use crate::OptLevel;
use crate::ast::{self, Conditional, For};
use crate::ir::{Op, Operand, Role};
use crate::resolve::Binding;
use perilune_bytecode::TypeKind;

impl<'a> Lowering<'_, '_, 'a> {
    pub(super) fn breakable(&mut self, lower_loop: impl FnOnce(&mut Self)) {
        let block = self.new_block();
        self.exits.push(Landing {
            block,
            innermost: self.innermost(),
        });
        lower_loop(self);
        self.exits.pop();
        self.start_block(block);
    }

    pub(super) fn while_loop(&mut self, Conditional { condition, body }: &'a Conditional<'a>) {
        if self.options.opt_level >= OptLevel::O2 && condition.literal().is_none() {
            // With the test at the bottom, a pass takes one jump and not two.
            let test = self.new_block();
            self.emit(Op::Jump { target: test }, condition.line);
            let start = self.block_here();
            self.pass(body, self.innermost());
            self.start_block(test);
            self.branch(condition, true, start, None);
        } else {
            let (start, exit) = (self.block_here(), self.new_block());
            self.branch(condition, false, exit, None);
            self.pass(body, self.innermost());
            self.emit(Op::Jump { target: start }, body.last_line);
            self.start_block(exit);
        }
    }

    pub(super) fn repeat_loop(
        &mut self,
        Conditional { condition, body }: &'a Conditional<'a>,
        kept: Option<Binding>,
        line: u32,
    ) {
        let again = Landing {
            block: self.block_here(),
            innermost: self.innermost(),
        };
        match kept {
            Some(_) => self.pass(body, kept),
            None => self.statements(body),
        }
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

    pub(super) fn for_loop(&mut self, header: &'a For<'a>, end_line: u32) {
        let For {
            is_numeric,
            do_line,
            step_line,
            ..
        } = *header;
        let outer = self.innermost();
        let held = self.held_records.len();
        self.hold_records(header.variables, do_line);
        let state = self.push_adjusted(header.values, header.state.len(), do_line);
        self.note_literals(&state, header.values);
        let counting = is_numeric.then(|| [state[0], state[2]].map(|var| self.layouts[var].kind()));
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
        match counting {
            Some(kinds) => self.receive_count(header.variables[0], kinds, do_line),
            None => self.receive(header.variables, do_line),
        }
        let with_variables = self.top;
        self.pass(&header.body, hidden);
        self.held_records.truncate(held);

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

    /// Lowers the body of a loop, whose `continue` leaves the variables inside `kept` as its end does.
    fn pass(&mut self, body: &ast::Block<'a>, kept: Option<Binding>) {
        let block = self.new_block();
        self.continues.push(Landing {
            block,
            innermost: kept,
        });
        self.statements(body);
        self.continues.pop();
        self.leave_scope(kept, body.last_line);
        self.start_block(block);
    }

    /// Declares the variable of a numeric loop, whose start and step are of these `kinds`.
    fn receive_count(&mut self, binding: Binding, kinds: [Option<TypeKind>; 2], line: u32) {
        let is_whole = kinds == [Some(TypeKind::Int); 2];
        let layout = Layout::Kind(if is_whole {
            TypeKind::Int
        } else {
            TypeKind::Number
        });
        let (var, variable) = (self.push(Role::Pinned), &self.names.variables[binding]);
        self.declare(binding, var, line);
        match variable.annotation {
            Some(written) if layout.passes(written.ty) => {
                self.check_flag(variable.name, Operand::Var(var), line)
            }
            _ => self.check_binding(binding, var, line),
        }
        if variable.annotation.is_none() && !variable.is_assigned {
            self.set_layout(var, layout);
        }
    }
}
