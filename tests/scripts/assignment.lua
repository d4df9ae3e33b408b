-- Every expression of an assignment is evaluated before any store.
local same = require("support").same

local a, b, c = 1, 2
a, b = b, a
same("2 1 nil", a, b, c)
a, b, c = c, a, b
same("nil 2 1", a, b, c)

local t, i = {}, 1
i, t[i] = i + 1, "first"
t[i], i = "second", i + 1
same("first second 3", t[1], t[2], i)

local old = t
t.x, t = 1, {}
t, t.y = {}, 2
assert(old.x == 1 and next(t) == nil)

local function through_upvalues() i, t[i] = 10, "third" end
through_upvalues()
same("third 10", t[3], i)

local log = ""
local function note(x)
  log = log .. x
  return x, x
end
a, b = note(1), note(2), note(3)
same("1 2 123", a, b, log)
a, b, c = 0, note(4)
same("0 4 4", a, b, c)

-- The target may be an operand of the expression that replaces it.
a = { a, a = a }
same("0 0", a[1], a.a)
b = false or b and b + 1
c = note(b) + c
same("5 9", b, c)

local x = 1
local x, y = x + 1, x
same("2 1", x, y)
for _ = 1, 2 do
  local fresh
  assert(fresh == nil)
  fresh = 1
end
