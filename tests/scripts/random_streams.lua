-- Every release gives these numbers, on every platform. Never change them.
local random, serial, support = require "perilune.random", require "perilune.serial", require "support"
local fails, same = support.fails, support.same

for seed, expected in pairs {
  [0] = "389813 410923 255713 863533 274010",
  [7] = "620123 535763 817559 29249 262937",
  [-1] = "961801 98350 18079 998448 828203",
  ["forest"] = "721078 194888 25085 833778 637854",
} do
  local stream = random.new(seed)
  same(expected, stream:int(1, 1000000), stream:int(1, 1000000), stream:int(1, 1000000), stream:int(1, 1000000), stream:int(1000000))
end
local is_wide = math.maxinteger > 0x7fffffff
assert(random.new(7.0):float() == (is_wide and 0x166b1f5ee9df2ep-53 or 0xb358fap-24))
same("4 7 5 2 6 1 8 3", table.unpack(random.new(7):shuffle { 1, 2, 3, 4, 5, 6, 7, 8 }))
same("4 7 5 2 6 1 8 3", table.unpack(random.new(7):shuffle(array.from("u8", { 1, 2, 3, 4, 5, 6, 7, 8 }))))
for _, case in ipairs {
  { 0x1.0566da4dd2a18p-1, 1, 0.5 },
  { 0x1.e94275b4179d2p-2, 1, 0.5, 2.25 },
  { 0x1.f6b0f395a221cp-2, 42, -3.125, 100, 7.75 },
} do
  local noise = random.noise(table.unpack(case, 2))
  assert(noise == case[1], ("%a"):format(noise))
end

local stream = random.new(7)
stream:float()
local twin, saved = stream:clone(), serial.decode(serial.encode { stream, stream })
local roll = stream:int(math.mininteger, math.maxinteger)
assert(saved[1] == saved[2] and roll == twin:int(math.mininteger, math.maxinteger) and roll == saved[1]:int(math.mininteger, math.maxinteger))
assert(stream:int(5, 5) == 5 and stream:pick { "only" } == "only" and stream:pick {} == nil)
fails("interval is empty", stream.int, stream, 2, 1)
fails("perilune.stream expected, got number", stream.int, 1, 2)
fails("number or string expected", random.new)
fails("finite coordinates", random.noise, 1, 0 / 0)

local low, high = 0, 0
for _ = 1, 2000 do
  local x, y, z = stream:float() * 40 - 20, stream:float() * 40 - 20, stream:float() * 40 - 20
  local noise = random.noise("hills", x, y, z)
  assert(math.abs(noise - random.noise("hills", x + 0.001, y - 0.001, z + 0.001)) < 0.01)
  low, high = math.min(low, noise), math.max(high, noise)
end
assert(-1 <= low and low < -0.6 and 0.6 < high and high <= 1)
assert(random.noise(1, 3, 4) ~= random.noise(2, 3, 4) and random.noise(1, 3, 4) == random.noise(1, vec3(3, 4, 0)))
assert(math.abs(random.noise(1, 1e30, -1e30)) <= 1)
