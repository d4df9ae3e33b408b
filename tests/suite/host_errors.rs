//! What an error keeps on its way to the host.

use std::error::Error as _;
use std::fmt;

use perilune::{Error, ErrorKind, Function, Result, Scope};

use crate::host_functions::{run, stressed};

fn traceback(error: &Error) -> String {
    String::from_utf8_lossy(error.traceback().unwrap()).into()
}

/// Defines `origin`, which fails with a kind and a cause.
fn with_origin(body: impl FnOnce(&Scope) -> Result<()>) -> Result<()> {
    stressed(|cx| {
        let fail = cx.create_function(|cx, as_table: bool| {
            let error = match as_table {
                true => cx.throw(cx.table()?.into()),
                false => Error::new(ErrorKind::Conversion, "no"),
            };
            Err::<(), _>(error.caused_by(fmt::Error))
        })?;
        cx.set_global("fail", fail)?;
        run(cx, "function origin() fail(as_table) end")?;
        body(cx)
    })
}

#[test]
fn kind_cause_and_frames_survive_every_route() -> Result<()> {
    const ROUTES: [&str; 10] = [
        "origin()",
        "coroutine.wrap(origin)()",
        "coroutine.wrap(function() coroutine.wrap(origin)() end)()",
        "assert(coroutine.resume(coroutine.create(origin)))",
        "local _, e = pcall(origin) error(e)",
        "local _, e = pcall(origin) pcall(error, 'other') error(e, 0)",
        "local _, e = xpcall(origin, function(e) return e end) error(e)",
        "table.sort({ 1, 2 }, origin)",
        "coroutine.wrap(function() string.gsub('a', '.', origin) end)()",
        "local co = coroutine.create(origin) coroutine.resume(co) assert(coroutine.close(co))",
    ];
    with_origin(|cx| {
        for (as_table, kind) in [(false, ErrorKind::Conversion), (true, ErrorKind::Runtime)] {
            cx.set_global("as_table", as_table)?;
            for route in ROUTES {
                let chunk = perilune::load(cx, route, "=route")?;
                let called = chunk.call::<()>(cx, ()).unwrap_err();
                let resumed = cx.thread(chunk)?.resume::<()>(cx, ()).unwrap_err();
                for error in [called, resumed] {
                    assert_eq!(error.kind(), kind, "{route}");
                    assert!(
                        error.source().is_some_and(|it| it.is::<fmt::Error>()),
                        "{route}"
                    );
                    let frames = traceback(&error);
                    let origin = frames.find("test:1: in function 'origin'");
                    assert!(
                        origin.is_some() && origin < frames.rfind("route:1:"),
                        "{frames}"
                    );
                }
            }
        }
        Ok(())
    })
}

#[test]
fn another_error_inherits_nothing() -> Result<()> {
    with_origin(|cx| {
        for source in ["pcall(origin) error('piano')", "pcall(origin) error {}"] {
            let error = run(cx, source).unwrap_err();
            assert!(error.kind() == ErrorKind::Runtime && error.source().is_none());
            assert!(!traceback(&error).contains("origin"));
        }
        Ok(())
    })
}

#[test]
fn a_dead_coroutine_keeps_the_frames_above_a_host_function() -> Result<()> {
    stressed(|cx| {
        let call = cx.create_function(|cx, f: Function| f.call::<()>(cx, ()))?;
        let ignore = cx.create_function(|cx, f: Function| Ok(f.call::<()>(cx, ()).is_ok()))?;
        cx.set_global("call", call)?;
        cx.set_global("ignore", ignore)?;
        run(
            cx,
            "local function broken() local door = { 'oak' } error(door) end
            local co = coroutine.create(function()
              ignore(function() error 'dealt with' end)
              call(function() table.sort({ 1, 2 }, broken) end)
            end)
            coroutine.resume(co)
            collectgarbage()
            assert(debug.getinfo(co, 1, 'f').func == broken)
            assert(select(2, debug.getlocal(co, 1, 1))[1] == 'oak')
            assert(debug.getinfo(co, 2, 'f').func == table.sort)
            assert(debug.getinfo(co, 4, 'f').func == call)
            assert(not coroutine.close(co) and not debug.getinfo(co, 0))",
        )
    })
}

#[test]
fn a_script_s_error_keeps_its_frames_when_it_is_thrown_again() {
    let trace = |ending: &str| {
        let source = format!(
            "local function inner(value) error(value) end
            local function outer(value) inner(value) end
            local function again(...) local _, problem = pcall(...) error(problem, 0) end
            {ending}"
        );
        let error = perilune::Lua::new()
            .unwrap()
            .exec(source, "=main")
            .unwrap_err();
        String::from_utf8_lossy(error.traceback().unwrap()).into_owned()
    };
    for ending in [
        "again(outer, 'x')",
        "again(again, outer, {})",
        "assert(pcall(outer, 'x'))",
    ] {
        let text = trace(ending);
        assert!(
            text.starts_with("stack traceback:\n\tmain:1: in upvalue 'inner'\n\tmain:2: in"),
            "{text}"
        );
        assert!(
            text.contains("passed on by") && text.contains("main:4: in main chunk"),
            "{text}"
        );
    }
    for ending in ["pcall(outer, 'x') inner 'x'", "pcall(outer, 'x') error 'y'"] {
        assert!(!trace(ending).contains("main:2:"), "{ending}");
    }
}
