//! What error messages and the `debug` library ask of stored code.
//!
//! The name of a temporary is not stored: it is read off the instruction that last wrote it.

use crate::{Const, Constant, Count, Function, Instr, Local, Module, Reg, Src, StrConst, Upvalue};

/// Shortens a chunk's name to the form that starts an error message.
pub fn chunk_id(source: &[u8]) -> Vec<u8> {
    const ROOM: usize = 59;
    const DOTS: &[u8] = b"...";
    const TEXT_ROOM: usize = ROOM - r#"[string "..."]"#.len();
    let source = source.split(|&byte| byte == 0).next().unwrap_or_default();
    match source {
        [b'=', name @ ..] => name[..name.len().min(ROOM)].to_vec(),
        [b'@', path @ ..] if path.len() <= ROOM => path.to_vec(),
        [b'@', path @ ..] => [DOTS, &path[path.len() - (ROOM - DOTS.len())..]].concat(),
        text => {
            let line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
            let whole = line.len() == text.len() && text.len() < TEXT_ROOM;
            let shown = &line[..line.len().min(TEXT_ROOM)];
            [
                &b"[string \""[..],
                shown,
                if whole { b"" } else { DOTS },
                b"\"]",
            ]
            .concat()
        }
    }
}

impl Module {
    /// What messages call the source of a function. In a stamped module they give its instruction
    /// in place of a line, and [`DebugFile::translate`](crate::DebugFile::translate) reads both.
    pub fn short_source(&self, function: u32) -> Vec<u8> {
        match self.stamp {
            Some(stamp) => format!("?{stamp:08x}.{function}").into(),
            None => chunk_id(self.source.as_deref().unwrap_or(b"=?")),
        }
    }
}

/// How the source reached a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameKind {
    Local,
    Global,
    Field,
    Upvalue,
    Method,
    Constant,
}

impl NameKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Global => "global",
            Self::Field => "field",
            Self::Upvalue => "upvalue",
            Self::Method => "method",
            Self::Constant => "constant",
        }
    }
}

type Name<'f> = (NameKind, &'f [u8]);

/// Where the value in a register came from.
enum Origin<'f> {
    Named(Name<'f>),
    /// The instruction at this position computed it.
    Computed(usize),
}

impl Function {
    pub fn line_at(&self, pc: usize) -> Option<u32> {
        self.debug.lines.get(pc).copied()
    }

    /// The variables in scope at `pc`, in order of declaration.
    pub fn locals_at(&self, pc: usize) -> impl Iterator<Item = &Local> {
        let locals = self.debug.locals.iter();
        locals.filter(move |local| (local.start as usize..local.end as usize).contains(&pc))
    }

    /// What an error message calls `operand` of the instruction at `pc`, as in `(global 'x')`.
    pub fn operand_name(&self, pc: usize, operand: Src) -> Option<(NameKind, &[u8])> {
        let at = match self.origin(pc, operand)? {
            Origin::Named(name) => return Some(name),
            Origin::Computed(at) => at,
        };
        let member = |table: Option<Name>| match table {
            Some((NameKind::Local | NameKind::Upvalue, b"_ENV")) => NameKind::Global,
            _ => NameKind::Field,
        };
        let variable = |operand| match self.origin(at, operand)? {
            Origin::Named(name) => Some(name),
            Origin::Computed(_) => None,
        };
        Some(match self.code[at] {
            Instr::GetUpField { table, key, .. } | Instr::GetUpSlot { table, key, .. } => {
                (member(Some(self.upvalue_name(table))), self.string(key)?)
            }
            Instr::GetField { table, key, .. } | Instr::GetSlot { table, key, .. } => {
                (member(variable(Src::Reg(table))), self.string(key)?)
            }
            Instr::GetIndex {
                key: Src::Const(key),
                ..
            } if self.is_small_index(key) => (NameKind::Field, b"integer index"),
            Instr::GetIndex { table, key, .. } => {
                match (member(variable(Src::Reg(table))), variable(key)) {
                    (kind, Some((NameKind::Constant, name))) => (kind, name),
                    (kind, _) => (kind, b"?"),
                }
            }
            Instr::GetMethod { key, .. } => (NameKind::Method, self.string(key)?),
            _ => return None,
        })
    }

