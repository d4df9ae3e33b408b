//! Exact counts of instructions, by form and by handler.
//!
//! An instruction runs alone here even if the handler before is fused with it. The counter follows
//! how far that handler would have gone, so it also knows which handlers would have been entered.

use hashbrown::HashMap;
use perilune_bytecode::Instr;

use super::fields::Probe;
use super::recording::{Link, Routine, Sequence, Site};
use super::{Profiler, Spot};
use crate::dispatch::MAX_FUSED;
use crate::exec::Activation;
use crate::object::{Exit, Form, Proto};
use crate::state::State;

/// In a history, the form of an instruction that did not run just before.
const NO_FORM: u64 = 0xffff;
const FORM_BITS: u32 = 16;

/// The last instruction that began, and what led up to it.
#[derive(Clone, Copy, Default)]
pub struct Position {
    spot: Option<Spot>,
    /// Its form in the lowest bits, and those of the two before above that.
    history: u64,
    /// How many instructions its handler ran before it, and how many are left.
    fused_before: u8,
    fused_after: u8,
}

impl Position {
    pub(super) fn spot(self) -> Option<Spot> {
        self.spot
    }
}

#[derive(Default)]
pub struct Counter {
    position: Position,
    names: Vec<String>,
    by_name: HashMap<String, u16>,
    by_address: HashMap<usize, u16>,
}

/// An instruction that has been counted, and is yet to be seen to finish.
pub struct Counted {
    spot: Spot,
    form: &'static Form,
    form_name: u16,
    probe: Option<Probe>,
    may_allocate: bool,
}

fn address(form: &Form) -> usize {
    std::ptr::from_ref(form).addr()
}

