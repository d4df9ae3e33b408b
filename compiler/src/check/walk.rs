//! The walk over a tree that finds warnings and definitions: its state, and statements.
//!
//! Only a variable that has a type, or is never assigned, is known. So no flow analysis is needed,
//! and what is known of a value holds wherever it is used.

use super::definitions::add;
use super::doubts::{About, Access, Doubt, replacement};
use super::types::{Known, Types, Wanted, lanes};
use super::{Code, Definitions, Diagnostic, Examined};
use crate::Options;
use crate::ast::{Block, Expr, ExprKind, Function, Record, StatementKind, Tree};
use crate::error::Fault;
use crate::lexer::{Kind, Token};
use crate::literal::{Literal, Literals};
use crate::records::is_flag;
use crate::resolve::{Binding, Names};
use crate::stack::{self, StackFloor};
use cranelift_entity::SecondaryMap;
use hashbrown::{HashMap, HashSet};
use perilune_bytecode::TypeKind;
use std::borrow::Cow;
use std::ops::Range;

/// A function by where it is stored: in a variable, or under a name in a known table.
pub type Callee = (Known, Option<Literal>);

/// A name in the source, by its text and line.
#[derive(Clone, Copy)]
pub struct Site {
    pub name: Literal,
    pub line: u32,
}

/// A call whose arguments are compared once every function of the file has been seen.
pub struct CallSite {
    pub callee: Callee,
    pub site: Site,
    pub is_method: bool,
    pub arguments: Vec<Known>,
    /// Whether the last argument gives any number of values.
    pub is_open: bool,
}

pub struct Walk<'w, 'a> {
    pub types: Types<'w, 'a>,
    pub names: &'w Names,
    pub options: &'w Options<'w>,
    pub definitions: &'w mut Definitions,
    pub found: Examined,
    pub calls: Vec<CallSite>,
    /// The variables in scope, outermost first.
    pub scope: Vec<Binding>,
    pub known: SecondaryMap<Binding, Known>,
    /// The names of all the file's variables.
    pub local_names: HashSet<Literal>,
    /// The globals that the file tests for, and so does not count on.
    pub tested: HashSet<Literal>,
    floor: StackFloor,
    function: &'a Function<'a>,
    tokens: &'w [Token],
    /// The first token of each name on each line, apart for those that follow `.` or `:`.
    sites: HashMap<(Literal, u32, bool), usize>,
    /// `None` for a place that is given more than one value.
    functions: HashMap<Callee, Option<&'a Function<'a>>>,
}

pub fn examine<'a>(
    tree: &Tree<'a>,
    tokens: &[Token],
    literals: &Literals<'a>,
    options: &Options,
    definitions: &mut Definitions,
) -> Examined {
    let (names, records) = (&tree.names, &tree.records);
    let mut walk = Walk {
        types: Types { records, literals },
        names,
        options,
        definitions,
        found: Examined::default(),
        calls: Vec::new(),
        scope: Vec::new(),
        known: SecondaryMap::new(),
        local_names: names.variables.values().map(|local| local.name).collect(),
        tested: HashSet::new(),
        floor: StackFloor::here(),
        function: tree.main,
        tokens,
        sites: HashMap::new(),
        functions: HashMap::new(),
    };
    walk.index_tokens();
    walk.define_records();
    let environment = tree.main.captures[0].binding;
    if !names.variables[environment].is_assigned {
        walk.known[environment] = Known::Globals;
    }
    walk.block(&tree.main.body);
    walk.compare_arguments();
    walk.excuse_tested();
    walk.found
}

