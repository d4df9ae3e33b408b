-- The types of a function's results.
record Creep { pad, hp: int = 5 }
record Boss : Creep {}
local function fails(text, ...)
  local ok, message = pcall(...)
  assert(not ok and message:find(text, 1, true), message)
end

local function nearest(all: [Creep]): Creep?, float return all[1], #all end
local creeps = array.from(Creep, { Boss { hp = 9 } })
local creep, distance = nearest(creeps)
assert(nearest(creeps).hp == 9 and creep.hp == 9 and math.type(distance) == "float")
assert(nearest(array.from(Creep, {})) == nil)

-- A function gives as many values as it has types.
local function pass(...): int, string? return ... end
assert(select("#", pass(1)) == 2 and select("#", pass(1, "a", true)) == 2)
assert(math.type(pass(2.0)) == "integer")
fails("'result #1' (int expected, got string)", pass, "1")
fails("'result #2'", pass, 1, 2)
fails("got nil", pass)
fails("got nil", function(): int end)
fails("got nil", function(): Creep return end)
fails("Creep expected", function(): Creep return (function() return { hp = 1 } end)() end)
assert(select("#", (function(): int? end)()) == 1 and (function(): any return print end)() == print)

-- The variable that is returned stays as it was, and an inner function has types of its own.
local read
local function converts(): float
  local whole = 1
  read = function() return whole, "untyped" end
  return whole
end
assert(math.type(converts()) == "float" and math.type(read()) == "integer")

function Creep:twin(): Creep return Creep { hp = self.hp } end
assert(creep:twin().hp == 9 and Creep.twin { hp = 2 }.hp == 2)

local function factorial(n: int): int return n < 2 and 1 or n * factorial(n - 1) end
assert(factorial(5) == 120)