#[inline(always)]
fn add_one<K: PartialEq>(counts: &mut Vec<(K, u64)>, key: K) {
    match counts.iter_mut().find(|(known, _)| *known == key) {
        Some((_, count)) => *count += 1,
        None => counts.push((key, 1)),
    }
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

    /// Brings the link with these addresses to the front.
    #[cold]
    fn relink(
        &mut self,
        state: &State,
        frame: Activation,
        form: &Form,
        site: &mut Site,
        addresses: (usize, usize),
    ) {
        let known = site
            .links
            .iter()
            .position(|link| link.addresses == addresses);
        let index = known.unwrap_or_else(|| {
            let (proto, pc) = (&*frame.closure.proto, frame.pc);
            let length = if state.thread.hooked.get() {
                1
            } else {
                handler_length(state, proto, pc)
            };
            let forms = [form]
                .into_iter()
                .chain((pc + 1..pc + length).map(|pc| proto.form(pc)));
            let names: Vec<_> = forms.map(|form| short_name((form.type_name)())).collect();
            site.links.push(Link {
                form: self.name_of(form),
                handler: self.intern(names.join(" + ")),
                addresses,
                length: length as u8,
                ..Link::default()
            });
            site.links.len() - 1
        });
        site.links[..=index].rotate_right(1);
    }

    /// Another run loop begins or ends, so nothing leads up to the next instruction.
    pub fn interrupt(&mut self) -> Position {
        std::mem::take(&mut self.position)
    }

    pub fn resume(&mut self, position: Position) {
        self.position = position;
    }

    pub fn finish(self, routines: &[Routine]) -> (Vec<String>, Vec<Sequence>) {
        let mut sequences = HashMap::<Vec<u16>, (u64, u64)>::new();
        let links = routines
            .iter()
            .flat_map(|routine| &routine.sites)
            .flat_map(|site| &site.links);
        for &(key, count) in links.flat_map(|link| &link.histories) {
            let forms = [2, 1, 0].map(|age| (key >> (age * FORM_BITS)) as u16);
            for forms in [&forms[1..], &forms[..]] {
                if !forms.contains(&(NO_FORM as u16)) {
                    let (all, fused) = sequences.entry_ref(forms).or_default();
                    *all += count;
                    *fused += count * u64::from((key >> (3 * FORM_BITS)) + 1 >= forms.len() as u64);
                }
            }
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

impl Profiler {
    #[inline(always)]
    pub(super) fn count_before(
        &mut self,
        state: &State,
        frame: Activation,
        form: &'static Form,
        spot: Spot,
    ) -> Option<Counted> {
        let counter = self.counter.as_mut()?;
        self.samples.stalls.note_instruction();
        let (last, instr) = (counter.position, frame.instr());
        if frame.pc == 0 {
            // Linking the function for a call from Rust is not its first instruction's doing.
            if last.spot.is_none() {
                self.memory.charge(&state.heap, &mut self.routines, None);
            }
            let is_jump =
                |instr: Instr| instr.target().is_some() || matches!(instr, Instr::IterCall { .. });
            let has_jumped = last
                .spot
                .filter(|last| last.routine == spot.routine)
                .and_then(|last| self.routines.instr(last))
                .is_some_and(is_jump);
            self.routines.all[spot.routine as usize].calls += u64::from(!has_jumped);
        }
        let site = self.routines.site(spot);
        let handler = frame
            .closure
            .proto
            .linked()
            .map_or(0, |linked| linked.code[frame.pc].handler() as usize);
        let addresses = (address(form), handler);
        if site
            .links
            .first()
            .is_none_or(|link| link.addresses != addresses)
        {
            counter.relink(state, frame, form, site, addresses);
        }
        let link = &mut site.links[0];
        let follows = last.spot
            == Some(Spot {
                pc: spot.pc.wrapping_sub(1),
                ..spot
            });
        let is_fused = follows && last.fused_after > 0;
        link.count += 1;
        link.dispatches += u64::from(!is_fused);
        let earlier = if follows { last.history } else { u64::MAX } as u32;
        counter.position = Position {
            spot: Some(spot),
            history: u64::from(earlier) << FORM_BITS | u64::from(link.form),
            fused_before: if is_fused { last.fused_before + 1 } else { 0 },
            fused_after: if is_fused {
                last.fused_after
            } else {
                link.length
            } - 1,
        };
        if follows {
            let Position {
                history,
                fused_before,
                ..
            } = counter.position;
            add_one(
                &mut link.histories,
                history | u64::from(fused_before) << (3 * FORM_BITS),
            );
        }
        let probe = Probe::of(state, frame, instr);
        let never_allocates = matches!(
            instr,
            Instr::Move { .. }
                | Instr::GetUpvalue { .. }
                | Instr::GetIndex { .. }
                | Instr::InitSlot { .. }
                | Instr::Jump { .. }
                | Instr::JumpIf { .. }
                | Instr::JumpCompare { .. }
                | Instr::ForLoop { .. }
        );
        Some(Counted {
            spot,
            form,
            form_name: link.form,
            may_allocate: !never_allocates,
            probe,
        })
    }

    #[inline(always)]
    pub(super) fn count_after(&mut self, state: &State, counted: Counted, exit: Exit) {
        let Counted { spot, form, .. } = counted;
        if let (Some(slow), Some(counter)) = (state.host.diverted_to, &mut self.counter) {
            counter.position.fused_after = 0;
            let links = &mut self.routines.site(spot).links;
            // A recursive call from a native may have linked the instruction anew.
            let link = links.iter_mut().find(|link| link.form == counted.form_name);
            if let Some(link) = link.filter(|_| !form.is_unspecialised()) {
                add_one(&mut link.falls, counter.name_of(slow));
            }
        }
        if let Some(probe) = counted.probe {
            let field = self.routines.site(spot).field.get_or_insert_default();
            probe.classify(state, form, exit, field);
        }
        if counted.may_allocate || state.host.diverted_to.is_some() {
            self.memory
                .charge(&state.heap, &mut self.routines, Some(spot));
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
