//! The walk that makes a summary of a tree: its state, and statements.

use super::annotations::Annotations;
use super::presence::Presence;
use super::summary::{
    self, Claim, Form, FunctionId, Given, Mention, RecordIndex, Site, Span, Store, Summary, Symbol,
    Symbols, Term, VariableId, Wanted,
};
use super::unknown::replacement;
use crate::Options;
use crate::ast::{
    Block, Conditional, Expr, ExprKind, For, Function, Import, Record, Statement, StatementKind,
    Tree,
};
use crate::error::Fault;
use crate::lexer::Token;
use crate::literal::{Literal, Literals};
use crate::records::{Annotation, RecordId};
use crate::resolve::{Attribute, Binding, Mentioned};
use crate::stack::{self, StackFloor};
use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use perilune_bytecode::TypeKind;

/// The function whose body is being walked.
pub struct Context<'a> {
    pub function: &'a Function<'a>,
    pub id: FunctionId,
    /// Where it first sets each global, until it is seen to read that.
    pub globals: HashMap<Symbol, Option<Span>>,
}

pub struct Walk<'w, 'a> {
    pub tree: &'w Tree<'a>,
    pub literals: &'w Literals<'a>,
    pub tokens: &'w [Token],
    pub options: &'w Options<'w>,
    pub symbols: &'w mut Symbols,
    pub found: Summary,
    pub annotations: Annotations,
    pub presence: Presence,
    /// The main function first.
    pub contexts: Vec<Context<'a>>,
    /// The innermost variable in scope.
    pub scope: Option<VariableId>,
    /// How many functions, loops and branches lie around this point.
    pub conditions: u32,
    /// What stopped the walk.
    pub fault: Option<Box<Fault>>,
    terms: HashMap<Form, Term>,
    variables: SecondaryMap<Binding, Option<VariableId>>,
    declared_at: SecondaryMap<Binding, Span>,
    records: HashMap<RecordId, Term>,
    floor: StackFloor,
}

impl<'w, 'a> Walk<'w, 'a> {
    pub fn new(
        tree: &'w Tree<'a>,
        tokens: &'w [Token],
        literals: &'w Literals<'a>,
        options: &'w Options<'w>,
        symbols: &'w mut Symbols,
    ) -> Self {
        let mut walk = Self {
            tree,
            literals,
            tokens,
            options,
            symbols,
            found: Summary::default(),
            annotations: Annotations::default(),
            presence: Presence::default(),
            contexts: Vec::new(),
            scope: None,
            conditions: 0,
            fault: None,
            terms: HashMap::new(),
            variables: SecondaryMap::new(),
            declared_at: SecondaryMap::new(),
            records: HashMap::new(),
            floor: StackFloor::here(),
        };
        for form in [Form::Unknown, Form::Nil, Form::Globals] {
            walk.term(form);
        }
        walk
    }

    pub fn chunk(&mut self) {
        let tree = self.tree;
        for (span, mentioned) in &tree.names.mentions {
            if let Mentioned::Declared(binding) = *mentioned {
                self.declared_at[binding] = Span::of(span.clone());
            }
        }
        let environment = self.declare(tree.main.captures[0].binding, Term::GLOBALS);
        self.scope = self.found.variables[environment].outer;
        self.found.main = Some(self.function(tree.main, Term::UNKNOWN));
        for (span, mentioned) in &tree.names.mentions {
            let term = match *mentioned {
                Mentioned::Declared(binding) | Mentioned::Variable(binding) => {
                    self.variable_term(binding)
                }
                Mentioned::Record(id) => self.record_term(id),
            };
            let is_declaration = matches!(mentioned, Mentioned::Declared(_));
            self.mention(Span::of(span.clone()), term, is_declaration);
        }
        let is_old = |&term: &Term| self.global_name(term).and_then(replacement).is_some();
        self.found.is_portable =
            self.literals.mentions("_VERSION") || self.found.tested.iter().any(is_old);
        self.found.local_names = self
            .found
            .variables
            .values()
            .map(|variable| variable.name)
            .collect();
        self.found.mentions.sort_by_key(|mention| mention.span);
        self.found.mentions.dedup_by_key(|mention| mention.span);
    }

