//! Which types and operators would refuse a value, and how messages put that.

use super::analysis::{Analysis, RecordKey, Value};
use super::project::FileId;
use super::summary::Wanted;
use perilune_bytecode::{BinaryOp, Type, TypeKind, number};

pub fn is_number(kind: TypeKind) -> bool {
    matches!(kind, TypeKind::Int | TypeKind::Float | TypeKind::Number) || kind.is_packed_only()
}

pub fn is_vector(kind: TypeKind) -> bool {
    matches!(kind, TypeKind::Vec2 | TypeKind::Vec3 | TypeKind::Vec4)
}

/// The lanes that can be read by name, if it is a vector, a quaternion or a matrix.
pub fn lanes(kind: TypeKind) -> Option<&'static [&'static str]> {
    let count = match kind {
        TypeKind::Mat3 | TypeKind::Mat4 => 0,
        TypeKind::Vec2 => 2,
        TypeKind::Vec3 => 3,
        TypeKind::Vec4 | TypeKind::Quat => 4,
        _ => return None,
    };
    Some(&["x", "y", "z", "w"][..count])
}

/// The vector that a name such as `xz` selects from one of `kind`.
pub fn swizzle(kind: TypeKind, name: &str) -> Option<TypeKind> {
    let letters = &"xyzw"[..lanes(kind).filter(|_| is_vector(kind))?.len()];
    let result = [TypeKind::Vec2, TypeKind::Vec3, TypeKind::Vec4].get(name.len().checked_sub(2)?);
    result
        .copied()
        .filter(|_| name.chars().all(|letter| letters.contains(letter)))
}

/// Whether values of the kind have no metamethods of their own.
pub fn is_plain(kind: TypeKind) -> bool {
    !matches!(kind, TypeKind::Table | TypeKind::Userdata | TypeKind::Array)
}

/// The result of arithmetic on two values, or `Err` if it must fail.
pub fn arithmetic(op: BinaryOp, left: TypeKind, right: TypeKind) -> Result<Value, ()> {
    use BinaryOp::{Add, Div, FloorDiv, Mod, Mul, Sub};
    let is_operand = |kind| is_number(kind) || kind == TypeKind::String || lanes(kind).is_some();
    let by_lane = matches!(op, Add | Sub | Mul | Div | FloorDiv | Mod);
    Ok(match (left, right) {
        _ if !is_plain(left) || !is_plain(right) => Value::Unknown,
        _ if !is_operand(left) || !is_operand(right) => return Err(()),
        _ if is_number(left) && is_number(right) => Value::Kind(TypeKind::Number),
        _ if by_lane && is_vector(left) && is_vector(right) && left != right => return Err(()),
        (vector, other) | (other, vector)
            if by_lane && is_vector(vector) && (other == vector || is_number(other)) =>
        {
            Value::Kind(vector)
        }
        _ => Value::Unknown,
    })
}

/// What is known of a value that has passed a type.
pub fn passed(ty: Type, record: Option<RecordKey>) -> Value {
    match (ty.kind, record) {
        (TypeKind::Record, None) if ty.is_array() => Value::Kind(TypeKind::Array),
        _ if ty.is_array() => Value::Array(ty.element(), record),
        (_, Some(record)) => Value::Instance(record),
        (TypeKind::Any | TypeKind::Record, _) => Value::Unknown,
        (TypeKind::F32, _) => Value::Kind(TypeKind::Float),
        (kind, _) if kind.is_packed_only() => Value::Kind(TypeKind::Int),
        (kind, _) => Value::Kind(kind),
    }
}

impl Value {
    /// Its built-in type, unless it is nil.
    pub fn kind(self) -> Option<TypeKind> {
        Some(match self {
            Self::Unknown | Self::Nil | Self::Global(_) => return None,
            Self::Number(_) => TypeKind::Number,
            Self::Text(_) => TypeKind::String,
            Self::Kind(kind) => kind,
            Self::Function(..) => TypeKind::Function,
            Self::Array(..) => TypeKind::Array,
            _ => TypeKind::Table,
        })
    }

    /// A constant as any value of its type.
    pub fn widened(self) -> Self {
        match (self, self.kind()) {
            (Self::Number(_) | Self::Text(_), Some(kind)) => Self::Kind(kind),
            _ => self,
        }
    }
}

/// A type with its record worked out.
#[derive(Clone, Copy)]
pub struct Target {
    pub ty: Type,
    pub record: Option<RecordKey>,
    pub is_loose: bool,
}

