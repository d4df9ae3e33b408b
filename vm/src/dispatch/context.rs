//! The machine state that handlers pass to each other, and all their unchecked accesses.
//!
//! Every handler has the same five arguments, which stay in machine registers, and ends by calling
//! the next. No local's address may escape and nothing may be left to drop, or that call would stop
//! being a jump.
//!
//! The accesses here rest on the **link rule**: `encode.rs` gives an operation only operands that mean
//! what its documentation says, taken from verified code. So a register offset is within the frame
//! (rule V2), an upvalue exists, and a jump or a step lands on an instruction.
#![allow(unsafe_code)]

mod frames;

use std::any::TypeId;
use std::hint::{black_box, cold_path};
use std::ptr::NonNull;
use std::slice;

use glam::Vec3A;

use super::{Op, ops};
use crate::error::Result;
use crate::heap::Heap;
use crate::object::{
    ClassId, Closure, Code, Exit, Form, Frame, Gc, Handler, NewFrame, Operands, Packed, Place,
    Proto, Stack, Str, Table, Upvalue,
};
use crate::state::{Next, State};

/// The operand fields that can name a register.
pub const A: u8 = 1;
pub const B: u8 = 2;
pub const C: u8 = 4;

macro_rules! handler_signature {
    ($abi:literal) => {

        /// # Safety
        /// The arguments describe the running script frame, at an instruction linked for `O`.
        #[inline(never)]
        pub unsafe extern $abi fn handler<O: Op, K: Then>(
            ip: *const Code,
            base: NonNull<Place>,
            state: NonNull<State>,
            frame: NonNull<Frame>,
            fuel: isize,
        ) -> Exit {
            O::run::<K>(&mut Cx { ip, base, state, frame, fuel, entry: Some((ip, base, frame)), fed: 0, previous: Produced::Nothing, is_careful: false })
        }
    };
}

#[cfg(target_arch = "x86_64")]
handler_signature!("sysv64-unwind");
#[cfg(not(target_arch = "x86_64"))]
handler_signature!("C-unwind");

/// A way of getting to the handler of `cx`'s instruction.
pub trait Mode: 'static {
    fn dispatch(cx: &mut Cx) -> Exit;

    /// The same, after an operation that has not jumped.
    #[inline(always)]
    fn fall_through(cx: &mut Cx) -> Exit {
        Self::dispatch(cx)
    }

    /// The instruction is being handed to `O`.
    #[inline(always)]
    fn diverting<O: Op>(_: &mut Cx) {}
}

/// What runs after an operation has fallen through to the next instruction.
pub trait Then: 'static {
    type Mode: Mode;

    fn then(cx: &mut Cx, produced: Produced) -> Exit;
}

pub struct Threaded;
pub struct Looped;

/// The mode that fused handlers go on in.
#[cfg(threaded)]
pub type Fastest = Threaded;
#[cfg(not(threaded))]
pub type Fastest = Looped;

impl Mode for Threaded {
    #[inline(always)]
    fn dispatch(cx: &mut Cx) -> Exit {
        // Assertions can turn a jump into a call, so such a build returns to the loop now and then.
        #[cfg(debug_assertions)]
        {
            let jumps = &mut cx.state_mut().host.jumps;
            *jumps = jumps.wrapping_add(1);
            if jumps.is_multiple_of(32) {
                return Looped::dispatch(cx);
            }
        }
        cx.call_handler(cx.code().handler())
    }
}

impl Mode for Looped {
    #[inline(always)]
    fn dispatch(cx: &mut Cx) -> Exit {
        cx.save();
        Exit::Continue
    }

    #[inline(always)]
    fn fall_through(cx: &mut Cx) -> Exit {
        cx.save();
        // Nearly always the compiler knows this.
        match cx.entry == Some((cx.ip.wrapping_sub(1), cx.base, cx.frame)) {
            true => Exit::Following,
            false => Exit::Continue,
        }
    }

    #[inline(always)]
    fn diverting<O: Op>(cx: &mut Cx) {
        if TypeId::of::<O>() != TypeId::of::<ops::EndSlice>() {
            cx.state_mut().host.diverted_to = Some(Form::of::<O>());
        }
    }
}

