//! Calls of script functions and metamethods: inlined if they can return without a handler, and otherwise a new
//! frame and a jump.

use perilune_bytecode::{CompareOp, Count, Instr, Reg};

use super::compare::Consumer;
use super::guards::Test;
use super::memory::at;
use super::path::{Arg, Frame};
use super::returns::Wants;
use super::values::{Spot, Val};
use super::walk::{MAX_RUN, Scope};
use super::{Builder, Built, Stop};
use crate::ir::{Alias, Cond, Value, Width};
use crate::layout::{VALUE_BYTES, closure, frame};
use crate::{Callee, Cases, Function, Guess, Kind, Metamethod, Reason};

const MAX_DEPTH: usize = 8;
/// A function of at most so many instructions is inlined into itself, once.
const MAX_RECURRING: usize = 48;

const MAX_PARTIAL_SIZE: usize = 160;
/// Nothing more is inlined into a region that has this many instructions.
const MAX_INLINING_SIZE: usize = 4000;
/// A function of more instructions gains little, and is inlined only into a small region, and only if it does not loop.
const MAX_TINY: usize = 24;
const SMALL_SIZE: usize = 700;

/// Where the results of a call go.
#[derive(Clone, Copy)]
pub enum Sink {
    /// To the registers from this index.
    Run(u32, Count),
    /// The first goes to this register, or nowhere: the callee is a metamethod.
    Register(Option<Reg>),
    /// The truth of the first finishes a comparison.
    Truth(Consumer),
    /// To the caller of the running function, which is inlined.
    Inlined,
    /// To the caller of the region's frame. `None` until what that wants has been guarded.
    Caller(Option<Wants>),
}

/// A call of a script function whose prototype has been guarded.
#[derive(Clone, Copy)]
struct Call<'c> {
    function: u32,
    closure: Value,
    /// The index of the function on the stack, unless it is a tail call.
    func: u32,
    args: &'c [Val],
    sink: Sink,
}

impl Sink {
    fn is_tail(self) -> bool {
        matches!(self, Sink::Inlined | Sink::Caller(_))
    }

    fn wanted(self) -> u16 {
        match self {
            Sink::Run(_, Count::Fixed(count)) => count,
            Sink::Run(_, Count::Open) => frame::WANTS_ALL,
            Sink::Register(Some(Reg(register))) => frame::WANTS_REGISTER | register,
            Sink::Truth(_) => frame::WANTS_FINISH,
            Sink::Register(None) | Sink::Inlined | Sink::Caller(_) => 0,
        }
    }
}

/// How far extra arguments push the base up.
fn shift(function: &Function, args: usize) -> u32 {
    let stored = function.stored();
    if stored.is_vararg && args > stored.params.into() {
        args as u32 + 1
    } else {
        0
    }
}

impl Builder<'_, '_> {
    pub fn call(&mut self, func: Reg, args: Count, results: Count) -> Built {
        self.call_register(func, args, Sink::Run(self.index(func), results))
    }

    pub fn tail_call(&mut self, func: Reg, args: Count, close: bool) -> Built {
        if self.run(Reg(func.0 + 1), args).count() >= MAX_RUN as usize {
            return Err(Stop::HandOver);
        } else if close {
            self.close(Reg(0))?;
        }
        if self.is_in_own_frame() {
            // The interpreter refuses a tail call with a variable to be closed, but only edited code has one.
            if !close && !self.open_registers().is_empty() {
                return Err(Stop::HandOver);
            }
            self.return_site = Some(self.site().seen);
        }
        self.call_register(func, args, self.own_sink())
    }

    pub fn own_sink(&self) -> Sink {
        if self.path.frames.len() == 1 {
            Sink::Caller(None)
        } else {
            Sink::Inlined
        }
    }

    fn call_register(&mut self, func: Reg, count: Count, sink: Sink) -> Built {
        let registers = self.run(Reg(func.0 + 1), count);
        let call = |this: &mut Self, callee, function: Val, object: Option<Val>| match callee {
            Callee::Script(..) => {
                let args = registers.clone().map(|it| this.register(it).value);
                let args: Vec<_> = object.into_iter().chain(args).collect();
                this.call_script(callee, function, this.index(func), &args, sink)
            }
            _ => this.call_library(callee, function, registers.clone().collect(), sink),
        };
        let function = self.register(func).value;
        match &self.site().guess {
            Guess::Callees(callees) => {
                let known = self.known_callee(function).map(|callee| [callee]);
                self.for_each_callee(
                    known.as_ref().map_or(callees, |it| &it[..]),
                    |this, callee| {
                        let function = this.register(func).value;
                        call(this, callee, function, None)
                    },
                )
            }
            &Guess::Metamethod(method) if registers.clone().count() + 2 < MAX_RUN as usize => self
                .or_by_handler(|this| {
                    let handler = this.metamethod(method, function)?;
                    call(this, method.callee, handler, Some(function))
                }),
            _ => Err(Stop::HandOver),
        }
    }

