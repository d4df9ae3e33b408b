//! The accesses that every call of the C API makes, by address and with one comparison each.

use std::cell::Cell;
use std::ptr::NonNull;

use perilune_bytecode::MAX_REGISTERS;

use super::Stack;
use crate::object::{Callee, Closure, Code, Frame, FrameKind, Gc, Packed, Place, Wanted};

/// What has just been written to a script's frame.
pub struct NewFrame {
    pub(crate) closure: Gc<Closure>,
    pub(crate) frame: NonNull<Frame>,
    pub(crate) base: NonNull<Place>,
    pub(crate) ip: *const Code,
}

/// # Safety
/// `place` is the address of one of a stack's values.
#[inline(always)]
unsafe fn place_at<'a>(place: *mut Place) -> &'a Place {
    // SAFETY: the caller's promise. Saying that it is not null spares an `Option` of it a test.
    unsafe {
        std::hint::assert_unchecked(!place.is_null());
        &*place
    }
}

impl Stack {
    #[inline(always)]
    fn top_address(&self) -> *mut Place {
        self.values.get().as_ptr().wrapping_add(self.top.get())
    }

    /// The place at the top, if the stack has one.
    #[inline(always)]
    pub fn vacancy(&self) -> Option<&Place> {
        let place = self.top_address();
        // SAFETY: it lies between the start and the end.
        (place < self.values_end.get().as_ptr()).then(|| unsafe { place_at(place) })
    }

    /// Whether `count` values fit above the top.
    #[inline(always)]
    pub fn has_room(&self, count: usize) -> bool {
        self.top_address().wrapping_add(count) <= self.values_end.get().as_ptr()
    }

    /// A value of the top frame that is below the top, counting from 0 at its base.
    ///
    /// # Safety
    /// The top is within the values, as it is while the top frame is no script's.
    #[inline(always)]
    pub unsafe fn above_base(&self, offset: u32) -> Option<&Place> {
        let place = self
            .frame()
            .base
            .get()
            .as_ptr()
            .wrapping_add(offset as usize);
        // SAFETY: it lies between a base and the top.
        (place < self.top_address()).then(|| unsafe { place_at(place) })
    }

    /// A value below the top, counting down from 0.
    ///
    /// # Safety
    /// As for [`Stack::above_base`].
    #[inline(always)]
    pub unsafe fn below_top(&self, depth: u32) -> Option<&Place> {
        let (depth, top) = (depth as usize, self.top.get());
        // SAFETY: it lies between the start and the top.
        (depth < top).then(|| unsafe { place_at(self.values.get().as_ptr().add(top - depth - 1)) })
    }

    /// Pops a native's frame whose caller takes one result at most, and puts its result, or nil if
    /// `count` is 0, where that wants it. False if there is more to do than that.
    ///
    /// # Safety
    /// The top frame is a native's, so the top is within the values and a function is below the base.
    #[inline(always)]
    pub unsafe fn pop_with_top_result(&self, count: u32) -> bool {
        let (frame, top) = (self.frame.get(), self.top_address());
        let base = self.frame().base.get();
        let wanted = self.frame().wanted.get();
        let register = wanted.register_offset();
        if count > 1 || (wanted.0 > 1 && register.is_none()) || self.has_closables() {
            return false;
        }
        // SAFETY: the caller's promise, and a result is read only from between the base and the top.
        // A register's offset was an operand of the caller's instruction.
        unsafe {
            let result = match count {
                0 => Packed::NIL,
                _ if top > base.as_ptr() => (*top.sub(1)).get(),
                _ => return false,
            };
            let place = match register {
                Some(offset) => frame.sub(1).as_ref().base.get().byte_add(offset),
                None => base.sub(1),
            };
            place.as_ref().set(result);
            self.frame.set(frame.sub(1));
        }
        true
    }

    /// Pushes a hidden frame, and one for the function that is below the top `args` values. `None`
    /// unless that is a linked script which takes exactly those, and there is room.
    #[inline(always)]
    pub fn push_hidden_call(&self, kind: FrameKind, args: usize) -> Option<NewFrame> {
        let (top, end) = (self.top_address(), self.values_end.get().as_ptr());
        let func = top.wrapping_sub(args + 1);
        if args > MAX_REGISTERS
            || top > end
            || func < self.frame().base.get().as_ptr()
            || func >= top
        {
            return None;
        }
        if self.frame.get().as_ptr().wrapping_add(2) >= self.frames_end.get().as_ptr() {
            return None;
        }
        // SAFETY: the function is within the values, two frames are spare, and they are written
        // only once the window is known to fit.
        unsafe {
            let func = NonNull::new_unchecked(func);
            let closure = func.as_ref().get().as_closure()?;
            let (ip, base) = (closure.direct_entry(args)?, func.add(1));
            if base.as_ptr().wrapping_byte_add(closure.frame_bytes()) > end {
                return None;
            }
            let (hidden, frame) = (self.frame.get().add(1), self.frame.get().add(2));
            Frame::start_native(hidden, kind, Callee::None, func, Wanted::NATIVE, 0);
            Frame::start_script(frame, closure, base, Wanted::NATIVE, 0);
            (&raw mut (*frame.as_ptr()).ip).write(Cell::new(ip));
            self.frame.set(frame);
            Some(NewFrame {
                closure,
                frame,
                base,
                ip,
            })
        }
    }
}
