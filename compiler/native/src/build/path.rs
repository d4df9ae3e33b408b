//! The state of the VM along one way through a region: frames, registers and unmade tables.

use std::rc::Rc;

use cranelift_entity::EntityRef;
use perilune_bytecode::{Constant as Stored, Instr, Reg, Src};

use super::Builder;
use super::sinking::SunkTable;
use super::values::{Spot, Val};
use crate::flow::RegisterSet;
use crate::ir::{Alias, Block, Pinned, SnapshotId, Value};
use crate::layout::VALUE_BYTES;
use crate::{Function, Kinds, Saved, SavedFrame, SavedTable, Site, Snapshot, UNGUESSED};

#[derive(Clone, Copy)]
pub struct Frame {
    pub function: u32,
    pub pc: u32,
    /// `None` for the region's own frame, which alone exists in memory, unless a tail call has taken
    /// that over.
    pub closure: Option<Value>,
    /// From the region's base.
    pub base: u32,
    pub extra: u32,
    pub wanted: u16,
    pub is_tail: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Register {
    /// `None` if it has not been read from the stack.
    pub value: Option<Val>,
    /// The stack does not have it.
    pub is_dirty: bool,
}

#[derive(Clone)]
pub struct Path {
    pub block: Block,
    pub frames: Vec<Frame>,
    /// Those that are live, from the region's base.
    pub registers: Vec<Register>,
    /// The end of an open run.
    pub top: Option<u32>,
    pub sunk: Vec<Rc<SunkTable>>,
    /// The tables that the current instruction has made.
    pub made: Vec<(u32, Value)>,
    /// For each part of memory, a number that changes when that may have.
    pub versions: [u32; Alias::COUNT],
    /// Steps to be paid before the next instruction.
    pub debt: Option<Value>,
    /// The attempt that a failing guard goes to.
    pub attempt: Option<usize>,
    pub snapshot: Option<SnapshotId>,
    /// The current instruction can no longer be left to the interpreter.
    pub has_changed: bool,
    /// About what share of the region's runs take it, with each loop counted once.
    pub share: f32,
}

impl Path {
    pub fn new(entry: u32) -> Path {
        let frame = Frame {
            function: 0,
            pc: entry,
            closure: None,
            base: 0,
            extra: 0,
            wanted: 0,
            is_tail: false,
        };
        Path {
            block: Block::new(0),
            frames: vec![frame],
            registers: Vec::new(),
            top: None,
            sunk: Vec::new(),
            made: Vec::new(),
            versions: std::array::from_fn(|alias| alias as u32),
            debt: None,
            attempt: None,
            snapshot: None,
            has_changed: false,
            share: 1.0,
        }
    }

    pub fn register(&self, index: u32) -> Register {
        self.registers
            .get(index as usize)
            .copied()
            .unwrap_or_default()
    }

    pub fn put(&mut self, index: u32, register: Register) {
        let index = index as usize;
        if index >= self.registers.len() {
            self.registers.resize(index + 1, Register::default());
        }
        self.registers[index] = register;
    }
}

/// A value, with the kinds that it is likely to have.
#[derive(Clone, Copy)]
pub struct Arg {
    pub value: Val,
    pub likely: Kinds,
}

impl<'a> Builder<'a, '_> {
    pub fn frame(&self) -> Frame {
        self.path.frames[self.path.frames.len() - 1]
    }

    /// Whether the running frame is the one that exists in memory.
    pub fn is_in_own_frame(&self) -> bool {
        self.frame().closure.is_none()
    }