    fn known_callee(&self, function: Val) -> Option<Callee> {
        let Val::Typed(Kind::Closure, closure) = function else {
            return None;
        };
        Some(Callee::Script(self.known_closure(closure)?.function, None))
    }

    /// Has `way` do the instruction, with its handler for other cases once there have been any.
    pub fn or_by_handler(&mut self, way: impl FnOnce(&mut Self) -> Built) -> Built {
        let seen = self.site().seen;
        self.attempt(seen.cases.has(Cases::HARD) || seen.distrust > 1, false, way)?;
        Err(Stop::HandOver)
    }

    /// Tries `way`, which guards the function, for each callee.
    pub fn for_each_callee(
        &mut self,
        callees: &[Callee],
        mut way: impl FnMut(&mut Self, Callee) -> Built,
    ) -> Built {
        let (&last, others) = callees.split_last().ok_or(Stop::HandOver)?;
        for &callee in others {
            self.attempt(true, false, |this| way(this, callee))?;
        }
        self.or_by_handler(|this| way(this, last))
    }

    pub fn call_script(
        &mut self,
        callee: Callee,
        value: Val,
        func: u32,
        args: &[Val],
        sink: Sink,
    ) -> Built {
        let Callee::Script(function, only) = callee else {
            return Err(Stop::HandOver);
        };
        let (mut closure, given) = (
            self.payload(value, Kind::Closure)?,
            &self.request.functions[function as usize],
        );
        match (self.known_closure(closure), only) {
            (Some(known), _) if known.function == function => {}
            (_, Some(only)) => {
                let address = self.request.closures[only as usize].address;
                self.require(closure, Cond::Eq, address as i64, Reason::Callee)?;
                closure = self.address(address);
                self.replace(value, Val::Typed(Kind::Closure, closure));
            }
            _ => {
                let entry = at(closure, closure::ENTRY, Width::I64, Alias::FIXED);
                let proof = self.expect(entry, given.cells as i64, Reason::Callee)?;
                closure = self.checked(closure, proof);
            }
        }
        if let Some(flag) = given.open_flag {
            let flag = self.address(flag);
            self.expect(at(flag, 0, Width::U8, Alias::FIXED), 1, Reason::Callee)?;
        }
        let call = Call {
            function,
            closure,
            func,
            args,
            sink,
        };
        if self.may_inline(call) && self.inline(call)? {
            return Ok(());
        }
        self.call_really(call)
    }

    fn may_inline(&self, call: Call) -> bool {
        let function = &self.request.functions[call.function as usize];
        let takes_own_frame = matches!(call.sink, Sink::Caller(_));
        let is_unusual_return = self
            .return_site
            .is_some_and(|seen| seen.cases.has(Cases::WANTS_OTHER));
        let may_recur = function.sites.len() <= MAX_RECURRING && !call.sink.is_tail();
        let has_open = self.open_registers().reaches(if call.sink.is_tail() {
            0
        } else {
            call.func as usize
        });
        function
            .sites
            .first()
            .is_some_and(|site| site.seen.runs > 0)
            && !self.batch.refused.contains(&call.function)
            && self.scopes.len() < MAX_DEPTH
            && self.has_room_for(function)
            && self
                .path
                .frames
                .iter()
                .filter(|frame| frame.function == call.function)
                .count()
                <= usize::from(may_recur)
            && !has_open
            && !(takes_own_frame && (is_unusual_return || !self.can_take_own_frame(call)))
    }

    fn has_room_for(&self, function: &Function) -> bool {
        let (size, length) = (self.graph.insts.len(), function.sites.len());
        let loops = || {
            function
                .sites
                .iter()
                .any(|site| site.steps > 0 && site.seen.runs > 0)
        };
        match length <= MAX_TINY {
            true => size < MAX_INLINING_SIZE,
            false => size < SMALL_SIZE && !loops(),
        }
    }

    fn can_take_own_frame(&self, call: Call) -> bool {
        let function = &self.request.functions[call.function as usize];
        !self.request.functions[0].stored().is_vararg && shift(function, call.args.len()) == 0
    }

