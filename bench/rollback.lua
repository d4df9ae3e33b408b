-- A game's state of any size, and the copy that a game on Lua 5.4 would make of it.
-- `lua5.4 rollback.lua COUNT` prints the seconds that one takes.

function populate(count)
  world = { units = {}, by_name = {} }
  for i = 1, count do
    local unit = { name = "unit" .. i, hp = 100, x = i * 0.5, y = -i * 0.25, alive = true, items = { i, i + 1, i + 2 } }
    unit.target = world.units[i // 2]
    world.units[i], world.by_name[unit.name] = unit, unit
  end
end

local function copy(value, seen)
  local new = {}
  seen[value] = new
  for key, part in next, value do
    if type(part) == "table" then part = seen[part] or copy(part, seen) end
    new[key] = part
  end
  return setmetatable(new, getmetatable(value))
end

if ... then
  populate(tonumber((...)))
  local best = math.huge
  for _ = 1, 15 do
    local start = os.clock()
    copy(world, {})
    best = math.min(best, os.clock() - start)
  end
  print(best)
end
