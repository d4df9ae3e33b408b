//! What an editor asks about a whole file.

use super::analysis::{Analysis, Value};
use super::project::FileId;
use super::queries::Sort;
use super::summary::{Form, Span, Term};

/// A name, as the editor colours it.
pub struct Name {
    pub span: Span,
    pub sort: Sort,
    pub is_declaration: bool,
}

/// An entry in the outline of a file.
pub struct Entry<'p> {
    pub name: &'p str,
    pub span: Span,
    pub sort: Sort,
    /// The record or table that it is in.
    pub container: Option<&'p str>,
}

impl<'p> Analysis<'p> {
    pub fn names(&mut self, file: FileId) -> Vec<Name> {
        let source = &self.project.files[file].source;
        let mentions = self.summary(file).mentions.iter();
        let written =
            mentions.filter(|mention| !b"\"'[".contains(&source[mention.span.start as usize]));
        written
            .map(|it| Name {
                span: it.span,
                sort: self.sort_of(file, it.term),
                is_declaration: it.is_declaration,
            })
            .collect()
    }

    /// Its records with their fields, its functions, and the globals that it sets.
    pub fn outline(&mut self, file: FileId) -> Vec<Entry<'p>> {
        let (summary, mut entries) = (self.summary(file), Vec::new());
        for record in summary
            .records
            .values()
            .filter(|record| record.span != Span::default())
        {
            let name = self.text(record.name);
            entries.push(Entry {
                name,
                span: record.span,
                sort: Sort::Record,
                container: None,
            });
            let fields = record.fields.iter();
            entries.extend(fields.map(|it| Entry {
                name: self.text(it.name),
                span: it.span,
                sort: Sort::Field,
                container: Some(name),
            }));
        }
        let function = |term: Term| match summary.terms[term] {
            Form::Function(id) => Some(Value::Function(file, id)),
            _ => None,
        };
        for variable in summary.variables.values() {
            if variable
                .values
                .first()
                .is_some_and(|&first| function(first).is_some())
            {
                entries.push(Entry {
                    name: self.text(variable.name),
                    span: variable.span,
                    sort: Sort::Function,
                    container: None,
                });
            }
        }
        for store in summary
            .stores
            .iter()
            .filter(|store| store.object == Term::GLOBALS || function(store.value).is_some())
        {
            entries.push(Entry {
                name: self.text(store.site.name),
                span: store.site.span,
                sort: self.sort_of_value(
                    function(store.value).unwrap_or(Value::Unknown),
                    Sort::Variable,
                ),
                container: self.name_of(file, store.object).map(|name| self.text(name)),
            });
        }
        entries.retain(|entry| entry.span.start < entry.span.end);
        entries.sort_by_key(|entry| entry.span);
        entries
    }

    /// Where a declared field is reached by its name, because the compiler can't prove its slot.
    pub fn lookups(&mut self, file: FileId) -> Vec<Span> {
        let summary = self.summary(file);
        let fields = summary
            .lookups
            .iter()
            .filter(|&&(_, term)| match summary.terms[term] {
                Form::Field(object, name)
                    if let Value::Instance(record) = self.value(file, object) =>
                {
                    self.declared(record, name)
                        .is_some_and(|(owner, _)| !self.record(owner).is_class)
                }
                _ => false,
            });
        fields.map(|&(span, _)| span).collect()
    }
}
