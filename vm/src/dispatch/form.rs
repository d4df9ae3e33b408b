//! Forms: the operations as values that the linker can choose among.

use std::any::{TypeId, type_name};

use super::context::{Looped, Threaded, handler};
use super::{Op, ops};
use crate::object::{Form, Handler};
use crate::state::Dispatch;

impl Form {
    pub fn of<O: Op>() -> &'static Form {
        const {
            &Form {
                access: O::ACCESS,
                type_name: type_name::<O>,
                looped: handler::<O, Looped>,
                threaded: if cfg!(threaded) {
                    handler::<O, Threaded>
                } else {
                    handler::<O, Looped>
                },
                op: TypeId::of::<O>(),
                gather: if cfg!(fused) { O::GATHER } else { None },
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
