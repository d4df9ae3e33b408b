//! The walk over expressions and the places that are assigned, which gives a term for each.

use super::presence::Facts;
use super::summary::{self, Access, Claim, Form, Given, Site, Span, Store, Symbol, Term};
use super::unknown::replacement;
use super::walk::Walk;
use crate::ast::{Call, Compound, Expr, ExprKind, Field, Link, Step, Table};
use crate::literal::Literal;
use perilune_bytecode::{CompareOp, TypeKind, UnaryOp, number};

/// A longer string is taken to be no key and no module's name.
const MAX_TEXT: usize = 256;

/// The standard functions that add nothing to a table that they are given.
const READERS: [&str; 9] = [
    "assert",
    "getmetatable",
    "ipairs",
    "next",
    "pairs",
    "print",
    "rawget",
    "tostring",
    "type",
];

/// A value, and what testing it would show.
struct Read {
    term: Term,
    span: Span,
    facts: Facts,
    /// For `and` or `or`, the right operand.
    last: Term,
}

impl Read {
    fn new(term: Term, span: Span) -> Self {
        Self {
            term,
            span,
            facts: Facts::default(),
            last: Term::UNKNOWN,
        }
    }

    fn of_place(term: Term, span: Span) -> Self {
        let mut read = Self::new(term, span);
        read.facts.if_true.push(term);
        read
    }
}

