//! A virtual machine as its host sees it.

use std::time::Duration;
use std::{fmt, io::Write};

use perilune_bytecode::clock::{self, Instant};

use perilune_vm::Vm;

use crate::catalog::CATALOG;
use crate::{
    Builder, CompiledFunction, Dispatch, FromValues, Function, Interrupter, IntoValues, NativeCode,
    Result, Scope, Snapshot, Task,
};

/// A virtual machine with its own heap and globals.
///
/// It can move to another thread. Dropping it runs pending finalizers and drops all userdata.
pub struct Lua {
    pub(crate) vm: Vm,
}

impl Lua {
    /// A VM with every library open.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// For a VM with other libraries or settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Gives `body` access to the VM's values, which stay alive until it returns.
    #[inline]
    pub fn scope<R>(&mut self, body: impl for<'s> FnOnce(&Scope<'s>) -> R) -> R {
        self.vm.scope(body)
    }

    /// [Loads](load) and runs a chunk, then flushes what it printed. A runtime error carries a
    /// traceback.
    pub fn exec(&mut self, chunk: impl AsRef<[u8]>, name: impl AsRef<[u8]>) -> Result<()> {
        let result = self.scope(|cx| {
            let function = load(cx, chunk, name)?;
            cx.protected_call(function.into(), (), true).map(drop)
        });
        self.flush_output();
        result
    }

    /// The values of an expression, or else the results of a chunk.
    pub fn eval<R: for<'s> FromValues<'s>>(
        &mut self,
        source: impl AsRef<[u8]>,
        name: impl AsRef<[u8]>,
    ) -> Result<R> {
        let (source, name) = (source.as_ref(), name.as_ref());
        let result = self.scope(|cx| {
            let expression = load(cx, [b"return ", source].concat(), name);
            expression.or_else(|_| load(cx, source, name))?.call(cx, ())
        });
        self.flush_output();
        result
    }

    /// Calls the function that [`Scope::global`] finds at `path`. To call one often, keep a
    /// [`Callback`](crate::Callback).
    pub fn call<R: for<'s> FromValues<'s>>(
        &mut self,
        path: &str,
        args: impl for<'s> IntoValues<'s>,
    ) -> Result<R> {
        self.scope(|cx| cx.global::<Function>(path)?.call(cx, args))
    }

    /// Like [`Lua::call`], as a future for any executor, in which host functions can [wait](crate::Wait).
    /// Dropping it [cancels](Task::cancel) the call. To run several at once, poll [`Task`]s.
    pub async fn call_async<R: for<'s> FromValues<'s>>(
        &mut self,
        path: &str,
        args: impl for<'s> IntoValues<'s>,
    ) -> Result<R> {
        let task = self.scope(|cx| Task::new(cx, cx.global(path)?, args))?;
        self.run_async(task).await
    }

    /// Like [`Lua::exec`], in the way of [`Lua::call_async`].
    pub async fn exec_async(
        &mut self,
        chunk: impl AsRef<[u8]>,
        name: impl AsRef<[u8]>,
    ) -> Result<()> {
        let task = self.scope(|cx| Task::new(cx, load(cx, chunk, name)?, ()))?;
        let result = self.run_async(task).await;
        self.flush_output();
        result
    }

    /// Like [`Lua::call_async`], for a call of any function.
    pub fn run_async<R: for<'s> FromValues<'s>>(
        &mut self,
        task: Task,
    ) -> impl Future<Output = Result<R>> {
        self.vm.run_async(task)
    }

    /// Has `require` and `record ... from` ask `loader` for a module's source or bytecode before
    /// they look for a file. `None` says that it has no such module.
    pub fn set_module_loader(
        &mut self,
        loader: impl Fn(&str) -> Result<Option<Vec<u8>>> + Send + 'static,
    ) -> Result<()> {
        self.scope(|cx| {
            let loader = cx.create_function(move |_, name: &[u8]| {
                str::from_utf8(name).map_or(Ok(None), &loader)
            })?;
            perilune_stdlib::set_module_loader(cx, loader)
        })
    }

    /// A definitions file for the Lua language server, of Perilune's libraries and all that the
    /// host has registered so far.
    pub fn definitions(&mut self) -> Result<String> {
        self.scope(crate::definitions::write)
    }

    /// Sends `print` and `io.stdout` to `output` instead of the process's standard output.
    ///
    /// It gets the text of each call at once, and is flushed after each `print`. If it panics, that
    /// call raises an error.
    pub fn set_output(&mut self, output: impl Write + Send + 'static) -> Result<()> {
        self.scope(|cx| perilune_stdlib::set_output(cx, Box::new(output)))
    }

    /// Flushes what `io.write` has left in a buffer. `print` flushes by itself.
    pub fn flush_output(&mut self) {
        self.scope(perilune_stdlib::flush_output);
    }

    /// Caps the heap. An allocation past the cap raises "not enough memory".
    pub fn set_memory_limit(&mut self, bytes: Option<usize>) {
        self.vm.set_memory_limit(bytes);
    }

    /// Caps the work done from now on. Scripts cannot catch the error that ends them.
    pub fn set_step_limit(&mut self, steps: Option<u64>) {
        self.vm.set_step_limit(steps);
    }

    /// Gives the collector at most about `budget`, and says whether a cycle ended.
    ///
    /// Call it once a frame. It returns at once if there is little to collect, and the work that it
    /// does is taken off what scripts would otherwise pay for as they allocate. With no
    /// [clock](set_clock) it does nothing.
    pub fn collect_for(&mut self, budget: Duration) -> bool {
        self.vm.collect_while(within(budget))
    }

    /// Turns off, or on again, the collection that scripts pay for as they allocate. While it is
    /// off, only [`Lua::collect_for`], `collectgarbage` and running out of memory collect.
    pub fn set_automatic_collection(&mut self, running: bool) {
        self.vm.set_automatic_collection(running);
    }

    /// Sets what `os.time` gives in a [deterministic](Builder::deterministic) VM, in seconds since
    /// 1970 began. It is 0 until then.
    pub fn set_time(&mut self, seconds: i64) {
        self.vm.set_time(seconds);
    }

    /// Copies all that scripts can see. The VM must have been [built for it](Builder::snapshots).
    ///
    /// It fails while a value is alive whose type [does not allow it](crate::UserData::ROLLBACK), or a
    /// script waits for a future.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        self.vm.snapshot()
    }

    /// Goes back, or forward, to a snapshot. Any handle that was made after it is an error from now on.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.vm.restore(snapshot)
    }

    /// A digest of all that scripts can see. In [deterministic](Builder::deterministic) VMs it is equal
    /// when that is, on any platform. It takes time in proportion to the state.
    pub fn checksum(&mut self) -> Result<u64> {
        self.vm.checksum(&CATALOG)
    }

    /// What [`Lua::checksum`] digests, as bytes for [`first_difference`](crate::first_difference).
    pub fn describe(&mut self) -> Result<Vec<u8>> {
        self.vm.describe(&CATALOG)
    }

    /// All that scripts can see, as bytes that load on any platform. An error names the path to
    /// whatever cannot be stored.
    pub fn save_image(&mut self) -> Result<Vec<u8>> {
        self.vm.save_image(&CATALOG)
    }

    /// Replaces all that scripts can see by an image, which need not be trusted. After an error the VM
    /// is as it was.
    ///
    /// The VM must have the host functions, types and mods that the image names. Handles to what
    /// scripts had made are an error from now on.
    pub fn load_image(&mut self, image: &[u8]) -> Result<()> {
        self.vm.load_image(&CATALOG, image)
    }

    /// Runs the remaining finalizers as dropping the VM does, but tells if a limit cut one short.
    pub fn close(self) -> Result<()> {
        self.vm.close()
    }

    /// Stops the running script from another thread or from a signal handler.
    pub fn interrupter(&self) -> Interrupter {
        self.vm.interrupter()
    }

    /// The way of dispatching instructions that is in use.
    pub fn dispatch(&self) -> Dispatch {
        self.vm.dispatch()
    }

    /// The setting for machine code that is in use. It is [`NativeCode::Off`] if the build has none,
    /// or once the system has refused a thread or executable memory.
    pub fn native_code(&self) -> NativeCode {
        self.vm.native_code()
    }

    /// Changes that setting, and drops all machine code that there is.
    pub fn set_native_code(&mut self, mode: NativeCode) {
        self.vm.set_native_code(mode);
    }

    /// The functions that have run as machine code since the last reload, and where it has had to leave them.
    pub fn compiled_functions(&self) -> Vec<CompiledFunction> {
        self.vm.compiled_functions()
    }

    /// From now on, names machine code in `/tmp/perf-PID.map`, where Linux's `perf` looks for that.
    pub fn write_perf_map(&mut self) -> std::io::Result<()> {
        self.vm.write_perf_map()
    }
}

