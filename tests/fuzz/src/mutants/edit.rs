//! The edits. Most aim to keep the verifier's rules and lie about the rest, since only what passes runs.

use fastrand::Rng;
use perilune_bytecode::{
    BinaryOp, Capture, CompareOp, Const, Constant, Count, FieldDefault, Float, Function, Instr,
    Int, MAX_REGISTERS, Module, OperandMut, Reg, Src, StrConst, Type, TypeKind, UnaryOp, Upvalue,
};

pub fn bytes(body: &mut Vec<u8>, random: &mut Rng) {
    let at = random.usize(..body.len());
    match random.u8(..8) {
        0 => body.insert(at, random.u8(..)),
        1 => _ = body.remove(at),
        2 => body[at] = random.u8(..),
        3 | 4 => body[at] ^= 1 << random.u8(..8),
        _ => body[at] = body[at].wrapping_add_signed(random.i8(-2..=2)),
    }
}

/// `donor` supplies instructions.
pub fn module(module: &mut Module, donor: &Module, random: &mut Rng) {
    // Longer functions are picked more often.
    let [first, second] = [(); 2].map(|()| random.usize(..module.functions.len()));
    let length = |&index: &usize| module.functions[index].code.len();
    let function = std::cmp::max_by_key(first, second, length);
    let function = &mut module.functions[function];
    let pc = random.usize(..function.code.len());
    let live = function.live[pc].min(MAX_REGISTERS as u16);
    let mut editor = Editor {
        function,
        random,
        pc,
        live,
    };
    match editor.random.u8(..20) {
        0..6 => editor.operand(),
        6..11 => editor.graft(donor),
        11 => editor.call(),
        12 => editor.remove(),
        13 | 14 => editor.constant(),
        15 => editor.live_counts(),
        16 => editor.record(),
        17 => editor.shape_or_capture(),
        18 => editor.frame(),
        _ => editor.debug_information(),
    }
}

struct Editor<'e> {
    function: &'e mut Function,
    random: &'e mut Rng,
    pc: usize,
    live: u16,
}

fn pick<T: Clone>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())].clone()
}

