//! Expressions. Each leaves at most one variable on the stack: its value, if that is a temporary.

use super::assignment::Lvalue;
use super::{Lowering, run_length};
use crate::ast::{Call, Comparison, Expr, ExprKind, Function, Step};
use crate::ir::{Op, Operand, Role, Top, Var};
use crate::literal::Literal;
use perilune_bytecode::{Child, Count};

impl Comparison {
    /// The operands in the order that the instruction takes them.
    pub(super) fn order(self, left: Operand, right: Operand) -> (Operand, Operand) {
        if self.swapped {
            (right, left)
        } else {
            (left, right)
        }
    }
}

impl<'a> Lowering<'_, '_, 'a> {
    /// The first value of `expr`.
    pub(super) fn value(&mut self, expr: &'a Expr<'a>) -> Operand {
        let (floor, line) = (self.top, expr.line);
        Operand::Var(match expr.kind {
            ExprKind::Literal(literal) => return Operand::Literal(literal),
            _ if self.is_stopped(line) => return Operand::Literal(Literal::NIL),
            ExprKind::Paren(inner) => return self.value(inner),
            ExprKind::Link(_) => return self.chain(expr),
            ExprKind::Local(binding) => self.local(binding),
            ExprKind::Upvalue(upvalue) => self.load(floor, Lvalue::Upvalue(upvalue), line),
            ExprKind::Vararg => self.define(floor, line, |dst| Op::Vararg {
                dst,
                count: Count::Fixed(1),
            }),
            ExprKind::Unary(op, operand) => self.unary(op, operand, line),
            ExprKind::Reference(target) => self.reference(target, line),
            ExprKind::Logical { stops_on, operands } => self.logical(stops_on, operands),
            ExprKind::Concat([left, right]) => {
                let first = self.push_value(left);
                self.concat(floor, first, right, line)
            }
            ExprKind::Direct(&(run, _)) => {
                self.direct(run, line);
                self.push(Role::Temporary)
            }
            ExprKind::Function(function) => self.closure(function),
            ExprKind::Table(table) => self.constructor(table, &[], line),
        })
    }

    pub(super) fn register(&mut self, expr: &'a Expr<'a>) -> Var {
        let value = self.value(expr);
        self.in_register(value, expr.line)
    }

    /// Evaluates `expr` into the next register.
    pub(super) fn push_value(&mut self, expr: &'a Expr<'a>) -> Var {
        let floor = self.top;
        let value = self.value(expr);
        self.pin(floor, value, expr.line)
    }

    /// Evaluates a call or `...` into a run of `count` registers, and returns the first.
    pub(super) fn push_results(&mut self, expr: &'a Expr<'a>, count: Count) -> Var {
        let floor = self.top;
        let frame = expr.as_call().filter(|_| !self.is_stopped(expr.line));
        let frame = frame.map(|(callee, call)| self.call_frame(callee, call));
        let first = self.define(floor, expr.line, |dst| match frame {
            Some((func, args)) => Op::Call {
                func,
                args,
                results: count,
            },
            None => Op::Vararg { dst, count },
        });
        self.extend_run(first, count);
        if let (Some((func, _)), Count::Fixed(count)) = (frame, count) {
            self.note_results(func, first, count);
        }
        first
    }

