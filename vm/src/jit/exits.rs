//! Leaving machine code for the interpreter.
//!
//! An exit first writes the frames and values out, which cannot fail. Only when the region has gone from
//! the native stack are the tables made that it had put off, since that may collect.
#![allow(unsafe_code)]

use perilune_native::{Kind, Location, Operand, Reason, Saved, SavedRegisters, TableShape};

use super::runtime::TARGET;
use crate::error::Result;
use crate::exec::Activation;
use crate::heap::Heap;
use crate::object::{Callee, ClassId, FrameKind, LayoutId, Packed, TableSize, Wanted};
use crate::state::{Next, State};

/// A value, or the number of a table that has yet to be made.
type Pending = std::result::Result<Packed, usize>;

struct Unmade {
    shape: TableShape,
    class: ClassId,
    values: Vec<Pending>,
}

/// The exit that is under way.
#[derive(Default)]
pub struct Leaving {
    /// Its unit, its number there, and its reason.
    exit: Option<(u32, u32, Reason)>,
    unmade: Vec<Unmade>,
    made: Vec<Packed>,
    /// The places on the stack that wait for a table.
    waiting: Vec<(usize, usize)>,
}

impl Leaving {
    pub fn mark(&self, heap: &mut Heap) {
        for table in &self.unmade {
            heap.marker
                .shade_layout(&heap.layouts, LayoutId(table.shape.layout));
            heap.shade_class(table.class);
            table
                .values
                .iter()
                .flatten()
                .for_each(|&value| heap.marker.shade(value));
        }
        self.made.iter().for_each(|&table| heap.marker.shade(table));
    }
}

impl State {
    /// # Safety
    /// Machine code has saved these registers at this exit of the unit.
    pub(super) unsafe fn write_out(&mut self, registers: &SavedRegisters, number: u32, index: u32) {
        let (jit, stack, numbers) = (
            &mut self.host.jit,
            &self.machine.thread.stack,
            TARGET.registers(),
        );
        let (installed, leaving) = (&jit.units[&number], &mut jit.leaving);
        let (unit, exit) = (&installed.unit, &installed.unit.exits[index as usize]);
        let (snapshot, locations) = (
            &unit.snapshots[exit.snapshot as usize],
            &unit.locations[exit.locations as usize..],
        );
        // SAFETY: the caller's promise. The routine saves every register that a location can name.
        let int = |register: usize| unsafe { registers.ints[register].assume_init() };
        // SAFETY: the same, and the region's frame has the value at that offset, in so many words.
        let read = |operand: Operand, words: usize| unsafe {
            match locations[usize::from(operand)] {
                Location::Register(register @ ..32) => [int(register.into()), 0],
                Location::Register(register) => {
                    registers.vectors[usize::from(register - 32)].assume_init()
                }
                Location::Constant(constant) => unit.constants[constant as usize],
                Location::Stack(offset) => {
                    let start = std::ptr::with_exposed_provenance::<u64>(
                        int(SavedRegisters::STACK) as usize + usize::from(offset),
                    );
                    [start.read(), start.add(words - 1).read()]
                }
            }
        };
        // SAFETY: the compiler keeps the halves of real values, or knows their kinds.
        let value = |saved: Saved| unsafe {
            Ok(Packed::from_bits(match saved {
                Saved::Table(table) => return Err(table.into()),
                Saved::Halves { bits, tag } => [read(bits, 1)[0], read(tag, 1)[0]],
                Saved::Known(kind, payload) => match (kind.tag(), kind) {
                    (Some(tag), _) => [read(payload, 1)[0], tag as u64],
                    (_, Kind::Vec3) => {
                        let [low, high] = read(payload, 2);
                        [
                            low,
                            high & u64::from(u32::MAX)
                                | Packed::vec3(glam::Vec3A::ZERO).to_bits()[1],
                        ]
                    }
                    _ => read(payload, 2),
                },
            }))
        };

        // SAFETY: a region keeps its frame in that register.
        stack.frame.set(unsafe {
            std::ptr::NonNull::new_unchecked(std::ptr::with_exposed_provenance_mut(int(numbers
                .frame
                .into())
                as usize))
        });
        let base = stack.base();
        for (saved, depth) in snapshot.frames.iter().zip(0..) {
            let closure = saved
                .closure
                .and_then(|it| value(Saved::Known(Kind::Closure, it)).ok()?.as_closure());
            if let Some(closure) = closure {
                closure.refresh();
                if depth == 0 {
                    stack.frame().take_over(closure, stack.address_of(base), 0);
                    stack.set(base - 1, closure.into());
                } else {
                    let kind = if saved.is_tail {
                        FrameKind::TailScript
                    } else {
                        FrameKind::Script
                    };
                    let frame = stack.push_frame(
                        kind,
                        Callee::Script(closure),
                        base + saved.base as usize,
                        Wanted(saved.wanted),
                    );
                    frame.extra.set(saved.extra);
                }
            }
            stack.frame().jump(saved.pc as usize);
        }
        for &(index, saved) in &snapshot.values {
            let (index, value) = (base + index as usize, value(saved));
            stack.set(index, value.unwrap_or(Packed::NIL));
            leaving
                .waiting
                .extend(value.err().map(|table| (index, table)));
        }
        if let Some(top) = snapshot.top {
            stack.top.set(base + top as usize);
        }
        leaving
            .unmade
            .extend(snapshot.tables.iter().map(|table| Unmade {
                shape: table.shape,
                class: ClassId(table.class),
                values: table.values.iter().map(|&saved| value(saved)).collect(),
            }));
        leaving.exit = Some((number, index, exit.reason));
        self.machine.budget.fuel = int(numbers.fuel.into()) as isize;
        self.machine.budget.refund(snapshot.refund);
    }

