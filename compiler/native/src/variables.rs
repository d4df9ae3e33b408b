//! Which upvalues no instruction of a module ever assigns.

use hashbrown::{HashMap, HashSet};
use perilune_bytecode::{Capture, Function, Instr};

use crate::flow::{Flow, MAX_REGISTERS, RegisterSet, written};

/// A function and one of its registers, or an upvalue of a function that has no parent.
type Variable = (u32, Result<u16, u16>);

pub struct Variables<'a> {
    functions: &'a [Function],
    parents: Vec<Option<u32>>,
    /// Edited code can make closures of one function in several.
    is_ambiguous: bool,
    assigned_through_upvalues: HashSet<Variable>,
    assigned_while_open: HashMap<u32, RegisterSet>,
}

impl<'a> Variables<'a> {
    pub fn new(functions: &'a [Function]) -> Variables<'a> {
        let mut variables = Variables {
            functions,
            parents: vec![None; functions.len()],
            is_ambiguous: false,
            assigned_through_upvalues: HashSet::new(),
            assigned_while_open: HashMap::new(),
        };
        for (function, index) in functions.iter().zip(0..) {
            for &child in &function.children {
                let other = variables.parents[child as usize].replace(index);
                variables.is_ambiguous |= other.is_some_and(|other| other != index);
            }
        }
        for (function, index) in functions.iter().zip(0..) {
            for instr in &function.code {
                let assigned = match *instr {
                    Instr::SetUpvalue { upvalue, .. } | Instr::RefUpvalue { upvalue, .. } => {
                        variables.origin(index, upvalue.0)
                    }
                    Instr::RefLocal { local, .. } => Some((index, Ok(local.0))),
                    _ => None,
                };
                variables.assigned_through_upvalues.extend(assigned);
            }
        }
        variables
    }

    fn origin(&self, mut function: u32, mut upvalue: u16) -> Option<Variable> {
        for _ in self.functions {
            let Some(parent) = self.parents[function as usize] else {
                return Some((function, Err(upvalue)));
            };
            match self.functions[function as usize].captures[usize::from(upvalue)] {
                Capture::Register(register) => return Some((parent, Ok(register.0))),
                Capture::Upvalue(outer) => (function, upvalue) = (parent, outer.0),
            }
        }
        None
    }

    pub fn is_fixed(&mut self, function: u32, upvalue: u16) -> bool {
        let Some(variable) = self.origin(function, upvalue) else {
            return false;
        };
        if self.is_ambiguous || self.assigned_through_upvalues.contains(&variable) {
            return false;
        }
        let ((owner, Ok(register)), functions) = (variable, self.functions) else {
            return true;
        };
        let assigned = (self.assigned_while_open.entry(owner))
            .or_insert_with(|| assigned_while_open(&functions[owner as usize], functions));
        usize::from(register) < MAX_REGISTERS && !assigned.has(register.into())
    }
}

fn assigned_while_open(function: &Function, functions: &[Function]) -> RegisterSet {
    let all = RegisterSet::of(0..MAX_REGISTERS);
    if usize::from(function.registers) > MAX_REGISTERS {
        return all;
    }
    let flow = Flow::new(function, functions);
    let assigned = function.code.iter().zip(0..).map(|(&instr, pc)| {
        // The collector clears a register that is not live, and a callee may take it.
        let dead = RegisterSet::of(function.live[pc as usize].into()..MAX_REGISTERS);
        flow.open(pc).and(match instr {
            Instr::Return { close: false, .. } | Instr::TailCall { close: false, .. } => all,
            Instr::Return { .. } | Instr::Close { .. } | Instr::Jump { .. } => Default::default(),
            _ => written(instr).or(dead),
        })
    });
    assigned.fold(RegisterSet::default(), RegisterSet::or)
}
