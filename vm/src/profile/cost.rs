//! What an instruction costs in the handlers, from timings of it alone.
//!
//! Most of a timing is the clock and the way in and out. That part is the same for the simplest
//! instructions, whose true cost a short loop measures. So an instruction costs as much as those,
//! plus what its timings exceed theirs by.

use std::sync::Arc;

use perilune_bytecode::clock::Instant;
use perilune_bytecode::{
    BinaryOp, Const, Constant, Count, Function, Instr, Int, Module, Reg, Src, Target,
};

use crate::object::{FrameKind, Memory, Packed};
use crate::state::{Builtins, Dispatch, State};

/// The cost of a simple instruction if it cannot be measured, for lack of memory.
const USUAL_COST: f64 = 1.0;
/// A longer timing may have met an interrupt, so the first few of an instruction are not believed.
const LONG_TIMING: f64 = 250.0;
const DOUBTED_TIMINGS: f64 = 3.0;
const MAX_TIMING: f64 = 3000.0;
/// The mean of few timings is drawn towards a simple instruction's, as if by this many of those.
const DOUBT: f64 = 1.0;
/// In simple instructions, what a call or a return costs, and getting to a native or into `step`.
const TRANSFER: f64 = 2.5;
const EXCURSION: f64 = 4.0;
/// In simple instructions, what counting adds to any instruction, to one that ends a run or goes to
/// another frame, and to one that gets a closer look.
const COUNTING: f64 = 3.0;
const COUNTING_TRANSFER: f64 = 12.0;
const COUNTING_LOOK: f64 = 20.0;
/// An excess of about so many nanoseconds is mostly latency, which the handlers' neighbours hide.
const HIDDEN: f64 = 8.0;

/// How an instruction's cost is found.
#[derive(Clone, Copy)]
pub enum Pricing {
    Timed,
    /// It went to another frame by its fast path, which is far slower alone than in the handlers.
    Transfer,
    /// It left the handlers, and the clock sees most of its cost.
    Excursion,
}

#[derive(Default)]
pub struct Mean {
    sum: f64,
    count: f64,
    long_count: f64,
}

impl Mean {
    fn add(&mut self, value: f64) {
        self.long_count += f64::from(value > LONG_TIMING);
        if value <= LONG_TIMING || self.long_count > DOUBTED_TIMINGS {
            self.sum += value.min(MAX_TIMING);
            self.count += 1.0;
        }
    }
}

pub struct Costs {
    simple_cost: f64,
    simple_timings: Mean,
}

impl Costs {
    pub fn new(dispatch: Dispatch, builtins: Builtins) -> Costs {
        Costs {
            simple_cost: measure_simple_cost(dispatch, builtins).unwrap_or(USUAL_COST),
            simple_timings: Mean::default(),
        }
    }

    pub fn add_timing(&mut self, timings: &mut Mean, instr: Instr, time: f64, was_diverted: bool) {
        let is_simple = matches!(
            instr,
            Instr::Move { .. }
                | Instr::GetUpvalue { .. }
                | Instr::Jump { .. }
                | Instr::JumpIf { .. }
                | Instr::ForLoop { .. }
                | Instr::Binary {
                    op: BinaryOp::Add | BinaryOp::Sub,
                    ..
                }
        );
        if !is_simple || was_diverted {
            timings.add(time);
        } else if time < LONG_TIMING {
            self.simple_timings.add(time);
        }
    }

    pub fn of(&self, pricing: Pricing, timings: &Mean) -> f64 {
        match pricing {
            Pricing::Transfer => TRANSFER * self.simple_cost,
            Pricing::Excursion => EXCURSION * self.simple_cost,
            Pricing::Timed => {
                let overhead = self.simple_timings.sum / self.simple_timings.count;
                // With no simple timing yet this is not a number, which `max` passes over.
                let excess =
                    ((timings.sum - timings.count * overhead) / (timings.count + DOUBT)).max(0.0);
                self.simple_cost + excess * excess / (excess + HIDDEN)
            }
        }
    }

    /// What counting adds to an instruction's cost.
    pub fn of_counting(&self, pricing: Pricing, site: &super::recording::Site) -> f64 {
        self.simple_cost
            * match pricing {
                _ if site.allocations.is_some() => COUNTING_LOOK,
                Pricing::Excursion => COUNTING_LOOK,
                Pricing::Transfer => COUNTING_TRANSFER,
                Pricing::Timed => COUNTING,
            }
    }
}

/// Times a loop of moves and additions in a VM of its own.
pub fn measure_simple_cost(dispatch: Dispatch, builtins: Builtins) -> Option<f64> {
    const PASSES: Int = 128;
    const BODY: usize = 12;
    let set = |dst, src| Instr::Move { dst: Reg(dst), src };
    let register = |index| Src::Reg(Reg(index));
    let mut code = [0, 1, 0]
        .into_iter()
        .zip(0..)
        .map(|(constant, dst)| set(dst, Src::Const(Const(constant))))
        .collect::<Vec<_>>();
    code.push(Instr::ForPrep {
        base: Reg(0),
        exit: Target(BODY as u32 + 5),
    });
    code.extend((0..BODY).map(|index| match index % 3 {
        0 => set(4, register(if index == 0 { 3 } else { 6 })),
        1 => Instr::Binary {
            op: BinaryOp::Add,
            dst: Reg(5),
            lhs: register(4),
            rhs: register(3),
        },
        _ => Instr::Binary {
            op: BinaryOp::BitXor,
            dst: Reg(6),
            lhs: register(5),
            rhs: register(3),
        },
    }));
    code.push(Instr::ForLoop {
        base: Reg(0),
        body: Target(4),
    });
    code.push(Instr::Return {
        first: Reg(0),
        count: Count::Fixed(0),
        close: false,
    });
    // Each of the first instructions gives one more register a value, and the return needs none.
    let mut live: Vec<u16> = (0..code.len() as u16 - 1).map(|pc| pc.min(7)).collect();
    live.push(0);
    let function = Function {
        registers: 7,
        live,
        code,
        constants: vec![Constant::Int(1), Constant::Int(PASSES)],
        ..Function::default()
    };
    let module = Module {
        functions: vec![function],
        ..Module::default()
    };
    let module = Arc::new(module.verify().ok()?);
    let mut state = State::new(dispatch, Memory::new(None, false), builtins).ok()?;
    let proto = state.heap.entry_proto(&module).ok()?;
    let function = state
        .heap
        .new_closure(proto, |heap, _| heap.new_upvalue(Packed::NIL))
        .ok()?
        .into();
    state.host.roots.push(function);
    let timings = (0..6).map(|_| {
        let start = Instant::now();
        state
            .call_from_host(FrameKind::Host, function, &[], |_| start.elapsed())
            .ok()
    });
    let mut timings = timings.collect::<Option<Vec<_>>>()?;
    timings.sort();
    Some(timings[timings.len() / 2].as_nanos() as f64 / (PASSES as f64 * (BODY + 1) as f64))
}
