local keys, chain = {}, setmetatable({}, { __mode = "k" })
for i = 1, 2e5 do keys[i] = {} end
for i = 0, #keys - 2 do
  local at = i * 7919 % (#keys - 1) + 1
  chain[keys[at]] = keys[at + 1]
end
keys = keys[1]
while true do local _ = { keys, chain } end
