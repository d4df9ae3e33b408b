//! The `coroutine` library, manual §6.2. Switching between coroutines is the VM's own work.

use perilune_vm::library::*;
use perilune_vm::{
    Flow, Function, Intrinsic, Native, Result, Scope, Table, Thread, ThreadStatus, builtins, native,
};

pub(crate) static FUNCTIONS: &[Native] = &[
    native!("coroutine.close", close),
    native!("coroutine.create", create),
    native!("coroutine.isyieldable", is_yieldable),
    native!("coroutine.running", running),
    Intrinsic::CoroutineStatus.of(native!("coroutine.status", status)),
];

pub(crate) fn open<'s>(cx: &Scope<'s>) -> Result<Table<'s>> {
    let library = cx.library(FUNCTIONS)?;
    library.set_field(cx, "resume", &builtins::RESUME)?;
    library.set_field(cx, "wrap", &builtins::WRAP)?;
    library.set_field(cx, "yield", &builtins::YIELD)?;
    Ok(library)
}

fn close<'s>(cx: &Scope<'s>, thread: Thread<'s>) -> Result<Flow> {
    match thread.status() {
        ThreadStatus::Suspended | ThreadStatus::Dead => match thread.close(cx)? {
            None => cx.finish(true),
            Some(error) => cx.finish((false, error)),
        },
        status => Err(cx.error(format!("cannot close a {} coroutine", status.name()))),
    }
}

fn create<'s>(cx: &Scope<'s>, body: Function<'s>) -> Result<Thread<'s>> {
    cx.thread(body)
}

fn is_yieldable(cx: &Scope<'_>, (): ()) -> Result<bool> {
    let thread = if cx.arg_count() == 0 {
        cx.current_thread()
    } else {
        cx.check(1)?
    };
    Ok(thread.is_yieldable())
}

fn running<'s>(cx: &Scope<'s>, (): ()) -> Result<(Thread<'s>, bool)> {
    let thread = cx.current_thread();
    Ok((thread, thread.is_outermost()))
}

fn status<'s>(_: &Scope<'s>, thread: Thread<'s>) -> Result<&'static str> {
    Ok(thread.status().name())
}
