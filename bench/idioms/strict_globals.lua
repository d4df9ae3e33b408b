-- Globals behind a metatable that refuses unknown names.
score, speed = 0, 2
setmetatable(_G, { __index = function(_, name) error(name) end, __newindex = function(_, name) error(name) end })
for _ = 1, 8000000 do score = score + speed end
print(score)
