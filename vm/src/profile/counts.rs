//! Exact counts of instructions, by form and by handler.
//!
//! Each instruction runs alone, but only *runs* are counted: instructions in a row, up to a jump, a
//! call or a fall. All else follows from those at the end. An instruction gets a closer look only
//! while it is new, falls or allocates.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use hashbrown::HashMap;
use perilune_bytecode::Instr;

use super::fields::{self, Probe};
use super::recording::{Link, Routine, Sequence};
use super::routines::OTHERS;
use super::{Profiler, Spot};
use crate::dispatch::{self, MAX_FUSED};
use crate::exec::Activation;
use crate::object::{Exit, Form, Gc, Proto};
use crate::state::State;

/// An instruction is probed so many times at first, and after each fall.
const PROBES: u8 = 8;
/// Beside that count, says that it may allocate.
const ALLOCATES: u8 = 0x80;
/// A run may move towards the front of its list each time that it has come so often.
const RUNS_PER_MOVE: u64 = 256;

struct Run {
    /// Tells it from others with the same start, by its forms.
    key: usize,
    count: u64,
    /// For each instruction, an index into the links of its site.
    links: Box<[u16]>,
    /// The form that finished the last one, if that fell.
    fell_to: Option<u16>,
}

/// What is kept for an instruction, outside the profiler so that it can be held while handlers run.
struct Counts {
    care: Cell<u8>,
    is_jump: bool,
    /// Those that start here, the commonest towards the front.
    runs: RefCell<Vec<Run>>,
}

#[derive(Default)]
pub struct Counter {
    /// The instruction that is being looked at, to which a native's allocations belong.
    pub(super) current: Option<Spot>,
    /// By routine.
    counts: Vec<Option<Rc<[Counts]>>>,
    names: Vec<String>,
    by_name: HashMap<String, u16>,
    by_address: HashMap<usize, u16>,
}

/// A function that is being counted, in the profile of that number.
struct Subject {
    profile: u32,
    routine: u32,
    counts: Rc<[Counts]>,
}

impl Subject {
    fn spot(&self, pc: usize) -> Spot {
        Spot {
            routine: self.routine,
            pc: if self.routine == OTHERS { 0 } else { pc as u32 },
        }
    }
}

/// The end of a run, and what it did.
#[derive(Clone, Copy)]
struct Ending {
    pc: usize,
    form: &'static Form,
    fell_to: Option<&'static Form>,
}

fn address(form: &Form) -> usize {
    std::ptr::from_ref(form).addr()
}

/// A type's name without its paths.
fn short_name(name: &str) -> String {
    let parts = name.split_inclusive(['<', ' ']);
    parts
        .map(|part| part.rsplit("::").next().unwrap_or(part))
        .collect()
}

/// How many instructions the handler at `pc` runs: the fewest that make the linker choose it.
fn handler_length(state: &State, proto: &Proto, pc: usize) -> usize {
    let code = proto.linked().map_or(&[][..], |linked| &linked.code[pc..]);
    let run = code
        .iter()
        .zip(pc..)
        .take(MAX_FUSED)
        .map(|(code, pc)| (proto.form(pc), code.operands()));
    let run: Vec<_> = run.collect();
    let gives_it = |&length: &usize| {
        std::ptr::fn_addr_eq(
            Form::fuse(&run[..length], state.host.dispatch),
            code[0].handler(),
        )
    };
    (1..=run.len()).find(gives_it).unwrap_or(1)
}

impl Counter {
    fn intern(&mut self, name: String) -> u16 {
        *self.by_name.entry(name).or_insert_with_key(|name| {
            self.names.push(name.clone());
            self.names.len() as u16 - 1
        })
    }

    fn name_of(&mut self, form: &Form) -> u16 {
        self.by_address
            .get(&address(form))
            .copied()
            .unwrap_or_else(|| {
                let name = self.intern(short_name((form.type_name)()));
                self.by_address.insert(address(form), name);
                name
            })
    }

