//! The warnings about names: those that nothing defines, and globals that should be local.

use super::analysis::{Analysis, RecordKey, Value};
use super::project::{FileId, Module, Role};
use super::summary::{Access, Form, Site, Span, Symbol, Term, VariableId};
use super::types::{is_number, lanes, swizzle};
use super::{Code, Diagnostic};
use crate::spelling::nearest;
use perilune_bytecode::TypeKind;

/// How many of the innermost variables a misspelt global is compared with.
const MAX_LOCALS: usize = 300;

/// Names that other versions have in their libraries, and that are like names of this one.
const OLD_MEMBERS: [&str; 9] = [
    "atan2", "cosh", "frexp", "gfind", "ldexp", "loaders", "mod", "sinh", "tanh",
];

/// The globals of other versions of Lua, and what takes their place.
const OLD_GLOBALS: [(&str, &str); 9] = [
    ("bit", "the bitwise operators"),
    ("bit32", "the bitwise operators"),
    ("gcinfo", "collectgarbage(\"count\")"),
    ("getfenv", "_ENV"),
    ("setfenv", "_ENV"),
    ("loadstring", "load"),
    ("module", "a table that the file returns"),
    ("newproxy", "a table with a metatable"),
    ("unpack", "table.unpack"),
];

pub fn replacement(global: &str) -> Option<&'static str> {
    OLD_GLOBALS
        .iter()
        .find(|old| old.0 == global)
        .map(|old| old.1)
}

fn unknown_field(message: String, span: Span, near: Option<&str>) -> Diagnostic {
    Diagnostic::new(Code::UnknownField, message, span.range()).suggest(near)
}

