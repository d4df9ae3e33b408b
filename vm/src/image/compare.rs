//! Where two states first differ, by the shortest path from the roots.

use std::collections::VecDeque;
use std::fmt;

use hashbrown::HashMap;

use super::labels::{Label, describe, path};
use super::wire::{Document, Item, Items, Kind, TableHead};
use crate::error::Result;
use crate::object::HashShape;

/// One place at which two states differ.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// How a script gets there, such as `world.ships[3].hull`. What Lua has no syntax for is in brackets.
    pub path: String,
    /// What the first state has there.
    pub first: String,
    /// What the second has.
    pub second: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {} and {}", self.path, self.first, self.second)
    }
}

type Part<'b> = (Label<'b>, Item<'b>);

fn table_parts<'b>(
    document: &Document<'b>,
    kind: Kind,
    mut items: Items<'b>,
) -> Result<Vec<Part<'b>>> {
    let head = TableHead::read(&mut items)?;
    let (mut pairs, mut record) = (Vec::new(), head.layout.map_or(Item::Nil, Item::Node));
    if kind == Kind::Table {
        for key in (1..).take(items.run(2).and_then(|_| items.length())?) {
            pairs.push((Item::Int(key), items.item()?));
        }
        if let Some(layout) = head.layout {
            let mut names = document.items(layout, Kind::Layout)?;
            record = names.item()?;
            for name in names.skip(2) {
                pairs.push((name, items.item()?));
            }
        }
        if !items.is_empty() {
            HashShape::from_numbers(|| items.small()).and_then(|_| items.length())?;
        }
    }
    while !items.is_empty() {
        pairs.push((items.item()?, items.item()?));
    }
    let mut parts = Vec::new();
    for (key, value) in pairs.into_iter().filter(|&(_, value)| value != Item::Nil) {
        parts.extend([
            (Label::KeyAt(parts.len() / 2), key),
            (Label::Key(key), value),
        ]);
    }
    let optional = |id: Option<u32>| id.map_or(Item::Nil, Item::Node);
    parts.extend([
        (Label::Fixed("(metatable)"), optional(head.metatable)),
        (Label::Fixed("(record)"), record),
        (Label::Fixed("(declaration)"), optional(head.declaration)),
        (Label::Fixed("(length)"), Item::Count(head.length)),
        (Label::Fixed("(read-only)"), Item::Count(head.flags)),
    ]);
    Ok(parts)
}

/// What scripts can see of a node, in order.
fn parts<'b>(document: &Document<'b>, id: u32) -> Result<Vec<Part<'b>>> {
    let Some(node) = document.nodes.get(id as usize) else {
        return Ok(Vec::new());
    };
    let mut parts = match node.kind {
        Kind::String => Vec::new(),
        Kind::Table | Kind::Pairs => table_parts(document, node.kind, node.items)?,
        _ => node
            .items
            .enumerate()
            .filter(|(_, item)| !matches!(item, Item::Hidden(_)))
            .map(|(at, item)| (Label::Item(id, at), item))
            .collect(),
    };
    parts.push((
        Label::Fixed("(address)"),
        document.address(id).map_or(Item::Nil, Item::Count),
    ));
    Ok(parts)
}

/// For each node that has been reached, the one before it and the step from there.
pub(super) type Ways<'b> = HashMap<u32, (u32, Label<'b>)>;

/// The shortest path to a node, from the first root that leads there.
pub(super) fn path_to(document: &Document, target: u32) -> String {
    let (mut ways, mut waiting, mut roots) = (Ways::new(), VecDeque::new(), VecDeque::from([0]));
    while let Some(id) = waiting
        .pop_front()
        .or_else(|| roots.pop_front())
        .filter(|_| !ways.contains_key(&target))
    {
        for (label, item) in parts(document, id).unwrap_or_default() {
            if let Item::Node(next @ 1..) = item
                && ways.try_insert(next, (id, label)).is_ok()
            {
                if id == 0 { &mut roots } else { &mut waiting }.push_back(next);
            }
        }
    }
    path(document, &ways, target, None)
}

struct Comparison<'d, 'b> {
    documents: [&'d Document<'b>; 2],
    /// For each state, the other's node that each of its own has been paired with.
    partners: [HashMap<u32, u32>; 2],
    ways: Ways<'b>,
    waiting: VecDeque<[u32; 2]>,
}

