//! Perilune as a WebAssembly module. `src/machine.mjs` is the other side of what it exports.

#[cfg(feature = "compiler")]
mod inspect;
mod libraries;
mod page;

use std::cell::RefCell;
use std::time::Duration;

use perilune::{ErrorKind, Function, Lua, Progress, Result, Task};

const CHUNK_NAME: &str = "@main.lua";
const MAX_MEMORY: usize = 256 << 20;
/// A few milliseconds, after which the page gets what has been printed.
const SLICE_STEPS: u64 = 1_000_000;

thread_local! {
    static CHUNK: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static SCRIPT: RefCell<Option<Script>> = const { RefCell::new(None) };
}

struct Script {
    lua: Lua,
    /// The main chunk, or a call of `frame`.
    call: Task,
}

#[repr(u8)]
enum Status {
    /// [`resume`] goes on.
    Paused,
    /// The script waits for [`next_frame`].
    Waiting,
    Ended,
    Failed,
}

/// Makes room for the source or bytecode that the caller then writes there.
#[unsafe(no_mangle)]
extern "C" fn reserve_chunk(length: usize) -> *mut u8 {
    CHUNK.with_borrow_mut(|chunk| {
        chunk.resize(length, 0);
        chunk.as_mut_ptr()
    })
}

#[unsafe(no_mangle)]
extern "C" fn use_clock() {
    perilune::set_clock(|| Duration::from_micros((page::now() * 1e3) as u64));
}

/// Loads the chunk into a new VM.
#[unsafe(no_mangle)]
extern "C" fn start() -> Status {
    SCRIPT.set(None);
    report(CHUNK.with_borrow(|chunk| load(chunk)).map(|script| {
        SCRIPT.set(Some(script));
        Status::Paused
    }))
}

#[unsafe(no_mangle)]
extern "C" fn resume() -> Status {
    with_script(|Script { lua, call }| {
        lua.scope(|cx| {
            Ok(match call.run(cx, SLICE_STEPS)? {
                Progress::Paused => Status::Paused,
                _ if cx.global::<Function>("frame").is_ok() => Status::Waiting,
                _ => Status::Ended,
            })
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn next_frame(seconds: f32) -> Status {
    with_script(|Script { lua, call }| {
        *call = lua.scope(|cx| Task::new(cx, cx.global("frame")?, seconds))?;
        Ok(Status::Paused)
    })
}

fn load(chunk: &[u8]) -> Result<Script> {
    let mut lua = Lua::new()?;
    lua.set_output(page::Output)?;
    lua.set_memory_limit(Some(MAX_MEMORY));
    let call = lua.scope(|cx| {
        libraries::open(cx)?;
        Task::new(cx, perilune::load(cx, chunk, CHUNK_NAME)?, ())
    })?;
    Ok(Script { lua, call })
}

fn with_script(action: impl FnOnce(&mut Script) -> Result<Status>) -> Status {
    report(SCRIPT.with_borrow_mut(|script| script.as_mut().map_or(Ok(Status::Ended), action)))
}

fn report(outcome: Result<Status>) -> Status {
    outcome.unwrap_or_else(|error| {
        if error.kind() == ErrorKind::Exit(0) {
            return Status::Ended;
        }
        let traceback = error.traceback().unwrap_or_default();
        page::fail(
            [error.message(), b"\n", traceback]
                .concat()
                .trim_ascii_end(),
        );
        Status::Failed
    })
}
