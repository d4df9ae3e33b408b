//! Layouts: the append-only lists of names that give slots their meaning.
//!
//! Tables that were given the same names in the same order share a layout, found by following
//! transitions from the empty one. A table with very many names gets a private layout instead,
//! which grows in place.

use std::cell::Cell;

use hashbrown::{DefaultHashBuilder, HashMap};

use super::cache::Cache;
use crate::heap::slab::{Slab, shrink_map};
use crate::object::{Allocator, Gc, Header, HeapBox, HeapVec, LayoutId, OutOfMemory, Str, Table};

/// Past this many names, sharing would copy more than it saves.
const MAX_SHARED_NAMES: usize = 64;

const CACHE_ENTRIES: usize = 512;
const ABSENT: u32 = u32::MAX;

type Map<K, V> = HashMap<K, V, DefaultHashBuilder, Allocator>;

struct Layout {
    names: HeapVec<Gc<Str>>,
    /// From the address of a name to its slot, if there are too many to scan.
    index: Option<HeapBox<Map<usize, u32>>>,
    /// The layout that this one extends, in the shared tree.
    parent: Option<LayoutId>,
    /// One layout that extends it, with the name that it adds. Any others are in the map of transitions.
    child: Option<(Gc<Str>, LayoutId)>,
    has_other_children: bool,
    /// This many of its first names need no marking.
    permanent_names: u16,
    /// The record whose instances have this layout.
    record: Option<Gc<Table>>,
    /// It is outside the shared tree.
    is_standalone: bool,
    is_private: bool,

    mark: Cell<u8>,
}

#[derive(Clone, Copy)]
struct CacheEntry {
    name: usize,
    layout: LayoutId,
    slot: u32,
}

const NO_ENTRY: CacheEntry = CacheEntry {
    name: 0,
    layout: LayoutId::EMPTY,
    slot: ABSENT,
};

pub struct Layouts {
    /// Recent answers of `slot`, shared by all sites that see many layouts.
    cache: Cache<CacheEntry, CACHE_ENTRIES>,
    all: Slab<Layout>,
    transitions: Map<(LayoutId, usize), LayoutId>,
}

impl CacheEntry {
    #[inline(always)]
    fn is_for(self, layout: LayoutId, name: usize) -> bool {
        self.name == name && self.layout == layout
    }
}

fn index_of(names: &HeapVec<Gc<Str>>) -> Result<HeapBox<Map<usize, u32>>, OutOfMemory> {
    let mut index = Map::new_in(names.allocator().clone());
    index.try_reserve(names.len())?;
    index.extend(names.iter().map(|name| name.address()).zip(0..));
    Ok(names.allocator().boxed(index))
}

impl Layouts {
    /// Up to this many names, a miss in the cache scans them.
    const MAX_UNINDEXED: usize = 80;
    /// A table takes no more slots than this; further names go to its hash part.
    pub const MAX_NAMES: usize = 1 << 15;

    pub fn new(allocator: &Allocator) -> Result<Layouts, OutOfMemory> {
        let mut layouts = Layouts {
            cache: Cache::new(NO_ENTRY),
            all: Slab::new(allocator, 64)?,
            transitions: Map::new_in(allocator.clone()),
        };
        layouts.add(allocator.vec(0)?, 0)?;
        Ok(layouts)
    }

    #[inline(always)]
    fn get(&self, id: LayoutId) -> &Layout {
        &self.all[id.0 as usize]
    }

    #[inline(always)]
    pub fn names(&self, id: LayoutId) -> &[Gc<Str>] {
        &self.get(id).names
    }

    /// The same, with no panic for a handler to carry.
    #[inline(always)]
    pub fn try_names(&self, id: LayoutId) -> Option<&[Gc<Str>]> {
        Some(&self.all.get(id.0 as usize)?.names)
    }

    #[cfg(jit)]
    pub fn is_freed(&self, id: LayoutId) -> bool {
        id.0 as usize >= self.all.len() || self.all.is_free(id.0 as usize)
    }

    pub fn is_private(&self, id: LayoutId) -> bool {
        self.get(id).is_private
    }

