//! Name resolution: scopes, captures and labels.
//!
//! The parser calls in as it reads, so that these errors and its own come in source order.
//! Bindings are numbered in order of declaration, so of two in scope the greater is the inner.

use crate::ast::ExprKind;
use crate::error::too_many;
use crate::limits::{MAX_LOCALS, MAX_UPVALUES};
use crate::literal::Literal;
use crate::records::{Annotation, NamedRecord, RecordId};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use hashbrown::{HashMap, HashSet};
use perilune_bytecode::Upvalue;

/// A declared variable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Binding(u32);
entity_impl!(Binding);

/// The destination of one `goto`, or a label statement.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Label(u32);
entity_impl!(Label);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attribute {
    None,
    Const,
    /// A `<const>` whose value is known: it has no register.
    Inlined(Literal),
    Close,
}

pub struct Variable {
    pub name: Literal,
    pub attribute: Attribute,
    pub annotation: Option<Annotation>,
    /// What its name means as a type: the record that it holds, or else one that it shadows.
    pub record: Option<NamedRecord>,
    /// A closure or a reference may outlive its register.
    pub is_captured: bool,
    pub is_assigned: bool,
    /// How many functions enclose it.
    depth: usize,
    shadows: Option<Binding>,
}

/// An upvalue: a local of the enclosing function, or else its upvalue `through`.
#[derive(Clone, Copy)]
pub struct Capture {
    pub binding: Binding,
    pub through: Option<Upvalue>,
}

#[derive(Clone, Copy)]
pub struct Destination {
    /// The label statement.
    pub label: Label,
    /// The innermost variable in scope there.
    pub innermost: Option<Binding>,
}

/// What later stages know of the names in a chunk.
#[derive(Default)]
pub struct Names {
    pub variables: PrimaryMap<Binding, Variable>,
    pub labels: PrimaryMap<Label, Destination>,
    /// The prescribed records that the chunk names, in order of first use.
    pub prescribed: Vec<RecordId>,
}

impl Names {
    /// The records that the main function declares or imports, in order.
    pub fn outer_records(&self) -> impl Iterator<Item = (Literal, RecordId)> {
        self.variables.iter().filter_map(|(binding, variable)| {
            let record = variable.record?;
            (variable.depth == 1 && record.binding == Some(binding))
                .then_some((variable.name, record.id))
        })
    }
}

/// A jump that has not met its label.
#[derive(Clone, Copy)]
pub struct Jump {
    /// The token of `break`, or of the name after `goto`.
    pub token: usize,
    label: Label,
    /// Variables from this one on are declared after the jump.
    later: Binding,
}

/// What was in scope as a block began.
#[derive(Clone, Copy)]
pub struct Scope {
    variables: usize,
    labels: usize,
    first_label: Label,
}

#[derive(Default)]
struct FunctionScope {
    first_line: u32,
    is_vararg: bool,
    active: Vec<Binding>,
    captures: Vec<Capture>,
    upvalues: HashMap<Binding, Upvalue>,
    /// The visible labels with their tokens, and their names in order.
    labels: HashMap<Literal, (Label, usize)>,
    label_names: Vec<Literal>,
    /// By the name of the label; `break` outside a loop waits for ever under nil.
    pending: HashMap<Literal, Vec<Jump>>,
    loops: u32,
}

pub enum LabelError {
    /// With the token of the other label.
    Repeated(usize),
    EntersScope(Jump, Binding),
}

#[derive(Default)]
pub struct Resolver {
    pub names: Names,
    /// The upvalues made only to pass a variable on, since the parser last cleared this.
    pub new_captures: usize,
    visible: SecondaryMap<Literal, Option<Binding>>,
    current: FunctionScope,
    enclosing: Vec<FunctionScope>,
    prescribed: HashSet<RecordId>,
}

impl Resolver {
    /// Starts inside a main function, whose one upvalue is `environment`.
    pub fn new(environment: Literal) -> Self {
        let mut resolver = Self::default();
        let binding = resolver.declare(environment);
        resolver.activate(&[binding]);
        resolver.enter_function(0);
        resolver.current.is_vararg = true;
        resolver.current.captures.push(Capture {
            binding,
            through: None,
        });
        resolver.current.upvalues.insert(binding, Upvalue(0));
        resolver
    }

    pub fn enter_function(&mut self, first_line: u32) {
        let inner = FunctionScope {
            first_line,
            ..FunctionScope::default()
        };
        self.enclosing
            .push(std::mem::replace(&mut self.current, inner));
    }

    /// Returns the function's upvalues, and its jumps to nowhere in order.
    pub fn leave_function(&mut self) -> (Vec<Capture>, Vec<Jump>) {
        self.hide_variables(0);
        let left = std::mem::replace(&mut self.current, self.enclosing.pop().unwrap_or_default());
        let mut lost: Vec<_> = left.pending.into_values().flatten().collect();
        lost.sort_unstable_by_key(|jump| jump.token);
        (left.captures, lost)
    }

    pub fn is_vararg(&mut self) -> &mut bool {
        &mut self.current.is_vararg
    }

    /// The number of loops around this point in the function.
    pub fn loops(&mut self) -> &mut u32 {
        &mut self.current.loops
    }

    pub fn enter_block(&self) -> Scope {
        Scope {
            variables: self.current.active.len(),
            labels: self.current.label_names.len(),
            first_label: self.names.labels.next_key(),
        }
    }

    pub fn leave_block(&mut self, scope: Scope) {
        self.hide_variables(scope.variables);
        for name in self.current.label_names.drain(scope.labels..) {
            self.current.labels.remove(&name);
        }
    }

