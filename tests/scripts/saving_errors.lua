-- no-stress. What cannot be saved or loaded is an error with a path, and no forged save does harm.
local serial = require "perilune.serial"

local fails = require("support").fails

fails("cannot save the value: a function must be in 'named'", serial.encode, print)
fails("cannot save world.units[3].on_hit: a function", serial.encode, { world = { units = { 1, 2, { on_hit = print } } } })
fails('cannot save ["a b"][1.5][true]: a thread', serial.encode, { ["a b"] = { [1.5] = { [true] = coroutine.create(print) } } })
fails("cannot save [<table>]: a userdata", serial.encode, { [{}] = io.stdout })
fails("cannot save set.<key>.f: a function", serial.encode, { set = { [{ f = print }] = true } })
fails("cannot save list[1]: a function", serial.encode, { list = array.from("function", { print }) })
fails("cannot save r: a ref", serial.encode, { r = &serial })
fails("cannot save unit.<metatable>: a metatable must be in 'named'", serial.encode, { unit = setmetatable({}, {}) })
fails("names must be strings, got number", serial.encode, 1, { print })
fails("value expected", serial.encode)
local deep = { f = print }
for _ = 1, 999 do deep = { next = deep } end
assert(#fails(".next.<976 more>.next.", serial.encode, { top = deep.next }) < 250)

local class = {}
local saved = serial.encode({ units = { { think = print }, setmetatable({}, class) } }, { think = print, class = class })
fails("cannot load units[1].think: 'think' is not in 'named'", serial.decode, saved)
fails("cannot load units[2].<metatable>: named table expected, got number", serial.decode, saved, {}, { think = 1, class = 2 })
saved = serial.encode({ [print] = 1, [type] = 2 }, { a = print, b = type })
fails("two keys have become the same", serial.decode, saved, {}, { a = print, b = print })

-- The frame.
saved = serial.encode { 1, 2.5, name = "x" }
fails("not a Perilune save", serial.decode, "")
fails("not a Perilune save", serial.decode, string.dump(fails))
fails("format version 2, newer than this release's 1", serial.decode, "\27Save\2" .. saved:sub(7))
fails("save is damaged", serial.decode, saved .. "\0")
for length = 1, #saved - 1 do fails("save is truncated", serial.decode, saved:sub(1, length)) end
for at = 1, #saved do
  for bit = 0, 7 do
    fails("save", serial.decode, saved:sub(1, at - 1) .. string.char(saved:byte(at) ~ 1 << bit) .. saved:sub(at + 1))
  end
end

-- Bodies behind a correct checksum.
local function forged(body, bits)
  local text, crc = "\27Save\1" .. string.pack("<Bi8", bits or 64, #body) .. body, 0xffffffff
  for at = 1, #text do
    crc = crc ~ text:byte(at)
    for _ = 1, 8 do crc = crc >> 1 ~ 0xedb88320 & -(crc & 1) end
  end
  return text .. string.pack("<I4", crc ~ 0xffffffff)
end
assert(serial.decode(forged "\15\0\1\3\14\0\0")[1] == 7)
fails("save is damaged", serial.decode, forged("\0", 16))

local huge = "\255\255\255\255\7"
collectgarbage("stop")
local before = collectgarbage("count")
for _, body in ipairs {
  "", "\0\0", "\18", "\11\0", "\3" .. ("\255"):rep(11), "\4\0", "\10\0\0\0\0", "\13\3\0", "\17\99\0\0", "\17\1\4\0",
  "\12" .. huge, "\15\0" .. huge, "\15\0\0" .. huge, "\15\0\0\0" .. huge, "\17\18\0" .. huge, "\17\11\0" .. huge, "\17\5\0" .. huge,
  "\15\0\0\1\3\0\0\0", ("\16"):rep(5000), ("\13"):rep(5000), ("\17\17\0"):rep(2000),
} do
  fails("save is damaged", serial.decode, forged(body))
end
assert(collectgarbage("count") - before < 1000)
collectgarbage("restart")
fails("save is damaged", serial.decode, forged("\15" .. ("\0\1\15\0\0"):rep(5000)))
fails("table index is nil", serial.decode, forged "\15\0\0\0\1\0\2")
fails("table index is NaN", serial.decode, forged("\15\0\0\0\1\4" .. string.pack("<d", 0 / 0) .. "\2"))
fails("cannot load [1]: ", serial.decode, forged "\17\1\0\1\12\1x")
assert(type(serial.decode(forged("\7" .. ("\255"):rep(16)))) == "vec4")

-- A save cannot make a metatable of its own, and one that fails runs no finalizer.
fails("<metatable>: named table expected", serial.decode, forged "\15\11\0\0\0\0")
local finalized = false
fails("save is damaged", serial.decode, forged "\15\13\12\1m\0\0\0\0", {}, { m = { __gc = function() finalized = true end } })
collectgarbage()
assert(not finalized)

-- Numbers of either width.
assert(serial.decode(forged("\4" .. string.pack("<f", 0.25), 32)) == 0.25)
assert(serial.decode(forged "\4\x9a\x99\x99\x99\x99\x99\xb9\x3f") == 0.1)
local function field(value) return forged("\15\0\0\1\12\4gold" .. value .. "\0") end
local wide_integer = field "\3\128\128\128\128\16"
local large, small = field "\4\0\0\0\0\0\0\x70\x4c", field "\4\0\0\0\0\0\0\x70\x33"
local close_keys = forged "\15\0\0\0\2\4\0\0\0\0\0\0\xf8\x3f\2\4\1\0\0\0\0\0\xf8\x3f\2"
if string.packsize("j") == 8 then
  assert(serial.decode(wide_integer).gold == 1 << 31 and serial.decode(close_keys)[1.5])
  assert(serial.decode(large).gold == 2 ^ 200 and serial.decode(small).gold == 2 ^ -200)
else
  fails("cannot load gold: 2147483648 does not fit this build's 32-bit integers", serial.decode, wide_integer)
  fails("e60 does not fit this build's 32-bit floats", serial.decode, large)
  fails("e-61 does not fit this build's 32-bit floats", serial.decode, small)
  fails("cannot load [1.5]: two keys have become the same", serial.decode, close_keys)
end