    /// The index among `links` of the way in which the instruction is linked now.
    fn link(
        &mut self,
        state: &State,
        proto: &Proto,
        pc: usize,
        form: &Form,
        links: &mut Vec<Link>,
    ) -> u16 {
        let is_alone = form.is_unspecialised() || state.thread.hooked.get();
        let length = if is_alone {
            1
        } else {
            handler_length(state, proto, pc)
        };
        let own = self.name_of(form);
        let mut handler = self.names[usize::from(own)].clone();
        for pc in pc + 1..pc + length {
            let name = self.name_of(proto.form(pc));
            handler = handler + " + " + &self.names[usize::from(name)];
        }
        let handler = self.intern(handler);
        let known = links
            .iter()
            .position(|link| (link.form, link.handler) == (own, handler));
        known.unwrap_or_else(|| {
            // Most instructions only ever have one or two.
            links.reserve_exact(1);
            links.push(Link {
                form: own,
                handler,
                length: length as u8,
                access: Some(form.access),
                ..Link::default()
            });
            links.len() - 1
        }) as u16
    }

    /// Gives the counts of the runs to their instructions.
    pub fn finish(self, routines: &mut [Routine]) -> (Vec<String>, Vec<Sequence>) {
        let mut sequences = HashMap::<Vec<u16>, (u64, u64)>::new();
        for (routine, counts) in routines.iter_mut().zip(&self.counts) {
            for (start, of_site) in counts.iter().flat_map(|all| all.iter().enumerate()) {
                for run in of_site.runs.borrow().iter() {
                    replay(run, &mut routine.sites[start..], &mut sequences);
                }
            }
            routine
                .sites
                .iter_mut()
                .for_each(|site| site.links.reverse());
            fields::add_unprobed(routine);
            let entries = routine.sites[0].links.iter().map(|link| link.count);
            routine.calls = entries.sum::<u64>().saturating_sub(routine.jumps_to_start);
        }
        let sequences = sequences
            .into_iter()
            .map(|(forms, (count, fused))| Sequence {
                forms,
                count,
                fused,
            });
        (self.names, sequences.collect())
    }
}

/// Follows how far each handler would have gone, and so which would have been entered.
fn replay(
    run: &Run,
    sites: &mut [super::recording::Site],
    sequences: &mut HashMap<Vec<u16>, (u64, u64)>,
) {
    let (mut forms, mut handler) = (Vec::new(), 0..0);
    for (at, (site, &link)) in sites.iter_mut().zip(&run.links).enumerate() {
        let link = &mut site.links[usize::from(link)];
        link.count += run.count;
        if !handler.contains(&at) {
            handler = at..at + usize::from(link.length);
            link.dispatches += run.count;
        }
        forms.push(link.form);
        for first in [1, 2].into_iter().filter_map(|back| at.checked_sub(back)) {
            let (all, fused) = sequences.entry_ref(&forms[first..]).or_default();
            *all += run.count;
            *fused += run.count * u64::from(first >= handler.start);
        }
        if let Some(slow) = run.fell_to.filter(|_| at + 1 == run.links.len()) {
            match link.falls.iter_mut().find(|fall| fall.0 == slow) {
                Some((_, count)) => *count += run.count,
                None => link.falls.push((slow, run.count)),
            }
        }
    }
}

impl Profiler {
    #[cold]
    fn new_counts(&mut self, routine: u32) -> Option<Rc<[Counts]>> {
        let sites = 0..self.routines.all[routine as usize].sites.len() as u32;
        let counts = sites.map(|pc| {
            let instr = self.routines.instr(Spot { routine, pc });
            let allocates = matches!(
                instr,
                None | Some(Instr::NewTable { .. } | Instr::Concat { .. } | Instr::Closure { .. })
            );
            Counts {
                care: Cell::new(PROBES | if allocates { ALLOCATES } else { 0 }),
                is_jump: instr.is_some_and(|instr| instr.target().is_some()),
                runs: RefCell::default(),
            }
        });
        let (counts, all): (Rc<[Counts]>, _) =
            (counts.collect(), &mut self.counter.as_mut()?.counts);
        all.resize(self.routines.all.len(), None);
        Some(all[routine as usize].insert(counts).clone())
    }
}