    fn hide_variables(&mut self, kept: usize) {
        for binding in self.current.active.drain(kept..).rev() {
            let variable = &self.names.variables[binding];
            self.visible[variable.name] = variable.shadows;
        }
    }

    /// Makes a variable, which is out of scope until it is activated.
    pub fn declare(&mut self, name: Literal) -> Binding {
        self.names.variables.push(Variable {
            name,
            attribute: Attribute::None,
            annotation: None,
            record: None,
            is_captured: false,
            is_assigned: false,
            depth: self.enclosing.len(),
            shadows: None,
        })
    }

    /// Fails unless `count` more variables fit the function.
    pub fn check_room(&self, count: usize) -> Result<(), String> {
        if self.current.active.len() + count > MAX_LOCALS {
            return Err(too_many(
                "local variables",
                MAX_LOCALS,
                self.current.first_line,
            ));
        }
        Ok(())
    }

    pub fn activate(&mut self, bindings: &[Binding]) {
        for &binding in bindings {
            let record = self.record_named(self.names.variables[binding].name);
            let variable = &mut self.names.variables[binding];
            variable.record = record;
            variable.shadows = self.visible[variable.name].replace(binding);
            self.current.active.push(binding);
        }
    }

    /// Brings into scope a constant that holds a record.
    pub fn activate_record(&mut self, binding: Binding, id: RecordId) {
        self.activate(&[binding]);
        let variable = &mut self.names.variables[binding];
        variable.attribute = Attribute::Const;
        variable.record = Some(NamedRecord {
            id,
            binding: Some(binding),
        });
    }

    pub fn record_named(&self, name: Literal) -> Option<NamedRecord> {
        self.names.variables[self.visible[name]?].record
    }

    /// Makes sure that the current function can get at `record`.
    pub fn reach(&mut self, record: NamedRecord) -> Result<(), String> {
        match record.binding {
            Some(binding) if self.names.variables[binding].depth < self.enclosing.len() => {
                self.capture(binding)?;
            }
            None if self.prescribed.insert(record.id) => self.names.prescribed.push(record.id),
            _ => {}
        }
        Ok(())
    }

    /// What `name` means here; `None` for a global.
    pub fn lookup<'a>(&mut self, name: Literal) -> Result<Option<ExprKind<'a>>, String> {
        let Some(binding) = self.visible[name] else {
            return Ok(None);
        };
        let variable = &self.names.variables[binding];
        Ok(Some(match variable.attribute {
            Attribute::Inlined(value) => ExprKind::Literal(value),
            _ if variable.depth == self.enclosing.len() => ExprKind::Local(binding),
            _ => ExprKind::Upvalue(self.capture(binding)?),
        }))
    }

    /// Threads `binding` through every function between its own and this one.
    fn capture(&mut self, binding: Binding) -> Result<Upvalue, String> {
        if let Some(&upvalue) = self.current.upvalues.get(&binding) {
            return Ok(upvalue);
        }
        let variable = &mut self.names.variables[binding];
        variable.is_captured = true;
        let mut through = None;
        for function in &mut self.enclosing[variable.depth + 1..] {
            let known = function.captures.len();
            through = Some(function.capture(Capture { binding, through })?);
            self.new_captures += function.captures.len() - known;
        }
        self.current.capture(Capture { binding, through })
    }

    /// Notes that the variable `name` may change, and returns it unless it is a global.
    pub fn assign(&mut self, name: Literal) -> Option<&mut Variable> {
        let variable = &mut self.names.variables[self.visible[name]?];
        variable.is_assigned = true;
        Some(variable)
    }

    fn new_label(&mut self, innermost: Option<Binding>) -> Label {
        let label = self.names.labels.next_key();
        self.names.labels.push(Destination { label, innermost })
    }

    pub fn jump(&mut self, name: Literal, token: usize) -> Label {
        if let Some(&(label, _)) = self.current.labels.get(&name) {
            return label;
        }
        let jump = Jump {
            token,
            label: self.new_label(None),
            later: self.names.variables.next_key(),
        };
        self.current.pending.entry(name).or_default().push(jump);
        jump.label
    }

    /// Places a label in the block `scope`. The variables of a block end before its last labels.
    pub fn label(
        &mut self,
        name: Literal,
        token: usize,
        scope: Scope,
        is_last: bool,
    ) -> Result<Label, LabelError> {
        if let Some(&(_, other)) = self.current.labels.get(&name) {
            return Err(LabelError::Repeated(other));
        }
        let in_scope = if is_last {
            scope.variables
        } else {
            self.current.active.len()
        };
        let label = self.new_label(self.current.active[..in_scope].last().copied());
        let FunctionScope {
            active,
            labels,
            label_names,
            pending,
            ..
        } = &mut self.current;
        labels.insert(name, (label, token));
        label_names.push(name);
        if let Some(jumps) = pending.get_mut(&name) {
            let outside = jumps.partition_point(|jump| jump.label.0 < scope.first_label.0);
            for jump in jumps.drain(outside..) {
                let earlier = active.partition_point(|&binding| binding < jump.later);
                if earlier < in_scope {
                    return Err(LabelError::EntersScope(jump, active[earlier]));
                }
                self.names.labels[jump.label] = self.names.labels[label];
            }
        }
        Ok(label)
    }
}

impl FunctionScope {
    fn capture(&mut self, capture: Capture) -> Result<Upvalue, String> {
        if let Some(&upvalue) = self.upvalues.get(&capture.binding) {
            return Ok(upvalue);
        }
        if self.captures.len() == MAX_UPVALUES {
            return Err(too_many("upvalues", MAX_UPVALUES, self.first_line));
        }
        let upvalue = Upvalue(self.captures.len() as u16);
        self.captures.push(capture);
        self.upvalues.insert(capture.binding, upvalue);
        Ok(upvalue)
    }
}