    pub fn term(&mut self, form: Form) -> Term {
        *self
            .terms
            .entry(form)
            .or_insert_with(|| self.found.terms.push(form))
    }

    pub fn symbol(&mut self, name: Literal) -> Symbol {
        self.symbols.add(&self.literals.name(name))
    }

    pub fn claim(&mut self, claim: Claim) {
        self.found.claims.push(claim);
    }

    pub fn mention(&mut self, span: Span, term: Term, is_declaration: bool) {
        // What a repair has added takes no room.
        if span.start < span.end {
            let scope = self.scope;
            self.found.mentions.push(Mention {
                span,
                term,
                is_declaration,
                scope,
            });
        }
    }

    /// The token that starts at `at`, or else all of `line`.
    pub fn span_at(&self, at: Option<u32>, line: u32) -> Span {
        let tokens = self.tokens;
        if let Some(at) = at {
            let index = tokens.partition_point(|token| token.start <= at);
            return Span::of(tokens[index.saturating_sub(1)].span());
        }
        let end = tokens.partition_point(|token| token.line <= line);
        let start = tokens
            .partition_point(|token| token.line < line)
            .min(end.saturating_sub(1));
        Span {
            start: tokens[start].start,
            end: tokens[end.max(1) - 1].end,
        }
    }

    /// Whether the stack is used up, which is then an error of the file.
    pub fn is_too_deep(&mut self, line: u32) -> bool {
        if self.floor.is_reached() && self.fault.is_none() {
            self.fault = Some(Fault::on_line(stack::USED_UP, line));
        }
        self.fault.is_some()
    }