impl State {
    #[inline(always)]
    fn subject(&mut self, proto: Gc<Proto>) -> Option<Subject> {
        let profiler = self.host.profiler.as_mut()?;
        let routine = profiler.routines.spot(proto, 0).routine;
        let counts = match profiler.counter.as_ref()?.counts.get(routine as usize) {
            Some(Some(counts)) => counts.clone(),
            _ => profiler.new_counts(routine)?,
        };
        Some(Subject {
            profile: self.host.profiles_started,
            routine,
            counts,
        })
    }

    /// Like [`State::with_profiler`], unless a native has started another profile.
    #[inline(always)]
    fn with_own<R>(
        &mut self,
        subject: &Subject,
        body: impl FnOnce(&mut Profiler, &State) -> R,
    ) -> Option<R> {
        if subject.profile != self.host.profiles_started {
            return None;
        }
        self.with_profiler(body)
    }

    /// Has `run` run an instruction that may allocate, and charges it with what it does.
    #[inline(always)]
    fn charging(
        &mut self,
        subject: &Subject,
        pc: usize,
        run: impl FnOnce(&mut State) -> Exit,
    ) -> Exit {
        let spot = subject.spot(pc);
        if let Some(counter) = self
            .host
            .profiler
            .as_mut()
            .and_then(|it| it.counter.as_mut())
        {
            counter.current = Some(spot);
        }
        let exit = run(self);
        self.with_own(subject, |profiler, state| {
            if profiler
                .memory
                .charge(state, &mut profiler.routines, Some(spot))
                && !state.has_entered_script()
            {
                subject.counts[spot.pc as usize]
                    .care
                    .update(|care| care | ALLOCATES);
            }
        });
        exit
    }

    /// Has `run` run the current instruction, with every kind of look at it.
    #[inline(never)]
    fn probing(
        &mut self,
        subject: &Subject,
        form: &'static Form,
        run: &mut dyn FnMut(&mut State) -> Exit,
    ) -> Exit {
        let frame = Activation::current(self);
        let (spot, instr, proto) = (subject.spot(frame.pc), frame.instr(), frame.closure.proto);
        let probe = Probe::of(self, frame, instr);
        let exit = self.charging(subject, frame.pc, |state| state.timing_if_due(frame, run));
        let is_call = matches!(
            instr,
            Instr::Call { .. } | Instr::TailCall { .. } | Instr::IterCall { .. }
        );
        let has_called_native = is_call && self.is_at(&proto, frame.pc + 1);
        let is_slow = self.host.diverted_to.is_some() || probe.is_some() && fields::is_lookup(form);
        subject.counts[spot.pc as usize].care.update(|care| {
            let probes = if is_slow {
                PROBES
            } else {
                (care & !ALLOCATES).saturating_sub(1)
            };
            probes | care & ALLOCATES | if has_called_native { ALLOCATES } else { 0 }
        });
        if let Some(probe) = probe {
            self.with_own(subject, |profiler, state| {
                let site = profiler.routines.site(spot).field.get_or_insert_default();
                probe.classify(state, form, site);
            });
        }
        exit
    }

    /// Deals with a fall of an instruction that was not probed.
    #[inline(never)]
    fn note_fall(&mut self, subject: &Subject, proto: &Proto, pc: usize, form: &'static Form) {
        let (probe, spot) = (Probe::afterwards(self, proto, pc), subject.spot(pc));
        let probes = if probe.is_some() { PROBES } else { 0 };
        let allocates = if self.has_entered_script() {
            0
        } else {
            ALLOCATES
        };
        subject.counts[pc]
            .care
            .update(|care| care | probes | allocates);
        self.with_own(subject, |profiler, state| {
            profiler
                .memory
                .charge(state, &mut profiler.routines, Some(spot));
            if let Some(probe) = probe {
                let site = profiler.routines.site(spot).field.get_or_insert_default();
                probe.classify(state, form, site);
            }
        });
    }

