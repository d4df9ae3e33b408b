//! Places, and assignment to them.

use super::Lowering;
use crate::ast::{Expr, ExprKind};
use crate::ir::{Op, Operand, Top, Var};
use crate::limits::MAX_REGISTERS;
use crate::literal::Literal;
use perilune_bytecode::Upvalue;

/// Somewhere to read or write, whose table and key have been evaluated.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Local(Var),
    Upvalue(Upvalue),
    UpField(Upvalue, Literal),
    Field(Var, Literal),
    Index(Var, Operand),
}

impl<'a> Lowering<'_, 'a> {
    /// The field that `key` names, if it is a constant string.
    pub(super) fn field_name(&self, key: &Expr) -> Option<Literal> {
        key.literal()
            .filter(|&literal| self.literals.string(literal).is_some())
    }

    pub(super) fn key_place(&mut self, table: Var, key: &'a Expr<'a>) -> Place {
        match self.field_name(key) {
            Some(name) => Place::Field(table, name),
            None => Place::Index(table, self.value(key)),
        }
    }

    pub(super) fn index_place(&mut self, table: &'a Expr<'a>, key: &'a Expr<'a>) -> Place {
        match (table.kind, self.field_name(key)) {
            (ExprKind::Upvalue(upvalue), Some(name)) => Place::UpField(upvalue, name),
            (ExprKind::Upvalue(_), None) => {
                // Lua reads an indexed upvalue after the key.
                let key = self.value(key);
                Place::Index(self.register(table), key)
            }
            _ => {
                let table = self.register(table);
                self.key_place(table, key)
            }
        }
    }

    fn place(&mut self, target: &'a Expr<'a>) -> Place {
        match (target.kind, target.as_index()) {
            (_, Some((table, key))) => self.index_place(table, key),
            (ExprKind::Upvalue(upvalue), _) => Place::Upvalue(upvalue),
            _ => Place::Local(self.register(target)),
        }
    }

    pub(super) fn load(&mut self, floor: Top, place: Place, line: u32) -> Var {
        self.define(floor, line, |dst| match place {
            Place::Local(var) => Op::Move {
                dst,
                src: Operand::Var(var),
            },
            Place::Upvalue(upvalue) => Op::GetUpvalue { dst, upvalue },
            Place::UpField(table, key) => Op::GetUpField { dst, table, key },
            Place::Field(table, key) => Op::GetField { dst, table, key },
            Place::Index(table, key) => Op::GetIndex { dst, table, key },
        })
    }

    pub(super) fn store(&mut self, place: Place, src: Operand, line: u32) {
        let op = match place {
            Place::Local(var) => return self.copy(var, src, line),
            Place::Upvalue(upvalue) => Op::SetUpvalue { upvalue, src },
            Place::UpField(table, key) => Op::SetUpField { table, key, src },
            Place::Field(table, key) => Op::SetField { table, key, src },
            Place::Index(table, key) => Op::SetIndex { table, key, src },
        };
        self.emit(op, line);
    }

    /// Evaluates the targets and then the values from left to right, and stores from right to left.
    pub(super) fn assign(&mut self, targets: &'a [Expr<'a>], values: &'a [Expr<'a>], line: u32) {
        let floor = self.top;
        if let ([target], [value]) = (targets, values) {
            let place = self.place(target);
            self.assign_one(place, value, line);
        } else {
            self.assign_many(targets, values, line);
        }
        self.top = floor;
    }

    fn assign_one(&mut self, place: Place, mut value: &'a Expr<'a>, line: u32) {
        let floor = self.top;
        // `x = x or default` leaves `x` alone on one path.
        let mut end = None;
        if let (
            Place::Local(var),
            ExprKind::Logical {
                stops_on,
                operands: [left, right],
            },
        ) = (place, value.kind)
            && matches!(left.kind, ExprKind::Local(binding) if self.local(binding) == var)
        {
            let block = *end.insert(self.new_block());
            self.branch(left, stops_on, block, None);
            value = right;
        }
        let src = self.value(value);
        self.store(place, src, line);
        self.top = floor;
        if let Some(end) = end {
            self.start_block(end);
        }
    }

    fn assign_many(&mut self, targets: &'a [Expr<'a>], values: &'a [Expr<'a>], line: u32) {
        if targets.len() > MAX_REGISTERS {
            // Their values cannot fit the frame, which allocation will report.
            self.push_adjusted(&[], targets.len(), line);
            return;
        }
        let mut places = Vec::with_capacity(targets.len());
        for target in targets {
            let place = self.place(target);
            self.preserve(place, &mut places, target.line);
            places.push(place);
        }
        let vars = match (values, places.last()) {
            ([others @ .., last], Some(&place)) if values.len() == places.len() => {
                let vars = others.iter().map(|value| self.push_value(value)).collect();
                self.assign_one(place, last, line);
                vars
            }
            _ => self.push_adjusted(values, places.len(), line),
        };
        for (&place, &var) in places.iter().zip(&vars).rev() {
            self.top = var.into();
            self.store(place, Operand::Var(var), line);
        }
    }

    /// The variable `assigned` is stored before the `earlier` places: gives them a copy of its old value.
    fn preserve(&mut self, assigned: Place, earlier: &mut [Place], line: u32) {
        if !matches!(assigned, Place::Local(_) | Place::Upvalue(_)) {
            return;
        }
        let mut saved = None;
        let mut copy = || {
            *saved.get_or_insert_with(|| {
                let floor = self.top;
                let var = self.load(floor, assigned, line);
                self.pin(floor, Operand::Var(var), line)
            })
        };
        for place in earlier {
            match (assigned, &mut *place) {
                (Place::Upvalue(upvalue), &mut Place::UpField(table, key)) if table == upvalue => {
                    *place = Place::Field(copy(), key);
                }
                (Place::Local(var), Place::Field(table, _)) if *table == var => *table = copy(),
                (Place::Local(var), Place::Index(table, key)) => {
                    if *table == var {
                        *table = copy();
                    }
                    if *key == Operand::Var(var) {
                        *key = Operand::Var(copy());
                    }
                }
                _ => {}
            }
        }
    }
}
