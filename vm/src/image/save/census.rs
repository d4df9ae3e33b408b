//! Writing the census that is under way, so that it ends alike in the VM that loads the image.
//!
//! Garbage is not in an image, yet may still lead a later round to an object that is. Each piece of it
//! is written as a *stand-in*, which has only that much.

use hashbrown::HashMap;

use super::{Source, Writer};
use crate::collector::{Progress, Stage};
use crate::heap::{Holding, Node, ROUNDS, Standing, Tally, Weakness};
use crate::image::wire::{self, Item};
use crate::object::{Gc, Header, Packed, View};

/// Gives each object its node of the image, or else the number of a stand-in.
struct Numbering {
    ids: HashMap<Gc<Header>, u32>,
    left_out: Vec<Node>,
    numbers: HashMap<Node, u64>,
}

impl Numbering {
    fn item(&mut self, node: Node) -> Item<'static> {
        match node {
            Node::Object(object) if let Some(&id) = self.ids.get(&object) => Item::Node(id),
            _ => Item::Count(*self.numbers.entry(node).or_insert_with(|| {
                self.left_out.push(node);
                self.left_out.len() as u64 - 1
            })),
        }
    }

    fn optional(&mut self, object: Option<Gc<Header>>) -> Item<'static> {
        object.map_or(Item::Nil, |object| self.item(Node::Object(object)))
    }
}

impl Writer<'_> {
    fn fact(&mut self, kind: u64, parts: [Item; 3]) {
        self.put(Item::Count(kind));
        parts.into_iter().for_each(|part| self.put(part));
    }

    fn ephemerons(&mut self, tally: &Tally, numbering: &mut Numbering, key: Gc<Header>) {
        for value in tally.awaiting(key) {
            let [key, value] = [key, value].map(|it| numbering.item(Node::Object(it)));
            self.fact(wire::EPHEMERON, [Item::Nil, key, value]);
        }
    }

    fn stand_in(&mut self, tally: &Tally, numbering: &mut Numbering, node: Node) {
        let (heap, own) = (&self.state.heap, numbering.item(node));
        if let Node::Object(object) = node {
            // A metatable that is in the image may yet change its mode.
            let mode = match object.view() {
                View::Table(table) if let Some(metatable) = self.state.metatable(table.into()) => {
                    let weakness = Weakness::of_class(heap, table.class.get()).unwrap_or_default();
                    let text =
                        &b"kv"[usize::from(!weakness.keys)..1 + usize::from(weakness.values)];
                    (numbering.ids.get(&metatable.erase()))
                        .map_or(Item::Text(text), |&id| Item::Node(id))
                }
                _ => Item::Nil,
            };
            let is_reached = Item::Bool(tally.standing(object).is_reached);
            self.fact(wire::STAND_IN, [own, mode, is_reached]);
            self.ephemerons(tally, numbering, object);
        }
        for holding in tally.holdings(heap, node) {
            match holding {
                Holding::Strong(end) => {
                    self.fact(wire::STRONG, [own, Item::Nil, numbering.item(end)])
                }
                Holding::Pair(key, value) => {
                    let [key, value] = [key, value].map(|it| numbering.optional(it));
                    self.fact(wire::PAIR, [own, key, value]);
                }
            }
        }
    }

    fn facts(&mut self, tally: &Tally, objects: &[Option<Gc<Header>>]) {
        let ids = objects
            .iter()
            .zip(0..)
            .filter_map(|(it, id)| Some(((*it)?, id)));
        let mut numbering = Numbering {
            ids: ids.collect(),
            left_out: Vec::new(),
            numbers: HashMap::new(),
        };
        for &object in objects.iter().flatten() {
            self.ephemerons(tally, &mut numbering, object);
        }
        let mut changed = tally.reached_and_changed().into_iter();
        let mut written = 0;
        loop {
            if let Some(&node) = numbering.left_out.get(written) {
                self.stand_in(tally, &mut numbering, node);
                written += 1;
            } else if let Some(object) = changed.next() {
                let (node, is_left_out) =
                    (Node::Object(object), !numbering.ids.contains_key(&object));
                if is_left_out && !tally.holdings(&self.state.heap, node).is_empty() {
                    numbering.item(node);
                }
            } else {
                return;
            }
        }
    }

    pub(super) fn census(&mut self, Progress { stage, turns, .. }: Progress) {
        let state = self.state;
        let tally = state.heap.tally.borrow();
        let number = stage.round() + u8::from(stage == Stage::Removing);
        let counts = [tally.count.values.max(0) as u64, tally.count.weakly_held];
        let numbers = [number.into(), turns.0.into(), turns.1.into()];
        (numbers.into_iter().chain(counts)).for_each(|it| self.hidden(it));

        let objects: Vec<_> = self.sources.iter().map(Source::object).collect();
        let standing =
            |object: &Option<_>| object.map_or(Standing::SETTLED, |it| tally.standing(it));
        let codes: Vec<u8> = objects.iter().map(|it| standing(it).code()).collect();
        self.put(Item::Text(&codes));

        let id_of = |table| self.ids.get(&Packed::from(table).to_bits());
        let condemned = tally
            .condemned()
            .filter_map(|(table, at)| Some((*id_of(table)?, at)));
        let mut condemned: Vec<_> = condemned.collect();
        condemned.sort_unstable();
        self.count(condemned.len());
        for (id, position) in condemned {
            self.put(Item::Node(id));
            self.count(position);
        }
        if stage.round() < ROUNDS {
            self.facts(&tally, &objects);
        }
    }
}
