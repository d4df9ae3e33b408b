local all, meta = {}, { __gc = function() end }
while true do all = setmetatable({ all }, meta) end
