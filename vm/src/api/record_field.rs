//! The Rust types that a record's field can have.

use glam::{Mat3, Mat3A, Mat4, Quat, Vec2, Vec3, Vec3A, Vec4};

use super::{Callback, Handle, UserData};

/// A Rust type with a counterpart among the types of a record's fields.
pub trait RecordField {
    /// The type as a script spells it, such as `int`.
    fn spelling() -> String;

    /// The type of a `Vec` of it.
    fn list_spelling() -> String {
        format!("[{}]", Self::spelling())
    }
}

macro_rules! spellings {
    ($($($type:ty),*: $name:literal $(in $list:literal)?;)*) => {
        $(spellings!(@each [$($type),*] $name [$($list)?]);)*
    };
    (@each [$($type:ty),*] $name:literal $list:tt) => {$(
        impl RecordField for $type {
            fn spelling() -> String {
                $name.into()
            }

            spellings!(@list $list);
        }
    )*};
    (@list [$($list:literal)?]) => {$(
        fn list_spelling() -> String {
            $list.into()
        }
    )?};
}

spellings! {
    i8, i16, i64, isize, u16, u32, u64, usize: "int";
    u8: "int" in "string";
    i32: "int" in "[i32]";
    f32: "float" in "[f32]";
    f64, std::time::Duration: "float";
    bool: "boolean";
    String, Box<str>, std::sync::Arc<str>, std::path::PathBuf: "string";
    Vec2: "vec2";
    Vec3, Vec3A: "vec3";
    Vec4: "vec4";
    Quat: "quat";
    Mat3, Mat3A: "mat3";
    Mat4: "mat4";
    Callback: "function";
    Handle: "any";
}

impl<T: RecordField> RecordField for Option<T> {
    fn spelling() -> String {
        match T::spelling() {
            any if any == "any" => any,
            other => other + "?",
        }
    }

    /// Elements are nil only where that is usual for their type.
    fn list_spelling() -> String {
        "[any]".into()
    }
}

impl<T: RecordField> RecordField for Vec<T> {
    fn spelling() -> String {
        T::list_spelling()
    }

    fn list_spelling() -> String {
        "[any]".into()
    }
}

impl<T: UserData> RecordField for T {
    fn spelling() -> String {
        "userdata".into()
    }
}
