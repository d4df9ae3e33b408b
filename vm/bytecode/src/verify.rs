//! The verifier. The VM's memory safety rests on these rules, which `spec/bytecode.md` lists.

use crate::instr::Operand;
use crate::{
    Capture, Count, Function, Instr, MAX_CODE, MAX_REGISTERS, MAX_SHAPE_NAMES, MAX_UPVALUES,
    Module, Reg, Src, StrConst, Type,
};
use std::collections::HashSet;
use std::fmt;

/// A module that keeps every [`Rule`]. Only [`Module::verify`] makes one.
#[derive(Clone, Debug, PartialEq)]
pub struct Verified(Module);

impl std::ops::Deref for Verified {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.0
    }
}

/// A rule of the verifier. `Frame` is V1, `Register` V2, and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rule {
    #[error("frame is too large or smaller than its parameters")]
    Frame = 1,
    #[error("register is outside the frame")]
    Register,
    #[error("constant, upvalue, shape, declaration or child does not exist")]
    Index,
    #[error("name is not a string constant")]
    Name,
    #[error("shape is too large or repeats a name")]
    Shape,
    #[error("jump leaves the code or enters a loop backwards")]
    Target,
    #[error("code is empty, too long or runs past its end")]
    Code,
    #[error("open run lacks its producer or consumer")]
    OpenRun,
    #[error("generic loop is malformed")]
    GenericLoop,
    #[error("function takes no extra arguments")]
    Vararg,
    #[error("concatenation has fewer than two operands")]
    Concat,
    #[error("live register counts do not fit the code")]
    Live,
    #[error("functions do not form a tree")]
    Tree,
    #[error("too many upvalues, or one that the parent lacks")]
    Capture,
    #[error("debug information does not fit the code")]
    Debug,
    #[error("record is too large or repeats a field")]
    Record,
    #[error("packed kind is not an array's element")]
    Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VerifyError {
    pub rule: Rule,
    pub function: usize,
    /// The instruction at fault, if it is one.
    pub pc: Option<usize>,
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{} (rule V{}, function {}",
            self.rule, self.rule as u8, self.function
        )?;
        if let Some(pc) = self.pc {
            write!(f, ", instruction {pc}")?;
        }
        f.write_str(")")
    }
}

impl std::error::Error for VerifyError {}

impl Module {
    /// Checks every rule, in time linear in the module's size.
    pub fn verify(self) -> Result<Verified, VerifyError> {
        let mut has_parent = vec![false; self.functions.len()];
        for (index, function) in self.functions.iter().enumerate() {
            let error = |rule, pc| VerifyError {
                rule,
                function: index,
                pc,
            };
            require(index == 0 || has_parent[index], Rule::Tree)
                .and_then(|()| check_tables(function))
                .and_then(|()| check_children(&self, index, &mut has_parent))
                .map_err(|rule| error(rule, None))?;
            for pc in 0..function.code.len() {
                check_instruction(function, pc).map_err(|rule| error(rule, Some(pc)))?;
            }
        }
        if self.functions.is_empty() {
            return Err(VerifyError {
                rule: Rule::Tree,
                function: 0,
                pc: None,
            });
        }
        Ok(Verified(self))
    }
}

fn require(holds: bool, rule: Rule) -> Result<(), Rule> {
    if holds { Ok(()) } else { Err(rule) }
}