    pub fn function(&self) -> &'a Function {
        &self.request.functions[self.frame().function as usize]
    }

    pub fn instr(&self) -> Instr {
        self.function().stored().code[self.frame().pc as usize]
    }

    pub fn site(&self) -> &'a Site {
        &self.function().sites[self.frame().pc as usize]
    }

    /// Kinds that the instruction has seen, unless it is to guess nothing.
    pub fn trusted(&self, seen: Kinds) -> Kinds {
        if self.site().seen.distrust < UNGUESSED {
            seen
        } else {
            Kinds::NONE
        }
    }

    pub fn index(&self, Reg(register): Reg) -> u32 {
        self.frame().base + u32::from(register)
    }

    /// The registers that upvalues may point to. They are read and written in memory.
    pub fn open_registers(&self) -> RegisterSet {
        match self.is_in_own_frame() {
            true => self.scopes[0].flow.open(self.frame().pc),
            false => RegisterSet::default(),
        }
    }

    pub fn stack_spot(&mut self, index: u32) -> Spot {
        let alias = match self.scopes[0].flow.captured.has(index as usize) {
            true => Alias::VARIABLES,
            false => Alias::FIXED,
        };
        Spot::new(self.pinned(Pinned::Base), index as i32 * VALUE_BYTES, alias)
    }

    /// Reads a value of the stack, with both of its halves at one time. Edited code can leave an
    /// upvalue pointing at any.
    pub fn load_from_stack(&mut self, spot: Spot, seen: Kinds) -> Val {
        let version = self.version(Alias::FIXED);
        self.path.versions[usize::from(Alias::FIXED.0)] = self.new_serial();
        let value = self.load_value(spot, seen);
        self.path.versions[usize::from(Alias::FIXED.0)] = version;
        value
    }

    pub fn slot(&mut self, index: u32, seen: Kinds) -> Val {
        if let Some(value) = self.path.register(index).value {
            return self.speculate(value, seen);
        }
        let spot = self.stack_spot(index);
        let value = self.load_from_stack(spot, seen);
        if !self.open_registers().has(index as usize) {
            let (value, is_dirty) = (Some(value), false);
            self.path.put(index, Register { value, is_dirty });
        }
        value
    }

    pub fn likely(&self, value: Val, seen: Kinds) -> Arg {
        let likely = Some(value.kinds().and(seen)).filter(|&kinds| kinds != Kinds::NONE);
        let likely = likely.unwrap_or(value.kinds());
        Arg { value, likely }
    }

    /// A register, with its type guarded if it has always had the same.
    pub fn register(&mut self, register: Reg) -> Arg {
        let seen = self.trusted(self.site().kinds(register.0));
        let value = self.slot(self.index(register), seen);
        self.likely(value, seen)
    }

    /// A register whose type is of no use to the instruction.
    pub fn unguarded(&mut self, register: Reg) -> Val {
        self.slot(self.index(register), Kinds::NONE)
    }

    pub fn source(&mut self, src: Src) -> Arg {
        let index = match src {
            Src::Reg(register) => return self.register(register),
            Src::Const(constant) => constant.0 as usize,
        };
        let constant = self.function().constants[index];
        if let Stored::Str(text) = &self.function().stored().constants[index] {
            self.texts.insert(constant.bits, text);
        }
        let value = self.constant(constant);
        self.likely(value, Kinds::NONE)
    }

    /// The text of a string that is a constant of the code.
    pub fn text_of(&self, value: Val) -> Option<&'a [u8]> {
        let Val::Typed(crate::Kind::Str, string) = value else {
            return None;
        };
        self.texts
            .get(&(self.graph.constant(string)? as u64))
            .copied()
    }

    pub fn set_slot(&mut self, index: u32, value: Val) {
        let (value, is_dirty) = (Some(self.resolved(value)), true);
        if self.path.register(index).value != value {
            self.path.put(index, Register { value, is_dirty });
        }
        self.path.has_changed = true;
    }

    pub fn set(&mut self, register: Reg, value: Val) {
        self.set_slot(self.index(register), value);
    }

    /// Puts what has become known of a value wherever that is.
    pub fn replace(&mut self, old: Val, new: Val) {
        for register in &mut self.path.registers {
            if register.value == Some(old) {
                register.value = Some(new);
            }
        }
        for table in &mut self.path.sunk {
            if table.values.contains(&old) {
                let values = Rc::make_mut(table).values.iter_mut();
                values.filter(|it| **it == old).for_each(|it| *it = new);
            }
        }
        self.path.snapshot = None;
    }

    pub fn write_back(&mut self, index: u32) {
        if let Register {
            value: Some(value),
            is_dirty: true,
        } = self.path.register(index)
        {
            let spot = self.stack_spot(index);
            self.store_value(spot, value, false);
            self.path.registers[index as usize].is_dirty = false;
            self.path.snapshot = None;
        }
    }

    pub fn snapshot(&mut self) -> SnapshotId {
        if let Some(snapshot) = self.path.snapshot {
            return snapshot;
        }
        let mut saver = Saver {
            builder: self,
            snapshot: Snapshot::default(),
            operands: Vec::new(),
            tables: Vec::new(),
        };
        saver.save_path();
        let saved = (saver.snapshot, saver.operands);
        *self.path.snapshot.insert(self.graph.snapshots.push(saved))
    }
}

struct Saver<'s, 'a, 'b> {
    builder: &'s Builder<'a, 'b>,
    snapshot: Snapshot,
    operands: Vec<Value>,
    tables: Vec<u32>,
}

impl Saver<'_, '_, '_> {
    fn operand(&mut self, value: Value) -> u16 {
        self.operands.push(self.builder.unchecked(value));
        (self.operands.len() - 1) as u16
    }

    fn save(&mut self, value: Val) -> Saved {
        match value {
            Val::Typed(kind, payload) => Saved::Known(kind, self.operand(payload)),
            Val::Boxed { tag, bits, .. } => Saved::Halves {
                bits: self.operand(bits),
                tag: self.operand(tag),
            },
            Val::Sunk(id) if let Some(index) = self.tables.iter().position(|&it| it == id) => {
                Saved::Table(index as u16)
            }
            Val::Sunk(id) => {
                let table = self.builder.sunk(id);
                let saved = SavedTable {
                    shape: table.shape,
                    class: table.class,
                    values: table.values.iter().map(|&it| self.save(it)).collect(),
                };
                self.snapshot.tables.push(saved);
                self.tables.push(id);
                Saved::Table((self.tables.len() - 1) as u16)
            }
        }
    }

    fn save_path(&mut self) {
        let path = &self.builder.path;
        let count = path.registers.iter().filter(|it| it.is_dirty).count();
        self.snapshot.frames.reserve_exact(path.frames.len());
        self.snapshot.values.reserve_exact(count);
        self.operands.reserve(count + path.frames.len() + 2);
        for frame in &path.frames {
            let saved = SavedFrame {
                function: frame.function,
                pc: frame.pc,
                closure: frame.closure.map(|closure| self.operand(closure)),
                base: frame.base,
                extra: frame.extra,
                wanted: frame.wanted,
                is_tail: frame.is_tail,
            };
            self.snapshot.frames.push(saved);
        }
        for (register, index) in path.registers.iter().zip(0..) {
            if let Some(value) = register.value.filter(|_| register.is_dirty) {
                let saved = self.save(value);
                self.snapshot.values.push((index, saved));
            }
        }
        self.snapshot.top = path.top;
    }
}