/// Gives all VMs a clock on `wasm32-unknown-unknown`, which has none. Other targets keep their own.
///
/// `now` gives the time since 1970 began in UTC. Until there is a clock, `os.time`, `os.date` and
/// `os.clock` raise an error, [`Lua::collect_for`] does nothing, profiles have no times, and
/// `math.random` starts alike in each run.
pub fn set_clock(now: fn() -> Duration) {
    clock::supply(now);
}

/// Says, each time it is asked, whether another step as long as the last would fit in `budget`.
pub(crate) fn within(budget: Duration) -> impl FnMut() -> bool {
    let (start, mut before) = (Instant::now(), Duration::ZERO);
    move || {
        let elapsed = start.elapsed();
        let last_step = elapsed - std::mem::replace(&mut before, elapsed);
        clock::exists() && elapsed + last_step < budget
    }
}

impl fmt::Debug for Lua {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Lua").finish_non_exhaustive()
    }
}

/// Turns source text, or [compiled code](crate::Module), into a function over the VM's globals.
///
/// Messages call the chunk by `name`, as for Lua's `load`: `@main.lua` for a file, `=console` for
/// anything else. As in a file, a byte-order mark and a first line that starts with `#` are skipped.
pub fn load<'s>(
    cx: &Scope<'s>,
    chunk: impl AsRef<[u8]>,
    name: impl AsRef<[u8]>,
) -> Result<Function<'s>> {
    let bytes = perilune_stdlib::load::strip_file_prefix(chunk.as_ref());
    perilune_stdlib::load::chunk(cx, bytes, name.as_ref(), b"bt", cx.globals().into())
}