impl<M: Mode> Then for M {
    type Mode = M;

    #[inline(always)]
    fn then(cx: &mut Cx, _: Produced) -> Exit {
        M::fall_through(cx)
    }
}

/// Runs handlers from the top frame's instruction until the run loop is needed.
#[inline(always)]
pub fn enter(state: &mut State) -> Exit {
    loop {
        let mut cx = Cx::load(NonNull::from(&mut *state));
        let exit = cx.call_handler(cx.code().handler());
        if !exit.continues() {
            return exit;
        }
    }
}

/// [`enter`] for a frame that has just been pushed, which saves reading it back.
#[inline(always)]
pub fn enter_new(state: &mut State, new: NewFrame) -> Exit {
    let mut cx = Cx {
        ip: new.ip,
        base: new.base,
        frame: new.frame,
        fuel: state.budget.fuel - new.closure.proto.steps as isize,
        ..Cx::load(NonNull::from(&mut *state))
    };
    if cx.fuel < 0 {
        cx.save();
        return Exit::Leave;
    }
    match cx.call_handler(cx.code().handler()) {
        Exit::Continue | Exit::Following => enter(state),
        exit => exit,
    }
}

/// Runs the top frame's instruction, which is linked for `form`, and no other. The profiler does so.
#[inline(always)]
pub fn run_alone(state: &mut State, form: &Form) -> Exit {
    Cx::load(NonNull::from(state)).call_handler(form.looped)
}

/// [`run_alone`], and then the same for each instruction after it that `next` gives the form of,
/// until one jumps, calls or is diverted. Says whether the last did none of those.
#[inline(always)]
pub fn run_in_a_row(
    state: &mut State,
    mut form: &'static Form,
    mut next: impl FnMut() -> Option<&'static Form>,
) -> (Exit, bool) {
    let mut cx = Cx::load(NonNull::from(state));
    loop {
        let exit = cx.call_handler(form.looped);
        if exit != Exit::Following || cx.state().host.diverted_to.is_some() {
            // Comparing, where loading anew would do, keeps the next handler from waiting for this one.
            let goes_on = exit == Exit::Continue
                && cx.state().thread.stack.frame.get() == cx.frame
                && cx.frame().ip.get() == cx.ip.wrapping_add(1)
                && cx.state().host.diverted_to.is_none();
            if !goes_on {
                return (exit, false);
            }
            cx.base = cx.frame().base.get();
        }
        match next() {
            Some(following) => form = following,
            None => return (exit, true),
        }
        (cx.ip, cx.fuel) = (cx.ip.wrapping_add(1), cx.state().budget.fuel);
    }
}

/// Runs the commonest case of a library function outside a handler.
#[cfg(jit)]
#[inline(always)]
pub fn apply_inlined<F: ops::Inlined>(
    state: &mut State,
    args: &[Place],
    wants_all: bool,
) -> Option<Packed> {
    // Such a function looks only at the VM and its arguments.
    let mut cx = Cx {
        ip: std::ptr::null(),
        base: NonNull::dangling(),
        state: NonNull::from(state),
        frame: NonNull::dangling(),
        fuel: 0,
        entry: None,
        fed: 0,
        previous: Produced::Nothing,
        is_careful: false,
    };
    Some(match F::apply(&mut cx, args, wants_all)? {
        ops::Returned::Value(value) => value,
        ops::Returned::Vec3(value) => Packed::vec3(value),
        ops::Returned::Nothing => Packed::NIL,
    })
}

/// What an operation has just stored in register `a`, for a fused one to use without loading it.
#[derive(Clone, Copy)]
pub enum Produced {
    Nothing,
    Value(Packed),
    /// A value and where it was read, from where a vector gets to a SIMD register sooner.
    Copied(Packed, NonNull<Place>),
    Vec3(Vec3A),
}

/// A handler's borrow of the VM. There is one at a time, since handing over to another handler
/// borrows it mutably.
pub struct Cx {
    ip: *const Code,
    base: NonNull<Place>,
    state: NonNull<State>,
    frame: NonNull<Frame>,
    fuel: isize,
    /// The instruction, base and frame that the handler was given.
    entry: Option<(*const Code, NonNull<Place>, NonNull<Frame>)>,
    /// The fields that name the register in `previous`. Both are known at compile time.
    fed: u8,
    previous: Produced,
    /// Whether the operation runs as a [`Careful`](ops::Careful) one, also known at compile time.
    pub is_careful: bool,
}

