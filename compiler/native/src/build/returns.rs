//! Results and extra arguments.

use perilune_bytecode::{Count, Reg};

use super::calls::Sink;
use super::memory::at;
use super::values::{Spot, Val};
use super::walk::MAX_RUN;
use super::{Builder, Built, Stop};
use crate::ir::{Alias, Cond, End, IntOp, Pinned, Width};
use crate::layout::{CELL_BYTES, VALUE_BYTES, frame};
use crate::{Cases, Reason};

/// What a call instruction wants.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wants {
    /// One result or none. The function's own place is there for one anyway.
    Few,
    Exactly(u16),
    All,
}

impl Builder<'_, '_> {
    pub fn return_values(&mut self, first: Reg, count: Count, close: bool) -> Built {
        let values: Vec<_> = self
            .run(first, count)
            .map(|it| self.register(it).value)
            .collect();
        if values.len() >= MAX_RUN as usize {
            return Err(Stop::HandOver);
        } else if close {
            self.close(Reg(0))?;
        }
        if self.is_in_own_frame() {
            self.return_site = Some(self.site().seen);
        }
        self.deliver(self.own_sink(), &values)
    }

    /// Has `arm` finish the instruction with a sink whose wants are known.
    pub fn for_each_want(
        &mut self,
        sink: Sink,
        mut arm: impl FnMut(&mut Self, Sink) -> Built,
    ) -> Built {
        let (Sink::Caller(None), Some(seen)) = (sink, self.return_site) else {
            return arm(self, sink);
        };
        let wanted = self.in_frame(frame::WANTED, Width::U16);
        let wanted = self.load(wanted);
        let exact = seen
            .number
            .filter(|count| (2..MAX_RUN as i32).contains(count));
        let mut ways = Vec::new();
        if seen.cases.has(Cases::WANTS_FEW) || seen.runs == 0 {
            ways.push((self.test(wanted, Cond::Below, 2), Wants::Few));
        }
        if seen.cases.has(Cases::WANTS_ALL) {
            ways.push((self.test(wanted, Cond::Eq, frame::WANTS_ALL), Wants::All));
        }
        ways.extend(exact.map(|count| {
            (
                self.test(wanted, Cond::Eq, count),
                Wants::Exactly(count as u16),
            )
        }));
        for (test, wants) in ways {
            self.when(test, |this| arm(this, Sink::Caller(Some(wants))))?;
        }
        let is_expected = seen.cases.has(Cases::WANTS_OTHER) || seen.distrust > 0 || seen.runs == 0;
        Err(match self.is_in_own_frame() && is_expected {
            true => Stop::HandOver,
            false => self.exit(Reason::Callee),
        })
    }

    /// Whether the caller can tell how many results there are.
    pub fn wants_all(&self, sink: Sink) -> bool {
        match sink {
            Sink::Run(_, count) => !matches!(count, Count::Fixed(0 | 1)),
            Sink::Register(_) | Sink::Truth(_) => false,
            Sink::Inlined => self.frame().wanted > 1,
            Sink::Caller(wants) => wants != Some(Wants::Few),
        }
    }

    /// Ends a call, or the running function, with these results. There are too few to cost steps.
    pub fn deliver(&mut self, sink: Sink, values: &[Val]) -> Built {
        let nil = self.nil();
        let value = |index: usize| values.get(index).copied().unwrap_or(nil);
        let set_run = |this: &mut Self, first: u32, count: usize| {
            (0..count).for_each(|index| this.set_slot(first + index as u32, value(index)));

            this.path.top = Some(first + count as u32);
            this.path.has_changed = true;
        };
        match sink {
            Sink::Run(first, Count::Fixed(count)) => set_run(self, first, count.into()),
            Sink::Run(first, Count::Open) => set_run(self, first, values.len()),
            Sink::Register(register) => register.into_iter().for_each(|it| self.set(it, value(0))),
            Sink::Truth(consumer) => {
                let truth = self.truth(value(0));
                return self.conclude(consumer, truth);
            }
            Sink::Inlined => {
                let frame = self.frame();
                set_run(self, frame.base - frame.extra - 1, values.len());
                self.path.frames.pop();
                self.path.attempt = None;
                let path = self.path.clone();
                self.scope().returned.push(path);
                return Ok(());
            }
            Sink::Caller(None) => {
                return self.for_each_want(sink, |this, sink| this.deliver(sink, values));
            }
            Sink::Caller(Some(wants)) => return self.return_to_caller(wants, values),
        }
        self.next()
    }

