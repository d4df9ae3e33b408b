local meta = {}
function meta.__gc() setmetatable({}, meta) setmetatable({}, meta) end
while true do setmetatable({}, meta) end
