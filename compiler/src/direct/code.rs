//! Straight-line code in one pass. It is what the lowering makes of the same text at `-O0`, line for
//! line, but that constructors of literals may be packed.

use super::{Reader, is_listed};
use crate::ast::ExprKind;
use crate::cost;
use crate::ir::{Inst, Op, Operand, Var};
use crate::lexer::Kind;
use crate::literal::{Literal, negate};
use crate::records::is_flag;
use crate::resolve::{Attribute, Binding};
use perilune_bytecode::data::BATCH;
use perilune_bytecode::{Count, Number, Shape, UnaryOp, Upvalue};

/// Marks the variables that stand for locals.
const LOCAL: u32 = 1 << 31;
/// More temporaries than this are left to the parser's route, which reports a full frame.
const MAX_HEIGHT: u32 = 1000;

pub(super) fn temporary(height: u32) -> Var {
    Var::from_u32(height)
}

/// The local that a prepared variable stands for, unless it is a temporary.
pub fn local(var: Var) -> Option<Binding> {
    var.as_u32().checked_sub(LOCAL).map(Binding::from_u32)
}

/// An expression whose last instruction waits until its use is known.
#[derive(Clone, Copy)]
struct Pending {
    form: Form,
    line: u32,
    /// How many temporaries were in use before it.
    floor: u32,
}

#[derive(Clone, Copy)]
enum Form {
    Literal(Literal),
    Local(Var),
    Upvalue(Upvalue),
    UpField(Upvalue, Literal),
    Field(Var, Literal),
    Index(Var, Operand),
    /// With its function and arguments pushed.
    Call(Count),
    /// It is in the temporary above the floor.
    Pushed,
}

impl Pending {
    /// As [`Expr::read_on`](crate::ast::Expr::read_on).
    fn read_on(self, line: u32) -> Self {
        match self.form {
            Form::Call(_) | Form::Pushed => self,
            _ => Self { line, ..self },
        }
    }
}

