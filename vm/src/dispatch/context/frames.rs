//! How handlers push and pop frames.

use std::ptr::NonNull;
use std::slice;

use super::{Cx, Then};
use crate::object::{
    Callee, Closure, Code, Exit, Frame, FrameKind, Gc, Place, REGISTER_BYTES, Wanted,
};

/// The frame of a native that has been written above the script's, and is not yet the top one.
#[derive(Clone, Copy)]
pub struct NativeFrame(NonNull<Frame>);

impl Cx {
    /// Whether `bytes` bytes from `start` are within the stack.
    #[inline(always)]
    pub fn fits(&self, start: NonNull<Place>, bytes: usize) -> bool {
        start.addr().get() + bytes <= self.stack().values_end.get().addr().get()
    }

    /// The `count` values from `start`, which may lie beyond the frame, if the stack has them.
    #[inline(always)]
    pub fn stack_run<'a>(&self, start: NonNull<Place>, count: usize) -> Option<&'a [Place]> {
        // SAFETY: `start` is in the stack, and the end has just been checked.
        self.fits(start, count * REGISTER_BYTES)
            .then(|| unsafe { slice::from_raw_parts(start.as_ptr(), count) })
    }

    /// Where the running function was, and its results go.
    #[inline(always)]
    pub fn result_address(&self) -> NonNull<Place> {
        // SAFETY: the call put the base this far above the function.
        unsafe { self.base.sub(1 + self.frame().extra.get() as usize) }
    }

    /// The `count` values from where the results go, which are known to be within the stack.
    #[inline(always)]
    pub fn result_places<'a>(&self, count: usize) -> &'a [Place] {
        debug_assert!(self.fits(self.result_address(), count * REGISTER_BYTES));
        // SAFETY: either the caller has registers for that many, or that many lie further up.
        unsafe { slice::from_raw_parts(self.result_address().as_ptr(), count) }
    }

    /// The extra arguments. `c` is one more than the number of parameters.
    #[inline(always)]
    pub fn varargs<'a>(&self) -> &'a [Place] {
        let count = self.frame().extra.get().saturating_sub(self.op().c) as usize;
        // SAFETY: the call left them just below the place of the function.
        unsafe { slice::from_raw_parts(self.base.sub(1 + count).as_ptr(), count) }
    }

    #[inline(always)]
    pub fn set_top(&self, start: NonNull<Place>, count: usize) {
        self.stack().top.set(self.stack().index_of(start) + count);
    }

    /// Whether there is room to call `closure` at `func` with its base `shift` further up than usual.
    #[inline(always)]
    pub fn can_call(&self, closure: Gc<Closure>, func: NonNull<Place>, shift: usize) -> bool {
        self.fits(func, (1 + shift) * REGISTER_BYTES + closure.frame_bytes())
            && self.frame.as_ptr().wrapping_add(1) != self.stack().frames_end.get().as_ptr()
    }

    /// Pushes a frame, after [`Cx::can_call`], and starts the function at `entry`.
    #[inline(always)]
    pub fn call<K: Then>(
        &mut self,
        closure: Gc<Closure>,
        entry: *const Code,
        func: NonNull<Place>,
        shift: usize,
        wanted: Wanted,
    ) -> Exit {
        debug_assert!(self.can_call(closure, func, shift));
        self.frame().ip.set(self.ip);
        // SAFETY: `can_call` found room for the frame and its window.
        let (frame, base) = unsafe {
            let (frame, base) = (self.frame.add(1), func.add(1 + shift));
            Frame::start_script(frame, closure, base, wanted, shift as u32);
            (frame, base)
        };
        (self.ip, self.base, self.frame) = (entry, base, frame);
        self.dispatch_fuelled::<K>(closure.proto.steps as usize)
    }

    /// Writes the next frame for a native at `func` with `args` arguments, if there are `spare` frames.
    #[inline(always)]
    pub fn write_native_frame(
        &self,
        (kind, callee): (FrameKind, Callee),
        func: NonNull<Place>,
        args: usize,
        wanted: Wanted,
        spare: usize,
    ) -> Option<NativeFrame> {
        if self.frame.as_ptr().wrapping_add(spare.max(1)) >= self.stack().frames_end.get().as_ptr()
        {
            return None;
        }
        self.frame().ip.set(self.ip);
        // SAFETY: just checked that the frame is within the array, and one past a value is within its.
        unsafe {
            Frame::start_native(
                self.frame.add(1),
                kind,
                callee,
                func.add(1),
                wanted,
                args as u32,
            );
            Some(NativeFrame(self.frame.add(1)))
        }
    }

