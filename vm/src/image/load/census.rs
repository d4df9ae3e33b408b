//! Loading the census that was under way. A forged one can only clear weak entries or run finalizers too soon.

use perilune_bytecode::Int;

use super::{Loader, Made};
use crate::collector::{Progress, Stage};
use crate::error::{Error, Result};
use crate::heap::{Count, Event, ROUNDS, Spelling, Standing, identity_of};
use crate::image::wire::{self, Item, Items, Kind, damaged, require};
use crate::object::{ClassId, Gc, Header, LayoutId, Packed, Table};
use crate::state::State;

pub(super) struct LoadedCensus {
    progress: Progress,
    count: Count,
    /// A code for each node.
    standings: Vec<u8>,
    condemned: Vec<(Gc<Table>, usize)>,
    /// The tables that stand for what the image has left out, and whether each has been reached.
    stand_ins: Vec<(Gc<Table>, bool)>,
    /// The metatables that have been made for those.
    metatables: Vec<Gc<Table>>,
    /// Each key and the value that waits for it.
    ephemerons: Vec<[Gc<Header>; 2]>,
}

impl Made {
    /// The object, if it is one that a census concerns.
    pub(super) fn identity(self) -> Option<Gc<Header>> {
        match self {
            Made::Value(value) => identity_of(value),
            Made::Upvalue(upvalue) => Some(upvalue.erase()),
            _ => None,
        }
    }
}

impl Loader<'_, '_> {
    /// A node or a stand-in, of which a new one has the next number. An upvalue comes as a reference to it.
    fn party(&mut self, item: Item, census: &mut LoadedCensus) -> Result<Packed> {
        let stand_ins = &mut census.stand_ins;
        match item {
            Item::Nil => Ok(Packed::NIL),
            Item::Node(id) if let Ok(upvalue) = self.upvalue(id) => {
                Ok(Packed::reference(upvalue.erase(), 0))
            }
            Item::Node(id)
                if self
                    .made
                    .get(id as usize)
                    .is_some_and(|it| it.identity().is_some()) =>
            {
                self.node(id)
            }
            Item::Count(number) if number <= stand_ins.len() as u64 => {
                if number == stand_ins.len() as u64 {
                    stand_ins.push((self.state.heap.new_table(LayoutId::EMPTY, 0, 0)?, false));
                }
                Ok(stand_ins[number as usize].0.into())
            }
            _ => Err(damaged("a census names no object")),
        }
    }

    /// A stand-in's class, from its metatable or its mode.
    fn class_of_stand_in(&mut self, mode: Item, census: &mut LoadedCensus) -> Result<ClassId> {
        match mode {
            Item::Node(id) => self.class(Some(id)),
            Item::Text(mode @ (b"k" | b"v" | b"kv")) => {
                let heap = &mut self.state.heap;
                let metatable = heap.new_table(LayoutId::EMPTY, 0, 0)?;
                let (name, mode) = (heap.event_names[Event::Mode as usize], heap.intern(mode)?);
                heap.set(metatable, name.into(), mode.into(), Spelling::Name)?;
                census.metatables.push(metatable);
                Ok(heap.indexes.classes.define(metatable)?)
            }
            _ => Ok(ClassId::NONE),
        }
    }

    fn fact(&mut self, items: &mut Items, census: &mut LoadedCensus) -> Result<()> {
        let (kind, [own, first, second]) = (
            items.number()?,
            [items.item()?, items.item()?, items.item()?],
        );
        let object = |value: Packed| {
            value
                .as_object()
                .ok_or_else(|| damaged("a census names no object"))
        };
        if kind == wire::EPHEMERON {
            let (key, value) = (self.party(first, census)?, self.party(second, census)?);
            census.ephemerons.push([object(key)?, object(value)?]);
            return Ok(());
        }
        let (Item::Count(number), Some(table)) = (own, self.party(own, census)?.as_table()) else {
            return Err(damaged("a census names no stand-in"));
        };
        if kind == wire::STAND_IN {
            table.class.set(self.class_of_stand_in(first, census)?);
            census.stand_ins[number as usize].1 = second == Item::Bool(true);
            return Ok(());
        }
        let (key, value) = (self.party(first, census)?, self.party(second, census)?);
        let value = match kind {
            // No mode makes a reference weak.
            wire::STRONG => Packed::reference(object(value)?, 0),
            _ if value.is_nil() => Packed::bool(true),
            _ => value,
        };
        let key = if key.is_nil() {
            Packed::int(table.length() as Int + 1)
        } else {
            key
        };
        Ok(self.state.heap.set(table, key, value, Spelling::Computed)?)
    }