impl<'a> Walk<'_, 'a> {
    pub fn literal(&mut self, literal: Literal) -> Term {
        let form = match (self.literals.number(literal), self.literals.string(literal)) {
            (Some(value), _) => Form::Number(number::widen_float(value.to_float()).to_bits()),
            (_, Some(text)) if text.len() <= MAX_TEXT => Form::Text(self.symbol(literal)),
            (_, Some(_)) => Form::Kind(TypeKind::String),
            _ if literal == Literal::NIL => Form::Nil,
            _ => Form::Kind(TypeKind::Boolean),
        };
        self.term(form)
    }

    fn as_text(&self, term: Term) -> Option<Symbol> {
        match self.found.terms[term] {
            Form::Text(name) => Some(name),
            _ => None,
        }
    }

    /// The global that `term` is, or is a copy of.
    pub fn global_name(&self, term: Term) -> Option<&str> {
        match self.found.terms[self.origin(term)] {
            Form::Field(Term::GLOBALS, name) => Some(&self.symbols[name]),
            _ => None,
        }
    }

    fn note_tested(&mut self, read: &Read) {
        for term in [read.term, read.last] {
            self.found.tested.extend([term, self.origin(term)]);
        }
    }

    pub fn condition(&mut self, expr: &'a Expr<'a>) -> Facts {
        let read = self.read(expr, Access::Read);
        self.note_tested(&read);
        read.facts
    }

    pub fn value(&mut self, expr: &'a Expr<'a>) -> Term {
        self.read(expr, Access::Read).term
    }

    fn given(&mut self, read: &Read) -> Given {
        Given {
            value: read.term,
            presence: self.presence.of(read.term),
            span: read.span,
        }
    }

    /// Walks a list, and gives its first `count` values.
    pub fn list(&mut self, values: &'a [Expr<'a>], count: usize) -> Vec<Given> {
        let mut all = Vec::with_capacity(count);
        for value in values {
            let read = self.read(value, Access::Read);
            all.push(self.given(&read));
        }
        let last = all
            .last()
            .copied()
            .filter(|_| values[all.len() - 1].is_open());
        for index in 1..=count.saturating_sub(all.len()) {
            let value = match last.map(|last| self.found.terms[last.value]) {
                Some(Form::Result(callee, _)) => self.term(Form::Result(callee, index as u16)),
                Some(_) => Term::UNKNOWN,
                None => Term::NIL,
            };
            all.push(Given {
                value,
                presence: value,
                span: last.map_or(Span::default(), |last| last.span),
            });
        }
        all.truncate(count);
        all
    }

    /// Chains have any length, so they are walked from their left end without recursion.
    fn read(&mut self, expr: &'a Expr<'a>, access: Access) -> Read {
        if self.is_too_deep(expr.line) {
            return Read::new(Term::UNKNOWN, Span::default());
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
        while let Some(expr) = chain.pop() {
            let access = match chain.last() {
                Some(next)
                    if next
                        .as_call()
                        .is_some_and(|(_, call)| call.method.is_none()) =>
                {
                    Access::Call
                }
                Some(_) => Access::Read,
                None => access,
            };
            read = match expr.kind {
                ExprKind::Link(link) => self.step(read, &link.step, expr, access),
                ExprKind::Logical { stops_on, operands } => {
                    self.logical(read, stops_on, &operands[1])
                }
                _ => read,
            };
        }
        read
    }

    #[inline(never)]
    fn logical(&mut self, left: Read, stops_on: bool, right: &'a Expr<'a>) -> Read {
        self.note_tested(&left);
        // `a or b` shows what `not (not a and not b)` does.
        let turned = |facts: Facts| if stops_on { facts.negated() } else { facts };
        let (first, mark) = (turned(left.facts), self.presence.mark());
        self.presence.assume(&first.if_true);
        self.conditions += 1;
        let right = self.read(right, Access::Read);
        self.conditions -= 1;
        let never_returns = std::mem::take(&mut self.presence.is_dead);
        self.presence.undo(mark);
        if never_returns {
            self.presence.assume(&first.if_false);
        }
        // As in `table.unpack or unpack`.
        if self
            .global_name(right.term)
            .is_some_and(|name| replacement(name).is_some())
        {
            self.note_tested(&right);
        }
        Read {
            facts: turned(first.and(turned(right.facts))),
            last: right.term,
            ..Read::new(Term::UNKNOWN, right.span)
        }
    }

    fn operand(&mut self, expr: &'a Expr<'a>) -> Read {
        let span = self.span_at(expr.written_at(), expr.line);
        if let Some(binding) = self.binding(expr) {
            return Read::of_place(self.variable_term(binding), span);
        }
        let term = match expr.kind {
            ExprKind::Literal(literal) => {
                let term = self.literal(literal);
                let text = self.as_text(term);
                self.found.texts.extend(text);
                term
            }
            ExprKind::Paren(inner) => return self.read(inner, Access::Read),
            ExprKind::Unary(UnaryOp::Not, operand) => {
                let facts = self.condition(operand).negated();
                return Read {
                    facts,
                    ..Read::new(self.term(Form::Kind(TypeKind::Boolean)), span)
                };
            }
            ExprKind::Unary(op, operand) => {
                let operand = self.value(operand);
                self.operator(Form::Unary(op, operand), span)
            }
            ExprKind::Reference(place) => {
                // A store through the reference may be what defines the place.
                self.store(place, |_, _| Given {
                    value: Term::UNKNOWN,
                    presence: Term::UNKNOWN,
                    span,
                });
                self.term(Form::Kind(TypeKind::Ref))
            }
            ExprKind::Concat([left, right]) => {
                let form = Form::Concat(self.value(left), self.value(right));
                self.operator(form, span)
            }
            ExprKind::Function(function) => {
                let function = self.function(function, Term::UNKNOWN);
                self.term(Form::Function(function))
            }
            ExprKind::Table(table) => self.constructor(table, None),
            _ => Term::UNKNOWN,
        };
        Read::new(term, span)
    }

    fn operator(&mut self, form: Form, span: Span) -> Term {
        let term = self.term(form);
        self.claim(Claim::Operator(term, span));
        term
    }

    #[inline(never)]
    fn step(&mut self, left: Read, step: &'a Step<'a>, whole: &Expr, access: Access) -> Read {
        let span = self.span_at(whole.written_at(), whole.line);
        let term = match step {
            Step::Index(key) => {
                self.index(&left);
                return match self.key(key) {
                    Ok(site) => Read::of_place(self.field(&left, site, access), site.span),
                    Err(key) => Read::new(self.element(left.term, key), left.span),
                };
            }
            Step::Referent => Term::UNKNOWN,
            Step::Call(call) => return self.call(left, call),
            Step::Binary(op, right) => {
                let form = Form::Binary(*op, left.term, self.value(right));
                self.operator(form, span)
            }
            Step::Compare(how, right) => {
                let right = self.read(right, Access::Read);
                let mut result = Read::new(self.term(Form::Kind(TypeKind::Boolean)), span);
                if how.op != CompareOp::Eq {
                    self.claim(Claim::Ordered(left.term, right.term, span));
                    return result;
                }
                for (side, other) in [(&left, &right), (&right, &left)] {
                    if other.term == Term::NIL {
                        self.note_tested(side);
                        result.facts.if_false.push(side.term);
                    } else {
                        // As in `type(x) == "table"`.
                        result.facts.if_true.extend(&side.facts.if_true);
                    }
                }
                return Read {
                    facts: if how.when {
                        result.facts
                    } else {
                        result.facts.negated()
                    },
                    ..result
                };
            }
        };
        Read::new(term, span)
    }

    /// The name that a key is, or else its value.
    fn key(&mut self, key: &'a Expr<'a>) -> Result<Site, Term> {
        match key.literal().filter(|&name| {
            self.literals
                .string(name)
                .is_some_and(|text| text.len() <= MAX_TEXT)
        }) {
            Some(name) => Ok(Site {
                name: self.symbol(name),
                span: self.span_at(key.written_at(), key.line),
            }),
            None => Err(self.value(key)),
        }
    }

    fn element(&mut self, list: Term, key: Term) -> Term {
        match self.found.terms[self.origin(key)] {
            Form::Text(_) | Form::Kind(TypeKind::String) | Form::Concat(..) => Term::UNKNOWN,
            _ => self.term(Form::Element(list)),
        }
    }

    /// Notes that a value is indexed. From then on it is not nil, so one slip is reported once.
    fn index(&mut self, object: &Read) {
        let presence = self.presence.of(object.term);
        if !matches!(presence, Term::UNKNOWN | Term::GLOBALS) {
            self.claim(Claim::Present(presence, object.span));
            if !matches!(self.found.terms[object.term], Form::Result(..)) {
                self.presence.assume(&[object.term]);
            }
        }
    }

    fn field(&mut self, object: &Read, site: Site, access: Access) -> Term {
        let term = self.term(Form::Field(object.term, site.name));
        self.mention(site.span, term, false);
        if object.term == Term::GLOBALS {
            let mut functions = self.contexts.iter_mut().skip(1).rev();
            match functions
                .find_map(|context| context.globals.get_mut(&site.name))
                .map(Option::take)
            {
                Some(Some(span)) => self.claim(Claim::Shared(Site { span, ..site })),
                Some(None) => {}
                None => drop(self.found.shared_globals.insert(site.name)),
            }
        } else if self.global_name(object.term) == Some("_G") {
            self.found.shared_globals.insert(site.name);
        }
        self.found.read_names.insert(site.name);
        self.claim(Claim::Exists(term, site.span, access, self.scope));
        term
    }

    /// `callee` is the function whose only argument it is.
    #[inline(never)]
    fn constructor(&mut self, table: &'a Table<'a>, callee: Option<Term>) -> Term {
        let id = self.found.tables.push(self.conditions == 0);
        let object = self.term(Form::Table(id));
        for field in table.fields {
            let (key, value) = match field {
                Field::Item(item) => (None, item),
                Field::Keyed([key, value], _) => (Some(self.key(key)), value),
            };
            let Given { value, span, .. } = self.member(value, object);
            if let (None, Some(callee), Form::Field(Term::GLOBALS, _)) =
                (key, callee, self.found.terms[value])
            {
                let result = self.term(Form::Result(callee, 0));
                self.found.items.push((span, result));
            }
            match key {
                Some(Ok(site)) => {
                    self.found.stores.push(Store {
                        object,
                        site,
                        value,
                    });
                    self.test_flag(site, value);
                    let owner = callee.map_or(object, |callee| self.term(Form::Result(callee, 0)));
                    let place = self.term(Form::Field(owner, site.name));
                    self.mention(site.span, place, callee.is_none());
                    self.found.claims.extend(callee.map(|object| {
                        Claim::Initial(Store {
                            object,
                            site,
                            value,
                        })
                    }));
                }
                Some(Err(_)) => drop(self.found.opened.insert(object)),
                None => drop(self.found.opened.insert(value)),
            }
        }
        object
    }

    /// A value that is stored in `class`, and so may be a method of it.
    fn member(&mut self, value: &'a Expr<'a>, class: Term) -> Given {
        let read = match value.kind {
            ExprKind::Function(function) => {
                let function = self.function(function, class);
                Read::new(self.term(Form::Function(function)), Span::default())
            }
            _ => self.read(value, Access::Read),
        };
        self.given(&read)
    }

    #[inline(never)]
    fn call(&mut self, left: Read, call: &'a Call<'a>) -> Read {
        let (mut arguments, mut facts) = (Vec::new(), Facts::default());
        let (callee, span) = match call.method {
            Some(name) if let Ok(site) = self.key(name) => {
                self.index(&left);
                arguments.push(self.given(&left));
                (self.field(&left, site, Access::Method), site.span)
            }
            _ => (left.term, left.span),
        };
        let builtin = self.global_name(callee).unwrap_or_default().to_owned();
        for (index, argument) in call.args.iter().enumerate() {
            let read = match argument.kind {
                ExprKind::Table(table) if call.args.len() == 1 => {
                    Read::new(self.constructor(table, Some(callee)), span)
                }
                _ => self.read(argument, Access::Read),
            };
            arguments.push(self.given(&read));
            if index == 0 && matches!(&*builtin, "assert" | "type") {
                self.note_tested(&read);
            }
            if index == 0 && builtin == "assert" {
                self.presence.assume(&read.facts.if_true);
                self.presence.is_dead |=
                    matches!(argument.literal(), Some(Literal::FALSE | Literal::NIL));
            }
            // A function in a condition may be what tests its argument.
            facts.if_true.push(read.term);
        }
        if !READERS.contains(&&*builtin) {
            self.found
                .opened
                .extend(arguments.iter().map(|given| given.value));
        }
        let known = self.library_call(&builtin, &arguments);
        let name = match self.found.terms[callee] {
            Form::Variable(id) => Some(self.found.variables[id].name),
            Form::Field(_, name) => Some(name),
            _ => None,
        };
        if let Some(name) = name {
            let start = self.found.arguments.len() as u32;
            self.found.arguments.extend(&arguments);
            self.claim(Claim::Call(summary::Call {
                callee,
                site: Site { name, span },
                arguments: (start, self.found.arguments.len() as u32),
                is_method: call.method.is_some(),
                is_open: call.args.last().is_some_and(Expr::is_open),
            }));
        }
        let term = known.unwrap_or_else(|| self.term(Form::Result(callee, 0)));
        facts.if_true.push(term);
        Read {
            facts,
            ..Read::new(term, span)
        }
    }

    /// Notes what a call to the standard library defines or loads, and gives its result if that is known.
    fn library_call(&mut self, name: &str, arguments: &[Given]) -> Option<Term> {
        match (name, arguments) {
            ("require", [module, ..]) => {
                let site = Site {
                    name: self.as_text(module.value)?,
                    span: module.span,
                };
                let term = self.term(Form::Module(site.name));
                self.found.requires.push(site.name);
                self.mention(site.span, term, false);
                self.claim(Claim::Module {
                    site,
                    is_conditional: self.conditions > 0,
                });
                return Some(term);
            }
            ("pcall", [function, module])
                if self.global_name(function.value) == Some("require") =>
            {
                let name = self.as_text(module.value);
                self.found.requires.extend(name);
            }
            ("rawset", &[object, key, value]) => {
                let site = Site {
                    name: self.as_text(key.value)?,
                    span: key.span,
                };
                self.store_field(&Read::new(object.value, object.span), site, value);
            }
            ("setmetatable", [object, class]) => {
                let is_own = matches!(
                    self.found.terms[object.value],
                    Form::Table(_) | Form::Variable(_)
                );
                return is_own.then(|| self.term(Form::Object(class.value)));
            }
            ("error", _) => self.presence.is_dead = true,
            _ => {}
        }
        None
    }

    #[inline(never)]
    pub fn assign(&mut self, targets: &'a [Expr<'a>], values: &'a [Expr<'a>]) {
        if let ([target], [value]) = (targets, values) {
            return self.store(target, |walk, class| {
                let given = walk.member(value, class);
                Given {
                    value: walk.annotated(value.line, given.value),
                    ..given
                }
            });
        }
        for (target, given) in targets.iter().zip(self.list(values, targets.len())) {
            self.store(target, |_, _| given);
        }
    }

    #[inline(never)]
    pub fn compound(&mut self, compound: &'a Compound<'a>) {
        let old = self.read(&compound.target, Access::Read);
        let right = self.value(&compound.value);
        let form = compound.op.map_or(Form::Concat(old.term, right), |op| {
            Form::Binary(op, old.term, right)
        });
        let value = self.operator(form, old.span);
        let given = Given {
            value,
            presence: Term::UNKNOWN,
            span: old.span,
        };
        // Reading the target has shown that it exists, and the store defines nothing.
        match (self.binding(&compound.target), self.found.terms[old.term]) {
            (Some(binding), _) => self.assign_variable(binding, given, old.span),
            (_, Form::Field(object, name)) => self.claim(Claim::Store(Store {
                object,
                site: Site {
                    name,
                    span: old.span,
                },
                value,
            })),
            (_, Form::Element(list)) => self.claim(Claim::Element(list, value, old.span)),
            _ => {}
        }
    }

    /// Notes a store to `target`. `value` is told the table that it goes to, if any.
    fn store(&mut self, target: &'a Expr<'a>, value: impl FnOnce(&mut Self, Term) -> Given) {
        if let Some(binding) = self.binding(target) {
            let given = value(self, Term::UNKNOWN);
            return self.assign_variable(
                binding,
                given,
                self.span_at(target.written_at(), target.line),
            );
        }
        let Some((table, key)) = target.as_index() else {
            self.value(target);
            let given = value(self, Term::UNKNOWN);
            self.found.opened.insert(given.value);
            return;
        };
        let (object, key) = (self.read(table, Access::Read), self.key(key));
        self.index(&object);
        let given = value(self, object.term);
        match key {
            Ok(site) => self.store_field(&object, site, given),
            Err(key) => {
                self.found.opened.extend([object.term, given.value]);
                self.found.redirects_require |= self.is_in_package(object.term);
                if self.element(object.term, key) != Term::UNKNOWN {
                    self.claim(Claim::Element(object.term, given.value, object.span));
                }
            }
        }
    }

    fn is_in_package(&self, object: Term) -> bool {
        let outer = match self.found.terms[self.origin(object)] {
            Form::Field(outer, _) if outer != Term::GLOBALS => outer,
            _ => object,
        };
        self.global_name(outer) == Some("package")
    }

    fn store_field(&mut self, object: &Read, site: Site, given: Given) {
        let store = Store {
            object: object.term,
            site,
            value: given.value,
        };
        let place = self.term(Form::Field(object.term, site.name));
        self.found.stores.push(store);
        self.found.redirects_require |= self.is_in_package(object.term);
        self.mention(site.span, place, true);
        self.presence.assign(place, given);
        self.test_flag(site, given.value);
        self.claim(Claim::Store(store));
        self.claim(Claim::Exists(place, site.span, Access::Write, None));
        if object.term == Term::GLOBALS && self.contexts.len() > 1 {
            if self
                .contexts
                .iter()
                .all(|context| !context.globals.contains_key(&site.name))
            {
                self.context().globals.insert(site.name, Some(site.span));
            }
        } else if object.term == Term::GLOBALS || self.global_name(object.term) == Some("_G") {
            self.found.shared_globals.insert(site.name);
        }
    }
}
