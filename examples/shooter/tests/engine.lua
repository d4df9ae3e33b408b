-- A game that checks the engine: its modules, its callbacks, and what it draws.
local graphics = require "core.graphics"
local Rect = require "core.rect"

local function fails(expected, action, ...)
  local succeeded, message = pcall(action, ...)
  assert(not succeeded and message:find(expected, 1, true), message)
end

local a, b = Rect.new(0, 0, 10, 20), Rect.around(vec2(10, 20), 4)
assert(type(a) == "userdata" and tostring(b) == "Rect(8, 18, 4, 4)")
assert(a.x == 0 and b.y == 18 and a.width == 10 and a.height == 20 and a.depth == nil and a[1] == nil)
assert(a == Rect.around(vec2(5, 10), 10, 20) and a ~= b and a ~= io.stdout)
assert(a + vec2(1, 2) == Rect.new(1, 2, 10, 20) and vec2(1, 2) + a - vec2(1, 2) == a)
assert(a & b == Rect.new(8, 18, 2, 2) and a | b == Rect.new(0, 0, 12, 22))
assert(a:overlaps(b) and not a:overlaps(a + vec2(10, 0)) and a & (a + vec2(10, 0)) == nil)
assert(a:contains(vec2(0, 0)) and not a:contains(vec2(10, 5)))
assert(a:centre() == vec2(5, 10) and a:clamp(vec2(-5, 99)) == vec2(0, 20))
assert(a:grow(1) == Rect.new(-1, -1, 12, 22) and a:grow(-7) == Rect.new(5, 7, 0, 6))
fails("must not be negative", Rect.new, 0, 0, -1, 1)
fails("Rect expected, got table", a.overlaps, a, {})
fails("vec2 expected, got number", function() return a + 1 end)
fails("attempt to index a Rect value", function() a.x = 1 end)

assert(graphics.size == vec2(800, 500))
fails("colour expected, got string", graphics.clear, "red")
fails("colour needs a number in 'b'", graphics.clear, {r = 1, g = 2})
fails("colour needs a number in 'a'", graphics.clear, {r = 1, g = 2, b = 3, a = "none"})
fails("vec2 expected, got vec3", graphics.circle, vec3(0), 1)
fails("needs 3 to 64 corners", graphics.polygon, {vec2(0), vec2(1)})
fails("each corner must be a vec2", graphics.polygon, {vec2(0), vec2(1), 2})
fails("invalid option 'middle'", graphics.text, "", vec2(0), nil, nil, "middle")

local game = {}
local frame, draws = 0, 0

function game.load(seed) print("load", seed) end
function game.key(...) print(frame + 1, "key", ...) end
function game.mouse(...) print(frame + 1, "mouse", ...) end
function game.quit() print("quit", frame, draws) end

function game.update(seconds)
  assert(seconds == 1 / 60)
  frame = frame + 1
end

-- check.py looks at the middle of each shape.
function game.draw()
  draws = draws + 1
  graphics.clear {r = 0, g = 0, b = 100}
  graphics.circle(vec2(0 / 0, 1e30), 1e30, {r = 0, g = 0, b = 0, a = 0})
  graphics.rectangle(Rect.around(vec2(50, 50), 20))
  graphics.rectangle(Rect.around(vec2(100, 50), 20), {r = 200, g = 0, b = 0}, {r = 0, g = 200, b = 0})
  graphics.circle(vec2(150, 50), 10, {r = 999, g = -5, b = 0})
  graphics.line(vec2(190, 50), vec2(210, 50), {r = 200, g = 0, b = 0, a = 127.5}, 8)
  graphics.polygon({vec2(20, -9), vec2(60, 0), vec2(20, 9)}, {r = 1, g = 2, b = 3}, vec2(250, 20), math.pi / 2)
  graphics.text("+", vec2(300, 15), nil, 10, "centre")
  graphics.blend "add"
  graphics.circle(vec2(350, 50), 10, {r = 10, g = 20, b = 30})
end

return game
