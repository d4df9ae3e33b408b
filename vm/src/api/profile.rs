//! Starting and stopping the profiler.

use super::Scope;
use crate::recording::Recording;

impl Scope<'_> {
    /// Starts a profile, in place of any that is running. Unless it `counts`, it only samples time.
    #[doc(hidden)]
    pub fn start_recording(&self, counts: bool) {
        self.state().start_profile(counts);
    }

    /// Ends the profile, if one is running, with a full collection.
    #[doc(hidden)]
    pub fn stop_recording(&self) -> Option<Recording> {
        self.state().stop_profile()
    }
}
