-- With its modules, has every instruction, kind of type and form of declaration that format 2 adds.
record World from "world"
record Creep, Boss from "creep"

local world = World { tiles = { { 1, 2 }, { 3 } }, heights = { -3, 4 }, any_array = array.new("u8", 2) }
world.creeps:push(Creep { home = world }, Boss { home = world })
print("cycle", world.creeps[1].bounty, world.creeps[2].bounty, world.creeps[2].home == world)
print("arrays", world.tiles[2][1], world.heights[1], #world.any_array)
for _, name in ipairs { "heights", "depths", "colours", "seeds" } do
  print(name, array.kind(world[name]))
end
print("sealed", (pcall(rawset, world, "gold", 1)))

local data, sum = require "data", 0
for _, row in ipairs(data) do
  sum = sum + row.id + row[1] + row[true] + #row.name
end
print("data", #data, sum, data[7].name, data[7].inner[1], data[7].inner[2], data[7].inner[3])
