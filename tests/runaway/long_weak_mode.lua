local meta, all = { __mode = ("x"):rep(2e7) }, {}
while true do all[#all + 1] = setmetatable({}, meta) end
