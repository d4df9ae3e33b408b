//! Records that the host declares in Rust. They need no compiler, and can be written out for one.

use std::fmt;

use perilune_vm::library::*;
use perilune_vm::{DeclaredField, Type, TypeKind};

use crate::glam::{Quat, Vec2, Vec3, Vec3A, Vec4};
use crate::{Error, Float, Int, IntoValue, Result, Scope, Table, Value};

/// The declaration of a record, for [`Builder::prescribe`](crate::Builder::prescribe). It displays
/// as a script would write it.
#[derive(Clone, Debug)]
#[must_use]
pub struct RecordLayout {
    name: String,
    parent: Option<String>,
    fields: Vec<FieldLayout>,
}

/// A Rust struct that stands for a record. The derive macro `Record` implements this.
pub trait RecordType {
    /// A struct with a [`Slot`](crate::Slot) for each field.
    type Slots;

    /// Its declaration.
    fn layout() -> RecordLayout;

    /// Looks the fields up in a VM that [has the record](crate::Builder::prescribe_record).
    fn slots(cx: &Scope<'_>) -> Result<Self::Slots>;
}

#[derive(Clone, Debug)]
struct FieldLayout {
    name: String,
    spelling: String,
    default: Option<Constant>,
}

/// The default of a field: a boolean, number, string, vector or quaternion.
#[derive(Clone, Debug)]
pub struct FieldDefault(Constant);

#[derive(Clone, Debug)]
enum Constant {
    Bool(bool),
    Int(i64),
    Float(Float),
    Text(String),
    Vec2(Vec2),
    Vec3(Vec3),
    Vec4(Vec4),
    Quat(Quat),
}

macro_rules! defaults {
    ($($($type:ty),* => |$it:ident| $constant:expr;)*) => {$($(
        impl From<$type> for FieldDefault {
            fn from($it: $type) -> FieldDefault {
                FieldDefault($constant)
            }
        }
    )*)*};
}

defaults! {
    bool => |it| Constant::Bool(it);
    i32 => |it| Constant::Int(it.into());
    i64 => |it| Constant::Int(it);
    f32, f64 => |it| Constant::Float(it as Float);
    &str => |it| Constant::Text(it.into());
    Vec2 => |it| Constant::Vec2(it);
    Vec3, Vec3A => |it| Constant::Vec3(it.to_array().into());
    Vec4 => |it| Constant::Vec4(it);
    Quat => |it| Constant::Quat(it);
}

impl RecordLayout {
    /// A record with no fields yet.
    pub fn new(name: impl Into<String>) -> RecordLayout {
        RecordLayout {
            name: name.into(),
            parent: None,
            fields: Vec::new(),
        }
    }

    /// Inherits from a record that is prescribed before this one.
    pub fn parent(mut self, name: impl Into<String>) -> Self {
        self.parent = Some(name.into());
        self
    }

    /// Adds a field. Its type is spelt as in a script: `"int"`, `"string?"`, `"[vec3]"`, `"any"`, or
    /// the name of a prescribed record.
    pub fn field(mut self, name: impl Into<String>, ty: impl Into<String>) -> Self {
        self.fields.push(FieldLayout {
            name: name.into(),
            spelling: ty.into(),
            default: None,
        });
        self
    }

    /// Adds a field that starts as `default`, not as its type's zero.
    pub fn field_with_default(
        mut self,
        name: impl Into<String>,
        ty: impl Into<String>,
        default: impl Into<FieldDefault>,
    ) -> Self {
        self.fields.push(FieldLayout {
            name: name.into(),
            spelling: ty.into(),
            default: Some(default.into().0),
        });
        self
    }