    /// The cached answer of [`Layouts::slot`], or a number beyond all slots if there is no slot.
    #[inline(always)]
    pub fn cached_slot(&self, layout: LayoutId, name: Gc<Str>) -> Option<usize> {
        self.recall(layout, name.address())
            .map(|slot| slot as usize)
    }

    #[inline(always)]
    fn recall(&self, layout: LayoutId, name: usize) -> Option<u32> {
        Some(
            self.cache
                .get(name, layout.0, |entry| entry.is_for(layout, name))?
                .slot,
        )
    }

    /// [`Layouts::known_transition`] if the cache has it, which it then does next time.
    pub(super) fn recalled_transition(&self, from: LayoutId, name: Gc<Str>) -> Option<LayoutId> {
        // No string has an odd address, so these entries are apart from those of slots.
        let key = name.address() | 1;
        let recalled = self.recall(from, key);
        if recalled.is_none()
            && let Some(next) = self.known_transition(from, name)
        {
            self.remember(from, key, next.0);
        }
        recalled.map(LayoutId)
    }

    /// The room for slots that a table gets when its `full` ones are all in use.
    pub(super) fn grown_capacity(full: usize) -> usize {
        (full * 2).clamp(4, Layouts::MAX_NAMES)
    }

    /// Like [`Layouts::cached_slot`], also for the empty layout, which [`Layouts::slot`] does not cache.
    #[inline(always)]
    pub fn known_slot(&self, layout: LayoutId, name: Gc<Str>) -> Option<usize> {
        self.cached_slot(layout, name)
            .or((layout == LayoutId::EMPTY).then_some(ABSENT as usize))
    }

    /// Whether a string is a key as it stands, and known to have no slot.
    #[inline(always)]
    pub fn is_known_absent(&self, layout: LayoutId, name: Gc<Str>) -> bool {
        name.is_interned() && self.known_slot(layout, name) == Some(ABSENT as usize)
    }

    #[inline(always)]
    pub fn slot(&self, layout: LayoutId, name: Gc<Str>) -> Option<usize> {
        if layout == LayoutId::EMPTY {
            return None;
        }
        let slot = self
            .cached_slot(layout, name)
            .unwrap_or_else(|| self.search(layout, name));
        (slot != ABSENT as usize).then_some(slot)
    }

    #[inline(never)]
    fn search(&self, id: LayoutId, name: Gc<Str>) -> usize {
        let layout = self.get(id);
        if !name.is_interned() {
            // The cache must not say that a loose string is absent.
            let slot = layout
                .names
                .iter()
                .position(|other| other.has_text_of(name));
            return slot.unwrap_or(ABSENT as usize);
        }
        let slot = match &layout.index {
            Some(index) => index.get(&name.address()).copied(),
            None => layout
                .names
                .iter()
                .position(|&other| other == name)
                .map(|slot| slot as u32),
        };
        self.remember(id, name.address(), slot.unwrap_or(ABSENT));
        slot.unwrap_or(ABSENT) as usize
    }

    #[inline(always)]
    fn remember(&self, layout: LayoutId, name: usize, slot: u32) {
        let entry = CacheEntry { name, layout, slot };
        self.cache.set(
            entry,
            |entry| (entry.name, entry.layout.0),
            |old| old.is_for(layout, name),
        );
    }

    fn add(&mut self, names: HeapVec<Gc<Str>>, mark: u8) -> Result<LayoutId, OutOfMemory> {
        let mark = Cell::new(mark);
        let layout = Layout {
            names,
            index: None,
            parent: None,
            child: None,
            has_other_children: false,
            permanent_names: 0,
            record: None,
            is_standalone: false,
            is_private: false,
            mark,
        };
        self.all.add(layout, u32::MAX - 1).map(LayoutId)
    }

    fn joined(&self, names: &[Gc<Str>], more: &[Gc<Str>]) -> Result<HeapVec<Gc<Str>>, OutOfMemory> {
        let mut joined = self.all.allocator().vec(names.len() + more.len())?;
        joined.extend_from_slice(names);
        joined.extend_from_slice(more);
        Ok(joined)
    }