/// Operands and registers.
impl Cx {
    #[inline(always)]
    fn code<'a>(&self) -> &'a Code {
        // SAFETY: the link rule keeps `ip` on an instruction, and the frame keeps its code alive.
        unsafe { &*self.ip }
    }

    #[inline(always)]
    pub fn op(&self) -> Operands {
        self.code().operands()
    }

    #[inline(always)]
    pub fn state(&self) -> &State {
        // SAFETY: `enter` lent its exclusive borrow to this context.
        unsafe { self.state.as_ref() }
    }

    #[inline(always)]
    pub fn state_mut(&mut self) -> &mut State {
        // SAFETY: as in `state`.
        unsafe { self.state.as_mut() }
    }

    #[inline(always)]
    pub fn heap(&self) -> &Heap {
        &self.state().heap
    }

    #[inline(always)]
    pub fn heap_mut(&mut self) -> &mut Heap {
        &mut self.state_mut().heap
    }

    #[inline(always)]
    pub fn stack<'a>(&self) -> &'a Stack {
        let stack: *const Stack = &self.state().thread.stack;
        // SAFETY: the running thread is a root.
        unsafe { &*stack }
    }

    #[inline(always)]
    pub fn frame<'a>(&self) -> &'a Frame {
        // SAFETY: the frames move only in slow paths, which load the pointer again.
        unsafe { self.frame.as_ref() }
    }

    #[inline(always)]
    pub fn closure(&self) -> Gc<Closure> {
        // SAFETY: handlers run only in script frames, whose callee is a closure.
        unsafe { Gc::from_address(self.frame().callee.get()) }
    }

    #[inline(always)]
    pub fn base(&self) -> NonNull<Place> {
        self.base
    }

    /// The address of the register that an operand field names.
    #[inline(always)]
    pub fn address(&self, field: u8) -> NonNull<Place> {
        let offset = match field {
            A => self.op().a.into(),
            B => self.op().b.into(),
            _ => self.op().c as usize,
        };
        // SAFETY: the link rule.
        unsafe { self.base.byte_add(offset) }
    }

    /// The address of a register that the instruction covers, `count` after the one that a field names.
    #[inline(always)]
    pub fn address_after(&self, field: u8, count: usize) -> NonNull<Place> {
        // SAFETY: the link rule.
        unsafe { self.address(field).add(count) }
    }

    /// The `count` registers from the one that a field names. The instruction covers them all.
    #[inline(always)]
    pub fn places<'a>(&self, field: u8, count: usize) -> &'a [Place] {
        debug_assert!(
            self.stack().index_of(self.address(field)) + count <= self.stack().values().len()
        );
        // SAFETY: the link rule; for an open run, the top is within the stack.
        unsafe { slice::from_raw_parts(self.address(field).as_ptr(), count) }
    }

    #[inline(always)]
    pub fn window<'a, const COUNT: usize>(&self, field: u8) -> &'a [Place; COUNT] {
        // SAFETY: the slice has that length.
        unsafe { &*self.places(field, COUNT).as_ptr().cast() }
    }

    #[inline(always)]
    pub fn place<'a>(&self, field: u8) -> &'a Place {
        &self.window::<1>(field)[0]
    }

    #[inline(always)]
    pub fn get(&self, field: u8) -> Packed {
        match self.previous {
            Produced::Value(value) | Produced::Copied(value, _) if self.fed & field != 0 => value,
            _ => self.place(field).get(),
        }
    }

    #[inline(always)]
    pub fn get_vec3(&self, field: u8) -> Option<Vec3A> {
        match self.previous {
            Produced::Vec3(value) if self.fed & field != 0 => Some(value),
            Produced::Copied(_, source) if self.fed & field != 0 => {
                // SAFETY: nothing has run since the place was read.
                unsafe { source.as_ref() }.get_vec3()
            }
            _ => self.place(field).get_vec3(),
        }
    }

