//! Tables, closures and strings that need not be made each time.

use std::collections::BTreeSet;

use perilune_bytecode::{Capture, Instr, Reg, Shape, Src};
use perilune_vm::recording::Origin;

use super::flow::{Use, callee_name, uses};
use super::keys::Position;
use super::{Code, Tip};

/// What reuse saves of the making, since something takes its place.
const SAVED_BY_REUSE: f64 = 0.7;
/// The library functions that change their first argument, and those that keep a later one.
const CHANGERS: [&[u8]; 4] = [b"insert", b"setmetatable", b"rawset", b"push"];

/// Whether what the instruction at `pc` makes in `reg` seems to outlive its use here.
fn is_kept(code: Code, pc: usize, reg: Reg, may_change: bool) -> bool {
    uses(code.function, pc + 1, reg)
        .into_iter()
        .any(|(at, kind)| match kind {
            Use::Kept => true,
            Use::Changed => !may_change,
            Use::Argument(_) => {
                callee_name(code.function, at).is_some_and(|name| CHANGERS.contains(&name))
            }
            _ => false,
        })
}

fn table(code: Code<'_>, pc: usize, dst: Reg, Shape(shape): Shape, items: u32) -> Option<Tip<'_>> {
    let (function, time) = (code.function, code.time(pc));
    let names: Vec<_> = function.shapes[shape as usize]
        .iter()
        .filter_map(|&it| function.string(it))
        .collect();
    let before = function.code[pc.saturating_sub(2)..pc].iter();
    let is_default = |instr: &Instr| matches!(instr, Instr::JumpIf { when: true, target, .. } if target.0 as usize == pc + 1);
    if names.is_empty() && items == 0 && before.rev().any(is_default) {
        let remedy = "test for nil, or share one empty table";
        let tip = code.tip(
            pc,
            "empty_default",
            "'or {}' makes a table that is only read",
            remedy,
            time,
        );
        return (!is_kept(code, pc, dst, false)).then_some(tip);
    }
    if let [b"x", b"y"] | [b"x", b"y", b"z"] = names[..] {
        let remedy = format!("use a vec{}, which allocates nothing", names.len());
        return Some(code.tip(
            pc,
            "vector_table",
            "a table is made for a vector",
            remedy,
            time,
        ));
    }
    let remedy = "reuse one table, or pass and return its values";
    (!is_kept(code, pc, dst, true)).then(|| {
        code.tip(
            pc,
            "temporary_table",
            "a new table is made each time",
            remedy,
            SAVED_BY_REUSE * time,
        )
    })
}

fn closure(code: Code<'_>, pc: usize, dst: Reg, child: u32) -> Option<Tip<'_>> {
    let Origin::Script(module, _) = &code.routine.origin else {
        return None;
    };
    let child = &module.functions[code.function.children[child as usize] as usize];
    let (remedy, share) = match child
        .captures
        .iter()
        .any(|it| matches!(it, Capture::Register(_)))
    {
        true => (
            "define it once outside, and pass it what it captures",
            SAVED_BY_REUSE,
        ),
        false => ("define it once outside, since it captures no local", 1.0),
    };
    let tip = code.tip(
        pc,
        "closure",
        "a new function is made each time",
        remedy,
        share * code.time(pc),
    );
    (!is_kept(code, pc, dst, true)).then_some(Tip {
        line: child.first_line,
        ..tip
    })
}

/// `text = text .. more`
fn growing_string(code: Code<'_>, pc: usize, dst: Reg, first: Reg) -> Option<Tip<'_>> {
    let mut before = code.function.code[..pc].iter().rev().take(32);
    let loaded = *before.find(|&&instr| super::flow::result(instr) == Some(first))?;
    let remedy = "collect the parts in a table, and join them with table.concat";
    matches!(loaded, Instr::Move { src, .. } if src == Src::Reg(dst)).then(|| {
        code.tip(
            pc,
            "growing_string",
            "a string grows by '..'",
            remedy,
            SAVED_BY_REUSE * code.time(pc),
        )
    })
}

/// `builders` have advice already.
pub fn find<'p>(code: Code<'p>, builders: &BTreeSet<Position>) -> impl Iterator<Item = Tip<'p>> {
    let all = code.function.code.iter().enumerate();
    let hot = all.filter(move |&(pc, _)| {
        code.time(pc) > 0.0 || super::run_count(&code.routine.sites[pc]) > 2
    });
    hot.filter_map(move |(pc, &instr)| match instr {
        Instr::NewTable { dst, shape, items } => table(code, pc, dst, shape, items),
        Instr::Closure { dst, child } => closure(code, pc, dst, child.0),
        Instr::Concat { dst, first, .. } if !builders.contains(&(code.index, pc)) => {
            growing_string(code, pc, dst, first)
        }
        _ => None,
    })
}
