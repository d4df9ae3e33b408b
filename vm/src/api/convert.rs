//! Conversions from Rust types to script values, and of whole lists of arguments and results.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut, Range};

use glam::{Vec2, Vec3, Vec3A, Vec4};
use perilune_bytecode::number::Number;
use perilune_bytecode::{Float, Int};

use super::{
    Array, Flow, FromValue, Function, Handle, Native, Ref, Scope, Str, Table, Thread, Userdata,
    Value,
};
use crate::error::Result;
use crate::object::{FlowKind, Packed};

/// A Rust value that can become one script value.
pub trait IntoValue<'s> {
    /// Converts, which may allocate.
    fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>>;

    /// The type as the Lua language server spells it.
    fn annotation() -> String {
        "any".into()
    }
}

/// Any number of script values: `()`, one [`IntoValue`], a slice of values, a [`Variadic`], or a
/// tuple of these.
#[diagnostic::on_unimplemented(note = "implement `IntoValue` or `UserData` for each of the values")]
pub trait IntoValues<'s>: PushValues<'s> {}

impl<'s, T: PushValues<'s>> IntoValues<'s> for T {}

/// How [`IntoValues`] works. Hosts cannot name this.
pub trait PushValues<'s>: Sized {
    fn push_all(self, cx: &Scope<'s>) -> Result<()>;

    /// Ends the running native with these as its results.
    #[inline(always)]
    fn finish(self, cx: &Scope<'s>) -> Result<Flow> {
        self.push_all(cx).map(|()| Flow(FlowKind::Return))
    }

    fn annotate(types: &mut Vec<String>) {
        types.push("...any".into());
    }
}

/// What a native returns: results, which follow any that it has pushed, or a [`Flow`].
pub trait IntoFlow<'s> {
    /// Pushes the results, if these are any.
    fn into_flow(self, cx: &Scope<'s>) -> Result<Flow>;
}

/// One member of a list of arguments or results: a [`FromValue`], or a [`Variadic`] for the rest.
pub trait FromArg<'s>: Sized {
    /// `position` counts from 1. A failure is Lua's "bad argument" error.
    fn from_arg(cx: &Scope<'s>, position: usize) -> Result<Self>;

    fn from_result(cx: &Scope<'s>, results: &Results, position: usize) -> Result<Self>;

    fn parameter() -> String;
}

/// The arguments of a host function, or the results of a call: `()`, one [`FromValue`], or a tuple
/// of them. The last may be a [`Variadic`]. Missing values are nil, and further ones are ignored.
#[diagnostic::on_unimplemented(note = "implement `FromValue` for each of the values")]
pub trait FromValues<'s>: ReadValues<'s> {}

impl<'s, T: ReadValues<'s>> FromValues<'s> for T {}

/// How [`FromValues`] works. Hosts cannot name this.
pub trait ReadValues<'s>: Sized {
    /// Converts the running native's arguments after the first `skipped`.
    fn from_args(cx: &Scope<'s>, skipped: usize) -> Result<Self>;

    fn from_results(cx: &Scope<'s>, results: &Results) -> Result<Self>;

    fn parameters() -> Vec<String>;
}

/// Where a call's results are on the running thread's stack.
pub struct Results(pub(crate) Range<usize>);

impl Results {
    /// A result, counting from 1. A conversion may have taken it off the stack, and then it is nil.
    #[inline(always)]
    fn packed(&self, cx: &Scope<'_>, position: usize) -> Packed {
        let (thread, index) = (
            cx.state().thread,
            self.0.start.saturating_add(position.wrapping_sub(1)),
        );
        if index < self.0.end.min(thread.stack.top.get()) {
            thread.stack.get(index)
        } else {
            Packed::NIL
        }
    }

    #[inline(always)]
    pub(crate) fn get<'s>(&self, cx: &Scope<'s>, position: usize) -> Value<'s> {
        cx.root(self.packed(cx, position))
    }
}

/// Any number of values of one type, as the last of a list of arguments or results.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variadic<T>(pub Vec<T>);

