//! Taking references, and reading and writing through them.

use super::{Origin, Outcome};
use crate::error::Result;
use crate::heap::{Heap, Spelling, Target};
use crate::object::{Gc, OutOfMemory, Packed, Upvalue, ValueType};
use crate::state::State;

impl State {
    /// A reference to the variable whose upvalue `capture` gives.
    pub fn refer_to_variable(
        &mut self,
        ty: ValueType,
        capture: impl Fn(&mut Heap) -> Result<Gc<Upvalue>, OutOfMemory>,
    ) -> Result<Packed> {
        self.allocating(&[ty.record.map_or(Packed::NIL, Packed::from)], |heap| {
            let selector = heap.selectors.of_variable(ty, heap.pages.new_mark)?;
            Ok(Packed::reference(capture(heap)?.erase(), selector))
        })
    }

    pub fn refer_to_element(
        &mut self,
        object: Packed,
        key: Packed,
        origin: Origin,
    ) -> Result<Packed> {
        let Some(holder) = object.as_container() else {
            return Err(self.type_error("take a reference into", object, origin));
        };
        let selector = self.allocating(&[object, key], |heap| {
            let key = heap.make_key(key)?.unwrap_or(key);
            heap.selectors.of_key(key, heap.pages.new_mark)
        })?;
        Ok(Packed::reference(holder, selector))
    }

    fn target(&self, reference: Packed, origin: Origin) -> Result<Target> {
        self.heap
            .selectors
            .target(reference)
            .ok_or_else(|| self.type_error("dereference", reference, origin))
    }

    pub fn read_through(&mut self, reference: Packed, origin: Origin) -> Result<Outcome> {
        match self.target(reference, origin)? {
            Target::Variable(upvalue, _) => Ok(Outcome::Value(upvalue.place().get())),
            Target::Element { object, key } => self.index(object, key, Origin::Unknown),
        }
    }

    pub fn write_through(
        &mut self,
        reference: Packed,
        value: Packed,
        origin: Origin,
    ) -> Result<Outcome> {
        match self.target(reference, origin)? {
            Target::Variable(upvalue, ty) => {
                let value = ty.map_or(Ok(value), |ty| self.check_variable(None, ty, value))?;
                self.before_assignment(
                    Packed::reference(upvalue.erase(), 0),
                    0,
                    upvalue.place().get(),
                );
                self.heap.barrier(upvalue, upvalue.place(), value);
                upvalue.place().set(value);
                Ok(Outcome::Value(value))
            }
            // `&t.x` equals `&t[key]`, and must add its field where `t.x = value` would.
            Target::Element { object, key } => {
                self.new_index(object, key, value, Spelling::Name, Origin::Unknown)
            }
        }
    }
}
