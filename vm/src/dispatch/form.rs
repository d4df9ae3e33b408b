//! Forms: the operations as values that the linker can choose among.

use std::any::{TypeId, type_name};

use super::context::{Handler, Looped, Threaded, handler};
use super::{Gather, Op, ops};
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

/// How an operation finds a named field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It compares no name and no layout.
    Static,
    /// A guard confirms a remembered place.
    Cached,
    /// By name, or it is no field access at all.
    Lookup,
}

pub struct Form {
    pub holds: Holds,
    pub access: Access,
    /// The operation's type, with its paths.
    pub type_name: fn() -> &'static str,
    pub(super) looped: Handler,
    threaded: Handler,
    pub(super) op: TypeId,
    pub(super) gather: Option<Gather>,
}

impl Form {
    pub fn of<O: Op>() -> &'static Form {
        const {
            &Form {
                holds: O::HOLDS,
                access: O::ACCESS,
                type_name: type_name::<O>,
                looped: handler::<O, Looped>,
                threaded: if cfg!(threaded) {
                    handler::<O, Threaded>
                } else {
                    handler::<O, Looped>
                },
                op: TypeId::of::<O>(),
                gather: if cfg!(threaded) { O::GATHER } else { None },
            }
        }
    }

    pub fn unspecialised() -> &'static Form {
        Form::of::<ops::Specialise>()
    }

    pub fn is_unspecialised(&self) -> bool {
        self.op == TypeId::of::<ops::Specialise>()
    }

    pub fn handler(&self, dispatch: Dispatch) -> Handler {
        if dispatch == Dispatch::Threaded {
            self.threaded
        } else {
            self.looped
        }
    }
}
