//! `lua_State *`: a pointer into a thread, and the way from it to values by index.
//!
//! The commonest API functions have a quick path that calls nothing, and end in a jump to a full
//! one that starts over.

use std::ffi::{c_int, c_void};
use std::hint::cold_path;
use std::mem::offset_of;
use std::ptr::{self, NonNull};

use perilune_vm::foreign::{
    self, Callee, ForeignThread, Gc, NativeClosure, Packed, Place, Stack, State,
};
use perilune_vm::foreign::{Table, Thread};
use perilune_vm::{Error, Result, Scope, ThreadStatus, Value};

use super::context::Context;
use super::types::{REGISTRY, type_code};

const OFFSET: usize = offset_of!(Thread, foreign) + offset_of!(ForeignThread, state);

/// A live thread of a VM that has a [`Context`]. Its top frame is no script's.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct LuaState(NonNull<c_void>);

impl LuaState {
    /// C code reaches the VM through the pointer that this stores, so it comes from the borrow
    /// that lets that code run.
    #[inline(always)]
    pub fn new(state: NonNull<State>, thread: Gc<Thread>) -> LuaState {
        thread.foreign.state.set(Some(state));
        let address = ptr::with_exposed_provenance_mut(thread.address() + OFFSET);
        // SAFETY: it is within an object.
        LuaState(unsafe { NonNull::new_unchecked(address) })
    }

    /// The running thread of a scope's VM, which has a context.
    #[inline(always)]
    pub fn of(cx: &Scope<'_>) -> LuaState {
        let state = foreign::state_of(cx);
        // SAFETY: the scope holds the VM.
        LuaState::new(state, unsafe { state.as_ref() }.thread)
    }

    #[inline(always)]
    pub fn pointer(self) -> *mut c_void {
        self.0.as_ptr()
    }

    #[inline(always)]
    pub fn thread(self) -> Gc<Thread> {
        // SAFETY: `new` added the offset to the address of a thread.
        unsafe { Gc::from_address(self.0.addr().get() - OFFSET) }
    }

    /// The thread, at a constant offset. A [`Gc`] goes through an integer, which hides that.
    #[inline(always)]
    pub fn fields<'a>(self) -> &'a Thread {
        // SAFETY: as in `thread`, and the C contract keeps the thread alive.
        unsafe { self.0.byte_sub(OFFSET).cast().as_ref() }
    }

    #[inline(always)]
    pub fn stack<'a>(self) -> &'a Stack {
        &self.fields().stack
    }

    #[inline(always)]
    pub fn state_pointer(self) -> NonNull<State> {
        // SAFETY: `new` has set it.
        unsafe { self.fields().foreign.state.get().unwrap_unchecked() }
    }

    /// The VM. Each result is used at once and none is kept, so no two overlap.
    #[inline(always)]
    pub fn state<'a>(self) -> &'a mut State {
        // SAFETY: the C contract has one system thread use a VM at a time, and whatever called
        // this C code has lent the VM to it.
        unsafe { self.state_pointer().as_mut() }
    }

    #[inline(always)]
    pub fn context<'a>(self) -> &'a mut Context {
        // SAFETY: there is a context, and only `Context::install` sets one.
        unsafe {
            let context = self.state().host.foreign.context.as_deref_mut();
            &mut *ptr::from_mut(context.unwrap_unchecked()).cast()
        }
    }

    #[inline(always)]
    pub fn is_running(self) -> bool {
        self.fields().status.get() == ThreadStatus::Running
    }

    /// Has `work`, which may call and fail, run on this thread.
    #[inline(always)]
    pub fn running<T>(self, work: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        if self.is_running() {
            work(self.state())
        } else {
            cold_path();
            self.state().on_thread(self.thread(), work)
        }
    }

