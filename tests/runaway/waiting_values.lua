local shared, chain = {}, setmetatable({}, { __mode = "k" })
local key = shared
while true do
  chain[key] = {}
  key = chain[key]
end
