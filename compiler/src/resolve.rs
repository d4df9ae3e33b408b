//! Name resolution: scopes, captures and labels.
//!
//! The parser calls in as it reads, so that these errors and its own come in source order.
//! Bindings are numbered in order of declaration, so of two in scope the greater is the inner.

use crate::ast::ExprKind;
use crate::error::too_many;
use crate::limits::{MAX_LOCALS, MAX_UPVALUES};
use crate::literal::Literal;
use crate::records::{Annotation, NamedRecord, RecordId};
use bumpalo::Bump;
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
    /// It is the `self` of a record's method.
    pub is_receiver: bool,
    /// A `continue` passes over its declaration on the way to the `until` that is being read.
    is_skipped: bool,
    /// How many functions enclose it.
    depth: u32,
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

/// What a name in the source means.
#[derive(Clone, Copy)]
pub enum Mentioned {
    Declared(Binding),
    Variable(Binding),
    /// A type or a parent.
    Record(RecordId),
}

/// What later stages know of the names in a chunk.
#[derive(Default)]
pub struct Names {
    pub variables: PrimaryMap<Binding, Variable>,
    pub labels: PrimaryMap<Label, Destination>,
    /// The prescribed records that the chunk names, in order of first use.
    pub prescribed: Vec<RecordId>,
    /// Only a survey has these.
    pub mentions: Vec<(std::ops::Range<usize>, Mentioned)>,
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
    /// For each loop around this point, the first variable that is declared after a `continue` of it.
    loops: Vec<Option<Binding>>,
}

/// Why a variable cannot be used.
pub enum UseError {
    Limit(String),
    Skipped(Binding),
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
    /// Empty ones, for their room.
    spare: Vec<FunctionScope>,
    prescribed: HashSet<RecordId>,
}

impl Resolver {
    /// Forgets any earlier chunk, and starts inside a main function whose one upvalue is `environment`.
    pub fn start(&mut self, environment: Literal) {
        self.names.variables.clear();
        self.names.labels.clear();
        self.names.prescribed.clear();
        self.visible.clear();
        self.prescribed.clear();
        self.enclosing.clear();
        self.current.clear();
        self.new_captures = 0;
        let binding = self.declare(environment);
        self.activate(&[binding]);
        self.enter_function(0);
        self.current.is_vararg = true;
        self.current.captures.push(Capture {
            binding,
            through: None,
        });
        self.current.upvalues.insert(binding, Upvalue(0));
    }

    /// How many functions enclose this point.
    fn depth(&self) -> u32 {
        self.enclosing.len() as u32
    }

    pub fn enter_function(&mut self, first_line: u32) {
        let inner = self.spare.pop().unwrap_or_default();
        self.enclosing
            .push(std::mem::replace(&mut self.current, inner));
        self.current.first_line = first_line;
    }

    /// Returns the function's upvalues, and its jumps to nowhere in order.
    pub fn leave_function<'a>(&mut self, arena: &'a Bump) -> (&'a [Capture], Vec<Jump>) {
        self.hide_variables(0);
        let captures = arena.alloc_slice_copy(&self.current.captures);
        let mut lost = Vec::new();
        if !self.current.pending.is_empty() {
            lost.extend(
                std::mem::take(&mut self.current.pending)
                    .into_values()
                    .flatten(),
            );
            lost.sort_unstable_by_key(|jump| jump.token);
        }
        self.current.clear();
        let outer = self.enclosing.pop().unwrap_or_default();
        self.spare.push(std::mem::replace(&mut self.current, outer));
        (captures, lost)
    }

    pub fn is_vararg(&mut self) -> &mut bool {
        &mut self.current.is_vararg
    }

    pub fn is_in_loop(&self) -> bool {
        !self.current.loops.is_empty()
    }

    pub fn enter_loop(&mut self) {
        self.current.loops.push(None);
    }

    /// Notes a `continue` of the innermost loop.
    pub fn note_continue(&mut self) {
        if let Some(later) = self.current.loops.last_mut() {
            later.get_or_insert(self.names.variables.next_key());
        }
    }

    /// If the loop has a `continue`, gives the innermost variable that is still in scope and that no
    /// `continue` skips. The skipped ones cannot be used from here on.
    pub fn leave_loop(&mut self) -> Option<Binding> {
        let (later, active) = (self.current.loops.pop()??, &self.current.active);
        let (kept, skipped) = active.split_at(active.partition_point(|&binding| binding < later));
        for &binding in skipped {
            self.names.variables[binding].is_skipped = true;
        }
        // The main function's `_ENV` lies outside all others.
        Some(kept.last().copied().unwrap_or(Binding(0)))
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
            is_receiver: false,
            is_skipped: false,
            depth: self.depth(),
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

    pub fn visible(&self, name: Literal) -> Option<Binding> {
        self.visible[name]
    }

    pub fn record_named(&self, name: Literal) -> Option<NamedRecord> {
        self.names.variables[self.visible[name]?].record
    }

    /// The names of the records in scope.
    pub fn record_names(&self) -> impl Iterator<Item = Literal> {
        let functions = self.enclosing.iter().chain([&self.current]);
        let variables = functions.flat_map(|function| &function.active);
        let variables = variables.map(|&binding| &self.names.variables[binding]);
        variables.filter_map(|variable| variable.record.and(Some(variable.name)))
    }

    /// Whether `name` is a variable that has a type, or is the `self` of a record's method.
    pub fn is_typed(&self, name: Literal) -> bool {
        let variable = self.visible[name].map(|binding| &self.names.variables[binding]);
        variable.is_some_and(|variable| variable.annotation.is_some() || variable.is_receiver)
    }

    /// Lets a survey go on after it has reported the use of a skipped variable.
    pub fn excuse(&mut self, skipped: Binding) {
        self.names.variables[skipped].is_skipped = false;
    }

    /// Makes sure that the current function can get at `record`.
    pub fn reach(&mut self, record: NamedRecord) -> Result<(), UseError> {
        match record.binding {
            Some(binding) if self.names.variables[binding].is_skipped => {
                return Err(UseError::Skipped(binding));
            }
            Some(binding) if self.names.variables[binding].depth < self.depth() => {
                self.capture(binding).map_err(UseError::Limit)?;
            }
            None if self.prescribed.insert(record.id) => self.names.prescribed.push(record.id),
            _ => {}
        }
        Ok(())
    }

    /// What `name` means here; `None` for a global.
    pub fn lookup<'a>(&mut self, name: Literal) -> Result<Option<ExprKind<'a>>, UseError> {
        let Some(binding) = self.visible[name] else {
            return Ok(None);
        };
        let variable = &self.names.variables[binding];
        Ok(Some(match variable.attribute {
            _ if variable.is_skipped => return Err(UseError::Skipped(binding)),
            Attribute::Inlined(value) => ExprKind::Literal(value),
            _ if variable.depth == self.depth() => ExprKind::Local(binding),
            _ => ExprKind::Upvalue(self.capture(binding).map_err(UseError::Limit)?),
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
        for function in &mut self.enclosing[variable.depth as usize + 1..] {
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
    fn clear(&mut self) {
        // A big table would make every small function slow to clear.
        if self.upvalues.capacity() > 64 || self.labels.capacity() > 64 {
            *self = Self::default();
        }
        self.is_vararg = false;
        self.active.clear();
        self.captures.clear();
        self.upvalues.clear();
        self.labels.clear();
        self.label_names.clear();
        self.pending.clear();
        self.loops.clear();
    }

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
