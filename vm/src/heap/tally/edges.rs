//! What each object refers to, as far as a script could tell. Strings, code and caches play no part.

use crate::heap::{FIRST_LISTED, Heap, Initial, WEAK_SHARE, Weakness};
use crate::object::{ClassId, Entry, Gc, Header, Packed, Place, Table, Thread, View};

/// How many places of a list, an array or a hash part are looked at together.
pub const CHUNK: usize = 64;
/// What an object counts for, beside its values.
const OBJECT_VALUES: u64 = 3;

#[derive(Clone, Copy)]
pub enum Edge {
    To(Gc<Header>),
    /// A weak reference, with the value that an ephemeron has for it.
    If(Gc<Header>, Option<Gc<Header>>),
    /// A reference has this listed selector.
    Selector(u32),
    /// What the object adds to the count.
    Values(u64),
}

/// A chunk by its number, or all that is in none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Head,
    /// Of a table's list or an array.
    Items(u32),
    Entries(u32),
}

fn chunk_of<T>(all: &[T], number: u32) -> &[T] {
    let rest = all.get(number as usize * CHUNK..).unwrap_or_default();
    &rest[..rest.len().min(CHUNK)]
}

impl Part {
    pub fn next(self) -> Part {
        match self {
            Part::Head => Part::Head,
            Part::Items(number) => Part::Items(number + 1),
            Part::Entries(number) => Part::Entries(number + 1),
        }
    }

    /// How many places the object has in this chunk and the later ones.
    #[inline(always)]
    pub fn places_from(self, object: Gc<Header>) -> usize {
        let (all, number) = match (self, object.view()) {
            (Part::Items(number), View::Table(table)) => (table.items().len(), number),
            (Part::Entries(number), View::Table(table)) => (table.entries().len(), number),
            // Only packed elements are ever lent out.
            (Part::Items(number), View::Array(array)) => {
                let storage = array.storage().try_borrow();
                (storage.map_or(0, |it| it.values().len()), number)
            }
            _ => return 0,
        };
        all.saturating_sub(number as usize * CHUNK)
    }

    /// This chunk and the later ones that the object has.
    pub fn onwards(self, object: Gc<Header>) -> impl Iterator<Item = Part> {
        let all = std::iter::successors(Some(self), |part| Some(part.next()));
        all.take(self.places_from(object).div_ceil(CHUNK))
    }

    pub fn all_of(object: Gc<Header>) -> impl Iterator<Item = Part> {
        let chunks = [Part::Items(0), Part::Entries(0)].map(|first| first.onwards(object));
        [Part::Head].into_iter().chain(chunks.into_iter().flatten())
    }

    /// The places that have no keys beside them, or else the entries, after the position of the first.
    pub fn contents(self, table: &Table) -> (&[Place], usize, &[Entry]) {
        match self {
            Part::Head => (table.slots(), 0, &[]),
            Part::Items(number) => (chunk_of(table.items(), number), 0, &[]),
            Part::Entries(number) => {
                let entries = chunk_of(table.entries(), number);
                (&[], number as usize * CHUNK, entries)
            }
        }
    }
}

/// The object of a value that a weak table can lose.
#[inline(always)]
pub fn identity_of(value: Packed) -> Option<Gc<Header>> {
    let is_data = value.as_str().is_some() || value.as_transform().is_some();
    value
        .as_object()
        .filter(|_| !is_data && value.as_reference().is_none())
}

#[inline(always)]
pub fn strong_edges(value: Packed, visit: &mut impl FnMut(Edge)) {
    if let Some(object) = identity_of(value) {
        visit(Edge::To(object));
    } else if let Some((object, selector)) = value.as_reference() {
        visit(Edge::To(object));
        if selector >= FIRST_LISTED {
            visit(Edge::Selector(selector));
        }
    }
}

#[inline(always)]
fn value_edges(value: Packed, is_weak: bool, visit: &mut impl FnMut(Edge)) {
    match identity_of(value) {
        Some(object) if is_weak => visit(Edge::If(object, None)),
        _ => strong_edges(value, visit),
    }
}

fn entry_edges(entry: &Entry, weakness: Weakness, visit: &mut impl FnMut(Edge)) {
    let value = entry.value.get();
    match (identity_of(entry.key), identity_of(value)) {
        (Some(key), Some(value)) if weakness.keys && !weakness.values => {
            visit(Edge::If(key, Some(value)));
        }
        _ => {
            value_edges(entry.key, weakness.keys, visit);
            value_edges(value, weakness.values, visit);
        }
    }
}

