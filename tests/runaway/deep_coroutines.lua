local function dive() return 1 + dive() end
local all = {}
while true do
  all[#all + 1] = coroutine.create(dive)
  coroutine.resume(all[#all])
end
