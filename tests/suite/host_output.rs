//! What a host's writer gets, and what happens when it panics.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};
use std::sync::mpsc::{Sender, channel};

use perilune::Lua;

struct Events(Sender<String>);

impl Write for Events {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(String::from_utf8_lossy(bytes).into()).unwrap();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.send("flush".into()).unwrap();
        Ok(())
    }
}

#[test]
fn a_writer_has_the_text_of_a_call_once_that_returns() {
    let (mut lua, (sender, events)) = (Lua::new().unwrap(), channel());
    lua.set_output(Events(sender)).unwrap();
    let taken = || events.try_iter().collect::<Vec<_>>();
    lua.call::<()>("print", (1, "two")).unwrap();
    assert_eq!(taken(), ["1\ttwo\n", "flush"]);
    lua.call::<()>("io.write", ("a", 3)).unwrap();
    assert_eq!(taken(), ["a3"]);
    lua.call::<()>("io.write", ("b", true)).unwrap_err();
    assert_eq!(taken(), ["b"]);
    drop(lua);
    assert_eq!(taken(), ["flush"]);
}

/// Panics as it is dropped, and so does the value that it panics with.
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic_any(Bomb);
    }
}

struct Faulty {
    can_write: bool,
    _bomb: Bomb,
}

impl Write for Faulty {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        assert!(self.can_write, "in write");
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        panic!("in flush");
    }
}

#[test]
fn a_writer_that_panics_fails_only_the_call() {
    for (can_write, message) in [(false, "panicked: in write"), (true, "panicked: in flush")] {
        let faulty = || Faulty {
            can_write,
            _bomb: Bomb,
        };
        let mut lua = Lua::new().unwrap();
        lua.set_output(faulty()).unwrap();
        let error = lua.exec("print(1)", "=test").unwrap_err();
        assert!(error.to_string().ends_with(message), "{error}");
        lua.exec("pcall(io.write, 2)", "=test").unwrap();
        lua.set_output(faulty()).unwrap();
        lua.exec("io.stdout:setvbuf 'full'", "=test").unwrap();
        lua.call::<()>("io.write", 3).unwrap();
        let unwound = catch_unwind(AssertUnwindSafe(move || {
            let _dropped_while_unwinding = lua;
            panic!("the host's own");
        }));
        assert!(unwound.is_err());
    }
}

#[test]
fn a_module_loader_that_panics_fails_only_the_call() {
    struct Noisy;
    impl Drop for Noisy {
        fn drop(&mut self) {
            panic!("in drop");
        }
    }
    let (mut lua, noisy) = (Lua::new().unwrap(), Noisy);
    let loader = move |_: &str| {
        let _owned = &noisy;
        panic!("in the loader");
    };
    lua.set_module_loader(loader).unwrap();
    for source in ["require 'absent'", "record Point from 'absent'"] {
        let error = lua.exec(source, "=test").unwrap_err();
        assert!(error.to_string().contains("in the loader"), "{error}");
    }
    let unwound = catch_unwind(AssertUnwindSafe(move || {
        let _dropped_while_unwinding = lua;
        panic!("the host's own");
    }));
    assert!(unwound.is_err());
}