    /// Puts the arguments in place, and pushes the callee's frame. A tail call's takes the running one's place.
    fn enter(&mut self, call: Call) -> Frame {
        let (function, caller) = (
            &self.request.functions[call.function as usize],
            self.frame(),
        );
        let is_tail = call.sink.is_tail();
        let start = if is_tail {
            caller.base - caller.extra
        } else {
            call.func + 1
        };
        let (extra, nil) = (shift(function, call.args.len()), self.nil());
        if let Some(func) = start.checked_sub(1) {
            self.set_slot(func, Val::Typed(Kind::Closure, call.closure));
        }
        for (index, &arg) in (start..).zip(call.args) {
            self.set_slot(index, arg);
        }
        if extra > 0 {
            self.set_slot(start + extra - 1, nil);
        }
        for parameter in 0..function.stored().params {
            let value = call
                .args
                .get(usize::from(parameter))
                .copied()
                .unwrap_or(nil);
            self.set_slot(start + extra + u32::from(parameter), value);
        }
        self.path.top = None;
        let frame = Frame {
            function: call.function,
            pc: 0,
            closure: Some(call.closure),
            base: start + extra,
            extra,
            wanted: if is_tail {
                caller.wanted
            } else {
                call.sink.wanted()
            },
            is_tail,
        };
        if is_tail {
            self.path.frames.pop();
        }
        self.path.frames.push(frame);
        frame
    }

    /// Says whether it could.
    fn inline(&mut self, call: Call) -> Built<bool> {
        let function = &self.request.functions[call.function as usize];
        let flow = self.batch.flow(call.function);
        if flow.is_too_deep() {
            return Ok(false);
        }
        let before = (
            self.path.clone(),
            self.graph.order.len(),
            self.graph.loops.len(),
        );
        let counts = (
            self.room,
            self.work,
            self.failures.len(),
            self.wanted.len(),
            std::mem::take(&mut self.left),
        );
        let size = self.graph.insts.len();
        self.start_block();
        let frame = self.enter(call);

        self.room.0 = self
            .room
            .0
            .max(frame.base + u32::from(function.stored().registers) + 1);
        self.room.1 = self.room.1.max(self.path.frames.len() as u32 - 1);
        self.owe_steps(function.steps);
        self.scopes.push(Scope::new(flow));
        let entered = self.go_to(0);
        let built = self
            .settle(entered)
            .and_then(|()| self.walk(0, u32::MAX, 0));
        let returned = self
            .scopes
            .pop()
            .map(|scope| scope.returned)
            .unwrap_or_default();
        let (left, stayed) = (
            self.left,
            returned.iter().map(|path| path.share).sum::<f32>(),
        );
        let is_small = self.graph.insts.len() - size <= MAX_PARTIAL_SIZE;
        // Each way out writes all frames, so it has to be the exception unless the function is small.
        let pays = left <= stayed * if is_small { 3.0 } else { 0.25 };
        self.left += counts.4;
        if built.is_err() || !pays {
            self.wanted.truncate(counts.3);
            self.left = counts.4;
            // Its blocks dominate nothing any more, so nothing is known from them.
            self.graph.order.truncate(before.1);
            self.graph.loops.truncate(before.2);
            self.failures.truncate(counts.2);
            (self.room, self.work, self.path) = (counts.0, counts.1, before.0);
            self.batch.refused.insert(call.function);
            return Ok(false);
        }
        self.batch.inlined.insert(call.function);
        if frame.is_tail {
            self.scope().returned.extend(returned);
            return Ok(true);
        }
        for path in returned {
            self.switch_to(path);
            let results = (call.func..self.path.top.unwrap_or(0))
                .filter_map(|it| self.path.register(it).value);
            let results: Vec<_> = results.collect();
            let built = self.deliver(call.sink, &results);
            self.settle(built)?;
        }
        Ok(true)
    }

    fn call_really(&mut self, call: Call) -> Built {
        let function = &self.request.functions[call.function as usize];
        if matches!(call.sink, Sink::Caller(_)) && !self.can_take_own_frame(call) {
            return Err(Stop::HandOver);
        }
        let (is_tail, caller) = (call.sink.is_tail(), self.frame());
        let start = if is_tail {
            caller.base - caller.extra
        } else {
            call.func + 1
        };
        let end = start + shift(function, call.args.len()) + u32::from(function.stored().registers);
        self.path.attempt = None;
        self.make_all();
        self.require_room(
            end.max(start + call.args.len() as u32),
            self.path.frames.len() as u32 - u32::from(is_tail),
        );
        self.owe_steps(function.steps);
        self.pay_in_advance();

        let callee = self.enter(call);
        let params = u32::from(function.stored().params);
        self.path
            .registers
            .truncate((callee.base + params) as usize);
        self.work += 1;
        self.leave(None);
        Ok(())
    }

