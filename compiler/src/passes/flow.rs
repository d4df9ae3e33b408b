//! Control flow: threads jumps, drops unreachable code, and removes jumps that achieve nothing.

use crate::ir::{Block, Body, Op};

/// The lists for finding what can be reached.
#[derive(Default)]
pub struct Reach {
    reached: Vec<bool>,
    /// For each position, whether a jump that remains lands there.
    is_landing: Vec<bool>,
    starts: Vec<usize>,
}

pub fn simplify(body: &mut Body, reach: &mut Reach) {
    if !body.blocks.is_empty() {
        thread_jumps(body);
    }
    drop_unreachable(body, reach);
    if !body.blocks.is_empty() {
        shorten_jumps(body, &reach.is_landing);
    }
}

/// For each position, the first from there on that becomes code.
struct NextCode(Vec<u32>);

impl NextCode {
    fn new(body: &Body) -> Self {
        let mut next = Self(vec![body.insts.len() as u32; body.insts.len() + 1]);
        (0..body.insts.len())
            .rev()
            .for_each(|at| next.update(body, at));
        next
    }

    fn update(&mut self, body: &Body, at: usize) {
        self.0[at] = if body.insts[at].op.is_marker() {
            self.0[at + 1]
        } else {
            at as u32
        };
    }

    fn from(&self, at: usize) -> usize {
        self.0[at] as usize
    }

    fn of(&self, body: &Body, block: Block) -> usize {
        self.from(body.blocks[block].start)
    }
}

/// Sends a jump to a jump straight on. Going backwards, one step collapses a forward chain.
fn thread_jumps(body: &mut Body) {
    let next = NextCode::new(body);
    for at in (0..body.insts.len()).rev() {
        let mut op = body.insts[at].op;
        if let Op::Jump { target } | Op::JumpIf { target, .. } | Op::JumpCompare { target, .. } =
            &mut op
            && !body.blocks[*target].in_expression
            && let Op::Jump { target: onward } = body.insts[next.of(body, *target)].op
        {
            *target = onward;
            body.insts[at].op = op;
        }
    }
}

fn drop_unreachable(
    body: &mut Body,
    Reach {
        reached,
        is_landing,
        starts,
    }: &mut Reach,
) {
    reached.clear();
    reached.resize(body.insts.len(), false);
    is_landing.clone_from(reached);
    // The return on the function's last line always stays.
    let last = body.insts.iter().rposition(|inst| !inst.op.is_marker());
    starts.extend([0, last.unwrap_or(0)]);
    while let Some(start) = starts.pop() {
        for (inst, reached) in body.insts[start..].iter().zip(&mut reached[start..]) {
            if std::mem::replace(reached, true) {
                break;
            }
            if let Some(target) = inst.op.target() {
                starts.push(body.blocks[target].start);
                is_landing[body.blocks[target].start] = true;
            }
            match inst.op {
                // Every path of an `and` or `or` stays: with one left, messages would name the value.
                Op::Jump { target } if body.blocks[target].in_expression => {}
                Op::Jump { .. } | Op::Return { .. } | Op::TailCall { .. } => break,
                _ => {}
            }
        }
    }
    for (inst, &mut reached) in body.insts.iter_mut().zip(reached) {
        if !reached && !inst.op.is_marker() {
            inst.op = Op::Nop;
        }
    }
}

/// Removes a jump to the next instruction, and merges a branch with the jump that it skips.
fn shorten_jumps(body: &mut Body, is_landing: &[bool]) {
    let mut next = NextCode::new(body);
    for at in (0..body.insts.len()).rev() {
        let following = next.from(at + 1);
        let mut op = body.insts[at].op;
        match &mut op {
            &mut Op::Jump { target }
                if body.blocks[target].start > at && next.of(body, target) == following =>
            {
                op = Op::Nop
            }
            Op::JumpIf { when, target, .. } | Op::JumpCompare { when, target, .. } => {
                if let Op::Jump { target: onward } = body.insts[following].op
                    && next.of(body, *target) == next.from(following + 1)
                    && !is_landing[at + 1..=following].contains(&true)
                {
                    (*when, *target) = (!*when, onward);
                    body.insts[following].op = Op::Nop;
                    (at + 1..=following)
                        .rev()
                        .for_each(|between| next.update(body, between));
                }
            }
            _ => {}
        }
        body.insts[at].op = op;
        next.update(body, at);
    }
}
