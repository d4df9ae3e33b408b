-- Variable arguments, the adjustment of result lists, and `select`.
local support = require "support"
local same, fails = support.same, support.fails
local function pass(...) return ... end
local function none() end

same("", pass())
same("nil nil", pass(nil, nil))
same("1 3 4", pass(1, 2), pass(3, 4))
same("1", (pass(1, 2)))
same("nil", (none()))
same("nil", none(), none())
assert(#{ pass(1, 2), pass(3, 4) } == 3 and #{ pass(1, 2), x = 1 } == 1)

local function split(a, b, ...)
  local c, d = ...
  return select("#", ...), a, b, c, d
end
same("0 1 nil nil nil", split(1))
same("3 1 2 3 4", split(1, 2, 3, 4, 5))

same("b c", select(2, "a", "b", "c"))
same("c", select(-1, "a", "b", "c"))
same("a b", select(-2, "a", "b"))
same("", select(math.maxinteger, "a"))
same("b", select("2", "a", "b"))
fails("index out of range", select, 0)
fails("index out of range", select, -2, "a")
fails("index out of range", select, math.mininteger)

local function grow(n, ...)
  if n == 0 then return ... end
  return grow(n - 1, n, ...)
end
local list = { grow(300) }
assert(#list == 300 and list[1] == 1 and list[300] == 300)
same("1 nil", load("return ...")(1, nil))
fails("cannot use '...' outside a vararg function", assert, load("return function() return ... end"))
