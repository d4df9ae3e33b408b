//! Writes a definitions file for the Lua language server (LuaLS) from what a VM holds.

use std::collections::HashSet;

use perilune_vm::library::*;
use perilune_vm::{Doc, Signature};

use crate::layout::is_name;
use crate::{Function, Record, Result, Scope, Table, Value};

/// What is not a function of Perilune's own types.
const TYPES: &str = include_str!("definitions/types.txt");
/// Lines of `names | parameters | results`. A name may be limited to one library by a prefix.
const FUNCTIONS: &str = include_str!("definitions/functions.txt");
/// How deep tables within globals are searched for the host's functions.
const MAX_DEPTH: usize = 8;

pub(crate) fn write(cx: &Scope<'_>) -> Result<String> {
    let mut writer = Writer {
        cx,
        lines: vec!["---@meta".into()],
        seen: HashSet::new(),
    };
    writer.own_libraries()?;
    for (_, record) in named(cx, cx.prescribed())? {
        if let Value::Table(table) = record {
            writer
                .lines
                .extend(table.as_record(cx).map(|record| record_class(cx, record)));
        }
    }
    for metatable in cx.host_metatables() {
        writer.host_type(metatable)?;
    }
    writer.seen.insert(Value::from(cx.globals()).address());
    writer.members("", cx.globals(), 0)?;
    writer.modules()?;
    Ok(writer.lines.join("\n") + "\n")
}

struct Writer<'a, 's> {
    cx: &'a Scope<'s>,
    lines: Vec<String>,
    seen: HashSet<Option<usize>>,
}

/// The entries whose keys are text, sorted.
fn named<'s>(cx: &Scope<'s>, table: Table<'s>) -> Result<Vec<(&'s str, Value<'s>)>> {
    let mut entries = Vec::new();
    for pair in table.pairs(cx) {
        if let (Value::Str(key), value) = pair? {
            entries.extend(key.to_str().ok().map(|key| (key, value)));
        }
    }
    entries.sort_by_key(|entry| entry.0);
    Ok(entries)
}

fn signature(value: Value<'_>) -> Option<Signature> {
    if let Value::Function(function) = value {
        Function::signature(function)
    } else {
        None
    }
}

fn doc(value: Value<'_>) -> Doc {
    value.as_function().map(Function::doc).unwrap_or_default()
}

/// Markdown, in which an `@` is escaped so that it starts no annotation.
fn comment(text: &str) -> String {
    let line = |line: &str| {
        format!("--- {}", line.replace('\r', " ").replace('@', "\\@"))
            .trim_end()
            .to_owned()
            + "\n"
    };
    text.lines().map(line).collect()
}

/// LuaLS takes `?` only at the end of a type.
fn tidy(annotation: &str) -> String {
    annotation.replace('?', "") + if annotation.contains('?') { "?" } else { "" }
}

/// `is_method` leaves out the first parameter.
fn function(path: &str, signature: &Signature, doc: &Doc, is_method: bool) -> String {
    let (mut text, mut names) = (format!("\n{}", comment(&doc.text)), Vec::new());
    let count = signature.parameters.len() - usize::from(is_method);
    let name_of = |index: usize| {
        let given = doc
            .parameters
            .get((index + doc.parameters.len()).wrapping_sub(count));
        given
            .filter(|name| is_name(name))
            .map_or(format!("arg{}", index + 1), String::clone)
    };
    for (index, parameter) in signature
        .parameters
        .iter()
        .skip(is_method.into())
        .enumerate()
    {
        let (name, annotation) = match parameter.strip_prefix("...") {
            Some(each) => ("...".into(), each),
            None => (name_of(index), parameter.as_str()),
        };
        text += &format!("---@param {name} {}\n", tidy(annotation));
        names.push(name);
    }
    for result in &signature.results {
        text += &match result.strip_prefix("...") {
            Some(each) => format!("---@return {} ...\n", tidy(each)),
            None => format!("---@return {}\n", tidy(result)),
        };
    }
    format!("{text}function {path}({}) end", names.join(", "))
}

