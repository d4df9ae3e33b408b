//! The VM as a whole: making and closing it, its client, its limits, and the way to its safe interface.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering;

use super::functions::FREE_VALUES;
use super::hooks::call_hook;
use super::values::REMEMBERED;
use super::{Client, ForeignStack, Source};
use crate::error::{Error, Result};
use crate::heap::Spelling;
use crate::object::{Memory, Native, Packed};
use crate::state::{
    Compiler, Dispatch, GLOBALS_KEY, MAIN_THREAD_KEY, NativeCode, Request, Scope, State,
};

/// The smallest that job systems commonly give.
const FIBER_STACK: usize = 128 << 10;

fn install<C: Client>(state: &mut State, client: C) -> Result<()> {
    let (registry, main, globals) = (state.registry, state.main_thread, state.globals);
    for (key, value) in [
        (MAIN_THREAD_KEY, main.into()),
        (GLOBALS_KEY, globals.into()),
    ] {
        state.raw_set(registry, Packed::int(key), value, Spelling::Computed)?;
    }
    state.host.foreign.resumer = Some(state.new_foreign_resumer()?);
    state.host.foreign.names = vec![state.memory_message; REMEMBERED];
    state.host.foreign.hook = Some(&const { Native::new("hook", call_hook::<C>) });
    state.host.foreign.fiber_stack = FIBER_STACK;
    state.host.foreign.client = Some(Box::new(client));
    Ok(())
}

fn warn_client<C: Client>(state: &mut State, pieces: &[&[u8]]) {
    let (thread, top) = (state.thread, state.thread.stack.top.get());
    if state.cover().is_ok() {
        C::warn(ForeignStack::of_running(state), pieces);
        thread.stack.pop_frame();
    }
    thread.stack.top.set(top);
}

impl<C: Client> ForeignStack<C> {
    /// The main thread of a new VM, whose heap comes from `source`.
    ///
    /// # Safety
    /// The caller takes on the rules of this module.
    pub unsafe fn open(source: Source, takes_snapshots: bool, client: C) -> Result<Self> {
        let memory = Memory::new(Some(source), takes_snapshots);
        let mut state = State::new(Dispatch::fastest(), memory, crate::api::builtins::ALL)?;
        install(&mut state, client)?;
        let main = Self::of_running(Box::leak(state));
        if let Err(error) = main.reserve(2 * FREE_VALUES, usize::MAX) {
            // SAFETY: it has just been opened, and nobody has seen it.
            unsafe { main.free() };
            return Err(error);
        }
        Ok(main)
    }

    /// The frame of the running native in a VM that Rust owns, which gets a client if it has none.
    ///
    /// # Safety
    /// The caller takes on the rules of this module, and does not use the stack once the native is left.
    pub unsafe fn join(cx: &Scope<'_>, client: impl FnOnce() -> C) -> Result<Self> {
        let mut state = cx.state();
        match &state.host.foreign.client {
            Some(client) => assert!(client.is::<C>(), "a VM has one client"),
            None => install(&mut state, client())?,
        }
        drop(state);
        Ok(Self::of_scope(cx))
    }

    /// The running thread of a scope's VM, whose client is a `C`.
    #[inline(always)]
    pub(super) fn of_scope(cx: &Scope<'_>) -> Self {
        let state = cx.state_pointer();
        // SAFETY: the scope holds the VM.
        Self::new(state, unsafe { state.as_ref() }.thread)
    }

    /// Closes the values of all this thread's frames, as the VM closes.
    pub fn close_all_values(self) {
        while let Err(error) = self.close_positions(0) {
            self.absorb::<()>(Err(error));
        }
    }

    /// Gives the first error that no script can catch.
    pub fn run_all_finalizers(self) -> Result<()> {
        self.running(State::finalize_all)
    }

    /// # Safety
    /// The VM came from [`ForeignStack::open`], and nothing of it is used again.
    pub unsafe fn free(self) {
        // SAFETY: `open` leaked this box.
        drop(unsafe { Box::from_raw(self.state().as_ptr()) });
    }

    #[inline(always)]
    pub fn client<'a>(self) -> &'a C {
        // SAFETY: `install` has stored a `C`, which stays where it is for the life of the VM. This
        // borrows no other part, so the VM may be running.
        unsafe {
            let client = &(*self.state().as_ptr()).host.foreign.client;
            let client = NonNull::from(client.as_deref().unwrap_unchecked());
            client.cast().as_ref()
        }
    }

