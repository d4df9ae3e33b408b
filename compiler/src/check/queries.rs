//! What an editor asks about a name: where it is declared and used, and what it is.

use super::analysis::{Analysis, RecordKey, Value};
use super::project::{FileId, Role};
use super::summary::{Form, FunctionId, Mention, Span, Symbol, Term, VariableId, Wanted};
use perilune_bytecode::{Type, TypeKind};

/// The most fields that a description of a record lists.
const MAX_FIELDS_SHOWN: usize = 40;

/// What several mentions have in common if they mean the same thing.
#[derive(Clone, Copy, PartialEq)]
enum Identity {
    Variable(FileId, VariableId),
    Member(Value, Symbol),
    Record(RecordKey),
    File(FileId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Variable,
    Parameter,
    Constant,
    Function,
    Method,
    Field,
    Record,
    Module,
    Type,
}

#[derive(Clone, Copy)]
pub struct Occurrence {
    pub file: FileId,
    pub span: Span,
    pub is_declaration: bool,
}

pub struct Description {
    pub span: Span,
    /// As a script would declare it.
    pub code: String,
    /// The comment at its declaration.
    pub docs: String,
}

pub struct Signature {
    pub name: String,
    pub parameters: Vec<String>,
    /// With its colon, or empty.
    pub results: String,
}

impl std::fmt::Display for Signature {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            out,
            "{}({}){}",
            self.name,
            self.parameters.join(", "),
            self.results
        )
    }
}

/// The comment lines just above the line of `at`, or else the comment that ends that line.
fn comment_at(source: &[u8], at: usize) -> String {
    let start = memchr::memrchr(b'\n', &source[..at]).map_or(0, |newline| newline + 1);
    let text_of = |line: &[u8]| {
        Some(
            String::from_utf8_lossy(line.trim_ascii().strip_prefix(b"--")?)
                .trim_start_matches('-')
                .trim()
                .to_owned(),
        )
    };
    let line = &source[start..crate::lexer::line_end(source, at)];
    if let Some(field) = line.trim_ascii_start().strip_prefix(b"---@field") {
        let text = String::from_utf8_lossy(field);
        return text.split_once(" # ").map_or("", |(_, docs)| docs).into();
    }
    let above = source[..start.saturating_sub(1)]
        .rsplit(|&byte| byte == b'\n')
        .map_while(text_of);
    let mut lines: Vec<_> = above.filter(|line| !line.starts_with('@')).collect();
    lines.reverse();
    if lines.is_empty() {
        lines.extend(
            memchr::memmem::find(line, b" -- ").and_then(|dashes| text_of(&line[dashes..])),
        );
    }
    lines.join("\n")
}

