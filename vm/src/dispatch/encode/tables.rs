//! The operations for constructors, fields and indexing.

use perilune_bytecode::{Reg, Src, StrConst, TypeKind};

use super::{Choice, Encoder, choose, with_flag};
use crate::dispatch::ops;
use crate::dispatch::ops::{Get, Holder};
use crate::object::{FieldPlan, Inherited, KeyPlan, LayoutId, Operands, PlaceAddress, TableSize};
use crate::steps;

/// The choice with `$element` as the form of the array's kind, or else `$general`.
macro_rules! by_kind {
    ($kind:expr, $element:ident => $choice:expr, $general:expr) => {
        by_kind!($kind, $element => $choice, $general; U8 U8Element I8 I8Element I16 I16Element U16 U16Element U32 U32Element I32 I32Element Int IntElement F32 F32Element Float FloatElement Vec3 Vec3Element)
    };
    ($kind:expr, $element:ident => $choice:expr, $general:expr; $($name:ident $form:ident)*) => {
        match $kind {
            $(Some(TypeKind::$name) => {
                type $element = ops::$form;
                $choice
            })*
            _ => $general,
        }
    };
}

fn in_slot(layout: LayoutId, slot: u16, operands: Operands) -> Operands {
    Operands {
        c: slot.into(),
        x: layout.0.into(),
        ..operands
    }
}

fn inheriting(found: Inherited, operands: Operands) -> Operands {
    Operands {
        x: found.stamp.0,
        y: found.place.map_or(0, PlaceAddress::bits),
        ..operands
    }
}

impl Encoder {
    fn named(&self, key: StrConst, operands: Operands) -> Option<Operands> {
        Some(Operands {
            x: self.proto.constant(key.0).as_str()?.address() as u64,
            ..operands
        })
    }

    fn with_live(&self, operands: Operands) -> Operands {
        let live = self.proto.function().live[self.pc].min(self.proto.registers);
        Operands {
            c: live.into(),
            ..operands
        }
    }

    pub(super) fn get_field<H: Holder, const METHOD: bool>(
        &self,
        plan: FieldPlan,
        key: StrConst,
        operands: Operands,
    ) -> Option<Choice> {
        let named = self.named(key, operands)?;
        Some(match plan {
            FieldPlan::Slot { layout, slot } => {
                choose::<Get<H, ops::Slot, METHOD>>(in_slot(layout, slot, operands))
            }
            FieldPlan::UsualSlot(slot) if !METHOD => choose::<ops::GetUsual<H>>(Operands {
                c: slot.into(),
                ..named
            }),
            FieldPlan::Entry(c) => choose::<Get<H, ops::Entry, METHOD>>(Operands { c, ..named }),
            FieldPlan::Inherited(LayoutId(c), found) => {
                let operands = Operands {
                    c,
                    ..inheriting(found, operands)
                };
                match found.place {
                    Some(_) => choose::<Get<H, ops::FromClass, METHOD>>(operands),
                    None => choose::<Get<H, ops::Missing, METHOD>>(operands),
                }
            }
            FieldPlan::OfType(found @ Inherited { place: Some(_), .. }) => {
                choose::<Get<H, ops::FromType, METHOD>>(inheriting(found, operands))
            }
            FieldPlan::Getter(found @ Inherited { place: Some(_), .. }) if !METHOD => {
                choose::<ops::CallGetter<H>>(inheriting(found, operands))
            }
            FieldPlan::Lane(lane) if !METHOD => [
                choose::<Get<H, ops::Lane<0>, false>>,
                choose::<Get<H, ops::Lane<1>, false>>,
                choose::<Get<H, ops::Lane<2>, false>>,
                choose::<Get<H, ops::Lane<3>, false>>,
            ][usize::from(lane)](operands),
            FieldPlan::Swizzle(found, code) if !METHOD => {
                choose::<Get<H, ops::Swizzle, false>>(Operands {
                    c: code.into(),
                    ..inheriting(found, operands)
                })
            }
            FieldPlan::Metamethod => {
                choose::<ops::GetByMetamethod<H, METHOD>>(self.with_live(named))
            }
            _ => choose::<ops::GetAny<H, METHOD>>(named),
        })
    }

