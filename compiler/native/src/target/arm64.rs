//! aarch64.

use super::code::Reference;
use super::{Assembler, Code, Label, Memory, Registers, Source, VECTOR};
use crate::SavedRegisters;
use crate::ir::{Bank, Cond, FloatOp, IntOp, UnaryOp, Width};

/// For constants and addresses. No other code uses them.
const X16: u8 = 16;
const X17: u8 = 17;
const LINK: u8 = 30;
/// The stack pointer as a base, or in adding a constant, and otherwise zero.
const ZERO: u8 = 31;
const STACK: u8 = 31;
const V31: u8 = VECTOR + 31;

const ADD: u32 = 0x8b00_0000;
const SUB: u32 = 0xcb00_0000;
const SETS_FLAGS: u32 = 0x2000_0000;
const ORR: u32 = 0xaa00_0000;
const FCMP: u32 = 0x1e60_2000;
const MINUS: u32 = 4;
const LESS: u32 = 11;
const GREATER: u32 = 12;
const NEAR: Reference = Reference::Words { bits: 19, from: 5 };
const FAR: Reference = Reference::Words { bits: 26, from: 0 };

#[derive(Default)]
pub struct Arm64(Code);

fn code_of(cond: Cond) -> u32 {
    match cond {
        Cond::Eq | Cond::Disjoint | Cond::FloatEq => 0,
        Cond::Below => 3,
        Cond::FloatLt => MINUS,
        Cond::Above => 8,
        Cond::FloatLe => 9,
        Cond::Lt => LESS,
        Cond::Le => 13,
        _ => code_of(cond.negated()) ^ 1,
    }
}

impl Arm64 {
    fn op(&mut self, opcode: u32, to: u8, a: u8, b: u8) {
        let [to, a, b] = [to, a, b].map(|register| u32::from(register & 31));
        self.0.word(opcode | b << 16 | a << 5 | to);
    }

    fn register(&mut self, source: Source, spare: u8) -> u8 {
        match source {
            Source::Register(register) => register,
            Source::Int(0) => ZERO,
            Source::Int(_) => {
                self.copy(spare, source);
                spare
            }
        }
    }

    /// `opcode` is that for adding or subtracting a register.
    fn add_or_subtract(&mut self, opcode: u32, to: u8, a: u8, b: Source) {
        match b {
            Source::Int(value @ -4095..4096) => {
                let opcode = if value < 0 {
                    opcode ^ ADD ^ SUB
                } else {
                    opcode
                };
                self.op(
                    opcode & 0xe000_0000 | 0x1100_0000 | (value.unsigned_abs() as u32) << 10,
                    to,
                    a,
                    0,
                );
            }
            _ => {
                let b = self.register(b, X17);
                self.op(opcode, to, a, b);
            }
        }
    }

    fn compare(&mut self, cond: Cond, a: u8, b: Source) -> u32 {
        match cond {
            Cond::Disjoint | Cond::Overlaps => {
                let b = self.register(b, X17);
                self.op(0xea00_0000, ZERO, a, b);
            }
            _ if let (true, Source::Register(b)) = (cond.is_on_floats(), b) => {
                self.op(FCMP, 0, a, b)
            }
            _ => self.add_or_subtract(SUB | SETS_FLAGS, ZERO, a, b),
        }
        code_of(cond)
    }

    fn transfer(&mut self, width: Width, is_load: bool, register: u8, (base, offset): Memory) {
        let (scale, is_signed) = match width {
            Width::U8 | Width::I8 => (0, width == Width::I8),
            Width::U16 | Width::I16 => (1, width == Width::I16),
            Width::U32 | Width::I32 | Width::Lanes1 => (2, width == Width::I32),
            Width::I64 | Width::F64 | Width::Lanes2 => (3, false),
            Width::Lanes4 => (4_u32, false),
        };
        let operation = if is_load && is_signed {
            2
        } else {
            u32::from(is_load) | scale >> 2 << 1
        };
        let opcode = 0x3800_0000
            | (scale & 3) << 30
            | u32::from(width.bank() != Bank::Int) << 26
            | operation << 22;
        if offset % (1 << scale) == 0 && (0..4096).contains(&(offset >> scale)) {
            self.op(
                opcode | 1 << 24 | ((offset >> scale) as u32) << 10,
                register,
                base,
                0,
            );
        } else if (-256..256).contains(&offset) {
            self.op(opcode | (offset as u32 & 511) << 12, register, base, 0);
        } else {
            self.copy(X17, Source::Int(offset.into()));
            self.op(opcode | 0x20_6800, register, base, X17);
        }
    }

    fn insert_lane(&mut self, to: u8, lane: u8, from: u8, from_lane: u8) {
        self.op(
            0x6e04_0400 | u32::from(lane) << 19 | u32::from(from_lane) << 13,
            to,
            from,
            0,
        );
    }
}