fn record_class<'s>(cx: &Scope<'s>, record: Record<'s>) -> String {
    let name_of = |record: Record<'s>| String::from_utf8_lossy(&record.name(cx)).into_owned();
    let (name, parent) = (name_of(record), record.parent(cx));
    let mut text = format!(
        "\n---@class {name}{}\n",
        parent.map_or(String::new(), |parent| format!(": {}", name_of(parent)))
    );
    let inherited = parent.map_or(0, |parent| parent.fields(cx).len());
    for (field, spelling) in record
        .fields(cx)
        .iter()
        .zip(record.field_types(cx))
        .skip(inherited)
    {
        let spelling = String::from_utf8_lossy(&spelling);
        let annotation = match spelling.trim_end_matches('?') {
            "int" => "integer",
            "float" => "number",
            array if array.starts_with('[') => "array",
            other => other,
        };
        let mark = if spelling.ends_with('?') { "?" } else { "" };
        text += &format!(
            "---@field {} {annotation}{mark}\n",
            String::from_utf8_lossy(&field.name)
        );
    }
    format!("{text}---@overload fun(fields: table?): {name}\n{name} = {{}}")
}

/// The type of one of Perilune's own functions.
fn own_function(library: &str, name: &str) -> String {
    let qualified = format!("{library}.{name}");
    let find = |wanted: &str| {
        FUNCTIONS.lines().find_map(|line| {
            let (names, rest) = line.split_once(" | ")?;
            names
                .split(' ')
                .any(|name| name == wanted)
                .then(|| rest.split_once(" | "))?
        })
    };
    let Some((parameters, results)) = find(&qualified).or_else(|| find(name)) else {
        return "function".into();
    };
    let (column, space) = if library == "mat3" {
        ("vec3", "vec2")
    } else {
        ("vec4", "vec3")
    };
    let text = format!("fun({}): {results}", parameters.trim());
    text.replace("Self", library)
        .replace("Column", column)
        .replace("Space", space)
}

