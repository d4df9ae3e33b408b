//! Where the value in a register goes next.

use perilune_bytecode::{Count, Function, Instr, OperandMut, Reg, Src};

/// How many instructions a value is followed for.
const REACH: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// As the key of a read or a store.
    Key,
    /// As the table of a store.
    Changed,
    /// As the argument of this number, counting from 0.
    Argument(usize),
    Returned,
    /// As a part of a concatenation.
    Joined,
    /// It is put in a table or an outer variable.
    Kept,
}

/// The register that an instruction puts its first result in.
pub fn result(mut instr: Instr) -> Option<Reg> {
    use Instr::*;
    let has_result = matches!(
        instr,
        Move { .. }
            | LoadNil { .. }
            | GetUpvalue { .. }
            | GetUpField { .. }
            | GetField { .. }
            | GetIndex { .. }
            | GetMethod { .. }
            | GetSlot { .. }
            | GetUpSlot { .. }
            | GetRef { .. }
            | NewTable { .. }
            | NewData { .. }
            | Binary { .. }
            | Unary { .. }
            | Concat { .. }
            | Compare { .. }
            | Closure { .. }
            | Vararg { .. }
            | Call { .. }
    );
    let first = instr
        .operands_mut()
        .into_iter()
        .find_map(|operand| match operand {
            OperandMut::Reg(reg) => Some(*reg),
            _ => None,
        });
    first.filter(|_| has_result)
}

/// The name by which the instruction at `pc` calls a function.
pub fn callee_name(function: &Function, pc: usize) -> Option<&[u8]> {
    let (Instr::Call { func, .. } | Instr::TailCall { func, .. }) = function.code[pc] else {
        return None;
    };
    // Each search goes through the function, and only generated ones are longer.
    const MAX_LENGTH: usize = 10_000;
    (function.code.len() <= MAX_LENGTH).then_some(())?;
    Some(function.operand_name(pc, Src::Reg(func))?.1)
}

/// The uses of what `reg` holds as the instruction `start` begins, in the code that follows it.
pub fn uses(function: &Function, start: usize, reg: Reg) -> Vec<(usize, Use)> {
    let (mut holders, mut found) = (vec![reg], Vec::new());
    for (pc, &instr) in function.code.iter().enumerate().skip(start).take(REACH) {
        // The results of an open call lie above the live registers.
        if !matches!(
            function.code[pc.saturating_sub(1)],
            Instr::Call {
                results: Count::Open,
                ..
            }
        ) {
            holders.retain(|reg| reg.0 < function.live[pc]);
        }
        let holds = |src: Src| matches!(src, Src::Reg(reg) if holders.contains(&reg));
        let among = |first: u16, count: Count| {
            let count = if let Count::Fixed(count) = count {
                count
            } else {
                u16::MAX
            };
            holders
                .iter()
                .find_map(|reg| reg.0.checked_sub(first).filter(|&at| at < count))
        };
        let (mut copy, mut note) = (None, |is_so: bool, kind| {
            found.extend(is_so.then_some((pc, kind)))
        });
        match instr {
            Instr::Move { dst, src } => copy = holds(src).then_some(dst),
            Instr::GetIndex { key, .. } => note(holds(key), Use::Key),
            Instr::SetIndex { table, key, src } => {
                note(holds(key), Use::Key);
                note(holds(Src::Reg(table)), Use::Changed);
                note(holds(src), Use::Kept);
            }
            Instr::SetField { table, src, .. } | Instr::SetSlot { table, src, .. } => {
                note(holds(Src::Reg(table)), Use::Changed);
                note(holds(src), Use::Kept);
            }
            Instr::SetUpvalue { src, .. }
            | Instr::SetUpField { src, .. }
            | Instr::SetUpSlot { src, .. }
            | Instr::InitSlot { src, .. }
            | Instr::SetRef { src, .. } => note(holds(src), Use::Kept),
            Instr::InitList { first, count, .. } => {
                note(among(first.0, count).is_some(), Use::Kept)
            }
            Instr::Concat { first, count, .. } => {
                note(among(first.0, Count::Fixed(count)).is_some(), Use::Joined)
            }
            Instr::Return { first, count, .. } => {
                note(among(first.0, count).is_some(), Use::Returned)
            }
            Instr::Call { func, args, .. } | Instr::TailCall { func, args, .. } => {
                found.extend(among(func.0 + 1, args).map(|at| (pc, Use::Argument(at.into()))));
                holders.retain(|reg| reg.0 < func.0);
            }
            _ => {}
        }
        let overwritten = result(instr);
        holders.retain(|&reg| Some(reg) != overwritten);
        holders.extend(copy);
        if holders.is_empty() {
            break;
        }
    }
    found
}
