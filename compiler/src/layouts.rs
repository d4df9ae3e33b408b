//! Prescribed layouts: the records that a host declares for every script.

use crate::ast::{Block, Expr, ExprKind, Field, Function, Link, Statement, StatementKind, Step};
use crate::error::Fault;
use crate::literal::Literals;
use crate::records::{self, RecordId, Records};
use bumpalo::Bump;
use hashbrown::HashMap;
use perilune_bytecode::{FieldDefault, Type};
use std::sync::Arc;

/// The globals that a default in a layouts file may use.
pub const CONSTANT_GLOBALS: [&str; 7] = ["vec2", "vec3", "vec4", "quat", "mat3", "mat4", "math"];

/// The declarations of a layouts file, from [`compile_layouts`](crate::compile_layouts). Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Layouts(Option<Arc<Declared>>);

/// Records name each other by their positions here.
#[derive(Debug)]
struct Declared {
    records: Vec<Layout>,
    positions: HashMap<Box<[u8]>, usize>,
}

#[derive(Debug)]
struct Layout {
    name: Box<[u8]>,
    parent: Option<usize>,
    fields: Vec<(Box<[u8]>, Type, Option<usize>)>,
}

impl Layouts {
    pub(crate) fn position(&self, name: &[u8]) -> Option<usize> {
        self.0.as_ref()?.positions.get(name).copied()
    }

    /// Adds every layout to the `records` of a chunk, and returns them by position.
    pub(crate) fn enter<'a>(
        &self,
        records: &mut Records,
        literals: &mut Literals<'a>,
        arena: &'a Bump,
    ) -> Vec<RecordId> {
        let layouts = || self.0.iter().flat_map(|declared| &declared.records);
        let mut intern = |name: &[u8]| literals.add_string(arena.alloc_slice_copy(name));
        let ids: Vec<_> = layouts()
            .map(|layout| records.add_prescribed(intern(&layout.name)))
            .collect();
        for (layout, &id) in layouts().zip(&ids) {
            if let Some(parent) = layout.parent {
                records.inherit(id, ids[parent]);
            }
            for &(ref name, ty, record) in &layout.fields {
                let field = records::Field {
                    name: intern(name),
                    ty,
                    record: record.map(|position| ids[position]),
                    default: FieldDefault::None,
                    is_transient: false,
                };
                records.add_field(id, field);
            }
            records.complete(id);
        }
        ids
    }

    /// Reads a parsed layouts file, and gives its main function a statement that returns the records.
    pub(crate) fn read<'a>(
        main: &Function<'a>,
        records: &Records,
        literals: &Literals,
        arena: &'a Bump,
    ) -> Result<(Self, &'a Function<'a>), Box<Fault>> {
        let text = |name| Box::from(literals.string(name).unwrap_or_default());
        let (mut ids, mut results, mut positions) = (Vec::new(), Vec::new(), HashMap::new());
        for &Statement { kind, line } in main.body.statements {
            let StatementKind::Record(record) = kind else {
                return Err(Fault::on_line(
                    "a layouts file holds only record declarations",
                    line,
                ));
            };
            let name = records[record.id].name;
            if positions.insert(text(name), ids.len()).is_some() {
                let text = format!("record '{}' is declared twice", literals.name(name));
                return Err(Fault::on_line(text, record.line));
            }
            for (field, source) in records[record.id].own_fields.iter().zip(record.fields) {
                if let Some(default) = source
                    .default
                    .filter(|default| !is_constant(default, literals))
                {
                    let text = format!(
                        "the default of '{}' is not a constant",
                        literals.name(field.name)
                    );
                    return Err(Fault::on_line(text, default.line));
                }
            }
            ids.push(record.id);
            results.push(Expr {
                kind: ExprKind::Local(record.binding),
                line,
            });
        }
        // Every record that the file can name is one of its statements.
        let position = |id: RecordId| positions[&text(records[id].name)];
        let layouts = ids.iter().map(|&id| {
            let fields = records[id].own_fields.iter();
            Layout {
                name: text(records[id].name),
                parent: records[id].parent.map(position),
                fields: fields
                    .map(|field| (text(field.name), field.ty, field.record.map(position)))
                    .collect(),
            }
        });
        let declared = Declared {
            records: layouts.collect(),
            positions,
        };
        let last = Statement {
            kind: StatementKind::Return(arena.alloc_slice_copy(&results)),
            line: main.last_line,
        };
        let statements = arena.alloc_slice_copy(&[main.body.statements, &[last]].concat());
        let main = Function {
            body: Block {
                statements,
                ..main.body
            },
            ..*main
        };
        Ok((Self(Some(Arc::new(declared))), arena.alloc(main)))
    }
}

/// Whether a default is made of literals, operators, constructors and the [`CONSTANT_GLOBALS`].
fn is_constant(default: &Expr, literals: &Literals) -> bool {
    let ExprKind::Function(thunk) = default.kind else {
        return true;
    };
    let mut parts: Vec<&Expr> = thunk.results().iter().collect();
    while let Some(part) = parts.pop() {
        match part.kind {
            ExprKind::Literal(_) => {}
            ExprKind::Paren(inner) | ExprKind::Unary(_, inner) => parts.push(inner),
            ExprKind::Concat(operands) => parts.extend(operands),
            ExprKind::Table(table) => {
                parts.extend(table.fields.iter().flat_map(|field| match field {
                    Field::Item(item) => std::slice::from_ref(item),
                    Field::Keyed(pair, _) => &pair[..],
                }))
            }
            ExprKind::Link(Link {
                left:
                    Expr {
                        kind: ExprKind::Upvalue(_),
                        ..
                    },
                step: Step::Index(key),
            }) => {
                let name = key.literal().and_then(|name| literals.string(name));
                if !CONSTANT_GLOBALS
                    .iter()
                    .any(|global| name == Some(global.as_bytes()))
                {
                    return false;
                }
            }
            ExprKind::Link(Link {
                left,
                step: Step::Index(right) | Step::Binary(_, right),
            }) => parts.extend([left, right]),
            ExprKind::Link(Link {
                left,
                step: Step::Call(call),
            }) => parts.extend(call.args.iter().chain([left])),
            _ => return false,
        }
    }
    true
}
