//! What is left to do once a region is built: dropping needless parameters, moving what does not
//! change out of loops, and removing dead code.

use cranelift_entity::{EntitySet, SecondaryMap};
use hashbrown::HashMap;

use crate::Reason;
use crate::ir::{Aliases, Block, End, Graph, LoopData, Op, Operands, Value, WayOut};

type Predecessors = SecondaryMap<Block, Vec<Block>>;

pub fn optimise(graph: &mut Graph) {
    let mut predecessors = Predecessors::new();
    for &block in &graph.order {
        for &next in graph.blocks[block].end.successors() {
            predecessors[next].push(block);
        }
    }
    while simplify_parameters(graph, &predecessors) {}
    let loops = std::mem::take(&mut graph.loops);
    for data in &loops {
        hoist(graph, &predecessors, data);
    }
    graph.loops = loops;
    for inst in graph
        .insts
        .values_mut()
        .filter(|inst| inst.op == Op::Checked)
    {
        inst.op = Op::Same;
    }
    remove_dead_code(graph, &predecessors);
}

fn resolve(graph: &Graph, mut value: Value) -> Value {
    while graph.insts[value].op == Op::Same {
        value = graph.insts[value].operands[0];
    }
    value
}

fn replace(graph: &mut Graph, old: Value, new: Value) {
    let inst = &mut graph.insts[old];
    (inst.op, inst.operands, inst.exit) = (Op::Same, Operands::new(&[new]), None);
}

fn resolve_operands(graph: &mut Graph, value: Value) {
    let mut operands = graph.insts[value].operands;
    operands.iter_mut().for_each(|it| *it = resolve(graph, *it));
    graph.insts[value].operands = operands;
}

/// Replaces the parameters that have one input, or the same inputs as another. Says whether there were any.
fn simplify_parameters(graph: &mut Graph, predecessors: &Predecessors) -> bool {
    let mut has_changed = false;
    for index in 0..graph.order.len() {
        let block = graph.order[index];
        let mut kept: Vec<(Vec<Value>, Value)> = Vec::new();
        for position in 0..graph.blocks[block].parameters.len() {
            let parameter = graph.blocks[block].parameters[position];
            if graph.insts[parameter].op == Op::Same {
                continue;
            }
            let input = |&from: &Block| resolve(graph, graph.blocks[from].end.operands()[position]);
            let inputs: Vec<Value> = predecessors[block].iter().map(input).collect();
            let mut others = inputs.iter().copied().filter(|&input| input != parameter);
            let only = others
                .next()
                .filter(|&first| others.all(|input| input == first));
            match only.or_else(|| Some(kept.iter().find(|it| it.0 == inputs)?.1)) {
                Some(same) => {
                    replace(graph, parameter, same);
                    has_changed = true;
                }
                None => kept.push((inputs, parameter)),
            }
        }
    }
    has_changed
}

/// The blocks from which a latch can be reached without passing the header, and the header.
fn body_of(predecessors: &Predecessors, data: &LoopData) -> EntitySet<Block> {
    let (mut body, mut waiting) = (EntitySet::new(), data.latches.clone());
    body.insert(data.header);
    while let Some(block) = waiting.pop() {
        if body.insert(block) {
            waiting.extend(&predecessors[block]);
        }
    }
    body
}