fn check_tables(function: &Function) -> Result<(), Rule> {
    let Function {
        registers,
        code,
        live,
        debug,
        captures,
        ..
    } = function;
    require(
        function.params <= *registers && usize::from(*registers) <= MAX_REGISTERS,
        Rule::Frame,
    )?;
    let ends = matches!(
        code.last(),
        Some(Instr::Return { .. } | Instr::TailCall { .. } | Instr::Jump { .. })
    );
    require(ends && code.len() <= MAX_CODE, Rule::Code)?;
    require(
        live.len() == code.len() && live.iter().all(|count| count <= registers),
        Rule::Live,
    )?;
    require(captures.len() <= MAX_UPVALUES, Rule::Capture)?;
    for shape in &function.shapes {
        check_names(function, shape.iter().copied(), Rule::Shape)?;
    }
    for decl in &function.records {
        function.string(decl.name).ok_or(Rule::Name)?;
        check_names(
            function,
            decl.fields.iter().map(|field| field.name),
            Rule::Record,
        )?;
        decl.fields
            .iter()
            .try_for_each(|field| check_type(field.ty))?;
    }
    require([0, code.len()].contains(&debug.lines.len()), Rule::Debug)?;
    require(
        [0, captures.len()].contains(&debug.upvalue_names.len()),
        Rule::Debug,
    )?;
    debug.locals.iter().try_for_each(|local| {
        let in_code = local.start <= local.end && local.end as usize <= code.len();
        require(in_code && local.reg.0 < *registers, Rule::Debug)
    })
}

/// The names of one layout, which break `rule` if they are too many or not distinct.
fn check_names(
    function: &Function,
    mut names: impl ExactSizeIterator<Item = StrConst>,
    rule: Rule,
) -> Result<(), Rule> {
    require(names.len() <= MAX_SHAPE_NAMES, rule)?;
    // Two constants may hold the same text, so names are compared by content.
    let mut seen = HashSet::with_capacity(names.len());
    names.try_for_each(|name| require(seen.insert(function.string(name).ok_or(Rule::Name)?), rule))
}

fn check_type(ty: Type) -> Result<(), Rule> {
    require(ty.is_array || !ty.kind.is_packed_only(), Rule::Type)
}

fn check_children(module: &Module, index: usize, has_parent: &mut [bool]) -> Result<(), Rule> {
    let parent = &module.functions[index];
    for &child in &parent.children {
        let child = child as usize;
        require(
            child > index && has_parent.get(child) == Some(&false),
            Rule::Tree,
        )?;
        has_parent[child] = true;
        let exists = |capture: &Capture| match *capture {
            Capture::Register(reg) => reg.0 < parent.registers,
            Capture::Upvalue(upvalue) => usize::from(upvalue.0) < parent.captures.len(),
        };
        require(
            module.functions[child].captures.iter().all(exists),
            Rule::Capture,
        )?;
    }
    Ok(())
}

fn check_instruction(function: &Function, pc: usize) -> Result<(), Rule> {
    let instr = &function.code[pc];
    let run = register_run(function, instr);
    if let Some((_, first, length)) = run {
        require(
            usize::from(first.0) + length <= function.registers.into(),
            Rule::Register,
        )?;
    }
    let mut result = Ok(());
    instr.for_each_operand(|field, operand| {
        if result.is_ok() && run.is_none_or(|(start, ..)| start != field) {
            result = check_operand(function, operand);
        }
    });
    result?;
    check_open_run(&function.code, pc)?;
    let calls_iterator = |at: usize, of: Reg| matches!(function.code.get(at), Some(&Instr::IterCall { base, .. }) if base == of);
    match *instr {
        Instr::ForPrep { exit, .. } => require(exit.0 as usize > pc, Rule::Target),
        Instr::IterPrep { base, target } => {
            require(target.0 as usize > pc, Rule::Target)?;
            require(calls_iterator(target.0 as usize, base), Rule::GenericLoop)
        }
        Instr::IterCall { base, vars } => {
            let next = function.code.get(pc + 1);
            let paired = matches!(next, Some(&Instr::IterLoop { base: next, .. }) if next == base);
            require(paired && vars > 0, Rule::GenericLoop)
        }
        Instr::IterLoop { base, .. } => {
            require(calls_iterator(pc.wrapping_sub(1), base), Rule::GenericLoop)
        }
        Instr::Vararg { .. } => require(function.is_vararg, Rule::Vararg),
        Instr::Concat { count, .. } => require(count >= 2, Rule::Concat),
        _ => Ok(()),
    }
}