impl Analysis<'_> {
    pub(super) fn test_exists(
        &mut self,
        file: FileId,
        term: Term,
        span: Span,
        access: Access,
        scope: Option<VariableId>,
    ) -> Option<Diagnostic> {
        let summary = self.summary(file);
        let Form::Field(holder, name) = summary.terms[term] else {
            return None;
        };
        let (object, site, text) = (
            self.value(file, holder),
            Site { name, span },
            self.text(name),
        );
        let is_tested = summary.tested.contains(&term);
        let is_scalar = object
            .kind()
            .is_some_and(|kind| is_number(kind) || kind == TypeKind::Boolean);
        if is_scalar || object == Value::Nil && !summary.tested.contains(&holder) {
            let message = format!("attempt to index a {} value", self.describe(object));
            return Some(Diagnostic::new(Code::TypeError, message, span.range()));
        }
        match object {
            Value::Instance(record) => {
                return self.unknown_in_record(record, site, access, is_tested);
            }
            _ if access == Access::Write || object == Value::Unknown => return None,
            Value::Record(record) => {
                return self.unknown_in_record(record, site, access, is_tested);
            }
            _ if self.is_built_in(object, name) || self.owner_of(object, name).is_some() => {
                return None;
            }
            // `_G.name` is the way to ask for a global that may be missing.
            Value::Globals(_) if holder == Term::GLOBALS => {
                return self.unknown_global(file, site, is_tested, scope);
            }
            _ if self.members(name).is_untyped => return None,
            Value::Table(home, id) if self.summary(home).tables[id] && !is_tested => {
                return self.unknown_in_table(file, holder, site, access);
            }
            _ => {}
        }
        let library = self.text(self.library_of(object)?);
        let kind = object.kind();
        if kind.is_some_and(|kind| {
            lanes(kind).is_some_and(|lanes| lanes.contains(&text)) || swizzle(kind, text).is_some()
        }) {
            return None;
        }
        let near = self.nearest_member(object, text);
        let message = match kind {
            Some(_) => format!("{library} values have no field or method '{text}'"),
            // Hosts and other versions of Lua add to the libraries.
            None if near.is_none() || OLD_MEMBERS.contains(&text) => return None,
            None => format!("library '{library}' has no field '{text}'"),
        };
        Some(unknown_field(message, span, near))
    }

    fn unknown_global(
        &mut self,
        file: FileId,
        Site { name, span }: Site,
        is_tested: bool,
        scope: Option<VariableId>,
    ) -> Option<Diagnostic> {
        let (summary, text) = (self.summary(file), self.text(name));
        let instead = replacement(text);
        let variables = std::iter::successors(scope, |&id| summary.variables[id].outer);
        let near_global = self.nearest_member(self.globals(file), text);
        let locals = variables
            .take(MAX_LOCALS)
            .map(|id| self.text(summary.variables[id].name));
        let near = nearest(text, locals.chain(near_global)).filter(|_| instead.is_none());
        // `DEBUG` is a switch, and no slip for `debug`.
        let is_slip = near.is_some_and(|near| near.to_ascii_uppercase() != text);
        if !is_slip && (is_tested || instead.is_some() && summary.is_portable) {
            return None;
        }
        let hint = match instead {
            Some(instead) => Some(format!("Lua 5.4 has no '{text}'; use {instead}")),
            None => summary
                .local_names
                .contains(&name)
                .then(|| format!("the file's local '{text}' is not in scope here")),
        };
        let message = format!("global '{text}' is read but defined nowhere");
        Some(
            Diagnostic {
                hint,
                ..Diagnostic::new(Code::UndefinedGlobal, message, span.range())
            }
            .suggest(near),
        )
    }

    /// Whether the engine may add to the record, or some ancestor of it is unknown.
    pub(super) fn is_extensible(&mut self, record: RecordKey) -> bool {
        let (lineage, is_known) = self.lineage(record);
        !is_known
            || lineage
                .into_iter()
                .any(|it| self.record(it).is_open || self.project.files[it.0].role == Role::Layouts)
    }

    fn is_sealed(&mut self, record: RecordKey) -> bool {
        self.lineage(record)
            .0
            .into_iter()
            .any(|it| self.record(it).is_sealed)
    }

    fn sealed_warning(&mut self, record: RecordKey, Site { name, span }: Site) -> Diagnostic {
        let (owner, text) = (self.text(self.record(record).name), self.text(name));
        let near = self.nearest_member(Value::Instance(record), text);
        unknown_field(
            format!("record '{owner}' is sealed, and has no field '{text}'"),
            span,
            near,
        )
    }

    fn unknown_in_record(
        &mut self,
        record: RecordKey,
        site: Site,
        access: Access,
        is_tested: bool,
    ) -> Option<Diagnostic> {
        let (name, text, object) = (site.name, self.text(site.name), Value::Instance(record));
        // A record has metamethods that no script gave it.
        if self.declared(record, name).is_some()
            || text.starts_with("__")
            || !self.lineage(record).1
        {
            return None;
        }
        let members = self.members(name);
        if members.inherited_from.contains(&record) {
            return None;
        } else if access == Access::Write && self.is_sealed(record) {
            return Some(self.sealed_warning(record, site));
        } else if members.is_untyped || self.owner_of(object, name).is_some() {
            return None;
        }
        let near = self.nearest_member(object, text);
        // An instance may have further fields, so an unlike name is wrong only if nothing sets it.
        let is_set = match access {
            Access::Method => {
                members
                    .by_owner
                    .keys()
                    .any(|owner| matches!(owner, Value::Instance(_) | Value::Table(..)))
                    || self.is_text(name)
            }
            _ => self.is_key(name),
        };
        let is_class = self.record(record).is_class;
        if near.is_none() && (is_set || is_class && is_tested || self.is_extensible(record)) {
            return None;
        }
        let noun = if access == Access::Method {
            "method"
        } else {
            "field"
        };
        let (sort, owner) = (
            if is_class { "class" } else { "record" },
            self.text(self.record(record).name),
        );
        Some(unknown_field(
            format!("{sort} '{owner}' has no {noun} '{text}'"),
            site.span,
            near,
        ))
    }

    /// A key in `Record { key = value }` that is no field.
    pub(super) fn unknown_initial(&mut self, record: RecordKey, site: Site) -> Option<Diagnostic> {
        let (object, text) = (Value::Instance(record), self.text(site.name));
        if !self.lineage(record).1 {
            return None;
        } else if self.is_sealed(record) {
            return Some(self.sealed_warning(record, site));
        } else if self.owner_of(object, site.name).is_some() || self.members(site.name).is_untyped {
            return None;
        }
        // An extra field is of use only if something reads it.
        let near = self.nearest_member(object, text);
        if near.is_none() && (self.is_read(site.name) || self.is_extensible(record)) {
            return None;
        }
        let fields = self
            .lineage(record)
            .0
            .into_iter()
            .flat_map(|owner| &self.record(owner).fields);
        let mut names = fields.map(|field| self.text(field.name));
        let near = near.or_else(|| {
            names.find(|name| name.len() >= 3 && (text.starts_with(name) || name.starts_with(text)))
        });
        let message = format!(
            "record '{}' has no field '{text}'",
            self.text(self.record(record).name)
        );
        Some(unknown_field(message, site.span, near))
    }

    /// A name that is read from a table that is made once, such as a module's.
    fn unknown_in_table(
        &mut self,
        file: FileId,
        holder: Term,
        site: Site,
        access: Access,
    ) -> Option<Diagnostic> {
        let (summary, object, text) = (
            self.summary(file),
            self.value(file, holder),
            self.text(site.name),
        );
        let (is_called, near) = (access != Access::Read, self.nearest_member(object, text));
        let is_wrong = match self.is_open(object) {
            true => is_called && near.is_some() && !self.is_key(site.name),
            false => is_called || near.is_some(),
        };
        let first_value = match summary.terms[holder] {
            Form::Variable(id) => summary.variables[id].values.first().copied(),
            _ => None,
        };
        let owner = match (
            summary.terms[first_value.unwrap_or(holder)],
            summary.terms[holder],
        ) {
            (Form::Module(name), _) => format!("module '{}'", self.text(name)),
            (_, Form::Variable(id)) => format!("table '{}'", self.text(summary.variables[id].name)),
            (_, Form::Field(_, name)) => format!("table '{}'", self.text(name)),
            _ => "the table".into(),
        };
        let noun = if is_called { "function" } else { "field" };
        is_wrong.then(|| unknown_field(format!("{owner} has no {noun} '{text}'"), site.span, near))
    }

    pub(super) fn test_module(
        &mut self,
        file: FileId,
        Site { name, span }: Site,
        is_conditional: bool,
    ) -> Option<Diagnostic> {
        let Some(Module::Missing(near)) = self.project.files[file].modules.get(&name) else {
            return None;
        };
        let is_engines = self.described.contains_key(&name) || self.classes.contains_key(&name);
        // Modules that extend a standard library are named after it, as `mathx` is.
        let extends_library = |near: &str| {
            self.text(name).starts_with(near)
                && self
                    .project
                    .libraries
                    .keys()
                    .any(|&library| self.text(library) == near)
        };
        let may_be_absent = is_conditional || self.redirects_require;
        if is_engines || may_be_absent && near.as_deref().is_none_or(extends_library) {
            return None;
        }
        let mut warning = Diagnostic::new(
            Code::UnknownModule,
            format!("module '{}' not found", self.text(name)),
            span.range(),
        );
        warning.hint = near.is_none().then(|| {
            "name its folder with -I, or if the engine has it, name it with --modules".into()
        });
        let mut warning = warning.suggest(near.as_deref());
        // The span is a string with its quotes.
        warning.suggestion = near.as_ref().map(|near| format!("\"{near}\""));
        Some(warning)
    }

    pub(super) fn test_export(
        &mut self,
        file: FileId,
        term: Term,
        span: Span,
    ) -> Option<Diagnostic> {
        let Form::Import(module, key) = self.summary(file).terms[term] else {
            return None;
        };
        let found = self
            .module_file(file, module)
            .filter(|&found| !self.project.has_errors(found))?;
        let is_missing = match self.returned(found, self.summary(found).main?) {
            Value::Nil => true,
            table @ Value::Table(..) => self.owner_of(table, key).is_none() && !self.is_open(table),
            Value::Record(record) => self.owner_of(Value::Record(record), key).is_none(),
            _ => false,
        };
        let (module, name) = (self.text(module), self.text(key));
        let message = format!("module '{module}' declares record '{name}', but does not return it");
        // All that import it would tell of the same slip.
        (is_missing && self.told_exports.insert((found, key))).then(|| Diagnostic {
            hint: Some(format!(
                "have the module return a table with '{name} = {name}'"
            )),
            ..Diagnostic::new(Code::UnknownField, message, span.range())
        })
    }

    pub(super) fn test_shared(&mut self, Site { name, span }: Site) -> Option<Diagnostic> {
        let summaries = self.project.files.values().map(|file| &file.summary);
        let shared = self.shared_globals.get_or_insert_with(|| {
            summaries
                .flat_map(|it| &it.shared_globals)
                .copied()
                .collect()
        });
        if shared.contains(&name)
            || self.is_built_in(Value::Globals(None), name)
            || self.is_text(name)
        {
            return None;
        }
        let message = format!(
            "global '{}' is used only inside this function; is 'local' missing?",
            self.text(name)
        );
        Some(Diagnostic::new(Code::MissingLocal, message, span.range()))
    }

    /// Whether some file reads a field of this name, or has it as a string.
    fn is_read(&mut self, name: Symbol) -> bool {
        let summaries = self.project.files.values().map(|file| &file.summary);
        let names = self
            .read_names
            .get_or_insert_with(|| summaries.flat_map(|it| &it.read_names).copied().collect());
        names.contains(&name) || self.is_text(name)
    }
}