/// A variable with an open upvalue is left to that, since it can change while its thread rests.
fn thread_edges(thread: Gc<Thread>, visit: &mut dyn FnMut(Edge)) -> usize {
    let (stack, visit) = (&thread.stack, &mut |edge| visit(edge));
    visit(Edge::Values(8 * OBJECT_VALUES));
    stack.clear_leftovers(true);
    let live = &stack.values()[..stack.live_end().min(stack.values().len())];
    let mut end = live.len();
    for upvalue in stack.open_upvalues() {
        visit(Edge::To(upvalue.erase()));
        let index = stack.index_of(upvalue.place().into());
        let above = live.get(index + 1..end).unwrap_or_default();
        above.iter().for_each(|it| strong_edges(it.get(), visit));
        end = end.min(index);
    }
    let callees = stack.frames().iter().map(|frame| frame.callee().value());
    let hook = thread.hook.borrow().as_ref().map(|hook| hook.function);
    let others = [hook, thread.resumer.get().map(Packed::from)];
    let values = live[..end].iter().map(Place::get).chain(callees);
    for value in values.chain(others.into_iter().flatten()) {
        strong_edges(value, visit);
    }
    strong_edges(thread.error.get(), visit);
    live.len() + stack.frames().len()
}

impl Heap {
    /// What a table counts for.
    #[inline(always)]
    pub(super) fn values_in(&self, table: Gc<Table>, weakness: Option<Weakness>) -> u64 {
        let entries = table.hash().map_or(0, |hash| hash.borrow().live_count());
        let names = self.layouts.names(table.layout()).len();
        let values = names + table.used_items() + 2 * entries;
        OBJECT_VALUES + weakness.map_or(values, |_| values / WEAK_SHARE) as u64
    }

    #[inline(always)]
    fn class_edge(&self, class: ClassId, visit: &mut impl FnMut(Edge)) {
        if let Some(metatable) = self.indexes.classes.metatable(class) {
            visit(Edge::To(metatable.erase()));
        }
    }

    fn declaration_edges(&self, record: Gc<Table>, visit: &mut dyn FnMut(Edge)) {
        let Some(declaration) = self.declaration(record) else {
            return;
        };
        let records = declaration.fields.iter().map(|field| field.ty.record);
        for record in records.chain([declaration.parent]).flatten() {
            visit(Edge::To(record.erase()));
        }
        for field in &declaration.fields {
            if let Initial::Value(value) | Initial::Computed(value) = field.initial {
                strong_edges(value, &mut |edge| visit(edge));
            }
        }
    }

    #[inline(always)]
    fn table_edges(
        &self,
        table: Gc<Table>,
        part: Part,
        weakness: Option<Weakness>,
        visit: &mut impl FnMut(Edge),
    ) -> usize {
        if part == Part::Head {
            visit(Edge::Values(self.values_in(table, weakness)));
            self.class_edge(table.class.get(), visit);
            if let Some(record) = self.layouts.record(table.layout()) {
                visit(Edge::To(record.erase()));
            }
            if table.is_observed() {
                self.declaration_edges(table, visit);
            }
        }
        let (places, _, entries) = part.contents(&table);
        let weakness = weakness.unwrap_or_default();
        for place in places {
            value_edges(place.get(), weakness.values, visit);
        }
        for entry in entries.iter().filter(|entry| entry.is_live()) {
            entry_edges(entry, weakness, visit);
        }
        places.len() + 2 * entries.len()
    }

    fn other_edges(&self, object: Gc<Header>, part: Part, visit: &mut dyn FnMut(Edge)) -> usize {
        let visit = &mut |edge| visit(edge);
        let mut each = |places: &[Place]| {
            places.iter().for_each(|it| strong_edges(it.get(), visit));
            places.len()
        };
        match (object.view(), part) {
            (View::Array(array), Part::Items(number)) => {
                if let Ok(storage) = array.storage().try_borrow() {
                    let values = chunk_of(storage.values(), number).iter();
                    values.for_each(|&value| strong_edges(value, visit));
                }
                CHUNK
            }
            (View::Leaf | View::Table(_), _) | (_, Part::Items(_) | Part::Entries(_)) => 0,
            (View::Array(array), _) => {
                visit(Edge::Values(OBJECT_VALUES + array.len() as u64 / 2));
                strong_edges(array.element.record.map_or(Packed::NIL, Into::into), visit);
                1
            }
            (View::Closure(closure), _) => {
                visit(Edge::Values(OBJECT_VALUES));
                visit(Edge::To(closure.proto.erase()));
                let upvalues = closure.upvalues().iter().filter_map(|it| it.get());
                upvalues.for_each(|upvalue| visit(Edge::To(upvalue.erase())));
                closure.upvalues().len()
            }
            (View::Upvalue(upvalue), _) => {
                strong_edges(upvalue.place().get(), visit);
                visit(Edge::Values(OBJECT_VALUES));
                1
            }
            (View::NativeClosure(closure), _) => each(closure.upvalues()),
            (View::Userdata(userdata), _) => {
                let work = each(userdata.user_values());
                self.class_edge(userdata.class.get(), visit);
                work
            }
            (View::Thread(thread), _) => thread_edges(thread, visit),
            (View::Proto(proto), _) => each(std::slice::from_ref(&proto.known_records)),
        }
    }

    /// Shows `visit` the edges of one part, and gives the work.
    #[inline(always)]
    pub(super) fn edges(
        &self,
        object: Gc<Header>,
        part: Part,
        weakness: Option<Weakness>,
        mut visit: impl FnMut(Edge),
    ) -> usize {
        match object.view() {
            View::Table(table) => self.table_edges(table, part, weakness, &mut visit),
            _ => self.other_edges(object, part, &mut visit),
        }
    }
}
