//! What reports call functions, and making the names that scripts chose safe to show.

use std::collections::HashMap;
use std::sync::Arc;

use perilune_bytecode::{Function, Instr, Module, NameKind, Reg, Src};
use perilune_vm::recording::{Origin, Routine};

/// How many instructions after making a closure may store it. Naming any more takes too long.
const STORE_DISTANCE: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Script,
    Native,
    Collector,
}

/// The texts are as the script has them, so each format escapes them.
pub struct Name {
    pub kind: Kind,
    pub name: String,
    /// Empty unless it is a script's, and then `line` is where it is defined.
    pub file: String,
    pub line: u32,
    /// The mod that loaded it.
    pub owner: Option<Arc<str>>,
    /// It comes from a file, and not from a string that some script loaded.
    pub is_in_file: bool,
}

impl Name {
    /// `update (world.lua:12)`, `string.rep [native]` or `[collector]`, escaped.
    pub fn label(&self) -> String {
        match self.kind {
            Kind::Script if self.file.is_empty() => format!("[{}]", self.name),
            Kind::Script => format!("{} ({})", printable(&self.name), self.position(self.line)),
            Kind::Native => format!("{} [native]", printable(&self.name)),
            Kind::Collector => "[collector]".into(),
        }
    }

    /// `world.lua:12`, escaped.
    pub fn position(&self, line: u32) -> String {
        match line {
            0 => printable(&self.file),
            _ => format!("{}:{line}", printable(&self.file)),
        }
    }
}

/// Escapes whatever could steer a terminal or break a line, and cuts the middle out of a long text.
pub fn printable(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\'' | '\\' => character.to_string(),
        _ => character.escape_debug().to_string(),
    };
    shortened(text, 120).chars().map(escape).collect()
}

pub fn shortened(text: &str, most: usize) -> String {
    let length = text.chars().count();
    if length <= most {
        return text.into();
    }
    let (head, tail) = (most / 2 - 2, most - most / 2 - 1);
    let start: String = text.chars().take(head).collect();
    start + "..." + &text.chars().skip(length - tail).collect::<String>()
}

pub fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

pub fn of_routines(routines: &[Routine]) -> Vec<Name> {
    let mut definitions = HashMap::new();
    let name = |routine: &Routine| {
        let plain = |kind, name| Name {
            kind,
            name,
            file: String::new(),
            line: 0,
            owner: None,
            is_in_file: false,
        };
        let (module, index) = match &routine.origin {
            Origin::Script(module, index) => (module, *index),
            Origin::Native(name) => return plain(Kind::Native, lossy(name)),
            Origin::Collector => return plain(Kind::Collector, "collector".into()),
            Origin::Others => return plain(Kind::Script, "others".into()),
        };
        let definitions = definitions
            .entry(Arc::as_ptr(module))
            .or_insert_with(|| find_definitions(module));
        let line = module.functions[index as usize].first_line;
        let defined = definitions
            .get(&index)
            .and_then(|&(parent, pc)| name_at_definition(&module.functions[parent], pc));
        let source = module.source.as_deref().unwrap_or(b"=?");
        Name {
            kind: Kind::Script,
            name: defined
                .unwrap_or_else(|| if line == 0 { "main chunk" } else { "function" }.into()),
            file: source
                .strip_prefix(b"@")
                .filter(|path| !path.is_empty())
                .map_or_else(|| lossy(&module.short_source(index)), lossy),
            line,
            owner: routine.owner.clone(),
            is_in_file: source.starts_with(b"@"),
        }
    };
    routines.iter().map(name).collect()
}

/// For each function, the function and the instruction that make its closures.
fn find_definitions(module: &Module) -> HashMap<u32, (usize, usize)> {
    let mut definitions = HashMap::new();
    for (parent, function) in module.functions.iter().enumerate() {
        for (pc, instr) in function.code.iter().enumerate() {
            if let Instr::Closure { child, .. } = instr {
                definitions.insert(function.children[child.0 as usize], (parent, pc));
            }
        }
    }
    definitions
}

/// The variable or field in which the closure that is made at `pc` is first stored.
fn name_at_definition(function: &Function, pc: usize) -> Option<String> {
    let Instr::Closure { dst, .. } = function.code[pc] else {
        return None;
    };
    let local = |reg: Reg, at: usize| {
        function
            .locals_at(at + 1)
            .filter(|local| local.reg == reg)
            .last()
            .map(|local| lossy(&local.name))
    };
    let upvalue = |index: u16| {
        function
            .debug
            .upvalue_names
            .get(usize::from(index))
            .map(|name| &name[..])
    };
    let member = |table: Option<&[u8]>, key| {
        let key = lossy(function.string(key)?);
        Some(match table {
            None | Some(b"_ENV" | b"?") => key,
            Some(table) => format!("{}.{key}", lossy(table)),
        })
    };
    if let Some(name) = local(dst, pc) {
        return Some(name);
    }
    let closure = Src::Reg(dst);
    for (at, &instr) in function
        .code
        .iter()
        .enumerate()
        .skip(pc + 1)
        .take(STORE_DISTANCE)
    {
        return match instr {
            Instr::SetField { table, key, src }
            | Instr::SetSlot {
                table, key, src, ..
            } if src == closure => {
                let table = function.operand_name(at, Src::Reg(table));
                member(
                    table
                        .filter(|(kind, _)| *kind != NameKind::Constant)
                        .map(|(_, name)| name),
                    key,
                )
            }
            Instr::SetUpField { table, key, src }
            | Instr::SetUpSlot {
                table, key, src, ..
            } if src == closure => member(upvalue(table.0), key),
            Instr::SetUpvalue {
                upvalue: index,
                src,
            } if src == closure => upvalue(index.0).map(lossy),
            Instr::Move { dst, src } if src == closure => local(dst, at),
            Instr::InitSlot { table, slot, src } if src == closure => {
                let shape = function.code[..at]
                    .iter()
                    .rev()
                    .find_map(|instr| match *instr {
                        Instr::NewTable { dst, shape, .. } if dst == table => Some(shape),
                        _ => None,
                    })?;
                member(
                    None,
                    *function.shapes[shape.0 as usize].get(usize::from(slot))?,
                )
            }
            Instr::GetUpField { .. }
            | Instr::GetField { .. }
            | Instr::GetUpSlot { .. }
            | Instr::GetSlot { .. }
            | Instr::GetUpvalue { .. } => continue,
            _ => None,
        };
    }
    None
}
