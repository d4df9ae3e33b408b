//! Watching instructions for their next few runs, and noting what they meet.

mod calls;
mod tables;

pub use calls::MAX_INLINED;

use perilune_bytecode::{BinaryOp, CompareOp, Count, Instr, Reg, Src, TypeKind, UnaryOp};
use perilune_native::{Cases, MAX_REGISTERS, Seen};

use super::feedback::{Function, Observed, Sighting, kind_of};
use crate::dispatch::{lay_over, ops};
use crate::exec::{Activation, order};
use crate::heap::Event;
use crate::object::{Form, Gc, Packed, Proto};
use crate::state::{Dispatch, State};

/// How many runs of an instruction are watched at first, and after machine code has met something new.
pub const FIRST_RUNS: u8 = 24;
pub const LATER_RUNS: u8 = 6;
/// A longer function is watched only briefly.
const LONG: usize = 1000;
/// A longer function is left to the interpreter.
const MAX_LENGTH: usize = 20_000;

/// An instruction that is about to run, with its operands in place.
struct Watcher<'a> {
    state: &'a mut State,
    frame: Activation,
    site: Observed,
}

impl Function {
    /// Lays over a cell what it should have now. A breakpoint stays.
    pub fn cover(&self, pc: u32, dispatch: Dispatch) {
        if self.proto.has_breakpoint(pc as usize) {
            return;
        }
        let is_watched = self
            .sites
            .get(pc as usize)
            .is_some_and(|site| site.left > 0);
        let watch = is_watched.then(|| Form::of::<ops::Watch>().handler(dispatch));
        lay_over(
            self.proto,
            pc as usize,
            self.regions.get(&pc).copied().or(watch),
            dispatch,
        );
    }

    /// Has each instruction watched for at least so many more runs, or with 0 for none.
    pub fn watch(&mut self, runs: u8, dispatch: Dispatch) {
        for pc in 0..self.sites.len() {
            let left = &mut self.sites[pc].left;
            let was_watched = *left > 0;
            *left = if runs == 0 { 0 } else { runs.max(*left) };
            if was_watched != (runs > 0) {
                self.cover(pc as u32, dispatch);
            }
        }
    }
}

impl State {
    /// Starts to watch a linked function, unless that has been done or it cannot be compiled. Says
    /// whether it is watched.
    pub(super) fn start_watching(&mut self, proto: Gc<Proto>) -> bool {
        let (code, jit) = (&proto.function().code, &mut self.host.jit);
        if jit
            .functions
            .get(&proto.address())
            .is_some_and(|it| !it.sites.is_empty())
        {
            return true;
        }
        // The locals of a file that is tracked are noted as its instructions run in full.
        let is_possible = code.len() <= MAX_LENGTH
            && usize::from(proto.registers) <= MAX_REGISTERS
            && proto.known_records.get().is_nil()
            && proto.linked().is_some()
            && !jit.is_full();

        if !is_possible
            || self
                .machine
                .heap
                .make_sites(proto, Form::unspecialised())
                .is_err()
        {
            return false;
        }
        let function = jit.function(proto);
        function.sites = vec![Observed::default(); code.len()];
        function.is_target = vec![false; code.len()];
        code.iter()
            .filter_map(Instr::target)
            .for_each(|it| function.is_target[it.0 as usize] = true);
        function.watch(
            if code.len() > LONG {
                LATER_RUNS
            } else {
                FIRST_RUNS
            },
            self.host.dispatch,
        );
        let bytes = size_of_val(&function.sites[..]);
        function.bytes += bytes;
        jit.bytes += bytes;
        true
    }

    /// Notes what the top frame's instruction is about to meet, for a handler.
    #[inline(never)]
    pub fn watch_instruction(&mut self) {
        let frame = Activation::current(self);
        self.note_operands(frame);
        self.compile_eagerly(frame);
    }

