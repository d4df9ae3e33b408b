//! x86-64.

use super::code::Reference;
use super::{Assembler, Code, Label, Memory, Registers, Source, VECTOR};
use crate::SavedRegisters;
use crate::ir::{Bank, Cond, FloatOp, IntOp, UnaryOp, Width};

const RAX: u8 = 0;
const RCX: u8 = 1;
const RDX: u8 = 2;
const RBX: u8 = 3;
const RSP: u8 = 4;
const RSI: u8 = 6;
const RDI: u8 = 7;
const XMM15: u8 = VECTOR + 15;

/// The numbers of the operations that share their encodings.
const ADD: u8 = 0;
const OR: u8 = 1;
const AND: u8 = 4;
const SUB: u8 = 5;
const XOR: u8 = 6;
const CMP: u8 = 7;

const EQUAL: u8 = 4;
const NOT_EQUAL: u8 = 5;
const UNORDERED: u8 = 10;
const LESS: u8 = 12;

/// The operand that may be in memory.
#[derive(Clone, Copy)]
enum Place {
    Register(u8),
    Offset(Memory),
    /// A base, an index and its shift.
    Indexed(u8, u8, u8),
    Label(Label),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Size {
    Byte,
    Default,
    Wide,
}

#[derive(Default)]
pub struct X64(Code);

impl X64 {
    /// `prefix` is 0 for none.
    fn op(&mut self, prefix: u8, size: Size, opcode: &[u8], register: u8, place: Place) {
        let (base, index) = match place {
            Place::Register(base) | Place::Offset((base, _)) => (base, 0),
            Place::Indexed(base, index, _) => (base, index),
            Place::Label(_) => (0, 0),
        };
        let extension = u8::from(size == Size::Wide) << 3
            | (register & 8) >> 1
            | (index & 8) >> 2
            | (base & 8) >> 3;
        let bytes = &mut self.0.bytes;
        bytes.extend((prefix != 0).then_some(prefix));
        bytes.extend((extension != 0 || size == Size::Byte).then_some(0x40 | extension));
        bytes.extend(opcode);
        let (middle, base) = ((register & 7) << 3, base & 7);
        match place {
            Place::Register(_) => bytes.push(0xc0 | middle | base),
            Place::Offset((_, offset)) => {
                let length = if offset == 0 && base != 5 {
                    0
                } else if i8::try_from(offset).is_ok() {
                    1
                } else {
                    2
                };
                bytes.push(length << 6 | middle | base);
                bytes.extend((base == RSP).then_some(0x24));
                bytes.extend(&offset.to_le_bytes()[..[0, 1, 4][usize::from(length)]]);
            }
            Place::Indexed(_, _, shift) => {
                bytes.extend([
                    u8::from(base == 5) << 6 | middle | 4,
                    shift << 6 | (index & 7) << 3 | base,
                ]);
                bytes.extend((base == 5).then_some(0));
            }
            Place::Label(label) => {
                bytes.push(middle | 5);
                self.0.refer(0, label, Reference::Bytes);
            }
        }
    }

    fn wide(&mut self, opcode: &[u8], register: u8, place: Place) {
        self.op(0, Size::Wide, opcode, register, place);
    }

    fn sse(&mut self, prefix: u8, opcode: u8, to: u8, from: u8) {
        self.op(
            prefix,
            Size::Default,
            &[0x0f, opcode],
            to,
            Place::Register(from),
        );
    }

    /// An instruction of SSE4.1 that ends in a byte.
    fn sse4(&mut self, size: Size, opcode: u8, register: u8, other: u8, byte: u8) {
        self.op(
            0x66,
            size,
            &[0x0f, 0x3a, opcode],
            register,
            Place::Register(other),
        );
        self.0.bytes.push(byte);
    }

    fn place(&mut self, source: Source) -> Place {
        match source {
            Source::Register(register) => Place::Register(register),
            Source::Int(value) => Place::Label(self.0.constant([value as u64, 0])),
        }
    }

