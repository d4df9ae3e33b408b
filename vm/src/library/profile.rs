//! Starting and stopping the profiler.

use std::sync::Arc;

use easy_ext::ext;

use crate::api::{Function, Scope};
use crate::recording::Recording;

#[ext(Profiling)]
pub impl<'s> Scope<'s> {
    /// Starts a profile, in place of any that is running. Unless it `counts`, it only samples time.
    fn start_recording(&self, counts: bool) {
        self.state().start_profile(counts);
    }

    /// Ends the profile, if one is running, with a full collection.
    fn stop_recording(&self) -> Option<Recording> {
        self.state().stop_profile()
    }
}

#[ext(ProfiledChunk)]
pub impl<'s> Function<'s> {
    /// Has profiles count a chunk that has just been loaded, and its functions, as a mod's.
    fn set_owner(self, name: Arc<str>) {
        if let Some(closure) = self.0.raw.as_closure() {
            closure.proto.owner.get_or_init(|| name);
        }
    }
}

#[test]
fn the_measuring_loop_runs() {
    assert!(
        crate::profile::cost::measure_simple_cost(crate::Dispatch::Loop, crate::builtins::ALL)
            .is_some()
    );
}
