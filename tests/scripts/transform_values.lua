-- Quaternions and matrices as values: equality, keys, operators and text.
local fails = require("support").fails

local turn = quat(1, 2, 3, 4)
assert(turn.x == 1 and turn.y == 2 and turn.z == 3 and turn.w == 4 and turn.v == nil and mat4.IDENTITY.x == nil)
for _, v in ipairs { turn, turn, turn, vec4(1, 2, 3, 4), turn } do assert(v.x == 1 and v.w == 4) end
assert(turn == quat(vec4(1, 2, 3, 4)) and rawequal(turn, quat.from_xyzw(1, 2, 3, 4)) and turn ~= vec4(1, 2, 3, 4))
assert(tostring(quat(0, 0.1, -2, 1)) == "quat(0, 0.1, -2, 1)")
assert(tostring(mat3.identity()) == "mat3(1, 0, 0, 0, 1, 0, 0, 0, 1)" and ("%p"):format(turn) == "(null)")

local makers = {
  quat = function(n) return quat(n, 2, 3, 4) end,
  mat3 = function(n) return mat3.from_diagonal(vec3(n, 2, 3)) end,
  mat4 = function(n) return mat4.from_translation(vec3(n, 2, 3)) end,
}
for name, make in pairs(makers) do
  local nan = make(0 / 0)
  assert(type(make(1)) == name and load("return " .. tostring(make(0.1)))() == make(0.1))
  for _ = 1, 4 do
    assert(make(1) == make(1) and make(1) ~= make(2) and make(0.0) == make(-0.0) and nan ~= nan and not rawequal(nan, nan))
  end

  local t = { [make(-0.0)] = "zero" }
  assert(t[make(0)] == "zero" and rawget(t, make(-0.0)) == "zero" and t[nan] == nil and t[make(1)] == nil)
  fails("index is NaN", function() t[nan] = 1 end)
  fails("index is NaN", rawset, t, nan, 1)
  fails("invalid key", next, t, make(99))
  for i = 0, 40 do t[make(i)] = i end
  collectgarbage()
  assert(select(2, next(t, make(7))) == 8)
  local count = 0
  for key, value in function(_, key) return next(t, key) end do
    assert(key == make(count) and value == count)
    t[make(value)], count = nil, count + 1
    collectgarbage()
  end
  assert(count == 41 and next(t) == nil)
  collectgarbage()
  t[make(3)] = "again"
  assert(t[make(3)] == "again" and t[make(4)] == nil)

  for _, mode in ipairs { "k", "v", "kv" } do
    local weak = setmetatable({ make(1), field = make(2), [make(3)] = make(4) }, { __mode = mode })
    collectgarbage()
    assert(weak[1] == make(1) and weak.field == make(2) and weak[make(3)] == make(4))
  end

  local a = make(1)
  assert(a + a == a * 2 and 2 * a == a / 0.5 and a - a == a * 0 and -a == a * -1)
  fails("immutable", function() a.x = 1 end)
  fails("arithmetic on a " .. name .. " and a vec2", function() return a * vec2(1) end)
  fails("arithmetic on a vec3 and a " .. name, function() return vec3(1) * a end)
  fails("arithmetic on a " .. name .. " value", function() return a + 1 end)
  fails("arithmetic on a " .. name .. " value", function() return a / a end)
  fails("arithmetic on a nil value", function() return a * nil end)
  fails("compare two " .. name, function() return a < a end)
  fails("length of a " .. name, function() return #a end)
  assert(a * setmetatable({}, { __mul = function() return "theirs" end }) == "theirs")
end
fails("q:with_y(value)", function() turn.y = 1 end)
fails("a mat4 and a vec3", function() return mat4.IDENTITY * vec3(1) end)
fails("a mat3 and a mat4", function() return mat3.IDENTITY * mat4.IDENTITY end)

-- One multiplication that meets every kind of operand, each often enough to be specialised for.
local function times(a, b) return a * b end
for _ = 1, 3 do
  for _, case in ipairs {
    { quat.IDENTITY, turn, turn }, { quat.IDENTITY, vec3(2), vec3(2) }, { 2, 3, 6 },
    { mat3.IDENTITY, vec3(2), vec3(2) }, { mat4.IDENTITY, vec4(2), vec4(2) }, { mat4.IDENTITY, mat4.IDENTITY, mat4.IDENTITY },
  } do
    for _ = 1, 3 do assert(times(case[1], case[2]) == case[3]) end
  end
end
