-- `perilune.reflect` shows a table's slots, and `table.clone` copies them.
local reflect = require "perilune.reflect"

local fails = require("support").fails
local function fields(t) return table.concat(reflect.fields(t), " ") end

record Entity { name: string, target }
record Ship : Entity { path: [vec3] }

local ship = Ship { path = { vec3(1) } }
ship.cargo = {}
ship.gone = 1
ship.gone = nil
assert(fields(ship) == "name target path cargo" and reflect.slot(ship, "gone") == 5 and reflect.name(ship, 5) == "gone")
assert(reflect.slot(ship, "name") == 1 and reflect.slot(ship, "other") == nil)
for _, slot in ipairs { 0, -1, 6, math.maxinteger, math.mininteger } do assert(reflect.name(ship, slot) == nil) end
assert(reflect.is(ship, Ship) and reflect.is(ship, Entity) and not reflect.is(Entity {}, Ship))
assert(not reflect.is(nil, Ship) and not reflect.is(Ship, Ship) and not reflect.is(setmetatable({}, Ship), Ship))
fails("bad argument #2 to 'perilune.reflect.is' (record expected, got table)", reflect.is, ship, {})
fails("table expected, got number", reflect.fields, 1)

local computed = ("KEY"):lower()
local class = { __index = error, __newindex = error }
local plain = { 1, nil, 3, b = 1, a = print }
plain[computed], plain[2.5] = true, ship
assert(fields(plain) == "b a" and fields {} == "" and reflect.slot(plain, computed) == nil)

local copy = table.clone(setmetatable(plain, class))
assert(copy ~= plain and getmetatable(copy) == class and fields(copy) == "b a" and #copy == #plain)
local copied_key, copied_value
for key, value in pairs(plain) do
  copied_key, copied_value = next(copy, copied_key)
  assert(copied_key == key and copied_value == value)
end
copy.b, copy[1], copy[computed] = 2, 2, 2
assert(plain.b == 1 and plain[1] == 1 and plain[computed] == true)

local wing = table.clone(ship)
wing.path:push(vec3(2))
assert(reflect.is(wing, Ship) and wing.cargo == ship.cargo and #wing.path == 2 and #ship.path == 1)
fails("name", function() wing.name = 1 end)
local path = table.clone(wing.path)
assert(path ~= wing.path and path:kind() == "vec3" and path[2] == vec3(2))
fails("table expected, got string", table.clone, "text")