    pub(super) fn note_operands(&mut self, frame: Activation) {
        let (address, pc) = (frame.closure.proto.address(), frame.pc);
        let Some(function) = self
            .host
            .jit
            .functions
            .get_mut(&address)
            .filter(|it| pc < it.sites.len())
        else {
            return;
        };
        let (site, is_target) = (
            std::mem::take(&mut function.sites[pc]),
            function.is_target[pc],
        );
        let before = (site.seen, site.bytes());
        let mut watcher = Watcher {
            state: self,
            frame,
            site,
        };
        watcher.registers(is_target);
        watcher.instruction();
        let mut site = watcher.site;

        let jit = &mut self.host.jit;
        let Some(function) = jit.functions.get_mut(&address) else {
            return;
        };
        let has_grown = std::mem::take(&mut site.has_grown)
            | function.closure.add(frame.closure)
            | (site.seen.runs == 0
                || Seen {
                    jumps: before.0.jumps,
                    ..site.seen
                } != before.0);
        function.changes = function.changes.wrapping_add(u32::from(has_grown));
        if site.seen.runs == u8::MAX {
            for count in [
                &mut site.seen.runs,
                &mut site.seen.jumps,
                &mut site.hard_runs,
            ] {
                *count /= 2;
            }
        }
        site.seen.runs += 1;
        if has_grown {
            for layout in site.sightings.iter().flat_map(|it| it.layouts()) {
                function.layouts.add(layout, &mut self.machine.heap);
            }
            function
                .naming
                .extend(site.names_objects().then_some(pc as u32));
        }
        let bytes = site.bytes() - before.1;
        (function.bytes, jit.bytes) = (function.bytes + bytes, jit.bytes + bytes);
        let is_last = site.left == 1;
        site.left = site.left.saturating_sub(1);
        function.sites[pc] = site;
        if is_last {
            function.cover(pc as u32, self.host.dispatch);
        }
    }
}

