-- only: 32-bit. Integers are i32 and floats f32, in the language and in the libraries.

local fails = require("support").fails

local max, min = math.maxinteger, math.mininteger
assert(max == 2147483647 and min == -max - 1 and max + 1 == min and min // -1 == min and 65536 * 65536 == 0)
assert(1 << 31 == min and 1 << 32 == 0 and -1 >> 1 == max and math.ult(max, min))

-- Numerals: decimal ones overflow to floats, and hexadecimal ones wrap.
assert(math.type(2147483648) == "float" and tonumber("-2147483648") == min and 0x1ffffffff == -1)
assert(1e39 == math.huge and 1e-46 == 0 and tonumber("ffffffff", 16) == -1)
assert(table.concat({ 1 / 3, 0.1, 1e6, 1e7, 2 ^ 31, -0.0 }, " ") == "0.3333333 0.1 1000000.0 1e+07 2.147484e+09 -0.0")
assert(("%x %d %.9f %q"):format(-1, min, 0.1, min) == "ffffffff -2147483648 0.100000001 0x80000000")
for _, number in ipairs { 0.1, 1 / 3, 1e-45, 3.4e38, min, max } do
  assert(load(("return %q"):format(number))() == number)
end

-- Comparisons and keys stay exact beyond 2^24, in hot code too.
local odd = (1 << 24) + 1
for _ = 1, 100 do
  local float = odd + 0.0
  assert(float == 2 ^ 24 and float ~= odd and float < odd and float < 16777217 and max < 2 ^ 31)
  assert(math.type(math.floor(2 ^ 31)) == "float" and math.floor(-2 ^ 31) == min and math.ceil(2 ^ 30) == 1 << 30)
end
local keys = { [odd] = "odd", [2 ^ 24] = "even", [min] = "min", [2 ^ 31] = "float", [-1] = "negative" }
assert(keys[odd] == "odd" and keys[odd - 1] == "even" and keys[-2 ^ 31] == "min" and keys[2 ^ 31] == "float")
assert(keys[-1.0] == "negative" and keys[max] == nil)
fails("no integer representation", function() return 2 ^ 31 | 0 end)

local function passes(first, last, step)
  local count = 0
  for _ = first, last, step do count = count + 1 end
  return count
end
assert(passes(max - 2, max, 1) == 3 and passes(min + 2, min, -1) == 3 and passes(min, max, max) == 3)
assert(passes(max - 1, 1e20, 1) == 2 and passes(1, -1e20, 1) == 0 and passes(0.0, 1, 0.25) == 5)

assert(string.packsize("j") == 4 and string.packsize("n") == 4 and string.packsize("d") == 8)
assert(string.unpack("<i8", string.pack("<i8", min)) == min and string.unpack("d", string.pack("d", 0.1)) == 0.1)
fails("does not fit", string.unpack, "<i8", "\0\0\0\0\1\0\0\0")
fails("too large", string.rep, "ab", max)

math.randomseed(7)
local signs = {}
for _ = 1, 200 do
  local float, small = math.random(), math.random(-3, 3)
  assert(0 <= float and float < 1 and -3 <= small and small <= 3)
  signs[math.random(min, max) < 0] = true
end
assert(signs[true] and signs[false])

assert(os.date("!%F %T", max) == "2038-01-19 03:14:07" and os.difftime(max, min) == 2 ^ 32)
fails("cannot be represented", os.time, { year = 2040, month = 1, day = 1 })

-- A lane is a float, so nothing is rounded on the way in or out.
assert(vec3(0.1, 2, 3).x == 0.1 and (vec3(1, 2, 3) * 0.1).x == 0.1)

local chunk = string.dump(function() return 0x7fffffff, 0.1 end)
assert(select(2, load(chunk)()) == 0.1 and chunk:byte(7) == 32)
local _, message = load(chunk:sub(1, 6) .. "\64" .. chunk:sub(8))
assert(message:find("has 64-bit numbers, and this build has 32-bit numbers", 1, true), message)
