//! A census that is under way, in the form that an image takes to another VM.
//!
//! Its stage has nothing left to do then. What remains is how each object stands, the values that wait
//! for keys, and the garbage through which a later round may still come to something.

use hashbrown::HashSet;

use super::edges::{Edge, Part, identity_of, strong_edges};
use super::{ROUNDS, Tally};
use crate::heap::{Heap, Weakness};
use crate::object::{AWAITED, COLOURS, Gc, Header, Packed, REACHED, Table, View, WATCHED};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    Object(Gc<Header>),
    Selector(u32),
}

pub enum Holding {
    /// Whatever the holder's mode is.
    Strong(Node),
    /// A table's key and value, as far as they are objects that have not been reached.
    Pair(Option<Gc<Header>>, Option<Gc<Header>>),
}

#[derive(Clone, Copy)]
pub struct Standing {
    pub is_reached: bool,
    /// In a round, that it is new or has been noted. Afterwards, that it is only kept for finalizers.
    pub is_apart: bool,
}

impl Standing {
    /// That of every object between censuses.
    pub const SETTLED: Standing = Standing {
        is_reached: true,
        is_apart: false,
    };

    pub fn code(self) -> u8 {
        u8::from(self.is_reached) | u8::from(self.is_apart) << 1
    }

    pub fn of_code(code: u8) -> Standing {
        Standing {
            is_reached: code & 1 != 0,
            is_apart: code & 2 != 0,
        }
    }
}

impl Tally {
    /// Notes whole what has been noted in part, and the tables that are listed, so that a bit says all.
    pub fn simplify(&mut self, heap: &Heap) {
        let suspects = self.suspects.iter().map(|(table, _)| table);
        let tables = suspects.chain(&self.long_lists).map(|table| table.erase());
        let all: Vec<_> = self.partly_noted.keys().copied().chain(tables).collect();
        all.into_iter().for_each(|it| self.note_whole(heap, it));
    }

    pub fn standing(&self, object: Gc<Header>) -> Standing {
        let is_reached = self.has_reached(object);
        let is_apart = match self.watch {
            0 => is_reached && object.mark.get() & AWAITED != 0,
            _ => self.is_unwatched(object),
        };
        Standing {
            is_reached,
            is_apart,
        }
    }

    /// The objects that have been reached and that the next round looks at again.
    pub fn reached_and_changed(&self) -> Vec<Gc<Header>> {
        let mut seen = HashSet::new();
        let objects = self.changed.iter().map(|&(object, _)| object);
        (objects.filter(|&it| self.has_reached(it) && seen.insert(it))).collect()
    }

    /// The values that wait for a key.
    pub fn awaiting(&self, key: Gc<Header>) -> impl Iterator<Item = Gc<Header>> {
        let waiting = (!self.has_reached(key)).then(|| self.ephemerons.values_of(key));
        (waiting.into_iter().flatten()).filter(|&value| !self.has_reached(value))
    }

    /// What a node has that has not been reached.
    pub fn holdings(&self, heap: &Heap, node: Node) -> Vec<Holding> {
        let mut all = Vec::new();
        let mut add_strong = |edge| match edge {
            Edge::To(end) if !self.has_reached(end) => all.push(Holding::Strong(Node::Object(end))),
            Edge::Selector(selector) => all.push(Holding::Strong(Node::Selector(selector))),
            _ => {}
        };
        let object = match node {
            Node::Object(object) => object,
            Node::Selector(selector) => {
                strong_edges(heap.selectors.meaning(selector), &mut add_strong);
                return all;
            }
        };
        let weakest = Weakness {
            keys: true,
            values: true,
        };
        for part in Part::all_of(object) {
            heap.edges(object, part, Some(weakest), &mut add_strong);
        }
        if let View::Table(table) = object.view() {
            let unreached = |value: Packed| identity_of(value).filter(|&it| !self.has_reached(it));
            heap.each_pair(table, usize::MAX, |key, value| {
                let (key, value) = (unreached(key), unreached(value));
                all.extend(key.or(value).map(|_| Holding::Pair(key, value)));
            });
        }
        all
    }

    pub fn condemned(&self) -> impl Iterator<Item = (Gc<Table>, usize)> {
        let all = self.condemned.iter().copied();
        all.filter(|(table, _)| table.has_condemned_keys())
    }

    pub fn set_standing(&mut self, object: Gc<Header>, standing: Standing) {
        let sense = self.sense ^ if standing.is_reached { 0 } else { REACHED };
        let others = match (standing.is_apart, self.watch) {
            (false, _) => WATCHED,
            (true, 0) => WATCHED | AWAITED,
            (true, watch) => WATCHED & !watch,
        };
        object.mark.update(|mark| mark & COLOURS | sense | others);
        if standing.is_apart {
            self.hold(object);
            self.changed
                .extend((self.watch != 0).then_some((object, None)));
        }
    }

    pub fn add_ephemeron(&mut self, key: Gc<Header>, value: Gc<Header>) {
        self.follow(Edge::If(key, Some(value)));
    }

    /// Says which tables have dead keys, and how far each is rid of them.
    pub fn set_condemned(&mut self, tables: Vec<(Gc<Table>, usize)>, is_final: bool) {
        tables
            .iter()
            .for_each(|(table, _)| self.hold(table.erase()));
        self.condemned = tables;
        self.condemn(0, is_final);
    }
}

impl Heap {
    /// Goes on with another VM's census, in this round or after the last. Every object stands as reached.
    pub fn take_over_tally(&mut self, round: u8) {
        self.watch_round(round.min(ROUNDS));
        self.tally.get_mut().is_done = true;
    }
}