    /// A call of a script allocates only when it falls, to link the function or to grow the stack.
    fn has_entered_script(&self) -> bool {
        matches!(self.thread.stack.frame().position(), Some((_, 0)))
    }

    /// Whether the top frame is at this instruction of a function that is alive.
    #[inline(always)]
    fn is_at(&self, proto: &Proto, pc: usize) -> bool {
        let code = proto.running().code.as_ptr();
        self.thread.stack.frame().ip.get() == code.wrapping_add(pc)
    }

    /// `sum` is that of the addresses of the run's forms.
    #[inline(always)]
    fn count_run(
        &mut self,
        subject: &Subject,
        proto: &Proto,
        start: usize,
        sum: usize,
        end: Ending,
    ) {
        let key = sum.wrapping_add(end.fell_to.map_or(0, |slow| address(slow).rotate_left(16)));
        let mut runs = subject.counts[start].runs.borrow_mut();
        match runs.iter().position(|run| run.key == key) {
            Some(index) => {
                runs[index].count += 1;
                let count = runs[index].count;
                if count.is_multiple_of(RUNS_PER_MOVE) && index > 0 && count > runs[index - 1].count
                {
                    runs.swap(index, index - 1);
                }
            }
            None => {
                runs.reserve_exact(1);
                runs.extend(self.new_run(subject, proto, start, key, end));
            }
        }
    }

    #[cold]
    fn new_run(
        &mut self,
        subject: &Subject,
        proto: &Proto,
        start: usize,
        key: usize,
        end: Ending,
    ) -> Option<Run> {
        let start = if subject.routine == OTHERS {
            end.pc
        } else {
            start
        };
        let run = self.with_own(subject, |profiler, state| {
            let counter = profiler.counter.as_mut()?;
            let links = (start..=end.pc).map(|pc| {
                let form = if pc == end.pc {
                    end.form
                } else {
                    proto.form(pc)
                };
                let links = &mut profiler.routines.site(subject.spot(pc)).links;
                counter.link(state, proto, pc, form, links)
            });
            let links = links.collect();
            let fell_to = end.fell_to.filter(|_| !end.form.is_unspecialised());
            Some(Run {
                key,
                count: 1,
                links,
                fell_to: fell_to.map(|slow| counter.name_of(slow)),
            })
        });
        run.flatten()
    }

    /// The top frame is at the start of the function whose instruction `pc` has just run.
    #[inline(always)]
    fn note_restart(&mut self, subject: &Subject, pc: usize) {
        if subject.counts[subject.spot(pc).pc as usize].is_jump {
            self.with_own(subject, |profiler, _| {
                profiler.routines.all[subject.routine as usize].jumps_to_start += 1
            });
        }
    }

    /// Counts the current instruction, which `run` runs in `form`, as a run by itself.
    pub(super) fn count_alone(
        &mut self,
        form: &'static Form,
        run: &mut dyn FnMut(&mut State) -> Exit,
    ) -> Exit {
        let frame = Activation::current(self);
        let (proto, pc) = (frame.closure.proto, frame.pc);
        let Some(subject) = self.subject(proto) else {
            return run(self);
        };
        let roots = self.host.roots.len();
        self.host.roots.push(frame.closure.into());
        self.host.diverted_to = None;
        let exit = self.probing(&subject, form, run);
        let fell_to = self.host.diverted_to.take();
        let start = subject.spot(pc).pc as usize;
        self.count_run(
            &subject,
            &proto,
            start,
            address(form),
            Ending { pc, form, fell_to },
        );
        if self.is_at(&proto, 0) {
            self.note_restart(&subject, pc);
        }
        self.host.roots.truncate(roots);
        exit
    }

