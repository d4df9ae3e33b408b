//! Closures, and upvalues: the locals that they have captured.
//!
//! An upvalue points into a stack while its local is in scope, and at its own value afterwards.
//! We store a pointer, not an index: reads are frequent, and moving a stack is rare.

use std::cell::{Cell, OnceCell};
use std::ptr::NonNull;
use std::rc::Rc;
use std::{ptr, slice};

use super::{Code, Doc, Flow, Gc, Kind, Native, Object, Packed, Pages, Place, Proto, Signature};
use crate::error::Result;
use crate::object::OutOfMemory;
use crate::state::Scope;

/// Whether machine code may count on an upvalue's being changed only by its program's own instructions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    Unasked,
    Given,
    /// The debug library has changed it, or has given it to another function.
    Lost,
}

#[repr(C)]
pub struct Upvalue {
    object: Object<Upvalue>,
    pub trust: Cell<Trust>,

    pub(super) location: Cell<NonNull<Place>>,
    /// The value once closed. While open, the address of the thread's next open upvalue.
    own: Place,
}

impl Gc<Upvalue> {
    #[inline(always)]
    pub fn place(&self) -> &Place {
        // SAFETY: a stack moves its open upvalues with it, and closes them before it is freed.
        unsafe { self.location.get().as_ref() }
    }

    #[inline(always)]
    fn own_place(self) -> NonNull<Place> {
        // SAFETY: a field of an object is not null.
        unsafe { NonNull::new_unchecked(&raw mut (*self.as_ptr().as_ptr()).own) }
    }

    #[inline(always)]
    pub fn is_open(self) -> bool {
        self.location.get() != self.own_place()
    }

    #[inline(always)]
    pub(super) fn location(&self) -> &Cell<NonNull<Place>> {
        &self.location
    }

    /// For an open upvalue, the next one down the same stack.
    #[inline(always)]
    pub(super) fn next_open(self) -> Option<Gc<Upvalue>> {
        let address = self.own.get().as_light().filter(|&address| address != 0)?;
        // SAFETY: `set_next_open` stored it, and only `close` overwrites it.
        Some(unsafe { Gc::from_address(address as usize) })
    }

    #[inline(always)]
    pub(super) fn set_next_open(self, next: Option<Gc<Upvalue>>) {
        self.own
            .set(Packed::light(next.map_or(0, Gc::address) as u64));
    }

    #[inline(always)]
    pub(super) fn close(self) {
        self.own.set(self.place().get());
        self.location.set(self.own_place());
    }
}

/// A script function. Followed by its upvalues.
#[repr(C)]
pub struct Closure {
    object: Object<Closure>,
    upvalue_count: u16,
    /// The argument count that needs no adjusting; `NO_ARITY` for varargs and before linking.
    arity: Cell<u16>,
    frame_bytes: u16,
    pub proto: Gc<Proto>,
    /// Copied from the prototype, since a call can start nothing until it has this.
    pub(super) entry: Cell<*const Code>,
}

const NO_ARITY: u16 = u16::MAX;

impl Closure {
    #[inline(always)]
    pub fn size(upvalues: usize) -> usize {
        size_of::<Closure>() + upvalues * size_of::<Gc<Upvalue>>()
    }

    /// The first instruction, if a call with `args` arguments can go straight to it.
    #[inline(always)]
    pub fn direct_entry(&self, args: usize) -> Option<*const Code> {
        if usize::from(self.arity.get()) == args && self.proto.is_open() {
            Some(self.entry.get())
        } else {
            None
        }
    }

    /// The first instruction, if the closure knows that its function is linked.
    #[inline(always)]
    pub fn entry(&self) -> Option<*const Code> {
        Some(self.entry.get()).filter(|entry| !entry.is_null())
    }

    /// Like [`Closure::entry`], if a call can go straight there.
    #[inline(always)]
    pub fn open_entry(&self) -> Option<*const Code> {
        self.entry().filter(|_| self.proto.is_open())
    }

    #[inline(always)]
    pub fn frame_bytes(&self) -> usize {
        self.frame_bytes.into()
    }

    /// Takes note that the prototype may have been linked.
    #[inline(always)]
    pub fn refresh(&self) {
        if let Some(linked) = self.proto.linked() {
            self.entry.set(linked.code.as_ptr());
            self.arity.set(if self.proto.is_vararg {
                NO_ARITY
            } else {
                self.proto.params
            });
        }
    }
}

impl Gc<Closure> {
    /// An upvalue is missing only while the closure is being made.
    #[inline(always)]
    pub fn upvalues(&self) -> &[Cell<Option<Gc<Upvalue>>>] {
        // SAFETY: `new_closure` initialised that many.
        unsafe { slice::from_raw_parts(self.tail().as_ptr(), self.upvalue_count.into()) }
    }

    pub fn upvalue(self, index: usize) -> Option<Gc<Upvalue>> {
        self.upvalues().get(index)?.get()
    }
}