impl<'a> Walk<'_, 'a> {
    pub fn text(&self, name: Literal) -> Cow<'a, str> {
        self.types.literals.name(name)
    }

    fn index_tokens(&mut self) {
        let mut previous = Kind::Eof;
        for (index, token) in self.tokens.iter().enumerate() {
            if matches!(token.kind, Kind::Name | Kind::String) {
                let is_field = matches!(previous, Kind::Dot | Kind::Colon | Kind::OpenBracket)
                    && (previous == Kind::OpenBracket) == (token.kind == Kind::String);
                let key = (token.literal, token.line, is_field);
                self.sites.entry(key).or_insert(index);
            }
            if token.kind == Kind::String {
                let text = self.text(token.literal);
                add(&mut self.definitions.keys, &text);
            }
            previous = token.kind;
        }
    }

    /// Where the name is written, as a field or as a variable, if it is.
    pub fn written(&self, Site { name, line }: Site, is_field: bool) -> Option<Range<usize>> {
        let index = self.sites.get(&(name, line, is_field))?;
        Some(self.tokens[*index].span())
    }

    /// The name, or else all of its line.
    pub fn span(&self, site: Site, is_field: bool) -> Range<usize> {
        let written = self.written(site, is_field);
        written
            .or_else(|| self.written(site, !is_field))
            .unwrap_or_else(|| {
                let start = self.tokens.partition_point(|token| token.line < site.line);
                let end = self.tokens.partition_point(|token| token.line <= site.line);
                let start = start.min(end.saturating_sub(1));
                self.tokens[start].span().start..self.tokens[end.max(1) - 1].span().end
            })
    }

    /// Whether the stack is used up, which is then an error of the file.
    pub fn is_too_deep(&mut self, line: u32) -> bool {
        if self.floor.is_reached() && self.found.fault.is_none() {
            self.found.fault = Some(Fault::on_line(stack::USED_UP, line));
        }
        self.found.fault.is_some()
    }

    pub fn type_error(&mut self, message: String, span: Range<usize>) {
        let warning = Diagnostic::new(Code::TypeError, message, span);
        self.found.certain.push(warning);
    }

    pub fn doubt(&mut self, site: Site, span: Range<usize>, about: About) {
        let name = self.text(site.name).into();
        self.found.doubts.push(Doubt { name, span, about });
    }

    fn define_records(&mut self) {
        let records = self.types.records;
        for (_, record) in records.all() {
            let name = self.text(record.name);
            for field in &record.own_fields {
                self.definitions.add_member(&name, &self.text(field.name));
            }
            if let Some(parent) = record.parent {
                let parent = self.text(records[parent].name);
                self.definitions.add_child(&parent, &name);
            }
        }
    }

    /// Marks the globals that the file does not count on, as portable code does not on old ones.
    fn excuse_tested(&mut self) {
        let tested: HashSet<_> = self.tested.iter().map(|&name| self.text(name)).collect();
        let is_old = |name: &str| replacement(name).is_some();
        let is_portable =
            self.types.literals.mentions("_VERSION") || tested.iter().any(|name| is_old(name));
        for Doubt { name, about, .. } in &mut self.found.doubts {
            if let About::Global { is_optional, .. } = about {
                *is_optional = tested.contains(name.as_str()) || is_portable && is_old(name);
            }
        }
    }

    /// The variable that `expr` is, unless it is a global.
    pub fn variable(&self, expr: &Expr) -> Option<Binding> {
        match expr.kind {
            ExprKind::Local(binding) => Some(binding),
            ExprKind::Upvalue(upvalue) => {
                Some(self.function.captures[usize::from(upvalue.0)].binding)
            }
            _ => None,
        }
    }

    pub fn function(&mut self, function: &'a Function<'a>) {
        let outer = (
            std::mem::replace(&mut self.function, function),
            self.scope.len(),
        );
        for &parameter in function.params {
            self.declare(parameter, Known::Nothing);
        }
        if let (Some(owner), &[receiver, ..]) = (function.owner, function.params)
            && !self.names.variables[receiver].is_assigned
        {
            self.known[receiver] = Known::Instance(owner.id);
        }
        self.block(&function.body);
        self.function = outer.0;
        self.scope.truncate(outer.1);
    }

    fn block(&mut self, block: &Block<'a>) {
        let outer = self.scope.len();
        self.statements(block);
        self.scope.truncate(outer);
    }

    fn statements(&mut self, block: &Block<'a>) {
        for statement in block.statements {
            if self.is_too_deep(statement.line) {
                return;
            }
            match statement.kind {
                StatementKind::Local { variables, values } => {
                    self.local(variables, values, statement.line)
                }
                StatementKind::LocalFunction(binding, function) => {
                    self.declare(binding, Known::Kind(TypeKind::Function));
                    self.note_function((self.known[binding], None), Some(function));
                    self.function(function);
                }
                StatementKind::Record(record) => self.record(record),
                StatementKind::Import(imports) => {
                    for import in imports {
                        self.value(&import.sources[0].value);
                        self.declare(import.binding, Known::Record(import.id));
                    }
                }
                StatementKind::Compound(compound) => self.compound(compound),
                StatementKind::Assign { targets, values } => {
                    let given = self.adjusted(values, targets.len());
                    for (index, (target, given)) in targets.iter().zip(given).enumerate() {
                        self.store(target, given, values.get(index));
                    }
                }
                StatementKind::Call(ref call) => drop(self.value(call)),
                StatementKind::Do(ref block) => self.block(block),
                StatementKind::If { arms, otherwise } => {
                    for arm in arms {
                        self.condition(&arm.condition);
                        self.block(&arm.body);
                    }
                    otherwise.into_iter().for_each(|block| self.block(block));
                }
                StatementKind::While(conditional) => {
                    self.condition(&conditional.condition);
                    self.block(&conditional.body);
                }
                StatementKind::Repeat(conditional, _) => {
                    let outer = self.scope.len();
                    self.statements(&conditional.body);
                    self.condition(&conditional.condition);
                    self.scope.truncate(outer);
                }
                StatementKind::For(header) => {
                    let outer = self.scope.len();
                    let mut given = self.loop_values(header).into_iter();
                    for &variable in header.variables {
                        let given = given.next().unwrap_or_default();
                        self.test_variable(variable, given, header.step_line);
                        self.declare(variable, given);
                    }
                    self.statements(&header.body);
                    self.scope.truncate(outer);
                }
                StatementKind::Return(values) => drop(self.adjusted(values, 0)),
                StatementKind::Break
                | StatementKind::Continue
                | StatementKind::Direct(_)
                | StatementKind::Goto(_)
                | StatementKind::Label(_) => {}
            }
        }
    }

    /// Walks a list, and gives what is known of its first `count` values.
    pub fn adjusted(&mut self, values: &'a [Expr<'a>], count: usize) -> Vec<Known> {
        let mut known: Vec<_> = values.iter().map(|value| self.value(value)).collect();
        let rest = match values.last().is_some_and(Expr::is_open) {
            true => Known::Nothing,
            false => Known::Constant(Literal::NIL),
        };
        known.resize(count, rest);
        known
    }

    fn local(&mut self, variables: &[Binding], values: &'a [Expr<'a>], last_line: u32) {
        let given = self.adjusted(values, variables.len());
        for (index, (&binding, given)) in variables.iter().zip(given).enumerate() {
            let value = values.get(index);
            let line = match value.map(|value| (value.kind, value.line)) {
                Some((ExprKind::Function(function), _)) => function.first_line,
                value => value.map_or(last_line, |(_, line)| line),
            };
            self.test_variable(binding, given, line);
            self.declare(binding, given);
            if let Some(function) = value.and_then(as_function) {
                self.note_function((self.known[binding], None), Some(function));
            }
        }
    }

    fn declare(&mut self, binding: Binding, given: Known) {
        let variable = &self.names.variables[binding];
        self.scope.push(binding);
        self.known[binding] = match (variable.annotation, given) {
            (Some(annotation), _) => Wanted::from(annotation).known(),
            // A constant nil or boolean is a switch, which guards the code that it would break.
            (_, Known::Constant(Literal::NIL | Literal::FALSE | Literal::TRUE)) => Known::Nothing,
            _ if variable.is_assigned => Known::Nothing,
            (_, Known::Constructed) => Known::Held(binding, TypeKind::Table),
            (_, Known::Kind(TypeKind::Function)) => Known::Held(binding, TypeKind::Function),
            _ => given,
        };
    }

    fn test_variable(&mut self, binding: Binding, given: Known, line: u32) {
        let variable = &self.names.variables[binding];
        let site = Site {
            name: variable.name,
            line,
        };
        self.test_flag(site, given, false);
        if let Some(wanted) = variable.annotation.map(Wanted::from)
            && self.types.refuses(wanted, given)
        {
            let (name, why) = (self.text(site.name), self.types.mismatch(wanted, given));
            self.type_error(
                format!("bad value for '{name}' {why}"),
                self.span(site, false),
            );
        }
    }

    pub fn test_flag(&mut self, site: Site, given: Known, is_field: bool) {
        let literals = self.types.literals;
        let is_refused = match (given, self.types.kind(given)) {
            (Known::Constant(literal), _) if let Some(number) = literals.number(literal) => {
                !matches!(number.to_int(), Some(0 | 1))
            }
            (_, kind) => {
                kind.is_some_and(|kind| kind != TypeKind::Boolean && !super::types::is_number(kind))
            }
        };
        if is_refused && self.options.checked && literals.string(site.name).is_some_and(is_flag) {
            let name = self.text(site.name);
            let message =
                format!("bad value for flag '{name}' (true, false, 0, 1 or nil expected)");
            self.type_error(message, self.span(site, is_field));
        }
    }

    fn record(&mut self, record: &'a Record<'a>) {
        self.declare(record.binding, Known::Record(record.id));
        let fields = self.types.records[record.id].declared_fields();
        for (field, source) in fields.zip(record.fields) {
            let Some(default) = &source.default else {
                continue;
            };
            // A default that is no literal is the result of a function.
            let thunk = as_function(default);
            let outer = self.function;
            self.function = thunk.unwrap_or(outer);
            let value = thunk.and_then(|thunk| thunk.results().first());
            let given = self.value(value.unwrap_or(default));
            self.function = outer;
            let site = Site {
                name: field.name,
                line: default.line,
            };
            self.initialise(record.id, site, given);
        }
    }

    /// Notes a store to `target`. `value` is the expression that it gets, if it has its own.
    pub fn store(&mut self, target: &'a Expr<'a>, given: Known, value: Option<&'a Expr<'a>>) {
        if let Some(binding) = self.variable(target) {
            return self.test_variable(binding, given, target.line);
        }
        let Some((table, key)) = target.as_index() else {
            self.value(target);
            return;
        };
        let (object, name, line) = (self.value(table), self.value(key), key.line);
        match (object, self.as_name(name)) {
            (_, Some(name)) => {
                self.note_function((object, Some(name)), value.and_then(as_function));
                self.store_field(object, Site { name, line }, given);
            }
            (Known::Array(kind, record), None) => {
                self.test_element(Wanted::element(kind, record), given, line)
            }
            _ => {}
        }
    }

    pub fn store_field(&mut self, object: Known, site: Site, given: Known) {
        let name = self.text(site.name);
        add(&mut self.definitions.keys, &name);
        self.test_flag(site, given, object != Known::Globals);
        match object {
            Known::Globals => self.definitions.add_global(&name),
            Known::Global(owner) => {
                let owner = self.text(owner);
                self.definitions.add_member(&owner, &name);
                if !self.definitions.is_library(&owner) {
                    add(&mut self.definitions.untyped_stores, &name);
                }
            }
            Known::Record(record) => {
                let owner = self.text(self.types.records[record].name);
                self.definitions.add_member(&owner, &name);
            }
            Known::Instance(record) => self.test_field(record, site, given, true),
            Known::Kind(kind) if let Some(lanes) = lanes(kind) => {
                let mut message = format!("{} values cannot be changed", kind.name());
                if lanes.contains(&&*name) && kind != TypeKind::Quat {
                    message += &format!("; 'with_{name}' makes a new one");
                }
                self.type_error(message, self.span(site, true));
            }
            Known::Nothing | Known::Kind(TypeKind::Table) => {
                add(&mut self.definitions.untyped_stores, &name)
            }
            _ => drop(self.field(object, site, Access::Write)),
        }
    }

    fn note_function(&mut self, place: Callee, function: Option<&'a Function<'a>>) {
        if matches!(place.0, Known::Held(..) | Known::Record(_) | Known::Globals) {
            self.functions
                .entry(place)
                .and_modify(|earlier| *earlier = None)
                .or_insert(function);
        }
    }

    fn function_at(&self, (owner, name): Callee) -> Option<&'a Function<'a>> {
        let Known::Instance(record) = owner else {
            return *self.functions.get(&(owner, name))?;
        };
        let mut lineage = self.types.records.lineage(record);
        *lineage.find_map(|record| self.functions.get(&(Known::Record(record), name)))?
    }

    fn compare_arguments(&mut self) {
        for call in std::mem::take(&mut self.calls) {
            let Some(function) = self.function_at(call.callee) else {
                continue;
            };
            for (index, &parameter) in function.params.iter().enumerate() {
                let variable = &self.names.variables[parameter];
                let missing = (!call.is_open).then_some(Known::Constant(Literal::NIL));
                if let Some(given) = call.arguments.get(index).copied().or(missing)
                    && let Some(wanted) = variable.annotation.map(Wanted::from)
                    && self.types.refuses(wanted, given)
                {
                    let message = format!(
                        "bad value for parameter '{}' of '{}' {}",
                        self.text(variable.name),
                        self.text(call.site.name),
                        self.types.mismatch(wanted, given)
                    );
                    let is_field =
                        call.is_method || !matches!(call.callee, (Known::Globals, _) | (_, None));
                    self.type_error(message, self.span(call.site, is_field));
                }
            }
        }
    }
}

fn as_function<'a>(expr: &Expr<'a>) -> Option<&'a Function<'a>> {
    match expr.kind {
        ExprKind::Function(function) => Some(function),
        _ => None,
    }
}
