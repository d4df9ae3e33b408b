//! Which values are live where, and when each is next used.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::ir::{Block, Graph, Value};

#[derive(Clone, Default, PartialEq, Eq)]
pub struct ValueSet(Vec<u64>);

impl ValueSet {
    pub fn has(&self, value: Value) -> bool {
        (self.0.get(value.index() / 64)).is_some_and(|word| word >> (value.index() % 64) & 1 != 0)
    }

    /// Says whether it was new.
    pub fn add(&mut self, value: Value) -> bool {
        let (word, is_new) = (value.index() / 64, !self.has(value));
        if word >= self.0.len() {
            self.0.resize(word + 1, 0);
        }
        self.0[word] |= 1 << (value.index() % 64);
        is_new
    }

    /// Says whether it was there.
    pub fn remove(&mut self, value: Value) -> bool {
        let was_there = self.has(value);
        if was_there {
            self.0[value.index() / 64] ^= 1 << (value.index() % 64);
        }
        was_there
    }

    /// Says whether that added any.
    fn add_all(&mut self, other: &ValueSet) -> bool {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        let pairs = self.0.iter_mut().zip(&other.0);
        pairs.fold(false, |has_grown, (own, other)| {
            has_grown | (std::mem::replace(own, *own | other) != *own)
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = Value> {
        self.0.iter().enumerate().flat_map(|(word, &bits)| {
            let rests = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
            (rests.take_while(|&rest| rest != 0))
                .map(move |rest| Value::new(word * 64 + rest.trailing_zeros() as usize))
        })
    }
}

pub struct Liveness {
    /// Without a block's own parameters.
    pub at_start: SecondaryMap<Block, ValueSet>,
    /// The position of each block's first instruction. Its end has a position too.
    pub starts: SecondaryMap<Block, u32>,
    /// The positions at which values are used, value by value and in order. What only a snapshot needs
    /// is no use, since it can stay on the stack.
    uses: Vec<u32>,
    /// Where those of each value start, and then their end.
    use_starts: Vec<u32>,
    /// The positions that each loop spans, inner ones first.
    loops: Vec<(u32, u32)>,
}

impl Liveness {
    pub fn new(graph: &Graph) -> Liveness {
        let mut liveness = Liveness {
            at_start: SecondaryMap::new(),
            starts: SecondaryMap::new(),
            uses: Vec::new(),
            use_starts: vec![0; graph.insts.len() + 1],
            loops: Vec::new(),
        };
        let (mut position, mut uses) = (0, Vec::with_capacity(2 * graph.insts.len()));
        for &block in &graph.order {
            let data = &graph.blocks[block];
            liveness.starts[block] = position;
            let operands = data
                .insts
                .iter()
                .map(|&value| &graph.insts[value].operands[..]);
            for operands in operands.chain([data.end.operands()]) {
                let variables = operands
                    .iter()
                    .filter(|&&it| graph.is_variable(it) && !data.is_cold);
                uses.extend(variables.map(|&value| (value, position)));
                position += 1;
            }
        }
        liveness.list_uses(&uses);
        for data in &graph.loops {
            let ends = data
                .latches
                .iter()
                .map(|&it| liveness.starts[it] + graph.blocks[it].insts.len() as u32);
            liveness
                .loops
                .push((liveness.starts[data.header], ends.max().unwrap_or(0)));
        }
        loop {
            let mut has_grown = false;
            for &block in graph.order.iter().rev() {
                let live = liveness.scan(graph, block, |_, _| {});
                // Only what a loop's header gains can change a block that has had its turn.
                has_grown |= liveness.at_start[block].add_all(&live) && liveness.starts_loop(block);
            }
            if !has_grown {
                return liveness;
            }
        }
    }

    /// Sorts by counting, since the positions are in order already.
    fn list_uses(&mut self, uses: &[(Value, u32)]) {
        uses.iter()
            .for_each(|it| self.use_starts[it.0.index()] += 1);
        for index in 1..self.use_starts.len() {
            self.use_starts[index] += self.use_starts[index - 1];
        }
        self.uses.resize(uses.len(), 0);
        for &(value, position) in uses.iter().rev() {
            let start = &mut self.use_starts[value.index()];
            *start -= 1;
            self.uses[*start as usize] = position;
        }
    }

    /// Goes backward through a block, and gives what is live at its start. It tells `dies` of each value
    /// that an instruction is the last to need, with that one's index. A result that is never used
    /// dies where it is made.
    pub fn scan(
        &self,
        graph: &Graph,
        block: Block,
        mut dies: impl FnMut(usize, Value),
    ) -> ValueSet {
        let (data, mut live) = (
            &graph.blocks[block],
            ValueSet(Vec::with_capacity(graph.insts.len().div_ceil(64))),
        );
        for &next in data.end.successors() {
            live.add_all(&self.at_start[next]);
        }
        for &value in data.end.operands().iter().chain(graph.saved_at_end(block)) {
            if graph.is_variable(value) {
                live.add(value);
            }
        }
        for (index, &value) in data.insts.iter().enumerate().rev() {
            let inst = &graph.insts[value];
            if !live.remove(value) && inst.bank.is_some() {
                dies(index, value);
            }
            for &operand in inst.operands.iter().chain(graph.saved(inst.exit)) {
                if graph.is_variable(operand) && live.add(operand) {
                    dies(index, operand);
                }
            }
        }
        for &parameter in &data.parameters {
            live.remove(parameter);
        }
        live
    }

    fn first_use(&self, value: Value, from: u32) -> Option<u32> {
        let [start, end] = [0, 1].map(|next| self.use_starts[value.index() + next] as usize);
        let own = &self.uses[start..end];
        own.get(own.partition_point(|&it| it < from)).copied()
    }

    /// About how many instructions run from a position until a value is used, going round loops first.
    pub fn distance(&self, value: Value, position: u32, made_at: u32) -> u32 {
        const LEAVING: u32 = 1 << 16;
        let (next, mut extra) = (self.first_use(value, position), 0);
        for &(start, end) in self
            .loops
            .iter()
            .filter(|it| (it.0..=it.1).contains(&position))
        {
            if next.is_some_and(|next| next <= end) {
                break;
            } else if let Some(first) = self
                .first_use(value, start)
                .filter(|&it| it <= end && made_at < start)
            {
                return extra + end - position + first - start;
            }
            extra += LEAVING;
        }
        next.map_or(u32::MAX, |next| extra + next - position)
    }

    /// Whether the loop whose header starts at this position uses a value.
    pub fn is_used_in_loop(&self, value: Value, header: u32) -> bool {
        let end = self.loops.iter().find(|it| it.0 == header).map(|it| it.1);
        self.first_use(value, header)
            .zip(end)
            .is_some_and(|(first, end)| first <= end)
    }

    pub fn starts_loop(&self, block: Block) -> bool {
        self.loops.iter().any(|it| it.0 == self.starts[block])
    }
}
