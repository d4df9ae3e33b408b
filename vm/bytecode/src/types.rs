//! The types that annotations, record fields and typed arrays name.

macro_rules! kinds {
    ($($kind:ident $name:literal)*) => {
        /// A type without its `[]` or `?`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum TypeKind { $($kind),* }

        impl TypeKind {
            /// In the order of their stored numbers.
            pub const ALL: &[TypeKind] = &[$(TypeKind::$kind),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }
    };
}

kinds! {
    Any "any" Int "int" Float "float" Number "number" Boolean "boolean" String "string"
    Vec2 "vec2" Vec3 "vec3" Vec4 "vec4" Quat "quat" Mat3 "mat3" Mat4 "mat4"
    Table "table" Function "function" Thread "thread" Ref "ref" Userdata "userdata" Record "record"
    U8 "u8" I32 "i32" F32 "f32" I8 "i8" I16 "i16" U16 "u16" U32 "u32"
}

impl TypeKind {
    /// The kind that a script spells this way. Records are spelt by their own names.
    pub fn from_name(name: &[u8]) -> Option<TypeKind> {
        let is_named =
            |kind: &TypeKind| *kind != TypeKind::Record && kind.name().as_bytes() == name;
        TypeKind::ALL.iter().copied().find(is_named)
    }

    /// Whether it exists only as the element of an array.
    pub fn is_packed_only(self) -> bool {
        self == TypeKind::F32 || self.integer_range().is_some()
    }

    /// What a kind of packed integer holds. `int` is none of these.
    #[inline]
    pub fn integer_range(self) -> Option<std::ops::RangeInclusive<i64>> {
        Some(match self {
            TypeKind::I8 => i8::MIN.into()..=i8::MAX.into(),
            TypeKind::U8 => 0..=u8::MAX.into(),
            TypeKind::I16 => i16::MIN.into()..=i16::MAX.into(),
            TypeKind::U16 => 0..=u16::MAX.into(),
            TypeKind::I32 => i32::MIN.into()..=i32::MAX.into(),
            TypeKind::U32 => 0..=u32::MAX.into(),
            _ => return None,
        })
    }

    /// Whether a field or element of this kind starts as nil, and may hold nil.
    pub fn starts_as_nil(self) -> bool {
        use TypeKind::*;
        matches!(
            self,
            Any | Table | Function | Thread | Ref | Userdata | Record
        )
    }
}

/// A type. For the kind `Record`, whatever holds the type also says which record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub kind: TypeKind,
    /// `[kind]`
    pub is_array: bool,
    /// Whether nil passes.
    pub is_optional: bool,
}

impl Type {
    /// The type of a variable without an annotation.
    pub const ANY: Type = Type {
        kind: TypeKind::Any,
        is_array: false,
        is_optional: true,
    };
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (open, close) = if self.is_array { ("[", "]") } else { ("", "") };
        let mark = if self.is_optional { "?" } else { "" };
        write!(f, "{open}{}{close}{mark}", self.kind.name())
    }
}
