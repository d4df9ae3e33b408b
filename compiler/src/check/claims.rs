//! The warnings of a file: testing its claims, and those about types in particular.

use super::analysis::{Analysis, Value};
use super::project::{FileId, Module};
use super::summary::{Call, Claim, Form, Given, Site, Span, Store, Term, Wanted};
use super::types::{self, Target, is_number, is_plain, lanes};
use super::{Code, Diagnostic};
use crate::lexer;
use perilune_bytecode::{BinaryOp, TypeKind, UnaryOp};

/// The comment that silences the warnings of its line.
const IGNORE: &[u8] = b"-- check: ignore";

fn type_error(message: String, span: Span) -> Diagnostic {
    Diagnostic::new(Code::TypeError, message, span.range())
}

fn event_of(op: BinaryOp) -> &'static str {
    [
        "__add", "__sub", "__mul", "__mod", "__pow", "__div", "__idiv", "__band", "__bor",
        "__bxor", "__shl", "__shr",
    ][op as usize]
}

impl Analysis<'_> {
    /// All that is wrong with a file, in order of position. An error that it only has from a module is
    /// left to that module, if `is_reported` holds for it.
    pub fn diagnostics(
        &mut self,
        file: FileId,
        is_reported: impl Fn(FileId) -> bool,
    ) -> Vec<Diagnostic> {
        let entry = &self.project.files[file];
        let (source, summary) = (&entry.source[..], &entry.summary);
        let mut all = summary.certain.clone();
        let is_told = |module: &Module| matches!(*module, Module::File(other) if other != file && is_reported(other) && self.project.has_errors(other));
        if !summary.repeated.is_empty() && !entry.modules.values().any(is_told) {
            all.extend_from_slice(&summary.repeated);
        }
        if !summary.is_broken {
            summary
                .claims
                .iter()
                .for_each(|&claim| self.test(file, claim, &mut all));
        }
        all.sort_by_key(|diagnostic| (diagnostic.span.start, diagnostic.code));
        all.dedup();
        let mut marks = memchr::memmem::find_iter(source, IGNORE).peekable();
        all.retain(|diagnostic| {
            let start = diagnostic.span.start;
            while marks.next_if(|&mark| mark < start).is_some() {}
            let is_on_its_line = |&mark| lexer::line_end(&source[..mark], start) == mark;
            diagnostic.code == Code::Syntax || !marks.peek().is_some_and(is_on_its_line)
        });
        all
    }

    fn test(&mut self, file: FileId, claim: Claim, found: &mut Vec<Diagnostic>) {
        found.extend(match claim {
            Claim::Exists(term, span, access, scope) => {
                self.test_exists(file, term, span, access, scope)
            }
            Claim::Present(term, span) => self.test_present(file, term, span),
            Claim::Store(store) => self.test_store(file, store),
            Claim::Initial(store) => self.test_initial(file, store),
            Claim::Variable(id, value, span) => {
                let variable = &self.summary(file).variables[id];
                let why = self.refusal(file, variable.wanted.unwrap_or(Wanted::ANY), file, value);
                why.map(|why| {
                    type_error(
                        format!("bad value for '{}' {why}", self.text(variable.name)),
                        span,
                    )
                })
            }
            Claim::Result(wanted, index, given) => {
                match self.refusal(file, wanted, file, given.value) {
                    Some(why) => Some(type_error(
                        format!("bad value for result #{} {why}", index + 1),
                        given.span,
                    )),
                    None => self.test_passed(wanted, file, given),
                }
            }
            Claim::Flag(site, value) => self.test_flag(file, site, value),
            Claim::Element(list, value, span) => self.test_element(file, list, value, span),
            Claim::Call(call) => self.test_call(file, call),
            Claim::Operator(term, span) => self
                .test_operator(file, term)
                .map(|text| type_error(text, span)),
            Claim::Ordered(left, right, span) => self
                .test_order(file, [left, right])
                .map(|text| type_error(text, span)),
            Claim::Module {
                site,
                is_conditional,
            } => self.test_module(file, site, is_conditional),
            Claim::Exported(term, span) => self.test_export(file, term, span),
            Claim::Shared(site) => self.test_shared(site),
        });
    }

    /// The value of a term, or unknown if that is a nil which the file tests for.
    fn operand(&mut self, file: FileId, term: Term) -> Value {
        match self.value(file, term) {
            Value::Nil if term != Term::NIL && self.summary(file).tested.contains(&term) => {
                Value::Unknown
            }
            value => value,
        }
    }

    /// Why a type that is written in the file `home` refuses a term.
    fn refusal(
        &mut self,
        home: FileId,
        wanted: Wanted,
        file: FileId,
        term: Term,
    ) -> Option<String> {
        let (target, value) = (self.target(home, wanted), self.operand(file, term));
        self.mismatch(target, value)
    }

    fn test_present(&mut self, file: FileId, presence: Term, span: Span) -> Option<Diagnostic> {
        let record = self.optional_record(file, presence)?;
        let name = self.text(self.record(record).name);
        let written = String::from_utf8_lossy(&self.project.files[file].source[span.range()]);
        let message = format!("the optional {name} of '{written}' is used without a test for nil");
        Some(Diagnostic {
            hint: Some(
                "test it with 'if', or pass it through 'assert' if it cannot be nil here".into(),
            ),
            ..Diagnostic::new(Code::MaybeNil, message, span.range())
        })
    }

    fn test_passed(&mut self, wanted: Wanted, file: FileId, given: Given) -> Option<Diagnostic> {
        (wanted.ty.kind == TypeKind::Record && !wanted.ty.is_optional)
            .then(|| self.test_present(file, given.presence, given.span))?
    }

    fn test_store(
        &mut self,
        file: FileId,
        Store {
            object,
            site,
            value,
        }: Store,
    ) -> Option<Diagnostic> {
        match self.value(file, object) {
            Value::Instance(record) => {
                let (owner, field) = self.declared(record, site.name)?;
                let why = self.refusal(owner.0, field.wanted, file, value)?;
                let (record, name) = (self.text(self.record(record).name), self.text(site.name));
                Some(type_error(
                    format!("bad value for field '{record}.{name}' {why}"),
                    site.span,
                ))
            }
            Value::Kind(kind) => {
                let name = self.text(site.name);
                let mut message = format!("{} values cannot be changed", kind.name());
                if lanes(kind)?.contains(&name) && kind != TypeKind::Quat {
                    message += &format!("; 'with_{name}' makes a new one");
                }
                Some(type_error(message, site.span))
            }
            _ => None,
        }
    }

    /// The first value of a field. Nil leaves it out, and a sequence converts to an array.
    fn test_initial(
        &mut self,
        file: FileId,
        Store {
            object,
            site,
            value,
        }: Store,
    ) -> Option<Diagnostic> {
        let (record, given) = (self.as_record(file, object)?, self.value(file, value));
        let Some((owner, field)) = self.declared(record, site.name) else {
            return self.unknown_initial(record, site);
        };
        if given == Value::Nil
            || field.wanted.ty.is_array() && given.kind() == Some(TypeKind::Table)
        {
            return None;
        }
        let why = self.refusal(owner.0, field.wanted, file, value)?;
        let (record, name) = (self.text(self.record(record).name), self.text(site.name));
        Some(type_error(
            format!("bad value for field '{record}.{name}' {why}"),
            site.span,
        ))
    }

    fn test_flag(&mut self, file: FileId, site: Site, value: Term) -> Option<Diagnostic> {
        let is_refused = match self.value(file, value) {
            Value::Number(bits) => ![0.0, 1.0].contains(&f64::from_bits(bits)),
            value => value
                .kind()
                .is_some_and(|kind| kind != TypeKind::Boolean && !is_number(kind)),
        };
        let message = || {
            format!(
                "bad value for flag '{}' (true, false, 0, 1 or nil expected)",
                self.text(site.name)
            )
        };
        is_refused.then(|| type_error(message(), site.span))
    }

    fn test_element(
        &mut self,
        file: FileId,
        list: Term,
        value: Term,
        span: Span,
    ) -> Option<Diagnostic> {
        let Value::Array(ty, record) = self.value(file, list) else {
            return None;
        };
        let value = self.operand(file, value);
        let why = self.mismatch(
            Target {
                ty,
                record,
                is_loose: false,
            },
            value,
        )?;
        Some(type_error(
            format!("bad value for an array element {why}"),
            span,
        ))
    }

    /// Only the first argument at fault is reported, since one that is left out or swapped shifts the others.
    fn test_call(&mut self, file: FileId, call: Call) -> Option<Diagnostic> {
        let (summary, name) = (self.summary(file), self.text(call.site.name));
        let arguments = &summary.arguments[call.arguments.0 as usize..call.arguments.1 as usize];
        let object = match summary.terms[call.callee] {
            Form::Field(object, _) => self.value(file, object),
            _ => Value::Unknown,
        };
        if let (Value::Array(..), "push", [list, values @ ..], true) =
            (object, name, arguments, call.is_method)
        {
            return values
                .iter()
                .find_map(|given| self.test_element(file, list.value, given.value, given.span));
        }
        let (home, function) = match self.operand(file, call.callee) {
            // The definitions list only the usual way to call each of the VM's own functions.
            Value::Function(..) if self.is_built_in(object, call.site.name) => return None,
            Value::Function(home, id) => (home, &self.summary(home).functions[id]),
            value
                if value == Value::Nil
                    || value
                        .kind()
                        .is_some_and(|kind| is_plain(kind) && kind != TypeKind::Function) =>
            {
                return Some(type_error(
                    format!("attempt to call '{name}', a {} value", self.describe(value)),
                    call.site.span,
                ));
            }
            _ => return None,
        };
        let parameters = function
            .parameters
            .iter()
            .enumerate()
            .filter(|_| !function.is_overloaded);
        let missing = Given {
            value: Term::NIL,
            presence: Term::UNKNOWN,
            span: call.site.span,
        };
        parameters
            .into_iter()
            .find_map(|(index, &(parameter, wanted))| {
                let given = *arguments
                    .get(index)
                    .or(Some(&missing).filter(|_| !call.is_open))?;
                let Some(why) = self.refusal(home, wanted, file, given.value) else {
                    return self.test_passed(wanted, file, given);
                };
                let takes_self = function
                    .parameters
                    .first()
                    .is_some_and(|first| self.text(first.0) == "self");
                let hint = match (call.is_method, takes_self) {
                    (false, true) if arguments.len() < function.parameters.len() => {
                        Some("a method is called with ':'")
                    }
                    (true, false) if index == 0 => Some(
                        "':' passes the object as the first argument; call this function with '.'",
                    ),
                    _ => None,
                };
                let message = format!(
                    "bad value for parameter '{}' of '{name}' {why}",
                    self.text(parameter)
                );
                Some(Diagnostic {
                    hint: hint.map(String::from),
                    ..type_error(message, call.site.span)
                })
            })
    }

    /// Whether `value` is nil, or a table that can't have the metamethod `event`.
    fn lacks(&mut self, value: Value, event: &str) -> bool {
        let event = self.project.symbols.find(event);
        let is_written = event.is_some_and(|event| self.is_key(event));
        match (value, event) {
            (Value::Nil, _) => true,
            (Value::Table(..), _) => !self.is_open(value),
            (Value::Constructed, _) => !is_written,
            (Value::Instance(record), _)
                if self.is_extensible(record) || self.record(record).is_class =>
            {
                false
            }
            (Value::Instance(record), Some(event)) if is_written => {
                let members = self.members(event);
                !members.is_untyped
                    && !members.inherited_from.contains(&record)
                    && self.owner_of(value, event).is_none()
            }
            (Value::Instance(_), _) => true,
            _ => false,
        }
    }

    /// The message if one of the `operands` has no metamethod for what is done, and the other has none either.
    fn test_objects(&mut self, operands: &[Value], event: &str, action: &str) -> Option<String> {
        let culprit = *operands.iter().find(|&&value| self.lacks(value, event))?;
        let is_written = self
            .project
            .symbols
            .find(event)
            .is_some_and(|event| self.is_key(event));
        // Of an unknown operand, only the engine or a binary module could have given it one that no script names.
        let fails = culprit == Value::Nil
            || operands.iter().all(|&value| {
                value
                    .kind()
                    .map_or(!is_written && !self.has_foreign_values, is_plain)
                    || self.lacks(value, event)
            });
        fails.then(|| format!("attempt to {action} a {} value", self.describe(culprit)))
    }

    fn refuse(&self, action: &str, operands: [Value; 2]) -> String {
        let [left, right] = operands.map(|value| self.describe(value));
        format!("attempt to {action} {left} and {right}")
    }

    fn test_operator(&mut self, file: FileId, term: Term) -> Option<String> {
        const ARITHMETIC: &str = "perform arithmetic on";
        match self.summary(file).terms[term] {
            Form::Binary(op, left, right) => {
                let operands = [left, right].map(|term| self.operand(file, term));
                match plain_kinds(operands) {
                    Some([left, right]) => types::arithmetic(op, left, right)
                        .err()
                        .map(|()| self.refuse(ARITHMETIC, operands)),
                    None => self.test_objects(&operands, event_of(op), ARITHMETIC),
                }
            }
            Form::Concat(left, right) => {
                let operands = [left, right].map(|term| self.operand(file, term));
                let Some(kinds) = plain_kinds(operands) else {
                    return self.test_objects(&operands, "__concat", "concatenate");
                };
                let is_text = |kind| is_number(kind) || kind == TypeKind::String;
                // Scripts may give the vector types a `__concat`.
                let passes = kinds.into_iter().all(is_text)
                    || kinds.into_iter().any(|kind| lanes(kind).is_some());
                (!passes).then(|| self.refuse("concatenate", operands))
            }
            Form::Unary(op, operand) => {
                let value = self.operand(file, operand);
                let action = match (op, value.kind()) {
                    (UnaryOp::Len, Some(kind)) if is_number(kind) || kind == TypeKind::Boolean => {
                        "get the length of"
                    }
                    (UnaryOp::Len, _) if value == Value::Nil => "get the length of",
                    (UnaryOp::Len | UnaryOp::Not, _) => return None,
                    (_, Some(TypeKind::Boolean)) => ARITHMETIC,
                    (UnaryOp::Neg, _) => return self.test_objects(&[value], "__unm", ARITHMETIC),
                    (UnaryOp::BitNot, _) => {
                        return self.test_objects(&[value], "__bnot", ARITHMETIC);
                    }
                };
                Some(format!(
                    "attempt to {action} a {} value",
                    self.describe(value)
                ))
            }
            _ => None,
        }
    }

    fn test_order(&mut self, file: FileId, terms: [Term; 2]) -> Option<String> {
        let operands = terms.map(|term| self.operand(file, term));
        let Some(kinds) = plain_kinds(operands) else {
            // `__lt` stands in for a missing `__le`.
            self.test_objects(&operands, "__le", "compare")?;
            return self.test_objects(&operands, "__lt", "compare");
        };
        let is_ordered = kinds.into_iter().all(is_number)
            || kinds == [TypeKind::String; 2]
            || kinds.into_iter().any(|kind| lanes(kind).is_some());
        (!is_ordered).then(|| self.refuse("compare", operands))
    }
}

/// The kinds of two operands, if both are known and neither can have metamethods.
fn plain_kinds(operands: [Value; 2]) -> Option<[TypeKind; 2]> {
    let [left, right] = operands.map(|value| value.kind().filter(|&kind| is_plain(kind)));
    Some([left?, right?])
}