pub type HostFunction = dyn for<'s> Fn(&Scope<'s>) -> Result<Flow> + Send;

pub enum NativeBody {
    Static(&'static Native),
    Boxed(Rc<HostFunction>),
}

/// A native function with state. Followed by its upvalues.
#[repr(C, align(8))]
pub struct NativeClosure {
    object: Object<NativeClosure>,
    upvalue_count: u32,
    /// It reads a field of a host's type, so indexing a value of that type calls it.
    pub is_getter: Cell<bool>,
    /// The key of the mod that has bound a library function to these upvalues, or 0.
    pub tenant_key: Cell<u32>,
    pub body: NativeBody,
    pub signature: Cell<Option<fn() -> Signature>>,
    pub doc: OnceCell<Rc<Doc>>,
}

impl NativeClosure {
    pub fn size(upvalues: usize) -> usize {
        size_of::<NativeClosure>() + upvalues * size_of::<Place>()
    }
}

impl Gc<NativeClosure> {
    /// The body, which lasts as long as the closure is rooted.
    #[inline(always)]
    pub fn body<'a>(self) -> &'a NativeBody {
        // SAFETY: objects never move, and a body never changes.
        unsafe { &(*self.as_ptr().as_ptr()).body }
    }

    #[inline(always)]
    pub fn upvalues(&self) -> &[Place] {
        // SAFETY: `new_native_closure` initialised that many.
        unsafe { slice::from_raw_parts(self.tail().as_ptr(), self.upvalue_count as usize) }
    }
}

impl Pages {
    #[inline(always)]
    pub fn new_upvalue(&mut self, value: Packed) -> Result<Gc<Upvalue>, OutOfMemory> {
        let cell = self.take(Kind::Upvalue, size_of::<Upvalue>())?;
        let object = Object::new(Kind::Upvalue, self.birth_mark);
        let location = Cell::new(NonNull::dangling());
        // SAFETY: the cell is fresh and large enough.
        let upvalue = unsafe {
            Gc::initialise(
                cell,
                Upvalue {
                    object,
                    trust: Cell::new(Trust::Unasked),
                    location,
                    own: Place::new(value),
                },
            )
        };
        upvalue.location.set(upvalue.own_place());
        Ok(upvalue)
    }

    /// A closure whose upvalues the caller fills in before any script sees it.
    #[inline(always)]
    pub fn new_closure(&mut self, proto: Gc<Proto>) -> Result<Gc<Closure>, OutOfMemory> {
        let count = usize::from(proto.upvalue_count);
        let cell = self.take(Kind::Closure, Closure::size(count))?;
        let closure = Closure {
            object: Object::new(Kind::Closure, self.birth_mark),
            upvalue_count: proto.upvalue_count,
            arity: Cell::new(NO_ARITY),
            frame_bytes: proto.registers * size_of::<Place>() as u16,
            proto,
            entry: Cell::new(ptr::null()),
        };
        closure.refresh();
        // SAFETY: the cell is fresh, with room for the closure and `count` upvalues.
        unsafe {
            let closure = Gc::initialise(cell, closure);
            for index in 0..count {
                closure
                    .tail::<Option<Gc<Upvalue>>>()
                    .add(index)
                    .write_volatile(None);
            }
            Ok(closure)
        }
    }

    /// Takes `body` only once nothing can fail.
    pub fn new_native_closure(
        &mut self,
        body: &mut Option<NativeBody>,
        upvalues: &[Packed],
    ) -> Result<Gc<NativeClosure>, OutOfMemory> {
        let upvalue_count = u32::try_from(upvalues.len())?;
        assert!(body.is_some());
        let cell = self.take(Kind::NativeClosure, NativeClosure::size(upvalues.len()))?;
        let body = body.take().ok_or(OutOfMemory)?;
        let object = Object::new(Kind::NativeClosure, self.birth_mark);
        // SAFETY: the cell is fresh, with room for the closure and its upvalues.
        unsafe {
            let closure = Gc::initialise(
                cell,
                NativeClosure {
                    object,
                    upvalue_count,
                    is_getter: Cell::new(false),
                    tenant_key: Cell::new(0),
                    body,
                    signature: Cell::new(None),
                    doc: OnceCell::new(),
                },
            );
            closure
                .tail::<Packed>()
                .as_ptr()
                .copy_from_nonoverlapping(upvalues.as_ptr(), upvalues.len());
            Ok(closure)
        }
    }

    /// `build` receives the prototype's first field.
    pub fn new_proto(
        &mut self,
        build: impl FnOnce(Object<Proto>) -> Proto,
    ) -> Result<Gc<Proto>, OutOfMemory> {
        let cell = self.take(Kind::Proto, size_of::<Proto>())?;
        // SAFETY: the cell is fresh and large enough, and `Proto` starts with its header.
        Ok(unsafe { Gc::initialise(cell, build(Object::new(Kind::Proto, self.birth_mark))) })
    }
}
