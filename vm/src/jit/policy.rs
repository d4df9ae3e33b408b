//! When a function is watched, compiled and compiled again.

use perilune_bytecode::native_stack;
use perilune_native::{ABANDONED, Cases, Reason};

use super::watch::{FIRST_RUNS, LATER_RUNS};
use super::worker::Worker;
use crate::exec::Activation;
use crate::object::{Gc, Proto};
use crate::state::{NativeCode, SLICE, State};

/// Nothing gains heat in a VM's first slices, so that a short program pays nothing.
const WARM_UP_SLICES: u64 = 48;
/// After so many times, a function keeps what it has.
const MAX_COMPILATIONS: u32 = 100;

/// How many of a function's loops have an entry for the interpreter's sake.
const MAX_LOOP_ENTRIES: usize = 3;
/// An exit is looked into once it has been taken so often.
const HOT_EXIT: u32 = 12;
/// It is worth giving up a guess for if it comes once in fewer steps than this.
const FREQUENT: u64 = 2000;
/// Compiling is eager until it has made this much code, and further bytes for each slice. What runs
/// as machine code has saved time, and so earns more.
const EAGER_BYTES: u64 = 20 << 10;
const BYTES_PER_SLICE: u64 = 2;
const BYTES_PER_COMPILED_SLICE: u64 = 32;
/// It is eager only for a function that has one in so many of the interpreter's slices.
const EAGER_SHARE: u64 = 8;
/// Otherwise a function needs so many times the heat, and a unit an exit for so many of its bytes.
const THRIFT: u32 = 20;
const BYTES_PER_EXIT: usize = 3;
const MAX_REWATCHES: u8 = 4;
/// The native stack that compiling on the VM's own thread may take.
const COMPILER_STACK: usize = if cfg!(unoptimised) {
    1536 << 10
} else {
    384 << 10
};

/// The slices that the interpreter spends on a watched function before it is compiled. A long one
/// takes milliseconds and gains less, so it has to show that it will go on running.
fn heat_to_compile(length: usize) -> u64 {
    let length = length as u64;
    3 + length / 24 + length.saturating_mul(length) / 8192
}

/// The start of the innermost loop round an instruction.
fn loop_round(proto: Gc<Proto>, pc: usize) -> Option<u32> {
    let jumps = proto.function().code[pc..]
        .iter()
        .filter_map(|instr| instr.target());
    jumps
        .map(|target| target.0)
        .filter(|&target| target as usize <= pc)
        .max()
}

impl State {
    /// For the end of a slice in the interpreter, with a script on top.
    #[inline]
    pub fn note_heat(&mut self) {
        let (slice, jit) = (self.machine.budget.now() / SLICE, &mut self.host.jit);
        jit.loop_position = native_stack::position();
        if slice >= WARM_UP_SLICES
            && jit.mode != NativeCode::Off
            && std::mem::replace(&mut jit.last_slice, slice) != slice
            && slice * SLICE >= std::mem::take(&mut jit.cool_until)
        {
            self.add_heat();
        }
    }

    /// Whether so much has been compiled that anything more has to show that it will pay.
    fn is_thrifty(&self) -> bool {
        let jit = &self.host.jit;
        let earned = jit.interpreted_slices * BYTES_PER_SLICE
            + jit.compiled_slices * BYTES_PER_COMPILED_SLICE;
        jit.mode == NativeCode::Hot && jit.bytes_ever > EAGER_BYTES + earned
    }

    #[inline(never)]
    fn add_heat(&mut self) {
        self.install_finished();
        if self.thread.hooked.get()
            || self.is_counting()
            || self.host.journal.is_some()
            || self.host.jit.is_full()
        {
            return;
        }
        let Some((proto, pc)) = self.interpreted_place() else {
            return;
        };
        let needed = heat_to_compile(proto.function().code.len());
        let (is_thrifty, jit) = (self.is_thrifty(), &mut self.host.jit);
        jit.interpreted_slices += 1;
        let (now, is_for_tests) = (jit.interpreted_slices, jit.mode == NativeCode::All);
        let function = jit.function(proto);
        if function.heat == 0 {
            function.heated_since = now;
        }
        function.heat = function.heat.saturating_add(1);
        // A function that takes much of the time is likely to go on. Any other has each step taken
        // once the interpreter has spent about what that costs.
        let is_dominant = u64::from(function.heat - 1) * EAGER_SHARE >= now - function.heated_since;
        let thrift = if is_dominant && !is_thrifty || is_for_tests {
            1
        } else {
            THRIFT
        };
        let heat = u64::from(function.heat / thrift);
        if function.sites.is_empty() {
            if heat > needed / 3 && self.start_watching(proto) {
                self.host.jit.function(proto).heat = 0;
            }
        } else if heat >> (function.compilations / 2).min(16) >= needed {
            function.heat = 0;
            self.compile_for(proto, pc);
        }
    }