impl Assembler for Arm64 {
    const REGISTERS: Registers = Registers {
        ip: 0,
        base: 1,
        state: 2,
        frame: 3,
        fuel: 4,
        scratch: [15, 0],
        vector_scratch: [VECTOR + 30, V31],
        stack: STACK,
        ints: &[6, 7, 8, 9, 10, 11, 12, 13, 14, 5, 19, 20, 21, 22, 23, 24],
        vectors: &[
            32, 33, 34, 35, 36, 37, 38, 39, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61,
        ],
        callee_saved: 0x3f << 19,
        link: Some(LINK),
        arguments: [0, 1, 2, 3, 4, 5],
        results: [0, 1],
        pushed_bytes: 0,
    };

    fn code(&mut self) -> &mut Code {
        &mut self.0
    }

    fn align(&mut self, bytes: usize) {
        while !self.0.bytes.len().is_multiple_of(bytes) {
            self.0.word(0xd503_201f);
        }
    }

    fn copy(&mut self, to: u8, from: Source) {
        match from {
            Source::Register(from) if from == to => {}
            Source::Register(from) if to >= VECTOR => self.op(0x4ea0_1c00, to, from, from),
            Source::Register(from) => self.op(ORR, to, ZERO, from),
            Source::Int(value) => {
                let (filler, opcode) = if value < 0 {
                    (0xffff, 0x9280_0000)
                } else {
                    (0, 0xd280_0000)
                };
                let part = |index: u32| (value >> (16 * index)) as u32 & 0xffff;
                self.op(opcode | (part(0) ^ filler) << 5, to, 0, 0);
                for index in (1..4).filter(|&index| part(index) != filler) {
                    self.op(0xf280_0000 | index << 21 | part(index) << 5, to, 0, 0);
                }
            }
        }
    }

    fn load_lanes(&mut self, to: u8, halves: [u64; 2]) {
        let label = self.0.constant(halves);
        self.0.refer(0x9c00_0000 | u32::from(to & 31), label, NEAR);
    }

    fn address_of(&mut self, to: u8, label: Label) {
        self.0.refer(0x1000_0000 | u32::from(to), label, NEAR);
    }

    fn load(&mut self, width: Width, to: u8, from: Memory) {
        self.transfer(width, true, to, from);
    }

    fn store(&mut self, width: Width, to: Memory, from: Source) {
        let from = self.register(from, X16);
        self.transfer(width, false, from, to);
    }

    fn int(&mut self, op: IntOp, to: u8, a: u8, b: Source) {
        let bit_field = |opcode: u32, rotation: i64, last: i64| {
            opcode | (rotation as u32 & 63) << 16 | (last as u32 & 63) << 10
        };
        let opcode = match (op, b) {
            (IntOp::Add, _) => return self.add_or_subtract(ADD, to, a, b),
            (IntOp::Sub, _) => return self.add_or_subtract(SUB, to, a, b),
            (IntOp::Shl, Source::Int(count)) => {
                return self.op(
                    bit_field(0xd340_0000, count.wrapping_neg(), !count),
                    to,
                    a,
                    0,
                );
            }
            (IntOp::Shr, Source::Int(count)) => {
                return self.op(bit_field(0xd340_0000, count, 63), to, a, 0);
            }
            (IntOp::Sar, Source::Int(count)) => {
                return self.op(bit_field(0x9340_0000, count, 63), to, a, 0);
            }
            (IntOp::Index(shift), _) => ADD | u32::from(shift) << 10,
            (IntOp::Mul, _) => 0x9b00_7c00,
            (IntOp::MulHigh, _) => 0x9bc0_7c00,
            (IntOp::Div, _) => 0x9ac0_0800,
            (IntOp::And, _) => 0x8a00_0000,
            (IntOp::Or, _) => ORR,
            (IntOp::Xor, _) => 0xca00_0000,
            (IntOp::Shl, _) => 0x9ac0_2000,
            (IntOp::Shr, _) => 0x9ac0_2400,
            (IntOp::Sar, _) => 0x9ac0_2800,
        };
        let b = self.register(b, X17);
        self.op(opcode, to, a, b);
    }

    fn float(&mut self, op: FloatOp, bank: Bank, to: u8, a: u8, b: u8) {
        let opcodes = match op {
            FloatOp::Add => [0x1e60_2800, 0x4e20_d400],
            FloatOp::Sub => [0x1e60_3800, 0x4ea0_d400],
            FloatOp::Mul => [0x1e60_0800, 0x6e20_dc00],
            FloatOp::Div => [0x1e60_1800, 0x6e20_fc00],
            FloatOp::And => [0x4e20_1c00; 2],
            FloatOp::Xor => [0x6e20_1c00; 2],
            // The processor's own minimum differs for NaNs and zeros.
            FloatOp::Min | FloatOp::Max if bank == Bank::Float => {
                self.op(FCMP, 0, a, b);
                [0x1e60_0c00 | if op == FloatOp::Min { MINUS } else { GREATER } << 12; 2]
            }
            FloatOp::Min | FloatOp::Max => {
                let (high, low) = if op == FloatOp::Min { (b, a) } else { (a, b) };
                self.op(0x6ea0_e400, V31, high, low);
                self.op(0x6e60_1c00, V31, a, b);
                return self.copy(to, Source::Register(V31));
            }
        };
        self.op(opcodes[usize::from(bank == Bank::Vector)], to, a, b);
    }