    fn with_immediate(&mut self, size: Size, operation: u8, place: Place, value: i32) {
        let is_short = i8::try_from(value).is_ok();
        self.op(
            0,
            size,
            &[if is_short { 0x83 } else { 0x81 }],
            operation,
            place,
        );
        self.0
            .bytes
            .extend(&value.to_le_bytes()[..if is_short { 1 } else { 4 }]);
    }

    fn arithmetic(&mut self, operation: u8, register: u8, source: Source) {
        match small(source) {
            Some(value) => {
                self.with_immediate(Size::Wide, operation, Place::Register(register), value)
            }
            None => {
                let place = self.place(source);
                self.wide(&[operation << 3 | 3], register, place);
            }
        }
    }

    fn move_register(&mut self, to: u8, from: u8) {
        self.copy(to, Source::Register(from));
    }

    fn shift(&mut self, operation: u8, register: u8, count: u8) {
        self.wide(&[0xc1], operation, Place::Register(register));
        self.0.bytes.push(count);
    }

    /// Sets the flags, and gives the condition's code. Floats are equal only if they are also ordered.
    fn compare(&mut self, cond: Cond, a: u8, b: Source) -> u8 {
        match (cond, b, small(b)) {
            (Cond::Disjoint | Cond::Overlaps, _, Some(mask)) => {
                self.wide(&[0xf7], 0, Place::Register(a));
                self.0.word(mask as u32);
            }
            (Cond::Disjoint | Cond::Overlaps, ..) => {
                let place = self.place(b);
                self.wide(&[0x85], a, place);
            }
            (_, Source::Register(b), _) if cond.is_on_floats() => self.sse(0x66, 0x2e, b, a),
            (_, _, Some(0)) => self.wide(&[0x85], a, Place::Register(a)),
            _ => self.arithmetic(CMP, a, b),
        }
        code_of(cond)
    }

    fn jump_if(&mut self, code: u8, target: Label) {
        self.0.bytes.extend([0x0f, 0x80 | code]);
        self.0.refer(0, target, Reference::Bytes);
    }

    /// `rax` times or by `b`, with `rdx` put aside.
    fn long_arithmetic(&mut self, op: IntOp, to: u8, a: u8, b: Source) {
        let place = self.place(b);
        self.move_register(RDI, RDX);
        self.move_register(RAX, a);
        if op == IntOp::MulHigh {
            self.wide(&[0xf7], 4, place);
            self.move_register(to, RDX);
        } else {
            // Many processors divide 32 bits several times as fast.
            let (narrow, done) = (self.0.label(), self.0.label());
            self.move_register(RDX, RAX);
            self.arithmetic(OR, RDX, b);
            self.shift(5, RDX, 32);
            self.jump_if(EQUAL, narrow);
            self.copy(RDX, Source::Int(0));
            self.wide(&[0xf7], 6, place);
            self.jump(done);
            self.0.bind(narrow);
            self.op(0, Size::Default, &[0xf7], 6, place);
            self.0.bind(done);
            self.move_register(to, RAX);
        }
        self.move_register(RDX, RDI);
    }

