-- Deep inheritance: a widget tree on a class library, with super calls and callable classes.
local function class(parent)
  local self = { super = parent }
  self.__index = self
  return setmetatable(self, {
    __index = parent,
    __call = function(cls, ...)
      local object = setmetatable({}, cls)
      object:init(...)
      return object
    end,
  })
end

local Object = class()
function Object:init() end
function Object:is(cls)
  local own = getmetatable(self)
  while own and own ~= cls do own = rawget(own, "super") end
  return own ~= nil
end

local Node = class(Object)
function Node:init() Object.init(self) self.children = {} end
function Node:add(child) table.insert(self.children, child) child.parent = self return child end
function Node:update(dt) for _, child in ipairs(self.children) do child:update(dt) end end

local Widget = class(Node)
Widget.padding, Widget.visible = 2, true
function Widget:init(width) Node.init(self) self.width, self.age = width, 0 end
function Widget:measure() return self.width + 2 * self.padding end
function Widget:update(dt) self.age = self.age + dt Node.update(self, dt) end

local Label = class(Widget)
function Label:init(text) Widget.init(self, #text * 6) self.text = text end

local Button = class(Label)
Button.padding = 5
function Button:init(text) Label.init(self, text) self.heat = 1 end
function Button:update(dt) self.heat = self.heat * 0.5 Button.super.update(self, dt) end

local Toggle = class(Button)
function Toggle:measure() return Toggle.super.measure(self) + (self.on and 12 or 8) end
function Toggle:update(dt) self.on = not self.on Button.update(self, dt) end

local Row = class(Widget)
function Row:measure()
  local total = self.padding
  for _, child in ipairs(self.children) do
    if child.visible then total = total + child:measure() + (child:is(Button) and 1 or 0) end
  end
  return total
end

local KINDS = { Label, Button, Toggle }
local function build(depth)
  local row = Row(0)
  for i = 1, 4 do row:add(depth > 0 and build(depth - 1) or KINDS[i % 3 + 1](("x"):rep(i))) end
  return row
end

local sum = 0
for _ = 1, 220 do
  local root = build(3)
  for _ = 1, 20 do
    root:update(1 / 64)
    sum = sum + root:measure()
  end
end
print(string.format("%d", sum))