/// The whole numbers that a kind holds, by how it is spelt, as in `u8`.
fn range_of(kind: TypeKind) -> Option<(f64, f64)> {
    let (sign, bits) = kind.name().split_at(1);
    match (kind, sign, bits.parse().map(|bits| 2_f64.powi(bits))) {
        (TypeKind::Int, ..) => Some((f64::MIN, f64::MAX)),
        (_, "u", Ok(count)) => Some((0.0, count - 1.0)),
        (_, "i", Ok(count)) => Some((-count / 2.0, count / 2.0 - 1.0)),
        _ => None,
    }
}

impl Analysis<'_> {
    pub(super) fn target(
        &mut self,
        file: FileId,
        Wanted {
            ty,
            record,
            is_loose,
            ..
        }: Wanted,
    ) -> Target {
        Target {
            ty,
            record: self.as_record(file, record),
            is_loose,
        }
    }

    /// Whether one may be the other: a value that is declared as a parent may be the child.
    fn are_related(&mut self, one: RecordKey, other: RecordKey) -> bool {
        let [first, second] = [one, other].map(|record| self.record(record));
        // An engine's definitions repeat its prescribed records.
        (first.is_class || second.is_class) && first.name == second.name
            || [(one, other), (other, one)]
                .into_iter()
                .any(|(child, parent)| {
                    let (lineage, is_known) = self.lineage(child);
                    !is_known
                        || lineage.into_iter().any(|it| {
                            it == parent
                                || self.record(parent).is_class
                                    && self.record(it).name == self.record(parent).name
                        })
                })
    }

    /// Whether a store of `value` must fail.
    pub(super) fn refuses(
        &mut self,
        Target {
            ty,
            record,
            is_loose,
        }: Target,
        value: Value,
    ) -> bool {
        use TypeKind::{Any, Array, Boolean, Record, String, Table, Userdata};
        if ty.kind == Record && record.is_none() || is_loose && ty.kind == Boolean {
            return false;
        }
        let Some(kind) = value.kind() else {
            return value == Value::Nil && !ty.is_optional;
        };
        let is_class = |record: RecordKey| self.record(record).is_class;
        match (ty.kind, value, record) {
            (_, Value::Array(given, other), _) if ty.is_array() => match (record, other) {
                _ if ty.kind == Array || given.kind == Array => false,
                _ if given.stored() != ty.element() => true,
                (Some(record), Some(other)) => !self.are_related(record, other),
                _ => false,
            },
            _ if ty.is_array() => kind != Array,
            (Any, ..) => false,
            (Record, Value::Instance(given), Some(record)) => !self.are_related(record, given),
            // The engine may take any table for one of its classes.
            (Record, _, Some(record)) if is_class(record) => !matches!(kind, Table | Userdata),
            (Record, ..) => value != Value::Kind(Table),
            (Userdata, Value::Instance(given), _) => !is_class(given),
            (wanted, Value::Number(bits), _) if let Some((low, high)) = range_of(wanted) => {
                let number = f64::from_bits(bits);
                number.fract() != 0.0 || !(low..=high).contains(&number)
            }
            (wanted, Value::Text(text), _) if is_loose && is_number(wanted) => {
                number::parse(self.text(text).trim().as_bytes()).is_none()
            }
            (wanted, ..) if is_number(wanted) => !(is_number(kind) || is_loose && kind == String),
            (String, ..) if is_loose && is_number(kind) => false,
            (Table, ..) if is_loose && kind == Array => false,
            (wanted, ..) => wanted != kind,
        }
    }

    /// The type as a script spells it.
    pub(super) fn spell(&self, ty: Type, record: Option<RecordKey>) -> String {
        let name = record.map_or(ty.kind.name(), |record| self.text(self.record(record).name));
        String::from_utf8_lossy(&ty.spell(name.as_bytes())).into()
    }

    pub(super) fn describe(&self, value: Value) -> String {
        match (value, value.kind()) {
            (Value::Instance(record), _) => self.text(self.record(record).name).into(),
            (Value::Record(record), _) => format!(
                "the record {} itself",
                self.describe(Value::Instance(record))
            ),
            (Value::Array(element, record), _) => format!("[{}]", self.spell(element, record)),
            (_, Some(kind)) if is_number(kind) => "number".into(),
            (_, kind) => kind.map_or("nil", TypeKind::name).into(),
        }
    }

    /// Why `value` is refused, if it is: "(int expected, got string)".
    pub(super) fn mismatch(&mut self, target: Target, value: Value) -> Option<String> {
        let given = match value {
            _ if !self.refuses(target, value) => return None,
            Value::Number(bits) if is_number(target.ty.kind) && !target.ty.is_array() => {
                format!("number {}", f64::from_bits(bits))
            }
            _ => self.describe(value),
        };
        Some(format!(
            "({} expected, got {given})",
            self.spell(target.ty, target.record)
        ))
    }
}
