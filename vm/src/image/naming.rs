//! Naming the host's functions and shared userdata after where they are, such as `game.spawn`.
//!
//! Another VM that the host has set up alike finds its own under the same names. So the search runs
//! before scripts can move anything: when a chunk is loaded, and else when a name is first needed.

use std::collections::VecDeque;
use std::rc::Rc;

use hashbrown::HashSet;

use super::Catalog;
use super::catalog::address_of;
use crate::object::{Body, Gc, NativeBody, Packed, Table};
use crate::state::{Named, State};

/// How many tables deep it looks, and at how many values of each.
const MAX_DEPTH: usize = 8;
const MAX_WIDTH: usize = 1 << 14;
/// How many values it looks at in all, and in a VM that may never need the names.
const MAX_VALUES: usize = 1 << 17;
const MAX_VALUES_UNASKED: usize = 1 << 12;

#[derive(Clone, Copy)]
enum Step {
    Root(usize),
    Key(Packed),
    Metatable,
    Position(usize),
}

struct Search {
    roots: Vec<String>,
    /// For each value that has been met, the one before it and the step from there.
    ways: Vec<(usize, Step)>,
    /// Each with its way and its depth.
    waiting: VecDeque<(Packed, usize, usize)>,
    seen: HashSet<[u64; 2]>,
    unnamed: HashSet<[u64; 2]>,
    /// Any of the host's closures is to be named, whenever it was made.
    takes_all: bool,
    values_left: usize,
    found: Vec<Named>,
    reached: HashSet<usize>,
}

impl Search {
    fn path(&self, way: usize) -> String {
        match self.ways[way] {
            (_, Step::Root(root)) => self.roots[root].clone(),
            (from, Step::Metatable) => format!("{}(metatable)", self.path(from)),
            (from, Step::Position(at)) => format!("{}({at})", self.path(from)),
            (from, Step::Key(key)) => match (
                self.path(from),
                key.as_str().map(|it| String::from_utf8_lossy(it.bytes())),
            ) {
                (path, Some(key)) if path.is_empty() => key.into(),
                (path, Some(key)) => format!("{path}.{key}"),
                (path, None) => format!("{path}[{}]", key.assume_int()),
            },
        }
    }

    fn meet(&mut self, value: Packed, way: (usize, Step), depth: usize) {
        self.values_left = self.values_left.saturating_sub(1);
        let closure = value.as_native_closure();
        let native = match closure.map(Gc::body) {
            Some(&NativeBody::Static(native)) => Some(native),
            _ => value.as_native(),
        };
        let foreign = native
            .filter(|native| matches!(native.body, Body::Foreign(..)))
            .map(Packed::native);
        self.reached.extend(native.map(address_of));
        let has_parts =
            closure.is_some() || value.as_table().is_some() || value.as_userdata().is_some();
        if !has_parts && foreign.is_none() {
            return;
        }
        self.ways.push(way);
        let way = self.ways.len() - 1;
        let is_boxed = closure.is_some() && native.is_none();
        let is_new = self.seen.insert(value.to_bits());
        let nameless = match foreign {
            Some(foreign) if foreign == value => is_new.then_some(foreign),
            Some(foreign) => self.seen.insert(foreign.to_bits()).then_some(foreign),
            None => (self.unnamed.remove(&value.to_bits()) || is_new && is_boxed && self.takes_all)
                .then_some(value),
        };
        if let Some(value) = nameless {
            let name = self.path(way).into();
            self.found.push(Named {
                name,
                value,
                is_weak: false,
            });
        }
        if has_parts && is_new && depth < MAX_DEPTH {
            self.waiting.push_back((value, way, depth + 1));
        }
    }

    fn start(&mut self, name: String, value: Packed) {
        self.roots.push(name);
        self.meet(value, (0, Step::Root(self.roots.len() - 1)), 0);
    }

    fn run(&mut self, state: &State) {
        while let Some((value, way, depth)) =
            self.waiting.pop_front().filter(|_| self.values_left > 0)
        {
            let places = match (value.as_native_closure(), value.as_userdata()) {
                (Some(closure), _) => closure.upvalues().iter().map(|place| place.get()).collect(),
                (_, Some(userdata)) => userdata
                    .user_values()
                    .iter()
                    .map(|place| place.get())
                    .collect(),
                _ => Vec::new(),
            };
            for (at, part) in places.into_iter().enumerate() {
                self.meet(part, (way, Step::Position(at)), depth);
            }
            if let Some(table) = value.as_table() {
                state
                    .heap
                    .each_pair(table, MAX_WIDTH.min(self.values_left), |key, part| {
                        if key.as_str().is_some() || key.as_int().is_some() {
                            self.meet(part, (way, Step::Key(key)), depth);
                        }
                    });
            }
            if let Some(metatable) = state.metatable(value) {
                self.meet(metatable.into(), (way, Step::Metatable), depth);
            }
        }
    }
}

