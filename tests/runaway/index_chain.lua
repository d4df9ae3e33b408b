local object = {}
for _ = 1, 2000 do object = setmetatable({}, { __index = object }) end
while true do local _ = object.missing end