    /// A layout outside the shared tree.
    fn standalone(
        &mut self,
        names: &[Gc<Str>],
        is_private: bool,
        mark: u8,
    ) -> Result<LayoutId, OutOfMemory> {
        self.adopt(self.joined(names, &[])?, is_private, mark)
    }

    /// The same, of a list that is made already.
    pub fn adopt(
        &mut self,
        names: HeapVec<Gc<Str>>,
        is_private: bool,
        mark: u8,
    ) -> Result<LayoutId, OutOfMemory> {
        let index = (names.len() > Layouts::MAX_UNINDEXED)
            .then(|| index_of(&names))
            .transpose()?;
        let id = self.add(names, mark)?;
        let layout = &mut self.all[id.0 as usize];
        (layout.index, layout.is_standalone, layout.is_private) = (index, true, is_private);
        Ok(id)
    }

    /// Says that so many of the first names of a private layout are never freed.
    pub fn note_permanent(&mut self, id: LayoutId, count: usize) {
        self.all[id.0 as usize].permanent_names = count.min(Layouts::MAX_NAMES) as u16;
    }

    /// An empty private layout, with room for so many names.
    pub fn private(&mut self, room: usize, mark: u8) -> Result<LayoutId, OutOfMemory> {
        let id = self.standalone(&[], true, mark)?;
        self.all[id.0 as usize].names.try_reserve_exact(room)?;
        Ok(id)
    }

    /// The shared layout that is known to follow `from` by `name`.
    #[inline]
    pub fn known_transition(&self, from: LayoutId, name: Gc<Str>) -> Option<LayoutId> {
        match self.get(from) {
            &Layout {
                child: Some((added, child)),
                ..
            } if added == name => Some(child),
            layout if layout.has_other_children => {
                self.transitions.get(&(from, name.address())).copied()
            }
            _ => None,
        }
    }

    /// The shared layout that follows `from` by `name`, unless the tree cannot take it.
    pub fn transition(
        &mut self,
        from: LayoutId,
        name: Gc<Str>,
        mark: u8,
    ) -> Result<Option<LayoutId>, OutOfMemory> {
        if let Some(known) = self.known_transition(from, name) {
            return Ok(Some(known));
        }
        let parent = self.get(from);
        if parent.is_standalone || parent.names.len() >= MAX_SHARED_NAMES {
            return Ok(None);
        }
        let names = self.joined(&parent.names, &[name])?;
        self.transitions.try_reserve(1)?;
        let id = self.add(names, mark)?;
        self.all[id.0 as usize].parent = Some(from);
        self.all[id.0 as usize].record = self.record(from);
        let parent = &mut self.all[from.0 as usize];
        if parent.child.is_none() {
            parent.child = Some((name, id));
        } else {
            parent.has_other_children = true;
            self.transitions.insert((from, name.address()), id);
        }
        Ok(Some(id))
    }

    /// The layout that a table has after gaining `name`. New layouts get `mark`.
    #[inline]
    pub fn extend(
        &mut self,
        from: LayoutId,
        name: Gc<Str>,
        mark: u8,
    ) -> Result<LayoutId, OutOfMemory> {
        if let Layout {
            names,
            index,
            is_private: true,
            ..
        } = &mut self.all[from.0 as usize]
        {
            let slot = names.len() as u32;
            names.try_reserve(1)?;
            if index.is_none() && names.len() >= Layouts::MAX_UNINDEXED {
                *index = Some(index_of(names)?);
            }
            if let Some(index) = index {
                index.try_reserve(1)?;
                index.insert(name.address(), slot);
            }
            names.push(name);
            // The cache may say that the name is absent.
            self.remember(from, name.address(), slot);
            return Ok(from);
        }
        match self.transition(from, name, mark)? {
            Some(shared) => Ok(shared),
            None => self.private_copy(from, &[name], mark),
        }
    }

