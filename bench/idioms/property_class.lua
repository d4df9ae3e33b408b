-- A class whose __index and __newindex functions call getters and setters.
local Body = { get = {}, set = {} }
function Body.get.speed(self) return self._speed end
function Body.set.speed(self, value) self._speed = value end
function Body:stop() self._speed = 0 end
Body.__index = function(self, key) local get = Body.get[key] if get then return get(self) end return Body[key] end
Body.__newindex = function(self, key, value) local set = Body.set[key] if set then set(self, value) else rawset(self, key, value) end end
local body = setmetatable({ _speed = 0 }, Body)
for i = 1, 1500000 do body.speed = body.speed + 1 if i % 1000 == 0 then body:stop() end end
print(body.speed)
