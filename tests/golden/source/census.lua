-- Ends in the first round of a census, with garbage that holds what only weak tables had.
local values, keys = setmetatable({}, { __mode = "v" }), setmetatable({}, { __mode = "k" })
local ballast, kept, finalized = {}, {}, 0
for i = 1, 33000 do ballast[i] = false end
local garbage = { setmetatable({}, getmetatable(keys)), setmetatable({}, { __mode = "v" }) }
for i = 1, 10 do
  values[i] = setmetatable({}, { __gc = function() finalized = finalized + 1 end })
  keys[values[i]] = { i }
end
collectgarbage "step"
kept[1], garbage[1][values[2]], garbage[2][1], garbage[3] = values[1], values[3], values[4], &keys[values[5]]
garbage = nil

function go_on()
  for _ = 1, 3 do collectgarbage() end
  print(#ballast, finalized, values[1] == kept[1], values[2], keys[kept[1]][1], next(keys, (next(keys))))
end