    /// Makes this the context of the native, which has no instruction and is good only for calling.
    /// Its frame was written with two to spare.
    #[inline(always)]
    pub fn as_native(&mut self, NativeFrame(frame): NativeFrame) -> &mut Cx {
        self.frame = frame;
        self
    }

    /// Saves, and pushes a frame for the native at `func` with `args` arguments, if there is room.
    #[inline(always)]
    pub fn push_native(
        &mut self,
        kind: FrameKind,
        callee: Callee,
        func: NonNull<Place>,
        args: usize,
        wanted: Wanted,
    ) -> bool {
        let Some(NativeFrame(frame)) =
            self.write_native_frame((kind, callee), func, args, wanted, 1)
        else {
            return false;
        };
        let stack = self.stack();
        stack.frame.set(frame);
        stack.top.set(stack.index_of(func) + 1 + args);
        self.state_mut().budget.fuel = self.fuel - isize::from(callee.native_steps());
        true
    }

    /// Makes this the context of the caller, which is a native that a script called. It is good only
    /// for returning.
    #[inline(always)]
    pub fn as_calling_native(&mut self) {
        self.base = self.caller().base.get();
        // SAFETY: as in `caller`.
        self.frame = unsafe { self.frame.sub(1) };
    }

    /// Like [`Cx::result_places`], in the context of a native.
    #[inline(always)]
    pub fn places_of_function<'a>(&self, count: usize) -> &'a [Place] {
        // SAFETY: as in `result_places`, and a native's base is just above its function.
        unsafe { slice::from_raw_parts(self.base.sub(1).as_ptr(), count) }
    }

    /// The first register that the instruction does not need, where a metamethod goes.
    #[inline(always)]
    pub fn live_end(&self) -> NonNull<Place> {
        let closure = self.closure();
        let entry = closure.entry().unwrap_or(self.ip);
        let pc = (self.ip.addr() - entry.addr()) / size_of::<Code>();
        let live = closure.proto.function().live[pc].min(closure.proto.registers);
        // SAFETY: that is within the frame, or at its end.
        unsafe { self.base.add(live.into()) }
    }

    /// [`Cx::live_end`], for an operation that has the number of live registers in `c`.
    #[inline(always)]
    pub fn noted_live_end(&self) -> NonNull<Place> {
        // SAFETY: the link rule keeps that within the frame, or at its end.
        unsafe { self.base.add(self.op().c as usize) }
    }

    /// Asks for one result, in register `a`.
    #[inline(always)]
    pub fn wanted_in_place(&self) -> Wanted {
        Wanted::in_register(self.op().a)
    }

    /// The caller's register that waits for the result, if [`Cx::wanted_in_place`] has named one.
    #[inline(always)]
    pub fn awaiting_register<'a>(&self) -> Option<&'a Place> {
        let offset = self.frame().wanted.get().register_offset()?;
        // SAFETY: the offset was an operand of the caller's instruction.
        Some(unsafe { self.caller().base.get().byte_add(offset).as_ref() })
    }

    /// Reuses the frame for `closure`, whose arguments are in place and whose window fits.
    #[inline(always)]
    pub fn tail_call<K: Then>(
        &mut self,
        closure: Gc<Closure>,
        entry: *const Code,
        shift: usize,
    ) -> Exit {
        // SAFETY: the function's place is followed by any extra arguments, and its window.
        let base = unsafe { self.result_address().add(1 + shift) };
        self.frame().take_over(closure, base, shift as u32);
        (self.ip, self.base) = (entry, base);
        self.dispatch_fuelled::<K>(closure.proto.steps as usize)
    }

    /// The frame below, which every script frame has.
    #[inline(always)]
    pub fn caller<'a>(&self) -> &'a Frame {
        // SAFETY: the first frame is a placeholder, never a script's.
        unsafe { self.frame.sub(1).as_ref() }
    }

    /// Pops the frame, and moves `distance` instructions past the caller's. That is a script, as
    /// `wanted` has shown.
    #[inline(always)]
    pub fn pop_to_script(&mut self, distance: usize) -> &mut Cx {
        let caller = self.caller();
        debug_assert!(caller.kind().is_script());
        // SAFETY: the pointer is that of the reference above, but may also reach later frames.
        self.frame = unsafe { self.frame.sub(1) };
        (self.ip, self.base) = (caller.ip.get().wrapping_add(distance), caller.base.get());
        self
    }

    /// Pops the frame, whose caller is Rust code.
    #[inline(always)]
    pub fn return_to_host(&mut self) -> Exit {
        // SAFETY: as in `caller`.
        self.stack().frame.set(unsafe { self.frame.sub(1) });
        self.state_mut().budget.fuel = self.fuel;
        Exit::Done
    }
}
