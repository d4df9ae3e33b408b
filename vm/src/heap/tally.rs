//! What a census finds: the objects that can be reached, whatever the pace at which it looks.
//!
//! It goes in *rounds*, each of which sees the heap as it was when that round began. A round adds all that
//! its roots lead to, and all that what has been reached before leads to. So the result depends only on
//! the state at those few instants. The first round goes through the whole heap, and each later one only
//! through what has changed or is new. No script runs during the last.
//!
//! It frees nothing, and has bits of its own in each mark, so the collector goes on beside it.

mod barrier;
mod clearing;
mod edges;
mod transfer;

use hashbrown::HashMap;

use self::barrier::Noted;
pub use self::edges::identity_of;
use self::edges::{CHUNK, Edge, Part, strong_edges};
pub use self::transfer::{Holding, Node, Standing};
use super::{FIRST_LISTED, Heap, Marker, Waiting, Weakness};
use crate::object::{
    AWAITED, COLOURS, ClassId, Gc, Header, Packed, REACHED, Table, View, WATCHED, prefetch,
};

/// The rounds during which scripts run.
pub const ROUNDS: u8 = WATCHED.count_ones() as u8;
/// The work of visiting an object, which is mostly a cache miss.
const OBJECT_WORK: usize = 3;
/// That of having a value wait for its key.
const EPHEMERON_WORK: usize = 12;

/// What the first round has found that scripts can reach, leaving out what only the host holds.
#[derive(Clone, Copy, Default)]
pub struct Count {
    pub values: i64,
    /// The objects that only weak tables refer to.
    pub weakly_held: u64,
}

#[derive(Clone, Default)]
pub struct Tally {
    /// What the bit [`REACHED`] is in the objects that have been.
    sense: u8,
    /// The bit of [`WATCHED`] for the round under way, if scripts run during it.
    watch: u8,
    /// The rounds have ended, and what is reached now is only kept for finalizers.
    is_keeping: bool,
    is_counting: bool,
    /// The round has reached all that it will.
    is_done: bool,
    pub count: Count,

    /// Objects that may not have been reached yet.
    gray: Vec<Gc<Header>>,
    /// The long parts of objects, from a chunk on. Those of weak tables come last, when least is in doubt.
    stretches: [Vec<(Gc<Header>, Part)>; 2],
    selectors: Vec<u32>,
    seen_selectors: Vec<bool>,
    /// The roots that only the host has, until the count is complete.
    of_host: Vec<Edge>,
    /// The values that ephemerons have for the keys which have not been reached.
    ephemerons: Waiting<Gc<Header>>,
    /// What was in the objects that have changed in this round before being reached.
    former_edges: Waiting<Edge>,
    /// Those of earlier rounds, which are freed in steps.
    spent_edges: Vec<Waiting<Edge>>,

    /// The objects that have been written to, or those parts of large ones, in this round and in the last.
    changed: Vec<(Gc<Header>, Option<Part>)>,
    changed_before: Vec<(Gc<Header>, Option<Part>)>,
    /// The large objects of which only parts have been noted.
    partly_noted: HashMap<Gc<Header>, Noted>,
    /// The classes whose `__mode` has changed in this round, and what it was.
    former_modes: HashMap<ClassId, Option<Weakness>>,

    /// The parts of weak tables that referred to something that had not been reached.
    suspects: Vec<(Gc<Table>, Part)>,
    long_lists: Vec<Gc<Table>>,
    /// The tables with dead keys, and how far each is rid of them.
    condemned: Vec<(Gc<Table>, usize)>,

    /// Keeps all that the lists above lead to from the collector, apart from `gray`.
    held: Vec<Gc<Header>>,
    held_selectors: Vec<u32>,
    /// Where those of them start whose marks say that they are only kept.
    first_kept: usize,
    /// How many of `gray`, `held` and `held_selectors` the collector's cycle has seen.
    shaded: [usize; 3],
}

impl Tally {
    #[inline(always)]
    fn has_reached(&self, object: Gc<Header>) -> bool {
        object.mark.get() & REACHED == self.sense
    }

    /// Whether the object is new in this round, or all that it referred to has been noted.
    #[inline(always)]
    fn is_unwatched(&self, object: Gc<Header>) -> bool {
        !object.mark.get() & self.watch != 0
    }

    fn hold(&mut self, object: Gc<Header>) {
        self.held.push(object);
    }

    fn hold_ends(&mut self, edge: Edge) {
        match edge {
            Edge::To(object) | Edge::If(object, None) => self.hold(object),
            Edge::If(key, Some(value)) => [key, value].into_iter().for_each(|it| self.hold(it)),
            Edge::Selector(selector) => self.held_selectors.push(selector),
            Edge::Values(_) => {}
        }
    }

    /// Says whether it is a weak reference to what has not been reached.
    #[inline(always)]
    fn follow(&mut self, edge: Edge) -> bool {
        match edge {
            Edge::To(object) => {
                prefetch(object.address());
                self.gray.push(object);
            }
            Edge::If(key, value) if self.has_reached(key) => self.gray.extend(value),
            Edge::If(key, value) => {
                self.await_object(key, value);
                return true;
            }
            Edge::Selector(selector) => self.follow_selector(selector),
            Edge::Values(values) if self.is_counting => self.count.values += values as i64,
            Edge::Values(_) => {}
        }
        false
    }

