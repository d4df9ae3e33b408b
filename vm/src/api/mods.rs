//! Whose a function, a coroutine or a call is.

use super::{Function, Scope, Thread};
use crate::object::ModLoad;

/// Ends a crossing, also when its body panics.
pub(crate) struct Crossed<'a, 's>(pub &'a Scope<'s>);

impl Drop for Crossed<'_, '_> {
    fn drop(&mut self) {
        self.0.state().cross_back();
    }
}

impl Scope<'_> {
    /// In a host function, the mod that it is working for. That is the one which pays for the call:
    /// a mod also calls through the functions of its dependencies and of the game.
    pub fn calling_mod(&self) -> Option<ModLoad> {
        self.state().tenants.calling()
    }

    /// Runs `body` as the game's own doing, so that no mod pays for the memory that it takes or
    /// owns the callbacks and coroutines that it makes.
    pub fn for_game<R>(&self, body: impl FnOnce() -> R) -> R {
        self.state().cross_from_host(None);
        let _crossed = Crossed(self);
        body()
    }
}

impl Function<'_> {
    /// The load of a mod whose code it is.
    pub fn made_by(self) -> Option<ModLoad> {
        Some(self.0.raw.as_closure()?.proto.edition.get()?.load.clone())
    }
}

impl Thread<'_> {
    /// The load of the mod that was calling when it was made, or else of the one whose function it runs.
    pub fn made_by(self) -> Option<ModLoad> {
        self.0.raw.made_by()
    }
}