    /// Gets `a` into `to` for an instruction of two operands, and gives where `b` is then.
    fn destructive(&mut self, to: u8, a: u8, b: u8) -> u8 {
        let spare = if to >= VECTOR { XMM15 } else { RAX };
        let kept = if to == b && to != a { spare } else { b };
        self.move_register(kept, b);
        self.move_register(to, a);
        kept
    }
}

fn small(source: Source) -> Option<i32> {
    match source {
        Source::Int(value) => value.try_into().ok(),
        Source::Register(_) => None,
    }
}

/// Floats are compared the other way round, so that unordered ones count as not above.
fn code_of(cond: Cond) -> u8 {
    match cond {
        Cond::Below => 2,
        Cond::NotBelow | Cond::FloatLe => 3,
        Cond::Eq | Cond::Disjoint | Cond::FloatEq => EQUAL,
        Cond::NotAbove | Cond::FloatNotLt => 6,
        Cond::Above | Cond::FloatLt => 7,
        Cond::Lt => LESS,
        Cond::Le => 14,
        _ => code_of(cond.negated()) ^ 1,
    }
}

impl Assembler for X64 {
    const REGISTERS: Registers = Registers {
        ip: RDI,
        base: RSI,
        state: RDX,
        frame: RCX,
        fuel: 8,
        scratch: [RAX, RDI],
        vector_scratch: [VECTOR + 14, XMM15],
        stack: RSP,
        ints: &[9, 10, 11, RBX, 14, 15, 12, 13, 5],
        vectors: &[32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45],
        callee_saved: 1 << RBX | 1 << 5 | 0xf000,
        link: None,
        arguments: [RDI, RSI, RDX, RCX, 8, 9],
        results: [RAX, RDX],
        pushed_bytes: 8,
    };

    fn code(&mut self) -> &mut Code {
        &mut self.0
    }

