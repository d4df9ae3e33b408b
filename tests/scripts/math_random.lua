-- A seed gives the numbers that it gives in Lua 5.4.
local support = require "support"
local fails, list = support.fails, support.list

local random = math.random
assert(list(math.randomseed(42)) == "42,0")
assert(list(random(0) & 1023, random(0) & 1023, random(0) & 1023) == "741,49,331")
math.randomseed(42)
assert(list(random(0, 99), random(0, 99), random(100), random(-99, 0)) == "49,75,86,-46")

local first, second = math.randomseed()
local drawn = random()
math.randomseed(first, second)
assert(random() == drawn)
math.randomseed(1, 2)
drawn = random(0)
math.randomseed(1, 3)
assert(random(0) ~= drawn)

local seen = {}
for _ = 1, 200 do
  local fraction = random()
  assert(0 <= fraction and fraction < 1)
  seen[random(-1, 3) + 2] = true
end
assert(#seen == 5 and not seen[0])
assert(random(7, 7) == 7 and math.type(random(math.mininteger, math.maxinteger)) == "integer")
fails("interval is empty", random, -1)
fails("interval is empty", random, 2, 1)
fails("wrong number of arguments", random, 1, 2, 3)
fails("number has no integer representation", random, 1.5)
