//! A small valid module for tests to change.

use perilune_bytecode::*;

pub const RETURN: Instr = Instr::Return {
    first: Reg(0),
    count: Count::Fixed(0),
    close: false,
};

/// A vararg function of eight parameters with `code` and a return, and its one child.
pub fn module(code: &[Instr]) -> Module {
    let function = |code: &[Instr]| Function {
        is_vararg: true,
        params: 8,
        registers: 8,
        code: [code, &[RETURN]].concat(),
        live: [vec![8; code.len()], vec![0]].concat(),
        constants: vec![
            Constant::Str(b"x"[..].into()),
            Constant::Int(-7),
            Constant::Float(0.5),
            Constant::Nil,
        ],
        shapes: vec![vec![StrConst(0)]],
        captures: vec![Capture::Upvalue(Upvalue(0))],
        debug: DebugInfo {
            lines: vec![1; code.len() + 1],
            ..DebugInfo::default()
        },
        ..Function::default()
    };
    let entry = Function {
        children: vec![1],
        ..function(code)
    };
    Module {
        source: Some(b"=test"[..].into()),
        stamp: None,
        functions: vec![entry, function(&[])],
    }
}
