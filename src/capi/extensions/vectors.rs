//! Vectors, quaternions and matrices.

use std::ffi::c_int;

use perilune_vm::foreign::Unrooted;
use perilune_vm::glam::{Mat3A, Mat4, Quat, Vec2, Vec3A, Vec4};

use crate::capi::handle::LuaState;
use crate::capi::types::Out;

fn push_transform(lua: LuaState, lanes: &[f32]) {
    lua.attempt(|| lua.push_new(lua.new_transform(lanes)?));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_pushvec2(lua: LuaState, x: f32, y: f32) {
    lua.put(Unrooted::vec2(Vec2::new(x, y)));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_pushvec3(lua: LuaState, x: f32, y: f32, z: f32) {
    lua.put(Unrooted::vec3(Vec3A::new(x, y, z)));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_pushvec4(lua: LuaState, x: f32, y: f32, z: f32, w: f32) {
    lua.put(Unrooted::vec4(Vec4::new(x, y, z, w)));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_pushquat(lua: LuaState, x: f32, y: f32, z: f32, w: f32) {
    push_transform(lua, &[x, y, z, w]);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_pushmat3(lua: LuaState, lanes: &[f32; 9]) {
    push_transform(lua, lanes);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn perilune_pushmat4(lua: LuaState, lanes: &[f32; 16]) {
    push_transform(lua, lanes);
}

macro_rules! readers {
    ($($to:ident $check:ident $name:literal $lanes:literal $read:expr, $spread:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $to(lua: LuaState, index: c_int, out: Out<[f32; $lanes]>) -> c_int {
            $read(lua.value(index)).map(|value| out.set($spread(&value))).is_some().into()
        }

        #[unsafe(no_mangle)]
        extern "C-unwind" fn $check(lua: LuaState, argument: c_int, out: Out<[f32; $lanes]>) {
            if $to(lua, argument, out) == 0 {
                lua.attempt(|| Err(lua.type_error(argument, $name)))
            }
        }
    )*};
}

readers! {
    perilune_tovec2 perilune_checkvec2 b"vec2" 2 Unrooted::as_vec2, Vec2::to_array;
    perilune_tovec3 perilune_checkvec3 b"vec3" 3 Unrooted::as_vec3, Vec3A::to_array;
    perilune_tovec4 perilune_checkvec4 b"vec4" 4 Unrooted::as_vec4, Vec4::to_array;
    perilune_toquat perilune_checkquat b"quat" 4 Unrooted::as_transform::<Quat>, Quat::to_array;
    perilune_tomat3 perilune_checkmat3 b"mat3" 9 Unrooted::as_transform::<Mat3A>, Mat3A::to_cols_array;
    perilune_tomat4 perilune_checkmat4 b"mat4" 16 Unrooted::as_transform::<Mat4>, Mat4::to_cols_array;
}
