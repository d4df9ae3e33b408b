//! The order in which mods load.

use std::collections::{HashMap, VecDeque};

use super::Manifest;

/// For each mod, the mods that it comes after.
type Graph = Vec<Vec<usize>>;

/// That `later` should load after `earlier`, because `asker` says so.
struct Wish {
    asker: usize,
    later: usize,
    earlier: usize,
}

/// The mods in the order given, but each after those that it must follow, and with a cycle if it is
/// to blame for one. A wish that closes a cycle is the fault of the mod that made it, and of no other.
pub(super) fn sorted(manifests: &[Manifest]) -> Vec<(&Manifest, Option<Vec<String>>)> {
    let (mut needs, wishes) = relations(manifests);
    let mut wished = needs.clone();
    wishes
        .iter()
        .for_each(|wish| wished[wish.later].push(wish.earlier));

    let groups = cyclic_groups(&wished);
    let mut cycles: Vec<_> = (0..manifests.len())
        .map(|index| {
            let onward = needs[index].iter().copied();
            shortest_cycle(&needs, &groups, index, onward)
        })
        .collect();
    for Wish {
        asker,
        later,
        earlier,
    } in wishes
    {
        if groups[later] != groups[earlier] {
            needs[later].push(earlier);
        } else if cycles[asker].is_none() {
            cycles[asker] = shortest_cycle(&wished, &groups, later, [earlier]);
        }
    }
    let names = |cycle: Vec<usize>| {
        cycle
            .into_iter()
            .map(|index| manifests[index].name.clone())
            .collect()
    };
    let order = depth_first(
        &needs,
        0..manifests.len(),
        &mut vec![false; manifests.len()],
    );
    order
        .into_iter()
        .map(|index| (&manifests[index], cycles[index].take().map(names)))
        .collect()
}

/// The dependencies and the wishes among the mods that are there.
fn relations(manifests: &[Manifest]) -> (Graph, Vec<Wish>) {
    let positions: HashMap<&str, usize> = manifests
        .iter()
        .map(|manifest| &manifest.name[..])
        .zip(0..)
        .collect();
    let known = |names: &[String]| -> Vec<usize> {
        names
            .iter()
            .filter_map(|name| positions.get(&name[..]).copied())
            .collect()
    };
    let mut wishes = Vec::new();
    for (asker, manifest) in manifests.iter().enumerate() {
        let after = [
            known(&manifest.optional_dependencies),
            known(&manifest.load_after),
        ]
        .concat();
        wishes.extend(after.into_iter().map(|earlier| Wish {
            asker,
            later: asker,
            earlier,
        }));
        let before = known(&manifest.load_before);
        wishes.extend(before.into_iter().map(|later| Wish {
            asker,
            later,
            earlier: asker,
        }));
    }
    let needs = manifests
        .iter()
        .map(|manifest| known(&manifest.dependencies));
    (needs.collect(), wishes)
}

/// The unseen mods that `starts` lead to, each after those that it leads to.
fn depth_first(
    graph: &Graph,
    starts: impl DoubleEndedIterator<Item = usize>,
    seen: &mut [bool],
) -> Vec<usize> {
    let mut order = Vec::new();
    // Each entry is a mod, and whether those before it have been placed.
    let mut waiting: Vec<_> = starts.rev().map(|index| (index, false)).collect();
    while let Some((index, is_ready)) = waiting.pop() {
        if is_ready {
            order.push(index);
        } else if !std::mem::replace(&mut seen[index], true) {
            waiting.push((index, true));
            waiting.extend(graph[index].iter().rev().map(|&next| (next, false)));
        }
    }
    order
}

/// A number for each mod, which it shares with just those that are in a cycle with it (Kosaraju).
fn cyclic_groups(graph: &Graph) -> Vec<usize> {
    let mut reversed = vec![Vec::new(); graph.len()];
    for (index, nexts) in graph.iter().enumerate() {
        nexts.iter().for_each(|&next| reversed[next].push(index));
    }
    let order = depth_first(graph, 0..graph.len(), &mut vec![false; graph.len()]);
    let (mut groups, mut seen) = (vec![0; graph.len()], vec![false; graph.len()]);
    for leader in order.into_iter().rev() {
        for member in depth_first(&reversed, leader..=leader, &mut seen) {
            groups[member] = leader;
        }
    }
    groups
}

/// The shortest way from `start` back to itself that begins with one of `onward`.
fn shortest_cycle(
    graph: &Graph,
    groups: &[usize],
    start: usize,
    onward: impl IntoIterator<Item = usize>,
) -> Option<Vec<usize>> {
    let mut reached_from = HashMap::new();
    let mut waiting: VecDeque<_> = onward.into_iter().map(|next| (start, next)).collect();
    while let Some((from, index)) = waiting.pop_front() {
        if index == start {
            let back = std::iter::successors(Some(from), |step| reached_from.get(step).copied());
            let mut cycle: Vec<_> = back.collect();
            cycle.reverse();
            return Some(cycle);
        }
        if groups[index] == groups[start] && !reached_from.contains_key(&index) {
            reached_from.insert(index, from);
            waiting.extend(graph[index].iter().map(|&next| (index, next)));
        }
    }
    None
}
