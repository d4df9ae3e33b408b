//! What is known of a value, and which types and operators would refuse it.

use crate::literal::{Literal, Literals};
use crate::records::{Annotation, Field, RecordId, Records};
use crate::resolve::Binding;
use perilune_bytecode::{BinaryOp, Number, Type, TypeKind};

/// A value that may also be nil is known as what it is otherwise.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Known {
    #[default]
    Nothing,
    Constant(Literal),
    /// Neither `Any` nor `Record`.
    Kind(TypeKind),
    /// A table that a constructor has made, and so no instance.
    Constructed,
    /// The function or constructed table that this variable always holds.
    Held(Binding, TypeKind),
    Instance(RecordId),
    Array(TypeKind, Option<RecordId>),
    /// The record itself.
    Record(RecordId),
    /// The value of a global.
    Global(Literal),
    /// The table of globals.
    Globals,
}

/// The type of a variable, a field or an element.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub ty: Type,
    pub record: Option<RecordId>,
}

impl From<Annotation> for Wanted {
    fn from(Annotation { ty, record }: Annotation) -> Self {
        let record = record.map(|record| record.id);
        Self { ty, record }
    }
}

impl From<&Field> for Wanted {
    fn from(&Field { ty, record, .. }: &Field) -> Self {
        Self { ty, record }
    }
}

impl Wanted {
    pub fn element(kind: TypeKind, record: Option<RecordId>) -> Self {
        let ty = Type {
            kind,
            depth: 0,
            is_optional: kind.starts_as_nil(),
        };
        Self { ty, record }
    }

    /// What is known of a value that has passed.
    pub fn known(self) -> Known {
        match (self.ty.kind, self.record) {
            (kind, _) if self.ty.depth > 1 || kind == TypeKind::Array => Known::Nothing,
            (kind, record) if self.ty.is_array() => Known::Array(kind, record),
            (_, Some(record)) => Known::Instance(record),
            (TypeKind::Any | TypeKind::Record, _) => Known::Nothing,
            (kind, _) if kind.integer_range().is_some() => Known::Kind(TypeKind::Int),
            (TypeKind::F32, _) => Known::Kind(TypeKind::Float),
            (kind, _) => Known::Kind(kind),
        }
    }
}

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

/// Whether values of the kind have no metamethods of their own.
pub fn is_plain(kind: TypeKind) -> bool {
    !matches!(kind, TypeKind::Table | TypeKind::Userdata)
}

/// The result of arithmetic on two values, or `Err` if it must fail.
pub fn arithmetic(op: BinaryOp, left: TypeKind, right: TypeKind) -> Result<Known, ()> {
    use BinaryOp::{Add, Div, FloorDiv, Mod, Mul, Sub};
    let is_operand = |kind| is_number(kind) || kind == TypeKind::String || lanes(kind).is_some();
    let by_lane = matches!(op, Add | Sub | Mul | Div | FloorDiv | Mod);
    Ok(match (left, right) {
        _ if !is_plain(left) || !is_plain(right) => Known::Nothing,
        _ if !is_operand(left) || !is_operand(right) => return Err(()),
        _ if is_number(left) && is_number(right) => Known::Kind(TypeKind::Number),
        _ if by_lane && is_vector(left) && is_vector(right) && left != right => return Err(()),
        (vector, other) | (other, vector)
            if by_lane && is_vector(vector) && (other == vector || is_number(other)) =>
        {
            Known::Kind(vector)
        }
        _ => Known::Nothing,
    })
}

/// Answers questions about types, in the terms of one chunk.
#[derive(Clone, Copy)]
pub struct Types<'t, 'a> {
    pub records: &'t Records,
    pub literals: &'t Literals<'a>,
}

impl Types<'_, '_> {
    /// The built-in type of a value that is neither nil nor an array.
    pub fn kind(self, value: Known) -> Option<TypeKind> {
        Some(match value {
            Known::Nothing | Known::Global(_) | Known::Array(..) => return None,
            Known::Constant(Literal::NIL) => return None,
            Known::Constant(Literal::TRUE | Literal::FALSE) => TypeKind::Boolean,
            Known::Constant(literal) => match self.literals.number(literal) {
                Some(Number::Int(_)) => TypeKind::Int,
                Some(Number::Float(_)) => TypeKind::Float,
                None => TypeKind::String,
            },
            Known::Kind(kind) | Known::Held(_, kind) => kind,
            Known::Constructed | Known::Instance(_) | Known::Record(_) | Known::Globals => {
                TypeKind::Table
            }
        })
    }

    /// Whether a store of `value` as `wanted` must fail.
    pub fn refuses(self, wanted: Wanted, value: Known) -> bool {
        let Wanted { ty, record } = wanted;
        let Some(kind) = self.kind(value) else {
            return match value {
                Known::Constant(_) => !ty.is_optional,
                Known::Array(..) => {
                    ty != Type::ANY
                        && ty.kind != TypeKind::Array
                        && record.is_none()
                        && wanted.known() != value
                }
                _ => false,
            };
        };
        let whole = |literal| self.literals.number(literal).and_then(Number::to_int);
        match (ty.kind, value) {
            _ if ty.is_array() => true,
            (TypeKind::Any, _) => false,
            (TypeKind::Record, Known::Instance(given)) => {
                // A value that is declared as a parent may be the child.
                let descends = |child, parent| self.records.lineage(child).any(|id| id == parent);
                record.is_some_and(|record| !descends(given, record) && !descends(record, given))
            }
            (TypeKind::Record, _) => value != Known::Kind(TypeKind::Table),
            (TypeKind::Int, Known::Constant(literal)) => whole(literal).is_none(),
            (wanted, Known::Constant(literal)) if let Some(range) = wanted.integer_range() => {
                !whole(literal).is_some_and(|whole| {
                    range.contains(&perilune_bytecode::number::widen_int(whole))
                })
            }
            (wanted, _) if is_number(wanted) => !is_number(kind),
            (wanted, _) => wanted != kind,
        }
    }

    /// The type as a script spells it.
    pub fn spell(self, Wanted { ty, record }: Wanted) -> String {
        let name = record.map_or(ty.kind.name().into(), |record| {
            self.literals.name(self.records[record].name)
        });
        let shows_mark = ty.is_optional && (ty.is_array() || !ty.kind.starts_as_nil());
        let mark = if shows_mark { "?" } else { "" };
        match ty.is_array() {
            true => format!("[{name}]{mark}"),
            false => format!("{name}{mark}"),
        }
    }

    pub fn describe(self, value: Known) -> String {
        match value {
            Known::Instance(record) => self.literals.name(self.records[record].name).into(),
            Known::Record(record) => {
                format!(
                    "the record {} itself",
                    self.describe(Known::Instance(record))
                )
            }
            Known::Array(kind, record) => {
                format!("[{}]", self.spell(Wanted::element(kind, record)))
            }
            _ => match self.kind(value) {
                Some(kind) if is_number(kind) => "number".into(),
                kind => kind.map_or("nil", TypeKind::name).into(),
            },
        }
    }

    /// Why `value` is refused: "(int expected, got string)".
    pub fn mismatch(self, wanted: Wanted, value: Known) -> String {
        let given = match value {
            Known::Constant(literal) if is_number(wanted.ty.kind) && !wanted.ty.is_array() => self
                .literals
                .number(literal)
                .map(|number| format!("number {}", number.to_float())),
            _ => None,
        };
        let given = given.unwrap_or_else(|| self.describe(value));
        format!("({} expected, got {given})", self.spell(wanted))
    }
}
