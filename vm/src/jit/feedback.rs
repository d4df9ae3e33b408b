//! What is known of a function that has been hot.

use hashbrown::HashMap;
use perilune_native::{Cases, Element, Home, Kind, Kinds, Reason, Seen};

use crate::heap::Heap;
use crate::object::{ClassId, Closure, Gc, Handler, LayoutId, Native, Packed, Proto};

/// A site that sees more shapes than this uses a helper for the others.
const MAX_SIGHTINGS: usize = 12;
const MAX_CALLEES: usize = 4;

pub fn kind_of(value: Packed) -> Kind {
    Kind::of(value.to_bits()[1] as i64)
}

/// One way in which an instruction has found what it needs. A class may be gone, or be another by now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sighting {
    /// A table that has the field in a slot, or whose layout proves that it lacks it.
    Table(LayoutId, ClassId),
    Store(LayoutId, Home),
    Entry(u32),
    OfType(Kind, ClassId),
    /// For a field, with the layout that lacks it.
    Metamethod(ClassId, Option<LayoutId>),
    /// The class of a metatable or a record, and the layout of what has been tested against that.
    Class(ClassId, LayoutId),
    Element(Element),
}

/// The only one of something that has been seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Only<T> {
    None,
    This(T),
    Several,
}

impl<T: Copy + PartialEq> Only<T> {
    /// Says whether that changed it.
    pub fn add(&mut self, item: T) -> bool {
        let new = match *self {
            Only::This(only) if only == item => *self,
            Only::None => Only::This(item),
            _ => Only::Several,
        };
        std::mem::replace(self, new) != new
    }

    pub fn get(self) -> Option<T> {
        if let Only::This(only) = self {
            Some(only)
        } else {
            None
        }
    }
}

#[derive(Clone, Copy)]
pub enum SeenCallee {
    Script(Gc<Proto>, Only<Gc<Closure>>),
    Library(&'static Native),
}

#[derive(Clone, Default)]
pub struct Observed {
    pub seen: Seen,
    /// How many more runs are to be watched.
    pub left: u8,
    /// Whether something new has been noted, until the function takes that up.
    pub has_grown: bool,
    pub registers: Vec<(u16, Kinds)>,
    pub sightings: Vec<Sighting>,
    pub callees: Vec<SeenCallee>,
}

impl Observed {
    pub fn note_register(&mut self, register: u16, value: Packed) {
        let kind = kind_of(value);
        match self.registers.iter_mut().find(|it| it.0 == register) {
            Some((_, kinds)) if kinds.has(kind) => return,
            Some((_, kinds)) => *kinds |= kind,
            None => self.registers.push((register, kind.into())),
        }
        self.has_grown = true;
    }

    pub fn note(&mut self, cases: Cases) {
        self.seen.cases.add(cases);
    }

    pub fn note_result(&mut self, value: Packed) {
        self.seen.result |= kind_of(value);
    }

    pub fn note_count(&mut self, count: usize) {
        self.seen.counts |= 1 << count.min(15);
    }

    /// Says whether it is the only number so far.
    pub fn note_number(&mut self, number: i64) -> bool {
        let number = i32::try_from(number).ok();
        let is_only = number.is_some()
            && *self.seen.number.get_or_insert(number.unwrap_or(0)) == number.unwrap_or(0);
        if !is_only {
            self.note(Cases::VARIES);
        }
        is_only
    }

    pub fn note_class(&mut self, value: Packed) {
        if value
            .as_table()
            .is_some_and(|table| !table.class.get().is_none())
        {
            self.note(Cases::HAS_CLASS);
        }
    }

    pub fn sight(&mut self, sighting: Sighting) {
        if self.sightings.contains(&sighting) {
        } else if self.sightings.len() < MAX_SIGHTINGS {
            self.sightings.push(sighting);
            self.has_grown = true;
        } else {
            self.note(Cases::UNUSUAL);
        }
    }

