-- Building vectors, and the tables that hold their methods.
local support = require "support"
local fails, list = support.fails, support.list

assert(list(vec2(1, 2):unpack()) == "1.0,2.0" and list(vec4(1, 2, 3, 4.5):unpack()) == "1.0,2.0,3.0,4.5")
assert(vec2(7) == vec2(7, 7) and vec3(7) == vec3(7, 7, 7) and vec4(7) == vec4(7, 7, 7, 7))
assert(vec3("1", 2, 3) == vec3(1, 2, 3) and vec2(1, 2, 3) == vec2(1, 2))
assert(vec3.ZERO == vec3(0) and vec4.ONE == vec4(1))
local point = { x = 1, y = 2, z = 3, w = 4 }
assert(vec2(point) == vec2(1, 2) and vec4(point) == vec4(1, 2, 3, 4))
assert(vec3(setmetatable({ z = 9 }, { __index = point })) == vec3(1, 2, 9))
assert(vec2(0.1).x == string.unpack("f", string.pack("f", 0.1)) and vec2(1e300).x == math.huge)
assert(type(vec4(0, 0, 0, 0 / 0)) == "vec4" and type(vec4(-(0 / 0))) == "vec4")

fails("bad argument #1 to 'vec2' (number expected, got no value)", vec2)
fails("bad argument #3 to 'vec3' (number expected, got no value)", vec3, 1, 2)
fails("bad argument #2 to 'vec4' (number expected, got boolean)", vec4, 1, true, 3, 4)
fails("bad argument #1 to 'vec3' (number expected in field 'z', got nil)", vec3, { x = 1, y = 2 })

assert(getmetatable(vec2(0)).__index == vec2 and getmetatable(vec3(0)).__index == vec3)
function vec2.swapped(v) return vec2(v.y, v.x) end
assert(vec2(1, 2):swapped() == vec2(2, 1) and vec3.swapped == nil)
