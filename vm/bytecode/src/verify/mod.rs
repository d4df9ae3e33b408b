//! The verifier. The VM's memory safety rests on these rules, which `spec/bytecode.md` lists.

mod flow;

use crate::instr::Operand;
use crate::{
    Capture, Count, Function, Instr, MAX_CODE, MAX_REGISTERS, MAX_SHAPE_NAMES, MAX_UPVALUES,
    Module, Reg, Src, StrConst, Target, Type,
};
use std::collections::HashMap;
use std::fmt;

/// A module that keeps every [`Rule`]. Only [`Module::verify`] makes one.
#[derive(Clone, Debug, PartialEq)]
pub struct Verified(Module);

impl Verified {
    /// Gives the chunk another name, which no rule concerns.
    pub fn rename(&mut self, chunk_name: &[u8]) {
        self.0.source = Some(chunk_name.into());
    }

    /// For each instruction of a function, how many registers may be captured or still to close there.
    pub fn open_registers(&self, index: usize) -> Vec<u16> {
        let (function, mut flow) = (&self.functions[index], flow::Flow::default());
        flow.start(self, function);
        flow.open = vec![0; function.code.len()];
        check_code(function, &mut flow).expect("it has passed before");
        flow.open
    }

    pub(crate) fn stripped(&self, stamp: u32) -> Verified {
        let mut module = self.0.clone();
        (module.source, module.stamp) = (None, Some(stamp));
        for function in &mut module.functions {
            function.debug = Default::default();
        }
        Verified(module)
    }
}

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
    #[error("register is used before it has a value")]
    Unset,
    #[error("captured or to-be-closed register is given up without being closed")]
    Unclosed,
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
    /// Checks every rule, in time that is about linear in the module's size.
    pub fn verify(self) -> Result<Verified, VerifyError> {
        let mut has_parent = vec![false; self.functions.len()];
        let (mut names, mut flow) = (Names::default(), flow::Flow::default());
        for (index, function) in self.functions.iter().enumerate() {
            let error = |rule, pc| VerifyError {
                rule,
                function: index,
                pc,
            };
            require(index == 0 || has_parent[index], Rule::Tree)
                .and_then(|()| check_tables(function, &mut names))
                .and_then(|()| check_children(&self, index, &mut has_parent))
                .map_err(|rule| error(rule, None))?;
            flow.start(&self, function);
            check_code(function, &mut flow).map_err(|(rule, pc)| error(rule, Some(pc)))?;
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

fn check_tables<'m>(function: &'m Function, names: &mut Names<'m>) -> Result<(), Rule> {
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
        live.len() == code.len() && live.iter().copied().fold(0, u16::max) <= *registers,
        Rule::Live,
    )?;
    require(captures.len() <= MAX_UPVALUES, Rule::Capture)?;
    names.of_constant.clear();
    for shape in &function.shapes {
        names.check(function, shape.iter().copied(), Rule::Shape)?;
    }
    for decl in &function.records {
        function.string(decl.name).ok_or(Rule::Name)?;
        names.check(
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

/// A list within these bounds is quicker to check pair by pair than by hashing.
const FEW_NAMES: usize = 12;
const SHORT_NAME: usize = 32;

/// Numbers the texts of names. Two constants may hold the same text, and many lists may name one
/// long constant, so each constant is hashed once.
#[derive(Default)]
struct Names<'m> {
    numbers: HashMap<&'m [u8], usize>,
    /// For the function at hand.
    of_constant: Vec<Option<usize>>,
    /// By number, the last list that had the name.
    last_list: Vec<usize>,
    lists: usize,
}

impl<'m> Names<'m> {
    /// The names of one layout, which break `rule` if they are too many or not distinct.
    fn check(
        &mut self,
        function: &'m Function,
        mut names: impl ExactSizeIterator<Item = StrConst> + Clone,
        rule: Rule,
    ) -> Result<(), Rule> {
        require(names.len() <= MAX_SHAPE_NAMES, rule)?;
        if names.len() <= FEW_NAMES
            && names.clone().all(|name| {
                function
                    .string(name)
                    .is_some_and(|text| text.len() <= SHORT_NAME)
            })
        {
            while let Some(name) = names.next() {
                let text = function.string(name);
                require(
                    names.clone().all(|other| function.string(other) != text),
                    rule,
                )?;
            }
            return Ok(());
        }
        self.of_constant.resize(function.constants.len(), None);
        self.lists += 1;
        names.try_for_each(|name| {
            let (text, next) = (function.string(name).ok_or(Rule::Name)?, self.numbers.len());
            let number = *self.of_constant[name.0 as usize]
                .get_or_insert_with(|| *self.numbers.entry(text).or_insert(next));
            self.last_list.resize(self.numbers.len(), 0);
            let last = std::mem::replace(&mut self.last_list[number], self.lists);
            require(last != self.lists, rule)
        })
    }
}

fn check_type(ty: Type) -> Result<(), Rule> {
    let least = u8::from(ty.kind.is_packed_only());
    require((least..=Type::MAX_DEPTH).contains(&ty.depth), Rule::Type)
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

/// The registers and the target that an instruction names.
#[derive(Clone, Copy, Default)]
struct Named {
    /// How many registers it takes to reach all but a `dst` and the start of a run.
    reads: usize,
    dst: Option<Reg>,
    target: Option<Target>,
}

fn check_code(function: &Function, flow: &mut flow::Flow) -> Result<(), (Rule, usize)> {
    // The last instruction is no producer (V7), so every open run meets an instruction after it.
    let mut produced = None;
    for (pc, instr) in function.code.iter().enumerate() {
        let checked = check_operands(function, instr).and_then(|named| {
            if is_plain(instr) && produced.is_none() {
                check_registers(function, named)?;
                flow.add_plain(function, pc, named);
                return Ok(());
            }
            check_special(function, pc, named, flow)?;
            match (produced, consumes_from(instr)) {
                (None, None) => {}
                (Some(produced), Some(consumed)) if consumed <= produced => {}
                _ => return Err(Rule::OpenRun),
            }
            flow.add(function, pc, named, produced.unwrap_or(0) as usize);
            produced = produces_from(instr);
            Ok(())
        });
        checked.map_err(|rule| (rule, pc))?;
    }
    flow.finish()
}

/// The common instructions that have no run, open or close nothing, and may go on to the next. This
/// only saves time: the full checks would give the same.
#[inline(always)]
fn is_plain(instr: &Instr) -> bool {
    use Instr::*;
    matches!(
        instr,
        Move { .. }
            | GetUpvalue { .. }
            | SetUpvalue { .. }
            | GetUpField { .. }
            | SetUpField { .. }
            | GetField { .. }
            | SetField { .. }
            | GetIndex { .. }
            | SetIndex { .. }
            | NewTable { .. }
            | NewData { .. }
            | InitSlot { .. }
            | Binary { .. }
            | Unary { .. }
            | Compare { .. }
            | JumpIf { .. }
            | JumpCompare { .. }
            | GetSlot { .. }
            | SetSlot { .. }
            | GetUpSlot { .. }
            | SetUpSlot { .. }
    )
}

/// Checks the indices, and collects the rest.
#[inline(always)]
fn check_operands(function: &Function, instr: &Instr) -> Result<Named, Rule> {
    let (mut named, mut result) = (Named::default(), Ok(()));
    instr.for_each_operand(
        #[cfg_attr(not(target_family = "wasm"), inline(always))]
        |field, operand| match operand {
            Operand::Reg(_) if field == "first" || field == "from" => {}
            Operand::Reg(reg) if field == "dst" => named.dst = Some(reg),
            Operand::Reg(reg) | Operand::Src(Src::Reg(reg)) => {
                named.reads = named.reads.max(usize::from(reg.0) + 1);
            }
            Operand::Target(target) => named.target = Some(target),
            _ => result = result.and(check_index(function, operand)),
        },
    );
    result?;
    if let Some(target) = named.target {
        let landing = function.code.get(target.0 as usize).ok_or(Rule::Target)?;
        require(consumes_from(landing).is_none(), Rule::OpenRun)?;
        require(
            !matches!(landing, Instr::IterLoop { .. }),
            Rule::GenericLoop,
        )?;
    }
    Ok(named)
}

#[inline(always)]
fn check_registers(function: &Function, named: Named) -> Result<(), Rule> {
    let end = named
        .reads
        .max(named.dst.map_or(0, |dst| usize::from(dst.0) + 1));
    require(end <= function.registers.into(), Rule::Register)
}

#[inline(always)]
fn check_special(
    function: &Function,
    pc: usize,
    mut named: Named,
    flow: &flow::Flow,
) -> Result<(), Rule> {
    let instr = &function.code[pc];
    if let Some((first, length)) = register_run(instr, flow) {
        require(
            usize::from(first.0) + length <= function.registers.into(),
            Rule::Register,
        )?;
        // An empty run may start just past the frame.
        named.dst.take_if(|dst| *dst == first);
    }
    check_registers(function, named)?;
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

/// How much of a run is known to be there.
fn fixed(count: Count) -> usize {
    match count {
        Count::Fixed(count) => count.into(),
        Count::Open => 0,
    }
}

/// The start of a run of registers, and the length that must fit the frame.
#[inline(always)]
fn register_run(instr: &Instr, flow: &flow::Flow) -> Option<(Reg, usize)> {
    Some(match *instr {
        Instr::LoadNil { dst, count } => (dst, count.into()),
        Instr::GetMethod { dst, .. } => (dst, 2),
        Instr::Vararg { dst, count } => (dst, fixed(count)),
        Instr::InitList { first, count, .. } | Instr::Return { first, count, .. } => {
            (first, fixed(count))
        }
        Instr::Concat { first, count, .. } => (first, count.into()),
        Instr::Call {
            func,
            args,
            results,
        } => (func, fixed(results).max(1 + fixed(args))),
        Instr::TailCall { func, args, .. } => (func, 1 + fixed(args)),
        Instr::ForPrep { base, .. } | Instr::ForLoop { base, .. } => (base, 4),
        Instr::IterPrep { base, .. } | Instr::IterLoop { base, .. } => (base, 7),
        Instr::IterCall { base, vars } => (base, 4 + usize::from(vars.max(3))),
        Instr::Close { from } => (from, 1),
        Instr::DefineRecord { decl, first, .. } => {
            (first, *flow.record_operands.get(decl.0 as usize)?)
        }
        _ => return None,
    })
}

#[inline(always)]
fn check_index(function: &Function, operand: Operand) -> Result<(), Rule> {
    let within = |index: u32, length: usize| require((index as usize) < length, Rule::Index);
    match operand {
        Operand::Src(Src::Const(index)) => within(index.0, function.constants.len()),
        Operand::Name(index) => require(function.string(index).is_some(), Rule::Name),
        Operand::Upvalue(index) => within(index.0.into(), function.captures.len()),
        Operand::Shape(index) => within(index.0, function.shapes.len()),
        Operand::Child(index) => within(index.0, function.children.len()),
        Operand::Decl(index) => within(index.0, function.records.len()),
        Operand::Type(ty) => check_type(ty),
        Operand::Reg(_) | Operand::Src(Src::Reg(_)) | Operand::Target(_) => Ok(()),
        Operand::Count(_) | Operand::Short(_) | Operand::Long(_) | Operand::Flag(_) => Ok(()),
        Operand::Binary(_) | Operand::Unary(_) | Operand::Compare(_) => Ok(()),
    }
}

#[inline(always)]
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

impl Instr {
    /// The first register of the open run that it takes, if it takes one.
    pub fn open_run_start(&self) -> Option<usize> {
        consumes_from(self).map(|first| first as usize)
    }
}

#[inline(always)]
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