    pub fn note_callee(&mut self, callee: SeenCallee) {
        for known in &mut self.callees {
            match (known, callee) {
                (SeenCallee::Library(known), SeenCallee::Library(new))
                    if std::ptr::eq(*known, new) =>
                {
                    return;
                }
                (SeenCallee::Script(known, only), SeenCallee::Script(new, Only::This(closure)))
                    if *known == new =>
                {
                    self.has_grown |= only.add(closure);
                    return;
                }
                _ => {}
            }
        }
        if self.callees.len() < MAX_CALLEES {
            self.callees.push(callee);
            self.has_grown = true;
        } else {
            self.note(Cases::HARD);
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.registers[..])
            + size_of_val(&self.sightings[..])
            + size_of_val(&self.callees[..])
    }
}

impl Sighting {
    pub fn layouts(self) -> impl Iterator<Item = LayoutId> {
        let layouts = match self {
            Sighting::Store(from, Home::NewSlot { to, .. }) => [Some(from), Some(LayoutId(to))],
            Sighting::Table(layout, _)
            | Sighting::Store(layout, _)
            | Sighting::Class(_, layout) => [Some(layout), None],
            Sighting::Metamethod(_, layout) => [layout, None],
            _ => [None; 2],
        };
        layouts.into_iter().flatten()
    }
}

/// Layouts whose numbers must keep their meaning. Those of records are not kept alive, since a record
/// leads to its methods, and so to whatever keeps this.
#[derive(Default)]
pub struct KeptLayouts(Vec<LayoutId>);

impl KeptLayouts {
    pub fn add(&mut self, layout: LayoutId, heap: &mut Heap) {
        if let Err(position) = self.0.binary_search_by_key(&layout.0, |it| it.0) {
            self.0.insert(position, layout);
            if heap.marker.is_marking() {
                Self::mark_one(layout, heap);
            }
        }
    }

    fn mark_one(layout: LayoutId, heap: &mut Heap) {
        if heap.layouts.record(layout).is_none() {
            heap.marker.shade_layout(&heap.layouts, layout);
        }
    }

    pub fn mark(&self, heap: &mut Heap) {
        self.0
            .iter()
            .for_each(|&layout| Self::mark_one(layout, heap));
    }

    /// Drops those that have just been freed, and says whether there were any.
    pub fn drop_freed(&mut self, heap: &Heap) -> bool {
        self.0
            .extract_if(.., |&mut layout| heap.layouts.is_freed(layout))
            .count()
            > 0
    }
}

pub struct Function {
    pub proto: Gc<Proto>,
    /// How many slices have ended in it, in the interpreter, since it was last compiled.
    pub heat: u32,
    /// One for each instruction, once it is watched.
    pub sites: Vec<Observed>,
    pub is_target: Vec<bool>,
    /// The instructions that have callees.
    pub calls: Vec<u32>,
    pub layouts: KeptLayouts,
    pub closure: Only<Gc<Closure>>,
    /// How often its sites have seen something new.
    pub changes: u32,
    pub bytes: usize,
    /// The loops at which the interpreter has wanted a way in, the latest last.
    pub entries: Vec<u32>,
    pub regions: HashMap<u32, Handler>,
    /// Its unit, and the one that is being compiled.
    pub unit: Option<u32>,
    pub next_unit: Option<u32>,
    pub compilations: u32,
    /// The time in steps before which it is not compiled again.
    pub rests_until: u64,
    /// How often machine code has left at each of its instructions, for each reason.
    pub exits: HashMap<(u32, Reason), u64>,
    /// Whether a unit has had it inlined.
    pub is_inlined: bool,
}

impl Function {
    pub fn new(proto: Gc<Proto>) -> Function {
        Function {
            proto,
            heat: 0,
            sites: Vec::new(),
            is_target: Vec::new(),
            calls: Vec::new(),
            layouts: KeptLayouts::default(),
            closure: Only::None,
            changes: 0,
            bytes: size_of::<Function>(),
            entries: Vec::new(),
            regions: HashMap::new(),
            unit: None,
            next_unit: None,
            compilations: 0,
            rests_until: 0,
            exits: HashMap::new(),
            is_inlined: false,
        }
    }

    /// Forgets what has just been found dead.
    pub fn forget_dead(&mut self, heap: &Heap, mark: u8) {
        let forget = |only: &mut Only<Gc<Closure>>| {
            if only
                .get()
                .is_some_and(|closure| closure.erase().mark.get() != mark)
            {
                *only = Only::Several;
            }
        };
        forget(&mut self.closure);
        for &pc in &self.calls {
            self.sites[pc as usize]
                .callees
                .retain_mut(|callee| match callee {
                    SeenCallee::Script(proto, only) => {
                        forget(only);
                        proto.erase().mark.get() == mark
                    }
                    SeenCallee::Library(_) => true,
                });
        }
        if self.layouts.drop_freed(heap) {
            for site in &mut self.sites {
                site.sightings
                    .retain(|it| !it.layouts().any(|layout| heap.layouts.is_freed(layout)));
            }
        }
    }
}
