record Unit { hp: int, target: Unit, foe: Unit? }
record Point <sealed> { x: int }
record Money { cents: int }
function Money.__add(a, b) return a end

local function nearest(): Unit?, int return nil, 0 end
local function hurt(unit: Unit) end

local function untested(maybe: Unit?, unit: Unit, other: Unit?)
  print(maybe.hp, maybe.hp)                         --! the optional Unit of 'maybe' is used without a test
  print(nearest().hp)                               --! 'nearest'
  local found = nearest()
  if unit.hp > 0 then print(found and found.hp) end
  found.hp = 1                                      --! 'found'
  print(unit.target.hp, unit.foe.hp)                --! 'foe'
  if not other then print "none" end
  hurt(other)                                       --! 'other'
end

local function tested(a: Unit?, b: Unit?, c: Unit?, d: Unit?, e: Unit?, f: Unit?, g: Unit?, unit: Unit)
  if a and a.foe and a.foe.hp > 0 then a.foe.hp = a.hp end
  if b == nil or b.hp == 0 then return end
  assert(c, "needed")
  if not d then d = Unit {} end
  e = e or unit
  while not f do f = nearest() end
  for _ = 1, 2 do
    if g ~= nil then hurt(g) else continue end
    g.hp = 1
  end
  if not a then error "none" end
  return a.hp, b.hp, c.hp, d.hp, e.hp, f.hp
end

local function arithmetic(unit: Unit, money: Money, dt)
  local total
  local list = {}
  print(total + 1)                                  --! arithmetic on a nil value
  print(list * 2)                                   --! arithmetic on a table value
  print(unit.target - dt)                           --! arithmetic on a Unit value
  unit.hp += "a" .. unit                            --! concatenate a Unit value
  unit.hp ..= "!"                                   --! 'Unit.hp' (int expected, got string)
  local later, classy = nil, setmetatable({}, dt)
  later = 1
  return money + money, later + 1, classy + 1, vec3(1).xz + vec2(1)
end

local function results(): int, Unit
  if results then return "one", Unit {} end         --! result #1 (int expected, got string)
  return 1                                          --! result #2 (Unit expected, got nil)
end

local function forgetful(list)
  for _, item in ipairs(list) do best = item end    --! global 'best' is used only inside this function
  score, calls = 0, (calls or 0) + 1
  return best, score
end
function draw() return score end

local point = Point { x = 1, colour = 2 }           --! 'Point' is sealed, and has no field 'colour'
point.size = 3                                      --! sealed
print(Unit { health = 1, note = "" }.note)          --! record 'Unit' has no field 'health'
print(vec2(1).xz)                                   --! vec2 values have no field or method 'xz'