impl<'s> Writer<'_, 's> {
    fn loaded(&self) -> Result<Option<Table<'s>>> {
        self.cx.registry().field(self.cx, "_LOADED")
    }

    /// Those of the blocks in [`TYPES`] whose library is open, with its functions filled in.
    fn own_libraries(&mut self) -> Result<()> {
        let cx = self.cx;
        for block in TYPES.split("\n\n") {
            let Some((name, text)) = block.trim_end().split_once('\n') else {
                continue;
            };
            let Some((before, after)) = text.split_once("FUNCTIONS\n") else {
                if cx.global::<bool>(name)? {
                    self.lines.push(format!("\n{text}"));
                }
                continue;
            };
            let preloaded = cx
                .registry()
                .field::<Option<Table>>(cx, "_PRELOAD")?
                .map(|preload| preload.get(cx, name))
                .transpose()?;
            let library = match preloaded {
                Some(Value::Function(open)) => open.call(cx, name)?,
                _ => cx.globals().get(cx, name)?,
            };
            let Value::Table(library) = library else {
                continue;
            };
            let mut text = format!("\n{before}");
            for (member, value) in named(cx, library)?
                .into_iter()
                .filter(|entry| signature(entry.1).is_none())
            {
                let annotation = if let Value::Function(_) = value {
                    own_function(name, member)
                } else {
                    value.type_name().into()
                };
                text += &format!("---@field {member} {annotation}\n");
            }
            self.lines.push(text + after);
        }
        Ok(())
    }

    fn annotation(&self, value: Value<'s>) -> String {
        match (value, self.cx.metafield(value, "__name")) {
            (Value::Userdata(_) | Value::Opaque(_), Value::Str(name)) => {
                String::from_utf8_lossy(&name).into()
            }
            (Value::Int(_), _) => "integer".into(),
            _ => value.type_name().into(),
        }
    }

    fn host_type(&mut self, metatable: Table<'s>) -> Result<()> {
        let (name, members): (&str, Table) = (
            metatable.field(self.cx, "__name")?,
            metatable.field(self.cx, "__members")?,
        );
        let about = comment(metatable.field(self.cx, "__doc")?);
        let (mut class, mut methods) = (format!("\n{about}---@class {name}\n"), String::new());
        for (member, value) in named(self.cx, members)?
            .into_iter()
            .filter(|entry| is_name(entry.0))
        {
            match (value, signature(value)) {
                (Value::Function(getter), Some(signature)) if getter.is_getter() => {
                    class += &comment(&getter.doc().text);
                    class += &format!("---@field {member} {}\n", tidy(&signature.results.concat()));
                }
                (_, Some(signature)) => {
                    let is_method = signature
                        .parameters
                        .first()
                        .is_some_and(|first| first == name);
                    let path = format!("members{}{member}", if is_method { ':' } else { '.' });
                    methods +=
                        &format!("\n{}", function(&path, &signature, &doc(value), is_method));
                }
                _ => class += &format!("---@field {member} {}\n", self.annotation(value)),
            }
        }
        for (event, value) in named(self.cx, metatable)? {
            const BINARY: [&str; 13] = [
                "add", "sub", "mul", "div", "mod", "pow", "idiv", "band", "bor", "bxor", "shl",
                "shr", "concat",
            ];
            let (Some(event), Some(signature)) = (event.strip_prefix("__"), signature(value))
            else {
                continue;
            };
            let result = signature
                .results
                .first()
                .map_or("nil".into(), |result| tidy(result));
            match signature.parameters.get(1) {
                Some(other) if BINARY.contains(&event) => {
                    class += &format!("---@operator {event}({}): {result}\n", tidy(other))
                }
                _ if ["unm", "bnot", "len", "call"].contains(&event) => {
                    class += &format!("---@operator {event}: {result}\n")
                }
                _ => {}
            }
        }
        self.lines
            .push(format!("{class}local members = {{}}{methods}"));
        Ok(())
    }

    /// Writes the host's functions and objects in a table, and says whether it found any. A table
    /// below the globals that has some also gets its constants written.
    fn members(&mut self, prefix: &str, table: Table<'s>, depth: usize) -> Result<bool> {
        let (start, mut constants) = (self.lines.len(), Vec::new());
        for (name, value) in named(self.cx, table)?
            .into_iter()
            .filter(|entry| is_name(entry.0))
        {
            let path = format!("{prefix}{name}");
            let declaration = format!("\n---@type {}\n{path} = nil", self.annotation(value));
            match (value, signature(value)) {
                (_, Some(signature)) => {
                    self.lines
                        .push(function(&path, &signature, &doc(value), false))
                }
                (Value::Table(inner), _)
                    if path != "package"
                        && depth < MAX_DEPTH
                        && self.seen.insert(value.address()) =>
                {
                    // The language server, or an earlier part of the file, knows these already.
                    let is_known = depth == 0
                        && (inner.as_record(self.cx).is_some()
                            || TYPES.lines().any(|line| line == name)
                            || [
                                "coroutine",
                                "debug",
                                "io",
                                "math",
                                "os",
                                "string",
                                "table",
                                "utf8",
                            ]
                            .contains(&name));
                    let position = self.lines.len();
                    if self.members(
                        &format!("{path}."),
                        inner,
                        if is_known { MAX_DEPTH } else { depth + 1 },
                    )? && !is_known
                    {
                        self.lines.insert(position, format!("\n{path} = {{}}"));
                    }
                }
                (Value::Table(_) | Value::Function(_), _) => {}
                _ if !self.cx.metafield(value, "__members").is_nil() => {
                    self.lines.push(declaration)
                }
                _ => constants.push(declaration),
            }
        }
        let has_bindings = self.lines.len() > start;
        if has_bindings && (1..MAX_DEPTH).contains(&depth) {
            self.lines.append(&mut constants);
        }
        Ok(has_bindings)
    }

    /// A class for each of the host's modules. The server ignores any declaration of `require`.
    fn modules(&mut self) -> Result<()> {
        for (name, module) in self
            .loaded()?
            .map(|loaded| named(self.cx, loaded))
            .transpose()?
            .unwrap_or_default()
        {
            let position = self.lines.len();
            if let Value::Table(table) = module
                && name.split(['.', '-']).all(is_name)
                && name != "package"
                && self.cx.globals().get(self.cx, name)? != module
                && self.members("module.", table, 1)?
            {
                self.lines
                    .insert(position, format!("\n---@class {name}\nlocal module = {{}}"));
            }
        }
        Ok(())
    }
}