impl<T> Deref for Variadic<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T> DerefMut for Variadic<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<T> FromIterator<T> for Variadic<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Variadic(Vec::from_iter(values))
    }
}

impl<T> Variadic<T> {
    fn gather(
        cx: &Scope<'_>,
        positions: Range<usize>,
        convert: impl Fn(usize) -> Result<T>,
    ) -> Result<Self> {
        cx.charge(positions.len())?;
        let mut values = Vec::new();
        values.try_reserve_exact(positions.len())?;
        for position in positions {
            values.push(convert(position)?);
        }
        Ok(Variadic(values))
    }
}

macro_rules! into_value {
    ($($($type:ty),*: $name:literal => |$it:ident, $cx:pat_param| $value:expr;)*) => {$($(
        impl<'s> IntoValue<'s> for $type {
            #[inline(always)]
            fn into_value(self, $cx: &Scope<'s>) -> Result<Value<'s>> {
                let $it = self;
                Ok($value)
            }

            fn annotation() -> String {
                $name.into()
            }
        }
    )*)*};
}

/// An integer that is too large is an error: as a float it would be another number.
#[inline(always)]
fn integer<'s>(value: impl TryInto<Int> + Copy + std::fmt::Display) -> Result<Value<'s>> {
    #[cold]
    fn too_large(value: impl std::fmt::Display) -> crate::Error {
        let bits = Int::BITS;
        crate::Error::conversion(format!("{value} does not fit a {bits}-bit signed integer"))
    }
    value
        .try_into()
        .map(Value::Int)
        .map_err(|_| too_large(value))
}

into_value! {
    Value<'s>: "any" => |it, _| it;
    Handle, &Handle: "any" => |it, cx| it.get(cx)?;
    Str<'s>: "string" => |it, _| it.into();
    Table<'s>: "table" => |it, _| it.into();
    Function<'s>: "function" => |it, _| it.into();
    Thread<'s>: "thread" => |it, _| it.into();
    Userdata<'s>: "userdata" => |it, _| it.into();
    Array<'s>: "array" => |it, _| it.into();
    Ref<'s>: "ref" => |it, _| Value::Ref(it);
    bool: "boolean" => |it, _| Value::Bool(it);
    i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, i128, u128: "integer" => |it, _| integer(it)?;
    f32, f64: "number" => |it, _| Value::Float(it as Float);
    Number: "number" => |it, cx| Value::borrowed(Packed::number(it), cx.owner());
    &str, &[u8], String, &String: "string" => |it, cx| cx.str(it)?.into();
    Cow<'_, str>: "string" => |it, cx| cx.str(&*it)?.into();
    Vec2: "vec2" => |it, _| Value::Vec2(it);
    Vec3: "vec3" => |it, _| Value::Vec3(it.into());
    Vec3A: "vec3" => |it, _| Value::Vec3(it);
    Vec4: "vec4" => |it, _| Value::Vec4(it);
    glam::Quat: "quat" => |it, cx| cx.transform(it)?;
    glam::Mat3: "mat3" => |it, cx| cx.transform(glam::Mat3A::from(it))?;
    glam::Mat3A: "mat3" => |it, cx| cx.transform(it)?;
    glam::Mat4: "mat4" => |it, cx| cx.transform(it)?;
    &'static Native: "function" => |it, cx| Value::borrowed(Packed::native(it), cx.owner());
}

/// `None` is nil.
impl<'s, T: IntoValue<'s>> IntoValue<'s> for Option<T> {
    #[inline(always)]
    fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
        self.map_or(Ok(Value::Nil), |value| value.into_value(cx))
    }

    fn annotation() -> String {
        T::annotation() + "?"
    }
}

impl<'s, T: IntoValue<'s>> PushValues<'s> for T {
    #[inline(always)]
    fn push_all(self, cx: &Scope<'s>) -> Result<()> {
        cx.push(self)
    }

    fn annotate(types: &mut Vec<String>) {
        types.push(T::annotation());
    }
}

