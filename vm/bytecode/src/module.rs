//! A compiled chunk in its stored form: portable, immutable and shared between VMs.

use std::sync::Arc;

use crate::{Float, Instr, Int, RecordDecl, Reg, StrConst, Text, Upvalue};

/// The most registers in a frame. Linked code addresses them by 16-bit byte offsets.
pub const MAX_REGISTERS: usize = 4000;
/// The most names in a shape, and fields in a record.
pub const MAX_SHAPE_NAMES: usize = 1024;
/// The most upvalues of a function.
pub const MAX_UPVALUES: usize = 4000;
/// The most instructions in a function.
pub const MAX_CODE: usize = (1 << 25) - 1;
/// The most bytes in a chunk, as source or in a compiled file.
pub const MAX_CHUNK: usize = 1 << 30;

/// The source of a module, without any byte-order mark or `#!` line.
#[derive(Clone, Debug)]
pub struct ModuleSource {
    pub chunk_name: Vec<u8>,
    /// A resolver that gives the very same bytes again spares the compiler comparing them.
    pub source: Arc<Vec<u8>>,
    /// The name of its mod, if that is not the chunk's. The resolver is asked for its imports as `owner:name`.
    pub owner: Option<Arc<str>>,
}

/// Finds a module for the compiler, by the name that `require` takes, or says why it cannot.
pub type Resolver<'r> = &'r dyn Fn(&[u8]) -> Result<ModuleSource, String>;

/// Is asked before the compiler uses this many more bytes. Once it has refused, it always does.
pub type Lender<'l> = &'l dyn Fn(usize) -> bool;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    /// The chunk's name as `load` takes it, such as `@main.lua`; `None` once stripped.
    pub source: Option<Text>,
    /// For a stripped module, the number under which a debug file has its name and lines.
    pub stamp: Option<u32>,
    /// The first is the entry. A function comes before its children.
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    pub params: u16,
    pub is_vararg: bool,
    /// The size of the frame.
    pub registers: u16,
    pub code: Vec<Instr>,
    /// For each instruction, how many registers are in use as it starts: every local in scope and
    /// every pending temporary, its own operands included. The collector may clear the others.
    pub live: Vec<u16>,
    pub constants: Vec<Constant>,
    /// The distinct field names of each kind of constructor, in slot order.
    pub shapes: Vec<Vec<StrConst>>,
    /// The records that the code defines or checks.
    pub records: Vec<RecordDecl>,
    /// Where each upvalue comes from, in the enclosing function.
    pub captures: Vec<Capture>,
    /// Indices into the module's functions.
    pub children: Vec<u32>,
    /// Zero for a main chunk.
    pub first_line: u32,
    pub last_line: u32,
    pub debug: DebugInfo,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    Nil,
    Bool(bool),
    Int(Int),
    Float(Float),
    Str(Text),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capture {
    Register(Reg),
    Upvalue(Upvalue),
}

/// Each list is empty once stripped.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DebugInfo {
    /// The source line of each instruction.
    pub lines: Vec<u32>,
    /// In order of declaration, with the hidden state of loops as `(for state)`.
    pub locals: Vec<Local>,
    pub upvalue_names: Vec<Text>,
}

/// A variable that is in scope for the instructions `start..end`.
#[derive(Clone, Debug, PartialEq)]
pub struct Local {
    pub name: Text,
    pub reg: Reg,
    pub start: u32,
    pub end: u32,
}

impl Module {
    /// A module whose entry is `function`, with its descendants, as `string.dump` stores it.
    ///
    /// # Panics
    /// If `function` or a child of it is not in the module.
    pub fn extract(&self, function: u32, strip: bool) -> Module {
        let mut order = vec![function];
        let mut functions = Vec::new();
        while let Some(&index) = order.get(functions.len()) {
            let mut copy = self.functions[index as usize].clone();
            for child in &mut copy.children {
                order.push(*child);
                *child = order.len() as u32 - 1;
            }
            if strip {
                copy.debug = DebugInfo::default();
            }
            functions.push(copy);
        }
        let source = if strip { None } else { self.source.clone() };
        // A debug file knows the functions by their numbers in the whole module.
        let stamp = self
            .stamp
            .filter(|_| !strip && order.iter().copied().eq(0..order.len() as u32));
        Module {
            source,
            stamp,
            functions,
        }
    }

    /// About how much memory the module takes.
    pub fn footprint(&self) -> usize {
        let functions = self.functions.iter().map(Function::footprint);
        functions.sum::<usize>() + self.source.as_ref().map_or(0, |name| name.len())
    }
}

impl Function {
    fn footprint(&self) -> usize {
        fn of<T>(list: &[T], held: impl Fn(&T) -> usize) -> usize {
            size_of_val(list) + list.iter().map(held).sum::<usize>()
        }
        let text = |constant: &Constant| match constant {
            Constant::Str(text) => text.len(),
            _ => 0,
        };
        size_of::<Function>()
            + size_of_val(&self.code[..])
            + size_of_val(&self.live[..])
            + size_of_val(&self.captures[..])
            + size_of_val(&self.debug.lines[..])
            + of(&self.constants, text)
            + of(&self.shapes, |names| size_of_val(&names[..]))
            + of(&self.records, |decl| size_of_val(&decl.fields[..]))
            + of(&self.debug.locals, |local| local.name.len())
            + of(&self.debug.upvalue_names, |name| name.len())
    }
}
