-- A save of format 1, with every tag, that all later releases must load. Never change its bytes.
local serial, reflect = require "perilune.serial", require "perilune.reflect"

local golden = ([[
1b5361766501409a010000000000000f0000040c05706c61696e0f0c03616e6e100e0c04556e69740c066f626a6563740f0c066172726179
730f00000d010203feffffff0f04000000000000e03f0c0200ff050000803f00000040060000803f0000004000004040070000803f000000
400000404000008040080000000000000000000000000000803f090000803f0000000000000000000000000000803f000000000000000000
0000000000803f0a0000803f000000000000000000000000000000000000803f000000000000000000000000000000000000803f00000000
0000a0400000c0400000e0400000803f0d0c057072696e740b0500000b0500040c046e616d650b030c02687003d7040c06667269656e6410
0b050c057469746c650b03000d0c05436c617373030302000306020c07636c6561726564000c046b6570740302020b060b08040000000000
0004400c0468616c6600061112001113001107001102001105001111020b0500000b0500030b0e0c02626f0b0f03140b100b06000201ff01
feffffff010000803f00000040000040400104000000000000d03f010b1e010b06c19e9a54
]]):gsub("%s", ""):gsub("..", function(pair) return string.char(tonumber(pair, 16)) end)

record Unit { name: string, hp: int = 10, friend: Unit, cache: table <transient> }
local Class = {}
local named = { Class = Class, print = print }

local ann = Unit { name = "ann", hp = -300 }
ann.friend, ann.title = Unit { name = "bo", friend = ann }, "ann"
local plain = { false, true, 0x7fffffff, 0.5, "\0\255", vec2(1, 2), vec3(1, 2, 3), vec4(1, 2, 3, 4), quat.identity(),
  mat3.from_quat(quat.identity()), mat4.from_rotation_translation(quat.identity(), vec3(5, 6, 7)), print, Unit }
local object = setmetatable({ 1, nil, 3, cleared = 0, kept = 1 }, Class)
object.cleared, object[2.5], object[ann] = nil, "half", object
local arrays = { array.from("u8", { 1, 255 }), array.from("i32", { -2 }), array.from("vec3", { vec3(1, 2, 3) }),
  array.from("float", { 0.25 }), array.from("string", { "bo" }), array.from(Unit, { ann }) }
local world = { plain = plain, ann = ann, object = object, arrays = arrays }

local loaded = serial.decode(golden, { Unit }, named)
assert(#loaded.plain == #plain and #loaded.arrays == #arrays)
for index, value in ipairs(plain) do assert(loaded.plain[index] == value, index) end
local twin = loaded.ann
assert(reflect.is(twin, Unit) and twin.hp == -300 and twin.title == "ann" and twin.friend.name == "bo" and twin.friend.friend == twin)
local copy = loaded.object
assert(getmetatable(copy) == Class and #copy == 3 and copy[2] == nil and copy[2.5] == "half" and copy[twin] == copy)
assert(reflect.slot(copy, "cleared") == 1 and copy.cleared == nil and copy.kept == 1)
for index, original in ipairs(arrays) do
  local list = loaded.arrays[index]
  assert(list:kind() == original:kind() and #list == #original and list[#list] == (index == 6 and twin or original[#list]))
end

-- While the version and the width are the same, so are the bytes.
local saved = serial.encode(world, named)
assert(saved == golden or saved:sub(6, 7) ~= golden:sub(6, 7))