impl<'s> PushValues<'s> for &[Value<'s>] {
    fn push_all(self, cx: &Scope<'s>) -> Result<()> {
        self.iter().try_for_each(|&value| cx.push(value))
    }
}

impl<'s, T: IntoValue<'s>> PushValues<'s> for Variadic<T> {
    fn push_all(self, cx: &Scope<'s>) -> Result<()> {
        self.0.into_iter().try_for_each(|value| cx.push(value))
    }

    fn annotate(types: &mut Vec<String>) {
        types.push(format!("...{}", T::annotation()));
    }
}

impl<'s, T: IntoValues<'s>> IntoFlow<'s> for T {
    #[inline(always)]
    fn into_flow(self, cx: &Scope<'s>) -> Result<Flow> {
        cx.finish(self)
    }
}

impl<'s> IntoFlow<'s> for Flow {
    #[inline(always)]
    fn into_flow(self, _: &Scope<'s>) -> Result<Flow> {
        Ok(self)
    }
}

impl<'s, T: FromValue<'s>> FromArg<'s> for T {
    #[inline(always)]
    fn from_arg(cx: &Scope<'s>, position: usize) -> Result<T> {
        T::from_position(cx, position)
    }

    #[inline(always)]
    fn from_result(cx: &Scope<'s>, results: &Results, position: usize) -> Result<T> {
        let result = results.packed(cx, position);
        if let Some(number) = result.as_number().and_then(T::from_number) {
            return Ok(number);
        }
        T::from_value(cx.root(result), cx)
            .map_err(|error| error.about(format_args!("result #{position}")))
    }

    fn parameter() -> String {
        T::annotation()
    }
}

impl<'s, T: FromValue<'s>> FromArg<'s> for Variadic<T> {
    fn from_arg(cx: &Scope<'s>, first: usize) -> Result<Self> {
        Variadic::gather(cx, first..cx.arg_count() + 1, |position| {
            T::from_arg(cx, position)
        })
    }

    fn from_result(cx: &Scope<'s>, results: &Results, first: usize) -> Result<Self> {
        Variadic::gather(cx, first..results.0.len() + 1, |position| {
            T::from_result(cx, results, position)
        })
    }

    fn parameter() -> String {
        format!("...{}", T::annotation())
    }
}

impl<'s, T: FromArg<'s>> ReadValues<'s> for T {
    #[inline(always)]
    fn from_args(cx: &Scope<'s>, skipped: usize) -> Result<T> {
        T::from_arg(cx, skipped + 1)
    }

    #[inline(always)]
    fn from_results(cx: &Scope<'s>, results: &Results) -> Result<T> {
        T::from_result(cx, results, 1)
    }

    fn parameters() -> Vec<String> {
        vec![T::parameter()]
    }
}

macro_rules! tuples {
    ($(($($type:ident $index:tt)*))*) => {$(
        impl<'s, $($type: IntoValues<'s>),*> PushValues<'s> for ($($type,)*) {
            #[inline(always)]
            fn push_all(self, _cx: &Scope<'s>) -> Result<()> {
                $(self.$index.push_all(_cx)?;)*
                Ok(())
            }

            fn annotate(_types: &mut Vec<String>) {
                $($type::annotate(_types);)*
            }
        }

        impl<'s, $($type: FromArg<'s>),*> ReadValues<'s> for ($($type,)*) {
            #[inline(always)]
            fn from_args(_cx: &Scope<'s>, _skipped: usize) -> Result<Self> {
                Ok(($($type::from_arg(_cx, _skipped + $index + 1)?,)*))
            }

            #[inline(always)]
            fn from_results(_cx: &Scope<'s>, _results: &Results) -> Result<Self> {
                Ok(($($type::from_result(_cx, _results, $index + 1)?,)*))
            }

            fn parameters() -> Vec<String> {
                vec![$($type::parameter()),*]
            }
        }
    )*};
}

tuples! {
    () (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
}