    /// Finishes an exit, and runs its instruction unless the slice has ended or that has a breakpoint.
    #[inline(never)]
    pub fn resume_interpreting(&mut self) -> Result<Next> {
        let Some((number, exit, reason)) = self.host.jit.leaving.exit.take() else {
            return Ok(Next::Script);
        };
        let is_for_collector = reason == Reason::Declined && self.collection_is_due();
        if !self.host.jit.leaving.unmade.is_empty() {
            let made = self.make_tables();
            self.host.jit.leaving = Leaving::default();
            made?;
        }
        let frame = Activation::current(self);
        let is_at_breakpoint = frame.closure.proto.has_breakpoint(frame.pc);
        match reason {
            Reason::Room(values, frames) => self.make_spare_room(values.into(), frames.into()),
            _ if is_for_collector => {}
            Reason::Unreached if is_at_breakpoint => {}
            // The instruction may be one that allocates nothing, and the region would only come back.
            Reason::Memory | Reason::Fuel => self.allocating(&[], |_| Ok(()))?,
            _ => {
                let exits = &mut self.host.jit.function(frame.closure.proto).exits;
                *exits.entry((frame.pc as u32, reason)).or_default() += 1;
                self.review_exit(number, exit, reason);
            }
        }
        if self.budget.fuel < 0 || is_at_breakpoint {
            return Ok(Next::Script);
        }
        let next = self.step()?;
        self.settle(next)
    }

    fn make_tables(&mut self) -> Result<()> {
        for index in 0..self.host.jit.leaving.unmade.len() {
            let TableShape {
                layout,
                slots,
                room,
                items,
            } = self.host.jit.leaving.unmade[index].shape;
            let size = TableSize { slots, items: room };
            let table = self.allocating(&[], |heap| {
                (heap
                    .prepare(size.bytes())?
                    .new_table(LayoutId(layout), size, items))
                .ok_or(crate::object::OutOfMemory)
            })?;
            let leaving = &mut self.host.jit.leaving;
            table.class.set(leaving.unmade[index].class);
            for (place, value) in table
                .slots()
                .iter()
                .chain(table.items())
                .zip(&leaving.unmade[index].values)
            {
                place.set(value.unwrap_or_else(|other| leaving.made[other]));
            }
            leaving.made.push(table.into());
        }
        let leaving = &self.host.jit.leaving;
        leaving
            .waiting
            .iter()
            .for_each(|&(index, table)| self.thread.stack.set(index, leaving.made[table]));
        Ok(())
    }

    /// Grows the stack to so many values from the base, and further frames, if that is easy. Otherwise
    /// the interpreter finds out what is really needed.
    fn make_spare_room(&mut self, values: usize, frames: usize) {
        let (stack, allocator) = (&self.machine.thread.stack, self.machine.heap.allocator());
        let (end, capacity) = (stack.base() + values, stack.values().len());
        if end > capacity && end <= crate::object::MAX_STACK {
            stack
                .resize_values(
                    allocator,
                    (capacity + capacity / 2).clamp(end, crate::object::MAX_STACK),
                )
                .ok();
        }
        let count = stack.frames().len();
        if count + frames > stack.frame_capacity() {
            stack
                .resize_frames(allocator, count + frames.max(count))
                .ok();
        }
    }
}
