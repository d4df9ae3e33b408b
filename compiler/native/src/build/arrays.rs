//! The elements of typed arrays.

use perilune_bytecode::TypeKind;

use super::guards::Test;
use super::memory::{Address, at};
use super::values::{Spot, Val};
use super::{Builder, Built, Stop};
use crate::ir::{Alias, Bank, Cond, IntOp, UnaryOp, Value, Width};
use crate::{Element, Kind, Reason};

/// How an element is loaded, and its size.
fn packing(element: Element) -> Option<(Width, i64)> {
    Some(match element.kind {
        _ if element.is_boxed => (Width::I64, 16),
        TypeKind::U8 | TypeKind::Boolean => (Width::U8, 1),
        TypeKind::I8 => (Width::I8, 1),
        TypeKind::U16 => (Width::U16, 2),
        TypeKind::I16 => (Width::I16, 2),
        TypeKind::U32 => (Width::U32, 4),
        TypeKind::I32 => (Width::I32, 4),
        TypeKind::Int => (Width::I64, 8),
        TypeKind::Float => (Width::F64, 8),
        TypeKind::F32 => (Width::Lanes1, 4),
        TypeKind::Vec2 => (Width::Lanes2, 8),
        TypeKind::Vec3 => (Width::Lanes2, 12),
        TypeKind::Vec4 => (Width::Lanes4, 16),
        _ => return None,
    })
}

fn third_lane(Address(start, access): Address) -> Address {
    at(start, access.offset + 8, Width::Lanes1, access.alias)
}

impl Builder<'_, '_> {
    pub fn array_length(&mut self, array: Value) -> Value {
        self.load(at(
            array,
            self.runtime.array.length,
            Width::I64,
            Alias::ARRAYS,
        ))
    }

    /// Guards that a value is an array of such elements, and that Rust code has no view of them.
    pub fn array(&mut self, value: Val, element: Element) -> Built<Value> {
        let (mut array, offsets) = (self.payload(value, Kind::Array)?, &self.runtime.array);
        for (offset, width, expected) in [
            (offsets.kind, Width::U8, element.kind as u8),
            (offsets.variant, Width::U8, element.variant),
            (offsets.borrows, Width::I64, 0),
        ] {
            let proof = self.expect(
                at(array, offset, width, Alias::FIXED),
                expected,
                Reason::Type,
            )?;
            array = self.checked(array, proof);
        }
        Ok(array)
    }

    fn element_address(&mut self, array: Value, element: Element, index: Value) -> Built<Address> {
        let (width, bytes) = packing(element).ok_or(Stop::Unsuited)?;
        let length = self.array_length(array);
        let proof = self.guard(Test(Cond::Below, index, length), Reason::Range)?;
        let start = self.load(at(
            array,
            self.runtime.array.elements,
            Width::I64,
            Alias::ARRAYS,
        ));
        let (start, shift) = (self.checked(start, proof), bytes.trailing_zeros());
        let scaled = self.with_int(IntOp::Mul, index, bytes >> shift);
        let address = self.on_ints(IntOp::Index(shift as u8), start, scaled);
        Ok(at(address, 0, width, Alias::ELEMENTS))
    }

    pub fn read_element(&mut self, array: Value, element: Element, index: Value) -> Built<Val> {
        let address = self.element_address(array, element, index)?;
        if element.is_boxed {
            let spot = Spot::new(address.0, 0, Alias::ELEMENTS);
            return Ok(self.load_value(spot, self.site().seen.result));
        }
        let loaded = self.load(address);
        Ok(match element.kind {
            TypeKind::Boolean => {
                let is_true = self.test(loaded, Cond::Ne, 0);
                self.boolean(is_true)
            }
            TypeKind::Float => Val::Typed(Kind::Float, loaded),
            TypeKind::F32 => self.first_lane(loaded),
            TypeKind::Vec2 => Val::Typed(Kind::Vec2, loaded),
            TypeKind::Vec3 => {
                let z = self.load(third_lane(address));
                Val::Typed(Kind::Vec3, self.insert(loaded, 2, z))
            }
            TypeKind::Vec4 => self.vector(Kind::Vec4, loaded)?,
            _ => Val::Typed(Kind::Int, loaded),
        })
    }

    pub fn write_element(
        &mut self,
        array: Value,
        element: Element,
        index: Value,
        value: Val,
    ) -> Built {
        let packed = match element.kind {
            _ if element.is_boxed => return Err(Stop::Unsuited),
            TypeKind::Boolean => {
                let [_, tag] = self.halves(value);
                let is_false = self.with_int(IntOp::Sub, tag, Kind::True.tag().unwrap_or(0));
                self.require(is_false, Cond::Below, 2, Reason::Type)?;
                self.with_int(IntOp::Xor, is_false, 1)
            }
            TypeKind::Float => self.number_as_float(value)?,
            TypeKind::F32 => self.number_as_lane(value)?,
            TypeKind::Vec2 => self.payload(value, Kind::Vec2)?,
            TypeKind::Vec3 => self.payload(value, Kind::Vec3)?,
            TypeKind::Vec4 => self.payload(value, Kind::Vec4)?,
            kind => {
                let int = self.payload(value, Kind::Int)?;
                if let Some(range) = kind.integer_range() {
                    let offset = self.with_int(IntOp::Sub, int, *range.start());
                    self.require(
                        offset,
                        Cond::NotAbove,
                        range.end() - range.start(),
                        Reason::Range,
                    )?;
                }
                int
            }
        };
        let address = self.element_address(array, element, index)?;
        self.store(address, packed);
        if element.kind == TypeKind::Vec3 {
            let z = self.unary(UnaryOp::Shuffle([2; 4]), packed, Bank::Vector);
            self.store(third_lane(address), z);
        }
        self.path.has_changed = true;
        Ok(())
    }
}
