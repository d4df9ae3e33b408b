-- Metamethods: a rope on a vector class with operators, read through a proxy with properties.
local Vector = {}
Vector.__index = Vector
local function vector(x, y) return setmetatable({ x = x, y = y }, Vector) end
function Vector.__add(a, b) return vector(a.x + b.x, a.y + b.y) end
function Vector.__sub(a, b) return vector(a.x - b.x, a.y - b.y) end
function Vector.__mul(a, b)
  if type(a) == "number" then a, b = b, a end
  return vector(a.x * b, a.y * b)
end
function Vector.__unm(a) return vector(-a.x, -a.y) end
function Vector.__eq(a, b) return a.x == b.x and a.y == b.y end
function Vector.__lt(a, b) return a.y < b.y end
function Vector:length() return math.sqrt(self.x * self.x + self.y * self.y) end

local getters = { speed = function(data) return (data.position - data.previous):length() end }
local function Knot(position)
  local data = { position = position, previous = position }
  return setmetatable({}, {
    __index = function(_, key)
      local getter = getters[key]
      if getter then return getter(data) end
      return data[key]
    end,
    __newindex = function(_, key, value) data[key] = value end,
  })
end

local GRAVITY, FLOOR = vector(0, -0.002), vector(0, -12)
local knots, sum = {}, 0
for i = 1, 40 do knots[i] = Knot(vector(i * 0.5, 0)) end
for _ = 1, 4000 do
  for i = 2, #knots do
    local knot = knots[i]
    local position = knot.position
    local moved = position + 0.9 * (position - knot.previous) + GRAVITY
    local span = moved - knots[i - 1].position
    moved = moved + -span * (1 - 0.5 / span:length())
    if moved < FLOOR then moved = vector(moved.x, FLOOR.y) end
    if moved ~= position then knot.previous, knot.position = position, moved end
  end
  sum = sum + knots[#knots].speed
end
print(string.format("%.4f", sum))