    fn unary(&mut self, op: UnaryOp, to: u8, a: u8) {
        let opcode = match op {
            UnaryOp::Sqrt => 0x1e61_c000,
            UnaryOp::LaneSqrt => 0x1e21_c000,
            UnaryOp::Floor => 0x1e65_4000,
            UnaryOp::Ceil => 0x1e64_c000,
            UnaryOp::IntToFloat => 0x9e62_0000,
            UnaryOp::FloatToInt => 0x9e78_0000,
            UnaryOp::FromBits => 0x9e67_0000,
            UnaryOp::ToBits => 0x9e66_0000,
            UnaryOp::HighBits => 0x9eae_0000,
            UnaryOp::Narrow => 0x1e62_4000,
            UnaryOp::Widen => 0x1e22_c000,
            UnaryOp::Shuffle(lanes) if lanes == [lanes[0]; 4] => {
                0x4e04_0400 | u32::from(lanes[0]) << 19
            }
            UnaryOp::Shuffle(lanes) => {
                self.load_lanes(
                    V31,
                    [0, 2].map(|first| {
                        let [low, high] = [first, first + 1]
                            .map(|it| 0x0302_0100 + 0x0404_0404 * u64::from(lanes[it]));
                        low | high << 32
                    }),
                );
                return self.op(0x4e00_0000, to, a, V31);
            }
        };
        self.op(opcode, to, a, 0);
    }

    fn insert(&mut self, lane: u8, to: u8, a: u8, b: u8) {
        let kept = if to == b && to != a { V31 } else { b };
        self.copy(kept, Source::Register(b));
        self.copy(to, Source::Register(a));
        self.insert_lane(to, lane, kept, 0);
    }

    fn join(&mut self, to: u8, low: u8, high: u8) {
        self.unary(UnaryOp::FromBits, to, low);
        self.op(0x9eaf_0000, to, high, 0);
    }

    fn set(&mut self, cond: Cond, to: u8, a: u8, b: Source) {
        let code = self.compare(cond, a, b);
        self.op(0x9a80_0400 | (code ^ 1) << 12, to, ZERO, ZERO);
    }

    fn select(&mut self, cond: Cond, to: u8, a: u8, b: Source, [then, otherwise]: [Source; 2]) {
        let code = self.compare(cond, a, b);
        let (then, otherwise) = (self.register(then, X16), self.register(otherwise, X17));
        self.op(0x9a80_0000 | code << 12, to, then, otherwise);
    }

    fn branch(&mut self, cond: Cond, a: u8, b: Source, target: Label) {
        let code = self.compare(cond, a, b);
        self.0.refer(0x5400_0000 | code, target, NEAR);
    }

    fn branch_on_memory(&mut self, cond: Cond, width: Width, a: Memory, b: Source, target: Label) {
        self.load(width, X16, a);
        self.branch(cond, X16, b, target);
    }

    fn spend(&mut self, steps: Source, target: Label) {
        let fuel = Self::REGISTERS.fuel;
        self.add_or_subtract(SUB | SETS_FLAGS, fuel, fuel, steps);
        self.0.refer(0x5400_0000 | LESS, target, NEAR);
    }

    fn jump(&mut self, target: Label) {
        self.0.refer(0x1400_0000, target, FAR);
    }

    /// Where branch targets are checked, a function may be entered only through x16 or x17.
    fn jump_to(&mut self, register: u8) {
        self.copy(X16, Source::Register(register));
        self.op(0xd61f_0000, 0, X16, 0);
    }

    fn call(&mut self, address: u64) {
        self.copy(X16, Source::Int(address as i64));
        self.op(0xd63f_0000, 0, X16, 0);
    }

    fn call_saving(&mut self, routine: Label) {
        self.copy(X17, Source::Register(LINK));
        self.0.refer(0x9400_0000, routine, FAR);
        self.copy(LINK, Source::Register(X17));
    }

    fn saving_routine(&mut self, address: u64) {
        let bytes = size_of::<SavedRegisters>() as i64;
        let ints = (0..25)
            .filter(|&it| it != 18)
            .chain([LINK])
            .map(|it| (Width::I64, it, 8 * i32::from(it)));
        let vectors = Self::REGISTERS
            .vectors
            .iter()
            .map(|&it| (Width::Lanes4, it, 16 * i32::from(it) - 256));
        let all = ints.chain(vectors);
        self.int(IntOp::Sub, STACK, STACK, Source::Int(bytes));
        all.clone().for_each(|(width, it, offset)| {
            self.store(width, (STACK, offset), Source::Register(it))
        });
        self.int(IntOp::Add, 0, STACK, Source::Int(bytes));
        self.store(
            Width::I64,
            (STACK, 8 * SavedRegisters::STACK as i32),
            Source::Register(0),
        );
        self.int(IntOp::Add, 0, STACK, Source::Int(0));
        self.call(address);
        all.for_each(|(width, it, offset)| self.load(width, it, (STACK, offset)));
        self.int(IntOp::Add, STACK, STACK, Source::Int(bytes));
        self.0.word(0xd65f_03c0);
    }
}
