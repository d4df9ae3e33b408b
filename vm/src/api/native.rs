//! Functions written in Rust.

use super::Scope;
use crate::error::Result;
use crate::exec::{Control, ShortWay};

/// How a native ends. [`Scope::finish`] and [`Scope::call_then`] make one.
#[must_use]
pub struct Flow(pub(crate) FlowKind);

pub(crate) enum FlowKind {
    /// Return what has been pushed.
    Return,
    /// Call what has been pushed, and then this.
    Call(NativeFn),
}

/// The body of a [`Native`], or of a continuation.
pub type NativeFn = for<'s> fn(&Scope<'s>) -> Result<Flow>;

#[derive(Clone, Copy)]
pub(crate) enum Body {
    Function(NativeFn),
    Control(Control),
    /// Foreign code, and the short way into it that the handlers take.
    Foreign(NativeFn, ShortWay),
}

/// A function without state. Its identity is its address, so keep it in a `static`.
pub struct Native {
    pub(crate) name: &'static str,
    short_name_start: u8,
    pub(crate) body: Body,
    pub(crate) intrinsic: Option<Intrinsic>,
}

/// The library functions whose commonest case the VM runs inline. The native still handles them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    Floor,
    Ceil,
    Abs,
    Sqrt,
    Sin,
    Cos,
    Exp,
    Atan,
    Fmod,
    Min,
    Max,
    Type,
    Select,
    Assert,
    SetMetatable,
    GetMetatable,
    RawGet,
    RawSet,
    RawEqual,
    Pairs,
    Ipairs,
    StringByte,
    StringSub,
    StringLen,
    StringChar,
    TableInsert,
    TableRemove,
    TableUnpack,
    CoroutineStatus,
    /// This and the next two are the `__call` of a vector library.
    NewVec2,
    NewVec3,
    NewVec4,
    Dot,
    Cross,
    Length,
    LengthSquared,
    Distance,
    Normalize,
    Lerp,
    VectorMin,
    VectorMax,
    QuatIdentity,
    QuatFromAxisAngle,
    QuatInverse,
    QuatSlerp,
    Mat4Identity,
    Mat4FromTranslation,
    Mat4FromRotationTranslation,
    Mat4FromScaleRotationTranslation,
    Mat4Inverse,
    TransformPoint3,
    TransformVector3,
    ArrayPush,
}

const fn after_last_dot(name: &str) -> u8 {
    let mut start = name.len();
    while start > 0 && name.as_bytes()[start - 1] != b'.' {
        start -= 1;
    }
    assert!(start <= u8::MAX as usize, "the name is too long");
    start as u8
}

impl Native {
    /// `name` is the function's full name, such as "string.rep".
    pub const fn new(name: &'static str, function: NativeFn) -> Native {
        Native {
            name,
            short_name_start: after_last_dot(name),
            body: Body::Function(function),
            intrinsic: None,
        }
    }

    pub(super) const fn control(name: &'static str, control: Control) -> Native {
        Native {
            name,
            short_name_start: after_last_dot(name),
            body: Body::Control(control),
            intrinsic: None,
        }
    }

    #[doc(hidden)]
    pub const fn intrinsic(self, intrinsic: Intrinsic) -> Native {
        Native {
            intrinsic: Some(intrinsic),
            ..self
        }
    }

    /// The part of its name after the last dot.
    #[inline]
    pub fn short_name(&self) -> &'static str {
        &self.name[self.short_name_start.into()..]
    }
}

/// A [`Native`] for a function that takes a scope and typed arguments, which are checked as Lua does.
#[macro_export]
macro_rules! native {
    ($name:expr, $function:expr) => {
        $crate::Native::new($name, |cx| {
            let args = $crate::FromValues::from_args(cx, 0)?;
            $crate::IntoFlow::into_flow($function(cx, args)?, cx)
        })
    };
}
