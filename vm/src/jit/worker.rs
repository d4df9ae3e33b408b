//! The thread that compiles. It starts with the first request, and ends with its VM.
//!
//! Once it runs it frees nothing that the VM has allocated, since a C host's allocator may serve that.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use perilune_native::{Request, Unit, compile};

const MAX_UNFINISHED: usize = 8;

pub struct Worker {
    requests: Option<SyncSender<Request>>,
    units: Receiver<(Request, Unit)>,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<Receiver<Request>>>,
    /// How many requests have yet to be taken back as units.
    unfinished: usize,
}

#[derive(Default)]
struct Shared {
    ready: AtomicUsize,
    is_ending: AtomicBool,
}

impl Worker {
    /// `None` if the system has no thread to give.
    pub fn start() -> Option<Worker> {
        let (requests, waiting) = sync_channel::<Request>(MAX_UNFINISHED);
        let (finished, units) = sync_channel(MAX_UNFINISHED);
        let shared = Arc::<Shared>::default();
        let own = shared.clone();
        let work = move || {
            while !own.is_ending.load(Ordering::Relaxed)
                && let Ok(request) = waiting.recv()
            {
                // A fault of the compiler's leaves the function to the interpreter.
                let unit = catch_unwind(AssertUnwindSafe(|| compile(&request))).unwrap_or_default();
                if finished.send((request, unit)).is_ok() {
                    own.ready.fetch_add(1, Ordering::Release);
                }
            }
            waiting
        };
        let thread = thread::Builder::new()
            .name("perilune compiler".into())
            .spawn(work);
        Some(Worker {
            requests: Some(requests),
            units,
            shared,
            thread: Some(thread.ok()?),
            unfinished: 0,
        })
    }

    pub fn is_full(&self) -> bool {
        self.unfinished >= MAX_UNFINISHED
    }

    pub fn send(&mut self, request: Request) {
        let is_sent = self
            .requests
            .as_ref()
            .is_some_and(|it| it.try_send(request).is_ok());
        self.unfinished += usize::from(is_sent);
    }

    #[inline]
    pub fn has_unit(&self) -> bool {
        self.unfinished > 0 && self.shared.ready.load(Ordering::Acquire) > 0
    }

    /// A finished unit and its number.
    pub fn take(&mut self) -> Option<(u32, Unit)> {
        let (request, unit) = self.has_unit().then(|| self.units.try_recv().ok())??;
        self.shared.ready.fetch_sub(1, Ordering::Relaxed);
        self.unfinished -= 1;
        Some((request.number, unit))
    }
}

impl Drop for Worker {
    /// The thread must not outlive the VM, since a host may unload our library then.
    fn drop(&mut self) {
        self.shared.is_ending.store(true, Ordering::Relaxed);
        self.requests = None;
        self.thread.take().map(JoinHandle::join);
    }
}
