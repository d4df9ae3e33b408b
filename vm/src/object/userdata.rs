//! Userdata: a Rust value that scripts can hold.

use std::any::{Any, TypeId};
use std::cell::{Cell, Ref, RefCell, RefMut};
use std::ptr::NonNull;
use std::rc::Rc;
use std::slice;

use super::{
    Belongings, ClassId, Gc, HandleVisitor, Kind, Object, OutOfMemory, Packed, Pages, Place,
    contain,
};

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
    user_value_count: u16,
    tenure: Cell<Tenure>,
    /// It is listed among the holders of handles.
    pub(super) is_holder: Cell<bool>,
    data_bytes: u32,
    /// Set if the data is of a type that may have handles.
    pub visit_handles: Cell<Option<VisitHandles>>,
    /// Set once a snapshot has shared the data, which this then owns.
    shared: Cell<Option<Rc<SharedData>>>,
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

/// The box of a userdata, which snapshots keep alive with it.
pub struct SharedData(NonNull<dyn Any>);

impl Drop for SharedData {
    fn drop(&mut self) {
        // SAFETY: it has taken the box over, and the userdata that uses that has a share.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

impl Drop for Userdata {
    fn drop(&mut self) {
        if let (Some(data), Tenure::Owned, None) =
            (self.data.get(), self.tenure.get(), self.shared.take())
        {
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
        self.data_bytes as usize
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

    /// A copy of the block. Bytes that C code has not written are whatever is there.
    pub fn block_bytes(self) -> Option<Vec<u8>> {
        let block = self.block()?;
        // SAFETY: each is in the block, and a volatile read assumes nothing of its value.
        Some(
            (0..block.len())
                .map(|at| unsafe { block.cast::<u8>().add(at).read_volatile() })
                .collect(),
        )
    }

    /// Does nothing unless the block has that length.
    pub fn fill_block(self, bytes: &[u8]) {
        if let Some(block) = self.block().filter(|block| block.len() == bytes.len()) {
            // SAFETY: no reference to a block is ever held.
            unsafe {
                block
                    .cast::<u8>()
                    .as_ptr()
                    .copy_from(bytes.as_ptr(), bytes.len())
            };
        }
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

    pub fn own_boxed(self, data: Box<dyn Any>) {
        assert!(self.type_id == (*data).type_id() && self.data.get().is_none());
        self.data.set(Some(NonNull::from(Box::leak(data))));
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
        if self.borrows.try_borrow_mut().is_ok() {
            let data = self.disown();
            contain(|| drop(data));
        }
    }

    pub fn owns_data(self) -> bool {
        self.tenure.get() == Tenure::Owned && self.data.get().is_some()
    }

    /// Lets `look` see the data, unless there is none or it is borrowed.
    pub fn with_data<R>(self, look: impl FnOnce(&dyn Any) -> R) -> Option<R> {
        let (data, _exclusive) = (self.data.get()?, self.borrows.try_borrow_mut().ok()?);
        // SAFETY: the data is live, and `borrows` rules out any other borrow.
        Some(look(unsafe { data.as_ref() }))
    }

    /// A share of the data that it owns.
    pub(super) fn share(self) -> Option<Rc<SharedData>> {
        let data = self.data.get().filter(|_| self.owns_data())?;
        let shared = self
            .shared
            .take()
            .unwrap_or_else(|| Rc::new(SharedData(data)));
        self.shared.set(Some(shared.clone()));
        Some(shared)
    }

    /// Gives up the data that it owns. No borrow of that may be in use.
    pub fn disown(self) -> Option<Belongings> {
        let data = self.owns_data().then(|| self.data.take())??;
        Some(match self.shared.take() {
            Some(shared) => Belongings::Shared(shared),
            // SAFETY: `own` leaked this box.
            None => Belongings::Copied(unsafe { Box::from_raw(data.as_ptr()) }, None),
        })
    }

    /// # Safety
    /// The data is of its type. Any that it seems to have is stale, and is not dropped.
    pub unsafe fn adopt(self, data: Belongings) {
        let (data, shared) = match data {
            Belongings::Shared(shared) => (shared.0, Some(shared)),
            Belongings::Copied(data, _) => (NonNull::from(Box::leak(data)), None),
            _ => unreachable!("a userdata has data"),
        };
        std::mem::forget(self.shared.replace(shared));
        self.data.set(Some(data));
    }

    /// Moves the data out, unless it is borrowed, the host's, or a snapshot's too.
    pub fn take_data<T: Any>(self) -> Option<T> {
        let (borrows, data) = self
            .parts::<T>()
            .filter(|_| self.tenure.get() == Tenure::Owned)?;
        borrows.try_borrow_mut().ok()?;
        match self.shared.take().map(Rc::try_unwrap) {
            Some(Err(shared)) => {
                self.shared.set(Some(shared));
                return None;
            }
            last_share => std::mem::forget(last_share),
        }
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
    /// A userdata that is still to be given its data, which has this type and size.
    #[inline]
    pub fn new_userdata(
        &mut self,
        id: TypeId,
        bytes: usize,
        user_values: usize,
    ) -> Result<Gc<Userdata>, OutOfMemory> {
        let (count, data_bytes) = (u16::try_from(user_values)?, u32::try_from(bytes)?);
        self.allocator.charge(bytes)?;
        let cell = self.take(Kind::Userdata, Userdata::size(user_values));
        let cell = cell.inspect_err(|_| self.allocator.refund(bytes))?;
        // No block starts at an odd address.
        self.allocator.bills().add(cell.addr().get() + 1, bytes);
        // SAFETY: the cell is fresh, with room for the userdata and its user values.
        Ok(unsafe { self.start_userdata(cell, (id, data_bytes), count, false) })
    }

    /// A userdata with a block of `bytes` bytes, which are not initialised.
    pub fn new_block(
        &mut self,
        user_values: usize,
        bytes: usize,
    ) -> Result<Gc<Userdata>, OutOfMemory> {
        let count = u16::try_from(user_values)?;
        let offset = Userdata::block_offset(user_values);
        let cell = self.take(
            Kind::Userdata,
            offset.checked_add(bytes).ok_or(OutOfMemory)?,
        )?;
        // SAFETY: the cell is fresh, with room for the userdata, its user values and the length.
        unsafe {
            cell.add(offset).cast::<usize>().sub(1).write(bytes);
            Ok(self.start_userdata(cell, (TypeId::of::<()>(), 0), count, true))
        }
    }

    /// # Safety
    /// `cell` is fresh, with room for a userdata and its user values.
    unsafe fn start_userdata(
        &self,
        cell: NonNull<u8>,
        (type_id, data_bytes): (TypeId, u32),
        user_values: u16,
        has_block: bool,
    ) -> Gc<Userdata> {
        let userdata = Userdata {
            object: Object::new(Kind::Userdata, self.birth_mark),
            finalizable: Cell::new(false),
            has_block,
            class: Cell::new(ClassId::NONE),
            user_value_count: user_values,
            is_holder: Cell::new(false),
            visit_handles: Cell::new(None),
            data_bytes,
            type_id,
            shared: Cell::new(None),
            data: Cell::new(None),
            tenure: Cell::new(Tenure::Owned),
            borrows: RefCell::new(()),
        };
        // SAFETY: the caller's promise.
        unsafe {
            let userdata = Gc::initialise(cell, userdata);
            for index in 0..user_values.into() {
                userdata.tail().add(index).write(Packed::NIL);
            }
            userdata
        }
    }
}