    /// The bytes of a string constant.
    pub fn string(&self, index: StrConst) -> Option<&[u8]> {
        match self.constants.get(index.0 as usize)? {
            Constant::Str(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// Lua's messages single out the keys that fit one of its operands.
    fn is_small_index(&self, key: Const) -> bool {
        matches!(
            self.constants.get(key.0 as usize),
            Some(Constant::Int(0..=255))
        )
    }

    fn upvalue_name(&self, upvalue: Upvalue) -> Name<'_> {
        let name = self.debug.upvalue_names.get(usize::from(upvalue.0));
        (NameKind::Upvalue, name.map_or(b"?", |name| name))
    }

    fn origin(&self, mut pc: usize, mut operand: Src) -> Option<Origin<'_>> {
        // Compiled code copies a value at most once or twice; the bound keeps other code cheap.
        for _ in 0..4 {
            let reg = match operand {
                Src::Reg(reg) => reg,
                Src::Const(index) => {
                    return Some(Origin::Named((
                        NameKind::Constant,
                        self.string(StrConst(index.0))?,
                    )));
                }
            };
            if let Some(local) = self.locals_at(pc).find(|local| local.reg == reg) {
                return Some(Origin::Named((NameKind::Local, &local.name)));
            }
            pc = self.sole_writer(pc, reg)?;
            match self.code[pc] {
                Instr::Move { src, .. } => operand = src,
                Instr::GetUpvalue { upvalue, .. } => {
                    return Some(Origin::Named(self.upvalue_name(upvalue)));
                }
                _ => return Some(Origin::Computed(pc)),
            }
        }
        None
    }

    /// The last instruction before `pc` to write `reg`, unless a jump can bypass it.
    fn sole_writer(&self, pc: usize, reg: Reg) -> Option<usize> {
        let writer = self
            .code
            .get(..pc)?
            .iter()
            .rposition(|instr| writes(instr, reg))?;
        let mut targets = self.code[..writer].iter().filter_map(Instr::target);
        (!targets.any(|target| (writer + 1..=pc).contains(&(target.0 as usize)))).then_some(writer)
    }
}

fn writes(instr: &Instr, reg: Reg) -> bool {
    let run = |first: Reg, count: u16| reg >= first && reg.0 - first.0 < count;
    match *instr {
        Instr::Move { dst, .. }
        | Instr::GetUpvalue { dst, .. }
        | Instr::GetUpField { dst, .. }
        | Instr::GetField { dst, .. }
        | Instr::GetIndex { dst, .. }
        | Instr::GetSlot { dst, .. }
        | Instr::GetUpSlot { dst, .. }
        | Instr::GetPrescribed { dst, .. }
        | Instr::RefLocal { dst, .. }
        | Instr::RefUpvalue { dst, .. }
        | Instr::RefIndex { dst, .. }
        | Instr::GetRef { dst, .. }
        | Instr::FieldRecord { dst, .. }
        | Instr::NewTable { dst, .. }
        | Instr::NewData { dst, .. }
        | Instr::ShareRecords { dst }
        | Instr::NewRecord { dst, .. }
        | Instr::FindRecord { dst, .. }
        | Instr::Binary { dst, .. }
        | Instr::Unary { dst, .. }
        | Instr::Concat { dst, .. }
        | Instr::Compare { dst, .. }
        | Instr::Closure { dst, .. } => reg == dst,
        Instr::GetMethod { dst, .. } => run(dst, 2),
        Instr::LoadNil { dst, count }
        | Instr::Vararg {
            dst,
            count: Count::Fixed(count),
        } => run(dst, count),
        Instr::Call { func: first, .. }
        | Instr::Vararg { dst: first, .. }
        | Instr::ForPrep { base: first, .. }
        | Instr::ForLoop { base: first, .. }
        | Instr::IterCall { base: first, .. } => reg >= first,
        _ => false,
    }
}
