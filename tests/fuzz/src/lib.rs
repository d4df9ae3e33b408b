//! What the fuzz targets share: a VM with limits, and a way to feed bytes to a script.

use std::cell::RefCell;

use perilune::{Builder, ErrorKind, Handle, Libraries, Lua};

const STEPS: u64 = 200_000;

thread_local! {
    /// Making a VM and compiling the script would take far longer than one input.
    static TARGET: RefCell<Option<(Lua, Handle)>> = const { RefCell::new(None) };
}

/// A VM that cannot reach the system, loop for ever or fill the memory.
pub fn limited(builder: Builder) -> Lua {
    let libraries = Libraries::BASE
        | Libraries::STRING
        | Libraries::TABLE
        | Libraries::MATH
        | Libraries::COROUTINE;
    let mut lua = builder.libraries(libraries).build().unwrap();
    lua.set_memory_limit(Some(32 << 20));
    lua.set_step_limit(Some(STEPS));
    lua
}

/// Runs `script` with three strings as `...`: the input, cut at its first two newlines.
///
/// The script protects the calls that may fail. So any error but a spent limit is a broken
/// assertion, and panics.
pub fn check(script: &str, input: &[u8]) {
    let mut parts = input.splitn(3, |&byte| byte == b'\n');
    let mut part = || parts.next().unwrap_or_default();
    let arguments = (part(), part(), part());
    let result = TARGET.with_borrow_mut(|target| {
        let (lua, function) = target.get_or_insert_with(|| prepare(script));
        lua.set_step_limit(Some(STEPS));
        lua.scope(|cx| {
            cx.protected_call(function.get(cx)?, arguments, false)
                .map(drop)
        })
    });
    if let Err(error) = result {
        let spent = matches!(error.kind(), ErrorKind::StepLimit | ErrorKind::Memory);
        assert!(spent, "{error}");
    }
}

fn prepare(script: &str) -> (Lua, Handle) {
    let mut lua = limited(Lua::builder());
    let function = lua.scope(|cx| cx.keep(perilune::load(cx, script, "=target").unwrap().into()));
    (lua, function)
}
