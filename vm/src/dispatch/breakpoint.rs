//! The handler that a debugger lays over a cell.

use super::ops;
use crate::object::{Form, Handler, Proto};
use crate::state::Dispatch;

/// Out of line, so that it has one address to be known by.
#[inline(never)]
pub fn breakpoint(dispatch: Dispatch) -> Handler {
    Form::of::<ops::Breakpoint>().handler(dispatch)
}

impl Proto {
    pub fn has_breakpoint(&self, pc: usize) -> bool {
        let is_one = |overlay| {
            [Dispatch::Threaded, Dispatch::Loop]
                .into_iter()
                .any(|it| std::ptr::fn_addr_eq(overlay, breakpoint(it)))
        };
        self.site(pc)
            .and_then(|site| site.get().overlay)
            .is_some_and(is_one)
    }
}
