-- The functions of vectors, at every size.
local fails = require("support").fails

local function near(a, b) assert(a:abs_diff_eq(b, 1e-5), tostring(a)) end

for size, new in pairs { [2] = vec2, [3] = vec3, [4] = vec4 } do
  local function v(x, y) return new(0):with_x(x):with_y(y) end
  local a, b = v(3, 4), v(-1, 2)
  assert(a:dot(b) == 5 and new.dot(new(2), new(3)) == 6 * size)
  assert(a:length() == 5 and a:length_squared() == 25 and v(0, 4):length_recip() == 0.25)
  assert(a:distance(v(0, 8)) == 5 and a:distance_squared(b) == 20)
  near(a:normalize(), v(0.6, 0.8))
  assert(new(0):normalize() == new(0) and new(0):normalize_or_zero() == new(0) and new(0):normalize_or(b) == b)
  assert(a:normalize():is_normalized() and not a:is_normalized())
  assert(a:lerp(b, 0.25) == v(2, 3.5) and a:midpoint(b) == v(1, 3) and a:move_towards(b, 99) == b)
  near(new(0):move_towards(a, 2.5), v(1.5, 2))

  assert(a:min(v(9, 1)) == v(3, 1) and a:max(v(9, 1)) == v(9, 4) and b:max(0) == v(0, 2) and a:min(3.5) == v(3, 3.5))
  assert(b:clamp(0, 1) == v(0, 1) and a:clamp(v(4, 0), v(5, 2)) == v(4, 2))
  near(a:clamp_length(1, 2.5), v(1.5, 2))
  near(a:clamp_length_min(10), v(6, 8))
  assert(a:clamp_length_max(10) == a)
  assert(b:min_element() == -1 and b:max_element() == 2 and a:element_sum() == 7 and new(2):element_product() == 2 ^ size)

  local c = v(-1.25, 2.75)
  assert(c:abs() == v(1.25, 2.75) and c:floor() == v(-2, 2) and c:ceil() == v(-1, 3) and c:round() == v(-1, 3))
  assert(c:trunc() == v(-1, 2) and c:fract() == v(-0.25, 0.75) and new(-3):signum() == new(-1))
  assert(new(4):recip() == new(0.25) and a:powf(2) == v(9, 16))
  assert(a:reflect(v(0, 1)) == v(3, -4) and a:project_onto(v(2, 0)) == v(3, 0) and a:reject_from(v(2, 0)) == v(0, 4))
  near(v(0.6, -0.8):refract(v(0, 1), 1), v(0.6, -0.8))
  assert(a:is_finite() and not v(1 / 0, 0):is_finite() and v(0, 0 / 0):is_nan() and not a:is_nan())
  assert(select("#", a:unpack()) == size)
  fails("vec" .. size .. " expected, got number", new.dot, a, 1)
  fails("vector expected, got table", new.length, {})
end

local right, up = vec2(1, 0), vec2(0, 1)
assert(right:perp() == up and right:perp_dot(up) == 1 and up:rotate(up) == -right and up:extend(2) == vec3(0, 1, 2))
near(vec2(right:angle_to(up), up:to_angle()), vec2(math.pi / 2))
near(vec2.from_angle(math.pi), -right)
near(right:rotate_towards(up, math.pi / 6), vec2(3 ^ 0.5 / 2, 0.5))

local x, y, z = vec3(1, 0, 0), vec3(0, 1, 0), vec3(0, 0, 1)
assert(x:cross(y) == z and x:with_z(5) == vec3(1, 0, 5) and y:truncate() == up and z:extend(2) == vec4(0, 0, 1, 2))
assert(math.abs(x:angle_between(z) - math.pi / 2) < 1e-5 and math.abs(z:any_orthonormal_vector():dot(z)) < 1e-5)
near(x:slerp(y, 0.5), (x + y):normalize())
near(x:rotate_towards(y, 9), y)
assert(vec4(1):with_z(2):with_w(3) == vec4(1, 1, 2, 3) and vec4(1, 2, 3, 4):truncate() == vec3(1, 2, 3))

assert(vec2.with_z == nil and vec3.with_w == nil and vec2.cross == nil)
fails("vec3 expected, got vec2", vec3.dot, x, up)
fails("vec3 expected, got vec2", vec3.cross, up, up)