    fn await_object(&mut self, key: Gc<Header>, value: Option<Gc<Header>>) {
        let mark = key.mark.replace(key.mark.get() | AWAITED);
        self.count.weakly_held += u64::from(self.is_counting && mark & AWAITED == 0);
        if let Some(value) = value {
            self.hold_ends(Edge::If(key, Some(value)));
            if self.ephemerons.add(key, value).is_err() {
                self.gray.push(value);
            }
        }
    }

    fn follow_selector(&mut self, selector: u32) {
        let index = (selector - FIRST_LISTED) as usize;
        if index >= self.seen_selectors.len() {
            self.seen_selectors.resize(index + 1, false);
        }
        if !std::mem::replace(&mut self.seen_selectors[index], true) {
            self.held_selectors.push(selector);
            self.selectors.push(selector);
        }
    }

    fn weakness(&self, heap: &Heap, object: Gc<Header>) -> Option<Weakness> {
        let class = match object.view() {
            View::Table(table) if table.has_metatable() => table.class.get(),
            _ => return None,
        };
        let former = self.former_modes.get(&class).copied();
        former.unwrap_or_else(|| Weakness::of_class(heap, class))
    }

    fn reach(&mut self, heap: &Heap, object: Gc<Header>) -> usize {
        if self.has_reached(object) {
            return 1;
        }
        let (mark, is_unwatched) = (object.mark.get(), self.is_unwatched(object));
        if self.is_counting && mark & AWAITED != 0 {
            self.count.weakly_held = self.count.weakly_held.saturating_sub(1);
        }
        if mark & AWAITED != 0 {
            self.ephemerons.woken.push(object);
        }
        if is_unwatched || self.partly_noted.contains_key(&object) {
            self.former_edges.woken.push(object);
        }
        let watched = WATCHED & !(!mark & self.watch);
        object.mark.set(mark & COLOURS | self.sense | watched);
        if self.is_keeping {
            object.mark.update(|mark| mark | AWAITED);
            self.hold(object);
        }
        match is_unwatched {
            true => OBJECT_WORK,
            false => OBJECT_WORK + self.scan_object(heap, object),
        }
    }

    #[inline(always)]
    fn scan_object(&mut self, heap: &Heap, object: Gc<Header>) -> usize {
        let weakness = self.weakness(heap, object);
        let mut work = self.scan(heap, object, Part::Head, weakness);
        for part in [Part::Items(0), Part::Entries(0)] {
            match part.places_from(object) {
                0 => {}
                1..=CHUNK => work += self.scan(heap, object, part, weakness),
                _ => {
                    self.hold(object);
                    self.stretches[usize::from(weakness.is_some())].push((object, part));
                }
            }
        }
        work
    }

    #[inline(always)]
    fn scan(
        &mut self,
        heap: &Heap,
        object: Gc<Header>,
        part: Part,
        weakness: Option<Weakness>,
    ) -> usize {
        if self.has_noted(object, part) {
            return 1;
        }
        let (mut is_suspect, mut ephemerons) = (false, 0);
        let work = heap.edges(object, part, weakness, |edge| {
            if self.follow(edge) {
                is_suspect = true;
                ephemerons += usize::from(matches!(edge, Edge::If(_, Some(_))));
            }
        });
        if let View::Table(table) = object.view() {
            let is_long = part == Part::Head && table.is_worth_trimming();
            if is_suspect || is_long {
                self.hold(object);
                self.suspects.extend(is_suspect.then_some((table, part)));
                self.long_lists.extend(is_long.then_some(table));
            }
        }
        work + ephemerons * EPHEMERON_WORK
    }

    fn scan_chunk(&mut self, heap: &Heap, object: Gc<Header>, part: Part) -> usize {
        match self.is_unwatched(object) {
            true => 1,
            false => self.scan(heap, object, part, self.weakness(heap, object)),
        }
    }

    fn scan_stretch(&mut self, heap: &Heap, list: usize) -> Option<usize> {
        let (object, part) = self.stretches[list].pop()?;
        if part.places_from(object) > CHUNK && !self.is_unwatched(object) {
            self.stretches[list].push((object, part.next()));
        }
        Some(self.scan_chunk(heap, object, part))
    }

    /// One that has not been reached is scanned whole if it ever is.
    fn scan_changed(&mut self, heap: &Heap, object: Gc<Header>, part: Option<Part>) -> usize {
        if !self.has_reached(object) {
            return OBJECT_WORK;
        }
        object.mark.update(|mark| mark | WATCHED & !self.watch);
        OBJECT_WORK
            + match part {
                Some(part) => self.scan_chunk(heap, object, part),
                None if self.is_unwatched(object) => 0,
                None => self.scan_object(heap, object),
            }
    }

