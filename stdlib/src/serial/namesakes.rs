//! Telling apart records of one name: by their mods, and then by where they were declared.

use std::collections::HashMap;

use perilune_vm::library::RecordSource;

/// What a save says of a record besides its name.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Origin {
    /// Empty for the game's own.
    pub mod_name: Vec<u8>,
    /// Empty unless the save has a namesake from the same mod. It is as little of the end of the
    /// file's path as tells them apart, and `#1/2` for the first of two in that file.
    pub place: Vec<u8>,
}

fn mod_name(source: &RecordSource) -> &[u8] {
    source.mod_name.as_deref().unwrap_or_default().as_bytes()
}

fn parts(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.rsplit(|byte| matches!(byte, b'/' | b'\\'))
}

/// The last `depth` parts of the file's path, with `/` between them on every system.
fn ending(source: &RecordSource, depth: usize) -> Vec<u8> {
    let mut parts: Vec<_> = parts(&source.file).take(depth).collect();
    parts.reverse();
    parts.join(&b'/')
}

/// The places of namesakes, which are sorted, at a depth.
fn places(group: &[&RecordSource], depth: usize) -> Vec<Vec<u8>> {
    let in_one_file = group.chunk_by(|one, next| one.file == next.file);
    let places = in_one_file.flat_map(|ties| {
        ties.iter()
            .zip(1..)
            .map(move |(source, rank)| match ties.len() {
                1 => ending(source, depth),
                count => [ending(source, depth), format!("#{rank}/{count}").into()].concat(),
            })
    });
    places.collect()
}

/// The origin of each record in a save, given its name and source. No two have both alike.
pub(super) fn origins(records: &[(Vec<u8>, RecordSource)]) -> Vec<Origin> {
    let mut order: Vec<_> = (0..records.len()).collect();
    order.sort_by_key(|&index| &records[index]);
    let key = |index: usize| (&records[index].0, &records[index].1.mod_name);
    let mut origins = vec![Origin::default(); records.len()];
    for indices in order.chunk_by(|&one, &next| key(one) == key(next)) {
        let group: Vec<_> = indices.iter().map(|&index| &records[index].1).collect();
        let deepest = group
            .iter()
            .map(|source| parts(&source.file).count())
            .max()
            .unwrap_or(1);
        let is_enough = |&depth: &usize| {
            let mut files = HashMap::new();
            group.iter().all(|source| {
                *files.entry(ending(source, depth)).or_insert(&source.file) == &source.file
            })
        };
        let depth = (1..deepest).find(is_enough).unwrap_or(deepest);
        for (&index, place) in indices.iter().zip(places(&group, depth)) {
            origins[index].mod_name = mod_name(&records[index].1).into();
            if group.len() > 1 {
                origins[index].place = place;
            }
        }
    }
    origins
}

impl Origin {
    /// The positions of those among the namesakes of a saved record, which are sorted, that it may be.
    pub fn select(&self, sources: &[&RecordSource]) -> Vec<usize> {
        let of_mod: Vec<_> = (0..sources.len())
            .filter(|&index| mod_name(sources[index]) == self.mod_name)
            .collect();
        if self.place.is_empty() {
            return of_mod;
        }
        let group: Vec<_> = of_mod.iter().map(|&index| sources[index]).collect();
        let file = self
            .place
            .rsplitn(2, |&byte| byte == b'#')
            .last()
            .unwrap_or_default();
        let mut found = Vec::new();
        // A `#` may be part of the path.
        for depth in [file, &self.place].map(|path| parts(path).count()) {
            let placed = of_mod.iter().zip(places(&group, depth));
            found.extend(
                placed
                    .filter(|(_, place)| *place == self.place)
                    .map(|(&index, _)| index),
            );
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}