    /// It is the node before the last, if there is one.
    pub(super) fn census_under_way(&mut self) -> Result<Option<LoadedCensus>> {
        let id = (self.made.len() as u32).wrapping_sub(2);
        let Ok(mut items) = self.document.items(id, Kind::Census) else {
            return Ok(None);
        };
        let stage = match items.small()? {
            round @ ..ROUNDS => Stage::Round(round),
            ROUNDS => Stage::Keeping,
            _ => Stage::Removing,
        };
        let turns: (u32, u32) = (items.small()?, items.small()?);
        require((1..=turns.1).contains(&turns.0), "a census has no turns")?;
        let mut count = || Ok::<_, Error>(items.small::<u64>()?.min(u32::MAX.into()));
        let count = Count {
            values: count()?.cast_signed(),
            weakly_held: count()?,
        };
        let mut census = LoadedCensus {
            progress: Progress {
                stage,
                turns,
                work: 0,
            },
            count,
            standings: items.text()?.to_vec(),
            condemned: Vec::new(),
            stand_ins: Vec::new(),
            metatables: Vec::new(),
            ephemerons: Vec::new(),
        };
        for _ in 0..items.length()? {
            let id = items.id()?;
            self.document.items(id, Kind::Table)?;
            let position = items.small::<u32>()? as usize;
            census
                .condemned
                .push((self.table(id)?, position.min(i32::MAX as usize)));
        }
        let is_sound = match stage {
            Stage::Round(_) => census.condemned.is_empty(),
            Stage::Keeping | Stage::Removing => items.is_empty(),
        };
        require(is_sound, "a census is in two stages")?;
        while !items.is_empty() {
            self.fact(&mut items, &mut census)?;
        }
        Ok(self.state.heap.is_deterministic().then_some(census))
    }
}

impl LoadedCensus {
    pub fn roots(&self) -> impl Iterator<Item = Packed> {
        let stand_ins = self.stand_ins.iter().map(|&(table, _)| table);
        stand_ins
            .chain(self.metatables.iter().copied())
            .map(Packed::from)
    }
}

impl State {
    /// The VM's own census has ended, though perhaps only since the image's objects were made.
    pub(super) fn take_over_census(&mut self, made: &[Made], census: Option<LoadedCensus>) {
        let stage = census.as_ref().map(|it| it.progress.stage);
        self.heap
            .take_over_tally(stage.map_or(ROUNDS, Stage::round));
        let tally = self.machine.heap.tally.get_mut();
        if stage == Some(Stage::Keeping) {
            tally.start_keeping();
        }
        let codes = census.as_ref().map_or(&[][..], |it| &it.standings);
        for (id, made) in made.iter().enumerate() {
            let standing = codes
                .get(id)
                .map_or(Standing::SETTLED, |&it| Standing::of_code(it));
            (made.identity().into_iter()).for_each(|object| tally.set_standing(object, standing));
        }
        let Some(census) = census else {
            return;
        };
        for (table, is_reached) in census.stand_ins {
            tally.set_standing(
                table.erase(),
                Standing {
                    is_reached,
                    is_apart: true,
                },
            );
        }
        for metatable in census.metatables {
            tally.set_standing(metatable.erase(), Standing::SETTLED);
        }
        for [key, value] in census.ephemerons {
            tally.add_ephemeron(key, value);
        }
        tally.count = census.count;
        tally.set_condemned(census.condemned, stage == Some(Stage::Removing));
        self.collector.census.progress = Some(census.progress);
        self.watch_machine_code();
    }
}
