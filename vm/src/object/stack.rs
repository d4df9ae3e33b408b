//! A thread's registers and activation records.
//!
//! A frame is a window on the values. Its links are in a second array that no instruction can
//! address, so bytecode cannot forge them.
//! - Every value up to the capacity is initialised, and the collector marks or clears each one.
//! - A script frame's whole window lies within the capacity.
//! - The first frame is a placeholder, so there is always a top frame.
//! - Open upvalues are listed from the highest down, and a register has at most one.
//! - Slices and frames are stale once the stack has been resized.

mod copy;
mod extent;
mod foreign;

use std::cell::{Cell, RefCell};
use std::ptr::{self, NonNull};
use std::slice;

use perilune_bytecode::MAX_REGISTERS;

pub use self::copy::StackCopy;
pub use self::extent::MAX_STACK;
pub use self::foreign::NewFrame;
use super::{
    Allocator, Callee, Closure, Frame, FrameKind, Gc, HeapVec, OutOfMemory, Packed, Pages, Place,
    Upvalue, Wanted,
};

const INITIAL_VALUES: usize = 10;
const INITIAL_FRAMES: usize = 3;

pub struct Stack {
    pub(super) values: Cell<NonNull<Place>>,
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
    pub(super) open: Cell<Option<Gc<Upvalue>>>,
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
            // Handlers find the position of an instruction through the closure.
            if closure.entry().is_none() {
                closure.refresh();
            }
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
            self.top.set(self.top.get().min(capacity));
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

    /// Makes a closed upvalue that of a register. False unless that is above all that are open.
    pub fn reopen(&self, upvalue: Gc<Upvalue>, index: usize) -> bool {
        if upvalue.is_open()
            || index >= self.values().len()
            || self.has_open_upvalue(self.address_of(index))
        {
            return false;
        }
        upvalue.location().set(self.address_of(index));
        upvalue.set_next_open(self.open.replace(Some(upvalue)));
        true
    }

    #[inline(always)]
    pub fn has_open_upvalue(&self, from: NonNull<Place>) -> bool {
        self.open
            .get()
            .is_some_and(|upvalue| upvalue.location().get() >= from)
    }

    /// The open upvalues at `from` and above.
    #[inline(always)]
    pub fn upvalues_from(&self, from: NonNull<Place>) -> impl Iterator<Item = Gc<Upvalue>> {
        self.open_upvalues()
            .take_while(move |upvalue| upvalue.location().get() >= from)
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

    /// Lists a variable as to be closed, if it is above all others and the list has room.
    #[inline(always)]
    pub fn try_list_closable(&self, index: usize) -> bool {
        let is_in_order = self.next_to_close(index).is_none();
        is_in_order
            && self
                .closing
                .borrow_mut()
                .push_within_capacity(index as u32)
                .is_ok()
    }
}