    fn align(&mut self, bytes: usize) {
        const NOTHING: [&[u8]; 8] = [
            &[0x90],
            &[0x66, 0x90],
            &[0x0f, 0x1f, 0],
            &[0x0f, 0x1f, 0x40, 0],
            &[0x0f, 0x1f, 0x44, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
            &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
            &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        ];
        while let missing @ 1.. = self.0.bytes.len().wrapping_neg() % bytes {
            self.0.bytes.extend(NOTHING[missing.min(8) - 1]);
        }
    }

    /// It leaves the flags alone.
    fn copy(&mut self, to: u8, from: Source) {
        match (from, small(from)) {
            (Source::Register(from), _) if from == to => {}
            (Source::Register(from), _) if to >= VECTOR => self.sse(0, 0x28, to, from),
            (Source::Register(from), _) => self.wide(&[0x8b], to, Place::Register(from)),
            (_, Some(value @ ..0)) => {
                self.wide(&[0xc7], 0, Place::Register(to));
                self.0.word(value as u32);
            }
            (Source::Int(value), _) => {
                let is_wide = u32::try_from(value).is_err();
                let extension = u8::from(is_wide) << 3 | to >> 3;
                self.0
                    .bytes
                    .extend((extension != 0).then_some(0x40 | extension));
                self.0.bytes.push(0xb8 | to & 7);
                self.0
                    .bytes
                    .extend(&value.to_le_bytes()[..if is_wide { 8 } else { 4 }]);
            }
        }
    }

    fn load_lanes(&mut self, to: u8, halves: [u64; 2]) {
        if halves == [0; 2] {
            return self.sse(0, 0x57, to, to);
        }
        let label = self.0.constant(halves);
        self.op(0, Size::Default, &[0x0f, 0x10], to, Place::Label(label));
    }

    fn address_of(&mut self, to: u8, label: Label) {
        self.wide(&[0x8d], to, Place::Label(label));
    }

    fn load(&mut self, width: Width, to: u8, from: Memory) {
        let (prefix, size, opcode): (_, _, &[u8]) = match width {
            Width::U8 => (0, Size::Default, &[0x0f, 0xb6]),
            Width::I8 => (0, Size::Wide, &[0x0f, 0xbe]),
            Width::U16 => (0, Size::Default, &[0x0f, 0xb7]),
            Width::I16 => (0, Size::Wide, &[0x0f, 0xbf]),
            Width::U32 => (0, Size::Default, &[0x8b]),
            Width::I32 => (0, Size::Wide, &[0x63]),
            Width::I64 => (0, Size::Wide, &[0x8b]),
            Width::F64 | Width::Lanes2 => (0xf2, Size::Default, &[0x0f, 0x10]),
            Width::Lanes1 => (0xf3, Size::Default, &[0x0f, 0x10]),
            Width::Lanes4 => (0, Size::Default, &[0x0f, 0x10]),
        };
        self.op(prefix, size, opcode, to, Place::Offset(from));
    }

    fn store(&mut self, width: Width, to: Memory, from: Source) {
        let (prefix, size, bytes) = match width {
            Width::U8 | Width::I8 => (0, Size::Byte, 1),
            Width::U16 | Width::I16 => (0x66, Size::Default, 2),
            Width::U32 | Width::I32 => (0, Size::Default, 4),
            Width::I64 => (0, Size::Wide, 4),
            Width::F64 | Width::Lanes2 => (0xf2, Size::Default, 0),
            Width::Lanes1 => (0xf3, Size::Default, 0),
            Width::Lanes4 => (0, Size::Default, 0),
        };
        let (place, is_larger) = (Place::Offset(to), u8::from(bytes > 1));
        match from {
            Source::Register(from) if bytes == 0 => {
                self.op(prefix, size, &[0x0f, 0x11], from, place)
            }
            Source::Register(from) => self.op(prefix, size, &[0x88 | is_larger], from, place),
            Source::Int(value) if size != Size::Wide || small(from).is_some() => {
                self.op(prefix, size, &[0xc6 | is_larger], 0, place);
                self.0.bytes.extend(&value.to_le_bytes()[..bytes]);
            }
            Source::Int(_) => {
                self.copy(RAX, from);
                self.store(width, to, Source::Register(RAX));
            }
        }
    }

    fn int(&mut self, op: IntOp, to: u8, a: u8, b: Source) {
        let shift = match op {
            IntOp::Shl => 4,
            IntOp::Shr => 5,
            _ => 7,
        };
        match (op, b, small(b)) {
            (IntOp::Add, _, Some(offset)) => self.wide(&[0x8d], to, Place::Offset((a, offset))),
            (IntOp::Add, Source::Register(b), _) => self.wide(&[0x8d], to, Place::Indexed(a, b, 0)),
            (IntOp::Index(shift @ ..4), Source::Register(b), _) => {
                self.wide(&[0x8d], to, Place::Indexed(a, b, shift))
            }
            (IntOp::Index(count), ..) => {
                self.copy(RAX, b);
                self.shift(4, RAX, count);
                self.wide(&[0x8d], to, Place::Indexed(a, RAX, 0));
            }
            (IntOp::Mul, _, Some(factor)) => {
                self.wide(&[0x69], to, Place::Register(a));
                self.0.word(factor as u32);
            }
            (IntOp::MulHigh | IntOp::Div, ..) => self.long_arithmetic(op, to, a, b),
            (IntOp::Shl | IntOp::Shr | IntOp::Sar, Source::Int(count), _) => {
                self.move_register(to, a);
                self.shift(shift, to, count as u8 & 63);
            }
            (IntOp::Shl | IntOp::Shr | IntOp::Sar, ..) => {
                self.move_register(RDI, RCX);
                self.copy(RCX, b);
                self.move_register(to, a);
                self.wide(&[0xd3], shift, Place::Register(to));
                self.move_register(RCX, RDI);
            }
            (_, Source::Register(b), _) if b == to && a != to && op != IntOp::Sub => {
                self.int(op, to, b, Source::Register(a));
            }
            _ => {
                let b = match b {
                    Source::Register(b) => Source::Register(self.destructive(to, a, b)),
                    Source::Int(_) => {
                        self.move_register(to, a);
                        b
                    }
                };
                let operation = match op {
                    IntOp::Add => ADD,
                    IntOp::Sub => SUB,
                    IntOp::And => AND,
                    IntOp::Or => OR,
                    IntOp::Xor => XOR,
                    _ => {
                        let place = self.place(b);
                        return self.wide(&[0x0f, 0xaf], to, place);
                    }
                };
                self.arithmetic(operation, to, b);
            }
        }
    }

    fn float(&mut self, op: FloatOp, bank: Bank, to: u8, a: u8, b: u8) {
        let prefix = if bank == Bank::Float { 0xf2 } else { 0 };
        let (prefix, opcode) = match op {
            FloatOp::Add => (prefix, 0x58),
            FloatOp::Mul => (prefix, 0x59),
            FloatOp::Sub => (prefix, 0x5c),
            FloatOp::Min => (prefix, 0x5d),
            FloatOp::Div => (prefix, 0x5e),
            FloatOp::Max => (prefix, 0x5f),
            FloatOp::And => (0, 0x54),
            FloatOp::Xor => (0, 0x57),
        };
        let b = self.destructive(to, a, b);
        self.sse(prefix, opcode, to, b);
    }

    fn unary(&mut self, op: UnaryOp, to: u8, a: u8) {
        let from = Place::Register(a);
        // These keep the rest of their result's register, and so would wait for it.
        if matches!(
            op,
            UnaryOp::Sqrt
                | UnaryOp::LaneSqrt
                | UnaryOp::Floor
                | UnaryOp::Ceil
                | UnaryOp::Narrow
                | UnaryOp::Widen
        ) {
            self.move_register(to, a);
        }
        match op {
            UnaryOp::Sqrt => self.sse(0xf2, 0x51, to, to),
            UnaryOp::LaneSqrt => self.sse(0xf3, 0x51, to, to),
            UnaryOp::Floor => self.sse4(Size::Default, 0x0b, to, to, 9),
            UnaryOp::Ceil => self.sse4(Size::Default, 0x0b, to, to, 10),
            UnaryOp::Narrow => self.sse(0xf2, 0x5a, to, to),
            UnaryOp::Widen => self.sse(0xf3, 0x5a, to, to),
            UnaryOp::IntToFloat => {
                self.sse(0, 0x57, to, to);
                self.op(0xf2, Size::Wide, &[0x0f, 0x2a], to, from);
            }
            UnaryOp::FloatToInt => self.op(0xf2, Size::Wide, &[0x0f, 0x2c], to, from),
            UnaryOp::FromBits => self.op(0x66, Size::Wide, &[0x0f, 0x6e], to, from),
            UnaryOp::ToBits => self.op(0x66, Size::Wide, &[0x0f, 0x7e], a, Place::Register(to)),
            UnaryOp::HighBits => self.sse4(Size::Wide, 0x16, a, to, 1),
            UnaryOp::Shuffle(lanes) => {
                self.sse(0x66, 0x70, to, a);
                self.0
                    .bytes
                    .push(lanes.iter().rev().fold(0, |all, lane| all << 2 | lane));
            }
        }
    }

    fn insert(&mut self, lane: u8, to: u8, a: u8, b: u8) {
        let b = self.destructive(to, a, b);
        self.sse4(Size::Default, 0x21, to, b, lane << 4);
    }

    fn join(&mut self, to: u8, low: u8, high: u8) {
        self.unary(UnaryOp::FromBits, to, low);
        self.sse4(Size::Wide, 0x22, to, high, 1);
    }

    fn set(&mut self, cond: Cond, to: u8, a: u8, b: Source) {
        let code = self.compare(cond, a, b);
        self.op(
            0,
            Size::Default,
            &[0x0f, 0x90 | code],
            0,
            Place::Register(RAX),
        );
        if let Cond::FloatEq | Cond::FloatNe = cond {
            let (code, operation) = if cond == Cond::FloatEq {
                (UNORDERED ^ 1, AND)
            } else {
                (UNORDERED, OR)
            };
            self.op(0, Size::Byte, &[0x0f, 0x90 | code], 0, Place::Register(RDI));
            self.op(
                0,
                Size::Byte,
                &[operation << 3 | 2],
                RAX,
                Place::Register(RDI),
            );
        }
        self.op(0, Size::Default, &[0x0f, 0xb6], to, Place::Register(RAX));
    }

    fn select(
        &mut self,
        cond: Cond,
        to: u8,
        a: u8,
        b: Source,
        [mut then, mut otherwise]: [Source; 2],
    ) {
        let mut code = self.compare(cond, a, b);
        if then == Source::Register(to) {
            (then, otherwise, code) = (otherwise, then, code ^ 1);
        }
        let then = match then {
            Source::Register(register) => register,
            Source::Int(_) => {
                self.copy(RAX, then);
                RAX
            }
        };
        self.copy(to, otherwise);
        self.wide(&[0x0f, 0x40 | code], to, Place::Register(then));
    }

    fn branch(&mut self, cond: Cond, a: u8, b: Source, target: Label) {
        let code = self.compare(cond, a, b);
        match cond {
            Cond::FloatEq => {
                self.0.bytes.extend([0x70 | UNORDERED, 6]);
                self.jump_if(EQUAL, target);
            }
            Cond::FloatNe => [NOT_EQUAL, UNORDERED]
                .into_iter()
                .for_each(|code| self.jump_if(code, target)),
            _ => self.jump_if(code, target),
        }
    }

    fn branch_on_memory(&mut self, cond: Cond, width: Width, a: Memory, b: Source, target: Label) {
        let place = Place::Offset(a);
        match (width, b, small(b)) {
            (Width::I64, _, Some(value)) => self.with_immediate(Size::Wide, CMP, place, value),
            (Width::I64, Source::Register(b), _) => self.wide(&[CMP << 3 | 1], b, place),
            (Width::I32, _, Some(value)) | (Width::U32, _, Some(value @ 0..))
                if matches!(cond, Cond::Eq | Cond::Ne) =>
            {
                self.with_immediate(Size::Default, CMP, place, value);
            }
            _ => {
                self.load(width, RAX, a);
                return self.branch(cond, RAX, b, target);
            }
        }
        self.jump_if(code_of(cond), target);
    }

    fn spend(&mut self, steps: Source, target: Label) {
        self.arithmetic(SUB, Self::REGISTERS.fuel, steps);
        self.jump_if(LESS, target);
    }

    fn jump(&mut self, target: Label) {
        self.0.bytes.push(0xe9);
        self.0.refer(0, target, Reference::Bytes);
    }

    fn jump_to(&mut self, register: u8) {
        self.op(0, Size::Default, &[0xff], 4, Place::Register(register));
    }

    fn call(&mut self, address: u64) {
        let place = self.place(Source::Int(address as i64));
        self.op(0, Size::Default, &[0xff], 2, place);
    }

    fn call_saving(&mut self, routine: Label) {
        self.0.bytes.push(0xe8);
        self.0.refer(0, routine, Reference::Bytes);
    }

    fn saving_routine(&mut self, address: u64) {
        let bytes = size_of::<SavedRegisters>() as i32;
        let ints = (0..16)
            .filter(|&it| it != RSP)
            .map(|it| (Width::I64, it, 8 * i32::from(it)));
        let vectors = Self::REGISTERS
            .vectors
            .iter()
            .map(|&it| (Width::Lanes4, it, 16 * i32::from(it) - 256));
        let all = ints.chain(vectors);
        self.int(IntOp::Add, RSP, RSP, Source::Int((-bytes).into()));
        all.clone()
            .for_each(|(width, it, offset)| self.store(width, (RSP, offset), Source::Register(it)));
        self.int(IntOp::Add, RAX, RSP, Source::Int((bytes + 8).into()));
        self.store(
            Width::I64,
            (RSP, 8 * SavedRegisters::STACK as i32),
            Source::Register(RAX),
        );
        self.move_register(RDI, RSP);
        self.move_register(RBX, RSP);
        self.arithmetic(AND, RSP, Source::Int(-16));
        self.call(address);
        self.move_register(RSP, RBX);
        all.for_each(|(width, it, offset)| self.load(width, it, (RSP, offset)));
        self.int(IntOp::Add, RSP, RSP, Source::Int(bytes.into()));
        self.0.bytes.push(0xc3);
    }
}
