//! `record Item from "items"`: reading a declaration in the source of another module.
//!
//! That module is parsed, once for each chunk, and never run.

use super::expression::resolve;
use super::{Input, Parsed, Rules, State, parse_at};
use crate::ast::{Call, Expr, ExprKind, Field, Function, Import, StatementKind, Step};
use crate::lexer::{Kind, Token};
use crate::limits::{MAX_NESTING, MAX_SOURCE};
use crate::literal::Literal;
use crate::records::RecordId;
use crate::resolve::{Binding, Names};
use hashbrown::HashMap;

/// The levels of nesting that entering a module counts as.
const LEVELS: u32 = 4;

/// The records of a module by name.
pub(super) type Exports = HashMap<Literal, RecordId>;

/// The rest of the statement, after `from`. The token `word` is the name of `binding`.
#[inline(never)]
pub(super) fn import<'a>(
    input: &mut Input<'_, '_, 'a>,
    word: usize,
    binding: Binding,
) -> Parsed<StatementKind<'a>> {
    let module = input.expect(Kind::String)?;
    let state = input.shared();
    let name = state.tokens[word];
    let id = state
        .imported(name.literal, module.literal)
        .or_else(|reason| {
            let (name, module) = (
                state.literals.name(name.literal),
                state.literals.name(module.literal),
            );
            let text = format!("cannot import record '{name}' from '{module}': {reason}");
            state.missing_record(text, word).map(|record| record.id)
        })?;
    let literal = state.literals.add_string(b"require");
    let require = resolve(input, Token { literal, ..module })?;
    let state = input.shared();
    let args = state.arena.alloc([Expr {
        kind: ExprKind::Literal(module.literal),
        line: module.line,
    }]);
    let loaded = state.link(
        require,
        Step::Call(Call { method: None, args }),
        module.line,
    );
    let value = state.field(loaded, name);
    state.resolver.activate_record(binding, id);
    Ok(StatementKind::Import(state.arena.alloc(Import {
        id,
        binding,
        value,
    })))
}

impl State<'_, '_> {
    fn imported(&mut self, name: Literal, module: Literal) -> Result<RecordId, String> {
        if self.awaited.contains_key(&name) {
            return Err("an earlier field names it, so the import must come before that".into());
        }
        if !self.known.modules.contains_key(&module) {
            self.known.modules.insert(module, None);
            let exports = self
                .read_module(module)
                .inspect_err(|_| _ = self.known.modules.remove(&module))?;
            self.known.modules.insert(module, Some(exports));
        }
        let exports = self.known.modules[&module].as_ref();
        let found = exports.ok_or("the imports form a cycle")?.get(&name);
        Ok(*found.ok_or("the module declares no such record")?)
    }

    fn read_module(&mut self, module: Literal) -> Result<Exports, String> {
        if self.depth + 2 * LEVELS > MAX_NESTING {
            return Err("too many nested imports".into());
        }
        let resolver = self.options.resolver.ok_or("no modules can be read here")?;
        let found = resolver(self.literals.string(module).unwrap_or_default())?;
        if found.source.len() > MAX_SOURCE {
            return Err("the module is too large".into());
        }
        let source = self.arena.alloc_slice_copy(&found.source);
        let nesting = (self.depth + LEVELS, self.stack_base);
        match parse_at(
            nesting,
            source,
            self.arena,
            self.literals,
            self.known,
            self.options,
        ) {
            Ok((main, names)) => Ok(exports(main, &names)),
            Err(fault) => Err(fault.into_error(source, &found.chunk_name).to_string()),
        }
    }
}

/// A module's records under their own names, and under the keys of a constructor that it returns.
fn exports(main: &Function, names: &Names) -> Exports {
    let mut exports: Exports = names.outer_records().collect();
    if let [
        Expr {
            kind: ExprKind::Table(table),
            ..
        },
        ..,
    ] = main.results()
    {
        for field in table.fields {
            if let Field::Keyed([key, value], _) = field
                && let (ExprKind::Literal(name), ExprKind::Local(binding)) = (key.kind, value.kind)
                && let Some(record) = names.variables[binding].record
                && record.binding == Some(binding)
            {
                exports.insert(name, record.id);
            }
        }
    }
    exports
}
