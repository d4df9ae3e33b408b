//! `return`, and the types of results.

use super::slots::Layout;
use super::{Lowering, run_length};
use crate::ast::{Expr, Function};
use crate::ir::{Op, Var};
use crate::resolve::Binding;
use perilune_bytecode::Count;

impl<'a> Lowering<'_, '_, 'a> {
    pub(super) fn return_values(&mut self, values: &'a [Expr<'a>], line: u32) {
        let floor = self.top;
        let close = !self.closable.is_empty();
        match (values, values.first().and_then(Expr::as_call)) {
            _ if !self.function.result_types.is_empty() => {
                let (first, count) = self.typed_results(values, line);
                self.emit(
                    Op::Return {
                        first,
                        count,
                        close,
                    },
                    line,
                );
            }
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

    /// Gives exactly the results that the function declares, tested: their first register and number.
    fn typed_results(&mut self, values: &'a [Expr<'a>], line: u32) -> (Option<Var>, Count) {
        let results = self.function.result_types;
        if let (&[result], [only]) = (results, values) {
            let value = self.value(only);
            let value = self.tested(result, value, line);
            return (Some(self.in_register(value, line)), Count::Fixed(1));
        }
        let vars = self.push_adjusted(values, results.len(), line);
        self.note_literals(&vars, values);
        for (&result, &var) in results.iter().zip(&vars) {
            self.check_first_value(result, var, line);
        }
        (
            vars.first().copied(),
            Count::Fixed(run_length(results.len())),
        )
    }

    /// Notes that `var` is a closure of `function`.
    pub(super) fn note_closure(&mut self, var: Var, function: &Function) {
        if let [first, ..] = *function.result_types {
            self.set_layout(
                var,
                Layout::Returns(first, run_length(function.result_types.len())),
            );
        }
    }

    /// Notes what is known of the results of calling `func`, which are the variables from `first` on.
    pub(super) fn note_results(&mut self, func: Var, first: Var, count: u16) {
        let Layout::Returns(result, declared) = self.layouts[func] else {
            return;
        };
        for index in (0..count.min(declared)).map(u32::from) {
            let written =
                self.names.variables[Binding::from_u32(result.as_u32() + index)].annotation;
            // Hot reloaders put other functions in variables, so no test is left out for this.
            let layout = written.map_or(Layout::Unknown, |it| {
                Layout::of(it.ty, it.record.map(|it| it.id), false)
            });
            self.set_layout(Var::from_u32(first.as_u32() + index), layout);
        }
    }
}