impl Analysis<'_> {
    /// The name at the byte `at`, or just before it.
    pub(super) fn mention_at(&self, file: FileId, at: usize) -> Option<Mention> {
        let mentions = &self.summary(file).mentions;
        let before = mentions.partition_point(|mention| mention.span.start as usize <= at);
        mentions[..before]
            .last()
            .copied()
            .filter(|mention| at <= mention.span.end as usize)
    }

    pub(super) fn name_of(&self, file: FileId, term: Term) -> Option<Symbol> {
        let summary = self.summary(file);
        match summary.terms[term] {
            Form::Variable(id) => Some(summary.variables[id].name),
            Form::Record(index) => Some(summary.records[index].name),
            Form::Named(name)
            | Form::Import(_, name)
            | Form::Field(_, name)
            | Form::Module(name) => Some(name),
            _ => None,
        }
    }

    fn identity(&mut self, file: FileId, term: Term) -> Option<Identity> {
        let summary = self.summary(file);
        // A record is one thing under its own name, in whatever file or table.
        let record = self
            .as_record(file, term)
            .filter(|&record| Some(self.record(record).name) == self.name_of(file, term));
        Some(match (summary.terms[term], record) {
            (Form::Module(name), _) => Identity::File(self.module_file(file, name)?),
            (Form::Variable(id), _) if !summary.variables[id].is_record => {
                Identity::Variable(file, id)
            }
            (_, Some(record)) => Identity::Record(record),
            (Form::Variable(id), _) => Identity::Variable(file, id),
            (Form::Field(object, name), _) => {
                let object = self.value(file, object);
                let (owners, members) = (self.owners(object), self.members(name));
                // An override is the same method as the one that it overrides.
                let eldest = owners
                    .iter()
                    .rev()
                    .find(|&&owner| self.has_own(owner, name, &members));
                Identity::Member(class_of(*eldest.or(owners.first())?), name)
            }
            _ => return None,
        })
    }

    /// Every mention of what is at the byte `at`.
    pub fn references(&mut self, file: FileId, at: usize) -> Vec<Occurrence> {
        let Some(Mention { term, .. }) = self.mention_at(file, at) else {
            return Vec::new();
        };
        let (name, Some(identity)) = (self.name_of(file, term), self.identity(file, term)) else {
            return Vec::new();
        };
        let mut found = Vec::new();
        for other in self.project.files.keys() {
            if matches!(identity, Identity::Variable(..)) && other != file {
                continue;
            }
            for &Mention {
                span,
                term,
                is_declaration,
                ..
            } in &self.summary(other).mentions
            {
                if self.name_of(other, term) == name && self.identity(other, term) == Some(identity)
                {
                    found.push(Occurrence {
                        file: other,
                        span,
                        is_declaration,
                    });
                }
            }
        }
        found
    }

    /// Where what is at the byte `at` is declared, or given a value.
    pub fn definitions(&mut self, file: FileId, at: usize) -> Vec<Occurrence> {
        let Some(Mention { term, .. }) = self.mention_at(file, at) else {
            return Vec::new();
        };
        let places = match (self.identity(file, term), self.summary(file).terms[term]) {
            (Some(Identity::Variable(file, id)), _) => {
                vec![(file, self.summary(file).variables[id].span)]
            }
            (Some(Identity::Record(record)), _) => vec![(record.0, self.record(record).span)],
            (Some(Identity::File(file)), _) => vec![(file, Span::default())],
            (Some(Identity::Member(..)), Form::Field(object, name)) => {
                let object = self.value(file, object);
                self.member_definitions(object, name)
            }
            _ => Vec::new(),
        };
        places
            .into_iter()
            .map(|(file, span)| Occurrence {
                file,
                span,
                is_declaration: true,
            })
            .collect()
    }

    pub(super) fn member_definitions(
        &mut self,
        object: Value,
        name: Symbol,
    ) -> Vec<(FileId, Span)> {
        let owner = self.owner_of(object, name).unwrap_or(Value::Unknown);
        if let Value::Record(record) = owner
            && let Some((owner, field)) = self.declared(record, name)
        {
            return vec![(owner.0, field.span)];
        }
        let members = self.members(name);
        let stores = members
            .by_owner
            .get(&owner)
            .filter(|_| owner != Value::Unknown)
            .into_iter()
            .flatten();
        stores
            .map(|(file, store)| (*file, store.site.span))
            .collect()
    }

    /// Whether renaming every reference leaves the program right: it is declared in a script, by a name.
    pub fn can_rename(&mut self, file: FileId, at: usize) -> bool {
        let places = self.definitions(file, at);
        let is_own = |place: &Occurrence| {
            self.project.files[place.file].role == Role::Script && place.span != Span::default()
        };
        !places.is_empty() && places.iter().all(is_own)
    }

    /// Whether renaming what is at the byte `at` might make it one with something else that is called `name`.
    pub fn would_clash(&mut self, file: FileId, at: usize, name: &str) -> bool {
        let (Some(name), Some(mention)) =
            (self.project.symbols.find(name), self.mention_at(file, at))
        else {
            return false;
        };
        if let Form::Field(object, _) = self.summary(file).terms[mention.term]
            && let object = self.value(file, object)
            && (self.owner_of(object, name).is_some() || self.is_built_in(object, name))
        {
            return true;
        }
        // Another variable or global of that name may hide it or be hidden, where both are written.
        let references = self.references(file, at);
        references
            .chunk_by(|one, other| one.file == other.file)
            .any(|group| {
                let summary = self.summary(group[0].file);
                let is_variable = |term| {
                    matches!(
                        summary.terms[term],
                        Form::Variable(_) | Form::Field(Term::GLOBALS, _)
                    )
                };
                let own = group.iter().filter(|it| {
                    self.mention_at(it.file, it.span.start as usize)
                        .is_some_and(|it| is_variable(it.term))
                });
                let Some(extent) = own
                    .map(|it| it.span..=it.span)
                    .reduce(|first, last| *first.start()..=*last.end())
                else {
                    return false;
                };
                let mut others = summary.mentions.iter().filter(|it| {
                    is_variable(it.term) && self.name_of(group[0].file, it.term) == Some(name)
                });
                others.any(|other| {
                    let declared = match summary.terms[other.term] {
                        Form::Variable(id) => summary.variables[id].span,
                        _ => Span::default(),
                    };
                    other.span >= *extent.start()
                        && declared <= *extent.end()
                        && (other.span <= *extent.end()
                            || self.function_around(group[0].file, *extent.start(), other.span))
                })
            })
    }

    /// Whether the innermost function around `inner` also has `later`.
    fn function_around(&self, file: FileId, inner: Span, later: Span) -> bool {
        let source = &self.project.files[file].source;
        let [first, second] = [inner, later].map(|span| {
            1 + memchr::memchr_iter(b'\n', &source[..span.start as usize]).count() as u32
        });
        let functions = self.summary(file).functions.values().rev();
        functions
            .map(|function| &function.lines)
            .find(|lines| lines.contains(&first))
            .is_none_or(|lines| lines.contains(&second))
    }

    pub fn describe_at(&mut self, file: FileId, at: usize) -> Option<Description> {
        let Mention { span, term, .. } = self.mention_at(file, at)?;
        let (summary, name, value) = (
            self.summary(file),
            self.text(self.name_of(file, term)?),
            self.value(file, term),
        );
        let code = match (value, summary.terms[term]) {
            (_, Form::Module(_)) => format!("require \"{name}\""),
            (Value::Function(home, id), _) => {
                format!("function {}", self.signature(name, home, id))
            }
            (Value::Record(record), _) => self.declaration(record),
            (_, Form::Variable(id)) => {
                let variable = &summary.variables[id];
                let written = variable
                    .wanted
                    .map(|wanted| self.spell_wanted(file, wanted));
                format!(
                    "{}{name}: {}",
                    if variable.is_parameter { "" } else { "local " },
                    written.unwrap_or_else(|| self.type_of(value))
                )
            }
            (_, Form::Field(object, field))
                if let Value::Instance(record) = self.value(file, object)
                    && let Some((owner, field)) = self.declared(record, field) =>
            {
                format!(
                    "{}.{name}: {}",
                    self.text(self.record(owner).name),
                    self.spell_wanted(owner.0, field.wanted)
                )
            }
            _ => format!("{name}: {}", self.type_of(value)),
        };
        let place = self
            .definitions(file, at)
            .first()
            .copied()
            .filter(|place| place.span != Span::default());
        let docs = place.map(|place| {
            comment_at(
                &self.project.files[place.file].source,
                place.span.start as usize,
            )
        });
        Some(Description {
            span,
            code,
            docs: docs.unwrap_or_default(),
        })
    }

    /// The function that is named at the byte `at`.
    pub fn signature_at(&mut self, file: FileId, at: usize) -> Option<Signature> {
        let term = self.mention_at(file, at)?.term;
        match self.value(file, term) {
            Value::Function(home, id) => {
                Some(self.signature(self.text(self.name_of(file, term)?), home, id))
            }
            _ => None,
        }
    }

    pub(super) fn signature(&mut self, name: &str, file: FileId, id: FunctionId) -> Signature {
        let function = &self.summary(file).functions[id];
        let parameters = function
            .parameters
            .iter()
            .map(|&(name, wanted)| match wanted.ty {
                Type::ANY => self.text(name).into(),
                _ => format!("{}: {}", self.text(name), self.spell_wanted(file, wanted)),
            });
        let parameters = parameters
            .chain(function.is_vararg.then(|| "...".into()))
            .collect();
        let results: Vec<_> = function
            .results
            .iter()
            .map(|&wanted| self.spell_wanted(file, wanted))
            .collect();
        let results = if results.is_empty() {
            String::new()
        } else {
            format!(": {}", results.join(", "))
        };
        Signature {
            name: name.into(),
            parameters,
            results,
        }
    }

    pub(super) fn spell_wanted(
        &mut self,
        file: FileId,
        Wanted {
            ty,
            record,
            is_marked,
            ..
        }: Wanted,
    ) -> String {
        let name = self
            .name_of(file, record)
            .map_or(ty.kind.name(), |name| self.text(name));
        let text = Type {
            is_optional: false,
            ..ty
        }
        .spell(name.as_bytes());
        format!(
            "{}{}",
            String::from_utf8_lossy(&text),
            if is_marked && ty != Type::ANY {
                "?"
            } else {
                ""
            }
        )
    }

    pub(super) fn type_of(&self, value: Value) -> String {
        match value {
            Value::Global(name) if self.project.libraries.contains_key(&name) => "table".into(),
            Value::Unknown | Value::Global(_) => TypeKind::Any.name().into(),
            Value::Kind(kind) => kind.name().into(),
            Value::Record(_) => "record".into(),
            _ => self.describe(value),
        }
    }

    fn declaration(&mut self, key: RecordKey) -> String {
        let record = self.record(key);
        let parent = self
            .name_of(key.0, record.parent)
            .map(|parent| format!(" : {}", self.text(parent)));
        let mark = if record.is_sealed { " <sealed>" } else { "" };
        let mut text = format!(
            "record {}{}{mark} {{",
            self.text(record.name),
            parent.unwrap_or_default()
        );
        for field in record.fields.iter().take(MAX_FIELDS_SHOWN) {
            text += &format!(
                "\n  {}: {},",
                self.text(field.name),
                self.spell_wanted(key.0, field.wanted)
            );
        }
        text + match record.fields.len() {
            0 => "}",
            1..=MAX_FIELDS_SHOWN => "\n}",
            _ => "\n  ...\n}",
        }
    }

    pub(super) fn sort_of(&mut self, file: FileId, term: Term) -> Sort {
        let (summary, value) = (self.summary(file), self.value(file, term));
        match summary.terms[term] {
            Form::Module(_) => Sort::Module,
            Form::Record(_) | Form::Named(_) | Form::Import(..) => Sort::Record,
            Form::Variable(id) if summary.variables[id].is_parameter => Sort::Parameter,
            Form::Variable(id) if summary.variables[id].is_constant => {
                self.sort_of_value(value, Sort::Constant)
            }
            Form::Variable(_) | Form::Field(Term::GLOBALS, _) => {
                self.sort_of_value(value, Sort::Variable)
            }
            _ => self.sort_of_value(value, Sort::Field),
        }
    }

    pub(super) fn sort_of_value(&self, value: Value, otherwise: Sort) -> Sort {
        match value {
            Value::Function(file, id) => {
                match self.summary(file).functions[id].parameters.first() {
                    Some(&(first, _)) if self.text(first) == "self" => Sort::Method,
                    _ => Sort::Function,
                }
            }
            Value::Record(_) => Sort::Record,
            Value::Global(name) if self.project.libraries.contains_key(&name) => Sort::Module,
            _ => otherwise,
        }
    }
}

/// An instance and its class count as one owner.
fn class_of(owner: Value) -> Value {
    match owner {
        Value::Instance(record) => Value::Record(record),
        Value::Object(file, id) => Value::Table(file, id),
        other => other,
    }
}
