-- Two to four lanes by their letters, in code that has run often and on values of several sizes.
local function flat(v) return v.xz end
for _ = 1, 40 do
  local v = vec4(1, 2, 3, 4)
  assert(v.wx == vec2(4, 1) and v.zyx == vec3(3, 2, 1) and v.xxyy == vec4(1, 1, 2, 2) and v["y" .. "y"] == vec2(2, 2))
  assert(vec2(5, 6).yxyx == vec4(6, 5, 6, 5) and v.wzy.zy == vec2(2, 3) and ({ [vec2(1, 2)] = true })[v.xy])
  assert(flat(v) == vec2(1, 3) and flat(vec3(7, 8, 9)) == vec2(7, 9) and flat { xz = 1 } == 1)
  assert(flat(vec2(1, 2)) == nil and v.xyzwx == nil and v.xa == nil and vec3.xz == nil and flat "text" == nil)
end
assert(not pcall(function() local v = vec3(1) v.xz = vec2(0) end))

-- A script's own name wins, also at a site that has run.
local function turned(v) return v.zyx end
for _ = 1, 40 do assert(turned(vec3(1, 2, 3)) == vec3(3, 2, 1)) end
function vec3.zyx() return "mine" end
assert(turned(vec3(1, 2, 3)) == vec3.zyx and vec3(1):zyx() == "mine")
vec3.zyx = nil
assert(turned(vec3(1, 2, 3)) == vec3(3, 2, 1))
