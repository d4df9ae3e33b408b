-- Closures as objects: tweens, timers and signals that keep their state in upvalues.
local function Signal()
  local self, listeners = {}, {}
  function self.connect(listener) listeners[#listeners + 1] = listener end
  function self.emit(...)
    for i = 1, #listeners do listeners[i](...) end
  end
  return self
end

local function Tween(from, to, length, ease)
  local self, elapsed = { finished = Signal() }, 0
  function self.value() return from + (to - from) * ease(math.min(elapsed / length, 1)) end
  function self.done() return elapsed >= length end
  function self.update(dt)
    elapsed = elapsed + dt
    if self.done() then self.finished.emit(to, elapsed) end
  end
  return self
end

local function compose(f, g) return function(t) return f(g(t)) end end
local function smooth(t) return t * t * (3 - 2 * t) end
local function square(t) return t * t end
local EASINGS = { smooth, square, compose(smooth, square), function(t) return t end }

local function Sprite(id)
  local self, position, trips, tween = {}, 0, 0, nil
  local function travel()
    trips = trips + 1
    tween = Tween(position, (id * 7 + trips * 13) % 100, 0.25 + trips % 4 / 8, EASINGS[(id + trips) % 4 + 1])
    tween.finished.connect(function(target) position = target travel() end)
  end
  function self.update(dt)
    position = tween.value()
    tween.update(dt)
  end
  function self.position() return position end
  travel()
  return self
end

local sprites, sum = {}, 0
for id = 1, 500 do sprites[id] = Sprite(id) end
for _ = 1, 2400 do
  for _, sprite in ipairs(sprites) do
    sprite.update(1 / 32)
    sum = sum + sprite.position()
  end
end
print(string.format("%.3f", sum))
