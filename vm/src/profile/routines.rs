//! The functions that a profile has met, and reading a call stack in terms of them.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap};
use perilune_bytecode::Instr;

use super::Spot;
use super::recording::{Line, Origin, Routine, Site};
use crate::exec::FrameRef;
use crate::object::{Callee, Gc, NativeBody, Proto, Thread};
use crate::state::State;

pub const COLLECTOR: u32 = 0;
pub const OTHERS: u32 = 1;
/// A script that keeps loading new code must not fill the host's memory.
const MAX_SITES: usize = 1 << 20;
/// Of a deeper stack, only these outermost and innermost frames are read.
const OUTER_FRAMES: usize = 32;
const INNER_FRAMES: usize = 96;

pub struct Routines {
    profile: u32,
    pub all: Vec<Routine>,
    sites: usize,
    /// By a hash of their code, so that a chunk that is loaded again is the same function.
    scripts: HashMap<u64, u32>,
    hasher: DefaultHashBuilder,
    natives: HashMap<Vec<u8>, u32>,
    /// Good until the next sweep.
    pub natives_by_address: HashMap<usize, u32>,
}

impl Routines {
    pub fn new(profile: u32) -> Routines {
        let mut routines = Routines {
            profile,
            all: Vec::new(),
            sites: 0,
            scripts: HashMap::new(),
            hasher: DefaultHashBuilder::default(),
            natives: HashMap::new(),
            natives_by_address: HashMap::new(),
        };
        routines.add(Origin::Collector, [0]);
        routines.add(Origin::Others, [0]);
        routines
    }

    /// `numbers` has the line of each site.
    fn add(&mut self, origin: Origin, numbers: impl IntoIterator<Item = u32>) -> u32 {
        let (mut lines, mut known) = (Vec::new(), HashMap::new());
        let sites = numbers.into_iter().map(|number| {
            let line = *known.entry(number).or_insert_with(|| {
                lines.push(Line {
                    number,
                    ..Line::default()
                });
                lines.len() as u32 - 1
            });
            Site {
                line,
                ..Site::default()
            }
        });
        let sites: Vec<_> = sites.collect();
        self.sites += sites.len();
        self.all.push(Routine {
            origin,
            owner: None,
            calls: 0,
            jumps_to_start: 0,
            sites,
            lines,
        });
        self.all.len() as u32 - 1
    }

    #[inline(always)]
    pub fn spot(&mut self, proto: Gc<Proto>, pc: usize) -> Spot {
        let routine = match proto.profiled.get() {
            (profile, routine) if profile == self.profile => routine,
            _ => self.meet(proto),
        };
        Spot {
            routine,
            pc: if routine == OTHERS { 0 } else { pc as u32 },
        }
    }

    #[inline(always)]
    pub fn site(&mut self, spot: Spot) -> &mut Site {
        &mut self.all[spot.routine as usize].sites[spot.pc as usize]
    }

    pub fn instr(&self, spot: Spot) -> Option<Instr> {
        match &self.all[spot.routine as usize].origin {
            Origin::Script(module, index) => {
                Some(module.functions[*index as usize].code[spot.pc as usize])
            }
            _ => None,
        }
    }

    #[cold]
    fn meet(&mut self, proto: Gc<Proto>) -> u32 {
        let function = proto.function();
        let key = self.hasher.hash_one((
            (&proto.module.source, proto.module.stamp, proto.mod_name()),
            proto.index,
            &function.debug.lines,
            function.code.len(),
        ));
        let is_same = |routine: &u32| match &self.all[*routine as usize].origin {
            Origin::Script(module, index) => {
                module.source == proto.module.source
                    && module.functions[*index as usize] == *function
            }
            _ => false,
        };
        let routine = match self.scripts.get(&key).copied().filter(is_same) {
            Some(routine) => routine,
            None if self.sites + function.code.len() > MAX_SITES => OTHERS,
            None => {
                let lines = (0..function.code.len()).map(|pc| function.line_at(pc).unwrap_or(0));
                let routine = self.add(Origin::Script(proto.module.clone(), proto.index), lines);
                self.all[routine as usize].owner = proto.mod_name().cloned();
                self.scripts.insert(key, routine);
                routine
            }
        };
        proto.profiled.set((self.profile, routine));
        routine
    }

    fn native(&mut self, address: usize, name: impl FnOnce() -> Vec<u8>) -> Spot {
        let routine = self
            .natives_by_address
            .get(&address)
            .copied()
            .unwrap_or_else(|| {
                let name = name();
                let routine = match self.natives.get(&name) {
                    Some(&routine) => routine,
                    None if self.sites >= MAX_SITES => OTHERS,
                    None => {
                        let routine = self.add(Origin::Native(name.clone()), [0]);
                        self.natives.insert(name, routine);
                        routine
                    }
                };
                self.natives_by_address.insert(address, routine);
                routine
            });
        Spot { routine, pc: 0 }
    }

    fn spot_of_frame(&mut self, state: &State, thread: Gc<Thread>, index: usize) -> Option<Spot> {
        let frame = &thread.stack.frames()[index];
        let callee = frame.callee();
        let name_of_closure = || {
            let scanned = state.heap.owed.get();
            let name = state.global_name(callee.value());
            state.heap.owed.set(scanned);
            let name = name.or_else(|| Some(FrameRef::at(thread, index).name()?.1));
            name.unwrap_or_else(|| b"(host function)".to_vec())
        };
        Some(match callee {
            Callee::None => return None,
            Callee::Script(closure) => self.spot(closure.proto, frame.position()?.1),
            Callee::Native(native) => self.native(frame.callee.get(), || native.name.into()),
            Callee::NativeClosure(closure) => {
                self.native(closure.address(), || match closure.body {
                    NativeBody::Static(native) => native.name.into(),
                    NativeBody::Boxed(_) => name_of_closure(),
                })
            }
        })
    }

    /// Appends the frames of the running thread and of those that resumed it, the outermost first.
    pub fn read_stack(&mut self, state: &State, stack: &mut Vec<Spot>) {
        let threads = state.thread.and_resumers();
        let depth: usize = threads
            .clone()
            .map(|thread| thread.stack.frames().len())
            .sum();
        let left_out = INNER_FRAMES..depth.saturating_sub(OUTER_FRAMES);
        let (start, mut level) = (stack.len(), 0);
        for thread in threads {
            let end = level + thread.stack.frames().len();
            while level < end {
                if left_out.contains(&level) {
                    stack.extend((level == left_out.start).then_some(Spot {
                        routine: OTHERS,
                        pc: 0,
                    }));
                    level = end.min(left_out.end);
                } else {
                    level += 1;
                    stack.extend(self.spot_of_frame(state, thread, end - level));
                }
            }
        }
        stack[start..].reverse();
    }
}

/// Whether [`Routines::read_stack`] would find nothing.
pub fn has_empty_stack(state: &State) -> bool {
    state.thread.and_resumers().all(|thread| {
        let mut frames = thread.stack.frames().iter().rev();
        frames.all(|frame| matches!(frame.callee(), Callee::None))
    })
}
