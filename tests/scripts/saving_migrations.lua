-- Saves that outlive their records.
local serial, reflect, support = require "perilune.serial", require "perilune.reflect", require "support"
local fails, same = support.fails, support.same

local old
do
  record Entity { hp: int, tag: string }
  record Mortar : Entity { gold: int, pos: vec2, walls: [u8], stock: table }
  record Ghost : Entity { prey: Entity }
  record World { guns: [Mortar], all: [Entity], boss: Entity }
  local mortar = Mortar { hp = 7, tag = "m", gold = 4, pos = vec2(1, 2), walls = { 9 }, stock = { { 2 }, { 3 } } }
  local ghost = Ghost { hp = 1, prey = mortar }
  old = serial.encode({
    tween = &mortar.walls[1], purse = &mortar.gold, walls = mortar.walls, list = { ghost, mortar }, kind = Ghost,
    scores = { [mortar] = 1, [ghost] = 2, [true] = 3 },
    world = World { guns = { mortar }, all = { ghost, mortar }, boss = ghost },
  }, nil, { version = 3 })
end
same("3 nil 0.5", serial.version(old), serial.version(serial.encode(1)), serial.version(serial.encode(1, nil, { version = 0.5 })))

record Thing { health: float, tag: string = "new" }
record Cannon : Thing { coins: int, pos: vec3, walls: [i32], stock: [int] }
record World { guns: [Thing], all: [Thing], boss: Thing }
local seen = {}
local options = {
  rename = { Entity = "Thing", Mortar = Cannon, ["Mortar.gold"] = "coins", ["Entity.hp"] = "health" },
  convert = {
    ["Mortar.pos"] = function(pos) return pos:extend(0) end,
    ["Mortar.stock"] = function(stock) return { stock[1][1], stock[2][1] } end,
  },
  unknown = function(name, fields)
    seen[#seen + 1] = name .. fields.hp .. fields.prey.pos.z
    return Thing { tag = name }
  end,
}
local records = { Thing, Cannon, World }
local game = serial.decode(old, records, nil, options)
local cannon, ghost = game.list[2], game.list[1]
same("Ghost10.0 Ghost Ghost", table.concat(seen), ghost.tag, game.kind)
same("health tag coins pos walls stock", table.unpack(reflect.fields(cannon)))
same("7.0 m 4 vec3(1, 2, 0) i32 3", cannon.health, cannon.tag, cannon.coins, cannon.pos, cannon.walls:kind(), cannon.stock[2])
assert(game.world.guns:kind() == Thing and game.world.guns[1] == cannon and game.world.all[1] == ghost and game.world.boss == ghost)
game.tween[], game.purse[] = 300, 5
assert(cannon.walls[1] == 300 and game.walls == cannon.walls and cannon.coins == 5 and cannon.gold == nil)
assert(next(game.scores) == cannon and next(game.scores, cannon) == ghost and game.scores[ghost] == 2)

options.unknown = function() end
game = serial.decode(old, records, nil, options)
assert(game.list[1] == nil and game.world.boss == nil and #game.world.all == 2 and next(game.scores, game.list[2]) == true)
options.unknown = function() return 1 end
fails("cannot load world.", serial.decode, old, records, nil, options)
options.convert["Mortar.pos"] = function() error("no pos", 0) end
fails(".pos: no pos", serial.decode, old, records, nil, options)
options.rename.Entity = "Thign"
fails("'Thign' is not in 'records'", serial.decode, old, records, nil, options)

local raw = serial.decode(old, nil, nil, { raw = true, rename = { ["Mortar.hp"] = "life" } })
local mortar = raw.world.guns[1]
assert(getmetatable(mortar) == nil and mortar.gold == 4 and mortar.life == 7 and raw.list[1].prey == mortar and raw.purse[] == 4)

for message, wrong in pairs {
  ["unknown option 'renames'"] = { renames = {} }, ["'rename' must be a table"] = { rename = 1 },
  ["rename['A.b'] must be a name"] = { rename = { ["A.b"] = 1 } }, ["convert['A'] must have a key like"] = { convert = { A = print } },
  ["'unknown' must be a function"] = { unknown = {} },
} do fails(message, serial.decode, old, records, nil, wrong) end
fails("'version' must be a number", serial.encode, 1, nil, { version = "3" })

-- Fields may swap names, but not merge.
record Pair { a: int, b: int }
local pair = serial.encode(Pair { a = 1, b = 2 })
assert(serial.decode(pair, { Pair }, nil, { rename = { ["Pair.a"] = "b", ["Pair.b"] = "a" } }).a == 2)
fails("two keys have become the same", serial.decode, pair, { Pair }, nil, { rename = { ["Pair.a"] = "b" } })

-- An array changes its kind only if that loses nothing.
local function reloaded(from, to, item)
  local function declared(kind) return load("record Box { items: [" .. kind .. "] } return Box")() end
  local ok, box = pcall(serial.decode, serial.encode(declared(from) { items = { item } }), { declared(to) })
  assert(not ok or box.items[1] == item and box.items:kind() == to)
  return ok
end
assert(reloaded("i8", "i16", -1) and reloaded("u16", "int", 9) and reloaded("f32", "float", 0.5) and reloaded("i32", "f32", 1 << 24))
assert(reloaded("string", "any", "s") and reloaded("int", "number", 1) and reloaded("mat3", "any", mat3.IDENTITY))
assert(not (reloaded("i32", "u8", 1) or reloaded("i8", "u32", 1) or reloaded("float", "int", 1) or reloaded("i32", "f32", (1 << 24) + 1)))
do
  record Two { a: [u8], b: [u8] }
  local two = Two { a = { 1 } }
  two.b = two.a
  two = serial.encode(two)
  record Two { a: [i32], b: [u8] }
  fails("cannot load a: ", serial.decode, two, { Two })
end

-- Records of one name are told apart by their files, and then by their order.
local function declare(file) return load("record Item { n: int } local First = Item record Item {} return First, Item", "@" .. file)() end
local swords, potions = { declare "/old/swords/items.lua" }, { declare "/old/potions/items.lua" }
local items = serial.encode { potions[2] {}, swords[1] {}, potions[1] {} }
swords, potions = { declare "C:\\new\\swords\\items.lua" }, { declare "C:\\new\\potions\\items.lua" }
local loaded = serial.decode(items, { swords[1], potions[2], potions[1] })
assert(getmetatable(loaded[1]) == potions[2] and getmetatable(loaded[2]) == swords[1] and getmetatable(loaded[3]) == potions[1])
fails("'Item' of potions/items.lua#2/2 is not in 'records'", serial.decode, items, { swords[1], potions[1] })

-- References, also in cycles and as keys.
local list = { 1, 2 }
list.first, list.own, list[&list[2]] = &list[1], &list.own, "key"
list = serial.decode(serial.encode(list))
assert(list.first == &list[1] and list.own[] == list.own and list[&list[2]] == "key")
local holder = { n = 5 }
holder.back = &holder.n
local reference = serial.decode(serial.encode(holder.back))
assert(reference[] == 5)

local described = reflect.describe(Cannon)
same("Cannon 6 health float [i32] nil", described.name, #described.fields, described.fields[1].name, described.fields[1].type,
  described.fields[5].type, reflect.describe(Thing).parent)
assert(described.parent == Thing)
fails("record expected", reflect.describe, {})