    /// Stores a value that comes from `source::<CONSTANT>`.
    #[inline(always)]
    pub fn store(&self, place: &Place, value: Packed) {
        match self.previous {
            Produced::Vec3(vector) if self.fed & A != 0 => place.set_vec3(vector),
            _ => place.set(value),
        }
    }

    /// Whether `value` may be stored in a place of `container`. A careful operation runs the barrier, and may.
    #[inline(always)]
    pub fn may_store<T>(&mut self, container: Gc<T>, place: &Place, value: Packed) -> bool {
        if self.is_careful {
            self.heap_mut().barrier(container, place, value);
        }
        self.is_careful || !self.heap().marker.is_guarding(container) || {
            cold_path();
            value.as_object().is_none() && !self.heap().marker.is_watching(container)
        }
    }

    /// The length of the run that starts `skip` registers after `a`: `b`, or up to the top.
    #[inline(always)]
    pub fn count<const OPEN: bool>(&self, skip: usize) -> usize {
        if OPEN {
            // The verifier has the run's producer come just before, and start no lower.
            self.stack().top.get() - self.stack().index_of(self.address(A)) - skip
        } else {
            self.op().b.into()
        }
    }

    /// The constant whose bits are in `x` and `y`.
    #[inline(always)]
    pub fn constant(&self) -> Packed {
        // SAFETY: the link rule, and the prototype keeps its constants alive.
        unsafe { Packed::from_bits([self.op().x, self.op().y]) }
    }

    /// The value whose address is in `y`: a constant, or a field under the stamp rule.
    #[inline(always)]
    pub fn indirect(&self) -> Packed {
        // SAFETY: the link rule.
        unsafe { (*std::ptr::with_exposed_provenance::<Place>(self.op().y as usize)).get() }
    }

    /// The value to be stored: register `a`, or the constant whose address is in `y`.
    #[inline(always)]
    pub fn source<const CONSTANT: bool>(&self) -> Packed {
        if CONSTANT {
            self.indirect()
        } else {
            self.get(A)
        }
    }

    /// The string constant whose address is in `x`.
    #[inline(always)]
    pub fn name(&self) -> Gc<Str> {
        // SAFETY: the link rule.
        unsafe { Gc::from_address(self.op().x as usize) }
    }

    /// The child whose address is in `x`.
    #[inline(always)]
    pub fn child(&self) -> Gc<Proto> {
        // SAFETY: the link rule, and the prototype keeps its children alive.
        unsafe { Gc::from_address(self.op().x as usize) }
    }

    /// The upvalue whose byte offset is in `b`.
    #[inline(always)]
    pub fn upvalue(&self) -> Gc<Upvalue> {
        // SAFETY: the link rule, and a closure that runs has all its upvalues.
        unsafe {
            (*self
                .closure()
                .upvalues()
                .as_ptr()
                .byte_add(self.op().b.into()))
            .get()
            .unwrap_unchecked()
        }
    }

    /// Whether the class has the stamp in `x`.
    #[inline(always)]
    pub fn has_stamp(&self, class: ClassId) -> bool {
        self.heap().indexes.classes.stamp(class).0 == self.op().x
    }

    /// The register `b` of the instruction that is `distance` further on, which is a move.
    #[inline(always)]
    pub fn source_of_move<'a>(&self, distance: isize) -> &'a Place {
        // SAFETY: the link rule, for a handler that is fused with that instruction.
        unsafe {
            self.base
                .byte_add((*self.ip.offset(distance)).operands().b.into())
                .as_ref()
        }
    }

    /// The value of entry `c` of the hash part, if its key is the name `x`.
    #[inline(always)]
    pub fn guarded_entry<'t>(&self, table: &'t Table) -> Option<&'t Place> {
        table.entry_at(self.op().c as usize, self.name())
    }

    /// The slot `c`, if the table has the layout in the low half of `x`.
    #[inline(always)]
    pub fn guarded_slot<'t>(&self, table: &'t Table) -> Option<&'t Place> {
        // SAFETY: the link rule says that the layout has this slot, the site keeps the layout alive,
        // and a table has room for all the slots of its layout.
        (table.layout().0 == self.op().x as u32)
            .then(|| unsafe { table.slots().get_unchecked(self.op().c as usize) })
    }
}

