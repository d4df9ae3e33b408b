//! Forms for proved slots, type checks and references.

use perilune_bytecode::{Decl, Reg, Src, Type, TypeKind};

use super::select::{Choice, Selector, choose, with_flag};
use crate::dispatch::ops;
use crate::object::Operands;

impl Selector<'_> {
    pub fn check_type(&self, reg: Reg, ty: Type, record: Src) -> Choice {
        if let (TypeKind::Record, false, Src::Reg(record)) = (ty.kind, ty.is_array, record) {
            return choose::<ops::CheckInstance>(Operands::new(reg, record));
        }
        // Only the tag of the sample is ever looked at, so it need not stay alive.
        match self
            .state
            .heap
            .admit(self.frame.value_type(ty, record), self.frame.get(reg))
        {
            Some(sample) if !ty.is_array && ty.kind != TypeKind::Record && !sample.is_nil() => {
                choose::<ops::CheckLike>(Self::with_constant(Operands::of(reg), sample))
            }
            _ => self.undecided(),
        }
    }

    /// A prescribed record is never replaced or freed, so it is a constant once it has been checked.
    pub fn get_prescribed(&self, dst: Reg, decl: Decl) -> Choice {
        match self.state.prescribed_record(self.frame, decl) {
            Ok(record) => choose::<ops::LoadConst>(Self::with_constant(Operands::of(dst), record)),
            Err(_) => self.undecided(),
        }
    }

    pub fn ref_index(&self, dst: Reg, object: Reg, key: Src) -> Choice {
        let operands = Operands::new(dst, object);
        match key {
            Src::Reg(key) => choose::<ops::RefElement<false>>(Operands {
                c: Operands::offset(key).into(),
                ..operands
            }),
            Src::Const(_) => {
                choose::<ops::RefElement<true>>(Self::with_constant(operands, self.frame.read(key)))
            }
        }
    }

    pub fn set_ref(&self, reference: Reg, src: Src) -> Choice {
        let (source, is_constant) = self.source(src);
        with_flag!(CONSTANT = is_constant => choose::<ops::SetRef<CONSTANT>>(Operands { b: Operands::offset(reference), ..source }))
    }
}
