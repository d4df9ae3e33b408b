-- A swarm whose members avoid crowds. It is slow on purpose: spec/profiling.md finds out why.

local SIZE, CELL = 400, 20
local DEFAULTS = { speed = 30, shyness = 0.02 }

local Bee = {}
local Instance = { __index = function(_, key) return Bee[key] or DEFAULTS[key] end }

function Bee.new(id)
  local x, y = id * 37 % SIZE + 0.5, id * 91 % (SIZE - 3) + 0.5
  return setmetatable({ x = x, y = y, heading = id + 0.0 }, Instance)
end

local function cell_of(x, y)
  return string.format("%d:%d", x // CELL, y // CELL)
end

function Bee:crowd(grid)
  local crowd = 0
  for dx = -CELL, CELL, CELL do
    for dy = -CELL, CELL, CELL do
      crowd = crowd + (grid[cell_of(self.x + dx, self.y + dy)] or 0) * self.shyness
    end
  end
  return crowd
end

function Bee:fly(grid, dt)
  self.heading = self.heading + self:crowd(grid) * dt
  self.x = (self.x + math.cos(self.heading) * self.speed * dt) % SIZE
  self.y = (self.y + math.sin(self.heading) * self.speed * dt) % SIZE
end

local function count_cells(bees)
  local grid = {}
  for _, bee in ipairs(bees) do
    local cell = cell_of(bee.x, bee.y)
    grid[cell] = (grid[cell] or 0) + 1
  end
  return grid
end

local function update(bees, dt)
  local grid = count_cells(bees)
  for _, bee in ipairs(bees) do bee:fly(grid, dt) end
end

local bees = {}
for id = 1, 500 do bees[id] = Bee.new(id) end
for _ = 1, tonumber(arg[1]) or 300 do update(bees, 1 / 60) end
print(string.format("the first bee is at %.2f, %.2f", bees[1].x, bees[1].y))
