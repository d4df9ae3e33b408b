-- Vectors from smaller ones, the axes, and division that rounds down.
local support = require "support"
local fails, same = support.fails, support.same

for _ = 1, 10 do
  local pair, triple = vec2(1, 2), vec3(1, 2, 3)
  same("vec3(1, 2, 9) vec3(9, 1, 2) vec4(1, 2, 3, 1) vec4(1, 2, 1, 2) vec4(0, 1, 2, 0) vec3(1, 2, 3)",
    vec3(pair, 9), vec3(9, pair), vec4(triple, 1), vec4(pair, pair), vec4(0, pair, 0), vec3(triple))
  assert(vec2(-1, 5) // 2 == vec2(-1, 2) and vec2(-1, 5) % 2 == vec2(1, 1) and 7 % vec2(-2, 4) == vec2(-1, 3))
  assert(vec3(7, -7, 5.5) // vec3(2, 2, -2) == vec3(3, -4, -3) and vec4(5.5) % vec4(2, -2, 1, 6) == vec4(1.5, -0.5, 0.5, 5.5))
  assert(({ [vec3(1, 0, 1)] = true })[triple % 2] and (triple % 0):is_nan() and (triple // 0).x == math.huge)
end
fails("bad argument #2 to 'vec3' (number expected, got no value)", vec3, vec2(1))
fails("bad argument #2 to 'vec3' (a vec2 has more lanes than are left)", vec3, vec2(1), vec2(1))
fails("bad argument #1 to 'vec2' (a vec3 has more lanes than are left)", vec2, vec3(1))
fails("arithmetic on a vec2 and a vec3", function() return vec2(1) % vec3(1) end)
same("vec2(0, 1) vec3(0, 0, -1) vec4(0, 0, 0, 1) vec3(-1, -1, -1) nil", vec2.Y, vec3.NEG_Z, vec4.W, vec3.NEG_ONE, vec3.W)

-- What a script has put there wins.
getmetatable(vec3(0)).__mod = vec3.cross
vec3.X = "mine"
for _ = 1, 10 do assert(vec3(1, 0, 0) % vec3.Y == vec3.Z and vec3.X == "mine") end
