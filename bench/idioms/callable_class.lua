-- A class that is called to make an instance, as in classic.lua.
local Object = {}
Object.__index = Object
function Object:extend()
  local class = {}
  for key, value in pairs(self) do if key:find "__" == 1 then class[key] = value end end
  class.__index, class.super = class, self
  return setmetatable(class, self)
end
function Object:__call(...) local object = setmetatable({}, self) object:new(...) return object end
local Point = Object:extend()
function Point:new(x, y) self.x, self.y = x, y end
local Rect = Point:extend()
function Rect:new(x, y, w) Rect.super.new(self, x, y) self.w = w end
local sum = 0
for i = 1, 600000 do sum = sum + Rect(i, 2, 3).w end
print(sum)
