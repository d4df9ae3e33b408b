//! Which instruction made each object.
//!
//! Allocating has no test for this. After an instruction that has made objects, they are looked for
//! in the top frame, and in the new objects that it leads to.

use hashbrown::HashMap;

use super::Spot;
use super::memory::type_of;
use super::recording::ByType;
use crate::heap::Heap;
use crate::object::{Gc, Header, Kind};
use crate::state::State;

/// By address, every object that has been seen. Those from before the profile have no spot.
pub struct Births(HashMap<usize, Option<Spot>>);

impl Births {
    /// The heap has just been collected in full.
    pub fn new(heap: &Heap) -> Births {
        let objects = heap.pages.objects().filter(|it| it.kind() != Kind::Free);
        Births(objects.map(|object| (object.address(), None)).collect())
    }

    pub(super) fn spot_of(&self, object: Gc<Header>) -> Option<Spot> {
        *self.0.get(&object.address())?
    }

    /// Forgets the objects that lack `mark`, whose addresses are about to be free.
    pub fn retain(&mut self, heap: &Heap, mark: u8) {
        let alive = heap.pages.objects().filter(|it| it.has_colour(mark));
        let known = alive.filter_map(|it| self.0.get_key_value(&it.address()));
        self.0 = known.map(|(&address, &spot)| (address, spot)).collect();
    }

    /// The instruction at `spot` has just made these amounts.
    pub(super) fn note(&mut self, state: &State, spot: Spot, made: &ByType) {
        let mut left = made.map(|amount| amount.count);
        left[type_of(Kind::Buffer)] = 0;
        let stack = &state.thread.stack;
        let frame = stack.values().get(stack.base()..stack.live_end());
        let mut values = frame.unwrap_or_default().iter().rev();
        let mut waiting = Vec::new();
        while left.iter().any(|&count| count > 0)
            && let Some(object) =
                (waiting.pop()).or_else(|| values.find_map(|it| it.get().as_object()))
        {
            let count = &mut left[type_of(object.kind())];
            if *count > 0 && self.0.try_insert(object.address(), Some(spot)).is_ok() {
                *count -= 1;
                state.each_edge(object, |_, part, _| waiting.push(part));
            }
        }
    }
}