    pub fn context(&mut self) -> &mut Context<'a> {
        let last = self.contexts.len() - 1;
        &mut self.contexts[last]
    }

    /// The variable that `expr` is, unless it is a global.
    pub fn binding(&mut self, expr: &Expr) -> Option<Binding> {
        match expr.kind {
            ExprKind::Local(binding) => Some(binding),
            ExprKind::Upvalue(upvalue) => {
                Some(self.context().function.captures[usize::from(upvalue.0)].binding)
            }
            _ => None,
        }
    }

    /// A `<const>` that has no register is never declared here, and gets its entry when it is mentioned.
    fn variable(&mut self, binding: Binding) -> VariableId {
        if let Some(id) = self.variables[binding] {
            return id;
        }
        let variable = &self.tree.names.variables[binding];
        let inlined = match variable.attribute {
            Attribute::Inlined(literal) => Some(self.literal(literal)),
            _ => None,
        };
        let entry = summary::Variable {
            name: self.symbol(variable.name),
            span: self.declared_at[binding],
            wanted: variable.annotation.map(|it| self.wanted(it)),
            values: Vec::from_iter(inlined),
            presence: Term::UNKNOWN,
            outer: None,
            is_parameter: false,
            is_constant: variable.attribute != Attribute::None,
            is_record: variable
                .record
                .is_some_and(|record| record.binding == Some(binding)),
        };
        *self.variables[binding].insert(self.found.variables.push(entry))
    }

    pub fn variable_term(&mut self, binding: Binding) -> Term {
        let id = self.variable(binding);
        match self.found.variables[id].values[..] {
            [Term::GLOBALS]
                if !self.tree.names.variables[binding].is_assigned
                    && self.declared_at[binding] == Span::default() =>
            {
                Term::GLOBALS
            }
            _ => self.term(Form::Variable(id)),
        }
    }

    /// What a variable that is never assigned was given, and so on.
    pub fn origin(&self, mut term: Term) -> Term {
        for _ in 0..8 {
            match self.found.terms[term] {
                Form::Variable(id) if let [only] = self.found.variables[id].values[..] => {
                    term = only
                }
                _ => break,
            }
        }
        term
    }

    fn declare(&mut self, binding: Binding, value: Term) -> VariableId {
        let id = self.variable(binding);
        let variable = &mut self.found.variables[id];
        variable.values.push(value);
        variable.outer = self.scope.replace(id);
        id
    }

    /// Notes that `given` is stored in a variable, as it is declared or later.
    pub fn give(&mut self, binding: Binding, given: Given, span: Span) {
        let id = self.variable(binding);
        let (name, term) = (self.found.variables[id].name, self.term(Form::Variable(id)));
        if self.found.variables[id].wanted.is_some() {
            self.claim(Claim::Variable(id, given.value, span));
        } else if !self.tree.names.variables[binding].is_assigned {
            self.found.variables[id].presence = given.presence;
        }
        self.presence.assign(term, given);
        self.test_flag(Site { name, span }, given.value);
    }

    pub fn assign_variable(&mut self, binding: Binding, given: Given, span: Span) {
        let id = self.variable(binding);
        self.found.variables[id].values.push(given.value);
        self.give(binding, given, span);
    }

    pub fn test_flag(&mut self, site: Site, value: Term) {
        if self.options.checked && crate::records::is_flag(self.symbols[site.name].as_bytes()) {
            self.claim(Claim::Flag(site, value));
        }
    }

    fn wanted(&mut self, Annotation { ty, record }: Annotation) -> Wanted {
        let record = record.map_or(Term::UNKNOWN, |record| self.record_term(record.id));
        Wanted {
            ty,
            record,
            is_marked: ty.is_optional,
            is_loose: false,
        }
    }

    /// A record of this file gets its entry when it is first named, which may be before its declaration.
    fn record_term(&mut self, id: RecordId) -> Term {
        if let Some(&term) = self.records.get(&id) {
            return term;
        }
        let name = self.symbol(self.tree.records[id].name);
        let form = match self.tree.records.prescribed(self.tree.records[id].name) {
            Some(prescribed) if prescribed == id => Form::Named(name),
            _ => Form::Record(self.add_record(name, Span::default())),
        };
        let term = self.term(form);
        self.records.insert(id, term);
        term
    }

    /// Until it is declared, nothing can be said of it.
    pub fn add_record(&mut self, name: Symbol, span: Span) -> RecordIndex {
        self.found.records.push(summary::Record {
            name,
            span,
            parent: Term::UNKNOWN,
            fields: Vec::new(),
            is_sealed: false,
            is_class: false,
            is_open: true,
        })
    }

    pub fn add_field(&mut self, index: RecordIndex, field: summary::Field) {
        let fields = &mut self.found.records[index].fields;
        self.found
            .field_positions
            .insert((index, field.name), fields.len());
        fields.push(field);
    }

    /// `class` is the table that it is stored in, if any.
    pub fn function(&mut self, function: &'a Function<'a>, class: Term) -> FunctionId {
        let lines = function.first_line..function.last_line + 1;
        let id = self.found.functions.push(summary::Function {
            lines,
            is_vararg: function.is_vararg,
            ..Default::default()
        });
        let (scope, is_inner) = (self.scope, !self.contexts.is_empty());
        self.contexts.push(Context {
            function,
            id,
            globals: HashMap::new(),
        });
        self.conditions += u32::from(is_inner);
        let outer = self.presence.enter_function();
        for (index, &binding) in function.params.iter().enumerate() {
            let is_self = index == 0
                && self
                    .literals
                    .string(self.tree.names.variables[binding].name)
                    == Some(b"self");
            let class = function
                .owner
                .map_or(class, |owner| self.record_term(owner.id));
            let value = if is_self {
                self.term(Form::Object(class))
            } else {
                Term::UNKNOWN
            };
            let variable = self.declare(binding, value);
            let variable = &mut self.found.variables[variable];
            variable.is_parameter = true;
            self.found.functions[id]
                .parameters
                .push((variable.name, variable.wanted.unwrap_or(Wanted::ANY)));
        }
        for &result in function.result_types {
            let wanted = self.tree.names.variables[result]
                .annotation
                .map_or(Wanted::ANY, |it| self.wanted(it));
            self.found.functions[id].results.push(wanted);
        }
        self.annotations.describe(&mut self.found.functions[id]);
        self.statements(&function.body);
        self.presence.leave_function(outer);
        self.conditions -= u32::from(is_inner);
        self.contexts.pop();
        self.scope = scope;
        id
    }

    fn block(&mut self, block: &Block<'a>) {
        let scope = self.scope;
        self.statements(block);
        self.scope = scope;
    }

    fn statements(&mut self, block: &Block<'a>) {
        for statement in block.statements {
            if !self.is_too_deep(statement.line) {
                self.statement(statement);
            }
        }
    }

    fn statement(&mut self, statement: &'a Statement<'a>) {
        match statement.kind {
            StatementKind::Local { variables, values } => {
                self.local(variables, values, statement.line)
            }
            StatementKind::LocalFunction(binding, function) => {
                let next = self.found.functions.next_key();
                let value = self.term(Form::Function(next));
                self.declare(binding, value);
                self.function(function, Term::UNKNOWN);
            }
            StatementKind::Record(record) => self.record(record),
            StatementKind::Import(imports) => imports.iter().for_each(|import| self.import(import)),
            StatementKind::Compound(compound) => self.compound(compound),
            StatementKind::Assign { targets, values } => self.assign(targets, values),
            StatementKind::Call(ref call) => drop(self.value(call)),
            StatementKind::Do(ref block) => self.block(block),
            StatementKind::If { arms, otherwise } => self.if_statement(arms, otherwise),
            StatementKind::While(Conditional { condition, body }) => self.looping(|walk| {
                let facts = walk.condition(condition);
                if condition.literal().is_none() {
                    walk.presence.leave_loop_if(&facts.if_false);
                }
                walk.presence.assume(&facts.if_true);
                walk.block(body);
            }),
            StatementKind::Repeat(Conditional { condition, body }, _) => self.looping(|walk| {
                walk.statements(body);
                let facts = walk.condition(condition);
                if condition.literal() != Some(Literal::FALSE) {
                    walk.presence.leave_loop_if(&facts.if_true);
                }
            }),
            StatementKind::For(header) => self.looping(|walk| walk.for_loop(header)),
            StatementKind::Return(values) => self.return_values(values, statement.line),
            StatementKind::Break => {
                self.presence.leave_loop_if(&[]);
                self.presence.is_dead = true;
            }
            StatementKind::Continue | StatementKind::Goto(_) => self.presence.is_dead = true,
            StatementKind::Label(_) => self.presence.is_dead = false,
            StatementKind::Direct(_) => {}
        }
    }

    #[inline(never)]
    fn if_statement(&mut self, arms: &'a [Conditional<'a>], otherwise: Option<&Block<'a>>) {
        let mut choice = self.presence.start_choice();
        for (index, arm) in arms.iter().enumerate() {
            let facts = self.condition(&arm.condition);
            self.conditions += u32::from(index == 0);
            let start = self.presence.mark();
            self.presence.assume(&facts.if_true);
            self.block(&arm.body);
            self.presence.end_branch(&mut choice, start);
            self.presence.assume(&facts.if_false);
        }
        let start = self.presence.mark();
        otherwise.into_iter().for_each(|block| self.block(block));
        self.presence.end_branch(&mut choice, start);
        self.presence.join(choice);
        self.conditions -= 1;
    }

    fn looping(&mut self, walk: impl FnOnce(&mut Self)) {
        let scope = self.scope;
        self.presence.enter_loop();
        self.conditions += 1;
        walk(self);
        self.conditions -= 1;
        self.presence.leave_loop();
        self.scope = scope;
    }

    #[inline(never)]
    fn for_loop(&mut self, header: &'a For<'a>) {
        let first = self.found.arguments.len();
        let values = self.list(header.values, 1);
        let number = self.term(Form::Kind(TypeKind::Number));
        let mut known = match (
            self.found.terms[values[0].value],
            self.found.arguments.get(first..),
        ) {
            _ if header.is_numeric => vec![number],
            (Form::Result(callee, 0), Some([.., list]))
                if matches!(self.global_name(callee), Some("ipairs" | "pairs")) =>
            {
                vec![Term::UNKNOWN, self.term(Form::Element(list.value))]
            }
            _ => Vec::new(),
        }
        .into_iter();
        self.presence.leave_loop_if(&[]);
        for &binding in header.variables {
            let (value, span) = (
                known.next().unwrap_or(Term::UNKNOWN),
                self.declared_at[binding],
            );
            self.declare(binding, value);
            self.give(
                binding,
                Given {
                    value,
                    presence: Term::UNKNOWN,
                    span,
                },
                span,
            );
        }
        self.statements(&header.body);
    }

    #[inline(never)]
    fn local(&mut self, variables: &[Binding], values: &'a [Expr<'a>], line: u32) {
        let given = self.list(values, variables.len());
        for (index, (&binding, mut given)) in variables.iter().zip(given).enumerate() {
            if index == 0 {
                given.value =
                    self.annotated(values.first().map_or(line, |value| value.line), given.value);
            }
            self.declare(binding, given.value);
            self.give(binding, given, self.declared_at[binding]);
        }
    }

    #[inline(never)]
    fn return_values(&mut self, values: &'a [Expr<'a>], line: u32) {
        let id = self.context().id;
        let results = self.context().function.result_types.len();
        let given = self.list(values, results.max(1));
        self.found.functions[id].returned.push(given[0].value);
        for (index, mut given) in given.into_iter().take(results).enumerate() {
            if index >= values.len() {
                given.span = self.span_at(None, line);
            }
            self.claim(Claim::Result(
                self.found.functions[id].results[index],
                index as u16,
                given,
            ));
        }
        self.presence.is_dead = true;
    }

    #[inline(never)]
    fn record(&mut self, record: &'a Record<'a>) {
        let (term, span) = (
            self.record_term(record.id),
            self.declared_at[record.binding],
        );
        let Form::Record(index) = self.found.terms[term] else {
            return;
        };
        self.declare(record.binding, term);
        let (parent, declared) = (
            record.parent.map(|parent| self.record_term(parent.id)),
            &self.tree.records[record.id],
        );
        let entry = &mut self.found.records[index];
        (entry.span, entry.parent) = (span, parent.unwrap_or(Term::NIL));
        (entry.is_sealed, entry.is_open) = (declared.is_sealed, false);
        let instance = self.term(Form::Object(term));
        for (position, (field, source)) in declared.declared_fields().zip(record.fields).enumerate()
        {
            let site = Site {
                name: self.symbol(field.name),
                span: self.span_at(Some(source.at), record.line),
            };
            let is_own = position < declared.own_fields.len();
            if is_own {
                let wanted = self.wanted(Annotation {
                    ty: field.ty,
                    record: source.record,
                });
                let wanted = Wanted {
                    is_marked: source.is_marked,
                    ..wanted
                };
                let value = self.term(Form::Typed(wanted));
                self.add_field(
                    index,
                    summary::Field {
                        name: site.name,
                        span: site.span,
                        value,
                        wanted,
                    },
                );
            }
            let place = self.term(Form::Field(instance, site.name));
            self.mention(site.span, place, is_own);
            if let Some(default) = &source.default {
                // A default that is no literal is the result of a function.
                let value = match default.kind {
                    ExprKind::Function(thunk) => {
                        let thunk = self.function(thunk, Term::UNKNOWN);
                        self.found.functions[thunk]
                            .returned
                            .first()
                            .copied()
                            .unwrap_or(Term::UNKNOWN)
                    }
                    _ => self.value(default),
                };
                self.test_flag(site, value);
                self.claim(Claim::Initial(Store {
                    object: term,
                    site,
                    value,
                }));
            }
        }
    }

    #[inline(never)]
    fn import(&mut self, import: &'a Import<'a>) {
        let module = self.symbol(import.sources[0].module);
        let key = self.symbol(self.tree.names.variables[import.binding].name);
        let term = self.term(Form::Import(module, key));
        self.records.insert(import.id, term);
        self.declare(import.binding, term);
        self.found.requires.push(module);
        let (name, whole) = (
            self.span_at(Some(import.module_at), 0),
            self.term(Form::Module(module)),
        );
        self.mention(name, whole, false);
        self.claim(Claim::Exported(term, self.declared_at[import.binding]));
    }
}
