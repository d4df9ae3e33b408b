-- Records and their fields match by name, so a save outlives changes to the declarations.
local serial, reflect = require "perilune.serial", require "perilune.reflect"

local fails = require("support").fails

local saved, OldShip
do
  record Entity { name: string, hp: int = 100, shield: int? = 5, cache: table <transient>, score: int }
  record Ship : Entity { fuel: int = 3, path: [vec3], crew: [Entity], legacy: string }
  local ship = Ship { name = "scout", path = { vec3(1, 2, 3) }, crew = { Entity { name = "ann" } }, legacy = "old", score = 9 }
  ship.shield, ship.cache, ship.cargo, ship[1] = nil, { print }, "ore", "item"
  ship[("RANK"):lower()] = 4
  saved, OldShip = serial.encode { ship = ship, kind = Ship, fake = setmetatable({}, Entity) }, Ship

  local copy = serial.decode(saved, { Entity, Ship }).ship
  assert(getmetatable(copy) == Ship and copy.shield == nil and copy.cache == nil and copy.score == 9)
  assert(table.concat(reflect.fields(copy), " ") == table.concat(reflect.fields(ship), " "))
  fails("hp", function() copy.hp = "many" end)
end

record Entity { score: int <transient> = 1, shield: int? = 5, hp: int, name: string, cache: table <transient> = {} }
record Ship : Entity { rank: int = 1, crew: [Entity], path: [vec3], fuel: float, log: table = {} }
local world = serial.decode(saved, { Ship, Entity })
local ship = world.ship
assert(reflect.is(ship, Ship) and world.kind == Ship and ship.name == "scout" and ship.hp == 100 and ship.shield == nil)
assert(math.type(ship.fuel) == "float" and ship.fuel == 3 and ship.path[1] == vec3(1, 2, 3))
assert(ship.score == 1 and next(ship.cache) == nil and ship.cache ~= ship.crew[1].cache and next(ship.log) == nil)
assert(ship.legacy == "old" and ship.cargo == "ore" and ship[1] == "item" and ship.rank == 4)
assert(reflect.is(ship.crew[1], Entity) and not reflect.is(ship.crew[1], Ship) and ship.crew[1].shield == 5)
assert(getmetatable(world.fake) == Entity and not reflect.is(world.fake, Entity))

fails("cannot load ship: 'Ship' is not in 'records'", serial.decode, saved, { Entity })
fails("two records are called 'Ship'", serial.decode, saved, { Ship, OldShip })
fails("list of records expected, but it holds a table", serial.decode, saved, { {} })
fails("list of records expected, got a record", serial.decode, saved, Ship)
do
  record Ship { name: int }
  fails("cannot load ship.name: ", serial.decode, saved, { Entity, Ship })
end
do
  record Ship { broken: table = error("no default") }
  fails("no default", serial.decode, saved, { Entity, Ship })
end

-- `named` tells apart records of one name, and carries an instance across a renaming.
record Before { x: int }
record After { x: int }
do
  local First = Before
  record Before { y: int }
  local both, named = { Before {}, First {} }, { first = First }
  local loaded = serial.decode(serial.encode(both, named), { Before }, named)
  assert(reflect.is(loaded[1], Before) and reflect.is(loaded[2], First))
end
do
  local function instance() record Made {} return Made {} end
  fails("cannot save [2]: one declaration made two records called 'Made'", serial.encode, { instance(), instance() })
end
saved = serial.encode(Before { x = 2 }, { point = Before })
assert(reflect.is(serial.decode(saved, {}, { point = After }), After))
fails("cannot load the value: record expected, got table", serial.decode, saved, {}, { point = {} })