    fn return_to_caller(&mut self, wants: Wants, values: &[Val]) -> Built {
        let count = match wants {
            Wants::Few => 1,
            Wants::Exactly(count) => count.into(),
            Wants::All => values.len(),
        };
        let nil = self.nil();
        let values: Vec<_> = (0..count)
            .map(|index| self.made(values.get(index).copied().unwrap_or(nil)))
            .collect();
        self.pay_in_advance();
        let mut start = self.int(-1);
        if self.request.functions[0].stored().is_vararg {
            let extra = self.in_frame(frame::EXTRA, Width::U32);
            let extra = self.load(extra);
            start = self.with_int(IntOp::Xor, extra, -1);
        }
        let (base, own) = (self.pinned(Pinned::Base), self.pinned(Pinned::Frame));
        let first = self.on_ints(IntOp::Index(VALUE_BYTES.ilog2() as u8), base, start);
        for (value, index) in values.into_iter().zip(0..) {
            self.store_value(
                Spot::new(first, index * VALUE_BYTES, Alias::FIXED),
                value,
                false,
            );
        }
        if wants == Wants::All {
            let top = self.with_int(IntOp::Add, start, count as i64);
            self.store_top(top);
        }
        let caller = self.with_int(IntOp::Sub, own, frame::BYTES);
        let [ip, base] = [frame::IP, frame::BASE]
            .map(|it| self.load(at(caller, it, Width::I64, Alias::VOLATILE)));
        let next = self.with_int(IntOp::Add, ip, CELL_BYTES);
        self.work += 1;
        self.end_block(End::Leave([next, base, caller, next], 0));
        Ok(())
    }

    pub fn vararg(&mut self, dst: Reg, wanted: Count) -> Built {
        if matches!(wanted, Count::Fixed(count) if u32::from(count) >= MAX_RUN) {
            return Err(Stop::HandOver);
        }
        let (frame, params) = (self.frame(), u32::from(self.function().stored().params));
        let copy = |this: &mut Self, count: u32| {
            let first = frame.base as i32 - 1 - count as i32;
            let kept = if let Count::Fixed(wanted) = wanted {
                count.min(wanted.into())
            } else {
                count
            };
            let seen =
                |this: &Self, index: u32| this.trusted(this.site().kinds(dst.0 + index as u16));
            let values = (0..kept).map(|index| match u32::try_from(first + index as i32) {
                Ok(slot) => this.slot(slot, seen(this, index)),
                Err(_) => {
                    let base = this.pinned(Pinned::Base);
                    let spot = Spot::new(base, (first + index as i32) * VALUE_BYTES, Alias::FIXED);
                    this.load_from_stack(spot, seen(this, index))
                }
            });
            let values: Vec<_> = values.collect();
            this.room.0 = this.room.0.max(this.index(dst) + kept + 1);
            this.deliver(Sink::Run(this.index(dst), wanted), &values)
        };
        if !self.is_in_own_frame() {
            return match frame.extra.saturating_sub(params + 1) {
                count @ ..MAX_RUN => copy(self, count),
                _ => Err(Stop::HandOver),
            };
        }
        let extra = self.in_frame(frame::EXTRA, Width::U32);
        let extra = self.load(extra);
        for count in self.seen_counts() {
            let test = self.test(
                extra,
                Cond::Eq,
                if count > 0 { params + 1 + count } else { 0 },
            );
            self.when(test, |this| copy(this, count))?;
        }
        Err(self.other_count())
    }
}