impl State {
    /// The name of a C host's type of handle, and whether images may have its values.
    pub(super) fn foreign_type(&self, index: u32) -> Option<(String, bool)> {
        let class = self
            .host
            .types
            .all
            .get(index as usize)
            .filter(|it| self.host.types.rule(it.id).is_none())?
            .class;
        let metatable = self.heap.indexes.classes.metatable(class)?;
        let field = |name| self.heap.get_text(metatable, name).as_str();
        let is_allowed = field(crate::state::C_PERMISSION).is_some_and(|it| it.bytes() == b"bytes");
        Some((
            String::from_utf8_lossy(field(b"__name")?.bytes()).into(),
            is_allowed,
        ))
    }

    /// The metatables and records of the host's types, which images know by these names.
    pub(super) fn host_tables(&self) -> Vec<(String, Gc<Table>)> {
        let types = &self.host.types;
        let metatables = types.all.iter().zip(0..).filter_map(|(it, index)| {
            let rule = types
                .rule(it.id)
                .filter(|_| types.indices.get(&it.id) == Some(&index));
            let name = rule
                .map(|rule| rule.name.into())
                .or_else(|| Some(self.foreign_type(index)?.0))?;
            Some((
                format!("type {name}"),
                self.heap.indexes.classes.metatable(it.class)?,
            ))
        });
        let records = types.records.iter().filter_map(|handle| {
            let record = self.host.handles.get(handle)?.as_table()?;
            Some((
                format!(
                    "record {}",
                    String::from_utf8_lossy(self.heap.record_name(record))
                ),
                record,
            ))
        });
        metatables.chain(records).collect()
    }

    /// The userdata that the libraries have named and the host holds, which are the mods' homes.
    pub(super) fn homes(&mut self) -> Vec<Named> {
        let names = &self.host.names.named;
        let mut homes: Vec<_> = names
            .iter()
            .filter(|it| it.name.starts_with("mod "))
            .cloned()
            .collect();
        if !homes.is_empty() {
            let held = self
                .host
                .handles
                .iter_mut()
                .filter_map(|(_, value)| value.as_userdata());
            let held: HashSet<_> = held.collect();
            homes.retain(|home| {
                home.value
                    .as_userdata()
                    .is_some_and(|it| held.contains(&it))
            });
            homes.sort_by(|a, b| a.name.cmp(&b.name));
        }
        homes
    }

    /// Before a chunk is loaded.
    pub fn name_early(&mut self) {
        let names = &self.host.names;
        if names.is_stale
            && (!names.unnamed.is_empty() || self.host.foreign.client.is_some())
            && self.host.call_depth == 0
        {
            let is_wanted = names.keeps_alive || self.heap.is_deterministic();
            self.search_for_names(if is_wanted {
                MAX_VALUES
            } else {
                MAX_VALUES_UNASKED
            });
        }
    }

    /// Before the names are used. Unless `is_thorough`, it searches only if something has come.
    pub(super) fn update_names(&mut self, catalog: &Catalog, is_thorough: bool) {
        for &key in &catalog.named_keys {
            let value = self.heap.get_text(self.registry, key.as_bytes());
            if value.as_userdata().is_some()
                && !self.host.names.named.iter().any(|it| it.value == value)
            {
                self.host.names.add(key, value, false);
            }
        }
        if is_thorough || self.host.names.is_stale || !self.host.names.keeps_alive {
            self.host.names.keeps_alive = true;
            self.search_for_names(MAX_VALUES);
        }
    }

    fn search_for_names(&mut self, values_left: usize) {
        let (homes, names) = (self.homes(), &self.host.names);
        let named: HashSet<_> = names.named.iter().map(|it| it.value.to_bits()).collect();
        let mut search = Search {
            roots: Vec::new(),
            ways: Vec::new(),
            waiting: VecDeque::new(),
            seen: HashSet::new(),
            unnamed: names.unnamed.iter().map(|value| value.to_bits()).collect(),
            takes_all: true,
            values_left,
            found: Vec::new(),
            reached: HashSet::clone(&names.reached),
        };
        // A type's table may lead to the globals, which are searched in their turn.
        let (globals, registry) = (
            Packed::from(self.current_globals()),
            Packed::from(self.registry),
        );
        search.seen.extend([globals.to_bits(), registry.to_bits()]);
        self.host_tables()
            .into_iter()
            .for_each(|(name, table)| search.start(name, table.into()));
        search.run(self);
        search.takes_all = false;
        for (name, root) in [("", globals), ("(registry)", registry)] {
            search.seen.remove(&root.to_bits());
            search.start(name.into(), root);
        }
        homes
            .into_iter()
            .for_each(|home| search.start(home.name.to_string(), home.value));
        search.run(self);

        let names = &mut self.host.names;
        names
            .unnamed
            .retain(|value| search.unnamed.contains(&value.to_bits()));
        search
            .found
            .retain(|it| !named.contains(&it.value.to_bits()));
        if !search.found.is_empty() {
            let (all, taken) = (
                Rc::make_mut(&mut names.named),
                search.found.iter().map(|it| &it.name),
            );
            let taken: HashSet<_> = taken.collect();
            all.iter_mut()
                .for_each(|earlier| earlier.is_weak |= taken.contains(&earlier.name));
            all.extend(search.found.iter().cloned());
        }
        names.keeps_alive |= self.machine.heap.is_deterministic();
        (names.reached, names.is_stale) = (Rc::new(search.reached), false);
    }
}
