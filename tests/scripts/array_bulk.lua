-- Bulk operations on typed arrays, and the table library on them.
local fails = require("support").fails
local function holds(a, ...)
  assert(#a == select("#", ...), #a)
  for i = 1, #a do assert(a[i] == select(i, ...), i) end
end

-- Each must give what the loop over the elements gives. 150 is more than any unrolled run.
local samples = {
  u8 = function(n) return n % 5 + 5 end, i32 = function(n) return n - 70 end, int = function(n) return n * 1000 end,
  f32 = function(n) return n / 4 end, float = function(n) return n / 3 end, number = function(n) return n % 2 == 0 and n or n / 2 end,
  vec2 = function(n) return vec2(n, -n) end, vec3 = function(n) return vec3(n, 1, 9 - n) end, vec4 = function(n) return vec4(n, 1, 2, -n) end,
  quat = function(n) return quat.from_euler("XYZ", n, 1, 2) end, mat3 = function(n) return mat3.from_euler("XYZ", n, 1, 2) end,
  mat4 = function(n) return mat4.from_euler("XYZ", n, 1, 2) end,
}
local operations = {
  add = function(x, y) return x + y end, sub = function(x, y) return x - y end,
  mul = function(x, y) return x * y end, add_scaled = function(x, y) return x + y * 3 end,
}
for kind, sample in pairs(samples) do
  local a, b = array.new(kind), array.new(kind)
  local is_transform = kind == "quat" or kind:find("mat")
  for i = 1, is_transform and 40 or 150 do a[i], b[i] = sample(i), sample(i * 5) end
  for name, operation in pairs(operations) do
    local each, one, same = a:copy(), a:copy(), a:copy()
    assert(array[name](each, b, 3) == each and array[name](one, b[2], 3) == one and array[name](same, same, 3) == same)
    for i, x in ipairs(a) do
      assert(each[i] == operation(x, b[i]) and one[i] == operation(x, b[2]) and same[i] == operation(x, x), kind .. name)
    end
    fails("array of length " .. #a .. " expected, got length 1", array[name], a, array.new(kind, 1), 3)
    fails("array of " .. kind .. " expected, got array of string", array[name], a, array.new("string", #a), 3)
    assert(#array[name](array.new(kind), array.new(kind), 3) == 0)
  end
  for i, x in ipairs(a:copy():scale(2)) do assert(x == a[i] * 2) end
  fails("number expected, got array", a.scale, a, b)
  fails("number expected, got no value", a.add_scaled, a, b)
  if is_transform then
    fails("sum an array of " .. kind, a.sum, a)
  else
    local sum, low, high, library = a[1] * 0, a[1], a[1], kind:find("vec") and _G[kind] or math
    for _, x in ipairs(a) do sum, low, high = sum + x, library.min(low, x), library.max(high, x) end
    assert(a:sum() == sum and a:min() == low and a:max() == high, kind)
    assert(array.new(kind):sum() == a[1] * 0 and array.new(kind):min() == nil and array.new(kind):max() == nil)
  end
end
for _, kind in ipairs { "f32", "float", "number" } do
  local a = array.from(kind, { 0 / 0, 2, 0 / 0, -1 })
  assert(a:min() == -1 and a:max() == 2)
end
fails("arithmetic on an array of string", array.add, array.new("string"), 1)
fails("arithmetic on an array of int?", array.scale, array.new("int?"), 1)

local bytes = array.from("u8", { 1, 200 })
fails("out of range for u8", bytes.add, bytes, bytes)
fails("out of range for u8", bytes.sub, bytes, 2)
fails("no integer representation", bytes.scale, bytes, 0.5)
holds(bytes, 1, 200)
holds(bytes:add(-1), 0, 199)
holds(array.from("int", { math.maxinteger }):add(1), math.mininteger)

local m, q, flat = mat4.from_rotation_translation(quat.from_rotation_x(1), vec3(1, 2, 3)), quat.from_rotation_y(1), mat3.from_translation(vec2(5))
for length = 0, 9 do
  local points = array.new("vec3")
  for i = 1, length do points[i] = vec3(i, 2 * i, -i) end
  local moved, turned, rotated = points:copy():transform_points(m), points:copy():transform_vectors(m), points:copy():transform_points(q)
  for i, p in ipairs(points) do assert(moved[i] == m:transform_point3(p) and turned[i] == m:transform_vector3(p) and rotated[i] == q * p) end
end
holds(array.new("vec2", 1):transform_points(flat):transform_vectors(flat), vec2(5))
holds(array.from("vec4", { vec4(1) }):transform_points(m), m * vec4(1))
fails("mat3 expected, got mat4", array.transform_points, array.new("vec2"), m)
fails("transform an array of f32", array.transform_points, array.new("f32"), m)

local a = array.from("i32", { 1, 2, 3, 4, 5 })
holds(a:copy():fill(9, 2, 4), 1, 9, 9, 9, 5)
holds(a:copy():fill(9, 6):fill(9, 3, 1), 1, 2, 3, 4, 5)
holds(array.new("i32", 2):copy(a), 1, 2, 3, 4, 5)
holds(a:copy():copy(a, 5, 1, 2), 1, 2, 3, 4, 1, 2)
fails("index from 0 to 5 expected, got 6", a.fill, a, 0, 1, 6)
fails("index from 1 to 6 expected, got 7", a.copy, a, a, 7)
fails("array of i32 expected, got array of u8", a.copy, a, bytes)
fails("i32 expected, got string", a.fill, a, "x")
holds(a:copy(a, 2, 1, 4), 1, 1, 2, 3, 4)

table.insert(a, 9)
table.insert(a, 2, 7)
assert(table.remove(a, 1) == 1 and table.remove(a) == 9 and table.remove(a, 6) == nil and table.remove(array.new("u8")) == nil)
fails("i32 expected, got number 0.5", table.insert, a, 1, 0.5)
fails("out of bounds", table.insert, a, 7, 1)
fails("out of bounds", table.remove, a, -1)
fails("i32 expected, got string", table.move, { 0, "x" }, 1, 2, 1, a)
fails("i32 expected, got nil", table.move, a, 3, 6, 1)
fails("index from 1 to 6 expected, got 7", table.move, a, 1, 2, 7)
holds(a, 7, 1, 2, 3, 4)
holds(table.move(a, 1, 4, 3), 7, 1, 7, 1, 2, 3)
holds(table.move({ 8.0 }, 1, 1, 1, a), 8, 1, 7, 1, 2, 3)
holds(table.move(a, 1, 2, 1, {}), 8, 1)
table.sort(a, function(x, y) return x > y end)
assert(table.concat(a, " ") == "8 7 3 2 1 1" and select("#", table.unpack(a)) == 6)
