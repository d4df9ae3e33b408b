-- A debugger in another chunk sets locals, and every later use sees the new value.
local set = load [[
  local wanted, value = ...
  for index = 1, math.huge do
    if assert(debug.getlocal(2, index)) == wanted then return (debug["set" .. "local"](2, index, value)) end
  end
]]

for _ = 1, 3 do
  local speed = 10
  local half = speed / 2
  set("speed", 30)
  set("half", 1)
  assert(speed + half == 31 and speed > 20 and -speed == -30 and ({ speed })[1] == 30)

  local point = { x = 1, y = 2 }
  set("point", { y = 5, x = 6 })
  point.y = point.y + 1
  assert(point.x == 6 and point.y == 6)

  local count = 1
  set("count", "many")
  assert(not pcall(function() local typed: int = count end))
end

record Unit { hp: int = 1 }
local function hurt(unit: Unit)
  local same = unit
  set("same", { other = 1, hp = "text" })
  local hp: int = same.hp
end
local ok, message = pcall(hurt, Unit {})
assert(not ok and message:find "int expected, got string", message)
