//! Names a function by where its closure is first stored.
//!
//! One function may define any number of others, so each is indexed once, and no search from a
//! definition goes far.

use std::collections::HashMap;

use perilune_bytecode::{Function, Instr, Local, Module, Reg, Src, StrConst, Upvalue};

use super::names::lossy;

/// How many instructions after making a closure may store it, and how many before that store may
/// fetch the table.
const STORE_DISTANCE: usize = 4;
const TABLE_DISTANCE: usize = 16;

/// The names of those functions of `module` that have one, by index.
pub fn names(module: &Module) -> HashMap<u32, String> {
    let mut names = HashMap::new();
    for function in module.functions.iter().filter(|it| !it.children.is_empty()) {
        let mut parent = Parent::new(function);
        for (pc, instr) in function.code.iter().enumerate() {
            match *instr {
                Instr::NewTable { dst, shape, .. } => {
                    parent.shapes.insert(dst.0, shape.0 as usize);
                }
                Instr::Closure { dst, child } if let Some(name) = parent.name(pc, dst) => {
                    names.insert(function.children[child.0 as usize], name);
                }
                _ => {}
            }
        }
    }
    names
}

struct Parent<'f> {
    function: &'f Function,
    /// By register, and then by where they start.
    locals: Vec<&'f Local>,
    /// The shape of the last table so far that was made in each register.
    shapes: HashMap<u16, usize>,
}

impl<'f> Parent<'f> {
    fn new(function: &'f Function) -> Self {
        let mut locals: Vec<_> = function.debug.locals.iter().collect();
        locals.sort_by_key(|local| (local.reg, local.start));
        let shapes = HashMap::new();
        Self {
            function,
            locals,
            shapes,
        }
    }

    fn local(&self, reg: Reg, pc: usize) -> Option<&'f [u8]> {
        let has_started = |local: &&Local| (local.reg, local.start as usize) <= (reg, pc);
        let local = self.locals[..self.locals.partition_point(has_started)].last()?;
        (local.reg == reg && pc < local.end as usize).then_some(&local.name[..])
    }

    fn upvalue(&self, upvalue: Upvalue) -> Option<&'f [u8]> {
        let names = &self.function.debug.upvalue_names;
        names.get(usize::from(upvalue.0)).map(|name| &name[..])
    }

    /// The variable or field that the table in `reg` comes from.
    fn table(&self, mut reg: Reg, pc: usize) -> Option<&'f [u8]> {
        for pc in (1..=pc).rev().take(TABLE_DISTANCE) {
            if let Some(name) = self.local(reg, pc) {
                return Some(name);
            }
            match self.function.code[pc - 1] {
                Instr::GetUpvalue { dst, upvalue } if dst == reg => return self.upvalue(upvalue),
                Instr::GetUpField { dst, key, .. }
                | Instr::GetField { dst, key, .. }
                | Instr::GetUpSlot { dst, key, .. }
                | Instr::GetSlot { dst, key, .. }
                    if dst == reg =>
                {
                    return self.function.string(key);
                }
                Instr::Move {
                    dst,
                    src: Src::Reg(source),
                } if dst == reg => reg = source,
                Instr::Closure { dst, .. } | Instr::Move { dst, .. } if dst != reg => {}
                Instr::SetField { .. } | Instr::SetSlot { .. } => {}
                instr if is_fetch(instr) => {}
                _ => break,
            }
        }
        None
    }

    fn member(&self, table: Option<&[u8]>, key: StrConst) -> Option<String> {
        let key = lossy(self.function.string(key)?);
        Some(match table {
            None | Some(b"_ENV" | b"?") => key,
            Some(table) => format!("{}.{key}", lossy(table)),
        })
    }

    /// The name of the closure that the instruction at `pc` makes in `reg`.
    fn name(&self, pc: usize, reg: Reg) -> Option<String> {
        if let Some(name) = self.local(reg, pc + 1) {
            return Some(lossy(name));
        }
        let following = self.function.code.iter().enumerate().skip(pc + 1);
        let mut near = following.take(STORE_DISTANCE);
        let (at, &store) = near.find(|&(_, &instr)| !is_fetch(instr))?;
        let closure = Src::Reg(reg);
        match store {
            Instr::SetField { table, key, src }
            | Instr::SetSlot {
                table, key, src, ..
            } if src == closure => self.member(self.table(table, at), key),
            Instr::SetUpField { table, key, src }
            | Instr::SetUpSlot {
                table, key, src, ..
            } if src == closure => self.member(self.upvalue(table), key),
            Instr::SetUpvalue { upvalue, src } if src == closure => {
                self.upvalue(upvalue).map(lossy)
            }
            Instr::Move { dst, src } if src == closure => self.local(dst, at + 1).map(lossy),
            Instr::InitSlot { table, slot, src } if src == closure => {
                let shape = &self.function.shapes[*self.shapes.get(&table.0)?];
                self.member(None, *shape.get(usize::from(slot))?)
            }
            _ => None,
        }
    }
}

fn is_fetch(instr: Instr) -> bool {
    matches!(
        instr,
        Instr::GetUpField { .. }
            | Instr::GetField { .. }
            | Instr::GetUpSlot { .. }
            | Instr::GetSlot { .. }
            | Instr::GetUpvalue { .. }
    )
}
