//! Leaving the region for a cell, with all registers and frames in memory.

use perilune_bytecode::Instr;

use super::memory::at;
use super::path::Frame;
use super::values::{Spot, Val};
use super::{Builder, Built, Stop};
use crate::flow::successors;
use crate::ir::{Alias, End, IntOp, Pinned, Value, Width};
use crate::layout::{CELL_BYTES, VALUE_BYTES, frame};
use crate::{Kind, Reason};

impl Builder<'_, '_> {
    /// The index of the base among the stack's values.
    pub fn base_index(&mut self) -> Value {
        let values = self.in_thread(self.runtime.thread.values, Alias::FIXED);
        let (base, values) = (self.pinned(Pinned::Base), self.load(values));
        let bytes = self.on_ints(IntOp::Sub, base, values);
        self.with_int(IntOp::Shr, bytes, VALUE_BYTES.ilog2())
    }

    pub fn store_top(&mut self, top: Value) {
        let base = self.base_index();
        let top = self.on_ints(IntOp::Add, base, top);
        let address = self.in_thread(self.runtime.thread.top, Alias::VOLATILE);
        self.store(address, top);
    }

    fn cell(&mut self, frame: Frame) -> Value {
        let cells = self.request.functions[frame.function as usize].cells;
        self.address(cells + u64::from(frame.pc) * CELL_BYTES as u64)
    }

    /// Asks for a region at an instruction of the first function.
    fn want(&mut self, pc: u32) {
        let function = &self.request.functions[0];
        if (pc as usize) < function.sites.len() && self.has_run_in(function, pc) {
            self.wanted.push(pc);
        }
    }

    /// The same for whatever can come after a frame's instruction.
    fn want_successors(&mut self, Frame { function, pc, .. }: Frame) {
        let code = &self.request.functions[0].stored().code;
        if function == 0 {
            let last = pc + u32::from(matches!(code[pc as usize], Instr::IterCall { .. }));
            for pc in pc..=last {
                successors(code[pc as usize], pc).for_each(|next| self.want(next));
            }
        }
    }

    /// Writes a frame that is not in memory yet, and gives its base and its address.
    fn write_frame(&mut self, depth: usize) -> [Value; 2] {
        let own = self.path.frames[depth];
        let [base, address] = [Pinned::Base, Pinned::Frame].map(|it| self.pinned(it));
        let base = self.with_int(IntOp::Add, base, own.base as i32 * VALUE_BYTES);
        let address = self.with_int(IntOp::Add, address, depth as i32 * frame::BYTES);
        let field = |offset, width| at(address, offset, width, Alias::VOLATILE);
        if let Some(closure) = own.closure {
            self.store(field(frame::CALLEE, Width::I64), closure);
            if depth == 0 {
                self.store_int(field(frame::KIND, Width::U8), frame::TAIL_SCRIPT);
                let func = Spot::new(base, -VALUE_BYTES, Alias::FIXED);
                self.store_value(func, Val::Typed(Kind::Closure, closure), false);
            } else {
                let kind = i64::from(own.is_tail) * i64::from(frame::TAIL_SCRIPT);
                let word = i64::from(own.wanted) | kind << 16 | i64::from(own.extra) << 32;
                self.store(field(frame::BASE, Width::I64), base);
                self.store_int(field(frame::WANTED, Width::I64), word);
            }
        }
        [base, address]
    }

    /// Goes on at the current instruction's cell: with the handler of this form, or else with the cell's own.
    pub fn leave(&mut self, form: Option<Value>) {
        self.make_all();
        for index in 0..self.path.registers.len() as u32 {
            self.write_back(index);
        }
        if let Some(top) = self.path.top {
            let top = self.int(top);
            self.store_top(top);
        }
        let last = self.path.frames.len() - 1;
        for depth in 0..last {
            let caller = self.path.frames[depth];
            let ([_, address], cell) = (self.write_frame(depth), self.cell(caller));
            self.store(at(address, frame::IP, Width::I64, Alias::VOLATILE), cell);
            self.want_successors(caller);
        }
        let ([base, address], cell) = (self.write_frame(last), self.cell(self.frame()));
        let offset = form.map_or(0, |_| self.runtime.form_handler);
        self.left += self.path.share.max(f32::MIN_POSITIVE);
        self.end_block(End::Leave(
            [cell, base, address, form.unwrap_or(cell)],
            offset,
        ));
    }

    /// Leaves for whatever the current instruction's cell has, which is to be a region.
    pub fn leave_for_entry(&mut self) -> Built {
        if !self.is_in_own_frame() {
            return Err(Stop::Refused);
        } else if self.has_run(self.frame().pc) {
            self.want(self.frame().pc);
            self.leave(None);
        } else {
            self.exit(Reason::Unreached);
        }
        Ok(())
    }

    /// Leaves the current instruction to its own handler.
    pub fn hand_over(&mut self) -> Built {
        debug_assert!(!self.path.has_changed && self.path.debt.is_none());
        self.want_successors(self.frame());
        let distance = u64::from(self.frame().pc) * u64::from(self.runtime.site_bytes);
        let site = self.address(self.function().forms + distance);
        let form = self.load(at(site, 0, Width::I64, Alias::VOLATILE));
        self.leave(Some(form));
        Ok(())
    }
}
