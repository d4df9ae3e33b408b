//! Places, and assignment to them.

use super::Lowering;
use crate::ast::{Expr, ExprKind};
use crate::ir::{Op, Operand, Top, Var};
use crate::limits::MAX_REGISTERS;
use crate::literal::Literal;
use perilune_bytecode::Upvalue;

/// Somewhere to read or write, whose table and key have been evaluated.
#[derive(Clone, Copy)]
pub(super) enum Lvalue {
    Local(Var),
    Upvalue(Upvalue),
    UpField(Upvalue, Literal),
    Field(Var, Literal),
    Index(Var, Operand),
    /// What the reference in this variable names.
    Referent(Var),
}

impl<'a> Lowering<'_, '_, 'a> {
    /// The field that `key` names, if it is a constant string.
    pub(super) fn field_name(&self, key: &Expr) -> Option<Literal> {
        key.literal()
            .filter(|&literal| self.literals.string(literal).is_some())
    }

    pub(super) fn key_place(&mut self, table: Var, key: &'a Expr<'a>) -> Lvalue {
        match self.field_name(key) {
            Some(name) => Lvalue::Field(table, name),
            None => Lvalue::Index(table, self.value(key)),
        }
    }

    pub(super) fn index_place(&mut self, table: &'a Expr<'a>, key: &'a Expr<'a>) -> Lvalue {
        match (table.kind, self.field_name(key)) {
            (ExprKind::Upvalue(upvalue), Some(name)) => Lvalue::UpField(upvalue, name),
            (ExprKind::Upvalue(_), None) => {
                // Lua reads an indexed upvalue after the key.
                let key = self.value(key);
                Lvalue::Index(self.register(table), key)
            }
            _ => {
                let table = self.register(table);
                self.key_place(table, key)
            }
        }
    }

    pub(super) fn place(&mut self, target: &'a Expr<'a>) -> Lvalue {
        match (target.kind, target.as_index(), target.as_referent()) {
            (_, Some((table, key)), _) => self.index_place(table, key),
            (_, _, Some(reference)) => Lvalue::Referent(self.register(reference)),
            (ExprKind::Upvalue(upvalue), ..) => Lvalue::Upvalue(upvalue),
            _ => Lvalue::Local(self.register(target)),
        }
    }

    /// `&target`
    #[inline(never)]
    pub(super) fn reference(&mut self, target: &'a Expr<'a>, line: u32) -> Var {
        let floor = self.top;
        if let Some((table, key)) = target.as_index() {
            let (object, key) = (self.register(table), self.value(key));
            return self.define(floor, line, |dst| Op::RefIndex { dst, object, key });
        }
        let annotation = self
            .variable(target)
            .and_then(|binding| self.names.variables[binding].annotation);
        let (ty, record) = self.type_operands(annotation, line);
        if let ExprKind::Upvalue(upvalue) = target.kind {
            return self.define(floor, line, |dst| Op::RefUpvalue {
                dst,
                upvalue,
                ty,
                record,
            });
        }
        let local = self.register(target);
        self.define(floor, line, |dst| Op::RefLocal {
            dst,
            local,
            ty,
            record,
        })
    }

    pub(super) fn load(&mut self, floor: Top, place: Lvalue, line: u32) -> Var {
        let (slot, layout) = self.locate(place);
        let var = self.define(floor, line, |dst| match (place, slot) {
            (Lvalue::Local(var), _) => Op::Move {
                dst,
                src: Operand::Var(var),
            },
            (Lvalue::Upvalue(upvalue), _) => Op::GetUpvalue { dst, upvalue },
            (Lvalue::UpField(table, key), None) => Op::GetUpField { dst, table, key },
            (Lvalue::UpField(table, key), Some(slot)) => Op::GetUpSlot {
                dst,
                table,
                slot,
                key,
            },
            (Lvalue::Field(table, key), None) => Op::GetField { dst, table, key },
            (Lvalue::Field(table, key), Some(slot)) => Op::GetSlot {
                dst,
                table,
                slot,
                key,
            },
            (Lvalue::Index(table, key), _) => Op::GetIndex { dst, table, key },
            (Lvalue::Referent(reference), _) => Op::GetRef { dst, reference },
        });
        self.set_layout(var, layout);
        var
    }

