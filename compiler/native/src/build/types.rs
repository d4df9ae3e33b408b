//! Checks of declared types.

use perilune_bytecode::{Reg, Src, Type, TypeKind};

use super::compare::Consumer;
use super::guards::Test;
use super::values::Val;
use super::{Builder, Built, Stop};
use crate::ir::{Aliases, Cond};
use crate::{Cases, Guess, Kind, Kinds, Reason};

/// The kinds that pass as they are.
fn passing(ty: Type) -> Kinds {
    let kinds = match ty.kind {
        _ if ty.is_array() => Kinds::NONE,
        TypeKind::Any => Kinds::ANY,
        TypeKind::Int => Kind::Int.into(),
        TypeKind::Float => Kind::Float.into(),
        TypeKind::Number => Kinds::NUMBERS,
        TypeKind::Boolean => Kinds::BOOLEANS,
        TypeKind::String => Kind::Str.into(),
        TypeKind::Vec2 => Kind::Vec2.into(),
        TypeKind::Vec3 => Kind::Vec3.into(),
        TypeKind::Vec4 => Kind::Vec4.into(),
        TypeKind::Quat => Kind::Quat.into(),
        TypeKind::Mat3 => Kind::Mat3.into(),
        TypeKind::Mat4 => Kind::Mat4.into(),
        TypeKind::Table => Kind::Table.into(),
        TypeKind::Function => Kinds::of(&[Kind::Closure, Kind::Native, Kind::NativeClosure]),
        TypeKind::Thread => Kind::Thread.into(),
        TypeKind::Array => Kind::Array.into(),
        _ => Kinds::NONE,
    };
    if ty.is_optional {
        kinds | Kind::Nil
    } else {
        kinds
    }
}

impl Builder<'_, '_> {
    pub fn check_type(&mut self, register: Reg, ty: Type, record: Src) -> Built {
        let operand = self.register(register);
        if operand.value.kinds().is_within(passing(ty)) {
            return self.next();
        }
        let (guess, widens) = (
            &self.site().guess,
            ty.kind == TypeKind::Float && !ty.is_array(),
        );
        let kinds = match guess {
            Guess::Instances(..) => passing(ty) | Kind::Table,
            Guess::Element(_) => passing(ty) | Kind::Array,
            _ if widens => passing(ty) | Kind::Int,
            _ => passing(ty),
        };
        let mut cases = Cases(Cases::USUAL.0 | self.site().seen.cases.0 & Cases::UNUSUAL.0);
        if !operand.likely.is_within(kinds) {
            cases.add(Cases::UNUSUAL);
        }
        let quick = |this: &mut Self| {
            this.for_each_kind(operand, operand.likely.and(kinds), |this, kind, payload| {
                let value = Val::Typed(kind, payload);
                match guess {
                    _ if passing(ty).has(kind) => {}
                    Guess::Instances(address, layouts) => {
                        let test = this.is_instance(value, record, *address, layouts)?;
                        this.guard(test, Reason::Type)?;
                    }
                    Guess::Element(element) => drop(this.array(value, *element)?),
                    _ => {
                        let float = this.number_as_float(value)?;
                        this.set(register, Val::Typed(Kind::Float, float));
                    }
                }
                this.next()
            })
        };
        self.in_ways(cases, quick, |this| {
            let (value, record) = (this.register(register).value, this.source(record).value);
            let record = match ty.kind {
                TypeKind::Record => this.payload(record, Kind::Table)?,
                _ => this.int(0),
            };
            let code = [ty.kind as u8, ty.depth, ty.is_optional.into(), 0];
            let ([bits, tag], code) = (this.halves(value), this.int(u32::from_le_bytes(code)));
            let admitted = this.call_for_value(
                this.runtime.helpers.admit,
                &[bits, tag, record, code],
                Aliases::NONE,
            )?;
            // Only numbers are converted.
            if value.kinds().meets(Kinds::NUMBERS) {
                this.set(register, admitted);
            }
            this.next()
        })
    }

    fn is_instance(
        &mut self,
        value: Val,
        record: Src,
        address: u64,
        layouts: &[(u32, bool)],
    ) -> Built<Test> {
        let record = self.source(record).value;
        let record = self.payload(record, Kind::Table)?;
        self.require(record, Cond::Eq, address as i64, Reason::Type)?;
        let table = self.payload(value, Kind::Table)?;
        let (choice, layouts) = self.choose_at(Self::layout_of(table), layouts, |it| it.0)?;
        let is_instance = self.column(&choice, layouts.iter().map(|it| it.1.into()));
        Ok(self.test(is_instance, Cond::Ne, 0))
    }

    pub fn test_instance(&mut self, src: Reg, record: Reg, consumer: Consumer) -> Built {
        let operand = self.register(src);
        let mut cases = Cases(Cases::USUAL.0 | self.site().seen.cases.0 & Cases::UNUSUAL.0);
        if operand.likely != Kind::Table.into() {
            cases.add(Cases::UNUSUAL);
        }
        let quick = |this: &mut Self| {
            let Guess::Instances(address, layouts) = &this.site().guess else {
                return Err(Stop::Unsuited);
            };
            let test = this.is_instance(operand.value, Src::Reg(record), *address, layouts)?;
            this.conclude(consumer, test)
        };
        self.in_ways(cases, quick, |this| {
            let (value, record) = (this.register(src).value, this.register(record).value);
            let ([bits, tag], record) = (this.halves(value), this.payload(record, Kind::Table)?);
            let truth = this.call_helper(
                this.runtime.helpers.is_instance,
                &[bits, tag, record],
                Aliases::NONE,
            );
            let test = this.test(truth, Cond::Ne, 0);
            this.conclude(consumer, test)
        })
    }
}