impl Reader<'_, '_, '_> {
    #[inline]
    fn emit(&mut self, op: Op, line: u32) -> Option<()> {
        let prepared = &mut *self.prepared;
        if prepared.insts.len() == prepared.paid.0 {
            self.lexer.tab.owe(cost::DIRECT).ok()?;
            prepared.paid.0 += 1;
        }
        let top = self.progress.as_top();
        prepared.insts.push(Inst { op, top, line });
        Some(())
    }

    #[inline]
    fn set_top(&mut self, top: u32) -> Option<()> {
        self.progress.top = top;
        self.progress.height = self.progress.height.max(top);
        (top <= MAX_HEIGHT).then_some(())
    }

    /// Emits an operation whose result replaces everything above `floor`.
    #[inline]
    fn define(&mut self, floor: u32, line: u32, op: impl FnOnce(Var) -> Op) -> Option<Var> {
        self.emit(op(temporary(floor)), line)?;
        self.set_top(floor + 1)?;
        Some(temporary(floor))
    }

    fn pending(&self, form: Form, line: u32) -> Pending {
        let floor = self.progress.top;
        Pending { form, line, floor }
    }

    /// Leaves the first value in the temporary above its floor.
    fn push(&mut self, Pending { form, line, floor }: Pending) -> Option<Var> {
        let (dst, moved) = (temporary(floor), |dst, src| Op::Move { dst, src });
        let op = match form {
            Form::Literal(literal) => moved(dst, Operand::Literal(literal)),
            Form::Local(var) => moved(dst, Operand::Var(var)),
            Form::Upvalue(upvalue) => Op::GetUpvalue { dst, upvalue },
            Form::UpField(table, key) => Op::GetUpField { dst, table, key },
            Form::Field(table, key) => Op::GetField { dst, table, key },
            Form::Index(table, key) => Op::GetIndex { dst, table, key },
            Form::Call(args) => Op::Call {
                func: dst,
                args,
                results: Count::Fixed(1),
            },
            Form::Pushed => return Some(dst),
        };
        self.define(floor, line, |_| op)
    }

    /// Makes a call, whose results are none or an open run.
    fn finish_call(&mut self, call: Pending, args: Count, results: Count) -> Option<()> {
        let op = |func| Op::Call {
            func,
            args,
            results,
        };
        self.define(call.floor, call.line, op)?;
        self.set_top(call.floor)
    }

    #[inline]
    fn operand(&mut self, value: Pending) -> Option<Operand> {
        Some(match value.form {
            Form::Literal(literal) => Operand::Literal(literal),
            _ => Operand::Var(self.register(value)?),
        })
    }

    #[inline]
    fn register(&mut self, value: Pending) -> Option<Var> {
        match value.form {
            Form::Local(var) => Some(var),
            _ => self.push(value),
        }
    }

    fn as_name(&self, key: Pending) -> Option<Literal> {
        match key.form {
            Form::Literal(name) => self.literals.string(name).map(|_| name),
            _ => None,
        }
    }

    /// Gives up at a name whose stores are tested.
    fn untested(&self, name: Literal) -> Option<Literal> {
        let is_tested = self.options.checked && self.literals.string(name).is_some_and(is_flag);
        (!is_tested).then_some(name)
    }

    /// An assignment or a call.
    pub(super) fn statement(&mut self) -> Option<()> {
        let (first, name) = (self.lexer.count, self.literal()?);
        // `record` and `continue` may be no variables, and must not be looked up as such.
        use Kind::{Assign, Colon, Dot, OpenBrace, OpenBracket, OpenParen, String};
        if !matches!(
            self.progress.kind,
            Assign | Dot | Colon | OpenBracket | OpenParen | OpenBrace | String
        ) {
            return None;
        }
        let target = self.suffixed(name)?;
        if let Form::Call(args) = target.form {
            self.at_end_of_statement()?;
            return self.finish_call(target, args, Count::Fixed(0));
        }
        let is_name = self.lexer.count == first + 1;
        self.expect(Kind::Assign)?;
        if is_name && let Some(variable) = self.resolver.assign(name) {
            (variable.attribute == Attribute::None).then_some(())?;
            self.untested(name)?;
        }
        let value = self.expression()?;
        self.at_end_of_statement()?;
        let src = self.operand(value)?;
        let op = match target.form {
            Form::Local(dst) if src == Operand::Var(dst) => return None,
            Form::Local(dst) if self.redirect(src, dst) => return self.set_top(0),
            Form::Local(dst) => Op::Move { dst, src },
            Form::Upvalue(upvalue) => Op::SetUpvalue { upvalue, src },
            Form::UpField(table, key) => {
                let key = self.untested(key)?;
                Op::SetUpField { table, key, src }
            }
            Form::Field(table, key) => {
                let key = self.untested(key)?;
                Op::SetField { table, key, src }
            }
            Form::Index(table, key) => Op::SetIndex { table, key, src },
            Form::Literal(_) | Form::Call(_) | Form::Pushed => return None,
        };
        self.emit(op, self.progress.last.line)?;
        self.set_top(0)
    }

    /// Has a temporary that was just computed go to `dst` instead, if it can.
    fn redirect(&mut self, src: Operand, dst: Var) -> bool {
        let last = self.prepared.insts.last_mut();
        let result = last.and_then(|inst| inst.op.result_mut());
        let result =
            result.filter(|result| src == Operand::Var(**result) && local(**result).is_none());
        result.map(|result| *result = dst).is_some()
    }

    fn at_end_of_statement(&self) -> Option<()> {
        let ends = match self.progress.kind {
            Kind::And | Kind::Or => false,
            Kind::Name | Kind::Semicolon | Kind::DoubleColon | Kind::Eof => true,
            kind => kind.is_keyword(),
        };
        ends.then_some(())
    }

    /// The caller sees to it that no operator follows.
    fn expression(&mut self) -> Option<Pending> {
        let line = self.lexer.line;
        let literal = match self.progress.kind {
            Kind::Number | Kind::String | Kind::Nil => self.literal()?,
            kind @ (Kind::True | Kind::False) => {
                self.advance();
                Literal::from_bool(kind == Kind::True)
            }
            Kind::Name => {
                let name = self.literal()?;
                return self.suffixed(name);
            }
            Kind::Minus => return self.negation(),
            Kind::OpenBrace => {
                let table = self.pending(Form::Pushed, self.progress.last.line);
                return self.table().map(|_| table);
            }
            _ => return None,
        };
        Some(self.pending(Form::Literal(literal), line))
    }

    fn negation(&mut self) -> Option<Pending> {
        let mut result = self.pending(Form::Pushed, self.lexer.line);
        self.advance();
        self.descend()?;
        let operand = self.expression()?;
        self.depth -= 1;
        if let Form::Literal(literal) = operand.form
            && let Some(number) = self.literals.number(literal).map(negate)
            && number != Number::Float(0.0)
        {
            let known = self.literals.count();
            result.form = Form::Literal(self.literals.add_number(number));
            let bytes = (self.literals.count() - known) * cost::LITERAL;
            self.lexer.tab.owe(bytes).ok()?;
        } else {
            let (op, src) = (UnaryOp::Neg, self.register(operand)?);
            self.define(result.floor, result.line, |dst| Op::Unary { op, dst, src })?;
        }
        Some(result)
    }

    /// The variable `name`, which has just been taken. One that promises static slots is refused.
    fn variable(&mut self, name: Literal) -> Option<Pending> {
        if self.resolver.new_captures >= cost::BATCH || self.resolver.is_typed(name) {
            return None;
        }
        let form = match self.resolver.lookup(name).ok()? {
            Some(ExprKind::Literal(literal)) => Form::Literal(literal),
            Some(ExprKind::Local(binding)) => Form::Local(Var::from_u32(LOCAL + binding.as_u32())),
            Some(ExprKind::Upvalue(upvalue)) => Form::Upvalue(upvalue),
            _ => {
                let globals = self.variable(self.environment)?;
                return self.field(globals, name);
            }
        };
        Some(self.pending(form, self.progress.last.line))
    }

    /// `table.name`, on the line of the last token.
    fn field(&mut self, table: Pending, name: Literal) -> Option<Pending> {
        let form = match table.form {
            Form::Upvalue(upvalue) => Form::UpField(upvalue, name),
            _ => Form::Field(self.register(table)?, name),
        };
        let line = self.progress.last.line;
        Some(Pending {
            form,
            line,
            ..table
        })
    }

    fn name(&mut self) -> Option<Literal> {
        (self.progress.kind == Kind::Name).then(|| self.literal())?
    }

    fn suffixed(&mut self, name: Literal) -> Option<Pending> {
        self.descend()?;
        let mut left = self.variable(name)?;
        loop {
            left = match self.progress.kind {
                Kind::Dot => {
                    self.advance();
                    let name = self.name()?;
                    self.field(left, name)?
                }
                Kind::OpenBracket => self.index(left)?,
                Kind::Colon | Kind::OpenParen | Kind::OpenBrace | Kind::String => {
                    self.call(left)?
                }
                _ => break,
            };
        }
        self.depth -= 1;
        Some(left)
    }

    /// `'[' expression ']'`
    fn bracketed(&mut self) -> Option<Pending> {
        self.advance();
        let key = self.expression()?;
        self.expect(Kind::CloseBracket).map(|()| key)
    }

    fn index(&mut self, mut table: Pending) -> Option<Pending> {
        // Lua reads an indexed upvalue after the key, and anything else before.
        if !matches!(table.form, Form::Upvalue(_) | Form::Local(_)) {
            self.push(table)?;
            table.form = Form::Pushed;
        }
        let key = self.bracketed()?;
        if let Some(name) = self.as_name(key) {
            return self.field(table, name);
        }
        let key = self.operand(key)?;
        let holder = match table.form {
            Form::Upvalue(_) => self.push(self.pending(table.form, table.line))?,
            _ => self.register(table)?,
        };
        let (form, line) = (Form::Index(holder, key), self.progress.last.line);
        Some(Pending {
            form,
            line,
            ..table
        })
    }

    fn call(&mut self, callee: Pending) -> Option<Pending> {
        let floor = callee.floor;
        if self.accept(Kind::Colon) {
            let (key, line) = (self.name()?, self.progress.last.line);
            let object = self.register(callee.read_on(line))?;
            self.define(floor, line, |dst| Op::GetMethod { dst, object, key })?;
            self.set_top(floor + 2)?;
        } else {
            self.push(callee)?;
        }
        let (line, mut open) = (self.lexer.line, None);
        if matches!(self.progress.kind, Kind::String | Kind::OpenBrace) {
            let only = self.expression()?;
            self.push(only)?;
        } else {
            self.expect(Kind::OpenParen)?;
            let mut goes_on = self.progress.kind != Kind::CloseParen;
            while goes_on {
                let argument = self.expression()?.read_on(self.lexer.line);
                goes_on = self.accept(Kind::Comma);
                open = self.push_listed(argument, !goes_on)?;
            }
            self.expect(Kind::CloseParen)?;
        }
        let fixed = Count::Fixed((self.progress.top - floor - 1) as u16);
        let form = Form::Call(open.unwrap_or(fixed));
        Some(Pending { form, line, floor })
    }

    /// Pushes a member of a list, and gives the list's count if that makes it open.
    fn push_listed(&mut self, value: Pending, is_last: bool) -> Option<Option<Count>> {
        match value.form {
            Form::Call(args) if is_last => {
                self.finish_call(value, args, Count::Open)?;
                Some(Some(Count::Open))
            }
            _ => self.push(value).map(|_| None),
        }
    }

    /// A constructor, whose table it pushes.
    pub(super) fn table(&mut self) -> Option<Shape> {
        let (brace, line) = (self.lexer.start, self.progress.last.line);
        if is_listed(&mut self.hopeless.for_code, brace) {
            return None;
        }
        if let Some((start, shape)) = self.packed() {
            let (data, floor) = (Literal::DATA, self.progress.top);
            self.define(floor, line, |dst| Op::NewData { dst, data, start })?;
            return Some(shape);
        }
        let shape = self.fields(line);
        if shape.is_none() {
            self.hopeless.for_code.push(brace);
        }
        shape
    }

    fn fields(&mut self, line: u32) -> Option<Shape> {
        self.descend()?;
        let (floor, position, names) = (
            self.progress.top,
            self.prepared.insts.len(),
            self.names.len(),
        );
        let table = self.define(floor, line, |_| Op::Nop)?;
        let store_items = |count, offset| Op::InitList {
            table,
            first: temporary(floor + 1),
            count,
            offset,
        };
        let (mut waiting, mut offset, mut open) = (0, 0, None);
        self.advance();
        let mut goes_on = self.progress.kind != Kind::CloseBrace;
        while goes_on {
            let Some(item) = self.keyed_field(table, names)? else {
                goes_on = self.separator()?;
                continue;
            };
            let item = item.read_on(self.lexer.line);
            goes_on = self.separator()?;
            open = self.push_listed(item, !goes_on)?;
            waiting += u16::from(open.is_none());
            if waiting == BATCH {
                self.emit(store_items(Count::Fixed(BATCH), offset), item.line)?;
                self.set_top(floor + 1)?;
                (waiting, offset) = (0, offset + u32::from(BATCH));
            }
        }
        self.advance();
        if let Some(count) = open.or((waiting > 0).then_some(Count::Fixed(waiting))) {
            self.emit(store_items(count, offset), self.progress.last.line)?;
        }
        self.set_top(floor + 1)?;
        let (dst, shape, items) = (table, self.shape(names)?, offset + u32::from(waiting));
        self.prepared.insts[position].op = Op::NewTable { dst, shape, items };
        self.depth -= 1;
        Some(shape)
    }

    /// Stores a field that has a key, or else gives the list item that is there.
    fn keyed_field(&mut self, table: Var, names: usize) -> Option<Option<Pending>> {
        let floor = self.progress.top;
        let key = match self.progress.kind {
            Kind::OpenBracket => self.bracketed()?,
            Kind::Name => {
                let name = self.literal()?;
                if self.progress.kind != Kind::Assign {
                    return self.suffixed(name).map(Some);
                }
                self.pending(Form::Literal(name), self.progress.last.line)
            }
            _ => return self.expression().map(Some),
        };
        let (name, key) = (self.as_name(key), self.operand(key)?);
        self.expect(Kind::Assign)?;
        let value = self.expression()?;
        let src = self.operand(value)?;
        let op = match name {
            Some(key) => match self.slot(names, self.untested(key)?) {
                Some(slot) => Op::InitSlot { table, slot, src },
                None => Op::SetField { table, key, src },
            },
            None => Op::SetIndex { table, key, src },
        };
        self.emit(op, self.progress.last.line)?;
        self.set_top(floor).map(|()| None)
    }
}