    /// Does a little of what comes after the objects at hand, and gives the work; `None` if all is done.
    #[inline(never)]
    fn find_more(&mut self, heap: &Heap) -> Option<usize> {
        if let Some(value) = self.ephemerons.next_released() {
            self.gray.extend(value);
        } else if let Some(released) = self.former_edges.next_released() {
            released.into_iter().for_each(|edge| _ = self.follow(edge));
        } else if let Some(selector) = self.selectors.pop() {
            let key = heap.selectors.meaning(selector);
            strong_edges(key, &mut |edge| _ = self.follow(edge));
        } else if let Some(work) = self.scan_stretch(heap, 0) {
            return Some(work);
        } else if let Some((object, part)) = self.changed_before.pop() {
            return Some(self.scan_changed(heap, object, part));
        } else if let Some(work) = self.scan_stretch(heap, 1) {
            return Some(work);
        } else {
            self.is_counting = false;
            let edge = self.of_host.pop()?;
            self.follow(edge);
        }
        Some(OBJECT_WORK)
    }

    /// Goes on until `work` is done. Returns what is left of it, if nothing is left to do.
    pub fn advance(&mut self, heap: &Heap, mut work: usize) -> Option<usize> {
        while work > 0 {
            let done = if let Some(object) = self.gray.pop() {
                self.shaded[0] = self.shaded[0].min(self.gray.len());
                self.reach(heap, object)
            } else if let Some(done) = self.find_more(heap) {
                done
            } else {
                self.is_done = true;
                return Some(work);
            };
            work = work.saturating_sub(done);
        }
        None
    }

    pub fn is_counting(&self) -> bool {
        self.is_counting
    }

    /// How many objects and parts the round has to look at again.
    pub fn changes(&self) -> usize {
        self.changed_before.len()
    }

    /// Adds a root of the round, which counts only while `holder` is alive, if there is one.
    pub fn add_root(&mut self, value: Packed, is_of_host: bool, holder: Option<Gc<Header>>) {
        strong_edges(value, &mut |edge| {
            let edge = match (edge, holder) {
                (Edge::To(object), Some(holder)) => Edge::If(holder, Some(object)),
                _ => edge,
            };
            if is_of_host {
                self.hold_ends(edge);
                self.of_host.push(edge);
            } else {
                self.follow(edge);
            }
        });
    }

    /// For the start of a whole cycle of the collector.
    pub fn forget_shading(&mut self) {
        self.shaded = [0; 3];
    }

    pub fn is_shaded(&self) -> bool {
        self.shaded == [self.gray.len(), self.held.len(), self.held_selectors.len()]
    }

    /// Marks up to `most` of the objects that it may still look at, for the collector, and gives how many.
    pub fn shade(&mut self, marker: &mut Marker, most: usize) -> usize {
        let mut count = 0;
        for (list, shaded) in [&self.gray, &self.held].into_iter().zip(&mut self.shaded) {
            for &object in list[*shaded..].iter().take(most - count) {
                marker.shade_soon(Packed::reference(object, 0));
                (*shaded, count) = (*shaded + 1, count + 1);
            }
        }
        let selectors = &self.held_selectors[self.shaded[2]..];
        marker.selectors.extend(selectors);
        self.shaded[2] += selectors.len();
        count + selectors.len()
    }
}

impl Heap {
    /// For a part of a table that gets so many more places. How a small one grows depends on the machine.
    #[inline]
    pub(super) fn note_growth(&mut self, table: Gc<Table>, places: usize) {
        let is_counted = places >= CHUNK && self.is_deterministic();
        if is_counted && Weakness::of_class(self, table.class.get()).is_some() {
            self.weak_growth = self.weak_growth.saturating_add(places as u64);
        }
    }

    /// Starts a census, in which the contents of `registry` do not count, since some are each host's own.
    pub fn start_tally(&mut self, registry: Gc<Table>) {
        let values = -(self.values_in(registry, None) as i64);
        let tally = self.tally.get_mut();
        (tally.sense, tally.is_counting) = (tally.sense ^ REACHED, true);
        tally.count = Count {
            values,
            weakly_held: 0,
        };
        self.start_round(0);
    }

    /// The round before has nothing left to do. The caller adds the roots, and notes the running threads.
    pub fn start_round(&mut self, round: u8) {
        let tally = self.tally.get_mut();
        std::mem::swap(&mut tally.changed, &mut tally.changed_before);
        if tally.former_modes.drain().any(|(_, was)| was.is_some()) {
            let suspects = tally.suspects.iter();
            let parts = suspects.map(|&(table, part)| (table.erase(), Some(part)));
            tally.changed_before.extend(parts);
        }
        tally.partly_noted.clear();
        tally
            .spent_edges
            .push(std::mem::take(&mut tally.former_edges));
        tally.is_done = false;
        self.watch_round(round);
    }

    fn watch_round(&mut self, round: u8) {
        let tally = self.tally.get_mut();
        tally.watch = match round < ROUNDS {
            true => 1 << (WATCHED.trailing_zeros() + u32::from(round)),
            false => 0,
        };
        self.marker.set_watch(tally.watch);
        let sense = tally.sense ^ if round < ROUNDS { REACHED } else { 0 };
        self.pages.set_birth_bits(sense | WATCHED & !tally.watch);
    }
}
