local weak = setmetatable({}, { __mode = "k" })
while true do
  for _ = 1, 1e5 do weak[{}] = true end
  for _ = 1, 1e5 do next(weak) end
end
