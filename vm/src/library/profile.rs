//! Starting and stopping the profiler.

use easy_ext::ext;

use std::sync::Arc;

use crate::api::{Scope, Table, Value};
use crate::object::Packed;
use crate::recording::{Group, Recording, Wishes};

fn packed(cx: &Scope<'_>, globals: &[(Arc<str>, Table<'_>)]) -> Vec<(Arc<str>, Packed)> {
    let own = globals
        .iter()
        .filter_map(|(name, table)| Some((name.clone(), table.0.within(cx).ok()?.into())));
    own.collect()
}

#[ext(Profiling)]
pub impl<'s> Scope<'s> {
    /// Starts a profile, in place of any that is running.
    fn start_recording(&self, wishes: Wishes) {
        self.state().start_profile(wishes);
    }

    /// Ends one frame of the timeline, and begins the next.
    fn mark_frame(&self) {
        self.state().mark_frame(true);
    }

    /// What is alive. `globals` has those of each mod.
    fn survey(&self, globals: &[(Arc<str>, Table<'s>)]) -> Vec<Group> {
        let globals = packed(self, globals);
        self.state().survey(&globals)
    }

    /// A shortest path that keeps an object alive.
    fn path_to(&self, value: Value<'s>, globals: &[(Arc<str>, Table<'s>)]) -> Option<String> {
        let (object, globals) = (value.within(self).ok()?.as_object()?, packed(self, globals));
        self.state().path_to(object, &globals)
    }

    /// Ends the profile, if one is running, with a full collection.
    fn stop_recording(&self) -> Option<Recording> {
        self.state().stop_profile()
    }
}

#[test]
fn the_measuring_loop_runs() {
    assert!(
        crate::profile::cost::measure_simple_cost(crate::Dispatch::Loop, crate::builtins::ALL)
            .is_some()
    );
}
