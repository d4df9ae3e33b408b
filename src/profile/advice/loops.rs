//! Loops whose statements could be bulk operations on typed arrays.

use std::collections::{BTreeSet, HashMap};

use perilune_bytecode::{BinaryOp, Count, Instr, Reg, Src};

use super::flow::{callee_name, result};
use super::{Code, Tip};

/// A longer body is not looked into.
const MAX_BODY: usize = 200;
/// The bulk operation takes the rest.
const SAVED: f64 = 0.85;

/// What a value is, in terms of the loop.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// The same in each pass.
    Constant,
    Index,
    /// `a[i]`, or the value of a generic loop.
    Element,
    /// A field of one, which could be an array of its own.
    Field,
    /// What these operations make of elements.
    Made(&'static str),
    Other,
}

impl Shape {
    fn is_many(self) -> bool {
        matches!(self, Shape::Element | Shape::Field | Shape::Made(_))
    }
}

/// With the instructions that work it out.
#[derive(Clone)]
struct Value(Shape, BTreeSet<usize>);

fn combine(op: BinaryOp, left: Shape, right: Shape) -> Shape {
    use BinaryOp::*;
    let (many, scaled) = ([left, right].map(Shape::is_many), Shape::Made("scale"));
    let is_plain = [left, right]
        .iter()
        .all(|it| it.is_many() || *it == Shape::Constant);
    match (op, many) {
        _ if !is_plain => Shape::Other,
        (_, [false, false]) => Shape::Constant,
        (Add | Sub, [true, true]) if left == scaled || right == scaled => Shape::Made("add_scaled"),
        (Add, _) => Shape::Made("add"),
        (Sub, _) => Shape::Made("sub"),
        (Mul, [true, true]) => Shape::Made("mul"),
        (Mul, _) | (Div, [true, false]) => scaled,
        _ => Shape::Other,
    }
}

struct Body<'p> {
    code: Code<'p>,
    registers: HashMap<Reg, Value>,
    /// The registers that the loop assigns, which are not the same in each pass.
    assigned: BTreeSet<Reg>,
    base: Reg,
    operations: BTreeSet<&'static str>,
    /// The instructions that those would replace.
    replaced: BTreeSet<usize>,
    has_fields: bool,
}

impl Body<'_> {
    fn read(&self, src: Src) -> Value {
        match src {
            Src::Reg(reg) if let Some(value) = self.registers.get(&reg) => value.clone(),
            Src::Reg(reg) if self.assigned.contains(&reg) => Value(Shape::Other, BTreeSet::new()),
            _ => Value(Shape::Constant, BTreeSet::new()),
        }
    }

    fn replace(&mut self, operation: &'static str, pc: usize, parts: &[Src]) {
        self.operations.insert(operation);
        let parts: Vec<_> = parts.iter().flat_map(|&part| self.read(part).1).collect();
        self.replaced.extend(parts.into_iter().chain([pc]));
    }

    fn store(&mut self, pc: usize, place: [Src; 2], src: Src) {
        let operation = match self.read(src).0 {
            Shape::Constant => "fill",
            Shape::Element | Shape::Field => "copy",
            Shape::Made(operation) => operation,
            Shape::Index | Shape::Other => return,
        };
        self.replace(operation, pc, &[place[0], place[1], src]);
    }

    fn take(&mut self, pc: usize) {
        let instr = self.code.function.code[pc];
        let shape = |body: &Self, src: Src| body.read(src).0;
        let (made, parts) = match instr {
            Instr::Move { src, .. } => (shape(self, src), vec![src]),
            Instr::GetUpvalue { .. } | Instr::GetUpField { .. } | Instr::GetUpSlot { .. } => {
                (Shape::Constant, vec![])
            }
            Instr::GetField { table, .. }
            | Instr::GetSlot { table, .. }
            | Instr::GetMethod { object: table, .. } => {
                let made = match shape(self, Src::Reg(table)) {
                    Shape::Element | Shape::Field if !matches!(instr, Instr::GetMethod { .. }) => {
                        Shape::Field
                    }
                    Shape::Constant => Shape::Constant,
                    _ => Shape::Other,
                };
                (made, vec![Src::Reg(table)])
            }
            Instr::GetIndex { table, key, .. } => {
                match (shape(self, Src::Reg(table)), shape(self, key)) {
                    (Shape::Constant, Shape::Index) => (Shape::Element, vec![Src::Reg(table), key]),
                    (Shape::Constant, Shape::Constant) => {
                        (Shape::Constant, vec![Src::Reg(table), key])
                    }
                    _ => (Shape::Other, vec![]),
                }
            }
            Instr::Binary {
                op: BinaryOp::Add,
                dst,
                lhs,
                rhs,
            } if dst < self.base && lhs == Src::Reg(dst) => {
                if shape(self, rhs) == Shape::Element {
                    self.replace("sum", pc, &[rhs]);
                }
                (Shape::Other, vec![])
            }
            Instr::Binary { op, lhs, rhs, .. } => (
                combine(op, shape(self, lhs), shape(self, rhs)),
                vec![lhs, rhs],
            ),
            Instr::Call {
                func,
                args: Count::Fixed(2),
                ..
            } if shape(self, Src::Reg(func)) == Shape::Constant => {
                let point = Src::Reg(Reg(func.0 + 2));
                let made = match callee_name(self.code.function, pc)
                    .filter(|_| shape(self, point).is_many())
                {
                    Some(b"transform_point2" | b"transform_point3") => {
                        Shape::Made("transform_points")
                    }
                    Some(b"transform_vector2" | b"transform_vector3") => {
                        Shape::Made("transform_vectors")
                    }
                    _ => Shape::Other,
                };
                (made, vec![Src::Reg(func), point])
            }
            Instr::SetIndex { table, key, src }
                if (shape(self, Src::Reg(table)), shape(self, key))
                    == (Shape::Constant, Shape::Index) =>
            {
                return self.store(pc, [Src::Reg(table), key], src);
            }
            Instr::SetField { table, src, .. } | Instr::SetSlot { table, src, .. }
                if matches!(shape(self, Src::Reg(table)), Shape::Element | Shape::Field)
                    && matches!(shape(self, src), Shape::Made(_)) =>
            {
                self.has_fields = true;
                return self.store(pc, [Src::Reg(table); 2], src);
            }
            _ => (Shape::Other, vec![]),
        };
        if let Some(reg) = result(instr) {
            let positions = parts
                .iter()
                .flat_map(|&part| self.read(part).1)
                .chain([pc])
                .collect();
            self.registers.insert(reg, Value(made, positions));
        }
    }
}