    /// Gives a private layout a name that it lacks, if it has room, and returns the slot.
    #[inline(always)]
    pub fn push_name(&mut self, id: LayoutId, name: Gc<Str>) -> Option<usize> {
        let Layout {
            names,
            index: None,
            is_private: true,
            ..
        } = &mut self.all[id.0 as usize]
        else {
            return None;
        };
        let slot = names.len();
        if slot >= names.capacity().min(Layouts::MAX_UNINDEXED) {
            return None;
        }
        names.push(name);
        self.remember(id, name.address(), slot as u32);
        Some(slot)
    }

    pub fn private_copy(
        &mut self,
        from: LayoutId,
        more: &[Gc<Str>],
        mark: u8,
    ) -> Result<LayoutId, OutOfMemory> {
        let id = self.standalone(&self.joined(self.names(from), more)?, true, mark)?;
        self.all[id.0 as usize].record = self.record(from);
        Ok(id)
    }

    /// The layout for a copy of a table.
    pub fn duplicate(&mut self, id: LayoutId, mark: u8) -> Result<LayoutId, OutOfMemory> {
        if self.is_private(id) {
            self.private_copy(id, &[], mark)
        } else {
            Ok(id)
        }
    }

    /// The root of a record's own tree of layouts. The names are distinct.
    pub fn for_record(
        &mut self,
        names: &[Gc<Str>],
        record: Gc<Table>,
        mark: u8,
    ) -> Result<LayoutId, OutOfMemory> {
        let id = if names.len() > MAX_SHARED_NAMES {
            self.standalone(names, false, mark)?
        } else {
            self.add(self.joined(names, &[])?, mark)?
        };
        self.all[id.0 as usize].record = Some(record);
        Ok(id)
    }

    #[inline(always)]
    pub fn record(&self, id: LayoutId) -> Option<Gc<Table>> {
        self.all.get(id.0 as usize)?.record
    }

    /// A layout that many tables can start with. The names are distinct.
    pub fn for_names(&mut self, names: &[Gc<Str>], mark: u8) -> Result<LayoutId, OutOfMemory> {
        let mut layout = LayoutId::EMPTY;
        for &name in names {
            match self.transition(layout, name, mark)? {
                Some(next) => layout = next,
                None => return self.standalone(names, false, mark),
            }
        }
        Ok(layout)
    }

    /// Marks a layout with those that it extends, and reports the objects that this reaches.
    /// Returns the bytes of the layouts that it has marked.
    #[inline(always)]
    pub fn mark(&self, id: LayoutId, mark: u8, mut reach: impl FnMut(Gc<Header>)) -> usize {
        let (mut next, mut bytes) = (Some(self.get(id)), 0);
        while let Some(layout) = next.filter(|layout| layout.mark.replace(mark) != mark) {
            next = layout.parent.map(|parent| self.get(parent));
            let inherited = next.map_or(layout.permanent_names.into(), |parent| parent.names.len());
            for &name in &layout.names[inherited..] {
                reach(name.erase());
            }
            if let Some(record) = layout.record {
                reach(record.erase());
            }
            bytes += size_of::<Layout>() + size_of_val(&layout.names[..]);
        }
        bytes
    }

    pub fn forget_lookups(&self) {
        self.cache.fill(NO_ENTRY);
    }

    /// Frees the layouts that lack `mark`, and gives how many it may have looked at.
    pub fn sweep(&mut self, mark: u8, is_young: bool) -> usize {
        let ids = self.all.start_sweep(is_young);
        let (mut has_freed, mut next) = (false, ids.start.max(1));
        while let Some(id) = self.all.first_in_use(next..ids.end) {
            next = id + 1;
            if self.all[id].mark.get() != mark {
                if let (Some(parent), Some(&name)) =
                    (self.all[id].parent, self.all[id].names.last())
                    && self.all[parent.0 as usize]
                        .child
                        .take_if(|(_, child)| child.0 as usize == id)
                        .is_none()
                {
                    self.transitions.remove(&(parent, name.address()));
                }
                let layout = &mut self.all[id];
                (layout.names, layout.index) =
                    (HeapVec::new_in(layout.names.allocator().clone()), None);
                self.all.release(id);
                has_freed = true;
            }
        }
        if has_freed {
            self.cache.fill(NO_ENTRY);
            self.all.shrink();
            shrink_map(&mut self.transitions);
        }
        ids.len()
    }
}
