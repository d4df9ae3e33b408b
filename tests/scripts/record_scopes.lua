-- A record is a constant local, made each time that its declaration runs.
local fails = require("support").fails_naming

record Room { doors: [Door], first: Door, owner: Person }
local early = Room {}
record Door { leads_to: Room, key: Person }
record Person { home: Room, make = function() return Person {} end }
local room: Room = Room { doors = { Door { leads_to = early } }, owner = Person { home = early } }
early.first = room.doors[1]
assert(room.doors[1].leads_to.first.leads_to == early and room.owner.home == early)
assert(getmetatable(room.owner.make()) == Person)
fails(function() early.first = room end, "first", "Door", "Room")
fails(function() return room.doors[2].key end, "attempt to index a nil value")

local function family(bonus)
  record Pet { age: int = bonus }
  return Pet, function(pet: Pet) return pet.age end
end
local Cat, age_of_cat = family(1)
local Dog = family(2)
assert(Cat ~= Dog and age_of_cat(Cat {}) == 1 and Dog {}.age == 2)
fails(function() age_of_cat(Dog {}) end, "Pet")

do
  local outer = Room
  record Room : Room { size: int = 3 }
  local Room = Room -- An ordinary local does not hide a type.
  local inner: Room = Room {}
  assert(inner.size == 3 and #inner.doors == 0)
  fails(function() inner = outer {} end, "inner")
end

record vec3 { x: int }
local own: vec3 = vec3 { x = 1 }
assert(type(own) == "table")

-- No word is reserved.
record record { from: int = 1, record: int = 2, int: int = 3, transient = 4 }
assert(record {}.from + record {}.record + record {}.int + record {}.transient == 10)
local plain = [[
  local calls = 0
  local function count() calls = calls + 1; return count end
  local record, from, int = count, 1, { float = count }
  record "text" record { 1 } record(from)
  local alias = record
  int:float()
  local record Foo = 5
  return calls, record, Foo
]]
local calls, shadowed, global = load(plain, "=plain", "t", {})()
assert(calls == 4 and shadowed == nil and global == 5)

-- A declaration that a goto skips or repeats harms nothing.
local skipped
do
  record Holder { part: Part, parts: [Part] }
  skipped = Holder {}
  goto done
  record Part { size: int }
  ::done::
end
fails(function() skipped.part = { size = 1 } end, "part")
fails(function() skipped.parts:push(skipped) end)
fails(function()
  record Holder { part: Part }
  ::again::
  record Part {}
  goto again
end, "Part")