/// The field that starts a run of registers, its value, and the length that must fit the frame.
fn register_run(function: &Function, instr: &Instr) -> Option<(&'static str, Reg, usize)> {
    let fixed = |count| match count {
        Count::Fixed(count) => usize::from(count),
        Count::Open => 0,
    };
    Some(match *instr {
        Instr::LoadNil { dst, count } => ("dst", dst, count.into()),
        Instr::GetMethod { dst, .. } => ("dst", dst, 2),
        Instr::Vararg { dst, count } => ("dst", dst, fixed(count)),
        Instr::InitList { first, count, .. } | Instr::Return { first, count, .. } => {
            ("first", first, fixed(count))
        }
        Instr::Concat { first, count, .. } => ("first", first, count.into()),
        Instr::Call {
            func,
            args,
            results,
        } => ("func", func, fixed(results).max(1 + fixed(args))),
        Instr::TailCall { func, args, .. } => ("func", func, 1 + fixed(args)),
        Instr::ForPrep { base, .. } | Instr::ForLoop { base, .. } => ("base", base, 4),
        Instr::IterPrep { base, .. } | Instr::IterLoop { base, .. } => ("base", base, 7),
        Instr::IterCall { base, vars } => ("base", base, 4 + usize::from(vars.max(3))),
        Instr::DefineRecord { decl, first, .. } => (
            "first",
            first,
            function.records.get(decl.0 as usize)?.operand_count(),
        ),
        _ => return None,
    })
}

fn check_operand(function: &Function, operand: Operand) -> Result<(), Rule> {
    let within = |index: u32, length: usize| require((index as usize) < length, Rule::Index);
    match operand {
        Operand::Reg(reg) | Operand::Src(Src::Reg(reg)) => {
            require(reg.0 < function.registers, Rule::Register)
        }
        Operand::Src(Src::Const(index)) => within(index.0, function.constants.len()),
        Operand::Name(index) => require(function.string(index).is_some(), Rule::Name),
        Operand::Upvalue(index) => within(index.0.into(), function.captures.len()),
        Operand::Shape(index) => within(index.0, function.shapes.len()),
        Operand::Child(index) => within(index.0, function.children.len()),
        Operand::Decl(index) => within(index.0, function.records.len()),
        Operand::Type(ty) => check_type(ty),
        Operand::Target(target) => {
            let landing = function.code.get(target.0 as usize).ok_or(Rule::Target)?;
            require(consumes_from(landing).is_none(), Rule::OpenRun)?;
            require(
                !matches!(landing, Instr::IterLoop { .. }),
                Rule::GenericLoop,
            )
        }
        Operand::Count(_) | Operand::Short(_) | Operand::Long(_) | Operand::Flag(_) => Ok(()),
        Operand::Binary(_) | Operand::Unary(_) | Operand::Compare(_) => Ok(()),
    }
}

fn produces_from(instr: &Instr) -> Option<u32> {
    match *instr {
        Instr::Call {
            func: first,
            results: Count::Open,
            ..
        }
        | Instr::Vararg {
            dst: first,
            count: Count::Open,
        } => Some(first.0.into()),
        _ => None,
    }
}

fn consumes_from(instr: &Instr) -> Option<u32> {
    match *instr {
        Instr::Call {
            func,
            args: Count::Open,
            ..
        }
        | Instr::TailCall {
            func,
            args: Count::Open,
            ..
        } => Some(u32::from(func.0) + 1),
        Instr::Return {
            first,
            count: Count::Open,
            ..
        }
        | Instr::InitList {
            first,
            count: Count::Open,
            ..
        } => Some(first.0.into()),
        _ => None,
    }
}

/// The last instruction is no producer (V7), so looking back from each one finds every pair.
fn check_open_run(code: &[Instr], pc: usize) -> Result<(), Rule> {
    match (
        code[..pc].last().and_then(produces_from),
        consumes_from(&code[pc]),
    ) {
        (None, None) => Ok(()),
        (Some(produced), Some(consumed)) if consumed <= produced => Ok(()),
        _ => Err(Rule::OpenRun),
    }
}
