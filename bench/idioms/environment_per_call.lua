-- A rule that runs in a fresh environment each time.
local rule = load "local _ENV = ... damage = math.max(attack - defence, 1) return damage"
local inherit, sum = { __index = _G }, 0
for i = 1, 1000000 do sum = sum + rule(setmetatable({ attack = i % 9, defence = 3 }, inherit)) end
print(sum)