    /// The top frame's place, unless machine code starts there. Then it is its caller's, if that is
    /// interpreted, since every slice of a loop may happen to end in the function that it calls.
    fn interpreted_place(&self) -> Option<(Gc<Proto>, usize)> {
        let frames = self.thread.stack.frames().iter().rev();
        frames.zip([0, 1]).find_map(|(frame, ahead)| {
            let (closure, pc) = frame.position()?;
            let function = self.host.jit.functions.get(&closure.proto.address());
            let is_compiled =
                function.is_some_and(|it| it.regions.contains_key(&(pc as u32 + ahead)));
            (!is_compiled).then_some((closure.proto, pc))
        })
    }

    /// Compiles a function that the interpreter keeps running, if that can change anything.
    fn compile_for(&mut self, proto: Gc<Proto>, pc: usize) {
        let (jit, found) = (&mut self.host.jit, loop_round(proto, pc));
        let unit = jit
            .function(proto)
            .unit
            .and_then(|number| jit.units.get(&number));
        let changes = unit
            .filter(|it| !it.is_eager)
            .map(|it| it.grounds.functions[0].1);
        let function = jit.function(proto);
        // A function that is called often gets to its loops from its start.
        let is_called_often = function.sites[0].seen.runs >= FIRST_RUNS / 4 && changes.is_none();
        let new = found.filter(|start| {
            !is_called_often
                && !function.regions.contains_key(start)
                && !function.entries.contains(start)
        });
        if let Some(start) = new {
            function
                .entries
                .drain(..function.entries.len().saturating_sub(MAX_LOOP_ENTRIES - 1));
            function.entries.push(start);
        }
        if new.is_some() || changes != Some(function.changes) {
            self.compile(proto, false);
        }
    }

    /// Says whether it has begun to.
    fn compile(&mut self, proto: Gc<Proto>, is_eager: bool) -> bool {
        let (now, jit) = (self.machine.budget.now(), &mut self.host.jit);
        let is_busy = match jit.mode {
            NativeCode::All => native_stack::left().is_some_and(|left| left < COMPILER_STACK),
            _ => {
                jit.worker.as_ref().is_some_and(Worker::is_full)
                    || now < jit.function(proto).rests_until
            }
        };
        let (is_full, function) = (jit.is_full(), jit.function(proto));
        if is_busy
            || is_full
            || function.next_unit.is_some()
            || function.compilations >= MAX_COMPILATIONS
        {
            return false;
        }
        // So compiling takes an ever smaller share of a function's time.
        function.compilations += 1;
        function.rests_until = now.saturating_add(
            (function.sites.len() as u64 * 256) << (function.compilations / 3).min(20),
        );
        let is_called = is_eager || function.sites[0].seen.runs > 0;
        let mut entries: Vec<u32> = is_called
            .then_some(0)
            .into_iter()
            .chain(function.entries.iter().copied())
            .collect();
        entries.sort_unstable();
        entries.dedup();
        let (request, grounds) = self.make_request(proto, entries, is_eager);
        self.submit(request, grounds);
        true
    }

    /// For a function that has just been linked.
    #[inline]
    pub fn note_linked(&mut self, proto: Gc<Proto>) {
        if self.host.jit.mode == NativeCode::All
            && self.host.journal.is_none()
            && !self.is_counting()
            && self.start_watching(proto)
        {
            self.compile(proto, true);
        }
    }

    /// For tests, compiles a function at the third run of its start or of a loop.
    pub(super) fn compile_eagerly(&mut self, frame: Activation) {
        let (jit, proto) = (&mut self.host.jit, frame.closure.proto);
        let is_start = || frame.pc == 0 || loop_round(proto, frame.pc) == Some(frame.pc as u32);
        if jit.mode == NativeCode::All
            && jit
                .function(proto)
                .sites
                .get(frame.pc)
                .is_some_and(|it| it.seen.runs == 3)
            && is_start()
        {
            self.compile_for(proto, frame.pc);
        }
    }

