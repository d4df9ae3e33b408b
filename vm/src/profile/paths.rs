//! The paths that keep objects alive, as text such as `_G.world.listeners[*] > upvalue self`.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::debug::graph::{Edge, Node};
use crate::object::{Gc, Header, Packed, Thread, View};
use crate::state::State;

/// A step that comes again within so many is taken for a list or a tree.
const MAX_CYCLE: usize = 8;
/// How many levels of lists in lists are told apart, and how many steps of any kind.
const MAX_NESTING: usize = 3;
const MAX_DEPTH: usize = 32;
/// A table with more computed keys than this is a collection, whose keys are not told apart.
const MAX_NAMED_KEYS: usize = 16;
const MAX_NAME: usize = 60;
const ANY_KEY: &str = "[*]";

fn shown(name: &[u8]) -> String {
    String::from_utf8_lossy(&name[..name.len().min(MAX_NAME)]).into()
}

/// The frame that has this place of a stack, and its name for that.
fn variable(thread: Gc<Thread>, index: usize) -> Option<String> {
    let stack = &thread.stack;
    let frames = stack.frames();
    let frame = &frames[frames
        .partition_point(|it| stack.base_of(it) <= index)
        .checked_sub(1)?];
    let (closure, pc) = frame.position()?;
    let mut locals = closure.proto.function().locals_at(pc);
    let local = locals.find(|it| stack.base_of(frame) + usize::from(it.reg.0) == index)?;
    Some(shown(&local.name))
}

/// The text of one step. Unless `is_exact`, the members of a collection all have the same.
fn step(state: &State, parent: Option<Gc<Header>>, edge: Edge, is_exact: bool) -> String {
    let is_collection = |name| match parent.map(Gc::view) {
        Some(View::Table(table)) => {
            table
                .hash()
                .is_some_and(|hash| hash.borrow().entries().len() > MAX_NAMED_KEYS)
                && !state.heap.layouts.names(table.layout()).contains(&name)
        }
        _ => false,
    };
    match edge {
        Edge::Root(name) => name.into(),
        Edge::Value(key) => match (key.as_str(), key.as_int()) {
            (Some(name), _) if is_exact || !is_collection(name) => {
                let is_word = name
                    .bytes()
                    .iter()
                    .all(|it| it.is_ascii_alphanumeric() || *it == b'_');
                match is_word && name.bytes().first().is_some_and(|it| !it.is_ascii_digit()) {
                    true => format!(".{}", shown(name.bytes())),
                    false => format!("[{:?}]", shown(name.bytes())),
                }
            }
            (_, Some(index)) if is_exact => format!("[{index}]"),
            _ if is_exact => format!("[a {}]", key.type_name()),
            _ => ANY_KEY.into(),
        },
        Edge::Upvalue(proto, index) => {
            let name = proto.function().debug.upvalue_names.get(index);
            format!(" > upvalue {}", name.map_or("?".into(), |it| shown(it)))
        }
        Edge::Contents => String::new(),
        Edge::Stack(thread, index) => {
            variable(thread, index).map_or(" > stack".into(), |name| format!(" > local {name}"))
        }
        Edge::Other(what) => format!(" > {what}"),
    }
}

/// Paths as a tree of steps, so that objects with the same one share a number.
pub struct Paths<'a> {
    state: &'a State,
    mods: HashMap<usize, Arc<str>>,
    steps: Vec<(Option<u32>, String)>,
    numbers: HashMap<(Option<u32>, String), u32>,
}

impl<'a> Paths<'a> {
    pub fn new(state: &'a State, globals: &[(Arc<str>, Packed)]) -> Paths<'a> {
        let mods = globals
            .iter()
            .filter_map(|(name, table)| Some((table.as_object()?.address(), name.clone())));
        Paths {
            state,
            mods: mods.collect(),
            steps: Vec::new(),
            numbers: HashMap::new(),
        }
    }

    /// The mod whose globals this is.
    pub fn mod_of(&self, object: Gc<Header>) -> Option<Arc<str>> {
        self.mods.get(&object.address()).cloned()
    }

    fn fresh_start(&self, object: Gc<Header>) -> Option<String> {
        self.mod_of(object).map(|name| format!("mod {name} > _G"))
    }

    fn back_from(&self, path: Option<u32>) -> impl Iterator<Item = u32> {
        std::iter::successors(path, |&it| self.steps[it as usize].0)
    }

    /// The path of a node, from its parent's.
    pub fn extend(&mut self, parent: Option<(Gc<Header>, u32)>, node: &Node) -> u32 {
        let (object, before) = parent.unzip();
        let key = match self.fresh_start(node.object) {
            Some(start) => (None, start),
            None => (before, step(self.state, object, node.edge, false)),
        };
        if let Some(&known) = self.numbers.get(&key) {
            return known;
        }
        let is_same = |&it: &u32| self.steps[it as usize].1 == key.1;
        let earlier = match &*key.1 {
            "" => key.0,
            _ if self.back_from(key.0).count() == MAX_DEPTH => key.0,
            ANY_KEY => key
                .0
                .filter(|_| self.back_from(key.0).take_while(is_same).count() == MAX_NESTING),
            _ => self.back_from(key.0).take(MAX_CYCLE).find(is_same),
        };
        let number = earlier.unwrap_or_else(|| {
            self.steps.push(key.clone());
            self.steps.len() as u32 - 1
        });
        *self.numbers.entry(key).or_insert(number)
    }

    pub fn text(&self, path: u32) -> String {
        let steps: Vec<_> = self
            .back_from(Some(path))
            .map(|it| &*self.steps[it as usize].1)
            .collect();
        steps.into_iter().rev().collect()
    }
}

impl State {
    /// A shortest path to an object, with every key. `None` if only the host's open scopes have it.
    pub fn path_to(&self, object: Gc<Header>, globals: &[(Arc<str>, Packed)]) -> Option<String> {
        let (nodes, paths, mut steps) = (self.reachable(), Paths::new(self, globals), Vec::new());
        let mut node = nodes.iter().find(|node| node.object == object);
        while let Some(last) = node {
            let start = paths.fresh_start(last.object);
            node = last
                .parent
                .map(|it| &nodes[it as usize])
                .filter(|_| start.is_none());
            steps.push(
                start.unwrap_or_else(|| step(self, node.map(|it| it.object), last.edge, true)),
            );
        }
        steps
            .last()
            .filter(|&root| root != crate::debug::graph::IN_USE)?;
        Some(steps.into_iter().rev().collect())
    }
}
