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
    U8 "u8" I32 "i32" F32 "f32" I8 "i8" I16 "i16" U16 "u16" U32 "u32" Array "array"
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
            Any | Table | Function | Thread | Ref | Userdata | Record | Array
        )
    }
}

/// A type. For the kind `Record`, whatever holds the type also says which record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub kind: TypeKind,
    /// How many arrays enclose the kind: 1 for `[kind]`, and 2 for `[[kind]]`.
    pub depth: u8,
    /// Whether nil passes.
    pub is_optional: bool,
}

impl Type {
    /// The type of a variable without an annotation.
    pub const ANY: Type = Type {
        kind: TypeKind::Any,
        depth: 0,
        is_optional: true,
    };

    pub const MAX_DEPTH: u8 = 16;

    /// The type that a script spells this way, and the name within its brackets. An unknown name is
    /// taken for a record's.
    pub fn parse(spelling: &[u8]) -> (Type, &[u8]) {
        let unmarked = spelling.strip_suffix(b"?");
        let (mut name, mut depth) = (unmarked.unwrap_or(spelling), 0);
        while let ([b'[', inner @ .., b']'], ..Type::MAX_DEPTH) = (name, depth) {
            (name, depth) = (inner, depth + 1);
        }
        let ty = Type {
            kind: TypeKind::from_name(name).unwrap_or(TypeKind::Record),
            depth,
            is_optional: unmarked.is_some(),
        };
        (ty, name)
    }

    /// Whether it is written in brackets, which the kind `Array` is not.
    #[inline(always)]
    pub fn is_array(self) -> bool {
        self.depth > 0
    }

    /// The type of the elements of a `[kind]`.
    #[inline]
    pub fn element(self) -> Type {
        Type {
            kind: self.kind,
            depth: self.depth.saturating_sub(1),
            is_optional: self.depth <= 1 && self.kind.starts_as_nil(),
        }
    }

    /// The type as a field or an element has it, where nil passes for some kinds without a `?`.
    pub fn stored(mut self) -> Type {
        self.is_optional |= !self.is_array() && self.kind.starts_as_nil();
        self
    }

    /// The type as a script spells it, with `name` for its kind. A `?` shows only where nil is not
    /// usual for the kind.
    pub fn spell(self, name: &[u8]) -> Vec<u8> {
        let [open, close] = [b"[", b"]"].map(|bracket| bracket.repeat(self.depth.into()));
        let is_marked = self.is_optional && (self.is_array() || !self.kind.starts_as_nil());
        [&open, name, &close, &b"?"[..is_marked.into()]].concat()
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [open, close] = ["[", "]"].map(|bracket| bracket.repeat(self.depth.into()));
        let mark = if self.is_optional { "?" } else { "" };
        write!(f, "{open}{}{close}{mark}", self.kind.name())
    }
}
