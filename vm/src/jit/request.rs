//! Turning feedback into a request: what has been seen, and what is true of that now.

use hashbrown::HashMap;
use perilune_bytecode::CompareOp;
use perilune_bytecode::{Instr, StrConst, UnaryOp};
use perilune_native::{
    self as native, Callee, Cases, Constant, Guess, Kinds, Lookup, Request, TableShape,
};

use super::feedback::{KeptLayouts, Observed, SeenCallee, Sighting};
use super::runtime::{TARGET, library};
use super::watch::MAX_INLINED;
use crate::exec::{lane_index, swizzle_code};
use crate::heap::Event;
use crate::object::{
    ClassId, Closure, Gc, Header, Inherited, LayoutId, Packed, Plan, Proto, Site, Str, Table,
    Trust, Upvalue,
};
use crate::state::State;
use crate::steps::{self, Intrinsic};

/// How many instructions a request has for inlining.
const MAX_INLINABLE: usize = 2000;

/// What a unit counts on. It keeps no object alive, and is dropped when one dies.
#[derive(Default)]
pub struct Grounds {
    /// Those of the request, with their counts of changes.
    pub functions: Vec<(Gc<Proto>, u32)>,
    pub objects: Vec<Gc<Header>>,
    pub layouts: KeptLayouts,
    /// The addresses of upvalues, with the objects that they hold. These count only if the compiler
    /// has taken them for constants, and are `None` once they are dead.
    pub held: Vec<(u64, Option<Gc<Header>>)>,
}

struct Gatherer<'a> {
    state: &'a mut State,
    grounds: Grounds,
    indices: HashMap<usize, u32>,
    closures: Vec<native::Closure>,
}

fn constant(value: Packed) -> Constant {
    let [bits, tag] = value.to_bits();
    Constant {
        bits,
        tag: tag as i64,
    }
}

fn address<T>(object: Gc<T>) -> u64 {
    object.address() as u64
}

impl State {
    pub(super) fn make_request(
        &mut self,
        proto: Gc<Proto>,
        entries: Vec<u32>,
        is_eager: bool,
    ) -> (Request, Grounds) {
        let runtime = self.runtime();
        let closure = self.host.jit.function(proto).closure.get();
        let mut gatherer = Gatherer {
            state: self,
            grounds: Grounds::default(),
            indices: HashMap::new(),
            closures: Vec::new(),
        };
        gatherer.function_index(proto);
        let closure = closure.map(|closure| gatherer.closure_index(closure));
        let (mut functions, mut inlinable) = (Vec::new(), 0);
        while let Some(&(proto, _)) = gatherer.grounds.functions.get(functions.len()) {
            let length = proto.function().code.len();
            let has_sites =
                functions.is_empty() || length <= MAX_INLINED && inlinable < MAX_INLINABLE;
            inlinable += if functions.is_empty() { 0 } else { length };
            functions.push(gatherer.function(proto, has_sites));
        }
        let Gatherer {
            grounds, closures, ..
        } = gatherer;
        let jit = &mut self.host.jit;
        jit.last_number = (jit.last_number + 1) & 0xff_ffff;
        let request = Request {
            target: TARGET,
            runtime,
            is_watched: jit.is_watched,
            number: jit.last_number,
            functions,
            closures,
            closure,
            entries,
            is_eager,
            failing_guard: jit.trial.failing_guard,
            wants_listing: jit.trial.keeps_listings,
        };
        (request, grounds)
    }
}

