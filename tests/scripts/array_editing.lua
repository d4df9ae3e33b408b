-- The small integer kinds, searching and removing, and arrays as bytes.
local serial, support = require "perilune.serial", require "support"
local fails, same = support.fails, support.same

local top = math.maxinteger > 0x7fffffff and 0xffffffff or math.maxinteger
for kind, bounds in pairs { i8 = { -128, 127 }, i16 = { -32768, 32767 }, u16 = { 0, 65535 }, u32 = { 0, top } } do
  local low, high = bounds[1], bounds[2]
  local list = array.new(kind, 2)
  local function store(index, value) list[index] = value return list[index] end
  for _ = 1, 10 do
    assert(store(1, low) == low and store(2, high) == high and store(1, 3.0) == 3)
    fails(kind .. " expected", store, 1, low - 1)
    fails(kind .. " expected", store, 1, high + 1)
    fails(kind .. " expected", store, 1, 0.5)
  end
  fails("out of range for " .. kind, list.add, list, 1)
  assert(list:sub(1):min() == 2 and list:max() == high - 1 and list:sum() == high + 1 and list:kind() == kind)
  for _, copy in ipairs { serial.decode(serial.encode(list)), array.from_bytes(kind, list:to_bytes()) } do
    assert(copy:kind() == kind and #copy == 2 and copy[1] == 2 and copy[2] == high - 1)
  end
end
record Map { heights: [i16], tiles: [u16] }
assert(Map { heights = { -5 } }.heights[1] == -5 and not pcall(Map, { tiles = { -5 } }))

local ids = array.from("u16", { 1, 2, 3, 258, 3 })
same("3 5 nil nil nil 3", ids:find(3), ids:find(3, 4), ids:find(3, 6), ids:find(-1), ids:find "3", ids:find(3.0))
same("1 3 3,2,3", ids:swap_remove(1), ids:swap_remove(1), (table.concat(ids:slice(2), ","):gsub("^", "3,")))
same("258 3 0", ids[1], #ids:slice(), #ids:slice(4))
assert(ids:swap_remove(3) == 3 and ids:to_bytes() == "\2\1\2\0" and ids:slice(1, 1) ~= ids)
fails("index from 1 to 2 expected, got 3", ids.swap_remove, ids, 3)
fails("index from 0 to 2 expected, got 3", ids.slice, ids, 1, 3)
fails("the array is empty", ids.swap_remove, ids:clear(), 1)

local turn, map = quat.from_rotation_x(1), Map {}
local turns, maps = array.from("quat", { quat.IDENTITY, turn }), array.new(Map, 3)
maps[2] = map
same("2 1 2 1 nil", turns:find(turn), array.from("f32", { 0.1 }):find(0.1), maps:find(map), maps:find(nil), array.from("float", { 0 / 0 }):find(0 / 0))
assert(maps:slice(2):kind() == Map and maps:swap_remove(2) == map and #maps == 2 and turns:swap_remove(1) == quat.IDENTITY and turns[1] == turn)

assert(array.from("vec2", { vec2(1, -2) }):to_bytes() == string.pack("<ff", 1, -2))
assert(array.from("int", { -2 }):to_bytes() == string.pack("<j", -2) and array.from_bytes("float", string.pack("<n", 0.1))[1] == 0.1)
assert(array.from_bytes("boolean", "\1\0")[1] == true and array.from_bytes("quat", turns:to_bytes())[1] == turn)
assert(type(array.from_bytes("float", ("\255"):rep(8))[1]) == "number" and type(array.from_bytes("vec4", ("\255"):rep(16))[1]) == "vec4")
fails("an element is out of range for boolean", array.from_bytes, "boolean", "\2")
fails("a multiple of 12 bytes expected, got 4", array.from_bytes, "vec3", "abcd")
fails("packed kind expected, got string", array.from_bytes, "string", "")
fails("array of a packed kind expected, got array of Map", maps.to_bytes, maps)
