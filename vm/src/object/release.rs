//! What dying objects give back.

use super::{Allocator, ClassId, Gc, Header, Kind, Str, Transform, View, contain};

/// The indexes that refer to objects without keeping them alive.
pub trait Remains {
    fn forget_string(&mut self, string: Gc<Str>);
    fn forget_key(&mut self, key: Gc<Transform>);
    fn forget_class(&mut self, class: ClassId);
    fn forget_owner(&mut self, owner: Gc<Header>);
}

impl Gc<Header> {
    /// Frees what the object owns, and says whether its cell may be reused.
    ///
    /// # Safety
    /// Nothing that lives refers to the object.
    #[inline(always)]
    pub(super) unsafe fn release(
        self,
        live_mark: u8,
        allocator: &Allocator,
        remains: &mut impl Remains,
    ) -> bool {
        match self.view() {
            View::Table(table) if table.owns_nothing() => true,
            // Its dead thread still lists it, and closes it when that is released.
            View::Upvalue(upvalue) if upvalue.is_open() => {
                self.mark.set(live_mark);
                false
            }
            _ if matches!(self.kind, Kind::Buffer | Kind::Closure | Kind::Upvalue) => true,
            _ if let Some(string) = self.as_str() => {
                if string.is_interned() {
                    remains.forget_string(string);
                }
                true
            }
            _ if self.as_transform().is_some_and(|it| !it.is_key()) => true,
            _ => {
                // SAFETY: the caller's promise.
                unsafe { self.release_owner(allocator, remains) };
                true
            }
        }
    }

    /// # Safety
    /// As for `release`.
    #[inline(never)]
    unsafe fn release_owner(self, allocator: &Allocator, remains: &mut impl Remains) {
        if let Some(key) = self.as_transform() {
            return remains.forget_key(key);
        } else if !matches!(self.kind, Kind::Table | Kind::Array) {
            remains.forget_owner(self);
        }
        // SAFETY: the object is dead, so this is the last use of what it owns.
        unsafe {
            match self.view() {
                View::Table(table) => table.release(allocator, remains),
                View::Thread(thread) => {
                    thread.stack.release(allocator);
                    thread.as_ptr().drop_in_place();
                }
                View::Proto(proto) => proto.as_ptr().drop_in_place(),
                View::Array(array) => array.as_ptr().drop_in_place(),
                View::NativeClosure(closure) => drop_host_data(closure),
                View::Userdata(userdata) => {
                    allocator.refund(userdata.data_bytes());
                    allocator.bills().remove(userdata.address() + 1);
                    drop_host_data(userdata);
                }
                View::Leaf | View::Closure(_) | View::Upvalue(_) => {}
            }
        }
    }
}

/// # Safety
/// The object is not used again.
unsafe fn drop_host_data<T>(object: Gc<T>) {
    // A panic must not leave the sweep half done.
    // SAFETY: the caller's promise.
    contain(|| unsafe { object.as_ptr().drop_in_place() });
}
