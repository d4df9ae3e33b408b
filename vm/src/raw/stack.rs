//! A thread's registers and activation records.
//!
//! A frame is a window on the values. Its links are in a second array that no instruction can
//! address, so bytecode cannot forge them.
//! - Every value up to the capacity is initialised, and the collector marks or clears each one.
//! - A script frame's whole window lies within the capacity.
//! - The first frame is a placeholder, so there is always a top frame.
//! - Open upvalues are listed from the highest down, and a register has at most one.
//! - Slices and frames are stale once the stack has been resized.

use std::cell::{Cell, RefCell};
use std::mem::{offset_of, transmute};
use std::ptr::{self, NonNull};
use std::slice;

use perilune_bytecode::{Count, MAX_REGISTERS};

use super::{
    Allocator, Closure, Gc, HeapVec, NativeClosure, OutOfMemory, Packed, Pages, Place, Upvalue,
};
use crate::api::{Native, NativeFn};
use crate::link::Code;

const INITIAL_VALUES: usize = 10;
const INITIAL_FRAMES: usize = 3;

/// What a caller does with the results: a count for a script's call instruction, or one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Wanted(pub u16);

impl Wanted {
    /// An open run for the next instruction.
    pub const ALL: Wanted = Wanted(0xfff0);
    /// The result of a metamethod, which completes the caller's instruction.
    pub const FINISH: Wanted = Wanted(0xfff1);
    /// The caller returns them in turn: it made a tail call to a native.
    pub const RETURN: Wanted = Wanted(0xfff2);
    /// The caller is no script, and its kind says what happens next.
    pub const NATIVE: Wanted = Wanted(0xfff3);
    /// Like `FINISH`, with the opposite truth.
    pub const FINISH_NEGATED: Wanted = Wanted(0xfff4);

    /// Marks the number of a register.
    const IN_REGISTER: u16 = 0x8000;

    /// Like `FINISH`, for an instruction that stores the result in the register at `offset`.
    #[inline(always)]
    pub fn in_register(offset: u16) -> Wanted {
        Wanted(Wanted::IN_REGISTER | (offset / size_of::<Place>() as u16))
    }

    /// The inverse of [`Wanted::in_register`].
    #[inline(always)]
    pub fn register_offset(self) -> Option<usize> {
        let register = usize::from(self.0 ^ Wanted::IN_REGISTER);
        (register < MAX_REGISTERS).then_some(register * size_of::<Place>())
    }

    /// The count, if that is what this is.
    #[inline(always)]
    pub fn fixed(self) -> Option<usize> {
        (self.0 < Wanted::IN_REGISTER).then_some(self.0.into())
    }