impl Watcher<'_> {
    /// How many registers a run has.
    fn length(&self, first: Reg, count: Count) -> u16 {
        let stack = &self.state.thread.stack;
        match count {
            Count::Fixed(count) => count,
            Count::Open => stack
                .top
                .get()
                .saturating_sub(stack.base() + usize::from(first.0))
                .min(64) as u16,
        }
    }

    fn note_run(&mut self, first: Reg, count: u16) {
        for register in first.0..first.0 + count {
            self.site
                .note_register(register, self.frame.get(Reg(register)));
        }
    }

    fn registers(&mut self, is_target: bool) {
        let instr = self.frame.instr();
        if is_target {
            self.note_run(
                Reg(0),
                self.frame.closure.proto.function().live[self.frame.pc],
            );
        }
        let (sources, run): (&[Src], _) = match instr {
            Instr::Move { src, .. } | Instr::SetUpvalue { src, .. } => (&[src], None),
            Instr::SetUpField { src, .. } | Instr::SetUpSlot { src, .. } => (&[src], None),
            Instr::GetField { table, .. } | Instr::GetSlot { table, .. } => {
                (&[Src::Reg(table)], None)
            }
            Instr::GetMethod { object: src, .. } | Instr::Unary { src, .. } => {
                (&[Src::Reg(src)], None)
            }
            Instr::SetField { table, src, .. } | Instr::SetSlot { table, src, .. } => {
                (&[Src::Reg(table), src], None)
            }
            Instr::InitSlot { table, src, .. }
            | Instr::GetIndex {
                table, key: src, ..
            } => (&[Src::Reg(table), src], None),
            Instr::SetIndex { table, key, src } => (&[Src::Reg(table), key, src], None),
            Instr::Binary { lhs, rhs, .. } | Instr::Compare { lhs, rhs, .. } => (&[lhs, rhs], None),
            Instr::JumpCompare { lhs, rhs, .. } => (&[lhs, rhs], None),
            Instr::JumpIs { src, record, .. } => (&[Src::Reg(src), Src::Reg(record)], None),
            Instr::CheckType { reg, record, .. } => (&[Src::Reg(reg), record], None),
            Instr::InitList {
                table,
                first,
                count,
                ..
            } => (&[Src::Reg(table)], Some((first, count))),
            Instr::Concat { first, count, .. } => (&[], Some((first, Count::Fixed(count)))),
            Instr::Return { first, count, .. } => (&[], Some((first, count))),
            Instr::Call { func, args, .. } | Instr::TailCall { func, args, .. } => {
                (&[Src::Reg(func)], Some((Reg(func.0 + 1), args)))
            }
            Instr::ForPrep { base, .. } | Instr::ForLoop { base, .. } => {
                (&[], Some((base, Count::Fixed(3))))
            }
            Instr::IterPrep { base, .. } | Instr::IterCall { base, .. } => {
                (&[], Some((base, Count::Fixed(4))))
            }
            _ => (&[], None),
        };
        for &source in sources {
            if let Src::Reg(register) = source {
                self.note_run(register, 1);
            }
        }
        if let Some((first, count)) = run {
            let length = self.length(first, count);
            self.note_run(first, length.min(16));
            if count == Count::Open {
                self.site.note_count(length.into());
            }
        }
    }

    fn instruction(&mut self) {
        let frame = self.frame;
        let mut upvalue = |index| {
            let value = frame.upvalue(index).place().get();
            self.site.seen.other |= kind_of(value);
            value
        };
        match frame.instr() {
            Instr::GetUpvalue { upvalue, .. } => {
                self.site.note_result(frame.upvalue(upvalue).place().get())
            }
            Instr::GetUpField { table, key, .. } | Instr::GetUpSlot { table, key, .. } => {
                let object = upvalue(table);
                self.get_field(object, key);
            }
            Instr::GetField { table, key, .. } | Instr::GetSlot { table, key, .. } => {
                self.get_field(frame.get(table), key)
            }
            Instr::GetMethod { object, key, .. } => self.get_field(frame.get(object), key),
            Instr::SetUpField { table, key, src }
            | Instr::SetUpSlot {
                table, key, src, ..
            } => {
                let object = upvalue(table);
                self.set_field(object, key, frame.read(src));
            }
            Instr::SetField { table, key, src }
            | Instr::SetSlot {
                table, key, src, ..
            } => {
                self.set_field(frame.get(table), key, frame.read(src));
            }
            Instr::GetIndex { table, key, .. } => self.get_index(frame.get(table), frame.read(key)),
            Instr::SetIndex { table, key, src } => {
                self.set_index(frame.get(table), frame.read(key), frame.read(src))
            }
            Instr::Binary { op, lhs, rhs, .. } => self.binary(op, frame.read(lhs), frame.read(rhs)),
            Instr::Unary { op, src, .. } if op != UnaryOp::Not => {
                let event = match op {
                    UnaryOp::Len => Event::Len,
                    UnaryOp::Neg => Event::Neg,
                    _ => Event::BitNot,
                };
                self.operator(event, [frame.get(src); 2]);
            }
            Instr::Compare { op, lhs, rhs, .. } => {
                self.compare(op, frame.read(lhs), frame.read(rhs));
            }
            Instr::JumpCompare {
                op, lhs, rhs, when, ..
            } => {
                let truth = self.compare(op, frame.read(lhs), frame.read(rhs));
                self.note_jump(truth == when);
            }
            Instr::JumpIf { src, when, .. } => self.note_jump(frame.get(src).is_truthy() == when),
            Instr::JumpIs { src, record, .. } => self.instance(frame.get(src), frame.get(record)),
            Instr::CheckType {
                reg, ty, record, ..
            } if ty.kind == TypeKind::Record && !ty.is_array() => {
                self.instance(frame.get(reg), frame.read(record));
            }
            Instr::CheckType { reg, .. } => drop(self.element(frame.get(reg))),
            Instr::Concat { first, count, .. } => {
                let is_plain = |part: Packed| part.as_str().is_some() || part.as_number().is_some();
                if !(first.0..first.0 + count).all(|it| is_plain(frame.get(Reg(it)))) {
                    self.site.note(Cases::HARD);
                }
            }
            Instr::Call { func, args, .. } => self.call(func, args),
            Instr::TailCall { func, args, .. } => {
                self.call(func, args);
                self.note_wanted();
            }
            Instr::Return { close, .. } => {
                self.note_wanted();
                close.then(|| self.close(Reg(0)));
            }
            Instr::Close { from } => self.close(from),
            Instr::Vararg { dst, .. } => self.vararg(dst),
            Instr::ForPrep { base, .. } | Instr::ForLoop { base, .. } => {
                let step = frame.get(Reg(base.0 + 2));
                self.site.note(if step.to_float() < Some(0.0) {
                    Cases::DOWN
                } else {
                    Cases::UP
                });
                step.as_int().map(|step| self.site.note_number(step));
                self.note_jump(true);
            }
            Instr::IterCall { base, .. } => self.iterate(base),
            _ => {}
        }
    }

    fn note_jump(&mut self, is_taken: bool) {
        self.site.seen.jumps = self.site.seen.jumps.saturating_add(is_taken.into());
    }

    fn close(&mut self, from: Reg) {
        let stack = &self.state.thread.stack;
        if stack.has_closables() {
            let is_due = stack
                .next_to_close(stack.base() + usize::from(from.0))
                .is_some();
            self.site
                .note(if is_due { Cases::HARD } else { Cases::UNUSUAL });
        }
    }

    fn binary(&mut self, op: BinaryOp, lhs: Packed, rhs: Packed) {
        let is_usual = match (op, lhs.as_int().and(rhs.as_int())) {
            (BinaryOp::Mod | BinaryOp::FloorDiv, Some(divisor)) => divisor > 0,
            (BinaryOp::Shl | BinaryOp::Shr, Some(count)) => (0..64).contains(&count),
            _ => true,
        };
        if !is_usual {
            self.site.note(Cases::UNUSUAL);
        }
        self.operator(Event::of_operator(op), [lhs, rhs]);
    }

    /// Gives a guess at the outcome.
    fn compare(&mut self, op: CompareOp, lhs: Packed, rhs: Packed) -> bool {
        let event = match op {
            CompareOp::Eq if lhs.as_table().and(rhs.as_table()).is_none() => {
                let is_hard = lhs.as_userdata().and(rhs.as_userdata()).is_some()
                    && self.state.metamethod(lhs, Event::Eq).is_some();
                let is_long = lhs.as_str().is_some_and(|string| string.is_long());
                self.site.note(if is_hard {
                    Cases::HARD
                } else if is_long {
                    Cases::UNUSUAL
                } else {
                    Cases::USUAL
                });
                return lhs == rhs;
            }
            CompareOp::Eq => Event::Eq,
            CompareOp::Lt => Event::Lt,
            CompareOp::Le => Event::Le,
        };
        self.operator(event, [lhs, rhs]);
        if op == CompareOp::Eq {
            lhs == rhs
        } else {
            order(op, lhs, rhs).unwrap_or(false)
        }
    }

    fn operator(&mut self, event: Event, [lhs, rhs]: [Packed; 2]) {
        let owner = if lhs.as_number().is_some() { rhs } else { lhs };
        if owner.as_table().is_some() && self.state.metamethod(owner, event).is_some() {
            return self.metamethod(owner, event, None);
        }
        let is_others = [lhs, rhs]
            .iter()
            .any(|it| it.as_container().is_some() && self.state.metamethod(*it, event).is_some());
        self.site
            .note(if is_others { Cases::HARD } else { Cases::USUAL });
        [lhs, rhs]
            .into_iter()
            .for_each(|operand| self.site.note_class(operand));
    }

    fn instance(&mut self, value: Packed, record: Packed) {
        match (value.as_table(), record.as_table()) {
            (Some(table), Some(record)) if self.state.heap.is_record(record) => {
                self.site
                    .sight(Sighting::Class(record.own_class(), table.layout()));
            }
            (None, _) if value.is_nil() => {}
            _ => self.site.note(Cases::UNUSUAL),
        }
    }
}
