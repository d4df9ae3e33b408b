//! A small game for the tests of mods. It keeps callbacks and coroutines, and runs them each frame.

use std::sync::{Arc, Mutex};

use perilune::mods::Mods;
use perilune::{Callback, FromValue, Function, Handle, Lua, Scope, Thread, ThreadStatus};

#[derive(Clone, Default)]
pub struct Game {
    pub callbacks: Arc<Mutex<Vec<Callback>>>,
    pub threads: Arc<Mutex<Vec<Handle>>>,
    said: Arc<Mutex<Vec<String>>>,
}

impl Game {
    /// Shares `on_update`, `start`, `say` and `caller`.
    pub fn new(cx: &Scope, mods: &mut Mods) -> Game {
        let game = Game::default();
        let Game {
            callbacks,
            threads,
            said,
        } = game.clone();
        let on_update = cx.create_function(move |_, callback: Callback| {
            callbacks.lock().unwrap().push(callback);
            Ok(())
        });
        let start = cx.create_function(move |cx, body: Function| {
            threads
                .lock()
                .unwrap()
                .push(cx.keep(cx.thread(body)?.into()));
            Ok(())
        });
        let say = cx.create_function(move |_, text: String| {
            said.lock().unwrap().push(text);
            Ok(())
        });
        let caller = cx.create_function(|cx, ()| {
            Ok(cx.calling_mod().map_or("game".into(), |load| {
                format!("{}{}", load.name(), load.number())
            }))
        });
        for (name, function) in [
            ("on_update", on_update),
            ("start", start),
            ("say", say),
            ("caller", caller),
        ] {
            let function = function.unwrap();
            cx.set_global(name, function).unwrap();
            mods.share(cx, name, function).unwrap();
        }
        game
    }

    /// What has been said since the last time.
    pub fn said(&self) -> String {
        std::mem::take(&mut *self.said.lock().unwrap()).join(", ")
    }

    /// Runs everything once, as a game that knows nothing of retiring would.
    pub fn frame(&self, cx: &Scope) -> String {
        let callbacks = self.callbacks.lock().unwrap().clone();
        callbacks
            .iter()
            .for_each(|callback| callback.call::<()>(cx, ()).unwrap());
        let threads = self.threads.lock().unwrap().clone();
        for handle in threads {
            cx.nested(|cx| {
                let thread = Thread::from_value(handle.get(cx).unwrap(), cx).unwrap();
                if thread.status() != ThreadStatus::Dead {
                    thread.resume::<()>(cx, ()).unwrap();
                }
            });
        }
        self.said()
    }
}

/// Runs a test as usual, and again with a collection at every chance.
pub fn both_ways(test: impl Fn(&Scope, &mut Mods, &Game)) {
    for stress in [false, true] {
        let mut mods = Mods::new();
        Lua::builder()
            .gc_stress(stress)
            .build()
            .unwrap()
            .scope(|cx| {
                let game = Game::new(cx, &mut mods);
                test(cx, &mut mods, &game)
            });
    }
}