/// The loop that ends at `end`, if some statements that it runs in every pass could be bulk.
fn examine(code: Code<'_>, end: usize) -> Option<Tip<'_>> {
    let instrs = &code.function.code;
    let (base, start, variables) = match instrs[end] {
        Instr::ForLoop { base, body } => (base, body.0 as usize, &[(3, Shape::Index)][..]),
        Instr::IterLoop { base, body } => (
            base,
            body.0 as usize,
            &[(4, Shape::Index), (5, Shape::Element)][..],
        ),
        _ => return None,
    };
    let last = end - usize::from(variables.len() == 2);
    let body = instrs
        .get(start..last)
        .filter(|body| body.len() <= MAX_BODY)?;
    let variables = variables
        .iter()
        .map(|&(at, shape)| (Reg(base.0 + at), Value(shape, BTreeSet::new())));
    let mut state = Body {
        code,
        registers: variables.collect(),
        assigned: body.iter().filter_map(|&instr| result(instr)).collect(),
        base,
        operations: BTreeSet::new(),
        replaced: BTreeSet::new(),
        has_fields: false,
    };
    // Up to here, instructions run only in some passes.
    let mut conditional_end = start;
    for (pc, &instr) in (start..).zip(body) {
        match result(instr) {
            _ if pc >= conditional_end => state.take(pc),
            Some(reg) => _ = state.registers.remove(&reg),
            None => {}
        }
        conditional_end = conditional_end.max(instr.target().map_or(0, |target| target.0 as usize));
    }
    let first = *state.replaced.first()?;
    if state.replaced.len() == body.len() {
        state.replaced.extend(last..=end);
    }
    let operations: Vec<_> = state
        .operations
        .iter()
        .map(|it| format!("array.{it}"))
        .collect();
    let what = if state.has_fields {
        "each field in a typed array"
    } else {
        "these in typed arrays"
    };
    let time: f64 = state.replaced.iter().map(|&pc| code.time(pc)).sum();
    let remedy = format!("keep {what}, and use {}", operations.join(", "));
    Some(code.tip(
        first,
        "bulk_loop",
        "this loop could be a bulk operation",
        remedy,
        SAVED * time,
    ))
}

pub fn find(code: Code<'_>) -> impl Iterator<Item = Tip<'_>> {
    (0..code.function.code.len()).filter_map(move |end| examine(code, end))
}
