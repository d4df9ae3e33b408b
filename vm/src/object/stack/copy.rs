//! A copy of a suspended thread's stack, to which a failed reload takes it back.

use std::ptr::NonNull;

use super::Stack;
use crate::object::{Allocator, Frame, Gc, OutOfMemory, Packed, Upvalue};

/// Whoever holds one keeps its [roots](StackCopy::roots) alive.
pub struct StackCopy {
    values: Vec<Packed>,
    capacity: usize,
    top: usize,
    /// Each with the index of its base.
    frames: Vec<(Frame, usize)>,
    /// From the highest down, each with the index of its register.
    open: Vec<(Gc<Upvalue>, usize)>,
    closing: Vec<u32>,
}

impl StackCopy {
    pub fn roots(&self) -> impl Iterator<Item = Packed> {
        let callees = self.frames.iter().map(|(frame, _)| frame.callee().value());
        let upvalues = self
            .open
            .iter()
            .map(|(upvalue, _)| Packed::reference(upvalue.erase(), 0));
        self.values.iter().copied().chain(callees).chain(upvalues)
    }
}

impl Stack {
    pub fn copy(&self) -> StackCopy {
        // SAFETY: a frame is plain data, and the copy's base is set before it is used again.
        let frame = |frame: &Frame| (unsafe { std::ptr::read(frame) }, self.base_of(frame));
        let upvalue = |upvalue: Gc<Upvalue>| (upvalue, self.index_of(upvalue.location().get()));
        StackCopy {
            values: self
                .values()
                .iter()
                .take(self.live_end())
                .map(|place| place.get())
                .collect(),
            capacity: self.required_capacity().max(self.live_end()),
            top: self.top.get(),
            frames: self.frames().iter().map(frame).collect(),
            open: self.open_upvalues().map(upvalue).collect(),
            closing: self.closing.borrow().to_vec(),
        }
    }

    /// Makes the stack, which is not running, what it was when it was copied. `closed` is told of
    /// each upvalue that this closes.
    pub fn restore(
        &self,
        allocator: &Allocator,
        copy: StackCopy,
        closed: impl FnMut(Gc<Upvalue>),
    ) -> Result<(), OutOfMemory> {
        if self.values().len() < copy.capacity {
            self.resize_values(allocator, copy.capacity)?;
        }
        if self.frame_capacity() < copy.frames.len() {
            self.resize_frames(allocator, copy.frames.len())?;
        }
        let mut closing = self.closing.borrow_mut();
        closing.try_reserve(copy.closing.len())?;
        closing.clear();
        closing.extend(copy.closing);
        self.close_upvalues(self.values.get(), closed);
        for (index, place) in self.values().iter().enumerate() {
            place.set(copy.values.get(index).copied().unwrap_or(Packed::NIL));
        }
        for (upvalue, index) in copy.open.into_iter().rev() {
            upvalue.location().set(self.address_of(index));
            upvalue.set_next_open(self.open.replace(Some(upvalue)));
        }
        for (index, (frame, base)) in copy.frames.into_iter().enumerate() {
            frame.base.set(self.address_of(base));
            // SAFETY: there is room for as many frames, and they are written from the first on.
            let place: NonNull<Frame> = unsafe {
                let place = self.frames.get().add(index);
                place.write(frame);
                place
            };
            self.frame.set(place);
        }
        self.top.set(copy.top.min(self.values().len()));
        Ok(())
    }
}
