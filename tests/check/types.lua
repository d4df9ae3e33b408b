record Entity { name: string, hp: int = "full", pos: vec3, bytes: [u8], owner: Entity }  --! 'Entity.hp' (int expected, got string)
record Ship : Entity { note: string? }
record Door {}

local function burn(ship: Ship, dt: float, label: string?) end
function Entity:hurt(amount: int) self.name = amount end  --! (string expected, got number)
local count: int = 2.5                              --! 'count' (int expected, got number 2.5)
local unset: float                                  --! (float expected, got nil)
local ship = Ship { name = 7 }                      --! 'Ship.name' (string expected, got number)
local entity: Entity = Door {}                      --! (Entity expected, got Door)
count = "a" .. count                                --! (int expected, got string)
ship.pos = vec2(1, 2) * 3                           --! (vec3 expected, got vec2)
ship.owner = {}                                     --! (Entity expected, got table)
ship.hp = nil                                       --! (int expected, got nil)
ship.bytes[1] = 256                                 --! (u8 expected, got number 256)
ship.bytes:push("x")                                --! (u8 expected, got string)
ship.pos.x = 1                                      --! 'with_x' makes a new one
burn(Ship, 1)                                       --! got the record Ship itself
burn(ship)                                          --! parameter 'dt' of 'burn' (float expected, got nil)
ship:hurt(true)                                     --! parameter 'amount' of 'hurt'
print(ship.pos + vec2(1))                           --! arithmetic on vec3 and vec2
print(ship.hp < "10")                               --! compare number and string
print("hp: " .. (ship.hp > 0))                      --! concatenate string and boolean
print(ship.hp.max)                                  --! index a number value
print(ship.name())                                  --! call 'name', a string value
ship.bAlive = "yes"                                 --! flag 'bAlive'

count, ship.hp, ship.note, ship.owner, ship.bAlive = 2.0, unset, nil, ship, 1
burn(entity, count)
burn(...)
burn(Ship { bytes = { 1, 2 }, hp = nil }, 1, nil)
local hook, changes = nil, "text"
if hook then hook() end
changes = 1
count = changes
print("10" + count, #ship.name, -ship.pos, 2 * ship.pos)