impl Gatherer<'_> {
    fn function_index(&mut self, proto: Gc<Proto>) -> u32 {
        *self.indices.entry(proto.address()).or_insert_with(|| {
            let changes = self
                .state
                .host
                .jit
                .functions
                .get(&proto.address())
                .map_or(0, |it| it.changes);
            self.grounds.functions.push((proto, changes));
            self.grounds.objects.push(proto.erase());
            self.grounds.functions.len() as u32 - 1
        })
    }

    fn closure_index(&mut self, closure: Gc<Closure>) -> u32 {
        if let Some(&index) = self.indices.get(&closure.address()) {
            return index;
        }
        closure.refresh();
        let mut trusted = |upvalue: Gc<Upvalue>| {
            (upvalue.trust.get() != Trust::Lost).then_some(())?;
            upvalue.trust.set(Trust::Given);
            let value = upvalue.place().get();
            self.grounds.held.extend(
                value
                    .as_object()
                    .map(|object| (address(upvalue), Some(object))),
            );
            // The collector frees a selector with no word to anyone.
            value
                .as_reference()
                .is_none()
                .then_some((address(upvalue), constant(value)))
        };
        let upvalues = closure
            .upvalues()
            .iter()
            .map(|upvalue| trusted(upvalue.get()?))
            .collect();
        let function = self.function_index(closure.proto);
        self.closures.push(native::Closure {
            address: address(closure),
            function,
            upvalues,
        });
        self.grounds.objects.push(closure.erase());
        *self
            .indices
            .entry(closure.address())
            .or_insert(self.closures.len() as u32 - 1)
    }

    fn function(&mut self, proto: Gc<Proto>, has_sites: bool) -> native::Function {
        let (linked, jit) = (proto.running(), &mut self.state.host.jit);
        let known = jit
            .functions
            .get_mut(&proto.address())
            .filter(|_| has_sites);
        let observed = known
            .map(|it| std::mem::take(&mut it.sites))
            .unwrap_or_default();
        let mut sites: Vec<_> = observed
            .iter()
            .enumerate()
            .map(|(pc, site)| self.site(proto, pc, site))
            .collect();
        if !observed.is_empty() {
            self.state.host.jit.function(proto).sites = observed;
        }
        if let Some(seed) = &mut self.state.host.jit.trial.false_feedback {
            falsify(&mut sites, seed);
        }
        let form = std::mem::offset_of!(Site, form);
        native::Function {
            module: proto.module.clone(),
            index: proto.index,
            cells: linked.code.as_ptr().expose_provenance() as u64,
            forms: proto
                .site(0)
                .map_or(0, |site| site.as_ptr().expose_provenance() + form)
                as u64,
            steps: proto.steps,
            open_flag: proto
                .edition
                .get()
                .map(|it| it.is_open.as_ptr().expose_provenance() as u64),
            constants: linked
                .constants
                .iter()
                .map(|it| constant(it.get()))
                .collect(),
            sites,
        }
    }

    fn site(&mut self, proto: Gc<Proto>, pc: usize, observed: &Observed) -> native::Site {
        let instr = proto.function().code[pc];
        let target = instr
            .target()
            .map(|it| it.0 as usize)
            .filter(|&target| target <= pc);
        let elements = observed
            .sightings
            .iter()
            .filter_map(|sighting| match sighting {
                Sighting::Element(element) => Some(*element),
                _ => None,
            });
        let mut site = native::Site {
            seen: observed.seen,
            registers: observed.registers.clone(),
            steps: target.map_or(0, |target| proto.pass_steps(target, pc) as u32),
            guess: Guess::None,
            element: elements.clone().next(),
            has_breakpoint: proto.has_breakpoint(pc),
        };
        for layout in observed.sightings.iter().flat_map(|it| it.layouts()) {
            self.grounds.layouts.add(layout, &mut self.state.heap);
        }
        if observed.seen.runs > 0 {
            let mut cases = observed.seen.cases;
            site.guess = self
                .guess(proto, pc, observed, &mut cases)
                .unwrap_or_default();
            if observed.hard_runs >= observed.seen.runs.div_ceil(3) {
                cases.add(Cases::OFTEN_HARD);
            }
            site.seen.cases = cases;
        }
        site
    }

    /// Adds to `cases` for what the guess leaves out.
    fn guess(
        &mut self,
        proto: Gc<Proto>,
        pc: usize,
        observed: &Observed,
        cases: &mut Cases,
    ) -> Option<Guess> {
        let instr = proto.function().code[pc];
        let name = |key: StrConst| proto.constant(key.0).as_str();
        let of_metamethod = |sighting: &Sighting| match *sighting {
            Sighting::Metamethod(layout, lacking) => Some((layout, lacking)),
            _ => None,
        };
        if let Some((layout, lacking)) = observed.sightings.iter().find_map(of_metamethod) {
            let has_raw_way = matches!(instr, Instr::GetIndex { .. } | Instr::SetIndex { .. });
            let is_mixed = observed.sightings.len() > 1
                || observed.callees.len() > 1
                || !has_raw_way && (cases.has(Cases::USUAL) || cases.has(Cases::UNUSUAL));
            let method = event_of(instr).and_then(|event| self.metamethod(layout, event, observed));
            if is_mixed || method.is_none() {
                cases.add(Cases::HARD);
            }
            if let Some(method) = method {
                let lacking = lacking.map(|layout| layout.0);
                return Some(Guess::Metamethod(native::Metamethod { lacking, ..method }));
            }
        }
        Some(match (instr, proto.plan(pc)) {
            (
                Instr::GetUpField { key, .. }
                | Instr::GetUpSlot { key, .. }
                | Instr::GetMethod { key, .. },
                _,
            )
            | (Instr::GetField { key, .. } | Instr::GetSlot { key, .. }, _)
            | (Instr::SetUpField { key, .. } | Instr::SetUpSlot { key, .. }, _)
            | (Instr::SetField { key, .. } | Instr::SetSlot { key, .. }, _) => {
                self.fields(name(key)?, observed, cases)?
            }
            (
                Instr::GetIndex { table, .. }
                | Instr::SetIndex { table, .. }
                | Instr::CheckType { reg: table, .. },
                _,
            ) if let Some(&Sighting::Element(element)) = observed.sightings.first() => {
                let is_only = observed
                    .registers
                    .iter()
                    .any(|it| *it == (table.0, native::Kind::Array.into()));
                let is_check = matches!(instr, Instr::CheckType { .. });
                if observed.sightings.len() > 1
                    || !is_only
                    || is_check && !self.passes(instr, element)
                {
                    cases.add(Cases::UNUSUAL);
                }
                (!is_check || self.passes(instr, element)).then_some(Guess::Element(element))?
            }
            (Instr::CheckType { .. } | Instr::JumpIs { .. }, _) => {
                self.instances(observed, cases)?
            }
            (Instr::Call { .. } | Instr::TailCall { .. } | Instr::IterCall { .. }, _) => {
                let callees = observed
                    .callees
                    .iter()
                    .map(|&callee| self.callee(callee, observed, cases));
                let callees: Vec<_> = callees.flatten().collect();
                if callees.len() < observed.callees.len()
                    || matches!(instr, Instr::IterCall { .. }) && observed.sightings.len() > 1
                {
                    cases.add(Cases::HARD);
                }
                Guess::Callees(callees)
            }
            (Instr::NewTable { shape, items, .. }, plan) => {
                let layout = self.state.heap.shape_layout(proto, shape).ok()?;
                let (names, items) = (
                    self.state.heap.layouts.names(layout).len(),
                    steps::constructor_items(proto.function(), items),
                );
                let learnt = match plan {
                    Plan::Table { size, .. } | Plan::Learning { size, .. } => size,
                    _ => Default::default(),
                };
                let size = learnt.widened_for(names, items)?;
                Guess::Table(TableShape {
                    layout: layout.0,
                    slots: size.slots,
                    room: size.items,
                    items: items as u8,
                })
            }
            (Instr::Closure { child, .. }, _) => {
                Guess::Child(address(self.state.heap.child_proto(proto, child).ok()?))
            }
            (_, Plan::Prescribed(record)) => Guess::Constant(constant(record.into())),
            _ => return None,
        })
    }

    /// Whether an array of such elements has the type that an instruction checks.
    fn passes(&self, instr: Instr, element: native::Element) -> bool {
        matches!(instr, Instr::CheckType { ty, .. } if ty.depth == 1 && ty.kind == element.kind && !element.is_boxed)
    }

    /// The metatable of a class that is not known to be dead.
    fn metatable(&mut self, class: ClassId) -> Option<Gc<Table>> {
        let (metatable, marker) = (
            self.state.heap.indexes.classes.metatable(class)?,
            &self.state.heap.marker,
        );
        marker.may_be_alive(metatable).then_some(())?;
        self.grounds.objects.push(metatable.erase());
        Some(metatable)
    }

    fn keep_class(&mut self, class: ClassId) -> Option<()> {
        (class.0 <= ClassId::READ_ONLY.0 || self.metatable(class).is_some()).then_some(())
    }

    fn inherited(&mut self, class: ClassId, name: Gc<Str>) -> Option<native::Inherited> {
        self.keep_class(class)?;
        free(self.state.heap.find_inherited(class, name)?)
    }

    /// Says whether it could add what has been seen.
    fn add_to_lookup(
        &mut self,
        lookup: &mut Lookup,
        name: Gc<Str>,
        sighting: Sighting,
        by_parent: bool,
    ) -> Option<()> {
        let (layout, parent) = match sighting {
            Sighting::Layout(layout) => {
                let layouts = &self.state.heap.layouts;
                let slot = layouts.slot(layout, name);
                (slot.is_some() || !layouts.is_private(layout)).then_some(())?;

                lookup
                    .layouts
                    .push((layout.0, slot.map(|slot| slot as u16)));
                return Some(());
            }
            Sighting::Heir(class) if !by_parent => {
                lookup.classes.push(self.inherited(class, name)?);
                return Some(());
            }
            Sighting::Heir(class) => {
                let (metatable, parent) = self.state.heap.parentage(class)?;
                (metatable.layout(), parent)
            }
            Sighting::Parent(layout, class) => {
                (layout, self.state.heap.indexes.classes.metatable(class)?)
            }
            _ => return None,
        };
        let heap = &mut self.state.heap;
        let slot = heap
            .layouts
            .slot(layout, heap.event_names[Event::Index as usize])?;
        let found = free(heap.find_in_parent(parent, name)?)?;
        self.grounds.layouts.add(layout, heap);
        self.keep_class(ClassId(found.class))?;
        lookup
            .metatables
            .extend(Some((layout.0, slot as u16)).filter(|it| !lookup.metatables.contains(it)));
        lookup
            .classes
            .extend(Some(found).filter(|it| !lookup.classes.contains(it)));
        Some(())
    }

    fn fields(&mut self, name: Gc<Str>, observed: &Observed, cases: &mut Cases) -> Option<Guess> {
        let sightings = || observed.sightings.iter().copied();
        let is_entry = |sighting: &Sighting| matches!(sighting, Sighting::Entry(_));
        let (guess, covered) = match sightings()
            .find(|it| !is_entry(it))
            .or(sightings().next())?
        {
            Sighting::Entry(position) => (Guess::Entry(position), 1),
            Sighting::Store(_) => {
                let stores = sightings().filter_map(|it| {
                    if let Sighting::Store(store) = it {
                        Some(store)
                    } else {
                        None
                    }
                });
                (Guess::Stores(stores.clone().collect()), stores.count())
            }
            Sighting::OfType(kind, class) => {
                let guess = match (lane_index(name), swizzle_code(name)) {
                    (Some(lane), _) if (Kinds::VECTORS | native::Kind::Quat).has(kind) => {
                        Guess::Lanes(vec![lane as u8], None)
                    }
                    (_, code) => match (self.inherited(class, name)?, code) {
                        (found @ native::Inherited { address: None, .. }, Some(code)) => {
                            let lanes = (0..code >> 8).map(|lane| (code >> (2 * lane) & 3) as u8);
                            Guess::Lanes(lanes.collect(), Some((kind, found)))
                        }
                        (found, _) => Guess::OfType(kind, found),
                    },
                };
                (guess, 1)
            }
            _ => {
                let (heap, jit) = (&self.state.machine.heap, &mut self.state.host.jit);
                let by_parent = sightings().any(|sighting| match sighting {
                    Sighting::Heir(class) => {
                        heap.parentage(class).is_some_and(|(metatable, parent)| {
                            metatable != parent && jit.note_parent(parent, false)
                        })
                    }
                    _ => matches!(sighting, Sighting::Parent(..)),
                });
                let mut lookup = Lookup::default();
                let covered = sightings()
                    .filter_map(|it| self.add_to_lookup(&mut lookup, name, it, by_parent))
                    .count();
                (Guess::Lookup(lookup), covered)
            }
        };
        if covered < observed.sightings.len() {
            cases.add(Cases::UNUSUAL);
        }
        Some(guess)
    }

    fn instances(&mut self, observed: &Observed, cases: &mut Cases) -> Option<Guess> {
        let &Sighting::Class(class, _) = observed.sightings.first()? else {
            return None;
        };
        let record = self
            .metatable(class)
            .filter(|&record| self.state.heap.is_record(record))?;
        let heap = &self.state.heap;
        let layouts = observed
            .sightings
            .iter()
            .filter_map(|sighting| match *sighting {
                Sighting::Class(other, layout) if other == class => Some((
                    layout.0,
                    heap.lineage(heap.layouts.record(layout))
                        .any(|it| it == record),
                )),
                _ => None,
            });
        let layouts: Vec<_> = layouts.collect();
        if layouts.len() < observed.sightings.len() {
            cases.add(Cases::UNUSUAL);
        }
        Some(Guess::Instances(address(record), layouts))
    }

    fn callee(
        &mut self,
        callee: SeenCallee,
        observed: &Observed,
        cases: &mut Cases,
    ) -> Option<Callee> {
        let native = match callee {
            SeenCallee::Script(proto, only) => {
                proto.linked()?;
                return Some(Callee::Script(
                    self.function_index(proto),
                    only.get().map(|it| self.closure_index(it)),
                ));
            }
            SeenCallee::Library(native) => native,
        };
        let (address, library) = (
            constant(Packed::native(native)).bits,
            library(native.intrinsic?),
        );
        if native.intrinsic != Some(Intrinsic::SetMetatable) {
            return Some(Callee::Library(address, library));
        }
        let metatable = match observed.sightings[..] {
            [Sighting::Class(class, _)] => {
                self.metatable(class).map(|it| (self::address(it), class.0))
            }
            _ => None,
        };
        if metatable.is_none() {
            cases.add(Cases::UNUSUAL);
        }
        Some(Callee::SetMetatable(address, metatable, library.builtin))
    }

    fn metamethod(
        &mut self,
        layout: LayoutId,
        event: Event,
        observed: &Observed,
    ) -> Option<native::Metamethod> {
        let heap = &self.state.heap;
        let slot = heap
            .layouts
            .slot(layout, heap.event_names[event as usize])? as u16;
        let callee = *observed.callees.first()?;
        if let SeenCallee::Library(native) = callee {
            let constructs = matches!(
                native.intrinsic?,
                Intrinsic::NewVec2 | Intrinsic::NewVec3 | Intrinsic::NewVec4
            );
            (constructs && event == Event::Call).then_some(())?;
        }
        Some(native::Metamethod {
            only: observed
                .class
                .get()
                .and_then(|class| Some((class.0, address(self.metatable(class)?)))),
            layout: layout.0,
            slot,
            callee: self.callee(callee, observed, &mut Cases::default())?,
            lacking: None,
        })
    }
}

