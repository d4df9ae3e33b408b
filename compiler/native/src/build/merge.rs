//! Joining the paths that have come to the same instruction.

use std::rc::Rc;

use super::Builder;
use super::path::{Path, Register};
use super::values::{Val, bank_of};
use crate::Kinds;
use crate::ir::{Alias, Bank, Block, End, Op, Value};

/// A block that several paths jump to, and the inputs of each of its parameters.
struct Join {
    block: Block,
    inputs: Vec<Vec<Value>>,
}

fn are_same<T: PartialEq>(items: impl IntoIterator<Item = T>) -> bool {
    let mut items = items.into_iter();
    items.next().is_none_or(|first| items.all(|it| it == first))
}

impl Builder<'_, '_> {
    fn on_path<T>(&mut self, path: &mut Path, work: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.path, path);
        let result = work(self);
        std::mem::swap(&mut self.path, path);
        result
    }

    /// Goes on with the one path that stands for all. They have the same frames, and no debt.
    pub fn merge(&mut self, mut paths: Vec<Path>) {
        if let [_] = paths[..] {
            self.switch_to(paths.swap_remove(0));
            if self.graph.order.last() != Some(&self.path.block) {
                self.start_block();
            }
            return;
        }
        // The first one's registers decide where the values are.
        paths.sort_by_key(|path| self.graph.blocks[path.block].is_cold);
        paths.iter_mut().for_each(|path| path.attempt = None);
        let count = paths.iter().map(|path| path.registers.len() as u32).max();
        let count = count.unwrap_or(0);
        while self.agree_on_tables(&mut paths, count) {}

        let blocks = || paths.iter().map(|path| path.block);
        let dominator = blocks().reduce(|a, b| self.graph.common_dominator(a, b));
        let is_cold = blocks().all(|block| self.graph.blocks[block].is_cold);
        self.path = paths[0].clone();
        self.path.share = paths.iter().map(|path| path.share).sum();

        let mut join = Join {
            block: self.new_block(dominator.unwrap_or(self.path.block), is_cold),
            inputs: Vec::new(),
        };
        for index in 0..count {
            let register = self.merge_register(&mut join, &mut paths, index);
            self.path.put(index, register);
        }
        for table in 0..self.path.sunk.len() {
            let id = self.path.sunk[table].id;
            for field in 0..self.path.sunk[table].values.len() {
                let of = |path| self.on_path(path, |this| this.sunk(id).values[field]);
                let values: Vec<_> = paths.iter_mut().map(of).collect();
                let value = self.merge_values(&mut join, &mut paths, &values);
                Rc::make_mut(&mut self.path.sunk[table]).values[field] = value;
            }
        }
        for alias in 0..Alias::COUNT {
            if !are_same(paths.iter().map(|path| path.versions[alias])) {
                self.path.versions[alias] = self.new_serial();
            }
        }
        for (index, path) in paths.iter_mut().enumerate() {
            let inputs = join.inputs.iter().map(|inputs| inputs[index]).collect();
            self.on_path(path, |this| this.end_block(End::Jump(join.block, inputs)));
        }
        (self.path.block, self.path.snapshot) = (join.block, None);
        self.path.made.clear();
        self.place_block();
    }

    /// Makes the tables that are not unmade and alike on every path. Says whether there were any.
    fn agree_on_tables(&mut self, paths: &mut [Path], registers: u32) -> bool {
        if paths.iter().all(|path| path.sunk.is_empty()) {
            return false;
        }
        let mut columns: Vec<Vec<Option<Val>>> = (0..registers)
            .map(|index| {
                paths
                    .iter()
                    .map(|path| path.register(index).value)
                    .collect()
            })
            .collect();
        let mut unlike = Vec::new();
        for table in paths.iter().flat_map(|path| &path.sunk) {
            let twins = paths
                .iter()
                .map(|path| path.sunk.iter().find(|it| it.id == table.id));
            match twins.collect::<Option<Vec<_>>>() {
                Some(twins) if are_same(twins.iter().map(|it| (it.shape, it.class))) => {
                    let column = |field| {
                        twins
                            .iter()
                            .map(|it| it.values.get(field).copied())
                            .collect()
                    };
                    columns.extend((0..table.values.len()).map(column));
                }
                _ => unlike.push(table.id),
            }
        }
        for column in columns.into_iter().filter(|column| !are_same(column)) {
            unlike.extend(column.into_iter().filter_map(|value| match value {
                Some(Val::Sunk(id)) => Some(id),
                _ => None,
            }));
        }
        for path in paths {
            for &id in &unlike {
                if path.sunk.iter().any(|table| table.id == id) {
                    self.on_path(path, |this| this.made(Val::Sunk(id)));
                }
            }
        }
        !unlike.is_empty()
    }

    fn merge_register(&mut self, join: &mut Join, paths: &mut [Path], index: u32) -> Register {
        let registers = || paths.iter().map(|path| path.register(index));
        let is_dirty = registers().any(|register| register.is_dirty);
        if are_same(registers().map(|register| register.value)) {
            let value = paths[0].register(index).value;
            return Register { value, is_dirty };
        } else if !is_dirty {
            return Register::default();
        }
        // What has not been read gets the type of the others, if that is all that has been seen here.
        let known = registers().filter_map(|register| register.value);
        let known = known.fold(Kinds::NONE, |all, value| all | value.kinds());
        let seen = (index.checked_sub(self.frame().base))
            .map(|register| self.trusted(self.site().kinds(register as u16)))
            .filter(|&seen| seen == known);
        let mut values = Vec::new();
        for path in &mut *paths {
            values.push(match path.register(index).value {
                Some(value) => value,
                None => self.on_path(path, |this| this.slot(index, seen.unwrap_or_default())),
            });
        }
        let value = Some(self.merge_values(join, paths, &values));
        Register { value, is_dirty }
    }

    fn merge_values(&mut self, join: &mut Join, paths: &mut [Path], values: &[Val]) -> Val {
        if are_same(values) {
            return values[0];
        }
        let kinds = values.iter().fold(Kinds::NONE, |all, it| all | it.kinds());
        let payloads = values.iter().map(|value| match value {
            Val::Typed(_, payload) => Some(*payload),
            _ => None,
        });
        if let (Some(kind), Some(payloads)) = (kinds.only(), payloads.collect()) {
            return Val::Typed(kind, self.parameter(join, payloads, bank_of(kind)));
        }
        let of = |(path, &value)| self.on_path(path, |this| this.halves(value));
        let halves: Vec<_> = paths.iter_mut().zip(values).map(of).collect();
        let [bits, tag] = [0, 1].map(|half| {
            self.parameter(join, halves.iter().map(|it| it[half]).collect(), Bank::Int)
        });
        if kinds.is_within(Kinds::NUMBERS) {
            let of = |(path, &value)| self.on_path(path, |this| this.proven_float(value));
            let floats = paths.iter_mut().zip(values).map(of).collect();
            let float = self.parameter(join, floats, Bank::Float);
            self.note_float([bits, tag], float, join.block);
        }
        Val::Boxed { tag, bits, kinds }
    }

    fn parameter(&mut self, join: &mut Join, inputs: Vec<Value>, bank: Bank) -> Value {
        if are_same(&inputs) {
            return inputs[0];
        } else if let Some(index) = join.inputs.iter().position(|other| *other == inputs) {
            return self.graph.blocks[join.block].parameters[index];
        }
        join.inputs.push(inputs);
        self.new_parameter(join.block, bank)
    }

    pub fn new_parameter(&mut self, block: Block, bank: Bank) -> Value {
        let parameter = self.make(Op::Parameter, &[], Some(bank));
        self.graph.insts[parameter].block = block;
        self.graph.blocks[block].parameters.push(parameter);
        parameter
    }
}
