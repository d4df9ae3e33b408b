//! The order in which mods load.

use std::collections::{HashMap, VecDeque};

use super::Manifest;

/// The mods in the order given, but each after its dependencies, and with a cycle if it is in one.
pub(super) fn sorted(manifests: &[Manifest]) -> Vec<(&Manifest, Option<Vec<String>>)> {
    let positions: HashMap<&str, usize> = manifests
        .iter()
        .map(|manifest| &manifest.name[..])
        .zip(0..)
        .collect();
    let known = |manifest: &Manifest| {
        manifest
            .dependencies
            .iter()
            .filter_map(|name| positions.get(&name[..]).copied())
            .collect()
    };
    let needs: Vec<Vec<usize>> = manifests.iter().map(known).collect();
    let (mut order, mut seen) = (Vec::new(), vec![false; manifests.len()]);
    // Each entry is a mod, and whether its dependencies have been placed.
    let mut waiting: Vec<_> = (0..manifests.len())
        .rev()
        .map(|index| (index, false))
        .collect();
    while let Some((index, is_ready)) = waiting.pop() {
        if is_ready {
            let names = |cycle: Vec<usize>| {
                cycle
                    .into_iter()
                    .map(|index| manifests[index].name.clone())
                    .collect()
            };
            order.push((&manifests[index], shortest_cycle(&needs, index).map(names)));
        } else if !std::mem::replace(&mut seen[index], true) {
            waiting.push((index, true));
            waiting.extend(needs[index].iter().rev().map(|&needed| (needed, false)));
        }
    }
    order
}

fn shortest_cycle(needs: &[Vec<usize>], start: usize) -> Option<Vec<usize>> {
    let (mut reached_from, mut waiting) = (HashMap::new(), VecDeque::from([start]));
    while let Some(index) = waiting.pop_front() {
        if needs[index].contains(&start) {
            let mut cycle: Vec<_> =
                std::iter::successors(Some(index), |step| reached_from.get(step).copied())
                    .collect();
            cycle.reverse();
            return Some(cycle);
        }
        for &needed in &needs[index] {
            reached_from.entry(needed).or_insert_with(|| {
                waiting.push_back(needed);
                index
            });
        }
    }
    None
}
