local meta = {}
function meta.__gc(object) setmetatable(object, meta); setmetatable({}, meta) end
while true do setmetatable({}, meta) end
