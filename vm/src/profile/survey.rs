//! What is alive, in groups of objects that are alike in their type, their maker and their path.

use std::sync::Arc;

use hashbrown::HashMap;
use perilune_bytecode::Verified;

use super::memory::{owned_bytes, type_of};
use super::paths::Paths;
use super::recording::{Amount, Group, Origin, TYPE_NAMES};
use crate::debug::graph::Node;
use crate::object::{Gc, Header, Kind, Packed, Proto, View};
use crate::state::State;

/// A function, and a line of it.
type Maker = (Arc<Verified>, u32, u32);

fn code_of(object: Gc<Header>) -> Option<Gc<Proto>> {
    match object.view() {
        View::Closure(closure) => Some(closure.proto),
        View::Proto(proto) => Some(proto),
        _ => None,
    }
}

/// Gives each group what its outermost objects hold, which includes those of its own below them.
fn add_held(nodes: &[Node], held: &[u64], group_of: impl Fn(usize) -> usize, groups: &mut [Group]) {
    // By node, its first child and its next sibling. The roots are the children of one more.
    let mut family = vec![(None, None); nodes.len() + 1];
    for (index, node) in nodes.iter().enumerate() {
        let parent = node.parent.map_or(nodes.len(), |it| it as usize);
        family[index].1 = family[parent].0.replace(index as u32);
    }
    let (mut open, mut above) = (vec![0_u32; groups.len()], Vec::new());
    let mut next = family[nodes.len()].0;
    loop {
        if let Some(node) = next.map(|it| it as usize) {
            let group = group_of(node);
            groups[group].held_bytes += if open[group] == 0 { held[node] } else { 0 };
            open[group] += 1;
            above.push(node);
            next = family[node].0;
        } else if let Some(node) = above.pop() {
            open[group_of(node)] -= 1;
            next = family[node].1;
        } else {
            return;
        }
    }
}

impl State {
    /// The line and the mod that made an object, as far as they are known. A function tells its own.
    fn maker_of(&self, object: Gc<Header>) -> Option<(Maker, Option<Arc<str>>)> {
        if let Some(proto) = code_of(object) {
            let maker = (
                proto.module.clone(),
                proto.index,
                proto.function().first_line,
            );
            return Some((maker, proto.mod_name().cloned()));
        }
        let profiler = self.host.profiler.as_ref()?;
        let spot = profiler.memory.births.as_ref()?.spot_of(object)?;
        let routine = &profiler.routines.all[spot.routine as usize];
        let Origin::Script(module, index) = &routine.origin else {
            return None;
        };
        let line = routine.lines[routine.sites[spot.pc as usize].line as usize].number;
        Some(((module.clone(), *index, line), routine.owner.clone()))
    }

    fn record_name(&self, object: Gc<Header>) -> Option<Gc<crate::object::Str>> {
        let View::Table(table) = object.view() else {
            return None;
        };
        Some(
            self.heap
                .declaration(self.heap.record_of(table.into())?)?
                .name,
        )
    }

    /// The bytes of each node, with all that it owns.
    fn sizes(&self, nodes: &[Node]) -> Vec<u64> {
        let cells = self
            .heap
            .pages
            .cells()
            .filter(|it| it.0.kind() != Kind::Free);
        let cells: HashMap<_, _> = cells
            .map(|(object, bytes)| (object.address(), bytes))
            .collect();
        let size = |node: &Node| {
            let buffers = match node.object.view() {
                View::Table(table) => table
                    .buffer_addresses()
                    .filter_map(|it| cells.get(&it))
                    .sum(),
                _ => 0,
            };
            (cells.get(&node.object.address()).unwrap_or(&0) + buffers + owned_bytes(node.object))
                as u64
        };
        nodes.iter().map(size).collect()
    }

    /// This changes nothing in the VM. `globals` gives the table of each mod.
    pub fn survey(&self, globals: &[(Arc<str>, Packed)]) -> Vec<Group> {
        let nodes = self.reachable();
        let (sizes, mut paths) = (self.sizes(&nodes), Paths::new(self, globals));
        let (mut groups, mut known) = (Vec::<Group>::new(), HashMap::new());
        // For each node, its group and its path.
        let mut places = Vec::<(usize, u32)>::with_capacity(nodes.len());
        for (node, &bytes) in nodes.iter().zip(&sizes) {
            let parent = node
                .parent
                .map(|it| (nodes[it as usize].object, places[it as usize]));
            let path = paths.extend(parent.map(|(object, (_, path))| (object, path)), node);
            let (maker, owner) = self.maker_of(node.object).unzip();
            let inherited = || groups[parent?.1.0].owner.clone();
            let owner = owner.unwrap_or_else(|| paths.mod_of(node.object).or_else(inherited));
            let (kind, record) = (type_of(node.object.kind()), self.record_name(node.object));
            let key = (
                (kind, path, owner.clone()),
                record.map(|name| name.address()),
                maker
                    .as_ref()
                    .map(|(module, index, line)| (Arc::as_ptr(module), *index, *line)),
            );
            let group = *known.entry(key).or_insert_with(|| {
                groups.push(Group {
                    type_name: TYPE_NAMES[kind],
                    record: record.map(|name| name.bytes().to_vec()),
                    owner,
                    maker,
                    path: paths.text(path),
                    amount: Amount::default(),
                    held_bytes: 0,
                });
                groups.len() - 1
            });
            groups[group].amount += Amount::one(bytes as usize);
            places.push((group, path));
        }
        let mut held = sizes;
        for (index, node) in nodes.iter().enumerate().rev() {
            if let Some(parent) = node.parent {
                held[parent as usize] += held[index];
            }
        }
        add_held(&nodes, &held, |node| places[node].0, &mut groups);
        groups
    }
}
