-- `write FILE` saves values of every kind, and `read FILE` checks a save that any platform has made so.
local serial = require "perilune.serial"

record Unit { name: string, hp: int = 10, at: vec3, friend: Unit, path: [vec2] }

local plain = { math.mininteger, math.maxinteger, 1 << 32, -0.0, 2^-1074, 1 / 0, "\r\n\26\0\255", ("x"):rep(70000),
  true, vec2(1, 2), vec4(1, 2, 3, 0.1), quat.identity(), mat4.from_translation(vec3(1, 2, 3)) }

local action, path = ...
if action == "write" then
  local unit = Unit { name = "ann", at = vec3(1, 2, 3), path = { vec2(4, 5) } }
  unit.friend = unit
  local world = { plain = plain, unit = unit, [1 << 40] = array.from("int", { 1 << 50 }) }
  assert(io.open(path, "wb")):write(serial.encode(world)):close()
else
  local world = serial.decode(assert(io.open(path, "rb")):read "a", { Unit })
  for index, value in ipairs(plain) do
    assert(world.plain[index] == value and tostring(world.plain[index]) == tostring(value), index)
  end
  local unit: Unit = world.unit
  assert(unit.friend == unit and unit.hp == 10 and unit.at == vec3(1, 2, 3) and unit.path[1] == vec2(4, 5))
  assert(world[1 << 40][1] == 1 << 50)
end
