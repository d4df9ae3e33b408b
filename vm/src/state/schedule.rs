//! The scheduler's scripts, and what they wait for. `api/scheduler.rs` runs them.
//!
//! Running a script early does no harm, since every wait checks its own condition when it goes on.

use super::State;
use crate::error::Error;
use crate::object::{Allocator, Gc, HeapVec, OutOfMemory, Packed, Thread, try_push};

/// Whom a script runs for. One that is started gets the patron of the code that starts it.
#[derive(Clone, Copy)]
pub struct Patron {
    pub owner: Packed,
    /// The steps that it may take from one wait to the next.
    pub steps: u64,
}

impl Patron {
    pub const NONE: Patron = Patron {
        owner: Packed::NIL,
        steps: u64::MAX,
    };
}

pub struct Script {
    /// Its own thread, and the one that goes on, which may be a coroutine. None once it has ended.
    pub threads: Option<(Gc<Thread>, Gc<Thread>)>,
    pub patron: Patron,
    pub steps_left: u64,
    /// Counts up with every run of any script. It orders wakings, and tells an alarm that is stale.
    pub turn: u64,
    pub is_running: bool,
    pub is_cancelled: bool,
    is_queued: bool,
    next: u32,
}

/// Scripts in order, linked through [`Script::next`]. A script is in one queue at most.
#[derive(Clone, Copy, Default)]
struct Queue {
    first: u32,
    last: u32,
    len: usize,
}

#[derive(Clone, Copy)]
pub enum Line {
    /// To run in the round that is under way.
    Ready,
    NextRound,
    /// Stopped by the frame's budget.
    Paused,
    Unused,
}

impl Line {
    pub const ALL: [Line; 4] = [Line::Ready, Line::NextRound, Line::Paused, Line::Unused];
}

/// What an alarm goes by.
#[derive(Clone, Copy)]
pub enum Measure {
    Seconds,
    Frames,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Alarm {
    pub due: f64,
    pub turn: u64,
    pub script: u32,
}

/// A sum of frame times that should reach a deadline may fall this far short of it.
const TOLERANCE: f64 = 1e-6;

pub struct Schedule {
    /// By [`Measure`], how much has passed.
    pub passed: [f64; 2],
    /// By [`Measure`], a binary heap with the earliest first.
    pub alarms: [HeapVec<Alarm>; 2],
    pub scripts: HeapVec<Script>,
    pub script_count: usize,
    queues: [Queue; 4],
    pub turns: u64,
    /// Nil, or a table that has an audience for each event that is awaited.
    pub audiences: Packed,
    /// An array for each signal, of its event and values, from `first_signal` on.
    pub signals: HeapVec<Packed>,
    pub first_signal: usize,
    /// Where the signals of the round that is under way end.
    pub last_signal: usize,
}

impl Schedule {
    pub fn new(allocator: &Allocator) -> Schedule {
        Schedule {
            passed: [0.0; 2],
            alarms: [(); 2].map(|()| HeapVec::new_in(allocator.clone())),
            scripts: HeapVec::new_in(allocator.clone()),
            script_count: 0,
            queues: Default::default(),
            turns: 0,
            audiences: Packed::NIL,
            signals: HeapVec::new_in(allocator.clone()),
            first_signal: 0,
            last_signal: 0,
        }
    }

    pub fn trace(&self, mut shade: impl FnMut(Packed)) {
        for script in &self.scripts {
            if let Some((own, innermost)) = script.threads {
                [own.into(), innermost.into(), script.patron.owner]
                    .into_iter()
                    .for_each(&mut shade);
            }
        }
        shade(self.audiences);
        self.signals[self.first_signal..]
            .iter()
            .copied()
            .for_each(shade);
    }

    /// Makes sure that [`Schedule::add`] has room.
    pub fn reserve_script(&mut self) -> Result<(), OutOfMemory> {
        if self.len(Line::Unused) == 0 {
            self.append(None, Patron::NONE, 0, 0)?;
            self.enqueue(Line::Unused, self.scripts.len() as u32 - 1);
        }
        Ok(())
    }

    /// Adds a script after the last, in no line.
    pub fn append(
        &mut self,
        threads: Option<(Gc<Thread>, Gc<Thread>)>,
        patron: Patron,
        turn: u64,
        steps_left: u64,
    ) -> Result<(), OutOfMemory> {
        let count = u32::try_from(self.scripts.len() + 1)?;
        let script = Script {
            threads,
            patron,
            steps_left,
            turn,
            is_running: false,
            is_cancelled: false,
            is_queued: false,
            next: 0,
        };
        try_push(&mut self.scripts, script)?;
        threads.iter().for_each(|(own, _)| own.script.set(count));
        self.script_count += usize::from(threads.is_some());
        Ok(())
    }

    pub fn line(&self, line: Line) -> impl Iterator<Item = u32> {
        let queue = self.queues[line as usize];
        std::iter::successors(Some(queue.first), |&at| {
            self.scripts.get(at as usize).map(|it| it.next)
        })
        .take(queue.len)
    }

