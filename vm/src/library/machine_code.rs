//! Settings of machine code for our tools and tests.

use easy_ext::ext;

use crate::api::Scope;
pub use crate::state::NativeTrial;

#[ext(NativeTrials)]
pub impl<'s> Scope<'s> {
    /// For what is compiled from now on.
    fn set_native_trial(&self, trial: NativeTrial) {
        self.state().host.jit.trial = trial;
    }
}
