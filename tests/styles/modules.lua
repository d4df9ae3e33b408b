-- Nested module tables, one of them filled from a list of names, and one that inherits defaults.
local game = { config = setmetatable({ width = 40 }, { __index = { height = 30, seed = 7 } }) }
game.util, game.state = {}, { ticks = 0 }

for name, body in pairs {
  clamp = function(value, low, high) return math.max(low, math.min(high, value)) end,
  wrap = function(value, size) return value % size end,
} do
  game.util[name] = body
end

game.random = {}
function game.random.next()
  game.config.seed = (game.config.seed * 75 + 74) % 65537
  return game.config.seed
end

game.map = { cells = {} }
function game.map.key(x, y) return string.format("%d,%d", x, y) end
function game.map.visit(x, y)
  local key = game.map.key(game.util.wrap(x, game.config.width), game.util.clamp(y, 1, game.config.height))
  game.map.cells[key] = (game.map.cells[key] or 0) + 1
  return key:len()
end

local total = 0
for _ = 1, 5000 do
  game.state.ticks = game.state.ticks + 1
  total = total + game.map.visit(game.random.next(), game.random.next() % 50)
  if game.config.debug then print(total) end
end
print(total)