    pub fn of(results: Count) -> Wanted {
        if let Count::Fixed(count) = results {
            Wanted(count)
        } else {
            Wanted::ALL
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum FrameKind {
    Script,
    /// A script frame that took over its caller's.
    TailScript,
    /// A native that is running, or has yielded.
    Native,
    /// A native that waits for a call, and has a continuation.
    Continuing,
    /// `pcall` waiting for its function.
    Pcall,
    /// `xpcall` waiting for its function; the handler is its first value.
    Xpcall,
    /// `pcall` or `xpcall` closing variables after an error.
    PcallClosing,
    XpcallClosing,
    /// `coroutine.resume` waiting for its coroutine.
    Resume,
    /// A function made by `coroutine.wrap`, waiting for its coroutine.
    Wrap,
    /// The rest are hidden from scripts. This is a call from foreign code that a yield has cut short.
    Detached,
    /// The placeholder at the bottom.
    Bottom,
    /// A call from Rust, whose errors an enclosing `xpcall` sees.
    Host,
    /// The same from foreign code, which a yield may cut short. An error leaves its variables open.
    Yieldable,
    /// A call from Rust that deals with errors itself. Any message handler is `extra` below its base.
    Protected,
    /// The same, and it wants a traceback.
    Traced,
    Hook,
    Finalizer,
}

impl FrameKind {
    #[inline(always)]
    pub fn is_script(self) -> bool {
        matches!(self, FrameKind::Script | FrameKind::TailScript)
    }

    /// Whether it is `pcall` or `xpcall`, waiting for its function.
    #[inline(always)]
    pub fn is_protecting(self) -> bool {
        matches!(self, FrameKind::Pcall | FrameKind::Xpcall)
    }

    #[inline(always)]
    pub fn is_called_from_rust(self) -> bool {
        self as u8 > FrameKind::Bottom as u8
    }

    #[inline(always)]
    pub fn is_hidden(self) -> bool {
        self as u8 >= FrameKind::Detached as u8
    }
}

#[derive(Clone, Copy)]
pub enum Callee {
    None,
    Script(Gc<Closure>),
    Native(&'static Native),
    NativeClosure(Gc<NativeClosure>),
}

impl Callee {
    pub fn value(self) -> Packed {
        match self {
            Callee::None => Packed::NIL,
            Callee::Script(closure) => closure.into(),
            Callee::Native(native) => Packed::native(native),
            Callee::NativeClosure(closure) => closure.into(),
        }
    }
}

/// An activation record.
#[repr(C)]
pub struct Frame {
    /// A script's current instruction, or the continuation of a `Continuing` native.
    pub(crate) ip: Cell<*const Code>,
    pub(crate) base: Cell<NonNull<Place>>,
    pub(crate) callee: Cell<usize>,
    pub wanted: Cell<Wanted>,
    kind: Cell<FrameKind>,
    callee_is_static: Cell<bool>,
    /// For a script, how far extra arguments have pushed the base up. For a native, its arguments.
    pub extra: Cell<u32>,
}

impl Frame {
    /// Writes a script frame but for its `ip`, which stays in a machine register until it is needed.
    ///
    /// # Safety
    /// `frame` is an unused frame of a stack, and gets its `ip` before it becomes that stack's top.
    #[inline(always)]
    pub unsafe fn start_script(
        frame: NonNull<Frame>,
        closure: Gc<Closure>,
        base: NonNull<Place>,
        wanted: Wanted,
        shift: u32,
    ) {
        const _: () = assert!(
            FrameKind::Script as u8 == 0 && size_of::<Frame>() - offset_of!(Frame, wanted) == 8
        );
        let frame = frame.as_ptr();
        // SAFETY: the caller's promise. The last four fields are written as one little-endian word,
        // in which zeros stand for the kind `Script` and for `false`.
        unsafe {
            (&raw mut (*frame).base).write_volatile(Cell::new(base));
            (&raw mut (*frame).callee).write_volatile(Cell::new(closure.address()));
            frame
                .byte_add(offset_of!(Frame, wanted))
                .cast::<u64>()
                .write_unaligned(u64::from(wanted.0) | u64::from(shift) << 32);
        }
    }

    /// Writes a frame for a native that has `args` arguments.
    ///
    /// # Safety
    /// `frame` is an unused frame of a stack.
    #[inline(always)]
    pub unsafe fn start_native(
        frame: NonNull<Frame>,
        kind: FrameKind,
        callee: Callee,
        base: NonNull<Place>,
        wanted: Wanted,
        args: u32,
    ) {
        let record = Frame::new(kind, callee, ptr::null(), base, wanted);
        let flags = u64::from(kind as u8) << 16 | u64::from(record.callee_is_static.get()) << 24;
        let frame = frame.as_ptr();
        // SAFETY: the caller's promise, and the last four fields are one word as in `start_script`.
        unsafe {
            (&raw mut (*frame).ip).write(record.ip);
            (&raw mut (*frame).base).write_volatile(record.base);
            (&raw mut (*frame).callee).write_volatile(record.callee);
            frame
                .byte_add(offset_of!(Frame, wanted))
                .cast::<u64>()
                .write_unaligned(u64::from(wanted.0) | flags | u64::from(args) << 32);
        }
    }

    /// Gives a script frame to a function that it has tail-called.
    #[inline(always)]
    pub fn take_over(&self, closure: Gc<Closure>, base: NonNull<Place>, shift: u32) {
        self.callee.set(closure.address());
        self.base.set(base);
        self.kind.set(FrameKind::TailScript);
        self.extra.set(shift);
    }

    #[inline(always)]
    pub fn new(
        kind: FrameKind,
        callee: Callee,
        ip: *const Code,
        base: NonNull<Place>,
        wanted: Wanted,
    ) -> Frame {
        assert!(
            kind.is_script() == matches!(callee, Callee::Script(_))
                && kind != FrameKind::Continuing
        );
        let address = match callee {
            Callee::None => 0,
            Callee::Script(closure) => closure.address(),
            Callee::Native(native) => ptr::from_ref(native).expose_provenance(),
            Callee::NativeClosure(closure) => closure.address(),
        };
        Frame {
            ip: Cell::new(ip),
            base: Cell::new(base),
            callee: Cell::new(address),
            wanted: Cell::new(wanted),
            kind: Cell::new(kind),
            callee_is_static: Cell::new(matches!(callee, Callee::Native(_))),
            extra: Cell::new(0),
        }
    }

    #[inline(always)]
    pub fn kind(&self) -> FrameKind {
        self.kind.get()
    }

    /// A frame stays a script's or a native's, and only `set_continuation` makes it `Continuing`.
    #[inline(always)]
    pub fn set_kind(&self, kind: FrameKind) {
        assert!(kind.is_script() == self.kind().is_script() && kind != FrameKind::Continuing);
        self.kind.set(kind);
    }

    #[inline(always)]
    pub fn callee(&self) -> Callee {
        let address = self.callee.get();
        // SAFETY: `new` stored the address, with a kind and a flag that tell its type.
        unsafe {
            match address {
                _ if self.kind().is_script() => Callee::Script(Gc::from_address(address)),
                0 => Callee::None,
                _ if self.callee_is_static.get() => {
                    Callee::Native(&*ptr::with_exposed_provenance(address))
                }
                _ => Callee::NativeClosure(Gc::from_address(address)),
            }
        }
    }

    /// The closure of a script frame, and the position of its current instruction.
    #[inline(always)]
    pub fn position(&self) -> Option<(Gc<Closure>, usize)> {
        let Callee::Script(closure) = self.callee() else {
            return None;
        };
        let start = closure.proto.linked()?.code.as_ptr();
        Some((
            closure,
            (self.ip.get().addr() - start.addr()) / size_of::<Code>(),
        ))
    }

    /// Moves a script frame to the instruction `pc`.
    #[inline(always)]
    pub fn jump(&self, pc: usize) {
        let Callee::Script(closure) = self.callee() else {
            unreachable!("only scripts jump")
        };
        self.ip.set(closure.proto.instruction(pc));
    }

    /// Moves a script frame past its current instruction.
    #[inline(always)]
    pub fn advance(&self) {
        let Callee::Script(closure) = self.callee() else {
            unreachable!("only scripts advance")
        };
        let next = self.ip.get().wrapping_add(1);
        assert!(
            closure
                .proto
                .linked()
                .is_some_and(|linked| next < linked.code.as_ptr_range().end)
        );
        self.ip.set(next);
    }

    pub fn set_continuation(&self, then: NativeFn) {
        assert!(!self.kind().is_script());
        self.ip.set(then as *const Code);
        self.kind.set(FrameKind::Continuing);
    }

    pub fn continuation(&self) -> Option<NativeFn> {
        // SAFETY: only `set_continuation` sets this kind, and it stored a `NativeFn`.
        (self.kind() == FrameKind::Continuing)
            .then(|| unsafe { transmute::<*const Code, NativeFn>(self.ip.get()) })
    }
}

pub struct Stack {
    values: Cell<NonNull<Place>>,
    pub(crate) values_end: Cell<NonNull<Place>>,
    frames: Cell<NonNull<Frame>>,
    pub(crate) frames_end: Cell<NonNull<Frame>>,
    pub(crate) frame: Cell<NonNull<Frame>>,
    /// One past the last value of a native frame or of an open run; otherwise meaningless.
    pub top: Cell<usize>,
    /// A call is being set up, so the values up to `top` are live whatever the top frame is.
    pub top_is_live: Cell<bool>,
    /// Foreign code has been promised this capacity.
    pub promised: Cell<u32>,
    open: Cell<Option<Gc<Upvalue>>>,
    /// The indices of the to-be-closed variables, lowest first.
    pub closing: RefCell<HeapVec<u32>>,
}

impl Stack {
    pub(super) fn new(allocator: &Allocator) -> Result<Stack, OutOfMemory> {
        // SAFETY: both arrays are new, and are initialised as far as the invariants ask.
        unsafe {
            let values = allocator.resize_array::<Place>(NonNull::dangling(), 0, INITIAL_VALUES)?;
            let frames = allocator.resize_array::<Frame>(NonNull::dangling(), 0, INITIAL_FRAMES);
            let frames = frames.inspect_err(|_| allocator.free_array(values, INITIAL_VALUES))?;
            (0..INITIAL_VALUES).for_each(|index| values.add(index).write(Place::new(Packed::NIL)));
            frames.write(Frame::new(
                FrameKind::Bottom,
                Callee::None,
                ptr::null(),
                values,
                Wanted::NATIVE,
            ));
            Ok(Stack {
                values: Cell::new(values),
                values_end: Cell::new(values.add(INITIAL_VALUES)),
                frames: Cell::new(frames),
                frames_end: Cell::new(frames.add(INITIAL_FRAMES)),
                frame: Cell::new(frames),
                top: Cell::new(0),
                top_is_live: Cell::new(false),
                promised: Cell::new(1),
                open: Cell::new(None),
                closing: RefCell::new(HeapVec::new_in(allocator.clone())),
            })
        }
    }

    /// # Safety
    /// The stack is not used again.
    pub(super) unsafe fn release(&self, allocator: &Allocator) {
        self.close_upvalues(self.values.get(), |_| {});
        // SAFETY: the stack owns both arrays, which have these lengths.
        unsafe {
            allocator.free_array(self.values.get(), self.values().len());
            allocator.free_array(self.frames.get(), self.frame_capacity());
        }
    }

    /// All values, up to the capacity.
    #[inline(always)]
    pub fn values(&self) -> &[Place] {
        // SAFETY: all of them are initialised.
        unsafe {
            slice::from_raw_parts(
                self.values.get().as_ptr(),
                self.index_of(self.values_end.get()),
            )
        }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Packed {
        self.values()[index].get()
    }

    #[inline(always)]
    pub fn set(&self, index: usize, value: Packed) {
        self.values()[index].set(value);
    }

    /// An argument of the top frame, which is a native's, counting from 0.
    #[inline(always)]
    pub fn argument(&self, index: usize) -> Option<Packed> {
        let frame = self.frame();
        let place = frame.base.get().as_ptr().wrapping_add(index);
        if index < frame.extra.get() as usize && place < self.values_end.get().as_ptr() {
            // SAFETY: a base is within the values, and this place lies between it and their end.
            Some(unsafe { (*place).get() })
        } else {
            None
        }
    }

    #[inline(always)]
    pub fn index_of(&self, place: NonNull<Place>) -> usize {
        (place.addr().get() - self.values.get().addr().get()) / size_of::<Place>()
    }

    /// The address of a value, or of the end.
    #[inline(always)]
    pub fn address_of(&self, index: usize) -> NonNull<Place> {
        assert!(index <= self.values().len());
        // SAFETY: just checked.
        unsafe { self.values.get().add(index) }
    }

    /// The frames in use, the top one last.
    #[inline(always)]
    pub fn frames(&self) -> &[Frame] {
        // SAFETY: `frame` is in the array, and it and all before it are initialised.
        unsafe {
            let count = self.frame.get().offset_from_unsigned(self.frames.get()) + 1;
            slice::from_raw_parts(self.frames.get().as_ptr(), count)
        }
    }

    #[inline(always)]
    pub fn frame(&self) -> &Frame {
        // SAFETY: there is always a top frame.
        unsafe { self.frame.get().as_ref() }
    }

    #[inline(always)]
    pub fn base_of(&self, frame: &Frame) -> usize {
        self.index_of(frame.base.get())
    }

    #[inline(always)]
    pub fn base(&self) -> usize {
        self.base_of(self.frame())
    }

    pub fn frame_capacity(&self) -> usize {
        // SAFETY: these are the two ends of one array.
        unsafe {
            self.frames_end
                .get()
                .offset_from_unsigned(self.frames.get())
        }
    }

    #[inline(always)]
    pub fn has_spare_frame(&self) -> bool {
        self.frame.get().as_ptr().wrapping_add(1) != self.frames_end.get().as_ptr()
    }

    /// Pushes a frame at `base`. One must be spare, and a script must be linked and its window must fit.
    #[inline(always)]
    pub fn push_frame(
        &self,
        kind: FrameKind,
        callee: Callee,
        base: usize,
        wanted: Wanted,
    ) -> &Frame {
        assert!(self.has_spare_frame());
        let mut ip = ptr::null();
        if let Callee::Script(closure) = callee {
            assert!(base + usize::from(closure.proto.registers) <= self.values().len());
            ip = closure.proto.instruction(0);
        }
        // SAFETY: there is a spare frame.
        unsafe {
            let frame = self.frame.get().add(1);
            frame.write(Frame::new(kind, callee, ip, self.address_of(base), wanted));
            self.frame.set(frame);
        }
        self.frame()
    }

    /// Pushes a frame for a function at `func` that takes exactly the values up to the top, and whose
    /// caller is no script. False if that needs linking, adjusting or more room.
    #[inline(always)]
    pub fn push_exact_call(&self, closure: Gc<Closure>, func: usize) -> bool {
        let args = self.top.get().wrapping_sub(func + 1);
        let Some(entry) = closure.direct_entry(args).filter(|_| args <= MAX_REGISTERS) else {
            return false;
        };
        // SAFETY: one past the top frame is within the array or at its end. The frame and the window
        // are written only once both are known to fit.
        unsafe {
            let frame = self.frame.get().add(1);
            let window = closure.frame_bytes() / size_of::<Place>();
            if frame == self.frames_end.get() || func + 1 + window > self.values().len() {
                return false;
            }
            Frame::start_script(
                frame,
                closure,
                self.values.get().add(func + 1),
                Wanted::NATIVE,
                0,
            );
            (&raw mut (*frame.as_ptr()).ip).write(Cell::new(entry));
            self.frame.set(frame);
        }
        true
    }

    #[inline(always)]
    pub fn pop_frame(&self) {
        assert!(self.frame.get() != self.frames.get());
        // SAFETY: just checked that there is a frame below.
        self.frame.set(unsafe { self.frame.get().sub(1) });
    }

    /// Pops a native's frame, and puts the first value that it has pushed in place of the function.
    #[inline(always)]
    pub fn pop_with_first_result(&self) {
        let (frame, values) = (self.frame.get(), self.values.get());
        let (base, args) = (self.frame().base.get(), self.frame().extra.get() as usize);
        assert!(base > values && frame > self.frames.get());
        let first = base.as_ptr().wrapping_add(args);
        let top = values.as_ptr().wrapping_add(self.top.get());
        // SAFETY: a base is within the values, and both places lie between their start and their
        // end. There is a frame below.
        unsafe {
            let is_pushed = first < top && first < self.values_end.get().as_ptr();
            let result = if is_pushed {
                (*first).get()
            } else {
                Packed::NIL
            };
            base.sub(1).as_ref().set(result);
            self.frame.set(frame.sub(1));
        }
    }

    /// Appends a value at the top, if there is room.
    #[inline(always)]
    pub fn try_push(&self, value: Packed) -> bool {
        let top = self.top.get();
        let place = self.values().get(top);
        if let Some(place) = place {
            self.top.set(top + 1);
            place.set(value);
        }
        place.is_some()
    }

    /// Makes the frame at `index` the top one.
    pub fn unwind_to(&self, index: usize) {
        assert!(index < self.frames().len());
        // SAFETY: just checked.
        self.frame.set(unsafe { self.frames.get().add(index) });
    }

    #[cold]
    pub fn resize_frames(&self, allocator: &Allocator, capacity: usize) -> Result<(), OutOfMemory> {
        let count = self.frames().len();
        assert!(capacity >= count);
        // SAFETY: the stack owns the array, and the new one holds all frames in use.
        unsafe {
            let frames =
                allocator.resize_array(self.frames.get(), self.frame_capacity(), capacity)?;
            self.frames.set(frames);
            self.frames_end.set(frames.add(capacity));
            self.frame.set(frames.add(count - 1));
        }
        Ok(())
    }

    /// The capacity that the frames, open upvalues and to-be-closed variables need.
    pub fn required_capacity(&self) -> usize {
        let frame_end = |frame: &Frame| match frame.callee() {
            Callee::Script(closure) => self.base_of(frame) + usize::from(closure.proto.registers),
            _ => self.base_of(frame) + frame.extra.get() as usize,
        };
        let captured = self
            .open
            .get()
            .map(|upvalue| self.index_of(upvalue.location().get()) + 1);
        let closing = self
            .closing
            .borrow()
            .iter()
            .max()
            .map(|&index| index as usize + 1);
        self.frames()
            .iter()
            .map(frame_end)
            .chain(captured)
            .chain(closing)
            .fold(self.promised.get() as usize, usize::max)
    }

    #[cold]
    pub fn resize_values(&self, allocator: &Allocator, capacity: usize) -> Result<(), OutOfMemory> {
        let (old, old_capacity) = (self.values.get(), self.values().len());
        assert!(capacity >= old_capacity || capacity >= self.required_capacity());
        // SAFETY: the stack owns the array. Everything that pointed into it is moved to the same
        // index of the new one, which was just checked to be in range.
        unsafe {
            let new = allocator.resize_array(old, old_capacity, capacity)?;
            (old_capacity..capacity)
                .for_each(|index| new.add(index).write(Place::new(Packed::NIL)));
            let relocate =
                |place: &Cell<NonNull<Place>>| place.set(new.add(self.index_of(place.get())));
            self.frames().iter().for_each(|frame| relocate(&frame.base));
            self.open_upvalues()
                .for_each(|upvalue| relocate(upvalue.location()));
            self.values.set(new);
            self.values_end.set(new.add(capacity));
        }
        Ok(())
    }

    pub fn open_upvalues(&self) -> impl Iterator<Item = Gc<Upvalue>> {
        std::iter::successors(self.open.get(), |upvalue| upvalue.next_open())
    }

    /// The open upvalue of a register. Making one needs a prepared cell.
    #[inline(always)]
    pub fn capture(&self, pages: &mut Pages, index: usize) -> Result<Gc<Upvalue>, OutOfMemory> {
        assert!(index < self.values().len());
        let (place, mut above, mut below) = (self.address_of(index), None, self.open.get());
        while let Some(upvalue) = below.filter(|upvalue| upvalue.location().get() >= place) {
            if upvalue.location().get() == place {
                return Ok(upvalue);
            }
            (above, below) = (Some(upvalue), upvalue.next_open());
        }
        let upvalue = pages.new_upvalue(Packed::NIL)?;
        upvalue.location().set(place);
        upvalue.set_next_open(below);
        match above {
            Some(above) => above.set_next_open(Some(upvalue)),
            None => self.open.set(Some(upvalue)),
        }
        Ok(upvalue)
    }

    #[inline(always)]
    pub fn has_open_upvalue(&self, from: NonNull<Place>) -> bool {
        self.open
            .get()
            .is_some_and(|upvalue| upvalue.location().get() >= from)
    }

    /// Closes the upvalues at `from` and above, and reports each to `closed`.
    #[inline(always)]
    pub fn close_upvalues(&self, from: NonNull<Place>, mut closed: impl FnMut(Gc<Upvalue>)) {
        while let Some(upvalue) = self
            .open
            .get()
            .filter(|upvalue| upvalue.location().get() >= from)
        {
            self.open.set(upvalue.next_open());
            upvalue.close();
            closed(upvalue);
        }
    }

    /// A quick test, which rules out any variable to be closed.
    #[inline(always)]
    pub fn has_closables(&self) -> bool {
        // SAFETY: this reads the length and keeps no reference, and no borrow lasts across a call.
        unsafe { !(*self.closing.as_ptr()).is_empty() }
    }

    /// The innermost to-be-closed variable, if it is at `from` or above.
    #[inline(always)]
    pub fn next_to_close(&self, from: usize) -> Option<usize> {
        self.closing
            .borrow()
            .last()
            .map(|&index| index as usize)
            .filter(|&index| index >= from)
    }
}
