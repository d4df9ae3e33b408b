local source = "local s <const> = '" .. ("x"):rep(1000) .. "' " .. ("f=function()return s end "):rep(3e4)
local all = {}
while true do all[#all + 1] = assert(load(source)) end
