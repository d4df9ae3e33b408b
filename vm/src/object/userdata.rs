//! Userdata: a Rust value that scripts can hold.

use std::any::{Any, TypeId};
use std::cell::{Cell, Ref, RefCell, RefMut};
use std::ptr::NonNull;
use std::slice;

use super::{ClassId, Gc, HandleVisitor, Kind, Object, OutOfMemory, Packed, Pages, Place, contain};

/// Shows the handles that a userdata's value keeps behind pointers.
pub type VisitHandles = fn(&dyn Any, &mut HandleVisitor<'_>);

/// Followed by its user values.
#[repr(C, align(8))]
pub struct Userdata {
    object: Object<Userdata>,
    pub finalizable: Cell<bool>,
    /// After the user values come the length of a block of bytes, and the block.
    has_block: bool,
    pub class: Cell<ClassId>,
    user_value_count: u32,
    tenure: Cell<Tenure>,
    /// It is listed among the holders of handles.
    pub(super) is_holder: Cell<bool>,
    /// Set if the data is of a type that may have handles.
    pub visit_handles: Cell<Option<VisitHandles>>,
    data_bytes: usize,
    pub type_id: TypeId,
    /// A value of the type `type_id`, unless that has not come yet or its loan has ended.
    data: Cell<Option<NonNull<dyn Any>>>,
    /// Apart from `data`, so that a forgotten borrow cannot keep a loan from ending.
    borrows: RefCell<()>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tenure {
    /// The data is a box of the userdata's own.
    Owned,
    Shared,
    Exclusive,
}

/// Data that the host lends.
pub enum Lent<'a, T> {
    Shared(&'a T),
    Exclusive(&'a mut T),
}

impl Drop for Userdata {
    fn drop(&mut self) {
        if let (Some(data), Tenure::Owned) = (self.data.get(), self.tenure.get()) {
            // SAFETY: `own` leaked this box, and borrows end before the userdata dies.
            drop(unsafe { Box::from_raw(data.as_ptr()) });
        }
    }
}

impl Userdata {
    pub fn size(user_values: usize) -> usize {
        user_values
            .saturating_mul(size_of::<Place>())
            .saturating_add(size_of::<Userdata>())
    }

    /// Where the block starts, as well aligned as the object is.
    #[inline(always)]
    pub fn block_offset(user_values: usize) -> usize {
        (Userdata::size(user_values) + size_of::<usize>()).next_multiple_of(16)
    }

    pub fn data_bytes(&self) -> usize {
        self.data_bytes
    }
}

impl Gc<Userdata> {
    pub fn user_values(&self) -> &[Place] {
        // SAFETY: `new_userdata` initialised that many.
        unsafe { slice::from_raw_parts(self.tail().as_ptr(), self.user_value_count as usize) }
    }

    /// The bytes that C code owns, if it made this userdata.
    #[inline(always)]
    pub fn block(self) -> Option<NonNull<[u8]>> {
        // SAFETY: `new_block` made room for the block, and wrote its length before it.
        self.has_block.then(|| unsafe {
            let offset = Userdata::block_offset(self.user_value_count as usize);
            let start = self.as_ptr().byte_add(offset);
            NonNull::slice_from_raw_parts(start.cast(), start.cast::<usize>().sub(1).read())
        })
    }

    /// Gives a Rust value to a userdata that has only had a block.
    pub fn attach<T: Any + Send>(self, data: T) {
        if self.has_block && self.data.get().is_none() {
            // SAFETY: with no data there is no borrow, and no reference to the object is held.
            unsafe { (&raw mut (*self.as_ptr().as_ptr()).type_id).write(TypeId::of::<T>()) };
            self.own(data);
        }
    }

    fn install<T: Any>(self, data: NonNull<T>, tenure: Tenure) {
        assert!(self.type_id == TypeId::of::<T>() && self.data.get().is_none());
        self.data.set(Some(data));
        self.tenure.set(tenure);
    }

    /// Gives a new userdata its value.
    pub fn own<T: Any + Send>(self, data: T) {
        self.install(NonNull::from(Box::leak(Box::new(data))), Tenure::Owned);
    }

    /// Has a new userdata stand for `data` while `body` runs. The caller keeps the userdata rooted,
    /// and lets no borrow that `body` takes outlive it.
    pub fn lend<T: Any, R>(self, data: Lent<'_, T>, body: impl FnOnce() -> R) -> R {
        struct Recall(Gc<Userdata>);

        impl Drop for Recall {
            fn drop(&mut self) {
                self.0.data.set(None);
            }
        }

        match data {
            Lent::Shared(data) => self.install(NonNull::from(data), Tenure::Shared),
            Lent::Exclusive(data) => self.install(NonNull::from(data), Tenure::Exclusive),
        }
        let _recall = Recall(self);
        body()
    }

    #[inline(always)]
    fn parts<'a, T: Any>(self) -> Option<(&'a RefCell<()>, NonNull<T>)> {
        let data = self
            .data
            .get()
            .filter(|_| self.type_id == TypeId::of::<T>())?;
        // SAFETY: the rooting rule.
        Some((unsafe { &self.as_ptr().as_ref().borrows }, data.cast()))
    }

    /// The Rust value, which lasts as long as the userdata is rooted.
    #[inline(always)]
    pub fn borrow_data<'a, T: Any>(self) -> Option<Ref<'a, T>> {
        let (borrows, data) = self.parts::<T>()?;
        // SAFETY: the data is a live `T`, and `borrows` rules out a mutable borrow.
        Some(Ref::map(borrows.try_borrow().ok()?, |()| unsafe {
            data.as_ref()
        }))
    }

    #[inline(always)]
    pub fn borrow_data_mut<'a, T: Any>(self) -> Option<RefMut<'a, T>> {
        let (borrows, mut data) = self
            .parts::<T>()
            .filter(|_| self.tenure.get() != Tenure::Shared)?;
        // SAFETY: the data is a live `T` that may change, and `borrows` rules out any other borrow.
        Some(RefMut::map(borrows.try_borrow_mut().ok()?, |()| unsafe {
            data.as_mut()
        }))
    }

    #[inline(always)]
    pub fn may_hold_handles(self) -> bool {
        self.visit_handles.get().is_some()
    }

    /// Lets `look` see the data, if that may have handles and nothing else can be using it.
    pub(super) fn inspect(self, look: impl FnOnce(&dyn Any, VisitHandles)) {
        if let (Some(data), Some(visit)) = (self.data.get(), self.visit_handles.get())
            && let Ok(_exclusive) = self.borrows.try_borrow_mut()
        {
            // SAFETY: the data is live, and `borrows` rules out any other borrow.
            contain(|| look(unsafe { data.as_ref() }, visit));
        }
    }

    /// Drops the data ahead of the userdata, unless it is borrowed or the host's.
    pub fn drop_data(self) {
        if self.tenure.get() == Tenure::Owned
            && self.borrows.try_borrow_mut().is_ok()
            && let Some(data) = self.data.take()
        {
            // SAFETY: `own` leaked this box, and nothing borrows it.
            contain(|| drop(unsafe { Box::from_raw(data.as_ptr()) }));
        }
    }

    /// Moves the data out, unless it is borrowed or the host's.
    pub fn take_data<T: Any>(self) -> Option<T> {
        let (borrows, data) = self
            .parts::<T>()
            .filter(|_| self.tenure.get() == Tenure::Owned)?;
        borrows.try_borrow_mut().ok()?;
        self.data.set(None);
        // SAFETY: `own` leaked this box, which has a `T`, and nothing borrows it.
        Some(*unsafe { Box::from_raw(data.as_ptr()) })
    }

    /// Makes a new userdata one whose lending has ended.
    pub fn mark_as_lent(self) {
        assert!(self.data.get().is_none());
        self.tenure.set(Tenure::Exclusive);
    }

    /// Why a borrow of the right type has failed.
    pub fn refusal(self) -> &'static str {
        match (self.data.get(), self.tenure.get()) {
            (None, Tenure::Owned) => "has been dropped",
            (None, _) => "is no longer lent",
            (_, Tenure::Shared) => "is read-only",
            _ => "is borrowed already",
        }
    }
}

impl Pages {
    /// A userdata that is still to be given its `T`.
    pub fn new_userdata<T: Any>(
        &mut self,
        user_values: usize,
    ) -> Result<Gc<Userdata>, OutOfMemory> {
        u32::try_from(user_values)?;
        self.allocator.charge(size_of::<T>())?;
        let cell = self.take(Kind::Userdata, Userdata::size(user_values));
        let cell = cell.inspect_err(|_| self.allocator.refund(size_of::<T>()))?;
        // No block starts at an odd address.
        self.allocator
            .bills()
            .add(cell.addr().get() + 1, size_of::<T>());
        // SAFETY: the cell is fresh, with room for the userdata and its user values.
        Ok(unsafe { self.start_userdata::<T>(cell, user_values, false) })
    }

    /// A userdata with a block of `bytes` bytes, which are not initialised.
    pub fn new_block(
        &mut self,
        user_values: usize,
        bytes: usize,
    ) -> Result<Gc<Userdata>, OutOfMemory> {
        u32::try_from(user_values)?;
        let offset = Userdata::block_offset(user_values);
        let cell = self.take(
            Kind::Userdata,
            offset.checked_add(bytes).ok_or(OutOfMemory)?,
        )?;
        // SAFETY: the cell is fresh, with room for the userdata, its user values and the length.
        unsafe {
            cell.add(offset).cast::<usize>().sub(1).write(bytes);
            Ok(self.start_userdata::<()>(cell, user_values, true))
        }
    }

    /// # Safety
    /// `cell` is fresh, with room for a userdata and its user values.
    unsafe fn start_userdata<T: Any>(
        &self,
        cell: NonNull<u8>,
        user_values: usize,
        has_block: bool,
    ) -> Gc<Userdata> {
        let userdata = Userdata {
            object: Object::new(Kind::Userdata, self.new_mark),
            finalizable: Cell::new(false),
            has_block,
            class: Cell::new(ClassId::NONE),
            user_value_count: user_values as u32,
            is_holder: Cell::new(false),
            visit_handles: Cell::new(None),
            data_bytes: size_of::<T>(),
            type_id: TypeId::of::<T>(),
            data: Cell::new(None),
            tenure: Cell::new(Tenure::Owned),
            borrows: RefCell::new(()),
        };
        // SAFETY: the caller's promise.
        unsafe {
            let userdata = Gc::initialise(cell, userdata);
            for index in 0..user_values {
                userdata.tail().add(index).write(Packed::NIL);
            }
            userdata
        }
    }
}
