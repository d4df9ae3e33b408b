-- Records fix the first slots of a table and stay tables.
local reflect = require "perilune.reflect"
local fails = require("support").fails_naming

record Entity { name: string, pos: vec3, hp: int = 100, target }
record Ship : Entity { fuel: float = 1.0, path: [vec3] }

function Entity:hurt(n) self.hp = self.hp - n end
function Entity:__tostring() return "<" .. self.name .. ">" end
local function burn(s: Ship, dt: float) s.fuel = s.fuel - dt end

local scout: Ship = Ship { name = "scout" }
assert(type(scout) == "table" and scout.hp == 100 and scout.pos == vec3(0) and scout.target == nil)
scout:hurt(30)
burn(scout, 0.25)
assert(scout.hp == 70 and scout["h" .. "p"] == 70 and scout.fuel == 0.75 and tostring(scout) == "<scout>")
assert(reflect.is(scout, Entity) and not reflect.is(Entity {}, Ship) and getmetatable(scout) == Ship)

scout.cargo = "ore"
assert(table.concat(reflect.fields(scout), " ") == "name pos hp target fuel path cargo")
assert(reflect.name(scout, reflect.slot(scout, "fuel")) == "fuel")
local seen = {}
for key in pairs(scout) do seen[#seen + 1] = key end
assert(table.concat(seen, " ") == "name pos hp fuel path cargo")

scout.fuel, scout.hp = 2, 3.0
assert(math.type(scout.fuel) == "float" and math.type(scout.hp) == "integer")
fails(function() scout.hp = "full" end, "hp", "int", "string")
fails(function() rawset(scout, "hp", 2.5) end, "hp")
fails(function() burn(Entity {}, 1) end, "Ship")
fails(function() burn({ fuel = 1.0 }, 1) end, "Ship")
assert(scout.hp == 3)

scout.path:push(vec3(1, 2, 3))
local wing = table.clone(scout)
wing.path:push(vec3(4))
wing:hurt(1)
assert(#scout.path == 1 and #wing.path == 2 and #Ship {}.path == 0 and wing.hp == 2 and scout.hp == 3 and wing.cargo == "ore")

local door = { hp = 5, hurt = Entity.hurt }
door:hurt(2)
assert(door.hp == 3)

record Fleet { ships: [Ship], notes: table = {} }
local home, away = Fleet { ships = { scout, wing } }, Fleet {}
assert(home.ships[2] == wing and #away.ships == 0 and home.notes ~= away.notes)
fails(function() home.ships:push(Entity {}) end, "Ship")

assert(not load "local function f(x: Nowhere) end")
assert(load "local record = {}; record.x = 1; record = function() return 5 end; return record {}"() == 5)
