record Entity { name: string, health: int = 100, pos: vec3, target: Entity }
record Ship : Entity { fuel: float, crew: [Entity] }
record Point { x: float, y: float }

function Entity:hurt(n) self.health = self.helth - n end  --! no field 'helth'; did you mean 'health'?
local function burn(ship: Ship, other: Entity, point: Point, anything)
  ship.feul = 0                                     --! no field 'feul'; did you mean 'fuel'?
  ship.target.Name = ""                             --! did you mean 'name'?
  ship:hrut(1)                                      --! no method 'hrut'; did you mean 'hurt'?
  print(ship.crew[1].tagret)                        --! did you mean 'target'?
  print(ship.shields)                               --! record 'Ship' has no field 'shields'
  print(ship.pos:lenght())                          --! did you mean 'length'?
  print(ship.pos.w)                                 --! vec3 values have no field or method 'w'
  print(ship.name:uper())                           --! did you mean 'upper'?
  ship.crew:psuh(other)                             --! did you mean 'push'?
  for _, member in ipairs(ship.crew) do
    print(member.healt)                             --! did you mean 'health'?
  end

  ship.cargo, point.z, anything.post = {}, 0, 1
  print(ship.cargo, point.z, ship.post, other.fuel, anything.hlth, ship.pos:flat(), ship:dock())
  ship.names = {} -- check: ignore
end
function vec3.flat(v) return v:with_y(0) end
function Ship:dock() end

local scout = Ship { naem = "scout", colour = "red" }  --! did you mean 'name'?
print(scout.colour, scout.fule)                     --! did you mean 'fuel'?
print(math.flor(1.5), math.mod, table.getn)         --! did you mean 'floor'?