    pub(super) fn store(&mut self, place: Lvalue, src: Operand, line: u32) {
        let op = match (place, self.locate(place).0) {
            (Lvalue::Local(var), _) => return self.copy(var, src, line),
            (Lvalue::Upvalue(upvalue), _) => Op::SetUpvalue { upvalue, src },
            (Lvalue::UpField(table, key), None) => Op::SetUpField { table, key, src },
            (Lvalue::UpField(table, key), Some(slot)) => Op::SetUpSlot {
                table,
                slot,
                key,
                src,
            },
            (Lvalue::Field(table, key), None) => Op::SetField { table, key, src },
            (Lvalue::Field(table, key), Some(slot)) => Op::SetSlot {
                table,
                slot,
                key,
                src,
            },
            (Lvalue::Index(table, key), _) => Op::SetIndex { table, key, src },
            (Lvalue::Referent(reference), _) => Op::SetRef { reference, src },
        };
        self.emit(op, line);
    }

    /// Evaluates the targets and then the values from left to right, and stores from right to left.
    pub(super) fn assign(&mut self, targets: &'a [Expr<'a>], values: &'a [Expr<'a>], line: u32) {
        let floor = self.top;
        if let ([target], [value]) = (targets, values) {
            let place = self.place(target);
            self.assign_one(target, place, value, line);
        } else {
            self.assign_many(targets, values, line);
        }
        self.top = floor;
    }

    fn assign_one(&mut self, target: &Expr, place: Lvalue, mut value: &'a Expr<'a>, line: u32) {
        let floor = self.top;
        // `x = x or default` leaves `x` alone on one path.
        let mut end = None;
        if let (
            Lvalue::Local(var),
            ExprKind::Logical {
                stops_on,
                operands: [left, right],
            },
        ) = (place, value.kind)
            && self.fault.is_none()
            && matches!(left.kind, ExprKind::Local(binding) if self.local(binding) == var)
        {
            let block = *end.insert(self.new_block());
            self.branch(left, stops_on, block, None);
            value = right;
        }
        let src = self.value(value);
        let src = self.checked(target, src, line);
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
        let (mut places, mut passed) =
            (Vec::with_capacity(targets.len()), hashbrown::HashMap::new());
        for target in targets {
            let place = self.place(target);
            // In a long list, what has been passed over for a variable once needs no second look.
            let start = match place {
                _ if targets.len() < 16 => None,
                Lvalue::Local(var) => passed.insert(Ok(var.as_u32()), places.len()),
                Lvalue::Upvalue(upvalue) => passed.insert(Err(upvalue), places.len()),
                _ => None,
            };
            self.preserve(place, &mut places[start.unwrap_or(0)..], target.line);
            places.push(place);
        }
        let vars = match (values, places.last()) {
            ([others @ .., last], Some(&place)) if values.len() == places.len() => {
                let vars = others.iter().map(|value| self.push_value(value)).collect();
                self.assign_one(&targets[others.len()], place, last, line);
                vars
            }
            _ => self.push_adjusted(values, places.len(), line),
        };
        for ((target, &place), &var) in targets.iter().zip(&places).zip(&vars).rev() {
            self.top = var.into();
            let src = self.checked(target, Operand::Var(var), line);
            self.store(place, src, line);
        }
    }

    /// The variable `assigned` is stored before the `earlier` places: gives them a copy of its old value.
    fn preserve(&mut self, assigned: Lvalue, earlier: &mut [Lvalue], line: u32) {
        if !matches!(assigned, Lvalue::Local(_) | Lvalue::Upvalue(_)) {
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
                (Lvalue::Upvalue(upvalue), &mut Lvalue::UpField(table, key))
                    if table == upvalue =>
                {
                    *place = Lvalue::Field(copy(), key);
                }
                (Lvalue::Local(var), Lvalue::Field(table, _) | Lvalue::Referent(table))
                    if *table == var =>
                {
                    *table = copy()
                }
                (Lvalue::Local(var), Lvalue::Index(table, key)) => {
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