    pub fn add(&mut self, thread: Gc<Thread>, patron: Patron) -> u32 {
        let index = self.unlink(Line::Unused).expect("room was reserved");
        let script = &mut self.scripts[index as usize];
        (script.threads, script.patron) = (Some((thread, thread)), patron);
        (script.steps_left, script.is_cancelled) = (patron.steps, false);
        thread.script.set(index + 1);
        self.script_count += 1;
        index
    }

    /// Ends a script, and gives its own thread and the innermost.
    pub fn remove(&mut self, index: u32) -> Option<(Gc<Thread>, Gc<Thread>)> {
        let threads = self.scripts[index as usize].threads.take()?;
        self.start_turn(index);
        threads.0.script.set(0);
        self.script_count -= 1;
        // If it is in a queue, it becomes unused on leaving that.
        self.enqueue(Line::Unused, index);
        Some(threads)
    }

    #[inline]
    pub fn start_turn(&mut self, index: u32) -> &mut Script {
        self.turns += 1;
        let script = &mut self.scripts[index as usize];
        script.turn = self.turns;
        script
    }

    pub fn len(&self, line: Line) -> usize {
        self.queues[line as usize].len
    }

    /// Does nothing if the script is in a queue.
    #[inline]
    pub fn enqueue(&mut self, line: Line, index: u32) {
        if std::mem::replace(&mut self.scripts[index as usize].is_queued, true) {
            return;
        }
        let queue = &mut self.queues[line as usize];
        match queue.len {
            0 => queue.first = index,
            _ => self.scripts[queue.last as usize].next = index,
        }
        (queue.last, queue.len) = (index, queue.len + 1);
    }

    #[inline]
    fn unlink(&mut self, line: Line) -> Option<u32> {
        let queue = &mut self.queues[line as usize];
        queue.len = queue.len.checked_sub(1)?;
        let script = &mut self.scripts[queue.first as usize];
        script.is_queued = false;
        Some(std::mem::replace(&mut queue.first, script.next))
    }

    /// The first script of a line that has not ended.
    #[inline]
    pub fn dequeue(&mut self, line: Line) -> Option<u32> {
        loop {
            let index = self.unlink(line)?;
            if self.scripts[index as usize].threads.is_some() {
                return Some(index);
            }
            self.enqueue(Line::Unused, index);
        }
    }

    pub fn has_reached(&self, measure: Measure, due: f64) -> bool {
        self.passed[measure as usize] + TOLERANCE >= due
    }

    /// Has the running script run again in the first round that starts at `due` or later.
    #[inline]
    pub fn set_alarm(
        &mut self,
        script: u32,
        measure: Measure,
        due: f64,
    ) -> Result<(), OutOfMemory> {
        let is_next_frame =
            matches!(measure, Measure::Frames) && self.has_reached(measure, due - 1.0);
        if is_next_frame {
            self.enqueue(Line::NextRound, script);
            return Ok(());
        }
        let (scripts, heap) = (&self.scripts, &mut self.alarms[measure as usize]);
        if heap.len() > 2 * scripts.len() + 16 {
            heap.retain(|alarm| scripts[alarm.script as usize].turn == alarm.turn);
            heap.sort_unstable_by(|a, b| a.due.total_cmp(&b.due).then(a.turn.cmp(&b.turn)));
        }
        let turn = scripts[script as usize].turn;
        try_push(heap, Alarm { due, turn, script })?;
        let mut at = heap.len() - 1;
        while at > 0 && heap[at] < heap[(at - 1) / 2] {
            heap.swap(at, (at - 1) / 2);
            at = (at - 1) / 2;
        }
        Ok(())
    }

    fn pop_alarm(&mut self, measure: Measure) -> Option<Alarm> {
        let first = self.alarms[measure as usize].first()?;
        if !self.has_reached(measure, first.due) {
            return None;
        }
        let heap = &mut self.alarms[measure as usize];
        let (first, mut at) = (heap.swap_remove(0), 0);
        while let left = 2 * at + 1
            && left < heap.len()
        {
            let child = left + usize::from(left + 1 < heap.len() && heap[left + 1] < heap[left]);
            if heap[at] < heap[child] {
                break;
            }
            heap.swap(at, child);
            at = child;
        }
        Some(first)
    }

    /// Readies all scripts whose time has come, and the signals so far. The last round has ended.
    pub fn start_round(&mut self) {
        self.queues
            .swap(Line::Ready as usize, Line::NextRound as usize);
        for measure in [Measure::Frames, Measure::Seconds] {
            while let Some(alarm) = self.pop_alarm(measure) {
                if self.scripts[alarm.script as usize].turn == alarm.turn {
                    self.enqueue(Line::Ready, alarm.script);
                }
            }
        }
        self.signals.drain(..std::mem::take(&mut self.first_signal));
        self.last_signal = self.signals.len();
    }
}

impl State {
    /// Grows one of the schedule's lists, after a collection if it takes one.
    #[inline(always)]
    pub fn retrying(
        &mut self,
        grow: impl Fn(&mut State) -> Result<(), OutOfMemory>,
    ) -> Result<(), Error> {
        if grow(self).is_err() {
            self.collect();
            grow(self)?;
        }
        Ok(())
    }
}
