-- Vectors, quaternions and matrices are values. (no-stress)
local fails = require("support").fails_naming
local function near(a, b) assert((a - b):length() < 1e-5, tostring(a) .. " is not " .. tostring(b)) end

local a, b = vec3(1, 2, 3), vec3(4, 5, 6)
assert(type(a) == "vec3" and type(vec2(1, 2)) == "vec2" and type(vec4(1, 2, 3, 4)) == "vec4")
assert(a + b == vec3(5, 7, 9) and b - a == vec3(3) and a * b == vec3(4, 10, 18) and -a == vec3(-1, -2, -3))
assert(2 * a == a * 2.0 and a / 2 == vec3(0.5, 1, 1.5) and 1 + a == vec3(2, 3, 4))
assert(a:dot(b) == 32 and vec3.cross(a, b) == vec3(-3, 6, -3) and vec2(3, 4):length() == 5)
assert(a:lerp(b, 0.5) == vec3(2.5, 3.5, 4.5) and vec3(0):normalize() == vec3(0))
assert(math.type(a.x) == "float" and vec3 { x = 1, y = 2, z = 3 } == a and a:with_x(9) == vec3(9, 2, 3))
assert(vec3(0.1).x == string.unpack("f", string.pack("f", 0.1)))
assert(tostring(vec3(1, 2.5, 0)) == "vec3(1, 2.5, 0)" and tostring(vec2(0.1, -1)) == "vec2(0.1, -1)")
assert(vec3(1, 2, 0) ~= vec2(1, 2))

local cells = { [vec2(1, 2)] = "wall" }
assert(cells[vec2(0, 1) + vec2(1, 1)] == "wall" and cells[vec2(2, 1)] == nil)

local turn = quat.from_axis_angle(vec3(0, 0, 1), math.pi / 2)
near(turn * vec3(1, 0, 0), vec3(0, 1, 0))
near((turn * turn) * vec3(1, 0, 0), vec3(-1, 0, 0))
local m = mat4.from_rotation_translation(turn, vec3(10, 0, 0))
assert(type(turn) == "quat" and type(m) == "mat4" and mat4.identity() * m == m)
near(m:transform_point3(vec3(1, 0, 0)), vec3(10, 1, 0))
near(m:inverse():transform_point3(vec3(10, 1, 0)), vec3(1, 0, 0))

function vec3.flat(v) return vec3(v.x, 0, v.z) end
assert(a:flat() == vec3(1, 0, 3))

fails(function() a.x = 1 end, "with_x")
fails(function() return a + vec2(1, 2) end, "vec3", "vec2")
fails(function() cells[vec2(0 / 0, 1)] = true end, "NaN")

collectgarbage("stop")
local p, c, before = vec3(0), vec4(0), collectgarbage("count")
for _ = 1, 100000 do p, c = p + a * 0.5, c + vec4(1, 2, 3, 4) end
assert(collectgarbage("count") - before < 4, "vector arithmetic allocated")
