//! Typed calls in both directions.

use perilune::{
    Callback, Either, Error, ErrorKind, Function, Lua, Result, Scope, Table, Thread, ThreadStatus,
    Value, Variadic,
    glam::{Mat4, Quat, Vec3},
};

/// Runs `body` in a VM that collects at every chance.
pub fn stressed(body: impl FnOnce(&Scope) -> Result<()>) -> Result<()> {
    Lua::builder().gc_stress(true).build()?.scope(|cx| body(cx))
}

pub fn run(cx: &Scope, source: &str) -> Result<()> {
    perilune::load(cx, source, "=test")?.call(cx, ())
}

pub fn failure(cx: &Scope, source: &str) -> String {
    run(cx, source).unwrap_err().to_string()
}

#[test]
fn an_integer_that_does_not_fit_is_never_rounded() -> Result<()> {
    stressed(|cx| {
        cx.set_global("id", cx.create_function(|_, ()| Ok(u64::MAX - 1))?)?;
        let bits = perilune::Int::BITS;
        let message = format!("18446744073709551614 does not fit a {bits}-bit signed integer");
        assert!(failure(cx, "id()").ends_with(&message));
        assert!(cx.set_global("size", usize::MAX).is_err());
        Ok(())
    })
}

#[test]
fn closures_take_and_give_rust_types() -> Result<()> {
    stressed(|cx| {
        let mix = cx.create_function(|_, (count, name, scale): (u8, &str, Option<f32>)| {
            Ok((
                name.repeat(count.into()),
                scale.unwrap_or(0.5),
                perilune::Int::MAX as u64,
            ))
        })?;
        cx.set_global("engine.text.mix", mix)?;
        let place = cx.create_function(|_, (turn, at): (Quat, Vec3)| {
            Ok((Mat4::from_rotation_translation(turn, at), at * 2.0))
        })?;
        let (matrix, doubled): (Mat4, Vec3) = place.call(cx, (Quat::IDENTITY, Vec3::X))?;
        assert_eq!(
            (matrix, doubled),
            (Mat4::from_translation(Vec3::X), Vec3::X * 2.0)
        );
        run(
            cx,
            "mix = engine.text.mix
            for _ = 1, 5 do
              local text, scale, big = mix(2.0, 'ab')
              assert(text == 'abab' and scale == 0.5 and big == math.maxinteger and mix('1', 7, 1) == '7')
            end",
        )?;
        for (call, message) in [
            ("mix(256, 'a')", "#1 to 'mix' (value out of range)"),
            (
                "mix(1.5, 'a')",
                "#1 to 'mix' (number has no integer representation)",
            ),
            ("mix(1)", "#2 to 'mix' (string expected, got no value)"),
            ("mix(1, nil)", "#2 to 'mix' (string expected, got nil)"),
            ("mix(1, '\\xff')", "#2 to 'mix' (string is not valid UTF-8)"),
            (
                "mix(1, 'a', {})",
                "#3 to 'mix' (number expected, got table)",
            ),
        ] {
            assert_eq!(failure(cx, call), format!("test:1: bad argument {message}"));
        }
        Ok(())
    })
}

#[test]
fn arguments_may_be_variadic_or_of_either_type() -> Result<()> {
    stressed(|cx| {
        let shift = cx.create_function(|_, (by, rest): (i32, Variadic<i32>)| {
            Ok((
                rest.len(),
                rest.iter().map(|item| item + by).collect::<Variadic<_>>(),
            ))
        })?;
        let is_name =
            cx.create_function(|_, it: Either<String, i32>| Ok(matches!(it, Either::Left(_))))?;
        cx.set_global("shift", shift)?;
        cx.set_global("is_name", is_name)?;
        let (count, shifted): (usize, Variadic<i32>) =
            shift.call(cx, (10, Variadic(vec![1, 2])))?;
        assert_eq!((count, shifted.0), (2, vec![11, 12]));
        run(
            cx,
            "assert(shift(1) == 0 and is_name('1') and not is_name(1))",
        )?;
        assert!(
            failure(cx, "shift(1, 2, true)")
                .ends_with("#3 to 'shift' (number expected, got boolean)")
        );
        assert!(failure(cx, "is_name({})").ends_with("(string or integer expected, got table)"));
        Ok(())
    })
}

