//! The standard library's other types that stand for a string or a number.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::num::{Saturating, Wrapping};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::from_value::by_way_of;
use super::{FromValue, IntoValue, Scope, Str, Value};
use crate::error::{Error, Result};

/// The types that convert to a value by way of another.
macro_rules! into_by_way_of {
    ($($($type:ty),*: $via:ty => |$it:ident| $convert:expr;)*) => {$($(
        impl<'s> IntoValue<'s> for $type {
            #[inline]
            fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
                let $it = self;
                <$via as IntoValue>::into_value($convert, cx)
            }

            fn annotation() -> String {
                <$via as IntoValue>::annotation()
            }
        }
    )*)*};
}

#[cfg(feature = "other-math")]
pub(super) use into_by_way_of;

/// The same on every system, so only UTF-8 passes.
fn text_of(name: &OsStr) -> Result<&str> {
    name.to_str()
        .ok_or_else(|| Error::conversion(format!("{name:?} is not valid UTF-8")))
}

into_by_way_of! {
    Box<str>, Arc<str>: &str => |it| &it;
    char: &str => |it| it.encode_utf8(&mut [0; 4]);
    &CStr, CString: &[u8] => |it| it.to_bytes();
    &Path, PathBuf, &OsStr, OsString: &str => |it| text_of(OsStr::new(&it))?;
    Duration: f64 => |it| it.as_secs_f64();
}

by_way_of! {
    Box<str>: &'s str => |it| Ok(it.into());
    Arc<str>: &'s str => |it| Ok(it.into());
    PathBuf: &'s str => |it| Ok(it.into());
    OsString: &'s str => |it| Ok(it.into());
    char: &'s str => |it| it.parse().map_err(|_| Error::conversion("one character expected"));
    CString: Str<'s> => |it| CString::new(&*it).map_err(|_| Error::conversion("string contains zeros"));
    Duration: f64 => |it| Duration::try_from_secs_f64(it).map_err(|_| Error::conversion("seconds out of range"));
}

macro_rules! wrappers {
    ($($wrapper:ident)*) => {$(
        impl<'s, T: IntoValue<'s>> IntoValue<'s> for $wrapper<T> {
            fn into_value(self, cx: &Scope<'s>) -> Result<Value<'s>> {
                self.0.into_value(cx)
            }

            fn annotation() -> String {
                T::annotation()
            }
        }

        impl<'s, T: FromValue<'s>> FromValue<'s> for $wrapper<T> {
            fn from_value(value: Value<'s>, cx: &Scope<'s>) -> Result<Self> {
                T::from_value(value, cx).map($wrapper)
            }

            fn annotation() -> String {
                T::annotation()
            }

            fn is_natural(value: Value<'s>) -> bool {
                T::is_natural(value)
            }
        }
    )*};
}

wrappers!(Wrapping Saturating);
