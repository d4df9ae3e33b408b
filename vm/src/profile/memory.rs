//! Allocations, which are the growth of the heap's running totals, and censuses of what is alive.

use std::time::Duration;

use perilune_bytecode::clock::Instant;

use super::Spot;
use super::births::Births;
use super::recording::{Amount, ByType, Recording, TYPE_NAMES};
use super::routines::Routines;
use crate::heap::Heap;
use crate::object::{Code, Frame, Gc, Header, Kind, View};
use crate::state::State;

/// The type of the memory that is no object: a table's grown parts, an array's elements, stacks.
const STORAGE: usize = TYPE_NAMES.len() - 1;

/// An index into [`TYPE_NAMES`].
pub fn type_of(kind: Kind) -> usize {
    match kind {
        Kind::Table => 0,
        Kind::Str => 1,
        Kind::Closure | Kind::NativeClosure => 2,
        Kind::Upvalue => 3,
        Kind::Thread => 4,
        Kind::Userdata => 5,
        Kind::Transform => 6,
        Kind::Array => 7,
        Kind::Proto => 8,
        Kind::Buffer | Kind::Free => STORAGE,
    }
}

fn ever_allocated(heap: &Heap) -> ByType {
    use Kind::*;
    let mut all = ByType::default();
    for kind in [
        Table,
        Str,
        Closure,
        NativeClosure,
        Upvalue,
        Thread,
        Userdata,
        Transform,
        Array,
        Proto,
        Buffer,
    ] {
        all[type_of(kind)] += heap.pages.made[kind as usize];
    }
    all[STORAGE] += heap.allocator().charged();
    all
}

#[inline(always)]
fn allocation_count(heap: &Heap) -> u64 {
    let counts = heap.pages.made.iter().map(|made| made.count);
    counts.fold(heap.allocator().charged().count, u64::wrapping_add)
}

fn growth(now: &ByType, before: &ByType) -> ByType {
    std::array::from_fn(|index| now[index].since(before[index]))
}

/// What a live object holds outside its cell.
pub fn owned_bytes(object: Gc<Header>) -> usize {
    match object.view() {
        View::Table(table) => table
            .hash()
            .and_then(|hash| hash.try_borrow().ok())
            .map_or(0, |hash| hash.bytes()),
        View::Thread(thread) => {
            size_of_val(thread.stack.values()) + thread.stack.frame_capacity() * size_of::<Frame>()
        }
        View::Array(array) => array
            .storage()
            .try_borrow()
            .map_or(0, |storage| storage.bytes()),
        View::Userdata(userdata) => userdata.data_bytes(),
        View::Proto(proto) => proto
            .linked()
            .map_or(0, |linked| linked.code.len() * size_of::<Code>()),
        View::Leaf | View::Closure(_) | View::Upvalue(_) | View::NativeClosure(_) => 0,
    }
}

/// The objects that have `mark`, each with all that it owns.
fn census(heap: &Heap, mark: u8) -> ByType {
    let mut live = ByType::default();
    for (object, bytes) in heap
        .pages
        .cells()
        .filter(|(object, _)| object.has_colour(mark))
    {
        match object.kind() {
            Kind::Buffer => live[type_of(Kind::Table)].bytes += bytes as u64,
            kind => live[type_of(kind)] += Amount::one(bytes + owned_bytes(object)),
        }
    }
    live
}

pub struct Memory {
    pub births: Option<Births>,
    omits_live: bool,
    at_start: ByType,
    /// The totals when a site was last charged.
    charged: ByType,
    charged_count: u64,
    cycles: u64,
    peak: ByType,
    /// The bytes in use at the last census.
    census_size: usize,
    /// What the census has added to the current pause.
    pub census_time: Duration,
}

impl Memory {
    pub fn new(heap: &Heap, births: Option<Births>, omits_live: bool) -> Memory {
        Memory {
            births,
            omits_live,
            at_start: ever_allocated(heap),
            charged: ever_allocated(heap),
            charged_count: allocation_count(heap),
            cycles: 0,
            peak: ByType::default(),
            census_size: 0,
            census_time: Duration::ZERO,
        }
    }

    /// Charges an instruction, or else the host, with what has been allocated since the last call, and
    /// says whether anything has.
    #[inline(always)]
    pub fn charge(&mut self, state: &State, routines: &mut Routines, spot: Option<Spot>) -> bool {
        let count = allocation_count(&state.heap);
        std::mem::replace(&mut self.charged_count, count) != count && {
            self.charge_growth(state, routines, spot);
            true
        }
    }

    #[inline(never)]
    fn charge_growth(&mut self, state: &State, routines: &mut Routines, spot: Option<Spot>) {
        let now = ever_allocated(&state.heap);
        let made = growth(&now, &self.charged);
        self.charged = now;
        let Some(spot) = spot else {
            return;
        };
        let amounts = routines.site(spot).allocations.get_or_insert_default();
        for (amount, more) in amounts.iter_mut().zip(made) {
            *amount += more;
        }
        if let Some(births) = &mut self.births {
            births.note(state, spot, &made);
        }
    }

    fn note_census(&mut self, live: ByType) {
        let bytes = |all: &ByType| all.iter().map(|amount| amount.bytes).sum::<u64>();
        if bytes(&live) > bytes(&self.peak) {
            self.peak = live;
        }
    }

    pub fn finish(mut self, state: &mut State, recording: &mut Recording) {
        recording.allocations = growth(&ever_allocated(&state.heap), &self.at_start);
        if !self.omits_live {
            state.collecting(|collection| collection.collect());
            recording.live_at_stop = census(&state.heap, state.heap.pages.new_mark);
            self.note_census(recording.live_at_stop);
        }
        (recording.live_at_peak, recording.cycles) = (self.peak, self.cycles);
    }
}

impl super::Profiler {
    pub fn notes_births(&self) -> bool {
        self.memory.births.is_some()
    }

    /// A collection has given `mark` to all that is alive, and has yet to free the rest.
    pub fn note_marked(&mut self, heap: &Heap, mark: u8, is_young: bool) {
        self.routines.natives_by_address.clear();
        let (memory, used) = (&mut self.memory, heap.pages.used());
        memory.cycles += 1;
        if let Some(births) = &mut memory.births {
            let start = Instant::now();
            births.retain(heap, mark);
            memory.census_time += start.elapsed();
        }
        // A census takes about as long as a sweep, which is too much for sampling alone.
        let peak: u64 = memory.peak.iter().map(|amount| amount.bytes).sum();
        let is_due = used.abs_diff(memory.census_size) > memory.census_size / 16;
        if self.counter.is_some() && !is_young && is_due && used as u64 > peak {
            let start = Instant::now();
            memory.note_census(census(heap, mark));
            memory.census_size = used;
            memory.census_time += start.elapsed();
        }
    }
}