/// Going on.
impl Cx {
    #[inline(always)]
    fn call_handler(&mut self, handler: Handler) -> Exit {
        // SAFETY: the handler is the instruction's own, or one that reads the same operands.
        unsafe { handler(self.ip, self.base, self.state, self.frame, self.fuel) }
    }

    #[inline(always)]
    fn load(mut state: NonNull<State>) -> Cx {
        // SAFETY: the caller holds the VM, and there is always a top frame.
        let (frame, fuel) = unsafe {
            (
                state.as_mut().thread.stack.frame.get(),
                state.as_mut().budget.fuel,
            )
        };
        // SAFETY: as above.
        let record = unsafe { frame.as_ref() };
        debug_assert!(record.kind().is_script());
        Cx {
            ip: record.ip.get(),
            base: record.base.get(),
            state,
            frame,
            fuel,
            entry: None,
            fed: 0,
            previous: Produced::Nothing,
            is_careful: false,
        }
    }

    /// Writes the machine registers back, for code that looks at the VM.
    #[inline(always)]
    pub fn save(&mut self) {
        self.frame().ip.set(self.ip);
        self.stack().frame.set(self.frame);
        self.state_mut().budget.fuel = self.fuel;
    }

    /// Goes on with the running thread's top frame, which is a script's.
    #[inline(always)]
    pub fn reload<K: Then>(&mut self) -> Exit {
        *self = Cx::load(self.state);
        self.dispatch::<K>()
    }

    /// The same instruction, after Rust code has returned to it and may have moved the stack.
    #[inline(always)]
    pub fn reloaded(&mut self) -> &mut Cx {
        // The instruction pointer stays in its register, so the next dispatch waits for no load.
        *self = Cx {
            ip: self.ip,
            ..Cx::load(self.state)
        };
        self
    }

    /// Saves, runs `work`, and goes wherever that leads.
    #[inline(always)]
    pub fn slow<K: Then>(&mut self, work: impl FnOnce(&mut State) -> Result<Next>) -> Exit {
        self.save();
        self.unsaved::<K>(work)
    }

    /// The same, when the VM is more up to date than the machine registers.
    #[inline(always)]
    pub fn unsaved<K: Then>(&mut self, work: impl FnOnce(&mut State) -> Result<Next>) -> Exit {
        if self.state_mut().run_slow(work) {
            self.reload::<K>()
        } else {
            Exit::Leave
        }
    }

    #[inline(always)]
    pub fn with_previous(&mut self, fed: u8, previous: Produced) -> &mut Cx {
        (self.fed, self.previous) = (fed, previous);
        self
    }

    /// Moves `count` instructions further on.
    #[inline(always)]
    pub fn skip(&mut self, count: isize) -> &mut Cx {
        self.ip = self.ip.wrapping_offset(count);
        self
    }

    /// Burns fuel, for an operation that goes on to something that checks it.
    #[inline(always)]
    pub fn spend(&mut self, steps: usize) -> &mut Cx {
        self.fuel -= steps as isize;
        self
    }

    #[inline(always)]
    pub fn can_afford(&self, steps: usize) -> bool {
        self.fuel >= steps as isize
    }

    /// The steps that the heap's operations have cost, which the caller now has to spend.
    #[inline(always)]
    pub fn take_owed(&self) -> usize {
        self.heap().owed.take().min(isize::MAX as usize / 4)
    }

    #[inline(always)]
    pub fn next<K: Then>(&mut self) -> Exit {
        K::then(self.skip(1), Produced::Nothing)
    }

    /// Goes on, after an instruction that has cost steps.
    #[inline(always)]
    pub fn next_paying<K: Then>(&mut self, steps: usize) -> Exit {
        self.skip(1).dispatch_fuelled::<K>(steps)
    }

    /// Goes on, after an operation on the heap that may owe steps.
    #[inline(always)]
    pub fn next_owing<K: Then>(&mut self) -> Exit {
        if self.heap().owed.get() == 0 {
            return self.skip(1).dispatch::<K>();
        }
        self.next_paying::<K>(self.take_owed())
    }