    /// Like [`LuaState::running`], with the safe interface.
    pub fn scope<T>(self, work: impl for<'s> FnOnce(&Scope<'s>) -> Result<T>) -> Result<T> {
        self.running(|state| state.scope(work))
    }

    /// Pushes what `make` gives, and returns it.
    pub fn push_made(
        self,
        make: impl for<'s> FnOnce(&Scope<'s>) -> Result<Value<'s>>,
    ) -> Result<Packed> {
        let value = self.scope(|cx| foreign::to_packed(cx, make(cx)?))?;
        self.push_new(value).map(|()| value)
    }

    #[inline(always)]
    pub fn top(self) -> usize {
        self.stack().top.get()
    }

    /// Where in the stack an index that is no pseudo-index leads.
    #[inline(always)]
    pub fn position(self, index: c_int) -> usize {
        if index > 0 {
            self.stack().base() + (index as usize - 1)
        } else {
            self.top().wrapping_add_signed(index as isize)
        }
    }

    /// The position of the first of the top `count` values.
    #[inline(always)]
    pub fn first_of(self, count: c_int) -> Result<usize> {
        match self.top().checked_sub(count as usize) {
            Some(first) if first >= self.stack().base() => Ok(first),
            _ => {
                cold_path();
                Err(Error::runtime("not enough elements in the stack"))
            }
        }
    }

    /// The place that an index leads to, if that is in the stack.
    #[inline(always)]
    pub fn place<'a>(self, index: c_int) -> Option<&'a Place> {
        // SAFETY: the top frame is no script's.
        unsafe {
            if index > 0 {
                self.stack().above_base(index as u32 - 1)
            } else if index > REGISTRY {
                self.stack().below_top(!index as u32)
            } else {
                None
            }
        }
    }

    /// Like [`LuaState::get`] for a quick path, which leaves pseudo-indices to the full one.
    #[inline(always)]
    pub fn peek(self, index: c_int) -> Option<Packed> {
        self.place(index).map(Place::get)
    }

    #[inline(always)]
    pub fn get(self, index: c_int) -> Option<Packed> {
        if index <= REGISTRY {
            return self.get_pseudo(index);
        }
        self.peek(index)
    }

    /// Nil for an index that has no value.
    #[inline(always)]
    pub fn value(self, index: c_int) -> Packed {
        self.get(index).unwrap_or(Packed::NIL)
    }

    #[inline(always)]
    fn get_pseudo(self, index: c_int) -> Option<Packed> {
        if index == REGISTRY {
            return Some(self.state().registry.into());
        }
        let closure = self.closure()?;
        Some(closure.upvalues().get(upvalue_number(index))?.get())
    }

    #[inline(always)]
    fn closure(self) -> Option<Gc<NativeClosure>> {
        match self.stack().frame().callee() {
            Callee::NativeClosure(closure) => Some(closure),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn table(self, index: c_int) -> Result<Gc<Table>> {
        let table = self.value(index).as_table();
        table.ok_or_else(|| Error::runtime("table expected"))
    }

    /// Does nothing for an index that has no value, or for the registry.
    #[inline(always)]
    pub fn set(self, index: c_int, value: Packed) {
        if let Some(place) = self.place(index) {
            place.set(value);
            self.note_store();
        } else if index < REGISTRY
            && let Some(closure) = self.closure()
            && let Some(place) = closure.upvalues().get(upvalue_number(index))
        {
            self.state().heap.marker.barrier(closure, value);
            place.set(value);
        }
    }

    /// The collector looks at the running thread again in any case.
    #[inline(always)]
    fn note_store(self) {
        if !self.is_running() {
            cold_path();
            self.state().stir(self.thread());
        }
    }

    /// Pushes a value that is no object and no function, if there is room.
    #[inline(always)]
    fn try_push_plain(self, value: Packed) -> bool {
        let (stack, top) = (self.stack(), self.top());
        let Some(place) = stack.vacancy() else {
            return false;
        };
        place.set(value);
        stack.top.set(top + 1);
        true
    }

    /// Pushes any value, if that needs no more than a store.
    #[inline(always)]
    pub fn try_push(self, value: Packed) -> bool {
        self.is_running() && self.try_push_plain(value)
    }

    #[inline(always)]
    pub fn push_plain(self, value: Packed) -> Result<()> {
        if self.try_push_plain(value) {
            return Ok(());
        }
        self.grow_and_push(value)
    }

    /// [`LuaState::push_plain`] as a whole API function, which needs no frame on its quick path.
    #[inline(always)]
    pub fn put(self, value: Packed) {
        #[cold]
        #[inline(never)]
        fn put_in_full(lua: LuaState, value: Packed) {
            lua.attempt(|| lua.grow_and_push(value));
        }
        if !self.try_push_plain(value) {
            put_in_full(self, value);
        }
    }

    #[cold]
    #[inline(never)]
    fn grow_and_push(self, value: Packed) -> Result<()> {
        let top = self.top();
        self.state().reserve_on(self.thread(), top + 1, value)?;
        self.stack().set(top, value);
        self.stack().top.set(top + 1);
        Ok(())
    }

    #[inline(always)]
    pub fn push(self, value: Packed) -> Result<()> {
        self.push_plain(value)?;
        self.note_store();
        Ok(())
    }

    /// Pushes a value, and gives its `lua_type`.
    #[inline(always)]
    pub fn push_typed(self, value: Packed) -> Result<c_int> {
        self.push(value).map(|()| type_code(value))
    }

    /// Pushes an object that has just been made.
    #[inline(always)]
    pub fn push_new(self, value: Packed) -> Result<()> {
        self.push(value)?;
        self.collect_if_due();
        Ok(())
    }

    #[inline(always)]
    pub fn pop(self, count: usize) {
        self.stack().top.set(self.top().saturating_sub(count));
    }

    /// Moves the top, with nil for any new values.
    #[inline(always)]
    pub fn set_top(self, top: usize) -> Result<()> {
        if top > self.top() {
            return self.fill_to(top);
        }
        self.stack().top.set(top);
        Ok(())
    }

    #[inline(never)]
    fn fill_to(self, top: usize) -> Result<()> {
        self.state().reserve_on(self.thread(), top, Packed::NIL)?;
        let added = &self.stack().values()[self.top()..top];
        added.iter().for_each(|place| place.set(Packed::NIL));
        self.stack().top.set(top);
        Ok(())
    }
}

/// Counting from 0.
#[inline(always)]
fn upvalue_number(index: c_int) -> usize {
    (REGISTRY - 1 - index) as usize
}
