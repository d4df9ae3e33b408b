//! Prescribed layouts: the records that a host declares for every script.

use crate::Options;
use crate::ast::{
    Block, Expr, ExprKind, Field, Function, Link, Statement, StatementKind, Step, Tree,
};
use crate::declarations::{Declarations, Origin};
use crate::error::Fault;
use crate::generate::Generator;
use crate::imports::Imports;
use crate::literal::Literals;
use crate::parser::{self, Reading};
use crate::records::Records;
use crate::resolve::Resolver;
use bumpalo::Bump;
use hashbrown::HashSet;
use perilune_bytecode::Module;
use std::sync::Arc;

/// The globals that a default in a layouts file may use.
pub const CONSTANT_GLOBALS: [&str; 7] = ["vec2", "vec3", "vec4", "quat", "mat3", "mat4", "math"];

/// The declarations of a layouts file, from [`compile_layouts`](crate::compile_layouts). Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Layouts(Option<Arc<Declarations>>);

impl Layouts {
    /// Adds a record with no fields for each of the host's own types, unless its name is taken.
    pub fn add_host_types(&mut self, names: &[&str]) {
        let file = Arc::make_mut(self.0.get_or_insert_default());
        for name in names.iter().map(|name| name.as_bytes()) {
            if perilune_bytecode::TypeKind::from_name(name).is_none() && file.export(name).is_none()
            {
                file.add_empty(name);
            }
        }
    }

    pub(crate) fn declarations(&self) -> Option<&Declarations> {
        self.0.as_deref()
    }

    pub(crate) fn find(&self, name: &[u8]) -> Option<Origin> {
        let file = self.0.as_ref()?;
        file.export(name)?.from(file).ok()
    }

    pub(crate) fn is(&self, file: &Arc<Declarations>) -> bool {
        self.0.as_ref().is_some_and(|own| Arc::ptr_eq(own, file))
    }

    pub(crate) fn compile(source: &[u8], chunk_name: &[u8]) -> Result<(Self, Module), Box<Fault>> {
        let (arena, mut literals, options) = (Bump::new(), Literals::new(), Options::default());
        let mut reading = Reading::new(source, &arena, &mut literals, &options);
        let mut resolver = Resolver::default();
        let main = parser::parse_in(&mut reading, &mut resolver, &mut Imports::default())?;
        let known = reading.known;
        let tree = Tree {
            main: returning_records(main, &known.records, &literals, &arena)?,
            names: resolver.names,
            records: Records::default(),
            prepared: Vec::new(),
        };
        let declarations = known.declare(tree.names.outer_records(), &literals);
        let tree = Tree {
            records: known.records,
            ..tree
        };
        let module = Generator::default().generate(&tree, &mut literals, chunk_name, &options)?;
        Ok((Self(Some(Arc::new(declarations))), module))
    }
}

/// Checks a parsed layouts file, and gives its main function a statement that returns the records.
fn returning_records<'a>(
    main: &Function<'a>,
    records: &Records,
    literals: &Literals,
    arena: &'a Bump,
) -> Result<&'a Function<'a>, Box<Fault>> {
    let (mut results, mut names) = (Vec::new(), HashSet::new());
    for &Statement { kind, line } in main.body.statements {
        let StatementKind::Record(record) = kind else {
            return Err(Fault::on_line(
                "a layouts file holds only record declarations",
                line,
            ));
        };
        let name = records[record.id].name;
        if !names.insert(name) {
            let text = format!("record '{}' is declared twice", literals.name(name));
            return Err(Fault::on_line(text, record.line));
        }
        for (field, source) in records[record.id].declared_fields().zip(record.fields) {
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
        results.push(Expr {
            kind: ExprKind::Local(record.binding),
            line,
            at: Expr::NOWHERE,
        });
    }
    let last = Statement {
        kind: StatementKind::Return(arena.alloc_slice_copy(&results)),
        line: main.last_line,
    };
    let statements = arena.alloc_slice_copy(&[main.body.statements, &[last]].concat());
    let body = Block {
        statements,
        ..main.body
    };
    Ok(arena.alloc(Function { body, ..*main }))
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