    /// Deals with an exit that no limit and no collection explains. The top frame is at its instruction.
    pub(super) fn review_exit(&mut self, number: u32, exit: u32, reason: Reason) {
        let (frame, now, dispatch) = (
            Activation::current(self),
            self.budget.now(),
            self.host.dispatch,
        );
        let (is_thrifty, jit) = (self.is_thrifty(), &mut self.host.jit);
        let Some(installed) = jit.units.get_mut(&number) else {
            return;
        };
        if installed.is_eager {
            jit.drop_unit(number, dispatch);
            return self.note_operands(frame);
        }
        let (root, hits) = (
            installed.grounds.functions[0].0,
            &mut installed.hits[exit as usize],
        );
        *hits = (
            hits.0.saturating_add(1),
            if hits.0 == 0 { now } else { hits.1 },
        );
        let (count, since) = *hits;
        installed.all_hits += 1;
        let is_too_early =
            is_thrifty && installed.all_hits < installed.unit.code_bytes() / BYTES_PER_EXIT;
        // What follows is likely to meet something new as well.
        let concerns = |proto: Gc<Proto>| reason == Reason::Hoisted || proto == frame.closure.proto;
        if count == 1 && reason != Reason::Unreached && installed.rewatches < MAX_REWATCHES {
            installed.rewatches += 1;
            for &(proto, _) in installed
                .grounds
                .functions
                .iter()
                .filter(|it| concerns(it.0))
            {
                jit.functions
                    .get_mut(&proto.address())
                    .into_iter()
                    .for_each(|it| it.watch(LATER_RUNS, dispatch));
            }
        }
        if count <= HOT_EXIT || count.is_multiple_of(8) {
            self.note_operands(frame);
        }

        let jit = &mut self.host.jit;
        let (is_for_tests, function) = (jit.mode == NativeCode::All, jit.function(root));
        let threshold = if is_for_tests {
            2
        } else {
            HOT_EXIT << (function.compilations / 4).min(10)
        };
        let (is_waiting, is_spent) = (
            function.next_unit.is_some(),
            function.compilations >= MAX_COMPILATIONS,
        );
        let is_resting = now < function.rests_until && !is_for_tests && !is_spent;
        let Some(installed) = jit
            .units
            .get_mut(&number)
            .filter(|_| count >= threshold && !is_waiting && !is_resting && !is_too_early)
        else {
            return;
        };
        installed.hits[exit as usize].0 = 0;
        let has_changed = |&(proto, changes): &(Gc<Proto>, u32)| {
            concerns(proto)
                && jit
                    .functions
                    .get(&proto.address())
                    .is_some_and(|it| it.changes != changes)
        };
        let (has_changed, is_frequent) = (
            installed.grounds.functions.iter().any(has_changed),
            now - since.min(now) < FREQUENT * u64::from(count),
        );
        if is_spent {
            is_frequent.then(|| jit.drop_unit(number, dispatch));
        } else if has_changed || is_frequent && self.give_up_guess(frame, reason) {
            self.compile(root, false);
        }
    }

    /// Has an instruction compiled with fewer guesses from now on. Says whether any were left.
    fn give_up_guess(&mut self, frame: Activation, reason: Reason) -> bool {
        let function = self.host.jit.function(frame.closure.proto);
        let starts_loop = loop_round(frame.closure.proto, frame.pc) == Some(frame.pc as u32);
        let Some(seen) = function.sites.get_mut(frame.pc).map(|site| &mut site.seen) else {
            return false;
        };
        let before = *seen;
        match reason {
            Reason::Hoisted if seen.caution < 2 => seen.caution += 1,
            Reason::Type | Reason::Hoisted
                if starts_loop && seen.caution < 3 && seen.distrust > 0 =>
            {
                seen.caution = 3
            }
            Reason::Declined if seen.distrust > 0 && !seen.cases.has(Cases::HARD) => {
                seen.cases.add(Cases::HARD)
            }
            _ => seen.distrust = (seen.distrust + 1).min(ABANDONED),
        }
        function.changes = function.changes.wrapping_add(1);
        *seen != before
    }
}
