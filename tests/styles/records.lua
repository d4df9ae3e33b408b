-- Fully annotated: every named field is a record's, a lane of a vector or a method.
record Body { pos: vec3, speed: number = 1, hits: int, name: string, target: Body }
record Ship : Body { fuel: float = 100, docked: boolean, escort: Body, note: string? }

function Body:step(dt: number)
  self.pos = self.pos + self.pos * self.speed * dt
  if self.target then self.hits = self.hits + self.target.hits % 3 + 1 end
  return self.pos.x
end

local function refit(ship: Ship, other: Body, frame: int)
  ship.fuel = frame
  ship.docked = not ship.docked
  ship.name = "ship " .. frame
  ship.escort = other
  ship.note = not ship.note and "refitted" or nil
  if frame % 2 == 0 then ship.target = ship.escort else ship.target = nil end
end

local ship: Ship, moon: Body = Ship { pos = vec3(1, 0, 0) }, Body {}
local total = 0
for frame = 1, 20000 do
  refit(ship, moon, frame)
  total = total + ship:step(0) + moon:step(0) + ship.hits
end
return total
