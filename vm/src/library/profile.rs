//! Starting and stopping the profiler.

use easy_ext::ext;

use crate::api::Scope;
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

#[test]
fn the_measuring_loop_runs() {
    assert!(
        crate::profile::cost::measure_simple_cost(crate::Dispatch::Loop, crate::builtins::ALL)
            .is_some()
    );
}
