-- Loops and `goto`.
local fails = require("support").fails
local max, min = math.maxinteger, math.mininteger

local function range(first, last, step)
  local seen = {}
  for i = first, last, step do seen[#seen + 1] = tostring(i) end
  return table.concat(seen, " ")
end
assert(range(1, 3, 1) == "1 2 3" and range(3, 1, -2) == "3 1" and range(1, 0, 1) == "")
assert(range(1, 2.5, 1) == "1 2" and range(1, 2, 0.5) == "1.0 1.5 2.0" and range(1.0, 1, 1) == "1.0")
assert(range(max - 1, math.huge, 1) == (max - 1) .. " " .. max)
assert(range(min + 1, min, -1) == (min + 1) .. " " .. min and range(1, 0 / 0, 1) == "")
fails("'for' step is zero", range, 1, 2, 0)
fails("'for' limit", range, 1, {}, 1)

local passes = 0
for i = 1, 3 do passes, i = passes + 1, 100 end
assert(passes == 3)

repeat
  local done = passes == 0
  passes = passes - 1
until done
assert(passes == -1)

local trace = ""
for i = 1, 3 do
  for j = 1, 3 do
    if j == 2 then goto continue end
    if i == 2 then break end
    if i == 3 and j == 3 then goto out end
    trace = trace .. i .. j .. " "
    ::continue::
  end
end
::out::
assert(trace == "11 13 31 ")

do
  local n = 0
  ::again::
  n = n + 1
  if n < 5 then goto again end
  assert(n == 5)
end

local function countdown(limit, n) if n > limit then return n - 1, n * 2 end end
trace = ""
for a, b, c in countdown, 1, 3 do trace = trace .. a .. b .. tostring(c) end
assert(trace == "26nil14nil")

local function rejects(expected, source) fails(expected, assert, load(source)) end
rejects("no visible label 'a'", "goto a; do ::a:: end")
rejects("label 'a' already defined", "::a:: do ::a:: end")
rejects("jumps into the scope of local 'x'", "goto a; local x ::a:: return x")
rejects("break outside loop", "break")
rejects("attempt to assign to const variable 'x'", "local x <const> = 1; x = 2")
assert(load("do goto a; local x ::a:: end"))