    fn error(&self, complaint: fmt::Arguments<'_>) -> Error {
        Error::runtime(format!("record '{}' {complaint}", self.name))
    }
}

/// Declares and prescribes records, which may name each other as the types of fields.
pub(crate) fn prescribe<'s>(cx: &Scope<'s>, layouts: &[RecordLayout]) -> Result<()> {
    let tables = layouts
        .iter()
        .map(|_| cx.table())
        .collect::<Result<Vec<_>>>()?;
    for (layout, &table) in layouts.iter().zip(&tables) {
        let mut names = layout
            .fields
            .iter()
            .map(|field| &field.name)
            .chain([&layout.name]);
        if let Some(name) = names.find(|name| !is_name(name)) {
            return Err(layout.error(format_args!("cannot use '{name}' as a name")));
        }
        let find = |name: &str| -> Result<Table<'s>> {
            let own = layouts
                .iter()
                .position(|layout| layout.name == name)
                .map(|index| tables[index]);
            let found = own.or_else(|| cx.record(name).ok().map(|record| record.table()));
            found.ok_or_else(|| layout.error(format_args!("names the unknown type '{name}'")))
        };
        let fields = layout.fields.iter().map(|field| {
            let (mut ty, name) = Type::parse(field.spelling.as_bytes());
            if ty.kind.is_packed_only() && !ty.is_array() {
                ty.kind = TypeKind::Record;
            }
            Ok(DeclaredField {
                name: cx.str(&field.name)?,
                ty: ty.stored(),
                record: (ty.kind == TypeKind::Record)
                    .then(|| find(&String::from_utf8_lossy(name)))
                    .transpose()?,
                default: field
                    .default
                    .as_ref()
                    .map(|default| default.value(cx))
                    .transpose()?,
            })
        });
        let (fields, parent) = (
            fields.collect::<Result<Vec<_>>>()?,
            layout.parent.as_deref().map(find).transpose()?,
        );
        cx.prescribe(table.declare_record(cx, cx.str(&layout.name)?, parent, &fields)?)?;
    }
    Ok(())
}

/// Whether a script could write it as a name.
pub(crate) fn is_name(text: &str) -> bool {
    const KEYWORDS: &str = "and break do else elseif end false for function goto if in local nil not or repeat return then true until while";
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !KEYWORDS.split(' ').any(|keyword| keyword == text)
}

impl Constant {
    fn value<'s>(&self, cx: &Scope<'s>) -> Result<Value<'s>> {
        match *self {
            Constant::Bool(truth) => truth.into_value(cx),
            Constant::Int(number) => number.into_value(cx),
            Constant::Float(number) => number.into_value(cx),
            Constant::Text(ref text) => text.into_value(cx),
            Constant::Vec2(vector) => vector.into_value(cx),
            Constant::Vec3(vector) => vector.into_value(cx),
            Constant::Vec4(vector) => vector.into_value(cx),
            Constant::Quat(quat) => quat.into_value(cx),
        }
    }
}

fn float_text(number: impl fmt::Debug) -> String {
    match format!("{number:?}").as_str() {
        "inf" => "1 / 0",
        "-inf" => "-1 / 0",
        "NaN" => "0 / 0",
        finite => finite,
    }
    .into()
}

impl fmt::Display for Constant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, lanes): (_, &[f32]) = match self {
            Constant::Bool(truth) => return truth.fmt(out),
            Constant::Int(number) if *number == -1 << (Int::BITS - 1) => {
                return out.write_str("math.mininteger");
            }
            Constant::Int(number) => return number.fmt(out),
            Constant::Float(number) => return out.write_str(&float_text(number)),
            Constant::Text(text) => return write!(out, "\"{}\"", text.as_bytes().escape_ascii()),
            Constant::Vec2(vector) => ("vec2", &vector.to_array()),
            Constant::Vec3(vector) => ("vec3", &vector.to_array()),
            Constant::Vec4(vector) => ("vec4", &vector.to_array()),
            Constant::Quat(quat) => ("quat", &quat.to_array()),
        };
        write!(
            out,
            "{name}({})",
            lanes.iter().map(float_text).collect::<Vec<_>>().join(", ")
        )
    }
}

impl fmt::Display for RecordLayout {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "record {}", self.name)?;
        if let Some(parent) = &self.parent {
            write!(out, " : {parent}")?;
        }
        writeln!(out, " {{")?;
        for FieldLayout {
            name,
            spelling,
            default,
        } in &self.fields
        {
            write!(out, "  {name}")?;
            if spelling != "any" {
                write!(out, ": {spelling}")?;
            }
            if let Some(default) = default {
                write!(out, " = {default}")?;
            }
            writeln!(out, ",")?;
        }
        writeln!(out, "}}")
    }
}
