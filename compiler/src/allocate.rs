//! Register allocation. A variable takes the register above the one it was pushed on, so
//! temporaries are reused at once, and the arguments of a call are already in place.

use crate::ast::Function;
use crate::error::{Fault, too_many};
use crate::ir::{Body, Role, Top, Var};
use crate::limits::MAX_REGISTERS;
use cranelift_entity::PrimaryMap;
use perilune_bytecode::Reg;

#[derive(Default)]
pub struct Registers {
    /// How many registers are in use while each variable is on top.
    heights: PrimaryMap<Var, u16>,
    pub frame_size: u16,
}

impl Registers {
    pub fn of(&self, var: Var) -> Reg {
        Reg(self.heights[var] - 1)
    }

    pub fn in_use(&self, top: Top) -> u16 {
        top.map(|var| self.heights[var]).unwrap_or(0)
    }

    pub fn allocate(&mut self, body: &Body, function: &Function) -> Result<(), Box<Fault>> {
        self.heights.clear();
        self.frame_size = 0;
        for (var, data) in body.vars.iter() {
            let height = self.in_use(data.below) + u16::from(data.role != Role::Removed);
            if usize::from(height) > MAX_REGISTERS {
                // Variables are numbered as they are made, so this is where the frame overflowed.
                let is_past = |top: Top| {
                    top.expand()
                        .is_some_and(|top| top.as_u32() + 1 >= var.as_u32())
                };
                let near = body.insts.iter().find(|inst| is_past(inst.top));
                let line = near.map_or(function.last_line, |inst| inst.line);
                return Err(Fault::on_line(
                    too_many("registers", MAX_REGISTERS, function.first_line),
                    line,
                ));
            }
            self.heights.push(height);
            self.frame_size = self.frame_size.max(height);
        }
        Ok(())
    }
}
