//! Module tables: `local M = {}`, followed by statements that give it fields.
//!
//! The names can join the constructor's shape, in the order of the statements, if that is the
//! order in which they would take slots anyway. It is, while no code runs that could reach the
//! table and each new field gets a value other than nil.

use super::Lowering;
use crate::ast::{Expr, ExprKind, Field, Statement, StatementKind, Table};
use crate::literal::Literal;
use crate::resolve::Binding;
use hashbrown::HashSet;

/// A longer name takes a slot only in a constructor.
const MAX_NAME_BYTES: usize = 256;

/// Whether evaluating `expr` surely runs no other code.
fn is_inert(expr: &Expr) -> bool {
    is_inert_within(expr, 8)
}

/// Looks no deeper than so many `levels` of constructors.
fn is_inert_within(expr: &Expr, levels: u32) -> bool {
    let is_inert = |inner| is_inert_within(inner, levels - 1);
    match expr.kind {
        ExprKind::Literal(_)
        | ExprKind::Local(_)
        | ExprKind::Upvalue(_)
        | ExprKind::Function(_)
        | ExprKind::Vararg => true,
        ExprKind::Table(table) if levels > 0 => table.fields.iter().all(|field| match field {
            Field::Item(item) => is_inert(item),
            Field::Keyed(pair, _) => pair.iter().all(is_inert),
        }),
        _ => false,
    }
}

/// A computed key might be one of the later names, which then would have had no slot.
fn has_literal_keys(table: &Table) -> bool {
    table
        .fields
        .iter()
        .all(|field| !matches!(field, Field::Keyed([key, _], _) if key.literal().is_none()))
}

impl Lowering<'_, '_, '_> {
    /// Finds the names that the `statements` of a block add to the tables that they make.
    #[inline(never)]
    pub(super) fn find_module_tables(&mut self, statements: &[Statement]) {
        // The tables of the current run of inert statements are the variables from `run` on.
        let (mut tables, mut run) = (HashSet::new(), None);
        let mut functions = HashSet::new();
        let mut found = Vec::new();
        for statement in statements {
            match statement.kind {
                StatementKind::LocalFunction(binding, _) => {
                    if self.keeps_layout(binding) {
                        functions.insert(binding);
                    }
                }
                StatementKind::Local { variables, values } => {
                    if run.is_some() && !values.iter().all(is_inert) {
                        run = None;
                    }
                    if let (
                        &[binding],
                        [
                            Expr {
                                kind: ExprKind::Table(table),
                                ..
                            },
                        ],
                    ) = (variables, values)
                        && self.keeps_layout(binding)
                        && has_literal_keys(table)
                    {
                        tables.insert(binding);
                        run.get_or_insert(binding);
                    }
                }
                StatementKind::Assign {
                    targets: [target],
                    values: [value],
                } if let Some(first) = run
                    && let Some((binding, name)) = self.named_field(target)
                    && binding >= first
                    && tables.contains(&binding)
                    && is_inert(value)
                    && match value.kind {
                        ExprKind::Literal(literal) => literal != Literal::NIL,
                        ExprKind::Local(local) => {
                            tables.contains(&local) || functions.contains(&local)
                        }
                        kind => matches!(kind, ExprKind::Function(_) | ExprKind::Table(_)),
                    } =>
                {
                    found.push((binding, name));
                }
                _ => run = None,
            }
        }
        for (binding, name) in found {
            self.later_names.entry(binding).or_default().push(name);
        }
    }

    /// The local and the name, if `target` is `local.name`.
    fn named_field(&self, target: &Expr) -> Option<(Binding, Literal)> {
        let (table, key) = target.as_index()?;
        let (ExprKind::Local(binding), ExprKind::Literal(name)) = (table.kind, key.kind) else {
            return None;
        };
        (self.literals.string(name)?.len() <= MAX_NAME_BYTES).then_some((binding, name))
    }
}
