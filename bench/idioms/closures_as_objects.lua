-- Objects that are tables of closures.
local function counter()
  local count = 0
  return { add = function(n) count = count + n end, get = function() return count end }
end
local sum = 0
for i = 1, 600000 do local it = counter() it.add(i) sum = sum + it.get() end
print(sum)
