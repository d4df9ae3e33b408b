//! The walk over expressions, which gives what is known of each.

use super::definitions::add;
use super::doubts::{About, Access, replacement};
use super::types::{self, Known, Wanted, is_number, is_plain, is_vector, lanes};
use super::walk::{CallSite, Callee, Site, Walk};
use crate::ast::{Call, Compound, Expr, ExprKind, Field, For, Link, Step, Table};
use crate::literal::Literal;
use crate::records::RecordId;
use crate::spelling::nearest;
use perilune_bytecode::{CompareOp, TypeKind, UnaryOp};

const NUMBER: Known = Known::Kind(TypeKind::Number);
const NIL: Known = Known::Constant(Literal::NIL);
const BOOLEAN: Known = Known::Kind(TypeKind::Boolean);

/// A value, and the name that it was read by.
#[derive(Clone, Copy, Default)]
struct Read {
    known: Known,
    from: Option<(Callee, Site)>,
    /// For `and` or `or`, the right operand.
    last: Known,
}

impl From<Known> for Read {
    fn from(known: Known) -> Self {
        Self {
            known,
            ..Self::default()
        }
    }
}

impl<'a> Walk<'_, 'a> {
    pub fn as_name(&self, key: Known) -> Option<Literal> {
        match key {
            Known::Constant(name) => self.types.literals.string(name).map(|_| name),
            _ => None,
        }
    }

    fn is_global(&self, value: Known, name: &str) -> bool {
        matches!(value, Known::Global(global) if self.text(global) == name)
    }

    fn line_error(&mut self, message: String, line: u32) {
        let name = Literal::NIL;
        self.type_error(message, self.span(Site { name, line }, false));
    }

    pub fn condition(&mut self, expr: &'a Expr<'a>) {
        let read = self.read(expr);
        self.note_tested(read.known);
        self.note_tested(read.last);
    }

    fn note_tested(&mut self, value: Known) {
        if let Known::Global(name) = value {
            self.tested.insert(name);
        }
    }

    pub fn value(&mut self, expr: &'a Expr<'a>) -> Known {
        self.read(expr).known
    }

    /// Chains have any length, so they are walked from their left end without recursion.
    fn read(&mut self, expr: &'a Expr<'a>) -> Read {
        if self.is_too_deep(expr.line) {
            return Read::default();
        }
        let (mut chain, mut head) = (Vec::new(), expr);
        while let ExprKind::Link(Link { left, .. })
        | ExprKind::Logical {
            operands: [left, _],
            ..
        } = head.kind
        {
            chain.push(std::mem::replace(&mut head, left));
        }
        let mut read = self.operand(head);
        for expr in chain.into_iter().rev() {
            read = match expr.kind {
                ExprKind::Link(link) => self.step(read, &link.step, expr.line),
                ExprKind::Logical { operands, .. } => {
                    self.note_tested(read.known);
                    self.note_tested(read.last);
                    let last = self.value(&operands[1]);
                    // As in `table.unpack or unpack`.
                    if matches!(last, Known::Global(name) if replacement(&self.text(name)).is_some())
                    {
                        self.note_tested(last);
                    }
                    Read {
                        last,
                        ..Read::default()
                    }
                }
                _ => read,
            };
        }
        read
    }

    fn operand(&mut self, expr: &'a Expr<'a>) -> Read {
        if let Some(binding) = self.variable(expr) {
            let (known, name) = (self.known[binding], self.names.variables[binding].name);
            let from = Some((
                (known, None),
                Site {
                    name,
                    line: expr.line,
                },
            ));
            return Read {
                from,
                ..known.into()
            };
        }
        Read::from(match expr.kind {
            ExprKind::Literal(literal) => Known::Constant(literal),
            ExprKind::Paren(inner) => return self.read(inner),
            ExprKind::Unary(op, operand) => self.unary(op, operand, expr.line),
            ExprKind::Reference(place) => {
                // A store through the reference may be what defines the place.
                self.store(place, Known::Nothing, None);
                Known::Kind(TypeKind::Ref)
            }
            ExprKind::Concat([left, right]) => {
                let operands = [self.value(left), self.value(right)];
                self.concat(operands, expr.line)
            }
            ExprKind::Function(function) => {
                self.function(function);
                Known::Kind(TypeKind::Function)
            }
            ExprKind::Table(table) => {
                self.constructor(table, None);
                Known::Constructed
            }
            _ => Known::Nothing,
        })
    }

    /// The kinds of two operands, if both are known and neither can have metamethods.
    fn plain_kinds(&self, operands: [Known; 2]) -> Option<[TypeKind; 2]> {
        let [left, right] =
            operands.map(|value| self.types.kind(value).filter(|&kind| is_plain(kind)));
        Some([left?, right?])
    }

    fn refuse(&mut self, action: &str, operands: [Known; 2], line: u32) -> Known {
        let [left, right] = operands.map(|value| self.types.describe(value));
        self.line_error(format!("attempt to {action} {left} and {right}"), line);
        Known::Nothing
    }

    fn concat(&mut self, operands: [Known; 2], line: u32) -> Known {
        let is_text = |kind| is_number(kind) || kind == TypeKind::String;
        match self.plain_kinds(operands) {
            Some(kinds) if kinds.into_iter().all(is_text) => Known::Kind(TypeKind::String),
            // Scripts may give the vector types a `__concat`.
            Some(kinds) if kinds.into_iter().all(|kind| lanes(kind).is_none()) => {
                self.refuse("concatenate", operands, line)
            }
            _ => Known::Nothing,
        }
    }

    pub fn compound(&mut self, compound: &'a Compound<'a>) {
        self.value(&compound.target);
        self.value(&compound.value);
    }

    fn unary(&mut self, op: UnaryOp, operand: &'a Expr<'a>, line: u32) -> Known {
        let value = self.value(operand);
        let action = match (op, self.types.kind(value)) {
            (UnaryOp::Not, _) => {
                self.note_tested(value);
                return BOOLEAN;
            }
            (UnaryOp::Len, Some(TypeKind::String)) => return NUMBER,
            (UnaryOp::Len, None) if matches!(value, Known::Array(..)) => return NUMBER,
            (UnaryOp::Len, Some(kind)) if is_number(kind) || kind == TypeKind::Boolean => {
                "get the length of"
            }
            (_, Some(kind)) if is_number(kind) => return NUMBER,
            (UnaryOp::Neg, Some(kind)) if is_vector(kind) => return value,
            (_, Some(TypeKind::Boolean)) => "perform arithmetic on",
            _ => return Known::Nothing,
        };
        let given = self.types.describe(value);
        self.line_error(format!("attempt to {action} a {given} value"), line);
        Known::Nothing
    }

    fn step(&mut self, left: Read, step: &'a Step<'a>, line: u32) -> Read {
        Read::from(match step {
            Step::Index(key) => {
                let (name, line) = (self.value(key), key.line);
                match (left.known, self.as_name(name)) {
                    (object, Some(name)) => {
                        let site = Site { name, line };
                        let known = self.field(object, site, Access::Read);
                        let from = Some(((object, Some(name)), site));
                        return Read {
                            from,
                            ..known.into()
                        };
                    }
                    (Known::Array(kind, record), None) if self.may_be_number(name) => {
                        Wanted::element(kind, record).known()
                    }
                    _ => Known::Nothing,
                }
            }
            Step::Referent => Known::Nothing,
            Step::Call(call) => self.call(left, call, line),
            Step::Binary(op, right) => {
                let operands = [left.known, self.value(right)];
                let result = self
                    .plain_kinds(operands)
                    .map(|[left, right]| types::arithmetic(*op, left, right));
                result
                    .unwrap_or(Ok(Known::Nothing))
                    .unwrap_or_else(|()| self.refuse("perform arithmetic on", operands, line))
            }
            Step::Compare(how, right) => {
                let operands = [left.known, self.value(right)];
                let is_ordered = |kinds: [TypeKind; 2]| {
                    kinds.into_iter().all(is_number)
                        || kinds == [TypeKind::String; 2]
                        || kinds.into_iter().any(|kind| lanes(kind).is_some())
                };
                if how.op == CompareOp::Eq {
                    if let [value, NIL] | [NIL, value] = operands {
                        self.note_tested(value);
                    }
                } else if self
                    .plain_kinds(operands)
                    .is_some_and(|kinds| !is_ordered(kinds))
                {
                    self.refuse("compare", operands, line);
                }
                BOOLEAN
            }
        })
    }

    fn may_be_number(&self, value: Known) -> bool {
        self.types.kind(value).is_none_or(is_number)
    }

    /// `object.name`
    pub fn field(&mut self, object: Known, site: Site, access: Access) -> Known {
        let name = self.text(site.name);
        let (library, lanes) = match (object, self.types.kind(object)) {
            (Known::Globals, _) => return self.global(site),
            (Known::Instance(record) | Known::Record(record), _) => {
                match self.types.records.find(record, site.name) {
                    Some((_, field)) if object == Known::Instance(record) => {
                        return Wanted::from(field).known();
                    }
                    // A record has metamethods that no script gave it.
                    None if !name.starts_with("__") => self.doubt_field(record, site, access, true),
                    _ => {}
                }
                return Known::Nothing;
            }
            (Known::Global(library), _) => (self.text(library), None),
            (Known::Array(..), _) => ("array".into(), Some(&[][..])),
            (_, Some(TypeKind::String)) => ("string".into(), Some(&[][..])),
            (_, Some(kind)) if let Some(lanes) = lanes(kind) => {
                if lanes.contains(&&*name) {
                    return Known::Kind(TypeKind::Float);
                }
                (kind.name().into(), Some(lanes))
            }
            (_, Some(kind)) if is_number(kind) || kind == TypeKind::Boolean => {
                let message = format!("attempt to index a {} value", self.types.describe(object));
                self.type_error(message, self.span(site, true));
                return Known::Nothing;
            }
            _ => return Known::Nothing,
        };
        if self.definitions.is_library(&library) && !self.definitions.has_member(&library, &name) {
            let library = library.into();
            self.doubt(
                site,
                self.span(site, true),
                About::Member { library, lanes },
            );
        }
        Known::Nothing
    }

    fn global(&mut self, site: Site) -> Known {
        let name = self.text(site.name);
        if name == "_G" {
            return Known::Globals;
        } else if let Some(record) = self.types.records.prescribed(site.name) {
            return Known::Record(record);
        }
        // `_G.name` is the way to ask for a global that may be missing.
        if !self.definitions.globals.contains(&*name)
            && let Some(span) = self.written(site, false)
        {
            let literals = self.types.literals;
            let locals = self.scope.iter().filter_map(|&local| {
                str::from_utf8(literals.string(self.names.variables[local].name)?).ok()
            });
            let about = About::Global {
                near_local: nearest(&name, locals).map(String::from),
                is_optional: false,
                is_local_elsewhere: self.local_names.contains(&site.name),
            };
            self.doubt(site, span, about);
        }
        Known::Global(site.name)
    }

    fn doubt_field(&mut self, record: RecordId, site: Site, access: Access, is_field: bool) {
        let records = self.types.records;
        let names = || records.lineage(record).map(|record| records[record].name);
        let about = About::Field {
            lineage: names().map(|name| self.text(name).into()).collect(),
            access,
            is_prescribed: names().any(|name| records.prescribed(name).is_some()),
        };
        self.doubt(site, self.span(site, is_field), about);
    }

    pub fn test_field(&mut self, record: RecordId, site: Site, given: Known, is_field: bool) {
        let Some((_, field)) = self.types.records.find(record, site.name) else {
            return self.doubt_field(record, site, Access::Write, is_field);
        };
        if self.types.refuses(field.into(), given) {
            let message = format!(
                "bad value for field '{}.{}' {}",
                self.types.describe(Known::Instance(record)),
                self.text(site.name),
                self.types.mismatch(field.into(), given)
            );
            self.type_error(message, self.span(site, is_field));
        }
    }

    /// The first value of a field. Nil leaves it out, and a sequence converts to an array.
    pub fn initialise(&mut self, record: RecordId, site: Site, given: Known) {
        let field = self.types.records.find(record, site.name);
        let converts = field.is_some_and(|(_, field)| field.ty.is_array())
            && self.types.kind(given) == Some(TypeKind::Table);
        if !converts && given != NIL {
            self.test_field(record, site, given, false);
        }
    }

    pub fn test_element(&mut self, wanted: Wanted, given: Known, line: u32) {
        if self.types.refuses(wanted, given) {
            let why = self.types.mismatch(wanted, given);
            self.line_error(format!("bad value for an array element {why}"), line);
        }
    }

    /// `record` is the one that makes an instance of it.
    fn constructor(&mut self, table: &'a Table<'a>, record: Option<RecordId>) {
        for field in table.fields {
            let [key, value] = match field {
                Field::Item(item) => {
                    self.value(item);
                    continue;
                }
                Field::Keyed(pair, _) => pair,
            };
            let (name, given) = (self.value(key), self.value(value));
            if let Some(name) = self.as_name(name) {
                let (site, text) = (
                    Site {
                        name,
                        line: key.line,
                    },
                    self.text(name),
                );
                add(&mut self.definitions.keys, &text);
                self.test_flag(site, given, false);
                record
                    .into_iter()
                    .for_each(|record| self.initialise(record, site, given));
            }
        }
    }

    fn call(&mut self, left: Read, call: &'a Call<'a>, line: u32) -> Known {
        let receiver = call.method.map(|_| left.known);
        let callee = call.method.map_or(left, |(name, line)| {
            let site = Site { name, line };
            Read {
                known: self.field(left.known, site, Access::Method),
                from: Some(((left.known, Some(name)), site)),
                last: Known::Nothing,
            }
        });
        if let (Known::Record(record), [only]) = (callee.known, call.args)
            && let ExprKind::Table(table) = only.kind
        {
            self.constructor(table, Some(record));
            return Known::Instance(record);
        }
        let given = self.adjusted(call.args, call.args.len());
        let result = self.result(callee.known, &given, call);
        if let (Some(Known::Array(kind, record)), Some((name, _))) = (receiver, call.method)
            && self.text(name) == "push"
        {
            for &given in &given {
                self.test_element(Wanted::element(kind, record), given, line);
            }
        }
        let Some((place, site)) = callee.from else {
            return result;
        };
        let kind = self.types.kind(callee.known);
        if kind.is_some_and(|kind| is_plain(kind) && kind != TypeKind::Function) {
            let (name, given) = (self.text(site.name), self.types.describe(callee.known));
            let message = format!("attempt to call '{name}', a {given} value");
            self.type_error(message, self.span(site, place.1.is_some()));
        } else if place.0 != Known::Nothing {
            self.calls.push(CallSite {
                callee: place,
                site,
                is_method: receiver.is_some(),
                arguments: receiver.into_iter().chain(given).collect(),
                is_open: call.args.last().is_some_and(Expr::is_open),
            });
        }
        result
    }

    /// The result of a call, and what a call to the library defines or loads.
    fn result(&mut self, callee: Known, given: &[Known], call: &Call) -> Known {
        let name = match callee {
            Known::Record(record) => return Known::Instance(record),
            Known::Global(name) => self.text(name),
            _ => return Known::Nothing,
        };
        match (&*name, given) {
            ("require", &[module, ..]) => self.note_required(module),
            ("pcall", &[function, module]) if self.is_global(function, "require") => {
                self.note_required(module)
            }
            ("type", &[value]) => self.note_tested(value),
            ("rawset", &[object, key, value]) if let Some(name) = self.as_name(key) => {
                let line = call.args[1].line;
                self.store_field(object, Site { name, line }, value);
            }
            _ => {}
        }
        let kind = TypeKind::from_name(name.as_bytes()).filter(|&kind| lanes(kind).is_some());
        kind.filter(|_| self.definitions.is_library(&name))
            .map_or(Known::Nothing, Known::Kind)
    }

    fn note_required(&mut self, module: Known) {
        let name = self.as_name(module);
        let text = name.and_then(|name| self.types.literals.string(name));
        self.found.requires.extend(text.map(Vec::from));
    }

    /// What is known of the variables of a loop.
    pub fn loop_values(&mut self, header: &'a For<'a>) -> Vec<Known> {
        if let [only] = header.values
            && let Some((
                callee,
                Call {
                    method: None,
                    args: [list],
                },
            )) = only.as_call()
            && !matches!(list.kind, ExprKind::Table(_))
            && let Some((globals, _)) = callee.as_index()
            && self
                .variable(globals)
                .is_some_and(|table| self.known[table] == Known::Globals)
        {
            let (callee, list) = (self.value(callee), self.value(list));
            let visits_all = ["ipairs", "pairs"]
                .iter()
                .any(|name| self.is_global(callee, name));
            return match list {
                Known::Array(kind, record) if visits_all => {
                    vec![NUMBER, Wanted::element(kind, record).known()]
                }
                _ => Vec::new(),
            };
        }
        self.adjusted(header.values, 0);
        Vec::from_iter(header.is_numeric.then_some(NUMBER))
    }
}