    /// Runs `work` on this thread, with the safe interface. What it pushes stays.
    pub fn scope<T>(self, work: impl for<'s> FnOnce(&Scope<'s>) -> Result<T>) -> Result<T> {
        self.running(|vm| in_scope(vm, work))
    }

    /// Like [`ForeignStack::scope`], for work that calls nothing and uses no stack.
    pub fn inspect<T>(self, work: impl for<'s> FnOnce(&Scope<'s>) -> T) -> T {
        self.vm(|vm| in_scope(vm, work))
    }

    pub fn set_compiler(self, compiler: Compiler) {
        self.vm(|vm| vm.host.compiler = Some(compiler));
    }

    /// The host's function that the heap comes from, if there is one.
    pub fn source(self) -> Option<Source> {
        self.vm(|vm| vm.heap.allocator().source().get())
    }

    pub fn set_source(self, source: Source) {
        self.vm(|vm| vm.heap.allocator().source().set(Some(source)));
    }

    /// Fails unless working memory could grow by `more` bytes from `held`, which are not counted.
    pub fn check_room(self, held: usize, more: usize) -> Result<()> {
        let total = held.saturating_add(more);
        let has_doubled = total.leading_zeros() < held.leading_zeros();
        let has_room = self.vm(|vm| {
            let allocator = vm.heap.allocator();
            total <= allocator.limit() && (!has_doubled || allocator.could_cover(total))
        });
        has_room.then_some(()).ok_or_else(Error::memory)
    }

    pub fn set_memory_limit(self, bytes: usize) {
        self.vm(|vm| {
            vm.heap.allocator().set_limit(bytes);
            vm.with_collection(|collection| collection.schedule());
        });
    }

    /// What a native stack is taken to hold if the system does not tell.
    pub fn set_fiber_stack(self, bytes: usize) {
        self.vm(|vm| vm.host.foreign.fiber_stack = bytes);
    }

    pub fn set_step_limit(self, steps: Option<u64>) {
        self.vm(|vm| vm.budget.set_limit(steps));
    }

    /// Ends the running script soon. Another system thread or a signal handler may call this.
    pub fn interrupt(self) {
        // SAFETY: the VM may be running, so this borrows only a field that never changes.
        let request = unsafe { &*ptr::addr_of!((*self.state().as_ptr()).machine.budget.request) };
        request.store(Request::Stop as usize, Ordering::Relaxed);
    }

    /// Collects while `has_time` allows, and says whether a cycle ended.
    pub fn collect_while(self, has_time: impl FnMut() -> bool) -> bool {
        let ended = self.vm(|vm| vm.collecting(|collection| collection.collect_while(has_time)));
        self.run_finalizers();
        ended
    }

    pub(super) fn run_finalizers(self) {
        if self.vm(|vm| vm.collector.queued()) > 0 {
            self.absorb(self.running(State::run_finalizers));
        }
    }

    pub fn set_gc_stress(self, is_on: bool) {
        self.vm(|vm| vm.with_collection(|collection| collection.set_stress(is_on)));
    }

    /// Gives the mode that it then has. A thread that `starts_now` allocates nothing on the VM's behalf later.
    pub fn set_native_code(self, mode: NativeCode, starts_now: bool) -> NativeCode {
        self.vm(|vm| {
            vm.set_native_code(mode);
            if starts_now {
                vm.start_compiler_thread();
            }
            vm.host.jit.mode
        })
    }

    /// Sends the VM's warnings to [`Client::warn`], and no longer to its own handler.
    pub fn divert_warnings(self) {
        self.vm(|vm| vm.host.foreign.warn = Some(warn_client::<C>));
    }

    /// Has the VM's own handler for warnings outlast `work`.
    pub fn keeping_warning_handler<T>(self, work: impl FnOnce() -> T) -> T {
        let handler = self.vm(|vm| vm.host.warning_handler.take());
        let result = work();
        self.vm(|vm| vm.host.warning_handler = handler);
        result
    }
}

fn in_scope<R>(state: &mut State, body: impl for<'s> FnOnce(&Scope<'s>) -> R) -> R {
    let roots = state.host.roots.len();
    let result = Scope::enter(state, body);
    state.host.roots.truncate(roots);
    result
}
