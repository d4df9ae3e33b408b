//! The reflected types that are one script value each.

use std::any::TypeId;
use std::borrow::Cow;
use std::collections::HashMap;
use std::time::Duration;

use bevy_ecs::entity::Entity;
use bevy_reflect::PartialReflect;
use glam::{Mat3, Mat3A, Mat4, Quat, Vec2, Vec3, Vec3A, Vec4};
use perilune::{Error, FromValue, IntoValue, Result, Scope, Value};

use crate::ScriptEntity;

#[derive(Clone, Copy)]
pub struct Leaf {
    pub read: for<'s> fn(&Scope<'s>, &dyn PartialReflect) -> Result<Value<'s>>,
    pub write: for<'s> fn(&Scope<'s>, &mut dyn PartialReflect, Value<'s>) -> Result<()>,
    pub make: for<'s> fn(&Scope<'s>, Value<'s>) -> Result<Box<dyn PartialReflect>>,
}

fn mismatch() -> Error {
    Error::runtime("a reflected value is not of the type that it was registered with")
}

macro_rules! leaf {
    ($type:ty) => {
        leaf!($type, $type, |it| it, |it| it)
    };
    ($type:ty, $via:ty, $out:expr, $back:expr) => {{
        const OUT: fn($type) -> $via = $out;
        const BACK: fn($via) -> $type = $back;
        let leaf = Leaf {
            read: |cx, from| {
                OUT(Clone::clone(from.try_downcast_ref().ok_or_else(mismatch)?)).into_value(cx)
            },
            write: |cx, to, value| {
                *to.try_downcast_mut().ok_or_else(mismatch)? = BACK(<$via>::from_value(value, cx)?);
                Ok(())
            },
            make: |cx, value| Ok(Box::new(BACK(<$via>::from_value(value, cx)?))),
        };
        (TypeId::of::<$type>(), leaf)
    }};
}

pub fn all() -> HashMap<TypeId, Leaf> {
    macro_rules! leaves {
        ($($type:ty),*) => { [$(leaf!($type)),*] };
    }
    let numbers = leaves!(
        i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, f32, f64
    );
    let others = leaves!(
        bool, char, String, Duration, Vec2, Vec3, Vec3A, Vec4, Quat, Mat3, Mat3A, Mat4
    );
    let wrapped = [
        leaf!(Entity, ScriptEntity, ScriptEntity, |it| it.0),
        leaf!(Cow<'static, str>, String, Cow::into_owned, Cow::Owned),
    ];
    numbers.into_iter().chain(others).chain(wrapped).collect()
}
