//! What the types of fields, variables and array elements mean for values.

use glam::{Mat3A, Mat4, Quat, Vec2, Vec3A, Vec4};
use perilune_bytecode::number::widen_int;
use perilune_bytecode::{Float, Int, Type, TypeKind};

use crate::heap::Heap;
use crate::object::{OutOfMemory, Packed, ValueType};

#[inline(always)]
fn whole(value: Packed) -> Option<Int> {
    value.as_number()?.to_int()
}

impl Heap {
    /// The value as the type holds it, if it can: 2.0 becomes an `int`, and 2 a `float`. Nil passes
    /// only as `any` or where the type is optional.
    #[inline]
    pub fn admit(&self, wanted: ValueType, value: Packed) -> Option<Packed> {
        let Type {
            kind, is_optional, ..
        } = wanted.ty;
        let is_array = wanted.ty.is_array();
        if value.is_nil() {
            return (is_optional || kind == TypeKind::Any && !is_array).then_some(value);
        }
        let passes = match kind {
            _ if is_array => self.is_within(value.as_array()?.element, wanted.element()),
            TypeKind::Any => true,
            TypeKind::Int => return whole(value).map(Packed::int),
            TypeKind::I8
            | TypeKind::U8
            | TypeKind::I16
            | TypeKind::U16
            | TypeKind::I32
            | TypeKind::U32 => {
                let (whole, range) = (whole(value)?, kind.integer_range()?);
                return range
                    .contains(&widen_int(whole))
                    .then_some(Packed::int(whole));
            }
            TypeKind::Float => return value.to_float().map(Packed::float),
            TypeKind::F32 => return Some(Packed::float(value.to_lane()? as Float)),
            TypeKind::Number => value.as_number().is_some(),
            TypeKind::Boolean => value == Packed::bool(value.is_truthy()),
            TypeKind::String => value.as_str().is_some(),
            TypeKind::Vec2 => value.as_vec2().is_some(),
            TypeKind::Vec3 => value.as_vec3().is_some(),
            TypeKind::Vec4 => value.as_vec4().is_some(),
            TypeKind::Quat => value.as_transform_of::<Quat>().is_some(),
            TypeKind::Mat3 => value.as_transform_of::<Mat3A>().is_some(),
            TypeKind::Mat4 => value.as_transform_of::<Mat4>().is_some(),
            TypeKind::Table => value.as_table().is_some(),
            TypeKind::Function => value.is_function(),
            TypeKind::Thread => value.as_thread().is_some(),
            TypeKind::Userdata => {
                value.as_userdata().is_some()
                    || value.as_light().is_some()
                    || value.as_opaque().is_some()
            }
            TypeKind::Record => self.is_instance(value, wanted.record?),
            TypeKind::Array => value.as_array().is_some(),
            TypeKind::Ref => value.as_reference().is_some(),
        };
        passes.then_some(value)
    }

    /// Whether an array of `given` passes as one of `wanted`. That is safe for a child record too,
    /// because each store is checked against the array's own type.
    #[inline]
    fn is_within(&self, given: ValueType, wanted: ValueType) -> bool {
        let is_any_array = wanted.ty.kind == TypeKind::Array && given.ty.depth > wanted.ty.depth;
        given == wanted
            || is_any_array
            || given.ty == wanted.ty
                && self
                    .lineage(given.record)
                    .any(|record| Some(record) == wanted.record)
    }

    /// What a field or element of the type starts as. For `[kind]` that is a new array each time.
    pub fn zero(&mut self, wanted: ValueType) -> Result<Packed, OutOfMemory> {
        use TypeKind::*;
        Ok(match wanted.ty.kind {
            _ if wanted.ty.is_optional => Packed::NIL,
            _ if wanted.ty.is_array() => self.new_array(wanted.element(), 0)?.into(),
            Int | Number | I8 | U8 | I16 | U16 | I32 | U32 => Packed::int(0),
            Float | F32 => Packed::float(0.0),
            Boolean => Packed::bool(false),
            String => self.intern(b"")?.into(),
            Vec2 => Packed::vec2(self::Vec2::ZERO),
            Vec3 => Packed::vec3(Vec3A::ZERO),
            Vec4 => Packed::vec4(self::Vec4::ZERO),
            Quat => self.new_transform(self::Quat::IDENTITY)?,
            Mat3 => self.new_transform(Mat3A::IDENTITY)?,
            Mat4 => self.new_transform(self::Mat4::IDENTITY)?,
            Any | Table | Function | Thread | Ref | Userdata | Record | Array => Packed::NIL,
        })
    }

    /// The type as a script spells it.
    pub fn type_text(&self, wanted: ValueType) -> Vec<u8> {
        let ValueType { ty, record } = wanted;
        ty.spell(record.map_or(ty.kind.name().as_bytes(), |record| self.record_name(record)))
    }
}
