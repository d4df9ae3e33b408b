-- only: 64-bit. Order and equality are exact across integers and floats, and never coerce strings.
local fails = require("support").fails
local max, min, nan = math.maxinteger, math.mininteger, 0 / 0

local function check_ascending(values)
  for i, a in ipairs(values) do
    for j, b in ipairs(values) do
      assert((a < b) == (i < j) and (a <= b) == (i <= j) and (a == b) == (i == j))
      assert((a > b) == (i > j) and (a >= b) == (i >= j) and (a ~= b) == (i ~= j))
      if a < b then assert(i < j) else assert(i >= j) end
    end
  end
end
check_ascending { -math.huge, -2 ^ 64, min, min + 1, -1.5, -1, 0, 0.5, 2 ^ 53, (1 << 53) + 1, max, 2 ^ 63, math.huge }
check_ascending { "", "\0", "\0\0", "\0a", "10", "9", "A", "a", "a\0", "ab", "\xff" }

for _, x in ipairs { 0, 1.5, max, nan } do
  assert(not (x < nan) and not (x <= nan) and not (x > nan) and not (x >= nan) and x ~= nan)
end
assert(not (nan < 1) and not (nan >= 1) and not (1 < nan) and not (1.5 >= nan))
assert(1 == 1.0 and 0.0 == -0.0 and min == -2 ^ 63 and "1" ~= 1 and {} ~= {} and nil ~= false)
assert(("x"):rep(100) == ("xx"):rep(50))

local function less(a, b) return a < b end
fails("attempt to compare number with string", less, 1, "2")
fails("attempt to compare two table values", less, {}, {})
fails("attempt to compare two boolean values", less, false, true)
fails("attempt to compare number with nil", function(x) return x > 1 end)
fails("attempt to compare nil with number", function(x) return x <= 1 end)

assert((nil and 1) == nil and (false or nil) == nil and (0 and "") == "" and (1 or error()) == 1)
assert((not 0) == false and (not nil) == true and (1 < 2 == true))