    /// Stores the result in register `a`, and goes on.
    #[inline(always)]
    pub fn produce<K: Then>(&mut self, value: Packed) -> Exit {
        self.place(A).set(value);
        K::then(self.skip(1), Produced::Value(value))
    }

    /// Like [`Cx::produce`], after an operation on the heap that may owe steps.
    #[inline(always)]
    pub fn produce_owing<K: Then>(&mut self, value: Packed) -> Exit {
        self.place(A).set(value);
        self.next_owing::<K>()
    }

    /// Like [`Cx::produce`], for a value that has just been read from `source`.
    #[inline(always)]
    pub fn produce_from<K: Then>(&mut self, value: Packed, source: &Place) -> Exit {
        self.place(A).set(value);
        K::then(self.skip(1), Produced::Copied(value, source.into()))
    }

    #[inline(always)]
    pub fn produce_vec3<K: Then>(&mut self, value: Vec3A) -> Exit {
        self.place(A).set_vec3(value);
        K::then(self.skip(1), Produced::Vec3(value))
    }

    #[inline(always)]
    pub fn dispatch<K: Then>(&mut self) -> Exit {
        K::Mode::dispatch(self)
    }

    /// Burns fuel, then dispatches unless that ends the slice.
    #[inline(always)]
    pub fn dispatch_fuelled<K: Then>(&mut self, steps: usize) -> Exit {
        if self.spend(steps).fuel < 0 {
            cold_path();
            return self.divert::<ops::EndSlice, K>();
        }
        self.dispatch::<K>()
    }

    /// Jumps forward by the bytes in `c`. If `BACK`, its low half is the signed distance in words of
    /// 8 bytes, and its high half the cost.
    #[inline(always)]
    pub fn jump<K: Then, const BACK: bool>(&mut self) -> Exit {
        // Keeps this a branch. As a conditional move, the next dispatch would wait for the condition.
        black_box(());
        let c = self.op().c;
        if BACK {
            self.ip = self.ip.wrapping_byte_offset(c as i16 as isize * 8);
            self.dispatch_fuelled::<K>(c as usize >> 16)
        } else {
            self.ip = self.ip.wrapping_byte_add(c as usize);
            self.dispatch::<K>()
        }
    }

    /// Hands the instruction to another operation that reads the same operands.
    #[inline(always)]
    pub fn divert<O: Op, K: Then>(&mut self) -> Exit {
        K::Mode::diverting::<O>(self);
        self.call_handler(handler::<O, K::Mode>)
    }

    /// Hands the instruction to the operation that it is linked for, from a handler laid over that.
    #[cfg(jit)]
    #[inline(always)]
    pub fn uncovered(&mut self) -> Exit {
        let (proto, dispatch) = (self.closure().proto, self.state().host.dispatch);
        let pc = (self.ip.addr() - proto.running().code.as_ptr().addr()) / size_of::<Code>();
        self.call_handler(proto.form(pc).handler(dispatch))
    }

    /// A guess has failed: asks the linker for a better one, and runs the stored instruction.
    #[inline(always)]
    pub fn miss<K: Then>(&mut self) -> Exit {
        cold_path();
        self.divert::<ops::Specialise, K>()
    }

    /// Runs `O` again with care, or if that has been done, hands over to `Next`.
    #[inline(always)]
    pub fn take_care<O: Op, Next: Op, K: Then>(&mut self) -> Exit {
        cold_path();
        if self.is_careful {
            self.divert::<Next, K>()
        } else {
            self.divert::<ops::Careful<O>, K>()
        }
    }

    /// Runs the stored instruction, for a case that the form leaves out.
    #[inline(always)]
    pub fn step<K: Then>(&mut self) -> Exit {
        cold_path();
        self.divert::<ops::Generic, K>()
    }
}

impl State {
    /// Says whether the handlers can go on afterwards. Out of line, so that a handler has nothing to drop.
    #[inline(never)]
    pub fn run_slow(&mut self, work: impl FnOnce(&mut State) -> Result<Next>) -> bool {
        match work(self) {
            Ok(Next::Script) if self.can_dispatch() => true,
            outcome => {
                self.host.exit = outcome;
                false
            }
        }
    }
}
