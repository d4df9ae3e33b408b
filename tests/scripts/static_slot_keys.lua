-- A string key on a typed array reaches the library's table, so what it gives is no proved element.
record Unit { name: string, hp: int }
record Ship { crew: [Unit] }
array.defaults = { a = "A", b = "B", hp = "right" }
local ship: Ship = Ship { crew = { Unit {} } }
local function read(key) local unit = ship.crew[key] return ship.crew[key].hp, unit.hp end
local function write(key) ship.crew[key].hp = 5 end
for _ = 1, 3 do read(1) write(1) end
local direct, through_local = read "defaults"
assert(direct == "right" and through_local == "right")
write "defaults"
assert(array.defaults.hp == 5 and array.defaults.b == "B")
