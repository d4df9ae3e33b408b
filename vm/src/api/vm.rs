//! The VM as its host owns it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::Scope;
use crate::collector::GcSettings;
use crate::error::Result;
use crate::object::Memory;
use crate::state::{CompiledFunction, Compiler, Dispatch, NativeCode, Request, Snapshot, State};

/// Stops a running script from another thread or a signal handler.
#[derive(Clone, Debug)]
pub struct Interrupter(pub(crate) Arc<AtomicUsize>);

impl Interrupter {
    /// Ends the script soon, with an error that it cannot catch. This is one atomic store.
    pub fn interrupt(&self) {
        self.0.store(Request::Stop as usize, Ordering::Relaxed);
    }

    /// Makes the script raise the ordinary error "interrupted!" soon, as Ctrl-C does in `lua`.
    pub fn raise_error(&self) {
        self.0
            .store(Request::RaiseError as usize, Ordering::Relaxed);
    }

    /// A flag, and the value to store in it for [`Interrupter::raise_error`] if `is_catchable`, or
    /// else for [`Interrupter::interrupt`]. These suit `signal_hook::flag::register_usize`.
    pub fn as_flag(&self, is_catchable: bool) -> (Arc<AtomicUsize>, usize) {
        let request = match is_catchable {
            true => Request::RaiseError,
            false => Request::Stop,
        };
        (self.0.clone(), request as usize)
    }

    /// Withdraws an interrupt that no script has seen yet.
    pub fn clear(&self) {
        self.0.store(Request::Nothing as usize, Ordering::Relaxed);
    }
}

/// A virtual machine. It is `Send`, not `Sync`. Dropping it runs the remaining finalizers.
pub struct Vm(pub(crate) Box<State>);

impl Vm {
    /// A VM with no libraries. A build that lacks the dispatch asked for uses the loop.
    pub fn new(dispatch: Dispatch) -> Result<Vm> {
        Vm::with_memory(dispatch, false)
    }

    /// The same, and if it `takes_snapshots` with all its memory in an arena.
    pub fn with_memory(dispatch: Dispatch, takes_snapshots: bool) -> Result<Vm> {
        let dispatch = if dispatch == Dispatch::Loop {
            dispatch
        } else {
            Dispatch::fastest()
        };
        Ok(Vm(State::new(
            dispatch,
            Memory::new(None, takes_snapshots),
            super::builtins::ALL,
        )?))
    }

    /// Makes all that scripts can observe the same on every machine. It comes before any library.
    pub fn make_deterministic(&mut self) {
        self.0.make_deterministic();
    }

    /// Ends the opening of the libraries.
    pub fn exempt_finalizers(&mut self) {
        self.0.exempt_finalizers();
    }

    pub fn snapshot(&mut self) -> Result<Snapshot> {
        self.scope(|_| ());
        self.0.snapshot()
    }

    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.0.restore(snapshot)
    }

    pub fn set_time(&mut self, seconds: i64) {
        self.0.host.time = seconds;
    }

    pub fn set_automatic_collection(&mut self, running: bool) {
        let settings = GcSettings {
            running,
            ..self.0.collector.settings()
        };
        self.0
            .with_collection(|collection| collection.set_settings(settings));
    }

    pub fn dispatch(&self) -> Dispatch {
        self.0.host.dispatch
    }

    /// It is `Off` where there can be no machine code.
    pub fn native_code(&self) -> NativeCode {
        self.0.host.jit.mode
    }

    pub fn set_native_code(&mut self, mode: NativeCode) {
        self.0.set_native_code(mode);
    }

    pub fn compiled_functions(&self) -> Vec<CompiledFunction> {
        self.0.compiled_functions()
    }

    pub fn write_perf_map(&mut self) -> std::io::Result<()> {
        self.0.write_perf_map()
    }

    #[inline]
    pub fn scope<R>(&mut self, body: impl for<'s> FnOnce(&Scope<'s>) -> R) -> R {
        self.0.poll_debugger();
        let result = Scope::enter(&mut self.0, |cx| {
            cx.close_dropped_tasks();
            let result = body(cx);
            cx.close_dropped_tasks();
            result
        });
        self.0.host.roots.clear();
        self.0.thread.stack.top.set(0);
        result
    }

    pub fn set_compiler(&mut self, compiler: Compiler) {
        self.0.host.compiler = Some(compiler);
    }

    /// The names of the host's types so far, for a compiler to take in annotations.
    pub fn host_type_names(&self) -> Arc<Mutex<Vec<&'static str>>> {
        self.0.host.types.names.clone()
    }

    /// For testing: collects in full before every allocation.
    pub fn set_gc_stress(&mut self, on: bool) {
        self.0
            .with_collection(|collection| collection.set_stress(on));
    }

    pub fn set_memory_limit(&mut self, bytes: Option<usize>) {
        self.0
            .heap
            .allocator()
            .set_limit(bytes.unwrap_or(usize::MAX));
        self.0.with_collection(|collection| collection.schedule());
    }

    /// Allows this many steps from now on. A step is a call, a pass of a loop, or work of like size.
    pub fn set_step_limit(&mut self, steps: Option<u64>) {
        self.0.budget.set_limit(steps);
    }

    /// Collects while `has_time` allows, and says whether a cycle ended.
    pub fn collect_while(&mut self, has_time: impl FnMut() -> bool) -> bool {
        self.0
            .collecting(|collection| collection.collect_while(has_time))
    }

    pub fn interrupter(&self) -> Interrupter {
        Interrupter(self.0.budget.request.clone())
    }

    /// Runs the remaining finalizers as dropping does, and tells if a limit cut one short.
    pub fn close(mut self) -> Result<()> {
        self.finalize()
    }

    fn finalize(&mut self) -> Result<()> {
        self.scope(|cx| cx.scheduler().shut_down());
        self.0.finalize_all()
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.finalize().ok();
        }
    }
}
