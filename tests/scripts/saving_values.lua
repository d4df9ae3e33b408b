-- Every kind of value comes back from a save as it was, in the same order and the same slots.
local serial, reflect = require "perilune.serial", require "perilune.reflect"

local function trip(value, named) return serial.decode(serial.encode(value, named), nil, named) end
local function keys(t)
  local list = {}
  for key in pairs(t) do list[#list + 1] = tostring(key) end
  return table.concat(list, " ")
end

assert(trip(nil) == nil and select("#", trip(nil)) == 1)
local turn = quat.from_axis_angle(vec3(0, 1, 0), 1)
local plain = { true, false, 0, -1, 64, math.maxinteger, math.mininteger, 0.1, 3.0, math.huge, -math.huge, "", "\0\255",
  ("x"):rep(1000), vec2(1, 2), vec3(1, 2, 0.1), vec4(1, 2, 3, 4), turn, mat3.from_quat(turn),
  mat4.from_rotation_translation(turn, vec3(1, 2, 3)) }
local by_key = {}
for index, value in ipairs(plain) do
  local copy = trip(value)
  assert(copy == value and (type(value) ~= "number" or math.type(copy) == math.type(value)))
  by_key[value] = index
end
assert(1 / trip(-0.0) < 0 and trip(0 / 0) ~= trip(0 / 0) and type(trip(vec4(0 / 0))) == "vec4")
local loaded = trip(by_key)
for index, value in ipairs(plain) do assert(loaded[value] == index) end
assert(keys(loaded) == keys(by_key))

-- Sharing and cycles, also through keys and arrays.
local shared, list = {}, array.new("table", 2)
local world = { a = shared, b = shared, c = {}, list = list, again = list }
world.self, shared[world], list[2] = world, shared, world
loaded = trip(world)
assert(loaded ~= world and loaded.self == loaded and loaded.a == loaded.b and loaded.a ~= loaded.c)
assert(loaded.a[loaded] == loaded.a and loaded.list == loaded.again and loaded.list[1] == nil and loaded.list[2] == loaded)
local long = ("y"):rep(500)
assert(#serial.encode { long, long, long, long } < 600)

-- Holes stay holes, and the length stays.
loaded = trip { 1, nil, 3, nil, nil, 6, x = 0 }
assert(#loaded == 6 and keys(loaded) == "1 3 6 x")
local sparse = {}
for key = 100, 2, -7 do sparse[key] = true end
assert(keys(trip(sparse)) == keys(sparse))

-- A cleared field keeps its slot, and a computed key gains none.
local object = { first = 1, second = 2 }
local computed = ("KEY"):lower()
object[computed], object.third, object.first = 3, 4, nil
loaded = trip(object)
assert(reflect.slot(loaded, "first") == 1 and reflect.slot(loaded, "third") == 3 and not reflect.slot(loaded, computed))
loaded.first = 5
assert(keys(loaded) == "first second third key")

for kind, values in pairs {
  u8 = { 0, 255 }, i32 = { -0x7fffffff - 1, 7 }, f32 = { 0.1, -2 }, int = { math.mininteger, 1 }, float = { 0.1, 2 },
  number = { 1, 1.5 }, boolean = { true, false }, string = { "a", "" }, vec2 = { vec2(1, 2), vec2(3) },
  vec3 = { vec3(1, 2, 3), vec3(4) }, vec4 = { vec4(1, 2, 3, 4), vec4(5) }, quat = { turn, quat.identity() },
  mat3 = { plain[19], mat3.identity() }, mat4 = { plain[20], mat4.identity() },
} do
  local original = array.from(kind, values)
  local copy = trip(original)
  assert(copy ~= original and copy:kind() == kind and #copy == 2 and copy[1] == original[1] and copy[2] == original[2], kind)
  assert(#trip(array.new(kind, 0)) == 0)
end

-- Named values are not copied, and no metamethod runs.
local Guarded = {}
for _, event in ipairs { "__index", "__newindex", "__pairs", "__len", "__eq" } do Guarded[event] = error end
Guarded.__metatable = "hidden"
local config, thread = { print }, coroutine.create(print)
local named = { Guarded = Guarded, config = config, thread = thread, out = io.stdout, print = print, seven = 7 }
loaded = trip({ setmetatable({ 1, x = 2 }, Guarded), config, thread, [print] = io.stdout, 7 }, named)
assert(debug.getmetatable(loaded[1]) == Guarded and rawget(loaded[1], "x") == 2 and rawlen(loaded[1]) == 1)
assert(loaded[2] == config and loaded[3] == thread and loaded[print] == io.stdout and trip(config, named) == config)
assert(serial.decode(serial.encode(7, named)) == 7)
assert(serial.decode(serial.encode(print, named), {}, { print = type }) == type)
assert(serial.encode(print, { a = print, b = print }) == serial.encode(print, { b = print, a = print }))

-- A weak table may lose entries while it is being saved.
local Weak = { __mode = "v" }
local cache = setmetatable({}, Weak)
for key = 1, 200 do cache[-key], cache[key] = {}, {} end
cache[0] = "kept"
assert(trip(cache, { Weak = Weak })[0] == "kept")