/// What a class gives, if that costs no steps.
fn free(found: Inherited) -> Option<native::Inherited> {
    (steps::chain(found.hops.into()) == 0).then(|| native::Inherited {
        class: found.class.0,
        stamp: found.stamp.0,
        address: found.place.map(|place| place.bits()),
    })
}

fn event_of(instr: Instr) -> Option<Event> {
    Some(match instr {
        Instr::GetUpField { .. }
        | Instr::GetUpSlot { .. }
        | Instr::GetField { .. }
        | Instr::GetSlot { .. }
        | Instr::GetMethod { .. }
        | Instr::GetIndex { .. } => Event::Index,
        Instr::SetUpField { .. }
        | Instr::SetUpSlot { .. }
        | Instr::SetField { .. }
        | Instr::SetSlot { .. }
        | Instr::SetIndex { .. } => Event::NewIndex,
        Instr::Binary { op, .. } => Event::of_operator(op),
        Instr::Unary {
            op: UnaryOp::Len, ..
        } => Event::Len,
        Instr::Unary {
            op: UnaryOp::Neg, ..
        } => Event::Neg,
        Instr::Unary {
            op: UnaryOp::BitNot,
            ..
        } => Event::BitNot,
        Instr::Compare { op, .. } | Instr::JumpCompare { op, .. } => match op {
            CompareOp::Eq => Event::Eq,
            CompareOp::Lt => Event::Lt,
            CompareOp::Le => Event::Le,
        },
        Instr::Call { .. } | Instr::TailCall { .. } => Event::Call,
        _ => return None,
    })
}

/// For tests: gives some sites what others have seen, which must change nothing but speed.
fn falsify(sites: &mut [native::Site], seed: &mut u64) {
    let mut random = |below: usize| {
        *seed = seed
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (*seed >> 33) as usize % below
    };
    for pc in 0..sites.len() {
        let (other, kind) = (
            sites[random(sites.len())].seen,
            native::Kind::ALL[random(native::Kind::ALL.len())],
        );
        let site = &mut sites[pc];
        match random(24) {
            0 => site.seen = other,
            1 => site.seen.result = kind.into(),
            2 => site.seen.result |= kind,
            3 => site.seen.cases = Cases(random(1 << 14) as u16),
            4 => (site.seen.distrust, site.seen.caution) = (random(4) as u8, random(4) as u8),
            5 => {
                (site.seen.counts, site.seen.number) =
                    (random(1 << 9) as u16, Some(random(7) as i32 - 3))
            }
            choice @ 6..9 if !site.registers.is_empty() => {
                let position = random(site.registers.len());
                let kinds = &mut site.registers[position].1;
                *kinds = if choice == 6 {
                    kind.into()
                } else {
                    *kinds | kind
                };
            }
            _ => {}
        }
    }
}