    /// Guards that a table has such a metatable, and gives what that has for the event.
    fn metamethod(&mut self, method: Metamethod, object: Val) -> Built<Val> {
        let class = match self.resolved(object) {
            Val::Sunk(id) => self.int(self.sunk(id).class),
            _ => {
                let class = Self::class_of(self.payload(object, Kind::Table)?);
                if let Some((only, _)) = method.only {
                    self.expect(class, only, Reason::Shape)?;
                }
                self.load(class)
            }
        };
        let metatable = match method.only {
            Some((only, address)) if self.graph.constant(class) == Some(only.into()) => {
                self.address(address)
            }
            _ => self.metatable_of(class)?,
        };
        let proof = self.expect(Self::layout_of(metatable), method.layout, Reason::Shape)?;
        let offset = i32::from(method.slot) * VALUE_BYTES;
        // Only a helper stores under the name of an event, and that forgets the layouts.
        let spot = Spot::new(self.slots_of(metatable, proof), offset, Alias::LAYOUTS);
        let kind = if let Callee::Script(..) = method.callee {
            Kind::Closure
        } else {
            Kind::Native
        };
        Ok(self.load_value(spot, kind.into()))
    }

    pub fn call_metamethod(
        &mut self,
        method: Metamethod,
        owner: Val,
        args: &[Val],
        sink: Sink,
    ) -> Built {
        let handler = self.metamethod(method, owner)?;
        let mut live = self.function().stored().live[self.frame().pc as usize];
        if let Instr::GetMethod { dst, .. } = self.instr() {
            live = live.max(dst.0 + 2);
        }

        self.call_script(method.callee, handler, self.index(Reg(live)), args, sink)
    }

    /// The operand whose metamethod counts: a table, or else the one after a number.
    fn owner_of(&mut self, [lhs, rhs]: [Arg; 2]) -> Built<Val> {
        let Val::Typed(kind @ (Kind::Int | Kind::Float), _) = lhs.value else {
            return Ok(lhs.value);
        };
        let class = self.in_state(
            self.runtime.state.type_classes[kind as usize],
            Width::U32,
            Alias::FIXED,
        );
        self.expect(class, 0, Reason::Shape).map(|_| rhs.value)
    }

    pub fn call_operator(&mut self, method: Metamethod, operands: [Arg; 2], dst: Reg) -> Built {
        self.or_by_handler(|this| {
            let owner = this.owner_of(operands)?;
            this.call_metamethod(
                method,
                owner,
                &operands.map(|it| it.value),
                Sink::Register(Some(dst)),
            )
        })
    }

    pub fn call_comparison(
        &mut self,
        method: Metamethod,
        op: CompareOp,
        operands: [Arg; 2],
        consumer: Consumer,
    ) -> Built {
        self.or_by_handler(|this| {
            let (owner, values) = (this.owner_of(operands)?, operands.map(|it| it.value));
            match values {
                _ if op != CompareOp::Eq => {}
                [Val::Sunk(_), other] | [other, Val::Sunk(_)] if values[0] != values[1] => {
                    let is_table = this.has_kind(other, Kind::Table);
                    this.guard(is_table, Reason::Type)?;
                }
                _ => {
                    let (a, b) = (
                        this.payload(values[0], Kind::Table)?,
                        this.payload(values[1], Kind::Table)?,
                    );
                    this.when(Test(Cond::Eq, a, b), |this| {
                        this.conclude_with(consumer, true)
                    })?;
                }
            }
            this.call_metamethod(method, owner, &values, Sink::Truth(consumer))
        })
    }

    /// Calls the `__index` or `__newindex` of the first argument, which lacks the name.
    pub fn call_index(&mut self, method: Metamethod, args: &[Val], dst: Option<Reg>) -> Built {
        self.or_by_handler(|this| {
            let (table, layout) = (
                this.payload(args[0], Kind::Table)?,
                method.lacking.ok_or(Stop::HandOver)?,
            );
            this.expect(Self::layout_of(table), layout, Reason::Shape)?;
            this.expect(Self::hash_of(table), 0, Reason::Shape)?;
            this.call_metamethod(method, args[0], args, Sink::Register(dst))
        })
    }
}