    /// Pushes every value of a list, and returns the first register and their number.
    pub(super) fn push_list(&mut self, exprs: &'a [Expr<'a>]) -> (Option<Var>, Count) {
        let mut first = None;
        for (index, expr) in exprs.iter().enumerate() {
            if index + 1 == exprs.len() && expr.is_open() {
                let open = self.push_results(expr, Count::Open);
                return (first.or(Some(open)), Count::Open);
            }
            let var = self.push_value(expr);
            first.get_or_insert(var);
        }
        (first, Count::Fixed(run_length(exprs.len())))
    }

    /// Evaluates a whole list, and leaves exactly `wanted` values, which it returns.
    pub(super) fn push_adjusted(
        &mut self,
        exprs: &'a [Expr<'a>],
        wanted: usize,
        line: u32,
    ) -> Vec<Var> {
        let floor = self.top;
        let mut missing = wanted;
        for (index, expr) in exprs.iter().enumerate() {
            if index + 1 == exprs.len() && expr.is_open() {
                let count = run_length(missing);
                self.push_results(expr, Count::Fixed(count));
                missing -= usize::from(count);
            } else {
                self.push_value(expr);
                missing = missing.saturating_sub(1);
            }
        }
        if missing > 0 {
            let count = run_length(missing);
            let first = self.define(self.top, line, |dst| Op::LoadNil { dst, count });
            self.extend_run(first, Count::Fixed(count));
        }
        let mut vars = self.vars_above(floor);
        vars.truncate(wanted);
        self.top = vars.last().map_or(floor, |&var| var.into());
        vars
    }

    /// Lowers a chain such as `a.b(c).d + e + f` from its left end, without recursion.
    fn chain(&mut self, expr: &'a Expr<'a>) -> Operand {
        let (floor, outer) = (self.top, self.links.len());
        let mut head = expr;
        let mut value = loop {
            match (head.kind, head.as_index()) {
                (
                    _,
                    Some((
                        table @ Expr {
                            kind: ExprKind::Upvalue(_),
                            ..
                        },
                        key,
                    )),
                ) => {
                    let place = self.index_place(table, key);
                    break Operand::Var(self.load(floor, place, head.line));
                }
                (ExprKind::Link(link), _) => {
                    self.links.push((link, head.line));
                    head = &link.left;
                }
                _ => break self.value(head),
            }
        };
        while self.links.len() > outer
            && let Some((link, line)) = self.links.pop()
        {
            value = Operand::Var(match &link.step {
                Step::Index(key) => {
                    let table = self.in_register(value, link.left.line);
                    let place = self.key_place(table, key);
                    self.load(floor, place, line)
                }
                Step::Referent => {
                    let reference = self.in_register(value, link.left.line);
                    self.load(floor, Lvalue::Referent(reference), line)
                }
                Step::Call(call) => {
                    let (func, args) = self.arguments(floor, value, link.left.line, call);
                    let results = Count::Fixed(1);
                    let result = self.define(floor, line, |_| Op::Call {
                        func,
                        args,
                        results,
                    });
                    self.note_results(func, result, 1);
                    result
                }
                &Step::Binary(op, ref right) => {
                    let rhs = self.value(right);
                    self.binary(floor, op, value, rhs, line)
                }
                Step::Compare(how, right) => {
                    let (lhs, rhs) = how.order(value, self.value(right));
                    self.define(floor, line, |dst| Op::Compare {
                        op: how.op,
                        dst,
                        lhs,
                        rhs,
                        when: how.when,
                    })
                }
            });
        }
        value
    }

    /// Pushes a function and its arguments.
    pub(super) fn call_frame(&mut self, callee: &'a Expr<'a>, call: &'a Call<'a>) -> (Var, Count) {
        let floor = self.top;
        let value = self.value(callee);
        self.arguments(floor, value, callee.line, call)
    }

    fn arguments(
        &mut self,
        floor: Top,
        callee: Operand,
        line: u32,
        call: &'a Call<'a>,
    ) -> (Var, Count) {
        let func = match call
            .method
            .and_then(|name| Some((name.literal()?, name.line)))
        {
            None => self.pin(floor, callee, line),
            Some((key, line)) => {
                let object = self.in_register(callee, line);
                let func = self.define(floor, line, |dst| Op::GetMethod { dst, object, key });
                self.extend_run(func, Count::Fixed(2));
                func
            }
        };
        match self.push_list(call.args).1 {
            Count::Fixed(count) => (
                func,
                Count::Fixed(count.saturating_add(call.method.is_some().into())),
            ),
            Count::Open => (func, Count::Open),
        }
    }

    /// Joins `first .. b .. c` with one instruction.
    pub(super) fn concat(
        &mut self,
        floor: Top,
        first: Var,
        right: &'a Expr<'a>,
        mut line: u32,
    ) -> Var {
        let (mut rest, mut count) = (right, 2);
        while let ExprKind::Concat([left, right]) = rest.kind {
            self.push_value(left);
            (line, rest, count) = (rest.line, right, count + 1);
        }
        self.push_value(rest);
        self.define(floor, line, |dst| Op::Concat { dst, first, count })
    }

    pub(super) fn closure(&mut self, function: &'a Function<'a>) -> Var {
        let child = Child(self.next_child);
        self.next_child += 1;
        if child.0 as usize == self.body.children.len() {
            self.chunk.queue.push(function);
            self.body.children.push(self.chunk.queue.len() as u32);
        }
        let var = self.define(self.top, function.last_line, |dst| Op::Closure {
            dst,
            child,
        });
        self.note_closure(var, function);
        var
    }

    /// The value of `and` or `or`.
    fn logical(&mut self, stops_on: bool, [left, right]: &'a [Expr<'a>; 2]) -> Var {
        let result = self.new_var(self.top, Role::Joined);
        let outer = std::mem::replace(&mut self.in_expression, true);
        let end = self.new_block();
        self.branch(left, stops_on, end, Some(result));
        self.in_expression = outer;
        let value = self.value(right);
        self.copy(result, value, right.line);
        self.start_block(end);
        self.top = result.into();
        result
    }
}
