//! Forms: the operations as values that the linker can choose among.

use std::any::TypeId;

use super::context::{Handler, Looped, Threaded, handler};
use super::{Op, ops};
use crate::api::Dispatch;

/// What an operation's operands refer to, beyond its function's constants.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    Nothing,
    /// A layout in each half of `x`.
    Layouts,
    /// Something that is valid only during the epoch in `c`.
    Epoch,
}

pub struct Form {
    pub holds: Holds,
    looped: Handler,
    threaded: Handler,
    pub(super) op: TypeId,
}

impl Form {
    pub fn of<O: Op>() -> &'static Form {
        const {
            &Form {
                holds: O::HOLDS,
                looped: handler::<O, Looped>,
                threaded: if cfg!(threaded) {
                    handler::<O, Threaded>
                } else {
                    handler::<O, Looped>
                },
                op: TypeId::of::<O>(),
            }
        }
    }

    pub fn unspecialised() -> &'static Form {
        Form::of::<ops::Specialise>()
    }

    pub fn handler(&self, dispatch: Dispatch) -> Handler {
        if dispatch == Dispatch::Threaded {
            self.threaded
        } else {
            self.looped
        }
    }
}
