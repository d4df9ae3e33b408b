//! What sorts of value there are, as far as machine code tells them apart.

use std::ops::{BitOr, BitOrAssign};

macro_rules! kinds {
    ($($kind:ident $tag:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Kind {
            $($kind,)*
            Vec3,
            Vec4,
            /// A reference or an opaque handle.
            Other,
        }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$kind,)* Kind::Vec3, Kind::Vec4, Kind::Other];

            /// The high half of every value of this kind, if they all have the same.
            pub const fn tag(self) -> Option<i64> {
                match self {
                    $(Kind::$kind => Some($tag),)*
                    _ => None,
                }
            }

            /// The kind of a value with this high half.
            pub fn of(high: i64) -> Kind {
                match (high, (high >> 32) as i32) {
                    $(($tag, _) => Kind::$kind,)*
                    (_, VEC3_LANE) => Kind::Vec3,
                    (_, LOWEST_TAG_LANE..0) => Kind::Other,
                    _ => Kind::Vec4,
                }
            }
        }
    };
}

kinds! {
    Nil -1 False -2 True -3 Int -4 Float -5 Vec2 -6 Light -7 Native -8
    Str -16 Table -17 Closure -18 NativeClosure -19 Userdata -20 Thread -21 Array -22
    Quat -23 Mat3 -24 Mat4 -25
}

pub(crate) const VEC3_LANE: i32 = -2;
pub(crate) const LOWEST_TAG_LANE: i32 = -128;
pub(crate) const NIL_TAG: i64 = -1;
pub(crate) const FALSE_TAG: i64 = -2;
/// What a helper gives as a tag when it declines.
pub(crate) const DECLINED_TAG: i64 = -9;
/// No greater tag is an object's.
pub(crate) const FIRST_OBJECT_TAG: i64 = -16;
/// Tags from here down are of references and some vectors.
pub(crate) const FIRST_REFERENCE_TAG: i64 = -32;

impl Kind {
    /// How many lanes a vector has.
    pub fn lanes(self) -> Option<u8> {
        match self {
            Kind::Vec2 => Some(2),
            Kind::Vec3 => Some(3),
            Kind::Vec4 => Some(4),
            _ => None,
        }
    }

    pub(crate) fn of_vector(lanes: u8) -> Kind {
        [Kind::Vec2, Kind::Vec3, Kind::Vec4][usize::from(lanes) - 2]
    }
}

/// A set of kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kinds(u32);

impl Kinds {
    pub const NONE: Kinds = Kinds(0);
    pub const ANY: Kinds = Kinds((1 << Kind::ALL.len()) - 1);
    pub const BOOLEANS: Kinds = Kinds::of(&[Kind::False, Kind::True]);
    pub const FALSY: Kinds = Kinds::of(&[Kind::Nil, Kind::False]);
    /// Those that have no payload.
    pub const BARE: Kinds = Kinds::of(&[Kind::Nil, Kind::False, Kind::True]);
    pub const NUMBERS: Kinds = Kinds::of(&[Kind::Int, Kind::Float]);
    pub const VECTORS: Kinds = Kinds::of(&[Kind::Vec2, Kind::Vec3, Kind::Vec4]);
    pub const TRANSFORMS: Kinds = Kinds::of(&[Kind::Quat, Kind::Mat3, Kind::Mat4]);
    /// Those that refer to no object.
    pub const SCALARS: Kinds = Kinds(
        Kinds::BARE.0
            | Kinds::NUMBERS.0
            | Kinds::VECTORS.0
            | Kinds::of(&[Kind::Light, Kind::Native]).0,
    );

    pub const fn of(kinds: &[Kind]) -> Kinds {
        match kinds {
            [] => Kinds::NONE,
            [first, rest @ ..] => Kinds(1 << *first as u32 | Kinds::of(rest).0),
        }
    }

    pub fn has(self, kind: Kind) -> bool {
        self.0 & 1 << kind as u32 != 0
    }

    pub fn without(self, kind: Kind) -> Kinds {
        Kinds(self.0 & !Kinds::from(kind).0)
    }

    pub fn meets(self, other: Kinds) -> bool {
        self.0 & other.0 != 0
    }

    /// False for the empty set, which stands for knowing nothing.
    pub fn is_within(self, other: Kinds) -> bool {
        self != Kinds::NONE && self.0 & !other.0 == 0
    }

    pub fn and(self, other: Kinds) -> Kinds {
        Kinds(self.0 & other.0)
    }

    pub fn only(self) -> Option<Kind> {
        (self.0.is_power_of_two()).then(|| Kind::ALL[self.0.trailing_zeros() as usize])
    }

    pub fn iter(self) -> impl Iterator<Item = Kind> {
        Kind::ALL.iter().copied().filter(move |&it| self.has(it))
    }
}

impl From<Kind> for Kinds {
    fn from(kind: Kind) -> Kinds {
        Kinds(1 << kind as u32)
    }
}

impl<T: Into<Kinds>> BitOr<T> for Kinds {
    type Output = Kinds;

    fn bitor(self, other: T) -> Kinds {
        Kinds(self.0 | other.into().0)
    }
}

impl<T: Into<Kinds>> BitOrAssign<T> for Kinds {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}
