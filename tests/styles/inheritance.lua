-- Eight levels of classes, with defaults in the classes and calls to the parent's methods.
local function class(parent)
  local new = setmetatable({ super = parent }, parent)
  new.__index = new
  return new
end

local Object = class()
Object.visible, Object.speed, Object.armour = true, 1, 0
function Object:new(...)
  local object = setmetatable({}, self)
  object:init(...)
  return object
end
function Object:init(id) self.id, self.x, self.age = id, 0, 0 end
function Object:update(dt) self.age = self.age + dt end
function Object:weight() return self.visible and self.armour + 1 or 0 end

local classes = { Object }
for level = 2, 8 do
  local Class = class(classes[level - 1])
  classes[level] = Class
  if level % 2 == 0 then
    function Class:update(dt)
      Class.super.update(self, dt)
      self.x = self.x + self.speed * dt
    end
  else
    Class.armour = level
    function Class:init(id)
      Class.super.init(self, id)
      if level == 5 then self.speed = 3 end
      if level == 7 then self.target = false end
    end
  end
end

local objects, total = {}, 0
for id = 1, 80 do objects[id] = classes[id % 8 + 1]:new(id) end
for frame = 1, 200 do
  for _, object in ipairs(objects) do
    object:update(1)
    if not object.stunned then total = total + object:weight() + object.x end
  end
  objects[frame % 80 + 1] = classes[frame % 8 + 1]:new(frame)
end
print(total)
