local all = {}
while true do all = setmetatable({}, { __index = all }) end
