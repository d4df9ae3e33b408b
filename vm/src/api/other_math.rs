//! The vectors of other versions of glam, and of `mint`, each behind a feature.

use glam::{Mat3, Mat4, Quat, Vec2, Vec3, Vec4};

use super::from_value::by_way_of;
use super::std_types::into_by_way_of;
use super::{FromValue, IntoValue, RecordField, Scope, Value};
use crate::error::Result;

/// Both ways through an array of lanes, which `$lanes` and `$make` convert for their type.
macro_rules! like {
    ($theirs:ty: $ours:ident $to:ident $from:ident, $lanes:expr, $make:expr) => {
        into_by_way_of! { $theirs: $ours => |it| $ours::$from($lanes(it)); }
        by_way_of! { $theirs: $ours => |it| Ok($make(it.$to())); }

        impl RecordField for $theirs {
            fn spelling() -> String {
                $ours::spelling()
            }
        }
    };
}

/// glam takes a matrix's lanes by reference and a vector's by value.
trait Columns<const N: usize>: Sized {
    fn from_columns(columns: [[f32; N]; N]) -> Self;
}

impl Columns<3> for Mat3 {
    fn from_columns(columns: [[f32; 3]; 3]) -> Mat3 {
        Mat3::from_cols_array_2d(&columns)
    }
}

impl Columns<4> for Mat4 {
    fn from_columns(columns: [[f32; 4]; 4]) -> Mat4 {
        Mat4::from_cols_array_2d(&columns)
    }
}

macro_rules! versions {
    ($($feature:literal $glam:ident;)*) => {$(
        #[cfg(feature = $feature)]
        const _: () = {
            versions!(@vectors $glam: Vec2 Vec2, Vec3 Vec3, Vec3A Vec3, Vec4 Vec4, Quat Quat);
            versions!(@matrices $glam: Mat3 Mat3, Mat3A Mat3, Mat4 Mat4);
        };
    )*};
    (@vectors $glam:ident: $($theirs:ident $ours:ident),*) => {$(
        like!($glam::$theirs: $ours to_array from_array, |it: $glam::$theirs| it.to_array(), $glam::$theirs::from_array);
    )*};
    (@matrices $glam:ident: $($theirs:ident $ours:ident),*) => {$(
        like!(
            $glam::$theirs: $ours to_cols_array_2d from_columns,
            |it: $glam::$theirs| it.to_cols_array_2d(),
            |columns| $glam::$theirs::from_cols_array_2d(&columns)
        );
    )*};
}

versions! {
    "glam029" glam029;
    "glam030" glam030;
    "glam031" glam031;
    "glam032" glam032;
    "glam033" glam033;
}

#[cfg(feature = "mint")]
const _: () = {
    like!(mint::Vector2<f32>: Vec2 to_array from_array, Into::into, From::from);
    like!(mint::Vector3<f32>: Vec3 to_array from_array, Into::into, From::from);
    like!(mint::Vector4<f32>: Vec4 to_array from_array, Into::into, From::from);
    like!(mint::Point2<f32>: Vec2 to_array from_array, Into::into, From::from);
    like!(mint::Point3<f32>: Vec3 to_array from_array, Into::into, From::from);
    like!(mint::Quaternion<f32>: Quat to_array from_array, Into::into, From::from);
    like!(mint::ColumnMatrix3<f32>: Mat3 to_cols_array_2d from_columns, Into::into, From::from);
    like!(mint::ColumnMatrix4<f32>: Mat4 to_cols_array_2d from_columns, Into::into, From::from);
};

#[cfg(test)]
fn round_trip<T, Ours>(theirs: T, ours: Ours)
where
    T: for<'s> IntoValue<'s> + for<'s> FromValue<'s> + Copy + PartialEq + std::fmt::Debug,
    Ours: for<'s> IntoValue<'s> + for<'s> FromValue<'s> + Copy + PartialEq + std::fmt::Debug,
{
    super::Vm::new(super::Dispatch::Loop).unwrap().scope(|cx| {
        assert_eq!(cx.convert::<Ours>(theirs).unwrap(), ours);
        assert_eq!(cx.convert::<T>(ours).unwrap(), theirs);
        assert!(cx.convert::<T>("text").is_err());
    });
}

#[cfg(test)]
macro_rules! version_tests {
    ($($feature:literal $glam:ident;)*) => {$(
        #[cfg(feature = $feature)]
        #[test]
        fn $glam() {
            let lanes: [f32; 16] = std::array::from_fn(|lane| lane as f32);
            round_trip($glam::Vec2::from_slice(&lanes), Vec2::from_slice(&lanes));
            round_trip($glam::Vec3::from_slice(&lanes), Vec3::from_slice(&lanes));
            round_trip($glam::Vec3A::from_slice(&lanes), Vec3::from_slice(&lanes));
            round_trip($glam::Vec4::from_slice(&lanes), Vec4::from_slice(&lanes));
            round_trip($glam::Quat::from_slice(&lanes), Quat::from_slice(&lanes));
            round_trip($glam::Mat3::from_cols_slice(&lanes), Mat3::from_cols_slice(&lanes));
            round_trip($glam::Mat3A::from_cols_slice(&lanes), Mat3::from_cols_slice(&lanes));
            round_trip($glam::Mat4::from_cols_slice(&lanes), Mat4::from_cols_slice(&lanes));
        }
    )*};
}

#[cfg(test)]
version_tests! {
    "glam029" glam029;
    "glam030" glam030;
    "glam031" glam031;
    "glam032" glam032;
    "glam033" glam033;
}

#[cfg(feature = "mint")]
#[test]
fn mint() {
    let v = mint::Vector3 {
        x: 1.0,
        y: 2.0,
        z: 3.0,
    };
    round_trip(v, Vec3::new(1.0, 2.0, 3.0));
    round_trip(mint::Point2 { x: 1.0, y: 2.0 }, Vec2::new(1.0, 2.0));
    round_trip(
        mint::Quaternion { v, s: 4.0 },
        Quat::from_xyzw(1.0, 2.0, 3.0, 4.0),
    );
    let zero = [0.0; 3].into();
    let matrix = Mat3::from_cols(Vec3::ZERO, Vec3::new(1.0, 2.0, 3.0), Vec3::ZERO);
    round_trip(
        mint::ColumnMatrix3 {
            x: zero,
            y: v,
            z: zero,
        },
        matrix,
    );
}
