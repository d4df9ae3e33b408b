-- Methods and metamethods are inherited, and self may be anything.
local fails = require("support").fails_naming

record Base { name: string, hp: int = 10, target: Base }
record Middle : Base { armour: int = 1 }
record Leaf : Middle {}
local leaf = Leaf { name = "leaf" }

function Base:hurt(n) self.hp = self.hp - n; return self.hp end
function Base:__len() return self.hp end
function Base.__eq(a, b) return a.name == b.name end
function Base:__call(n) return self.hp * n end
assert(leaf:hurt(1) == 9 and #leaf == 9 and leaf(2) == 18 and leaf == Leaf { name = "leaf" })
function Middle:hurt(n) return Base.hurt(self, n - self.armour) end
function Base:__len() return -1 end
assert(leaf:hurt(3) == 7 and Base {}:hurt(3) == 7 and #leaf == -1)

-- The same names at other slots.
record Door { locked: boolean, width: float, hinges: int, hp: float = 5 }
Door.hurt = Base.hurt
local impostor = setmetatable({ hp = 4, name = "x", target = 1 }, Base)
local log = {}
local proxy = setmetatable({}, { __index = { hp = 3 }, __newindex = log })
assert(Door {}:hurt(1) == 4.0 and impostor:hurt(1) == 3 and Base.hurt(proxy, 1) == 3 and log.hp == 2)
fails(function() local base: Base = impostor end, "Base", "table")
fails(function() Base.hurt(nil, 1) end, "attempt to index a nil value (local 'self')")

function Base:swap_with(other) self = other; return self.hp end
function Base:swap_by_reference(other) (&self)[] = other; return self.hp end
function Base:swap_inside(other) (function() self = other end)(); return self.hp end
for _, method in ipairs { "swap_with", "swap_by_reference", "swap_inside" } do
  assert(leaf[method](leaf, { hp = 77, name = "wrong" }) == 77)
end

-- Both copies of a body have their own labels, and share its inner functions.
function Base.readers(self, ...)
  local me, readers = self, {}
  for i = 1, select("#", ...) do
    if i == 2 then goto continue end
    do
      local before <close> = nil
      local bonus = self.hp * i
      readers[#readers + 1] = function() return me.hp + self.hp + bonus end
    end
    ::continue::
  end
  return table.unpack(readers)
end
for _, receiver in ipairs { Base { hp = 2 }, { hp = 2, name = "plain" } } do
  local one, three = Base.readers(receiver, "a", "b", "c")
  assert(one() == 6 and three() == 10)
end

-- A nil field falls through to the record, where it may be anything.
local typed: Leaf = leaf
fails(function() return typed.target.hp end, "attempt to index a nil value (field 'target')")
local function target_hp(base: Base) return base.target.hp end
Base.target = Middle { hp = 6 }
for _ = 1, 5 do assert(target_hp(leaf) == 6) end
local stand_in = { hp = "stand-in", name = "second" }
Base.target = stand_in
for _ = 1, 3 do
  assert(target_hp(leaf) == "stand-in" and typed.target.hp == "stand-in" and rawget(leaf, "target") == nil)
  typed.target.name = "changed"
  assert(stand_in.name == "changed" and stand_in.hp == "stand-in")
end
typed.target = Base { hp = 1 }
assert(typed.target.hp == 1)
