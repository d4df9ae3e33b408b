-- A state machine that changes state by changing its metatable.
local Idle, Walk = {}, {}
Idle.__index, Walk.__index = Idle, Walk
function Idle:update() setmetatable(self, Walk) end
function Walk:update() self.x = self.x + 1 setmetatable(self, Idle) end
local unit = setmetatable({ x = 0 }, Idle)
for _ = 1, 4000000 do unit:update() end
print(unit.x)
