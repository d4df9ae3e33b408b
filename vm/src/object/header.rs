//! What all heap objects share: the header, and the pointer to one.

use std::cell::Cell;
use std::ops::Deref;
use std::ptr::NonNull;
use std::{fmt, ptr};

use super::{
    Array, Closure, NativeClosure, Proto, Str, Table, Thread, Transform, Upvalue, Userdata,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    Free,
    /// The slots or items of a table, once they have outgrown its own cell.
    Buffer,
    Closure,
    Table,
    Upvalue,
    Str,
    Transform,
    NativeClosure,
    Userdata,
    Thread,
    Proto,
    Array,
}

impl Kind {
    pub const COUNT: usize = Kind::Array as usize + 1;
}

#[repr(C)]
pub struct Header {
    pub(super) kind: Kind,
    /// `marks.rs` has its bits.
    pub mark: Cell<u8>,
}

/// The first field of an object of type `T`. Only allocating a `T` makes one.
#[repr(transparent)]
pub struct Object<T>(Header, std::marker::PhantomData<T>);

impl<T> Object<T> {
    #[inline(always)]
    pub(super) fn new(kind: Kind, mark: u8) -> Object<T> {
        Object(
            Header {
                kind,
                mark: Cell::new(mark),
            },
            std::marker::PhantomData,
        )
    }
}

/// A pointer to a heap object. Objects never move.
#[repr(transparent)]
pub struct Gc<T>(NonNull<T>);

/// An object with its type recovered.
pub enum View {
    Leaf,
    Table(Gc<Table>),
    Closure(Gc<Closure>),
    Upvalue(Gc<Upvalue>),
    NativeClosure(Gc<NativeClosure>),
    Userdata(Gc<Userdata>),
    Thread(Gc<Thread>),
    Proto(Gc<Proto>),
    Array(Gc<Array>),
}

impl<T> Gc<T> {
    /// # Safety
    /// `cell` is a fresh allocation with room for a `T`, which is `repr(C)` and starts with its header.
    #[inline(always)]
    pub(super) unsafe fn initialise(cell: NonNull<u8>, object: T) -> Gc<T> {
        const { assert!(align_of::<T>() <= align_of::<super::pages::Grain>()) };
        // SAFETY: the caller vouches for the cell.
        unsafe { cell.cast().write(object) };
        Gc(cell.cast())
    }

    /// # Safety
    /// `address` came from [`Gc::address`] on an object of type `T`.
    #[inline(always)]
    pub unsafe fn from_address(address: usize) -> Gc<T> {
        // SAFETY: the address of an object is not null.
        Gc(unsafe { NonNull::new_unchecked(ptr::with_exposed_provenance_mut(address)) })
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0.as_ptr().expose_provenance()
    }

    #[inline(always)]
    pub fn erase(self) -> Gc<Header> {
        Gc(self.0.cast())
    }

    #[inline(always)]
    pub(super) fn as_ptr(self) -> NonNull<T> {
        self.0
    }

    /// Where the variable part of the object starts.
    #[inline(always)]
    pub(super) fn tail<E>(self) -> NonNull<E> {
        const { assert!(size_of::<T>().is_multiple_of(align_of::<E>())) };
        // SAFETY: one past the object is within its allocation or at its end.
        unsafe { self.0.add(1).cast() }
    }
}

impl Gc<Header> {
    pub fn kind(self) -> Kind {
        self.kind
    }

    /// For assertions: no reachable object is.
    #[inline(always)]
    pub fn is_freed(self) -> bool {
        self.kind == Kind::Free
    }

    /// Whether it is a value without identity, which refers to nothing.
    #[inline(always)]
    pub fn is_plain_data(self) -> bool {
        matches!(self.kind, Kind::Str | Kind::Transform)
    }

    #[inline(always)]
    pub fn view(self) -> View {
        match self.kind {
            Kind::Free | Kind::Buffer | Kind::Str | Kind::Transform => View::Leaf,
            Kind::Array => View::Array(Gc(self.0.cast())),
            Kind::Table => View::Table(Gc(self.0.cast())),
            Kind::Closure => View::Closure(Gc(self.0.cast())),
            Kind::Upvalue => View::Upvalue(Gc(self.0.cast())),
            Kind::NativeClosure => View::NativeClosure(Gc(self.0.cast())),
            Kind::Userdata => View::Userdata(Gc(self.0.cast())),
            Kind::Thread => View::Thread(Gc(self.0.cast())),
            Kind::Proto => View::Proto(Gc(self.0.cast())),
        }
    }

    #[inline(always)]
    pub fn as_str(self) -> Option<Gc<Str>> {
        (self.kind == Kind::Str).then_some(Gc(self.0.cast()))
    }

    #[cfg(jit)]
    pub fn as_closure(self) -> Option<Gc<Closure>> {
        (self.kind == Kind::Closure).then_some(Gc(self.0.cast()))
    }

    #[inline(always)]
    pub fn as_transform(self) -> Option<Gc<Transform>> {
        (self.kind == Kind::Transform).then_some(Gc(self.0.cast()))
    }
}

impl<T> Deref for Gc<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // Cells come from pages, so no sanitizer sees a freed one being used. Only the sweep may
        // look at one, and it does so through the bare header.
        debug_assert!(
            size_of::<T>() == size_of::<Header>() || !self.erase().is_freed(),
            "the rooting rule is broken"
        );
        // SAFETY: the rooting rule keeps the object alive, and objects change only through cells.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for Gc<T> {
    #[inline(always)]
    fn clone(&self) -> Gc<T> {
        *self
    }
}

impl<T> Copy for Gc<T> {}

impl<T> PartialEq for Gc<T> {
    #[inline(always)]
    fn eq(&self, other: &Gc<T>) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Gc<T> {}

impl<T> fmt::Debug for Gc<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl<T> std::hash::Hash for Gc<T> {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
    }
}