    pub(super) fn set_field<H: Holder>(
        &self,
        plan: FieldPlan,
        holder: u16,
        key: StrConst,
        src: Src,
    ) -> Option<Choice> {
        let (source, is_constant) = self.source(src);
        let operands = Operands {
            b: holder,
            ..source
        };
        let named = self.named(key, operands)?;
        Some(with_flag!(CONSTANT = is_constant => match plan {
            FieldPlan::Slot { layout, slot } => choose::<ops::SetSlot<H, CONSTANT>>(in_slot(layout, slot, operands)),
            FieldPlan::TypedSlot { layout, slot } => choose::<ops::SetTyped<H, CONSTANT>>(in_slot(layout, slot, operands)),
            FieldPlan::NewSlot { from, to, slot } => {
                let x = u64::from(from.0) | u64::from(to.0) << 32;
                choose::<ops::AddSlot<H, CONSTANT>>(Operands { c: slot.into(), x, ..operands })
            }
            FieldPlan::UsualSlot(slot) => choose::<ops::SetUsual<H, CONSTANT>>(Operands { c: slot.into(), ..named }),
            FieldPlan::Entry(c) => choose::<ops::SetEntry<H, CONSTANT>>(Operands { c, ..named }),
            FieldPlan::Metamethod => choose::<ops::SetByMetamethod<H, CONSTANT>>(self.with_live(named)),
            FieldPlan::Event => choose::<ops::SetEvent<H, CONSTANT>>(named),
            _ => choose::<ops::SetAny<H, CONSTANT>>(named),
        }))
    }

    /// The operands of a key, in `c` or `x`, and whether it is a constant, which must be an integer.
    fn key(&self, key: Src, operands: Operands) -> Option<(Operands, bool)> {
        Some(match key {
            Src::Reg(reg) => (
                Operands {
                    c: Operands::offset(reg).into(),
                    ..operands
                },
                false,
            ),
            Src::Const(_) => (
                Operands {
                    x: self.constant(key).as_int()? as u64,
                    ..operands
                },
                true,
            ),
        })
    }

    pub(super) fn get_index(&self, plan: KeyPlan, operands: Operands, key: Src) -> Option<Choice> {
        let (operands, is_constant) = self.key(key, operands)?;
        Some(with_flag!(KEY = is_constant => match plan {
            KeyPlan::Item => choose::<ops::GetItem<KEY>>(operands),
            KeyPlan::Entry if !KEY => choose::<ops::GetHinted>(operands),
            KeyPlan::Name if !KEY => choose::<ops::GetByString>(operands),
            KeyPlan::Element(kind) => by_kind!(kind, E => choose::<ops::GetElement<E, KEY>>(operands), choose::<ops::GetAnyElement<KEY>>(operands)),
            _ => choose::<ops::GetByKey<KEY>>(operands),
        }))
    }

    pub(super) fn set_index(
        &self,
        plan: KeyPlan,
        table: Reg,
        key: Src,
        src: Src,
    ) -> Option<Choice> {
        let (source, is_constant) = self.source(src);
        let (operands, key_is_constant) = self.key(
            key,
            Operands {
                b: Operands::offset(table),
                ..source
            },
        )?;
        Some(
            with_flag!(KEY = key_is_constant => with_flag!(CONSTANT = is_constant => match plan {
                KeyPlan::Item => choose::<ops::SetItem<KEY, CONSTANT>>(operands),
                KeyPlan::Entry if !KEY => choose::<ops::SetHinted<CONSTANT>>(operands),
                KeyPlan::Element(kind) => {
                    by_kind!(kind, E => choose::<ops::SetElement<E, KEY, CONSTANT>>(operands), choose::<ops::SetAnyElement<KEY, CONSTANT>>(operands))
                }
                _ => choose::<ops::SetByKey<KEY, CONSTANT>>(operands),
            })),
        )
    }

    pub(super) fn new_table(
        &self,
        dst: Reg,
        layout: LayoutId,
        size: TableSize,
        items: u32,
    ) -> Option<Choice> {
        let y = u8::try_from(steps::constructor_items(self.proto.function(), items))
            .ok()?
            .into();
        let operands = Operands {
            b: size.slots.into(),
            c: size.items.into(),
            x: layout.0.into(),
            y,
            ..Operands::of(dst)
        };
        Some(with_flag!(LIST = size.items > 0 => choose::<ops::NewTable<LIST>>(operands)))
    }
}
