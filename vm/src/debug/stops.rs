//! The instructions at which a line begins, where breakpoints and steps stop.

use perilune_bytecode::{Function, Instr, Module};

/// The line that an author would give an instruction. A closure is made at its first line.
pub fn source_line(module: &Module, function: &Function, pc: usize) -> Option<u32> {
    let line = function.line_at(pc)?;
    Some(match function.code[pc] {
        Instr::Closure { child, .. } => {
            module.functions[function.children[child.0 as usize] as usize].first_line
        }
        _ => line,
    })
}

/// For each instruction, whether no temporary is pending as it starts.
fn statement_starts(function: &Function) -> Vec<bool> {
    let mut changes = vec![0; function.code.len() + 1];
    for local in &function.debug.locals {
        let last = function.code.len();
        changes[last.min(local.start as usize)] += 1;
        changes[last.min(local.end as usize)] -= 1;
    }
    let mut locals = 0;
    let is_start = |(&live, change): (&u16, i32)| {
        locals += change;
        i32::from(live) <= locals
    };
    function.live.iter().zip(changes).map(is_start).collect()
}

/// The positions and lines of a function's stops, in order. A statement that comes back to a line
/// stops there once, and a loop on one line stops at each pass.
pub fn stops(module: &Module, function: &Function) -> Vec<(usize, u32)> {
    let code = &function.code;
    let lines: Option<Vec<_>> = (0..code.len())
        .map(|pc| source_line(module, function, pc))
        .collect();
    let Some(lines) = lines else {
        return Vec::new();
    };
    let (mut is_stop, mut seen) = (vec![false; code.len()], hashbrown::HashSet::new());
    for (pc, is_start) in statement_starts(function).into_iter().enumerate() {
        if is_start && !seen.is_empty() {
            seen = hashbrown::HashSet::new();
        }
        is_stop[pc] |= seen.insert(lines[pc]) && (pc == 0 || lines[pc - 1] != lines[pc]);
        let Some(target) = code[pc].target().map(|target| target.0 as usize) else {
            continue;
        };
        let is_only_jumped_to = || {
            matches!(
                code[target - 1],
                Instr::Jump { .. } | Instr::Return { .. } | Instr::TailCall { .. }
            )
        };
        is_stop[target] |= match lines[target] == lines[pc] {
            true => target <= pc,
            false => target > 0 && is_only_jumped_to(),
        };
    }
    // A loop that is tested at its bottom is entered by a jump to that test.
    for (pc, instr) in code.iter().enumerate() {
        if let Instr::Jump { target } = *instr
            && let target = target.0 as usize
            && target > pc
            && is_stop[target]
            && lines[target] == lines[pc]
        {
            is_stop[pc] = false;
        }
    }
    let all = lines.into_iter().enumerate();
    all.filter(|&(pc, _)| is_stop[pc]).collect()
}
