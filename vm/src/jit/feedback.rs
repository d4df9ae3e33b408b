//! What is known of a function that has been hot.

use hashbrown::{HashMap, HashSet};
use perilune_native::{Cases, Element, Kind, Kinds, Reason, Seen, Store, StoreKind};

use super::watch::LATER_RUNS;
use crate::heap::Heap;
use crate::object::{ClassId, Closure, Gc, Handler, LayoutId, Native, Packed, Proto};
use crate::state::Dispatch;

/// A site that sees more shapes than this uses a helper for the others.
const MAX_SIGHTINGS: usize = 24;
const MAX_CALLEES: usize = 4;

pub fn kind_of(value: Packed) -> Kind {
    Kind::of(value.to_bits()[1] as i64)
}

/// One way in which an instruction has found what it needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sighting {
    /// Of a table that has a slot for the field, or that this proves to lack it.
    Layout(LayoutId),
    /// The class of a table that has no value for the field.
    Heir(ClassId),
    /// In place of that, the layout of its metatable and the own class of its `__index`.
    Parent(LayoutId, ClassId),
    Store(Store),
    Entry(u32),
    OfType(Kind, ClassId),
    /// The layout of a metatable, and for a field the one that lacks it.
    Metamethod(LayoutId, Option<LayoutId>),
    /// The class of a metatable or a record, and the layout of what has been tested against that.
    Class(ClassId, LayoutId),
    Element(Element),
}

/// The only one of something that has been seen.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Only<T> {
    #[default]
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
    /// How many of its runs have been hard.
    pub hard_runs: u8,
    /// Whether the classes that it has met are not to be counted on, since they are many or have died.
    pub has_passing_classes: bool,
    /// That of the tables whose metamethod it has called.
    pub class: Only<ClassId>,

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
        self.hard_runs = self.hard_runs.saturating_add(cases.has(Cases::HARD).into());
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

    pub fn names_objects(&self) -> bool {
        !self.callees.is_empty() || self.sightings.iter().any(|it| it.class().is_some())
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
            Sighting::Store(Store { layout, kind, .. }) => match kind {
                StoreKind::New { to, .. } => [layout, to].map(|it| Some(LayoutId(it))),
                _ => [Some(LayoutId(layout)), None],
            },
            Sighting::Layout(layout) | Sighting::Parent(layout, _) | Sighting::Class(_, layout) => {
                [Some(layout), None]
            }
            Sighting::Metamethod(layout, lacking) => [Some(layout), lacking],
            _ => [None; 2],
        };
        layouts.into_iter().flatten()
    }

    pub fn class(self) -> Option<ClassId> {
        match self {
            Sighting::Heir(class) | Sighting::Parent(_, class) => Some(class),
            Sighting::OfType(_, class) | Sighting::Class(class, _) => Some(class),
            _ => None,
        }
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
    /// The value of `Jit::interpreted_slices` at the first of those.
    pub heated_since: u64,
    /// One for each instruction, once it is watched.
    pub sites: Vec<Observed>,
    pub is_target: Vec<bool>,
    /// The instructions whose feedback names objects.
    pub naming: HashSet<u32>,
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
            heated_since: 0,
            sites: Vec::new(),
            is_target: Vec::new(),
            naming: HashSet::new(),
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
    pub fn forget_dead(&mut self, heap: &Heap, mark: u8, dispatch: Dispatch) {
        let forget = |only: &mut Only<Gc<Closure>>| {
            if only
                .get()
                .is_some_and(|closure| !closure.erase().has_colour(mark))
            {
                *only = Only::Several;
            }
        };
        forget(&mut self.closure);
        let is_dead = |class| {
            heap.indexes
                .classes
                .metatable(class)
                .is_some_and(|it| !it.erase().has_colour(mark))
        };
        for &pc in &self.naming {
            let site = &mut self.sites[pc as usize];
            site.callees.retain_mut(|callee| match callee {
                SeenCallee::Script(proto, only) => {
                    forget(only);
                    proto.erase().has_colour(mark)
                }
                SeenCallee::Library(_) => true,
            });
            if site.class.get().is_some_and(is_dead) {
                site.class = Only::Several;
            }
            if site
                .sightings
                .extract_if(.., |it| it.class().is_some_and(is_dead))
                .count()
                > 0
            {
                (site.has_passing_classes, site.left) = (true, site.left.max(LATER_RUNS));
                self.cover(pc, dispatch);
            }
        }
        if self.layouts.drop_freed(heap) {
            for site in &mut self.sites {
                site.sightings
                    .retain(|it| !it.layouts().any(|layout| heap.layouts.is_freed(layout)));
            }
        }
    }
}
