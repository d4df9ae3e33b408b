//! Forms for proved slots, type checks and references.

use perilune_bytecode::{Decl, Reg, Src, StrConst, Type, TypeKind};

use super::Operands;
use super::select::{Choice, Selector, choose, with_flag};
use crate::dispatch::ops::{self, Holder};
use crate::raw::Packed;

impl Selector<'_> {
    /// The operands of a static access, unless slots are distrusted or the value is no table.
    fn proved(
        &mut self,
        object: Packed,
        slot: u16,
        key: StrConst,
        operands: Operands,
    ) -> Option<Operands> {
        let name = self.frame.name(key).as_str()?;
        if self
            .state
            .heap
            .layouts
            .slot(object.as_table()?.layout(), name)
            != Some(slot.into())
        {
            self.state.distrust_slots();
        }
        self.state
            .trust
            .extend_to(self.frame.closure.proto)
            .then_some(Operands {
                c: slot.into(),
                x: name.address() as u64,
                ..operands
            })
    }

    pub fn get_slot<H: Holder>(
        &mut self,
        object: Packed,
        slot: u16,
        key: StrConst,
        operands: Operands,
    ) -> Choice {
        match self.proved(object, slot, key, operands) {
            Some(operands) => choose::<ops::GetStatic<H>>(operands),
            // A cached form would not report what a nil field falls through to.
            None if !self.state.trust.is_withdrawn() => self.undecided(),
            None => self.get_field::<H, false>(object, key, operands),
        }
    }

    pub fn set_slot<H: Holder>(
        &mut self,
        object: Packed,
        holder: u16,
        slot: u16,
        key: StrConst,
        src: Src,
    ) -> Choice {
        let (source, is_constant) = self.source(src);
        match self.proved(
            object,
            slot,
            key,
            Operands {
                b: holder,
                ..source
            },
        ) {
            Some(operands) if self.ordinary_name(key).is_some() => {
                with_flag!(CONSTANT = is_constant => choose::<ops::SetStatic<H, CONSTANT>>(operands))
            }
            _ => self.set_field::<H>(object, holder, key, src),
        }
    }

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
