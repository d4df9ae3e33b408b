-- Short-lived objects that have a finalizer.
local closed = 0
local Handle = { __gc = function() closed = closed + 1 end }
for i = 1, 800000 do setmetatable({ id = i }, Handle) end
collectgarbage()
print(closed)
