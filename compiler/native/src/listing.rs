//! The optimised form of a region, as text.

use std::fmt::Write;

use crate::Request;
use crate::ir::{Access, Bank, End, Graph, Op, Value, WayOut};

struct Listing<'a> {
    request: &'a Request,
    graph: &'a Graph,
}

pub fn write(out: &mut String, request: &Request, entry: u32, graph: &Graph) {
    let listing = Listing { request, graph };
    // Writing to a string cannot fail.
    writeln!(out, "region at {}", listing.position(0, entry)).ok();
    for &block in &graph.order {
        let data = &graph.blocks[block];
        let parameters = if data.parameters.is_empty() {
            String::new()
        } else {
            format!("({})", listing.values(&data.parameters))
        };
        let role = match graph.loops.iter().any(|it| it.header == block) {
            true => ", loop",
            false if data.is_cold => ", rare",
            false => "",
        };
        writeln!(
            out,
            "  {block}{parameters}:  ; {}{role}",
            listing.position(data.origin.0, data.origin.1)
        )
        .ok();
        for &value in &data.insts {
            writeln!(out, "    {}", listing.instruction(value)).ok();
        }
        writeln!(out, "    {}", listing.end(&data.end)).ok();
    }
}

fn word(it: impl std::fmt::Debug) -> String {
    format!("{it:?}").to_lowercase()
}

impl Listing<'_> {
    fn position(&self, function: u32, pc: u32) -> String {
        match self.request.functions[function as usize]
            .stored()
            .debug
            .lines
            .get(pc as usize)
        {
            Some(line) => format!("line {line}"),
            None => format!("instruction {pc}"),
        }
    }

    fn value(&self, value: Value) -> String {
        let inst = &self.graph.insts[value];
        match inst.op {
            Op::Const(bits) if inst.bank == Some(Bank::Float) => {
                format!("{:?}", f64::from_bits(bits as u64))
            }
            Op::Const(int) if int.unsigned_abs() >> 32 == 0 => int.to_string(),
            Op::Const(int) => format!("{int:#x}"),
            Op::Lanes(lanes) => format!("{:?}", lanes.map(f32::from_bits)),
            Op::Pinned(register) => word(register),
            _ => value.to_string(),
        }
    }

    fn values(&self, values: &[Value]) -> String {
        values
            .iter()
            .map(|&it| self.value(it))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn exit(&self, exit: WayOut) -> String {
        let frames = self.graph.snapshots[exit.snapshot].0.frames.last();
        let position = frames.map(|frame| self.position(frame.function, frame.pc));
        format!(
            "exit to {} ({})",
            position.unwrap_or_default(),
            word(exit.reason)
        )
    }

    fn instruction(&self, value: Value) -> String {
        let inst = &self.graph.insts[value];
        let mut operands: Vec<String> = inst.operands.iter().map(|&it| self.value(it)).collect();
        let mut in_memory = |name: String, Access { width, offset, .. }| {
            operands[0] = format!("[{}{offset:+}]", operands[0]);
            format!("{name}.{}", word(width))
        };
        let name = match inst.op {
            Op::Int(op) => word(op),
            Op::Float(op) => format!("{}.f64", word(op)),
            Op::Vector(op) => format!("{}.f32x4", word(op)),
            Op::Unary(op) => word(op),
            Op::Set(cond) => format!("set {}", word(cond)),
            Op::Select(cond) => format!("select {}", word(cond)),
            Op::Guard(cond) => format!("guard {}", word(cond)),
            Op::Load(access) => in_memory("load".into(), access),
            Op::Store(access) => in_memory("store".into(), access),
            Op::GuardMemory(cond, access) => in_memory(format!("guard {}", word(cond)), access),
            Op::Call(name, _) => format!("call {name}"),
            op => word(op),
        };
        let result = inst.bank.map(|_| format!("{value} = ")).unwrap_or_default();
        let exit = inst
            .exit
            .map(|exit| format!("  ; else {}", self.exit(exit)))
            .unwrap_or_default();
        format!("{result}{name} {}{exit}", operands.join(", "))
    }

    fn end(&self, end: &End) -> String {
        match end {
            End::Jump(target, inputs) if inputs.is_empty() => format!("jump {target}"),
            End::Jump(target, inputs) => format!("jump {target}({})", self.values(inputs)),
            End::Branch(cond, operands, [then, otherwise]) => {
                format!(
                    "if {} {} then {then} else {otherwise}",
                    word(cond),
                    self.values(operands)
                )
            }
            End::Exit(exit) => self.exit(*exit),
            End::Leave([cell, ..], 0) => format!("go on at cell {}", self.value(*cell)),
            End::Leave([cell, ..], _) => format!("run the handler of cell {}", self.value(*cell)),
            End::Open => String::new(),
        }
    }
}
