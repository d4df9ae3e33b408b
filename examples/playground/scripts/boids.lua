-- A flock follows the pointer, and flees while it is pressed.

record Boid { at: vec2, velocity: vec2, colour: string }

local flock = {}
for index = 1, 250 do
  flock[index] = Boid {
    at = screen.size * vec2(math.random(), math.random()),
    colour = ("hsl(%d 80%% 70%%)"):format(math.random(160, 260)),
  }
end

function Boid:steering(goal: vec2, pull: float)
  local push, drift, neighbours = vec2(0), vec2(0), 0
  for _, other: Boid in ipairs(flock) do
    local apart = self.at - other.at
    local squared = apart:length_squared()
    if squared > 0 and squared < 900 then
      push = push + apart / squared
      drift, neighbours = drift + other.velocity, neighbours + 1
    end
  end
  local force = (goal - self.at):normalize() * pull + push * 500
  if neighbours == 0 then return force end
  return force + (drift / neighbours - self.velocity) * 2
end

function frame(seconds)
  local goal, pull = input.pointer(), input.down "pointer" and -400 or 120
  screen.clear "#0b1020"
  for _, boid: Boid in ipairs(flock) do
    local velocity = boid.velocity + boid:steering(goal, pull) * seconds
    boid.velocity = velocity:clamp_length(60, 140)
    boid.at = (boid.at + boid.velocity * seconds):clamp(0, screen.size)
    screen.line(boid.at, boid.at - boid.velocity * 0.06, boid.colour)
  end
end