impl Editor<'_> {
    /// Usually below `end`.
    fn index(&mut self, end: usize) -> usize {
        let slack = if self.random.u8(..24) == 0 { 3 } else { 0 };
        self.random.usize(..(end + slack).max(1))
    }

    fn register(&mut self) -> Reg {
        Reg(self.index(self.live.into()) as u16)
    }

    fn name(&mut self) -> StrConst {
        let all = (0..self.function.constants.len() as u32).map(StrConst);
        let names: Vec<_> = all
            .filter(|&name| self.function.string(name).is_some())
            .collect();
        self.random.choice(names).unwrap_or(StrConst(0))
    }

    fn size(&mut self) -> u32 {
        match self.random.u8(..6) {
            0 => pick(
                self.random,
                &[255, 1023, 3999, 0xfff0, 0xffff, 1 << 20, u32::MAX],
            ),
            _ => self.random.u32(..6),
        }
    }

    fn ty(&mut self) -> Type {
        let kind = pick(self.random, TypeKind::ALL);
        let depth = self
            .random
            .u8(..8)
            .saturating_sub(5)
            .max(kind.is_packed_only().into());
        let is_optional = self.random.bool();
        Type {
            kind,
            depth,
            is_optional,
        }
    }

    fn change(&mut self, operand: OperandMut) {
        let Function {
            constants,
            captures,
            code,
            shapes,
            children,
            records,
            ..
        } = &*self.function;
        match operand {
            OperandMut::Reg(reg) => *reg = self.register(),
            OperandMut::Src(src) if self.random.bool() => *src = Src::Reg(self.register()),
            OperandMut::Src(src) => *src = Src::Const(Const(self.index(constants.len()) as u32)),
            OperandMut::Name(name) => *name = self.name(),
            OperandMut::Upvalue(upvalue) => upvalue.0 = self.index(captures.len()) as u16,
            OperandMut::Target(target) => {
                let suits = |&pc: &usize| self.function.live[pc] <= self.live;
                let places: Vec<_> = (0..code.len()).filter(suits).collect();
                target.0 = self.random.choice(places).unwrap_or(0) as u32;
            }
            OperandMut::Shape(shape) => shape.0 = self.index(shapes.len()) as u32,
            OperandMut::Child(child) => child.0 = self.index(children.len()) as u32,
            OperandMut::Decl(decl) => decl.0 = self.index(records.len()) as u32,
            OperandMut::Count(count) if self.random.u8(..8) == 0 => *count = Count::Open,
            OperandMut::Count(count) => *count = Count::Fixed(self.size() as u16),
            OperandMut::Short(number) => *number = self.size() as u16,
            OperandMut::Long(number) => *number = self.size(),
            OperandMut::Flag(flag) => *flag = self.random.bool(),
            OperandMut::Binary(op) => *op = pick(self.random, BinaryOp::ALL),
            OperandMut::Unary(op) => *op = pick(self.random, UnaryOp::ALL),
            OperandMut::Compare(op) => *op = pick(self.random, CompareOp::ALL),
            OperandMut::Type(ty) => *ty = self.ty(),
        }
    }

    fn operand(&mut self) {
        let mut instr = self.function.code[self.pc];
        if let Some(operand) = self.random.choice(instr.operands_mut()) {
            self.change(operand);
        }
        self.function.code[self.pc] = instr;
    }

    /// Adds an instruction of this function or of `donor`, with operands that suit its new place.
    fn graft(&mut self, donor: &Module) {
        let is_own = self.random.bool();
        let other = &donor.functions[self.random.usize(..donor.functions.len())];
        let mut instr = pick(
            self.random,
            if is_own {
                &self.function.code
            } else {
                &other.code
            },
        );
        for operand in instr.operands_mut() {
            match operand {
                OperandMut::Reg(&mut reg) | OperandMut::Src(&mut Src::Reg(reg))
                    if is_own && reg.0 < self.live && self.random.u8(..4) > 0 => {}
                OperandMut::Reg(_) | OperandMut::Src(_) | OperandMut::Target(_) => {
                    self.change(operand)
                }
                _ if is_own => {}
                _ => self.change(operand),
            }
        }
        self.insert(self.live, instr);
    }

    /// Adds a call of one live register with others, and keeps a result.
    fn call(&mut self) {
        let (func, args) = (self.live, self.random.u16(..3));
        self.function.registers = self.function.registers.max(func + 4);
        for dst in func..=func + args {
            let src = Src::Reg(self.register());
            self.insert(dst, Instr::Move { dst: Reg(dst), src });
        }
        let results = self.random.u16(1..=4);
        let call = Instr::Call {
            func: Reg(func),
            args: Count::Fixed(args),
            results: Count::Fixed(results),
        };
        self.insert(func + args + 1, call);
        let (dst, src) = (self.register(), Src::Reg(Reg(func + results - 1)));
        self.insert(func + results, Instr::Move { dst, src });
    }

    fn insert(&mut self, live: u16, instr: Instr) {
        let Function { code, debug, .. } = self.function;
        code.insert(self.pc, instr);
        if let Some(&line) = debug.lines.get(self.pc) {
            debug.lines.insert(self.pc, line);
        }
        self.function.live.insert(self.pc, live);
        self.shift(1);
        self.pc += 1;
    }

    fn remove(&mut self) {
        let Function {
            code, live, debug, ..
        } = self.function;
        if code.len() > 1 {
            code.remove(self.pc);
            live.remove(self.pc);
            debug.lines.truncate(code.len());
            self.shift(-1);
        }
    }

    /// Moves the positions after this instruction.
    fn shift(&mut self, by: i32) {
        let Function { code, debug, .. } = self.function;
        let operands = code.iter_mut().flat_map(Instr::operands_mut);
        let targets = operands.filter_map(|operand| match operand {
            OperandMut::Target(target) => Some(&mut target.0),
            _ => None,
        });
        let ranges = debug
            .locals
            .iter_mut()
            .flat_map(|local| [&mut local.start, &mut local.end]);
        for position in targets
            .chain(ranges)
            .filter(|position| **position as usize > self.pc)
        {
            *position = position.wrapping_add_signed(by);
        }
    }

    fn constant(&mut self) {
        const NAMES: &str = "__index __newindex __gc __mode __close __call __name __metatable x hp \
            next pcall select setmetatable getmetatable rawset collectgarbage yield Unit Squad -1 0x10";
        let index = self.index(self.function.constants.len());
        let Some(old) = self.function.constants.get(index) else {
            return;
        };
        let kind = match old {
            Constant::Str(_) if self.random.u8(..4) > 0 => 0,
            _ => self.random.u8(..8),
        };
        let floats = [
            0.0,
            -0.0,
            0.5,
            Float::MAX,
            Float::INFINITY,
            Float::from_bits(!0),
        ];
        self.function.constants[index] = match kind {
            0 => Constant::Str(
                pick(self.random, &Vec::from_iter(NAMES.split(' ')))
                    .as_bytes()
                    .into(),
            ),
            1 => Constant::Str(vec![b'w'; self.size() as usize % 300][..].into()),
            2 => Constant::Nil,
            3 => Constant::Bool(self.random.bool()),
            4 | 5 => Constant::Float(pick(self.random, &floats)),
            _ => Constant::Int(pick(
                self.random,
                &[0, 1, -1, 300, 1 << 24, Int::MAX, Int::MIN],
            )),
        };
    }

    fn live_counts(&mut self) {
        let (length, by) = (self.random.usize(1..4), self.random.i16(-2..=2));
        for count in self.function.live[self.pc..].iter_mut().take(length) {
            *count = count.saturating_add_signed(by);
        }
    }

    fn record(&mut self) {
        let (name, ty) = (self.name(), self.ty());
        let Some(decl) = self.random.choice(&mut self.function.records) else {
            return self.operand();
        };
        let [at, other] = [(); 2].map(|()| self.random.usize(..=decl.fields.len()));
        let defaults = [FieldDefault::None, FieldDefault::Value, FieldDefault::Thunk];
        match (self.random.u8(..6), decl.fields.get_mut(at)) {
            (0, Some(field)) => field.name = name,
            (1, Some(field)) => field.ty = ty,
            (2, Some(field)) => field.default = pick(self.random, &defaults),
            (3, Some(_)) => _ = decl.fields.remove(at),
            (4, _) => decl.fields.rotate_left(other),
            (_, Some(_)) => decl.has_parent ^= true,
            (_, None) => decl.name = name,
        }
    }

    fn shape_or_capture(&mut self) {
        let (name, index) = (self.name(), self.random.u16(..6));
        let Function {
            shapes, captures, ..
        } = self.function;
        match (
            self.random.u8(..4),
            self.random.choice(shapes),
            self.random.choice(captures),
        ) {
            (0, Some(shape), _) => shape.insert(0, name),
            (1, Some(shape), _) => _ = shape.pop(),
            (2, _, Some(capture)) => *capture = Capture::Upvalue(Upvalue(index)),
            (_, _, Some(capture)) => *capture = Capture::Register(Reg(index)),
            _ => {}
        }
    }

    fn frame(&mut self) {
        let Function {
            params,
            is_vararg,
            registers,
            ..
        } = self.function;
        match self.random.u8(..4) {
            0 => *params = self.random.u16(..=*registers),
            1 => *is_vararg ^= true,
            2 => *registers = registers.saturating_add_signed(self.random.i16(-1..=9)),
            _ => *registers = MAX_REGISTERS as u16,
        }
    }

    fn debug_information(&mut self) {
        let (reg, line) = (
            Reg(self.index(self.function.registers.into()) as u16),
            self.size(),
        );
        let debug = &mut self.function.debug;
        match (self.random.u8(..4), self.random.choice(&mut debug.locals)) {
            (0, Some(local)) => local.reg = reg,
            (1, Some(local)) => local.start = 0,
            (2, _) => debug
                .lines
                .iter_mut()
                .take(self.pc)
                .for_each(|old| *old = line),
            _ => *debug = Default::default(),
        }
    }
}