impl<'b> Comparison<'_, 'b> {
    fn kind(&self, side: usize, id: u32) -> Option<Kind> {
        let kind = self.documents[side].nodes.get(id as usize)?.kind;
        Some(if kind == Kind::Pairs {
            Kind::Table
        } else {
            kind
        })
    }

    fn text(&self, side: usize, item: Item) -> Option<&'b [u8]> {
        let Item::Node(id) = item else { return None };
        self.documents[side]
            .items(id, Kind::String)
            .ok()
            .map(|text| text.0)
    }

    /// Whether two items are equal, or are objects that can still turn out to be.
    fn may_match(&self, items: [Item<'b>; 2]) -> bool {
        match items {
            _ if let Some(text) = self.text(0, items[0]) => self.text(1, items[1]) == Some(text),
            [Item::Node(a), Item::Node(b)] => {
                self.kind(0, a) == self.kind(1, b)
                    && self.partners[0]
                        .get(&a)
                        .map_or(!self.partners[1].contains_key(&b), |&it| it == b)
            }
            [a, b] => a == b,
        }
    }

    fn difference(
        &self,
        id: u32,
        label: Label<'b>,
        side: usize,
        items: [Option<Item<'b>>; 2],
    ) -> Difference {
        let [mut first, mut second] = [0, 1].map(|side| {
            items[side].map_or("nothing".into(), |item| {
                describe(self.documents[side], item)
            })
        });
        if let [Some(Item::Node(a)), Some(Item::Node(b))] = items
            && first == second
        {
            let place = |id| {
                format!(
                    "the one at {}",
                    path(self.documents[0], &self.ways, id, None)
                )
            };
            first = self.partners[0].get(&a).map_or(first, |_| place(a));
            second = self.partners[1]
                .get(&b)
                .map_or("another".into(), |&it| place(it));
        } else if let [Some(Item::Text(a)), Some(Item::Text(b))] = items {
            return super::labels::of_bytes(
                self.documents[0],
                &self.ways,
                (id, label),
                [a, b],
                [first, second],
            );
        }
        let path = path(
            self.documents[0],
            &self.ways,
            id,
            Some((self.documents[side], label)),
        );
        Difference {
            path,
            first,
            second,
        }
    }

    /// For two tables whose keys part at `at`: one that only one of them has, or else their order.
    fn key_difference(&self, id: u32, parts: [&[Part<'b>]; 2], at: usize) -> Option<Difference> {
        let value_of = |side: usize, key: Item<'b>| {
            let is_it = |other: Item<'b>| match (self.text(1 - side, key), key) {
                (Some(text), _) => self.text(side, other) == Some(text),
                (None, Item::Node(id)) => self.partners[1 - side]
                    .get(&id)
                    .is_some_and(|&it| other == Item::Node(it)),
                _ => other == key,
            };
            parts[side]
                .iter()
                .find(|(label, _)| matches!(*label, Label::Key(other) if is_it(other)))
        };
        (0..2).find_map(|side| {
            let (&(Label::KeyAt(_), key), &(_, value)) =
                (parts[side].get(at)?, parts[side].get(at + 1)?)
            else {
                return None;
            };
            let mut items = [Some(Item::Nil); 2];
            items[side] = Some(value);
            value_of(1 - side, key)
                .is_none()
                .then(|| self.difference(id, Label::Key(key), side, items))
        })
    }

    fn compare(&mut self, ids: [u32; 2]) -> Result<Option<Difference>> {
        let (first, second) = (
            parts(self.documents[0], ids[0])?,
            parts(self.documents[1], ids[1])?,
        );
        let is_key = |part: Option<&Part>| matches!(part, Some((Label::KeyAt(_), _)));
        for at in 0..first.len().max(second.len()) {
            let (a, b) = (first.get(at), second.get(at));
            match (a, b) {
                (Some(&(label, x)), Some(&(_, y)))
                    if is_key(a) == is_key(b) && self.may_match([x, y]) =>
                {
                    if let (Item::Node(x), Item::Node(y), None) = (x, y, self.text(0, x))
                        && self.partners[0].insert(x, y).is_none()
                    {
                        self.partners[1].insert(y, x);
                        self.ways.insert(x, (ids[0], label));
                        self.waiting.push_back([x, y]);
                    }
                }
                _ if let Some(found) = self.key_difference(ids[0], [&first, &second], at) => {
                    return Ok(Some(found));
                }
                _ => {
                    // Where one list has ended, only its address is left.
                    let is_listed = |part: &&Part| {
                        first.len() == second.len() || !matches!(part.0, Label::Fixed("(address)"))
                    };
                    let (a, b) = (a.filter(is_listed), b.filter(is_listed));
                    let (side, label) = a
                        .map(|it| (0, it.0))
                        .or(b.map(|it| (1, it.0)))
                        .unwrap_or((0, Label::Fixed("")));
                    return Ok(Some(self.difference(
                        ids[0],
                        label,
                        side,
                        [a, b].map(|part| part.map(|it| it.1)),
                    )));
                }
            }
        }
        Ok(None)
    }
}

/// The difference that is nearest to the globals between two images or descriptions, if there is any.
pub fn first_difference(first: &[u8], second: &[u8]) -> Result<Option<Difference>> {
    let documents = [Document::read(first)?, Document::read(second)?];
    let mut comparison = Comparison {
        documents: documents.each_ref(),
        partners: [(); 2].map(|()| HashMap::from([(0, 0)])),
        ways: Ways::new(),
        waiting: VecDeque::new(),
    };
    // The VM's own counts and lists mostly differ because something among the globals does.
    let in_roots = comparison.compare([0, 0])?;
    let mut roots = std::mem::take(&mut comparison.waiting);
    while let Some(ids) = comparison.waiting.pop_front().or_else(|| roots.pop_front()) {
        if let found @ Some(_) = comparison.compare(ids)? {
            return Ok(found);
        }
    }
    Ok(in_roots)
}
