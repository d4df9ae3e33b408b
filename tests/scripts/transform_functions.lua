-- The functions of quaternions and matrices.
local fails = require("support").fails
local function near(a, b) assert(a:abs_diff_eq(b, 1e-4), tostring(a) .. " is not " .. tostring(b)) end
local X, Y, Z, QUARTER = vec3(1, 0, 0), vec3(0, 1, 0), vec3(0, 0, 1), math.pi / 2

for name, library in pairs { quat = quat, mat3 = mat3, mat4 = mat4 } do
  local function apply(t, v) return name == "mat4" and t:transform_vector3(v) or t * v end
  near(apply(library.from_rotation_x(QUARTER), Y), Z)
  near(apply(library.from_rotation_y(QUARTER), Z), X)
  near(apply(library.from_rotation_z(QUARTER), X), Y)
  near(library.from_axis_angle(Z, 1), library.from_rotation_z(1))
  local euler = library.from_euler("YXZ", 0.1, 0.2, 0.3)
  near(euler, library.from_rotation_y(0.1) * library.from_rotation_x(0.2) * library.from_rotation_z(0.3))
  near(vec3(euler:to_euler("YXZ")), vec3(0.1, 0.2, 0.3))
  near(euler * euler:inverse(), library.identity())
  assert(library(euler:unpack()) == euler and euler:is_finite() and not euler:is_nan())
  fails("invalid option 'ABC'", library.from_euler, "ABC", 1, 2, 3)
  fails("vec3 expected, got vec2", library.from_axis_angle, vec2(1), 1)
  fails(name .. " expected, got vec4", library.inverse, vec4(1))
  fails("bad argument #3 to '" .. name .. "' (number expected, got no value)", library, 1, 2)
  function library.twice(t) return t * t end
  assert(euler:twice() == euler * euler)
end

local q = quat.from_rotation_z(1)
near(quat.IDENTITY:slerp(q, 0.25), quat.from_rotation_z(0.25))
near(quat.IDENTITY:lerp(q, 0.5), quat.from_rotation_z(0.5))
near(quat.IDENTITY:rotate_towards(q, 0.3), quat.from_rotation_z(0.3))
near(quat.from_rotation_arc(X, Y) * X, Y)
near(quat.from_scaled_axis(q:to_scaled_axis()), q)
near(quat.from_axis_angle(q:to_axis_angle()), q)
near(quat.from_mat3(mat3.from_quat(q)), q)
near(quat.from_mat4(mat4.from_quat(q)), q)
assert(math.abs(q:angle_between(quat.IDENTITY) - 1) < 1e-3 and q:conjugate() == q:inverse() and q:is_normalized())
assert(quat(0, 0, 0, 2):normalize() == quat.IDENTITY and quat(0, 0, 0, 0):normalize() == quat(0, 0, 0, 0))
assert(quat(0, 3, 0, 4):length() == 5 and quat(1, 2, 3, 4):xyz() == vec3(1, 2, 3))
assert(q:with_x(1):with_y(2):with_z(3):with_w(4) == quat(1, 2, 3, 4))

local m = mat3(1, 2, 3, 4, 5, 6, 7, 8, 10)
assert(m == mat3(vec3(1, 2, 3), vec3(4, 5, 6), vec3(7, 8, 10)) and m == mat3.from_cols_array { m:unpack() })
assert(m:col(2) == vec3(4, 5, 6) and m:row(1) == vec3(1, 4, 7) and m:diagonal() == vec3(1, 5, 10) and m:determinant() == -3)
assert(m:transpose() == mat3.from_rows(m:col(1), m:col(2), m:col(3)) and mat3.from_mat4(mat4.from_mat3(m)) == m)
assert(m:with_col(3, X):col(3) == X and m:with_row(1, Y):row(1) == Y and m:col(3) == vec3(7, 8, 10))
assert((m * 0):try_inverse() == nil and m:try_inverse() == m:inverse() and (m * 0):inverse_or_zero() == m * 0)
local flat = mat3.from_scale_angle_translation(vec2(2), QUARTER, vec2(10, 0))
near(flat:transform_point2(vec2(1, 0)), vec2(10, 2))
near(flat:transform_vector2(vec2(1, 0)), vec2(0, 2))
fails("index from 1 to 3 expected, got 0", m.col, m, 0)
fails("index from 1 to 4 expected, got 5", mat4.row, mat4.IDENTITY, 5)
fails("9 numbers expected, got 2", mat3.from_cols_array, { 1, 2 })
fails("number expected at index 9, got boolean", mat3.from_cols_array, { 1, 2, 3, 4, 5, 6, 7, 8, true })
fails("#2 to 'mat4' (vec4 expected, got vec3)", mat4, vec4(1), X)

local scale, rotation, translation = mat4.from_scale_rotation_translation(vec3(1, 2, 3), q, Y):to_scale_rotation_translation()
near(scale, vec3(1, 2, 3))
near(rotation, q)
near(translation, Y)
near(mat4.look_at_rh(Z * 5, vec3(0), Y):transform_point3(vec3(0)), Z * -5)
near(mat4.look_at_lh(Z * 5, vec3(0), Y):transform_point3(vec3(0)), Z * 5)
near(mat4.perspective_rh(1, 1, 1, 10):project_point3(-Z), vec3(0))
near(mat4.perspective_rh_gl(1, 1, 1, 10):project_point3(-Z), -Z)
near(mat4.perspective_lh(1, 1, 1, 10):project_point3(Z * 10), Z)
near(mat4.orthographic(0, 4, 0, 2, 0, 8):project_point3(vec3(4, 2, -8)), vec3(1))

-- A call that runs inline notices a bad argument, and a function that has been replaced.
local function moved(by) return (mat4.from_translation(by):transform_point3(X)) end
for _ = 1, 5 do assert(moved(Y) == X + Y) end
fails("vec3 expected, got number", moved, 1)
mat4.transform_point3 = function() return "replaced" end
assert(moved(Y) == "replaced")
