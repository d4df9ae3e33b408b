//! Waiting for Rust's futures, and scripts as futures. Neither needs any particular executor.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use super::{
    AsyncScope, Callback, FromValue, FromValues, Function, IntoValue, IntoValues, Scope, Task, Vm,
    Wait,
};
use crate::error::{Error, Result};
use crate::state::lock;

/// After this many steps a script lets its executor run something else.
const POLL_STEPS: u64 = 1 << 20;

impl<R: for<'n> IntoValues<'n>> Wait<R> {
    /// Waits for a future, which the VM polls: at once, and then whenever it has been woken. One that
    /// is ready at once suspends nothing. It is dropped when it ends, or with its script.
    pub fn future(future: impl Future<Output = Result<R>> + Send + 'static) -> Wait<R> {
        let mut future = Box::pin(future);
        Wait::polling(move |cx, context| {
            let (mut state, mut poll) = (cx.state(), || future.as_mut().poll(context));
            let polled = match state.host.waiting.async_scope.clone() {
                Some(access) => access.open(&mut state, poll),
                None => poll(),
            };
            drop(state);
            polled.map(|results| results?.push_all(cx))
        })
    }

    /// Asks `check` at once, and then at each update or poll, until it has the results.
    pub fn until(
        mut check: impl for<'n> FnMut(&Scope<'n>) -> Result<Option<R>> + Send + 'static,
    ) -> Wait<R> {
        Wait::polling(move |cx, context| match check(cx).transpose() {
            Some(results) => Poll::Ready(results.and_then(|results| results.push_all(cx))),
            None => {
                context.waker().wake_by_ref();
                Poll::Pending
            }
        })
    }

    /// A wait, and the promise by which any thread can end it.
    pub fn promise() -> (Wait<R>, Promise<R>)
    where
        R: Send + 'static,
    {
        let shared = Arc::new(Mutex::new(Answer::Awaited(Waker::noop().clone())));
        let promise = Promise(Some(shared.clone()));
        let wait = Wait::future(poll_fn(move |context| {
            let waiting = Answer::Awaited(context.waker().clone());
            let mut answer = lock(&shared);
            match std::mem::replace(&mut *answer, waiting) {
                Answer::Awaited(_) => Poll::Pending,
                Answer::Given(results) => Poll::Ready(results),
            }
        }));
        (wait, promise)
    }
}

enum Answer<R> {
    Awaited(Waker),
    Given(Result<R>),
}

/// Gives a waiting script its results. Dropping it instead raises an error in the script.
pub struct Promise<R>(Option<Arc<Mutex<Answer<R>>>>);

impl<R> Promise<R> {
    /// Has the host function return these results, or raise this error, when its script next runs.
    pub fn resolve(mut self, results: Result<R>) {
        self.answer(|| results);
    }

    /// Whether the script has been dropped, so that nobody wants the results.
    pub fn is_cancelled(&self) -> bool {
        self.0
            .as_ref()
            .is_none_or(|shared| Arc::strong_count(shared) == 1)
    }

    fn answer(&mut self, results: impl FnOnce() -> Result<R>) {
        let Some(shared) = self.0.take() else {
            return;
        };
        let earlier = std::mem::replace(&mut *lock(&shared), Answer::Given(results()));
        if let Answer::Awaited(waker) = earlier {
            waker.wake();
        }
    }
}

impl<R> Drop for Promise<R> {
    fn drop(&mut self) {
        self.answer(|| Err(Error::runtime("the host dropped the promise of a result")));
    }
}

impl<R> std::fmt::Debug for Promise<R> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Promise").finish_non_exhaustive()
    }
}

impl<'s> Scope<'s> {
    /// A function that [waits for the future](Wait::future) which `body` makes of its arguments.
    ///
    /// The future borrows nothing. It keeps values as [`Handle`](crate::Handle)s, and reaches the VM
    /// through [`Scope::async_scope`].
    pub fn create_async_function<A, R, F>(
        &self,
        body: impl Fn(&Scope<'s>, A) -> F + Send + 'static,
    ) -> Result<Function<'s>>
    where
        A: FromValues<'s>,
        R: for<'n> IntoValues<'n>,
        F: Future<Output = Result<R>> + Send + 'static,
    {
        self.create_function(move |cx, args| Ok(Wait::future(body(cx, args))))
    }

    /// What a future takes along in order to use this VM.
    pub fn async_scope(&self) -> AsyncScope {
        let waiting = &mut self.state().host.waiting;
        waiting
            .async_scope
            .get_or_insert_with(AsyncScope::new)
            .clone()
    }
}

impl AsyncScope {
    /// Calls a script function, which may wait in turn.
    pub async fn call<R: for<'n> FromValues<'n>>(
        &self,
        function: &Callback,
        args: impl for<'n> IntoValues<'n>,
    ) -> Result<R> {
        let mut task = self.with(|cx| {
            Task::new(
                cx,
                Function::from_value(function.into_value(cx)?, cx)?,
                args,
            )
        })?;
        poll_fn(|context| self.with(|cx| Ok(task.poll(cx, context.waker())))?).await
    }
}

impl Task {
    /// Like [`Task::run`], as a future is polled. `waker` is woken when there is more to do; a game
    /// that polls once a frame anyway passes [`Waker::noop`].
    pub fn poll<'s, R: FromValues<'s>>(
        &mut self,
        cx: &Scope<'s>,
        waker: &Waker,
    ) -> Poll<Result<R>> {
        // Within another task, this one gets no more than is left of that one's slice.
        let steps = cx.state().steps_until_pause().min(POLL_STEPS);
        match self.advance(cx, steps, waker)? {
            super::Progress::Finished(results) => Poll::Ready(cx.convert(&results[..])),
            super::Progress::Waiting => Poll::Pending,
            super::Progress::Paused => {
                waker.wake_by_ref();
                Poll::Pending
            }
        }
    }
}

/// Cancels its task when it is dropped.
struct Driver<'a>(&'a mut Vm, Task);

impl Drop for Driver<'_> {
    fn drop(&mut self) {
        self.0.0.host.waiting.is_monopolised = false;
        if !self.1.has_ended() && !std::thread::panicking() {
            self.0.scope(|cx| self.1.close_quietly(cx));
        }
    }
}

impl Vm {
    /// A future that runs a task to its end, and cancels that if it is dropped before.
    pub fn run_async<R: for<'n> FromValues<'n>>(
        &mut self,
        task: Task,
    ) -> impl Future<Output = Result<R>> {
        let mut driver = Driver(self, task);
        poll_fn(move |context| {
            let Driver(vm, task) = &mut driver;
            vm.0.host.waiting.is_monopolised = true;
            let polled = vm.scope(|cx| task.poll(cx, context.waker()));
            vm.0.host.waiting.is_monopolised = false;
            polled
        })
    }
}