    /// Runs and counts instructions until the run loop is needed.
    pub(super) fn run_counted(&mut self) -> Exit {
        self.with_profiler(|profiler, state| {
            profiler.memory.charge(state, &mut profiler.routines, None)
        });
        // The function stays alive until its last instruction has been counted.
        let root = self.host.roots.len();
        self.host.roots.push(crate::object::Packed::NIL);
        // A window opens only as a slice ends.
        let mut is_timing = self.is_timing();
        self.host.diverted_to = None;
        let exit = loop {
            let frame = Activation::current(self);
            self.host.roots[root] = frame.closure.into();
            let exit = match is_timing || self.host.debugging.is_some() {
                true => self.count_function::<true>(frame, &mut is_timing),
                false => self.count_function::<false>(frame, &mut is_timing),
            };
            if !exit.continues() {
                break exit;
            }
        };
        self.host.roots.truncate(root);
        exit
    }

    /// Goes on for as long as the top frame runs the same function. Only if `WATCHFUL` are there
    /// breakpoints or an open window.
    #[inline(always)]
    fn count_function<const WATCHFUL: bool>(
        &mut self,
        frame: Activation,
        is_timing: &mut bool,
    ) -> Exit {
        let proto = frame.closure.proto;
        let (code, mut pc) = (proto.running().code.as_ptr(), frame.pc);
        let Some(subject) = self.subject(proto) else {
            return Exit::Leave;
        };
        let Some(sites) = proto
            .running()
            .sites
            .get()
            .filter(|_| subject.routine != OTHERS)
        else {
            self.look_for_breakpoint();
            let form = proto.form(pc);
            return self.count_alone(form, &mut |state| dispatch::run_alone(state, form));
        };
        let (sites, counts) = (&sites[..], &subject.counts[..sites.len()]);
        loop {
            let (start, mut sum) = (pc, 0_usize);
            let (form, exit) = loop {
                if WATCHFUL && sites[pc].get().overlay.is_some() {
                    self.look_for_breakpoint();
                    self.host.diverted_to = None;
                }
                let (mut form, care) = (sites[pc].get().form, counts[pc].care.get());
                sum = sum.wrapping_add(address(form));
                let (exit, goes_on) = if care == 0 && !WATCHFUL {
                    dispatch::run_in_a_row(self, form, || {
                        let next = sites
                            .get(pc + 1)
                            .filter(|_| counts[pc + 1].care.get() == 0)?;
                        (pc, form) = (pc + 1, next.get().form);
                        sum = sum.wrapping_add(address(form));
                        Some(form)
                    })
                } else {
                    let mut run = move |state: &mut State| dispatch::run_alone(state, form);
                    let is_probed = care & !ALLOCATES != 0 || WATCHFUL && *is_timing;
                    let exit = match is_probed {
                        true => self.probing(&subject, form, &mut run),
                        false => self.charging(&subject, pc, run),
                    };
                    if WATCHFUL && *is_timing {
                        *is_timing = self.is_timing();
                    }
                    let has_fallen = self.host.diverted_to.is_some();
                    if has_fallen && is_probed {
                        break (form, exit);
                    }
                    let is_at_next =
                        self.thread.stack.frame().ip.get() == code.wrapping_add(pc + 1);
                    (exit, exit.continues() && is_at_next && !has_fallen)
                };
                if goes_on {
                    pc += 1;
                    continue;
                } else if self.host.diverted_to.is_some() {
                    self.note_fall(&subject, &proto, pc, form);
                }
                break (form, exit);
            };
            let ip = self.thread.stack.frame().ip.get();
            let fell_to = self.host.diverted_to.take();
            self.count_run(&subject, &proto, start, sum, Ending { pc, form, fell_to });
            if ip == code {
                self.note_restart(&subject, pc);
            }
            pc = ip.addr().wrapping_sub(code.addr()) / size_of::<crate::object::Code>();
            if !exit.continues()
                || pc >= sites.len()
                || WATCHFUL && !*is_timing && self.host.debugging.is_none()
            {
                return exit;
            }
        }
    }
}

#[test]
fn names_lose_their_paths() {
    assert_eq!(
        short_name("a::b::Get<a::In<2>, c::Slot, false>"),
        "Get<In<2>, Slot, false>"
    );
}