#[test]
fn globals_and_tables_read_as_rust_types() -> Result<()> {
    stressed(|cx| {
        run(cx, "config = {window = {width = 640, tags = {'a', 'b'}}}")?;
        assert_eq!(cx.global::<u32>("config.window.width")?, 640);
        assert_eq!(cx.global::<Option<u32>>("config.sound.volume")?, None);
        let error = cx.global::<Function>("config.window").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Conversion);
        assert_eq!(
            error.to_string(),
            "bad global 'config.window' (function expected, got table)"
        );
        let tags: Table = cx.global::<Table>("config.window")?.field(cx, "tags")?;
        assert_eq!(
            tags.sequence_values(cx).collect::<Result<Vec<&str>>>()?,
            ["a", "b"]
        );
        let squares = cx.create_sequence_from([1, 4])?;
        assert_eq!(
            squares.pairs(cx).collect::<Result<Vec<(u8, u8)>>>()?,
            [(1, 1), (2, 4)]
        );
        Ok(())
    })
}

#[test]
fn a_callback_is_kept_and_belongs_to_its_vm() -> Result<()> {
    let mut lua = Lua::builder().gc_stress(true).build()?;
    lua.exec("function twice(n) return n * 2 end", "=test")?;
    let twice: Callback = lua.scope(|cx| cx.global("twice"))?;
    lua.exec("twice = nil collectgarbage()", "=test")?;
    assert_eq!(lua.scope(|cx| twice.call::<i32>(cx, 21))?, 42);
    let error = lua.scope(|cx| twice.call::<i32>(cx, ())).unwrap_err();
    assert!(
        error
            .traceback()
            .unwrap()
            .starts_with(b"stack traceback:\n\ttest:1:")
    );
    let error = lua.scope(|cx| twice.call::<u8>(cx, 200)).unwrap_err();
    assert_eq!(error.to_string(), "bad result #1 (value out of range)");
    assert!(Lua::new()?.scope(|cx| twice.call::<()>(cx, 1)).is_err());
    Ok(())
}

#[test]
fn the_host_resumes_coroutines() -> Result<()> {
    stressed(|cx| {
        run(
            cx,
            "task = coroutine.create(function(a) error({coroutine.yield(a + 1, 'more')}) end)",
        )?;
        let task: Thread = cx.global("task")?;
        assert_eq!(task.resume::<(i32, &str)>(cx, 1)?, (2, "more"));
        assert_eq!(task.status(), ThreadStatus::Suspended);
        let error = task.resume::<()>(cx, 7).unwrap_err();
        assert_eq!(cx.get(error.to_value(cx)?, 1)?, Value::Int(7));
        assert!(String::from_utf8_lossy(error.traceback().unwrap()).contains("test:1:"));
        assert_eq!(
            task.resume::<()>(cx, ()).unwrap_err().to_string(),
            "cannot resume dead coroutine"
        );
        Ok(())
    })
}

#[test]
fn errors_and_panics_leave_the_vm_usable() -> Result<()> {
    stressed(|cx| {
        let mut calls = 0;
        let visit = cx.create_function_mut(move |cx, inner: Option<Callback>| {
            calls += 1;
            assert!(calls != 4, "the fourth");
            if calls == 5 {
                return Err(Error::runtime("the fifth"));
            }
            inner
                .map_or(Ok(()), |inner| inner.call(cx, ()))
                .map(|()| calls)
        })?;
        cx.set_global("visit", visit)?;
        assert!(failure(cx, "for _ = 1, 9 do visit() end").ends_with("panicked: the fourth"));
        assert_eq!(failure(cx, "visit()"), "the fifth");
        assert!(failure(cx, "visit(visit)").ends_with("running already"));
        run(
            cx,
            "assert(visit() == 7)
            assert(select(2, xpcall(visit, string.upper, function() error('no', 0) end)) == 'NO')",
        )
    })
}