fn hoist(graph: &mut Graph, predecessors: &Predecessors, data: &LoopData) {
    let body = body_of(predecessors, data);
    let blocks: Vec<Block> = graph
        .order
        .iter()
        .copied()
        .filter(|&it| body.contains(it))
        .collect();
    let insts = blocks.iter().flat_map(|&block| &graph.blocks[block].insts);
    let writes = insts.fold(Aliases::NONE, |all, &value| all | graph.insts[value].writes);
    let is_outside =
        |graph: &Graph, &value: &Value| !body.contains(graph.insts[resolve(graph, value)].block);

    // The blocks that every pass runs.
    let latches = data.latches.iter().copied();
    let mut block = latches
        .reduce(|a, b| graph.common_dominator(a, b))
        .unwrap_or(data.header);
    let mut certain = EntitySet::new();
    while certain.insert(block) && block != data.header {
        block = graph.blocks[block].dominator;
    }
    // Those that some runs of the loop never come to, because of something that stays the same.
    let mut excluded = EntitySet::new();
    let mut hoisted: HashMap<(Op, Operands), Value> = HashMap::new();
    for block in blocks {
        let dominator = graph.blocks[block].dominator;
        let is_switched = matches!(&graph.blocks[dominator].end, End::Branch(_, operands, _)
            if operands.iter().all(|it| is_outside(graph, it)) && predecessors[block].len() == 1);
        let is_doubtful =
            is_switched || excluded.contains(dominator) || graph.blocks[block].is_cold;
        if !certain.contains(block) && (is_doubtful || data.caution > 0) {
            excluded.insert(block);
            continue;
        }
        let mut insts = std::mem::take(&mut graph.blocks[block].insts);
        insts.retain(|&value| {
            resolve_operands(graph, value);
            let inst = graph.insts[value];
            let may_move = match inst.exit {
                Some(exit) if exit.reason == Reason::Unreached => {
                    certain.contains(block) && data.caution == 0
                }
                Some(_) => data.caution < 2,
                None => inst.op != Op::Length || certain.contains(block),
            };
            let is_invariant = inst.is_repeatable()
                && !writes.has(inst.op.reads())
                && inst.operands.iter().all(|it| is_outside(graph, it));
            if !may_move || !is_invariant {
                return true;
            }
            match *hoisted.entry((inst.op, inst.operands)).or_insert(value) {
                earlier if earlier != value && graph.insts[earlier].bank == inst.bank => {
                    replace(graph, value, earlier)
                }
                _ => {
                    let (snapshot, reason) = (data.snapshot, Reason::Hoisted);
                    graph.insts[value].exit = inst.exit.map(|_| WayOut { snapshot, reason });
                    graph.insts[value].block = data.entry;
                    graph.blocks[data.entry].insts.push(value);
                }
            }
            false
        });
        graph.blocks[block].insts = insts;
    }
}

fn remove_dead_code(graph: &mut Graph, predecessors: &Predecessors) {
    let (mut waiting, mut snapshots) = (Vec::new(), EntitySet::new());
    for index in 0..graph.order.len() {
        let block = graph.order[index];
        let mut end = std::mem::replace(&mut graph.blocks[block].end, End::Open);
        end.operands_mut()
            .iter_mut()
            .for_each(|it| *it = resolve(graph, *it));
        match &end {
            End::Jump(..) => {}
            End::Exit(exit) => drop(snapshots.insert(exit.snapshot)),
            end => waiting.extend(end.operands()),
        }
        graph.blocks[block].end = end;
        for &value in graph.blocks[block]
            .insts
            .iter()
            .filter(|&&it| graph.insts[it].is_needed())
        {
            waiting.push(value);
            snapshots.extend(graph.insts[value].exit.map(|exit| exit.snapshot));
        }
    }
    for snapshot in snapshots.iter() {
        let mut saved = std::mem::take(&mut graph.snapshots[snapshot].1);
        saved.iter_mut().for_each(|it| *it = resolve(graph, *it));
        waiting.extend(&saved);
        graph.snapshots[snapshot].1 = saved;
    }
    let mut live = EntitySet::new();
    while let Some(value) = waiting.pop() {
        if !live.insert(value) {
            continue;
        }
        resolve_operands(graph, value);
        let inst = &graph.insts[value];
        waiting.extend(inst.operands.iter());
        if inst.op == Op::Parameter {
            let position = graph.blocks[inst.block]
                .parameters
                .iter()
                .position(|&it| it == value);
            let inputs = predecessors[inst.block]
                .iter()
                .map(|&from| graph.blocks[from].end.operands());
            waiting.extend(inputs.filter_map(|inputs| Some(inputs[position?])));
        }
    }
    for &block in &graph.order {
        graph.blocks[block]
            .insts
            .retain(|&value| live.contains(value));
        let parameters = std::mem::take(&mut graph.blocks[block].parameters);
        for &from in &predecessors[block] {
            if let End::Jump(_, inputs) = &mut graph.blocks[from].end {
                let mut parameters = parameters.iter();
                inputs.retain(|_| parameters.next().is_some_and(|&it| live.contains(it)));
            }
        }
        graph.blocks[block].parameters = parameters
            .into_iter()
            .filter(|&it| live.contains(it))
            .collect();
    }
}
